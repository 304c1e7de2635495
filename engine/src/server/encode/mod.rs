//! Finds the encoded records of the players' picks.
//!
//! Most are in the runs that the shards have encoded ahead. A worker encodes the others itself, and
//! keeps them for the rest of its players. The bits are the same either way.

mod form;
mod large;
mod records;
mod tuner;

use bumpalo::Bump;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub(crate) use self::form::{Form, Pick};
pub(crate) use self::large::{LargeCache, checksums};
pub(crate) use self::records::Source;
pub(crate) use self::tuner::{Sampler, Tuner};
use super::world::{BlockId, Run, Runs};
use crate::ids::LaneMask;

/// Once a worker has encoded this many records of a block in one form, piece by piece, it encodes
/// all of the block's.
const PIECEMEAL_RECORDS: u32 = 32;

/// What one worker writes with, and into.
#[derive(Default)]
pub(crate) struct WriteContext {
    /// Holds the worker's runs of one tick. A tick never locks the mutex, which lets a server be
    /// `Sync` although an arena is not.
    arena: Mutex<Bump>,
    /// The place of each of those runs in [`Encoder::kept`].
    places: FxHashMap<(BlockId, Form), u32>,
    draft: Runs,
    /// By node ordinal: what the worker's players were sent, in `BIT_PARTS`.
    node_bits: Vec<u64>,
}

impl WriteContext {
    /// Begins the worker's part of a tick. `may_shrink` gives back what a burst left behind.
    pub fn encoder<'a>(&'a mut self, source: Source<'a>, may_shrink: bool) -> Encoder<'a> {
        let arena = self.arena.get_mut();
        recycle(arena, may_shrink);
        let used = self.places.len();
        self.places.clear();
        if may_shrink && self.places.capacity() > 16 * used.max(64) {
            self.places.shrink_to(4 * used);
        }
        self.places.reserve(2 * used + 32);
        self.node_bits.resize(source.world.store.layout().node_count, 0);
        Encoder {
            source,
            arena,
            places: &mut self.places,
            kept: bumpalo::collections::Vec::with_capacity_in(used, arena),
            found: bumpalo::collections::Vec::with_capacity_in(64, arena),
            draft: &mut self.draft,
            node_bits: &mut self.node_bits,
            records: 0,
        }
    }

    pub fn node_bit_parts(&self, ordinal: u32) -> u64 {
        self.node_bits.get(ordinal as usize).copied().unwrap_or(0)
    }
}

/// Empties an arena. One that has just grown, or that a burst has left far too large, is replaced by
/// one with room to spare.
fn recycle(arena: &mut Bump, may_shrink: bool) {
    let (size, used) = (arena.allocated_bytes(), arena.allocated_bytes() - arena.chunk_capacity());
    let has_grown = arena.iter_allocated_chunks().nth(1).is_some();
    if has_grown || may_shrink && size > (256 << 10).max(8 * used) {
        *arena = Bump::with_capacity(2 * used + (16 << 10));
    }
    arena.reset();
}

/// One worker's encoding in one tick.
pub(crate) struct Encoder<'a> {
    source: Source<'a>,
    arena: &'a Bump,
    places: &'a mut FxHashMap<(BlockId, Form), u32>,
    /// Each with the records that were encoded for its block and form so far.
    kept: bumpalo::collections::Vec<'a, (Run<'a>, u32)>,
    found: bumpalo::collections::Vec<'a, Run<'a>>,
    draft: &'a mut Runs,
    node_bits: &'a mut [u64],
    records: u64,
}

impl<'a> Encoder<'a> {
    pub fn simd(&self) -> fearless_simd::Level {
        self.source.simd
    }

    /// For each pick, a run that has its lanes.
    #[inline(always)]
    pub fn runs_for(&mut self, picks: &[Pick]) -> &[Run<'a>] {
        let shards = self.source.world.shards();
        for pick in picks {
            pick.form.plain_age().into_iter().for_each(|age| shards.prefetch_run(pick.block, age));
        }
        self.found.clear();
        let mut has_misses = false;
        for pick in picks {
            let run = self.find(pick);
            if run.is_none() {
                self.source.prefetch_lanes(pick);
                has_misses = true;
            }
            self.found.push(run.unwrap_or_default());
        }
        if has_misses {
            self.encode_misses(picks);
        }
        for (pick, run) in picks.iter().zip(&self.found) {
            for share in run.shares {
                let parts = share.bits * (share.lanes & pick.lanes).count();
                self.node_bits[share.ordinal as usize] += u64::from(parts);
            }
        }
        &self.found
    }

    #[inline(always)]
    fn find(&self, pick: &Pick) -> Option<Run<'a>> {
        let (shards, has_lanes) =
            (self.source.world.shards(), |run: &Run| (pick.lanes & !run.lanes).is_empty());
        if let Some(age) = pick.form.plain_age() {
            if pick.recurs {
                shards.want(pick.block, age);
            }
            if let Some(run) = shards.run(pick.block, age).filter(has_lanes) {
                run.prefetch();
                return Some(run);
            }
        }
        let place = *self.places.get(&(pick.block, pick.form))?;
        Some(self.kept[place as usize].0).filter(has_lanes)
    }

    #[inline(never)]
    fn encode_misses(&mut self, picks: &[Pick]) {
        /// The picks whose cache misses overlap.
        const AT_ONCE: usize = 8;
        for first in (0..picks.len()).step_by(AT_ONCE) {
            let misses = LaneMask::below(AT_ONCE.min(picks.len() - first))
                .filter(|at| self.found[first + at].lanes.is_empty());
            misses.into_iter().for_each(|at| self.source.prefetch_slots(&picks[first + at]));
            misses.into_iter().for_each(|at| self.source.prefetch_rows(&picks[first + at]));
            for at in misses {
                self.found[first + at] = self.encode(&picks[first + at]);
            }
        }
    }

    /// Encodes the pick's lanes, with those that other players of this worker have wanted.
    fn encode(&mut self, pick: &Pick) -> Run<'a> {
        let place = *self.places.entry((pick.block, pick.form)).or_insert_with(|| {
            self.kept.push(Default::default());
            self.kept.len() as u32 - 1
        });
        let (before, spent) = self.kept[place as usize];
        let mut lanes = pick.lanes | before.lanes;
        if spent >= PIECEMEAL_RECORDS {
            let block = self.source.world.block(pick.block);
            lanes |= block.live & !block.traits.large;
        }
        self.draft.clear();
        self.source.encode(self.draft, (pick.block, lanes), pick.form);
        let draft = self.draft.get(0);
        let run = Run {
            lanes,
            bytes: self.arena.alloc_slice_copy(draft.bytes),
            bounds: self.arena.alloc_slice_copy(draft.bounds),
            shares: self.arena.alloc_slice_copy(draft.shares),
        };
        self.kept[place as usize] = (run, spent + lanes.count());
        self.records += u64::from(lanes.count());
        run
    }

    /// The records that were encoded since the last call.
    pub fn take_record_count(&mut self) -> u64 {
        std::mem::take(&mut self.records)
    }
}
