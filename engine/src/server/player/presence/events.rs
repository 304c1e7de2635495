//! Folds what happened to the blocks in this tick into one player's views.

use super::Presence;
use crate::cache::{Lookahead, with_lead};
use crate::ids::{LaneMask, ObjectId, Tick, ViewId, ViewLane};
use crate::server::player::views::{Views, Watch};
use crate::server::world::{BlockEvents, BlockId, World};
use crate::wire::Readiness;

/// Finding the view of a block costs as much as looking at this many views in turn.
const LOOKUP_COST: usize = 8;
/// How many views ahead each stage of prefetching is.
const HEADS_AHEAD: usize = 16;
const EVENTS_AHEAD: usize = 5;

impl Presence {
    /// Lists the views whose block has events in this tick.
    #[inline]
    pub fn list_views(
        &self,
        world: &World,
        listed: &mut Vec<(ViewId, BlockId)>,
        ahead: &mut Lookahead,
    ) {
        let shards = world.shards();
        listed.clear();
        if shards.listed_count() * LOOKUP_COST < self.views.len() {
            listed.extend(
                shards.listed().filter_map(|block| Some((self.views.of_block(block)?, block))),
            );
        } else {
            listed.extend(self.views.iter().filter(|&(_, block)| shards.is_listed(block)));
        }
        for &(view, block) in listed.iter().take(HEADS_AHEAD) {
            shards[block].look_ahead(ahead);
            self.views.look_ahead_to_head(view, ahead);
        }
    }

    /// A view that was closed since it was listed has nothing in scope, and so takes no harm.
    #[inline]
    pub(super) fn absorb_events(&mut self, world: &World, listed: &mut [(ViewId, BlockId)]) {
        let shards = world.shards();
        let prefetch_heads = |views: &Views, (view, block): (ViewId, BlockId)| {
            shards[block].prefetch_head();
            views.prefetch_head(view);
        };
        let mut eventful = 0;
        for index in 0..listed.len() {
            listed
                .get(index + HEADS_AHEAD)
                .into_iter()
                .for_each(|&ahead| prefetch_heads(&self.views, ahead));
            let (view, block) = listed[index];
            let events = shards.listed_events(block);
            let is_plain = (events.moved | events.resumed | events.vacated).is_empty();
            if is_plain && !events.has_rare_for_all && !self.views.has_rules(view) {
                self.views.make_due(view, events.dirty);
            } else {
                listed[eventful] = (view, block);
                eventful += 1;
            }
        }
        with_lead(
            (self, EVENTS_AHEAD),
            &listed[..eventful],
            |own, (view, block)| own.prefetch_for(world, view, shards.listed_events(block)),
            |own, (view, block)| own.absorb(world, view, shards.listed_events(block)),
        );
        if world.grid.slow_distance.is_some() {
            self.release_deferred(world);
        }
    }

    #[inline]
    fn prefetch_for(&self, world: &World, view: ViewId, events: &BlockEvents) {
        let (id, scope) = (self.views.block(view), self.views.scope(view));
        let block = world.block(id);
        self.views.prefetch_rules(view);
        if events.has_rare {
            block.prefetch_rare_events();
        }
        if self.views.watch(view) == Watch::Region {
            block.prefetch_positions(events.moved);
        }
        if (events.vacated & scope | events.moved & !scope).any() {
            block.prefetch_traits();
            self.views.prefetch_progress(view);
            self.views.prefetch_offsets(view);
        }
        let departures = world.shards().departures(id, events.vacated & scope & !events.refilled);
        departures.take(2).for_each(crate::cache::prefetch);
    }

