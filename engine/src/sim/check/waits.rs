//! What each player is waiting for, and whether it has waited too long.

use std::collections::BTreeMap;
use std::fmt;

use super::calls::Calls;
use super::record::Record;
use super::replica::{Watch, knows};
use super::scope::Scope;
use super::service::Service;
use super::state::State;
use super::{Promise, Violation, require};
use crate::sim::{Rig, Seat};
use crate::{Audience, ObjectId, PlayerId, Tick, Time, Value};

/// More than the head of a create, the key of an element, and a remove.
const OBJECT_BYTES: usize = 16;
const ELEMENT_BYTES: usize = 4;
const REMOVE_BYTES: usize = 4;
/// An object's paths, its creates and its large units follow each other, and a parent may wait for
/// the same of a sub-object. Each may have to queue.
const STATE_ROUND_TRIPS: f64 = 6.0;
const STATE_PASSES: usize = 2;
const REMOVE_ROUND_TRIPS: f64 = 2.0;
/// State and messages each get at least this much of a short budget.
const HALF: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    Handshake,
    /// With the number of the request, as a new one starts the wait again.
    Synced(u32),
    Spawn(ObjectId),
    /// With whether the player is to be the owner.
    Owner(ObjectId, bool),
    Parent(ObjectId),
    Despawn(ObjectId),
    /// A despawn that follows calls, which follow state.
    LastCalls(ObjectId),
}

impl Wait {
    /// The last change of parent that may have given the wait more to wait for.
    fn last_move(self, record: &Record) -> Option<Tick> {
        match self {
            Self::Handshake | Self::Synced(_) | Self::Owner(..) => None,
            Self::Spawn(id) | Self::Parent(id) | Self::Despawn(id) | Self::LastCalls(id) => {
                record.last_move(id)
            }
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Handshake => write!(f, "its handshake"),
            Self::Synced(_) => write!(f, "`Synced`"),
            Self::Spawn(id) => write!(f, "the spawn of {id}"),
            Self::Owner(id, _) => write!(f, "the change of owner of {id}"),
            Self::Parent(id) => write!(f, "the change of parent of {id}"),
            Self::Despawn(id) => write!(f, "the despawn of {id}"),
            Self::LastCalls(id) => write!(f, "the last calls and the despawn of {id}"),
        }
    }
}

#[derive(Debug)]
struct Timer {
    began: Time,
    last_move: Option<Tick>,
    /// The seconds in which the path has served the player.
    used: f64,
    /// The longest since it began: a loss or a queue still costs its time once the path is better.
    bound: f64,
}

#[derive(Debug, Default)]
struct Waiter {
    service: Service,
    timers: BTreeMap<Wait, Timer>,
    /// The most that its scope has held. No more removes than that can be due.
    most_objects: usize,
    /// The bytes of state in its scope. They fall no faster than they can be sent, as a large unit
    /// that has shrunk may still be on its way.
    state: usize,
    /// The seconds that a remove which was sent earlier may still take.
    remove_in_flight: f64,
}

#[derive(Debug, Default)]
pub(super) struct Waits {
    waiters: BTreeMap<PlayerId, Waiter>,
    checked: Option<Time>,
}

/// More than the object's whole state takes on the wire.
fn state_bytes(record: &Record, id: ObjectId) -> usize {
    let long = |value: &Value| match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    let nodes = record.sent_nodes(id).map(|(node, values)| {
        let (parts, words) =
            (values.newest().fields(), size_of_val(&node.value_set().defaults[..]));
        let text: usize = parts.iter().flat_map(|fields| &fields.0).map(long).sum();
        text + match node.collection {
            Some(_) => OBJECT_BYTES + parts.len() / 2 * (ELEMENT_BYTES + words),
            None => words,
        }
    });
    let paths = record.objects[&id].resources.iter().map(String::len);
    OBJECT_BYTES + nodes.chain(paths).sum::<usize>()
}

