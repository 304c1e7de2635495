//! The objects that a player may have and must be told to drop.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::despawns::Despawns;
use crate::ids::{ObjectId, Slot, Tick, Time};
use crate::link::{Despawn, Item};
use crate::server::world::Departure;
use crate::wire::Remove;

/// Past this many in one tick, despawns are kept apart, where they cost less.
const BURST: usize = 256;

/// When an object left the scope: the first tick whose packets can say so, and the host's time.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub tick: Tick,
    pub time: Time,
}

/// What the player is owed for one slot, which several objects may have left in turn.
struct Owed {
    oldest: Exit,
    newest: Exit,
    /// The last object to leave, if it may come back.
    left: Option<ObjectId>,
    /// As in [`Remove`].
    spared: Option<u32>,
    is_queued: bool,
    /// The next `Synced` waits for this remove in a packet of this tick, or a later one.
    awaited: Option<Tick>,
}

#[derive(Default)]
pub(crate) struct Removes {
    by_slot: FxHashMap<Slot, Owed>,
    /// The slots whose remove is not in flight, each once.
    queue: VecDeque<Slot>,
    awaited_slots: usize,
    despawns: Despawns,
    /// A tick, and the objects that departed in it.
    departed: (Tick, usize),
    /// The two queues take turns.
    is_despawns_turn: bool,
}

impl Removes {
    pub fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    /// The object has left, and its slot has no other in the scope.
    pub(super) fn add(&mut self, object: ObjectId, exit: Exit) {
        self.owe(object.slot(), (Some(object), None), exit);
    }

    /// The same for an object that was despawned, or that left its lane for one out of scope.
    #[inline]
    pub(super) fn add_departed(&mut self, departure: &Departure, is_awaited: bool, exit: Exit) {
        self.departed =
            (exit.tick, if self.departed.0 == exit.tick { self.departed.1 + 1 } else { 1 });
        let is_burst = !departure.has_hopped && self.departed.1 > BURST;
        if !(is_burst && self.despawns.add(departure.object, is_awaited, exit.time)) {
            self.add(departure.object, exit);
            if is_awaited {
                self.await_slot(departure.object.slot());
            }
        }
    }

    /// The objects that had the slot before `successor` have left.
    pub(super) fn add_before(&mut self, successor: ObjectId, exit: Exit) {
        self.owe(successor.slot(), (None, Some(successor.generation())), exit);
    }

    fn owe(&mut self, slot: Slot, (left, spared): (Option<ObjectId>, Option<u32>), exit: Exit) {
        let blank =
            Owed { oldest: exit, newest: exit, left, spared, is_queued: false, awaited: None };
        let owed = self.by_slot.entry(slot).or_insert(blank);
        self.queue.extend((!owed.is_queued).then_some(slot));
        *owed = Owed { newest: exit, left, spared, is_queued: true, ..*owed };
    }

    /// Has the next `Synced` wait for what the slot is owed now.
    pub(super) fn await_slot(&mut self, slot: Slot) {
        if let Some(owed) = self.by_slot.get_mut(&slot) {
            self.awaited_slots += usize::from(owed.awaited.replace(owed.newest.tick).is_none());
        }
    }

    pub(super) fn await_all(&mut self) {
        self.by_slot.values_mut().for_each(|owed| owed.awaited = Some(owed.newest.tick));
        self.awaited_slots = self.by_slot.len();
        self.despawns.await_all();
    }

    pub(super) fn has_awaited(&self) -> bool {
        self.awaited_slots > 0 || self.despawns.has_awaited()
    }

    /// Keeps the slot's remove from touching an object that enters the scope. Says whether the
    /// player may still have that very object.
    pub(super) fn spare(&mut self, slot: Slot, object: impl FnOnce() -> ObjectId) -> bool {
        self.by_slot.get_mut(&slot).is_some_and(|owed| {
            let object = object();
            owed.spared = Some(object.generation());
            owed.left == Some(object)
        })
    }

    pub fn has_due(&self) -> bool {
        !self.queue.is_empty() || self.despawns.first().is_some()
    }

    /// The removes to send, in about their order.
    fn due(&self) -> impl Iterator<Item = Remove> {
        let owed =
            self.queue.iter().map(|&slot| Remove { slot, spared: self.by_slot[&slot].spared });
        owed.chain(self.despawns.due().map(remove_of))
    }

    /// The bits of the next removes that fit in `room` bits.
    pub fn bits_due(&self, room: usize) -> usize {
        let totals = self.due().scan(0, |total, remove| {
            *total += remove.bits();
            Some(*total)
        });
        totals.take_while(|&total| total <= room).last().unwrap_or(0)
    }

    /// The next remove to put in a packet, if it fits in `room` bits, and what the packet then carries.
    #[inline]
    pub fn pop(&mut self, room: usize) -> Option<(Remove, Item)> {
        self.is_despawns_turn ^= true;
        if let Some(despawn) =
            self.despawns.first().filter(|_| self.is_despawns_turn || self.queue.is_empty())
        {
            let remove = Some(remove_of(despawn)).filter(|remove| remove.bits() <= room)?;
            self.despawns.pop();
            return Some((remove, Item::Despawn(despawn)));
        }
        let remove = self.due().next().filter(|remove| remove.bits() <= room)?;
        let slot = self.queue.pop_front()?;
        self.by_slot.get_mut(&slot)?.is_queued = false;
        Some((remove, Item::Remove { slot }))
    }

    pub fn settle_despawn(&mut self, despawn: Despawn, is_acknowledged: bool) {
        self.despawns.settle(despawn, is_acknowledged);
    }

    /// Gives back the memory of a burst.
    pub fn fit(&mut self) {
        if self.by_slot.capacity() > 2 * BURST + 8 * self.by_slot.len() {
            self.by_slot.shrink_to(BURST.max(2 * self.by_slot.len()));
            self.queue.shrink_to(BURST.max(2 * self.by_slot.len()));
        }
    }

    /// A packet of `tick` with the slot's remove has been acknowledged, or is lost.
    pub fn settle(&mut self, slot: Slot, tick: Tick, is_acknowledged: bool) {
        let Some(owed) = self.by_slot.get_mut(&slot).filter(|owed| tick >= owed.oldest.tick) else {
            return;
        };
        if owed.awaited.take_if(|&mut awaited| is_acknowledged && tick >= awaited).is_some() {
            self.awaited_slots -= 1;
        }
        // A slot is queued again by each exit, so one that is queued has a newer exit than the packet.
        match (is_acknowledged, tick >= owed.newest.tick && !owed.is_queued) {
            (true, true) => _ = self.by_slot.remove(&slot),
            (true, false) => owed.oldest = Exit { tick: Tick(tick.0 + 1), ..owed.newest },
            (false, true) => {
                owed.is_queued = true;
                self.queue.push_front(slot);
            }
            (false, false) => {}
        }
    }

    /// When the remove that has waited longest for a packet became due.
    pub fn oldest(&self) -> Option<Time> {
        self.queue
            .iter()
            .map(|slot| self.by_slot[slot].oldest.time)
            .chain(self.despawns.oldest())
            .min()
    }
}

fn remove_of(Despawn { slot, spared, .. }: Despawn) -> Remove {
    Remove { slot, spared: Some(spared) }
}
