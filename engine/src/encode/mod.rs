//! Encodes what the players want, each (unit, baseline, audience) once.

mod large;
mod runs;
mod tuner;

use std::borrow::Cow;
use std::hint::black_box;

use bumpalo::Bump;
use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

pub(crate) use large::{LargeCache, checksums};
pub(crate) use runs::{Form, Pick, Run, Runs};
pub(crate) use tuner::Tuner;

use crate::batch::Batches;
use crate::bits::BitWriter;
use crate::ids::{LANES, LaneMask, Origin};
use crate::interest::{Block, World};
use crate::schema::{NodeLayout, Standing};
use crate::store::Life;
use crate::wire::{self, Basis, Codebook, CreateHead, Scratch};

/// Runs whose rows are fetched together before any of them is encoded.
const WARM_RUNS: usize = 16;

/// The bits of a run: its set of lanes, then a record for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Encoded<'a> {
    pub bytes: &'a [u8],
    /// The bit at which each record starts, and that at which the last one ends.
    pub bounds: &'a [u32],
    pub lanes: LaneMask,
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

/// Empties an arena, and shrinks it if a burst has left it much larger than it need be.
fn recycle(arena: &mut Bump, may_shrink: bool) {
    let used = arena.allocated_bytes() - arena.chunk_capacity();
    if may_shrink && arena.allocated_bytes() > (256 << 10).max(8 * used) {
        *arena = Bump::with_capacity(3 * used);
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
        let mut bounds = [0; LANES + 1];
        for (runs, encoded) in runs.chunks(WARM_RUNS).zip(encoded.chunks_mut(WARM_RUNS)) {
            warm(source.world, runs);
            for (run, encoded) in runs.iter().zip(encoded) {
                out.rewind(0);
                wire::put_lanes(out, run.lanes);
                let records = put_records(source, run, (out, scratch), &mut bounds, node_bits);
                let bounds = arena.alloc_slice_copy(&bounds[..=records]);
                *encoded = Encoded {
                    bytes: arena.alloc_slice_copy(out.padded()),
                    bounds,
                    lanes: run.lanes,
                };
            }
        }
    }
}

/// Touches the lanes, then the rows, then the history of sparse runs. Within each pass the cache
/// misses overlap, where encoding would take them one after the other.
#[inline]
fn warm(world: &World, runs: &[Run]) {
    const SPARSE: usize = 4;
    let (mut units, mut count) = ([(0, 0, 0); WARM_RUNS * SPARSE], 0);
    for run in runs {
        let age = if let Basis::Delta { age } = run.form.basis() { age } else { 0 };
        for lane in run.lanes.into_iter().take(SPARSE) {
            let occupant = world.blocks[run.block].occupants[lane];
            units[count] = (occupant.table, occupant.row, age);
            count += 1;
        }
    }
    let rows =
        || units[..count].iter().map(|&(table, row, age)| (world.store.row(table, row), age));
    black_box(rows().fold(0, |sum, (row, _)| sum ^ row.warm()));
    black_box(rows().fold(0, |sum, (row, age)| {
        let old = row.values_before(world.store.tick, age.into());
        sum ^ old.first().unwrap_or(&0) ^ old.last().unwrap_or(&0)
    }));
}

/// Returns the count of records.
#[inline]
fn put_records(
    source: Source,
    run: &Run,
    (out, scratch): (&mut BitWriter, &mut Scratch),
    bounds: &mut [u32; LANES + 1],
    node_bits: &mut [u64],
) -> usize {
    let (store, block) = (&source.world.store, &source.world.blocks[run.block]);
    let (now, standing, copies) = (store.tick, run.form.standing(), run.copies());
    let mut count =
        |node: &NodeLayout, bits: usize| node_bits[node.ordinal as usize] += bits as u64 * copies;
    let mut records = 0;
    bounds[0] = out.bit_len() as u32;
    let mut each = |put: &mut dyn FnMut(&mut BitWriter, usize)| {
        for lane in run.lanes {
            put(out, lane);
            records += 1;
            bounds[records] = out.bit_len() as u32;
        }
    };
    let unit_at = |lane: usize| {
        let occupant = block.occupants[lane];
        (store.layout().table(occupant.table), store.row(occupant.table, occupant.row))
    };
    match run.form.basis() {
        Basis::Delta { age } => {
            let codes = source.codebook.codes(age.into(), source.millis);
            each(&mut |out, lane| {
                let (unit, row) = unit_at(lane);
                let (changed, old) =
                    (row.changed_within(now, age.into()), row.values_before(now, age.into()));
                wire::put_delta(
                    out,
                    unit,
                    (standing, changed),
                    (old, row.values()),
                    (&codes, scratch),
                    &mut count,
                );
            });
        }
        Basis::Absolute => each(&mut |out, lane| {
            let (unit, row) = unit_at(lane);
            wire::put_absolute(
                out,
                unit,
                (standing, row.changed_within(now, run.form.reach())),
                row.values(),
                &mut count,
            );
        }),
        Basis::Create => {
            each(&mut |out, lane| put_create(source.world, block, lane, standing, out, &mut count))
        }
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
