//! Ends the writing of a tick: plans the moves, has each shard make its own, and notes the new lanes.

use arrayvec::ArrayVec;
use fearless_simd::Level;
use rustc_hash::FxHashMap;

use super::moves::{Moves, Planning, Request, Route};
use super::{
    BlockKey, BlockLane, DeltaSource, SHARDS, SHARDS_PER_KIND, Shard, ShardContext, ShardId,
    ShardSet, Shards, World,
};
use crate::cache::{prefetch_ends, prefetch_lines_of, with_lead};
use crate::ids::Slot;
use crate::server::batch::{Batches, Cost, Outputs, Team};
use crate::wire::Codebook;

/// Planning a move, and making it.
const PLAN_COST: Cost = Cost(200);
const MOVE_COST: Cost = Cost(150);
/// A burst of requests is served in rounds of this many, which bounds the memory of its plans.
const ROUND: usize = 1 << 13;
/// With more spawns than this in a tick, the game is loading a map, where a velocity promises little.
const MAX_STARTED_MOVERS: usize = 4096;
/// The active lanes of a key without a region fill one shard after the other, this many at a time.
const SPREAD_LANES: u32 = 256;
/// A shard takes more of them once it has room for this many, so that one tick's stay together.
const MIN_SPREAD_ROOM: u32 = 16;
const LOOKAHEAD: usize = 4;

/// What a seal needs besides the world.
#[derive(Clone, Copy)]
pub(crate) struct Sealing<'a> {
    pub team: Team,
    pub simd: Level,
    pub codebook: &'a Codebook,
    /// The time of the tick.
    pub millis: u64,
    /// Batches are of equal count, and not of equal cost.
    pub ignores_cost: bool,
}

/// One move among those of a round.
#[derive(Clone, Copy)]
struct MoveId {
    batch: u16,
    index: u32,
}

/// The ordered queue of the moves that touch one shard.
#[derive(Default)]
struct Queue {
    departures: Vec<MoveId>,
    arrivals: Vec<MoveId>,
    /// The lane that each arrival took.
    lanes: Vec<BlockLane>,
}

/// The shard that a key without a region is filling.
#[derive(Default)]
struct Spread {
    /// Counts the shards that were tried.
    turn: usize,
    room: u32,
}

/// The buffers of a seal, kept from tick to tick.
#[derive(Default)]
pub(crate) struct Sealer {
    requests: Vec<Request>,
    relayed: Vec<BlockLane>,
    batches: Batches,
    /// By batch, and how many of them this round has filled.
    plans: Vec<Moves>,
    plan_count: usize,
    /// By shard.
    queues: Vec<Queue>,
    queued: ShardSet,
    spreads: FxHashMap<BlockKey, Spread>,
    starts_movers: bool,
}

impl Sealer {
    /// The serial start of a seal. Returns about what the rest will take.
    pub fn begin(&mut self, world: &mut World) -> Cost {
        world.precision = world.viewers.precision();
        world.store.track_positions(world.precision as f32);
        world.note_changes();
        world.store.take_changes(&mut self.relayed);
        world.store.shards_mut().take_relayed(&mut self.relayed);
        // Only active lanes are tracked again when the tolerance narrows, so a position that the
        // leading lane has from another unit must be exact before that unit rests.
        self.relayed.extend(world.shards().leaving().filter(|at| {
            let traits = &world.block(at.block()).traits;
            (traits.locating & !traits.leading).has(at.lane())
        }));
        self.relayed.drain(..).for_each(|at| world.relay(at, 0));
        for (log, entries) in world.store.logs() {
            let wakes = entries.wakes.iter();
            self.requests.extend(wakes.map(|wake| Request::Wake {
                lane: wake.lane,
                log,
                saved_at: wake.saved_at,
            }));
        }
        self.requests.extend(world.store.shards().leaving().map(Request::Review));
        if world.store.is_mirror() {
            // An id can come twice, if it has left and come back.
            world.unplaced.sort_unstable();
            world.unplaced.dedup();
        }
        self.starts_movers = world.unplaced.len() <= MAX_STARTED_MOVERS;
        self.requests.extend(world.unplaced.drain(..).map(Request::Spawn));
        world.unplaced.shrink_to(ROUND);
        (PLAN_COST + MOVE_COST * 2) * self.requests.len() + world.store.shards().seal_cost()
    }

    /// Gives every unit its lane, saves the history, and encodes the deltas that players will want.
    pub fn finish(&mut self, world: &mut World, sealing: Sealing) {
        let mut requests = std::mem::take(&mut self.requests);
        let mut rounds = requests.chunks(ROUND);
        let last = rounds.next_back().unwrap_or_default();
        rounds.for_each(|round| self.run_round(world, sealing, round, false));
        self.run_round(world, sealing, last, true);
        world.store.clear_logs();
        world.store.shards_mut().publish();
        if requests.capacity() > ROUND && requests.len() < ROUND / 4 {
            self.plans.iter_mut().for_each(|moves| moves.trim(ROUND / 32));
            self.queues.clear();
            requests = Vec::new();
        }
        requests.clear();
        self.requests = requests;
    }

