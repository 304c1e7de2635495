//! Works out one player's scope from the grid, the ties and the families of objects.

use super::{Exits, Holds, Presence, Sight, Successors};
use crate::ids::{Address, LaneMask, ObjectId, Origin, WorldId};
use crate::server::player::views::{Head, Masks};
use crate::server::world::{Block, Departure, Eyes, Home, Visibility, World};

/// With more new blocks than this, a fresh look around is cheaper than a look at each.
const MAX_FOUNDED: usize = 64;

impl Presence {
    pub(super) fn close_idle_views(&mut self) {
        while let Some(view) = self.closing.pop() {
            let head = self.views.heads[view as usize];
            if head.block != Head::CLOSED && !head.is_watched && head.scope.is_empty() {
                self.views.close(view);
            }
        }
    }

    fn watches(&self, Sight { world, viewer, .. }: Sight, block: &Block) -> bool {
        let is_here = |id| id == viewer.world || id == WorldId::ALL;
        !block.news.is_retired
            && match block.home {
                Home::Wide(id) => is_here(id),
                Home::Cell(id, cell) => is_here(id) && self.eyes.reaches(cell, &world.grid),
                Home::Apart | Home::Following(_) => false,
            }
    }

    fn open(&mut self, sight: Sight, number: u32) -> u32 {
        if let Some(view) = self.views.of_block(number) {
            return view;
        }
        let (view, block) = (self.views.open(number), &sight.world.blocks[number]);
        self.survey(sight, view);
        (block.tied & block.live).into_iter().for_each(|lane| self.apply_rule(sight, view, lane));
        view
    }

    /// Tests every lane of a view afresh.
    fn survey(&mut self, sight: Sight, view: u32) {
        let block = &sight.world.blocks[self.views.heads[view as usize].block];
        let is_watched = self.watches(sight, block);
        let near = &mut self.views.masks[view as usize].near;
        *near = match block.home {
            Home::Cell(..) if is_watched => self.eyes.near(block, block.live, *near),
            _ => LaneMask::NONE,
        };
        self.views.heads[view as usize].is_watched = is_watched;
        self.views.stale.insert(view);
    }

    /// Opens the views that the player's world and viewpoints call for.
    #[inline]
    pub(super) fn look_around(&mut self, sight: Sight) {
        let Sight { world, viewer, .. } = sight;
        let has_strayed = self.eyes.follow(&viewer.viewpoints, &world.grid, world.precision());
        let is_new = self.world.replace(viewer.world) != Some(viewer.world)
            || world.blocks.founded.len() > MAX_FOUNDED;
        if has_strayed || is_new {
            for view in 0..self.views.heads.len() as u32 {
                let block = self.views.heads[view as usize].block;
                if block != Head::CLOSED
                    && (is_new || matches!(world.blocks[block].home, Home::Cell(..)))
                {
                    self.survey(sight, view);
                }
            }
            self.open_cells(sight);
        }
        if is_new {
            for id in [viewer.world, WorldId::ALL] {
                self.open_watched(sight, world.blocks.at_home(Home::Wide(id)).iter().copied());
            }
        } else {
            self.open_watched(sight, world.blocks.founded.iter().copied());
        }
    }

    fn open_watched(&mut self, sight: Sight, blocks: impl Iterator<Item = u32>) {
        for block in blocks {
            if self.watches(sight, &sight.world.blocks[block]) {
                self.open(sight, block);
            }
        }
    }

    fn open_cells(&mut self, sight: Sight) {
        let (blocks, grid) = (&sight.world.blocks, &sight.world.grid);
        let extents: smallvec::SmallVec<[_; 2]> = self.eyes.extents(grid).collect();
        for [low, high] in extents {
            let span = |axis: usize| high[axis].abs_diff(low[axis]) + 1;
            if span(0).saturating_mul(span(1)) > u64::from(blocks.count()) {
                let is_cell = |block: &u32| matches!(blocks[*block].home, Home::Cell(..));
                return self.open_watched(sight, (0..blocks.count()).filter(is_cell));
            }
            for cell in (low[1]..=high[1]).flat_map(|y| (low[0]..=high[0]).map(move |x| [x, y])) {
                if self.eyes.reaches(cell, grid) {
                    let homes = [sight.viewer.world, WorldId::ALL]
                        .map(|id| blocks.at_home(Home::Cell(id, cell)));
                    self.open_watched(sight, homes.into_iter().flatten().copied());
                }
            }
        }
    }

