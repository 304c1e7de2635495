//! Plays a recording to a client of its own.

use std::fmt;
use std::io::{Read, Seek};
use std::time::Duration;

use super::{FeedError, Mirror, Recording};
use crate::client::{Client, ClientConfig};
use crate::error::Error;
use crate::ids::{PlayerId, Tick, Time, WorldId};
use crate::limits::MAX_DATAGRAM_BYTES;
use crate::link::Datagrams;
use crate::schema::Schema;
use crate::server::world::Viewpoint;
use crate::server::{Config, Inbox, Outbox, PlayerOptions, Threads};

/// The ticks before a seek's target that are played, so that poses have samples to blend.
const WARM_UP_TICKS: u64 = 8;
/// The ticks before those, in which the world stands still and the client joins. Each takes [`INSTANT`].
const JOIN_TICKS: u64 = 48;
const INSTANT: Duration = Duration::from_micros(20);
const MAX_SPEED: f64 = 1000.0;
/// No limit that guards a network holds in a replay.
const NEVER: Duration = Duration::from_secs(1 << 30);

/// What a [`Replay`]'s client gets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum View {
    /// What this player got, private nodes and calls included. The client has its id.
    Player(PlayerId),
    /// What a player without objects or groups would get from here.
    Free(WorldId, Viewpoint),
}

/// A mirror and a client, joined by a link without delay or loss.
struct Session {
    mirror: Mirror,
    seat: PlayerId,
    inbox: Inbox,
    client: Client,
    /// The time of the last tick.
    now: Time,
    outbox: Outbox,
    upstream: Datagrams,
}

impl Session {
    fn new(
        mut mirror: Mirror,
        (schema, config): (Schema, ClientConfig),
        view: View,
    ) -> Result<Self, Error> {
        let mut options = PlayerOptions::default();
        options.bandwidth.datagram_bytes = MAX_DATAGRAM_BYTES;
        let player = if let View::Player(player) = view { Some(player) } else { None };
        let (seat, inbox) = mirror.connect(options, player)?;
        if let View::Free(world, viewpoint) = view {
            mirror.look(seat, world, &[viewpoint])?;
        }
        let (client, (now, outbox, upstream)) = (Client::new(schema, config)?, Default::default());
        Ok(Self { mirror, seat, inbox, client, now, outbox, upstream })
    }

    /// The mirror takes the client's answer, which may have what its game has asked for since.
    fn listen(&mut self) {
        self.client.transmit(self.now, &mut self.upstream);
        self.upstream.iter().for_each(|datagram| _ = self.inbox.receive(self.now, datagram));
        self.mirror.ingest(self.now);
    }

    fn send(&mut self, now: Time) {
        self.now = now;
        self.mirror.tick(now, &mut self.outbox);
        // A client whose events are not polled refuses packets, and is sent their content again.
        self.outbox
            .datagrams(self.seat)
            .for_each(|datagram| _ = self.client.receive(now, datagram));
        self.listen();
    }
}

/// Plays a recording to a client of its own, whose reads, events and poses are those of a live one.
///
/// A frame is [`advance`](Self::advance), and then the game's usual work with
/// [`client_mut`](Self::client_mut) at the time [`now`](Self::now).
pub struct Replay<R> {
    recording: Recording<R>,
    schema: Schema,
    config: ClientConfig,
    view: View,
    session: Session,
    /// The time since the last tick.
    ahead: Duration,
    is_finished: bool,
    speed: f64,
}

fn start<R: Read + Seek>(
    recording: &mut Recording<R>,
    client: (&Schema, &ClientConfig),
    view: View,
    tick: Tick,
) -> Result<Session, FeedError> {
    let tick = recording.clamp(tick)?;
    let still = tick.back(WARM_UP_TICKS).max(recording.first_tick());
    let config = Config {
        threads: Threads::Inline,
        first_tick: still.back(JOIN_TICKS).max(Tick(1)),
        max_datagrams_per_tick: 1024,
        queue_bytes: 256 << 20,
        inbox_bytes: 1 << 20,
        backs_off: false,
        timeout: NEVER,
        max_rewind: Duration::ZERO,
        ..Config::default()
    };
    let mirror = recording.skim(&recording.header().clone(), config, [still; 2])?;
    let config =
        ClientConfig { timeout: NEVER, bytes_per_second: 1 << 40, nonce: 1, ..client.1.clone() };
    let mut session = Session::new(mirror, (client.0.clone(), config), view)?;
    session.listen();
    while session.mirror.current_tick() <= still {
        if session.mirror.current_tick() == still {
            session.mirror.end_packet(still == tick)?;
        }
        session.send(session.now + INSTANT);
    }
    while session.mirror.current_tick() <= tick
        && let Some((_, packet)) = recording.read_packet()?
    {
        let is_target = session.mirror.current_tick() == tick;
        session.mirror.play(packet, is_target)?;
        session.send(session.now + interval(recording));
    }
    Ok(session)
}

