//! What each player was sent, and what had to wait.

use std::time::Duration;

use maud::{Markup, html};
use rustc_hash::FxHashMap;
use syncgrove::{PlayerId, PlayerStats};

use super::chart::{Axis, Chart, Series, Shape, colour};
use super::html::{figure, section, table};
use crate::Scene;

const MAX_ROWS: usize = 200;
const MAX_POINTS: usize = 200;
const BYTES_PER_KBIT: f64 = 125.0;

/// A reading of a player's running total of bytes.
#[derive(Clone, Copy)]
struct Meter {
    elapsed: Duration,
    bytes: u64,
}

impl Meter {
    fn kbit_since(self, earlier: Self) -> f64 {
        let seconds = (self.elapsed - earlier.elapsed).as_secs_f64();
        let kbit = (self.bytes - earlier.bytes) as f64 / BYTES_PER_KBIT;
        if seconds > 0.0 { kbit / seconds } else { 0.0 }
    }
}

struct Player {
    /// Counts from 1, in the order of joining.
    number: usize,
    first: Meter,
    second_start: Meter,
    last: Meter,
    busiest_second_kbit: f64,
    readings: f64,
    backlog_sum: f64,
    largest_backlog: usize,
    longest_state_wait: Duration,
    longest_message_wait: Duration,
    stats: PlayerStats,
    is_stalled: bool,
}

impl Player {
    fn new(number: usize, meter: Meter) -> Self {
        Self {
            number,
            first: meter,
            second_start: meter,
            last: meter,
            busiest_second_kbit: 0.0,
            readings: 0.0,
            backlog_sum: 0.0,
            largest_backlog: 0,
            longest_state_wait: Duration::ZERO,
            longest_message_wait: Duration::ZERO,
            stats: PlayerStats::default(),
            is_stalled: false,
        }
    }

    fn observe(&mut self, meter: Meter, stats: PlayerStats) {
        if meter.elapsed - self.second_start.elapsed >= Duration::from_secs(1) {
            let kbit = meter.kbit_since(self.second_start);
            (self.busiest_second_kbit, self.second_start) =
                (kbit.max(self.busiest_second_kbit), meter);
        }
        (self.last, self.stats) = (meter, stats);
        self.readings += 1.0;
        self.backlog_sum += stats.backlog as f64;
        self.largest_backlog = self.largest_backlog.max(stats.backlog);
        self.longest_state_wait = self.longest_state_wait.max(stats.state_age);
        self.longest_message_wait = self.longest_message_wait.max(stats.queue_age);
    }

    fn mean_kbit(&self) -> f64 {
        self.last.kbit_since(self.first)
    }

    /// A run of less than a second has only its mean.
    fn peak_kbit(&self) -> f64 {
        self.busiest_second_kbit.max(self.mean_kbit())
    }

    fn mean_backlog(&self) -> f64 {
        self.backlog_sum / self.readings
    }

    /// The worse off a player is, the greater.
    fn hardship(&self) -> impl Ord + use<> {
        let wait = self.longest_state_wait.max(self.longest_message_wait);
        (wait, self.largest_backlog, (self.mean_kbit() * 1e3) as u64, self.stats.round_trip)
    }
}

fn millis(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e3).round()
}

