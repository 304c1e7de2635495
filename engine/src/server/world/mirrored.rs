//! What a mirror does to its world, and a game cannot: it chooses the ids.

use super::store::Life;
use super::{Relevance, World};
use crate::ids::{ObjectId, Origin, PlayerId, Slot, WorldId};

impl World {
    /// Makes a deferred object in a free slot.
    pub fn begin_mirrored(&mut self, object: ObjectId, type_index: u16, origin: Option<Origin>) {
        self.store.insert_at(object, type_index);
        self.reset_settings(object.slot(), WorldId::default(), Relevance::default());
        origin.into_iter().for_each(|origin| self.relations_mut(object.slot()).origin = origin);
    }

    /// Unlike [`Self::set_owner`], it leaves the sub-objects alone.
    pub fn mirror_owner(&mut self, slot: Slot, owner: Option<PlayerId>, predicted: Option<u64>) {
        if self.owner(slot) != owner {
            self.replace_owner(slot, owner);
        }
        if self.relations(slot).is_some() {
            self.relations_mut(slot).origin.predicted = predicted.filter(|_| owner.is_some());
        }
    }

    /// Keeps the end of the object from destroying its name.
    pub fn drop_name(&mut self, slot: Slot) {
        if self.relations(slot).is_some() {
            self.relations_mut(slot).origin.placed = None;
        }
    }

    /// Makes it a game's world. No later id has a generation up to this one.
    pub fn end_mirroring(&mut self, generation: u32) {
        self.unplaced.sort_unstable_by_key(|object| object.slot());
        self.unplaced
            .retain(|&object| self.store.find(object).is_ok_and(|own| own.life == Life::Live));
        self.unplaced.dedup();
        for &object in &self.unplaced {
            let placed = self.origin(object.slot()).and_then(|origin| origin.placed);
            placed.into_iter().for_each(|path| self.paths.get_mut(path).is_taken = true);
        }
        self.store.end_mirroring(generation);
        self.groups.end_mirroring(generation);
    }
}
