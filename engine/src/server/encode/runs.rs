//! Merges the players' picks into runs: the lanes of one block that are wanted in one form.
//!
//! Merging is serial, and pays only where players want the same. So each block is merged now and
//! then to see, and in between only if it paid. The bits are the same either way.

use std::ops::Range;

use super::{Encoded, Form};
use crate::headroom::{Headroom, fit};
use crate::ids::{LaneMask, Tick};
use crate::server::batch::Cost;
use crate::server::world::World;

const NO_RUN: u32 = u32::MAX;
/// Every block is merged at least once in this many ticks.
const PROBE_PERIOD: u64 = 32;

/// Lanes of one view that a player wants in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub lanes: LaneMask,
    pub view: u32,
    pub block: u32,
    /// Filled in by [`Runs::add`]. Else [`Self::UNSHARED`].
    pub run: u32,
    pub form: Form,
    pub count: u8,
}

impl Pick {
    pub const UNSHARED: u32 = NO_RUN;

    /// What the player must encode for itself, if anything.
    #[inline]
    pub fn own_want(&self) -> Option<Want> {
        let Self { lanes, block, form, count, .. } = *self;
        (self.run == Self::UNSHARED).then_some(Want {
            lanes,
            block,
            copies: Want::ONE_COPY,
            form,
            count,
        })
    }
}

/// A run to encode.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Want {
    pub lanes: LaneMask,
    pub block: u32,
    /// How many players get each record, on average, in 256ths.
    pub copies: u32,
    pub form: Form,
    pub count: u8,
}

impl Want {
    pub const ONE_COPY: u32 = 256;
}

#[derive(Clone, Copy, Debug)]
struct Run {
    lanes: LaneMask,
    block: u32,
    /// The block's next run.
    next: u32,
    /// Its picks, and their lanes together.
    picks: u32,
    wanted: u32,
    form: Form,
}

#[derive(Clone, Copy)]
struct BlockRuns {
    first: u32,
    /// What a record of this block took when one was last encoded. Zero before that.
    bits_per_record: u16,
    words_per_record: u16,
}

/// Says which blocks are merged in this tick.
#[derive(Clone, Copy)]
pub(crate) struct Sharing<'a> {
    lonely: &'a [LaneMask],
    tick: Tick,
}

impl Sharing<'_> {
    /// Creates come in crowds when players join, whatever went before.
    #[inline]
    pub fn merges(self, block: u32, form: Form) -> bool {
        let is_lonely =
            self.lonely.get(block as usize / 64).is_some_and(|set| set.has(block as usize));
        let is_probed = (self.tick.0 + u64::from(block)).is_multiple_of(PROBE_PERIOD);
        !is_lonely | is_probed | (form == Form::CREATE)
    }
}

#[derive(Default)]
pub(crate) struct Runs {
    runs: Vec<Run>,
    headroom: Headroom,
    by_block: Vec<BlockRuns>,
    /// A bit for each block: its last merge did not pay.
    lonely: Vec<LaneMask>,
    /// Of the last tick.
    pub records: u64,
}

impl Runs {
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn sharing(&self, tick: Tick) -> Sharing<'_> {
        Sharing { lonely: &self.lonely, tick }
    }

    pub fn begin(&mut self, world: &World, may_shrink: bool) {
        self.headroom.note(self.runs.len());
        if may_shrink {
            fit!(self.runs, self.headroom, 256);
        }
        self.runs.clear();
        let blocks = world.blocks.count() as usize;
        self.by_block
            .resize(blocks, BlockRuns { first: NO_RUN, bits_per_record: 0, words_per_record: 0 });
        self.lonely.resize(blocks.div_ceil(64), LaneMask::NONE);
    }

    #[inline]
    pub fn add(&mut self, pick: &mut Pick, world: &World) {
        let block = &mut self.by_block[pick.block as usize];
        let mut at = block.first;
        while let Some(run) = self.runs.get_mut(at as usize) {
            if run.form == pick.form {
                (run.lanes, pick.run) = (run.lanes | pick.lanes, at);
                (run.picks, run.wanted) = (run.picks + 1, run.wanted + u32::from(pick.count));
                return;
            }
            at = run.next;
        }
        if pick.form == Form::CREATE && block.bits_per_record == 0 {
            block.words_per_record =
                world.blocks[pick.block].words_per_lane.min(u16::MAX.into()) as u16;
        }
        pick.run = self.runs.len() as u32;
        let next = std::mem::replace(&mut block.first, pick.run);
        self.runs.push(Run {
            lanes: pick.lanes,
            block: pick.block,
            next,
            picks: 1,
            wanted: pick.count.into(),
            form: pick.form,
        });
    }

    #[inline]
    pub(super) fn wants(&self, runs: Range<usize>) -> impl Iterator<Item = Want> {
        self.runs[runs].iter().map(|&Run { lanes, block, wanted, form, .. }| {
            let count = lanes.count();
            let copies = (wanted as f32 / count as f32 * Want::ONE_COPY as f32) as u32;
            Want { lanes, block, copies, form, count: count as u8 }
        })
    }

    /// The work grows with the words that are compared and with the bits that come out.
    #[inline]
    pub(super) fn cost(&self, run: usize, ignores_cost: bool) -> Cost {
        let Run { block, lanes, .. } = self.runs[run];
        let BlockRuns { bits_per_record, words_per_record, .. } = self.by_block[block as usize];
        let weight = if ignores_cost {
            0
        } else {
            u64::from(words_per_record) * 2 + u64::from(bits_per_record) / 4
        };
        Cost(40) + Cost(30 + weight) * lanes.count() as usize
    }

    /// Notes the sizes of the records, and whether each block's merge paid.
    pub(super) fn learn(&mut self, encoded: &[Encoded]) {
        self.records = encoded.iter().map(|run| run.bounds.len() as u64 - 1).sum();
        for &Run { block: number, .. } in &self.runs {
            let block = &mut self.by_block[number as usize];
            let mut at = std::mem::replace(&mut block.first, NO_RUN) as usize;
            let (mut picks, mut saved) = (0, 0);
            while let (Some(run), Some(encoded)) = (self.runs.get(at), encoded.get(at)) {
                let records = encoded.bounds.len() as u32 - 1;
                if run.form != Form::CREATE {
                    block.bits_per_record = (encoded.bits / records) as u16;
                    (picks, saved) = (picks + run.picks, saved + run.wanted - records);
                }
                at = run.next as usize;
            }
            if picks > 0 {
                // Merging a pick costs about three quarters of encoding a record.
                self.lonely[number as usize / 64].set(number as usize, saved * 4 < picks * 3);
            }
        }
    }
}
