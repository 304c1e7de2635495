//! The server's objects. Each has a slot, and each of its units has a row and a lane.
//!
//! While a unit changes, its state is in the columns of its lane's chunk. While it rests, it is in
//! its row.

mod cell;
mod difference;
mod drafts;
mod journal;
mod locator;
mod matching;
#[cfg_attr(not(feature = "schema-file"), allow(dead_code, reason = "the feature opens mirrors"))]
mod mirrored;
mod page;
mod staging;
mod state;
mod unit;
mod writes;

use std::collections::VecDeque;
use std::ops::Range;

pub(crate) use self::cell::Cell;
pub(crate) use self::drafts::{DraftId, Drafts};
pub(crate) use self::journal::Journal;
pub(crate) use self::locator::Locator;
pub(crate) use self::page::RowLog;
use self::page::{PAGE_ROWS, Page};
pub use self::staging::Writer;
pub(crate) use self::staging::{Lifecycle, Staging};
pub(crate) use self::state::{LAST_CHANGE, STAMPS, State, WriteMode, awaits_clock, write_node};
pub(crate) use self::unit::Unit;
use super::{BlockLane, Grid, Ring, SHARDS_PER_KIND, ShardContext, ShardSet, Shards};
use crate::cache::prefetch;
use crate::error::Error;
use crate::ids::{ObjectId, Slot, Tick};
use crate::schema::{Layout, NodeLayout, Schema, SyncData};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Free,
    /// Being filled in. No player knows of it.
    Deferred,
    Live,
    /// Gone for the game, but kept until its last calls have run.
    Lingering,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotEntry {
    generation: u32,
    /// The same in every table of the type.
    pub row: u32,
    /// The lane of its leading unit, which most writes need.
    leading: BlockLane,
    pub type_index: u16,
    pub life: Life,
    /// Whether a player has authority over its client-writable units.
    pub is_granted: bool,
}

#[derive(Default)]
struct Rows {
    count: u32,
    free: Vec<u32>,
}

#[derive(Clone, Default)]
struct Table {
    /// The numbers of its pages.
    pages: Vec<u32>,
    /// By row, unless the table's units lead.
    lanes: Vec<BlockLane>,
}

/// What stays the same all through a tick.
struct Setting {
    schema: Schema,
    grid: Grid,
    /// By table.
    locators: Vec<Option<Locator>>,
    history_ticks: u32,
    /// The tick that writes are stamped with: the next one to be sent.
    tick: Tick,
    ring: Ring,
    tolerance: f32,
}

impl Setting {
    #[inline(always)]
    fn context(&self) -> ShardContext<'_> {
        let Self { schema, grid, locators, tick, ring, tolerance, .. } = self;
        let (now, ring, tolerance) = (*tick, *ring, *tolerance);
        ShardContext { layout: schema.layout(), grid, locators, tolerance, now, ring }
    }
}

pub(crate) struct Store {
    setting: Setting,
    max_objects: usize,
    slots: Vec<SlotEntry>,
    free_slots: Vec<Slot>,
    /// Free slots that are not to be used before their tick, unless there is no other.
    shelved: VecDeque<(Tick, Slot)>,
    /// That of the first object in each slot.
    first_generation: u32,
    is_mirror: bool,
    live_count: usize,
    /// By type.
    rows: Vec<Rows>,
    tables: Vec<Table>,
    pages: Vec<Page>,
    /// For each stretch of pages that one thread writes, and which of them are not empty.
    logs: Vec<RowLog>,
    logged: ShardSet,
    shards: Shards,
}

impl Store {
    pub fn new(
        schema: Schema,
        grid: Grid,
        tick: Tick,
        history_ticks: u32,
        max_objects: usize,
    ) -> Self {
        let Layout { types, tables, .. } = schema.layout();
        Self {
            max_objects,
            slots: Vec::new(),
            free_slots: Vec::new(),
            shelved: VecDeque::new(),
            first_generation: 1,
            is_mirror: false,
            live_count: 0,
            rows: types.iter().map(|_| Rows::default()).collect(),
            tables: vec![Table::default(); tables.len()],
            pages: Vec::new(),
            logs: (0..SHARDS_PER_KIND).map(|_| RowLog::default()).collect(),
            logged: ShardSet::default(),
            shards: Shards::default(),
            setting: Setting {
                locators: tables.iter().map(|unit| Locator::new(unit, grid.plane)).collect(),
                schema,
                grid,
                history_ticks,
                tick,
                ring: Ring::new(history_ticks, tick),
                tolerance: f32::INFINITY,
            },
        }
    }

    pub fn schema(&self) -> &Schema {
        &self.setting.schema
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        self.setting.schema.layout()
    }

    /// The tick that writes are stamped with: the next one to be sent.
    #[inline]
    pub fn tick(&self) -> Tick {
        self.setting.tick
    }

    #[inline]
    pub fn history_ticks(&self) -> u32 {
        self.setting.history_ticks
    }

