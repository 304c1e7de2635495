//! Which object each of the server's slots has, and what removes have said about it lately.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::NONE;
use crate::ids::{Slot, Tick};

#[derive(Clone, Copy)]
pub(super) struct Tombstone {
    /// The ticks of the slot's newest record as of the last remove, and of the newest remove that
    /// took effect.
    pub newest: Tick,
    pub removed: Tick,
    /// The slot's objects before this generation are gone for good.
    pub spared: u32,
    /// It is of no more use once no packet of this tick is taken.
    until: Tick,
}

impl Tombstone {
    const BLANK: Self = Self { newest: Tick(0), removed: Tick(0), spared: 0, until: Tick(0) };
}

#[derive(Default)]
pub(super) struct Slots {
    objects: FxHashMap<Slot, u32>,
    tombstones: FxHashMap<Slot, Tombstone>,
    expiries: VecDeque<(Tick, Slot)>,
}

impl Slots {
    /// `NONE` if it is empty.
    #[inline]
    pub fn object(&self, slot: Slot) -> u32 {
        self.objects.get(&slot).copied().unwrap_or(NONE)
    }

    #[inline]
    pub fn fill(&mut self, slot: Slot, object: u32) {
        self.objects.insert(slot, object);
    }

    #[inline]
    pub fn empty(&mut self, slot: Slot) {
        self.objects.remove(&slot);
    }

    #[inline]
    pub fn tombstone(&self, slot: Slot) -> Tombstone {
        self.tombstones.get(&slot).copied().unwrap_or(Tombstone::BLANK)
    }

    /// Whether the slot can get a tombstone, with at most `limit` of them.
    pub fn can_bury(&self, slot: Slot, limit: usize) -> bool {
        self.tombstones.len() < limit || self.tombstones.contains_key(&slot)
    }

    /// Keeps what a remove of this tick has made of the slot's tombstone.
    pub fn bury(&mut self, slot: Slot, tombstone: Tombstone, tick: Tick) {
        let until = tombstone.until.max(tombstone.newest).max(tick).max(Tick(1));
        self.tombstones.insert(slot, Tombstone { until, ..tombstone });
        if until > tombstone.until {
            self.expiries.push_back((until, slot));
        }
    }

    /// No packet from before `horizon` is taken any more.
    pub fn expire(&mut self, horizon: Tick) {
        while let Some((_, slot)) = self.expiries.pop_front_if(|&mut (until, _)| until < horizon) {
            if self.tombstone(slot).until < horizon {
                self.tombstones.remove(&slot);
            }
        }
        if self.expiries.capacity() > 8 * self.expiries.len().max(512) {
            self.expiries.shrink_to(2 * self.expiries.len());
            self.tombstones.shrink_to(2 * self.tombstones.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_waits_to_expire_once_for_each_tick_with_a_remove() {
        let (mut slots, slot) = (Slots::default(), Slot(3));
        for spared in 0..1000 {
            slots.bury(
                slot,
                Tombstone { spared, ..slots.tombstone(slot) },
                Tick(5 + u64::from(spared / 500)),
            );
        }
        assert_eq!(slots.expiries.len(), 2);
        slots.expire(Tick(6));
        assert_eq!(slots.tombstone(slot).spared, 999);
        slots.expire(Tick(7));
        assert!(slots.tombstones.is_empty());
    }
}