    fn run_round(
        &mut self,
        world: &mut World,
        sealing: Sealing,
        requests: &[Request],
        is_last: bool,
    ) {
        self.plan(world, sealing, requests);
        self.enqueue(world.store.shards());
        self.visit_shards(world, sealing, is_last);
        self.commit(world, sealing.millis as u32);
    }

    fn plan(&mut self, world: &World, Sealing { team, millis, .. }: Sealing, requests: &[Request]) {
        let (millis, idle_ticks) = (millis as u32, world.idle_ticks);
        let planning = Planning { millis, idle_ticks, starts_movers: self.starts_movers };
        self.batches.plan_evenly(team.batch_count(PLAN_COST * requests.len()), requests.len());
        self.plan_count = self.batches.count();
        let items = (requests, Outputs::new(&mut self.plans, &self.batches));
        team.for_each(&self.batches, items, |(requests, moves)| {
            moves.plan(world, planning, requests)
        });
    }

    /// Tells each shard which moves leave it and which come to it.
    fn enqueue(&mut self, shards: &Shards) {
        self.queues.resize_with(SHARDS, Queue::default);
        self.spreads.clear();
        for (batch, moves) in (0..).zip(&self.plans[..self.plan_count]) {
            for (index, route) in (0..).zip(moves.routes()) {
                let to = route.to.unwrap_or_else(|| {
                    let key = moves.key(index as usize);
                    self.spreads.entry(key).or_default().next_shard(shards, key)
                });
                self.queued.insert(to);
                self.queues[to.index()].arrivals.push(MoveId { batch, index });
                if route.from.is_somewhere() {
                    let from = route.from.block().shard();
                    self.queued.insert(from);
                    self.queues[from.index()].departures.push(MoveId { batch, index });
                }
            }
        }
    }

    /// The pass by shard. Only the last round seals.
    fn visit_shards(&mut self, world: &mut World, sealing: Sealing, is_last: bool) {
        let Sealing { team, simd, codebook, millis, ignores_cost } = sealing;
        let (idle_ticks, (shards, context)) = (world.idle_ticks, world.store.shards_in_context());
        let source = DeltaSource {
            layout: context.layout,
            codebook,
            ring: context.ring,
            now: context.now,
            millis,
        };
        let visited = if is_last { self.queued.union(shards.busy()) } else { self.queued };
        let queues = self.queues.iter_mut().enumerate();
        let queues = queues.filter(|&(at, _)| visited.has(ShardId::from_index(at)));
        let mut items: ArrayVec<_, SHARDS> =
            shards.lend(visited).into_iter().zip(queues.map(|(_, queue)| queue)).collect();
        let cost = |(shard, queue): &(&mut Shard, &mut Queue)| {
            shard.seal_cost() + MOVE_COST * (queue.departures.len() + queue.arrivals.len())
        };
        let count = team.batch_count(items.iter().map(cost).sum());
        self.batches
            .plan(count, items.iter().map(|item| if ignores_cost { Cost(1) } else { cost(item) }));
        team.for_each(&self.batches, &mut items[..], |items| {
            for index in 0..items.len() {
                if let Some((next, queue)) = items.get(index + 1) {
                    prefetch_lines_of(&**next);
                    queue.prefetch(&self.plans);
                }
                let (shard, queue) = &mut items[index];
                queue.depart(shard, &self.plans);
                if is_last {
                    shard.bury();
                }
                queue.arrive(shard, &context, &self.plans);
                if is_last {
                    shard.seal(&context, source, (simd, idle_ticks));
                }
            }
        });
    }

    /// Tells the store where the units are now.
    fn commit(&mut self, world: &mut World, millis: u32) {
        let (plans, queued) = (&self.plans, std::mem::take(&mut self.queued));
        queued.iter().for_each(|id| prefetch_ends(&self.queues[id.index()].lanes));
        let lanes = queued.iter().flat_map(|id| {
            let Queue { arrivals, lanes, .. } = &self.queues[id.index()];
            arrivals.iter().map(|id| id.among(plans)).zip(lanes.iter().copied())
        });
        let (mut far, mut near) = (lanes.clone(), lanes.clone());
        let mut look_ahead = |world: &World, reaches_near: bool| {
            if let Some(((moves, index), _)) = far.next() {
                moves.prefetch_route(index);
            }
            if let Some(((moves, index), at)) = reaches_near.then(|| near.next()).flatten() {
                let Route { slot, table, row, from, .. } = moves.routes()[index];
                world.store.prefetch_slot(slot);
                if from.is_active() && !at.is_active() {
                    world.store.prefetch_row(table, row);
                    moves.prefetch_words(index);
                }
            }
        };
        (0..6 * LOOKAHEAD).for_each(|step| look_ahead(world, step >= 3 * LOOKAHEAD));
        let (schema, mut led) = (world.store.schema().clone(), std::mem::take(&mut self.relayed));
        for ((moves, index), at) in lanes {
            look_ahead(world, true);
            let Route { slot, table, row, from, traits, .. } = moves.routes()[index];
            world.store.set_lane(slot, table, at);
            world.note(|log| {
                log.placed.extend(traits.leading.then_some(slot));
                log.woken.extend(
                    (at.is_active() && from.is_somewhere() && !from.is_active())
                        .then_some((table, slot)),
                );
            });
            if !from.is_somewhere() && !world.store.is_mirror() {
                world.store.start_clocks((table, row), millis);
            } else if from.is_active() && !at.is_active() {
                world.store.restore((table, row), moves.state(index, schema.layout().table(table)));
            }
            world.store.shards_mut().note_traits(traits);
            if traits.related {
                world.mark_stale(slot, Some(at));
            }
            led.extend((traits.followed && from.is_somewhere()).then_some(at));
        }
        for id in queued.iter() {
            let Queue { arrivals, lanes, .. } = &mut self.queues[id.index()];
            arrivals.clear();
            lanes.clear();
        }
        led.drain(..).for_each(|at| world.relay(at, 1));
        self.relayed = led;
    }
}

