//! One client's connection, from its handshake to its close.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{Connection, ConnectionError, ConnectionEvent, Dir, Event, ReadError, StreamId};
use syncgrove::{DisconnectReason, Outbox};

use super::caps::{RateCap, Ticket};
use super::line::{JoinRequest, Line};
use super::threads::Shared;
use crate::MAX_TOKEN_BYTES;
use crate::cache::prefetch;
use crate::peer::{Farewell, Peer};
use crate::socket::Writer;
use crate::stats::NetStats;

/// Decrypting costs about as much for any packet up to this size.
const MIN_PACKET_COST: usize = 256;
/// While the window is full, only an ACK can open it, and the last one may have been lost.
const PROBE_INTERVAL: Duration = Duration::from_millis(50);

/// A packet that the endpoint has matched to a connection.
pub(super) struct Arrival {
    pub event: ConnectionEvent,
    pub from: SocketAddr,
    pub bytes: usize,
    pub time: Instant,
}

/// The state of a client that the game has not accepted.
struct Joining {
    ticket: Arc<Ticket>,
    deadline: Instant,
    stream: Option<StreamId>,
    /// `None` once it has gone to the game.
    token: Option<Vec<u8>>,
}

pub(super) struct Guest {
    pub peer: Peer,
    /// The time for which the worker has a timer.
    pub armed: Option<Instant>,
    line: Arc<Line>,
    joining: Option<Joining>,
    inbound: RateCap,
    /// For packets from other addresses. They may be a move to a new network, or a stranger's
    /// copies, which must not use up the player's rate.
    inbound_elsewhere: RateCap,
}

impl Guest {
    pub fn new(quic: Connection, ticket: Ticket, now: Instant, shared: &Shared) -> Self {
        let (ticket, deadline) = (Arc::new(ticket), now + shared.config.join_timeout);
        Self {
            peer: Peer::new(quic, now),
            armed: None,
            line: Arc::default(),
            joining: Some(Joining { ticket, deadline, stream: None, token: Some(Vec::new()) }),
            inbound: RateCap::new(shared.config.inbound_bytes_per_second, now),
            inbound_elsewhere: RateCap::new(shared.config.inbound_bytes_per_second, now),
        }
    }

    /// Prefetches the memory that the guest points to, as far as quinn shows it.
    pub fn prefetch_parts(&self) {
        prefetch(&*self.line);
        prefetch(self.peer.quic.congestion_state());
    }

    pub fn prefetch_datagrams(&self, outbox: &Outbox) {
        if let Some(&(player, _)) = self.line.seat.get() {
            outbox.datagrams(player).take(1).for_each(prefetch);
        }
    }

    /// Decrypts a packet into the player's inbox. Returns false if it is over the rate.
    pub fn receive(&mut self, arrival: Arrival, shared: &Shared, counts: &mut NetStats) -> bool {
        let is_home = arrival.from == self.peer.quic.remote_address();
        let cap = if is_home { &mut self.inbound } else { &mut self.inbound_elsewhere };
        if !cap.admits(arrival.time, arrival.bytes.max(MIN_PACKET_COST)) {
            counts.over_rate += 1;
            return false;
        }
        self.peer.quic.handle_event(arrival.event);
        while let Some(datagram) = self.peer.quic.datagrams().recv() {
            if let Some((_, inbox)) = self.line.seat.get() {
                // The engine counts what it refuses.
                _ = inbox.receive(arrival.time.duration_since(shared.started).into(), &datagram);
            } else {
                counts.outside_session += 1;
            }
        }
        // An ACK makes room for the next tick.
        self.report_path(shared);
        true
    }

    /// Queues this player's part of a tick.
    pub fn queue(&mut self, outbox: &Outbox, counts: &mut NetStats) {
        if let Some(&(player, _)) = self.line.seat.get() {
            self.peer.queue(outbox.datagrams(player), counts);
        }
    }

    /// Whether it needs serving between ticks. If not, its ACKs ride on the next tick's datagrams.
    pub fn is_urgent(&mut self) -> bool {
        self.joining.is_some() || self.peer.quic.is_closed() || self.peer.is_backed_up()
    }

