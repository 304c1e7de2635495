//! Gives a mirror's objects the origin's words.

use super::Mirroring;
use crate::elements::ElementEdits;
use crate::ids::{LaneMask, ObjectId, Slot};
use crate::schema::{Layout, NodeLayout, NodeMask, UnitLayout};
use crate::server::Server;
use crate::server::feed::format::{Content, Fault, Movers, NodeChange, Reader, is_valid};
use crate::server::feed::roster::RegionId;
use crate::server::world::store::{Cell, Journal, Store};
use crate::server::world::{Template, World};

/// About what an object takes besides its words, and what each of its relations does.
const OBJECT_BYTES: usize = 256;
const RELATION_BYTES: usize = 96;

#[inline]
fn write_node(
    store: &mut Store,
    (slot, node): (Slot, &NodeLayout),
    words: &[u32],
    content: Option<Content>,
) -> Result<(), Fault> {
    let inline = node.collection.as_ref().filter(|_| node.is_inline());
    let inline = inline.map(|layout| Content::Elements(ElementEdits::unflatten(layout, words)));
    let tick = store.tick();
    let edit = inline.or(content).map(|own| move |cell: &mut Cell| own.store(node, cell, tick));
    store.write_mirrored((slot, node.place()), words, edit)
}

/// Passes over an object that has been despawned.
#[inline]
fn write_mover(
    store: &mut Store,
    unit: &UnitLayout,
    (object, nodes): (ObjectId, NodeMask),
    words: &[u32],
) -> Result<(), Fault> {
    if nodes == 0 || !store.find(object).is_ok_and(|own| own.type_index == unit.type_index) {
        return Ok(());
    }
    for bit in LaneMask(nodes).into_iter().take_while(|&bit| bit < unit.updated_nodes) {
        let node = &unit.nodes[bit];
        if !is_valid(&unit.specs, words, node.words()) {
            return Err(Fault::Malformed);
        }
        write_node(store, (object.slot(), node), &words[node.words()], None)?;
    }
    Ok(())
}

/// Brings an object that exists to this state.
pub(super) fn write_state(
    store: &mut Store,
    layout: &Layout,
    slot: Slot,
    state: &Template,
) -> Result<(), Fault> {
    for (table, (words, cells)) in store.tables_of(slot).zip(&state.units) {
        for node in &layout.table(table).nodes {
            let content =
                node.cell.filter(|_| !node.is_inline()).map(|at| Content::of(node, &cells[at]));
            write_node(store, (slot, node), &words[node.words()], content)?;
        }
    }
    Ok(())
}

/// About the memory of a unit's cells.
pub(super) fn weigh_cells(unit: &UnitLayout, cells: &[Cell]) -> usize {
    let cells = cells.iter().zip(unit.nodes.iter().filter(|node| node.cell.is_some()));
    let weights = cells.map(|(cell, node)| match cell {
        Cell::Bytes(bytes) => bytes.len(),
        Cell::Collection(journal) => {
            let words = node.collection.as_ref().map_or(0, |own| own.stride());
            size_of::<Journal>() + journal.entry_count() * (Journal::ELEMENT_BYTES + 4 * words)
        }
    });
    weights.sum()
}

impl Mirroring {
    pub(super) fn read_movers(
        &mut self,
        server: &mut Server,
        input: &mut Reader,
        id: RegionId,
    ) -> Result<(), Fault> {
        let (schema, lists) = (server.schema().clone(), &mut self.roster[id].own);
        let weigh = |lists: &[Movers<NodeMask>]| lists.iter().map(Movers::memory).sum::<usize>();
        self.bytes -= weigh(lists);
        let mut read = || {
            while let Some(table) = input.take::<Option<u16>>()? {
                let unit = schema.layout().tables.get(usize::from(table));
                let unit = unit
                    .filter(|own| !own.is_large && own.updated_words > 0)
                    .ok_or(Fault::Malformed)?;
                let at = lists.iter().position(|own| own.table == table).unwrap_or(lists.len());
                lists.extend((at == lists.len()).then(|| Movers::new(unit)));
                lists[at].take_step(
                    (input, &mut self.scratch),
                    (unit, &mut self.tally),
                    |row, words| write_mover(&mut server.world.store, unit, row, words),
                )?;
            }
            Ok(())
        };
        let result = read();
        lists.retain(|own| own.len() > 0);
        self.bytes += weigh(lists);
        // Many ticks may be read before any is written.
        self.unwritten.push(id);
        if self.unwritten.len() > 2 * self.roster.len() {
            self.unwritten = self.roster.regions().map(|(_, id)| id).collect();
        }
        result
    }

    /// Writes what the movers have changed since the last call.
    pub fn write_movers(&mut self, server: &mut Server) -> Result<(), Fault> {
        let schema = server.schema().clone();
        for id in self.unwritten.drain(..) {
            for movers in &mut self.roster[id].own {
                let unit = schema.layout().table(movers.table);
                for ((object, nodes), words) in movers.rows_mut() {
                    write_mover(
                        &mut server.world.store,
                        unit,
                        (*object, std::mem::take(nodes)),
                        words,
                    )?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn write_change(
        &mut self,
        world: &mut World,
        change: NodeChange,
    ) -> Result<(), Fault> {
        let (NodeChange { object, place, words, content }, schema) =
            (change, world.store.schema().clone());
        if world.store.find(object)?.type_index != schema.layout().table(place.table).type_index {
            return Err(Fault::Malformed);
        }
        write_node(&mut world.store, (object.slot(), schema.layout().at(place)), &words, content)?;
        self.weigh(world, object.slot())
    }

    /// Counts the object's memory, as if all its small units were moving.
    pub(super) fn weigh(&mut self, world: &World, slot: Slot) -> Result<(), Fault> {
        let states = 2 + world.store.history_ticks() as usize;
        let units = world.store.units(slot).map(|unit| {
            let copies = if unit.layout.is_large { 1 } else { states };
            size_of_val(&unit.layout.defaults[..]) * copies + weigh_cells(unit.layout, unit.cells())
        });
        let groups = world.relations(slot).map_or(0, |relations| 4 + relations.groups.len());
        let relations =
            groups + self.claims.get(&slot).map_or(0, |claims| claims.players().count());
        self.set_weight(slot, OBJECT_BYTES + units.sum::<usize>() + RELATION_BYTES * relations);
        if self.bytes <= self.max_bytes { Ok(()) } else { Err(Fault::TooLarge) }
    }

    pub(super) fn set_weight(&mut self, slot: Slot, bytes: usize) {
        self.weights.resize(self.weights.len().max(slot.index() + 1), 0);
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        self.bytes += bytes as usize;
        self.bytes -= std::mem::replace(&mut self.weights[slot.index()], bytes) as usize;
    }
}
