//! What an origin keeps about one edge, and its share of a tick. Any thread can do that.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::messages::{Barrier, Down, Envelope, encode};
use super::stream::Stream;
use crate::ids::{ObjectId, PlayerId, Slot, Tick, Time, WorldId};
use crate::server::feed::Feed;
use crate::server::feed::format::FeedRegion;
use crate::server::feed::roster::RegionId;
use crate::server::world::{GroupKind, Viewer, Visibility, World};

/// An edge that is silent for this long is sent nothing, so that nothing queues up for it.
const MAX_SILENCE: Duration = Duration::from_secs(1);
/// The lead covers all but the slowest few of this many trips.
const LEAD_SAMPLES: usize = 64;
const LEAD_OUTLIERS: usize = 3;
const MAX_LEAD_TICKS: u64 = 64;

/// A region that an edge is sent.
struct Want {
    id: RegionId,
    /// When it was first and last needed.
    added: Tick,
    needed: Tick,
}

pub(super) struct Link {
    pub envelope: Envelope,
    /// That of its players' region, from 1 on.
    pub number: u16,
    pub is_for_spectators: bool,
    /// It has the header.
    pub is_welcomed: bool,
    pub heard: Time,
    pub stream: Stream,
    pub players: FxHashSet<PlayerId>,
    /// The objects with a reliable call for its players in this tick.
    pub called: Vec<ObjectId>,
    pub subscribed: Tick,
    wants: FxHashMap<FeedRegion, Want>,
    /// The last tick that had key frames of all it needs.
    keyed: Tick,
    /// The regions whose key frame it needs in this tick, and the jobs whose delta it subscribes to.
    pub new: Vec<RegionId>,
    pub published: Vec<u32>,
    trips: VecDeque<u16>,
    pub lead: u16,
    pub message: Option<Vec<u8>>,
}

impl Link {
    pub fn new(envelope: Envelope, number: u16, is_for_spectators: bool, heard: Time) -> Self {
        let (stream, players, called, subscribed, wants, keyed, new, published, trips) =
            Default::default();
        let (is_welcomed, lead, message) = (false, 1, None);
        Self {
            envelope,
            number,
            is_for_spectators,
            is_welcomed,
            heard,
            stream,
            players,
            called,
            subscribed,
            wants,
            keyed,
            new,
            published,
            trips,
            lead,
            message,
        }
    }

    pub fn region_count(&self) -> usize {
        self.wants.len()
    }

    /// The edge could not use this tick.
    pub fn note_loss(&mut self, lost: Tick) {
        if lost >= self.keyed {
            self.wants.clear();
            self.stream.rewind();
        }
    }

    /// What it sent after one of its ticks has come this many ticks later.
    pub fn note_trip(&mut self, ticks: u64) {
        self.trips.truncate(LEAD_SAMPLES - 1);
        self.trips.push_front(ticks.min(MAX_LEAD_TICKS) as u16);
        let mut sorted = Vec::from_iter(self.trips.iter().copied());
        sorted.sort_unstable();
        self.lead = sorted[sorted.len().saturating_sub(1 + LEAD_OUTLIERS)];
    }

    fn is_silent(&self, now: Time) -> bool {
        now > self.heard + MAX_SILENCE
    }

