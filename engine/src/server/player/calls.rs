//! The objects on which one player has reliable calls to run.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::{ObjectId, Slot, Tick, Time};
use crate::limits::MAX_CALLED_OBJECTS;
use crate::link::{Channel, Channels, OutgoingMessage};
use crate::server::player::presence::{Holds, Presence};
use crate::server::world::{BlockLane, World};
use crate::wire::{ControlMessage, Readiness};

/// The called objects of one player that a tick looks at, besides those that have changed.
const CHECKS_PER_TICK: usize = 1024;

/// The players whose [`Holds`] have a slot. A despawned object lingers while there are any.
#[derive(Default)]
pub(crate) struct Holders {
    counts: FxHashMap<Slot, u32>,
    /// The slots that lost their last holder since the last tick.
    released: Vec<Slot>,
}

impl Holders {
    #[inline]
    pub fn has(&self, slot: Slot) -> bool {
        self.counts.contains_key(&slot)
    }

    pub fn release(&mut self, slot: Slot) {
        if count_down(&mut self.counts, slot, 1) {
            self.released.push(slot);
        }
    }

    /// Frees the despawned objects that nobody holds any more.
    pub fn free_released(&mut self, world: &mut World) {
        // The order decides which slots the next spawns get.
        self.released.sort_unstable();
        for slot in self.released.drain(..).filter(|slot| !self.counts.contains_key(slot)) {
            if world.relations(slot).is_some_and(|relations| relations.is_lingering) {
                world.free(slot);
            }
        }
    }
}

/// Says whether the count reached zero.
fn count_down(counts: &mut FxHashMap<Slot, u32>, slot: Slot, by: u32) -> bool {
    let is_last =
        counts.get_mut(&slot).is_some_and(|count| std::mem::replace(count, *count - by) == by);
    is_last && counts.remove(&slot).is_some()
}

/// The lane and the last change of each of the object's units.
fn last_changes(world: &World, object: ObjectId) -> impl Iterator<Item = (BlockLane, Tick)> {
    world.store.lanes(object.slot()).zip(world.last_changes(object.slot()))
}

/// An object's newest call.
struct Pending {
    message: u64,
    /// Each unit's last change before it. A later change may never be sent to this player.
    follows: SmallVec<[Tick; 2]>,
    /// When the object was first seen to be despawned.
    despawned: Option<Time>,
}

/// What has become of the calls on one object.
#[derive(PartialEq)]
enum Outcome {
    Open,
    Run,
    /// The player has lost the object, or has not loaded it in the time that its despawn can wait.
    Withdrawn,
    /// The player has not even acknowledged the object in that time.
    Overdue,
}

impl Pending {
    fn judge(
        &mut self,
        (world, object): (&World, ObjectId),
        (presence, channels): (&Presence, &Channels),
        (now, max_lag): (Time, Duration),
    ) -> Outcome {
        if presence.locate(world, object).is_none() {
            return Outcome::Withdrawn;
        }
        let is_late =
            world.store.find(object).is_err() && now > *self.despawned.get_or_insert(now) + max_lag;
        let has_state = || {
            let mut units = world.store.lanes(object.slot()).zip(&self.follows);
            units.all(|(address, &tick)| presence.has_state(world, address, tick))
        };
        let is_delivered = channels.stream(Channel::Calls).has_delivered(self.message);
        match is_delivered.then(|| presence.readiness(world, object.slot())).flatten() {
            Some(Readiness::Cancelled) => Outcome::Run,
            Some(Readiness::Ready | Readiness::Degraded) if has_state() => Outcome::Run,
            _ if !is_late => Outcome::Open,
            Some(Readiness::Waiting) => Outcome::Withdrawn,
            _ => Outcome::Overdue,
        }
    }
}

#[derive(Default)]
pub(crate) struct PendingCalls {
    by_object: BTreeMap<ObjectId, Pending>,
    pub holds: Holds,
    /// The slots that left `holds` in this tick.
    pub released: Vec<Slot>,
    /// The objects called since the last tick, reliably or not. The tick adds others to look at.
    called: Vec<ObjectId>,
    /// The last object that had its turn, while there are too many for one tick.
    cursor: Option<ObjectId>,
}