fn interval<R>(recording: &Recording<R>) -> Duration {
    Duration::from_secs_f64(f64::from(recording.header().tick_rate()).recip())
}

impl<R: Read + Seek> Replay<R> {
    /// Starts at the first tick. `schema` is the client's, and may differ from the recorded one as a
    /// client's may from its server's.
    pub fn new(
        mut recording: Recording<R>,
        schema: Schema,
        config: ClientConfig,
        view: View,
    ) -> Result<Self, FeedError> {
        recording
            .header()
            .schema()
            .can_serve(&schema)
            .map_err(|cause| FeedError::Schema(cause.to_string()))?;
        let session = start(&mut recording, (&schema, &config), view, Tick(0))?;
        Ok(Self {
            recording,
            schema,
            config,
            view,
            session,
            ahead: Duration::ZERO,
            is_finished: false,
            speed: 1.0,
        })
    }

    /// Goes to a tick, or to the nearest that the recording has.
    ///
    /// The client is a new one, as after a reconnect: its events start with `Connected` and a `Spawned`
    /// for each object. After an error the replay stays where it was.
    pub fn seek(&mut self, tick: Tick) -> Result<(), FeedError> {
        self.restart(self.view, tick)
    }

    fn restart(&mut self, view: View, tick: Tick) -> Result<(), FeedError> {
        self.session = self
            .recording
            .try_reading(|own| start(own, (&self.schema, &self.config), view, tick))?;
        (self.ahead, self.is_finished) = (Duration::ZERO, false);
        Ok(())
    }

    /// Changes the view. From one free view to another the client stays, and gets the new view with the
    /// next tick, so a pause holds that back. Any other change is a [`seek`](Self::seek) to the present.
    pub fn set_view(&mut self, view: View) -> Result<(), FeedError> {
        match (self.view, view) {
            (View::Free(..), View::Free(world, viewpoint)) => {
                self.session.mirror.look(self.session.seat, world, &[viewpoint])?
            }
            (before, _) if before == view => {}
            _ => self.restart(view, self.tick())?,
        }
        self.view = view;
        Ok(())
    }

    /// Plays on by `elapsed` times the speed, up to the end.
    pub fn advance(&mut self, elapsed: Duration) -> Result<(), FeedError> {
        let interval = interval(&self.recording);
        self.ahead += elapsed.min(NEVER).mul_f64(self.speed);
        while self.ahead >= interval {
            if !self.recording.advance(&mut self.session.mirror)? {
                // What is drawn is a little behind the ticks, and is to reach the last.
                let delay = self.session.client.render_delay(self.session.now).unwrap_or_default();
                self.is_finished |= self.ahead >= delay + interval;
                self.ahead = self.ahead.min(delay + interval);
                break;
            }
            self.ahead -= interval;
            self.session.listen();
            self.session.send(self.session.now + interval);
        }
        Ok(())
    }
}

impl<R> Replay<R> {
    /// Sets how fast it plays, from 0, which is a pause, to 1,000. It starts at 1.
    pub fn set_speed(&mut self, speed: f64) -> Result<(), Error> {
        if !(0.0..=MAX_SPEED).contains(&speed) {
            return Err(Error::invalid(
                "a replay's speed must be from 0 to 1,000: seek to go back",
            ));
        }
        self.speed = speed;
        Ok(())
    }

    /// The last tick that it has played.
    pub fn tick(&self) -> Tick {
        self.session.mirror.current_tick().back(1)
    }

    /// Whether it has reached the end, and so has what is drawn.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The time to give the client, for its poses and its timeline.
    pub fn now(&self) -> Time {
        self.session.now + self.ahead
    }

    /// The client, for reading.
    pub fn client(&self) -> &Client {
        &self.session.client
    }

    /// The client, for its events and poses. What it sends is dropped.
    pub fn client_mut(&mut self) -> &mut Client {
        &mut self.session.client
    }

    /// The whole world at [`Self::tick`], with its players.
    pub fn mirror(&self) -> &Mirror {
        &self.session.mirror
    }

    /// What it plays.
    pub fn recording(&self) -> &Recording<R> {
        &self.recording
    }
}

impl<R> fmt::Debug for Replay<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("tick", &self.tick())
            .field("view", &self.view)
            .finish_non_exhaustive()
    }
}