    /// Looks at an object's owner, groups and overrides again.
    pub(super) fn apply_ties(&mut self, sight: Sight, slot: u32) {
        let world = sight.world;
        for address in world
            .store
            .find_kept(world.store.id_at(slot))
            .into_iter()
            .flat_map(|_| world.store.addresses(slot))
        {
            if let Some(view) = self.views.of_block(address.block()) {
                self.apply_rule(sight, view, address.lane());
            } else if address != Address::NOWHERE
                && !matches!(world.blocks[address.block()].home, Home::Following(_))
                && world.rule(sight.viewer, slot).is_shown
            {
                self.open(sight, address.block());
            }
        }
    }

    fn apply_rule(&mut self, Sight { world, viewer, .. }: Sight, view: u32, lane: usize) {
        let (head, masks) = (self.views.heads[view as usize], &mut self.views.masks[view as usize]);
        let (block, mask) = (&world.blocks[head.block], LaneMask::only(lane));
        let rule = world.rule(viewer, block.slots[lane]);
        if !matches!(block.home, Home::Following(_)) {
            masks.shown.set(lane, rule.is_shown);
            masks.spotted.set(lane, rule.is_spotted);
            masks.hidden.set(lane, rule.mark.visibility == Visibility::Hidden);
        }
        let (standing, was_authored) = (masks.standing(lane), masks.authored.has(lane));
        let is_authored = rule.mark.is_author
            && world.store.layout().table(block.occupants[lane].table).def.client_writable;
        masks.owned.set(lane, rule.standing.is_owner());
        masks.member.set(lane, rule.standing.gets(crate::schema::Audience::Group));
        masks.authored.set(lane, is_authored);
        masks.weighted.set(lane, rule.mark.importance != 0);
        self.views.stale.insert(view);
        if was_authored && !is_authored {
            self.views.make_due(view, mask);
        }
        if standing != rule.standing && head.scope.has(lane) {
            self.has_lost_access = true;
            if block.restricted.has(lane)
                || block.leading.has(lane) && standing.is_owner() != rule.standing.is_owner()
            {
                self.renew(world, view, mask);
            }
        }
    }

    #[inline]
    pub(super) fn settle_scope(&mut self, sight: Sight) {
        let world = sight.world;
        let mut exits = std::mem::take(&mut self.exits);
        let moved_on = |exits: &Exits, head: Head| {
            departures(world, head, exits.lanes & !world.blocks[head.block].news.refilled)
        };
        for exits in &exits {
            for departure in moved_on(exits, self.views.heads[exits.view as usize]) {
                if departure.has_hopped {
                    self.carry_over(world, departure, exits.near.has(departure.address.lane()));
                }
            }
        }
        self.rescope_stale(sight);
        exits.drain(..).for_each(|exits| self.follow_exits(sight, &exits));
        self.exits = exits;
        if let Some(distance) = world.grid.slow_distance {
            let turn = (world.store.tick.0 % world.distance_ticks()) as usize;
            (turn..self.views.heads.len())
                .step_by(world.distance_ticks() as usize)
                .for_each(|view| self.level(sight, view as u32, distance));
        }
    }

