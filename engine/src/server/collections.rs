//! Editing and reading lists, maps and sets.

use std::borrow::Borrow;
use std::cmp::Ordering;

use super::Server;
use crate::elements::{Elements, Place};
use crate::error::Error;
use crate::ids::{ObjectId, Tick};
use crate::schema::{Collection, CollectionLayout, ElementKey, Key, Map, Set, SyncData};
use crate::server::world::store::Journal;

/// Lists.
impl Server {
    /// Appends an element to a list, and returns its key.
    pub fn push<T: SyncData>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        value: T,
    ) -> Result<u64, Error> {
        self.edit_list(object, list.key, |layout, journal, tick| {
            let key = journal.next_key();
            journal.write(ElementKey::Number(key), layout.write_element(&value)?, tick)?;
            Ok(key)
        })
    }

    /// Adds an element to a list in front of the one with the key `before`, and returns its own key.
    pub fn insert_before<T: SyncData>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        before: u64,
        value: T,
    ) -> Result<u64, Error> {
        self.edit_list(object, list.key, |layout, journal, tick| {
            journal.check_key(before)?;
            let (key, after) = (journal.next_key(), journal.elements().previous(Some(before)));
            journal.write(ElementKey::Number(key), layout.write_element(&value)?, tick)?;
            journal.place(key, Place { after }, tick);
            Ok(key)
        })
    }

    /// Moves an element of a list in front of the one with the key `before`, or with `None` to the end.
    pub fn move_before<T>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        key: u64,
        before: Option<u64>,
    ) -> Result<(), Error> {
        self.edit_list(object, list.key, |_, journal, tick| {
            [key].into_iter().chain(before).try_for_each(|key| journal.check_key(key))?;
            let after = journal.elements().previous(before);
            if ![before, after].contains(&Some(key)) {
                journal.place(key, Place { after }, tick);
            }
            Ok(())
        })
    }

    /// Sorts a list. Equal elements keep their order, and as few as can be are sent as moved.
    pub fn sort_by<T: SyncData>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        mut compare: impl FnMut(&T, &T) -> Ordering,
    ) -> Result<(), Error> {
        self.edit_list(object, list.key, |layout, journal, tick| {
            let elements = journal.elements().iter();
            let read =
                elements.map(|(key, words)| Some((key.number(), layout.read_element(words)?)));
            let mut all: Vec<(u64, T)> = read.collect::<Option<_>>().ok_or_else(|| {
                Error::WrongValue("the elements cannot be read as this type".into())
            })?;
            all.sort_by(|one, other| compare(&one.1, &other.1));
            journal.arrange(&Vec::from_iter(all.into_iter().map(|(key, _)| key)), tick);
            Ok(())
        })
    }

    /// Makes a list equal to `values`, and sends only the difference. An element that is still
    /// there keeps its key, and so does one that is replaced in its place.
    pub fn set_list<T: SyncData>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        values: impl IntoIterator<Item = impl Borrow<T>>,
    ) -> Result<(), Error> {
        self.edit_list(object, list.key, |layout, journal, tick| {
            let values = values.into_iter().map(|value| layout.write_element(value.borrow()));
            journal.replace_list(values.collect::<Result<_, _>>()?, tick)
        })
    }

    fn edit_list<R>(
        &mut self,
        object: ObjectId,
        list: Key,
        edit: impl FnOnce(&CollectionLayout, &mut Journal, Tick) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.world.store.edit(object, list, |layout, journal, tick| match layout.is_list {
            true => edit(layout, journal, tick),
            false => Err(Error::invalid("a map is in the order of its keys: insert by key")),
        })
    }
}

/// Lists, and maps with `u64` keys.
impl Server {
    /// Sets the element with this key. A map gains it if it is new; a list must have it.
    pub fn insert<T: SyncData>(
        &mut self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
        value: T,
    ) -> Result<(), Error> {
        self.insert_entry(object, collection, key, value)
    }

