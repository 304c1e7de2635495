//! The calls that were made and have not run.

use std::collections::{BTreeMap, BTreeSet};

use super::record::Record;
use super::replica::{Watch, is_taken_to_unknown, knows, policy};
use super::scope::Scope;
use super::state::Fields;
use super::{Promise, Violation, require};
use crate::{
    Audience, Call, Caller, Client, Invocation, NodeId, ObjectId, PlayerId, Recipients, Server,
    SyncData, Tick,
};

#[derive(Clone, Debug)]
struct Made {
    id: u16,
    args: Fields,
    tick: Tick,
    is_reliable: bool,
    /// It lapses if the player is not the object's owner.
    needs_owner: bool,
    /// The player was within the hysteresis, and may not be a recipient.
    is_doubtful: bool,
    /// For the server's call, each node's last change before it.
    follows: Vec<(NodeId, Tick)>,
    /// For a player's call, the count of players' writes before it.
    serial: u64,
}

impl Made {
    fn new<T: SyncData>(
        record: &Record,
        (id, call, args): (ObjectId, Call<T>, &T),
    ) -> Option<Self> {
        let object_type = record.schema.layout().object_type(record.objects.get(&id)?.type_index);
        let (_, layout) = object_type.call(call.key)?;
        Some(Self {
            id: layout.id,
            args: Fields::quantize(&layout.set, args)?,
            tick: record.tick,
            is_reliable: layout.reliable,
            needs_owner: layout.caller == Caller::Owner,
            is_doubtful: false,
            follows: Vec::new(),
            serial: 0,
        })
    }

    /// Whether it must run, as the player has had the object by `scope` ever since `first`.
    fn is_owed(
        &self,
        record: &Record,
        (player, id): (PlayerId, ObjectId),
        first: Tick,
        scope: fn(&Record, PlayerId, ObjectId, Tick) -> Scope,
    ) -> bool {
        let has_right = |tick| {
            scope(record, player, id, tick) == Scope::In
                && (!self.needs_owner || record.is_in_audience(player, id, Audience::Owner, tick))
        };
        self.is_reliable && !self.is_doubtful && record.ticks_from(first).all(has_right)
    }

    fn is_owed_to(&self, record: &Record, watch: &Watch, id: ObjectId, first: Tick) -> bool {
        !watch.is_disturbed(record, id)
            && self.is_owed(record, (watch.player, id), first.min(self.tick), Record::access)
    }

    fn is_owed_by(&self, record: &Record, player: PlayerId, id: ObjectId) -> bool {
        self.is_owed(record, (player, id), self.tick.back(1), Record::scope)
    }
}

type Queues = BTreeMap<(PlayerId, ObjectId), Vec<Made>>;

/// Takes the first call that matches, and the reliable ones that it has overtaken.
fn take(queue: Option<&mut Vec<Made>>, is_it: impl Fn(&Made) -> bool) -> Option<(Made, Vec<Made>)> {
    let queue = queue?;
    let index = queue.iter().position(is_it)?;
    let made = queue.remove(index);
    let is_overtaken = |earlier: &mut Made| made.is_reliable && earlier.is_reliable;
    let overtaken = queue.extract_if(..index, is_overtaken).collect();
    Some((made, overtaken))
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    down: Queues,
    up: Queues,
    /// The objects on which a player was sent a reliable call.
    held: BTreeSet<(PlayerId, ObjectId)>,
}

impl Calls {
    /// Whether a call on the object or its kin may keep it beyond its despawn.
    pub fn has_held(&self, record: &Record, player: PlayerId, id: ObjectId) -> bool {
        record.kin(id).iter().any(|&member| self.held.contains(&(player, member)))
    }

    pub fn send_down<T: SyncData>(
        &mut self,
        record: &Record,
        call: (ObjectId, Call<T>, &T),
        recipients: Recipients,
        players: impl Iterator<Item = PlayerId>,
    ) -> Option<()> {
        let (id, mut made) = (call.0, Made::new(record, call)?);
        made.needs_owner = recipients == Recipients::Owner;
        made.follows =
            record.sent_nodes(id).map(|(node, values)| (node.id, values.last_change())).collect();
        for player in players {
            let is_named = match recipients {
                Recipients::Owner => record.is_in_audience(player, id, Audience::Owner, made.tick),
                Recipients::Player(named) => named == player,
                Recipients::All => true,
                Recipients::AllExcept(named) => named != player,
            };
            let scope = record.scope(player, id, made.tick);
            if is_named && scope != Scope::Out {
                self.held.extend(made.is_reliable.then_some((player, id)));
                let made = Made { is_doubtful: scope == Scope::Either, ..made.clone() };
                self.down.entry((player, id)).or_default().push(made);
            }
        }
        Some(())
    }

    pub fn send_up<T: SyncData>(
        &mut self,
        record: &Record,
        call: (ObjectId, Call<T>, &T),
        player: PlayerId,
        serial: u64,
    ) -> Option<()> {
        let made = Made { serial, ..Made::new(record, call)? };
        self.up.entry((player, call.0)).or_default().push(made);
        Some(())
    }