impl Waits {
    pub fn oldest(&self) -> Option<Time> {
        self.waiters.values().flat_map(|own| own.timers.values()).map(|timer| timer.began).min()
    }

    /// Call it when the clients have taken their events, and before the record's tick is written.
    pub fn check(
        &mut self,
        rig: &Rig,
        record: &Record,
        watches: &BTreeMap<PlayerId, Watch>,
        calls: &Calls,
    ) -> Result<(), Violation> {
        let last = self.checked.replace(rig.now).unwrap_or(rig.now);
        let elapsed = rig.now.since(last).as_secs_f64();
        let living = record.objects.iter().filter(|(_, object)| object.died.is_none());
        let living: Vec<_> = living.map(|(&id, _)| (id, state_bytes(record, id))).collect();
        let mut before = std::mem::take(&mut self.waiters);
        for seat in rig.seats.iter().filter(|seat| seat.client.disconnect_reason().is_none()) {
            let (player, server) = (seat.player, &rig.server);
            let (Some(watch), Some(bandwidth), Some(stats)) =
                (watches.get(&player), server.bandwidth(player), server.player_stats(player))
            else {
                continue;
            };
            let mut waiter = before.remove(&player).unwrap_or_default();
            waiter.service.update(rig, seat, bandwidth, elapsed);
            let look = Look { record, watch, calls, seat };
            let (waits, state) = waiter.survey(look, &living);
            waiter.check_synced(record, watch, &waits)?;

            let (service, queued) = (&waiter.service, stats.queue_bytes);
            let share = HALF * server.config().oldest_share;
            let state = state.max(waiter.state.saturating_sub(service.carries(elapsed, share)));
            waiter.state = state;
            let for_state = service.bound(STATE_ROUND_TRIPS, STATE_PASSES * state + queued, share);
            let removes = REMOVE_BYTES * waiter.most_objects;
            let for_remove = service.bound(REMOVE_ROUND_TRIPS, removes + queued, HALF);
            if for_remove.is_finite() {
                waiter.remove_in_flight = for_remove.max(waiter.remove_in_flight - elapsed);
            }
            let mut timers = std::mem::take(&mut waiter.timers);
            for wait in waits {
                let last_move = wait.last_move(record);
                let bound = match wait {
                    Wait::Handshake | Wait::Spawn(_) | Wait::Owner(..) | Wait::Parent(_) => {
                        for_state
                    }
                    // It waits for the news of a sub-object that has moved away.
                    Wait::Despawn(_) if last_move.is_some() => {
                        for_state.max(waiter.remove_in_flight)
                    }
                    // A late create shows an object whose remove an earlier link may have lost.
                    Wait::Despawn(id) if !timers.contains_key(&wait) && look.was_out(id) => {
                        for_remove.max(waiter.remove_in_flight)
                    }
                    Wait::Despawn(_) => for_remove,
                    Wait::Synced(_) => 2.0 * for_state,
                    // The server must first hear that the object is ready.
                    Wait::LastCalls(_) => 2.0 * for_state + seat.client.report_backlog(),
                };
                let fresh = Timer { began: rig.now, last_move, used: -elapsed, bound: 0.0 };
                let mut timer =
                    timers.remove(&wait).filter(|own| own.last_move == last_move).unwrap_or(fresh);
                if bound.is_finite() {
                    (timer.used, timer.bound) = (timer.used + elapsed, timer.bound.max(bound));
                }
                let (is_in_time, bound) = (timer.used <= timer.bound, timer.bound);
                require!(
                    is_in_time,
                    Progress,
                    "{player} has waited {:.2?} for {wait}, at a bound of {bound:.2}s, with \
                     {state} bytes of state in scope and {queued} queued",
                    rig.now.since(timer.began)
                );
                waiter.timers.insert(wait, timer);
            }
            self.waiters.insert(player, waiter);
        }
        Ok(())
    }
}

/// One player, as it is now.
#[derive(Clone, Copy)]
struct Look<'a> {
    record: &'a Record,
    watch: &'a Watch,
    calls: &'a Calls,
    seat: &'a Seat,
}

