//! Folds what happened to the blocks in this tick into one player's views.

use arrayvec::ArrayVec;

use super::scope::departures;
use super::{Exits, Presence};
use crate::cache::prefetch;
use crate::ids::{Address, LaneMask, ObjectId, Tick};
use crate::server::player::views::Masks;
use crate::server::world::{Block, Home, Pulse, World};
use crate::wire::Readiness;

/// Finding the view of a block costs as much as looking at this many views in turn.
const LOOKUP_COST: usize = 4;
const LOOKAHEAD: usize = 12;
const PREFETCHED_VIEWS: usize = 256;

impl Presence {
    #[inline]
    pub(super) fn absorb_pulses(&mut self, world: &World) {
        let blocks = &world.blocks;
        if blocks.pulsed.len() * LOOKUP_COST < self.views.heads.len() {
            for (index, &block) in blocks.pulsed.iter().enumerate() {
                if let Some(&ahead) = blocks.pulsed.get(index + LOOKAHEAD) {
                    self.views.heads.get(ahead as usize).into_iter().for_each(prefetch);
                    self.views.baselines.get(ahead as usize).into_iter().for_each(prefetch);
                }
                if let Some(view) = self.views.of_block(block) {
                    self.absorb(world, view, blocks.pulses[block as usize]);
                }
            }
        } else {
            self.prefetch_news(world);
            for view in 0..self.views.heads.len() {
                if let Some(&pulse) = blocks.pulses.get(self.views.heads[view].block as usize) {
                    self.absorb(world, view as u32, pulse);
                }
            }
        }
        if world.grid.slow_distance.is_some() {
            self.release_deferred(world);
        }
    }

    /// Asks for what [`Self::absorb`] will read: the pulses, then the news, then the lanes in it.
    #[inline]
    fn prefetch_news(&self, World { blocks, .. }: &World) {
        let heads = &self.views.heads[..self.views.heads.len().min(PREFETCHED_VIEWS)];
        heads
            .iter()
            .for_each(|head| blocks.pulses.get(head.block as usize).into_iter().for_each(prefetch));
        if !blocks.has_news {
            return;
        }
        let mut newsworthy = ArrayVec::<_, PREFETCHED_VIEWS>::new();
        for (view, head) in heads.iter().enumerate() {
            if blocks.pulses.get(head.block as usize).is_some_and(|pulse| pulse.has_news) {
                let block = &blocks[head.block];
                prefetch(&block.live);
                prefetch(&block.news.moved);
                prefetch(&block.news.private[2]);
                prefetch(&self.views.masks[view].near);
                newsworthy.push((view, block));
            }
        }
        for (view, block) in newsworthy {
            if let Some(lane) = block.news.moved.first() {
                prefetch(&block.xs[lane]);
                prefetch(&block.ys[lane]);
            }
            if let Some(lane) = block.news.started.first() {
                prefetch(&block.rested_since[lane]);
                prefetch(&self.views.offsets[view][lane]);
            }
        }
    }

    #[inline(always)]
    fn absorb(&mut self, world: &World, view: u32, pulse: Pulse) {
        let head = &self.views.heads[view as usize];
        if pulse.has_news || head.filters_changes && (pulse.dirty & head.scope).any() {
            self.absorb_slowly(world, view, pulse.dirty);
        } else {
            self.views.make_due(view, pulse.dirty);
        }
    }

