//! What an edge needs of the transport to its players.

use std::net::SocketAddr;

use crate::error::Error;
use crate::ids::{PlayerId, Time};
use crate::server::{PlayerOptions, Server};

/// A client that asks a [`Gateway`] to be let in.
#[derive(Debug)]
pub struct Knock<R> {
    /// The gateway's own handle on it.
    pub request: R,
    /// For the origin's game.
    pub token: Vec<u8>,
    /// Likewise.
    pub address: SocketAddr,
}

/// A server with a transport to its players, which an [`Edge`](super::Edge) drives.
pub trait Gateway {
    /// A client that waits to be accepted or refused.
    type Request;

    /// The edge replaces it with a mirror of the origin, and keeps its settings.
    fn server(&mut self) -> &mut Server;

    /// The next client that has come.
    fn poll_join(&mut self) -> Option<Knock<Self::Request>>;

    /// Calls [`Server::connect`] for the client, once.
    fn accept(&mut self, request: Self::Request, options: PlayerOptions)
    -> Result<PlayerId, Error>;

    /// Turns the client away.
    fn refuse(&mut self, request: Self::Request, reason: &str);

    /// Calls [`Server::ingest`].
    fn ingest(&mut self);

    /// Calls [`Server::tick_at`], and sends the datagrams.
    fn tick(&mut self, simulated: Time);
}
