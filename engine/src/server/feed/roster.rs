//! Which object is in which region of the feed. An origin and a mirror each keep one.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::format::FeedRegion;
use crate::ids::{ObjectId, Slot, Tick};

/// A region's place in the roster. A later region can take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RegionId(u32);

/// `T` is what one end keeps for a region.
pub(super) struct Entry<T> {
    pub region: FeedRegion,
    /// The tick of its last frame, or zero.
    pub changed: Tick,
    members: Vec<Slot>,
    pub own: T,
}

impl<T> Entry<T> {
    pub fn members(&self) -> &[Slot] {
        &self.members
    }

    /// Whether it has no object, and is one that exists only for its objects.
    pub fn is_deserted(&self) -> bool {
        self.members.is_empty()
            && !matches!(self.region, FeedRegion::Global | FeedRegion::Players { .. })
    }
}

#[derive(Clone, Copy, Default)]
struct Membership {
    /// Zero for none.
    generation: u32,
    region: u32,
    index: u32,
}

#[derive(Default)]
pub(super) struct Roster<T> {
    entries: Vec<Entry<T>>,
    spare: Vec<RegionId>,
    ids: FxHashMap<FeedRegion, RegionId>,
    /// By slot.
    memberships: Vec<Membership>,
}

impl<T> Index<RegionId> for Roster<T> {
    type Output = Entry<T>;

    fn index(&self, id: RegionId) -> &Entry<T> {
        &self.entries[id.0 as usize]
    }
}

impl<T> IndexMut<RegionId> for Roster<T> {
    fn index_mut(&mut self, id: RegionId) -> &mut Entry<T> {
        &mut self.entries[id.0 as usize]
    }
}

impl<T: Default> Roster<T> {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn regions(&self) -> impl Iterator<Item = (FeedRegion, RegionId)> {
        self.ids.iter().map(|(&region, &id)| (region, id))
    }

    pub fn find(&self, region: FeedRegion) -> Option<RegionId> {
        self.ids.get(&region).copied()
    }

    pub fn find_or_add(&mut self, region: FeedRegion) -> RegionId {
        *self.ids.entry(region).or_insert_with(|| {
            let entry = Entry { region, changed: Tick(0), members: Vec::new(), own: T::default() };
            let Some(id) = self.spare.pop() else {
                self.entries.push(entry);
                return RegionId(self.entries.len() as u32 - 1);
            };
            self.entries[id.0 as usize] = entry;
            id
        })
    }

    /// Forgets a region that has no members.
    pub fn retire(&mut self, id: RegionId) {
        if self.ids.get(&self[id].region) == Some(&id) {
            self.ids.remove(&self[id].region.clone());
            (self[id].members, self[id].own) = Default::default();
            self.spare.push(id);
        }
    }

    #[inline]
    pub fn region_of(&self, object: ObjectId) -> Option<RegionId> {
        let own = self.memberships.get(object.slot().index())?;
        (own.generation == object.generation() && own.generation != 0)
            .then_some(RegionId(own.region))
    }

    /// The member in a slot.
    pub fn member(&self, slot: Slot) -> Option<ObjectId> {
        ObjectId::try_new(slot, self.memberships.get(slot.index())?.generation)
    }

    /// It takes the place of the slot's last member.
    pub fn enter(&mut self, object: ObjectId, id: RegionId) {
        let slot = object.slot();
        self.member(slot).into_iter().for_each(|last| _ = self.leave(last));
        self.memberships
            .resize(self.memberships.len().max(slot.index() + 1), Membership::default());
        let (generation, index) = (object.generation(), self[id].members.len() as u32);
        self.memberships[slot.index()] = Membership { generation, region: id.0, index };
        self[id].members.push(slot);
    }

    /// Returns the region that it was in.
    pub fn leave(&mut self, object: ObjectId) -> Option<RegionId> {
        let id = self.region_of(object)?;
        let index = std::mem::take(&mut self.memberships[object.slot().index()]).index;
        let members = &mut self.entries[id.0 as usize].members;
        members.swap_remove(index as usize);
        if let Some(moved) = members.get(index as usize) {
            self.memberships[moved.index()].index = index;
        }
        Some(id)
    }
}
