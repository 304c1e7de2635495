//! Decides where units go: to an active block when they change, to a resting one when they have
//! stopped, and to another region when they have left their own.
//!
//! It only reads the world, so any thread can plan any move.

use super::relations::Relevance;
use super::store::{LAST_CHANGE, Life, STAMPS, Unit};
use super::{Arrival, BlockKey, BlockLane, Departure, Occupant, Region, ShardId, Traits, World};
use crate::ids::{LaneMask, ObjectId, Slot, Tick};
use crate::schema::{AudienceBits, UnitLayout};

/// How many requests ahead each stage of prefetching is.
const LOOKAHEAD: usize = 4;

/// A unit, or an object, that may need a lane.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Spawn(ObjectId),
    /// Its state before the change is in this log of the store, from this word on.
    Wake {
        lane: BlockLane,
        log: ShardId,
        saved_at: u32,
    },
    Review(BlockLane),
}

impl Request {
    fn lane(self) -> Option<BlockLane> {
        match self {
            Self::Spawn(_) => None,
            Self::Wake { lane, .. } | Self::Review(lane) => Some(lane),
        }
    }
}

/// What the seal's serial stretches need to know of a move.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub slot: Slot,
    pub row: u32,
    pub table: u16,
    pub from: BlockLane,
    /// `None` if any active shard will do.
    pub to: Option<ShardId>,
    /// Where its words start in [`Moves::words`].
    words_at: u32,
    pub traits: Traits<bool>,
}

struct Move {
    departure: Departure,
    key: BlockKey,
    position: Option<[f64; 2]>,
    occupant: Occupant,
    preferred: BlockLane,
    wakes: bool,
}

/// What all of a tick's moves are planned by.
#[derive(Clone, Copy)]
pub(super) struct Planning {
    pub millis: u32,
    /// A unit rests once it has not changed for this many ticks.
    pub idle_ticks: u32,
    /// A new unit that has a velocity starts in an active block.
    pub starts_movers: bool,
}

/// The moves of one batch of requests.
#[derive(Default)]
pub(super) struct Moves {
    routes: Vec<Route>,
    moves: Vec<Move>,
    /// For each move from or to an active block: the unit's state, and if it wakes, that before.
    words: Vec<u32>,
}

impl Moves {
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn key(&self, index: usize) -> BlockKey {
        self.moves[index].key
    }

    pub fn departure(&self, index: usize) -> Departure {
        self.moves[index].departure
    }

    #[inline]
    pub fn state(&self, index: usize, unit: &UnitLayout) -> &[u32] {
        &self.words[self.routes[index].words_at as usize..][..unit.state_words()]
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        crate::cache::prefetch_lines(&self.moves[index..=index]);
        crate::cache::prefetch(&self.moves[index].wakes);
        self.prefetch_route(index);
    }

    #[inline]
    pub fn prefetch_route(&self, index: usize) {
        crate::cache::prefetch(&self.routes[index]);
    }

    #[inline]
    pub fn prefetch_words(&self, index: usize) {
        let words = &self.words[self.routes[index].words_at as usize..];
        crate::cache::prefetch_lines(&words[..words.len().min(32)]);
    }