    /// Moves what is known of each unit that left its lane to its new one, or ends its stay.
    #[inline]
    fn follow_exits(&mut self, sight: Sight, exits: &Exits) {
        let (world, head) = (sight.world, self.views.heads[exits.view as usize]);
        // With nothing kept by object, a lane that the slot's next object has taken needs no look.
        let is_plain =
            self.readiness.is_empty() && self.transfers.is_empty() && self.superseded.is_empty();
        let replaced = match is_plain {
            true => exits.lanes & world.blocks[head.block].news.refilled & head.scope & !exits.due,
            false => LaneMask::NONE,
        };
        if (replaced & exits.exposed).any() {
            let (lanes, awaited) = (replaced & exits.exposed, replaced & exits.unproven());
            self.successors.push(Successors { view: exits.view, lanes, awaited });
        }
        for departure in departures(world, head, exits.lanes & !replaced) {
            let lane = departure.address.lane();
            let successor = self.views.in_scope(departure.successor);
            let hop = successor.filter(|_| departure.has_hopped);
            if exits.due.has(lane) {
                let from = Address::new(exits.view, lane);
                self.views.hops.push((from, hop.unwrap_or(Address::NOWHERE)));
            }
            if let Some(at) = hop {
                let masks = &mut self.views.masks[at.block() as usize];
                masks.exposed.set(at.lane(), exits.exposed.has(lane));
                masks.created.set(at.lane(), exits.created.has(lane));
                masks.filled.set(at.lane(), exits.filled.has(lane));
                masks.awaited.set(at.lane(), exits.awaited.has(lane));
                continue;
            }
            if departure.unit == 0 {
                self.end_stay(sight.holds, departure.object);
            }
            let is_awaited = exits.unproven().has(lane);
            match successor {
                _ if !exits.exposed.has(lane) => {}
                Some(at) => {
                    let awaited = if is_awaited { at.mask() } else { LaneMask::NONE };
                    self.successors.push(Successors { view: at.block(), lanes: at.mask(), awaited })
                }
                None => {
                    self.removes.add(departure.object, sight.exit());
                    if is_awaited {
                        self.removes.await_slot(departure.object.slot());
                    }
                }
            }
        }
    }

    /// An object that crosses into another block stays near while it is within the hysteresis.
    fn carry_over(&mut self, world: &World, departure: &Departure, was_near: bool) {
        let (to, block) = (departure.successor, &world.blocks[departure.successor.block()]);
        if block.followed.has(to.lane()) {
            self.families.push(departure.object.slot());
        }
        if let Some(view) = self
            .views
            .of_block(to.block())
            .filter(|&view| was_near && self.views.heads[view as usize].is_watched)
        {
            self.views.masks[view as usize].near |= self.eyes.near(block, to.mask(), to.mask());
            self.views.stale.insert(view);
        }
    }

    #[inline]
    fn rescope_stale(&mut self, sight: Sight) {
        loop {
            let mut cursor = 0;
            while let Some(view) = self.views.stale.pop(&mut cursor) {
                self.rescope(sight, view);
            }
            if self.families.is_empty() {
                return;
            }
            while let Some(slot) = self.families.pop() {
                self.lead(sight, slot);
            }
        }
    }

    /// Has an object's other units and its sub-objects follow it.
    fn lead(&mut self, sight: Sight, slot: u32) {
        let store = &sight.world.store;
        let is_in = self.views.in_scope(store.address(slot)).is_some();
        let children = sight.world.children(slot).iter().map(|child| store.address(child.slot()));
        for address in store
            .addresses(slot)
            .skip(1)
            .chain(children)
            .filter(|&address| address != Address::NOWHERE)
        {
            let view = if is_in {
                Some(self.open(sight, address.block()))
            } else {
                self.views.of_block(address.block())
            };
            if let Some(view) = view {
                self.views.masks[view as usize].shown.set(address.lane(), is_in);
                self.views.stale.insert(view);
            }
        }
    }

