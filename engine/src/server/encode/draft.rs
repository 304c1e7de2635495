//! Encodes a few runs at a time, into a buffer that stays in the cache.
//!
//! A record takes three cache misses, each of which needs the one before: the lane, the row and the
//! history. Each is asked for all the records before the first is read.

use arrayvec::ArrayVec;

use super::create::put_create;
use super::runs::Want;
use super::{Encoded, Source};
use crate::bits::BitWriter;
use crate::cache::{prefetch, prefetch_all};
use crate::ids::LANES;
use crate::schema::{NodeLayout, Standing, UnitLayout};
use crate::server::world::World;
use crate::server::world::store::Row;
use crate::wire::{self, Basis, Delta, Pieces, Scratch};

/// A draft takes runs until it has this many records.
const RECORDS: usize = 96;
const MAX_RECORDS: usize = RECORDS + LANES;

struct Record<'a> {
    row: Row<'a>,
    want: &'a Want,
    lane: u8,
    starts_run: bool,
}

impl Record<'_> {
    /// Deltas that agree in this are coded together.
    #[inline(always)]
    fn kind(&self) -> (u16, Standing, bool) {
        (self.row.table(), self.want.form.standing(), self.want.form.age() > 0)
    }
}

/// What one batch encodes with.
pub(crate) struct Draft {
    wants: Vec<Want>,
    out: BitWriter,
    /// For each run: the bit at which each record starts, and that at which the last one ends.
    bounds: Vec<u32>,
    pieces: Pieces,
    scratch: Scratch,
    /// By node ordinal: bits sent, in 256ths.
    pub(super) node_bits: Vec<u64>,
}

impl Draft {
    pub(super) fn new(nodes: usize) -> Self {
        let mut out = BitWriter::default();
        out.set_capacity(32 * RECORDS);
        Self {
            wants: Vec::with_capacity(RECORDS),
            out,
            bounds: Vec::with_capacity(2 * RECORDS + LANES),
            pieces: Pieces::with_capacity(4 * MAX_RECORDS),
            scratch: [0; _],
            node_bits: vec![0; nodes],
        }
    }

    /// Encodes the first few of `wants`, in place of what the draft held.
    #[inline]
    pub fn fill(&mut self, source: Source, wants: &mut impl Iterator<Item = Want>) {
        self.wants.clear();
        let mut records = 0;
        while records < RECORDS
            && let Some(want) = wants.next()
        {
            let occupants = &source.world.blocks[want.block].occupants;
            if want.count > 2 {
                prefetch_all(occupants);
            } else {
                prefetch(&occupants[want.lanes.0.trailing_zeros() as usize % LANES]);
                prefetch(&occupants[want.lanes.0.ilog2() as usize]);
            }
            records += usize::from(want.count);
            self.wants.push(want);
        }
        if records > 0 {
            self.encode(source);
        }
    }

    fn encode(&mut self, Source { world, codes }: Source) {
        let Self { wants, out, bounds, pieces, scratch, node_bits } = self;
        let (store, now) = (&world.store, world.store.tick);
        let mut records = ArrayVec::<_, MAX_RECORDS>::new();
        for want in &*wants {
            let (occupants, mut starts_run) = (&world.blocks[want.block].occupants, true);
            for lane in want.lanes {
                let row = store.row_at(occupants[lane].place);
                row.prefetch();
                records.push(Record { row, want, lane: lane as u8, starts_run });
                starts_run = false;
            }
        }
        let mut deltas = ArrayVec::<_, MAX_RECORDS>::new();
        for &Record { row, want, .. } in &records {
            if let age @ 1.. = want.form.age() {
                deltas.push(Delta {
                    old: row.fetch_values_before(now, age),
                    new: row.padded_values(),
                    changed: row.changed_within(now, age.into()),
                    codes: &codes[age as usize],
                    weight: want.copies,
                });
            }
        }
        out.rewind(0);
        bounds.clear();
        let mut deltas = &deltas[..];
        let mut count = |node: &NodeLayout, bits: u64| node_bits[node.ordinal as usize] += bits;
        for streak in records.chunk_by(|a, b| a.kind() == b.kind()) {
            let (table, standing, is_delta) = streak[0].kind();
            let unit = (store.layout().table(table), standing);
            if !is_delta {
                for record in streak {
                    put_record(out, bounds, record, |out| {
                        put_state(world, unit.0, record, out, &mut count)
                    });
                }
                continue;
            }
            let own;
            (own, deltas) = deltas.split_at(streak.len());
            pieces.code(unit, own, &mut count);
            for (record, delta) in streak.iter().zip(own.iter().enumerate()) {
                put_record(
                    out,
                    bounds,
                    record,
                    #[inline(always)]
                    |out| pieces.put(out, unit, delta, scratch, &mut count),
                );
            }
        }
        out.pad();
    }

    /// The runs that the draft holds.
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Encoded<'_>> {
        self.runs_in(self.out.padded(), &self.bounds)
    }

    /// The same, from a copy that `keep` makes of the bytes and the bounds.
    pub(super) fn kept_runs<'a>(
        &self,
        keep: impl FnOnce(&[u8], &[u32]) -> (&'a [u8], &'a [u32]),
    ) -> impl Iterator<Item = Encoded<'a>> {
        let (bytes, bounds) = keep(self.out.padded(), &self.bounds);
        self.runs_in(bytes, bounds)
    }

    #[inline]
    fn runs_in<'a>(
        &self,
        bytes: &'a [u8],
        mut bounds: &'a [u32],
    ) -> impl Iterator<Item = Encoded<'a>> {
        let mut end = 0;
        self.wants.iter().map(move |want| {
            let own;
            (own, bounds) = bounds.split_at(usize::from(want.count) + 1);
            let start = std::mem::replace(&mut end, own[usize::from(want.count)]);
            Encoded { bytes, bounds: own, lanes: want.lanes, start, bits: end - start }
        })
    }
}

#[inline(always)]
fn put_record(
    out: &mut BitWriter,
    bounds: &mut Vec<u32>,
    record: &Record,
    put: impl FnOnce(&mut BitWriter),
) {
    if record.starts_run {
        wire::put_lanes(out, record.want.lanes, record.want.count.into());
        bounds.push(out.bit_len() as u32);
    }
    put(out);
    bounds.push(out.bit_len() as u32);
}

/// Writes a create or an absolute update.
#[inline(never)]
fn put_state(
    world: &World,
    unit: &UnitLayout,
    &Record { row, want, lane, .. }: &Record,
    out: &mut BitWriter,
    mut count: impl FnMut(&NodeLayout, u64),
) {
    let count = |node: &NodeLayout, bits: usize| count(node, bits as u64 * u64::from(want.copies));
    let standing = want.form.standing();
    if want.form.basis() == Basis::Absolute {
        let changed = row.changed_within(world.store.tick, want.form.reach());
        wire::put_absolute(out, unit, (standing, changed), row.values(), count);
    } else {
        put_create(
            world,
            (&world.blocks[want.block], lane.into()),
            (unit, row),
            standing,
            out,
            count,
        );
    }
}
