//! The order in which due lanes go out when they do not all fit.
//!
//! Each tier is a queue of views, in the order in which they got due lanes of that tier or a better
//! one. The last tier has every lane, so its front is the oldest due work.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Turn;
use super::picker::Picker;
use crate::cache::prefetch;
use crate::ids::{LaneMask, Tick, Time, ViewId, ViewLane};
use crate::server::encode::Pick;
use crate::server::player::anchors::Anchors;
use crate::server::player::views::Views;
use crate::server::world::BlockId;

const BANDS: usize = 4;
const URGENT: usize = 0;
const EVERYTHING: usize = BANDS + 1;
const TIERS: usize = BANDS + 2;
/// A lane's wait counts eight times more in each better tier.
const WEIGHT_SHIFT: usize = 3;
/// The band of a lane whose distance is not known.
const UNPLACED_BAND: usize = 2;
/// How many entries ahead a view's memory is prefetched.
const LOOKAHEAD: usize = 4;

#[derive(Clone, Copy)]
struct Entry {
    since: Time,
    /// Shrinks as the entry is served, so that lanes that keep changing cannot hold it at the front.
    owed: LaneMask,
    view: ViewId,
    /// It keeps the place of one lane that came from another view, or of lanes whose create was lost.
    is_carried: bool,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct QueuedView {
    /// The lanes within each band or a nearer one.
    bands: [LaneMask; BANDS],
    /// The scope that they were sorted for.
    sorted: LaneMask,
    /// A bit for each tier in which the view has an entry, and that entry's `since`.
    queued: u8,
    since: [Time; TIERS],
    carried: LaneMask,
    /// Under a greatest age: when its entry among the oldest work was first served. Those lanes may
    /// be due again long before the entry is done, so the next entry counts from then.
    begun: Option<Time>,
}

#[derive(Default)]
pub(super) struct Backlog {
    queues: [VecDeque<Entry>; TIERS],
    /// By view.
    places: Vec<QueuedView>,
    /// How many entries of each queue this tick has looked at.
    visited: [usize; TIERS],
    /// The bits that the oldest work is owed.
    credit: f64,
    /// When the queues were last in use.
    admitted: Tick,
    newcomers: Vec<(u32, ViewId)>,
    /// Scratch space: the carried lanes that hops touch, each with the place that it had.
    vacated: FxHashMap<ViewLane, Option<Time>>,
}

impl Backlog {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queues[EVERYTHING].is_empty()
    }

    pub fn oldest(&self) -> Option<Time> {
        self.queues[EVERYTHING].front().map(|entry| entry.since)
    }

    #[inline]
    fn tier_lanes(&self, views: &Views, view: ViewId, tier: usize) -> LaneMask {
        match tier {
            URGENT => views.urgent(view),
            EVERYTHING => LaneMask::ALL,
            _ => self.places[view.index()].bands[tier - 1],
        }
    }

    #[inline]
    fn is_current(&self, entry: &Entry, tier: usize) -> bool {
        let place = &self.places[entry.view.index()];
        entry.is_carried || place.queued & 1 << tier != 0 && place.since[tier] == entry.since
    }

    #[inline]
    fn prefetch_place(&self, view: ViewId) {
        let place = &self.places[view.index()];
        prefetch(&place.bands);
        prefetch(&place.carried);
    }

    #[inline]
    fn prefetch_entry(&self, views: &Views, entry: &Entry) {
        self.prefetch_place(entry.view);
        views.prefetch_head(entry.view);
        views.prefetch_offsets(entry.view);
    }

