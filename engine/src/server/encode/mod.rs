//! Encodes what the players want: once for all of them where they want the same.

mod create;
mod draft;
mod form;
mod large;
mod runs;
mod tuner;

use bumpalo::Bump;
use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

pub(crate) use draft::Draft;
pub(crate) use form::Form;
pub(crate) use large::{LargeCache, checksums};
pub(crate) use runs::{Pick, Runs, Sharing, Want};
pub(crate) use tuner::Tuner;

use crate::ids::LaneMask;
use crate::server::batch::Batches;
use crate::server::world::World;
use crate::wire::Codes;

/// The bits of a run: its set of lanes, then a record for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Encoded<'a> {
    pub bytes: &'a [u8],
    /// The bit at which each record starts, and that at which the last one ends.
    pub bounds: &'a [u32],
    pub lanes: LaneMask,
    /// The bit at which the set of lanes starts, and the length from there to the end.
    pub start: u32,
    pub bits: u32,
}

/// What one batch of shared runs writes with, and into.
struct WriteContext {
    draft: Draft,
    arena: Bump,
}

/// What every batch reads.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub world: &'a World,
    /// By the age of a delta.
    pub codes: &'a [Codes<'a>],
}

#[derive(Default)]
pub(crate) struct Encoder {
    /// A tick never locks the mutexes. They let a server be `Sync` although an arena is not.
    contexts: Vec<CachePadded<Mutex<WriteContext>>>,
    frame: Mutex<Bump>,
    /// For each batch of players, whose unshared picks are encoded as they are packed.
    drafts: Vec<CachePadded<Draft>>,
    batches: Batches,
    /// Batches are of equal count, and not of equal cost.
    ignores_cost: bool,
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

impl Encoder {
    pub fn new(ignores_cost: bool) -> Self {
        Self { ignores_cost, ..Self::default() }
    }

    /// Returns the bits of each shared run, and a draft for each batch of players.
    pub fn encode<'a>(
        &'a mut self,
        source: Source,
        runs: &mut Runs,
        batch_count: usize,
        may_shrink: bool,
    ) -> (&'a [Encoded<'a>], &'a mut [CachePadded<Draft>]) {
        while self.contexts.len() < batch_count {
            let draft = || Draft::new(source.world.store.layout().node_count);
            let context = WriteContext { draft: draft(), arena: Bump::new() };
            self.contexts.push(CachePadded::new(Mutex::new(context)));
            self.drafts.push(CachePadded::new(draft()));
        }
        let frame = self.frame.get_mut();
        recycle(frame, may_shrink);
        let encoded = frame.alloc_slice_fill_default(runs.len());
        let ignores_cost = self.ignores_cost;
        self.batches.plan(batch_count, (0..runs.len()).map(|run| runs.cost(run, ignores_cost)));
        if may_shrink {
            let idle = self.contexts.iter_mut().skip(self.batches.count());
            idle.for_each(|context| recycle(&mut context.get_mut().arena, true));
        }
        self.batches.run(encoded, &mut self.contexts, |range, encoded, context| {
            let WriteContext { draft, arena } = context.get_mut();
            recycle(arena, may_shrink);
            let (arena, mut slots) = (&*arena, encoded.iter_mut());
            let mut wants = runs.wants(range);
            while slots.len() > 0 {
                draft.fill(source, &mut wants);
                let kept = draft.kept_runs(|bytes, bounds| {
                    (arena.alloc_slice_copy(bytes), arena.alloc_slice_copy(bounds))
                });
                kept.zip(&mut slots).for_each(|(run, slot)| *slot = run);
            }
        });
        runs.learn(encoded);
        (encoded, &mut self.drafts)
    }

    /// By node ordinal: the bits sent since the server started.
    pub fn node_bits(&self, ordinal: usize) -> u64 {
        let shared = self.contexts.iter().map(|context| context.lock().draft.node_bits[ordinal]);
        let own = self.drafts.iter().map(|draft| draft.node_bits[ordinal]);
        shared.chain(own).sum::<u64>() / u64::from(Want::ONE_COPY)
    }
}
