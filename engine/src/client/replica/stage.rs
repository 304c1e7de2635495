//! Gives an object to the game once it is complete, and takes it away again.

use std::time::Duration;

use super::events::ClientEvent;

use super::{NONE, Object, Replica, Stage};
use crate::ids::{ObjectId, Origin, Tick, Time, ViewLane};
use crate::limits::MAX_SUB_OBJECT_DEPTH;
use crate::schema::ResourcePolicy;
use crate::wire::Readiness;

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// What the server sends.
    State,
    /// That, and what the game loads.
    All,
}

impl Replica {
    /// `None` for a type that this client does not know, and never shows.
    pub(super) fn policy(&self, object: &Object) -> Option<ResourcePolicy> {
        let local = self.lens.types[usize::from(object.type_index)].as_ref()?.local;
        Some(self.local.layout().object_type(local).resources)
    }

    fn has_resources(&self, object: &Object) -> bool {
        object
            .origin
            .as_ref()
            .is_none_or(|origin| origin.needs().all(|path| self.paths.is_ready(path)))
    }

    /// What to tell the server. `None` takes back what it was told before: the object is gone, or
    /// lacks some of its own or its sub-objects' state.
    pub fn readiness(&self, id: ObjectId) -> (Tick, Option<Readiness>) {
        let reported = self.find(id).filter(|&index| self.objects[index].is_reported);
        let readiness = reported.and_then(|index| match self.objects[index].stage {
            // Its parent waits for it until its leading unit says whose it is.
            _ if self.policy(&self.objects[index]).is_none() => self.units
                [self.objects[index].units().start]
                .has_arrived()
                .then_some(Readiness::Cancelled),
            Stage::Hidden | Stage::Gone => {
                self.has(Needs::State, index, 0).then_some(Readiness::Waiting)
            }
            Stage::Shown => Some(Readiness::Ready),
            Stage::Degraded => Some(Readiness::Degraded),
            Stage::Cancelled => Some(Readiness::Cancelled),
        });
        // Only the leading unit's create says whose sub-object it is.
        let created = |index: u32| self.units[self.objects[index].units().start].created;
        (readiness.and(reported).map_or_else(|| self.newest_record(id.slot()), created), readiness)
    }

    /// Has the server told of the object's readiness, if it cannot work that out from its ACKs.
    pub(super) fn report(&mut self, index: u32) {
        let object = &self.objects[index];
        let may_wait = object.origin.as_deref().is_some_and(Origin::may_wait);
        let is_given_up = object.stage == Stage::Cancelled || self.policy(object).is_none();
        let mut next = Some(index).filter(|_| may_wait || is_given_up || object.is_reported);
        // Only the client knows whether a parent was shown before this sub-object came.
        for _ in 0..=MAX_SUB_OBJECT_DEPTH {
            let Some(index) = next else { return };
            let object = &mut self.objects[index];
            object.is_reported = true;
            self.notifications.unreported.insert(object.id);
            next = object.parent().and_then(|id| self.find(id));
        }
    }

    /// After a create or a transfer, tells the game of a change of owner once each unit with private
    /// nodes has followed it. The event goes before the changes from `first_change` on.
    #[inline]
    pub(super) fn follow_ownership(&mut self, index: u32, first_change: usize) {
        let Object { id, is_owned, is_granted, .. } = self.objects[index];
        if self.notifications.is_wanted {
            self.notifications.advanced.push(id);
        }
        let has_followed = |unit: u32| {
            let is_owner = self.newest_state(unit).map(|state| state.audience_bits().is_owner());
            !self.layout().table(self.units[unit].table).is_restricted
                || is_owner == Some(is_granted)
        };
        if is_owned == is_granted || !self.objects[index].units().all(has_followed) {
            return;
        }
        self.objects[index].is_owned = is_granted;
        if self.objects[index].is_shown() {
            let event = ClientEvent::OwnershipChanged { object: id, is_owner: is_granted };
            self.events.insert(first_change, event);
        }
    }

    /// Whether the game is yet to be told that the player owns the object. `owned_at` is a tick at
    /// which it is known to, and counts until a create says what came of that.
    pub fn is_yet_to_own(&self, object: &Object, owned_at: Option<Tick>) -> bool {
        let created = self.units[object.units().start].created;
        !object.is_owned && (object.is_granted || owned_at > Some(created))
    }

    /// Takes what the newest create of an object's leading unit says about it.
    #[inline]
    pub(super) fn set_origin(&mut self, index: u32, origin: Option<Box<Origin>>, is_first: bool) {
        let Object { id, type_index, .. } = self.objects[index];
        match (&mut self.objects[index].origin, origin) {
            // Of an origin, only the relatives ever change, and later sub-objects are not waited for.
            (Some(known), origin) => {
                let origin = origin.unwrap_or_default();
                known.has_relatives |= origin.has_relatives;
                known.children.retain(|child| origin.children.contains(child));
                self.take_parent(index, origin.parent);
            }
            (None, None) => {}
            (known @ None, Some(mut origin)) => {
                origin.children.retain(|_| is_first);
                let (parent, origin) = (origin.parent.take(), known.insert(origin));
                let is_known = self.lens.types[usize::from(type_index)].is_some();
                if is_known {
                    self.paths.enter(id, origin, &mut self.events);
                }
                self.take_parent(index, parent);
                if is_known {
                    self.judge_resources(index);
                }
            }
        }
        self.report(index);
    }

