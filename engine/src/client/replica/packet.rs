//! Reads a packet's groups, and prefetches what their records will touch.

use super::Replica;
use super::Unit;
use super::history::StateStamp;
use crate::bits::BitReader;
use crate::cache::prefetch;
use crate::error::ReceiveError;
use crate::ids::{LaneMask, Tick, ViewId};
use crate::schema::AudienceBits;
use crate::wire::{
    self, Address, Base, Basis, Codebook, GroupCoder, Heading, Rebind, Remove, Scratch,
};

/// The views that a server may use beyond one for every few objects.
const SPARE_VIEWS: usize = 1 << 16;
/// How many updates ahead a history is prefetched. The unit is prefetched twice as far ahead.
const LOOKAHEAD: usize = 4;

/// What a packet's header says about its records.
#[derive(Clone, Copy)]
pub(crate) struct PacketHead<'a> {
    pub tick: Tick,
    pub millis: u64,
    pub codebook: Option<&'a Codebook>,
}

impl PacketHead<'_> {
    pub(super) fn stamp(self, audience_bits: AudienceBits, age: u16) -> StateStamp {
        StateStamp { tick: self.tick, millis: self.millis, audience_bits, age }
    }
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
                        None => self.rebind((index, at), Rebind::read(input, layout)?, packet.tick),
                    };
                    self.take_update(input, layout, target, (packet, codes.as_ref()), scratch)?;
                }
                continue;
            }
            let index = self.bindings.find(view).ok_or(ReceiveError::Malformed)?;
            let base = codes.map(|codes| codes.base);
            let expected = std::mem::replace(&mut self.bindings.recent[index].1, mask);
            let is_expected = std::mem::replace(&mut last_index, index).wrapping_add(1) == index;
            let (mut far, mut near) = (mask.into_iter(), mask.into_iter());
            let is_new = |lane: &usize| !(is_expected && expected.has(*lane));
            far.by_ref()
                .take(2 * LOOKAHEAD)
                .filter(is_new)
                .for_each(|lane| self.prefetch_unit(index, lane));
            self.prefetch_next_views(index, base);
            near.by_ref()
                .take(LOOKAHEAD)
                .filter(is_new)
                .for_each(|lane| self.prefetch_history(index, lane, base));
            for at in lanes {
                far.next().into_iter().for_each(|lane| self.prefetch_unit(index, lane));
                near.next().into_iter().for_each(|lane| self.prefetch_history(index, lane, base));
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
    fn prefetch_history(&self, view: usize, lane: usize, base: Option<Base>) {
        self.unit_at(view, lane).into_iter().for_each(|unit| unit.history.prefetch(base));
    }

    /// Groups tend to come in the order of their views, and with the lanes that they had before.
    #[inline]
    fn prefetch_next_views(&self, view: usize, base: Option<Base>) {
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
        lanes(view + 1, LOOKAHEAD).for_each(|lane| self.prefetch_history(view + 1, lane, base));
    }
}
