//! The feed as one packet in each tick, with rounds of key frames from which a mirror can start.

use super::Feed;
use super::format::{FeedRegion, PacketHead};
use super::job::Job;
use crate::bits::BitWriter;
use crate::ids::{Tick, Time};
use crate::server::world::World;

/// A tick of a round has key frames of at least this many objects.
const MIN_OBJECTS_PER_TICK: usize = 1024;
/// A round is over within this part of its interval.
const ROUND_SHARE: usize = 3;

#[derive(Default)]
pub(super) struct Rounds {
    interval: u64,
    /// When the next starts. Zero for one that is to start at once, and to take one tick.
    due: Tick,
    /// The regions that are yet to have their key frame, the next one last.
    pending: Vec<FeedRegion>,
    objects_per_tick: usize,
    packet: Vec<u8>,
    body: BitWriter,
}

impl Rounds {
    pub fn restart(&mut self, interval: u64) {
        self.interval = if self.interval == 0 { interval } else { self.interval.min(interval) };
        self.due = Tick(0);
    }

    pub fn packet(&self) -> Option<&[u8]> {
        Some(&self.packet[..]).filter(|packet| !packet.is_empty())
    }

    /// Says whether a round starts in this tick, and whether one ends.
    pub fn ask_for_keys(&mut self, feed: &mut Feed, world: &World) -> [bool; 2] {
        let starts = self.due == Tick(0) || self.due <= world.tick() && self.pending.is_empty();
        if starts {
            let share = (ROUND_SHARE * world.store.live_count()).div_ceil(self.interval as usize);
            self.objects_per_tick =
                if self.due == Tick(0) { usize::MAX } else { share.max(MIN_OBJECTS_PER_TICK) };
            self.due = Tick(world.tick().0.saturating_add(self.interval));
            // Objects name groups and archetypes, which sort first.
            self.pending = feed.roster.regions().map(|(region, _)| region).collect();
            self.pending.sort_unstable_by(|a, b| b.cmp(a));
        }
        let (is_running, mut objects) = (!self.pending.is_empty(), 0);
        while let Some(region) = self.pending.pop_if(|_| objects < self.objects_per_tick) {
            if let Some(id) = feed.roster.find(region) {
                objects += feed.roster[id].members().len();
                let job = feed.job(id);
                (job.wants_key, job.is_in_round) = (true, true);
            }
        }
        [starts, is_running && self.pending.is_empty()]
    }

    pub fn pack(&mut self, jobs: &[Job], (tick, simulated): (Tick, Time), bounds: [bool; 2]) {
        self.body.rewind(0);
        jobs.iter().flat_map(Job::recorded).for_each(|frame| self.body.put_blob(frame));
        self.packet.clear();
        self.packet.extend(PacketHead::new(tick, simulated, bounds, self.body.bytes()).to_bytes());
        self.packet.extend_from_slice(self.body.bytes());
        if self.packet.capacity() > 64 * self.packet.len().max(1024) {
            self.packet.shrink_to_fit();
            self.body.set_capacity(0);
        }
    }
}
