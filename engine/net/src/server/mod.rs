//! The server, as the game's thread sees it.

mod caps;
mod config;
mod door;
mod guest;
mod guests;
mod intake;
mod line;
mod rests;
mod sample_clock;
mod stats;
mod steering;
mod stream;
mod threads;
mod web;
mod worker;

use std::collections::VecDeque;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use config::NetConfig;
pub use line::JoinRequest;
use line::Line;
use sample_clock::SampleClock;
use syncgrove::{Config, DisconnectReason, Error, PlayerId, PlayerOptions, Schema, Server, Time};
use threads::Threads;

use crate::error::NetError;
use crate::identity::Identity;
use crate::peer::{Farewell, LINGER};
use crate::quic;
use crate::socket::Socket;
use crate::stats::NetStats;

const CLOSING_FRAME: Duration = Duration::from_millis(20);

/// A [`Server`] that listens on a UDP port. It dereferences to the server.
///
/// A frame is [`poll_join`](Self::poll_join), [`ingest`](Self::ingest), the game's own work, and
/// [`tick`](Self::tick). Dropping it tells the clients once, and frees the port.
pub struct NetServer {
    engine: Server,
    threads: Threads,
    clock: SampleClock,
    seats: Vec<(PlayerId, Arc<Line>)>,
    /// Sessions whose reason the engine is still repeating, each with the time when that ends.
    leaving: VecDeque<(Instant, Arc<Line>)>,
}

