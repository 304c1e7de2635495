//! What an origin keeps about a player whom an edge serves.

use std::time::Duration;

use super::{Phase, Session};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Remote {
    /// The number of its edge.
    pub edge: u16,
    /// From the client to the origin and back.
    pub round_trip: Option<Duration>,
    pub loss: f64,
    /// The weight of all its reliable messages and calls, and of those that have been delivered.
    pub sent: u64,
    pub drained: u64,
}

impl Remote {
    pub fn new(edge: u16) -> Self {
        Self { edge, ..Self::default() }
    }

    pub fn queue_bytes(&self) -> u64 {
        self.sent.saturating_sub(self.drained)
    }
}

impl Session {
    #[inline]
    pub fn remote(&self) -> Option<&Remote> {
        if let Phase::Remote(remote) = &self.phase { Some(remote) } else { None }
    }

    pub fn remote_mut(&mut self) -> Option<&mut Remote> {
        if let Phase::Remote(remote) = &mut self.phase { Some(remote) } else { None }
    }
}