    /// Queues the views in which lanes have become due.
    pub fn admit(&mut self, views: &mut Views, turn: Turn) {
        let (tick, period) = (turn.world.tick(), turn.world.distance_ticks());
        self.places.resize(views.len(), QueuedView::default());
        // The views whose turn to be measured has come since the last call.
        for missed in 0..tick.since(std::mem::replace(&mut self.admitted, tick)).min(period) {
            for view in (tick.back(missed).0 % period..views.len() as u64)
                .step_by(period as usize)
                .map(|view| ViewId(view as u32))
            {
                self.places[view.index()].sorted = LaneMask::NONE;
                views.awaken(view);
            }
        }
        views.awake().for_each(|view| self.prefetch_place(view));
        self.queues
            .iter()
            .flat_map(|queue| queue.iter().take(LOOKAHEAD))
            .for_each(|entry| self.prefetch_entry(views, entry));
        let mut last = None;
        while let Some(view) = views.take_awake(last) {
            last = Some(view);
            let due = views.due(view);
            if due.is_empty() {
                continue;
            }
            // A lane that the player does not know may have had another occupant when it was sorted.
            let known = views.bound(view) & !views.rebinding(view);
            if (due & !(self.places[view.index()].sorted & known)).any() {
                self.sort_lanes(views, turn, view);
            }
            let mut better = LaneMask::NONE;
            for tier in URGENT..EVERYTHING {
                let lanes = self.tier_lanes(views, view, tier);
                if (due & lanes & !better).any() {
                    self.enqueue(view, tier, turn.now);
                }
                better |= lanes;
            }
            // A lost create has had its wait. At the back it would leave a hole until a join ends.
            let missed = if (due & !known).any() {
                std::mem::take(&mut views.progress_mut(view).missed) & due
            } else {
                LaneMask::NONE
            };
            if let Some(since) = self.oldest().filter(|_| missed.any()) {
                self.queues[EVERYTHING].push_front(Entry {
                    since,
                    owed: missed,
                    view,
                    is_carried: true,
                });
            }
            if self.places[view.index()].queued & 1 << EVERYTHING == 0 {
                self.newcomers.push((distance_rank(turn, views.block(view)), view));
            }
        }
        // Among work that is equally old, as in a join, the nearest goes first.
        let mut newcomers = std::mem::take(&mut self.newcomers);
        newcomers.sort_unstable();
        newcomers.drain(..).for_each(|(_, view)| self.enqueue(view, EVERYTHING, turn.now));
        self.newcomers = newcomers;
    }

    #[inline]
    fn enqueue(&mut self, view: ViewId, tier: usize, now: Time) {
        let place = &mut self.places[view.index()];
        if place.queued & 1 << tier == 0 {
            let begun = place.begun.take_if(|_| tier == EVERYTHING);
            let (since, queue) = (begun.unwrap_or(now), &mut self.queues[tier]);
            place.queued |= 1 << tier;
            place.since[tier] = since;
            let at = begun.map_or(queue.len(), |_| queue.partition_point(|own| own.since <= since));
            queue.insert(at, Entry { since, owed: LaneMask::ALL, view, is_carried: false });
        }
    }

    fn sort_lanes(&mut self, views: &Views, Turn { world, viewer, .. }: Turn, view: ViewId) {
        let scope = views.scope(view);
        let (block, near) = (world.block(views.block(view)), world.grid.near_distance);
        let [mut bands @ .., placed] = Anchors::bands(
            viewer.viewpoints(),
            &world.grid,
            block,
            [near, 2.0 * near, 4.0 * near, 8.0 * near, f64::INFINITY],
        );
        bands[UNPLACED_BAND..].iter_mut().for_each(|band| *band |= !placed);
        let own = views.rules(view).weighted;
        for lane in (block.traits.weighted | own) & scope {
            let overrides =
                own.has(lane).then(|| viewer.overridden.get(&block.slot(lane))).flatten();
            let steps = block.occupants[lane].importance
                + overrides.map_or(0, |overrides| overrides.importance);
            let band = bands.iter().take_while(|band| !band.has(lane)).count() as i8 - steps;
            (0..).zip(&mut bands).for_each(|(index, lanes)| lanes.set(lane, index >= band));
        }
        (self.places[view.index()].bands, self.places[view.index()].sorted) = (bands, scope);
    }

