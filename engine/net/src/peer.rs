//! One QUIC connection, as either end uses it.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{ApplicationClose, Connection, VarInt};
use syncgrove::limits::MAX_REASON_BYTES;

use crate::socket::Writer;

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

    fn code_and_text(&self) -> (VarInt, &str) {
        match self {
            Self::Closed(text) => (0u8.into(), text),
            Self::Refused(text) => (1u8.into(), text),
            Self::Full => (2u8.into(), ""),
        }
    }

    pub fn text(&self) -> &str {
        shorten(self.code_and_text().1)
    }
}

fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_REASON_BYTES)]
}

pub(crate) struct Peer {
    pub quic: Connection,
    /// The room in quinn's queue of datagrams when it is empty.
    empty_room: usize,
    /// After a close of this end's own: until when the other's packets are answered with it.
    lingers_until: Option<Instant>,
}

impl Peer {
    pub fn new(mut quic: Connection) -> Self {
        Self { empty_room: quic.datagrams().send_buffer_space(), quic, lingers_until: None }
    }

    /// Whether datagrams wait for the window or the pacer.
    pub fn is_backed_up(&mut self) -> bool {
        self.quic.datagrams().send_buffer_space() < self.empty_room
    }

    /// Queues one frame's datagrams, unless an earlier frame's still wait. Returns how many it dropped.
    pub fn queue<'a>(&mut self, datagrams: impl Iterator<Item = &'a [u8]>) -> u64 {
        if self.quic.is_closed() {
            return 0;
        }
        let (has_room, mut queue) = (!self.is_backed_up(), self.quic.datagrams());
        let mut take = |bytes| has_room && queue.send(Bytes::copy_from_slice(bytes), false).is_ok();
        datagrams.map(|datagram| u64::from(!take(datagram))).sum()
    }

    pub fn close(&mut self, now: Instant, farewell: &Farewell) {
        if !self.quic.is_closed() {
            let text = Bytes::copy_from_slice(farewell.text().as_bytes());
            self.quic.close(now, farewell.code_and_text().0, text);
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

    /// Runs the timers that are due, and sends all that may be sent.
    pub fn flush(&mut self, now: Instant, writer: &mut Writer) {
        // quinn's own closing period is three round trips, which a quiet peer would sleep through.
        if self.lingers_until.is_none() && self.next_timer().is_some_and(|due| due <= now) {
            self.quic.handle_timeout(now);
        }
        let segments = writer.max_segments();
        while let Some(transmit) = self.quic.poll_transmit(now, segments, &mut writer.buffer) {
            writer.send(&transmit);
        }
    }
}
