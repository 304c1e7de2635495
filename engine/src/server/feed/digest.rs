//! A hash of a world, which a mirror shares with its origin.

use crate::ids::{Slot, fingerprint};
use crate::schema::{ElementKey, Modes};
use crate::server::Server;
use crate::server::world::store::{Cell, Store};

fn hash_bytes(bytes: &[u8]) -> u64 {
    fingerprint(bytes.iter().map(|&byte| byte.into()))
}

fn hash_words(words: &[u32]) -> u64 {
    fingerprint(words.iter().map(|&word| word.into()))
}

fn hash_cell(cell: &Cell) -> u64 {
    let hash_key = |key: &ElementKey| match key {
        &ElementKey::Number(number) => number,
        ElementKey::Text(text) => hash_bytes(text),
    };
    match cell {
        Cell::Bytes(bytes) => hash_bytes(bytes),
        Cell::Collection(journal) => fingerprint(
            journal.elements().iter().flat_map(|(key, words)| [hash_key(key), hash_words(words)]),
        ),
    }
}

/// A hash of the object's nodes. The feed does not follow those that only migrate.
pub(super) fn hash_state(store: &Store, slot: Slot, has_hidden_words: bool) -> u64 {
    fingerprint(store.units(slot).flat_map(|unit| {
        unit.layout.nodes.iter().filter(|node| node.modes != Modes::MIGRATE).flat_map(move |node| {
            let is_whole = has_hidden_words || node.collection.is_some();
            let count = if is_whole { node.len } else { node.set.field_words };
            [hash_words(&unit.words(node.words())[..count]), unit.cell(node).map_or(0, hash_cell)]
        })
    }))
}

impl Server {
    /// A hash of every spawned object's id, type, world, parent and values, apart from nodes that only
    /// migrate. It is the same on a mirror, on every platform and in every release. It reads the whole
    /// world.
    pub fn world_digest(&self) -> u64 {
        let (world, store) = (&self.world, &self.world.store);
        let hashes = store.objects().filter(|object| store.is_live(object.slot())).map(|object| {
            let slot = object.slot();
            fingerprint([
                object.to_bits().get(),
                store.layout().object_type(store.slot(slot).type_index).id.0.into(),
                world.settings(world.top_level(slot)).world.0.into(),
                world.parent(slot).map_or(0, |parent| parent.to_bits().get()),
                hash_state(store, slot, false),
            ])
        });
        hashes.fold(0, u64::wrapping_add)
    }
}
