//! Applies removes and creates, in whatever order packets arrive.

use super::bindings::Binding;
use super::{NONE, Object, PacketHead, Replica, Unit};
use crate::bits::BitReader;
use crate::error::ReceiveError;
use crate::ids::{ObjectId, Slot, Tick, ViewLane};
use crate::schema::{AudienceBits, Layout, NodeMask};
use crate::wire::{self, CreateHead, Remove, Scratch};

impl Replica {
    /// The tick of the slot's newest create or remove.
    pub(super) fn newest_record(&self, slot: Slot) -> Tick {
        let units = self.objects.get(self.slots.object(slot)).map_or(0..0, Object::units);
        units
            .map(|unit| self.units[unit].created)
            .fold(self.slots.tombstone(slot).newest, Tick::max)
    }

    /// The lane's binding stays: it fends off older creates, and lets late updates be skipped.
    pub(super) fn remove(&mut self, remove: Remove, tick: Tick) -> Result<(), ReceiveError> {
        let Remove { slot, spared } = remove;
        if !self.slots.can_bury(slot, self.max_objects.saturating_mul(2)) {
            return Err(ReceiveError::Full);
        }
        let (object, mut tombstone) = (self.slots.object(slot), self.slots.tombstone(slot));
        tombstone.newest = self.newest_record(slot);
        let (is_gone, emptied) = match spared {
            None if tick > tombstone.newest => {
                (tombstone.newest, tombstone.removed) = (tick, tick);
                (true, tick)
            }
            Some(spared) if spared > tombstone.spared => {
                tombstone.spared = spared;
                let object = self.objects.get(object);
                (object.is_some_and(|object| object.id.generation() < spared), Tick(u64::MAX))
            }
            _ => return Ok(()),
        };
        self.slots.bury(slot, tombstone, tick);
        if is_gone {
            self.slots.empty(slot);
            self.discard(object, emptied);
        }
        Ok(())
    }

    pub(super) fn take_create(
        &mut self,
        (input, layout): (&mut BitReader, &Layout),
        (view, at): (usize, ViewLane),
        packet: PacketHead,
        scratch: &mut Scratch,
    ) -> Result<(), ReceiveError> {
        self.bindings.check_not_missed(view, at, packet.tick)?;
        let head = CreateHead::read(input, layout)?;
        let unit = layout.table(head.table);
        let words = &mut scratch[..if unit.is_large { 0 } else { unit.specs.len() }];
        let template = head
            .origin
            .as_ref()
            .map(|origin| self.paths.template(origin, unit))
            .transpose()?
            .flatten();
        if !unit.is_large {
            wire::take_created(input, unit, head.audience_bits, template, words)?;
        }
        input.check()?;
        let object = self.claim_slot(head.object, unit.type_index, packet.tick)?;
        let index = object
            .map_or(NONE, |object| self.objects[object].units().start + u32::from(unit.index));
        self.bindings.bind(view, at, Binding { tick: packet.tick, unit: index, table: head.table });
        let Some(object) = object else { return Ok(()) };

        let own = &mut self.units[index];
        let (is_first, is_newest) = (!own.has_arrived(), packet.tick > own.created);
        own.note_create(packet.tick);
        own.bind(at, packet.tick);
        if is_newest && unit.index == 0 {
            self.objects[object].is_granted = head.audience_bits.is_owner();
            let origin = head.origin.map(|origin| Box::new(origin.into_owned()));
            self.set_origin(object, origin, is_first);
        }
        let first_change = self.events.len();
        if !unit.is_large {
            let audience_bits =
                if unit.is_restricted { head.audience_bits } else { AudienceBits::default() };
            self.file(index, unit, packet.stamp(audience_bits, 0), (scratch, NodeMask::MAX));
        }
        self.follow_ownership(object, first_change);
        self.try_show(object);
        Ok(())
    }

    /// The object that a create is for, or `None` if the create is out of date.
    fn claim_slot(
        &mut self,
        id: ObjectId,
        type_index: u16,
        tick: Tick,
    ) -> Result<Option<u32>, ReceiveError> {
        let (index, tombstone) = (self.slots.object(id.slot()), self.slots.tombstone(id.slot()));
        let known = self.objects.get(index).filter(|object| object.id == id);
        let known = known.or_else(|| Some(&self.objects[self.families.find_leaving(id)?]));
        match self.objects.get(index) {
            _ if tick <= tombstone.removed || id.generation() < tombstone.spared => Ok(None),
            _ if known.is_some_and(|own| own.type_index != type_index) => {
                Err(ReceiveError::Malformed)
            }
            Some(object) if object.id == id => Ok(Some(index)),
            _ if tick <= self.newest_record(id.slot()) => Ok(None),
            // A leaving parent may wait for a later record of this very packet.
            None if self.objects.len() - self.families.leaving_count() >= self.max_objects
                && known.is_none() =>
            {
                Err(ReceiveError::Full)
            }
            _ => {
                self.discard(index, Tick(u64::MAX));
                let index = self.families.recall(id).unwrap_or_else(|| {
                    let tables = self.layout().object_type(type_index).tables.clone();
                    let count = tables.len() as u32;
                    let first = self.units.insert(tables.map(|table| Unit::new(id, table)));
                    self.objects
                        .insert([Object::new(id, type_index, first..first + count)].into_iter())
                });
                self.slots.fill(id.slot(), index);
                // The newcomer may take the name of one of them in a level.
                self.let_go_of_loosened();
                self.families.retry_moves(id);
                Ok(Some(index))
            }
        }
    }
}
