//! Works out one player's scope from what is near, the relations and the families of objects.

use super::{Holds, Presence, Sight};
use crate::ids::{LaneMask, ObjectId, Origin, Slot, ViewId};
use crate::schema::Audience;
use crate::server::player::anchors::Anchors;
use crate::server::player::views::{Rules, Watch};
use crate::server::world::{Visibility, World};

impl Presence {
    /// Has the view's scope worked out again in this tick.
    #[inline]
    pub(super) fn mark_stale(&mut self, view: ViewId) {
        self.stale.insert(view.index());
        self.has_stale = true;
    }

    /// Looks at an object's owner, groups and overrides again.
    pub(super) fn apply_relations(&mut self, sight: Sight, slot: Slot) {
        let world = sight.world;
        if world.store.find_kept(world.store.id_at(slot)).is_none() {
            return;
        }
        for at in world.store.lanes(slot).filter(|at| at.is_somewhere()) {
            if let Some(view) = self.views.of_block(at.block()) {
                self.apply_rule(sight, view, at.lane());
            } else if !world.block(at.block()).key.is_following()
                && world.rule(sight.viewer, slot).is_shown
            {
                self.open(sight, at.block());
            }
        }
    }

    pub(super) fn apply_rule(
        &mut self,
        Sight { world, viewer, .. }: Sight,
        view: ViewId,
        lane: usize,
    ) {
        let (block, before) = (world.block(self.views.block(view)), *self.views.rules(view));
        let (rule, mut rules) = (world.rule(viewer, block.slot(lane)), before);
        if !block.key.is_following() {
            rules.shown.set(lane, rule.is_shown);
            rules.spotted.set(lane, rule.is_spotted);
            rules.hidden.set(lane, rule.overrides.visibility == Visibility::Hidden);
        }
        let is_writable =
            || world.store.layout().table(block.occupants[lane].table).def.client_writable;
        rules.owned.set(lane, rule.audience_bits.is_owner());
        rules.member.set(lane, rule.audience_bits.gets(Audience::Group));
        rules.authored.set(lane, rule.overrides.is_author && is_writable());
        rules.weighted.set(lane, rule.overrides.importance != 0);
        if rules == before {
            return;
        }
        *self.views.rules_mut(view) = rules;
        self.mark_stale(view);
        if self.views.scope(view).has(lane) {
            let has_new_audience_bits = rules.audience_bits(lane) != before.audience_bits(lane);
            self.has_lost_access |= has_new_audience_bits;
            // A player who stops writing a unit must get a state of it, whether or not it changes.
            let renews = before.authored & !rules.authored
                | block.traits.leading & (rules.owned ^ before.owned);
            if renews.has(lane) || has_new_audience_bits && block.traits.restricted.has(lane) {
                self.renew(world, view, LaneMask::only(lane));
            }
        }
    }

    #[inline]
    pub(super) fn rescope_stale(&mut self, sight: Sight) {
        while std::mem::take(&mut self.has_stale) || !self.families.is_empty() {
            let mut from = 0;
            while let Some(index) = self.stale.next(from) {
                self.stale.remove(index);
                self.rescope(sight, ViewId(index as u32));
                from = index;
            }
            while let Some(slot) = self.families.pop() {
                self.lead(sight, slot);
            }
        }
    }

    /// Has an object's other units and its sub-objects follow it.
    fn lead(&mut self, sight: Sight, slot: Slot) {
        let store = &sight.world.store;
        let is_in = self.views.in_scope(store.leading_lane(slot)).is_some();
        let children =
            sight.world.children(slot).iter().map(|child| store.leading_lane(child.slot()));
        for at in store.lanes(slot).skip(1).chain(children).filter(|at| at.is_somewhere()) {
            let view = if is_in {
                Some(self.open(sight, at.block()))
            } else {
                self.views.of_block(at.block())
            };
            if let Some(view) =
                view.filter(|&view| self.views.rules(view).shown.has(at.lane()) != is_in)
            {
                self.views.rules_mut(view).shown.set(at.lane(), is_in);
                self.mark_stale(view);
            }
        }
    }