    /// Works out the regions that its players need. One that they no longer do is kept for `kept_ticks`.
    pub fn plan(&mut self, feed: &Feed, world: &World, (now, kept_ticks): (Time, u64)) {
        let (tick, roster, called) = (world.tick(), &feed.roster, std::mem::take(&mut self.called));
        self.new.clear();
        if !self.is_welcomed || self.is_silent(now) {
            return self.wants.clear();
        }
        if self.wants.is_empty() {
            self.keyed = tick;
        }
        let Self { wants, new, .. } = self;
        wants.retain(|&region, want| {
            let id = roster.find(region).filter(|_| tick.since(want.needed) <= kept_ticks);
            id.map(|id| want.id = id).is_some()
        });
        let mut want = |region: FeedRegion| {
            if let Some(want) = wants.get_mut(&region) {
                want.needed = tick;
            } else if let Some(id) = roster.find(region) {
                wants.insert(region, Want { id, added: tick, needed: tick });
                new.push(id);
            }
        };
        if self.is_for_spectators {
            let regions = roster.regions().map(|(region, _)| region);
            return regions.filter(|own| !matches!(own, FeedRegion::Players { .. })).for_each(want);
        }
        let (edge, all) = (self.number, WorldId::ALL);
        [FeedRegion::Global, FeedRegion::Players { edge }, FeedRegion::World { world: all }]
            .into_iter()
            .for_each(&mut want);
        let (mut groups, mut shown) = (FxHashSet::default(), Vec::<Slot>::new());
        for viewer in self.players.iter().map(|player| &world.viewers[player.slot()]) {
            want(FeedRegion::World { world: viewer.world() });
            areas_seen(feed, world, viewer, &mut want);
            groups.extend(viewer.groups.iter().copied());
            shown.extend(&viewer.owned);
            let overridden = viewer.overridden.iter();
            shown.extend(
                overridden.filter(|own| own.1.visibility == Visibility::Shown).map(|own| own.0),
            );
        }
        groups.retain(|&id| world.groups.kind(id) == Some(GroupKind::Anywhere));
        shown.extend(groups.into_iter().flat_map(|id| world.groups.objects(id)));
        for object in shown.into_iter().map(|slot| world.store.id_at(slot)).chain(called) {
            let region = roster.region_of(object).map(|id| roster[id].region);
            region.or_else(|| feed.graves.get(&object).copied()).into_iter().for_each(&mut want);
        }
    }

    /// Makes its message, once the frames are encoded.
    pub fn pack(&mut self, feed: &Feed, header: &[u8], (tick, simulated, now): (Tick, Time, Time)) {
        self.published.clear();
        self.message = None;
        if self.is_silent(now) {
            return;
        }
        if !self.is_welcomed {
            self.message = Some(encode(self.envelope, &Down::Welcome { header: header.to_vec() }));
            return;
        }
        let (mut regions, mut frames) = (Vec::with_capacity(self.wants.len()), Vec::new());
        for (&region, want) in &self.wants {
            let entry = &feed.roster[want.id];
            regions.push((region, entry.changed));
            let Some(index) = entry.own else { continue };
            let job = &feed.jobs[index as usize];
            let is_subscribed = want.added <= self.subscribed && is_published(region);
            match (want.added == tick, is_subscribed) {
                (true, _) => frames.extend(job.key().map(Vec::from)),
                (false, false) => frames.extend(job.delta().map(Vec::from)),
                (false, true) => self.published.extend(job.delta().map(|_| index)),
            }
        }
        let called = feed.last_calls[usize::from(feed.last_calls[1] < tick)];
        let (lead, batch) = (self.lead, self.stream.next_batch(now));
        let barrier = Barrier { tick, simulated, regions, frames, called, lead, batch };
        self.message = Some(encode(self.envelope, &Down::Tick { barrier }));
    }
}

/// Only one edge needs a region of players.
pub(super) fn is_published(region: FeedRegion) -> bool {
    !matches!(region, FeedRegion::Players { .. })
}

fn areas_seen(feed: &Feed, world: &World, viewer: &Viewer, want: &mut impl FnMut(FeedRegion)) {
    for &[low, high] in viewer.extents() {
        let span = |axis: usize| high[axis].abs_diff(low[axis]) + 1;
        for own in world.shards().worlds_seen_from(viewer.world()) {
            if span(0).saturating_mul(span(1)) <= feed.roster.len().max(16) as u64 {
                let areas =
                    (low[1]..=high[1]).flat_map(|y| (low[0]..=high[0]).map(move |x| (x, y)));
                areas.for_each(|(x, y)| want(FeedRegion::Area { world: own, x, y }));
                continue;
            }
            let is_seen = |region: &FeedRegion| {
                matches!(*region, FeedRegion::Area { world, x, y }
                    if world == own && (low[0]..=high[0]).contains(&x) && (low[1]..=high[1]).contains(&y))
            };
            feed.roster.regions().map(|(region, _)| region).filter(is_seen).for_each(&mut *want);
        }
    }
}