    /// Gives each hop's new lane the place in line that its old one had. One hop's new lane may be
    /// another's old one, so all places are taken out first. It takes one pass for all of them.
    pub fn carry(&mut self, hops: &[(ViewLane, ViewLane)]) {
        // A new lane's last occupant may have left a place behind too, further back.
        for at in hops.iter().flat_map(|&(from, to)| [from, to]) {
            if let Some(place) =
                self.places.get_mut(at.view().index()).filter(|own| own.carried.has(at.lane()))
            {
                place.carried &= !at.mask();
                self.vacated.insert(at, None);
            }
        }
        let Self { queues, places, vacated, .. } = self;
        let queue = &mut queues[EVERYTHING];
        if !vacated.is_empty() {
            queue.retain(|entry| {
                let lane = entry
                    .owed
                    .first()
                    .filter(|_| entry.is_carried && entry.owed.0.is_power_of_two());
                let lane = lane.filter(|&lane| !places[entry.view.index()].carried.has(lane));
                let since = lane.and_then(|lane| vacated.get_mut(&entry.view.lane(lane)));
                since
                    .filter(|since| since.is_none())
                    .map(|since| *since = Some(entry.since))
                    .is_none()
            });
        }
        let length = queue.len();
        for &(from, to) in hops.iter().filter(|&&(_, to)| to != ViewLane::NOWHERE) {
            let queued =
                places.get(from.view().index()).filter(|place| place.queued & 1 << EVERYTHING != 0);
            let own = vacated.get(&from).copied().flatten();
            let Some(since) = own.or(queued.map(|place| place.since[EVERYTHING])) else { continue };
            places.resize(places.len().max(to.view().index() + 1), QueuedView::default());
            places[to.view().index()].carried |= to.mask();
            queue.push_back(Entry { since, owed: to.mask(), view: to.view(), is_carried: true });
        }
        if queue.len() > length {
            // A stable sort merges the new entries into the old, which are in order.
            queue.make_contiguous().sort_by_key(|entry| entry.since);
        }
        vacated.clear();
    }

    /// The first entry of the tier with lanes left to pick, and those lanes.
    #[inline]
    fn front(&mut self, views: &Views, tier: usize) -> Option<(Entry, LaneMask)> {
        loop {
            let entry = *self.queues[tier].get(self.visited[tier])?;
            let lanes =
                entry.owed & views.due(entry.view) & self.tier_lanes(views, entry.view, tier);
            if lanes.any() && self.is_current(&entry, tier) {
                return Some((entry, lanes));
            }
            self.queues[tier]
                .get(self.visited[tier] + LOOKAHEAD)
                .into_iter()
                .for_each(|ahead| self.prefetch_entry(views, ahead));
            self.visited[tier] += 1;
        }
    }

