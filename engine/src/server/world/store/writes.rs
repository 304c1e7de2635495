//! Writes from one thread, which take effect at once.

use super::cell::Cell;
use super::journal::Journal;
use super::page::RowLog;
use super::state::WriteMode;
use super::{Life, Store};
use crate::error::Error;
use crate::ids::{LaneMask, ObjectId, Slot, Tick};
use crate::schema::{CollectionLayout, FieldWriter, Key, Layout, Modes, NodeLayout, NodePlace};
use crate::server::world::{BlockLane, SHARDS_PER_KIND, ShardId};
use crate::wire::Scratch;

/// The log of a burst is given back, down to this many entries.
const KEPT_ENTRIES: usize = 1024;

impl Store {
    /// The node that a write of the server's game goes to, if it is allowed.
    #[inline(always)]
    pub fn writable<'a>(
        &self,
        layout: &'a Layout,
        object: ObjectId,
        key: Key,
        is_collection: bool,
    ) -> Result<&'a NodeLayout, Error> {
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
        Ok(node)
    }

    /// A write of the server's game: `write` gives the fields, and `words` is scratch space.
    #[inline(always)]
    pub fn set(
        &mut self,
        (object, key): (ObjectId, Key),
        words: &mut Vec<u32>,
        mode: WriteMode,
        write: impl FnOnce(&mut FieldWriter),
    ) -> Result<(), Error> {
        let node = self.writable(self.layout(), object, key, false)?;
        if mode.is_cut && node.smoothing.is_none() {
            return Err(Error::invalid(format!(
                "the node `{}` cannot teleport: mark it `smooth`",
                node.name
            )));
        }
        let mut long = Vec::new();
        words.resize(words.len().max(node.len), 0);
        let fields = &mut words[..node.set.field_words];
        node.set.write(fields, &mut long, write)?;
        match node.cell {
            None => self.write(object.slot(), node.place(), fields, mode),
            Some(_) => self.write_with_long(object.slot(), node.place(), (fields, long)),
        }
        Ok(())
    }

    pub fn remove_node(&mut self, object: ObjectId, key: Key) -> Result<(), Error> {
        let schema = self.schema().clone();
        let node = self.writable(schema.layout(), object, key, false)?;
        node.check_removable()?;
        let absent = &node.set.defaults[..node.set.field_words];
        if node.set.is_present(&self.unit(object.slot(), node.table).words(node.words())) {
            self.write_with_long(object.slot(), node.place(), (absent, Vec::new()));
        }
        Ok(())
    }

    /// Stores the fields of a node that has no long one.
    pub fn write(&mut self, slot: Slot, place: NodePlace, fields: &[u32], mode: WriteMode) {
        let (entry, context) = (self.slot(slot), self.setting.context());
        let (lane, unit) = (self.lane_in(entry, place.table), context.layout.table(place.table));
        let node = (unit, &unit.nodes[usize::from(place.bit)]);
        if lane.is_active() && usize::from(place.bit) < unit.updated_nodes {
            let shard = self.shards.shard_mut(lane.block().shard());
            return shard.write(&context, lane, node, (fields, mode));
        }
        let page = self.page_number(place.table, entry.row);
        let log = ShardId::new(page >> self.page_shift(), false);
        self.logged.insert(log);
        let log = (&mut self.logs[log.index()], context.now);
        self.pages[page].write((entry.row, lane), node, (fields, mode), log);
    }

    pub(super) fn write_with_long(
        &mut self,
        slot: Slot,
        place: NodePlace,
        (fields, long): (&[u32], Vec<u8>),
    ) {
        let mut mode = WriteMode::default();
        if let Some(Cell::Bytes(bytes)) = self.cell_mut(slot, place) {
            mode.is_forced = *bytes != long;
            *bytes = long;
        }
        self.write(slot, place, fields, mode);
    }

    pub(super) fn cell_mut(&mut self, slot: Slot, place: NodePlace) -> Option<&mut Cell> {
        let (row, cell) = (self.slot(slot).row, self.layout().at(place).cell?);
        Some(&mut self.page_mut(place.table, row).cells_mut(row)[cell])
    }

    /// Lets the server's game change a collection. An `edit` that fails has changed nothing.
    pub fn edit<R>(
        &mut self,
        object: ObjectId,
        key: Key,
        edit: impl FnOnce(&CollectionLayout, &mut Journal, Tick) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (schema, slot, tick) = (self.schema().clone(), object.slot(), self.tick());
        let node = self.writable(schema.layout(), object, key, true)?;
        let (Some(layout), Some(Cell::Collection(journal))) =
            (&node.collection, self.cell_mut(slot, node.place()))
        else {
            return Err(Error::NoSuchNode(node.id));
        };
        let result = edit(layout, journal, tick)?;
        if journal.take_changed() {
            self.write_collection(slot, node);
        }
        Ok(result)
    }

    /// Notes a change of a collection, and in a small unit gives its words the elements.
    fn write_collection(&mut self, slot: Slot, node: &NodeLayout) {
        let words: &mut Scratch = &mut [0; _];
        let elements = self.unit(slot, node.table).cell(node).and_then(Cell::elements);
        if let Some((layout, elements)) = node.collection.as_ref().zip(elements) {
            elements.flatten(layout, &mut words[..node.len]);
        }
        let mode = WriteMode { is_forced: !node.is_inline(), ..WriteMode::default() };
        self.write(slot, node.place(), &words[..node.len], mode);
    }

    /// Empties the collections of a deferred object.
    pub fn clear_collections(&mut self, slot: Slot) {
        let schema = self.schema().clone();
        let nodes = self.tables_of(slot).flat_map(|table| &schema.layout().table(table).nodes);
        for node in nodes.filter(|node| node.collection.is_some()) {
            self.cell_mut(slot, node.place()).into_iter().for_each(|cell| *cell = Cell::new(node));
            self.write_collection(slot, node);
        }
    }

    /// Replaces a deferred object's whole unit.
    pub fn fill(&mut self, slot: Slot, table: u16, values: &[u32], cells: &[Cell]) {
        let (row, values_at) = (self.slot(slot).row, self.layout().table(table).values_at());
        let page = self.page_mut(table, row);
        page.words_mut(row)[values_at..].copy_from_slice(values);
        page.cells_mut(row).clone_from_slice(cells);
    }

    /// Takes the state of a unit that comes to rest.
    #[inline]
    pub(in crate::server::world) fn restore(&mut self, (table, row): (u16, u32), state: &[u32]) {
        crate::cache::copy_words(
            &mut self.page_mut(table, row).words_mut(row)[..state.len()],
            state,
        );
    }

    /// Gives the smooth nodes of a new unit the time of its first tick.
    #[inline]
    pub(in crate::server::world) fn start_clocks(&mut self, (table, row): (u16, u32), millis: u32) {
        let (page, unit) =
            (self.page_number(table, row), self.setting.schema.layout().table(table));
        for node in LaneMask(unit.smooth_nodes).into_iter().map(|bit| &unit.nodes[bit]) {
            let clock = node.smoothing.map_or(0, |smoothing| smoothing.clock);
            self.pages[page].words_mut(row)[unit.values_at() + node.start + clock] = millis;
        }
    }

    /// A page's number, shifted down by this, is that of its log.
    #[inline]
    pub(super) fn page_shift(&self) -> u32 {
        self.pages.len().div_ceil(SHARDS_PER_KIND).next_power_of_two().ilog2()
    }

    /// Tells the blocks of the changes of large units, and lists the lanes whose position is new to
    /// the lanes that share it.
    pub(in crate::server::world) fn take_changes(&mut self, moved: &mut Vec<BlockLane>) {
        let layout = self.setting.schema.layout();
        for &(lane, place) in self.logged.iter().flat_map(|id| &self.logs[id.index()].changes) {
            if layout.table(place.table).is_large {
                self.shards.mark_changed(lane, layout.at(place));
            }
            moved.extend(layout.at(place).locates.then_some(lane));
        }
    }

    /// The logs that have entries, each with its number.
    pub(in crate::server::world) fn logs(&self) -> impl Iterator<Item = (ShardId, &RowLog)> {
        self.logged.iter().map(|id| (id, self.log(id)))
    }

    #[inline]
    pub(in crate::server::world) fn log(&self, id: ShardId) -> &RowLog {
        &self.logs[id.index()]
    }

    pub(in crate::server::world) fn clear_logs(&mut self) {
        for id in std::mem::take(&mut self.logged).iter() {
            let RowLog { wakes, saved, changes } = &mut self.logs[id.index()];
            wakes.clear();
            saved.clear();
            changes.clear();
            wakes.shrink_to(KEPT_ENTRIES);
            saved.shrink_to(16 * KEPT_ENTRIES);
            changes.shrink_to(KEPT_ENTRIES);
        }
    }
}