    #[inline]
    fn absorb(&mut self, world: &World, view: ViewId, events: &BlockEvents) {
        let (block, watch) = (world.block(self.views.block(view)), self.views.watch(view));
        let mut is_stale = false;
        let replaced = self.replace(world, view, events.refilled);
        let (vacated, moved) = (events.vacated & !replaced, events.moved & !replaced);
        if vacated.any() {
            self.vacate(world, view, vacated);
            is_stale = watch == Watch::No || block.is_retired;
        }
        if moved.any() {
            let (moved, near) = (moved & block.live, self.views.near(view));
            is_stale |= match watch {
                Watch::Region => {
                    self.views.set_near(view, near & !moved | self.anchors.near(block, moved, near))
                }
                Watch::World => true,
                // Only a rule puts such a lane in scope, and applying one marks the view.
                Watch::No => false,
            };
        }
        let (scope, now) = (self.views.scope(view), world.tick());
        if (events.resumed & scope).any() {
            self.views.skip_pauses(view, events.resumed & scope, now, |lane| {
                let (chunk, lane) = block.chunk_of(lane);
                now.widen(chunk.paused_since(lane))
            });
        }
        if events.has_rare_for_all {
            let rare = world.shards().rare_events(self.views.block(view));
            is_stale |= rare.rescoped.any();
            if (rare.renewed & scope).any() {
                self.renew(world, view, rare.renewed & scope);
                let slots = (rare.renewed & scope).into_iter().map(|lane| block.slot(lane));
                for slot in slots.filter(|&slot| world.reparented_at(slot) == now) {
                    self.new_parents.extend(world.new_parent(slot));
                    // From now on it is reported, and a later hop must not look like an entry.
                    self.report_of(world.store.id_at(slot), Tick(0));
                }
            }
            for lane in rare.adopted & scope {
                self.adopt(world, view.lane(lane), world.store.id_at(block.slot(lane)));
            }
        }
        if is_stale {
            self.mark_stale(view);
        }
        self.absorb_changes(world, view, events, scope);
    }

    /// Makes due those of `lanes` that have a change for this player.
    #[inline]
    pub(super) fn absorb_changes(
        &mut self,
        world: &World,
        view: ViewId,
        events: &BlockEvents,
        lanes: LaneMask,
    ) {
        if !events.has_rare_for_all && !self.views.has_rules(view) {
            return self.views.make_due(view, events.dirty & lanes);
        }
        let (rare, rules) =
            (world.shards().rare_events(self.views.block(view)), self.views.rules(view));
        let [for_owner, for_others, for_group] = rare.private;
        let private =
            for_owner & rules.owned | for_others & !rules.owned | for_group & rules.member;
        let changed = (events.dirty | private) & lanes & !rules.authored;
        let waiting = changed & rules.far[0] & !rare.critical;
        if waiting.any() {
            self.views.rules_mut(view).deferred |= waiting;
            self.deferring.insert(view.index());
        }
        self.views.make_due(view, changed & !waiting);
        self.views.make_urgent(view, changed & rare.critical);
    }

    /// The object in this lane has a new sub-object.
    fn adopt(&mut self, world: &World, at: ViewLane, parent: ObjectId) {
        self.families.push(parent.slot());
        if self.readiness.get(&parent.slot()).is_some_and(|report| report.object == parent) {
            return;
        }
        // It is the first. A client that has a create without any will not wait for it; any other
        // needs a create that asks it to report.
        let is_created = self.views.created(at.view()).has(at.lane());
        self.report_of(parent, Tick(0)).readiness = is_created.then_some(Readiness::Ready);
        if !is_created {
            self.renew(world, at.view(), at.mask());
        }
    }

    fn release_deferred(&mut self, world: &World) {
        let mut from = 0;
        while let Some(index) = self.deferring.next(from) {
            let view = ViewId(index as u32);
            let rules = self.views.rules(view);
            if rules.deferred.any() {
                let level = world.block(self.views.block(view)).open_level(world.tick());
                let released = rules.deferred
                    & !rules.far.get(usize::from(level)).copied().unwrap_or_default();
                self.views.rules_mut(view).deferred &= !released;
                self.views.make_due(view, released);
            } else {
                self.deferring.remove(index);
            }
            from = index + 1;
        }
    }
}
