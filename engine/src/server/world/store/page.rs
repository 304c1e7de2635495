//! Rows: where a unit's words are while it rests, and the words that never change.
//!
//! A row is the unit's state, and then the words of the nodes that updates do not carry.

use super::cell::Cell;
use super::state::{LAST_CHANGE, WriteMode, is_change, store_node, write_node};
use crate::cache::{copy_words, prefetch_span};
use crate::ids::Tick;
use crate::schema::{NodeLayout, NodePlace, UnitLayout};
use crate::server::world::BlockLane;

pub(super) const PAGE_ROWS: usize = 4096;

/// A small unit's first change after a rest. The seal moves it to an active block.
#[derive(Clone, Copy)]
pub(crate) struct Wake {
    pub lane: BlockLane,
    /// Where its state before the change starts in [`RowLog::saved`].
    pub saved_at: u32,
}

/// What the writes to some pages have left for the seal to do.
#[derive(Default)]
pub(crate) struct RowLog {
    pub wakes: Vec<Wake>,
    pub saved: Vec<u32>,
    /// The changes of large units, and those of a position that another lane leads by.
    pub changes: Vec<(BlockLane, NodePlace)>,
}

/// Some rows of one table.
pub(super) struct Page {
    stride: usize,
    cells_per_row: usize,
    words: Vec<u32>,
    cells: Vec<Cell>,
}

impl Page {
    pub fn new(unit: &UnitLayout) -> Self {
        let stride = unit.values_at() + unit.specs.len();
        Self { stride, cells_per_row: unit.cells, words: Vec::new(), cells: Vec::new() }
    }

    #[inline(always)]
    fn start(&self, row: u32) -> usize {
        row as usize % PAGE_ROWS * self.stride
    }

    #[inline(always)]
    pub fn words(&self, row: u32) -> &[u32] {
        &self.words[self.start(row)..][..self.stride]
    }

    #[inline(always)]
    pub fn words_mut(&mut self, row: u32) -> &mut [u32] {
        let start = self.start(row);
        &mut self.words[start..][..self.stride]
    }

    #[inline(always)]
    pub fn prefetch(&self, row: u32) {
        prefetch_span(&self.words, self.start(row), self.stride);
        if self.stride > 16 {
            prefetch_span(&self.words, self.start(row) + self.stride / 2, 1);
        }
    }

    pub fn cells(&self, row: u32) -> &[Cell] {
        &self.cells[row as usize % PAGE_ROWS * self.cells_per_row..][..self.cells_per_row]
    }

    pub fn cells_mut(&mut self, row: u32) -> &mut [Cell] {
        &mut self.cells[row as usize % PAGE_ROWS * self.cells_per_row..][..self.cells_per_row]
    }

    /// Gives a vacant row, or the first one past the end, its defaults.
    pub fn reset(&mut self, row: u32, unit: &UnitLayout, tick: Tick) {
        let start = self.start(row);
        if start == self.words.len() {
            if start + self.stride > self.words.capacity() {
                // A table that has filled one page is likely to fill the next.
                let is_first = (row as usize) < PAGE_ROWS;
                let more = if is_first { start.max(self.stride) } else { PAGE_ROWS * self.stride };
                self.words.reserve_exact(more);
            }
            self.words.resize(start + self.stride, 0);
            self.cells.resize(self.cells.len() + self.cells_per_row, Cell::default());
        }
        let (stamps, values) = self.words_mut(row).split_at_mut(unit.values_at());
        stamps.fill(tick.stamp());
        copy_words(values, &unit.defaults);
        if self.cells_per_row > 0 {
            let nodes = unit.nodes.iter().filter(|node| node.cell.is_some());
            for (cell, node) in self.cells_mut(row).iter_mut().zip(nodes) {
                *cell = Cell::new(node);
            }
        }
    }

    /// Writes a node that is in its row. `lane` is the unit's.
    #[inline(always)]
    pub fn write(
        &mut self,
        (row, lane): (u32, BlockLane),
        (unit, node): (&UnitLayout, &NodeLayout),
        (fields, mode): (&[u32], WriteMode),
        (log, now): (&mut RowLog, Tick),
    ) {
        let mut words = self.words_mut(row);
        if !lane.is_somewhere() || usize::from(node.bit) >= unit.updated_nodes {
            store_node(&mut words, (unit, node), (fields, mode));
            return;
        }
        if !is_change(words, (unit, node), (fields, mode)) {
            return;
        }
        if !unit.is_large && words[LAST_CHANGE] != now.stamp() {
            log.wakes.push(Wake { lane, saved_at: log.saved.len() as u32 });
            log.saved.extend_from_slice(&words[..unit.state_words()]);
        }
        if unit.is_large || node.locates && unit.index > 0 {
            log.changes.push((lane, node.place()));
        }
        write_node(&mut words, (unit, node), (fields, mode), now);
    }
}
