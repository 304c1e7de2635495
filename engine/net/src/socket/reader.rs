//! Takes packets from a socket, each with the time of its arrival.

use std::io::{ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::BytesMut;
use quinn_proto::{DatagramEvent, Endpoint};
use quinn_udp::{BATCH_SIZE, RecvMeta};

use super::Socket;

/// The kernel may join packets of one sender into a block of 64 KiB. The rest keeps the slots from
/// all starting in the same set of the cache.
const SLOT_BYTES: usize = (64 << 10) + 192;
/// A full socket keeps its oldest packets, so after a long stall their times would look like silence.
const MAX_AGE: Duration = Duration::from_secs(1);

/// One UDP payload, still encrypted.
pub(crate) struct Packet {
    pub bytes: BytesMut,
    pub from: SocketAddr,
    pub to: Option<IpAddr>,
    /// When the system got it, or where that is unknown, when it was read.
    pub arrived: Instant,
}

impl Packet {
    pub fn route(self, endpoint: &mut Endpoint, response: &mut Vec<u8>) -> Option<DatagramEvent> {
        endpoint.handle(self.arrived, self.from, self.to, None, self.bytes, response)
    }
}

pub(crate) struct Reader {
    socket: Arc<Socket>,
    slots: Box<[u8]>,
    /// No packet that is still to be read arrived before this.
    earliest: Instant,
}

impl Reader {
    pub fn new(socket: Arc<Socket>, slots: usize) -> Self {
        let slots = vec![0; slots.min(BATCH_SIZE) * SLOT_BYTES].into();
        Self { socket, slots, earliest: Instant::now() }
    }

    /// Reads until the socket would block, or `limit` packets are taken. Returns whether more may wait.
    ///
    /// A short batch does not mean that the socket is empty: some systems give one packet a call.
    pub fn read(&mut self, limit: usize, mut take: impl FnMut(Packet)) -> bool {
        let room = self.slots.len() / SLOT_BYTES;
        let mut chunks = self.slots.chunks_mut(SLOT_BYTES);
        let mut slots: [_; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let Socket { io, state, .. } = &*self.socket;
        let mut taken = 0;
        while taken < limit {
            let asked = Instant::now();
            let receive = || state.recv(io.into(), &mut slots[..room], &mut metas[..room]);
            let count = match io.try_io(receive).map_err(|error| error.kind()) {
                Ok(count) => count,
                Err(ErrorKind::WouldBlock) => {
                    self.earliest = asked;
                    return false;
                }
                // Windows reports here that an earlier packet met a closed port.
                Err(ErrorKind::ConnectionReset) => 0,
                Err(_) => return false,
            };
            // The system may have joined many packets into one message.
            let packets =
                metas[..count].iter().map(|meta| meta.len.div_ceil(meta.stride.max(1)).max(1));
            taken += packets.sum::<usize>().max(1);
            let clocks = Clocks::read();
            for (slot, meta) in slots.iter().zip(&metas[..count]) {
                self.earliest = clocks.arrival(meta.timestamp, self.earliest);
                let (from, to, arrived) = (meta.addr, meta.dst_ip, self.earliest);
                for bytes in slot[..meta.len].chunks(meta.stride.max(1)) {
                    take(Packet { bytes: bytes.into(), from, to, arrived });
                }
            }
        }
        true
    }
}

/// One moment on two clocks. The system stamps packets by its calendar, which may be set at any time.
struct Clocks {
    steady: Instant,
    calendar: Duration,
}

impl Clocks {
    fn read() -> Self {
        let calendar = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { steady: Instant::now(), calendar }
    }

    /// The time of a stamp on the steady clock, from `earliest` up to this moment.
    fn arrival(&self, stamp: Option<Duration>, earliest: Instant) -> Instant {
        let age = stamp.map_or(Duration::ZERO, |stamp| self.calendar.saturating_sub(stamp));
        self.steady - age.min(self.steady - earliest).min(MAX_AGE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrival_lies_between_two_reads_however_the_calendar_is_set() {
        let (earliest, ms) = (Instant::now(), Duration::from_millis);
        let clocks = Clocks { steady: earliest + ms(30), calendar: ms(5000) };
        let stamps = [Some(ms(4990)), Some(Duration::ZERO), Some(Duration::MAX), None];
        let arrivals = stamps.map(|stamp| clocks.arrival(stamp, earliest) - earliest);
        assert_eq!(arrivals, [20, 0, 30, 30].map(ms));
    }

    #[test]
    fn a_stall_makes_no_packet_older_than_a_second() {
        let (earliest, stall) = (Instant::now(), Duration::from_secs(30));
        let clocks = Clocks { steady: earliest + stall, calendar: stall };
        assert_eq!(clocks.arrival(Some(Duration::ZERO), earliest), clocks.steady - MAX_AGE);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_packet_has_the_time_of_its_arrival_and_not_of_its_reading() {
        let socket = Arc::new(Socket::on_loopback());
        let mut reader = Reader::new(socket.clone(), 1);
        // Linux takes a moment to begin stamping.
        let is_stamped = (0..5000).any(|_| {
            socket.io.send_to(b"stamp", socket.address).unwrap();
            std::thread::sleep(Duration::from_millis(10));
            let (woke, mut is_earlier) = (Instant::now(), false);
            reader.read(1, |packet| is_earlier = packet.arrived < woke);
            is_earlier
        });
        assert!(is_stamped);
    }
}
