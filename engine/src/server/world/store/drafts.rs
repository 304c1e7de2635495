//! The objects that a [`Writer`](super::Writer) spawns: quantized on its thread, and given their
//! slots later, in order.

use super::Store;
use super::cell::Cell;
use super::state::{WriteMode, store_node};
use crate::error::Error;
use crate::ids::Slot;
use crate::schema::{Key, Map, Node, NodeLayout, NodeSink, SyncData, SyncTree};

/// Finds one object among the [`Drafts`].
#[derive(Clone, Copy)]
pub(crate) struct DraftId {
    pub type_index: u16,
    first_word: usize,
    first_cell: usize,
}

#[derive(Default)]
pub(crate) struct Drafts {
    /// A row for each unit of each object, and those units' cells.
    words: Vec<u32>,
    cells: Vec<Cell>,
    /// Scratch space.
    fields: Vec<u32>,
}

/// The last of the drafts, as the derive fills it.
struct Filling<'a> {
    store: &'a Store,
    drafts: &'a mut Drafts,
    id: DraftId,
}

impl Drafts {
    /// Gives back the memory of a burst, down to about this many words.
    pub fn clear(&mut self, kept: usize) {
        self.words.clear();
        self.cells.clear();
        self.words.shrink_to(kept);
        self.cells.shrink_to(kept / 8);
    }

    pub(super) fn add<T: SyncTree>(&mut self, store: &Store, object: &T) -> Result<DraftId, Error> {
        let (layout, type_index) = (store.layout(), store.layout().type_of::<T>()?);
        let id = DraftId { type_index, first_word: self.words.len(), first_cell: self.cells.len() };
        for unit in layout.object_type(type_index).tables.clone().map(|table| layout.table(table)) {
            self.words.resize(self.words.len() + unit.values_at(), 0);
            self.words.extend_from_slice(&unit.defaults);
            let outside = unit.nodes.iter().filter(|node| node.cell.is_some());
            self.cells.extend(outside.map(Cell::new));
        }
        object.write_nodes(&mut Filling { store, drafts: self, id }).map(|()| id)
    }

    /// Gives a deferred object the draft's values.
    pub fn fill(&self, store: &mut Store, slot: Slot, id: DraftId) {
        let (mut words, mut cells) = (&self.words[id.first_word..], &self.cells[id.first_cell..]);
        for table in store.tables_of(slot) {
            let unit = store.layout().table(table);
            let (values, own_cells);
            (values, words) = words[unit.values_at()..].split_at(unit.specs.len());
            (own_cells, cells) = cells.split_at(unit.cells);
            store.fill(slot, table, values, own_cells);
        }
    }
}

impl<'a> Filling<'a> {
    /// The node, and where its unit's row and cells start.
    #[inline]
    fn find(&self, key: Key, is_collection: bool) -> Result<(&'a NodeLayout, usize, usize), Error> {
        let layout = self.store.layout();
        let node = layout.node(self.id.type_index, key, is_collection)?;
        let before = (layout.object_type(self.id.type_index).tables.start..node.table)
            .map(|table| layout.table(table));
        let (word, cell) = before
            .fold((self.id.first_word, self.id.first_cell), |(word, cell), unit| {
                (word + unit.values_at() + unit.specs.len(), cell + unit.cells)
            });
        Ok((node, word, cell))
    }
}

impl NodeSink for Filling<'_> {
    #[inline]
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        let ((node, word, cell), mut long) = (self.find(node.key, false)?, Vec::new());
        let Drafts { words, cells, fields } = self.drafts;
        fields.resize(node.set.field_words, 0);
        node.set.write(fields, &mut long, |out| value.write(out))?;
        let unit = self.store.layout().table(node.table);
        store_node(&mut &mut words[word..], (unit, node), (fields, WriteMode::default()));
        node.cell
            .into_iter()
            .for_each(|own| cells[cell + own] = Cell::Bytes(std::mem::take(&mut long)));
        Ok(())
    }

    fn entry<K: SyncData, T: SyncData>(
        &mut self,
        collection: Map<K, T>,
        key: &K,
        value: &T,
    ) -> Result<(), Error> {
        let (node, word, cell) = self.find(collection.key, true)?;
        let Drafts { words, cells, .. } = self.drafts;
        let (Some(layout), Some(Cell::Collection(journal))) =
            (&node.collection, node.cell.map(|own| &mut cells[cell + own]))
        else {
            return Err(Error::NoSuchNode(node.id));
        };
        journal.write(layout.write_key(key)?, layout.write_element(value)?, self.store.tick())?;
        journal.take_changed();
        let values = &mut words[word + self.store.layout().table(node.table).values_at()..];
        journal.elements().flatten(layout, &mut values[node.words()]);
        Ok(())
    }
}
