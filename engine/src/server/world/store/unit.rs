//! Reads one unit, wherever its words are.

use std::ops::{Deref, Range};

use smallvec::SmallVec;

use super::cell::Cell;
use super::page::Page;
use super::state::{LAST_CHANGE, STAMPS};
use crate::ids::Tick;
use crate::schema::{NodeLayout, NodeMask, UnitLayout};
use crate::server::world::Chunk;

/// Some of a unit's words, side by side.
pub(crate) enum Words<'a> {
    InRow(&'a [u32]),
    Gathered(SmallVec<[u32; 32]>),
}

impl Deref for Words<'_> {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        match self {
            Self::InRow(words) => words,
            Self::Gathered(words) => words,
        }
    }
}

/// One unit of one object.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub layout: &'a UnitLayout,
    pub(super) page: &'a Page,
    pub(super) row: u32,
    /// Where its state is while it is active.
    pub(super) lane: Option<(&'a Chunk, usize)>,
}

impl<'a> Unit<'a> {
    #[inline(always)]
    pub fn state_word(self, at: usize) -> u32 {
        match self.lane {
            Some((chunk, lane)) if at < self.layout.state_words() => chunk.word(lane, at),
            _ => self.page.words(self.row)[at],
        }
    }

    #[inline(always)]
    pub fn word(self, at: usize) -> u32 {
        self.state_word(self.layout.values_at() + at)
    }

    #[inline(always)]
    pub fn words(self, range: Range<usize>) -> Words<'a> {
        let values_at = self.layout.values_at();
        let row = &self.page.words(self.row)[values_at..][range.clone()];
        let Some((chunk, lane)) = self.lane.filter(|_| range.start < self.layout.updated_words)
        else {
            return Words::InRow(row);
        };
        let mut words = SmallVec::from_slice(row);
        let state = chunk.words(lane, values_at + range.start);
        words.iter_mut().zip(state).for_each(|(word, own)| *word = own);
        Words::Gathered(words)
    }

    #[inline(always)]
    pub fn values(self) -> Words<'a> {
        self.words(0..self.layout.specs.len())
    }

    /// Appends the unit's state.
    #[inline]
    pub fn copy_state(self, to: &mut Vec<u32>) {
        match self.lane {
            Some((chunk, lane)) => to.extend(chunk.words(lane, 0)),
            None => to.extend_from_slice(&self.page.words(self.row)[..self.layout.state_words()]),
        }
    }

    pub fn cells(self) -> &'a [Cell] {
        self.page.cells(self.row)
    }

    #[inline]
    pub fn cell(self, node: &NodeLayout) -> Option<&'a Cell> {
        node.cell.map(|cell| &self.cells()[cell])
    }

    /// The bytes of the node's long field, if it has one.
    #[inline]
    pub fn long(self, node: &NodeLayout) -> &'a [u8] {
        match self.cell(node) {
            Some(Cell::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    #[inline]
    pub fn last_change(self, now: Tick) -> Tick {
        now.widen(self.state_word(LAST_CHANGE))
    }

    /// The nodes that changed in the `ticks` ticks up to `now`, which is sealed.
    #[inline]
    pub fn changed_within(self, now: Tick, ticks: u64) -> NodeMask {
        (0..self.layout.updated_nodes).rfold(0, |nodes, bit| {
            let age = now.stamp().wrapping_sub(self.state_word(STAMPS + bit));
            nodes << 1 | NodeMask::from(u64::from(age) < ticks)
        })
    }

    #[inline]
    pub fn prefetch(self) {
        self.page.prefetch(self.row);
        self.lane.into_iter().for_each(|(chunk, _)| chunk.prefetch_columns());
    }
}
