//! The two handles that network threads use.

use std::fmt;
use std::sync::Arc;

use crate::error::ReceiveError;
use crate::ids::{PlayerId, Time};
use crate::link::Datagrams;
use crate::link::inbox::Mailbox;

/// Takes one player's datagrams, from any thread and also during a tick. It never waits.
#[derive(Clone)]
pub struct Inbox(pub(super) Arc<Mailbox>);

impl Inbox {
    /// Takes a datagram that arrived at `now`. It has its effect at the next `Server::ingest`.
    #[inline]
    pub fn receive(&self, now: Time, datagram: &[u8]) -> Result<(), ReceiveError> {
        self.0.receive(now, datagram)
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").finish_non_exhaustive()
    }
}

/// The datagrams of one tick, by player. Give it to the next tick again to reuse its memory.
#[derive(Clone, Debug, Default)]
pub struct Outbox {
    /// By player slot.
    pub(super) slots: Vec<(Option<PlayerId>, Datagrams)>,
}

impl Outbox {
    /// What to send to this player, in order.
    pub fn datagrams(&self, player: PlayerId) -> impl Iterator<Item = &[u8]> + Clone {
        let slot = self.slots.get(player.slot() as usize).filter(|slot| slot.0 == Some(player));
        slot.into_iter().flat_map(|(_, datagrams)| datagrams.iter())
    }

    /// Each player who has something to be sent.
    pub fn iter(&self) -> impl Iterator<Item = (PlayerId, &Datagrams)> + Clone {
        self.slots
            .iter()
            .filter(|(_, datagrams)| !datagrams.is_empty())
            .filter_map(|(player, datagrams)| Some(((*player)?, datagrams)))
    }

    /// The bytes of all datagrams together.
    pub fn byte_len(&self) -> usize {
        self.iter().map(|(_, datagrams)| datagrams.byte_len()).sum()
    }
}
