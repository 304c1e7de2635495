//! The records that bind a lane to an object's unit: a create, which carries its whole state, and
//! the head of an update that rebinds.

use std::borrow::Cow;

use super::message::Wire;
use super::record::{put_words, take_words};
use crate::bits::{BitReader, BitWriter, Malformed, bits_for};
use crate::ids::{ObjectId, Origin};
use crate::limits::{MAX_RESOURCES, MAX_SUB_OBJECTS};
use crate::schema::{Audience, AudienceBits, Layout, NodeLayout, UnitLayout};

#[derive(Debug)]
pub(crate) struct CreateHead<'a> {
    pub object: ObjectId,
    pub table: u16,
    pub audience_bits: AudienceBits,
    /// Only the leading unit carries more of it than the archetype.
    pub origin: Option<Cow<'a, Origin>>,
}

fn table_bits(layout: &Layout) -> u32 {
    bits_for(layout.tables.len().saturating_sub(1) as u64)
}

#[inline]
pub(crate) fn put_table(out: &mut BitWriter, layout: &Layout, table: u16) {
    out.put(table.into(), table_bits(layout));
}

#[inline]
pub(crate) fn take_table(input: &mut BitReader, layout: &Layout) -> Result<u16, Malformed> {
    let table = input.take(table_bits(layout));
    layout.tables.get(table as usize).map(|unit| unit.table).ok_or(Malformed)
}

/// Names the unit that a lane stands for from now on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rebind {
    pub object: ObjectId,
    pub table: u16,
}

impl Rebind {
    #[inline]
    pub fn write(self, out: &mut BitWriter, layout: &Layout) {
        self.object.put(out);
        put_table(out, layout, self.table);
    }

    #[inline]
    pub fn read(input: &mut BitReader, layout: &Layout) -> Result<Self, Malformed> {
        Ok(Self { object: ObjectId::take(input)?, table: take_table(input, layout)? })
    }
}

impl CreateHead<'_> {
    #[inline]
    pub fn write(&self, out: &mut BitWriter, layout: &Layout) {
        Rebind { object: self.object, table: self.table }.write(out, layout);
        let is_plain = self.origin.is_none() && self.audience_bits == AudienceBits::default();
        out.put_bit(is_plain);
        if is_plain {
            return;
        }
        out.put(self.audience_bits.0.into(), AudienceBits::BITS);
        let none = Origin::default();
        let origin = self.origin.as_deref().unwrap_or(&none);
        origin.archetype.put(out);
        if layout.table(self.table).index == 0 {
            origin.level.put(out);
            origin.placed.put(out);
            origin.parent.put(out);
            put_list(out, &origin.resources);
            out.put_bit(origin.has_relatives);
            if origin.has_relatives {
                put_list(out, &origin.children);
            }
            if self.audience_bits.is_owner() {
                origin.predicted.put(out);
            }
        }
    }

    #[inline]
    pub fn read(input: &mut BitReader, layout: &Layout) -> Result<Self, Malformed> {
        let Rebind { object, table } = Rebind::read(input, layout)?;
        let unit = layout.table(table);
        if input.take_bit() {
            return Ok(Self {
                object,
                table,
                audience_bits: AudienceBits::default(),
                origin: None,
            });
        }
        let audience_bits = AudienceBits(input.take(AudienceBits::BITS) as u8);
        let mut origin = Origin { archetype: Wire::take(input)?, ..Origin::default() };
        if unit.index == 0 {
            (origin.level, origin.placed, origin.parent) =
                (Wire::take(input)?, Wire::take(input)?, Wire::take(input)?);
            origin.resources = take_list(input, MAX_RESOURCES)?;
            origin.has_relatives = input.take_bit();
            if origin.has_relatives {
                origin.children = take_list(input, MAX_SUB_OBJECTS)?;
            }
            if audience_bits.is_owner() {
                origin.predicted = Wire::take(input)?;
            }
            if (1..origin.children.len())
                .any(|at| origin.children[..at].contains(&origin.children[at]))
            {
                return Err(Malformed);
            }
        }
        Ok(Self {
            object,
            table,
            audience_bits,
            origin: (!origin.is_blank()).then_some(Cow::Owned(origin)),
        })
    }
}

fn put_list<T: Wire>(out: &mut BitWriter, items: &[T]) {
    out.put_golomb(items.len() as u32, 0);
    items.iter().for_each(|item| item.put(out));
}

fn take_list<T: Wire, List: FromIterator<T>>(
    input: &mut BitReader,
    max: usize,
) -> Result<List, Malformed> {
    let count = input.take_golomb(0) as usize;
    if count > max {
        return Err(Malformed);
    }
    (0..count).map(|_| T::take(input)).collect()
}

/// A template reaches every player, so it says nothing of the nodes that are not for everyone.
fn is_in_template(node: &NodeLayout) -> bool {
    node.audience == Audience::Everyone
}

/// Writes the nodes that a create carries; with a `template`, only those that differ from it.
#[inline]
pub(crate) fn put_created(
    out: &mut BitWriter,
    unit: &UnitLayout,
    audience_bits: AudienceBits,
    (words, template): (&[u32], Option<&[u32]>),
    mut count: impl FnMut(&NodeLayout, usize),
) {
    for node in unit.nodes_in(unit.created[usize::from(audience_bits.0)]) {
        let (start, words) = (out.bit_len(), &words[node.words()]);
        let is_same = template
            .filter(|_| is_in_template(node))
            .map(|template| words == &template[node.words()]);
        is_same.into_iter().for_each(|is_same| out.put_bit(is_same));
        if is_same != Some(true) {
            put_words(out, &node.set.specs, words);
        }
        count(node, out.bit_len() - start);
    }
}

/// Fills `words`. The nodes that this player does not get take their defaults.
#[inline]
pub(crate) fn take_created(
    input: &mut BitReader,
    unit: &UnitLayout,
    audience_bits: AudienceBits,
    template: Option<&[u32]>,
    words: &mut [u32],
) -> Result<(), Malformed> {
    words.copy_from_slice(&unit.defaults);
    for node in unit.nodes_in(unit.created[usize::from(audience_bits.0)]) {
        let words = &mut words[node.words()];
        match template.filter(|_| is_in_template(node) && input.take_bit()) {
            Some(template) => words.copy_from_slice(&template[node.words()]),
            None if take_words(input, &node.set.specs, words) => {}
            None => return Err(Malformed),
        }
    }
    input.check()
}
