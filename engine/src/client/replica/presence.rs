//! Applies a packet's removes, creates and updates, in whatever order packets arrive.

use super::bindings::Binding;
use super::events::{Change, ClientEvent, Old};
use super::history::{History, State, StateStamp};
use super::{NONE, Object, Replica, SlotState, Stage, Unit};
use crate::bits::BitReader;
use crate::cache::{copy_words, prefetch, words_differ};
use crate::error::ReceiveError;
use crate::ids::{LaneMask, ObjectId, Slot, Tick, ViewId, ViewLane};
use crate::schema::{AudienceBits, Layout, NodeMask, UnitLayout};
use crate::wire::{
    self, Address, Base, Basis, Codebook, Codes, CreateHead, GroupCoder, Heading, Rebind, Remove,
    Scratch,
};

/// The views that a server may use beyond one for every few objects.
const SPARE_VIEWS: usize = 1 << 16;
/// How many updates ahead a history is prefetched. The unit is prefetched twice as far ahead.
const LOOKAHEAD: usize = 3;

/// What a packet's header says about its records.
#[derive(Clone, Copy)]
pub(crate) struct PacketHead<'a> {
    pub tick: Tick,
    pub millis: u64,
    pub codebook: Option<&'a Codebook>,
}

impl PacketHead<'_> {
    fn stamp(self, audience_bits: AudienceBits, age: u16) -> StateStamp {
        StateStamp { tick: self.tick, millis: self.millis, audience_bits, age }
    }
}

/// What an update is for.
#[derive(Clone, Copy)]
enum Target {
    Unit(u32),
    /// Its object is gone, or has been created again since.
    Gone {
        table: u16,
    },
    Unbound,
}

impl Replica {
    /// Applies the rest of a packet. If that fails it must not be acknowledged; what it has applied
    /// by then are whole states, which do no harm.
    pub fn apply(&mut self, input: &mut BitReader, packet: PacketHead) -> Result<(), ReceiveError> {
        let schema = self.remote.clone();
        let (layout, scratch): (_, &mut Scratch) = (schema.layout(), &mut [0; _]);
        while let Some(remove) = Remove::read(input)? {
            self.remove(remove, packet.tick)?;
        }
        let (mut coder, mut last_index) = (GroupCoder::new(0), usize::MAX - 1);
        while let Some((view, Heading { basis, address })) = coder.take(input)? {
            let mask = wire::take_lanes(input)?;
            let lanes = mask.into_iter().map(|lane| view.lane(lane));
            let codes = match basis {
                Basis::Create => {
                    let index = self.open_view(view)?;
                    // The lanes' old units are often about to be discarded.
                    mask.into_iter()
                        .take(LOOKAHEAD)
                        .for_each(|lane| self.prefetch_unit(index, lane));
                    for at in lanes {
                        self.take_create(input, layout, (index, at), packet, scratch)?;
                    }
                    continue;
                }
                Basis::Absolute => None,
                Basis::Delta(base) => {
                    Some(packet.codebook.ok_or(ReceiveError::Malformed)?.codes(base, packet.millis))
                }
            };
            if address != Address::Bound {
                let index = self.open_view(view)?;
                for at in lanes {
                    let target = match codes.filter(|_| address == Address::Provisional) {
                        Some(codes) => {
                            let first = packet.tick.back(codes.base.age.into());
                            self.presumed(
                                (index, at),
                                wire::take_table(input, layout)?,
                                (first, packet.tick),
                            )
                        }
                        None => {
                            self.rebind((index, at), Rebind::read(input, layout)?, packet.tick)?
                        }
                    };
                    self.take_update(input, layout, target, (packet, codes.as_ref()), scratch)?;
                }
                continue;
            }
            let index = self.bindings.find(view).ok_or(ReceiveError::Malformed)?;
            let age = codes.map_or(0, |codes| codes.base.age);
            let expected = std::mem::replace(&mut self.bindings.recent[index].1, mask);
            let is_expected = std::mem::replace(&mut last_index, index).wrapping_add(1) == index;
            let (mut far, mut near) = (mask.into_iter(), mask.into_iter());
            let is_new = |lane: &usize| !(is_expected && expected.has(*lane));
            far.by_ref()
                .take(2 * LOOKAHEAD)
                .filter(is_new)
                .for_each(|lane| self.prefetch_unit(index, lane));
            self.prefetch_next_views(index, age);
            near.by_ref()
                .take(LOOKAHEAD)
                .filter(is_new)
                .for_each(|lane| self.prefetch_history(index, lane, age));
            for at in lanes {
                far.next().into_iter().for_each(|lane| self.prefetch_unit(index, lane));
                near.next().into_iter().for_each(|lane| self.prefetch_history(index, lane, age));
                let target = self.target_of((index, at), packet.tick);
                self.take_update(input, layout, target, (packet, codes.as_ref()), scratch)?;
            }
        }
        Ok(())
    }

