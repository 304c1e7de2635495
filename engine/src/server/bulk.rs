//! Spawning and despawning many objects at once.

use super::world::store::{DraftId, Drafts, Lifecycle};
use super::{Server, SpawnOptions};
use crate::cache::with_lead;
use crate::error::Error;
use crate::ids::ObjectId;
use crate::schema::SyncTree;

/// How many objects ahead a despawn prefetches.
const LOOKAHEAD: usize = 6;
/// What a burst leaves behind is given back, down to this many entries.
const KEPT_ENTRIES: usize = 1024;

impl Server {
    /// Spawns an object for each item, and returns their ids in the order of the items. They are
    /// made and quantized on the server's threads.
    ///
    /// If any fails, none is spawned.
    pub fn spawn_each<I: Sync, T: SyncTree>(
        &mut self,
        items: &[I],
        options: SpawnOptions,
        make: impl Fn(&I) -> T + Sync,
    ) -> Result<Vec<ObjectId>, Error> {
        let (count, staged) = self.stage_batches(items, |writer, items| {
            items.iter().try_for_each(|item| writer.spawn(0, make(item)))
        });
        let (mut objects, mut result) = (Vec::with_capacity(items.len()), staged);
        let path_count = self.world.paths.count();
        self.drain_lifecycle(count, |server, step, drafts| {
            if let (Lifecycle::Spawn { draft, .. }, Ok(())) = (step, &result) {
                result = server.begin_from((drafts, draft), options).map(|id| objects.push(id));
            }
        });
        // Until they are finished, they can be freed without a trace.
        if let Err(error) = result {
            objects.iter().rev().for_each(|object| self.world.free(object.slot()));
            self.world.paths.truncate(path_count);
            return Err(error);
        }
        objects.iter().for_each(|object| self.world.finish_spawn(object.slot()));
        Ok(objects)
    }

    /// Like [`Self::despawn`] for each object, and faster, as it looks them up ahead of their turn.
    ///
    /// If some do not exist, the others are still despawned and the first error is returned.
    /// A sub-object no longer exists once its parent has had its turn.
    pub fn despawn_each(&mut self, objects: &[ObjectId]) -> Result<(), Error> {
        let mut first_error = None;
        with_lead(
            (self, LOOKAHEAD),
            objects,
            |server, ahead| server.world.prefetch_object(ahead.slot()),
            |server, object| first_error = first_error.take().or(server.despawn(object).err()),
        );
        first_error.map_or(Ok(()), Err)
    }

    /// What came of the spawns of the writers in the last [`Self::write_each`] or
    /// [`Self::with_writers`], in order, each with the tag that the game gave it.
    pub fn spawned(&self) -> &[(u64, Result<ObjectId, Error>)] {
        &self.spawned
    }

    /// Makes the spawns and despawns of the first `count` stagings.
    pub(super) fn apply_lifecycle(&mut self, count: usize) {
        self.spawned.clear();
        self.drain_lifecycle(count, Self::apply_step);
        self.spawned.shrink_to(KEPT_ENTRIES.max(2 * self.spawned.len()));
    }

    fn drain_lifecycle(
        &mut self,
        count: usize,
        mut apply: impl FnMut(&mut Self, Lifecycle, &Drafts),
    ) {
        for index in 0..count {
            if !self.stagings[index].has_lifecycle() {
                continue;
            }
            let (mut steps, mut drafts) = self.stagings[index].take_lifecycle();
            steps.drain(..).for_each(|step| apply(self, step, &drafts));
            steps.shrink_to(KEPT_ENTRIES);
            drafts.clear(32 * KEPT_ENTRIES);
            self.stagings[index].return_lifecycle((steps, drafts));
        }
    }

    fn apply_step(&mut self, step: Lifecycle, drafts: &Drafts) {
        match step {
            // Two writers may end the same object, or one its parent.
            Lifecycle::Despawn(object) => _ = self.despawn(object),
            Lifecycle::Spawn { tag, draft, options } => {
                let spawned = options.borrowed(|options| self.begin_from((drafts, draft), options));
                spawned.iter().for_each(|object| self.world.finish_spawn(object.slot()));
                self.spawned.push((tag, spawned));
            }
        }
    }

    /// Makes a deferred object with the values of a draft.
    fn begin_from(
        &mut self,
        (drafts, draft): (&Drafts, DraftId),
        options: SpawnOptions,
    ) -> Result<ObjectId, Error> {
        let object = self.begin(draft.type_index, options)?;
        drafts.fill(&mut self.world.store, object.slot(), draft);
        Ok(object)
    }
}
