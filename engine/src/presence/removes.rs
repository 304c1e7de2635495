use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::ids::Tick;

#[derive(Clone, Copy)]
struct Remove {
    /// The first tick whose packets count. `None` once it is cancelled or acknowledged.
    since: Option<Tick>,
    is_queued: bool,
}

/// The slots that the player must be told are empty, at most one entry for each.
#[derive(Default)]
pub(crate) struct Removes {
    by_slot: FxHashMap<u32, Remove>,
    queue: VecDeque<u32>,
}

impl Removes {
    pub fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    pub(super) fn add(&mut self, slot: u32, now: Tick) {
        let before = self.by_slot.insert(slot, Remove { since: Some(now), is_queued: true });
        self.queue.extend(before.is_none_or(|before| !before.is_queued).then_some(slot));
    }

    pub(super) fn cancel(&mut self, slot: u32) {
        match self.by_slot.entry(slot) {
            Entry::Occupied(mut entry) if entry.get().is_queued => entry.get_mut().since = None,
            Entry::Occupied(entry) => _ = entry.remove(),
            Entry::Vacant(_) => {}
        }
    }

    pub fn has_due(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The next slot to put in a packet.
    pub fn pop(&mut self) -> Option<u32> {
        while let Some(slot) = self.queue.pop_front() {
            match self.by_slot.get_mut(&slot) {
                Some(Remove { since: Some(_), is_queued }) => {
                    *is_queued = false;
                    return Some(slot);
                }
                _ => _ = self.by_slot.remove(&slot),
            }
        }
        None
    }

    /// A packet of `tick` that removed the slot has been acknowledged, or is lost.
    pub fn settle(&mut self, slot: u32, tick: Tick, is_acknowledged: bool) {
        match self.by_slot.get(&slot).and_then(|remove| remove.since).filter(|&since| tick >= since)
        {
            Some(_) if is_acknowledged => self.cancel(slot),
            Some(since) => self.add(slot, since),
            None => {}
        }
    }
}
