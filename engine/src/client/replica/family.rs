//! Keeps the game's objects a tree, in whatever order the news of parents and sub-objects arrives.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::events::ClientEvent;
use super::{Object, Replica, Stage};
use crate::ids::{ObjectId, Tick};
use crate::limits::MAX_SUB_OBJECT_DEPTH;

/// Each pass over the moves frees at least one more level. What is left waits for the next packet.
const MAX_PASSES: usize = 2 * (MAX_SUB_OBJECT_DEPTH + 1);

/// A parent whose remove has come while the game has some of its sub-objects. One of those may have
/// moved away, so it stays until each has been removed or has named another parent.
struct Leaving {
    index: u32,
    /// As for [`Replica::discard`].
    emptied: Tick,
    /// The `Synced` messages that came before its remove. Later ones wait for it.
    earlier_syncs: u64,
}

/// Objects, by a parent.
#[derive(Default)]
struct ByParent(FxHashMap<ObjectId, BTreeSet<ObjectId>>);

impl ByParent {
    #[inline]
    fn of(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.0.get(&parent).into_iter().flatten().copied()
    }

    fn insert(&mut self, parent: Option<ObjectId>, id: ObjectId) {
        parent.into_iter().for_each(|parent| _ = self.0.entry(parent).or_default().insert(id));
    }

    fn remove(&mut self, parent: Option<ObjectId>, id: ObjectId) {
        if let Some(parent) = parent
            && let Some(siblings) = self.0.get_mut(&parent)
            && siblings.remove(&id)
            && siblings.is_empty()
        {
            self.0.remove(&parent);
        }
    }
}

#[derive(Default)]
pub(super) struct Families {
    /// The sub-objects that have arrived.
    children: ByParent,
    /// The parents that the server has named for shown objects, and that the game has yet to hear of.
    moves: FxHashMap<ObjectId, Option<ObjectId>>,
    /// The same objects, and those of them whose move may have become possible.
    movers: ByParent,
    untried: BTreeSet<ObjectId>,
    leaving: FxHashMap<ObjectId, Leaving>,
    /// Those of them that may have nothing to wait for any more.
    loosened: Vec<ObjectId>,
    syncs_heard: u64,
    syncs_told: u64,
}

impl Families {
    #[inline]
    pub fn find_leaving(&self, id: ObjectId) -> Option<u32> {
        if self.leaving.is_empty() { None } else { self.leaving.get(&id).map(|own| own.index) }
    }

    /// Takes back an object's remove, as it has returned to the scope.
    #[inline]
    pub fn recall(&mut self, id: ObjectId) -> Option<u32> {
        self.find_leaving(id).inspect(|_| _ = self.leaving.remove(&id))
    }

    #[inline]
    pub fn children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.children.of(parent)
    }

    /// The parent that the object's newest create names.
    pub fn named_parent(&self, object: &Object) -> Option<ObjectId> {
        self.moves.get(&object.id).copied().unwrap_or(object.parent())
    }

    /// The game has lost the object.
    #[inline]
    pub fn note_hidden(&mut self, object: &Object) {
        self.retry_moves(object.id);
        if !self.leaving.is_empty() {
            self.loosened.extend(object.parent().into_iter().chain([object.id]));
        }
    }

    /// Forgets an object that is gone.
    pub fn forget(&mut self, object: &Object) {
        self.drop_move(object.id);
        self.children.remove(object.parent(), object.id);
    }

    fn drop_move(&mut self, id: ObjectId) {
        if let Some(parent) = self.moves.remove(&id) {
            self.movers.remove(parent, id);
            self.untried.remove(&id);
        }
    }

    /// Has the moves of, from and to an object and its sub-objects tried again.
    #[inline]
    pub fn retry_moves(&mut self, id: ObjectId) {
        if !self.moves.is_empty() {
            self.retry_below(id, 0);
        }
    }

    #[cold]
    fn retry_below(&mut self, id: ObjectId, depth: usize) {
        self.untried.extend(self.movers.of(id).chain(self.moves.contains_key(&id).then_some(id)));
        if depth <= MAX_SUB_OBJECT_DEPTH {
            for child in Vec::from_iter(self.children(id)) {
                self.retry_below(child, depth + 1);
            }
        }
    }

    /// The objects that are only kept for their sub-objects: at most four for each of those.
    #[inline]
    pub fn leaving_count(&self) -> usize {
        self.leaving.len()
    }
}

