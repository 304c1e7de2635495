//! The game's end.

use std::fmt;

use syncgrove::feed::Subject;
use syncgrove::{Server, Time};

use crate::bus::{Bus, Subscription};
use crate::{NatsConfig, NatsError};

/// Joins a game's server to its edges.
///
/// A frame is [`receive`](Self::receive), `Server::poll_edge_join`, the server's usual frame, and
/// [`publish`](Self::publish). Neither call waits for NATS, and it reconnects by itself.
pub struct NatsOrigin {
    inbox: Subscription,
    bus: Bus,
}

impl NatsOrigin {
    /// Connects to NATS, and makes the server an origin. Do not call it from async code.
    pub fn connect(server: &mut Server, config: &NatsConfig) -> Result<Self, NatsError> {
        let bus = Bus::connect(config)?;
        let inbox = bus
            .subscribe(Subject::ORIGIN)
            .ok_or_else(|| NatsError::Connect("it has closed".into()))?;
        server.serve_edges(bus.id);
        Ok(Self { inbox, bus })
    }

    /// Whether it has a connection at present.
    pub fn is_connected(&self) -> bool {
        self.bus.is_connected()
    }

    /// Gives the server what its edges have sent. `now` is on the clock of its ingest, which comes next.
    pub fn receive(&mut self, server: &mut Server, now: Time) {
        while let Some(message) = self.inbox.poll() {
            // One of an edge's earlier sessions is refused, as it should be.
            _ = server.receive_from_edge(now, &message);
        }
    }

    /// Sends the tick that the server has just run.
    pub fn publish(&mut self, server: &Server) {
        server.edge_messages().for_each(|(subject, message)| self.bus.publish(subject, message));
    }

    /// Waits for up to a second until what was published is written. To tell the players why the game
    /// stops, first call `Server::disconnect_edges`, and tick and publish once more.
    pub fn close(self) {
        self.bus.flush();
    }
}

impl fmt::Debug for NatsOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NatsOrigin")
            .field("is_connected", &self.is_connected())
            .finish_non_exhaustive()
    }
}
