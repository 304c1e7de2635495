//! Finds the unit that an update is for, decodes it, and files the state.

use super::bindings::Binding;
use super::events::{Change, ClientEvent, Old};
use super::history::{State, StateStamp};
use super::{NONE, PacketHead, Replica, Unit};
use crate::bits::BitReader;
use crate::cache::{copy_words, words_differ};
use crate::error::ReceiveError;
use crate::ids::{Tick, ViewLane};
use crate::schema::{Layout, NodeMask, UnitLayout};
use crate::wire::{self, Base, Codes, Rebind, Scratch};

/// What an update is for.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Unit(u32),
    /// Its object is gone, or has been created again since.
    Gone {
        table: u16,
    },
    Unbound,
}

impl Replica {
    /// What the lane's update of this tick is for.
    #[inline(always)]
    pub(super) fn target_of(&self, (view, at): (usize, ViewLane), tick: Tick) -> Target {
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

    /// What a provisional delta is for, whose lane was bound by a create of the tick `first`.
    pub(super) fn presumed(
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
    pub(super) fn rebind(
        &mut self,
        (view, at): (usize, ViewLane),
        rebind: Rebind,
        tick: Tick,
    ) -> Target {
        let (Rebind { object, table }, unit) = (rebind, self.layout().table(rebind.table));
        let index = (self.present(object).filter(|object| object.type_index == unit.type_index))
            .map_or(NONE, |object| object.units[usize::from(unit.index)]);
        self.bindings.bind(view, at, Binding { tick, unit: index, table });
        match self.units.items.get_mut(index as usize).filter(|own| own.created < tick) {
            Some(own) => {
                if tick > own.bound {
                    (own.bound, own.address) = (tick, at);
                }
                Target::Unit(index)
            }
            None => Target::Gone { table },
        }
    }

    #[inline(always)]
    pub(super) fn take_update(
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
    pub(super) fn file(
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
                let is_same_audience = (had ^ has) & node.mask() == 0;
                if own.is_announced && !(is_same_audience && self.watches.note(index, node)) {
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