    /// The place of the view's bindings.
    fn open_view(&mut self, view: ViewId) -> Result<usize, ReceiveError> {
        match self.bindings.find(view) {
            Some(index) => Ok(index),
            None if self.bindings.views.len() >= SPARE_VIEWS + self.max_objects / 16 => {
                Err(ReceiveError::Full)
            }
            None => Ok(self.bindings.add(view)),
        }
    }

    /// What the lane's update of this tick is for.
    #[inline(always)]
    fn target_of(&self, (view, at): (usize, ViewLane), tick: Tick) -> Target {
        let binding = self.bindings.views[view][at.lane()];
        let is_meant = |own: &Unit| {
            own.address == at
                && own.bound == binding.tick
                && own.table == binding.table
                && binding.tick < tick
        };
        match self.units.items.get(binding.unit as usize) {
            Some(own) if is_meant(own) => Target::Unit(binding.unit),
            _ if binding.tick == Tick(0) => Target::Unbound,
            _ => Target::Gone { table: self.bindings.table_at(at, binding, tick) },
        }
    }

    /// What a provisional delta is for, whose lane was bound by a record of the tick `first`.
    fn presumed(
        &mut self,
        (view, at): (usize, ViewLane),
        table: u16,
        (first, tick): (Tick, Tick),
    ) -> Target {
        self.bindings.miss(view, at, (first, table));
        let binding = self.bindings.views[view][at.lane()];
        match self.target_of((view, at), tick) {
            Target::Unit(unit) if (binding.tick, binding.table) == (first, table) => {
                Target::Unit(unit)
            }
            _ => Target::Gone { table },
        }
    }

    /// Binds the lane, and says what the update that follows is for.
    fn rebind(
        &mut self,
        (view, at): (usize, ViewLane),
        rebind: Rebind,
        tick: Tick,
    ) -> Result<Target, ReceiveError> {
        self.bindings.check_not_missed(view, at, tick)?;
        let (Rebind { object, table }, unit) = (rebind, self.layout().table(rebind.table));
        let index = (self.present(object).filter(|object| object.type_index == unit.type_index))
            .map_or(NONE, |object| object.units[usize::from(unit.index)]);
        self.bindings.bind(view, at, Binding { tick, unit: index, table });
        Ok(match self.units.items.get_mut(index as usize).filter(|own| own.created < tick) {
            Some(own) => {
                if tick > own.bound {
                    (own.bound, own.address) = (tick, at);
                }
                Target::Unit(index)
            }
            None => Target::Gone { table },
        })
    }

    #[inline(always)]
    fn unit_at(&self, view: usize, lane: usize) -> Option<&Unit> {
        self.units.items.get(self.bindings.views[view][lane].unit as usize)
    }

    #[inline(always)]
    fn prefetch_unit(&self, view: usize, lane: usize) {
        if let Some(unit) = self.unit_at(view, lane) {
            prefetch(&unit.history);
            prefetch(&unit.table);
        }
    }

    #[inline(always)]
    fn prefetch_history(&self, view: usize, lane: usize, age: u16) {
        self.unit_at(view, lane).into_iter().for_each(|unit| unit.history.prefetch(age));
    }

    /// Groups tend to come in the order of their views, and with the lanes that they had before.
    #[inline]
    fn prefetch_next_views(&self, view: usize, age: u16) {
        let lanes = |view: usize, count| {
            self.bindings
                .recent
                .get(view)
                .map_or(LaneMask::NONE, |recent| recent.1)
                .into_iter()
                .take(count)
        };
        lanes(view + 3, 2 * LOOKAHEAD)
            .for_each(|lane| prefetch(&self.bindings.views[view + 3][lane]));
        lanes(view + 2, 2 * LOOKAHEAD).for_each(|lane| self.prefetch_unit(view + 2, lane));
        lanes(view + 1, LOOKAHEAD).for_each(|lane| self.prefetch_history(view + 1, lane, age));
    }

    fn slot_mut(&mut self, slot: Slot) -> Result<&mut SlotState, ReceiveError> {
        if self.slots.len() / 2 >= self.max_objects && !self.slots.contains_key(&slot) {
            return Err(ReceiveError::Full);
        }
        Ok(self.slots.entry(slot).or_insert(SlotState::UNUSED))
    }

