//! What each player was sent, and what had to wait.

use std::time::Duration;

use maud::{Markup, html};
use rustc_hash::FxHashMap;
use syncgrove::{PlayerId, PlayerStats};

use super::chart::{Axis, Chart, Series, Shape, colour};
use super::html::section;
use super::ranking::Ranking;
use crate::Scene;

const MAX_POINTS: usize = 200;
const BYTES_PER_KBIT: f64 = 125.0;

/// A reading of a player's running total of bytes.
#[derive(Clone, Copy, Default)]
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

const BURST: Duration = Duration::from_millis(200);

pub(super) struct Player {
    /// Counts from 1, in the order of joining.
    number: usize,
    first: Meter,
    second_start: Meter,
    last: Meter,
    busiest_second_kbit: f64,
    burst_start: Meter,
    busiest_burst_kbit: f64,
    readings: f64,
    backlog_sum: f64,
    largest_backlog: usize,
    longest_state_wait: Duration,
    /// The rate in the last whole second before that wait ended.
    kbit_at_longest_wait: f64,
    was_backed_off_at_longest_wait: bool,
    longest_message_wait: Duration,
    first_stats: PlayerStats,
    stats: PlayerStats,
    /// The sum of the ticks after which state was left waiting.
    while_waiting: Meter,
    is_stalled: bool,
    is_dropped: bool,
}

impl Player {
    fn new(number: usize, meter: Meter, stats: PlayerStats) -> Self {
        Self {
            number,
            first: meter,
            second_start: meter,
            last: meter,
            busiest_second_kbit: 0.0,
            burst_start: meter,
            busiest_burst_kbit: 0.0,
            readings: 0.0,
            backlog_sum: 0.0,
            largest_backlog: 0,
            longest_state_wait: Duration::ZERO,
            kbit_at_longest_wait: 0.0,
            was_backed_off_at_longest_wait: false,
            longest_message_wait: Duration::ZERO,
            first_stats: stats,
            stats,
            while_waiting: Meter::default(),
            is_stalled: false,
            is_dropped: false,
        }
    }

    fn observe(&mut self, meter: Meter, stats: PlayerStats) {
        if meter.elapsed - self.second_start.elapsed >= Duration::from_secs(1) {
            let kbit = meter.kbit_since(self.second_start);
            (self.busiest_second_kbit, self.second_start) =
                (kbit.max(self.busiest_second_kbit), meter);
        }
        if meter.elapsed - self.burst_start.elapsed >= BURST {
            let kbit = meter.kbit_since(std::mem::replace(&mut self.burst_start, meter));
            self.busiest_burst_kbit = kbit.max(self.busiest_burst_kbit);
        }
        if !stats.state_age.is_zero() {
            self.while_waiting.elapsed += meter.elapsed - self.last.elapsed;
            self.while_waiting.bytes += meter.bytes - self.last.bytes;
        }
        (self.last, self.stats) = (meter, stats);
        self.readings += 1.0;
        self.backlog_sum += stats.backlog as f64;
        self.largest_backlog = self.largest_backlog.max(stats.backlog);
        if stats.state_age >= self.longest_state_wait {
            self.longest_state_wait = stats.state_age;
            self.kbit_at_longest_wait = stats.bytes_per_second as f64 / BYTES_PER_KBIT;
            self.was_backed_off_at_longest_wait = stats.backed_off_to.is_some();
        }
        self.longest_message_wait = self.longest_message_wait.max(stats.queue_age);
    }

    fn mean_kbit(&self) -> f64 {
        self.last.kbit_since(self.first)
    }

    /// A run of less than a second has only its mean.
    pub fn peak_kbit(&self) -> f64 {
        self.busiest_second_kbit.max(self.mean_kbit())
    }

    /// The highest rate over a fifth of a second or more.
    pub fn burst_kbit(&self) -> f64 {
        self.busiest_burst_kbit.max(self.peak_kbit())
    }

    fn mean_backlog(&self) -> f64 {
        self.backlog_sum / self.readings.max(1.0)
    }

