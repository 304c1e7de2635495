//! The words and cells of units, in full or as the change of one node.

use std::ops::Range;

use super::stored::{Fault, Reader, Writer};
use crate::elements::{ElementEdit, ElementEdits, Place};
use crate::ids::Tick;
use crate::schema::{CollectionLayout, ElementKey, NodeLayout, UnitLayout, WordSpec};
use crate::server::world::store::{Cell, Journal, Unit};

/// Whether these words, of all that `specs` describe, are in their ranges, and zero where absent.
#[inline]
pub(crate) fn is_valid(specs: &[WordSpec], words: &[u32], range: Range<usize>) -> bool {
    range.into_iter().all(|at| {
        words[at] <= specs[at].max && (words[at] == 0 || WordSpec::is_present(specs, &words[..at]))
    })
}

#[inline]
pub(super) fn put_words(out: &mut Writer, specs: &[WordSpec], words: &[u32]) {
    out.bits.append(u32::BITS as usize * words.len(), |out| {
        for (at, (&word, spec)) in words.iter().zip(specs).enumerate() {
            if WordSpec::is_present(specs, &words[..at]) {
                out.put(word.into(), spec.bits.into());
            }
        }
    });
}

pub(super) fn take_words(input: &mut Reader, specs: &[WordSpec]) -> Result<Vec<u32>, Fault> {
    input.charge(size_of::<u32>() * specs.len())?;
    let mut words = Vec::with_capacity(specs.len());
    for spec in specs {
        let bits = if WordSpec::is_present(specs, &words) { spec.bits } else { 0 };
        let word = Some(input.bits.take(bits.into()) as u32).filter(|&word| word <= spec.max);
        words.push(word.ok_or(Fault::Malformed)?);
    }
    Ok(words)
}

/// What a node keeps beside its words.
pub(crate) enum Content {
    Bytes(Vec<u8>),
    Elements(ElementEdits),
}

impl Content {
    pub fn of(node: &NodeLayout, cell: &Cell) -> Self {
        match (cell, &node.collection) {
            (Cell::Collection(journal), Some(layout)) => {
                let all = journal.elements().iter().map(|(key, words)| (key.clone(), words.into()));
                Self::Elements(ElementEdits::whole(layout, all))
            }
            (Cell::Bytes(bytes), _) => Self::Bytes(bytes.clone()),
            (Cell::Collection(_), None) => unreachable!("a cell is made for its node"),
        }
    }

    /// Makes it the cell's, and says whether that is a change.
    pub fn store(self, node: &NodeLayout, cell: &mut Cell, tick: Tick) -> Result<bool, Fault> {
        match (self, cell, &node.collection) {
            (Self::Bytes(new), Cell::Bytes(old), _) => Ok(std::mem::replace(old, new) != *old),
            (Self::Elements(edits), Cell::Collection(journal), Some(layout)) => {
                journal.apply(layout, edits, tick).ok_or(Fault::Malformed)?;
                Ok(journal.take_changed())
            }
            _ => Err(Fault::Malformed),
        }
    }
}

fn put_key(out: &mut Writer, key: &ElementKey) {
    match key {
        ElementKey::Number(number) => out.put(number),
        ElementKey::Text(text) => out.bits.put_blob(text),
    }
}

fn take_key(input: &mut Reader, layout: &CollectionLayout) -> Result<ElementKey, Fault> {
    input.charge(Journal::ELEMENT_BYTES + layout.text_key_bytes().unwrap_or(0))?;
    match layout.text_key_bytes() {
        Some(most) => Ok(ElementKey::Text(input.bits.take_blob(most)?.into())),
        None => Some(input.take()?)
            .filter(|&number| number <= layout.last_number())
            .map(ElementKey::Number)
            .ok_or(Fault::Malformed),
    }
}

fn put_cell(out: &mut Writer, node: &NodeLayout, cell: &Cell) {
    match (cell.elements().zip(node.collection.as_ref()), cell) {
        (Some((elements, layout)), _) => {
            out.put(&elements.len());
            for (key, words) in elements.iter() {
                put_key(out, key);
                put_words(out, &layout.element.specs, words);
            }
        }
        (None, Cell::Bytes(bytes)) => out.put(bytes),
        (None, Cell::Collection(_)) => unreachable!("a cell is made for its node"),
    }
}