    fn rescope(&mut self, sight: Sight, view: u32) {
        let Sight { world, holds, .. } = sight;
        let (head, masks) =
            (&mut self.views.heads[view as usize], &self.views.masks[view as usize]);
        if head.block == Head::CLOSED {
            return;
        }
        let block = &world.blocks[head.block];
        head.is_watched &= !block.news.is_retired;
        let by_place = match block.home {
            Home::Wide(_) if head.is_watched => block.public,
            _ => masks.near & (block.public | masks.spotted),
        };
        let by_rules = block.live & (by_place | masks.shown) & !masks.hidden;
        let scope = by_rules
            & !(by_rules & block.lingering).filter(|lane| !holds.contains_key(&block.slots[lane]));
        let (entered, left) = (scope & !head.scope, head.scope & !scope);
        head.scope |= scope;
        head.is_fussy = (scope & (block.large | block.named | masks.owned | masks.member)).any();
        head.filters_changes = (masks.authored | masks.far[0]).any();
        if scope.is_empty() && !head.is_watched {
            self.closing.push(view);
        }
        self.families
            .extend(((entered | left) & block.followed).into_iter().map(|lane| block.slots[lane]));
        let object_in = |lane: usize| world.store.id_at(block.slots[lane]);
        if left.any() {
            let exposed = left & masks.exposed;
            exposed.into_iter().for_each(|lane| self.removes.add(object_in(lane), sight.exit()));
            let unproven = exposed & masks.awaited & !self.views.created(view);
            unproven.into_iter().for_each(|lane| self.removes.await_slot(block.slots[lane]));
            self.leave(view, left);
            (left & block.leading).into_iter().for_each(|at| self.end_stay(holds, object_in(at)));
        }
        if entered.any() {
            self.reset(view, entered, world.store.tick);
            for lane in entered & block.leading & block.tied {
                if world.origin(block.slots[lane]).is_some_and(Origin::may_wait) {
                    self.report_of(object_in(lane), world.store.tick);
                }
            }
            if !self.removes.is_empty() {
                self.views.masks[view as usize].exposed |=
                    (entered & block.leading).filter(|lane| self.removes.spare(object_in(lane)));
            }
        }
    }

    #[inline]
    fn end_stay(&mut self, holds: &Holds, object: ObjectId) {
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
    pub(super) fn leave(&mut self, view: u32, lanes: LaneMask) {
        self.has_lost_access |= lanes.any();
        self.forget(view, lanes);
        let (head, masks) =
            (&mut self.views.heads[view as usize], &mut self.views.masks[view as usize]);
        let Masks { urgent, exposed, created, filled, awaited, .. } = masks;
        [&mut head.scope, &mut head.due, urgent, exposed, created, filled, awaited]
            .into_iter()
            .for_each(|mask| *mask &= !lanes);
    }

    /// Sorts a view's lanes by how much their distance slows them.
    fn level(&mut self, Sight { world, viewer, .. }: Sight, view: u32, distance: f64) {
        let (head, masks) =
            (&mut self.views.heads[view as usize], &mut self.views.masks[view as usize]);
        if head.scope.is_empty() {
            return;
        }
        let block = &world.blocks[head.block];
        let [a, b, c, placed] = Eyes::bands(
            &viewer.viewpoints,
            &world.grid,
            block,
            [distance, 2.0 * distance, 4.0 * distance, f64::INFINITY],
        );
        masks.far = [a, b, c].map(|within| placed & !within & !masks.owned);
        head.filters_changes = (masks.authored | masks.far[0]).any();
    }

    /// Has the scope of a lingering object worked out again at the next update.
    pub fn release(&mut self, world: &World, slot: u32) {
        let views =
            world.store.addresses(slot).filter_map(|address| self.views.of_block(address.block()));
        views
            .collect::<smallvec::SmallVec<[_; 4]>>()
            .into_iter()
            .for_each(|view| self.views.stale.insert(view));
    }
}

/// The departures from some of the vacated lanes of a view.
pub(super) fn departures(
    world: &World,
    head: Head,
    lanes: LaneMask,
) -> impl Iterator<Item = &Departure> {
    let news = &world.blocks[head.block].news;
    let rank = |lane| (news.vacated & LaneMask::below(lane)).count() as usize;
    lanes.into_iter().map(move |lane| &world.blocks.departures[news.first_departure + rank(lane)])
}
