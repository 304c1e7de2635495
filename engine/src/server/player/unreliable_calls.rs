//! The unreliable calls of one tick. Each recipient queues its own in the pass by player, so making
//! a call touches no session.

use crate::ids::{ObjectId, PlayerId};
use crate::link::OutgoingMessage;

/// The lists are given back once they are this many times too large.
const LOOSE: usize = 8;
const KEPT_ENTRIES: usize = 1024;
/// Past this, the calls go to their recipients' queues at once, where `Config::queue_bytes` holds.
const MAX_BYTES: usize = 16 << 20;

pub(super) struct UnreliableCall {
    pub object: ObjectId,
    pub outgoing: OutgoingMessage,
}

#[derive(Default)]
pub(crate) struct UnreliableCalls {
    calls: Vec<UnreliableCall>,
    call_bytes: usize,
    /// A list for each recipient: a call, and the place of that player's next entry.
    entries: Vec<(u32, Option<u32>)>,
    /// By player slot: its first and its last entry.
    ends: Vec<Option<(u32, u32)>>,
    recipients: Vec<u32>,
}

impl UnreliableCalls {
    pub fn add(&mut self, object: ObjectId, outgoing: OutgoingMessage, players: &[PlayerId]) {
        for player in players {
            let (slot, entry) = (player.slot() as usize, self.entries.len() as u32);
            self.ends.resize(self.ends.len().max(slot + 1), None);
            self.entries.push((self.calls.len() as u32, None));
            match &mut self.ends[slot] {
                Some((_, last)) => {
                    self.entries[std::mem::replace(last, entry) as usize].1 = Some(entry)
                }
                vacant => {
                    *vacant = Some((entry, entry));
                    self.recipients.push(player.slot());
                }
            }
        }
        if !players.is_empty() {
            self.call_bytes += outgoing.weight();
            self.calls.push(UnreliableCall { object, outgoing });
        }
    }

    pub fn is_full(&self) -> bool {
        self.call_bytes + size_of_val(&self.entries[..]) >= MAX_BYTES
    }

    /// The slots of the players who have calls.
    pub fn recipients(&self) -> impl Iterator<Item = usize> {
        self.recipients.iter().map(|&slot| slot as usize)
    }

    /// Keeps the calls from the next player in this slot.
    pub fn forget(&mut self, player: PlayerId) {
        if self.ends.get_mut(player.slot() as usize).and_then(Option::take).is_some() {
            self.recipients.retain(|&slot| slot != player.slot());
        }
    }

    /// In the order in which they were made.
    #[inline]
    pub(super) fn of(&self, player: PlayerId) -> impl Iterator<Item = &UnreliableCall> {
        let first =
            self.ends.get(player.slot() as usize).copied().flatten().map(|(first, _)| first);
        let entries = std::iter::successors(first, |&entry| self.entries[entry as usize].1);
        entries.map(|entry| &self.calls[self.entries[entry as usize].0 as usize])
    }

    pub fn clear(&mut self) {
        self.recipients.drain(..).for_each(|slot| self.ends[slot as usize] = None);
        let kept = (LOOSE * self.entries.len()).max(KEPT_ENTRIES);
        self.calls.clear();
        self.call_bytes = 0;
        self.entries.clear();
        self.calls.shrink_to(kept);
        self.entries.shrink_to(kept);
    }
}
