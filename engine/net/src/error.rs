//! What can go wrong before a session begins.

use std::io;
use std::net::SocketAddr;

use crate::identity::Fingerprint;

/// Why a server, a client or their credentials could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NetError {
    /// Another socket has the port.
    #[error("cannot listen on {0}: the port is in use")]
    PortInUse(SocketAddr),
    /// The system refused the socket for another reason.
    #[error("cannot open a UDP socket on {address}: {cause}")]
    Socket {
        /// The local address that was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refused a thread.
    #[error("cannot start a network thread: {0}")]
    Thread(io::Error),
    /// A certificate or a key is missing or unusable. The text says which.
    #[error("{0}")]
    Credentials(String),
    /// A setting or an argument makes no sense. The text says which and why.
    #[error("{0}")]
    Invalid(String),
    /// The engine refused a setting, or another player.
    #[error(transparent)]
    Engine(#[from] syncgrove::Error),
}

/// Why a client was not let in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The server's certificate is not the pinned one. The token was not sent.
    #[error("the server's fingerprint is {found}, not the expected {expected}")]
    WrongFingerprint {
        /// The one that was pinned.
        expected: Fingerprint,
        /// The one that the server showed.
        found: Fingerprint,
    },
    /// The server's certificate chain or name failed the check. The token was not sent.
    #[error("the server's certificate is not trusted: {0}")]
    Untrusted(String),
    /// The server's game refused the token, with this text.
    #[error("the server refused the join: {0}")]
    Refused(String),
    /// The server has `Config::max_players` players.
    #[error("the server is full")]
    ServerFull,
    /// Nothing answered within `ClientConfig::timeout`.
    #[error("no server answered at {0}")]
    NoAnswer(SocketAddr),
    /// Something answered, but the handshake broke off.
    #[error("the handshake failed: {0}")]
    Handshake(String),
}
