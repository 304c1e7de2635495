//! What the game's thread and a network thread share about one client.

use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use syncgrove::{DisconnectReason, Inbox, PlayerId};

use super::caps::Ticket;
use crate::peer::Farewell;

#[derive(Default)]
pub(super) struct Line {
    /// Set by the game, when it accepts the client.
    pub seat: OnceLock<(PlayerId, Inbox)>,
    /// Set by the game, to have the connection closed.
    pub farewell: OnceLock<Farewell>,
    /// Set by the network thread, after the last datagram has gone into the inbox.
    pub lost: OnceLock<DisconnectReason>,
    datagram_bytes: AtomicUsize,
    bytes_per_tick: AtomicUsize,
}

impl Line {
    pub fn set_path(&self, datagram_bytes: usize, bytes_per_tick: usize) {
        self.datagram_bytes.store(datagram_bytes, Ordering::Relaxed);
        self.bytes_per_tick.store(bytes_per_tick, Ordering::Relaxed);
    }

    /// The longest datagram, and the bytes that the next tick may bring.
    pub fn path(&self) -> (usize, usize) {
        (self.datagram_bytes.load(Ordering::Relaxed), self.bytes_per_tick.load(Ordering::Relaxed))
    }
}

/// A client that asks to be let in. It costs the engine nothing until `NetServer::accept` takes it.
///
/// It can be kept, or sent to another thread, while an account service checks the token. Dropping it
/// refuses the client.
pub struct JoinRequest {
    pub(super) token: Vec<u8>,
    pub(super) address: SocketAddr,
    pub(super) origin: Option<String>,
    pub(super) line: Arc<Line>,
    /// Requests that nobody polls count as pending, which bounds their queue.
    pub(super) _ticket: Arc<Ticket>,
}

impl JoinRequest {
    /// What the client gave to `NetClient::connect`, or a page to `connect`.
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Where the client is. It has shown that it receives there.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// For a browser, the origin of its page, which has passed `NetConfig::web_origins`.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// Turns the client away. It gets `JoinError::Refused` with the first 240 bytes of `reason`.
    pub fn refuse(self, reason: &str) {
        _ = self.line.farewell.set(Farewell::Refused(reason.into()));
    }
}

impl Drop for JoinRequest {
    fn drop(&mut self) {
        if self.line.seat.get().is_none() {
            self.line.farewell.get_or_init(|| Farewell::Refused("no reason was given".into()));
        }
    }
}

impl fmt::Debug for JoinRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinRequest").field("address", &self.address).finish_non_exhaustive()
    }
}
