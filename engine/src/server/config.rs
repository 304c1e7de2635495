//! The settings of a server.

use std::time::Duration;

use crate::error::Error;
use crate::ids::{Tick, ticks_in};
use crate::limits::{MAX_DATAGRAM_BYTES, MAX_HISTORY_TICKS};
use crate::server::Threads;
use crate::server::authority::AuthorityConfig;
use crate::server::batch::Probe;
use crate::server::world::{Grid, Relevance};

const DEFAULT_HISTORY_TICKS: u32 = 16;
/// What the default history covers at least.
const DEFAULT_HISTORY: Duration = Duration::from_millis(500);
/// An input's view travels as 16 bits of a millisecond.
const LONGEST_VIEW: Duration = Duration::from_secs(30);

/// The settings of a server. Start from the default, and chain setters or change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Where the work is done.
    pub threads: Threads,
    /// Ticks per second. Positions are predicted from velocities with it, so a wrong one costs bytes.
    pub tick_rate: f32,
    /// How far back a delta can reach: a power of two, from 2 to 512. A player whose round trip
    /// is longer gets absolute values. Each tick costs one copy of every object that is changing.
    ///
    /// The default, 16, stands for as many more as cover 500 ms at the tick rate.
    pub history_ticks: u32,
    /// How space is divided.
    pub grid: Grid,
    /// The relevance of an object whose spawn gives none.
    pub relevance: Relevance,
    /// A spawn past this is an error. A despawned object counts until its reliable calls have run.
    pub max_objects: usize,
    /// A connect past this is an error.
    pub max_players: usize,
    /// While this many events are not polled, players' reliable traffic waits and the rest is dropped.
    /// Large ones count for more: see [`MAX_BYTES_PER_EVENT`](crate::limits::MAX_BYTES_PER_EVENT).
    pub max_events: usize,
    /// A player who is silent for this long is disconnected.
    pub timeout: Duration,
    /// A player with a reliable message or call this old and still undelivered is disconnected.
    /// A despawn waits no longer than this for a player to load the object and run its calls.
    pub max_lag: Duration,
    /// The messages and calls that can be queued for one player.
    pub queue_bytes: usize,
    /// The datagrams from one player that can wait for an ingest: a power of two from 4 KiB. Bare
    /// ACKs need none of it. It is allocated for every player.
    pub inbox_bytes: usize,
    /// The calls and authority requests that a player may make, on average and in one burst. Reliable
    /// ones past it wait; unreliable ones are dropped.
    pub calls_per_second: u32,
    /// The most that one player is sent in one tick, up to 1,024.
    pub max_datagrams_per_tick: usize,
    /// The bytes that each datagram costs besides its own, for budgets. The default is IPv4 and UDP.
    pub datagram_overhead: usize,
    /// What all players together may be sent, on average. Those who want more get equal shares.
    pub uplink_bytes_per_second: Option<u64>,
    /// Whether a player's rate falls when its packets queue on the way, are lost more often than is
    /// usual for its link, or go unacknowledged.
    pub backs_off: bool,
    /// The share of a short budget that goes to the oldest due work, above 0 and up to 1. More of it
    /// makes far objects fresher and near ones staler.
    pub oldest_share: f64,
    /// State that has been due for this long goes before all but critical changes.
    pub max_state_age: Option<Duration>,
    /// The units that each player is asked to verify in each tick. Each costs about 20 bytes.
    pub checksums_per_tick: u32,
    /// The settings of hand-overs.
    pub authority: AuthorityConfig,
    /// How much of the past of `rewind` nodes is kept, up to 30 s. No input's view is older.
    pub max_rewind: Duration,
    /// How much older than its player's round trip, six ticks and three of its send intervals an input's
    /// view can be. It allows for
    /// jitter and slow frames, and is all that a player can gain by lying. It is at most 30 s.
    pub max_view_delay: Duration,
    /// Session ids derive from it. Give each run of a server its own, so that it refuses packets that
    /// were meant for an earlier one.
    pub seed: u64,
    /// The first tick, from 1 to 2^60. Packets are numbered from it too.
    pub first_tick: Tick,
    /// A monotonic clock for the phase times in `TickStats`. It never affects what is sent.
    pub stopwatch: Option<fn() -> Duration>,
    /// Makes batches of equal count and not of equal cost, for comparing the two.
    #[doc(hidden)]
    pub batches_by_count: bool,
    /// Passes over this many of the processor's best instruction sets, for comparing them.
    #[doc(hidden)]
    pub skipped_simd_levels: usize,
    /// Takes the place of `threads`.
    #[doc(hidden)]
    pub probe: Option<Probe>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            threads: Threads::Ambient,
            tick_rate: 30.0,
            history_ticks: DEFAULT_HISTORY_TICKS,
            grid: Grid::default(),
            relevance: Relevance::Always,
            max_objects: 1 << 24,
            max_players: 1 << 14,
            max_events: 1 << 18,
            timeout: Duration::from_secs(10),
            max_lag: Duration::from_secs(60),
            queue_bytes: 2 << 20,
            inbox_bytes: 32 << 10,
            calls_per_second: 240,
            max_datagrams_per_tick: 256,
            datagram_overhead: 28,
            uplink_bytes_per_second: None,
            backs_off: true,
            oldest_share: 0.5,
            max_state_age: None,
            checksums_per_tick: 0,
            authority: AuthorityConfig::default(),
            max_rewind: Duration::from_secs(1),
            max_view_delay: Duration::from_millis(150),
            seed: 0,
            first_tick: Tick(1),
            stopwatch: None,
            batches_by_count: false,
            skipped_simd_levels: 0,
            probe: None,
        }
    }
}

