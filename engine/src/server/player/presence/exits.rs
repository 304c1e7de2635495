//! Follows the units that left a lane in scope: to their new lane, or to the end of their stay.

use super::removes::Exit;
use super::{Presence, Sight};
use crate::ids::{LaneMask, Tick, Time, ViewId, ViewLane};
use crate::schema::AudienceBits;
use crate::server::player::views::{Progress, Watch};
use crate::server::world::{BlockLane, Departure, World};

/// What the player had of some lanes of one view, until their occupants left them.
pub(super) struct Exits {
    view: ViewId,
    lanes: LaneMask,
    near: LaneMask,
    due: LaneMask,
    /// The player has the unit as it was at the last tick, or writes it and is owed no create.
    current: LaneMask,
    exposed: LaneMask,
    created: LaneMask,
    filled: LaneMask,
    awaited: LaneMask,
    owned: LaneMask,
    member: LaneMask,
    authored: LaneMask,
    far: [LaneMask; 3],
}

impl Exits {
    /// The lanes whose remove the next `Synced` waits for.
    fn unproven(&self) -> LaneMask {
        self.awaited & self.exposed & !self.created
    }
}

/// Lanes of one view whose object took the slot, in this tick, of one that the player may have.
pub(super) struct Successors {
    view: ViewId,
    lanes: LaneMask,
    /// The next `Synced` waits for the end of these lanes' last objects.
    awaited: LaneMask,
}

impl Successors {
    pub fn await_all(&mut self) {
        self.awaited = self.lanes;
    }

    pub fn has_awaited(&self) -> bool {
        self.awaited.any()
    }
}

/// The unit's new lane. For a despawned one, the leading lane of the slot's next object.
#[inline]
fn successor(world: &World, departure: &Departure) -> BlockLane {
    world.store.lane(departure.object.slot(), if departure.has_hopped { departure.unit } else { 0 })
}

impl Presence {
    /// Where the next object of a slot has the last one's lane and all of its world sees both, the
    /// lane stays in scope and only starts anew. Returns the lanes of which that is true.
    #[inline]
    pub(super) fn replace(&mut self, world: &World, view: ViewId, refilled: LaneMask) -> LaneMask {
        let views = &self.views;
        if refilled.is_empty()
            || views.watch(view) != Watch::World
            || views.has_rules(view)
            || !(self.readiness.is_empty() && self.transfers.is_empty())
        {
            return LaneMask::NONE;
        }
        let block = world.block(views.block(view));
        let plain = block.traits.public & !(block.traits.followed | block.traits.related);
        let lanes = refilled & plain & views.scope(view) & !views.due(view);
        let Progress { exposed, awaited, .. } = *views.progress(view);
        if (lanes & exposed).any() {
            let awaited = lanes & exposed & awaited & !views.created(view);
            self.successors.push(Successors { view, lanes: lanes & exposed, awaited });
        }
        self.has_lost_access |= lanes.any();
        self.leave(view, lanes);
        self.enter(world, view, lanes);
        lanes
    }

    /// Takes out of the view the lanes whose occupants have left.
    #[inline]
    pub(super) fn vacate(&mut self, world: &World, view: ViewId, vacated: LaneMask) {
        let (block, lanes) = (self.views.block(view), self.views.scope(view) & vacated);
        if lanes.any() {
            let (rules, now) = (*self.views.rules(view), world.tick());
            let (in_flight, mut current) = (self.awaiting_first_ack(view, lanes), LaneMask::NONE);
            for departure in world.shards().departures(block, lanes) {
                let at = view.lane(departure.lane.lane());
                world.store.prefetch_slot(departure.object.slot());
                if departure.has_hopped && in_flight.has(at.lane()) {
                    self.supersede(at, (departure.object, departure.unit), now);
                } else if let Some(stamps) = departure.last_changes {
                    let last_change =
                        now.widen(stamps[usize::from(rules.audience_bits(at.lane()).0)]);
                    let is_current = match rules.authored.has(at.lane()) {
                        true => !self.views.owed_creates(view).has(at.lane()),
                        false => self.views.baseline(at) >= Some(last_change),
                    };
                    current.set(at.lane(), is_current);
                }
            }
            let Progress { exposed, filled, awaited, .. } = *self.views.progress(view);
            self.exits.push(Exits {
                view,
                lanes,
                near: self.views.near(view),
                due: self.views.due(view),
                current,
                exposed,
                created: self.views.created(view),
                filled,
                awaited,
                owned: rules.owned,
                member: rules.member,
                authored: rules.authored,
                far: rules.far,
            });
            self.leave(view, lanes);
        }
        self.views.vacate(view, vacated);
    }