    fn absorb_slowly(&mut self, world: &World, view: u32, dirty: LaneMask) {
        let (block, now) = (&world.blocks[self.views.heads[view as usize].block], world.store.tick);
        let news = &block.news;
        if news.vacated.any() {
            self.vacate(world, view, news.vacated);
        }
        let head = self.views.heads[view as usize];
        let mut is_stale = (news.vacated | news.rescoped).any();
        if news.moved.any() {
            if matches!(block.home, Home::Cell(..)) && head.is_watched {
                let (moved, near) =
                    (news.moved & block.live, &mut self.views.masks[view as usize].near);
                let is_near = *near & !moved | self.eyes.near(block, moved, *near);
                is_stale |= std::mem::replace(near, is_near) != is_near;
            } else {
                is_stale = true;
            }
        }
        if is_stale {
            self.views.stale.insert(view);
        }
        if (news.started & head.scope).any() {
            self.skip_rests(view, block, news.started & head.scope, now);
        }
        if (news.renewed & head.scope).any() {
            self.renew(world, view, news.renewed & head.scope);
        }
        for lane in news.adopted & head.scope {
            self.adopt(world, Address::new(view, lane), world.store.id_at(block.slots[lane]));
        }
        let [for_owner, for_others, for_group] = news.private;
        if !head.filters_changes && (for_owner | for_others | for_group | news.critical).is_empty()
        {
            return self.views.make_due(view, dirty);
        }
        let masks = &mut self.views.masks[view as usize];
        let private =
            for_owner & masks.owned | for_others & !masks.owned | for_group & masks.member;
        let changed = (dirty | private) & head.scope & !masks.authored;
        let waiting = changed & masks.far[0] & !news.critical;
        if waiting.any() {
            masks.deferred |= waiting;
            self.views.deferring.insert(view);
        }
        self.views.make_due(view, changed & !waiting);
        self.views.make_urgent(view, changed & news.critical);
    }

    /// The object in this lane has a new sub-object.
    fn adopt(&mut self, world: &World, at: Address, parent: ObjectId) {
        self.families.push(parent.slot());
        if self.readiness.get(&parent.slot()).is_some_and(|report| report.object == parent) {
            return;
        }
        // It is the first. A client that has a create without any will not wait for it; any other
        // needs a create that asks it to report.
        let is_created = self.views.created(at.block()).has(at.lane());
        self.report_of(parent, Tick(0)).readiness = is_created.then_some(Readiness::Ready);
        if !is_created {
            self.renew(world, at.block(), at.mask());
        }
    }

    fn vacate(&mut self, world: &World, view: u32, vacated: LaneMask) {
        let head = self.views.heads[view as usize];
        let lanes = head.scope & vacated;
        if lanes.any() {
            let in_flight = departures(world, head, self.awaiting_first_ack(view, lanes));
            for departure in in_flight.filter(|departure| departure.has_hopped) {
                let at = Address::new(view, departure.address.lane());
                self.supersede(at, (departure.object, departure.unit), world.store.tick);
            }
            let Masks { near, exposed, filled, awaited, .. } = self.views.masks[view as usize];
            let (due, created) = (head.due, self.views.created(view));
            self.exits.push(Exits { view, lanes, near, due, exposed, created, filled, awaited });
        }
        self.views.masks[view as usize].vacate(vacated);
        self.leave(view, lanes);
    }

    /// A player who has a unit as it was all through a rest has it as of the last tick too. Saying
    /// so puts all such players on one fresh baseline.
    fn skip_rests(&mut self, view: u32, block: &Block, started: LaneMask, now: Tick) {
        let (origin, last_tick) = (self.views.origin, self.views.offset(now.back(1)).unwrap_or(0));
        let (baselines, offsets) =
            (&mut self.views.baselines[view as usize], &mut self.views.offsets[view as usize]);
        let rested = (started & baselines.bound).filter(|lane| {
            let offset = baselines.get(offsets, lane);
            offset > 0 && now.widen(block.rested_since[lane]).0 <= origin.0 + u64::from(offset)
        });
        baselines.set(offsets, rested, last_tick);
    }

    fn release_deferred(&mut self, world: &World) {
        let mut cursor = 0;
        while let Some(view) = self.views.deferring.next(cursor) {
            cursor = view + 1;
            let masks = &mut self.views.masks[view as usize];
            if masks.deferred.any() {
                let level = world.blocks[self.views.heads[view as usize].block]
                    .open_level(world.store.tick);
                let released = masks.deferred
                    & !masks.far.get(usize::from(level)).copied().unwrap_or_default();
                masks.deferred &= !released;
                self.views.make_due(view, released);
            } else {
                self.views.deferring.remove(view);
            }
        }
    }
}
