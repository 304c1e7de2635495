//! Applies transfers, and compares units with the server's checksums.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Replica;
use super::events::{Change, ClientEvent, Edit, ElementChange, Old};
use super::history::StateStamp;
use crate::bits::{BitReader, Malformed};
use crate::ids::{NodeId, ObjectId, Tick};
use crate::schema::{AudienceBits, Modes, NodeLayout, Shape, UnitLayout};
use crate::wire::{self, ElementEdits, LargeNode};

pub(crate) type Elements = BTreeMap<u64, Box<[u32]>>;

enum Cell {
    Bytes(Vec<u8>),
    Elements(Elements),
}

/// What large units keep outside their words, by unit.
#[derive(Default)]
pub(super) struct Cells(FxHashMap<u32, Box<[Cell]>>);

impl Cells {
    fn open(&mut self, index: u32, unit: &UnitLayout) {
        let cells =
            unit.nodes.iter().filter(|node| node.cell.is_some()).map(|node| match node.shape {
                Shape::Data => Cell::Bytes(Vec::new()),
                _ => Cell::Elements(Elements::new()),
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

    pub fn elements(&self, unit: u32, node: &NodeLayout) -> Option<&Elements> {
        if let Cell::Elements(elements) = self.get(unit, node)? { Some(elements) } else { None }
    }
}

impl Replica {
    /// The object and the unit that a message names, unless it is from an earlier stay in the scope.
    fn addressed(&self, id: ObjectId, unit: u8, tick: Tick) -> Option<(u32, u32)> {
        let object = self.find(id)?;
        let index = self.objects[object].units().nth(unit.into())?;
        self.units[index].had_entered_by(tick).then_some((object, index))
    }

    pub fn apply_transfer(
        &mut self,
        (id, unit, tick): (ObjectId, u8, Tick),
        audience_bits: AudienceBits,
        is_whole: bool,
        body: &[u8],
    ) -> Result<(), Malformed> {
        let Some((object, index)) = self.addressed(id, unit, tick) else { return Ok(()) };
        let (schema, own) = (self.remote.clone(), &self.units[index]);
        let unit =
            Some(schema.layout().table(own.table)).filter(|unit| unit.is_large).ok_or(Malformed)?;
        let mut nodes = wire::take_large(&mut BitReader::new(body), unit, audience_bits)?;
        let (mut words, had) = match self.rings.history(own.ring).newest() {
            Some(state) if state.tick() >= tick => return Ok(()),
            Some(state) => (state.words().to_vec(), state.nodes(unit)),
            None if is_whole => {
                self.cells.open(index, unit);
                (unit.defaults.clone(), 0)
            }
            None => return Ok(()),
        };
        // A node that the player no longer gets goes back to its default.
        let withdrawn = had & !unit.created[usize::from(audience_bits.0)];
        nodes.extend(unit.nodes_in(withdrawn).map(|node| match node.shape {
            Shape::Data => {
                (node, LargeNode::Data { words: node.set.defaults.clone(), long: Vec::new() })
            }
            _ => {
                (node, LargeNode::Collection(ElementEdits { replaces: true, elements: Vec::new() }))
            }
        }));
        let first_change = self.events.len();
        for (node, content) in nodes {
            match content {
                LargeNode::Data { words: new, long } => {
                    let is_new = had & node.mask() == 0;
                    let is_forced = is_new || withdrawn & node.mask() != 0;
                    self.replace_node(
                        index,
                        (unit, node),
                        (&mut words[node.words()], &new, long),
                        (tick, is_new, is_forced),
                    );
                }
                LargeNode::Collection(edits) => {
                    self.edit_elements(index, (unit, node), edits, tick)?
                }
            }
        }
        let (ring, stamp) =
            (&mut self.units[index].ring, StateStamp { tick, millis: 0, audience_bits, age: 0 });
        self.rings.clear(ring);
        words.resize(words.len().next_multiple_of(4), 0);
        self.rings.file((ring, index), (stamp, words.as_chunks().0), Tick(0));
        self.follow_ownership(object, first_change);
        self.try_show(object);
        Ok(())
    }

    fn replace_node(
        &mut self,
        index: u32,
        (unit, node): (&UnitLayout, &NodeLayout),
        (words, new, mut long): (&mut [u32], &[u32], Vec<u8>),
        (tick, is_new, is_forced): (Tick, bool, bool),
    ) {
        let own = &self.units[index];
        let differs = is_forced || words != new || self.cells.long(index, node) != long;
        if let Some(Cell::Bytes(bytes)) = self.cells.get_mut(index, node) {
            std::mem::swap(bytes, &mut long);
        }
        if differs && self.lens.knows[node.ordinal as usize] {
            self.references.replace(own.object, node, Some(words), Some(new));
            if own.is_announced {
                self.watches.tell(&mut self.events, (index, node), !is_forced, || {
                    let old = (!is_new).then(|| Old {
                        type_index: unit.type_index,
                        words: (*words).into(),
                        long: long.into(),
                    });
                    Change { object: own.object, node: node.id, tick, old }
                });
            }
        }
        words.copy_from_slice(new);
    }

    fn edit_elements(
        &mut self,
        index: u32,
        (unit, node): (&UnitLayout, &NodeLayout),
        edits: ElementEdits,
        tick: Tick,
    ) -> Result<(), Malformed> {
        let own = &self.units[index];
        let (Shape::List { max_len } | Shape::Map { max_len }) = node.shape else {
            return Err(Malformed);
        };
        let Some(Cell::Elements(elements)) = self.cells.get_mut(index, node) else {
            return Err(Malformed);
        };
        let is_listed =
            |key: &u64| edits.elements.binary_search_by_key(key, |element| element.0).is_ok();
        let left_out: Vec<_> = elements
            .keys()
            .take_while(|_| edits.replaces)
            .filter(|key| !is_listed(key))
            .map(|&key| (key, None))
            .collect();
        let (removed, written): (Vec<_>, Vec<_>) =
            edits.elements.into_iter().partition(|(_, words)| words.is_none());
        for (key, after) in left_out.into_iter().chain(removed).chain(written) {
            let before = match after {
                Some(words) => elements.insert(key, words),
                None => elements.remove(&key),
            };
            if elements.len() > max_len as usize {
                return Err(Malformed);
            }
            let (before, after) = (before.as_deref(), elements.get(&key).map(|words| &**words));
            if before == after || !self.lens.knows[node.ordinal as usize] {
                continue;
            }
            self.references.replace(own.object, node, before, after);
            if own.is_announced {
                let edit =
                    before.map_or(Edit::Added, |_| after.map_or(Edit::Removed, |_| Edit::Changed));
                let old = before.map(|words| Old {
                    type_index: unit.type_index,
                    words: words.into(),
                    long: Box::default(),
                });
                self.events.push_back(ClientEvent::Element(ElementChange {
                    object: own.object,
                    node: node.id,
                    key,
                    edit,
                    tick,
                    old,
                }));
            }
        }
        Ok(())
    }

    /// The first node whose checksum differs, if the replica still has the unit as of that tick.
    pub fn verify(
        &self,
        (id, unit, tick): (ObjectId, u8, Tick),
        audience_bits: AudienceBits,
        checksums: &[u8],
    ) -> Option<NodeId> {
        let index = self.addressed(id, unit, tick)?.1;
        let own = &self.units[index];
        let unit = self.layout().table(own.table);
        // A small unit's newer create may have mended it.
        let state = self
            .rings
            .history(own.ring)
            .as_of(tick)
            .filter(|_| unit.is_large || own.created <= tick)
            .filter(|state| !unit.is_restricted || state.audience_bits() == audience_bits)?;
        let nodes = unit
            .nodes_in(unit.created[usize::from(audience_bits.0)])
            .filter(|node| node.modes.contains(Modes::CHECKSUM));
        let differs = |&(node, &expected): &(&NodeLayout, &[u8; 4])| {
            let elements = self
                .cells
                .elements(index, node)
                .into_iter()
                .flatten()
                .map(|(&key, words)| (key, &**words));
            wire::node_checksum(
                &state.words()[node.words()],
                self.cells.long(index, node),
                elements,
            ) != u32::from_le_bytes(expected)
        };
        nodes.zip(checksums.as_chunks().0).find(differs).map(|(node, _)| node.id)
    }
}
