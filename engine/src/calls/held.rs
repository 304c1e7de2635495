//! Calls that have reached a client ahead of the state that they follow.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::{ObjectId, Tick};
use crate::limits::MAX_WAITING_CALLS;
use crate::replica::{ClientEvent, REORDER_TICKS, Replica, Stage};
use crate::schema::Invocation;

/// Counted for each held call beside its arguments.
const CALL_OVERHEAD_BYTES: usize = 128;
/// Unreliable calls that can begin to wait within one reorder window.
const MAX_EXPIRIES: usize = 1 << 18;

struct Held {
    invocation: Invocation,
    /// For each unit, the ticks from its last change to the call.
    follows: SmallVec<[u64; 2]>,
    /// An unreliable call is dropped if it cannot run by this tick.
    expires: Option<Tick>,
}

impl Held {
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
        follows: SmallVec<[u64; 2]>,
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
        let held = Held {
            invocation,
            follows,
            expires: (!is_reliable).then_some(Tick(replica.newest.0 + REORDER_TICKS)),
        };
        let is_behind = is_reliable
            && self
                .by_object
                .get(&id)
                .is_some_and(|calls| calls.iter().rev().any(|held| held.expires.is_none()));
        if !is_behind && can_run(replica, &held) {
            return replica.events.push_back(ClientEvent::Call(held.invocation));
        }
        if !is_reliable && self.expiries.len() >= MAX_EXPIRIES {
            return;
        }
        self.bytes += held.bytes();
        self.expiries.extend(held.expires.map(|expires| (expires, id)));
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
            let is_ready = !(is_blocked && held.expires.is_none()) && can_run(replica, held);
            is_blocked |= !is_ready && held.expires.is_none();
            is_ready
        });
        replica.events.extend(ready.into_iter().map(ClientEvent::Call));
    }

    /// Drops the object's calls that were made before `tick`.
    pub fn drop_before(&mut self, id: ObjectId, tick: Tick) {
        self.take(id, |held| held.invocation.tick < tick);
    }

    pub fn expire(&mut self, newest: Tick) {
        while let Some((_, id)) = self.expiries.pop_front_if(|&mut (expires, _)| expires < newest) {
            self.take(id, |held| held.expires.is_some_and(|expires| expires < newest));
        }
    }
}

fn can_run(replica: &Replica, Held { invocation, follows, .. }: &Held) -> bool {
    let object = replica
        .present(invocation.object)
        .filter(|object| object.is_shown() && object.type_index == invocation.type_index);
    object.is_some_and(|object| {
        replica
            .unit_ticks(object)
            .zip(follows)
            .all(|(tick, &back)| tick >= Some(invocation.tick.back(back)))
    })
}
