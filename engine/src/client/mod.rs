//! The client: it receives, keeps the replica, and answers.

mod authority;
pub(crate) mod blend;
mod changes;
mod collections;
mod config;
mod held_calls;
mod messages;
mod poses;
mod predict;
mod reads;
mod receive;
pub(crate) mod replica;
mod resources;
mod timeline;
mod transmit;
mod writes;

use std::collections::VecDeque;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

pub use config::ClientConfig;
use config::MIN_DATAGRAM_BYTES;
use predict::Prediction;
pub use predict::{PredictedSpawn, Rollback, Step};
pub use reads::Partial;
use rustc_hash::{FxHashMap, FxHashSet};
use timeline::Timeline;

use crate::client::authority::Authored;
use crate::client::blend::{Blender, Clock};
use crate::client::held_calls::HeldCalls;
use crate::client::replica::{ClientEvent, Replica};
use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectType, PlayerId, Tick, Time};
use crate::limits::MAX_LARGE_UNIT_BYTES;
use crate::link::inbox::{AckWindow, Sequence};
use crate::link::{ACK_PAGES, Bucket, LinkEnd};
use crate::schema::{Key, Schema};
use crate::wire::{Close, Codebook, Counters, Decoder, VERSIONS};

/// A client's link. Bytes are those of the datagrams alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientStats {
    /// Smoothed. `None` before the first sample.
    pub round_trip: Option<Duration>,
    /// In all datagrams given to `receive`.
    pub bytes_received: u64,
    /// In all datagrams from `transmit`.
    pub bytes_sent: u64,
    /// Datagrams for which `receive` returned an error.
    pub refused: u64,
    /// Of messages and calls, as counted against `ClientConfig::queue_bytes`.
    pub queue_bytes: usize,
    /// The objects that the blender keeps state for.
    pub blended_objects: usize,
}

/// What the client knows once the server's schema has arrived.
struct Joined {
    player: PlayerId,
    replica: Replica,
    tick_rate: f32,
    initial_codebook: Codebook,
    decoders: [Option<Decoder>; VERSIONS as usize],
    /// The most that one transmit sends, so that the server's inbox holds it.
    burst_bytes: usize,
    /// What an input takes from the server to the game, if the server is an edge.
    detour_ticks: u16,
    /// What messages have brought since the events were last found empty.
    event_bytes: usize,
    /// From the first `poll_event_at` on.
    timeline: Option<Box<Timeline>>,
    held: HeldCalls,
    authored: Authored,
}

/// The newest packet of the session.
#[derive(Clone, Copy)]
struct Contact {
    session: u64,
    counters: Counters,
    /// The server has heard the session echoed.
    is_confirmed: bool,
}

/// One player's copy of the world, for one session. To reconnect, make a new one.
///
/// A frame is [`receive`](Self::receive) for each datagram, [`poll_event`](Self::poll_event) until there
/// is none, and [`transmit`](Self::transmit).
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
/// # let mut server = Server::new(schema.clone(), Config::default())?;
/// # let (player, inbox) = server.connect(PlayerOptions::default())?;
/// # server.spawn(Door { is_open: true })?;
/// # let mut outbox = Outbox::default();
/// let mut client = Client::new(schema, ClientConfig::default())?;
/// let (mut replies, mut doors) = (Datagrams::default(), Vec::new());
/// for now in (0..10).map(|frame| Time::from_millis(frame * 33)) {
/// #   server.ingest(now);
/// #   server.tick(now, &mut outbox);
/// #   let arrived = outbox.datagrams(player);
/// #   let send = |datagram| inbox.receive(now, datagram);
///     for datagram in arrived {
///         // An error only means that this datagram was dropped.
///         let _ = client.receive(now, datagram);
///     }
///     while let Some(event) = client.poll_event() {
///         if let ClientEvent::Spawned { object, .. } = event {
///             doors.push(client.get(object, Door::IS_OPEN));
///         }
///     }
///     client.transmit(now, &mut replies);
///     replies.iter().try_for_each(send)?;
/// }
/// assert_eq!(doors, [Some(true)]);
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
pub struct Client {
    schema: Schema,
    /// The schema is empty until the server's takes its place.
    adopts_schema: bool,
    config: ClientConfig,
    contact: Option<Contact>,
    joined: Option<Box<Joined>>,
    /// Why the session ended, and until when to tell the server so.
    ended: Option<(DisconnectReason, Time)>,
    /// The events, and the game's resources and placed objects, while there is no replica.
    early_events: VecDeque<ClientEvent>,
    early_resources: FxHashSet<Box<str>>,
    early_placed: FxHashMap<Box<str>, u64>,
    watched: Vec<(ObjectType, Key)>,
    window: AckWindow,
    link: LinkEnd,
    budget: Bucket,
    clock: Clock,
    blender: Blender,
    prediction: Option<Box<Prediction>>,
    /// The latest time that the host has given.
    now: Time,
    /// The first transmit, or the newest datagram of the session.
    heard: Option<Time>,
    last_transmit: Option<Time>,
    last_hello: Option<Time>,
    stats: ClientStats,
}

