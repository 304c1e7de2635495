//! One client's connection, from its handshake to its close.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{Connection, ConnectionError, ConnectionEvent, Dir, Event};
use syncgrove::{DisconnectReason, Outbox};

use super::caps::{RateCap, Ticket};
use super::line::{JoinRequest, Line};
use super::stream::{StreamReader, TOKEN_TOO_LONG};
use super::threads::Shared;
use super::web::{self, WebSession};
use crate::cache::prefetch;
use crate::peer::{Farewell, Peer};
use crate::socket::Writer;
use crate::stats::NetStats;
use crate::{MAX_TOKEN_BYTES, quic};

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
    /// That of a native client.
    token: StreamReader,
}

pub(super) struct Guest {
    pub peer: Peer,
    /// The time for which the worker has a timer.
    pub armed: Option<Instant>,
    line: Arc<Line>,
    joining: Option<Box<Joining>>,
    /// Only a browser has one.
    web: Option<Box<WebSession>>,
    inbound: RateCap,
    /// For packets from other addresses. They may be a move to a new network, or a stranger's
    /// copies, which must not use up the player's rate.
    inbound_elsewhere: RateCap,
}

impl Guest {
    pub fn new(quic: Connection, ticket: Ticket, now: Instant, shared: &Shared) -> Self {
        let (ticket, deadline) = (Arc::new(ticket), now + shared.config.join_timeout);
        let token = StreamReader::new(Dir::Uni, MAX_TOKEN_BYTES, TOKEN_TOO_LONG);
        Self {
            peer: Peer::new(quic, now),
            armed: None,
            line: Arc::default(),
            joining: Some(Box::new(Joining { ticket, deadline, token })),
            web: None,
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
            if let Some((_, inbox)) = self.line.seat.get()
                && let Some(datagram) = datagram.strip_prefix(self.peer.datagram_head)
            {
                // The engine counts what it refuses.
                _ = inbox.receive(arrival.time.duration_since(shared.started).into(), datagram);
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
        let is_closing = self.web.as_ref().is_some_and(|web| web.is_closing());
        self.joining.is_some()
            || is_closing
            || self.peer.quic.is_closed()
            || self.peer.is_backed_up()
    }

    /// Follows what the client and the game have done, and sends what is due.
    pub fn serve(&mut self, now: Instant, writer: &mut Writer, shared: &Shared) {
        if self.line.seat.get().is_some() {
            self.joining = None;
        }
        let request = self.follow_join(now, shared).unwrap_or_else(|why| {
            _ = self.line.farewell.set(Farewell::Refused(why.clone()));
            // The game may still hold the request, and accept it.
            _ = self.line.lost.set(DisconnectReason::ClosedByServer(why));
            None
        });
        self.follow_close(now, shared);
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
    fn follow_join(
        &mut self,
        now: Instant,
        shared: &Shared,
    ) -> Result<Option<JoinRequest>, String> {
        let quic = &mut self.peer.quic;
        let is_open = || !quic.is_closed() && self.line.farewell.get().is_none();
        let Some(joining) = self.joining.as_mut().filter(|_| is_open()) else { return Ok(None) };
        if now >= joining.deadline {
            return Err("the join was not decided in time".into());
        }
        if self.web.is_none() && is_browser(quic) {
            self.web = Some(Box::new(WebSession::new()));
            self.peer.datagram_head = web::DATAGRAM_HEAD;
        }
        let token = match &mut self.web {
            Some(web) => web.follow_join(quic, &shared.origins)?,
            None => joining.token.take_whole(quic)?,
        };
        let address = quic.remote_address();
        Ok(token.map(|token| JoinRequest {
            token,
            address: SocketAddr::new(address.ip().to_canonical(), address.port()),
            origin: self.web.as_ref().and_then(|web| web.origin()).map(Into::into),
            line: self.line.clone(),
            _ticket: joining.ticket.clone(),
        }))
    }

    /// Closes the connection once either end is done with the session.
    fn follow_close(&mut self, now: Instant, shared: &Shared) {
        let (peer, farewell) = (&mut self.peer, self.line.farewell.get().or(shared.farewell.get()));
        let Some(web) = self.web.as_mut().filter(|_| !peer.quic.is_closed()) else {
            return farewell.into_iter().for_each(|farewell| peer.close(now, farewell));
        };
        if let Some(reason) = web.read_farewell(&mut peer.quic) {
            _ = self.line.lost.set(DisconnectReason::ClosedByClient(reason));
            peer.close_with(now, web::NO_ERROR, "");
        } else if let Some(farewell) = farewell
            && web.close(&mut peer.quic, now, farewell)
        {
            peer.close_with(now, web::NO_ERROR, farewell.text());
        }
    }

    /// In bits a second. Zero while the window is full.
    fn advised_rate(&self) -> u64 {
        self.peer.quic.congestion_state().metrics().pacing_rate.expect("a server has a window")
    }

    /// A tick may bring its share of the window, and nothing while an earlier one still waits.
    fn report_path(&mut self, shared: &Shared) {
        let datagram_bytes = self.peer.quic.datagrams().max_size().unwrap_or(0);
        let datagram_bytes = datagram_bytes.saturating_sub(self.peer.datagram_head.len());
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

impl Drop for Guest {
    /// A request can outlast its server. Whoever accepts it then must not wait for a timeout.
    fn drop(&mut self) {
        self.line
            .lost
            .get_or_init(|| DisconnectReason::ClosedByServer("the connection has closed".into()));
    }
}

/// False until the client's first flight has been read.
fn is_browser(quic: &Connection) -> bool {
    let handshake = quic.crypto_session().handshake_data();
    let handshake = handshake.and_then(|data| data.downcast::<HandshakeData>().ok());
    handshake.is_some_and(|data| data.protocol.as_deref() == Some(quic::WEB_PROTOCOL))
}
