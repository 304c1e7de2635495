//! Applies transfers, and compares units with the server's checksums.

use super::Replica;
use super::events::{Change, Old};
use super::history::StateStamp;
use crate::bits::{BitReader, Malformed};
use crate::elements::ElementEdits;
use crate::ids::{NodeId, ObjectId, Tick};
use crate::schema::{AudienceBits, Modes, NodeLayout, UnitLayout};
use crate::wire::{self, LargeNode};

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
        nodes.extend(unit.nodes_in(withdrawn).map(|node| match &node.collection {
            Some(layout) => (node, LargeNode::Collection(ElementEdits::whole(layout, []))),
            None => (node, LargeNode::Data { words: node.set.defaults.clone(), long: Vec::new() }),
        }));
        let first_change = self.events.len();
        for (node, content) in nodes {
            match content {
                LargeNode::Data { words: new, long } => self.replace_node(
                    index,
                    (unit, node),
                    (&mut words[node.words()], &new, long),
                    (tick, had & node.mask() != 0, withdrawn & node.mask() == 0),
                ),
                LargeNode::Collection(edits) => {
                    let (storage, mut listeners) = self.split();
                    listeners.edit_elements(
                        (index, &storage.units[index], unit),
                        node,
                        edits,
                        tick,
                    )?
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

    /// `had` and `has` say whether the player was and is in the node's audience.
    fn replace_node(
        &mut self,
        index: u32,
        (unit, node): (&UnitLayout, &NodeLayout),
        (words, new, mut long): (&mut [u32], &[u32], Vec<u8>),
        (tick, had, has): (Tick, bool, bool),
    ) {
        let own = &self.units[index];
        let differs = had != has || words != new || self.cells.long(index, node) != long;
        self.cells.swap_long(index, node, &mut long);
        if differs && self.lens.knows[node.ordinal as usize] {
            self.references.replace((own.object, node.id), &node.set, (Some(words), Some(new)));
            let (had, has) = (had && node.set.is_present(words), has && node.set.is_present(new));
            if own.is_announced {
                self.watches.tell(&mut self.events, (index, node), (had, has), || {
                    let old = had.then(|| Old {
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
            let (long, elements) = (self.cells.long(index, node), self.cells.elements(index, node));
            wire::node_checksum(&state.words()[node.words()], long, elements)
                != u32::from_le_bytes(expected)
        };
        nodes.zip(checksums.as_chunks().0).find(differs).map(|(node, _)| node.id)
    }
}
