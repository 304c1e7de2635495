//! The settings of a server's transport.

use syncgrove_net::NetConfig;

use crate::ids::{SgMicros, adopt, adopt_time};
use crate::memory::{SgText, array};
use crate::status::Outcome;

/// The settings of a server's transport. Each default is in brackets.
#[repr(C)]
pub struct SgNetConfig {
    size: usize,
    /// The threads that receive, decrypt, encrypt and send (half of the cores, and at most 8).
    threads: usize,
    /// Clients between their first answered packet and your verdict. Others wait (1,024).
    max_pending: usize,
    /// Of those, the most from one IPv4 address or one IPv6 /64 (128).
    max_pending_per_address: usize,
    /// What may be in flight to one player (512 KiB).
    window_bytes: usize,
    /// Asked of the system for each direction of each socket (7 MiB).
    socket_buffer_bytes: usize,
    /// The handshakes that start in a second (1,000).
    handshakes_per_second: u32,
    /// What one client may send. The excess is dropped before it is decrypted (1 MiB).
    inbound_bytes_per_second: u32,
    /// A client with no verdict after this long is refused (10 s).
    join_timeout: SgMicros,
    /// The pages that may join from a browser, each like `https://example.com`, or `*` (none).
    web_origins: *const SgText,
    web_origin_count: usize,
}

impl SgNetConfig {
    pub(super) fn resolve(&self) -> Outcome<NetConfig> {
        let mut net = NetConfig::default();
        adopt(&mut net.threads, self.threads);
        adopt(&mut net.max_pending, self.max_pending);
        adopt(&mut net.max_pending_per_address, self.max_pending_per_address);
        adopt(&mut net.window_bytes, self.window_bytes);
        adopt(&mut net.socket_buffer_bytes, self.socket_buffer_bytes);
        adopt(&mut net.handshakes_per_second, self.handshakes_per_second);
        adopt(&mut net.inbound_bytes_per_second, self.inbound_bytes_per_second);
        adopt_time(&mut net.join_timeout, self.join_timeout);
        // SAFETY: only C makes this struct, so the contract covers the array.
        for origin in unsafe { array(self.web_origins, self.web_origin_count, "web_origins") }? {
            net.web_origins.push(origin.get("web_origins")?.into());
        }
        Ok(net)
    }
}
