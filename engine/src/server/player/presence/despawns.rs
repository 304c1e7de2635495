//! The removes of a burst of despawns.
//!
//! A despawned object never comes back, so its remove can name its generation and needs no word of
//! what else happens in its slot. That makes it small, and keeps it out of any map.

use std::collections::VecDeque;

use crate::ids::{ObjectId, Time};
use crate::link::Despawn;

/// From this length on, the queue is cleared of removes that a later one in the same slot covers.
const MIN_COMPACTED: usize = 1 << 17;
/// An epoch before every wait for a `Synced`.
const AWAITED: u32 = 0;

pub(super) struct Despawns {
    /// Those that are not in flight.
    queue: VecDeque<Despawn>,
    /// When the queue last stopped being empty.
    since: Time,
    /// Its length after it was last compacted.
    compacted: usize,
    /// Counts the waits for a `Synced`. The present one is for the removes of earlier epochs.
    epoch: u32,
    /// The removes that are not acknowledged, and those of them that the wait is for.
    unsettled: usize,
    awaited: usize,
}

impl Default for Despawns {
    fn default() -> Self {
        Self {
            queue: VecDeque::new(),
            since: Time::ZERO,
            compacted: 0,
            epoch: AWAITED + 1,
            unsettled: 0,
            awaited: 0,
        }
    }
}

impl Despawns {
    /// False, and nothing is added, for an object of a slot's last generation.
    #[inline]
    pub fn add(&mut self, object: ObjectId, is_awaited: bool, now: Time) -> bool {
        let Some(spared) = object.generation().checked_add(1) else { return false };
        if self.queue.is_empty() {
            self.since = now;
        }
        let epoch = if is_awaited { AWAITED } else { self.epoch };
        self.queue.push_back(Despawn { slot: object.slot(), spared, epoch });
        (self.unsettled, self.awaited) =
            (self.unsettled + 1, self.awaited + usize::from(is_awaited));
        if self.queue.len() >= MIN_COMPACTED.max(2 * self.compacted) {
            self.compact();
        }
        true
    }

    /// Bounds the queue by the slots, however little the player acknowledges.
    #[cold]
    fn compact(&mut self) {
        let mut queue = Vec::from(std::mem::take(&mut self.queue));
        queue.sort_unstable_by_key(|despawn| despawn.slot);
        queue.dedup_by(|other, kept| {
            let is_same = other.slot == kept.slot;
            if is_same {
                self.forget(other.epoch.max(kept.epoch));
                (kept.spared, kept.epoch) =
                    (kept.spared.max(other.spared), kept.epoch.min(other.epoch));
            }
            is_same
        });
        (self.compacted, self.queue) = (queue.len(), queue.into());
    }

    fn forget(&mut self, epoch: u32) {
        self.unsettled -= 1;
        self.awaited -= usize::from(epoch < self.epoch);
    }

    pub fn await_all(&mut self) {
        // A new epoch is needed only if some remove has the present one.
        if self.awaited < self.unsettled {
            (self.epoch, self.awaited) = (self.epoch + 1, self.unsettled);
        }
    }

    pub fn has_awaited(&self) -> bool {
        self.awaited > 0
    }

    /// The removes to send, in order.
    #[inline]
    pub fn due(&self) -> impl Iterator<Item = Despawn> {
        self.queue.iter().copied()
    }

    pub fn first(&self) -> Option<Despawn> {
        self.queue.front().copied()
    }

    /// The first of them is in a packet.
    pub fn pop(&mut self) {
        self.queue.pop_front();
    }

    pub fn settle(&mut self, despawn: Despawn, is_acknowledged: bool) {
        if !is_acknowledged {
            return self.queue.push_front(despawn);
        }
        self.forget(despawn.epoch);
        if self.unsettled == 0 {
            *self = Self::default();
        }
    }

    pub fn oldest(&self) -> Option<Time> {
        self.queue.front().map(|_| self.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Slot;

    #[test]
    fn a_player_who_acknowledges_nothing_is_owed_one_remove_for_each_slot() {
        let (mut despawns, slots) = (Despawns::default(), 1000);
        for generation in 1..=400 {
            for slot in 0..slots {
                assert!(despawns.add(
                    ObjectId::new(Slot(slot), generation),
                    generation == 1,
                    Time::ZERO
                ));
            }
            assert!(despawns.due().count() <= MIN_COMPACTED);
        }
        despawns.compact();
        let due: Vec<_> = despawns.due().collect();
        assert_eq!(due.len(), slots as usize);
        for despawn in due {
            assert!(despawn.spared == 401 && despawns.has_awaited());
            despawns.pop();
            despawns.settle(despawn, true);
        }
        assert!(!despawns.has_awaited() && despawns.oldest().is_none());
    }
}