    /// The lane's binding stays: it fends off older creates, and lets late updates be skipped.
    fn remove(&mut self, remove: Remove, tick: Tick) -> Result<(), ReceiveError> {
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

    fn take_create(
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

    #[inline(always)]
    fn take_update(
        &mut self,
        input: &mut BitReader,
        layout: &Layout,
        target: Target,
        (packet, codes): (PacketHead, Option<&Codes>),
        scratch: &mut Scratch,
    ) -> Result<(), ReceiveError> {
        let index = match target {
            Target::Unit(index) => index,
            Target::Gone { table } => {
                return skip_update(input, layout.table(table), codes, scratch);
            }
            Target::Unbound => return Err(ReceiveError::Malformed),
        };
        let own = &self.units.items[index as usize];
        let (unit, age) = (layout.table(own.table), codes.map_or(0, |codes| codes.base.age));
        let base = own.history.as_of(packet.tick.back(age.into())).ok_or(ReceiveError::Late)?;
        if unit.is_large {
            return Err(ReceiveError::Malformed);
        }
        copy_words(&mut scratch[..unit.specs.len()], base.words());
        let (audience_bits, nodes) = match codes {
            Some(codes) => {
                let start = || own.history.as_of(packet.tick.back(codes.base.reach().into()));
                let older =
                    codes.base.has_trend.then(|| start().ok_or(ReceiveError::Late)).transpose()?;
                wire::take_delta(input, (unit, codes), older.map(State::words), scratch)?
            }
            None => wire::take_absolute(input, unit, scratch)?,
        };
        self.file(
            index,
            unit,
            packet.stamp(audience_bits, age),
            (&scratch[..unit.specs.len()], nodes),
        );
        Ok(())
    }

    /// Files a state, and if it is the newest tells the game which of `nodes` it changes.
    #[inline(always)]
    fn file(
        &mut self,
        index: u32,
        unit: &UnitLayout,
        stamp: StateStamp,
        (words, nodes): (&[u32], NodeMask),
    ) {
        let horizon = self.history_horizon();
        let own = &mut self.units.items[index as usize];
        if let Some(old) = own.history.newest().filter(|old| old.tick() < stamp.tick) {
            let (had, has) = (
                unit.created[usize::from(old.audience_bits().0)],
                unit.created[usize::from(stamp.audience_bits.0)],
            );
            for node in unit
                .nodes_in((nodes & has) | (had ^ has))
                .filter(|node| self.lens.knows[node.ordinal as usize])
            {
                let (before, after) = (&old.words()[node.words()], &words[node.words()]);
                // The clock and the cut come last, and are no change of value.
                let compared = node.smoothing.map_or(node.len, |smoothing| smoothing.clock);
                if !words_differ(&before[..compared], &after[..compared])
                    && (had ^ has) & node.mask() == 0
                {
                    continue;
                }
                if !node.set.references.is_empty() {
                    self.references.replace(own.object, node, Some(before), Some(after));
                }
                if own.is_announced {
                    let old = (had & node.mask() != 0).then(|| Old {
                        type_index: unit.type_index,
                        words: Old::words_of(before),
                        long: Box::default(),
                    });
                    self.events.push_back(ClientEvent::Changed(Change {
                        object: own.object,
                        node: node.id,
                        tick: stamp.tick,
                        old,
                    }));
                }
            }
            if self.notifications.is_wanted {
                self.notifications.advanced.push(own.object);
            }
        }
        // The server's baseline never goes back, so states well before this base are of no more use.
        let behind_base = if stamp.age > 0 {
            stamp.tick.back(u64::from(stamp.age + Base::TREND_TICKS) + self.kept_ticks)
        } else {
            Tick(0)
        };
        own.history.file(stamp, words, horizon.max(behind_base));
    }
}

/// Reads past an update that is for no unit any more.
#[cold]
fn skip_update(
    input: &mut BitReader,
    unit: &UnitLayout,
    codes: Option<&Codes>,
    scratch: &mut Scratch,
) -> Result<(), ReceiveError> {
    match codes {
        _ if unit.is_large => return Err(ReceiveError::Malformed),
        // Which words such a delta has depends on its base.
        Some(_) if unit.is_gated => return Err(ReceiveError::Late),
        Some(codes) => _ = wire::take_delta(input, (unit, codes), None, scratch),
        None => _ = wire::take_absolute(input, unit, scratch)?,
    }
    Ok(input.check()?)
}
