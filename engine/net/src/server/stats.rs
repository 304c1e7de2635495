//! What the network threads have done.

use std::time::Duration;

use cpu_time::ThreadTime;
use parking_lot::Mutex;

use crate::socket::Written;

/// Totals since the server was bound. Packets are UDP payloads, with QUIC's own among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NetStats {
    /// Given to the socket.
    pub packets_sent: u64,
    /// In those packets.
    pub bytes_sent: u64,
    /// Datagrams and packets for which a path or the socket had no room.
    pub unsent: u64,
    /// Read from the socket, from anyone.
    pub packets_received: u64,
    /// In those packets.
    pub bytes_received: u64,
    /// Packets that belonged to no connection and began none.
    pub strays: u64,
    /// Packets past `NetConfig::inbound_bytes_per_second`.
    pub over_rate: u64,
    /// Attempts to start a handshake that met a cap.
    pub handshakes_deferred: u64,
    /// Used by the network threads, in the process and in the kernel.
    pub cpu_time: Duration,
}

/// One thread's counts that are not yet in the totals.
pub(super) struct Tally {
    pub counts: NetStats,
    clock: ThreadTime,
}

impl Tally {
    /// On the thread that it is for.
    pub fn start() -> Self {
        Self { counts: NetStats::default(), clock: ThreadTime::now() }
    }

    pub fn publish(&mut self, written: &mut Written, totals: &Mutex<NetStats>) {
        let (counts, written) = (std::mem::take(&mut self.counts), std::mem::take(written));
        let before = std::mem::replace(&mut self.clock, ThreadTime::now());
        let mut totals = totals.lock();
        totals.packets_sent += written.packets;
        totals.bytes_sent += written.bytes;
        totals.unsent += counts.unsent + written.dropped;
        totals.packets_received += counts.packets_received;
        totals.bytes_received += counts.bytes_received;
        totals.strays += counts.strays;
        totals.over_rate += counts.over_rate;
        totals.handshakes_deferred += counts.handshakes_deferred;
        totals.cpu_time += self.clock.duration_since(before);
    }
}
