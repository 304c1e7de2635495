//! Spawning and despawning many objects at once.

use super::world::store::{Drafts, Lifecycle};
use super::{Server, SpawnOptions};
use crate::error::Error;
use crate::ids::ObjectId;
use crate::schema::SyncTree;

/// How many objects ahead each stage of prefetching is.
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
        let staged =
            self.write_each(items, |writer, item| writer.spawn_with(0, make(item), options));
        let (mut objects, mut result) = (Vec::with_capacity(items.len()), staged);
        for (_, spawned) in self.spawned.drain(..) {
            result = result.and(spawned.map(|object| objects.push(object)));
        }
        self.spawned.shrink_to(KEPT_ENTRIES);
        match result {
            Ok(()) => Ok(objects),
            Err(error) => {
                objects.iter().rev().for_each(|object| self.world.withdraw(object.slot()));
                Err(error)
            }
        }
    }

    /// Like [`Self::despawn`] for each object, and faster, as it looks them up ahead of their turn.
    ///
    /// If some do not exist, the others are still despawned and the first error is returned.
    pub fn despawn_each(&mut self, objects: &[ObjectId]) -> Result<(), Error> {
        let mut result = Ok(());
        for (index, &object) in objects.iter().enumerate() {
            objects
                .get(index + LOOKAHEAD)
                .into_iter()
                .for_each(|ahead| self.world.prefetch_object(ahead.slot()));
            result = result.and(self.despawn(object));
        }
        result
    }

    /// What came of the spawns of the writers in the last [`Self::write_each`] or
    /// [`Self::with_writers`], in order, each with the tag that the game gave it.
    pub fn spawned(&self) -> &[(u64, Result<ObjectId, Error>)] {
        &self.spawned
    }

    /// Makes the spawns and despawns of the first `count` stagings.
    pub(super) fn apply_lifecycle(&mut self, count: usize) {
        for index in 0..count {
            if !self.stagings[index].has_lifecycle() {
                continue;
            }
            let (mut steps, mut drafts) = self.stagings[index].take_lifecycle();
            steps.drain(..).for_each(|step| self.apply_step(step, &drafts));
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
                let spawned = options.borrowed(|options| self.begin(draft.type_index, options));
                if let Ok(object) = spawned {
                    drafts.fill(&mut self.world.store, object.slot(), draft);
                    self.world.finish_spawn(object.slot());
                }
                self.spawned.push((tag, spawned));
            }
        }
    }
}
