//! The objects on which one player has reliable calls to run.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::{Address, ObjectId, Tick, Time};
use crate::interest::World;
use crate::limits::MAX_CALLED_OBJECTS;
use crate::link::{Channel, Channels, Parcel};
use crate::presence::{Holds, Presence};
use crate::wire::{Note, Readiness};

/// By slot: the players whose [`Holds`] have it. A despawned object lingers while there are any.
#[derive(Default)]
pub(crate) struct Holders(FxHashMap<u32, u32>);

impl Holders {
    #[inline]
    pub fn has(&self, slot: u32) -> bool {
        self.0.contains_key(&slot)
    }

    pub fn release(&mut self, slot: u32) {
        count_down(&mut self.0, slot);
    }
}

/// Says whether the count reached zero.
fn count_down(counts: &mut FxHashMap<u32, u32>, slot: u32) -> bool {
    let is_last =
        counts.get_mut(&slot).is_some_and(|count| std::mem::replace(count, *count - 1) == 1);
    is_last && counts.remove(&slot).is_some()
}

/// The lane and the last change of each of the object's units.
fn last_changes(world: &World, object: ObjectId) -> impl Iterator<Item = (Address, Tick)> {
    let (store, row) = (&world.store, world.store.slot(object.slot()).row);
    let rows = store.tables_of(object.slot()).map(move |table| store.row(table, row));
    rows.map(|row| (row.address(), row.last_change(store.tick)))
}

/// An object's newest call.
struct Pending {
    message: u64,
    tick: Tick,
    /// Each unit's last change before it. A later change may never be sent to this player.
    follows: SmallVec<[Tick; 2]>,
}

#[derive(Default)]
pub(crate) struct PendingCalls {
    by_object: BTreeMap<ObjectId, Pending>,
    pub holds: Holds,
    /// The slots that left `holds` in this tick.
    pub released: Vec<u32>,
    /// The objects called since the last tick, reliably or not.
    called: Vec<ObjectId>,
}

impl PendingCalls {
    pub fn has_room(&self, object: ObjectId) -> bool {
        self.by_object.len() < MAX_CALLED_OBJECTS || self.by_object.contains_key(&object)
    }

    /// `message` is the id of a reliable call in its channel.
    pub fn add(
        &mut self,
        world: &World,
        holders: &mut Holders,
        object: ObjectId,
        message: Option<u64>,
    ) {
        if self.called.last() != Some(&object) {
            self.called.push(object);
        }
        let Some(message) = message else { return };
        let follows = last_changes(world, object).map(|(_, tick)| tick).collect();
        let pending = Pending { message, tick: world.store.tick, follows };
        if self.by_object.insert(object, pending).is_none() {
            for slot in world.lineage(object.slot()) {
                let count = self.holds.entry(slot).or_default();
                *count += 1;
                if *count == 1 {
                    *holders.0.entry(slot).or_default() += 1;
                }
            }
        }
    }

    /// Hurries the state that new calls follow, and lets go of the objects whose calls have run or
    /// never will.
    #[inline]
    pub fn advance(
        &mut self,
        world: &World,
        presence: &mut Presence,
        channels: &mut Channels,
        now: Time,
    ) {
        if self.by_object.is_empty() && self.called.is_empty() {
            return;
        }
        let store = &world.store;
        for object in self.called.drain(..).filter(|&object| store.find_kept(object).is_some()) {
            presence.views.is_alarmed = true;
            for (address, tick) in last_changes(world, object) {
                if let Some(at) = presence
                    .views
                    .in_scope(address)
                    .filter(|_| !presence.has_state(world, address, tick))
                {
                    presence.views.make_urgent(at.block(), at.mask());
                }
            }
        }
        self.by_object.retain(|&object, pending| {
            let is_revoked = (presence.has_lost_access || pending.tick == store.tick)
                && presence.locate(world, object).is_none();
            let has_run = || match presence.readiness(world, object.slot()) {
                Some(Readiness::Cancelled) => true,
                Some(Readiness::Ready | Readiness::Degraded) => store
                    .addresses(object.slot())
                    .zip(&pending.follows)
                    .all(|(address, &tick)| presence.has_state(world, address, tick)),
                Some(Readiness::Waiting) | None => false,
            };
            if is_revoked {
                channels.force(Channel::Calls, now, Parcel::new(Note::DropCalls { object }.head()));
            } else if !(channels.stream(Channel::Calls).has_delivered(pending.message) && has_run())
            {
                return true;
            }
            for slot in
                world.lineage(object.slot()).filter(|&slot| count_down(&mut self.holds, slot))
            {
                self.released.push(slot);
                presence.release(world, slot);
            }
            false
        });
    }
}
