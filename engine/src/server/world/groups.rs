//! Groups of objects, and the players who are their members.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::World;
use crate::error::Error;
use crate::ids::{GroupId, Slot};
use crate::limits::MAX_GROUPS;

/// Where the members of a group see its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupKind {
    /// At any distance and in any world, like teammates.
    Anywhere,
    /// When near, like an enemy who has been spotted.
    Nearby,
}

pub(super) struct Group {
    id: GroupId,
    pub kind: GroupKind,
    pub members: BTreeSet<u32>,
    /// The slots of its objects, and of those whose audience it is.
    pub objects: BTreeSet<Slot>,
    pub audience_of: BTreeSet<Slot>,
    stale: Vec<Slot>,
}

#[derive(Default)]
pub(crate) struct Groups {
    groups: Vec<Option<Group>>,
    /// The last id of each vacant slot.
    spare: Vec<GroupId>,
    with_stale: Vec<GroupId>,
    /// Those of an earlier run of the game.
    spent_generations: u32,
}

impl Groups {
    /// About the memory of a slot.
    pub const GROUP_BYTES: usize = size_of::<Option<Group>>();

    pub fn create(&mut self, kind: GroupKind) -> Result<GroupId, Error> {
        let id = match self.spare.pop() {
            Some(last) => GroupId::new(last.slot(), last.generation() + 1),
            None => {
                GroupId::new(self.groups.len() as u32, self.spent_generations.saturating_add(1))
            }
        };
        self.create_as(id, kind).map(|()| id)
    }

    /// Does nothing if the group exists.
    pub fn create_as(&mut self, id: GroupId, kind: GroupKind) -> Result<(), Error> {
        let slot = id.slot() as usize;
        Error::check_limit("groups", slot + 1, MAX_GROUPS)?;
        self.groups.resize_with(self.groups.len().max(slot + 1), || None);
        let (members, objects, audience_of, stale) = Default::default();
        let group = self.groups[slot].get_or_insert(Group {
            id,
            kind,
            members,
            objects,
            audience_of,
            stale,
        });
        if (group.id, group.kind) == (id, kind) { Ok(()) } else { Err(Error::NoSuchGroup(id)) }
    }

    /// No later id has a generation up to this one.
    pub(super) fn end_mirroring(&mut self, generation: u32) {
        let vacant =
            (0..self.groups.len() as u32).filter(|&slot| self.groups[slot as usize].is_none());
        let last = |slot| GroupId::try_new(slot, generation).filter(|_| generation < u32::MAX);
        (self.spare, self.spent_generations) = (vacant.filter_map(last).collect(), generation);
    }

    pub fn iter(&self) -> impl Iterator<Item = (GroupId, GroupKind)> {
        self.groups.iter().flatten().map(|group| (group.id, group.kind))
    }

    pub fn kind(&self, id: GroupId) -> Option<GroupKind> {
        self.get(id).map(|group| group.kind)
    }

    pub fn objects(&self, id: GroupId) -> impl Iterator<Item = Slot> {
        self.get(id).into_iter().flat_map(|group| &group.objects).copied()
    }

    pub fn memory(&self) -> usize {
        self.groups.len() * Self::GROUP_BYTES
    }

    pub(super) fn highest_generation(&self) -> u32 {
        let ids = self.iter().map(|own| own.0).chain(self.spare.iter().copied());
        ids.map(GroupId::generation).fold(self.spent_generations, u32::max)
    }

    pub(super) fn get(&self, id: GroupId) -> Option<&Group> {
        self.groups.get(id.slot() as usize)?.as_ref().filter(|group| group.id == id)
    }

    pub(super) fn get_mut(&mut self, id: GroupId) -> Result<&mut Group, Error> {
        let group = self.groups.get_mut(id.slot() as usize).and_then(Option::as_mut);
        group.filter(|group| group.id == id).ok_or(Error::NoSuchGroup(id))
    }

    pub fn check(&self, id: GroupId) -> Result<(), Error> {
        self.get(id).map(drop).ok_or(Error::NoSuchGroup(id))
    }

    pub(super) fn mark_stale(&mut self, id: GroupId, slot: Slot) {
        let Ok(group) = self.get_mut(id) else { return };
        group.stale.push(slot);
        if group.stale.len() == 1 {
            self.with_stale.push(id);
        }
    }

