//! Follows one client: the order of its events, and the states that it shows.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::Calls;
use super::events::Told;
use super::record::Record;
use super::scope::Scope;
use super::state::State;
use super::syncs::Syncs;
use super::writers::Writers;
use super::{Promise, Violation, require};
use crate::schema::NodeLayout;
use crate::sim::Seat;
use crate::{
    Audience, Client, ClientEvent, DisconnectReason, NodeId, ObjectId, PlayerId, ResourcePolicy,
    Tick,
};

/// What a client has shown of one object.
#[derive(Debug, Default)]
struct Seen {
    /// By node: its tick and its value at the last look.
    nodes: BTreeMap<NodeId, (Tick, Option<State>)>,
    /// It was removed no earlier than this, so no state from before may come back.
    removed: Tick,
}

#[derive(Debug)]
pub(super) struct Watch {
    pub player: PlayerId,
    pub shown: BTreeSet<ObjectId>,
    /// Cancelled, and not spawned since.
    pub cancelled: BTreeSet<ObjectId>,
    /// The parent of each shown object that its events have given.
    parents: BTreeMap<ObjectId, Option<ObjectId>>,
    /// The objects that this client has ever cancelled or unloaded, or loaded too long after a despawn.
    disturbed: BTreeSet<ObjectId>,
    pub loaded: BTreeSet<String>,
    pub syncs: Syncs,
    /// The resources that were unloaded since the last look.
    unloaded: BTreeSet<String>,
    seen: BTreeMap<ObjectId, Seen>,
    bytes_received: u64,
}

/// The events of one look.
#[derive(Default)]
struct News {
    spawned: BTreeSet<ObjectId>,
    despawned: BTreeSet<ObjectId>,
    cancelled: BTreeSet<ObjectId>,
    changed: BTreeSet<(ObjectId, NodeId)>,
    told: Told,
}

/// The client's policy for the object's type. `None` if its schema lacks the type.
pub(super) fn policy(record: &Record, client: &Client, id: ObjectId) -> Option<ResourcePolicy> {
    let object_type = record.schema.layout().object_type(record.objects[&id].type_index).id;
    client.schema().types().iter().find(|def| def.id == object_type).map(|def| def.resources)
}

/// Whether the client's schema has the node, with the same fields.
pub(super) fn knows(record: &Record, client: &Client, node: &NodeLayout) -> bool {
    let (server, own) = (record.schema.layout(), client.schema().layout());
    std::ptr::eq(server, own)
        || (own.type_by_id(server.object_type(server.table(node.table).type_index).id).ok())
            .and_then(|type_index| own.node_by_id(type_index, node.id))
            .is_some_and(|own| own.value_set().defs == node.value_set().defs)
}

/// Whether a move may have put the object below one of a type that the client lacks.
pub(super) fn is_taken_to_unknown(record: &Record, client: &Client, id: ObjectId) -> bool {
    record.last_move(id).is_some()
        && record.kin(id).iter().any(|&member| policy(record, client, member).is_none())
}

impl Watch {
    pub fn new(player: PlayerId) -> Self {
        let (shown, cancelled, parents, disturbed, loaded, syncs, unloaded, seen) =
            Default::default();
        Self {
            player,
            shown,
            cancelled,
            parents,
            disturbed,
            loaded,
            syncs,
            unloaded,
            seen,
            bytes_received: 0,
        }
    }

    /// Whether the client has loaded all that the object and its relatives need.
    pub fn has_resources(&self, record: &Record, id: ObjectId) -> bool {
        let mut paths = record.kin(id).iter().flat_map(|member| &record.objects[member].resources);
        paths.all(|path| self.loaded.contains(path))
    }

    pub fn is_disturbed(&self, record: &Record, id: ObjectId) -> bool {
        record.kin(id).iter().any(|member| self.disturbed.contains(member))
    }

    /// Whether nothing of the client's own keeps the object from being spawned.
    pub fn can_spawn(&self, record: &Record, client: &Client, id: ObjectId) -> bool {
        let is_declined = |id| self.cancelled.contains(&id) || policy(record, client, id).is_none();
        !record.lineage(id).any(is_declined) && self.has_resources(record, id)
    }