    /// Picks until `bits` are used.
    pub fn serve(&mut self, views: &mut Views, turn: Turn, picker: &mut Picker<'_>, bits: usize) {
        let mut fronts: [_; TIERS] = std::array::from_fn(|tier| self.front(views, tier));
        while picker.bits() < bits
            && let Some((oldest, _)) =
                fronts[EVERYTHING].or(fronts.iter().flatten().next().copied())
        {
            let wait =
                |entry: &Entry| turn.now.as_micros().saturating_sub(entry.since.as_micros()) + 1000;
            let score = |tier: usize| {
                fronts[tier].map(|(entry, _)| {
                    if tier == URGENT {
                        u64::MAX
                    } else {
                        wait(&entry) << (WEIGHT_SHIFT * (EVERYTHING - tier))
                    }
                })
            };
            let best = (0..TIERS).rev().max_by_key(|&tier| score(tier)).unwrap_or(EVERYTHING);
            let is_older = fronts[best].is_some_and(|(entry, _)| oldest.since < entry.since)
                && fronts[EVERYTHING].is_some();
            // Critical changes go first within the part of the budget that is not the oldest work's.
            let unowed = ((bits as f64 * (1.0 - turn.policy.oldest_share)) as usize)
                .saturating_sub(picker.bits());
            let is_rushed = best == URGENT && unowed > 0;
            let is_owed = is_older && self.credit > 0.0 && !is_rushed;
            let is_overdue = is_older
                && best != URGENT
                && turn.policy.max_state_age.is_some_and(|age| turn.now >= oldest.since + age);
            let tier = if is_owed || is_overdue { EVERYTHING } else { best };
            let Some((entry, lanes)) = fronts[tier] else { break };

            let (before, left) = (picker.bits(), bits - picker.bits());
            let room = match () {
                () if is_rushed => unowed,
                () if is_owed && !is_overdue => left.min(self.credit as usize),
                () => left,
            };
            picker.take(views, turn, entry.view, lanes.lowest(picker.lanes_for(room)));
            if tier == EVERYTHING {
                if !entry.is_carried && turn.policy.max_state_age.is_some() {
                    self.places[entry.view.index()].begun.get_or_insert(turn.now);
                }
                self.credit = (self.credit - (picker.bits() - before) as f64).max(-(bits as f64));
            }
            for (tier, front) in fronts
                .iter_mut()
                .enumerate()
                .filter(|(_, front)| front.is_some_and(|(other, _)| other.view == entry.view))
            {
                *front = self.front(views, tier);
            }
        }
        // A short budget skips ticks to save up, and the oldest work keeps its share through them.
        if bits > 0 {
            self.credit = self.credit.min(bits as f64);
        }
    }

    /// Drops the entries that have been served, and gives the oldest work its share of what was sent.
    pub fn conclude(&mut self, views: &mut Views, picks: &[Pick], credit: f64) {
        self.credit += credit;
        for tier in 0..TIERS {
            for index in
                0..(std::mem::take(&mut self.visited[tier]) + 1).min(self.queues[tier].len())
            {
                let entry = self.queues[tier][index];
                let due = views.due(entry.view) & self.tier_lanes(views, entry.view, tier);
                let owed =
                    if self.is_current(&entry, tier) { entry.owed & due } else { LaneMask::NONE };
                if owed.is_empty() && entry.owed.any() && self.is_current(&entry, tier) {
                    let place = &mut self.places[entry.view.index()];
                    if entry.is_carried {
                        place.carried &= !entry.owed
                    } else {
                        place.queued &= !(1 << tier)
                    }
                    if due.any() {
                        views.awaken(entry.view);
                    } else if tier == EVERYTHING {
                        place.begun = None;
                    }
                }
                self.queues[tier][index].owed = owed;
            }
        }
        for &Pick { view, .. } in picks {
            let due = views.due(view);
            let served =
                (0..TIERS).filter(|&tier| (due & self.tier_lanes(views, view, tier)).is_empty());
            let served = served.fold(0, |tiers, tier| tiers | 1 << tier);
            let place = &mut self.places[view.index()];
            place.queued &= !served;
            place.begun = place.begun.filter(|_| due.any());
        }
        for tier in 0..TIERS {
            while self.queues[tier]
                .front()
                .is_some_and(|entry| entry.owed.is_empty() || !self.is_current(entry, tier))
            {
                self.queues[tier].pop_front();
            }
        }
        if self.is_empty() {
            for tier in 0..EVERYTHING {
                self.queues[tier]
                    .drain(..)
                    .for_each(|entry| self.places[entry.view.index()].queued = 0);
            }
        }
    }
}

/// Orders views by the distance of their region.
fn distance_rank(Turn { world, viewer, .. }: Turn, block: BlockId) -> u32 {
    let Some(region) = world.block(block).key.region() else { return 0 };
    let gaps = viewer.viewpoints().iter().map(|viewpoint| {
        world.grid.gap_squared(region, world.grid.plane.project(viewpoint.position))
    });
    // The bits of a float that is not negative sort as it does.
    gaps.map(|gap| (gap as f32).to_bits()).min().unwrap_or(0)
}
