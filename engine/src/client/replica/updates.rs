//! Finds the unit that an update is for, and files its state.

use std::collections::VecDeque;

use bytemuck::cast;
use wide::i32x4;

use super::bindings::Binding;
use super::events::{Change, ClientEvent, Old};
use super::history::{State, StateStamp};
use super::{
    Cells, NONE, Notifications, PacketHead, References, Replica, Retention, Rings, Slab, Unit,
    Watches,
};
use crate::bits::BitReader;
use crate::cache::copy_words;
use crate::error::ReceiveError;
use crate::ids::{Tick, ViewLane};
use crate::schema::{Layout, Lens, NodeMask, Quad, UnitLayout};
use crate::wire::{self, Rebind, Scratch};

/// What an update is for, as far as that is known without a look at the unit.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// `NONE` if its object is gone, or has been created again since.
    pub unit: u32,
    pub table: u16,
    /// The lane that the unit must still be bound to, and since when. A rebind has none.
    address: ViewLane,
    bound: Tick,
}

impl Target {
    fn named(unit: u32, table: u16) -> Self {
        Self { unit, table, address: ViewLane::NOWHERE, bound: Tick(0) }
    }

    #[inline(always)]
    pub fn unit_in(self, units: &Slab<Unit>) -> Option<&Unit> {
        units.get(self.unit).filter(|own| {
            let is_bound = (own.address, own.bound) == (self.address, self.bound);
            own.table == self.table && (is_bound || self.address == ViewLane::NOWHERE)
        })
    }
}

impl Replica {
    /// What the lane's update of this tick is for.
    #[inline(always)]
    pub(super) fn target_of(
        &self,
        (view, at): (usize, ViewLane),
        tick: Tick,
    ) -> Result<Target, ReceiveError> {
        let Binding { tick: bound, unit, table } = self.bindings.get(view, at.lane());
        match bound {
            Tick(0) => Err(ReceiveError::Malformed),
            _ if bound < tick => Ok(Target { unit, table, address: at, bound }),
            _ => Ok(Target::named(NONE, self.bindings.table_at(at, tick).unwrap_or(table))),
        }
    }

    /// What a provisional delta is for, whose lane was bound by a create of the tick `first`.
    pub(super) fn presumed(
        &mut self,
        (view, at): (usize, ViewLane),
        table: u16,
        first: Tick,
    ) -> Target {
        self.bindings.miss(view, at, (first, table));
        let binding = self.bindings.get(view, at.lane());
        let unit =
            if (binding.tick, binding.table) == (first, table) { binding.unit } else { NONE };
        Target { unit, table, address: at, bound: first }
    }

    /// Binds the lane, and says what the update that follows is for.
    pub(super) fn rebind(
        &mut self,
        (view, at): (usize, ViewLane),
        Rebind { object, table }: Rebind,
        tick: Tick,
    ) -> Target {
        let index =
            self.find_in_slot(object).and_then(|at| self.unit_index(&self.objects[at], table));
        self.bindings.bind(view, at, Binding { tick, unit: index.unwrap_or(NONE), table });
        let index = index.filter(|&index| self.units[index].created < tick);
        index.into_iter().for_each(|index| self.units[index].bind(at, tick));
        Target::named(index.unwrap_or(NONE), table)
    }

    pub(super) fn take_absolute(
        &mut self,
        (input, layout): (&mut BitReader, &Layout),
        target: Target,
        packet: PacketHead,
        scratch: &mut Scratch,
    ) -> Result<(), ReceiveError> {
        let unit = Some(layout.table(target.table)).filter(|unit| !unit.is_large);
        let unit = unit.ok_or(ReceiveError::Malformed)?;
        let words = &mut scratch[..unit.specs.len()];
        let Some(own) = target.unit_in(&self.units) else {
            return Ok(wire::take_absolute(input, unit, words).map(drop)?);
        };
        let base = self.rings.history(own.ring).as_of(packet.tick).ok_or(ReceiveError::Late)?;
        copy_words(words, &base.words()[..words.len()]);
        let (audience_bits, nodes) = wire::take_absolute(input, unit, words)?;
        self.file(target.unit, unit, packet.stamp(audience_bits, 0), (scratch, nodes));
        Ok(())
    }

