//! A run of rows of one table, with the history of those that changed recently.

use super::cell::Cell;
use crate::cache::{copy_words, prefetch_ends};
use crate::ids::{Address, Tick};
use crate::schema::{Audience, Modes, NodeLayout, NodeMask, Smoothing, UnitLayout, WINDOW_WORDS};

pub(super) const PAGE_ROWS: usize = 4096;

// A row starts with these words. A change stamp for each updated node follows, then the values.
const ADDRESS: usize = 0;
/// Which record of the history is the row's.
const RECORD: usize = 1;
const LAST_CHANGE: usize = 2;
/// Bit i: the unit changed i ticks before its last change. Valid only with a record.
const CHANGES: usize = 3;
const STAMPS: usize = 4;

const NO_RECORD: u32 = u32::MAX;
/// Each page lets go of old history at least this often, in ticks.
const SWEEP_PERIOD: u64 = 1024;

/// Which writes of a position the interest grid hears of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracking {
    Off,
    Every,
    /// Those that change one of these two words of the node above its shift.
    Coarse {
        words: [u16; 2],
        shifts: [u8; 2],
    },
}

/// How a write differs from a plain one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Change {
    /// It counts as a change even if the words are equal.
    pub is_forced: bool,
    /// Nothing is blended across it.
    pub is_cut: bool,
    /// The words include the hidden ones, as a player set them or as they were before.
    pub is_verbatim: bool,
}

/// One write that changed a node which updates carry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub address: Address,
    /// For the unit's first change after a rest: the stamp of the change before it.
    pub rested_since: Option<u32>,
    pub audience: Audience,
    pub is_critical: bool,
    pub has_moved: bool,
    /// The node's bit, if it waits for the time of the tick.
    pub clock: Option<u8>,
}