    #[inline]
    pub fn arrival(&self, index: usize, unit: &UnitLayout, is_active: bool) -> Arrival<'_> {
        let (route, &Move { key, position, occupant, preferred, wakes, .. }) =
            (self.routes[index], &self.moves[index]);
        let (mut state, mut before) = (&[][..], &[][..]);
        if is_active {
            state = self.state(index, unit);
            let last_tick = route.words_at as usize + if wakes { state.len() } else { 0 };
            before = &self.words[last_tick..][unit.values_at()..state.len()];
        }
        Arrival { key, position, occupant, traits: route.traits, preferred, state, before, wakes }
    }

    /// Gives back the memory of a burst.
    pub fn trim(&mut self, kept: usize) {
        self.clear();
        self.routes.shrink_to(kept);
        self.moves.shrink_to(kept);
        self.words.shrink_to(32 * kept);
    }

    fn clear(&mut self) {
        self.routes.clear();
        self.moves.clear();
        self.words.clear();
    }

    /// Replaces the moves with those that the requests call for.
    pub fn plan(&mut self, world: &World, planning: Planning, requests: &[Request]) {
        self.clear();
        for index in 0..requests.len() + 3 * LOOKAHEAD {
            let behind =
                |stages: usize| requests.get(index.wrapping_sub(stages * LOOKAHEAD)).copied();
            prefetch_request(world, [behind(0), behind(1), behind(2)]);
            match behind(3) {
                None => {}
                Some(Request::Spawn(object)) => self.plan_spawn(world, planning, object),
                Some(Request::Review(lane)) => self.plan_hop(world, planning, lane, None),
                Some(Request::Wake { lane, log, saved_at }) => {
                    let saved = &world.store.log(log).saved[saved_at as usize..];
                    self.plan_hop(world, planning, lane, Some(saved));
                }
            }
        }
    }

    fn plan_spawn(&mut self, world: &World, planning: Planning, object: ObjectId) {
        if world.store.find_kept(object).is_none_or(|entry| entry.life == Life::Deferred) {
            return;
        }
        for table in world.store.tables_of(object.slot()) {
            let (unit, words_at) = (world.store.unit(object.slot(), table), self.words.len());
            let is_active = planning.starts_movers && has_velocity(unit);
            if is_active {
                unit.copy_state(&mut self.words);
                let layout = unit.layout;
                let smooth =
                    layout.nodes_in(layout.smooth_nodes).filter(|_| !world.store.is_mirror());
                for clock in smooth.filter_map(|node| Some(node.start + node.smoothing?.clock)) {
                    let word = self.words.get_mut(words_at + layout.values_at() + clock);
                    word.into_iter().for_each(|word| *word = planning.millis);
                }
            }
            let (lane, unit) = (BlockLane::NOWHERE, unit.layout.index);
            let departure = Departure { lane, object, unit, has_hopped: false, last_changes: None };
            self.push(
                world,
                (departure, table),
                Destination::of(world, object.slot(), unit),
                (is_active, false),
                words_at,
            );
        }
    }

    /// `saved` starts with the unit's state before this tick, if it wakes.
    fn plan_hop(
        &mut self,
        world: &World,
        planning: Planning,
        from: BlockLane,
        saved: Option<&[u32]>,
    ) {
        let (store, block) = (&world.store, &world.store.shards()[from.block()]);
        let Occupant { slot, table, .. } = block.occupants[from.lane()];
        let (object, layout, now) = (store.id_at(slot), store.layout().table(table), store.tick());
        if store.slot(slot).type_index != layout.type_index
            || store.lane(slot, layout.index) != from
        {
            // It was despawned.
            return;
        }
        let unit = store.unit(slot, table);
        let idle = now.since(unit.last_change(now));
        let is_active = match from.is_active() {
            true => idle < planning.idle_ticks.into() || block.is_holding(from.lane()),
            false => idle == 0 && !layout.is_large,
        };
        let place = Destination::of(world, slot, layout.index);
        let wakes_by_itself = is_active && !from.is_active() && saved.is_none();
        if wakes_by_itself || is_active == from.is_active() && place.fits(world, block.key) {
            return;
        }
        let words_at = self.words.len();
        if is_active || from.is_active() {
            unit.copy_state(&mut self.words);
        }
        let before = saved.map(|saved| &saved[..layout.state_words()]);
        let last_changes = match before {
            Some(before) => Some(last_changes(layout, now, |at| before[at])),
            None if idle == 0 || layout.is_large => None,
            None => Some(last_changes(layout, now, |at| unit.state_word(at))),
        };
        self.words.extend_from_slice(before.unwrap_or_default());
        let departure =
            Departure { lane: from, object, unit: layout.index, has_hopped: true, last_changes };
        self.push(world, (departure, table), place, (is_active, saved.is_some()), words_at);
    }

    #[inline]
    fn push(
        &mut self,
        world: &World,
        (departure, table): (Departure, u16),
        Destination { key, position }: Destination,
        (is_active, wakes): (bool, bool),
        words_at: usize,
    ) {
        let (slot, from) = (departure.object.slot(), departure.lane);
        let (occupant, traits) = world.describe(slot, table);
        let to = (!is_active || key.region().is_some()).then(|| key.shard(is_active));
        let is_first = traits.leading && !from.is_somewhere();
        let preferred = if is_first { world.settings(slot).last_lane } else { BlockLane::NOWHERE };
        let row = world.store.slot(slot).row;
        self.routes.push(Route { slot, row, table, from, to, words_at: words_at as u32, traits });
        self.moves.push(Move { departure, key, position, occupant, preferred, wakes });
    }
}

