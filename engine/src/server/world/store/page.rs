//! A run of rows of one table, with the history of those that changed recently.

use super::cell::Cell;
use super::pen::Touch;
use crate::cache::{copy_words, prefetch_span};
use crate::ids::{Address, Tick};
use crate::schema::{NodeLayout, NodeMask, OVERREAD_WORDS, UnitLayout};

pub(super) const PAGE_ROWS: usize = 4096;

// A row starts with these words. A change stamp for each updated node follows, then the values.
pub(super) const ADDRESS: usize = 0;
/// Which record of the history is the row's.
pub(super) const RECORD: usize = 1;
pub(super) const LAST_CHANGE: usize = 2;
/// Bit i: the unit changed i ticks before its last change. Valid only with a record.
pub(super) const CHANGES: usize = 3;
pub(super) const STAMPS: usize = 4;

pub(super) const NO_RECORD: u32 = u32::MAX;
/// Each page lets go of old history at least this often, in ticks.
const SWEEP_PERIOD: u64 = 1024;

/// A page, and a row within it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowPlace(u32);

impl RowPlace {
    pub(super) fn new(page: usize, row: u32) -> Self {
        Self((page * PAGE_ROWS + row as usize % PAGE_ROWS) as u32)
    }

    /// The page's number, and a row that the page takes for this one.
    #[inline(always)]
    pub(super) fn parts(self) -> (usize, u32) {
        (self.0 as usize / PAGE_ROWS, self.0)
    }
}

pub(super) struct Page {
    pub table: u16,
    pub stride: usize,
    pub values_at: usize,
    pub updated_words: usize,
    /// Zero for a large unit, which is never sent as a delta.
    pub history_ticks: usize,
    cells_per_row: usize,
    pub words: Vec<u32>,
    cells: Vec<Cell>,
    /// For each tick modulo the history's length, and each record: the values before that tick's
    /// change. What one tick writes, or one baseline reads, lies together.
    pub history: Vec<u32>,
    /// The words of one tick of the history.
    pub plane_words: usize,
    /// The row of each record.
    record_rows: Vec<u32>,
    free_records: Vec<u32>,
    swept: Tick,
    /// The lanes of the writes that need no [`Touch`]: most of them.
    pub dirtied: Vec<Address>,
    pub touches: Vec<Touch>,
}

