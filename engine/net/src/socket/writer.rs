//! Gathers encrypted packets, and gives them to a socket together.

use std::io::ErrorKind;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use quinn_proto::Transmit;

use super::Socket;
use crate::stats::NetStats;

/// As many of the longest packets as fit the 64 KiB that the kernel splits by itself.
const MAX_SEGMENTS: usize = 40;
/// The transmits that are gathered before they are sent.
const MAX_GATHERED: usize = 32;
/// With room for one packet, quinn reserves no more until it has a second for the same transmit.
const PACKET_BYTES: usize = 1500;
const SEND_PAUSE: Duration = Duration::from_micros(250);

pub(crate) struct Writer {
    socket: Arc<Socket>,
    gathered: Vec<Transmit>,
    /// The packets of each gathered transmit, and then spare ones.
    buffers: Vec<Vec<u8>>,
    /// How often to pause for a full socket.
    patience: u32,
    /// Waiting did not help, so there is no more of it until a send succeeds.
    is_jammed: bool,
    /// What was sent, and what was dropped on the way out.
    pub written: NetStats,
}

impl Writer {
    pub fn new(socket: Arc<Socket>, patience: Duration) -> Self {
        Self {
            socket,
            gathered: Vec::new(),
            buffers: Vec::new(),
            patience: patience.div_duration_f32(SEND_PAUSE) as u32,
            is_jammed: false,
            written: NetStats::default(),
        }
    }

    pub fn max_segments(&self) -> usize {
        self.socket.state.max_gso_segments().min(MAX_SEGMENTS)
    }

    /// Lets `write` encrypt into an empty buffer, from which the system will take the packets.
    /// Returns whether it made any. They may wait until [`Self::send`].
    pub fn gather(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Option<Transmit>) -> bool {
        if self.buffers.len() == self.gathered.len() {
            self.buffers.push(Vec::with_capacity(PACKET_BYTES));
        }
        let buffer = &mut self.buffers[self.gathered.len()];
        buffer.clear();
        let Some(transmit) = write(buffer) else { return false };
        self.gathered.push(transmit);
        if self.gathered.len() >= MAX_GATHERED {
            self.send();
        }
        true
    }

    /// Sends what was gathered, in order. What the socket does not take is lost, as on any path.
    pub fn send(&mut self) {
        let mut next = 0;
        while next < self.gathered.len() {
            let together = self.send_together(next);
            let is_sent = together > 0 || self.send_alone(next);
            for transmit in &self.gathered[next..][..together.max(1)] {
                let Transmit { size, segment_size, .. } = *transmit;
                let packets = segment_size.map_or(1, |segment| size.div_ceil(segment)) as u64;
                if is_sent {
                    self.is_jammed = false;
                    self.written.packets_sent += packets;
                    self.written.bytes_sent += size as u64;
                } else {
                    self.written.unsent += packets;
                }
            }
            next += together.max(1);
        }
        self.gathered.clear();
    }

    /// Sends the single packets from `first` on in one call, and returns how many the system took.
    #[cfg(target_os = "linux")]
    fn send_together(&self, first: usize) -> usize {
        use std::io::IoSlice;

        use rustix::net::addr::SocketAddrArg;
        use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, sendmmsg};

        // A socket with several addresses must name each packet's source, which this call cannot.
        if self.socket.address.ip().to_canonical().is_unspecified() {
            return 0;
        }
        let singles = self.gathered[first..].iter().take_while(|it| it.segment_size.is_none());
        if singles.clone().nth(1).is_none() {
            return 0;
        }
        let mut parts: Vec<_> = (singles.zip(&self.buffers[first..]))
            .map(|(transmit, buffer)| {
                let packet = [IoSlice::new(&buffer[..transmit.size])];
                (transmit.destination.as_any(), packet, SendAncillaryBuffer::default())
            })
            .collect();
        let mut messages: Vec<_> = (parts.iter_mut())
            .map(|(to, packet, control)| MMsgHdr::new_with_addr(to, packet, control))
            .collect();
        sendmmsg(&self.socket.io, &mut messages, SendFlags::empty()).unwrap_or(0)
    }

    #[cfg(not(target_os = "linux"))]
    fn send_together(&self, _first: usize) -> usize {
        0
    }

    fn send_alone(&mut self, index: usize) -> bool {
        let transmit = &self.gathered[index];
        let message = quinn_udp::Transmit {
            destination: transmit.destination,
            // The engine's rate control cannot see marks, so routers must drop in their place.
            ecn: None,
            contents: &self.buffers[index][..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip,
        };
        let Socket { io, state, .. } = &*self.socket;
        let mut pauses = 0..if self.is_jammed { 0 } else { self.patience };
        let outcome = loop {
            match state.try_send(io.into(), &message).map_err(|error| error.kind()) {
                Err(ErrorKind::WouldBlock) if pauses.next().is_some() => sleep(SEND_PAUSE),
                outcome => break outcome,
            }
        };
        self.is_jammed = outcome == Err(ErrorKind::WouldBlock);
        outcome.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn packets_leave_in_order_past_one_that_the_system_refuses() {
        let receiver = UdpSocket::bind("127.0.0.1:0").unwrap();
        receiver.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let destination = receiver.local_addr().unwrap();
        let mut writer = Writer::new(Socket::on_loopback().into(), Duration::ZERO);
        let (pair, mut expected) = (writer.max_segments().min(2), Vec::new());
        for mark in 0..MAX_GATHERED as u8 + 8 {
            let (packets, length) = match mark {
                5 => (0, 70_000),
                9 => (pair, 100),
                _ => (1, 10 + usize::from(mark)),
            };
            expected.extend(vec![vec![mark; length]; packets]);
            writer.gather(|buffer| {
                buffer.resize(length * packets.max(1), mark);
                let (size, segment_size) = (buffer.len(), (packets > 1).then_some(length));
                Some(Transmit { destination, ecn: None, size, segment_size, src_ip: None })
            });
        }
        assert!(writer.gathered.len() < MAX_GATHERED);
        writer.send();

        for packet in &expected {
            let mut buffer = [0; 256];
            let length = receiver.recv(&mut buffer).unwrap();
            assert_eq!(buffer[..length], packet[..]);
        }
        let NetStats { packets_sent, bytes_sent, unsent, .. } = writer.written;
        let sent = (expected.len() as u64, expected.concat().len() as u64);
        assert_eq!(((packets_sent, bytes_sent), unsent), (sent, 1));
    }
}
