//! One QUIC connection, as either end uses it.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{ApplicationClose, Connection, ConnectionHandle, Endpoint};
use syncgrove::limits::MAX_REASON_BYTES;

use crate::socket::Writer;
use crate::stats::NetStats;

/// How long an end goes on telling the other why the session is over.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// What a QUIC close says.
#[derive(Clone, Debug)]
pub(crate) enum Farewell {
    Closed(String),
    Refused(String),
    Full,
}

impl Farewell {
    pub fn read(close: &ApplicationClose) -> Self {
        let text = shorten(&String::from_utf8_lossy(&close.reason)).to_owned();
        match close.error_code.into_inner() {
            1 => Self::Refused(text),
            2 => Self::Full,
            _ => Self::Closed(text),
        }
    }

    pub fn code(&self) -> u16 {
        match self {
            Self::Closed(_) => 0,
            Self::Refused(_) => 1,
            Self::Full => 2,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Closed(text) | Self::Refused(text) => shorten(text),
            Self::Full => "",
        }
    }
}

pub(crate) fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_REASON_BYTES)]
}

pub(crate) struct Peer {
    pub quic: Connection,
    /// What stands before the engine's bytes in each datagram.
    pub datagram_head: &'static [u8],
    /// The room in quinn's queue of datagrams when it is empty.
    empty_room: usize,
    /// The datagrams that quinn took, less those that it is known to have dropped.
    queued: u64,
    /// Some of them outlasted a flush, so quinn may yet drop them.
    has_leftovers: bool,
    probed: Instant,
    /// After a close of this end's own: until when the other's packets are answered with it.
    lingers_until: Option<Instant>,
}

impl Peer {
    pub fn new(mut quic: Connection, now: Instant) -> Self {
        let empty_room = quic.datagrams().send_buffer_space();
        let (datagram_head, queued, has_leftovers, lingers_until) = Default::default();
        Self { quic, datagram_head, empty_room, queued, has_leftovers, probed: now, lingers_until }
    }

    /// Whether datagrams wait in quinn. They do while a new address has not answered yet, or when
    /// nothing has been acknowledged for very long.
    pub fn is_backed_up(&mut self) -> bool {
        self.quic.datagrams().send_buffer_space() < self.empty_room
    }

