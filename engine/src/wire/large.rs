//! The bodies of messages that carry state: transfers, authority's nodes, and the arguments of calls.

use super::elements::take_elements;
use super::record::{put_words, take_words};
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::elements::ElementEdits;
use crate::schema::{AudienceBits, FieldSet, NodeLayout, NodeMask, UnitLayout};

/// Writes the words of some fields and their long one.
pub(crate) fn put_args(out: &mut BitWriter, set: &FieldSet, words: &[u32], long: &[u8]) {
    put_words(out, &set.specs, words);
    if set.long_bytes.is_some() {
        out.put_blob(long);
    }
}

pub(crate) fn take_args(
    input: &mut BitReader,
    set: &FieldSet,
) -> Result<(Vec<u32>, Vec<u8>), Malformed> {
    let mut words = vec![0; set.specs.len()];
    if !take_words(input, &set.specs, &mut words) {
        return Err(Malformed);
    }
    let long =
        set.long_bytes.map(|max| input.take_blob(max as usize)).transpose()?.unwrap_or_default();
    input.check().map(|()| (words, long.to_vec()))
}

/// Writes some nodes of a small unit in full, behind a bit for each of its nodes.
pub(crate) fn put_nodes(out: &mut BitWriter, unit: &UnitLayout, nodes: NodeMask, words: &[u32]) {
    out.put_long(nodes, unit.nodes.len() as u32);
    unit.nodes_in(nodes).for_each(|node| put_words(out, &node.set.specs, &words[node.words()]));
}

/// Overwrites the nodes that [`put_nodes`] wrote, and returns them.
pub(crate) fn take_nodes(
    input: &mut BitReader,
    unit: &UnitLayout,
    words: &mut [u32],
) -> Result<NodeMask, Malformed> {
    let nodes = input.take_long(unit.nodes.len() as u32);
    let is_valid = unit
        .nodes_in(nodes)
        .all(|node| take_words(input, &node.set.specs, &mut words[node.words()]));
    input.check().and(if is_valid { Ok(nodes) } else { Err(Malformed) })
}

/// Starts one node of a transfer. Every node that the player gets has its turn, in order.
pub(crate) fn put_large_node(out: &mut BitWriter, is_present: bool) {
    out.put_bit(is_present);
}

pub(crate) enum LargeNode {
    Data { words: Vec<u32>, long: Vec<u8> },
    Collection(ElementEdits),
}

/// Reads the nodes of a transfer.
pub(crate) fn take_large<'a>(
    input: &mut BitReader,
    unit: &'a UnitLayout,
    audience_bits: AudienceBits,
) -> Result<Vec<(&'a NodeLayout, LargeNode)>, Malformed> {
    let mut nodes = Vec::new();
    for node in unit.nodes_in(unit.created[usize::from(audience_bits.0)]) {
        if input.take_bit() {
            nodes.push((node, take_large_node(input, node)?));
        }
    }
    input.check().map(|()| nodes)
}

fn take_large_node(input: &mut BitReader, node: &NodeLayout) -> Result<LargeNode, Malformed> {
    match &node.collection {
        Some(collection) => take_elements(input, collection).map(LargeNode::Collection),
        None => take_args(input, &node.set).map(|(words, long)| LargeNode::Data { words, long }),
    }
}
