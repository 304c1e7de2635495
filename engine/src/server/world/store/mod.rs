//! The server's objects: slots, and one table of quantized columns for each unit of each type.

mod cell;
mod page;
mod pen;
mod staging;

use std::ops::Range;

pub(crate) use cell::{Cell, Elements};
use page::{PAGE_ROWS, Page};
pub(crate) use page::{Row, RowPlace};
use pen::Pen;
pub(crate) use pen::{Change, Touch, Tracking};
pub(crate) use staging::Staging;
pub use staging::Writer;

use crate::cache::{prefetch, prefetch_all};
use crate::error::Error;
use crate::ids::{Address, ObjectId, Tick};
use crate::schema::{
    FieldReader, FieldWriter, Key, Layout, Modes, NodeLayout, Schema, Shape, SyncData,
};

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
pub(crate) struct Slot {
    generation: u32,
    /// The same in every table of the type.
    pub row: u32,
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

pub(crate) struct Store {
    schema: Schema,
    /// The tick that writes are stamped with: the next one to be sent.
    pub tick: Tick,
    history_ticks: u32,
    max_objects: usize,
    slots: Vec<Slot>,
    free_slots: Vec<u32>,
    /// By type.
    rows: Vec<Rows>,
    /// By table: the numbers of its pages.
    tables: Vec<Vec<u32>>,
    pages: Vec<Page>,
    /// By table.
    pub tracking: Vec<Tracking>,
    pub live_count: usize,
}

impl Store {
    pub fn new(schema: Schema, tick: Tick, history_ticks: u32, max_objects: usize) -> Self {
        let Layout { types, tables, .. } = schema.layout();
        Self {
            tick,
            history_ticks,
            max_objects,
            slots: Vec::new(),
            free_slots: Vec::new(),
            rows: types.iter().map(|_| Rows::default()).collect(),
            tables: vec![Vec::new(); tables.len()],
            pages: Vec::new(),
            tracking: vec![Tracking::Off; tables.len()],
            live_count: 0,
            schema,
        }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        self.schema.layout()
    }

    pub fn history_ticks(&self) -> u32 {
        self.history_ticks
    }

    /// Makes a deferred object with default values.
    pub fn insert(&mut self, type_index: u16) -> Result<ObjectId, Error> {
        let slot = match self.free_slots.pop() {
            Some(slot) => slot,
            None => {
                Error::check_limit(
                    "objects on the server",
                    self.slots.len() + 1,
                    self.max_objects,
                )?;
                self.slots.push(Slot {
                    generation: 0,
                    row: 0,
                    type_index,
                    life: Life::Free,
                    is_granted: false,
                });
                self.slots.len() as u32 - 1
            }
        };
        let rows = &mut self.rows[usize::from(type_index)];
        let row = rows.free.pop().unwrap_or(rows.count);
        rows.count = rows.count.max(row + 1);
        let layout = self.schema.layout();
        for table in layout.object_type(type_index).tables.clone() {
            let pages = &mut self.tables[usize::from(table)];
            if pages.len() <= row as usize / PAGE_ROWS {
                pages.push(self.pages.len() as u32);
                self.pages.push(Page::new(table, layout.table(table), self.history_ticks));
            }
            let page = pages[row as usize / PAGE_ROWS] as usize;
            self.pages[page].reset(row, layout.table(table), self.tick);
        }
        let entry = &mut self.slots[slot as usize];
        *entry = Slot {
            generation: entry.generation + 1,
            row,
            type_index,
            life: Life::Deferred,
            is_granted: false,
        };
        self.live_count += 1;
        Ok(ObjectId::new(slot, entry.generation))
    }

    pub fn set_life(&mut self, slot: u32, life: Life) {
        let entry = &mut self.slots[slot as usize];
        let counts = |life| usize::from(matches!(life, Life::Deferred | Life::Live));
        self.live_count = self.live_count + counts(life) - counts(entry.life);
        entry.life = life;
    }

    pub fn set_granted(&mut self, slot: u32, is_granted: bool) {
        self.slots[slot as usize].is_granted = is_granted;
    }

