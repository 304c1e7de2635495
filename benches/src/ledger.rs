//! The tool's own record of which object was written when.

use std::ops::Range;

use rustc_hash::FxHashMap;
use syncgrove::{ObjectId, Time};

use crate::source::Changes;

/// Ticks are the server's, which count from 1.
pub(crate) struct Ledger {
    /// By slot. The source keeps it.
    pub objects: Vec<Option<ObjectId>>,
    slots: FxHashMap<ObjectId, u32>,
    /// By slot: the runs of ticks in which its object was spawned or changed, oldest first.
    writes: Vec<Vec<Range<u32>>>,
    /// By tick.
    times: Vec<Time>,
    /// The slots that the last tick changed, each once.
    pub changed: Vec<u32>,
    /// The slots that the tick before changed, and the last one did not.
    pub rested: Vec<u32>,
}

impl Ledger {
    pub fn new(slots: usize) -> Self {
        Self {
            objects: vec![None; slots],
            slots: FxHashMap::default(),
            writes: vec![Vec::new(); slots],
            times: vec![Time::ZERO],
            changed: Vec::new(),
            rested: Vec::new(),
        }
    }

    /// Call it before the source applies the frame, while `objects` still has the old ids.
    pub fn forget(&mut self, despawned: &[u32]) {
        for &slot in despawned {
            self.objects[slot as usize].and_then(|object| self.slots.remove(&object));
            self.writes[slot as usize].clear();
        }
    }

    /// Call it once for each tick, after the source has applied the frame.
    pub fn record(&mut self, now: Time, changes: &Changes) {
        self.times.push(now);
        let tick = self.tick();
        for &slot in &changes.spawned {
            self.slots.extend(self.objects[slot as usize].map(|object| (object, slot)));
        }
        let mut before = std::mem::take(&mut self.changed);
        for &slot in changes.spawned.iter().chain(&changes.written) {
            let runs = &mut self.writes[slot as usize];
            match runs.last_mut() {
                Some(run) if run.end > tick => continue,
                Some(run) if run.end == tick => run.end += 1,
                _ => runs.push(tick..tick + 1),
            }
            self.changed.push(slot);
        }
        before.retain(|&slot| self.last_write(slot) == Some(tick - 1));
        self.rested = before;
    }

    /// The last tick that was recorded.
    pub fn tick(&self) -> u32 {
        self.times.len() as u32 - 1
    }

    pub fn time(&self, tick: u32) -> Time {
        self.times[tick as usize]
    }

    /// `None` once the object is despawned.
    pub fn slot(&self, object: ObjectId) -> Option<u32> {
        self.slots.get(&object).copied()
    }

    pub fn object_count(&self) -> usize {
        self.slots.len()
    }

    pub fn occupied(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.objects).filter_map(|(slot, object)| object.map(|_| slot))
    }

    pub fn spawn_tick(&self, slot: u32) -> Option<u32> {
        self.writes[slot as usize].first().map(|run| run.start)
    }

    pub fn last_write(&self, slot: u32) -> Option<u32> {
        self.writes[slot as usize].last().map(|run| run.end - 1)
    }

    /// The runs of the slot's writes within `ticks`, newest first.
    pub fn writes(&self, slot: u32, ticks: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        (self.writes[slot as usize].iter().rev())
            .take_while(move |run| run.end > ticks.start)
            .map(move |run| run.start.max(ticks.start)..run.end.min(ticks.end))
            .filter(|run| !run.is_empty())
    }
}
