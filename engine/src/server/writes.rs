//! Changing objects, from one thread or from many.

use parking_lot::Mutex;

use super::Server;
use crate::batch::Cost;
use crate::error::Error;
use crate::ids::ObjectId;
use crate::schema::{Collection, FieldWriter, Key, Node, Shape, SyncData};
use crate::store::{Change, Elements, Staging, Writer};

/// Quantizing and applying one write.
const WRITE_COST: Cost = Cost(60);
const MAX_WRITERS: usize = 1024;

impl Server {
    /// Writes a node. A value that quantizes to the one that it has changes nothing.
    ///
    /// Numbers are clamped to their range and a quantized NaN is zero; text or bytes that are too
    /// long are an error.
    #[inline]
    pub fn set<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        self.write_node(object, node.key, &value, false)
    }

    /// Like [`Self::set`] for a smooth node, but clients snap to the value and do not glide there.
    pub fn teleport<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        self.write_node(object, node.key, &value, true)
    }

    #[inline]
    pub(super) fn write_node<T: SyncData>(
        &mut self,
        object: ObjectId,
        key: Key,
        value: &T,
        is_cut: bool,
    ) -> Result<(), Error> {
        self.world.store.set(
            object,
            key,
            &mut self.words,
            Change { is_cut, ..Change::default() },
            |out| value.write(out),
        )
    }

    /// Calls `write` for every item, on the server's threads, and then applies the writes in the
    /// order of the items. This is the fast way to write many objects.
    ///
    /// If `write` fails for some items, the others still take effect and the first error is returned.
    /// If it panics, none does.
    pub fn write_each<I: Sync>(
        &mut self,
        items: &[I],
        write: impl Fn(&mut Writer, &I) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let Self { world, stagings, batches, .. } = self;
        // Locked only to report an error.
        let first_error = Mutex::new(None::<(usize, Error)>);
        self.workers.enter(WRITE_COST * items.len(), |batch_count| {
            stagings.resize_with(stagings.len().max(batch_count), Staging::default);
            batches.plan_evenly(batch_count, items.len());
            batches.run(&mut vec![(); items.len()], stagings, |range, _, staging| {
                let mut writer = Writer::new(&world.store, staging);
                let mut failure = None;
                for (index, item) in range.clone().zip(&items[range]) {
                    if let Err(error) = write(&mut writer, item) {
                        failure.get_or_insert((index, error));
                    }
                }
                if let Some(failure) = failure {
                    let mut first = first_error.lock();
                    *first = first.take().filter(|first| first.0 < failure.0).or(Some(failure));
                }
            });
            world.store.apply(&mut stagings[..batch_count], batches, batch_count);
        });
        first_error.into_inner().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Lends `count` writers to `run`, which may give them to threads of its own, and then applies
    /// their writes in the order of the writers.
    pub fn with_writers<R>(
        &mut self,
        count: usize,
        run: impl FnOnce(&mut [Writer]) -> R,
    ) -> Result<R, Error> {
        Error::check_limit("writers", count, MAX_WRITERS)?;
        let Self { world, stagings, batches, .. } = self;
        stagings.resize_with(stagings.len().max(count), Staging::default);
        let stagings = &mut stagings[..count];
        let result = run(&mut stagings
            .iter_mut()
            .map(|staging| Writer::new(&world.store, staging))
            .collect::<smallvec::SmallVec<[_; 16]>>());
        self.workers.enter(stagings.iter().map(Staging::cost).sum(), |batch_count| {
            world.store.apply(stagings, batches, batch_count)
        });
        Ok(result)
    }

    /// Appends an element to a list, and returns its key.
    pub fn push<T: SyncData>(
        &mut self,
        object: ObjectId,
        list: Collection<T>,
        value: T,
    ) -> Result<u64, Error> {
        self.write_element(object, list.key, &value, |shape, elements| match shape {
            Shape::List { .. } => Ok(elements.next_key()),
            _ => Err(Error::invalid("a map has no end to push to: use `insert`")),
        })
    }

    /// Sets the element with this key. A map gains it if it is new; a list must have it.
    pub fn insert<T: SyncData>(
        &mut self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
        value: T,
    ) -> Result<(), Error> {
        let choose = |shape, elements: &Elements| match shape {
            Shape::List { .. } if elements.get(key).is_none() => Err(Error::NoSuchElement(key)),
            _ => Ok(key),
        };
        self.write_element(object, collection.key, &value, choose).map(drop)
    }

    /// Removes an element. The others keep their keys.
    pub fn remove<T>(
        &mut self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
    ) -> Result<(), Error> {
        let schema = self.schema().clone();
        let (row, node) =
            self.world.store.writable(schema.layout(), object, collection.key, true)?;
        self.world
            .store
            .edit(row, node, |elements, tick| elements.remove(key, tick).map(|()| ((), true)))
    }

    pub(super) fn write_element<T: SyncData>(
        &mut self,
        object: ObjectId,
        key: Key,
        value: &T,
        choose_key: impl FnOnce(Shape, &Elements) -> Result<u64, Error>,
    ) -> Result<u64, Error> {
        let schema = self.schema().clone();
        let (row, node) = self.world.store.writable(schema.layout(), object, key, true)?;
        self.words.clone_from(&node.set.defaults);
        FieldWriter::run(&node.set.fields, &mut self.words, &mut Vec::new(), |out| {
            value.write(out)
        })?;
        self.world.store.edit(row, node, |elements, tick| {
            let key = choose_key(node.shape, elements)?;
            Ok((key, elements.insert(key, &self.words, tick)?))
        })
    }
}