    /// Applies the object's policy after one of its resources has come or gone.
    fn judge_resources(&mut self, index: u32) {
        let (object, now) = (&self.objects[index], self.now);
        let id = object.id;
        match (self.has_resources(object), self.policy(object), object.stage) {
            (_, None, _) | (_, _, Stage::Cancelled | Stage::Gone) | (true, _, Stage::Shown) => {
                return;
            }
            (true, _, Stage::Hidden) => self.try_show(index),
            (true, _, Stage::Degraded) => {
                self.objects[index].stage = Stage::Shown;
                self.events.push_back(ClientEvent::ResourcesReady { object: id });
            }
            (false, Some(ResourcePolicy::Degrade), Stage::Shown) => {
                self.objects[index].stage = Stage::Degraded
            }
            (false, Some(ResourcePolicy::Degrade), _) => return,
            (false, Some(ResourcePolicy::Cancel), _) => self.cancel(id),
            (false, Some(ResourcePolicy::Wait), _) => {
                self.hide(index, 0);
                self.waiting_since.entry(index).or_insert(now);
            }
        }
        self.report(index);
    }

    /// The game has loaded or unloaded a resource.
    pub fn set_resource(&mut self, path: &str, is_ready: bool, now: Time) {
        self.now = self.now.max(now);
        for id in self.paths.set_ready(path, is_ready, &mut self.events) {
            self.find(id).into_iter().for_each(|index| self.judge_resources(index));
        }
    }

    /// Forgets that the resource was asked for, and returns the objects that it keeps hidden.
    pub fn fail_resource(&mut self, path: &str) -> Vec<ObjectId> {
        let mut users = self.paths.withdraw_request(path);
        users.retain(|&id| self.present(id).is_some_and(|object| object.stage == Stage::Hidden));
        users
    }

    /// Gives up on an object for this stay in the scope.
    pub fn cancel(&mut self, id: ObjectId) {
        let Some(index) =
            self.find(id).filter(|&index| self.objects[index].stage != Stage::Cancelled)
        else {
            return;
        };
        self.hide(index, 0);
        self.objects[index].stage = Stage::Cancelled;
        self.families.retry_moves(id);
        self.events.push_back(ClientEvent::SpawnCancelled { object: id });
        self.notifications.lost.push((id, Some(Tick(u64::MAX))));
        self.report(index);
        // Its parent need wait no longer.
        self.try_show(index);
    }

    /// Whether the object is hidden, and it and the sub-objects that it waits for have their `needs`.
    fn has(&self, needs: Needs, index: u32, depth: usize) -> bool {
        let object = &self.objects[index];
        let is_complete = || object.units().all(|unit| !self.units[unit].ring.is_empty());
        let Some(policy) =
            self.policy(object).filter(|_| object.stage == Stage::Hidden && is_complete())
        else {
            return false;
        };
        let Some(origin) = &object.origin else { return true };
        let is_in_place = |&child: &ObjectId| {
            self.find(child).is_some_and(|index| {
                let child = &self.objects[index];
                self.families.named_parent(child) == Some(object.id)
                    && (child.stage != Stage::Hidden
                        || self.policy(child).is_none()
                        || self.has(needs, index, depth + 1))
            })
        };
        depth <= MAX_SUB_OBJECT_DEPTH
            && (needs == Needs::State
                || policy == ResourcePolicy::Degrade
                || self.has_resources(object))
            && origin.children.iter().all(is_in_place)
    }

    /// Shows the object, with its relatives, if this was the last thing that they waited for.
    #[inline]
    pub(super) fn try_show(&mut self, index: u32) {
        if let Some((top, depth)) = self.hidden_top(index)
            && self.has(Needs::All, top, depth)
        {
            self.show(top, depth);
        } else if self.objects[index].stage == Stage::Hidden
            && let Some(origin) = &self.objects[index].origin
        {
            // Resources may be all that it, or its parent, still waits for.
            let parent = origin.parent.and_then(|parent| self.find(parent));
            parent.into_iter().chain([index]).for_each(|index| self.report(index));
        }
    }

    /// The highest object that must be shown together with this one, and its depth. `None` if that
    /// has not arrived, or if outdated parents put it too far up.
    #[inline]
    fn hidden_top(&self, mut index: u32) -> Option<(u32, usize)> {
        for _ in 0..=MAX_SUB_OBJECT_DEPTH {
            let Some(parent) = self.objects[index].parent() else { return Some((index, 0)) };
            let parent = self.find(parent)?;
            if self.objects[parent].is_shown() {
                return Some((index, self.lineage(Some(parent)).count()));
            }
            index = parent;
        }
        None
    }

