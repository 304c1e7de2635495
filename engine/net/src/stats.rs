//! What the transport has done.

use std::time::Duration;

/// The totals of a server or a client. Packets are UDP payloads, with QUIC's own among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NetStats {
    /// Given to the socket.
    pub packets_sent: u64,
    /// In those packets.
    pub bytes_sent: u64,
    /// Datagrams and packets for which a path or the socket had no room.
    pub unsent: u64,
    /// Datagrams that were dropped because the join was not decided yet or the connection had closed.
    /// The engine repeats its greeting and its farewell, so each session has some.
    pub outside_session: u64,
    /// Read from a socket, from anyone.
    pub packets_received: u64,
    /// In those packets.
    pub bytes_received: u64,
    /// Packets that belonged to no connection and began none.
    pub strays: u64,
    /// On a server: packets past `NetConfig::inbound_bytes_per_second`.
    pub over_rate: u64,
    /// On a server: packets that one network thread read for another, whose queue was full.
    pub overflowed: u64,
    /// On a server: attempts to start a handshake that met a cap.
    pub handshakes_deferred: u64,
    /// On a server: used by the network threads, in the process and in the kernel.
    pub cpu_time: Duration,
}

impl NetStats {
    pub(crate) fn add(&mut self, more: Self) {
        self.packets_sent += more.packets_sent;
        self.bytes_sent += more.bytes_sent;
        self.unsent += more.unsent;
        self.outside_session += more.outside_session;
        self.packets_received += more.packets_received;
        self.bytes_received += more.bytes_received;
        self.strays += more.strays;
        self.over_rate += more.over_rate;
        self.overflowed += more.overflowed;
        self.handshakes_deferred += more.handshakes_deferred;
        self.cpu_time += more.cpu_time;
    }
}
