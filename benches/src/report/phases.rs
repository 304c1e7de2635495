//! Where the time of a typical tick goes, and the spikes, which would decide any mean.

use std::time::Duration;

use hdrhistogram::Histogram;
use maud::{Markup, html};

use super::chart::colour;
use super::html::{Share, figure, percent, section, shares};
use super::table::table;
use crate::Sample;

pub(super) const PHASES: [(&str, &str); 6] = [
    ("ingest", "receiving, and settling ACKs"),
    ("write", "spawns, despawns, writes and viewpoints"),
    ("seal", "serial work between the parallel phases"),
    ("select", "each player's scope and picks"),
    ("encode", "lanes, history and the deltas that players will want"),
    ("pack", "filling datagrams"),
];
/// A spike takes more than this many median ticks.
const SPIKE_FACTOR: f64 = 3.0;
const MAX_LISTED_SPIKES: usize = 8;
/// A phase with this share of the costliest one's time could overtake it in the next run.
const TIE: f64 = 0.85;

/// In the order of [`PHASES`].
pub(super) fn phase_times(sample: &Sample) -> [Duration; PHASES.len()] {
    let Sample { ingest, write, stats, .. } = *sample;
    [ingest, write, stats.seal, stats.select, stats.encode, stats.pack]
}

pub(super) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Any number of times, to three digits.
struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new(3).expect("it takes up to 5 digits"))
    }
}

impl Times {
    fn add(&mut self, time: Duration) {
        self.0.record(time.as_nanos() as u64).expect("it grows as needed");
    }

    fn median_ms(&self) -> f64 {
        self.0.value_at_quantile(0.5) as f64 / 1e6
    }

    /// The count and the sum of those that are over `limit_ms`.
    fn over(&self, limit_ms: f64) -> (u64, f64) {
        let steps = self.0.iter_recorded();
        let steps = steps.map(|it| (it.count_at_value(), it.value_iterated_to() as f64 / 1e6));
        let over = steps.filter(|&(_, millis)| millis > limit_ms);
        over.fold((0, 0.0), |(all, sum), (count, millis)| {
            (all + count, sum + count as f64 * millis)
        })
    }
}

#[derive(Default)]
pub(super) struct Phases {
    ticks: Times,
    by_phase: [Times; PHASES.len()],
    /// The slowest first, each with its number among the measured ticks.
    slowest: Vec<(u64, Sample)>,
}

impl Phases {
    pub fn add_tick(&mut self, sample: &Sample) {
        self.ticks.add(sample.server);
        self.by_phase.iter_mut().zip(phase_times(sample)).for_each(|(all, time)| all.add(time));
        let rank = self.slowest.partition_point(|(_, other)| other.server >= sample.server);
        self.slowest.insert(rank, (self.ticks.0.len(), *sample));
        self.slowest.truncate(MAX_LISTED_SPIKES);
    }

    /// A tick that takes longer than this is a spike.
    pub fn spike_ms(&self) -> f64 {
        self.ticks.median_ms() * SPIKE_FACTOR
    }

    fn spikes(&self) -> impl Iterator<Item = &(u64, Sample)> {
        let limit_ms = self.spike_ms();
        self.slowest.iter().filter(move |(_, sample)| millis(sample.server) > limit_ms)
    }

    /// Each phase's median milliseconds, the costliest first, and their sum.
    fn ranked(&self) -> (Vec<Share>, f64) {
        let share = |(index, &(name, note)): (usize, &(&str, &str))| Share {
            name: name.into(),
            note: note.into(),
            value: self.by_phase[index].median_ms(),
            colour: colour(index),
        };
        let mut all: Vec<_> = PHASES.iter().enumerate().map(share).collect();
        all.sort_by(|a, b| b.value.total_cmp(&a.value));
        let sum = all.iter().map(|share| share.value).sum();
        (all, sum)
    }

    /// The phase that was furthest over its own median, and its milliseconds.
    fn culprit(&self, sample: &Sample) -> (&'static str, f64) {
        let times = phase_times(sample).map(millis);
        let excess = |phase: usize| times[phase] - self.by_phase[phase].median_ms();
        let phase = (0..PHASES.len()).max_by(|&a, &b| excess(a).total_cmp(&excess(b)));
        let phase = phase.expect("there are phases");
        (PHASES[phase].0, times[phase])
    }

    pub fn verdict(&self) -> Markup {
        let (ranked, sum) = self.ranked();
        let rivals = ranked[1..].iter().filter(|it| it.value > ranked[0].value * TIE);
        html! {
            li #phase {
                "In a typical tick, the costliest phase is " b { (ranked[0].name) }
                " (" (percent(ranked[0].value, sum)) " of the time)"
                @for (index, rival) in rivals.enumerate() {
                    (if index == 0 { ", about level with " } else { " and " })
                    b { (rival.name) } " (" (percent(rival.value, sum)) ")"
                }
                "."
            }
            @if let Some((_, slowest)) = self.spikes().next() {
                @let (phase, phase_ms) = self.culprit(slowest);
                li #spikes {
                    (self.spike_count()) ". The slowest took " (figure(millis(slowest.server)))
                    " ms, " (figure(phase_ms)) " of them in " (phase) "."
                }
            }
        }
    }

    fn spike_count(&self) -> String {
        let (count, ticks) = (self.ticks.over(self.spike_ms()).0, self.ticks.0.len());
        let verb = if count == 1 { "was a spike" } else { "were spikes" };
        format!("{} of {} ticks {verb}", figure(count as f64), figure(ticks as f64))
    }

    fn spike_table(&self) -> Markup {
        let (count, spent_ms) = self.ticks.over(self.spike_ms());
        let rows = self.spikes().map(|(number, sample)| {
            let (phase, phase_ms) = self.culprit(sample);
            vec![
                figure(*number as f64),
                figure(millis(sample.server)),
                phase.into(),
                figure(phase_ms),
            ]
        });
        let share = percent(spent_ms, self.ticks.over(0.0).1);
        let mut caption = format!("{}, with {share} of all the time", self.spike_count());
        if count > MAX_LISTED_SPIKES as u64 {
            caption += &format!(": the slowest {MAX_LISTED_SPIKES}");
        }
        table(&caption, ["tick", "time, ms", "slow phase", "its time, ms"].into_iter(), rows)
    }

    pub fn section(&self, over_time: Markup) -> Markup {
        let (ranked, sum) = self.ranked();
        let has_spikes = self.spikes().next().is_some();
        let body = html! {
            .cards {
                .stack {
                    (shares("A typical tick", "median, ms", &ranked, sum))
                    @if has_spikes { (self.spike_table()) }
                }
                (over_time)
            }
        };
        let note = format!(
            "The server's wall time, without the clients. A spike is a tick that takes over \
            {SPIKE_FACTOR} times the median.{}",
            if has_spikes { "" } else { " There was none." }
        );
        section("Tick time by phase", &note, body)
    }
}