    /// A client runs a call.
    pub fn run(
        &mut self,
        record: &Record,
        watch: &Watch,
        client: &Client,
        call: &Invocation,
    ) -> Result<(), Violation> {
        let (player, id) = (watch.player, call.object);
        let args = client.args(call, Call::new(call.id)).map(Fields);
        let name = format_args!("call {} of {} on {id} with {args:?}", call.id, call.tick);
        let is_it = |made: &Made| {
            (made.id, made.tick, Some(&made.args)) == (call.id, call.tick, args.as_ref())
        };
        let Some((made, overtaken)) = take(self.down.get_mut(&(player, id)), is_it) else {
            let detail =
                format!("{player} ran {name} twice, out of order, or without being sent it");
            return Err(Violation { promise: Promise::CallsFollowState, detail });
        };
        // No packet is built before the end of the call's own tick.
        require!(
            record.access(player, id, made.tick) != Scope::Out
                && (!made.needs_owner
                    || record.is_in_audience(player, id, Audience::Owner, made.tick)),
            NothingLeaks,
            "{player} ran {name}, but had lost its access by the end of that tick"
        );
        let skipped = overtaken.iter().find(|made| made.is_owed_to(record, watch, id, made.tick));
        require!(skipped.is_none(), CallsFollowState, "{player} ran {name} before {skipped:?}");
        for ((node, _), &(_, changed)) in record.sent_nodes(id).zip(&made.follows) {
            let tick = client.confirmed_tick(id, node.id);
            require!(
                tick >= Some(changed)
                    || !record.is_in_audience(player, id, node.audience, made.tick)
                    || !knows(record, client, node),
                CallsFollowState,
                "{player} ran {name} with `{}` at {tick:?}, before its change of {changed}",
                node.name
            );
        }
        Ok(())
    }

    /// The server runs a player's call. Returns the count of players' writes that it must follow.
    pub fn arrive(
        &mut self,
        record: &Record,
        server: &Server,
        player: PlayerId,
        call: &Invocation,
    ) -> Result<u64, Violation> {
        let (id, args) = (call.object, server.args(call, Call::new(call.id)).map(Fields));
        let name = format_args!("call {} of {player} on {id} with {args:?}", call.id);
        let is_it = |made: &Made| (made.id, Some(&made.args)) == (call.id, args.as_ref());
        let Some((made, overtaken)) = take(self.up.get_mut(&(player, id)), is_it) else {
            let detail = format!("the server ran {name} twice, out of order, or unasked");
            return Err(Violation { promise: Promise::CallsFollowState, detail });
        };
        let skipped = overtaken.iter().find(|made| made.is_owed_by(record, player, id));
        require!(skipped.is_none(), CallsFollowState, "the server ran {name} before {skipped:?}");
        require!(
            record.living(id).is_some()
                && record.scope(player, id, record.tick.back(1)) != Scope::Out
                && (!made.needs_owner
                    || record.is_in_audience(player, id, Audience::Owner, record.tick)),
            CallsFollowState,
            "the server ran {name}, to which the player has no right"
        );
        Ok(if made.is_reliable { made.serial } else { 0 })
    }

    /// A client has despawned an object whose state it had from `last`.
    pub fn check_despawn(
        &self,
        record: &Record,
        watch: &Watch,
        id: ObjectId,
        last: Tick,
    ) -> Result<(), Violation> {
        let player = watch.player;
        let object = &record.objects[&id];
        let was_sub_object = object.rules.values().any(|rules| rules.parent.is_some());
        let first =
            if was_sub_object { Tick(0) } else { last }.max(object.born.unwrap_or_default());
        let mut left = self.down.get(&(player, id)).into_iter().flatten();
        let owed = left.find(|made| made.is_owed_to(record, watch, id, first));
        require!(owed.is_none(), CallsFollowState, "{player} despawned {id} before {owed:?}");
        Ok(())
    }

    /// Fails while a reliable call to or from this player has yet to run.
    pub fn check_done(
        &self,
        record: &Record,
        watch: &Watch,
        client: &Client,
    ) -> Result<(), Violation> {
        let player = watch.player;
        for (&(_, id), queue) in self.down.iter().filter(|(key, _)| key.0 == player) {
            let can_run = record.lineage(id).all(|id| policy(record, client, id).is_some())
                && !is_taken_to_unknown(record, client, id)
                && watch.has_resources(record, id);
            let owed = queue.iter().find(|made| made.is_owed_to(record, watch, id, made.tick));
            require!(
                owed.is_none() || !can_run,
                CallsFollowState,
                "{player} never ran {owed:?} on {id}"
            );
        }
        for (&(_, id), queue) in self.up.iter().filter(|(key, _)| key.0 == player) {
            let owed = queue.iter().find(|made| made.is_owed_by(record, player, id));
            require!(
                owed.is_none(),
                CallsFollowState,
                "the server never ran {owed:?} of {player} on {id}"
            );
        }
        Ok(())
    }
}