    #[inline]
    pub fn ring(&self) -> Ring {
        self.setting.ring
    }

    pub fn live_count(&self) -> usize {
        self.live_count
    }

    #[inline]
    pub fn shards(&self) -> &Shards {
        &self.shards
    }

    #[inline]
    pub(super) fn shards_mut(&mut self) -> &mut Shards {
        &mut self.shards
    }

    /// The shards, and what they read while they change.
    pub(super) fn shards_in_context(&mut self) -> (&mut Shards, ShardContext<'_>) {
        (&mut self.shards, self.setting.context())
    }

    /// Brings the blocks' positions to within `tolerance` of the true ones, on each axis.
    pub(super) fn track_positions(&mut self, tolerance: f32) {
        if tolerance < std::mem::replace(&mut self.setting.tolerance, tolerance) {
            self.shards.forget_positions();
        }
        self.shards.track_positions(&self.setting.context());
    }

    /// Forgets what happened in the tick that was just sent, and begins the next.
    pub(super) fn end_tick(&mut self) {
        let setting = &mut self.setting;
        self.shards.end_tick(setting.schema.layout(), setting.tick);
        setting.tick.0 += 1;
        setting.ring = Ring::new(setting.history_ticks, setting.tick);
        while let Some((_, slot)) = self.shelved.pop_front_if(|own| own.0 <= setting.tick) {
            self.free_slots.push(slot);
        }
    }

    /// Makes a deferred object with default values.
    pub fn insert(&mut self, type_index: u16) -> Result<ObjectId, Error> {
        let is_full = self.slots.len() >= self.max_objects;
        let shelved = || self.shelved.pop_front_if(|_| is_full).map(|own| own.1);
        let (slot, generation) = match self.free_slots.pop().or_else(shelved) {
            Some(slot) => (slot, self.slot(slot).generation + 1),
            None => {
                Error::check_limit(
                    "objects on the server",
                    self.slots.len() + 1,
                    self.max_objects,
                )?;
                (Slot(self.slots.len() as u32), self.first_generation)
            }
        };
        let object = ObjectId::new(slot, generation);
        self.occupy(object, type_index);
        Ok(object)
    }

    /// The slot is free, or the first past the end.
    #[inline]
    fn occupy(&mut self, object: ObjectId, type_index: u16) {
        let (slot, generation) = (object.slot(), object.generation());
        let rows = &mut self.rows[usize::from(type_index)];
        let row = rows.free.pop().unwrap_or(rows.count);
        rows.count = rows.count.max(row + 1);
        let layout = self.setting.schema.layout();
        for index in layout.object_type(type_index).tables.clone() {
            let (table, unit) = (&mut self.tables[usize::from(index)], layout.table(index));
            if table.pages.len() <= row as usize / PAGE_ROWS {
                table.pages.push(self.pages.len() as u32);
                self.pages.push(Page::new(unit));
            }
            if unit.index > 0 {
                table.lanes.resize(rows.count as usize, BlockLane::NOWHERE);
            }
            let page = table.pages[row as usize / PAGE_ROWS] as usize;
            self.pages[page].reset(row, unit, self.setting.tick);
        }
        let (leading, life) = (BlockLane::NOWHERE, Life::Deferred);
        let entry = SlotEntry { generation, row, leading, type_index, life, is_granted: false };
        match self.slots.get_mut(slot.index()) {
            Some(vacant) => *vacant = entry,
            None => self.slots.push(entry),
        }
        self.live_count += 1;
    }

    /// Keeps the slot that was just freed from being used before `until`.
    pub(super) fn shelve(&mut self, slot: Slot, until: Tick) {
        let freed = self.free_slots.pop_if(|last| *last == slot);
        self.shelved.extend(freed.map(|slot| (until, slot)));
    }

    pub(super) fn highest_generation(&self) -> u32 {
        self.slots.iter().map(|slot| slot.generation).fold(self.first_generation, u32::max)
    }

    /// Whether the slot's object is spawned, and not despawned.
    #[inline]
    pub fn is_live(&self, slot: Slot) -> bool {
        self.slot(slot).life == Life::Live
    }

    pub fn set_life(&mut self, slot: Slot, life: Life) {
        let entry = &mut self.slots[slot.index()];
        let counts = |life| usize::from(matches!(life, Life::Deferred | Life::Live));
        self.live_count = self.live_count + counts(life) - counts(entry.life);
        entry.life = life;
    }

    pub fn set_granted(&mut self, slot: Slot, is_granted: bool) {
        self.slots[slot.index()].is_granted = is_granted;
    }

    pub fn remove(&mut self, slot: Slot) {
        self.set_life(slot, Life::Free);
        let SlotEntry { generation, row, type_index, .. } = self.slots[slot.index()];
        for table in self.tables_of(slot) {
            self.page_mut(table, row).cells_mut(row).fill(Cell::default());
            self.set_lane(slot, table, BlockLane::NOWHERE);
        }
        self.rows[usize::from(type_index)].free.push(row);
        // A slot that has used up its generations is retired, so that no id is given out twice.
        if generation < u32::MAX && !self.is_mirror {
            self.free_slots.push(slot);
        }
    }