fn take_cell(input: &mut Reader, node: &NodeLayout) -> Result<Content, Fault> {
    let Some(layout) = &node.collection else {
        let bytes = input.bits.take_blob(node.set.long_bytes.unwrap_or(0) as usize)?;
        return input.charge(bytes.len()).map(|()| Content::Bytes(bytes.to_vec()));
    };
    let mut elements = Vec::new();
    input.take_each(&mut elements, |input| {
        Ok((take_key(input, layout)?, take_words(input, &layout.element.specs)?.into()))
    })?;
    Ok(Content::Elements(ElementEdits::whole(layout, elements)))
}

/// The elements of a collection in a small unit are in its words.
fn celled_nodes(unit: &UnitLayout) -> impl Iterator<Item = &NodeLayout> {
    unit.nodes.iter().filter(|node| node.cell.is_some())
}

#[inline]
pub(crate) fn put_unit(out: &mut Writer, unit: &UnitLayout, words: &[u32], cells: &[Cell]) {
    put_words(out, &unit.specs, words);
    for (cell, node) in cells.iter().zip(celled_nodes(unit)) {
        if let Cell::Collection(journal) = cell {
            out.put(&journal.next_key());
        }
        if !node.is_inline() {
            put_cell(out, node, cell);
        }
    }
}

/// The cells count as written in `tick`.
pub(super) fn take_unit(
    input: &mut Reader,
    unit: &UnitLayout,
    tick: Tick,
) -> Result<(Vec<u32>, Vec<Cell>), Fault> {
    let (words, mut cells) = (take_words(input, &unit.specs)?, Vec::new());
    for node in celled_nodes(unit).take(unit.cells) {
        let mut cell = Cell::new(node);
        input.charge(size_of::<Journal>())?;
        if let Cell::Collection(journal) = &mut cell {
            journal.skip_keys(input.take()?);
        }
        let content = match node.collection.as_ref().filter(|_| node.is_inline()) {
            Some(layout) => {
                Content::Elements(ElementEdits::unflatten(layout, &words[node.words()]))
            }
            None => take_cell(input, node)?,
        };
        content.store(node, &mut cell, tick)?;
        cells.push(cell);
    }
    Ok((words, cells))
}

/// What a node of a large unit has become in `tick`.
pub(crate) fn put_change(out: &mut Writer, unit: Unit, node: &NodeLayout, tick: Tick) {
    put_words(out, &node.set.specs, &unit.words(node.words()));
    let Some(cell) = unit.cell(node) else { return };
    let edits = match cell {
        Cell::Collection(journal) => journal.edits_after(tick.back(1)),
        Cell::Bytes(_) => None,
    };
    out.put(&edits.is_some());
    let Some(edits) = edits else { return put_cell(out, node, cell) };
    out.put_each(edits, |out, ElementEdit { key, words, place }| {
        put_key(out, &key);
        out.put(&place.map(|place| place.after));
        out.put(&words.is_some());
        words.into_iter().for_each(|words| put_words(out, &node.value_set().specs, words));
    });
}

pub(super) fn take_change(
    input: &mut Reader,
    node: &NodeLayout,
) -> Result<(Vec<u32>, Option<Content>), Fault> {
    let words = take_words(input, &node.set.specs[..node.len])?;
    if node.cell.is_none() {
        return Ok((words, None));
    }
    if !input.bits.take_bit() {
        return Ok((words, Some(take_cell(input, node)?)));
    }
    let (layout, mut edits) = (node.collection.as_ref().ok_or(Fault::Malformed)?, Vec::new());
    input.take_each(&mut edits, |input| {
        let (key, after) = (take_key(input, layout)?, input.take::<Option<_>>()?);
        let words = input.bits.take_bit().then(|| take_words(input, &layout.element.specs));
        let (words, place) =
            (words.transpose()?.map(Box::from), after.map(|after| Place { after }));
        Ok(ElementEdit { key, words, place })
    })?;
    Ok((words, Some(Content::Elements(ElementEdits { is_whole: false, edits }))))
}