    fn loss_percent(&self) -> f64 {
        let sent = self.stats.packets_sent - self.first_stats.packets_sent;
        let lost = self.stats.packets_lost.saturating_sub(self.first_stats.packets_lost);
        // Some of the lost ones were sent before the first reading.
        lost.min(sent) as f64 * 100.0 / sent.max(1) as f64
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub fn index(&self) -> usize {
        self.number - 1
    }

    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub fn is_dropped(&self) -> bool {
        self.is_dropped
    }

    pub fn longest_state_wait(&self) -> Duration {
        self.longest_state_wait
    }

    pub fn kbit_at_longest_wait(&self) -> f64 {
        self.kbit_at_longest_wait
    }

    pub fn was_backed_off_at_longest_wait(&self) -> bool {
        self.was_backed_off_at_longest_wait
    }

    pub fn had_backlog(&self) -> bool {
        self.largest_backlog > 0
    }

    /// The rate in the ticks that could not send all that was due.
    pub fn kbit_while_waiting(&self) -> f64 {
        self.while_waiting.kbit_since(Meter::default())
    }

    /// How old its state is likely to be, from what the server knows.
    pub fn likely_age(&self) -> Duration {
        self.stats.round_trip.unwrap_or_default() / 2 + self.longest_state_wait
    }
}

fn whole_millis(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e3).round()
}

/// A label, and how to read that figure off a player.
pub(super) type Column = (&'static str, fn(&Player) -> f64);

const MEAN_KBIT: Column = ("mean kbit/s", Player::mean_kbit);
const PEAK_KBIT: Column = ("peak kbit/s", Player::peak_kbit);
const MEAN_BACKLOG: Column = ("mean backlog", Player::mean_backlog);
const PEAK_BACKLOG: Column = ("peak backlog", |player| player.largest_backlog as f64);
const STATE_WAIT: Column =
    ("state queue age, ms", |player| whole_millis(player.longest_state_wait));
const MESSAGE_WAIT: Column = ("message queue age, ms", |it| whole_millis(it.longest_message_wait));
pub(super) const COLUMNS: [Column; 9] = [
    MEAN_KBIT,
    PEAK_KBIT,
    MEAN_BACKLOG,
    PEAK_BACKLOG,
    STATE_WAIT,
    MESSAGE_WAIT,
    ("units in scope", |player| player.stats.scope as f64),
    ("measured round trip, ms", |player| whole_millis(player.stats.round_trip.unwrap_or_default())),
    ("measured loss, %", Player::loss_percent),
];

#[derive(Default)]
pub(super) struct Players {
    all: Vec<Player>,
    indices: FxHashMap<PlayerId, usize>,
}

impl Players {
    pub fn observe(&mut self, scene: &dyn Scene, elapsed: Duration) {
        for viewer in scene.viewers() {
            let stats = scene.server().player_stats(viewer.player);
            let meter = Meter { elapsed, bytes: stats.map_or(0, |stats| stats.bytes_sent) };
            let index = *self.indices.entry(viewer.player).or_insert_with(|| {
                self.all.push(Player::new(self.all.len() + 1, meter, stats.unwrap_or_default()));
                self.all.len() - 1
            });
            let player = &mut self.all[index];
            (player.is_stalled, player.is_dropped) = (viewer.is_stalled, stats.is_none());
            if let Some(stats) = stats {
                player.observe(meter, stats);
            }
        }
    }

    /// In the order of joining.
    pub fn all(&self) -> &[Player] {
        &self.all
    }

    pub fn get(&self, player: PlayerId) -> Option<&Player> {
        self.indices.get(&player).map(|&index| &self.all[index])
    }

    pub fn total_kbit(&self) -> f64 {
        self.all.iter().map(Player::mean_kbit).sum()
    }

    /// The mean of all players' rates, and the highest peak.
    pub fn kbit(&self) -> (f64, f64) {
        (
            self.total_kbit() / self.all.len().max(1) as f64,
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

    pub fn section(&self, ranking: &Ranking, budget_kbit: Option<u32>) -> Markup {
        let body = html! {
            (ranking.tables())
            .cards.small {
                (self.chart("Bandwidth", "kbit/s", [MEAN_KBIT, PEAK_KBIT], budget_kbit.map(f64::from)))
                (self.chart("Backlog", "units", [MEAN_BACKLOG, PEAK_BACKLOG], None))
                (self.chart("Queue age", "longest wait, ms", [STATE_WAIT, MESSAGE_WAIT], None))
            }
        };
        let note = "Rates include IP and UDP headers, and the peak is that of a second. The backlog \
            is what is due and did not fit.";
        section("Players", &format!("{} {note}", ranking.note()), body)
    }
}
