//! Calls that have reached a client ahead of the state that they follow.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::client::replica::{ClientEvent, Replica, Stage};
use crate::ids::{ObjectId, Tick, ticks_in};
use crate::limits::MAX_WAITING_CALLS;
use crate::schema::Invocation;
use crate::wire;

/// Counted for each held call beside its arguments.
const CALL_OVERHEAD_BYTES: usize = 128;
/// Unreliable calls that can begin to wait before the first of them expires.
const MAX_EXPIRIES: usize = 1 << 18;
/// An unreliable call waits for the reorder window and this many round trips. A new object's
/// collection takes one for its paths and one for its create, and the third allows for a resend.
const AWAITED_ROUND_TRIPS: u32 = 3;
/// A longer round trip counts as this, as it is a stall and not the path's.
const MAX_ROUND_TRIP: Duration = Duration::from_secs(2);

struct Held {
    invocation: Invocation,
    /// For each unit, the ticks from its last change to the call.
    follows: SmallVec<[u64; 2]>,
    is_for_owner: bool,
    /// For an unreliable call, the newest tick when it began to wait.
    expires_from: Option<Tick>,
}

impl Held {
    fn is_reliable(&self) -> bool {
        self.expires_from.is_none()
    }

    fn bytes(&self) -> usize {
        CALL_OVERHEAD_BYTES + self.invocation.words.len() * 4 + self.invocation.long.len()
    }
}

#[derive(Default)]
pub(crate) struct HeldCalls {
    by_object: FxHashMap<ObjectId, VecDeque<Held>>,
    expiries: VecDeque<(Tick, ObjectId)>,
    pub bytes: usize,
}

impl HeldCalls {
    pub fn is_empty(&self) -> bool {
        self.by_object.is_empty()
    }

    /// Runs the call now if it can be, or else holds it.
    pub fn offer(
        &mut self,
        replica: &mut Replica,
        invocation: Invocation,
        (follows, is_for_owner): (SmallVec<[u64; 2]>, bool),
        is_reliable: bool,
    ) {
        let id = invocation.object;
        let stage = replica.present(id).map(|object| object.stage);
        let is_full = self.by_object.get(&id).is_some_and(|calls| calls.len() >= MAX_WAITING_CALLS);
        if is_full
            && is_reliable
            && stage == Some(Stage::Hidden)
            && replica.is_waiting_for_resources(id)
        {
            return replica.cancel(id);
        }
        if stage == Some(Stage::Cancelled) || is_full && !is_reliable {
            return;
        }
        let expires_from = (!is_reliable).then_some(replica.newest);
        let held = Held { invocation, follows, is_for_owner, expires_from };
        let is_behind = is_reliable
            && self
                .by_object
                .get(&id)
                .is_some_and(|calls| calls.iter().rev().any(|held| held.is_reliable()));
        if !is_behind && can_run(replica, &held) {
            return replica.events.push_back(ClientEvent::Call(held.invocation));
        }
        if !is_reliable && self.expiries.len() >= MAX_EXPIRIES {
            return;
        }
        self.bytes += held.bytes();
        self.expiries.extend(held.expires_from.map(|since| (since, id)));
        self.by_object.entry(id).or_default().push_back(held);
    }

    /// Takes out the object's calls for which `is_taken` holds, in order.
    fn take(&mut self, id: ObjectId, mut is_taken: impl FnMut(&Held) -> bool) -> Vec<Invocation> {
        let Some(calls) = self.by_object.remove(&id) else { return Vec::new() };
        let (taken, kept): (VecDeque<_>, VecDeque<_>) =
            calls.into_iter().partition(|held| is_taken(held));
        if !kept.is_empty() {
            self.by_object.insert(id, kept);
        }
        self.bytes -= taken.iter().map(Held::bytes).sum::<usize>();
        taken.into_iter().map(|held| held.invocation).collect()
    }

    /// Runs the object's calls whose state has arrived. A reliable one never overtakes another.
    pub fn run(&mut self, replica: &mut Replica, id: ObjectId) {
        let mut is_blocked = false;
        let ready = self.take(id, |held| {
            let is_ready = !(is_blocked && held.is_reliable()) && can_run(replica, held);
            is_blocked |= !is_ready && held.is_reliable();
            is_ready
        });
        replica.events.extend(ready.into_iter().map(ClientEvent::Call));
    }

    /// Drops the object's calls that were made before `tick`.
    pub fn drop_before(&mut self, id: ObjectId, tick: Tick) {
        self.take(id, |held| held.invocation.tick < tick);
    }

    /// Drops the unreliable calls that have waited for longer than their state should take.
    #[inline]
    pub fn expire(&mut self, newest: Tick, round_trip: Duration, tick_rate: f32) {
        if self.expiries.is_empty() {
            return;
        }
        let transit = round_trip.min(MAX_ROUND_TRIP) * AWAITED_ROUND_TRIPS;
        let horizon = newest.back(wire::reorder_ticks(tick_rate) + ticks_in(transit, tick_rate));
        while let Some((_, id)) = self.expiries.pop_front_if(|&mut (since, _)| since < horizon) {
            self.take(id, |held| held.expires_from.is_some_and(|since| since < horizon));
        }
    }
}

fn can_run(replica: &Replica, Held { invocation, follows, is_for_owner, .. }: &Held) -> bool {
    let object = replica
        .present(invocation.object)
        .filter(|object| object.is_shown() && object.type_index == invocation.type_index)
        .filter(|object| !replica.is_yet_to_own(object, is_for_owner.then_some(invocation.tick)));
    object.is_some_and(|object| {
        replica
            .unit_ticks(object)
            .zip(follows)
            .all(|(tick, &back)| tick >= Some(invocation.tick.back(back)))
    })
}
