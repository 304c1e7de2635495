//! What the player is known to have.

use super::{LargeUnit, Presence};
use crate::ids::{ObjectId, Slot, Tick, ViewLane};
use crate::link::Tag;
use crate::server::world::{BlockLane, World};
use crate::wire::Readiness;

impl Presence {
    /// The view and lane of the object's leading unit, if it was in scope at the last tick.
    #[inline]
    pub fn locate(&self, world: &World, object: ObjectId) -> Option<ViewLane> {
        world
            .store
            .find_kept(object)
            .and_then(|_| self.views.in_scope(world.store.leading_lane(object.slot())))
    }

    /// Whether the player may still be sent a message with this tag, as of the last update.
    pub fn may_get(&self, world: &World, tag: Tag) -> bool {
        let (Tag::Object(object) | Tag::Owner(object) | Tag::Audience(object, _)) = tag;
        self.locate(world, object).is_some_and(|at| {
            let own = || self.views.rules(at.view()).audience_bits(at.lane());
            match tag {
                Tag::Object(_) => true,
                Tag::Owner(_) => own().is_owner(),
                Tag::Audience(_, audience_bits) => own() == audience_bits,
            }
        })
    }

    /// Whether the player has any whole state of the unit.
    fn has_unit(&self, world: &World, address: BlockLane) -> bool {
        self.views.in_scope(address).is_some_and(|at| {
            self.views.arrived(at.view(), world.block(address.block())).has(at.lane())
        })
    }

    /// Whether the player has this unit's state as of `tick`, or a later one.
    pub fn has_state(&self, world: &World, address: BlockLane, tick: Tick) -> bool {
        self.views.in_scope(address).and_then(|at| self.baseline(world, at)) >= Some(tick)
    }

    /// The newest tick as of which the player is known to have all of a unit in scope.
    pub fn baseline(&self, world: &World, at: ViewLane) -> Option<Tick> {
        let (views, block) = (&self.views, world.block(self.views.block(at.view())));
        if block.traits.large.has(at.lane()) {
            // Its create may say that the player is not the owner after all, and calls wait for that.
            let unit = || LargeUnit::in_lane(world, block, at.lane());
            views.bound(at.view()).has(at.lane()).then(|| self.transfers.baseline(unit()))?
        } else {
            // A call follows changes that the player does not get too, and this baseline skips those.
            let skips = block.traits.restricted & views.rebinding(at.view());
            views.baseline(at).filter(|_| !skips.has(at.lane()))
        }
    }

    /// Has a record sent for each unit of which [`Self::has_state`] can tell nothing until then.
    pub fn prove_state(&mut self, world: &World, object: ObjectId) {
        for lane in world.store.lanes(object.slot()) {
            let Some(at) = self.views.in_scope(lane) else { continue };
            let restricted = world.block(lane.block()).traits.restricted;
            let (view, views) = (at.view(), &mut self.views);
            let unsent = !(views.bound(view) | views.owed_creates(view));
            views.make_due(view, at.mask() & (unsent | restricted & views.rebinding(view)));
        }
    }

    fn reported(&self, world: &World, slot: Slot) -> Option<Readiness> {
        let report = self.readiness.get(&slot);
        let report = report.filter(|report| report.object == world.store.id_at(slot))?;
        // What was inferred, or waited for, under an earlier parent says nothing of the present one.
        let is_relative = report.tick == Tick(0) || report.readiness == Some(Readiness::Waiting);
        report.readiness.filter(|_| !is_relative || report.tick >= world.reparented_at(slot))
    }

    /// Whether the object has relatives, and its client has not said that they are in place.
    fn is_unreported_relative(&self, world: &World, slot: Slot) -> bool {
        world.origin(slot).is_some_and(|origin| origin.has_relatives)
            && self.reported(world, slot).is_none()
    }

    /// Whether the client may be holding the object back for want of a sub-object's state.
    pub(super) fn may_lack_sub_objects(&self, world: &World, slot: Slot) -> bool {
        self.is_unreported_relative(world, slot) && self.readiness(world, slot).is_none()
    }

    /// How far the player is with an object in scope, which its game gets together with its
    /// relatives. `None` while some of their first state is not acknowledged.
    pub fn readiness(&self, world: &World, slot: Slot) -> Option<Readiness> {
        let family = world.family(world.top_level(slot));
        let reported = |member| self.reported(world, member);
        // A relative holds nothing up once the nearest object above both is shown.
        let matters = |member: Slot| {
            let fork =
                world.lineage(member).find(|&above| world.lineage(slot).any(|own| own == above));
            fork == Some(member)
                || !matches!(fork.and_then(reported), Some(Readiness::Ready | Readiness::Degraded))
        };
        let is_cancelled = |member| {
            world.lineage(member).any(|above| reported(above) == Some(Readiness::Cancelled))
        };
        if is_cancelled(slot) {
            return Some(Readiness::Cancelled);
        }
        let mut worst = Readiness::Ready;
        for member in family.into_iter().filter(|&member| {
            self.views.in_scope(world.store.leading_lane(member)).is_some()
                && matters(member)
                && !is_cancelled(member)
        }) {
            let needs_resources =
                world.origin(member).is_some_and(|origin| origin.needs().next().is_some());
            match reported(member).unwrap_or(if needs_resources {
                Readiness::Waiting
            } else {
                Readiness::Ready
            }) {
                Readiness::Cancelled | Readiness::Ready => {}
                Readiness::Degraded if worst == Readiness::Waiting => {}
                readiness => worst = readiness,
            }
            // Until its newest create is there, a parent may wait for a sub-object that is gone.
            let leading = self.views.in_scope(world.store.leading_lane(member));
            let is_bound = |at: ViewLane| self.views.bound(at.view()).has(at.lane());
            if !world.store.lanes(member).all(|address| self.has_unit(world, address))
                || self.is_unreported_relative(world, member) && !leading.is_some_and(is_bound)
            {
                return None;
            }
        }
        Some(worst)
    }

    /// Whether the lane's create is due.
    pub fn is_queued(&self, at: ViewLane) -> bool {
        (self.views.due(at.view()) & !self.views.bound(at.view())).has(at.lane())
    }
}