impl Client {
    /// Fails if a setting is out of its range. The handshake starts with the first [`Self::transmit`].
    pub fn new(schema: Schema, config: ClientConfig) -> Result<Self, Error> {
        config.validate()?;
        let window = AckWindow::new(ACK_PAGES, Sequence(0));
        Ok(Self {
            link: LinkEnd::new(&window, config.queue_bytes, 2 * MAX_LARGE_UNIT_BYTES),
            window,
            schema,
            adopts_schema: false,
            config,
            contact: None,
            joined: None,
            ended: None,
            early_events: VecDeque::new(),
            early_resources: FxHashSet::default(),
            early_placed: FxHashMap::default(),
            watched: Vec::new(),
            budget: Bucket::default(),
            clock: Clock::default(),
            blender: Blender::default(),
            prediction: None,
            now: Time::ZERO,
            heard: None,
            last_transmit: None,
            last_hello: None,
            stats: ClientStats::default(),
        })
    }

    /// Like [`Self::new`], for a program that learns the game's types from the server. Its
    /// [`schema`](Self::schema) is empty until `ClientEvent::Connected`, and then the server's.
    pub fn with_server_schema(config: ClientConfig) -> Result<Self, Error> {
        Ok(Self { adopts_schema: true, ..Self::new(Schema::pending(), config)? })
    }

    /// The schema by which the game reads.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The next event. Poll until there is none after receiving.
    #[inline]
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        let Some(joined) = &mut self.joined else { return self.early_events.pop_front() };
        if joined.timeline.is_some() {
            joined.advance_timeline();
        }
        if let Some(&ClientEvent::Despawned { object }) = joined.replica.events.front() {
            joined.replica.see_off(object);
            self.blender.forget(object);
        }
        joined.replica.poll_event()
    }

    /// The event that [`Self::poll_event`] gives next. A game that polls in batches stops before a
    /// despawn, as the earlier events may need the object.
    #[inline]
    pub fn peek_event(&self) -> Option<&ClientEvent> {
        self.joined.as_ref().map_or(&self.early_events, |joined| &joined.replica.events).front()
    }

    /// Whether the handshake is done and the session has not ended.
    pub fn is_connected(&self) -> bool {
        self.joined.is_some() && self.ended.is_none()
    }

    /// Why the session ended, if it has.
    pub fn disconnect_reason(&self) -> Option<&DisconnectReason> {
        self.ended.as_ref().map(|(reason, _)| reason)
    }

    /// The id under which the server knows this client.
    pub fn player(&self) -> Option<PlayerId> {
        self.joined.as_ref().map(|joined| joined.player)
    }

    /// The tick of the newest packet.
    pub fn server_tick(&self) -> Option<Tick> {
        self.contact.map(|contact| contact.counters.tick)
    }

    /// The server's ticks per second.
    pub fn tick_rate(&self) -> Option<f32> {
        self.joined.as_ref().map(|joined| joined.tick_rate)
    }

    /// The figures of the link.
    pub fn stats(&self) -> ClientStats {
        ClientStats {
            round_trip: self.link.round_trip.measured(),
            queue_bytes: self.link.channels.queued_bytes(),
            blended_objects: self.blender.len(),
            ..self.stats
        }
    }

    /// For a transport: changes the longest datagram that the client sends.
    pub fn set_datagram_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        config::check_datagram(bytes).map(|()| self.config.datagram_bytes = bytes)
    }

    /// Ends the session. The server is told `reason`, if the client transmits for a little longer.
    pub fn disconnect(&mut self, reason: &str) {
        self.disconnect_with(DisconnectReason::ClosedByClient(Close::shorten(reason).into()));
    }

    /// Ends the session for a reason that a transport has found. It does nothing if it has ended.
    pub fn disconnect_with(&mut self, reason: DisconnectReason) {
        self.end(reason, self.now + crate::link::CLOSING_TIME);
    }

    fn note_time(&mut self, now: Time) {
        if self.config.nonce == ClientConfig::FRESH_NONCE {
            // Bare wasm32 has no random keys, only a counter. There the time tells two runs apart.
            self.config.nonce = RandomState::new().hash_one(now.as_micros());
        }
        if self.last_transmit.is_none() && self.now == Time::ZERO {
            self.link.channels.start_clock(now);
        }
        self.now = self.now.max(now);
    }

    fn end(&mut self, reason: DisconnectReason, tell_until: Time) {
        if self.ended.is_none() {
            let events = self
                .joined
                .as_mut()
                .map_or(&mut self.early_events, |joined| &mut joined.replica.events);
            events.push_back(ClientEvent::Disconnected { reason: reason.clone() });
            self.ended = Some((reason, tell_until));
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("player", &self.player())
            .field("ended", &self.disconnect_reason())
            .finish_non_exhaustive()
    }
}
