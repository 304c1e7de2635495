//! The server: it owns the world, and sequences the phases of a frame.

pub(crate) mod authority;
pub(crate) mod batch;
mod bulk;
mod calls;
mod collections;
mod config;
mod encode;
mod events;
mod explain;
pub(crate) mod feed;
mod frame;
mod hand_overs;
mod inputs;
mod intake;
mod interest;
mod io;
mod messages;
mod objects;
mod options;
pub(crate) mod player;
mod pool;
mod rewind;
mod sessions;
mod stats;
pub(crate) mod world;
mod writes;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::Duration;

use crossbeam::utils::CachePadded;
use fearless_simd::Level;

pub use calls::Recipients;
pub use config::Config;
pub use events::ServerEvent;
pub use explain::Explanation;
use feed::Feed;
pub use inputs::TickInput;
pub use io::{Inbox, Outbox};
pub use options::{PlayerOptions, SpawnOptions};
pub use player::inputs::InputStats;
use player::{Report, Session, UnreliableCalls, Worker};
use pool::Pool;
pub use pool::Threads;
use rewind::Rewinds;
pub use stats::{NodeStats, PlayerStats, TickStats};

use crate::error::Error;
use crate::ids::{ObjectId, PlayerId, Tick, Time};
use crate::schema::Schema;
use crate::server::authority::Grants;
use crate::server::batch::{Batches, Cost};
use crate::server::encode::Tuner;
use crate::server::player::calls::Holders;
use crate::server::world::store::{Staging, Store};
use crate::server::world::{Sealer, World};
use crate::wire::{min_datagram_bytes, simd_levels};

/// Holds the world, and keeps each player's copy of it fresh.
///
/// A frame is [`ingest`](Self::ingest), the game's own reading and writing, and [`tick`](Self::tick).
///
/// ```
/// use syncgrove::*;
///
/// #[derive(SyncTree)]
/// struct Door {
///     #[sync(id = 1)]
///     is_open: bool,
/// }
///
/// let schema = Schema::builder().register::<Door>(1).build()?;
/// let mut server = Server::new(schema, Config::default())?;
/// let door = server.spawn(Door { is_open: false })?;
/// // The transport gives the inbox each datagram that comes from this player.
/// let (player, _inbox) = server.connect(PlayerOptions::default())?;
///
/// let (now, mut outbox) = (Time::from_millis(33), Outbox::default());
/// server.ingest(now);
/// while let Some(event) = server.poll_event() {
///     println!("{event:?}");
/// }
/// server.set(door, Door::IS_OPEN, true)?;
/// server.tick(now, &mut outbox);
/// for datagram in outbox.datagrams(player) {
///     println!("send {} bytes", datagram.len());
/// }
/// assert_eq!(server.get(door, Door::IS_OPEN), Some(true));
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    config: Config,
    world: World,
    /// By player slot.
    sessions: Vec<Session>,
    /// About what the next tick will take for each.
    costs: Vec<Cost>,
    /// The last player of each vacant slot.
    vacant: BTreeMap<u32, PlayerId>,
    player_count: usize,
    /// Those who were sent state in the last tick.
    served_players: usize,
    events: VecDeque<ServerEvent>,
    /// What players' events have brought since the queue was last found empty.
    event_bytes: usize,
    grants: Grants,
    holders: Holders,
    rewinds: Rewinds,
    feed: Option<Box<Feed>>,
    /// On a mirror: the id that the next client is told, and the inputs of the last ingest.
    welcomed_as: Option<PlayerId>,
    relayed_inputs: Vec<(PlayerId, Vec<u8>)>,
    /// That of the first player in each slot.
    first_generation: u32,
    unreliable_calls: UnreliableCalls,
    /// The latest time that the host has given, and that of the last tick.
    now: Time,
    last_tick: Option<Time>,
    /// The simulation's time at the last tick.
    simulated: Time,
    pool: Pool,
    simd: Level,
    sealer: Sealer,
    tuner: Tuner,
    /// By thread.
    workers: Vec<CachePadded<Worker>>,
    /// The batches of the last pass, and what each has reported or staged.
    batches: Batches,
    reports: Vec<Report>,
    stagings: Vec<Staging>,
    spawned: Vec<(u64, Result<ObjectId, Error>)>,
    /// Scratch space.
    words: Vec<u32>,
    rooms: Vec<f64>,
    call_batches: Vec<calls::CallBatch>,
    min_datagram_bytes: usize,
    ingest_time: Duration,
    stats: TickStats,
}

impl Server {
    /// Twice the latest first tick, so no server gets there.
    pub(crate) const LAST_TICK: Tick = Tick(1 << 61);

    /// Fails if a setting is out of its range.
    pub fn new(schema: Schema, config: Config) -> Result<Self, Error> {
        config.validate()?;
        Self::resume(schema, config)
    }

    /// The same, at any tick that a server can have run on to.
    pub(crate) fn resume(schema: Schema, config: Config) -> Result<Self, Error> {
        let is_reachable = config.first_tick <= Self::LAST_TICK;
        let first_tick = if is_reachable { config.first_tick.min(Tick(1)) } else { Tick(0) };
        Config { first_tick, ..config.clone() }.validate()?;
        Ok(Self {
            tuner: Tuner::new(schema.layout(), config.tick_rate, config.first_tick),
            min_datagram_bytes: min_datagram_bytes(schema.layout()),
            world: World::new(
                Store::new(
                    schema,
                    config.grid,
                    config.first_tick,
                    config.history_depth(),
                    config.max_objects,
                ),
                config.grid,
                config.tick_rate,
            ),
            sessions: Vec::new(),
            vacant: BTreeMap::new(),
            player_count: 0,
            events: VecDeque::new(),
            event_bytes: 0,
            grants: Grants::default(),
            holders: Holders::default(),
            rewinds: Rewinds::default(),
            feed: None,
            welcomed_as: None,
            relayed_inputs: Vec::new(),
            first_generation: 1,
            unreliable_calls: UnreliableCalls::default(),
            now: Time::ZERO,
            last_tick: None,
            simulated: Time::ZERO,
            pool: Pool::new(config.threads, config.probe)?,
            simd: simd_levels().nth(config.skipped_simd_levels).unwrap_or(Level::baseline()),
            sealer: Sealer::default(),
            workers: Vec::new(),
            batches: Batches::default(),
            reports: Vec::new(),
            costs: Vec::new(),
            served_players: 0,
            call_batches: Vec::new(),
            stagings: Vec::new(),
            spawned: Vec::new(),
            words: Vec::new(),
            rooms: Vec::new(),
            ingest_time: Duration::ZERO,
            stats: TickStats::default(),
            config,
        })
    }

    /// The schema that it was made with.
    pub fn schema(&self) -> &Schema {
        self.world.store.schema()
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The tick that is being written, which the next call of [`Self::tick`] sends.
    pub fn current_tick(&self) -> Tick {
        self.world.tick()
    }

    /// The simulation's time at a tick, counted from the last one at the tick rate.
    pub fn time_of(&self, tick: Tick) -> Time {
        tick.time_from((self.world.tick().back(1), self.simulated), self.config.tick_rate)
    }

    /// The shortest datagram that holds any record of this schema.
    pub fn min_datagram_bytes(&self) -> usize {
        self.min_datagram_bytes
    }

    /// The next event. Poll until there is none after each ingest and each tick.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.events.pop_front()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields
            .field("tick", &self.current_tick())
            .field("objects", &self.object_count())
            .field("players", &self.player_count)
            .finish_non_exhaustive()
    }
}
