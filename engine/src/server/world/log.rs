//! What the world notes for a feed, while it has one.

use rustc_hash::FxHashSet;

use super::World;
use crate::ids::{GroupId, ObjectId, PathId, Slot, Tick};
use crate::schema::NodePlace;

/// What has happened since the last tick. A slot may have another object by now.
#[derive(Default)]
pub(crate) struct FeedLog {
    /// The objects whose leading unit has a new lane.
    pub placed: Vec<Slot>,
    /// Those with new settings or relations.
    pub retied: Vec<Slot>,
    /// The units, by their table, that have left a resting lane for an active one.
    pub woken: Vec<(u16, Slot)>,
    /// The nodes of large units.
    pub changed: Vec<(Slot, NodePlace)>,
    pub gone: Vec<ObjectId>,
    /// Those that were made or removed.
    pub groups: Vec<GroupId>,
    /// Those that were destroyed or restored, and the new archetypes.
    pub names: Vec<PathId>,
    pub templates: Vec<PathId>,
    /// The slots that stay free for `shelf_ticks` after their object, as it may linger on a mirror.
    spared: FxHashSet<Slot>,
    shelf_ticks: u64,
}

impl FeedLog {
    pub fn new(shelf_ticks: u64) -> Self {
        Self { shelf_ticks, ..Self::default() }
    }
}

impl World {
    pub fn start_log(&mut self, mut log: FeedLog) {
        log.placed.extend(self.store.objects().map(ObjectId::slot));
        (self.log, self.paths.changed) = (Some(Box::new(log)), Some(Vec::new()));
    }

    pub fn stop_log(&mut self) {
        (self.log, self.paths.changed) = (None, None);
    }

    #[inline]
    pub fn note(&mut self, note: impl FnOnce(&mut FeedLog)) {
        if let Some(log) = &mut self.log {
            note(log);
        }
    }

    /// Takes what was noted, and starts afresh.
    pub fn take_log(&mut self) -> FeedLog {
        let log = self.log.as_deref_mut().expect("a feed has a log");
        let spared = std::mem::take(&mut log.spared);
        let names = self.paths.changed.replace(Vec::new()).unwrap_or_default();
        FeedLog {
            names,
            ..std::mem::replace(log, FeedLog { spared, ..FeedLog::new(log.shelf_ticks) })
        }
    }

    pub fn spare_slot(&mut self, slot: Slot) {
        self.note(|log| _ = log.spared.insert(slot));
    }

    pub fn is_spared(&self, slot: Slot) -> bool {
        self.log.as_ref().is_some_and(|log| log.spared.contains(&slot))
    }

    /// The object and its sub-objects are about to be despawned.
    #[inline]
    pub(super) fn note_despawn(&mut self, slot: Slot) {
        if self.log.is_some() {
            for member in self.family(slot) {
                let object = self.store.is_live(member).then(|| self.store.id_at(member));
                self.note(|log| log.gone.extend(object));
            }
        }
    }

    /// The slot has just been freed.
    #[inline]
    pub(super) fn note_free(&mut self, slot: Slot) {
        if let Some(log) = &mut self.log
            && log.spared.remove(&slot)
        {
            self.store.shelve(slot, Tick(self.store.tick().0.saturating_add(log.shelf_ticks)));
        }
    }

    /// The changes of large units, before the seal takes them.
    pub(super) fn note_changes(&mut self) {
        let Some(log) = &mut self.log else { return };
        for &(lane, place) in self.store.logs().flat_map(|(_, log)| &log.changes) {
            let slot = self.store.shards()[lane.block()].slot(lane.lane());
            let is_large = self.store.layout().table(place.table).is_large;
            log.changed.extend(is_large.then_some((slot, place)));
        }
    }

    /// No object or group has had a higher one.
    pub fn highest_generation(&self) -> u32 {
        self.store.highest_generation().max(self.groups.highest_generation())
    }
}
