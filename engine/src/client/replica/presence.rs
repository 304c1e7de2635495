//! Applies removes and creates, in whatever order packets arrive.

use super::bindings::Binding;
use super::history::History;
use super::{NONE, Object, PacketHead, Replica, SlotState, Stage, Unit};
use crate::bits::BitReader;
use crate::error::ReceiveError;
use crate::ids::{ObjectId, Slot, Tick, ViewLane};
use crate::schema::{AudienceBits, Layout, NodeMask, UnitLayout};
use crate::wire::{self, CreateHead, Remove, Scratch};

impl Replica {
    fn slot_mut(&mut self, slot: Slot) -> Result<&mut SlotState, ReceiveError> {
        if self.slots.len() / 2 >= self.max_objects && !self.slots.contains_key(&slot) {
            return Err(ReceiveError::Full);
        }
        Ok(self.slots.entry(slot).or_insert(SlotState::UNUSED))
    }

    /// The lane's binding stays: it fends off older creates, and lets late updates be skipped.
    pub(super) fn remove(&mut self, remove: Remove, tick: Tick) -> Result<(), ReceiveError> {
        let mut slot = *self.slot_mut(remove.slot)?;
        let (is_gone, emptied) = match remove.spared {
            None if tick > slot.newest => {
                (slot.newest, slot.removed) = (tick, tick);
                (true, tick)
            }
            Some(spared) if spared > slot.spared.0 => {
                slot.spared = (spared, tick);
                let object = self.objects.items.get(slot.object as usize);
                (object.is_some_and(|object| object.id.generation() < spared), Tick(u64::MAX))
            }
            _ => return Ok(()),
        };
        let object = if is_gone { std::mem::replace(&mut slot.object, NONE) } else { NONE };
        self.slots.insert(remove.slot, slot);
        self.tombstones.push_back((tick.max(slot.newest), remove.slot));
        self.discard(object, emptied);
        Ok(())
    }

    pub(super) fn take_create(
        &mut self,
        input: &mut BitReader,
        layout: &Layout,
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
        let index = object.map_or(NONE, |object| self.unit_of(object, head.table, unit));
        self.bindings.bind(view, at, Binding { tick: packet.tick, unit: index, table: head.table });
        let Some(object) = object else { return Ok(()) };

        let own = &mut self.units.items[index as usize];
        let (is_first, is_newest) = (own.created == Tick(0), packet.tick > own.created);
        own.entered = own.entered.min(packet.tick);
        own.created = own.created.max(packet.tick);
        if packet.tick > own.bound {
            (own.bound, own.address) = (packet.tick, at);
        }
        if is_newest && unit.index == 0 {
            self.objects.items[object as usize].is_granted = head.audience_bits.is_owner();
            let origin = head.origin.map(|origin| Box::new(origin.into_owned()));
            self.set_origin(object, origin, is_first);
        }
        let first_change = self.events.len();
        if !unit.is_large {
            let audience_bits =
                if unit.is_restricted { head.audience_bits } else { AudienceBits::default() };
            self.file(index, unit, packet.stamp(audience_bits, 0), (words, NodeMask::MAX));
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
        let slot = self.slots.get(&id.slot()).copied().unwrap_or(SlotState::UNUSED);
        let object = match self.objects.items.get(slot.object as usize) {
            _ if tick <= slot.removed || id.generation() < slot.spared.0 => return Ok(None),
            Some(object) if object.id == id && object.type_index == type_index => slot.object,
            Some(object) if object.id == id => return Err(ReceiveError::Malformed),
            _ if tick <= slot.newest => return Ok(None),
            None if self.objects.len() >= self.max_objects => return Err(ReceiveError::Full),
            _ => {
                self.slot_mut(id.slot())?;
                self.discard(slot.object, Tick(u64::MAX));
                let units =
                    smallvec::smallvec![NONE; self.layout().object_type(type_index).tables.len()];
                let (stage, origin) = (Stage::Hidden, None);
                self.objects.insert(Object {
                    id,
                    type_index,
                    stage,
                    is_owned: false,
                    is_granted: false,
                    is_reported: false,
                    units,
                    origin,
                    despawns: 0,
                    waiting_since: None,
                })
            }
        };
        self.slots.insert(id.slot(), SlotState { newest: slot.newest.max(tick), object, ..slot });
        Ok(Some(object))
    }

    fn unit_of(&mut self, object: u32, table: u16, unit: &UnitLayout) -> u32 {
        let object = &mut self.objects.items[object as usize];
        let index = &mut object.units[usize::from(unit.index)];
        if *index == NONE {
            *index = self.units.insert(Unit {
                history: History::new(unit.specs.len()),
                object: object.id,
                entered: Tick(u64::MAX),
                created: Tick(0),
                address: ViewLane::NOWHERE,
                bound: Tick(0),
                table,
                is_announced: false,
                is_muted: false,
                cells: Box::default(),
            });
        }
        *index
    }
}