impl Replica {
    /// The sub-objects of `parent` that the game has.
    #[inline]
    pub fn shown_children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.families.children(parent).filter(|&child| self.is_shown(child))
    }

    fn is_shown(&self, id: ObjectId) -> bool {
        self.present(id).is_some_and(Object::is_shown)
    }

    #[inline]
    pub(super) fn arrived_children(&self, id: ObjectId) -> Vec<u32> {
        self.families.children(id).filter_map(|child| self.find(child)).collect()
    }

    /// The object, its parent and so on, as far as they have arrived. Hidden objects can form a
    /// cycle, so it ends one past the deepest level.
    #[inline]
    pub(super) fn lineage(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        let parent = |&index: &u32| self.find(self.objects[index].parent()?);
        std::iter::successors(first, parent).take(MAX_SUB_OBJECT_DEPTH + 2)
    }

    /// Takes the parent that the object's newest create names.
    pub(super) fn take_parent(&mut self, index: u32, parent: Option<ObjectId>) {
        let object = &self.objects[index];
        self.families.drop_move(object.id);
        if object.is_shown() && object.parent() != parent {
            self.families.moves.insert(object.id, parent);
            self.families.movers.insert(parent, object.id);
            self.families.untried.insert(object.id);
            let waiting = parent.and_then(|parent| self.find(parent));
            waiting.into_iter().for_each(|parent| self.try_show(parent));
        } else {
            self.link(index, parent);
        }
    }

    /// Gives the object a parent, and tells the game if it has the object.
    fn link(&mut self, index: u32, parent: Option<ObjectId>) {
        let (object, families) = (&mut self.objects[index], &mut self.families);
        let (id, before) = (object.id, object.parent());
        if before == parent {
            return;
        }
        families.children.remove(before, id);
        families.retry_moves(id);
        families.loosened.extend(before);
        families.children.insert(parent, id);
        object.origin.get_or_insert_default().parent = parent;
        if object.is_shown() {
            self.events.push_back(ClientEvent::ParentChanged { object: id, parent, before });
            self.show_below(id);
        }
    }

    /// Shows the sub-objects that an outdated parent had put too deep.
    fn show_below(&mut self, id: ObjectId) {
        for child in self.arrived_children(id) {
            match self.objects[child].is_shown() {
                true => self.show_below(self.objects[child].id),
                false => self.try_show(child),
            }
        }
    }

    /// Keeps a removed object while the game has sub-objects of it, and says whether it does.
    #[inline]
    pub(super) fn keep_for_sub_objects(&mut self, index: u32, emptied: Tick) -> bool {
        let id = self.objects[index].id;
        let has_some = self.shown_children(id).next().is_some();
        if has_some {
            let earlier_syncs = self.families.syncs_heard;
            self.families.leaving.insert(id, Leaving { index, emptied, earlier_syncs });
            self.families.retry_moves(id);
        }
        has_some
    }

    pub fn take_synced(&mut self) {
        self.families.syncs_heard += 1;
    }

    /// Makes the moves, despawns and `Synced` events that no longer have to wait.
    #[inline]
    pub fn follow_families(&mut self) {
        if !self.families.untried.is_empty() {
            self.make_moves();
        }
        self.let_go_of_loosened();
        let Families { leaving, syncs_heard, syncs_told, .. } = &mut self.families;
        if syncs_told < syncs_heard {
            let due = leaving.values().map(|own| own.earlier_syncs).fold(*syncs_heard, u64::min);
            self.events.extend((*syncs_told..due).map(|_| ClientEvent::Synced));
            *syncs_told = due;
        }
    }

    /// Despawns the leaving parents that have no sub-object left.
    #[inline]
    pub(super) fn let_go_of_loosened(&mut self) {
        while let Some(id) = self.families.loosened.pop() {
            if self.shown_children(id).next().is_none()
                && let Some(Leaving { index, emptied, .. }) = self.families.leaving.remove(&id)
            {
                self.let_go(index, emptied);
            }
        }
    }

    #[cold]
    fn make_moves(&mut self) {
        let mut is_stuck = false;
        for _ in 0..MAX_PASSES {
            let mut has_moved = false;
            for id in self.families.untried.clone() {
                let Some((index, &parent)) = self.find(id).zip(self.families.moves.get(&id)) else {
                    continue;
                };
                has_moved |= match is_stuck {
                    false => self.try_move(index, parent),
                    true => self.step_aside(index, parent),
                };
            }
            if is_stuck && !has_moved {
                // One that waits for room in a tree, and not for its parent, stays on the list.
                let mut untried = std::mem::take(&mut self.families.untried);
                untried.retain(|id| self.families.moves[id].is_none_or(|own| self.is_shown(own)));
                self.families.untried = untried;
                return;
            }
            is_stuck = !has_moved;
        }
    }

    /// Says whether the move is made. An object follows a parent that the game has declined out of sight.
    fn try_move(&mut self, index: u32, parent: Option<ObjectId>) -> bool {
        let above: Vec<_> = self.lineage(parent.and_then(|parent| self.find(parent))).collect();
        let is_declined = |&index: &u32| {
            let object = &self.objects[index];
            object.stage == Stage::Cancelled || self.policy(object).is_none()
        };
        let id = self.objects[index].id;
        if above.iter().any(is_declined) {
            self.hide(index, 0);
            self.report(index);
        }
        let has_room = parent.is_none_or(|parent| self.is_shown(parent))
            && !above.contains(&index)
            && above.len() + self.height(id) <= MAX_SUB_OBJECT_DEPTH;
        if self.objects[index].is_shown() && !has_room {
            return false;
        }
        self.families.drop_move(id);
        self.link(index, parent);
        self.try_show(index);
        true
    }

    /// Detaches an object whose move must wait, if its present place may hold up something else: the
    /// despawn of its parent, or a move that would make a cycle or too deep a tree.
    fn step_aside(&mut self, index: u32, parent: Option<ObjectId>) -> bool {
        let is_in_the_way = self.objects[index].parent().is_some_and(|present| {
            self.families.find_leaving(present).is_some()
                || parent.is_some_and(|parent| self.is_shown(parent))
        });
        if is_in_the_way {
            self.link(index, None);
        }
        is_in_the_way
    }

    /// The levels of shown sub-objects below an object.
    fn height(&self, id: ObjectId) -> usize {
        self.shown_children(id).map(|child| 1 + self.height(child)).max().unwrap_or(0)
    }
}