    pub fn set_resource(&mut self, record: &Record, path: &str, is_ready: bool) {
        if is_ready {
            // The other half of the wait is left for the client's report to arrive.
            let is_late = |&id: &ObjectId| {
                let died = record.objects[&id].died;
                died.is_some_and(|died| record.tick.since(died) > record.lag_ticks / 2)
            };
            if self.loaded.insert(path.into()) {
                let users = record.objects.iter().filter(|(_, own)| own.needs(path));
                let users = users.map(|(&id, _)| id);
                self.disturbed.extend(users.filter(|&id| record.kin(id).iter().any(is_late)));
            }
        } else if let Some(path) = self.loaded.take(path) {
            let users = record.objects.iter().filter(|(_, own)| own.needs(&path));
            self.disturbed.extend(users.map(|(&id, _)| id));
            self.unloaded.insert(path);
        }
    }

    /// Polls the seat's events into its list, and checks them and the replica.
    pub fn follow(
        &mut self,
        seat: &mut Seat,
        record: &Record,
        calls: &mut Calls,
        writers: &mut Writers,
    ) -> Result<(), Violation> {
        let (player, mut news, first) = (self.player, News::default(), seat.events.len());
        while let Some(event) = seat.client.poll_event() {
            seat.events.push(event.clone());
            self.take(&event, &seat.client, record, &mut news)?;
            // What a writer is shown in between is its own, and raises no events.
            let seen = |object, node| {
                let is_known = !news.spawned.contains(&object) && !writers.has_had(player, object);
                Some(&self.seen.get(&object)?.nodes.get(&node).filter(|_| is_known)?.1)
            };
            match event {
                ClientEvent::Changed(ref change)
                | ClientEvent::NodeAdded(ref change)
                | ClientEvent::NodeRemoved(ref change)
                    if let Some(seen) = seen(change.object, change.node) =>
                {
                    news.told.change(record, (player, &seat.client), (&event, change), seen)?
                }
                ClientEvent::Element(change)
                    if let Some(seen) = seen(change.object, change.node) =>
                {
                    news.told.edit(record, (player, &seat.client), &change, seen)?
                }
                ClientEvent::Call(call) => calls.run(record, self, &seat.client, &call)?,
                ClientEvent::Synced => self.syncs.see_on_client(),
                ClientEvent::AuthorityGained { object } => {
                    writers.inform(record, player, object, true)
                }
                ClientEvent::WriteOverruled { object, .. } => {
                    writers.inform(record, player, object, false)
                }
                _ => {}
            }
        }
        let bytes = seat.client.stats().bytes_received;
        if std::mem::replace(&mut self.bytes_received, bytes) == bytes && seat.events.len() == first
        {
            return Ok(());
        }
        for &object in &news.despawned {
            self.judge_despawn(record, &seat.client, object, &news, calls)?;
        }
        self.unloaded.clear();
        let listed: BTreeSet<_> = seat.client.objects().collect();
        require!(
            listed == self.shown,
            SpawnOrder,
            "{player} lists {listed:?}, but its events give {:?}",
            self.shown
        );
        for object in listed {
            self.check_parent(record, &seat.client, object)?;
            self.check_references(object, &news, writers)?;
            let is_held = calls.has_held(record, player, object);
            self.check_state(record, &seat.client, (object, is_held), &news, writers)?;
            writers.check_view(record, &seat.client, player, object)?;
        }
        Ok(())
    }

