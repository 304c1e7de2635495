//! What a transport has done.

use syncgrove_net::NetStats;

use crate::client::SgClient;
use crate::ids::{Number, SgMicros};
use crate::memory::fill;
use crate::server::SgServer;
use crate::status::{SgStatus, inspect_host};

/// The totals of a transport. Packets are UDP payloads, with QUIC's own among them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgNetStats {
    packets_sent: u64,
    bytes_sent: u64,
    /// Datagrams and packets for which a path or the socket had no room.
    unsent: u64,
    /// Datagrams from before the join was decided, or after the close. Each session has some.
    outside_session: u64,
    /// Read from a socket, from anyone.
    packets_received: u64,
    bytes_received: u64,
    /// Packets that belonged to no connection and began none.
    strays: u64,
    /// On a server: packets past `inbound_bytes_per_second`.
    over_rate: u64,
    /// On a server: packets that one network thread read for another, whose queue was full.
    overflowed: u64,
    /// On a server: attempts to start a handshake that met a cap.
    handshakes_deferred: u64,
    /// On a server: used by the network threads.
    cpu_time: SgMicros,
}

fn flatten(own: NetStats) -> SgNetStats {
    SgNetStats {
        packets_sent: own.packets_sent,
        bytes_sent: own.bytes_sent,
        unsent: own.unsent,
        outside_session: own.outside_session,
        packets_received: own.packets_received,
        bytes_received: own.bytes_received,
        strays: own.strays,
        over_rate: own.over_rate,
        overflowed: own.overflowed,
        handshakes_deferred: own.handshakes_deferred,
        cpu_time: own.cpu_time.number(),
    }
}

/// Gives the totals of a server's transport, at most a tenth of a second old.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_server_stats(
    server: Option<&SgServer>,
    out: *mut SgNetStats,
    size: usize,
) -> SgStatus {
    // SAFETY: the contract covers the struct.
    inspect_host(server, |host| unsafe { fill(out, size, flatten(host.net()?.net_stats())) })
}

/// Gives the totals of a client's transport.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_client_stats(
    client: Option<&SgClient>,
    out: *mut SgNetStats,
    size: usize,
) -> SgStatus {
    // SAFETY: the contract covers the struct.
    inspect_host(client, |host| unsafe { fill(out, size, flatten(host.net()?.net_stats())) })
}
