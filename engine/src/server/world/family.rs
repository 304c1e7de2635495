//! Parents and their sub-objects.

use smallvec::SmallVec;

use super::store::Life;
use super::{RareEvents, World};
use crate::error::Error;
use crate::ids::{LaneMask, ObjectId, Slot, Tick};
use crate::limits::{MAX_SUB_OBJECT_DEPTH, MAX_SUB_OBJECTS};

impl World {
    pub fn parent(&self, slot: Slot) -> Option<ObjectId> {
        self.origin(slot)?.parent
    }

    /// Deferred and lingering ones included.
    pub fn children(&self, slot: Slot) -> &[ObjectId] {
        self.origin(slot).map_or(&[], |origin| &origin.children)
    }

    /// The slot, then those of its parent, its parent's parent and so on.
    pub fn lineage(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        std::iter::successors(Some(slot), |&slot| self.parent(slot).map(ObjectId::slot))
    }

    /// The object that the slot's is a part of, or the slot's own.
    #[inline]
    pub fn top_level(&self, slot: Slot) -> Slot {
        self.lineage(slot).last().unwrap_or(slot)
    }

    /// The slot and those of all its sub-objects, parents first.
    pub fn family(&self, slot: Slot) -> SmallVec<[Slot; 4]> {
        let (mut family, mut next) = (SmallVec::from_elem(slot, 1), 0);
        while let Some(&member) = family.get(next) {
            family.extend(self.children(member).iter().map(|child| child.slot()));
            next += 1;
        }
        family
    }

    /// The levels of sub-objects below the slot's object.
    fn height(&self, slot: Slot) -> usize {
        self.children(slot).iter().map(|child| 1 + self.height(child.slot())).max().unwrap_or(0)
    }

    /// The tick of the object's last change of parent, or zero.
    #[inline]
    pub fn reparented_at(&self, slot: Slot) -> Tick {
        self.relations(slot).map_or(Tick(0), |relations| relations.reparented)
    }

    /// The parent that the object has got in this tick.
    pub fn new_parent(&self, slot: Slot) -> Option<Slot> {
        self.parent(slot).filter(|_| self.reparented_at(slot) == self.tick()).map(ObjectId::slot)
    }

    /// The last change of each of the object's units. A change of parent is one of the leading unit.
    #[inline]
    pub fn last_changes(&self, slot: Slot) -> impl Iterator<Item = Tick> {
        let mut reparented = self.reparented_at(slot);
        let changes = self.store.units(slot).map(|unit| unit.last_change(self.tick()));
        changes.map(move |tick| tick.max(std::mem::take(&mut reparented)))
    }

    /// Fails unless `parent` can take one more sub-object, with `height` levels below that.
    pub(super) fn check_room(&self, parent: ObjectId, height: usize) -> Result<(), Error> {
        self.store.find(parent)?;
        let levels = self.lineage(parent.slot()).count() + height;
        Error::check_limit("levels of sub-objects", levels, MAX_SUB_OBJECT_DEPTH)?;
        let exists = |child: &&ObjectId| self.store.find(**child).is_ok();
        let siblings = self.children(parent.slot()).iter().filter(exists).count();
        Error::check_limit("sub-objects of one object", siblings + 1, MAX_SUB_OBJECTS)
    }

    fn check_parent(&self, object: ObjectId, parent: ObjectId) -> Result<(), Error> {
        let lives = (self.store.find(object)?.life, self.store.find(parent)?.life);
        if self.lineage(parent.slot()).any(|above| above == object.slot()) {
            let cause =
                format!("{object} cannot be below {parent}: it would be its own sub-object");
            return Err(Error::invalid(cause));
        }
        if lives == (Life::Live, Life::Deferred) {
            let cause =
                format!("{object} is spawned and {parent} is not: call `finish_spawn` first");
            return Err(Error::invalid(cause));
        }
        self.check_room(parent, self.height(object.slot()))
    }

    /// `parent` is not the one that the object has.
    pub fn set_parent(&mut self, object: ObjectId, parent: Option<ObjectId>) -> Result<(), Error> {
        parent.map_or(Ok(()), |parent| self.check_parent(object, parent))?;
        // The game may count on its parent's `finish_spawn` to finish it too.
        let is_deferred = |id: &ObjectId| self.store.slot(id.slot()).life == Life::Deferred;
        if let Some(before) = self.parent(object.slot()).filter(is_deferred)
            && !parent.as_ref().is_some_and(is_deferred)
        {
            let cause =
                format!("{object} is spawned with {before}: call `finish_spawn` on that first");
            return Err(Error::invalid(cause));
        }
        let (slot, world) = (object.slot(), self.settings(self.top_level(object.slot())).world);
        self.leave_parent(slot);
        self.relations_mut(slot).origin.parent = parent;
        match parent {
            Some(parent) => self.relations_mut(parent.slot()).origin.children.push(object),
            None => self.settings[slot.index()].world = world,
        }
        self.follow_audience(slot);
        if self.store.slot(slot).life == Life::Deferred {
            return Ok(());
        }
        self.relations_mut(slot).reparented = self.tick();
        for member in parent.into_iter().chain([object]) {
            self.relations_mut(member.slot()).origin.has_relatives = true;
        }
        self.tell_parent(slot, |events| &mut events.adopted);
        self.tell(slot, |events| &mut events.renewed);
        let (own, top) = (self.store.leading_lane(slot), self.top_level(slot));
        if own.is_somewhere() {
            self.store.shards_mut().reconsider(own);
        }
        if let Some(position) = self.store.position(top) {
            self.move_family(slot, 0, position);
        }
        Ok(())
    }

    /// Takes the object out of its parent's list.
    #[inline]
    pub(super) fn leave_parent(&mut self, slot: Slot) {
        let Some(parent) = self.parent(slot) else { return };
        self.relations_mut(parent.slot()).origin.children.retain(|child| child.slot() != slot);
        if self.store.slot(slot).life == Life::Live {
            self.renew_parent(slot);
        }
    }

    /// A replica waits for the sub-objects that a parent's create lists, so it needs a new list when
    /// one of them will never come.
    pub(super) fn renew_parent(&mut self, slot: Slot) {
        self.tell_parent(slot, |events| &mut events.renewed);
    }

    #[inline]
    pub(super) fn tell_parent(&mut self, slot: Slot, mask: fn(&mut RareEvents) -> &mut LaneMask) {
        self.parent(slot).into_iter().for_each(|parent| self.tell(parent.slot(), mask));
    }

    /// Sets the object's leading lane in one mask of its block's events.
    fn tell(&mut self, slot: Slot, mask: fn(&mut RareEvents) -> &mut LaneMask) {
        self.describe_lanes(slot);
        let at = self.store.leading_lane(slot);
        if at.is_somewhere() {
            *mask(self.store.shards_mut().rare_events_mut(at.block())) |= at.mask();
        }
    }
}