/// A label, and how to read that figure off a player.
type Column = (&'static str, fn(&Player) -> f64);

const MEAN_KBIT: Column = ("mean kbit/s", Player::mean_kbit);
const PEAK_KBIT: Column = ("peak kbit/s", Player::peak_kbit);
const MEAN_BACKLOG: Column = ("mean backlog", Player::mean_backlog);
const PEAK_BACKLOG: Column = ("peak backlog", |player| player.largest_backlog as f64);
const STATE_WAIT: Column = ("state queue age, ms", |player| millis(player.longest_state_wait));
const MESSAGE_WAIT: Column = ("message queue age, ms", |it| millis(it.longest_message_wait));
const COLUMNS: [Column; 9] = [
    STATE_WAIT,
    PEAK_BACKLOG,
    MEAN_KBIT,
    PEAK_KBIT,
    MEAN_BACKLOG,
    MESSAGE_WAIT,
    ("units in scope", |player| player.stats.scope as f64),
    ("round trip, ms", |player| millis(player.stats.round_trip.unwrap_or_default())),
    ("loss, %", |it| it.stats.packets_lost as f64 * 100.0 / it.stats.packets_sent.max(1) as f64),
];

#[derive(Default)]
pub(super) struct Players {
    all: Vec<Player>,
    indices: FxHashMap<PlayerId, usize>,
}

impl Players {
    pub fn observe(&mut self, scene: &dyn Scene, elapsed: Duration) {
        for viewer in scene.viewers() {
            let Some(stats) = scene.server().player_stats(viewer.player) else { continue };
            let meter = Meter { elapsed, bytes: stats.bytes_sent };
            let index = *self.indices.entry(viewer.player).or_insert_with(|| {
                self.all.push(Player::new(self.all.len() + 1, meter));
                self.all.len() - 1
            });
            self.all[index].is_stalled = viewer.is_stalled;
            self.all[index].observe(meter, stats);
        }
    }

    /// The number that the page gives a player, and how badly off it has been so far.
    pub fn standing(&self, player: PlayerId) -> Option<(usize, impl Ord + use<>)> {
        let player = &self.all[*self.indices.get(&player)?];
        Some((player.number, player.hardship()))
    }

    /// The mean of all players' rates, and the highest peak.
    pub fn kbit(&self) -> (f64, f64) {
        let sum: f64 = self.all.iter().map(Player::mean_kbit).sum();
        (
            sum / self.all.len().max(1) as f64,
            self.all.iter().map(Player::peak_kbit).fold(0.0, f64::max),
        )
    }

    /// A falling staircase. Where a step has several players, it shows their highest.
    fn ranked(&self, (label, value): Column, shape: Shape, index: usize) -> Series {
        let mut values: Vec<_> = self.all.iter().map(value).collect();
        values.sort_by(|a, b| b.total_cmp(a));
        let width = values.len().div_ceil(MAX_POINTS).max(1);
        let steps = (0..).step_by(width).zip(values.chunks(width)).flat_map(|(start, step)| {
            [start, start + step.len()].map(|rank: usize| (rank as f64, step[0]))
        });
        Series::new(label.trim_end_matches(", ms"), shape, colour(index), steps.collect())
    }

    fn chart(
        &self,
        title: &str,
        unit: &str,
        [area, line]: [Column; 2],
        limit: Option<f64>,
    ) -> Markup {
        let count = self.all.len() as f64;
        let mut series = vec![self.ranked(area, Shape::Area, 0), self.ranked(line, Shape::Line, 1)];
        if series.iter().flat_map(|series| &series.points).all(|point| point.1 == 0.0) {
            return html! { figure { figcaption { (title) } p.note { "Zero for every player, in every tick." } } };
        }
        series.extend(limit.map(|y| Series::reference("budget", vec![(0.0, y), (count, y)])));
        Chart::new(title, Axis::whole("players, the highest first", 0.0, count), unit, series)
            .render()
    }

    pub fn section(&self, budget_kbit: Option<u32>) -> Markup {
        let mut worst: Vec<_> = self.all.iter().collect();
        worst.sort_by_key(|player| std::cmp::Reverse(player.hardship()));
        let rows = worst.iter().take(MAX_ROWS).map(|player| {
            let name =
                format!("{}{}", player.number, if player.is_stalled { " (stalled)" } else { "" });
            [name].into_iter().chain(COLUMNS.map(|(_, value)| figure(value(player)))).collect()
        });
        let heads = ["player"].into_iter().chain(COLUMNS.map(|(label, _)| label));
        let caption = match worst.len() {
            count @ ..=MAX_ROWS => format!("All {count}, the worst first"),
            count => format!("The worst {MAX_ROWS} of {}", figure(count as f64)),
        };
        let body = html! {
            .cards.small {
                (self.chart("Bandwidth", "kbit/s", [MEAN_KBIT, PEAK_KBIT], budget_kbit.map(f64::from)))
                (self.chart("Backlog", "units", [MEAN_BACKLOG, PEAK_BACKLOG], None))
                (self.chart("Queue age", "longest wait, ms", [STATE_WAIT, MESSAGE_WAIT], None))
            }
            (table(&caption, heads, rows))
        };
        let note = "Rates include IP and UDP headers, and the peak is that of a second. The backlog \
            is what is due and did not fit. The worst player is the one whose queue grew oldest, \
            then the one with the most backlog, then the one who was sent most.";
        section("Players", note, body)
    }
}