    fn show(&mut self, index: u32, depth: usize) {
        let id = self.objects[index].id;
        for child in self.arrived_children(id) {
            if self.has(Needs::All, child, depth + 1) {
                self.show(child, depth + 1);
            }
        }
        let (has_resources, now) = (self.has_resources(&self.objects[index]), self.now);
        let object = &mut self.objects[index];
        object.stage = if has_resources { Stage::Shown } else { Stage::Degraded };
        object.units().for_each(|unit| self.units[unit].is_announced = true);
        let since = object.origin.as_ref().and_then(|_| self.waiting_since.remove(&index));
        let predicted = object.origin.as_ref().and_then(|origin| origin.predicted);
        self.notifications.copies.extend(predicted.map(|key| (key, id)));
        self.events.push_back(ClientEvent::Spawned {
            predicted,
            object: id,
            object_type: self.remote.layout().object_type(object.type_index).id,
            placed: object.origin.as_ref().and_then(|origin| self.paths.placed_key(origin.placed?)),
            waited: since.map_or(Duration::ZERO, |since| now.since(since)),
        });
        self.report(index);
        self.link_references(index, true);
        self.families.retry_moves(id);
        if self.notifications.is_wanted {
            self.notifications.advanced.push(id);
        }
    }

    pub(super) fn hide(&mut self, index: u32, depth: usize) {
        let id = self.objects[index].id;
        if !self.objects[index].is_shown() || depth > 2 * MAX_SUB_OBJECT_DEPTH {
            return;
        }
        for child in self.arrived_children(id) {
            self.hide(child, depth + 1);
            self.report(child);
        }
        let object = &mut self.objects[index];
        if !object.is_shown() {
            return;
        }
        (object.stage, object.despawns) = (Stage::Hidden, object.despawns + 1);
        self.families.note_hidden(object);
        for index in object.units() {
            let unit = &mut self.units[index];
            (unit.is_announced, unit.is_muted) = (false, false);
            self.watches.forget(index, unit.table);
        }
        self.link_references(index, false);
        self.departing.push_back(index);
        self.events.push_back(ClientEvent::Despawned { object: id });
        self.notifications.lost.push((id, None));
    }

    /// An object's slot is empty, or has another object, as of `tick`.
    pub(super) fn discard(&mut self, index: u32, tick: Tick) {
        if index == NONE {
            return;
        }
        self.objects[index].units().for_each(|unit| self.units[unit].address = ViewLane::NOWHERE);
        if !self.keep_for_sub_objects(index, tick) {
            self.let_go(index, tick);
        }
    }

    pub(super) fn let_go(&mut self, index: u32, tick: Tick) {
        self.hide(index, 0);
        let object = &mut self.objects[index];
        let id = object.id;
        object.stage = Stage::Gone;
        if let Some(origin) = &object.origin {
            self.paths.leave(id, origin, &mut self.events);
            self.families.forget(object);
        }
        // A report may reach the server during the object's next stay. One that may wait
        // reports again then; any other's must be taken back.
        if object.origin.as_deref().is_some_and(Origin::may_wait) {
            self.notifications.unreported.remove(&id);
        } else if object.is_reported {
            self.notifications.unreported.insert(id);
        }
        self.notifications.lost.push((id, Some(tick)));
        if object.despawns > 0 { _ = self.ghosts.insert(id, index) } else { self.free(index) }
    }

    fn free(&mut self, index: u32) {
        let object = &mut self.objects[index];
        if object.origin.take().is_some() {
            self.waiting_since.remove(&index);
        }
        for unit in object.units() {
            self.rings.clear(&mut self.units[unit].ring);
            self.cells.clear(unit);
        }
        self.units.remove(object.units());
        self.objects.remove(index..index + 1);
    }

    /// The event goes straight from the queue to the caller, as a copy on the way costs much.
    #[inline]
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        self.event_room.note(self.events.len());
        self.events.pop_front()
    }

    /// The game is taking the object's `Despawned`.
    pub fn see_off(&mut self, id: ObjectId) {
        let Some(index) = self.departing.pop_front() else { return };
        let object = &mut self.objects[index];
        object.despawns -= 1;
        if object.despawns == 0 && object.stage == Stage::Gone {
            if self.ghosts.get(&id) == Some(&index) {
                self.ghosts.remove(&id);
            }
            self.free(index);
        }
    }

    /// Whether the object, or a relative that it comes with, lacks a resource.
    pub fn is_waiting_for_resources(&self, id: ObjectId) -> bool {
        let mut relatives = Vec::from_iter(self.lineage(self.find(id)).last());
        for _ in 0..=MAX_SUB_OBJECT_DEPTH {
            if relatives.iter().any(|&index| {
                !self.objects[index].is_shown() && !self.has_resources(&self.objects[index])
            }) {
                return true;
            }
            relatives = relatives
                .into_iter()
                .flat_map(|index| self.arrived_children(self.objects[index].id))
                .collect();
        }
        false
    }
}
