//! The server's time and bytes, tick by tick.

use std::time::Duration;

use maud::{Markup, html};

use super::chart::{Axis, Chart, Series, Shape, colour};
use super::html::{Share, figure, section, shares};
use crate::Sample;

const MAX_SPANS: usize = 160;
const PHASES: [(&str, &str); 6] = [
    ("ingest", "receiving, and settling ACKs"),
    ("write", "spawns, despawns, writes and viewpoints"),
    ("seal", "serial work between the parallel phases"),
    ("select", "each player's scope and picks"),
    ("encode", "each picked record, once"),
    ("pack", "filling datagrams"),
];

/// The sums over consecutive ticks.
#[derive(Clone, Copy, Default)]
struct Span {
    ticks: u32,
    phase_ms: [f64; PHASES.len()],
    bytes: f64,
}

impl Span {
    fn joined(self, other: Self) -> Self {
        Self {
            ticks: self.ticks + other.ticks,
            phase_ms: std::array::from_fn(|phase| self.phase_ms[phase] + other.phase_ms[phase]),
            bytes: self.bytes + other.bytes,
        }
    }
}

/// Its spans double in length whenever there would be too many.
#[derive(Default)]
pub(super) struct Timeline {
    spans: Vec<Span>,
    doublings: u32,
    slowest: Duration,
}

impl Timeline {
    pub fn add_tick(&mut self, sample: &Sample) {
        let Sample { ingest, write, stats, .. } = *sample;
        let phases = [ingest, write, stats.seal, stats.select, stats.encode, stats.pack];
        let tick = Span {
            ticks: 1,
            phase_ms: phases.map(|time| time.as_secs_f64() * 1e3),
            bytes: sample.bytes as f64,
        };
        self.slowest = self.slowest.max(sample.server);
        match self.spans.last_mut() {
            Some(last) if last.ticks < 1 << self.doublings => *last = last.joined(tick),
            _ => {
                if self.spans.len() == MAX_SPANS {
                    self.spans = self.spans.chunks(2).map(|two| two[0].joined(two[1])).collect();
                    self.doublings += 1;
                }
                self.spans.push(tick);
            }
        }
    }

    /// Each phase's mean milliseconds.
    pub fn phases(&self) -> Vec<Share> {
        let all = self.spans.iter().copied().fold(Span::default(), Span::joined);
        let phases = PHASES.iter().zip(all.phase_ms).enumerate();
        let shares = phases.map(|(index, (&(name, note), millis))| Share {
            name: name.into(),
            note: note.into(),
            value: millis / f64::from(all.ticks),
            colour: colour(index),
        });
        shares.collect()
    }

    /// A level step for each span.
    fn steps(&self, value: impl Fn(&Span) -> f64) -> Vec<(f64, f64)> {
        let mut end = 0.0;
        let step = |span: &Span| {
            let start = end;
            end += f64::from(span.ticks);
            [(start, value(span)), (end, value(span))]
        };
        self.spans.iter().flat_map(step).collect()
    }

    fn chart(&self, title: &str, y_label: &str, series: Vec<Series>) -> Markup {
        let ticks: u32 = self.spans.iter().map(|span| span.ticks).sum();
        let title = match 1 << self.doublings {
            1 => title.into(),
            length => format!("{title}, as means of {length} ticks"),
        };
        let x = Axis::whole("measured ticks", 0.0, ticks.into());
        Chart::new(title, x, y_label, series).render()
    }

    pub fn bytes_chart(&self) -> Markup {
        let bytes = self.steps(|span| span.bytes / f64::from(span.ticks));
        let series = Series::new("", Shape::Area, colour(0), bytes);
        self.chart("Sent to all players", "bytes per tick", vec![series])
    }

    pub fn section(&self) -> Markup {
        let stacked = PHASES.iter().enumerate().map(|(phase, (name, _))| {
            let top = |span: &Span| span.phase_ms[..=phase].iter().sum::<f64>();
            let points = self.steps(|span| top(span) / f64::from(span.ticks));
            Series::new(name, Shape::Area, colour(phase), points)
        });
        let phases = self.phases();
        let total = phases.iter().map(|phase| phase.value).sum();
        let body = html! {
            .cards {
                (shares(&format!("A mean tick of {} ms", figure(total)), "ms", &phases, total))
                (self.chart("Over the run", "server time, ms", stacked.collect()))
            }
        };
        let slowest = figure(self.slowest.as_secs_f64() * 1e3);
        let note = format!(
            "The server's wall time, without the clients. The slowest tick took {slowest} ms."
        );
        section("Tick time by phase", &note, body)
    }
}
