//! A store whose ids and words are another's.

use super::state::WriteMode;
use super::{Cell, Life, SlotEntry, Store};
use crate::ids::{ObjectId, Slot};
use crate::schema::NodePlace;
use crate::server::world::BlockLane;

impl Store {
    /// From now on the ids come from a feed, and so do the clocks of new objects.
    pub fn start_mirroring(&mut self) {
        self.is_mirror = true;
    }

    #[inline]
    pub fn is_mirror(&self) -> bool {
        self.is_mirror
    }

    pub(in crate::server::world) fn end_mirroring(&mut self, generation: u32) {
        (self.is_mirror, self.first_generation) = (false, generation.saturating_add(1));
        for (slot, entry) in self.slots.iter_mut().enumerate().rev() {
            if entry.life == Life::Free && entry.generation.max(generation) < u32::MAX {
                entry.generation = entry.generation.max(generation);
                self.free_slots.push(Slot(slot as u32));
            }
        }
    }

    /// The last object of a slot, or of one that was passed over.
    pub fn last_in(&self, slot: Slot) -> Option<(ObjectId, SlotEntry)> {
        self.slots.get(slot.index()).map(|&entry| (self.id_at(slot), entry))
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// Makes a deferred object in a free slot.
    pub(in crate::server::world) fn insert_at(&mut self, object: ObjectId, type_index: u16) {
        let (leading, life) = (BlockLane::NOWHERE, Life::Free);
        let free =
            SlotEntry { generation: 1, row: 0, leading, type_index, life, is_granted: false };
        self.slots.resize(self.slots.len().max(object.slot().index()), free);
        self.occupy(object, type_index);
    }

    /// Stores all of a node's words. `edit` gets its cell, if it has one, and says whether it changed.
    #[inline]
    pub fn write_mirrored<E>(
        &mut self,
        (slot, place): (Slot, NodePlace),
        words: &[u32],
        edit: Option<impl FnOnce(&mut Cell) -> Result<bool, E>>,
    ) -> Result<(), E> {
        let edited = edit.and_then(|edit| self.cell_mut(slot, place).map(edit)).transpose()?;
        let is_forced = edited == Some(true) && !self.layout().at(place).is_inline();
        self.write(slot, place, words, WriteMode { is_forced, is_verbatim: true, is_cut: false });
        Ok(())
    }
}