    /// Keeps in scope, for the next [`Self::rescope_stale`], the units that only changed their lane.
    #[inline]
    pub(super) fn carry_scope(&mut self, sight: Sight) {
        let (world, shards) = (sight.world, sight.world.shards());
        for index in 0..self.exits.len() {
            let Exits { view, lanes, near, .. } = self.exits[index];
            let departures = shards.departures(self.views.block(view), lanes);
            for departure in departures.filter(|departure| departure.has_hopped) {
                let to = successor(world, departure);
                let block = world.block(to.block());
                if block.traits.followed.has(to.lane()) {
                    self.families.push(departure.object.slot());
                }
                if block.key.is_following() {
                    let view = self.open(sight, to.block());
                    self.views.rules_mut(view).shown |= to.mask();
                    if departure.last_changes.is_none() {
                        self.new_parents.extend(world.new_parent(departure.object.slot()));
                    }
                    self.mark_stale(view);
                } else if near.has(departure.lane.lane())
                    && let Some(view) = self.views.of_block(to.block())
                    && self.views.watch(view) == Watch::Region
                    && !self.views.near(view).has(to.lane())
                {
                    // It stays near while it is within the hysteresis.
                    let near =
                        self.views.near(view) | self.anchors.near(block, to.mask(), to.mask());
                    self.views.set_near(view, near);
                    self.mark_stale(view);
                }
            }
        }
    }

    /// Moves what is known of each unit that left its lane to its new one, or ends its stay.
    #[inline]
    pub(super) fn follow_exits(&mut self, sight: Sight) {
        let mut all = std::mem::take(&mut self.exits);
        all.iter().for_each(|exits| self.follow(sight, exits));
        all.clear();
        all.shrink_to(super::KEPT_ENTRIES);
        self.exits = all;
    }

    #[inline]
    fn follow(&mut self, sight: Sight, exits: &Exits) {
        let (world, block) = (sight.world, self.views.block(exits.view));
        for departure in world.shards().departures(block, exits.lanes) {
            let (lane, successor) =
                (departure.lane.lane(), self.views.in_scope(successor(world, departure)));
            let hop = successor.filter(|_| departure.has_hopped);
            if exits.due.has(lane) {
                self.hops.push((exits.view.lane(lane), hop.unwrap_or(ViewLane::NOWHERE)));
            }
            if let Some(to) = hop {
                self.carry_stay(world, (exits, lane), to);
                continue;
            }
            self.has_lost_access = true;
            if departure.unit == 0 {
                self.end_stay(sight.holds, departure.object);
            }
            let is_awaited = exits.unproven().has(lane);
            match successor {
                _ if !exits.exposed.has(lane) => {}
                Some(at) => {
                    let awaited = if is_awaited { at.mask() } else { LaneMask::NONE };
                    self.successors.push(Successors { view: at.view(), lanes: at.mask(), awaited })
                }
                None => self.removes.add_departed(departure, is_awaited, sight.exit()),
            }
        }
    }

    /// The unit of the exit from `lane` is in scope at `to`, with its create due.
    #[inline]
    fn carry_stay(&mut self, world: &World, (exits, lane): (&Exits, usize), to: ViewLane) {
        let progress = self.views.progress_mut(to.view());
        progress.exposed.set(to.lane(), exits.exposed.has(lane));
        progress.created.set(to.lane(), exits.created.has(lane));
        progress.filled.set(to.lane(), exits.filled.has(lane));
        progress.awaited.set(to.lane(), exits.awaited.has(lane));
        if exits.far[0].has(lane) {
            let far = self.views.rules_mut(to.view()).far.iter_mut().zip(exits.far);
            far.for_each(|(own, before)| own.set(to.lane(), before.has(lane)));
        }
        let rules = self.views.rules(to.view());
        let has_same_access = rules.audience_bits(to.lane())
            == AudienceBits::new(exits.owned.has(lane), exits.member.has(lane));
        let has_stopped_writing = exits.authored.has(lane) && !rules.authored.has(to.lane());
        self.has_lost_access |= !has_same_access;
        if !exits.current.has(lane) || !has_same_access || has_stopped_writing {
            return;
        }
        if exits.authored.has(lane) {
            // Its baseline is behind its own writes, so the lane stays unbound until it needs a state.
            self.views.divert(to.view(), to.mask());
        } else {
            self.views.rebind(to, world.tick());
            let events = world.shards().listed_events(self.views.block(to.view()));
            self.absorb_changes(world, to.view(), events, to.mask());
        }
    }

    /// Ends the tick's packing. The create of a slot's next object does the work of a remove, but
    /// one that may have to wait its turn must not keep the last object on the player's screen.
    #[inline]
    pub fn remove_predecessors(&mut self, world: &World, has_backlog: bool, now: Time) {
        let exit = Exit { tick: Tick(world.tick().0 + 1), time: now };
        for Successors { view, lanes, awaited } in self.successors.drain(..) {
            let (sent, block) =
                (self.views.progress(view).sent, world.block(self.views.block(view)));
            for lane in if has_backlog { lanes } else { lanes & !sent | awaited } {
                self.removes.add_before(world.store.id_at(block.slot(lane)), exit);
            }
            awaited.into_iter().for_each(|lane| self.removes.await_slot(block.slot(lane)));
        }
    }
}
