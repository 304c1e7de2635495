//! What the player is known to have.

use super::Presence;
use crate::ids::{Address, LaneMask, ObjectId, Tick};
use crate::interest::{Viewer, World};
use crate::link::Tag;
use crate::wire::Readiness;

impl Presence {
    /// The view and lane of the object's leading unit, if it was in scope at the last tick.
    #[inline]
    pub fn locate(&self, world: &World, object: ObjectId) -> Option<Address> {
        world
            .store
            .find_kept(object)
            .and_then(|_| self.views.in_scope(world.store.address(object.slot())))
    }

    /// Whether the player may still be sent a message with this tag.
    pub fn may_get(&self, world: &World, viewer: &Viewer, tag: Tag) -> bool {
        let (Tag::Object(object) | Tag::Owner(object) | Tag::Standing(object, _)) = tag;
        self.locate(world, object).is_some()
            && match tag {
                Tag::Object(_) => true,
                Tag::Owner(_) => world.rule(viewer, object.slot()).standing.is_owner(),
                Tag::Standing(_, standing) => {
                    world.rule(viewer, object.slot()).standing == standing
                }
            }
    }

    /// Whether the player has acknowledged the lane's create, and for a large unit its content.
    pub(super) fn has_lane(&self, world: &World, at: Address) -> bool {
        let (view, lane) = (at.block() as usize, at.lane());
        let is_large = world.blocks[self.views.heads[view].block].large.has(lane);
        self.views.baselines[view].bound.has(lane)
            && (!is_large || self.views.masks[view].filled.has(lane))
    }

    /// Whether the player has this unit's state as of `tick`, or a later one.
    pub fn has_state(&self, world: &World, address: Address, tick: Tick) -> bool {
        self.views
            .in_scope(address)
            .is_some_and(|at| self.has_lane(world, at) && self.views.baseline(at) >= Some(tick))
    }

    /// How far the player is with an object in scope, which its game gets together with its
    /// relatives. `None` while some of their first state is not acknowledged.
    pub fn readiness(&self, world: &World, slot: u32) -> Option<Readiness> {
        let family = world.family(world.lineage(slot).last().unwrap_or(slot));
        let reported = |member: u32| {
            let report = self.readiness.get(&member);
            report.filter(|report| report.object == world.store.id_at(member))?.readiness
        };
        // A relative holds nothing up once the nearest object above both is shown.
        let matters = |member: u32| {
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
            self.views.in_scope(world.store.address(member)).is_some()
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
            let has =
                |address| self.views.in_scope(address).is_some_and(|at| self.has_lane(world, at));
            if !world.store.addresses(member).all(has) {
                return None;
            }
        }
        Some(worst)
    }

    /// Whether the lane's create is due.
    pub fn is_queued(&self, at: Address) -> bool {
        (self.views.heads[at.block() as usize].due
            & !self.views.baselines[at.block() as usize].bound)
            .has(at.lane())
    }

    pub fn has_first_sync(&self, world: &World) -> bool {
        self.views.masks.iter().zip(&self.views.heads).zip(&self.views.baselines).all(
            |((masks, head), baselines)| {
                let large = if head.is_fussy && masks.initial.any() {
                    world.blocks[head.block].large
                } else {
                    LaneMask::NONE
                };
                (masks.initial & !(baselines.bound & (!large | masks.filled))).is_empty()
            },
        )
    }
}