    #[inline]
    fn rescope(&mut self, sight: Sight, view: ViewId) {
        let Sight { world, holds, .. } = sight;
        if !self.views.is_open(view) {
            return;
        }
        let block = world.block(self.views.block(view));
        if block.is_retired {
            self.views.set_watch(view, Watch::No);
        }
        let (&Rules { shown, spotted, hidden, .. }, traits) =
            (self.views.rules(view), &block.traits);
        let by_place = match self.views.watch(view) {
            Watch::World => traits.public,
            Watch::Region | Watch::No => self.views.near(view) & (traits.public | spotted),
        };
        let by_rules = block.live & (by_place | shown) & !hidden;
        let scope = by_rules
            & !(by_rules & traits.lingering).filter(|lane| !holds.contains_key(&block.slot(lane)));
        let (entered, left) = (scope & !self.views.scope(view), self.views.scope(view) & !scope);
        if scope.is_empty() && self.views.watch(view) == Watch::No {
            self.closing.push(view);
        }
        self.families
            .extend(((entered | left) & traits.followed).into_iter().map(|lane| block.slot(lane)));
        let object_in = |lane: usize| world.store.id_at(block.slot(lane));
        if left.any() {
            let progress = self.views.progress(view);
            let exposed = left & progress.exposed;
            let unproven = exposed & progress.awaited & !self.views.created(view);
            exposed.into_iter().for_each(|lane| self.removes.add(object_in(lane), sight.exit()));
            unproven.into_iter().for_each(|lane| self.removes.await_slot(block.slot(lane)));
            self.has_lost_access = true;
            self.leave(view, left);
            (left & traits.leading)
                .into_iter()
                .for_each(|lane| self.end_stay(holds, object_in(lane)));
        }
        self.enter(world, view, entered);
    }

    /// Adds lanes to a view's scope.
    #[inline]
    pub(super) fn enter(&mut self, world: &World, view: ViewId, entered: LaneMask) {
        let block = world.block(self.views.block(view));
        let (traits, object_in) = (&block.traits, |lane| world.store.id_at(block.slot(lane)));
        self.views.enter(view, block, entered, world.tick());
        for lane in entered & traits.leading & traits.related {
            if world.origin(block.slot(lane)).is_some_and(Origin::may_wait) {
                self.report_of(object_in(lane), world.tick());
            }
        }
        if entered.any() && !self.removes.is_empty() {
            let returned = (entered & traits.leading)
                .filter(|lane| self.removes.spare(block.slot(lane), || object_in(lane)));
            self.views.progress_mut(view).exposed |= returned;
        }
    }

    #[inline]
    pub(super) fn end_stay(&mut self, holds: &Holds, object: ObjectId) {
        let slot = object.slot();
        // The slot's next object may have entered already.
        if self.readiness.get(&slot).is_some_and(|report| report.object == object) {
            self.readiness.remove(&slot);
        }
        self.transfers.end_stay(object);
        self.superseded.end_stay(object);
        if holds.contains_key(&slot) {
            self.lost_holds.push(slot);
        }
    }

    /// Takes lanes out of a view's scope.
    #[inline]
    pub(super) fn leave(&mut self, view: ViewId, lanes: LaneMask) {
        self.has_unblocked |= (self.views.progress(view).blocked & lanes).any();
        self.views.leave(view, lanes);
    }

    /// Sorts the lanes of some views by how much their distance slows them.
    pub(super) fn level(&mut self, Sight { world, viewer, .. }: Sight, distance: f64) {
        let period = world.distance_ticks();
        for view in ((world.tick().0 % period) as u32..self.views.len() as u32)
            .step_by(period as usize)
            .map(ViewId)
        {
            if self.views.scope(view).any() {
                let distances = [distance, 2.0 * distance, 4.0 * distance, f64::INFINITY];
                let block = world.block(self.views.block(view));
                let [a, b, c, placed] =
                    Anchors::bands(viewer.viewpoints(), &world.grid, block, distances);
                let rules = self.views.rules_mut(view);
                rules.far = [a, b, c].map(|within| placed & !within & !rules.owned);
            }
        }
    }

    /// Has the scope of a lingering object worked out again at the next update.
    pub fn release(&mut self, world: &World, slot: Slot) {
        for at in world.store.lanes(slot) {
            self.views.of_block(at.block()).into_iter().for_each(|view| self.mark_stale(view));
        }
    }
}