    fn take(
        &mut self,
        event: &ClientEvent,
        client: &Client,
        record: &Record,
        news: &mut News,
    ) -> Result<(), Violation> {
        let player = self.player;
        let object = match *event {
            ClientEvent::Spawned { object, .. } => {
                news.spawned.insert(object);
                self.check_spawn(record, client, object)?;
                object
            }
            ClientEvent::Despawned { object } => {
                news.despawned.insert(object);
                require!(
                    self.shown.remove(&object),
                    SpawnOrder,
                    "{player} despawned {object}, which it lacks"
                );
                self.parents.remove(&object);
                let left = self.parents.iter().find(|(_, parent)| **parent == Some(object));
                require!(left.is_none(), SpawnOrder, "{player} despawned {object} before {left:?}");
                return Ok(());
            }
            ClientEvent::SpawnCancelled { object } if record.objects.contains_key(&object) => {
                news.cancelled.insert(object);
                self.cancelled.insert(object);
                self.disturbed.insert(object);
                return Ok(());
            }
            ClientEvent::Disconnected { reason: DisconnectReason::Protocol(ref what) } => {
                let detail = format!("the session of {player} broke: {what}");
                return Err(Violation { promise: Promise::Convergence, detail });
            }
            ClientEvent::ParentChanged { object, parent, before } => {
                let known = self.parents.insert(object, parent);
                let above = std::iter::successors(parent, |id| *self.parents.get(id)?);
                require!(
                    known.is_none_or(|known| known == before)
                        && parent != before
                        && record.objects[&object].moved.is_some()
                        && parent.iter().chain(&before).all(|id| self.shown.contains(id))
                        && above.take(self.parents.len()).all(|id| id != object),
                    SpawnOrder,
                    "{player} got {event:?}, which does not fit the tree that it had: {known:?}"
                );
                object
            }
            ClientEvent::Changed(crate::Change { object, node, .. })
            | ClientEvent::NodeAdded(crate::Change { object, node, .. })
            | ClientEvent::NodeRemoved(crate::Change { object, node, .. })
            | ClientEvent::Element(crate::ElementChange { object, node, .. }) => {
                news.changed.insert((object, node));
                object
            }
            ClientEvent::ReferenceResolved { holder, node, target }
            | ClientEvent::ReferenceBroken { holder, node, target } => {
                let mut nodes = record.nodes(holder).filter(|(own, _)| own.id == node);
                let names = |state: &State| state.targets().contains(&target);
                require!(
                    self.shown.contains(&target)
                        && nodes.any(|(_, timeline)| timeline.values().any(names)),
                    SpawnOrder,
                    "{player} got {event:?}, but lacks the target, or the node never named it"
                );
                let is_resolved = matches!(event, ClientEvent::ReferenceResolved { .. });
                news.told.references.insert((holder, node, target, is_resolved));
                holder
            }
            ClientEvent::Call(ref call) => call.object,
            ClientEvent::OwnershipChanged { object, .. }
            | ClientEvent::ResourcesReady { object }
            | ClientEvent::AuthorityGained { object }
            | ClientEvent::AuthorityLost { object }
            | ClientEvent::WriteOverruled { object, .. } => object,
            _ => return Ok(()),
        };
        require!(
            self.shown.contains(&object) && client.contains(object),
            SpawnOrder,
            "{player} got {event:?} while it did not have the object"
        );
        Ok(())
    }

    fn check_spawn(
        &mut self,
        record: &Record,
        client: &Client,
        id: ObjectId,
    ) -> Result<(), Violation> {
        let player = self.player;
        require!(
            record.objects.get(&id).is_some_and(|object| object.born.is_some()),
            NothingLeaks,
            "{player} spawned {id}, which the server has not"
        );
        require!(self.shown.insert(id), SpawnOrder, "{player} spawned {id} twice");
        self.cancelled.remove(&id);
        let object = &record.objects[&id];
        if object.moved.is_none() {
            self.parents.insert(id, object.rules.newest().parent);
        }
        let lacks = |path: &&String| !self.loaded.contains(*path) && !self.unloaded.contains(*path);
        let lacking = object.resources.iter().find(lacks);
        require!(
            lacking.is_none() || policy(record, client, id) == Some(ResourcePolicy::Degrade),
            SpawnOrder,
            "{player} spawned {id} without the resource {lacking:?}"
        );
        let newest = client.server_tick().unwrap_or_default();
        let missing = object.children.iter().find(|&child| {
            let own = &record.objects[child];
            own.born == object.born
                && own.moved.is_none()
                && own.died.is_none_or(|died| died > newest)
                && policy(record, client, *child).is_some()
                && !self.shown.contains(child)
                && !self.cancelled.contains(child)
        });
        require!(missing.is_none(), SpawnOrder, "{player} spawned {id} before {missing:?}");
        Ok(())
    }

    /// An object is below a parent that it has had, as its events say. One that moves may have none
    /// for a while.
    fn check_parent(
        &mut self,
        record: &Record,
        client: &Client,
        id: ObjectId,
    ) -> Result<(), Violation> {
        let (parent, object) = (client.parent(id), &record.objects[&id]);
        let is_true = object.rules.values().any(|rules| rules.parent == parent);
        require!(
            *self.parents.entry(id).or_insert(parent) == parent
                && parent.is_none_or(|parent| self.shown.contains(&parent))
                && (is_true || parent.is_none() && object.moved.is_some()),
            SpawnOrder,
            "{} has {id} below {parent:?}, which it lacks or was not told of",
            self.player
        );
        Ok(())
    }

