//! Whose sub-object each object is, and has been.

use super::record::Record;
use crate::{GroupId, ObjectId, Tick};

impl Record {
    /// The object, then its parent at that tick, and so on.
    pub fn lineage_at(&self, id: ObjectId, tick: Tick) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), move |id| self.objects[id].rules.at(tick).parent)
    }

    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.lineage_at(id, self.tick)
    }

    pub fn top_at(&self, id: ObjectId, tick: Tick) -> ObjectId {
        self.lineage_at(id, tick).last().unwrap_or(id)
    }

    /// The object and all below it.
    pub fn family(&self, id: ObjectId) -> Vec<ObjectId> {
        let below = self.objects[&id].children.iter().flat_map(|&child| self.family(child));
        below.chain([id]).collect()
    }

    /// The object, and all that have ever been in one family with it or with each other. A replica
    /// can still have any of those families.
    pub fn kin(&self, id: ObjectId) -> &[ObjectId] {
        &self.kins[self.objects[&id].kin]
    }

    pub fn join_kins(&mut self, one: ObjectId, other: ObjectId) {
        let (kept, emptied) = (self.objects[&one].kin, self.objects[&other].kin);
        for member in std::mem::take(&mut self.kins[emptied]) {
            self.objects.entry(member).and_modify(|object| object.kin = kept);
            self.kins[kept].push(member);
        }
    }

    /// The tick of the last change of parent among the object's kin.
    pub fn last_move(&self, id: ObjectId) -> Option<Tick> {
        self.kin(id).iter().filter_map(|member| self.objects[member].moved).max()
    }

    /// The group that gets the object's group-only nodes.
    pub fn audience_at(&self, id: ObjectId, tick: Tick) -> Option<GroupId> {
        let mut rules = self.lineage_at(id, tick).map(|id| self.objects[&id].rules.at(tick));
        rules.find(|rules| !rules.inherits_audience)?.audience
    }

    /// `None` for a cycle, or for an object that does not exist.
    pub fn set_parent(&mut self, id: ObjectId, parent: Option<ObjectId>) -> Option<()> {
        let (tick, before) = (self.tick, self.living(id)?.rules.newest().parent);
        if parent == before {
            return Some(());
        }
        let mut world = self.objects[&self.top_at(id, tick)].rules.newest().world;
        if let Some(parent) = parent {
            self.living(parent).filter(|_| self.lineage(parent).all(|above| above != id))?;
            self.objects.get_mut(&parent)?.children.push(id);
            self.join_kins(parent, id);
            world = self.objects[&id].rules.newest().world;
        }
        if let Some(before) = before {
            self.objects.get_mut(&before)?.children.retain(|&child| child != id);
        }
        let object = self.objects.get_mut(&id)?;
        let rules = object.rules.edit(tick);
        (rules.parent, rules.world, object.moved) = (parent, world, Some(tick));
        Some(())
    }
}