    pub fn remove(&mut self, slot: u32) {
        self.set_life(slot, Life::Free);
        let Slot { generation, row, type_index, .. } = self.slots[slot as usize];
        for table in self.tables_of(slot) {
            self.page_mut(table, row).0.vacate(row);
        }
        self.rows[usize::from(type_index)].free.push(row);
        // A slot that has used up its generations is retired, so that no id is given out twice.
        if generation < u32::MAX {
            self.free_slots.push(slot);
        }
    }

    #[inline]
    pub fn slot(&self, slot: u32) -> Slot {
        self.slots[slot as usize]
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, slot: u32) {
        self.slots.get(slot as usize).into_iter().for_each(prefetch);
    }

    /// The id of the slot's present or last object.
    #[inline]
    pub fn id_at(&self, slot: u32) -> ObjectId {
        ObjectId::new(slot, self.slot(slot).generation)
    }

    /// The slot of an object that players may still have.
    #[inline]
    pub fn find_kept(&self, object: ObjectId) -> Option<Slot> {
        let slot = self.slots.get(object.slot() as usize)?;
        (slot.generation == object.generation() && slot.life != Life::Free).then_some(*slot)
    }

    /// The slot of an object that exists for the game.
    #[inline]
    pub fn find(&self, object: ObjectId) -> Result<Slot, Error> {
        match self.find_kept(object) {
            Some(slot) if slot.life != Life::Lingering => Ok(slot),
            _ => Err(Error::NoSuchObject(object)),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let exists = |slot: &u32| matches!(self.slot(*slot).life, Life::Deferred | Life::Live);
        (0..self.slots.len() as u32).filter(exists).map(|slot| self.id_at(slot))
    }

    #[inline]
    pub fn tables_of(&self, slot: u32) -> Range<u16> {
        self.layout().object_type(self.slot(slot).type_index).tables.clone()
    }

    /// The lane of each unit of the slot's object, the leading one first.
    pub fn addresses(&self, slot: u32) -> impl Iterator<Item = Address> {
        self.tables_of(slot).map(move |table| self.row(table, self.slot(slot).row).address())
    }

    /// The leading lane of the slot's object.
    #[inline]
    pub fn address(&self, slot: u32) -> Address {
        self.row(self.tables_of(slot).start, self.slot(slot).row).address()
    }

    #[inline(always)]
    fn page_number(&self, table: u16, row: u32) -> usize {
        self.tables[usize::from(table)][row as usize / PAGE_ROWS] as usize
    }

    #[inline(always)]
    pub fn row(&self, table: u16, row: u32) -> Row<'_> {
        let page = self.page_number(table, row);
        self.pages[page].row(row)
    }

    pub fn place_of(&self, table: u16, row: u32) -> RowPlace {
        RowPlace::new(self.page_number(table, row), row)
    }

    #[inline(always)]
    pub fn row_at(&self, place: RowPlace) -> Row<'_> {
        let (page, row) = place.parts();
        self.pages[page].row(row)
    }

    #[inline]
    fn page_mut(&mut self, table: u16, row: u32) -> (&mut Page, &Layout) {
        let page = self.page_number(table, row);
        (&mut self.pages[page], self.schema.layout())
    }

    pub fn set_address(&mut self, table: u16, row: u32, address: Address) {
        self.page_mut(table, row).0.set_address(row, address);
    }

