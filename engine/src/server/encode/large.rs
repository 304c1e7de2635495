//! The bodies of transfers, frozen at one tick and shared between players, and checksums.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::bits::BitWriter;
use crate::ids::{ObjectId, Tick};
use crate::schema::{AudienceBits, Modes, NodeMask};
use crate::server::world::store::{Cell, Store, Unit};
use crate::wire;

/// All that decides a body's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    object: ObjectId,
    table: u16,
    audience_bits: AudienceBits,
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
        audience_bits: AudienceBits,
        baseline: Option<Tick>,
    ) -> Arc<[u8]> {
        let unit = store.unit(object.slot(), table);
        let changed = baseline.map_or(NodeMask::MAX, |baseline| {
            unit.changed_within(store.tick(), store.tick().since(baseline))
        });
        let nodes = changed & unit.layout.created[usize::from(audience_bits.0)];
        let baseline =
            baseline.filter(|_| unit.cells().iter().any(|cell| cell.elements().is_some()));
        let version = Version {
            object,
            table,
            audience_bits,
            last_change: unit.last_change(store.tick()),
            nodes,
            baseline,
        };
        let body = self.bodies.get(&version).and_then(Weak::upgrade).unwrap_or_else(|| {
            let body: Arc<[u8]> = BitWriter::build(|out| put_body(out, unit, version)).into();
            self.bodies.insert(version, Arc::downgrade(&body));
            body
        });
        // The longest node of a unit is the one to blame.
        if let Some(node) = unit
            .layout
            .nodes_in(nodes)
            .max_by_key(|node| (node.cell.is_some(), unit.long(node).len()))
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

fn put_body(out: &mut BitWriter, unit: Unit, version: Version) {
    for node in unit.layout.nodes_in(unit.layout.created[usize::from(version.audience_bits.0)]) {
        let is_present = version.nodes & node.mask() != 0;
        wire::put_large_node(out, is_present);
        match node.collection.as_deref().zip(unit.cell(node)) {
            _ if !is_present => {}
            Some((layout, Cell::Collection(journal))) => {
                match version.baseline.and_then(|baseline| journal.edits_after(baseline)) {
                    Some(edits) => wire::put_element_edits(out, layout, &edits),
                    None => wire::put_all_elements(out, layout, journal.elements()),
                }
            }
            _ => wire::put_args(out, &node.set, &unit.words(node.words()), unit.long(node)),
        }
    }
}

/// The checksum of each verified node that a player gets. `old` has the updated words to check, unless they
/// are the present ones.
pub(crate) fn checksums(unit: Unit, old: &[u32], audience_bits: AudienceBits) -> Vec<u8> {
    let nodes = unit
        .layout
        .nodes_in(unit.layout.created[usize::from(audience_bits.0)])
        .filter(|node| node.modes.contains(Modes::CHECKSUM));
    let checksums = nodes.map(|node| {
        let present = unit.words(node.words());
        let words = old.get(node.words()).unwrap_or(&present);
        wire::node_checksum(words, unit.long(node), unit.cell(node).and_then(Cell::elements))
    });
    checksums.flat_map(u32::to_le_bytes).collect()
}
