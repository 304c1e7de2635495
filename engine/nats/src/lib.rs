//! Serves one [`syncgrove`] world from many machines, over NATS.
//!
//! A [`NatsOrigin`] publishes a game's feed, and each [`NatsEdge`] serves some of the players from it.
//! Both fit an ordinary game loop: nothing here is async.

#![forbid(unsafe_code)]

mod bus;
mod config;
mod edge;
mod origin;
mod parts;

pub use config::{NatsConfig, NatsError};
pub use edge::NatsEdge;
pub use origin::NatsOrigin;

/// Bytes in a world's name.
pub const MAX_WORLD_BYTES: usize = 128;
