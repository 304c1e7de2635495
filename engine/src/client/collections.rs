//! Reading lists, maps and sets.

use super::Client;
use crate::client::replica::ElementChange;
use crate::elements::Elements;
use crate::ids::ObjectId;
use crate::schema::{Collection, CollectionLayout, FieldLayout, Key, Map, SyncData};

/// A collection of the server's, with the client's fields as its elements have them.
type Mapped<'a> = (&'a CollectionLayout, &'a [FieldLayout]);

impl Client {
    /// The inner `None` is a collection that the server's schema lacks.
    fn collection(&self, object: ObjectId, key: Key) -> Option<Option<(Mapped<'_>, &Elements)>> {
        let (joined, own) = self.object(object)?;
        let Some((remote, fields)) = joined.find_node(own.type_index, key, true)?.remote else {
            return Some(None);
        };
        Some(Some(((remote.collection.as_deref()?, fields), joined.replica.elements(own, remote)?)))
    }

    /// One element of a list, or of a map with `u64` keys.
    pub fn element<T: SyncData>(
        &self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
    ) -> Option<T> {
        self.entry(object, collection, key)
    }

    /// The elements with their keys: those of a list in its order, and of a map in that of the keys.
    pub fn elements<T: SyncData>(
        &self,
        object: ObjectId,
        collection: Collection<T>,
    ) -> Option<impl Iterator<Item = (u64, T)>> {
        self.entries(object, collection.into())
    }

    /// The element of a map with this key. For a key that is in a set, `Some(())`.
    pub fn entry<K: SyncData, T: SyncData>(
        &self,
        object: ObjectId,
        map: impl Into<Map<K, T>>,
        key: K,
    ) -> Option<T> {
        let ((layout, fields), elements) = self.collection(object, map.into().key)??;
        layout.element.read(fields, elements.get(&layout.write_key(&key).ok()?)?, &[])
    }

    /// The elements of a map or a set with their keys, in the order of the keys.
    pub fn entries<K: SyncData, T: SyncData>(
        &self,
        object: ObjectId,
        map: Map<K, T>,
    ) -> Option<impl Iterator<Item = (K, T)>> {
        let found = self.collection(object, map.key)?.into_iter();
        Some(found.flat_map(|((layout, fields), elements)| {
            elements.iter().filter_map(|(key, words)| {
                Some((layout.read_key(key)?, layout.element.read(fields, words, &[])?))
            })
        }))
    }

    /// `None` if the change is of another collection.
    fn changed(&self, change: &ElementChange, key: Key) -> Option<Mapped<'_>> {
        let joined = self.joined.as_ref().filter(|_| change.node.0 == key.id)?;
        let (remote, fields) = joined.find_node(change.type_index, key, true)?.remote?;
        Some((remote.collection.as_deref()?, fields))
    }

    /// The key of the element that an event names. `None` if it is another collection's.
    pub fn changed_key<K: SyncData, T>(&self, change: &ElementChange, map: Map<K, T>) -> Option<K> {
        self.changed(change, map.key)?.0.read_key(&change.stored_key)
    }

    /// The element before a change or a removal. `None` if it is another collection's, or was added
    /// or moved.
    pub fn old_element<T: SyncData>(
        &self,
        change: &ElementChange,
        collection: Collection<T>,
    ) -> Option<T> {
        self.old_entry(change, collection.into())
    }

    /// As [`Self::old_element`], for a map with any key.
    pub fn old_entry<K, T: SyncData>(&self, change: &ElementChange, map: Map<K, T>) -> Option<T> {
        let (layout, fields) = self.changed(change, map.key)?;
        change.old.as_ref()?.read(&layout.element, fields)
    }
}