    /// Removes an element. The others keep their keys.
    pub fn remove<T>(
        &mut self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
    ) -> Result<(), Error> {
        self.remove_entry(object, collection, key)?.then_some(()).ok_or(Error::NoSuchElement(key))
    }

    /// One element of a list or a map.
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
}

/// Maps and sets with any key.
impl Server {
    /// Adds or replaces the element with this key. For a set, `value` is `()`.
    ///
    /// A key is never clamped: one outside its range is an error.
    pub fn insert_entry<K: SyncData, T: SyncData>(
        &mut self,
        object: ObjectId,
        map: impl Into<Map<K, T>>,
        key: K,
        value: T,
    ) -> Result<(), Error> {
        self.world.store.edit(object, map.into().key, |layout, journal, tick| {
            let (key, words) = (layout.write_key(&key)?, layout.write_element(&value)?);
            if layout.is_list {
                journal.check_key(key.number())?;
            }
            journal.write(key, words, tick)
        })
    }

    /// Removes the element with this key, and says whether there was one.
    pub fn remove_entry<K: SyncData, T>(
        &mut self,
        object: ObjectId,
        map: impl Into<Map<K, T>>,
        key: K,
    ) -> Result<bool, Error> {
        self.world.store.edit(object, map.into().key, |layout, journal, tick| {
            Ok(journal.remove(&layout.write_key(&key)?, tick))
        })
    }

    /// Makes a map equal to `entries`, and sends only the difference. Of equal keys the last counts.
    pub fn set_entries<K: SyncData, T: SyncData>(
        &mut self,
        object: ObjectId,
        map: impl Into<Map<K, T>>,
        entries: impl IntoIterator<Item = (impl Borrow<K>, impl Borrow<T>)>,
    ) -> Result<(), Error> {
        self.world.store.edit(object, map.into().key, |layout, journal, tick| {
            if layout.is_list {
                return Err(Error::invalid("a list gives out its own keys: use `set_list`"));
            }
            let entries = entries.into_iter().map(|(key, value)| {
                Ok((layout.write_key(key.borrow())?, layout.write_element(value.borrow())?))
            });
            journal.replace_map(entries.collect::<Result<_, Error>>()?, tick)
        })
    }

    /// Makes a set equal to `keys`, and sends only the difference.
    pub fn set_keys<K: SyncData>(
        &mut self,
        object: ObjectId,
        set: Set<K>,
        keys: impl IntoIterator<Item = impl Borrow<K>>,
    ) -> Result<(), Error> {
        self.set_entries::<K, ()>(object, set, keys.into_iter().map(|key| (key, ())))
    }

    /// Empties a list, a map or a set.
    pub fn clear<K, T>(
        &mut self,
        object: ObjectId,
        collection: impl Into<Map<K, T>>,
    ) -> Result<(), Error> {
        self.world.store.edit(object, collection.into().key, |_, journal, tick| {
            journal.clear(tick);
            Ok(())
        })
    }

    /// The element with this key.
    pub fn entry<K: SyncData, T: SyncData>(
        &self,
        object: ObjectId,
        map: impl Into<Map<K, T>>,
        key: K,
    ) -> Option<T> {
        let (layout, elements) = self.collection(object, map.into().key)?;
        layout.read_element(elements.get(&layout.write_key(&key).ok()?)?)
    }

    /// The elements with their keys, in the order of the keys.
    pub fn entries<K: SyncData, T: SyncData>(
        &self,
        object: ObjectId,
        map: Map<K, T>,
    ) -> Option<impl Iterator<Item = (K, T)>> {
        let (layout, elements) = self.collection(object, map.key)?;
        let read = |(key, words)| Some((layout.read_key(key)?, layout.read_element(words)?));
        Some(elements.iter().filter_map(read))
    }

    fn collection(&self, object: ObjectId, key: Key) -> Option<(&CollectionLayout, &Elements)> {
        let (store, slot) = (&self.world.store, self.world.store.find(object).ok()?);
        let node = store.layout().node(slot.type_index, key, true).ok()?;
        node.collection.as_deref().zip(store.unit(object.slot(), node.table).cell(node)?.elements())
    }
}
