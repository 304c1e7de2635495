//! An object from its spawn until its slot is free, and the lanes that it has meanwhile.

use super::relations::Relevance;
use super::{BlockLane, Departure, Occupant, Settings, Traits, World};
use crate::error::Error;
use crate::ids::{ObjectId, Origin, PlayerId, Slot, WorldId};
use crate::limits::MAX_UPDATE_LEVEL;
use crate::server::world::store::Life;

/// All that is fixed about an object before its state is written.
pub(crate) struct Birth {
    pub type_index: u16,
    pub world: WorldId,
    pub relevance: Relevance,
    pub owner: Option<PlayerId>,
    pub origin: Option<Origin>,
}

impl World {
    /// Makes a deferred object.
    #[inline]
    pub fn begin_spawn(&mut self, birth: Birth) -> Result<ObjectId, Error> {
        let Birth { type_index, world, relevance, mut owner, origin } = birth;
        if let Some(origin) = &origin {
            self.check_origin(origin)?;
            owner = owner.or_else(|| self.owner(origin.parent?.slot()));
        }
        let object = self.store.insert(type_index)?;
        let slot = object.slot();
        self.reset_settings(slot, world, relevance);
        if let Some(origin) = origin {
            self.adopt_origin(object, origin);
        }
        if owner.is_some() {
            self.set_owner(slot, owner);
        }
        Ok(object)
    }

    #[inline]
    pub(super) fn reset_settings(&mut self, slot: Slot, world: WorldId, relevance: Relevance) {
        let blank = Settings {
            world,
            last_lane: BlockLane::NOWHERE,
            relevance,
            importance: 0,
            level: 0,
            is_asleep: false,
            has_relations: false,
        };
        match self.settings.get_mut(slot.index()) {
            Some(before) => *before = Settings { last_lane: before.last_lane, ..blank },
            None => self.settings.resize(slot.index() + 1, blank),
        }
    }

    fn check_origin(&self, origin: &Origin) -> Result<(), Error> {
        origin.parent.map_or(Ok(()), |parent| self.check_room(parent, 0))?;
        match origin.placed.map(|path| self.paths.get(path)) {
            Some(path) if path.is_taken => {
                Err(Error::invalid(format!("an object is already placed as `{}`", path.text)))
            }
            _ => Ok(()),
        }
    }

    fn adopt_origin(&mut self, object: ObjectId, origin: Origin) {
        if let Some(template) =
            origin.archetype.and_then(|path| self.paths.get(path).template.clone())
        {
            let tables = self.store.tables_of(object.slot());
            tables.zip(&template.units).for_each(|(table, (words, cells))| {
                self.store.fill(object.slot(), table, words, cells)
            });
        }
        origin.placed.into_iter().for_each(|path| self.paths.get_mut(path).is_taken = true);
        if let Some(parent) = origin.parent {
            self.relations_mut(parent.slot()).origin.children.push(object);
        }
        self.relations_mut(object.slot()).origin = origin;
    }

    /// Lets players have a deferred object and its sub-objects, unless its own parent is deferred.
    #[inline]
    pub fn finish_spawn(&mut self, slot: Slot) {
        if self
            .parent(slot)
            .is_some_and(|parent| self.store.slot(parent.slot()).life == Life::Deferred)
        {
            return;
        }
        if self.relations(slot).is_none() {
            self.store.set_life(slot, Life::Live);
            return self.unplaced.push(self.store.id_at(slot));
        }
        for member in self.family(slot) {
            self.store.set_life(member, Life::Live);
            self.unplaced.push(self.store.id_at(member));
            if let Some(path) = self.origin(member).and_then(|origin| origin.placed) {
                self.paths.restore(path);
            }
            if let Some(parent) = self.parent(member) {
                self.relations_mut(parent.slot()).origin.has_relatives = true;
            }
        }
        self.tell_parent(slot, |events| &mut events.adopted);
    }

    /// Ends an object and its sub-objects for the game. If they `linger`, players with calls on them
    /// keep them until [`Self::free`].
    pub fn despawn(&mut self, slot: Slot, lingers: bool) {
        self.note_despawn(slot);
        if !lingers {
            return self.free(slot);
        }
        for member in self.family(slot) {
            match self.store.slot(member).life {
                Life::Deferred => self.free(member),
                Life::Live => self.store.set_life(member, Life::Lingering),
                Life::Free | Life::Lingering => continue,
            }
            if let Some(path) = self.origin(member).and_then(|origin| origin.placed) {
                self.paths.doom(path);
            }
        }
        self.relations_mut(slot).is_lingering = true;
        self.describe_lanes(slot);
        self.renew_parent(slot);
    }

