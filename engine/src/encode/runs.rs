//! Merges the players' picks into runs: the lanes of one block that are wanted in one form.

use super::Encoded;
use crate::batch::Cost;
use crate::headroom::{Headroom, fit};
use crate::ids::LaneMask;
use crate::interest::World;
use crate::limits::MAX_HISTORY_TICKS;
use crate::schema::Standing;
use crate::wire::Basis;

/// An absolute record has the nodes that changed within one of these spans of ticks. They are few,
/// so that players with different baselines still share it.
const REACHES: [u64; 4] = [64, 512, 4096, u64::MAX];
const FIRST_DELTA: u8 = 1 + REACHES.len() as u8;
const NO_RUN: u32 = u32::MAX;

/// All that decides the bits of a lane's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form(u8);

impl Form {
    pub const CREATE: Self = Self(0);
    /// The forms without a standing.
    pub const COUNT: usize = FIRST_DELTA as usize + MAX_HISTORY_TICKS as usize;

    /// The update for a baseline `age` ticks ago, given that deltas reach back `history` ticks.
    #[inline]
    pub fn update(age: u64, history: u64) -> Self {
        if (1..=history).contains(&age) {
            return Self(FIRST_DELTA - 1 + age as u8);
        }
        Self(1 + REACHES.partition_point(|&reach| reach < age) as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0 & 0x3F)
    }

    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    pub fn with_standing(self, standing: Standing) -> Self {
        Self(self.0 | standing.0 << 6)
    }

    #[inline]
    pub fn standing(self) -> Standing {
        Standing(self.0 >> 6)
    }

    #[inline]
    pub fn basis(self) -> Basis {
        match self.index() as u8 {
            0 => Basis::Create,
            1..FIRST_DELTA => Basis::Absolute,
            index => Basis::Delta { age: index + 1 - FIRST_DELTA },
        }
    }

    pub(super) fn reach(self) -> u64 {
        REACHES[self.index() - 1]
    }
}

/// Lanes of one view that a player wants in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub lanes: LaneMask,
    pub view: u32,
    pub block: u32,
    /// Filled in by [`Runs::add`].
    pub run: u32,
    pub form: Form,
    pub count: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub lanes: LaneMask,
    pub block: u32,
    /// The block's next run.
    next: u32,
    /// The lanes of all its picks together.
    wanted: u32,
    pub form: Form,
}

impl Run {
    pub(super) const COPIES_SHIFT: u32 = 8;

    /// How many players get each record, on average, in 256ths.
    #[inline]
    pub(super) fn copies(&self) -> u64 {
        ((self.wanted as f32 / self.lanes.count() as f32) * (1 << Self::COPIES_SHIFT) as f32) as u64
    }
}

#[derive(Clone, Copy)]
struct BlockRuns {
    first: u32,
    /// What a record of this block took when one was last encoded. Zero before that.
    bits_per_record: u16,
    words_per_record: u16,
}

#[derive(Default)]
pub(crate) struct Runs {
    runs: Vec<Run>,
    headroom: Headroom,
    by_block: Vec<BlockRuns>,
    /// Of the last tick.
    pub records: u64,
}

impl Runs {
    pub fn all(&self) -> &[Run] {
        &self.runs
    }

    pub fn begin(&mut self, world: &World, may_shrink: bool) {
        self.runs.iter().for_each(|run| self.by_block[run.block as usize].first = NO_RUN);
        self.headroom.note(self.runs.len());
        if may_shrink {
            fit!(self.runs, self.headroom, 256);
        }
        self.runs.clear();
        self.by_block.resize(
            world.blocks.count() as usize,
            BlockRuns { first: NO_RUN, bits_per_record: 0, words_per_record: 0 },
        );
    }

    #[inline]
    pub fn add(&mut self, pick: &mut Pick, world: &World) {
        let block = &mut self.by_block[pick.block as usize];
        let mut at = block.first;
        while let Some(run) = self.runs.get_mut(at as usize) {
            if run.form == pick.form {
                (run.lanes, run.wanted, pick.run) =
                    (run.lanes | pick.lanes, run.wanted + u32::from(pick.count), at);
                return;
            }
            at = run.next;
        }
        if pick.form == Form::CREATE {
            block.words_per_record =
                world.blocks[pick.block].words_per_lane.min(u16::MAX.into()) as u16;
        }
        pick.run = self.runs.len() as u32;
        let next = std::mem::replace(&mut block.first, pick.run);
        self.runs.push(Run {
            lanes: pick.lanes,
            block: pick.block,
            next,
            wanted: pick.count.into(),
            form: pick.form,
        });
    }

    /// The work grows with the words that are compared and with the bits that come out.
    #[inline]
    pub(super) fn cost(&self, run: &Run, ignores_cost: bool) -> Cost {
        let BlockRuns { bits_per_record, words_per_record, .. } = self.by_block[run.block as usize];
        let weight = if ignores_cost {
            0
        } else {
            u64::from(words_per_record) * 2 + u64::from(bits_per_record) / 4
        };
        Cost(20) + Cost(20 + weight) * run.lanes.count() as usize
    }

    pub(super) fn learn(&mut self, encoded: &[Encoded]) {
        self.records = 0;
        for (run, encoded) in self.runs.iter().zip(encoded) {
            let records = encoded.bounds.len() as u32 - 1;
            self.records += u64::from(records);
            if run.form != Form::CREATE {
                self.by_block[run.block as usize].bits_per_record = (encoded.bits / records) as u16;
            }
        }
    }
}
