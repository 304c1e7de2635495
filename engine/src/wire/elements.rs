//! The elements of a collection in a transfer: all of them, or those that changed.

use super::large::take_args;
use super::record::put_words;
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::elements::{ElementEdit, ElementEdits, Elements, Place};
use crate::schema::{CollectionLayout, ElementKey};

/// Codes each number among the keys by its step from the one before.
struct Keys<'a> {
    layout: &'a CollectionLayout,
    last: Option<u64>,
}

/// Keeps a small step back small.
fn zigzag(step: u64) -> u64 {
    step << 1 ^ (step.cast_signed() >> 63).cast_unsigned()
}

fn unzigzag(code: u64) -> u64 {
    code >> 1 ^ (code & 1).wrapping_neg()
}

impl Keys<'_> {
    fn expected(&self) -> u64 {
        self.last.map_or(0, |last| last.wrapping_add(1))
    }

    fn put(&mut self, out: &mut BitWriter, key: &ElementKey) {
        match *key {
            ElementKey::Text(ref bytes) => out.put_blob(bytes),
            ElementKey::Number(number) => {
                let step = number.wrapping_sub(self.expected());
                out.put_var(if self.layout.is_list { zigzag(step) } else { step });
                self.last = Some(number);
            }
        }
    }

    fn take(&mut self, input: &mut BitReader) -> Result<ElementKey, Malformed> {
        if let Some(max_len) = self.layout.text_key_bytes() {
            return Ok(ElementKey::Text(input.take_blob(max_len)?.into()));
        }
        let code = input.take_var();
        let step = if self.layout.is_list { unzigzag(code) } else { code };
        let number = *self.last.insert(self.expected().wrapping_add(step));
        (number <= self.layout.last_number()).then_some(ElementKey::Number(number)).ok_or(Malformed)
    }
}

/// `last` is the key of the edit before.
fn put_place(out: &mut BitWriter, (key, last): (u64, Option<u64>), Place { after }: Place) {
    out.put_bit(after == last);
    if after != last {
        out.put_var(zigzag(key.wrapping_sub(after.unwrap_or(key))));
    }
}

fn take_place(input: &mut BitReader, (key, last): (u64, Option<u64>)) -> Place {
    if input.take_bit() {
        return Place { after: last };
    }
    let back = unzigzag(input.take_var());
    Place { after: (back != 0).then_some(key.wrapping_sub(back)) }
}

pub(crate) fn put_all_elements(out: &mut BitWriter, layout: &CollectionLayout, all: &Elements) {
    let mut keys = Keys { layout, last: None };
    out.put_bit(true);
    for (key, words) in all.iter() {
        out.put_bit(true);
        keys.put(out, key);
        put_words(out, &layout.element.specs, words);
    }
    out.put_bit(false);
}

pub(crate) fn put_element_edits(
    out: &mut BitWriter,
    layout: &CollectionLayout,
    edits: &[ElementEdit<&[u32]>],
) {
    let mut keys = Keys { layout, last: None };
    out.put_bit(false);
    for ElementEdit { key, words, place } in edits {
        let last = keys.last;
        out.put_bit(true);
        keys.put(out, key);
        out.put_bit(words.is_some());
        words.iter().for_each(|words| put_words(out, &layout.element.specs, words));
        if layout.is_list {
            out.put_bit(place.is_some());
            place.iter().for_each(|&place| put_place(out, (key.number(), last), place));
        }
    }
    out.put_bit(false);
}

pub(super) fn take_elements(
    input: &mut BitReader,
    layout: &CollectionLayout,
) -> Result<ElementEdits, Malformed> {
    let (is_whole, mut keys, mut edits) =
        (input.take_bit(), Keys { layout, last: None }, Vec::new());
    while input.take_bit() {
        // The server keeps no more tombstones than elements.
        if edits.len() == 2 * layout.max_len {
            return Err(Malformed);
        }
        let (last, key) = (keys.last, keys.take(input)?);
        let words = (is_whole || input.take_bit()).then(|| take_args(input, &layout.element));
        let words = words.transpose()?.map(|(words, _)| words.into());
        let place = match (layout.is_list, is_whole) {
            (false, _) => None,
            (true, true) => Some(Place { after: last }),
            (true, false) => input.take_bit().then(|| take_place(input, (key.number(), last))),
        };
        edits.push(ElementEdit { key, words, place });
    }
    Ok(ElementEdits { is_whole, edits })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Content, FieldDef, FieldKind, NodeDef, Schema, TypeDef};

    /// Of a list, a map of numbers and a map of text.
    fn layouts() -> Vec<CollectionLayout> {
        let element = || vec![FieldDef::new("value", FieldKind::Int { min: 0, max: 255 })];
        let map = |id| NodeDef::new(id, "map", Content::Map { max_len: 9, element: element() });
        let list = NodeDef::new(1, "list", Content::List { max_len: 9, element: element() });
        let def = TypeDef::new(1, "T", [list, map(2), map(3).key(FieldKind::Text { max_len: 8 })]);
        let schema = Schema::builder().define(def).build().unwrap();
        let nodes = schema.layout().tables.iter().flat_map(|unit| &unit.nodes);
        nodes.filter_map(|node| node.collection.as_deref().cloned()).collect()
    }

    fn number() -> impl Strategy<Value = u64> {
        prop_oneof![0..4u64, any::<u64>(), Just(u64::MAX)]
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn edits_in_any_order_come_back(
            drawn in prop::collection::vec((number(), any::<Option<u8>>(), any::<bool>(), prop::option::of(number())), 0..18),
        ) {
            for layout in layouts() {
                let edits = drawn.iter().map(|&(number, value, is_placed, after)| ElementEdit {
                    key: match layout.text_key_bytes() {
                        Some(most) => ElementKey::Text(number.to_le_bytes()[number as usize % most..].into()),
                        None => ElementKey::Number(number),
                    },
                    words: value.map(|value| Box::from([u32::from(value)])),
                    place: (layout.is_list && is_placed).then(|| Place { after: after.filter(|&own| own != number) }),
                });
                let edits: Vec<ElementEdit<Box<[u32]>>> = edits.collect();
                let lent = edits.iter().map(|edit| ElementEdit { key: edit.key.clone(), words: edit.words.as_deref(), place: edit.place });
                let bytes = BitWriter::build(|out| put_element_edits(out, &layout, &Vec::from_iter(lent)));
                prop_assert_eq!(take_elements(&mut BitReader::new(&bytes), &layout).unwrap().edits, edits);
            }
        }

        #[test]
        fn a_list_in_any_order_comes_back_whole_and_from_its_words(
            order in prop::collection::btree_set(number(), 0..9).prop_map(Vec::from_iter).prop_shuffle(),
        ) {
            let (layout, mut list) = (layouts().swap_remove(0), Elements::default());
            let elements = order.iter().map(|&key| (ElementKey::Number(key), Box::from([key as u32 % 256])));
            let expected = ElementEdits::whole(&layout, elements).edits;
            for ElementEdit { key, words, place } in &expected {
                list.insert(key.clone(), words.clone().unwrap());
                list.place(key.number(), place.unwrap()).unwrap();
            }
            let bytes = BitWriter::build(|out| put_all_elements(out, &layout, &list));
            prop_assert_eq!(&take_elements(&mut BitReader::new(&bytes), &layout).unwrap().edits, &expected);
            let mut words = vec![0; 1 + layout.max_len * layout.stride()];
            list.flatten(&layout, &mut words);
            prop_assert_eq!(ElementEdits::unflatten(&layout, &words).edits, expected);
        }
    }
}