impl Config {
    /// The ticks that a delta can reach back.
    pub(super) fn history_depth(&self) -> u32 {
        let covering = ticks_in(DEFAULT_HISTORY, self.tick_rate).min(MAX_HISTORY_TICKS.into());
        match self.history_ticks {
            DEFAULT_HISTORY_TICKS => DEFAULT_HISTORY_TICKS.max(covering as u32),
            chosen => chosen,
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let is_length = |metres: f64| metres.is_normal() && metres > 0.0;
        let rules = [
            ((0.1..=10_000.0).contains(&self.tick_rate), "tick_rate must be from 0.1 to 10,000"),
            (
                self.history_ticks.is_power_of_two()
                    && (2..=MAX_HISTORY_TICKS).contains(&self.history_ticks),
                "history_ticks must be a power of two from 2 to 512",
            ),
            (is_length(self.grid.cell_size), "grid.cell_size must be above zero"),
            ((0.0..=10.0).contains(&self.grid.hysteresis), "grid.hysteresis must be from 0 to 10"),
            (is_length(self.grid.near_distance), "grid.near_distance must be above zero"),
            (
                self.grid.slow_distance.is_none_or(is_length),
                "grid.slow_distance must be above zero",
            ),
            ((1..=1 << 24).contains(&self.max_objects), "max_objects must be from 1 to 2^24"),
            ((1..=1 << 20).contains(&self.max_players), "max_players must be from 1 to 2^20"),
            (self.max_events > 0, "max_events must be above zero"),
            (self.queue_bytes >= 4 << 10, "queue_bytes must be at least 4 KiB"),
            (
                self.inbox_bytes.is_power_of_two()
                    && (4 << 10..=16 << 20).contains(&self.inbox_bytes),
                "inbox_bytes must be a power of two from 4 KiB to 16 MiB",
            ),
            (self.calls_per_second > 0, "calls_per_second must be above zero"),
            (
                (1..=1024).contains(&self.max_datagrams_per_tick),
                "max_datagrams_per_tick must be from 1 to 1,024",
            ),
            (self.datagram_overhead <= 160, "datagram_overhead must be at most 160"),
            (
                self.oldest_share > 0.0 && self.oldest_share <= 1.0,
                "oldest_share must be above 0 and at most 1",
            ),
            (self.checksums_per_tick <= 1024, "checksums_per_tick must be at most 1,024"),
            (
                (0.0..=10.0).contains(&self.authority.hysteresis),
                "authority.hysteresis must be from 0 to 10",
            ),
            (
                self.max_rewind.max(self.max_view_delay) <= LONGEST_VIEW,
                "max_rewind and max_view_delay must be at most 30 s",
            ),
            ((1..=1 << 60).contains(&self.first_tick.0), "first_tick must be from 1 to 2^60"),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, rule)| Err(Error::invalid(rule)))
    }
}

/// Fails unless a datagram of this size holds any record, and is within the limit.
pub(super) fn check_datagram(bytes: usize, least: usize) -> Result<(), Error> {
    if bytes < least {
        return Err(Error::invalid(format!(
            "a datagram of {bytes} bytes is too short: this schema needs {least}"
        )));
    }
    Error::check_limit("bytes in a datagram", bytes, MAX_DATAGRAM_BYTES)
}
