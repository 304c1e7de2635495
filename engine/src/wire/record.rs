//! The state of one unit: guard bits down its tree, then the words of each node that changed.

use crate::bits::{BitReader, BitWriter, Gather, Malformed};
use crate::elements::Elements;
use crate::ids::fingerprint;
use crate::limits::MAX_SMALL_UNIT_BYTES;
use crate::schema::{AudienceBits, ElementKey, NodeLayout, NodeMask, UnitLayout, WordSpec};

/// Room for the words of any small unit.
pub(crate) type Scratch = [u32; MAX_SMALL_UNIT_BYTES / 4];
/// The same in quads, and one for what is read past them.
pub(crate) const SCRATCH_QUADS: usize = MAX_SMALL_UNIT_BYTES / 16 + 1;

/// Calls `visit` for each step of the tree that these audience bits get, with the step's nodes and its
/// data node if it is one. `visit` says whether to go below.
#[inline(always)]
fn walk(
    unit: &UnitLayout,
    audience_bits: AudienceBits,
    mut visit: impl FnMut(NodeMask, Option<&NodeLayout>) -> bool,
) {
    let mut steps = unit.walk(audience_bits).iter();
    while let Some(step) = steps.next() {
        if !visit(step.nodes, unit.node_at(step)) && step.below > 0 {
            steps.nth(usize::from(step.below) - 1);
        }
    }
}

/// Writes the guards of an update and lets `put_node` write each node that is in it. `count` learns
/// the bits of each.
#[inline(always)]
fn put_tree(
    out: &mut BitWriter,
    unit: &UnitLayout,
    (audience_bits, changed): (AudienceBits, NodeMask),
    mut count: impl FnMut(&NodeLayout, usize),
    mut put_node: impl FnMut(&mut Gather, &NodeLayout),
) {
    let carried = unit.updated[usize::from(audience_bits.0)];
    // The only node of a unit needs no guard.
    let is_guarded = carried & carried.wrapping_sub(1) != 0;
    Gather::run(
        out,
        #[inline(always)]
        |out| {
            if unit.is_restricted {
                out.put((audience_bits.0.into(), AudienceBits::BITS));
            }
            walk(
                unit,
                audience_bits,
                #[inline(always)]
                |nodes, node| {
                    let is_in = nodes & changed != 0 || !is_guarded;
                    out.put(((is_in & is_guarded).into(), is_guarded.into()));
                    if let (true, Some(node)) = (is_in, node) {
                        let start = out.bit_len();
                        put_node(out, node);
                        count(node, out.bit_len() - start);
                    }
                    is_in
                },
            );
        },
    );
}

/// The counterpart of [`put_tree`]. `take_node` says whether the node's words are in range.
#[inline(always)]
pub(super) fn take_tree(
    input: &mut BitReader,
    unit: &UnitLayout,
    mut take_node: impl FnMut(&mut BitReader, &NodeLayout) -> bool,
) -> Result<(AudienceBits, NodeMask), Malformed> {
    let audience_bits =
        AudienceBits(if unit.is_restricted { input.take(AudienceBits::BITS) as u8 } else { 0 });
    let carried = unit.updated[usize::from(audience_bits.0)];
    let (mut present, mut is_valid) = (0, true);
    walk(
        unit,
        audience_bits,
        #[inline(always)]
        |nodes, node| {
            let is_in = carried & carried.wrapping_sub(1) == 0 || input.take_bit();
            if let (true, Some(node)) = (is_in, node) {
                is_valid &= take_node(input, node);
                present |= nodes;
            }
            is_in
        },
    );
    input.check()?;
    if is_valid { Ok((audience_bits, present)) } else { Err(Malformed) }
}

#[inline(always)]
fn gather_words(out: &mut Gather, specs: &[WordSpec], words: &[u32]) {
    for (at, (spec, &word)) in specs.iter().zip(words).enumerate() {
        if WordSpec::is_present(specs, &words[..at]) {
            out.put((word.into(), spec.bits.into()));
        }
    }
}

#[inline]
pub(super) fn put_words(out: &mut BitWriter, specs: &[WordSpec], words: &[u32]) {
    Gather::run(out, |out| gather_words(out, specs, words));
}

/// False if a word is out of its range.
#[inline]
pub(super) fn take_words(input: &mut BitReader, specs: &[WordSpec], words: &mut [u32]) -> bool {
    let mut is_valid = true;
    for (at, spec) in specs[..words.len()].iter().enumerate() {
        words[at] = if WordSpec::is_present(specs, &words[..at]) {
            input.take(spec.bits.into()) as u32
        } else {
            0
        };
        is_valid &= words[at] <= spec.max;
    }
    is_valid
}

/// Writes the `changed` nodes in full.
pub(crate) fn put_absolute(
    out: &mut BitWriter,
    unit: &UnitLayout,
    audience_bits_and_changed: (AudienceBits, NodeMask),
    words: &[u32],
    count: impl FnMut(&NodeLayout, usize),
) {
    put_tree(out, unit, audience_bits_and_changed, count, |out, node| {
        gather_words(out, &node.set.specs, &words[node.words()])
    });
}

/// Overwrites the nodes that the record has, and returns them.
pub(crate) fn take_absolute(
    input: &mut BitReader,
    unit: &UnitLayout,
    words: &mut [u32],
) -> Result<(AudienceBits, NodeMask), Malformed> {
    take_tree(input, unit, |input, node| {
        take_words(input, &node.set.specs, &mut words[node.words()])
    })
}

/// A hash of a node's words, its long field, and the elements that are not in its words.
pub(crate) fn node_checksum(words: &[u32], long: &[u8], elements: Option<&Elements>) -> u32 {
    fn packed(bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks(7).map(|chunk| chunk.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
    }
    let elements = elements.filter(|_| words.is_empty()).into_iter().flat_map(Elements::iter);
    let elements = elements.flat_map(|(key, words)| {
        let text = if let ElementKey::Text(bytes) = key { &**bytes } else { &[] };
        words.iter().map(|&word| word.into()).chain(packed(text)).chain([key.number()])
    });
    fingerprint(packed(long).chain(words.iter().map(|&word| word.into())).chain(elements)) as u32
}
