//! What one player has, what it is owed, and what its ACKs prove.

mod audit;
mod paths;
mod pulse;
mod queries;
mod removes;
mod scope;
mod superseded;
mod sync;
mod transfers;

use rustc_hash::FxHashMap;

use audit::Audit;
use paths::PathsTold;
use removes::Exit;
pub(crate) use removes::Removes;
use superseded::Superseded;
use sync::SyncWait;
use transfers::{LargeUnit, Transfers};

use crate::ids::{Address, LaneMask, ObjectId, Tick, Time, WorldId};
use crate::link::Channels;
use crate::server::encode::LargeCache;
use crate::server::player::views::{Head, Offset, Views};
use crate::server::world::{Eyes, Viewer, World};
use crate::wire::Readiness;

/// Offsets are moved down by this much before they would overflow.
const REBASE_STEP: Offset = 0x8000;
const REBASE_AT: u64 = 0xC000;
/// Spreads the players' rebases over this many ticks.
const REBASE_SPREAD: u64 = 0x2000;

/// By slot: how many of the player's called objects are, or are below, that object.
pub(crate) type Holds = FxHashMap<u32, u32>;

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
        Exit { tick: self.world.store.tick, time: self.now }
    }
}

/// Lanes of one view that were in scope until their occupants left them.
struct Exits {
    view: u32,
    lanes: LaneMask,
    near: LaneMask,
    due: LaneMask,
    exposed: LaneMask,
    created: LaneMask,
    filled: LaneMask,
    awaited: LaneMask,
}

impl Exits {
    /// The lanes whose remove the next `Synced` waits for.
    fn unproven(&self) -> LaneMask {
        self.awaited & self.exposed & !self.created
    }
}

/// Lanes of one view whose object took the slot, in this tick, of one that the player may have.
struct Successors {
    view: u32,
    lanes: LaneMask,
    /// The next `Synced` waits for the end of these lanes' last objects.
    awaited: LaneMask,
}

/// What a client has said of an object during its present stay in the scope.
struct Report {
    object: ObjectId,
    /// What it says of an earlier tick is about an earlier stay.
    since: Tick,
    readiness: Option<Readiness>,
}

#[derive(Default)]
pub(crate) struct Presence {
    pub views: Views,
    pub removes: Removes,
    /// In this tick an object has left the scope, or a standing has changed.
    pub has_lost_access: bool,
    /// The slots in [`Holds`] that have left the scope in this tick.
    pub lost_holds: Vec<u32>,
    pub resent_units: u64,
    sync: SyncWait,
    eyes: Eyes,
    /// The world that the views were opened for.
    world: Option<WorldId>,
    exits: Vec<Exits>,
    successors: Vec<Successors>,
    superseded: Superseded,
    /// Objects whose other units and sub-objects must follow them into or out of the scope.
    families: Vec<u32>,
    closing: Vec<u32>,
    /// A blocked lane was reset or has left, so what waits for it is void.
    has_unblocked: bool,
    /// By slot, for objects in scope that need resources, have had sub-objects or were cancelled.
    readiness: FxHashMap<u32, Report>,
    paths: PathsTold,
    transfers: Transfers,
    audit: Audit,
}

impl Presence {
    pub fn new(tick: Tick) -> Self {
        Self { views: Views::new(tick), ..Self::default() }
    }

    /// Brings the scope, and what is due, up to date with the sealed tick.
    #[inline]
    pub fn update(&mut self, sight: Sight) {
        self.has_lost_access = false;
        self.views.hops.clear();
        self.close_idle_views();
        self.superseded.expire();
        let spread =
            sight.viewer.player.map_or(0, |player| u64::from(player.slot()) % REBASE_SPREAD);
        if sight.world.store.tick.since(self.views.origin) >= REBASE_AT + spread {
            self.rebase(sight.world);
        }
        self.absorb_pulses(sight.world);
        self.look_around(sight);
        sight.viewer.stale.iter().for_each(|&slot| self.apply_ties(sight, slot));
        sight
            .world
            .groups
            .for_each_stale(&sight.viewer.groups, |slot| self.apply_ties(sight, slot));
        self.settle_scope(sight);
        self.begin_requested_sync(sight.world);
        self.transfers.drop_orphans();
        if std::mem::take(&mut self.has_unblocked) {
            self.paths.retain(|at| self.views.masks[at.block() as usize].blocked.has(at.lane()));
        }
    }