    /// Follows what the client and the game have done, and sends what is due.
    pub fn serve(&mut self, now: Instant, writer: &mut Writer, shared: &Shared) {
        if self.line.seat.get().is_some() {
            self.joining = None;
        }
        if let Some(farewell) = self.line.farewell.get().or(shared.farewell.get()) {
            self.peer.close(now, farewell);
        }
        let request = self.follow_join(now).unwrap_or_else(|why| {
            self.peer.close(now, &Farewell::Refused(why.into()));
            // The game may still hold the request, and accept it.
            _ = self.line.lost.set(DisconnectReason::ClosedByServer(why.into()));
            None
        });
        if self.advised_rate() == 0 {
            self.peer.probe(now, PROBE_INTERVAL);
        }
        self.peer.flush(now, writer);
        while let Some(event) = self.peer.quic.poll() {
            if let Event::ConnectionLost { reason } = event {
                _ = self.line.lost.set(match reason {
                    ConnectionError::ApplicationClosed(close) => {
                        DisconnectReason::ClosedByClient(Farewell::read(&close).text().into())
                    }
                    cause => DisconnectReason::Protocol(cause.to_string()),
                });
            }
        }
        self.report_path(shared);
        if let Some(request) = request {
            // The game's end of the channel outlives the workers.
            _ = shared.joins.send(request);
        }
    }

    /// The request, once the whole token is there. An error is why the client is refused.
    fn follow_join(&mut self, now: Instant) -> Result<Option<JoinRequest>, &'static str> {
        let quic = &mut self.peer.quic;
        let Some(joining) = self.joining.as_mut().filter(|_| !quic.is_closed()) else {
            return Ok(None);
        };
        if now >= joining.deadline {
            return Err("the join was not decided in time");
        }
        joining.stream = joining.stream.or_else(|| quic.streams().accept(Dir::Uni));
        let (Some(stream), Some(token)) = (joining.stream, &mut joining.token) else {
            return Ok(None);
        };
        if !read_token(quic, stream, token)? {
            return Ok(None);
        }
        let address = quic.remote_address();
        Ok(joining.token.take().map(|token| JoinRequest {
            token,
            address: SocketAddr::new(address.ip().to_canonical(), address.port()),
            line: self.line.clone(),
            _ticket: joining.ticket.clone(),
        }))
    }

    /// In bits a second. Zero while the window is full.
    fn advised_rate(&self) -> u64 {
        self.peer.quic.congestion_state().metrics().pacing_rate.expect("a server has a window")
    }

    /// A tick may bring its share of the window, and nothing while an earlier one still waits.
    fn report_path(&mut self, shared: &Shared) {
        let datagram_bytes = self.peer.quic.datagrams().max_size().unwrap_or(0);
        let allowance = match self.advised_rate() {
            rate if rate == 0 || self.peer.is_backed_up() => 0,
            // A record may need a whole datagram, and its headers.
            rate => {
                ((rate as f64 / 8.0 * shared.tick.as_secs_f64()) as usize).max(2 * datagram_bytes)
            }
        };
        self.line.set_path(datagram_bytes, allowance);
    }
}

/// Appends what has arrived, and returns whether that was all.
fn read_token(
    quic: &mut Connection,
    stream: StreamId,
    token: &mut Vec<u8>,
) -> Result<bool, &'static str> {
    const WITHDRAWN: &str = "the token was withdrawn";
    let mut stream = quic.recv_stream(stream);
    let mut chunks = stream.read(true).map_err(|_| WITHDRAWN)?;
    loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) if token.len() + chunk.bytes.len() > MAX_TOKEN_BYTES => {
                return Err("the token is too long");
            }
            Ok(Some(chunk)) => token.extend_from_slice(&chunk.bytes),
            Ok(None) => return Ok(true),
            Err(ReadError::Blocked) => return Ok(false),
            Err(ReadError::Reset(_)) => return Err(WITHDRAWN),
        }
    }
}