impl Look<'_> {
    /// Whether the client has, and lacks, the nodes that depend on who the owner is.
    fn has_own_nodes(self, id: ObjectId, is_owner: bool) -> bool {
        let Self { record, seat: Seat { client, .. }, .. } = self;
        record.sent_nodes(id).filter(|(node, _)| knows(record, client, node)).all(|(node, _)| {
            let has = || State::confirmed(client, id, node).is_some();
            match node.audience {
                Audience::Owner => has() == is_owner,
                Audience::Others => has() != is_owner,
                Audience::Everyone | Audience::Group => true,
            }
        })
    }

    /// Whether the object was out of scope before this tick too.
    fn was_out(self, id: ObjectId) -> bool {
        let before = Tick(self.record.tick.0.saturating_sub(1));
        self.record.scope(self.seat.player, id, before) == Scope::Out
    }

    fn despawn_of(self, id: ObjectId) -> Option<Wait> {
        let Self { record, watch, calls, seat } = self;
        if record.scope(seat.player, id, record.tick) != Scope::Out {
            None
        } else if calls.has_held(record, seat.player, id) {
            watch.has_resources(record, id).then_some(Wait::LastCalls(id))
        } else {
            Some(Wait::Despawn(id))
        }
    }
}

impl Waiter {
    /// What the player is owed and lacks, and the bytes of all state in its scope. `living` has
    /// each object with its bytes.
    fn survey(&mut self, look: Look, living: &[(ObjectId, usize)]) -> (Vec<Wait>, usize) {
        let Look { record, watch, seat: Seat { player, client, .. }, .. } = look;
        if !client.is_connected() {
            return (vec![Wait::Handshake], record.schema.layout().description.len());
        }
        let mut waits: Vec<_> = watch.shown.iter().filter_map(|&id| look.despawn_of(id)).collect();
        waits.extend(watch.syncs.awaited().map(Wait::Synced));
        let (mut objects, mut state) = (0, 0);
        for &(id, bytes) in living {
            let scope = record.scope(*player, id, record.tick);
            if scope != Scope::Out {
                (objects, state) = (objects + 1, state + bytes);
            }
            if scope != Scope::In {
                continue;
            }
            let is_owner = record.is_in_audience(*player, id, Audience::Owner, record.tick);
            let change = Wait::Owner(id, is_owner);
            if !watch.shown.contains(&id) {
                waits.extend(watch.can_spawn(record, client, id).then_some(Wait::Spawn(id)));
            } else if client.is_owner(id) != is_owner
                || self.timers.contains_key(&change) && !look.has_own_nodes(id, is_owner)
            {
                waits.push(change);
            }
            let is_misplaced = watch.shown.contains(&id)
                && client.parent(id) != record.objects[&id].rules.newest().parent;
            waits.extend(
                (is_misplaced && watch.can_spawn(record, client, id)).then_some(Wait::Parent(id)),
            );
        }
        self.most_objects = self.most_objects.max(objects);
        (waits, state)
    }

    /// `Synced` must not come ahead of the spawns and despawns that it stands for.
    fn check_synced(
        &self,
        record: &Record,
        watch: &Watch,
        waits: &[Wait],
    ) -> Result<(), Violation> {
        let ended = self.timers.get(&Wait::Synced(watch.syncs.requests()));
        let Some(Timer { began, .. }) = ended.filter(|_| watch.syncs.awaited().is_none()) else {
            return Ok(());
        };
        let is_as_old = |wait: &Wait| {
            let timer = self.timers.get(wait);
            timer.is_some_and(|own| own.began <= *began && own.last_move == wait.last_move(record))
        };
        for wait in waits.iter().filter(|wait| matches!(wait, Wait::Spawn(_) | Wait::Despawn(_))) {
            require!(!is_as_old(wait), SpawnOrder, "{} got `Synced` ahead of {wait}", watch.player);
        }
        Ok(())
    }
}
