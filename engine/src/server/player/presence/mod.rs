//! What one player has, what it is owed, and what its ACKs prove.

mod audit;
mod despawns;
mod events;
mod exits;
mod paths;
mod queries;
mod removes;
mod scope;
mod superseded;
mod survey;
mod sync;
mod transfers;

use rustc_hash::FxHashMap;

use audit::Audit;
use exits::{Exits, Successors};
use paths::PathsTold;
use removes::Exit;
pub(crate) use removes::Removes;
use superseded::Superseded;
use sync::SyncWait;
use transfers::{LargeUnit, Transfers};

use super::anchors::Anchors;
use super::views::Views;
use crate::bit_set::BitSet;
use crate::cache::Lookahead;
use crate::ids::{LaneMask, ObjectId, Slot, Tick, Time, ViewId, ViewLane, WorldId};
use crate::link::Channels;
use crate::server::encode::LargeCache;
use crate::server::world::{BlockId, BlockLane, Viewer, World};
use crate::wire::Readiness;

/// Lists no longer than this are not worth shrinking.
const KEPT_ENTRIES: usize = 256;

/// By slot: how many of the player's called objects are, or are below, that object.
pub(crate) type Holds = FxHashMap<Slot, u32>;

/// What an update of one player's scope reads.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub world: &'a World,
    pub viewer: &'a Viewer,
    pub holds: &'a Holds,
    pub now: Time,
}

impl Sight<'_> {
    fn exit(self) -> Exit {
        Exit { tick: self.world.tick(), time: self.now }
    }
}

/// What a client has said of an object during its present stay in the scope.
struct ReadinessReport {
    object: ObjectId,
    /// What it says of an earlier tick is about an earlier stay.
    since: Tick,
    readiness: Option<Readiness>,
    /// Of the create that it answers. Zero if the server has inferred it.
    tick: Tick,
}

#[derive(Default)]
pub(crate) struct Presence {
    pub views: Views,
    pub removes: Removes,
    /// In this tick an object has left the scope, or its audience bits have changed.
    pub has_lost_access: bool,
    /// The slots in [`Holds`] that have left the scope in this tick.
    pub lost_holds: Vec<Slot>,
    pub resent_units: u64,
    sync: SyncWait,
    anchors: Anchors,
    /// The world that the views were opened for.
    world: Option<WorldId>,
    exits: Vec<Exits>,
    successors: Vec<Successors>,
    superseded: Superseded,
    /// Objects whose other units and sub-objects must follow them into or out of the scope.
    families: Vec<Slot>,
    /// The parents that objects in scope have got in this tick.
    new_parents: Vec<Slot>,
    closing: Vec<ViewId>,
    /// The views whose scope must be worked out again in this tick, and whether there are any.
    stale: BitSet,
    has_stale: bool,
    /// The views with deferred lanes.
    deferring: BitSet,
    hops: Vec<(ViewLane, ViewLane)>,
    /// A blocked lane was reset or has left, so what waits for it is void.
    has_unblocked: bool,
    /// By slot, for objects in scope that need resources, have had sub-objects or were cancelled.
    readiness: FxHashMap<Slot, ReadinessReport>,
    paths: PathsTold,
    transfers: Transfers,
    audit: Audit,
}

impl Presence {
    pub fn new(tick: Tick) -> Self {
        Self { views: Views::new(tick), ..Self::default() }
    }

    /// Brings the scope, and what is due, up to date with the sealed tick. `listed` is from [`Self::list_views`].
    #[inline]
    pub fn update(&mut self, sight: Sight, listed: &mut [(ViewId, BlockId)]) {
        let Sight { world, viewer, .. } = sight;
        self.has_lost_access = false;
        self.hops.clear();
        self.close_idle_views();
        self.superseded.expire();
        if self.views.needs_rebase(world.tick(), viewer.player.map_or(0, |player| player.slot())) {
            self.views.rebase(world.tick(), |at| world.last_change_in(at));
        }
        self.absorb_events(world, listed);
        self.look_around(sight);
        viewer.stale().iter().for_each(|&slot| self.apply_relations(sight, slot));
        world.groups.for_each_stale(&viewer.groups, |slot| self.apply_relations(sight, slot));
        self.carry_scope(sight);
        self.rescope_stale(sight);
        if !self.new_parents.is_empty() {
            // A new parent may only just have entered, and nothing may leave and return in one tick.
            self.families.append(&mut self.new_parents);
            self.rescope_stale(sight);
        }
        self.follow_exits(sight);
        world.grid.slow_distance.into_iter().for_each(|distance| self.level(sight, distance));
        self.begin_requested_sync(world);
        self.transfers.drop_orphans();
        if std::mem::take(&mut self.has_unblocked) {
            self.paths.retain(|at| self.views.progress(at.view()).blocked.has(at.lane()));
        }
    }

    /// Lists what settling packets reads of the presence itself.
    #[inline]
    pub fn look_ahead_to_settling(&self, ahead: &mut Lookahead) {
        ahead.add(&self.views);
        ahead.add(&self.superseded);
    }

    /// The lanes that were due when their unit left them in this tick, each with its new one, if any.
    pub fn hops(&self) -> &[(ViewLane, ViewLane)] {
        &self.hops
    }

