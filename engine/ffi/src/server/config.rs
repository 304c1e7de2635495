//! The settings of a server, a player and a spawn.

use std::sync::LazyLock;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use syncgrove::{Bandwidth, Config, PlayerOptions, SpawnOptions, Threads, WorldId};

use super::choices::{SgPlane, SgRelevance};
use crate::ids::{SgMicros, SgObject, SgPlayer, adopt, adopt_or_zero, adopt_time, given};
use crate::ids::{to_object, to_player};
use crate::memory::{SgText, array, check_reserved};
use crate::status::{Outcome, SgStatus::SG_INVALID};

/// The settings of a server. Each default is in brackets.
#[repr(C)]
pub struct SgServerConfig {
    size: usize,
    /// Give each run its own, so that it refuses packets that were meant for an earlier one.
    seed: u64,
    /// The threads that it starts (one for each core). With 1 it works on the caller's thread.
    threads: u32,
    /// Ticks per second (30).
    tick_rate: f32,
    /// How far back a delta can reach: a power of two from 2 to 32 (16).
    history_ticks: u32,
    /// Of an object whose spawn gives none.
    relevance: SgRelevance,
    plane: SgPlane,
    /// The calls and authority requests that a player may make (240).
    calls_per_second: u32,
    /// The side of a grid cell in metres (128). About half the usual view radius is best.
    cell_size: f64,
    /// The share of a radius beyond it in which an object may stay in scope (0.1). Negative is 0.
    hysteresis: f64,
    /// On a short budget, objects this near come first (24).
    near_distance: f64,
    /// Objects beyond this distance are updated less often (never).
    slow_distance: f64,
    /// A spawn past this is an error (2^24).
    max_objects: usize,
    /// A connect past this is an error (16,384).
    max_players: usize,
    /// With this many events not polled, players' traffic waits or is dropped (2^18).
    max_events: usize,
    /// The messages and calls that can be queued for one player (2 MiB).
    queue_bytes: usize,
    /// The datagrams of one player that can wait for an ingest: a power of two (32 KiB).
    inbox_bytes: usize,
    /// The most that one player is sent in one tick (256).
    max_datagrams_per_tick: usize,
    /// A player who is silent for this long is disconnected (10 s).
    timeout: SgMicros,
    /// So is one with reliable data this old and undelivered (60 s).
    max_lag: SgMicros,
    /// State that has been due for this long goes before all but critical changes (never).
    max_state_age: SgMicros,
    /// What all players together may be sent (no limit).
    uplink_bytes_per_second: u64,
    /// The share of a short budget that goes to the oldest due work (0.5).
    oldest_share: f64,
    /// The bytes that each datagram costs besides its own (28). Negative is 0.
    datagram_overhead: i32,
    /// The units that each player verifies in each tick (none).
    checksums_per_tick: u32,
    /// Keeps a player's rate up when its link shows congestion.
    never_backs_off: bool,
    /// Reads the system's clock for the phase times in `SgServerStats`.
    times_phases: bool,
    /// An authority that is silent for this long loses its objects (2 s).
    authority_timeout: SgMicros,
    /// How much nearer, as a share, a player must be to take an object over (0.3). Negative is 0.
    authority_hysteresis: f64,
    /// Succession gives no more objects to a player who writes this many (256).
    authority_load_cap: usize,
    /// Leave it 0. It fills what older headers leave as padding on some 32-bit targets.
    reserved: usize,
    /// How much of the past of `rewind` nodes is kept (1 s).
    max_rewind: SgMicros,
    /// How much older than its player's round trip and six ticks an input's view can be (150 ms).
    max_view_delay: SgMicros,
}

fn stopwatch() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

