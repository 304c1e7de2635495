//! An object from its spawn until its slot is free, and the lanes that it has meanwhile.

use smallvec::SmallVec;

use super::blocks::{Home, News, Occupant};
use super::ties::Relevance;
use super::{Settings, World};
use crate::error::Error;
use crate::ids::{Address, LaneMask, ObjectId, Origin, PlayerId, WorldId};
use crate::limits::{MAX_SUB_OBJECT_DEPTH, MAX_SUB_OBJECTS, MAX_UPDATE_LEVEL};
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
        let last_lane =
            self.settings.get(slot as usize).map_or(Address::NOWHERE, |before| before.last_lane);
        let settings = Settings {
            world,
            last_lane,
            relevance,
            importance: 0,
            level: 0,
            is_asleep: false,
            is_tied: false,
        };
        match self.settings.get_mut(slot as usize) {
            Some(before) => *before = settings,
            None => self.settings.push(settings),
        }
        if let Some(origin) = origin {
            self.adopt_origin(object, origin);
        }
        if owner.is_some() {
            self.set_owner(slot, owner);
        }
        Ok(object)
    }

    fn check_origin(&self, origin: &Origin) -> Result<(), Error> {
        if let Some(parent) = origin.parent {
            self.store.find(parent)?;
            Error::check_limit(
                "levels of sub-objects",
                self.lineage(parent.slot()).count(),
                MAX_SUB_OBJECT_DEPTH,
            )?;
            let exists = |child: &&ObjectId| self.store.find(**child).is_ok();
            let siblings = self.children(parent.slot()).iter().filter(exists).count();
            Error::check_limit("sub-objects of one object", siblings + 1, MAX_SUB_OBJECTS)?;
        }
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
            let row = self.store.slot(object.slot()).row;
            let tables = self.store.tables_of(object.slot());
            tables
                .zip(&template.units)
                .for_each(|(table, (words, cells))| self.store.fill(table, row, words, cells));
        }
        origin.placed.into_iter().for_each(|path| self.paths.get_mut(path).is_taken = true);
        if let Some(parent) = origin.parent {
            self.ties_mut(parent.slot()).origin.children.push(object);
        }
        self.ties_mut(object.slot()).origin = origin;
    }

    /// Deferred and lingering ones included.
    pub fn children(&self, slot: u32) -> &[ObjectId] {
        self.origin(slot).map_or(&[], |origin| &origin.children)
    }

    /// The slot and those of all its sub-objects, parents first.
    pub fn family(&self, slot: u32) -> SmallVec<[u32; 4]> {
        let (mut family, mut next) = (SmallVec::from_elem(slot, 1), 0);
        while let Some(&member) = family.get(next) {
            family.extend(self.children(member).iter().map(|child| child.slot()));
            next += 1;
        }
        family
    }

    /// Lets players have a deferred object and its sub-objects, unless its own parent is deferred.
    #[inline]
    pub fn finish_spawn(&mut self, slot: u32) {
        if self
            .parent(slot)
            .is_some_and(|parent| self.store.slot(parent.slot()).life == Life::Deferred)
        {
            return;
        }
        for member in self.family(slot) {
            self.store.set_life(member, Life::Live);
            self.unplaced.push(self.store.id_at(member));
            if let Some(path) = self.origin(member).and_then(|origin| origin.placed) {
                self.paths.restore(path);
            }
            if let Some(parent) = self.parent(member) {
                self.ties_mut(parent.slot()).origin.is_parent = true;
            }
        }
        self.tell_parent(slot, |news| &mut news.adopted);
    }

    /// A replica waits for the sub-objects that a parent's create lists, so it needs a new list when
    /// one of them will never come.
    fn renew_parent(&mut self, slot: u32) {
        self.tell_parent(slot, |news| &mut news.renewed);
    }

    /// Sets the lane of the object's parent in one mask of its block's news.
    #[inline]
    fn tell_parent(&mut self, slot: u32, mask: fn(&mut News) -> &mut LaneMask) {
        let Some(parent) = self.parent(slot) else { return };
        self.describe_lanes(parent.slot());
        let address = self.store.address(parent.slot());
        if address != Address::NOWHERE {
            *mask(self.blocks.news(address.block())) |= address.mask();
        }
    }

    /// Ends an object and its sub-objects for the game. If they `linger`, players with calls on them
    /// keep them until [`Self::free`].
    pub fn despawn(&mut self, slot: u32, lingers: bool) {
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
        self.ties_mut(slot).is_lingering = true;
        self.describe_lanes(slot);
        self.renew_parent(slot);
    }

    /// Frees the slots of an object and its sub-objects.
    pub fn free(&mut self, slot: u32) {
        if let Some(parent) = self.parent(slot) {
            self.ties_mut(parent.slot()).origin.children.retain(|child| child.slot() != slot);
            if self.store.slot(slot).life == Life::Live {
                self.renew_parent(slot);
            }
        }
        for member in self.family(slot) {
            let (object, life) = (self.store.id_at(member), self.store.slot(member).life);
            self.settings[member as usize].last_lane = self.store.address(member);
            let lanes = (0..).zip(self.store.addresses(member));
            for (unit, address) in lanes.filter(|&(_, address)| address != Address::NOWHERE) {
                self.blocks.vacate(address, object, unit);
            }
            if let Some(path) = self.untie(member).and_then(|origin| origin.placed) {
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
        }
    }

    /// Changes what the game has chosen for an object.
    pub fn edit_settings(&mut self, slot: u32, edit: impl FnOnce(&mut Settings)) {
        let settings = &mut self.settings[slot as usize];
        let before = (settings.world, settings.relevance);
        edit(settings);
        if before != (settings.world, settings.relevance) {
            self.unplaced.push(self.store.id_at(slot));
        }
        self.describe_lanes(slot);
    }

    fn home_of(&self, slot: u32, position: Option<[f64; 2]>) -> Home {
        let settings = self.settings(slot);
        match (settings.relevance, position.map(|position| self.grid.cell_of(position))) {
            (Relevance::Near | Relevance::Listed, Some(cell)) => Home::Cell(settings.world, cell),
            (Relevance::Always | Relevance::Near, _) => Home::Wide(settings.world),
            (Relevance::Listed | Relevance::Owner, _) => Home::Apart,
        }
    }

    /// Gives each unit of the object a lane if it has none, and moves the leading one if its home
    /// is another now. `millis` is the time of the tick.
    pub(super) fn place(&mut self, object: ObjectId, millis: u64) {
        let Some(entry) = self.store.find_kept(object).filter(|entry| entry.life != Life::Deferred)
        else {
            return;
        };
        let slot = object.slot();
        let top = self.lineage(slot).last().unwrap_or(slot);
        let position = self.position(top);
        for table in self.store.tables_of(slot) {
            let (unit, before) =
                (self.store.layout().table(table), self.store.row(table, entry.row).address());
            let is_top = unit.index == 0 && top == slot;
            let home = match is_top {
                true => self.home_of(slot, position),
                false => {
                    Home::Following(position.map_or([0; 2], |position| self.grid.cell_of(position)))
                }
            };
            if before == Address::NOWHERE {
                let clocks =
                    if unit.has_clocks { unit.mask_of(|node| node.smoothing.is_some()) } else { 0 };
                LaneMask(clocks).into_iter().for_each(|bit| {
                    self.store.stamp_clock(self.store.place_of(table, entry.row), bit as u8, millis)
                });
            } else if is_top && self.blocks[before.block()].home != home {
                self.blocks.vacate(before, object, 0);
            } else {
                continue;
            }
            let origin = match home {
                Home::Cell(_, cell) | Home::Following(cell) => self.grid.corner_of(cell),
                Home::Wide(_) | Home::Apart => [0.0; 2],
            };
            let address = self.blocks.occupy(home, origin, self.settings(slot).last_lane);
            let (block, words) = (
                &mut self.blocks[address.block()],
                self.store.layout().table(table).specs.len() as u32,
            );
            let others = block.live.count() - 1;
            block.words_per_lane =
                (block.words_per_lane * others + words + others / 2) / (others + 1);
            block.set_position(address.lane(), position);
            self.store.set_address(table, entry.row, address);
        }
        self.describe_lanes(slot);
        self.mark_stale(slot);
    }

    /// Brings the masks of the object's lanes up to date with its settings and ties.
    pub(super) fn describe_lanes(&mut self, slot: u32) {
        let (entry, settings, layout) =
            (self.store.slot(slot), self.settings[slot as usize], self.store.layout());
        let object_type = layout.object_type(entry.type_index);
        let ties = settings.is_tied.then(|| self.ties.get(&slot)).flatten();
        let is_followed = object_type.tables.len() > 1
            || ties.is_some_and(|ties| !ties.origin.children.is_empty());
        for (table, address) in object_type.tables.clone().zip(self.store.addresses(slot)) {
            if address == Address::NOWHERE {
                continue;
            }
            let (unit, lane, block) =
                (layout.table(table), address.lane(), &mut self.blocks[address.block()]);
            let level = if settings.is_asleep {
                MAX_UPDATE_LEVEL
            } else {
                unit.def.level.max(settings.level)
            };
            let importance = object_type.importance as i8 + settings.importance;
            let scope_before = (block.public, block.lingering);
            block.occupants[lane] =
                Occupant { place: self.store.place_of(table, entry.row), table, level, importance };
            block.slots[lane] = slot;
            block
                .public
                .set(lane, matches!(settings.relevance, Relevance::Always | Relevance::Near));
            block.lingering.set(lane, ties.is_some_and(|ties| ties.is_lingering));
            block.leading.set(lane, unit.index == 0);
            block.followed.set(lane, unit.index == 0 && is_followed);
            block.tied.set(lane, settings.is_tied);
            block.restricted.set(lane, unit.is_restricted);
            block.large.set(lane, unit.is_large);
            block.named.set(lane, ties.is_some_and(|ties| ties.origin.paths().next().is_some()));
            block.slow.set(lane, level > 0);
            block.weighted.set(lane, importance != 0);
            let is_indirect = (block.large | block.named).has(lane);
            if scope_before != (block.public, block.lingering) {
                self.blocks.news(address.block()).rescoped |= address.mask();
            }
            self.blocks.has_slow_lanes |= level > 0;
            self.blocks.has_indirect_lanes |= is_indirect;
        }
    }
}
