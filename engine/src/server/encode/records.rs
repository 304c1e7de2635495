//! Encodes some lanes of a block in any form.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};

use super::{Form, Pick};
use crate::bits::BitWriter;
use crate::cache::{Lookahead, prefetch_ends};
use crate::ids::{CHUNK_LANES, LaneMask, Origin};
use crate::schema::{AudienceBits, NodeLayout};
use crate::server::world::store::Life;
use crate::server::world::{Block, BlockId, DeltaSource, Occupant, Runs, World};
use crate::wire::{self, Address, Basis, Codebook, CreateHead, Heading, Rebind};

/// What encoding reads.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub world: &'a World,
    pub simd: Level,
    pub(super) deltas: DeltaSource<'a>,
}

impl<'a> Source<'a> {
    /// `millis` is the time of the tick.
    pub fn new(world: &'a World, simd: Level, codebook: &'a Codebook, millis: u64) -> Self {
        let (layout, ring, now) = (world.store.layout(), world.store.ring(), world.tick());
        Self { world, simd, deltas: DeltaSource { layout, codebook, ring, now, millis } }
    }

    /// The first of three stages of prefetching: a lane names a slot, and a slot names a row.
    #[inline]
    pub(super) fn prefetch_lanes(self, pick: &Pick) {
        let block = self.world.block(pick.block);
        block.prefetch_traits();
        for lane in pick.lanes.chunks().map(|(chunk, _)| chunk * CHUNK_LANES) {
            prefetch_ends(&block.occupants[lane..][..CHUNK_LANES]);
            block.prefetch_chunk(lane);
        }
    }

    #[inline]
    pub(super) fn prefetch_slots(self, pick: &Pick) {
        let (block, heading) = (self.world.block(pick.block), pick.form.heading());
        if heading.address == Address::Rebinds || !matches!(heading.basis, Basis::Delta(_)) {
            pick.lanes
                .into_iter()
                .for_each(|lane| self.world.store.prefetch_slot(block.slot(lane)));
        }
    }

    #[inline]
    pub(super) fn prefetch_states(self, pick: &Pick) {
        let block = self.world.block(pick.block);
        if let Basis::Delta(base) = pick.form.heading().basis {
            return block.prefetch_deltas(self.deltas, pick.lanes, base);
        }
        for Occupant { slot, table, .. } in pick.lanes.into_iter().map(|lane| block.occupants[lane])
        {
            self.world.store.unit(slot, table).prefetch();
        }
    }

    /// Adds a run with a record for each lane.
    pub(super) fn encode(self, runs: &mut Runs, (block, lanes): (BlockId, LaneMask), form: Form) {
        let (store, block) = (&self.world.store, self.world.block(block));
        let (Heading { basis, address }, audience_bits) = (form.heading(), form.audience_bits());
        let put_head = |out: &mut BitWriter, lane: usize| {
            let Occupant { slot, table, .. } = block.occupants[lane];
            match address {
                Address::Bound => {}
                Address::Rebinds => {
                    Rebind { object: store.id_at(slot), table }.write(out, store.layout())
                }
                Address::Provisional => wire::put_table(out, store.layout(), table),
            }
        };
        runs.push(lanes, |run| match basis {
            Basis::Delta(base) => {
                let (form, head) = ((base, audience_bits), (address != Address::Bound).then_some(put_head));
                let ahead = &mut Lookahead::default();
                dispatch!(self.simd, simd => run.put_deltas((simd, self.deltas), (block, lanes), form, ahead, head));
            }
            Basis::Absolute => lanes.into_iter().for_each(|lane| {
                run.put_record(lane, |out, count| {
                    put_head(out, lane);
                    let unit = store.unit(block.slot(lane), block.occupants[lane].table);
                    let changed = (audience_bits, unit.changed_within(store.tick(), form.reach()));
                    wire::put_absolute(out, unit.layout, changed, &unit.words(0..unit.layout.updated_words), count);
                })
            }),
            Basis::Create => lanes.into_iter().for_each(|lane| {
                run.put_record(lane, |out, count| put_create(self.world, (block, lane), audience_bits, out, count))
            }),
        });
    }
}

#[inline]
fn put_create(
    world: &World,
    (block, lane): (&Block, usize),
    audience_bits: AudienceBits,
    out: &mut BitWriter,
    count: impl FnMut(&NodeLayout, usize),
) {
    let (store, Occupant { slot, table, .. }) = (&world.store, block.occupants[lane]);
    let unit = store.unit(slot, table);
    let origin = block
        .traits
        .related
        .has(lane)
        .then(|| world.origin(slot))
        .flatten()
        .filter(|origin| !origin.is_blank());
    let origin = origin.map(|origin| {
        // A sub-object that is despawned on its own is not waited for, although some may yet get it.
        let is_listed = |slot| {
            store.slot(slot).life != Life::Deferred
                && !world.relations(slot).is_some_and(|relations| relations.is_lingering)
        };
        let children = origin.children.iter().copied().filter(|child| is_listed(child.slot()));
        if children.clone().count() == origin.children.len() {
            return Cow::Borrowed(origin);
        }
        Cow::Owned(Origin { children: children.collect(), ..origin.clone() })
    });
    let template =
        origin.as_ref().and_then(|origin| world.paths.get(origin.archetype?).template.as_ref());
    let template = template.map(|template| &template.units[usize::from(unit.layout.index)].0[..]);
    CreateHead { object: store.id_at(slot), table, audience_bits, origin }
        .write(out, store.layout());
    if !unit.layout.is_large {
        wire::put_created(out, unit.layout, audience_bits, (&unit.values(), template), count);
    }
}
