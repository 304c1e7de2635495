//! Holds a [`Rig`] to the contract, against a record of its own.

mod calls;
mod events;
mod family;
mod inputs;
mod record;
mod replica;
mod scope;
mod service;
mod settle;
mod state;
mod syncs;
#[cfg(test)]
mod tests;
mod waits;
mod writers;

use std::collections::BTreeMap;

use calls::Calls;
use inputs::Inputs;
use record::Record;
use replica::Watch;
use state::{Fields, State};
use waits::Waits;
use writers::Writers;

use super::Rig;
use crate::schema::NodeSink;
use crate::{
    Call, Client, Collection, DisconnectReason, Error, GroupId, GroupKind, Input, Map, Node,
    NodeId, ObjectId, ObjectType, PlayerId, Recipients, Relevance, ServerEvent, SpawnOptions, Step,
    SyncData, SyncTree, Time, Viewpoint, Visibility, WorldId,
};

/// A line of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    /// Once writes stop, every replica equals the server's state for its scope. So no write that
    /// was lost, or did not fit, is forgotten.
    Convergence,
    /// After that, only keep-alives are sent.
    Silence,
    /// A unit on a replica equals the server's at one tick, which never goes back.
    WholeStates,
    /// A removed object stays removed, and a stale id is refused.
    NoResurrection,
    /// An object is spawned complete, then changes and is called, and is then despawned.
    SpawnOrder,
    /// A call runs at most once, after its state; a reliable one in order and before the despawn.
    CallsFollowState,
    /// Only the authority's writes count, and an orderly hand-over loses none.
    OneWriter,
    /// A player gets only the objects of its scope, and the nodes of its audience.
    NothingLeaks,
    /// A join, a spawn, a despawn and a change of owner each reach a player in bounded time, although
    /// the world never stands still. Checked only after [`Checker::bound_waits`].
    Progress,
    /// Each tick has one input for a steered object: its owner's for that tick, or a guess without
    /// an action. Its view is within the rewind's reach, and does not go back.
    OneInput,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{promise:?}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// Which.
    pub promise: Promise,
    /// The player, the object, and what was seen.
    pub detail: String,
}

macro_rules! require {
    ($holds:expr, $promise:ident, $($detail:tt)*) => {
        if !$holds {
            return Err(Violation { promise: Promise::$promise, detail: format!($($detail)*) });
        }
    };
}
use require;

