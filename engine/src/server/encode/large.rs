//! The bodies of transfers, frozen at one tick and shared between players, and checksums.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::bits::BitWriter;
use crate::ids::{ObjectId, Tick};
use crate::schema::{Modes, NodeMask, Standing, UnitLayout};
use crate::server::world::store::{Cell, Row, Store};
use crate::wire;

/// All that decides a body's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    object: ObjectId,
    table: u16,
    standing: Standing,
    last_change: Tick,
    nodes: NodeMask,
    /// Only for a collection's edits.
    baseline: Option<Tick>,
}

/// The bodies that some player's queue still holds.
#[derive(Default)]
pub(crate) struct LargeCache {
    bodies: FxHashMap<Version, Weak<[u8]>>,
    /// By node ordinal: the bytes of all transfers.
    pub node_bytes: FxHashMap<u32, u64>,
}

impl LargeCache {
    /// What takes a player from `baseline`, or from nothing, to the unit's present state.
    pub fn body(
        &mut self,
        store: &Store,
        object: ObjectId,
        table: u16,
        standing: Standing,
        baseline: Option<Tick>,
    ) -> Arc<[u8]> {
        let (unit, row) =
            (store.layout().table(table), store.row(table, store.slot(object.slot()).row));
        let changed = baseline.map_or(NodeMask::MAX, |baseline| {
            row.changed_within(store.tick, store.tick.since(baseline))
        });
        let nodes = changed & unit.created[usize::from(standing.0)];
        let baseline =
            baseline.filter(|_| row.cells().iter().any(|cell| matches!(cell, Cell::Elements(_))));
        let version = Version {
            object,
            table,
            standing,
            last_change: row.last_change(store.tick),
            nodes,
            baseline,
        };
        let body = self.bodies.get(&version).and_then(Weak::upgrade).unwrap_or_else(|| {
            let body: Arc<[u8]> = BitWriter::build(|out| put_body(out, unit, row, version)).into();
            self.bodies.insert(version, Arc::downgrade(&body));
            body
        });
        // The longest node of a unit is the one to blame.
        if let Some(node) =
            unit.nodes_in(nodes).max_by_key(|node| (node.cell.is_some(), row.long(node).len()))
        {
            *self.node_bytes.entry(node.ordinal).or_default() += body.len() as u64;
        }
        body
    }

    /// A dead entry still holds its body's memory.
    pub fn sweep(&mut self) {
        self.bodies.retain(|_, body| body.strong_count() > 0);
    }
}

fn put_body(out: &mut BitWriter, unit: &UnitLayout, row: Row, version: Version) {
    for node in unit.nodes_in(unit.created[usize::from(version.standing.0)]) {
        let is_present = version.nodes & node.mask() != 0;
        wire::put_large_node(out, is_present);
        match node.cell.map(|cell| &row.cells()[cell]) {
            _ if !is_present => {}
            Some(Cell::Elements(elements)) => {
                match version.baseline.and_then(|baseline| elements.changes_after(baseline)) {
                    Some(changes) => wire::put_elements(out, &node.set, false, changes),
                    None => wire::put_elements(
                        out,
                        &node.set,
                        true,
                        elements.iter().map(|(key, words)| (key, Some(words))),
                    ),
                }
            }
            _ => wire::put_args(out, &node.set, &row.values()[node.words()], row.long(node)),
        }
    }
}

/// The checksum of each verified node that a player gets. `old` has the updated words to check.
pub(crate) fn checksums(unit: &UnitLayout, row: Row, old: &[u32], standing: Standing) -> Vec<u8> {
    let nodes = unit
        .nodes_in(unit.created[usize::from(standing.0)])
        .filter(|node| node.modes.contains(Modes::CHECKSUM));
    let checksums = nodes.map(|node| {
        let words = old.get(node.words()).unwrap_or(&row.values()[node.words()]);
        match node.cell.map(|cell| &row.cells()[cell]) {
            Some(Cell::Elements(elements)) => wire::node_checksum(words, &[], elements.iter()),
            _ => wire::node_checksum(words, row.long(node), std::iter::empty()),
        }
    });
    checksums.flat_map(u32::to_le_bytes).collect()
}