impl SgServerConfig {
    pub(crate) fn resolve(&self) -> Outcome<Config> {
        check_reserved::<Self>(self.reserved)?;
        let mut config = Config::default();
        // Never the global pool: its threads would outlast the server in the host's process.
        let cores = || available_parallelism().map_or(1, usize::from);
        config.threads = Threads::Count(given(self.threads as usize).unwrap_or_else(cores));
        config.seed = self.seed;
        config.relevance = self.relevance.resolve()?.unwrap_or_default();
        config.grid.plane = self.plane.resolve()?;
        config.grid.slow_distance = given(self.slow_distance);
        config.max_state_age = given(self.max_state_age).map(Duration::from_micros);
        config.uplink_bytes_per_second = given(self.uplink_bytes_per_second);
        config.checksums_per_tick = self.checksums_per_tick;
        config.backs_off = !self.never_backs_off;
        config.stopwatch = self.times_phases.then_some(stopwatch);
        if self.datagram_overhead != 0 {
            config.datagram_overhead = self.datagram_overhead.try_into().unwrap_or(0);
        }
        adopt(&mut config.tick_rate, self.tick_rate);
        adopt(&mut config.history_ticks, self.history_ticks);
        adopt(&mut config.calls_per_second, self.calls_per_second);
        adopt(&mut config.grid.cell_size, self.cell_size);
        adopt(&mut config.grid.near_distance, self.near_distance);
        adopt(&mut config.max_objects, self.max_objects);
        adopt(&mut config.max_players, self.max_players);
        adopt(&mut config.max_events, self.max_events);
        adopt(&mut config.queue_bytes, self.queue_bytes);
        adopt(&mut config.inbox_bytes, self.inbox_bytes);
        adopt(&mut config.max_datagrams_per_tick, self.max_datagrams_per_tick);
        adopt(&mut config.oldest_share, self.oldest_share);
        adopt(&mut config.authority.load_cap, self.authority_load_cap);
        adopt_or_zero(&mut config.grid.hysteresis, self.hysteresis);
        adopt_or_zero(&mut config.authority.hysteresis, self.authority_hysteresis);
        adopt_time(&mut config.timeout, self.timeout);
        adopt_time(&mut config.max_rewind, self.max_rewind);
        adopt_time(&mut config.max_view_delay, self.max_view_delay);
        adopt_time(&mut config.max_lag, self.max_lag);
        adopt_time(&mut config.authority.timeout, self.authority_timeout);
        Ok(config)
    }
}

/// What a player may be sent. Each default is in brackets.
#[repr(C)]
pub struct SgBandwidth {
    size: usize,
    /// The longest datagram (1,200).
    datagram_bytes: usize,
    /// The least time between two sends (none).
    send_interval: SgMicros,
    /// The most in any one second (no limit).
    bytes_per_second: u64,
    /// Of that, the average for reliable messages and calls (no limit).
    reliable_bytes_per_second: u64,
    /// Of that, the average for unreliable ones (no limit).
    unreliable_bytes_per_second: u64,
}

impl SgBandwidth {
    pub(super) fn resolve(&self) -> Bandwidth {
        let mut bandwidth = Bandwidth::default();
        adopt(&mut bandwidth.datagram_bytes, self.datagram_bytes);
        adopt_time(&mut bandwidth.send_interval, self.send_interval);
        bandwidth.bytes_per_second = given(self.bytes_per_second);
        bandwidth.reliable_bytes_per_second = given(self.reliable_bytes_per_second);
        bandwidth.unreliable_bytes_per_second = given(self.unreliable_bytes_per_second);
        bandwidth
    }

    pub(crate) fn player_options(&self) -> PlayerOptions {
        let mut options = PlayerOptions::default();
        options.bandwidth = self.resolve();
        options
    }
}

/// The settings of a new object. All are optional.
#[repr(C)]
pub struct SgSpawnOptions {
    size: usize,
    relevance: SgRelevance,
    world: u32,
    /// Without this, a sub-object has its parent's owner.
    owner: SgPlayer,
    /// Makes it a sub-object: in scope exactly when its parent is, and despawned with it.
    parent: SgObject,
    /// The path given to `sg_server_define_archetype`. It is a resource too.
    archetype: SgText,
    /// The path of its level. It is a resource too.
    level: SgText,
    /// Its stable name in its level, by which clients match it with their own copy.
    name: SgText,
    /// The paths of what else a client must load for it.
    resources: *const SgText,
    resource_count: usize,
    /// Leave it 0. It fills what older headers leave as padding on some 32-bit targets.
    reserved: usize,
    /// The key under which its owner may have spawned it ahead, with `sg_client_predict_spawn`.
    predicted: u64,
}

impl SgSpawnOptions {
    pub(super) fn resources(&self) -> Outcome<Vec<&str>> {
        // SAFETY: only C makes this struct, so the contract covers the array.
        let paths = unsafe { array(self.resources, self.resource_count, "resources") }?;
        paths.iter().map(|path| path.get("resources")).collect()
    }

    pub(super) fn resolve<'a>(&'a self, resources: &'a [&'a str]) -> Outcome<SpawnOptions<'a>> {
        check_reserved::<Self>(self.reserved)?;
        let mut options = SpawnOptions::default().world(WorldId(self.world)).resources(resources);
        options.relevance = self.relevance.resolve()?;
        options.owner = given(self.owner).map(to_player);
        options.parent = given(self.parent).map(to_object);
        options.predicted = given(self.predicted);
        if options.predicted.is_some() && options.owner.is_none() {
            return Err(SG_INVALID.because("a `predicted` spawn needs its `owner`"));
        }
        options.archetype = self.archetype.optional("archetype")?;
        options.level = self.level.optional("level")?;
        options.name = self.name.optional("name")?;
        Ok(options)
    }
}
