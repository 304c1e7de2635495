//! Encrypted UDP sessions for [`syncgrove`], over QUIC datagrams.
//!
//! A [`NetServer`] is a [`syncgrove::Server`] with a socket and a clock, and a [`NetClient`] is the
//! same for a [`syncgrove::Client`]. Both fit an ordinary game loop: nothing here is async.
//!
//! Matchmaking, NAT traversal and the issuing of join tokens are left to the game.

#![forbid(unsafe_code)]

mod cache;
mod client;
mod crypto;
mod dialer;
mod error;
mod identity;
mod peer;
mod quic;
mod server;
mod socket;
mod stats;
mod trust;
mod window;

pub use client::NetClient;
pub use error::{JoinError, NetError};
pub use identity::{Fingerprint, Identity};
/// The version of rustls whose providers [`Identity`] and [`Trust`] take.
#[cfg(feature = "custom-provider")]
pub use rustls;
pub use server::{JoinRequest, NetConfig, NetServer};
pub use stats::NetStats;
pub use trust::Trust;

/// Bytes in a join token.
pub const MAX_TOKEN_BYTES: usize = 8 << 10;