/// Where a unit belongs. The key has one cell, if it has a region.
struct Destination {
    key: BlockKey,
    position: Option<[f64; 2]>,
}

impl Destination {
    #[inline]
    fn of(world: &World, slot: Slot, unit: u8) -> Self {
        let (top, settings) = (world.top_level(slot), world.settings(slot));
        let position = world.store.position(top);
        let region = || position.map(|position| Region::around(world.grid.cell_of(position), 0));
        let key = match settings.relevance {
            _ if unit > 0 || top != slot => {
                BlockKey::Following(region().unwrap_or(Region::around([0; 2], 0)))
            }
            Relevance::Near | Relevance::Listed if let Some(region) = region() => {
                BlockKey::Near(settings.world, region)
            }
            Relevance::Always | Relevance::Near => BlockKey::Wide(settings.world),
            Relevance::Listed | Relevance::Owner => BlockKey::Apart,
        };
        Self { key, position }
    }

    /// Whether the unit can stay in a block of this key.
    fn fits(&self, world: &World, present: BlockKey) -> bool {
        match (self.key, present, self.position) {
            (BlockKey::Near(own, _), BlockKey::Near(other, region), Some(position)) => {
                own == other && world.grid.gap_squared(region, position) == 0.0
            }
            (BlockKey::Following(_), BlockKey::Following(_), _) => true,
            _ => self.key == present,
        }
    }
}

impl World {
    /// The key of the blocks that an object's leading unit would go to now.
    pub fn destination(&self, slot: Slot) -> BlockKey {
        Destination::of(self, slot, 0).key
    }
}

fn has_velocity(unit: Unit) -> bool {
    let mut updated = unit.layout.nodes[..unit.layout.updated_nodes].iter();
    let is_moving = |node: &crate::schema::NodeLayout| {
        node.velocity.is_some_and(|field| node.reals(field, &unit.words(node.words())) != [0.0; 4])
    };
    !unit.layout.is_large && updated.any(is_moving)
}

/// By audience bits: the stamp of the last change to a node that they get. `word` reads a sealed state.
#[inline]
fn last_changes(
    unit: &UnitLayout,
    now: Tick,
    word: impl Fn(usize) -> u32,
) -> [u32; AudienceBits::COUNT] {
    if !unit.is_restricted {
        return [word(LAST_CHANGE); _];
    }
    unit.updated.map(|nodes| {
        let changes = LaneMask(nodes).into_iter().map(|bit| now.widen(word(STAMPS + bit)));
        changes.max().unwrap_or(now.back(u32::MAX.into())).stamp()
    })
}

/// Prefetches in three stages, as a lane names a slot, and a slot names a row.
#[inline]
fn prefetch_request(world: &World, [far, middle, near]: [Option<Request>; 3]) {
    let (store, shards) = (&world.store, world.store.shards());
    let slot_of = |request: Request| match request {
        Request::Spawn(object) => object.slot(),
        Request::Wake { lane, .. } | Request::Review(lane) => {
            shards[lane.block()].slot(lane.lane())
        }
    };
    far.and_then(Request::lane)
        .into_iter()
        .for_each(|at| shards[at.block()].prefetch_lane(at.lane()));
    if let Some(request) = middle {
        store.prefetch_slot(slot_of(request));
        crate::cache::prefetch(world.settings(slot_of(request)));
        match request {
            Request::Wake { log, saved_at, .. } => {
                crate::cache::prefetch_span(&store.log(log).saved, saved_at as usize, 16)
            }
            Request::Review(at) => shards[at.block()].prefetch_chunk(at.lane()),
            Request::Spawn(_) => {}
        }
    }
    if let Some(slot) = near.map(slot_of) {
        store.units(slot).take(1).for_each(Unit::prefetch);
    }
}