    /// Takes the due lanes that cannot go in a packet out of the schedule's way.
    #[inline]
    pub fn divert(&mut self, world: &World, channels: &mut Channels, now: Time) {
        self.paths.release(&mut self.views, channels);
        self.paths.tell_logs(world, channels, now);
        self.transfers.complete(&mut self.views, world, channels);
        if !world.shards().has_indirect_lanes() {
            return;
        }
        let mut last = None;
        while let Some(view) = self.views.next_awake(last) {
            last = Some(view);
            if !self.views.needs_slow_path(view) {
                continue;
            }
            let (block, created) = (world.block(self.views.block(view)), self.views.created(view));
            let (traits, blocked) = (&block.traits, self.views.progress(view).blocked);
            let free = self.views.due(view) & !blocked;
            let unnamed = (free & !created & traits.named).filter(|lane| {
                self.paths.introduce(world, block.slot(lane), view.lane(lane), channels, now)
            });
            for lane in free & created & traits.large {
                let audience_bits =
                    traits.restricted.has(lane).then(|| self.views.rules(view).audience_bits(lane));
                self.transfers.refresh(
                    world,
                    LargeUnit::in_lane(world, block, lane),
                    audience_bits,
                );
            }
            self.views.progress_mut(view).blocked |= unnamed;
            // A large lane that is not bound stays due, for its create.
            self.views.divert(view, blocked | unnamed | self.views.bound(view) & traits.large);
        }
    }

    /// A packet of `tick` that carried these lanes has been acknowledged, or is lost.
    #[inline]
    pub fn settle_lanes(
        &mut self,
        world: &World,
        view: ViewId,
        lanes: LaneMask,
        tick: Tick,
        is_acknowledged: bool,
    ) {
        if !self.superseded.is_empty() {
            let arrived = if is_acknowledged { lanes } else { LaneMask::NONE };
            self.settle_superseded(world, view, arrived, tick);
        }
        let (mut reached, mut large) = (self.views.reached_by(view, lanes, tick), LaneMask::NONE);
        let provisional = reached & self.views.provisional(view);
        if provisional.any() {
            let first = provisional.filter(|lane| self.views.stamp(view.lane(lane)) == tick);
            if is_acknowledged {
                // The player has skipped the deltas that came ahead of their create.
                self.views.make_due(view, provisional & !first);
                reached &= !provisional | first;
            } else {
                self.views.stop_presuming(view, first, world.tick());
            }
        }
        if self.views.needs_slow_path(view) && reached.any() {
            large = world.block(self.views.block(view)).traits.large;
            // A large lane that is bound has nothing to learn from its other creates.
            reached &= !(large & self.views.bound(view));
        }
        if reached.is_empty() {
            return;
        }
        if is_acknowledged && self.views.acknowledge(view, reached, tick) {
            self.views.wake(view, reached & large);
        } else {
            self.resent_units += u64::from(reached.count());
            self.views.lose(view, reached);
        }
    }

    /// Has lanes that were already in scope created afresh.
    fn renew(&mut self, world: &World, view: ViewId, lanes: LaneMask) {
        let (store, block) = (&world.store, world.block(self.views.block(view)));
        for lane in self.awaiting_first_ack(view, lanes) {
            let unit = store.layout().table(block.occupants[lane].table).index;
            self.supersede(view.lane(lane), (store.id_at(block.slot(lane)), unit), store.tick());
        }
        self.views.progress_mut(view).created = self.views.created(view);
        self.has_unblocked |= (self.views.progress(view).blocked & lanes).any();
        self.views.restamp(view, lanes, store.tick());
    }

    /// Takes a client's word on an object in its scope.
    pub fn report(
        &mut self,
        world: &World,
        object: ObjectId,
        (tick, readiness): (Tick, Option<Readiness>),
    ) {
        if self.locate(world, object).is_some() {
            let report = self.report_of(object, Tick(0));
            if tick >= report.since {
                (report.readiness, report.tick) = (readiness, tick);
            }
        }
    }

    /// Has a client's `Recheck` echoed.
    pub fn recheck(&mut self, serial: u64) {
        self.paths.recheck(serial);
    }

    /// `since` counts only if the object has no report yet.
    fn report_of(&mut self, object: ObjectId, since: Tick) -> &mut ReadinessReport {
        let blank = || ReadinessReport { object, since, readiness: None, tick: Tick(0) };
        let report = self.readiness.entry(object.slot()).or_insert_with(blank);
        if report.object != object {
            *report = blank();
        }
        report
    }

    /// Has a unit in scope sent afresh.
    pub fn repair(&mut self, world: &World, address: BlockLane) {
        if let Some(at) = self.views.in_scope(address) {
            let block = world.block(address.block());
            self.transfers.restart(LargeUnit::in_lane(world, block, at.lane()));
            self.renew(world, at.view(), at.mask());
        }
    }

    pub fn has_waiting_transfers(&self) -> bool {
        self.transfers.has_waiting()
    }

    /// Queues the waiting transfers that there is room for.
    pub fn start_transfers(
        &mut self,
        world: &World,
        cache: &mut LargeCache,
        channels: &mut Channels,
        now: Time,
    ) {
        self.transfers.start(world, cache, channels, now);
    }
}