    /// Queues one frame's datagrams, unless an earlier frame's still wait.
    pub fn queue<'a>(&mut self, datagrams: impl Iterator<Item = &'a [u8]>, counts: &mut NetStats) {
        if self.quic.is_closed() {
            return counts.outside_session += datagrams.count() as u64;
        }
        let (has_room, mut queue) = (!self.is_backed_up(), self.quic.datagrams());
        for datagram in datagrams {
            match has_room
                && queue.send([self.datagram_head, datagram].concat().into(), false).is_ok()
            {
                true => self.queued += 1,
                false => counts.unsent += 1,
            }
        }
    }

    /// Has the endpoint answer what the connection asks of it, until that is closed. The last request
    /// would free its handle.
    pub fn consult(&mut self, endpoint: &mut Endpoint, handle: ConnectionHandle) {
        while !self.quic.is_closed()
            && let Some(event) = self.quic.poll_endpoint_events()
        {
            if let Some(answer) = endpoint.handle_event(handle, event) {
                self.quic.handle_event(answer);
            }
        }
    }

    /// Asks for an ACK, at most once in `interval`. quinn's own probes double their distance each
    /// time, so they would find a path that is back only seconds later.
    pub fn probe(&mut self, now: Instant, interval: Duration) {
        if now >= self.probed + interval {
            self.quic.ping();
            self.probed = now;
        }
    }

    pub fn close(&mut self, now: Instant, farewell: &Farewell) {
        self.close_with(now, farewell.code(), farewell.text());
    }

    pub fn close_with(&mut self, now: Instant, code: u16, text: &str) {
        if !self.quic.is_closed() {
            self.quic.close(now, code.into(), Bytes::copy_from_slice(text.as_bytes()));
            self.lingers_until = Some(now + LINGER);
        }
    }

    /// Whether it is closed, and nothing is gained by telling the other end again.
    pub fn is_done(&self, now: Instant) -> bool {
        self.quic.is_closed()
            && self
                .lingers_until
                .is_none_or(|until| now >= until || self.quic.stats().frame_rx.connection_close > 0)
    }

    pub fn next_timer(&mut self) -> Option<Instant> {
        self.lingers_until.or_else(|| self.quic.poll_timeout())
    }

    fn transmit(&mut self, now: Instant, writer: &mut Writer) {
        let segments = writer.max_segments();
        while writer.gather(|buffer| self.quic.poll_transmit(now, segments, buffer)) {}
    }

    /// Runs the timers that are due, and gives the writer all that may be sent.
    pub fn flush(&mut self, now: Instant, writer: &mut Writer) {
        // After a change of address, quinn's loss timer is the old path's until a packet is sent,
        // and fails a debug assertion if it fires.
        self.transmit(now, writer);
        // quinn's own closing period is three round trips, which a quiet peer would sleep through.
        if self.lingers_until.is_none() && self.next_timer().is_some_and(|due| due <= now) {
            self.quic.handle_timeout(now);
            self.transmit(now, writer);
        }
        // quinn says nothing of those that it drops when the path shrinks or the connection closes.
        let (is_backed_up, is_closed) = (self.is_backed_up(), self.quic.is_closed());
        let had_leftovers = std::mem::replace(&mut self.has_leftovers, is_backed_up);
        if is_closed || had_leftovers && !is_backed_up {
            let sent = self.quic.stats().frame_tx.datagram;
            let counts = &mut writer.written;
            *(if is_closed { &mut counts.outside_session } else { &mut counts.unsent }) +=
                std::mem::replace(&mut self.queued, sent) - sent;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;
    use std::sync::Arc;

    use quinn_proto::{ClientConfig, DatagramEvent, ServerConfig};

    use super::*;
    use crate::quic::PINNED_NAME;
    use crate::{Identity, Trust};

    /// A server's end, once it has read the client's first flight and so knows its limits.
    fn greeted() -> Peer {
        let (now, address) = (Instant::now(), SocketAddr::from(([127, 0, 0, 1], 1)));
        let identity = Identity::self_signed().unwrap();
        let tls = Trust::pinned(identity.fingerprint()).tls(&Default::default()).unwrap();
        let endpoint = |server| Endpoint::new(Arc::default(), server, false, None);
        let mut server = endpoint(Some(Arc::new(ServerConfig::with_crypto(identity.tls.clone()))));
        let (_, mut client) =
            endpoint(None).connect(now, ClientConfig::new(tls), address, PINNED_NAME).unwrap();
        let (mut packet, mut answer, mut accepted) = (Vec::new(), Vec::new(), None);
        while client.poll_transmit(now, 1, &mut packet).is_some() {
            match server.handle(now, address, None, None, packet[..].into(), &mut answer) {
                Some(DatagramEvent::NewConnection(incoming)) => {
                    accepted = Some(server.accept(incoming, now, &mut answer, None).unwrap().1);
                }
                Some(DatagramEvent::ConnectionEvent(_, event)) => {
                    accepted.as_mut().unwrap().handle_event(event);
                }
                _ => panic!("the server refused the client"),
            }
            packet.clear();
        }
        Peer::new(accepted.unwrap(), now)
    }

    #[test]
    fn every_datagram_that_is_not_queued_is_counted() {
        let (mut peer, mut counts) = (greeted(), NetStats::default());
        let (small, too_large) = (&[0; 100][..], &[0; 1400][..]);
        peer.queue([small, too_large, small].into_iter(), &mut counts);
        assert_eq!((counts.unsent, peer.is_backed_up()), (1, true));
        peer.queue([small; 3].into_iter(), &mut counts);
        assert_eq!(counts.unsent, 4);
        peer.close(Instant::now(), &Farewell::Full);
        peer.queue([small; 2].into_iter(), &mut counts);
        assert_eq!((counts.unsent, counts.outside_session), (4, 2));
    }
}