pub(super) struct Page {
    pub table: u16,
    stride: usize,
    values_at: usize,
    updated_words: usize,
    /// Zero for a large unit, which is never sent as a delta.
    history_ticks: usize,
    cells_per_row: usize,
    words: Vec<u32>,
    cells: Vec<Cell>,
    /// For each tick modulo the history's length, and each record: the values before that tick's
    /// change. What one tick writes, or one baseline reads, lies together.
    history: Vec<Vec<u32>>,
    /// The row of each record.
    record_rows: Vec<u32>,
    free_records: Vec<u32>,
    swept: Tick,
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
            words: vec![0; WINDOW_WORDS],
            cells: Vec::new(),
            history: Vec::new(),
            record_rows: Vec::new(),
            free_records: Vec::new(),
            swept: Tick(0),
            touches: Vec::new(),
        }
    }

    #[inline(always)]
    fn start(&self, row: u32) -> usize {
        row as usize % PAGE_ROWS * self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> Row<'_> {
        Row { page: self, words: &self.words[self.start(row)..][..self.stride + WINDOW_WORDS], row }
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
        if start + WINDOW_WORDS == self.words.len() {
            self.words.reserve_exact(if self.words.len() + self.stride > self.words.capacity() {
                start.max(self.stride)
            } else {
                0
            });
            self.words.resize(start + self.stride + WINDOW_WORDS, 0);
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

    /// Like [`Self::write`], and takes `long` if the node has a long field.
    #[inline]
    pub fn write_with_long(
        &mut self,
        row: u32,
        node: &NodeLayout,
        (fields, long): (&[u32], &mut Vec<u8>),
        context: (Tick, Tracking),
        mut change: Change,
    ) {
        if let Some(Cell::Bytes(bytes)) = node.cell.map(|cell| self.cell_mut(row, cell)) {
            change.is_forced |= bytes != long;
            *bytes = std::mem::take(long);
        }
        self.write(row, node, fields, context, change);
    }

    /// Stores the words of a node's fields, and records the change if it is one.
    #[inline(always)]
    pub fn write(
        &mut self,
        row: u32,
        node: &NodeLayout,
        fields: &[u32],
        (tick, tracking): (Tick, Tracking),
        change: Change,
    ) {
        let start = self.start(row);
        let node_at = start + self.values_at + node.start;
        let old = &self.words[node_at..][..fields.len()];
        let differs = old.iter().zip(fields).fold(0, |bits, (old, new)| bits | (old ^ new)) != 0;
        if !(differs
            || change.is_forced
            || change.is_cut
            || node.counter.is_some() && !change.is_verbatim)
        {
            return;
        }
        let address = Address(self.words[start + ADDRESS]);
        if address != Address::NOWHERE && node.modes.contains(Modes::UPDATE) {
            let has_moved = node.locates
                && match tracking {
                    Tracking::Off => false,
                    Tracking::Every => true,
                    Tracking::Coarse { words: [x, y], shifts } => {
                        let crossed = |word: u16, shift: u8| {
                            (old[usize::from(word)] ^ fields[usize::from(word)]) >> shift
                        };
                        crossed(x, shifts[0]) | crossed(y, shifts[1]) != 0
                    }
                };
            let rested_since = self.begin_change(row, tick);
            self.words[start + STAMPS + usize::from(node.bit)] = tick.stamp();
            let clock = (node.smoothing.is_some() && !change.is_verbatim).then_some(node.bit);
            let is_critical = node.modes.contains(Modes::CRITICAL);
            self.touches.push(Touch {
                address,
                rested_since,
                audience: node.audience,
                is_critical,
                has_moved,
                clock,
            });
        }
        let words = &mut self.words[node_at..][..node.len];
        copy_words(&mut words[..fields.len()], fields);
        if let Some(counter) = node.counter.filter(|_| !change.is_verbatim) {
            words[counter] = (words[counter] as u16).wrapping_add(1).into();
        }
        if let Some(Smoothing { cut, .. }) = node.smoothing {
            words[cut] = (words[cut] + u32::from(change.is_cut)) & Smoothing::MAX_CUT;
        }
    }

    /// Saves the values before the unit's first change in this tick. Returns the stamp of its last
    /// change if it has rested since.
    #[inline(always)]
    fn begin_change(&mut self, row: u32, tick: Tick) -> Option<u32> {
        let start = self.start(row);
        let last = std::mem::replace(&mut self.words[start + LAST_CHANGE], tick.stamp());
        let rest = tick.stamp().wrapping_sub(last);
        if self.history_ticks == 0 {
            return None;
        }
        if self.words[start + RECORD] == NO_RECORD {
            self.words[start + RECORD] = self.claim_record(row, tick);
            self.words[start + CHANGES] = 0;
        } else if rest == 0 {
            return None;
        }
        let (plane, saved) = self.history_at(self.words[start + RECORD], tick.stamp());
        let words = &mut self.words[start..][..self.stride];
        words[CHANGES] = words[CHANGES].unbounded_shl(rest) | 1;
        copy_words(
            &mut self.history[plane][saved..][..self.updated_words],
            &words[self.values_at..][..self.updated_words],
        );
        (rest > 1).then_some(last)
    }

    #[inline(always)]
    fn history_at(&self, record: u32, stamp: u32) -> (usize, usize) {
        (stamp as usize & self.history_ticks.wrapping_sub(1), record as usize * self.updated_words)
    }

    #[cold]
    fn claim_record(&mut self, row: u32, tick: Tick) -> u32 {
        if self.free_records.is_empty() && tick.since(self.swept) >= self.history_ticks as u64 / 2 {
            self.sweep(tick);
        }
        if self.free_records.is_empty() {
            // Room to spare, so that the ups and downs of a steady world allocate nothing.
            let before = self.record_rows.len();
            let records = (before + before / 2 + 32).min(PAGE_ROWS);
            self.history.resize(self.history_ticks, Vec::new());
            for plane in &mut self.history {
                let words = records * self.updated_words + WINDOW_WORDS;
                plane.reserve_exact(words - plane.len());
                plane.resize(words, 0);
            }
            self.record_rows.resize(records, NO_RECORD);
            self.free_records.reserve_exact(records);
            self.free_records.extend((before as u32..records as u32).rev());
            self.touches.reserve(records * 2);
        }
        let record = self.free_records.pop().expect("there is a record for every row");
        self.record_rows[record as usize] = row;
        record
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
                (self.history, self.record_rows, self.free_records) = Default::default();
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

    /// The values, and [`WINDOW_WORDS`] more of no meaning.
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

    /// By node: the stamp of its last change.
    #[inline(always)]
    pub fn stamps(self) -> &'a [u32] {
        &self.words[STAMPS..self.page.values_at]
    }

    /// The nodes that changed in the `ticks` ticks up to `now`.
    #[inline(always)]
    pub fn changed_within(self, now: Tick, ticks: u64) -> NodeMask {
        let stamps = self.stamps().iter();
        stamps.rfold(0, |nodes, &stamp| {
            nodes << 1 | NodeMask::from(u64::from(now.stamp().wrapping_sub(stamp)) < ticks)
        })
    }

    /// The updated words as they were `age` ticks before `now`, which is within the history, and
    /// [`WINDOW_WORDS`] more of no meaning.
    #[inline(always)]
    pub fn values_before(self, now: Tick, age: u32) -> &'a [u32] {
        let (record, last) = (self.words[RECORD], self.words[LAST_CHANGE]);
        let (rest, length) =
            (now.stamp().wrapping_sub(last), self.page.updated_words + WINDOW_WORDS);
        if record == NO_RECORD || rest >= age {
            return &self.padded_values()[..length];
        }
        let span = age - rest;
        let since_base = self.words[CHANGES] & (u32::MAX >> (u32::BITS - span));
        // Most units that change do so in every tick.
        let back = if since_base >> (span - 1) == 1 { span - 1 } else { (since_base | 1).ilog2() };
        let (plane, at) = self.page.history_at(record, last.wrapping_sub(back));
        &self.page.history[plane][at..][..length]
    }

    #[inline(always)]
    pub fn prefetch(self) {
        prefetch_ends(&self.words[..self.page.stride]);
    }

    /// Asks for where a change in this tick will save the values. It reads the row.
    #[inline(always)]
    pub fn prefetch_history(self, now: Tick) {
        let (plane, at) = self.page.history_at(self.words[RECORD], now.stamp());
        let saved = self
            .page
            .history
            .get(plane)
            .and_then(|plane| plane.get(at..at + self.page.updated_words));
        saved.into_iter().for_each(prefetch_ends);
    }
}