/// An operation that has succeeded, named after its method and with its arguments.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    /// `Server::begin_spawn`, with the id that it gave.
    BeginSpawn(ObjectId, ObjectType, SpawnOptions<'a>),
    /// `Server::finish_spawn`.
    FinishSpawn(ObjectId),
    /// `Server::despawn`.
    Despawn(ObjectId),
    /// `Server::define_archetype_from`.
    DefineArchetype(&'a str, ObjectId),
    /// `Server::remove`.
    Remove(ObjectId, NodeId, u64),
    /// `Server::set_owner`.
    SetOwner(ObjectId, Option<PlayerId>),
    /// `Server::set_relevance`.
    SetRelevance(ObjectId, Relevance),
    /// `Server::set_world`.
    SetWorld(ObjectId, WorldId),
    /// `Server::set_audience`.
    SetAudience(ObjectId, Option<GroupId>),
    /// `Server::set_visibility`.
    SetVisibility(PlayerId, ObjectId, Visibility),
    /// `Server::set_player_world`, or a connect into a world other than the default.
    SetPlayerWorld(PlayerId, WorldId),
    /// `Server::set_viewpoints`.
    SetViewpoints(PlayerId, &'a [Viewpoint]),
    /// `Server::create_group`, with the id that it gave.
    CreateGroup(GroupId, GroupKind),
    /// `Server::remove_group`.
    RemoveGroup(GroupId),
    /// `Server::join_group` if true, or else `Server::leave_group`.
    SetMember(GroupId, PlayerId, bool),
    /// `Server::add_to_group` if true, or else `Server::remove_from_group`.
    SetInGroup(GroupId, ObjectId, bool),
    /// `Server::correct`. Give its value to [`Checker::wrote`] as well.
    Correct(ObjectId),
    /// `Server::reject_write`.
    RejectWrite(ObjectId),
    /// `Client::resource_ready` if true, or else `Client::resource_unloaded`.
    SetResource(PlayerId, &'a str, bool),
    /// `Server::request_sync`.
    RequestSync(PlayerId),
    /// `Server::remove_node`.
    RemoveNode(ObjectId, NodeId),
    /// `Server::move_before`. Also the second half of `Server::insert_before`, after [`Checker::inserted`].
    MoveBefore(ObjectId, NodeId, u64, Option<u64>),
    /// `Server::clear`. To record a sort or a whole collection, note this and then insert each element.
    Clear(ObjectId, NodeId),
    /// `Server::set_parent`.
    SetParent(ObjectId, Option<ObjectId>),
    /// `Server::inherit_audience`.
    InheritAudience(ObjectId),
}

/// Checks a game on a [`Rig`] against the contract.
///
/// Tell it of each operation that succeeds and changes state or scope, and of each call. It keeps
/// every value, so its memory grows with the run. Then use [`Self::step`] in place of the rig's,
/// and end with [`Self::settle`].
#[derive(Debug)]
pub struct Checker {
    record: Record,
    watches: BTreeMap<PlayerId, Watch>,
    calls: Calls,
    inputs: Inputs,
    writers: Writers,
    waits: Option<Waits>,
    /// The first operation that succeeded on something that does not exist.
    impossible: Option<String>,
}

impl Checker {
    /// Make it before anything is spawned.
    pub fn new(rig: &Rig) -> Self {
        let server = &rig.server;
        let record = Record::new(server.schema().clone(), server.config(), server.current_tick());
        let (watches, calls, inputs, writers, waits, impossible) = Default::default();
        Self { record, watches, calls, inputs, writers, waits, impossible }
    }

    /// From now on, also checks [`Promise::Progress`]. The checker must have stepped the rig since
    /// each player joined.
    ///
    /// Each wait's bound follows from the seat's links, its budget and the bytes ahead. It does not
    /// run while a link passes nothing or the client is stalled. The checker cannot see the limits
    /// of `Server::set_path_limits`, nor a client that refuses state for want of room.
    pub fn bound_waits(&mut self) {
        self.waits.get_or_insert_default();
    }

    /// When the oldest of the waits that [`Self::bound_waits`] times began, if any is open. Keep the
    /// world moving until this passes the moment that you are testing.
    pub fn oldest_wait(&self) -> Option<Time> {
        self.waits.as_ref()?.oldest()
    }

    fn attempt(&mut self, what: impl std::fmt::Debug, run: impl FnOnce(&mut Self) -> Option<()>) {
        if run(self).is_none() {
            self.impossible.get_or_insert_with(|| format!("{what:?}"));
        }
    }

    /// Records an operation that has no value of the game's.
    pub fn note(&mut self, action: Action) {
        self.attempt(action, |own| own.record.apply(action));
        match action {
            Action::Correct(object) => self.writers.overrule(&self.record, object),
            Action::RejectWrite(object) => self.writers.reject(&mut self.record, object),
            Action::SetResource(player, path, is_ready) => {
                let watch = self.watches.entry(player).or_insert_with(|| Watch::new(player));
                watch.set_resource(&self.record, path, is_ready);
            }
            Action::RequestSync(player) => self.watch(player).syncs.request(),
            _ => {}
        }
    }

    fn watch(&mut self, player: PlayerId) -> &mut Watch {
        self.watches.entry(player).or_insert_with(|| Watch::new(player))
    }

    /// Records `Server::spawn_with`.
    pub fn spawned<T: SyncTree>(&mut self, object: ObjectId, tree: &T, options: SpawnOptions) {
        self.attempt(("a spawn", object), |own| {
            let paths: Vec<_> =
                options.resources.iter().copied().chain(options.archetype).collect();
            let options = SpawnOptions { archetype: None, resources: &paths, ..options };
            own.note(Action::BeginSpawn(object, own.record.schema.type_of::<T>()?, options));
            tree.write_nodes(&mut Nodes(own, object)).ok()?;
            own.record.apply(Action::FinishSpawn(object))
        });
    }

    /// Records `Server::define_archetype`.
    pub fn defined_archetype<T: SyncTree>(&mut self, path: &str, template: &T) {
        let draft = ObjectId::new(u32::MAX.into(), 1);
        self.spawned(draft, template, SpawnOptions::default());
        self.note(Action::DefineArchetype(path, draft));
        self.record.objects.remove(&draft);
    }

    /// Records a write of the server's: `set`, `correct`, or one through a `Writer`.
    pub fn wrote<T: SyncData>(&mut self, object: ObjectId, node: Node<T>, value: &T) {
        self.attempt(("a write", object, node), |Self { record, .. }| {
            let fields = Fields::quantize(&record.node(object, node.id())?.set, value)?;
            record.write(object, node.id(), |state| *state = State::Data(fields))
        });
    }

    /// Records `Server::teleport`, which also overrules a player who writes the node.
    pub fn teleported<T: SyncData>(&mut self, object: ObjectId, node: Node<T>, value: &T) {
        self.wrote(object, node, value);
        self.writers.teleport(&self.record, object, node.id());
    }

    /// Records `Server::insert`, or `Server::push` with the key that it gave.
    pub fn inserted<T: SyncData>(
        &mut self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
        value: &T,
    ) {
        self.inserted_entry(object, collection.into(), &key, value);
    }

    /// Records `Server::insert_entry`.
    pub fn inserted_entry<K: SyncData, T: SyncData>(
        &mut self,
        object: ObjectId,
        map: Map<K, T>,
        key: &K,
        value: &T,
    ) {
        self.attempt(("an insert", object, map), |Self { record, .. }| {
            let layout = record.node(object, map.id())?.collection.as_ref()?;
            let (key, value) =
                (Fields::quantize(&layout.key, key)?, Fields::quantize(&layout.element, value)?);
            record.edit(object, map.id(), |entries, is_list| {
                entries.insert(is_list, key, value);
                Some(())
            })
        });
    }

    /// Records a `Server::remove_entry` that found the element.
    pub fn removed_entry<K: SyncData, T>(&mut self, object: ObjectId, map: Map<K, T>, key: &K) {
        self.attempt(("a removal", object, map), |Self { record, .. }| {
            let key =
                Fields::quantize(&record.node(object, map.id())?.collection.as_ref()?.key, key)?;
            record.edit(object, map.id(), |entries, _| entries.remove(&key).map(drop))
        });
    }

    /// Records `Server::call`.
    pub fn called<T: SyncData>(
        &mut self,
        rig: &Rig,
        object: ObjectId,
        call: Call<T>,
        args: &T,
        recipients: Recipients,
    ) {
        self.attempt(("a call", object, call), |Self { record, calls, .. }| {
            record.living(object)?;
            let players = rig.seats.iter().map(|seat| seat.player);
            calls.send_down(record, (object, call, args), recipients, players)
        });
    }

    /// Records `Client::set` or `Client::teleport`.
    pub fn player_wrote<T: SyncData>(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        node: Node<T>,
        value: &T,
    ) {
        if let Some(node) = self.record.node(object, node.id())
            && let Some(fields) = Fields::quantize(&node.set, value)
        {
            self.writers.offer(player, object, node, State::Data(fields));
        }
    }

    /// Records `Client::remove_node`.
    pub fn player_removed(&mut self, player: PlayerId, object: ObjectId, node: NodeId) {
        if let Some(node) = self.record.node(object, node) {
            self.writers.offer(player, object, node, State::Absent);
        }
    }

    /// Records `Client::call`.
    pub fn player_called<T: SyncData>(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        call: Call<T>,
        args: &T,
    ) {
        self.attempt(
            ("a player's call", object, call),
            |Self { record, calls, writers, .. }| {
                calls.send_up(record, (object, call, args), player, writers.serial)
            },
        );
    }

    /// Records `Client::set_input`.
    pub fn steered<T: SyncData>(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        input: Input<T>,
        value: &T,
    ) {
        self.attempt(("an input", object, input), |Self { record, inputs, .. }| {
            inputs.set(record, (player, object), (input, value))
        });
    }

    /// Records the step that `Client::next_tick` has just given.
    pub fn simulated(&mut self, client: &Client, step: Step) {
        if !step.is_replay {
            self.inputs.simulate(client, step.tick);
        }
    }

    /// Does what [`Rig::step`] does, and checks all that the server and the clients then show.
    pub fn step(&mut self, rig: &mut Rig) -> Result<(), Violation> {
        let impossible = self.impossible.take();
        require!(
            impossible.is_none(),
            NoResurrection,
            "{} succeeded, but names something that does not exist",
            impossible.unwrap_or_default()
        );
        self.inputs.check(&self.record, &rig.server)?;
        rig.tick();
        self.writers.end_tick();
        self.take_server_events(rig)?;
        self.record.tick = rig.server.current_tick();
        rig.deliver();
        for seat in rig.seats.iter_mut().filter(|seat| !seat.is_stalled) {
            let watch = self.watches.entry(seat.player).or_insert_with(|| Watch::new(seat.player));
            watch.follow(seat, &self.record, &mut self.calls, &mut self.writers)?;
        }
        if let Some(waits) = &mut self.waits {
            waits.check(rig, &self.record, &self.watches, &self.calls)?;
        }
        rig.transmit();
        rig.ingest();
        self.take_server_events(rig)?;
        self.writers.absorb(&mut self.record, &rig.server)
    }

    fn take_server_events(&mut self, rig: &mut Rig) -> Result<(), Violation> {
        while let Some(event) = rig.server.poll_event() {
            rig.events.push(event.clone());
            match event {
                ServerEvent::Call { player, call } => {
                    let serial = self.calls.arrive(&self.record, &rig.server, player, &call)?;
                    self.writers.flush(&self.record, player, call.object, serial);
                }
                ServerEvent::Synced { player } => self.watch(player).syncs.see_on_server(),
                ServerEvent::Written { player, object } => {
                    self.writers.announce(&self.record, player, object)?
                }
                ServerEvent::AuthorityChanged { object, from, to, cause, .. } => {
                    self.writers.hand_over(&self.record, object, (from, to), cause)?
                }
                ServerEvent::Mismatch { player, object, node, tick } => {
                    require!(
                        false,
                        WholeStates,
                        "{player} failed a checksum of {object}, {node:?}, {tick}"
                    )
                }
                ServerEvent::Disconnected { player, reason: DisconnectReason::Protocol(what) } => {
                    require!(false, Convergence, "the session of {player} broke: {what}")
                }
                _ => {}
            }
        }
        Ok(())
    }
}

struct Nodes<'a>(&'a mut Checker, ObjectId);

impl NodeSink for Nodes<'_> {
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        self.0.wrote(self.1, node, value);
        Ok(())
    }

    fn absent<T>(&mut self, node: Node<T>) -> Result<(), Error> {
        self.0.note(Action::RemoveNode(self.1, node.id()));
        Ok(())
    }

    fn entry<K: SyncData, T: SyncData>(
        &mut self,
        collection: Map<K, T>,
        key: &K,
        value: &T,
    ) -> Result<(), Error> {
        self.0.inserted_entry(self.1, collection, key, value);
        Ok(())
    }
}
