//! The settings of the transport.

use std::time::Duration;

use crate::error::NetError;

/// The settings of a server's transport. Start from the default, and chain setters or change
/// fields.
///
/// The cap on players and the timeout of a session are the engine's, in `Config`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NetConfig {
    /// The threads that receive, decrypt, encrypt and send, up to 256. On Linux each has a socket of
    /// its own. The default is half of the cores, and at most 8.
    pub threads: usize,
    /// Clients between their first answered packet and the game's verdict. Each holds some tens of
    /// kilobytes. Others get no answer, and try again by themselves.
    pub max_pending: usize,
    /// Of those, the most from one IPv4 address or one IPv6 /64.
    pub max_pending_per_address: usize,
    /// The handshakes that start in a second. Each costs a network thread a signature.
    pub handshakes_per_second: u32,
    /// A client with no verdict after this long is refused. At most an hour.
    pub join_timeout: Duration,
    /// What one client may send, on average and in one burst, from 16 KiB. A packet counts as at
    /// least 256 bytes. The excess is dropped before it is decrypted.
    pub inbound_bytes_per_second: u32,
    /// What may be in flight to one player, from 8 KiB to 1 GiB. A player gets about this much in a
    /// round trip at most. Without `Config::backs_off`, Cubic's congestion window takes its place.
    pub window_bytes: usize,
    /// Asked of the system for each direction of each socket, up to 1 GiB. It may give less.
    pub socket_buffer_bytes: usize,
    /// The pages that may join from a browser, each like `https://example.com` or
    /// `http://localhost:5173`. `*` stands for all. With none, which is the default, no browser can.
    pub web_origins: Vec<String>,
}

impl Default for NetConfig {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads: (cores / 2).clamp(1, 8),
            max_pending: 1024,
            max_pending_per_address: 128,
            handshakes_per_second: 1000,
            join_timeout: Duration::from_secs(10),
            inbound_bytes_per_second: 1 << 20,
            window_bytes: 512 << 10,
            socket_buffer_bytes: 7 << 20,
            web_origins: Vec::new(),
        }
    }
}

impl NetConfig {
    /// Sets [`threads`](field@Self::threads).
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Sets [`max_pending`](field@Self::max_pending).
    #[must_use]
    pub fn max_pending(self, max_pending: usize) -> Self {
        Self { max_pending, ..self }
    }

    /// Sets [`max_pending_per_address`](field@Self::max_pending_per_address).
    #[must_use]
    pub fn max_pending_per_address(self, max_pending_per_address: usize) -> Self {
        Self { max_pending_per_address, ..self }
    }

    /// Sets [`handshakes_per_second`](field@Self::handshakes_per_second).
    #[must_use]
    pub fn handshakes_per_second(self, handshakes_per_second: u32) -> Self {
        Self { handshakes_per_second, ..self }
    }

    /// Sets [`join_timeout`](field@Self::join_timeout).
    #[must_use]
    pub fn join_timeout(self, join_timeout: Duration) -> Self {
        Self { join_timeout, ..self }
    }

    /// Sets [`inbound_bytes_per_second`](field@Self::inbound_bytes_per_second).
    #[must_use]
    pub fn inbound_bytes_per_second(self, inbound_bytes_per_second: u32) -> Self {
        Self { inbound_bytes_per_second, ..self }
    }

    /// Sets [`window_bytes`](field@Self::window_bytes).
    #[must_use]
    pub fn window_bytes(self, window_bytes: usize) -> Self {
        Self { window_bytes, ..self }
    }

    /// Sets [`socket_buffer_bytes`](field@Self::socket_buffer_bytes).
    #[must_use]
    pub fn socket_buffer_bytes(self, socket_buffer_bytes: usize) -> Self {
        Self { socket_buffer_bytes, ..self }
    }

    /// Sets [`web_origins`](field@Self::web_origins).
    #[must_use]
    pub fn web_origins(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { web_origins: origins.into_iter().map(Into::into).collect(), ..self }
    }

    pub(super) fn validate(&self) -> Result<(), NetError> {
        let within = |name: &str, value: usize, least: usize, most: usize| {
            let rule = || NetError::Invalid(format!("{name} must be from {least} to {most}"));
            (least..=most).contains(&value).then_some(()).ok_or_else(rule)
        };
        let join_millis = self.join_timeout.as_millis().try_into().unwrap_or(usize::MAX);
        let inbound = self.inbound_bytes_per_second as usize;
        within("threads", self.threads, 1, 256)?;
        within("max_pending", self.max_pending, 1, 1 << 20)?;
        within("max_pending_per_address", self.max_pending_per_address, 1, 1 << 20)?;
        within("handshakes_per_second", self.handshakes_per_second as usize, 1, 1 << 20)?;
        within("join_timeout, in milliseconds,", join_millis, 1, 3_600_000)?;
        within("inbound_bytes_per_second", inbound, 16 << 10, 1 << 30)?;
        within("window_bytes", self.window_bytes, 8 << 10, 1 << 30)?;
        within("socket_buffer_bytes", self.socket_buffer_bytes, 64 << 10, 1 << 30)
    }
}