    #[inline]
    pub fn slot(&self, slot: Slot) -> SlotEntry {
        self.slots[slot.index()]
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, slot: Slot) {
        self.slots.get(slot.index()).into_iter().for_each(prefetch);
    }

    /// The id of the slot's present or last object.
    #[inline]
    pub fn id_at(&self, slot: Slot) -> ObjectId {
        ObjectId::new(slot, self.slot(slot).generation)
    }

    /// The slot of an object that players may still have.
    #[inline]
    pub fn find_kept(&self, object: ObjectId) -> Option<SlotEntry> {
        let slot = self.slots.get(object.slot().index())?;
        (slot.generation == object.generation() && slot.life != Life::Free).then_some(*slot)
    }

    /// The slot of an object that exists for the game.
    #[inline]
    pub fn find(&self, object: ObjectId) -> Result<SlotEntry, Error> {
        match self.find_kept(object) {
            Some(slot) if slot.life != Life::Lingering => Ok(slot),
            _ => Err(Error::NoSuchObject(object)),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let exists = |slot: &Slot| matches!(self.slot(*slot).life, Life::Deferred | Life::Live);
        (0..self.slots.len() as u32).map(Slot).filter(exists).map(|slot| self.id_at(slot))
    }

    #[inline]
    pub fn tables_of(&self, slot: Slot) -> Range<u16> {
        self.layout().object_type(self.slot(slot).type_index).tables.clone()
    }

    /// The lane of the unit of this table.
    #[inline(always)]
    fn lane_in(&self, entry: SlotEntry, table: u16) -> BlockLane {
        *self.tables[usize::from(table)].lanes.get(entry.row as usize).unwrap_or(&entry.leading)
    }

    /// The lane of one unit of the slot's object.
    #[inline]
    pub fn lane(&self, slot: Slot, unit: u8) -> BlockLane {
        match unit {
            0 => self.leading_lane(slot),
            _ => self.lane_in(self.slot(slot), self.tables_of(slot).start + u16::from(unit)),
        }
    }

    #[inline]
    pub fn leading_lane(&self, slot: Slot) -> BlockLane {
        self.slot(slot).leading
    }

    /// The lane of each unit of the slot's object, the leading one first.
    #[inline]
    pub fn lanes(&self, slot: Slot) -> impl Iterator<Item = BlockLane> {
        self.tables_of(slot).map(move |table| self.lane_in(self.slot(slot), table))
    }

    #[inline]
    pub(super) fn set_lane(&mut self, slot: Slot, table: u16, lane: BlockLane) {
        let entry = &mut self.slots[slot.index()];
        let own = self.tables[usize::from(table)].lanes.get_mut(entry.row as usize);
        *own.unwrap_or(&mut entry.leading) = lane;
    }

    #[inline(always)]
    fn page_number(&self, table: u16, row: u32) -> usize {
        self.tables[usize::from(table)].pages[row as usize / PAGE_ROWS] as usize
    }

    #[inline]
    fn page_mut(&mut self, table: u16, row: u32) -> &mut Page {
        let page = self.page_number(table, row);
        &mut self.pages[page]
    }

    #[inline]
    pub fn prefetch_row(&self, table: u16, row: u32) {
        self.pages[self.page_number(table, row)].prefetch(row);
    }

    /// The unit of this table of the slot's object.
    #[inline(always)]
    pub fn unit(&self, slot: Slot, table: u16) -> Unit<'_> {
        let entry = self.slot(slot);
        let at = self.lane_in(entry, table);
        Unit {
            layout: self.layout().table(table),
            page: &self.pages[self.page_number(table, entry.row)],
            row: entry.row,
            lane: at.is_active().then(|| self.shards[at.block()].chunk_of(at.lane())),
        }
    }

    /// Each unit of the slot's object, the leading one first.
    #[inline]
    pub fn units(&self, slot: Slot) -> impl Iterator<Item = Unit<'_>> {
        self.tables_of(slot).map(move |table| self.unit(slot, table))
    }

    /// The object's position on the grid's plane, if its type has one.
    #[inline]
    pub fn position(&self, slot: Slot) -> Option<[f64; 2]> {
        let table = self.layout().object_type(self.slot(slot).type_index).locator?.table;
        let unit = self.unit(slot, table);
        Some(self.setting.locators[usize::from(table)].as_ref()?.position(|at| unit.word(at)))
    }

    pub fn read<T: SyncData>(&self, slot: Slot, node: &NodeLayout) -> Option<T> {
        let unit = self.unit(slot, node.table);
        node.set.read(&node.set.fields, &unit.words(node.words()), unit.long(node))
    }
}