impl PendingCalls {
    pub fn has_room(&self, object: ObjectId) -> bool {
        self.by_object.len() < MAX_CALLED_OBJECTS || self.by_object.contains_key(&object)
    }

    /// Has the next tick hurry the state that a call follows.
    pub fn note_call(&mut self, object: ObjectId) {
        if self.called.last() != Some(&object) {
            self.called.push(object);
        }
    }

    /// `message` is the id of a reliable call in its channel.
    pub fn add(&mut self, world: &World, holders: &mut Holders, object: ObjectId, message: u64) {
        self.note_call(object);
        let follows = last_changes(world, object).map(|(_, tick)| tick).collect();
        let pending = Pending { message, follows, despawned: None };
        if self.by_object.insert(object, pending).is_none() {
            world.lineage(object.slot()).for_each(|slot| self.hold(holders, slot, 1));
        }
    }

    fn hold(&mut self, holders: &mut Holders, slot: Slot, count: u32) {
        let held = self.holds.entry(slot).or_default();
        if std::mem::replace(held, *held + count) == 0 {
            *holders.counts.entry(slot).or_default() += 1;
        }
    }

    /// The calls at and below `slot` now hold its new ancestors, and not those `before`.
    pub fn follow_move(
        &mut self,
        world: &World,
        holders: &mut Holders,
        slot: Slot,
        before: &[Slot],
    ) {
        let Some(&count) = self.holds.get(&slot) else { return };
        world.lineage(slot).skip(1).for_each(|above| self.hold(holders, above, count));
        for &above in before.iter().filter(|&&above| count_down(&mut self.holds, above, count)) {
            holders.release(above);
        }
    }

    /// Hurries the state that new calls follow, and lets go of the objects whose calls have run or
    /// never will. Returns whether the player is too far behind.
    #[inline]
    #[must_use]
    pub fn advance(
        &mut self,
        world: &World,
        presence: &mut Presence,
        channels: &mut Channels,
        (now, max_lag): (Time, Duration),
    ) -> bool {
        if self.by_object.is_empty() && self.called.is_empty() {
            return false;
        }
        self.hurry(world, presence);
        self.called.extend(presence.lost_holds.drain(..).map(|slot| world.store.id_at(slot)));
        self.take_turn();
        let mut is_behind = false;
        for object in self.called.drain(..) {
            let Some(pending) = self.by_object.get_mut(&object) else { continue };
            let outcome = pending.judge((world, object), (presence, channels), (now, max_lag));
            is_behind |= outcome == Outcome::Overdue;
            match outcome {
                Outcome::Open | Outcome::Overdue => {
                    presence.prove_state(world, object);
                    continue;
                }
                Outcome::Withdrawn => {
                    let control = ControlMessage::DropCalls { object };
                    channels.force(Channel::Calls, now, OutgoingMessage::new(control.head()));
                }
                Outcome::Run => {}
            }
            self.by_object.remove(&object);
            for slot in
                world.lineage(object.slot()).filter(|&slot| count_down(&mut self.holds, slot, 1))
            {
                self.released.push(slot);
                presence.release(world, slot);
            }
        }
        is_behind
    }

    fn hurry(&self, world: &World, presence: &mut Presence) {
        for &object in self.called.iter().filter(|&&id| world.store.find_kept(id).is_some()) {
            presence.views.send_now();
            for (address, tick) in last_changes(world, object) {
                let at = presence.views.in_scope(address);
                if let Some(at) = at.filter(|&at| presence.baseline(world, at) < Some(tick)) {
                    presence.views.make_urgent(at.view(), at.mask());
                }
            }
        }
    }

    /// Adds the next objects in turn to those that this tick looks at.
    fn take_turn(&mut self) {
        let rest = self.by_object.range((self.cursor.map_or(Unbounded, Excluded), Unbounded));
        let mut rest = rest.map(|(&object, _)| object);
        self.called.extend(rest.by_ref().take(CHECKS_PER_TICK));
        self.cursor = rest.next().and(self.called.last().copied());
    }
}