impl Spread {
    fn next_shard(&mut self, shards: &Shards, key: BlockKey) -> ShardId {
        let shard = |turn: usize| ShardId::new(key.shard(true).index() + turn - 1, true);
        while self.room == 0 {
            let laps = (self.turn / SHARDS_PER_KIND) as u32;
            self.turn += 1;
            // What earlier laps have given out is not in the population yet.
            let taken = shards.population(shard(self.turn), key).max(laps * SPREAD_LANES);
            let room = ((laps + 1) * SPREAD_LANES).saturating_sub(taken);
            self.room = if room >= MIN_SPREAD_ROOM { room } else { 0 };
        }
        self.room -= 1;
        shard(self.turn)
    }
}

impl MoveId {
    #[inline]
    fn among(self, plans: &[Moves]) -> (&Moves, usize) {
        (&plans[usize::from(self.batch)], self.index as usize)
    }
}

impl Queue {
    /// Prefetches the first moves, while the shard before is at work.
    fn prefetch(&self, plans: &[Moves]) {
        for id in self.departures.iter().chain(&self.arrivals).take(3 * LOOKAHEAD) {
            let (moves, index) = id.among(plans);
            moves.prefetch(index);
        }
    }

    fn depart(&mut self, shard: &mut Shard, plans: &[Moves]) {
        let prefetch = |shard: &Shard, id: MoveId| {
            let (moves, index) = id.among(plans);
            moves.prefetch(index);
            shard.prefetch_lane(moves.routes()[index].from);
        };
        with_lead((shard, 2 * LOOKAHEAD), &self.departures, prefetch, |shard, id| {
            let (moves, index) = id.among(plans);
            shard.depart(moves.departure(index));
        });
        self.departures.clear();
    }

    fn arrive(&mut self, shard: &mut Shard, context: &ShardContext, plans: &[Moves]) {
        let is_active = shard.id().is_active();
        let prefetch = |shard: &Shard, id: MoveId| {
            let (moves, index) = id.among(plans);
            moves.prefetch(index);
            if is_active {
                moves.prefetch_words(index);
            } else if moves.routes()[index].from.is_somewhere() {
                shard.prefetch_room(moves.key(index));
            }
        };
        with_lead((shard, 2 * LOOKAHEAD), &self.arrivals, prefetch, |shard, id| {
            let (moves, index) = id.among(plans);
            let unit = context.layout.table(moves.routes()[index].table);
            self.lanes.push(shard.arrive(context, moves.arrival(index, unit, is_active)));
        });
    }
}

impl World {
    /// The slot of the lane's object, unless that was despawned.
    fn occupant(&self, at: BlockLane) -> Option<Slot> {
        let slot = self.store.shards()[at.block()].slot(at.lane());
        self.store.lanes(slot).any(|own| own == at).then_some(slot)
    }

    /// Gives the position that this lane's unit has to all the lanes of its family, from
    /// the object's unit `first` on.
    fn relay(&mut self, at: BlockLane, first: u8) {
        // A sub-object is where its parent is, whatever its own position says.
        let Some(slot) = self.occupant(at).filter(|&slot| self.parent(slot).is_none()) else {
            return;
        };
        self.store.position(slot).into_iter().for_each(|to| self.move_family(slot, first, to));
    }

    /// Moves the lanes of an object's sub-objects, and its own from its unit `first` on.
    pub(super) fn move_family(&mut self, slot: Slot, first: u8, position: [f64; 2]) {
        for member in self.family(slot) {
            for unit in
                if member == slot { first } else { 0 }..self.store.tables_of(member).len() as u8
            {
                let lane = self.store.lane(member, unit);
                if lane.is_somewhere() {
                    self.store.shards_mut().move_lane(&self.grid, lane, position);
                }
            }
        }
    }
}