    /// A despawn needs a cause: what the client has done to it or its kin, or an exit from scope.
    fn judge_despawn(
        &mut self,
        record: &Record,
        client: &Client,
        id: ObjectId,
        news: &News,
        calls: &Calls,
    ) -> Result<(), Violation> {
        let (player, object) = (self.player, &record.objects[&id]);
        let is_declined = |id| {
            news.cancelled.contains(&id)
                || record.objects[&id].resources.iter().any(|path| self.unloaded.contains(path))
        };
        let is_own_doing = match record.last_move(id) {
            None => record.lineage(id).any(is_declined),
            Some(_) => self.is_disturbed(record, id) || is_taken_to_unknown(record, client, id),
        };
        let seen = self.seen.entry(id).or_default();
        let last = seen.nodes.values().map(|&(tick, _)| tick).max().or(object.born);
        let last = last.unwrap_or_default();
        if !is_own_doing {
            let exit = (record.ticks_from(last))
                .take_while(|&tick| Some(tick) <= client.server_tick())
                .find(|&tick| record.scope(player, id, tick) != Scope::In);
            require!(
                exit.is_some(),
                NoResurrection,
                "{player} despawned {id}, which has been in its scope since {last}"
            );
            seen.removed = exit.unwrap_or_default();
        }
        if is_taken_to_unknown(record, client, id) {
            Ok(())
        } else {
            calls.check_despawn(record, self, id, last)
        }
    }

    /// A node that stayed as it was has an event for each target that came or went, and no other.
    fn check_references(
        &self,
        holder: ObjectId,
        news: &News,
        writers: &Writers,
    ) -> Result<(), Violation> {
        let is_quiet = news.spawned.is_empty() && news.despawned.is_empty();
        if is_quiet || news.spawned.contains(&holder) || writers.has_had(self.player, holder) {
            return Ok(());
        }
        let nodes = self.seen.get(&holder).into_iter().flat_map(|seen| &seen.nodes);
        for (&node, (_, state)) in nodes.filter(|own| !news.changed.contains(&(holder, *own.0))) {
            let mut expected = BTreeSet::new();
            for target in state.iter().flat_map(State::targets) {
                expected.extend(news.spawned.get(&target).map(|_| (holder, node, target, true)));
                expected.extend(news.despawned.get(&target).map(|_| (holder, node, target, false)));
            }
            let told = news.told.references.iter().filter(|own| (own.0, own.1) == (holder, node));
            let told: BTreeSet<_> = told.copied().collect();
            require!(
                told == expected,
                SpawnOrder,
                "{} was told of the references {told:?}, and not {expected:?}",
                self.player
            );
        }
        Ok(())
    }

    /// `is_held` says that calls may have kept the object beyond its despawn.
    fn check_state(
        &mut self,
        record: &Record,
        client: &Client,
        (id, is_held): (ObjectId, bool),
        news: &News,
        writers: &Writers,
    ) -> Result<(), Violation> {
        let (player, seen) = (self.player, self.seen.entry(id).or_default());
        for (node, timeline) in
            record.sent_nodes(id).filter(|(node, _)| knows(record, client, node))
        {
            let name = format_args!("`{}` of {id} at {player}", node.name);
            let tick = client.confirmed_tick(id, node.id);
            require!(tick.is_some(), SpawnOrder, "{name} has no state");
            let (tick, state) = (tick.unwrap_or_default(), State::confirmed(client, id, node));
            let before = seen.nodes.get(&node.id);
            require!(
                tick >= seen.removed,
                NoResurrection,
                "{name} is from {tick}, before its removal"
            );
            if before.is_some_and(|before| before.0 == tick && before.1 == state) {
                continue;
            }
            require!(
                before.is_none_or(|before| before.0 <= tick) && tick < record.tick,
                WholeStates,
                "{name} went to {tick} from {before:?}"
            );
            let scope = if is_held { Record::access } else { Record::scope };
            require!(
                scope(record, player, id, tick) != Scope::Out,
                NothingLeaks,
                "{name} is from {tick}, when it was out of scope"
            );
            let is_meant = record.is_in_audience(player, id, node.audience, tick);
            require!(
                is_meant || state.is_none(),
                NothingLeaks,
                "{name} is shown at {tick}, but is for {:?}",
                node.audience
            );
            let expected = is_meant.then(|| timeline.at(tick));
            require!(
                state.as_ref() == expected,
                WholeStates,
                "{name} is {state:?}, but at {tick} it was {expected:?}"
            );
            let is_told = news.changed.contains(&(id, node.id))
                || news.spawned.contains(&id)
                || writers.has_had(player, id)
                || before.is_none_or(|before| State::told(&before.1) == State::told(&state))
                || node.collection.is_some() && node.audience != Audience::Everyone;
            require!(is_told, SpawnOrder, "{name} changed at {tick} without an event");
            let is_followed = node.collection.is_some() && node.audience == Audience::Everyone;
            let told =
                news.told.value(id, node.id).filter(|_| is_followed && !news.spawned.contains(&id));
            require!(
                told.is_none_or(|told| *told == state),
                SpawnOrder,
                "{name} is {state:?}, but its events give {told:?}"
            );
            seen.nodes.insert(node.id, (tick, state));
        }
        Ok(())
    }
}