    /// Takes the due lanes that cannot go in a packet out of the schedule's way.
    #[inline]
    pub fn divert(&mut self, world: &World, channels: &mut Channels, now: Time) {
        self.paths.release(&mut self.views, channels);
        self.paths.tell_logs(world, channels, now);
        self.transfers.complete(&mut self.views, world, channels);
        if !world.blocks.has_indirect_lanes {
            return;
        }
        let mut cursor = 0;
        while let Some(view) = self.views.awake.next(cursor) {
            cursor = view + 1;
            let Head { block, due, is_fussy: true, .. } = self.views.heads[view as usize] else {
                continue;
            };
            if due.is_empty() {
                continue;
            }
            let (block, bound) = (&world.blocks[block], self.views.baselines[view as usize].bound);
            let created = self.views.created(view);
            let masks = &mut self.views.masks[view as usize];
            let free = due & !masks.blocked;
            let unnamed = (free & !created & block.named).filter(|lane| {
                self.paths.introduce(
                    world,
                    block.slots[lane],
                    Address::new(view, lane),
                    channels,
                    now,
                )
            });
            for lane in free & created & block.large {
                let standing = block.restricted.has(lane).then(|| masks.standing(lane));
                self.transfers.refresh(world, LargeUnit::in_lane(world, block, lane), standing);
            }
            masks.blocked |= unnamed;
            // A large lane that is not bound stays due, for its create.
            let diverted = masks.blocked | bound & block.large;
            masks.urgent &= !diverted;
            self.views.heads[view as usize].due &= !diverted;
        }
    }

    /// Ends the tick's packing. The create of a slot's next object does the work of a remove, but
    /// one that may have to wait its turn must not keep the last object on the player's screen.
    #[inline]
    pub fn remove_predecessors(&mut self, world: &World, has_backlog: bool, now: Time) {
        let exit = Exit { tick: Tick(world.store.tick.0 + 1), time: now };
        for Successors { view, lanes, awaited } in self.successors.drain(..) {
            let sent = self.views.masks[view as usize].sent;
            let block = &world.blocks[self.views.heads[view as usize].block];
            for lane in if has_backlog { lanes } else { lanes & !sent | awaited } {
                self.removes.add_before(world.store.id_at(block.slots[lane]), exit);
            }
            awaited.into_iter().for_each(|lane| self.removes.await_slot(block.slots[lane]));
        }
    }

    /// A packet of `tick` that carried these lanes has been acknowledged, or is lost.
    #[inline]
    pub fn settle_lanes(
        &mut self,
        world: &World,
        view: u32,
        lanes: LaneMask,
        tick: Tick,
        is_acknowledged: bool,
    ) {
        if !self.superseded.is_empty() {
            let arrived = if is_acknowledged { lanes } else { LaneMask::NONE };
            self.settle_superseded(world, view, arrived, tick);
        }
        let packet = self.views.offset(tick);
        let (head, baselines) =
            (self.views.heads[view as usize], &mut self.views.baselines[view as usize]);
        let offsets = &mut self.views.offsets[view as usize];
        let mut reached = baselines.reached_by(offsets, lanes & head.scope, packet.unwrap_or(0));
        let large = if head.is_fussy && reached.any() {
            world.blocks[head.block].large
        } else {
            LaneMask::NONE
        };
        // A large lane that is bound has nothing to learn from its other creates.
        reached &= !(large & baselines.bound);
        match packet.filter(|_| is_acknowledged) {
            _ if reached.is_empty() => {}
            Some(packet) => {
                baselines.advance(offsets, reached, packet);
                self.views.wake(view, reached & large);
            }
            None => {
                self.resent_units += u64::from(reached.count());
                self.views.masks[view as usize].missed |= reached & !baselines.bound;
                self.views.make_due(view, reached);
            }
        }
    }