impl Page {
    pub fn new(table: u16, unit: &UnitLayout, history_ticks: u32) -> Self {
        let values_at = STAMPS + unit.updated_nodes;
        Self {
            table,
            stride: values_at + unit.specs.len(),
            values_at,
            updated_words: unit.updated_words,
            history_ticks: if unit.is_large { 0 } else { history_ticks as usize },
            cells_per_row: unit.cells,
            words: vec![0; OVERREAD_WORDS],
            cells: Vec::new(),
            history: Vec::new(),
            plane_words: 0,
            record_rows: Vec::new(),
            free_records: Vec::new(),
            swept: Tick(0),
            dirtied: Vec::new(),
            touches: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn start(&self, row: u32) -> usize {
        row as usize % PAGE_ROWS * self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> Row<'_> {
        Row { page: self, words: &self.words[self.start(row)..], row }
    }

    #[inline(always)]
    pub fn prefetch_row(&self, row: u32) {
        prefetch_span(&self.words, self.start(row), self.stride);
    }

    fn cells_mut(&mut self, row: u32) -> &mut [Cell] {
        &mut self.cells[row as usize % PAGE_ROWS * self.cells_per_row..][..self.cells_per_row]
    }

    pub fn cell_mut(&mut self, row: u32, cell: usize) -> &mut Cell {
        &mut self.cells_mut(row)[cell]
    }

    /// Gives a vacant row, or the first one past the end, its defaults.
    pub fn reset(&mut self, row: u32, unit: &UnitLayout, tick: Tick) {
        let start = self.start(row);
        if start + OVERREAD_WORDS == self.words.len() {
            if self.words.len() + self.stride > self.words.capacity() {
                // A table that has filled one page is likely to fill the next.
                let is_first = (row as usize) < PAGE_ROWS;
                self.words.reserve_exact(if is_first {
                    start.max(self.stride)
                } else {
                    PAGE_ROWS * self.stride
                });
            }
            self.words.resize(start + self.stride + OVERREAD_WORDS, 0);
            self.cells.resize(self.cells.len() + self.cells_per_row, Cell::default());
        }
        let words = &mut self.words[start..][..self.stride];
        words[LAST_CHANGE..self.values_at].fill(tick.stamp());
        (words[ADDRESS], words[RECORD]) = (Address::NOWHERE.0, NO_RECORD);
        copy_words(&mut words[self.values_at..], &unit.defaults);
        if self.cells_per_row > 0 {
            let nodes = unit.nodes.iter().filter(|node| node.cell.is_some());
            self.cells_mut(row)
                .iter_mut()
                .zip(nodes)
                .for_each(|(cell, node)| *cell = Cell::new(node.shape));
        }
    }

    pub fn fill(&mut self, row: u32, words: &[u32], cells: &[Cell]) {
        let start = self.start(row) + self.values_at;
        self.words[start..][..words.len()].copy_from_slice(words);
        self.cells_mut(row).clone_from_slice(cells);
    }

    pub fn vacate(&mut self, row: u32) {
        self.release_record(row);
        self.set_address(row, Address::NOWHERE);
        self.cells_mut(row).fill(Cell::default());
    }

    pub fn set_address(&mut self, row: u32, address: Address) {
        let start = self.start(row);
        self.words[start + ADDRESS] = address.0;
    }

    pub fn stamp_clock(&mut self, row: u32, node: &NodeLayout, millis: u32) {
        let start = self.start(row) + self.values_at + node.start;
        node.smoothing
            .into_iter()
            .for_each(|smoothing| self.words[start + smoothing.clock] = millis);
    }

    #[inline(always)]
    pub fn history_at(&self, record: u32, stamp: u32) -> usize {
        let plane = stamp as usize & self.history_ticks.wrapping_sub(1);
        plane * self.plane_words + record as usize * self.updated_words
    }

    #[cold]
    pub fn claim_record(&mut self, row: u32, tick: Tick) -> u32 {
        if self.free_records.is_empty() && tick.since(self.swept) >= self.history_ticks as u64 / 2 {
            self.sweep(tick);
        }
        if self.free_records.is_empty() {
            self.add_records();
        }
        let record = self.free_records.pop().expect("there is a record for every row");
        self.record_rows[record as usize] = row;
        record
    }

    /// Leaves room to spare, so that the ups and downs of a steady world allocate nothing.
    fn add_records(&mut self) {
        let before = self.record_rows.len();
        let records = (before + before / 2 + 32).min(PAGE_ROWS);
        let plane_words = records * self.updated_words;
        let mut history = vec![0; plane_words * self.history_ticks + OVERREAD_WORDS];
        for plane in 0..self.history_ticks {
            let saved = self.history.get(plane * self.plane_words..).unwrap_or_default();
            history[plane * plane_words..][..self.plane_words]
                .copy_from_slice(&saved[..self.plane_words]);
        }
        (self.history, self.plane_words) = (history, plane_words);
        self.record_rows.resize(records, NO_RECORD);
        self.free_records.reserve_exact(records);
        self.free_records.extend((before as u32..records as u32).rev());
        self.dirtied.reserve(records * 2);
        self.touches.reserve(records);
    }

    fn release_record(&mut self, row: u32) {
        let start = self.start(row);
        let record = std::mem::replace(&mut self.words[start + RECORD], NO_RECORD);
        if record != NO_RECORD {
            self.record_rows[record as usize] = NO_RECORD;
            self.free_records.push(record);
        }
    }

    /// Frees the records that no delta can reach any more.
    fn sweep(&mut self, tick: Tick) {
        self.swept = tick;
        for record in 0..self.record_rows.len() {
            let row = self.record_rows[record];
            if row != NO_RECORD
                && tick.since(self.row(row).last_change(tick)) >= self.history_ticks as u64
            {
                self.release_record(row);
            }
        }
    }

    /// Called in each tick. `phase` keeps the pages from sweeping together.
    pub fn age(&mut self, tick: Tick, phase: usize) {
        if (tick.0 + phase as u64).is_multiple_of(SWEEP_PERIOD) {
            self.sweep(tick);
            if self.free_records.len() == self.record_rows.len() {
                (self.history, self.plane_words, self.record_rows, self.free_records) =
                    Default::default();
            }
        }
    }
}

/// One unit of one object.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    page: &'a Page,
    words: &'a [u32],
    row: u32,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.words[ADDRESS])
    }

    #[inline(always)]
    pub fn values(self) -> &'a [u32] {
        &self.words[self.page.values_at..self.page.stride]
    }

    /// The values, and [`OVERREAD_WORDS`] more of no meaning.
    #[inline(always)]
    pub fn padded_values(self) -> &'a [u32] {
        &self.words[self.page.values_at..]
    }

    pub fn cells(self) -> &'a [Cell] {
        &self.page.cells[self.row as usize % PAGE_ROWS * self.page.cells_per_row..]
            [..self.page.cells_per_row]
    }

    /// The bytes of the node's long field, if it has one.
    #[inline]
    pub fn long(self, node: &NodeLayout) -> &'a [u8] {
        match node.cell.map(|cell| &self.cells()[cell]) {
            Some(Cell::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    #[inline(always)]
    pub fn last_change(self, now: Tick) -> Tick {
        now.widen(self.words[LAST_CHANGE])
    }

    #[inline(always)]
    pub fn table(self) -> u16 {
        self.page.table
    }

    /// The nodes that changed in the `ticks` ticks up to `now`.
    #[inline(always)]
    pub fn changed_within(self, now: Tick, ticks: u64) -> NodeMask {
        let has_changed =
            |stamp: u32| NodeMask::from(u64::from(now.stamp().wrapping_sub(stamp)) < ticks);
        match self.words[STAMPS..self.page.values_at] {
            [only] => has_changed(only),
            [first, second] => has_changed(first) | has_changed(second) << 1,
            ref stamps => stamps.iter().rfold(0, |nodes, &stamp| nodes << 1 | has_changed(stamp)),
        }
    }

    /// The updated words as they were `age` ticks before `now`, which is within the history, and
    /// [`OVERREAD_WORDS`] more of no meaning. They are asked for, and not read.
    #[inline(always)]
    pub fn fetch_values_before(self, now: Tick, age: u32) -> &'a [u32] {
        let head: &[u32; STAMPS] = self.words.first_chunk().expect("a row has a head");
        let (record, last) = (head[RECORD], head[LAST_CHANGE]);
        let rest = now.stamp().wrapping_sub(last);
        if record == NO_RECORD || rest >= age {
            return self.padded_values();
        }
        // How far before the last change the first one after the base was. Most units that change
        // do so in every tick.
        let mut back = age - rest - 1;
        if head[CHANGES] >> back & 1 == 0 {
            std::hint::cold_path();
            back = (head[CHANGES] & ((1 << back) - 1) | 1).ilog2();
        }
        let saved = &self.page.history[self.page.history_at(record, last.wrapping_sub(back))..];
        prefetch_span(saved, 0, self.page.updated_words);
        saved
    }

    #[inline(always)]
    pub fn prefetch(self) {
        prefetch_span(self.words, 0, self.page.stride);
    }
}
