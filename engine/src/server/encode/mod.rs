//! Finds the encoded records of the players' picks.
//!
//! Most are in the runs that the shards have encoded ahead. A worker encodes the others itself, and
//! keeps them for the rest of its players. The bits are the same either way.

mod form;
mod kept;
mod large;
mod records;
mod samples;
mod tuner;

use arrayvec::ArrayVec;
use bumpalo::Bump;
use parking_lot::Mutex;

pub(crate) use self::form::{Form, Pick};
use self::kept::{Chains, KeptRuns};
pub(crate) use self::large::{LargeCache, checksums};
pub(crate) use self::records::Source;
pub(crate) use self::tuner::{Sampler, Tuner};
use super::world::{Run, Runs};
use crate::cache::{prefetch_beside, with_lead};
use crate::ids::LaneMask;

/// Once a worker has encoded this many records of a block in one form, piece by piece, it encodes
/// all of the block's.
const PIECEMEAL_RECORDS: u32 = 32;
/// How far each stage of prefetching reaches.
const PICKS_AT_ONCE: usize = 48;
const MISSES_AT_ONCE: usize = 12;
const RUNS_AHEAD: usize = 4;

/// What one worker writes with, and into.
#[derive(Default)]
pub(crate) struct WriteContext {
    /// Holds the worker's runs of one tick. A tick never locks the mutex, which lets a server be
    /// `Sync` although an arena is not.
    arena: Mutex<Bump>,
    chains: Chains,
    draft: Runs,
    /// By node ordinal: what the worker's players were sent, in `BIT_PARTS`.
    node_bits: Vec<u64>,
}

impl WriteContext {
    /// Begins the worker's part of a tick. `may_shrink` gives back what a burst left behind.
    pub fn encoder<'a>(&'a mut self, source: Source<'a>, may_shrink: bool) -> Encoder<'a> {
        let arena = self.arena.get_mut();
        recycle(arena, may_shrink);
        self.node_bits.resize(source.world.store.layout().node_count, 0);
        Encoder {
            source,
            arena,
            kept: KeptRuns::new(&mut self.chains, arena, may_shrink),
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
    kept: KeptRuns<'a>,
    found: bumpalo::collections::Vec<'a, Run<'a>>,
    draft: &'a mut Runs,
    node_bits: &'a mut [u64],
    records: u64,
}

impl<'a> Encoder<'a> {
    pub fn simd(&self) -> fearless_simd::Level {
        self.source.simd
    }

    /// Finds, for each pick, a run that has its lanes.
    #[inline(always)]
    pub fn find_runs(&mut self, picks: &[Pick]) {
        let shards = self.source.world.shards();
        for pick in picks.iter().take(PICKS_AT_ONCE) {
            match pick.form.plain_base() {
                Some(base) => shards.prefetch_run(pick.block, base),
                None => self.kept.prefetch(pick),
            }
        }
        self.found.clear();
        let mut misses = ArrayVec::<_, MISSES_AT_ONCE>::new();
        for (index, pick) in picks.iter().enumerate() {
            let run = self.find(pick);
            self.found.push(run.unwrap_or_default());
            match run {
                Some(run) if index < RUNS_AHEAD => run.prefetch(),
                Some(_) => {}
                None => {
                    self.source.prefetch_lanes(pick);
                    misses.push(index);
                }
            }
            if misses.is_full() {
                self.encode_misses(picks, &misses.take());
            }
        }
        if !misses.is_empty() {
            self.encode_misses(picks, &misses);
        }
    }

    /// The run that was found for the pick in this place.
    #[inline(always)]
    pub fn run(&self, index: usize) -> &Run<'a> {
        self.found.get(index + RUNS_AHEAD).into_iter().for_each(Run::prefetch);
        &self.found[index]
    }

    /// Adds the lanes that were sent of that run to the statistics.
    #[inline(always)]
    pub fn count_sent(&mut self, index: usize, lanes: LaneMask) {
        for share in self.found[index].shares {
            let parts = share.bits * (share.lanes & lanes).count();
            self.node_bits[share.ordinal as usize] += u64::from(parts);
        }
    }

    #[inline(always)]
    fn find(&self, pick: &Pick) -> Option<Run<'a>> {
        let (shards, has_lanes) =
            (self.source.world.shards(), |run: &Run| (pick.lanes & !run.lanes).is_empty());
        if let Some(base) = pick.form.plain_base() {
            if pick.recurring.any() {
                shards.want(pick.block, base, pick.recurring);
            }
            if let Some(run) = shards.run(pick.block, base).filter(has_lanes) {
                return Some(run);
            }
        }
        Some(self.kept.get(pick)?.run).filter(has_lanes)
    }

    #[inline(never)]
    fn encode_misses(&mut self, picks: &[Pick], misses: &[usize]) {
        misses.iter().for_each(|&at| self.source.prefetch_slots(&picks[at]));
        with_lead(
            (self, RUNS_AHEAD),
            misses,
            |own, at| own.source.prefetch_states(&picks[at]),
            |own, at| own.found[at] = own.encode(&picks[at]),
        );
    }

    /// Encodes the pick's lanes, with those that other players of this worker have wanted.
    fn encode(&mut self, pick: &Pick) -> Run<'a> {
        let kept = self.kept.get_or_add(pick);
        let mut lanes = pick.lanes | kept.run.lanes;
        if kept.records >= PIECEMEAL_RECORDS {
            let block = self.source.world.block(pick.block);
            lanes |= block.live & !block.traits.large;
        }
        self.draft.clear();
        self.source.encode(self.draft, (pick.block, lanes), pick.form);
        let draft = self.draft.get(0);
        kept.run = Run {
            lanes,
            bytes: self.arena.alloc_slice_copy(draft.bytes),
            bounds: self.arena.alloc_slice_copy(draft.bounds),
            shares: self.arena.alloc_slice_copy(draft.shares),
        };
        // The arena grows downwards, and the list of runs upwards.
        prefetch_beside(kept.run.shares, -512);
        prefetch_beside(kept, 256);
        kept.records += lanes.count();
        self.records += u64::from(lanes.count());
        kept.run
    }

    /// The records that were encoded since the last call.
    pub fn take_record_count(&mut self) -> u64 {
        std::mem::take(&mut self.records)
    }
}
