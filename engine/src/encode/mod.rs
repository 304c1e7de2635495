//! Encodes what the players want, each (unit, baseline, audience) once.

mod feed;
mod large;
mod runs;
mod tuner;

use std::borrow::Cow;

use bumpalo::Bump;
use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

pub(crate) use large::{LargeCache, checksums};
pub(crate) use runs::{Form, Pick, Run, Runs};
pub(crate) use tuner::Tuner;

use self::feed::{Feed, Fetched};
use crate::batch::Batches;
use crate::bits::BitWriter;
use crate::ids::{LANES, LaneMask, Origin};
use crate::interest::{Block, World};
use crate::schema::{NodeLayout, Standing};
use crate::store::Life;
use crate::wire::{self, Basis, Codebook, CreateHead, Scratch};

/// The bits of a run: its set of lanes, then a record for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Encoded<'a> {
    pub bytes: &'a [u8],
    /// The bit at which each record starts, and that at which the last one ends.
    pub bounds: &'a [u32],
    pub lanes: LaneMask,
    pub bits: u32,
}

/// What one batch writes with, and into.
struct WriteContext {
    arena: Bump,
    out: BitWriter,
    scratch: Scratch,
    /// By node ordinal: bits sent, in 256ths.
    node_bits: Vec<u64>,
}

/// What every batch reads.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub world: &'a World,
    pub codebook: &'a Codebook,
    pub millis: u64,
}

#[derive(Default)]
pub(crate) struct Encoder {
    /// A tick never locks the mutexes. They let a server be `Sync` although an arena is not.
    contexts: Vec<CachePadded<Mutex<WriteContext>>>,
    frame: Mutex<Bump>,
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

    /// The result has one entry for each run.
    pub fn encode<'a>(
        &'a mut self,
        source: Source,
        runs: &mut Runs,
        batch_count: usize,
        may_shrink: bool,
    ) -> &'a [Encoded<'a>] {
        while self.contexts.len() < batch_count {
            let node_bits = vec![0; source.world.store.layout().node_count];
            let context = WriteContext {
                arena: Bump::new(),
                out: BitWriter::default(),
                scratch: [0; _],
                node_bits,
            };
            self.contexts.push(CachePadded::new(Mutex::new(context)));
        }
        let frame = self.frame.get_mut();
        recycle(frame, may_shrink);
        self.contexts
            .iter_mut()
            .for_each(|context| recycle(&mut context.get_mut().arena, may_shrink));
        let encoded = frame.alloc_slice_fill_default(runs.all().len());
        let ignores_cost = self.ignores_cost;
        self.batches.plan(batch_count, runs.all().iter().map(|run| runs.cost(run, ignores_cost)));
        self.batches.run(encoded, &mut self.contexts, |range, encoded, context| {
            context.get_mut().encode(source, &runs.all()[range], encoded);
        });
        runs.learn(encoded);
        encoded
    }

    /// By node ordinal: the bits sent since the server started.
    pub fn node_bits(&self, ordinal: usize) -> u64 {
        self.contexts.iter().map(|context| context.lock().node_bits[ordinal]).sum::<u64>()
            >> Run::COPIES_SHIFT
    }
}

impl WriteContext {
    fn encode<'a>(&'a mut self, source: Source, runs: &[Run], encoded: &mut [Encoded<'a>]) {
        let Self { arena, out, scratch, node_bits } = self;
        let (mut bounds, mut feed) = ([0; LANES + 1], Feed::new(source.world, runs));
        for (run, encoded) in runs.iter().zip(encoded) {
            out.rewind(0);
            wire::put_lanes(out, run.lanes);
            let records =
                put_records(source, (run, &mut feed), (out, scratch), &mut bounds, node_bits);
            let (bits, bounds) = (bounds[records], arena.alloc_slice_copy(&bounds[..=records]));
            *encoded = Encoded {
                bytes: arena.alloc_slice_copy(out.padded()),
                bounds,
                lanes: run.lanes,
                bits,
            };
        }
    }
}

/// Returns the count of records.
#[inline]
fn put_records(
    source: Source,
    (run, feed): (&Run, &mut Feed),
    (out, scratch): (&mut BitWriter, &mut Scratch),
    bounds: &mut [u32; LANES + 1],
    node_bits: &mut [u64],
) -> usize {
    let (now, standing, basis) = (source.world.store.tick, run.form.standing(), run.form.basis());
    let (records, copies) = (run.lanes.count() as usize, run.copies());
    let mut count =
        |node: &NodeLayout, bits: usize| node_bits[node.ordinal as usize] += bits as u64 * copies;
    bounds[0] = out.bit_len() as u32;
    if let Basis::Delta { age } = basis {
        let codes = source.codebook.codes(age.into(), source.millis);
        for bound in &mut bounds[1..=records] {
            let Fetched { unit, table, row, old } = feed.next();
            let words = (old, row.padded_values());
            if let Some(flat) = codes.flat(table) {
                let changes =
                    row.stamps().iter().map(|&stamp| now.stamp().wrapping_sub(stamp) < age.into());
                flat.put_delta(out, (unit, &codes), changes, words, &mut count);
            } else {
                let changed = row.changed_within(now, age.into());
                wire::put_delta(
                    out,
                    unit,
                    (standing, changed),
                    words,
                    (&codes, scratch),
                    &mut count,
                );
            }
            *bound = out.bit_len() as u32;
        }
        return records;
    }
    for (bound, lane) in bounds[1..].iter_mut().zip(run.lanes) {
        let Fetched { unit, row, .. } = feed.next();
        if basis == Basis::Absolute {
            wire::put_absolute(
                out,
                unit,
                (standing, row.changed_within(now, run.form.reach())),
                row.values(),
                &mut count,
            );
        } else {
            put_create(
                source.world,
                &source.world.blocks[run.block],
                lane,
                standing,
                out,
                &mut count,
            );
        }
        *bound = out.bit_len() as u32;
    }
    records
}

fn put_create(
    world: &World,
    block: &Block,
    lane: usize,
    standing: Standing,
    out: &mut BitWriter,
    count: impl FnMut(&NodeLayout, usize),
) {
    let (store, occupant, slot) = (&world.store, block.occupants[lane], block.slots[lane]);
    let unit = store.layout().table(occupant.table);
    let origin = block
        .tied
        .has(lane)
        .then(|| world.origin(slot))
        .flatten()
        .filter(|&origin| *origin != Origin::default());
    let origin = origin.map(|origin| {
        // A sub-object that is despawned on its own is not waited for, although some may yet get it.
        let is_listed = |slot| {
            store.slot(slot).life != Life::Deferred
                && !world.ties(slot).is_some_and(|ties| ties.is_lingering)
        };
        let children = origin.children.iter().copied().filter(|child| is_listed(child.slot()));
        if children.clone().count() == origin.children.len() {
            return Cow::Borrowed(origin);
        }
        Cow::Owned(Origin { children: children.collect(), ..origin.clone() })
    });
    let template =
        origin.as_ref().and_then(|origin| world.paths.get(origin.archetype?).template.as_ref());
    let template = template.map(|template| &template.units[usize::from(unit.index)].0[..]);
    CreateHead { object: store.id_at(slot), table: occupant.table, standing, origin }
        .write(out, store.layout());
    if !unit.is_large {
        wire::put_created(
            out,
            unit,
            standing,
            (store.row(occupant.table, occupant.row).values(), template),
            count,
        );
    }
}