impl NetServer {
    /// Opens the port and starts the network threads. Port 0 takes any free one, and `[::]` takes
    /// IPv4 clients too.
    ///
    /// It sets two fields of `config`: `seed` at random, and `datagram_overhead` to QUIC's.
    pub fn bind(
        address: SocketAddr,
        identity: &Identity,
        schema: Schema,
        mut config: Config,
        net: NetConfig,
    ) -> Result<Self, NetError> {
        net.validate()?;
        config.seed = RandomState::new().hash_one(address);
        config.datagram_overhead = quic::datagram_overhead(address);
        let engine = Server::new(schema, config)?;
        let (needed, carried) = (engine.min_datagram_bytes(), quic::BASE_DATAGRAM_BYTES);
        if needed > carried {
            return Err(NetError::Invalid(format!(
                "this schema needs datagrams of {needed} bytes, and a path may carry only \
                 {carried}: split its largest unit"
            )));
        }
        let sockets = Socket::bind_group(address, net.socket_buffer_bytes, net.threads)?;
        let threads = Threads::start(sockets, identity, engine.config(), net)?;
        let clock = SampleClock::new(threads.shared.tick);
        Ok(Self { engine, threads, clock, seats: Vec::new(), leaving: VecDeque::new() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.threads.shared.address
    }

    /// Shows this certificate to the clients that come from now on. Sessions that have begun go on.
    pub fn set_identity(&mut self, identity: &Identity) {
        Arc::make_mut(&mut self.threads.shared.settings.lock()).crypto = identity.tls.clone();
    }

    /// The time on the clock that the engine is given.
    pub fn now(&self) -> Time {
        self.threads.shared.started.elapsed().into()
    }

    /// The transport's totals, at most a tenth of a second old.
    pub fn net_stats(&self) -> NetStats {
        *self.threads.shared.stats.lock()
    }

    /// The next client that waits to be accepted or refused. Poll until there is none in each frame.
    ///
    /// While the server is full, it turns clients away by itself.
    pub fn poll_join(&mut self) -> Option<JoinRequest> {
        loop {
            let request = self.threads.poll_join()?;
            if self.is_full() {
                _ = request.line.farewell.set(Farewell::Full);
            } else if request.line.lost.get().is_none() {
                return Some(request);
            }
        }
    }

    fn is_full(&mut self) -> bool {
        let limit = self.engine.config().max_players;
        if self.seats.len() >= limit {
            self.release_seats();
        }
        self.seats.len() >= limit
    }

    /// Makes the client a player, as `Server::connect` does.
    ///
    /// It fails if `options` are invalid, or the server has filled up since the request was polled.
    /// The client is then told so.
    pub fn accept(
        &mut self,
        request: JoinRequest,
        options: PlayerOptions,
    ) -> Result<PlayerId, Error> {
        let (player, inbox) = self.engine.connect(options).inspect_err(|error| {
            _ = request.line.farewell.set(match error {
                Error::Limit { .. } if self.is_full() => Farewell::Full,
                error => Farewell::Refused(error.to_string()),
            });
        })?;
        _ = request.line.seat.set((player, inbox));
        self.seats.push((player, request.line.clone()));
        Ok(player)
    }

    /// `Server::ingest` at the present time. It also ends the sessions whose connections have closed.
    pub fn ingest(&mut self) {
        // Noted first and acted on last, so that what a client sent before its close is taken.
        let lost: Vec<_> = self
            .seats
            .iter()
            .filter_map(|(player, line)| Some((*player, line.lost.get()?.clone())))
            .collect();
        let now = self.now();
        self.threads.shared.forecast.note_ingest(now);
        self.engine.ingest(now);
        for (player, reason) in lost {
            // The engine may have ended it, with a more exact reason.
            _ = self.engine.disconnect_with(player, reason);
        }
    }

    /// Sends one step of the simulation. The network threads encrypt and send it after this returns.
    /// If they are still sending the tick before, it waits for them, so ticks never queue up.
    ///
    /// Its samples get evenly spaced times that follow [`now`](Self::now), so motion is drawn at its
    /// true speed although frames vary in cost or run several steps at once. If the simulation moves
    /// on by different amounts between ticks, use [`tick_at`](Self::tick_at).
    pub fn tick(&mut self) {
        let simulated = self.clock.advance(self.now());
        self.send(simulated);
    }

    /// Like [`tick`](Self::tick), with the time that the written state belongs to. See
    /// `Server::tick_at`. A later `tick` carries on from it.
    pub fn tick_at(&mut self, simulated: Time) {
        self.clock.set(self.now(), simulated);
        self.send(simulated);
    }

    fn send(&mut self, simulated: Time) {
        self.release_seats();
        let Self { engine, threads, seats, .. } = self;
        let started = threads.shared.started;
        threads.send(|outbox| {
            for (player, line) in seats {
                let (datagram_bytes, bytes_per_tick) = line.path();
                if let Err(cause) = engine.set_path_limits(*player, datagram_bytes, bytes_per_tick)
                {
                    let reason = DisconnectReason::Protocol(cause.to_string());
                    _ = engine.disconnect_with(*player, reason);
                }
            }
            engine.tick_at(started.elapsed().into(), simulated, outbox);
        });
    }

    fn release_seats(&mut self) {
        let now = Instant::now();
        let ended =
            self.seats.extract_if(.., |(player, _)| self.engine.bandwidth(*player).is_none());
        self.leaving.extend(ended.map(|(_, line)| (now + LINGER, line)));
        while let Some((_, line)) = self.leaving.pop_front_if(|(until, _)| now >= *until) {
            _ = line.farewell.set(Farewell::Closed("the session has ended".into()));
        }
    }

    /// Stops in good order: ticks for up to a second until queued messages and calls are delivered,
    /// and waits up to another for the clients to confirm that they have `reason`.
    pub fn shutdown(mut self, reason: &str) {
        let deadline = Instant::now() + LINGER;
        loop {
            self.ingest();
            self.tick();
            let mut stats = self.players().filter_map(|player| self.player_stats(player));
            if stats.all(|stats| stats.queue_bytes == 0) || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(CLOSING_FRAME);
        }
        self.threads.stop(reason, LINGER);
    }
}

impl Deref for NetServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.engine
    }
}

impl DerefMut for NetServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.engine
    }
}

impl fmt::Debug for NetServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.address();
        f.debug_struct("NetServer")
            .field("address", &address)
            .field("engine", &self.engine)
            .finish()
    }
}