    /// Visits the slots whose rule may have changed in this tick for the members of `joined`.
    #[inline]
    pub fn for_each_stale(&self, joined: &FxHashSet<GroupId>, mut visit: impl FnMut(Slot)) {
        let mut visit_group = |&id: &GroupId| {
            self.get(id).into_iter().flat_map(|group| &group.stale).for_each(|&slot| visit(slot))
        };
        if joined.len() < self.with_stale.len() {
            joined.iter().for_each(visit_group);
        } else {
            self.with_stale.iter().filter(|id| joined.contains(id)).for_each(&mut visit_group);
        }
    }

    pub fn end_tick(&mut self) {
        while let Some(id) = self.with_stale.pop() {
            self.get_mut(id).into_iter().for_each(|group| group.stale.clear());
        }
    }
}

impl World {
    pub fn set_audience(&mut self, slot: Slot, audience: Option<GroupId>) -> Result<(), Error> {
        audience.map(|id| self.groups.check(id)).transpose()?;
        self.relations_mut(slot).inherits_audience = false;
        self.give_audience(slot, audience);
        Ok(())
    }

    pub fn inherit_audience(&mut self, slot: Slot) {
        self.relations_mut(slot).inherits_audience = true;
        self.follow_audience(slot);
    }

    /// Gives the object its parent's audience, if it inherits that.
    pub(super) fn follow_audience(&mut self, slot: Slot) {
        if self.relations(slot).is_some_and(|relations| relations.inherits_audience) {
            let audience = self.parent(slot).and_then(|own| self.relations(own.slot())?.audience);
            self.give_audience(slot, audience);
        }
    }

    fn give_audience(&mut self, slot: Slot, audience: Option<GroupId>) {
        let before = std::mem::replace(&mut self.relations_mut(slot).audience, audience);
        for id in before.into_iter().chain(audience).filter(|_| before != audience) {
            let group = self.groups.get_mut(id).expect("a removed group is nobody's audience");
            if audience == Some(id) {
                group.audience_of.insert(slot)
            } else {
                group.audience_of.remove(&slot)
            };
            self.groups.mark_stale(id, slot);
        }
        let children = self.children(slot).to_vec();
        children.into_iter().for_each(|child| self.follow_audience(child.slot()));
    }

    pub fn set_in_group(&mut self, id: GroupId, slot: Slot, is_in: bool) -> Result<(), Error> {
        let objects = &mut self.groups.get_mut(id)?.objects;
        if if is_in { objects.insert(slot) } else { objects.remove(&slot) } {
            let groups = &mut self.relations_mut(slot).groups;
            if is_in {
                groups.insert(id)
            } else {
                groups.remove(&id)
            };
            self.groups.mark_stale(id, slot);
        }
        Ok(())
    }

    pub fn set_member(
        &mut self,
        id: GroupId,
        player_slot: u32,
        is_member: bool,
    ) -> Result<(), Error> {
        let (group, viewer) = (self.groups.get_mut(id)?, &mut self.viewers[player_slot]);
        if if is_member {
            group.members.insert(player_slot)
        } else {
            group.members.remove(&player_slot)
        } {
            if is_member {
                viewer.groups.insert(id)
            } else {
                viewer.groups.remove(&id)
            };
            viewer.regroupings = viewer.regroupings.wrapping_add(1);
            let slots = group.objects.iter().chain(&group.audience_of).chain(&group.stale);
            slots.for_each(|&slot| self.viewers.mark_stale(player_slot, slot));
        }
        Ok(())
    }

    pub fn remove_group(&mut self, id: GroupId) -> Result<(), Error> {
        while let Some(&member) = self.groups.get_mut(id)?.members.first() {
            self.set_member(id, member, false)?;
        }
        let group = self.groups.groups[id.slot() as usize].take().ok_or(Error::NoSuchGroup(id))?;
        group.objects.iter().for_each(|&slot| _ = self.relations_mut(slot).groups.remove(&id));
        group.audience_of.iter().for_each(|&slot| self.relations_mut(slot).audience = None);
        let is_reusable = id.generation() < u32::MAX && !self.store.is_mirror();
        self.groups.spare.extend(is_reusable.then_some(id));
        Ok(())
    }
}