    /// Has lanes that were already in scope created afresh.
    fn renew(&mut self, world: &World, view: u32, lanes: LaneMask) {
        let (store, block) = (&world.store, &world.blocks[self.views.heads[view as usize].block]);
        for lane in self.awaiting_first_ack(view, lanes) {
            let unit = store.layout().table(block.occupants[lane].table).index;
            let object = store.id_at(block.slots[lane]);
            self.supersede(Address::new(view, lane), (object, unit), store.tick);
        }
        self.views.masks[view as usize].created = self.views.created(view);
        self.reset(view, lanes, store.tick);
    }

    /// Unbinds and stamps the lanes, which are in scope, and makes their creates due.
    #[inline]
    fn reset(&mut self, view: u32, lanes: LaneMask, now: Tick) {
        let since = self.views.offset(now).expect("the origin is in the past");
        self.forget(view, lanes);
        self.views.baselines[view as usize].set(
            &mut self.views.offsets[view as usize],
            lanes,
            since,
        );
        self.views.heads[view as usize].due |= lanes;
        self.views.awake.insert(view);
    }

    /// Forgets the lanes' bindings, and what they wait for.
    #[inline]
    fn forget(&mut self, view: u32, lanes: LaneMask) {
        let masks = &mut self.views.masks[view as usize];
        self.has_unblocked |= (masks.blocked & lanes).any();
        for mask in [
            &mut masks.blocked,
            &mut masks.sent,
            &mut masks.deferred,
            &mut self.views.baselines[view as usize].bound,
        ] {
            *mask &= !lanes;
        }
    }

    #[cold]
    fn rebase(&mut self, world: &World) {
        let (now, origin) = (world.store.tick, self.views.origin);
        self.views.origin.0 += u64::from(REBASE_STEP);
        let last_tick = self.views.offset(now.back(1)).expect("the origin is in the past");
        for view in 0..self.views.heads.len() {
            let (head, baselines, offsets) = (
                self.views.heads[view],
                &mut self.views.baselines[view],
                &mut self.views.offsets[view],
            );
            baselines.set(offsets, baselines.cohort, baselines.cohort_at);
            baselines.cohort_at = 0;
            let unknown = head.scope.filter(|lane| {
                let (before, occupant) = (offsets[lane], world.blocks[head.block].occupants[lane]);
                let last_change = || world.store.row_at(occupant.place).last_change(now);
                offsets[lane] = match before.saturating_sub(REBASE_STEP) {
                    0 if baselines.bound.has(lane)
                        && before > 0
                        && last_change().0 <= origin.0 + u64::from(before) =>
                    {
                        last_tick
                    }
                    offset => offset,
                };
                offsets[lane] == 0
            });
            self.views.make_due(view as u32, unknown);
        }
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
                report.readiness = readiness;
            }
        }
    }

    /// Has a client's `Recheck` echoed.
    pub fn recheck(&mut self, serial: u64) {
        self.paths.recheck(serial);
    }

    /// `since` counts only if the object has no report yet.
    fn report_of(&mut self, object: ObjectId, since: Tick) -> &mut Report {
        let blank = || Report { object, since, readiness: None };
        let report = self.readiness.entry(object.slot()).or_insert_with(blank);
        if report.object != object {
            *report = blank();
        }
        report
    }

    /// Has a unit in scope sent afresh.
    pub fn repair(&mut self, world: &World, address: Address) {
        if let Some(at) = self.views.in_scope(address) {
            let block = &world.blocks[address.block()];
            self.transfers.restart(LargeUnit::in_lane(world, block, at.lane()));
            self.renew(world, at.block(), at.mask());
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
