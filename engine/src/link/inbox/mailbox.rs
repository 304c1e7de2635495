use super::ack_frame::{AckFrame, Sequence};
use super::ack_window::AckWindow;
use super::ring::Ring;
use crate::bits::{BitReader, BitWriter};
use crate::error::ReceiveError;
use crate::ids::Time;
use crate::sync::{AtomicBool, AtomicU64, Ordering};

/// The first two bits of every datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DatagramKind {
    Data,
    /// From the server only: data with its counters in full.
    LongData,
    Close,
    /// From the client only.
    Hello,
}

impl DatagramKind {
    pub fn write(self, out: &mut BitWriter) {
        out.put(self as u64, 2);
    }

    pub fn read(input: &mut BitReader) -> Self {
        [Self::Data, Self::LongData, Self::Close, Self::Hello][input.take(2) as usize]
    }
}

/// Starts a client's data packet. `has_payload` says that more than the ACK follows.
pub(crate) fn write_upstream_header(
    out: &mut BitWriter,
    session: u64,
    ack: Option<&AckFrame>,
    has_payload: bool,
) {
    DatagramKind::Data.write(out);
    out.put_u64(session);
    out.put_bit(has_payload);
    out.put_bit(ack.is_some());
    if let Some(ack) = ack {
        ack.write(out);
    }
}

fn read_session(input: &mut BitReader, session: u64) -> Result<(), ReceiveError> {
    let named = input.take_u64();
    input.check()?;
    if named == session { Ok(()) } else { Err(ReceiveError::WrongSession) }
}

/// Reads what follows the kind: the ACK, and whether there is a payload.
pub(crate) fn read_upstream_header(
    input: &mut BitReader,
    session: u64,
) -> Result<(Option<AckFrame>, bool), ReceiveError> {
    read_session(input, session)?;
    let (has_payload, has_ack) = (input.take_bit(), input.take_bit());
    input.check()?;
    Ok((has_ack.then(|| AckFrame::read(input)).transpose()?, has_payload))
}

/// All that network threads share with the server about one session.
///
/// A mailbox is never reused. The next session in the same player slot has its own, with another
/// session id, so neither an old handle nor an old datagram can reach it. The exception is a
/// hello, which names no session: ingest must judge it.
pub(crate) struct Mailbox {
    session: u64,
    pub acks: AckWindow,
    pub payloads: Ring,
    /// When a datagram of this session last arrived, in microseconds.
    heard: AtomicU64,
    dropped: AtomicU64,
    is_closed: AtomicBool,
}

impl Mailbox {
    pub fn new(session: u64, first: Sequence, ack_pages: usize, payload_bytes: usize) -> Self {
        Self {
            session,
            acks: AckWindow::new(ack_pages, first),
            payloads: Ring::new(payload_bytes),
            heard: AtomicU64::new(0),
            dropped: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
        }
    }

    pub fn session(&self) -> u64 {
        self.session
    }

    pub fn receive(&self, now: Time, datagram: &[u8]) -> Result<(), ReceiveError> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(ReceiveError::Closed);
        }
        self.sort(now, datagram).inspect_err(|_| {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        })
    }

    fn sort(&self, now: Time, datagram: &[u8]) -> Result<(), ReceiveError> {
        let mut input = BitReader::new(datagram);
        match DatagramKind::read(&mut input) {
            DatagramKind::Data => {
                let (ack, has_payload) = read_upstream_header(&mut input, self.session)?;
                if let Some(ack) = ack {
                    self.acks.publish(&ack, now)?;
                }
                self.heard.fetch_max(now.as_micros(), Ordering::Relaxed);
                if !has_payload {
                    return Ok(());
                }
            }
            DatagramKind::Close => read_session(&mut input, self.session)?,
            DatagramKind::LongData => return Err(ReceiveError::Malformed),
            DatagramKind::Hello => {}
        }
        if self.payloads.push(now, datagram) { Ok(()) } else { Err(ReceiveError::Full) }
    }

    pub fn heard(&self) -> Time {
        Time::from_micros(self.heard.load(Ordering::Relaxed))
    }

    /// Datagrams that were refused while the session was open.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }
}
