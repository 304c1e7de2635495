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
pub use inputs::TickInput;
pub use io::{Inbox, Outbox};
pub use options::{PlayerOptions, SpawnOptions};
pub use player::inputs::InputStats;
use player::{Phase, Report, Session, UnreliableCalls, Worker};
use pool::Pool;
pub use pool::Threads;
use rewind::Rewinds;
pub use stats::{NodeStats, PlayerStats, TickStats};

use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectId, PlayerId, Tick, Time, fingerprint};
use crate::link::CLOSING_TIME;
use crate::schema::Schema;
use crate::server::authority::Grants;
use crate::server::batch::{Batches, Cost};
use crate::server::encode::Tuner;
use crate::server::player::calls::Holders;
use crate::server::player::schedule::Bandwidth;
use crate::server::world::store::{Staging, Store};
use crate::server::world::{Sealer, World};
use crate::wire::{Close, min_datagram_bytes, simd_levels};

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
    /// Fails if a setting is out of its range.
    pub fn new(schema: Schema, config: Config) -> Result<Self, Error> {
        config.validate()?;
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

    /// Starts a session. Give the inbox the datagrams of one new `Client`.
    ///
    /// The player can be given objects, viewpoints and messages at once; they flow when the
    /// handshake is done.
    pub fn connect(&mut self, options: PlayerOptions) -> Result<(PlayerId, Inbox), Error> {
        config::check_datagram(options.bandwidth.datagram_bytes, self.min_datagram_bytes)?;
        Error::check_limit("players", self.player_count + 1, self.config.max_players)?;
        let player = match self.vacant.pop_first() {
            Some((_, last)) => PlayerId::new(last.slot(), last.generation() + 1),
            None => {
                Error::check_limit(
                    "sessions, with those that are closing",
                    self.sessions.len() + 1,
                    2 * self.config.max_players + 64,
                )?;
                PlayerId::new(self.sessions.len() as u32, 1)
            }
        };
        let id = fingerprint([self.config.seed, player.to_bits().get()]);
        let session = Session::new(player, id, options.bandwidth, &self.world, &self.config);
        let inbox = Inbox(session.mailbox.clone());
        match self.sessions.get_mut(player.slot() as usize) {
            Some(slot) => *slot = session,
            None => self.sessions.push(session),
        }
        self.costs.resize(self.sessions.len(), Session::LEAST_COST);
        self.world.viewers.add(player, options.world);
        self.player_count += 1;
        Ok((player, inbox))
    }

    /// Ends a session. The client is told `reason`, if the outbox is sent for a little longer.
    pub fn disconnect(&mut self, player: PlayerId, reason: &str) -> Result<(), Error> {
        self.disconnect_with(
            player,
            DisconnectReason::ClosedByServer(Close::shorten(reason).into()),
        )
    }

    /// Ends a session for a reason that a transport has found.
    pub fn disconnect_with(
        &mut self,
        player: PlayerId,
        reason: DisconnectReason,
    ) -> Result<(), Error> {
        self.session(player)?;
        self.end_session(player, reason);
        Ok(())
    }

    fn end_session(&mut self, player: PlayerId, reason: DisconnectReason) {
        let session = &mut self.sessions[player.slot() as usize];
        if !session.is_live() {
            return;
        }
        session.calls.holds.keys().for_each(|&slot| self.holders.release(slot));
        session.close(Phase::Closing { reason: reason.clone(), until: self.now + CLOSING_TIME });
        self.world.remove_viewer(player);
        self.unreliable_calls.forget(player);
        self.player_count -= 1;
        self.events.push_back(ServerEvent::Disconnected { player, reason });
    }

    /// The players who are connected, or still in their handshake.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.sessions.iter().filter(|session| session.is_live()).map(|session| session.player)
    }

    /// What the player may be sent.
    pub fn bandwidth(&self, player: PlayerId) -> Option<Bandwidth> {
        self.session(player).ok().map(|session| session.pace.bandwidth)
    }

    /// Changes what the player may be sent, from the next tick on.
    pub fn set_bandwidth(&mut self, player: PlayerId, bandwidth: Bandwidth) -> Result<(), Error> {
        config::check_datagram(bandwidth.datagram_bytes, self.min_datagram_bytes)?;
        self.session_mut(player)?.pace.bandwidth = bandwidth;
        Ok(())
    }

    /// For a transport: the longest datagram that the player's path carries, and the bytes that it
    /// can take in each tick from now on. The player's own [`Bandwidth`] holds as well.
    pub fn set_path_limits(
        &mut self,
        player: PlayerId,
        datagram_bytes: usize,
        bytes_per_tick: usize,
    ) -> Result<(), Error> {
        config::check_datagram(
            datagram_bytes.min(crate::limits::MAX_DATAGRAM_BYTES),
            self.min_datagram_bytes,
        )?;
        self.session_mut(player)?.pace.path = Some((datagram_bytes, bytes_per_tick));
        Ok(())
    }

    #[inline]
    fn session(&self, player: PlayerId) -> Result<&Session, Error> {
        match self.sessions.get(player.slot() as usize) {
            Some(session) if session.player == player && session.is_live() => Ok(session),
            _ => Err(Error::NoSuchPlayer(player)),
        }
    }

    fn session_mut(&mut self, player: PlayerId) -> Result<&mut Session, Error> {
        self.session(player)?;
        Ok(&mut self.sessions[player.slot() as usize])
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