    /// Files a state that is no delta, and if it is the newest tells the game which of `nodes` it changes.
    pub(super) fn file(
        &mut self,
        index: u32,
        unit: &UnitLayout,
        stamp: StateStamp,
        (words, nodes): (&Scratch, NodeMask),
    ) {
        let quads = &words.as_chunks().0[..unit.maxima.len()];
        let (Storage { units, rings, retention }, mut listeners) = self.split();
        let own = &mut units[index];
        match rings.history(own.ring).newest() {
            Some(old) if old.tick() < stamp.tick => {
                listeners.compare((index, own, unit), old, stamp, (quads, nodes))
            }
            None if unit.cells > 0 => {
                listeners.cells.open(index, unit);
                for node in &unit.nodes {
                    listeners.follow_words((index, own, unit), node, (words, stamp.tick));
                }
            }
            _ => {}
        }
        rings.file((&mut own.ring, index), (stamp, quads), retention.horizon(None));
    }

    #[inline(always)]
    pub(super) fn split(&mut self) -> (Storage<'_>, Listeners<'_>) {
        let Self {
            units,
            rings,
            retention,
            lens,
            events,
            watches,
            references,
            notifications,
            cells,
            ..
        } = self;
        (
            Storage { units, rings, retention },
            Listeners { lens, events, watches, references, notifications, cells },
        )
    }
}

/// The parts of a replica that keep a unit's states.
pub(super) struct Storage<'a> {
    pub units: &'a mut Slab<Unit>,
    pub rings: &'a mut Rings,
    pub retention: &'a Retention,
}

/// The parts of a replica that hear of a unit's new state.
pub(super) struct Listeners<'a> {
    pub lens: &'a Lens,
    pub events: &'a mut VecDeque<ClientEvent>,
    pub watches: &'a mut Watches,
    pub references: &'a mut References,
    pub notifications: &'a mut Notifications,
    pub cells: &'a mut Cells,
}

impl Listeners<'_> {
    /// Tells of those of `nodes` in which the unit's new state differs from its `old` one.
    #[inline(always)]
    pub fn compare(
        &mut self,
        (index, own, unit): (u32, &Unit, &UnitLayout),
        old: State,
        stamp: StateStamp,
        (quads, nodes): (&[Quad], NodeMask),
    ) {
        let mut differing = 0;
        for (&old, &new) in old.quads()[..quads.len()].iter().zip(quads).rev() {
            let equal = cast::<_, i32x4>(old).simd_eq(cast::<_, i32x4>(new)).to_bitmask();
            differing = differing << 4 | u128::from(equal ^ 0xF);
        }
        let (had, has) = (old.nodes(unit), unit.created[usize::from(stamp.audience_bits.0)]);
        for node in unit.nodes_in((nodes & has) | (had ^ has)) {
            let is_same_audience = (had ^ has) & node.mask() == 0;
            if is_same_audience && differing & node.value_mask == 0
                || !self.lens.knows[node.ordinal as usize]
            {
                continue;
            }
            if node.collection.is_some() {
                self.follow_words((index, own, unit), node, (quads.as_flattened(), stamp.tick));
                continue;
            }
            let words = || (&old.words()[node.words()], &quads.as_flattened()[node.words()]);
            if !node.set.references.is_empty() {
                let (old, new) = words();
                self.references.replace((own.object, node.id), &node.set, (Some(old), Some(new)));
            }
            let (mut had, mut has) = (had & node.mask() != 0, has & node.mask() != 0);
            if node.set.is_removable {
                had &= node.set.is_present(words().0);
                has &= node.set.is_present(words().1);
            }
            if own.is_announced {
                self.watches.tell(self.events, (index, node), (had, has), || {
                    let old = had.then(|| Old {
                        type_index: unit.type_index,
                        words: Old::words_of(words().0),
                        long: Box::default(),
                    });
                    Change { object: own.object, node: node.id, tick: stamp.tick, old }
                });
            }
        }
        if self.notifications.is_wanted {
            self.notifications.advanced.push(own.object);
        }
    }
}
