//! Creates that were in flight when their lane was given up or stamped anew.
//!
//! Their ACK binds no lane, but it does prove that the player has the unit. Without it, the server
//! would never learn that of an object that crosses a cell in every round trip.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Presence;
use crate::ids::{LaneMask, ObjectId, Tick, ViewId, ViewLane};
use crate::server::world::World;

/// Maps no larger than this are not worth shrinking.
const KEPT_ENTRIES: usize = 32;

struct Create {
    lane: usize,
    /// The packets of these ticks carry it.
    ticks: std::ops::Range<Tick>,
    /// When it was superseded.
    ended: Tick,
    object: ObjectId,
    unit: u8,
}

#[derive(Default)]
pub(super) struct Superseded {
    by_view: FxHashMap<ViewId, SmallVec<[Create; 1]>>,
    /// Has the bit of each of those views, modulo 64, so that the others need no lookup.
    views: LaneMask,
    /// For each object that is still in the stay that its creates were sent in: when the first
    /// and the last were superseded.
    stays: FxHashMap<ObjectId, (Tick, Tick)>,
    /// Of the newest packet that was settled since the last [`Self::expire`].
    settled: Option<Tick>,
}

impl Superseded {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_view.is_empty()
    }

    pub fn end_stay(&mut self, object: ObjectId) {
        self.stays.remove(&object);
    }

    /// Forgets the creates whose packets are all settled, or overtaken.
    #[inline]
    pub fn expire(&mut self) {
        let Some(settled) = self.settled.take() else { return };
        self.views = LaneMask::NONE;
        self.by_view.retain(|view, creates| {
            creates.retain(|create| create.ended > settled);
            self.views |=
                if creates.is_empty() { LaneMask::NONE } else { LaneMask::only(view.index()) };
            !creates.is_empty()
        });
        self.stays.retain(|_, &mut (_, last)| last > settled);
        self.by_view.shrink_to((2 * self.by_view.len()).max(KEPT_ENTRIES));
        self.stays.shrink_to((2 * self.stays.len()).max(KEPT_ENTRIES));
    }
}

impl Presence {
    /// Of `lanes`, those with a create in flight that would be the first to arrive.
    #[inline]
    pub(super) fn awaiting_first_ack(&self, view: ViewId, lanes: LaneMask) -> LaneMask {
        lanes & self.views.progress(view).sent & !self.views.created(view)
    }

    /// Call this before the lane's stamp is overwritten.
    pub(super) fn supersede(&mut self, at: ViewLane, (object, unit): (ObjectId, u8), now: Tick) {
        let (lane, stamp) = (at.lane(), self.views.stamp(at));
        let is_single = self.views.provisional(at.view()).has(lane);
        let ticks = stamp..if is_single { Tick(stamp.0 + 1) } else { now };
        let Superseded { by_view, views, stays, .. } = &mut self.superseded;
        *views |= LaneMask::only(at.view().index());
        by_view.entry(at.view()).or_default().push(Create {
            lane,
            ticks,
            ended: now,
            object,
            unit,
        });
        stays.entry(object).or_insert((now, now)).1 = now;
    }

    /// A packet of `tick` with lanes of this view is settled. `arrived` is empty if it was lost.
    #[inline]
    pub(super) fn settle_superseded(
        &mut self,
        world: &World,
        view: ViewId,
        arrived: LaneMask,
        tick: Tick,
    ) {
        let Superseded { by_view, views, stays, settled } = &mut self.superseded;
        *settled = (*settled).max(Some(tick));
        if !views.has(view.index()) {
            return;
        }
        let is_proven = |create: &&Create| {
            arrived.has(create.lane)
                && create.ticks.contains(&tick)
                && stays.get(&create.object).is_some_and(|&(first, _)| first <= create.ended)
                && world.store.find_kept(create.object).is_some()
        };
        for create in by_view.get(&view).into_iter().flatten().filter(is_proven) {
            let address = world.store.lanes(create.object.slot()).nth(create.unit.into());
            let Some(at) = address.and_then(|address| self.views.in_scope(address)) else {
                continue;
            };
            let news = at.mask() & !self.views.created(at.view());
            self.views.progress_mut(at.view()).created |= news;
            let block = world.block(self.views.block(at.view()));
            self.views.wake(at.view(), news & block.traits.large);
        }
    }
}