    /// The row and the node that a write of the server's game goes to, if it is allowed.
    #[inline(always)]
    pub fn writable<'a>(
        &self,
        layout: &'a Layout,
        object: ObjectId,
        key: Key,
        is_collection: bool,
    ) -> Result<(u32, &'a NodeLayout), Error> {
        let slot = self.find(object)?;
        let node = layout.node(slot.type_index, key, is_collection)?;
        if node.modes.contains(Modes::CREATE)
            && !node.modes.contains(Modes::UPDATE)
            && slot.life != Life::Deferred
        {
            return Err(Error::InitOnly(node.id));
        }
        if slot.is_granted && layout.table(node.table).def.client_writable {
            return Err(Error::NotAuthority(object));
        }
        Ok((slot.row, node))
    }

    /// A write of the server's game: `write` gives the fields, and `words` is scratch space.
    #[inline(always)]
    pub fn set(
        &mut self,
        object: ObjectId,
        key: Key,
        words: &mut Vec<u32>,
        change: Change,
        write: impl FnOnce(&mut FieldWriter),
    ) -> Result<(), Error> {
        let (row, node) = self.writable(self.schema.layout(), object, key, false)?;
        if change.is_cut && node.smoothing.is_none() {
            return Err(Error::invalid(format!(
                "the node `{}` cannot teleport: mark it `smooth`",
                node.name
            )));
        }
        let mut long = Vec::new();
        words.resize(words.len().max(node.len), 0);
        let fields = &mut words[..node.field_words()];
        FieldWriter::run(&node.set.fields, fields, &mut long, write)?;
        let page = self.page_number(node.table, row);
        let tracking = self.tracking[usize::from(node.table)];
        let mut pen = Pen::new(&mut self.pages[page], node, self.tick, tracking);
        pen.write_with_long(row, (fields, &mut long), change);
        Ok(())
    }

    /// Empties the collections of a deferred object.
    pub fn clear_collections(&mut self, slot: u32) {
        for table in self.tables_of(slot) {
            let row = self.slot(slot).row;
            let (page, layout) = self.page_mut(table, row);
            for node in layout.table(table).nodes.iter().filter(|node| node.shape != Shape::Data) {
                node.cell
                    .into_iter()
                    .for_each(|cell| *page.cell_mut(row, cell) = Cell::new(node.shape));
            }
        }
    }

    /// Stores a data node's fields. `long` is taken if the node has a long field.
    #[inline]
    pub fn write(
        &mut self,
        row: u32,
        node: &NodeLayout,
        value: (&[u32], &mut Vec<u8>),
        change: Change,
    ) {
        let (tick, tracking) = (self.tick, self.tracking[usize::from(node.table)]);
        let page = self.page_mut(node.table, row).0;
        Pen::new(page, node, tick, tracking).write_with_long(row, value, change);
    }

    /// Lets `edit` change a collection. It says whether it did.
    pub fn edit<R>(
        &mut self,
        row: u32,
        node: &NodeLayout,
        edit: impl FnOnce(&mut Elements, Tick) -> Result<(R, bool), Error>,
    ) -> Result<R, Error> {
        let tick = self.tick;
        let (page, _) = self.page_mut(node.table, row);
        let Some(Cell::Elements(elements)) = node.cell.map(|cell| page.cell_mut(row, cell)) else {
            return Err(Error::NoSuchNode(node.id));
        };
        let (result, is_forced) = edit(elements, tick)?;
        let change = Change { is_forced, ..Change::default() };
        Pen::new(page, node, tick, Tracking::Off).write(row, &[], change);
        Ok(result)
    }

    /// Replaces a deferred object's whole unit.
    pub fn fill(&mut self, table: u16, row: u32, words: &[u32], cells: &[Cell]) {
        self.page_mut(table, row).0.fill(row, words, cells);
    }

    /// Gives a smooth node that the server wrote in this tick the tick's time.
    pub fn stamp_clock(&mut self, place: RowPlace, bit: u8, millis: u64) {
        let (page, row) = place.parts();
        let page = &mut self.pages[page];
        let node = &self.schema.layout().table(page.table).nodes[usize::from(bit)];
        page.stamp_clock(row, node, millis as u32);
    }

    pub fn read<T: SyncData>(&self, row: u32, node: &NodeLayout) -> Option<T> {
        let row = self.row(node.table, row);
        T::read(&mut FieldReader::new(
            &node.set.fields,
            &row.values()[node.words()],
            row.long(node),
        ))
    }

    /// Hands over the changes of this tick, page by page.
    pub fn take_changes(&mut self, mut dirty: impl FnMut(&[Address]), touches: &mut Vec<Touch>) {
        for page in &self.pages {
            prefetch_all(&page.dirtied);
            prefetch_all(&page.touches);
        }
        for (number, page) in self.pages.iter_mut().enumerate() {
            dirty(&page.dirtied);
            page.dirtied.clear();
            touches.append(&mut page.touches);
            page.age(self.tick, number);
        }
    }
}
