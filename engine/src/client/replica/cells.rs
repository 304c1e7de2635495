//! What units keep outside their words: long fields, and the elements of collections.

use rustc_hash::FxHashMap;

use super::Unit;
use super::events::{ClientEvent, Edit, ElementChange, Old};
use super::updates::Listeners;
use crate::bits::Malformed;
use crate::elements::{ElementEdit, ElementEdits, Elements};
use crate::ids::Tick;
use crate::schema::{NodeLayout, UnitLayout};

enum Cell {
    Bytes(Vec<u8>),
    Elements(Elements),
}

/// By unit.
#[derive(Default)]
pub(super) struct Cells(FxHashMap<u32, Box<[Cell]>>);

impl Cells {
    pub fn open(&mut self, index: u32, unit: &UnitLayout) {
        let outside = unit.nodes.iter().filter(|node| node.cell.is_some());
        let cells = outside.map(|node| match node.collection {
            Some(_) => Cell::Elements(Elements::default()),
            None => Cell::Bytes(Vec::new()),
        });
        self.0.insert(index, cells.collect());
    }

    #[inline]
    pub fn clear(&mut self, unit: u32) {
        if !self.0.is_empty() {
            self.0.remove(&unit);
        }
    }

    #[inline]
    fn get(&self, unit: u32, node: &NodeLayout) -> Option<&Cell> {
        node.cell.and_then(|cell| self.0.get(&unit)?.get(cell))
    }

    fn get_mut(&mut self, unit: u32, node: &NodeLayout) -> Option<&mut Cell> {
        node.cell.and_then(|cell| self.0.get_mut(&unit)?.get_mut(cell))
    }

    #[inline]
    pub fn long(&self, unit: u32, node: &NodeLayout) -> &[u8] {
        if let Some(Cell::Bytes(bytes)) = self.get(unit, node) { bytes } else { &[] }
    }

    pub fn swap_long(&mut self, unit: u32, node: &NodeLayout, long: &mut Vec<u8>) {
        if let Some(Cell::Bytes(bytes)) = self.get_mut(unit, node) {
            std::mem::swap(bytes, long);
        }
    }

    pub fn elements(&self, unit: u32, node: &NodeLayout) -> Option<&Elements> {
        if let Cell::Elements(elements) = self.get(unit, node)? { Some(elements) } else { None }
    }
}

impl Listeners<'_> {
    /// Brings a collection of a small unit in line with the unit's newest `words`.
    #[cold]
    pub fn follow_words(
        &mut self,
        owner: (u32, &Unit, &UnitLayout),
        node: &NodeLayout,
        (words, tick): (&[u32], Tick),
    ) {
        let Some(layout) = &node.collection else { return };
        // Only words with a key twice fail, and they spoil nothing but this collection.
        _ = self.edit_elements(
            owner,
            node,
            ElementEdits::unflatten(layout, &words[node.words()]),
            tick,
        );
    }

    pub fn edit_elements(
        &mut self,
        (index, own, unit): (u32, &Unit, &UnitLayout),
        node: &NodeLayout,
        edits: ElementEdits,
        tick: Tick,
    ) -> Result<(), Malformed> {
        let (Some(layout), Some(Cell::Elements(elements))) =
            (&node.collection, self.cells.get_mut(index, node))
        else {
            return Err(Malformed);
        };
        let is_known = self.lens.knows[node.ordinal as usize];
        for ElementEdit { key, words, place } in edits.steps(layout, elements) {
            let (edit, before) = match words {
                None if place.is_some() => (None, None),
                None => {
                    let before = elements.remove(&key);
                    (before.as_ref().map(|_| Edit::Removed), before)
                }
                Some(words) => match elements.get(&key) {
                    Some(old) if *old == *words => (None, None),
                    None if elements.len() == layout.max_len => return Err(Malformed),
                    old => {
                        let edit = if old.is_some() { Edit::Changed } else { Edit::Added };
                        (Some(edit), elements.insert(key.clone(), words))
                    }
                },
            };
            if is_known && edit.is_some() {
                let (holder, words) =
                    ((own.object, node.id), (before.as_deref(), elements.get(&key)));
                self.references.replace_element(holder, layout, &key, words);
            }
            let has_moved = place.map_or(Some(false), |place| elements.place(key.number(), place));
            let has_moved = has_moved.ok_or(Malformed)? && edit != Some(Edit::Added);
            if !is_known || !own.is_announced {
                continue;
            }
            let type_index = unit.type_index;
            let mut old = before.map(|words| {
                Box::new(Old { type_index, words: (*words).into(), long: Box::default() })
            });
            for edit in edit.into_iter().chain(has_moved.then_some(Edit::Moved)) {
                self.events.push_back(ClientEvent::Element(ElementChange {
                    object: own.object,
                    node: node.id,
                    key: layout.key_bits(&key),
                    edit,
                    after: place.filter(|_| edit != Edit::Changed).and_then(|place| place.after),
                    tick,
                    type_index,
                    stored_key: key.clone(),
                    old: old.take(),
                }));
            }
        }
        Ok(())
    }
}