    /// Prefetches what a despawn reads.
    #[inline]
    pub fn prefetch_object(&self, slot: Slot) {
        self.store.prefetch_slot(slot);
        self.settings.get(slot.index()).into_iter().for_each(crate::cache::prefetch);
    }

    /// Frees the slots of an object and its sub-objects.
    pub fn free(&mut self, slot: Slot) {
        self.leave_parent(slot);
        for member in self.family(slot) {
            let (object, life) = (self.store.id_at(member), self.store.slot(member).life);
            self.settings[member.index()].last_lane = self.store.leading_lane(member);
            for unit in 0..self.store.tables_of(member).len() as u8 {
                let lane = self.store.lane(member, unit);
                if lane.is_somewhere() {
                    let departure =
                        Departure { lane, object, unit, has_hopped: false, last_changes: None };
                    self.store.shards_mut().despawn(departure);
                }
            }
            if let Some(path) = self.cut_relations(member).and_then(|origin| origin.placed) {
                if life == Life::Lingering {
                    // It gave up its name at its despawn, and another may have it now.
                    self.paths.destroy_if_doomed(path);
                } else {
                    self.paths.get_mut(path).is_taken = false;
                    if life != Life::Deferred {
                        self.paths.destroy(path);
                    }
                }
            }
            self.store.remove(member);
            self.note_free(member);
        }
    }

    /// Changes what the game has chosen for an object.
    pub fn edit_settings(&mut self, slot: Slot, edit: impl FnOnce(&mut Settings)) {
        let settings = &mut self.settings[slot.index()];
        let before = *settings;
        edit(settings);
        let settings = *settings;
        if settings == before {
            return;
        }
        self.note(|log| log.retied.push(slot));
        let at = self.store.leading_lane(slot);
        if (before.world, before.relevance) != (settings.world, settings.relevance)
            && at.is_somewhere()
        {
            self.store.shards_mut().reconsider(at);
            // Groups and overrides count for every relevance but one, and the lane may stay.
            self.mark_stale(slot, None);
        }
        self.describe_lanes(slot);
    }

    /// What a block must know of the unit of this table of the slot's object.
    #[inline]
    pub(super) fn describe(&self, slot: Slot, table: u16) -> (Occupant, Traits<bool>) {
        let (settings, relations, unit) =
            (self.settings(slot), self.relations(slot), self.store.layout().table(table));
        let object_type = self.store.layout().object_type(unit.type_index);
        let origin = relations.map(|relations| &relations.origin);
        let level =
            if settings.is_asleep { MAX_UPDATE_LEVEL } else { unit.def.level.max(settings.level) };
        let importance = object_type.importance as i8 + settings.importance;
        let has_children = origin.is_some_and(|origin| !origin.children.is_empty());
        let traits = Traits {
            public: matches!(settings.relevance, Relevance::Always | Relevance::Near),
            lingering: relations.is_some_and(|relations| relations.is_lingering),
            leading: unit.index == 0,
            followed: unit.index == 0 && (object_type.tables.len() > 1 || has_children),
            related: settings.has_relations,
            restricted: unit.is_restricted,
            large: unit.is_large,
            gated: unit.is_gated,
            named: origin.is_some_and(|origin| origin.paths().next().is_some()),
            locating: object_type.locator.is_some_and(|place| place.table == table)
                && origin.is_none_or(|origin| origin.parent.is_none()),
            slow: level > 0,
            weighted: importance != 0,
            rewound: unit.rewound_nodes != 0,
        };
        (Occupant { slot, table, level, importance }, traits)
    }

    /// Brings the object's lanes up to date with its settings and relations.
    pub(super) fn describe_lanes(&mut self, slot: Slot) {
        for (unit, table) in (0..).zip(self.store.tables_of(slot)) {
            let at = self.store.lane(slot, unit);
            if at.is_somewhere() {
                let (occupant, traits) = self.describe(slot, table);
                self.store.shards_mut().describe(at, occupant, traits);
            }
        }
    }
}
