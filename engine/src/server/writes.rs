//! Changing objects, from one thread or from many.

use arrayvec::ArrayVec;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Server;
use crate::cache::prefetch_all;
use crate::error::Error;
use crate::ids::ObjectId;
use crate::schema::{Key, Node, SyncData};
use crate::server::batch::{Cost, Outputs, Starts};
use crate::server::world::store::{Staging, WriteMode, Writer};

/// Quantizing and applying one write.
const WRITE_COST: Cost = Cost(120);
/// The objects that `set_each` looks up at once.
const LOOKAHEAD: usize = 32;
const MAX_BATCHES_PER_THREAD: usize = 3;
const MAX_WRITERS: usize = 1024;

impl Server {
    /// Writes a node, and adds a removable one that the object lacks. A value that quantizes to the one that it has changes nothing.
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
    ///
    /// It also moves a node that a player writes. The player is then told, as by [`Self::correct`].
    pub fn teleport<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        match self.write_node(object, node.key, &value, true) {
            Err(Error::NotAuthority(_)) => {
                self.overwrite(object, node.key, &value, true)?;
                self.grants.keep_on_reject(&self.world.store, object, node.key)
            }
            written => written,
        }
    }

    /// Takes a removable node from an object, if it has it.
    pub fn remove_node<T>(&mut self, object: ObjectId, node: Node<T>) -> Result<(), Error> {
        self.world.store.remove_node(object, node.key)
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
            (object, key),
            &mut self.words,
            WriteMode { is_cut, ..WriteMode::default() },
            |out| value.write(out),
        )
    }

    /// Writes one node of many objects, on the server's threads: `write` gives the object and the
    /// value for each item. This is the fastest way, as it looks up objects ahead of their turn.
    ///
    /// If some writes fail, the others still take effect and the first error is returned.
    pub fn set_each<I: Sync, T: SyncData>(
        &mut self,
        node: Node<T>,
        items: &[I],
        write: impl Fn(&I) -> (ObjectId, T) + Sync,
    ) -> Result<(), Error> {
        let (_, result) = self.stage_batches(items, |writer, items| {
            let (mut result, mut chunks) =
                (Ok(()), [const { ArrayVec::<_, LOOKAHEAD>::new_const() }; 2]);
            let [ready, coming] = &mut chunks;
            let (mut ready, mut coming) = (ready, coming);
            let mut ahead = items.chunks(LOOKAHEAD).skip(2);
            for items in items.chunks(LOOKAHEAD).chain([&[][..]]) {
                ahead.next().into_iter().for_each(prefetch_all);
                coming.clear();
                coming.extend(items.iter().map(&write));
                coming.iter().for_each(|&(object, _)| writer.prefetch(object));
                for (object, value) in ready.iter() {
                    if let Err(error) = writer.stage(*object, node, value) {
                        result = result.and(Err(error));
                    }
                }
                std::mem::swap(&mut ready, &mut coming);
            }
            result
        });
        result
    }

    /// Calls `write` for every item, on the server's threads, and then applies the writes in the
    /// order of the items.
    ///
    /// If `write` fails for some items, the others still take effect and the first error is returned.
    /// If it panics, none does.
    pub fn write_each<I: Sync>(
        &mut self,
        items: &[I],
        write: impl Fn(&mut Writer, &I) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let (count, result) = self.stage_batches(items, |writer, items| {
            let mut result = Ok(());
            for item in items {
                if let Err(error) = write(writer, item) {
                    result = result.and(Err(error));
                }
            }
            result
        });
        self.apply_lifecycle(count);
        result
    }

    /// Applies the writes, and leaves the spawns and despawns in the stagings, whose count it returns.
    pub(super) fn stage_batches<I: Sync>(
        &mut self,
        items: &[I],
        write: impl Fn(&mut Writer, &[I]) -> Result<(), Error> + Sync,
    ) -> (usize, Result<(), Error>) {
        if items.is_empty() {
            return (0, Ok(()));
        }
        let Self { world, stagings, batches, .. } = self;
        // Locked only to report an error.
        let first_error = Mutex::new(None::<(usize, Error)>);
        let cost = WRITE_COST * items.len();
        let count = self.pool.enter(cost, |team| {
            // Each shard reads a buffer of every batch, so there are few.
            let count = team.batch_count(cost).min(MAX_BATCHES_PER_THREAD * team.threads());
            batches.plan_evenly(count, items.len());
            let parts = (Starts::default(), (items, Outputs::new(stagings, batches)));
            team.for_each(batches, parts, |(start, (items, staging))| {
                if let Err(error) = write(&mut Writer::new(&world.store, staging), items) {
                    let mut first = first_error.lock();
                    *first = first.take().filter(|first| first.0 < start).or(Some((start, error)));
                }
            });
            world.store.apply(&mut stagings[..count], team, batches);
            count
        });
        (count, first_error.into_inner().map_or(Ok(()), |(_, error)| Err(error)))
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
            .collect::<SmallVec<[_; 16]>>());
        self.pool.enter(stagings.iter().map(Staging::cost).sum(), |team| {
            world.store.apply(stagings, team, batches)
        });
        self.apply_lifecycle(count);
        Ok(result)
    }
}
