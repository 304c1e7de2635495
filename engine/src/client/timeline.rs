//! Holds events back until what is drawn has reached them.
//!
//! They stay in one queue, so every promise about their order holds as it is.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::replica::ClientEvent;
use super::{Client, Joined};
use crate::ids::{ObjectId, Time};

/// The events of one packet.
struct Batch {
    count: usize,
    bytes: usize,
    /// The server's time in it, and the local time of its arrival.
    millis: u64,
    arrived: Time,
}

/// An object of which the game knows otherwise than the replica.
#[derive(Clone, Copy, PartialEq)]
enum Pending {
    Spawn,
    /// With the server's time.
    Despawn(u64),
}

#[derive(Default)]
pub(super) struct Timeline {
    batches: VecDeque<Batch>,
    /// The events and the bytes of all batches.
    count: usize,
    pub bytes: usize,
    pending: FxHashMap<ObjectId, Pending>,
}

impl Timeline {
    /// An object's spawns and despawns take turns, so any two that are queued cancel out.
    fn toggle(&mut self, object: ObjectId, pending: Pending) {
        match self.pending.entry(object) {
            Entry::Occupied(entry) => _ = entry.remove(),
            Entry::Vacant(entry) => _ = entry.insert(pending),
        }
    }

    /// Makes a batch of the events that are in none.
    fn stamp(&mut self, events: &VecDeque<ClientEvent>, bytes: usize, time: (u64, Time)) {
        let (count, (millis, arrived)) = (events.len() - self.count, time);
        if count == 0 {
            return;
        }
        for event in events.range(self.count..) {
            match *event {
                ClientEvent::Spawned { object, .. } => self.toggle(object, Pending::Spawn),
                ClientEvent::Despawned { object } => self.toggle(object, Pending::Despawn(millis)),
                _ => {}
            }
        }
        self.batches.push_back(Batch { count, bytes, millis, arrived });
        (self.count, self.bytes) = (events.len(), self.bytes + bytes);
    }

    /// The game is taking the oldest event.
    fn take(&mut self, event: &ClientEvent) {
        let Some(batch) = self.batches.front_mut() else { return };
        (batch.count, self.count) = (batch.count - 1, self.count - 1);
        let millis = self.batches.back().map_or(0, |newest| newest.millis);
        self.bytes -= self.batches.pop_front_if(|own| own.count == 0).map_or(0, |own| own.bytes);
        match *event {
            ClientEvent::Spawned { object, .. } => self.toggle(object, Pending::Despawn(millis)),
            ClientEvent::Despawned { object } => self.toggle(object, Pending::Spawn),
            _ => {}
        }
    }

    /// Whether the game has yet to be given an object that the replica has.
    #[inline]
    pub fn is_coming(&self, object: ObjectId) -> bool {
        self.pending.get(&object) == Some(&Pending::Spawn)
    }

    /// The server's time at the despawn of an object that the game still has.
    #[inline]
    pub fn despawn_time(&self, object: ObjectId) -> Option<u64> {
        let &Pending::Despawn(millis) = self.pending.get(&object)? else { return None };
        Some(millis)
    }

    /// The objects that the game still has, and the replica does not.
    pub fn going(&self) -> impl Iterator<Item = ObjectId> {
        self.pending.iter().filter(|(_, own)| **own != Pending::Spawn).map(|(&object, _)| object)
    }
}

impl Joined {
    /// Gives the new events the server's time in their packet. Those that no packet has brought get
    /// a time of zero.
    #[inline]
    pub(super) fn stamp_events(&mut self, millis: u64, arrived: Time) {
        if let Some(timeline) = &mut self.timeline {
            let bytes = std::mem::take(&mut self.event_bytes);
            timeline.stamp(&self.replica.events, bytes, (millis, arrived));
        }
    }

    /// Takes events out of the queue. They are no spawns or despawns.
    pub(super) fn drop_events(&mut self, is_dropped: impl Fn(&ClientEvent) -> bool) {
        self.stamp_events(0, Time::ZERO);
        if let Some(Timeline { batches, count, bytes, .. }) = self.timeline.as_deref_mut() {
            let mut events = self.replica.events.iter();
            batches.retain_mut(|batch| {
                let dropped =
                    events.by_ref().take(batch.count).filter(|own| is_dropped(own)).count();
                (batch.count, *count) = (batch.count - dropped, *count - dropped);
                *bytes -= if batch.count == 0 { batch.bytes } else { 0 };
                batch.count > 0
            });
        }
        self.replica.events.retain(|event| !is_dropped(event));
    }

    #[inline(never)]
    pub(super) fn advance_timeline(&mut self) {
        self.stamp_events(0, Time::ZERO);
        if let Some((timeline, event)) = self.timeline.as_mut().zip(self.replica.events.front()) {
            timeline.take(event);
        }
    }
}

impl Client {
    /// Like [`Self::poll_event`], but an event waits until the render time has reached the packet that
    /// brought it, so that it fits the poses on screen. Give it the time of the frame.
    ///
    /// From the first call on, [`Self::blend_all`] has just the objects that these events have given.
    /// No event waits for longer than `BlendConfig::max_delay`, or in a paused simulation.
    pub fn poll_event_at(&mut self, now: Time) -> Option<ClientEvent> {
        self.begin_blending(now);
        if let Some(joined) = &mut self.joined {
            joined.timeline.get_or_insert_default();
            joined.stamp_events(0, Time::ZERO);
            let batch = joined.timeline.as_ref()?.batches.front()?;
            let (config, waited) = (&self.config.blend, now.since(batch.arrived));
            if !self.clock.has_shown(batch.millis, config) && waited < config.max_delay {
                return None;
            }
        }
        self.poll_event()
    }
}
