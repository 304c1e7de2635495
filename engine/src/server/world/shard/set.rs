//! All the shards, as the rest of the server sees them.

use arrayvec::ArrayVec;

use super::block::{Block, BlockEvents, Occupant, RareEvents, Traits};
use super::ids::{BlockId, BlockKey, BlockLane, SHARDS, SHARDS_PER_KIND, ShardId, ShardSet};
use super::runs::{Run, kind_of};
use super::seal::Departure;
use super::{Shard, ShardContext, rates};
use crate::cache::prefetch;
use crate::ids::{LaneMask, Tick, WorldId};
use crate::schema::{Layout, NodeLayout};
use crate::server::world::{Grid, Region};
use crate::wire::Base;

pub(crate) struct Shards {
    shards: Box<[Shard; SHARDS]>,
    /// Those that have something to do at the next seal. Only they can have events.
    busy: ShardSet,
    listed_count: usize,
    /// The blocks made in this tick that players can see by place, by the row and the column of
    /// their area, and those that they see by world.
    founded_near: Vec<([i64; 2], BlockId)>,
    founded_wide: Vec<(WorldId, BlockId)>,
    /// Whether any region has ever had objects that are in all worlds.
    has_shared_regions: bool,
    /// Whether any lane has ever been large, or named paths.
    has_indirect_lanes: bool,
    /// Scratch space.
    by_load: Vec<(u64, BlockId)>,
}

impl std::ops::Index<BlockId> for Shards {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.shard(block.shard()).blocks[block.index()]
    }
}

impl Default for Shards {
    fn default() -> Self {
        let shards: Box<[_]> = (0..SHARDS).map(ShardId::from_index).map(Shard::new).collect();
        Self {
            shards: shards.try_into().unwrap_or_else(|_| unreachable!("they were counted")),
            busy: ShardSet::default(),
            listed_count: 0,
            founded_near: Vec::new(),
            founded_wide: Vec::new(),
            has_shared_regions: false,
            has_indirect_lanes: false,
            by_load: Vec::new(),
        }
    }
}

/// What players read.
impl Shards {
    #[inline]
    fn shard(&self, id: ShardId) -> &Shard {
        &self.shards[id.index()]
    }

    /// Whether the block has events in this tick.
    #[inline]
    pub fn is_listed(&self, block: BlockId) -> bool {
        self.shard(block.shard()).listed.has(block.index())
    }

    pub fn listed(&self) -> impl Iterator<Item = BlockId> + Clone {
        self.busy.iter().flat_map(|id| self.shard(id).listed_blocks.iter().copied())
    }

    #[inline]
    pub fn listed_count(&self) -> usize {
        self.listed_count
    }

    #[inline]
    pub fn events(&self, block: BlockId) -> BlockEvents {
        if self.is_listed(block) { self[block].events } else { BlockEvents::default() }
    }

    /// The same for a block that is known to be listed.
    #[inline]
    pub fn listed_events(&self, block: BlockId) -> &BlockEvents {
        debug_assert!(self.is_listed(block));
        &self[block].events
    }

    /// The block is listed.
    #[inline]
    pub fn rare_events(&self, block: BlockId) -> RareEvents {
        if self.listed_events(block).has_rare { self[block].rare } else { RareEvents::default() }
    }

    /// The departures from some of the block's vacated lanes.
    #[inline]
    pub fn departures(&self, block: BlockId, lanes: LaneMask) -> impl Iterator<Item = &Departure> {
        let (events, all) = (&self[block].events, &self.shard(block.shard()).departures);
        let rank = |lane| (events.vacated & LaneMask::below(lane)).count() + events.first_departure;
        lanes.into_iter().map(move |lane| &all[rank(lane) as usize])
    }

    /// The place of the block's run of deltas from `base`, if its shard has encoded one.
    #[inline]
    fn run_index(&self, block: BlockId, base: Base) -> Option<usize> {
        let (encoded, bit) = (self[block].encoded, 1 << kind_of(base)?);
        let rank = (encoded.kinds & (bit - 1)).count_ones();
        (encoded.kinds & bit != 0).then_some((encoded.first_run + rank) as usize)
    }

    #[inline]
    pub fn prefetch_run(&self, block: BlockId, base: Base) {
        if let Some(index) = self.run_index(block, base) {
            self.shard(block.shard()).runs.prefetch_head(index);
        }
        prefetch(&self[block].wanted);
    }

    #[inline]
    pub fn run(&self, block: BlockId, base: Base) -> Option<Run<'_>> {
        Some(self.shard(block.shard()).runs.get(self.run_index(block, base)?))
    }

    /// Has the block's deltas of these lanes from `base` encoded ahead in the next tick, if they can be.
    #[inline]
    pub fn want(&self, block: BlockId, base: Base, lanes: LaneMask) {
        kind_of(base).into_iter().for_each(|kind| self[block].wanted.insert(kind, lanes));
    }

    /// Every block of the key.
    pub fn blocks_of(&self, key: BlockKey) -> impl Iterator<Item = BlockId> {
        let level = usize::from(key.region().map_or(0, Region::level));
        let spread = if key.region().is_some() { 1 } else { SHARDS_PER_KIND };
        let active =
            (0..spread).map(move |step| ShardId::new(key.shard(true).index() + step, true));
        let shards = active.chain([key.shard(false)]).map(|id| self.shard(id));
        let bins = shards.filter(move |shard| shard.by_level[level] > 0);
        bins.filter_map(move |shard| shard.bins.get(&key)).flat_map(|bin| bin.blocks.iter(None))
    }

    /// Every block in use.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.shards.iter().flat_map(|shard| {
            let used = shard.in_use.iter().filter(|&index| !shard.blocks[index].is_retired);
            used.map(|index| shard.id.block(index))
        })
    }

    pub fn block_count(&self) -> usize {
        self.shards.iter().flat_map(|shard| shard.by_level).sum::<u32>() as usize
    }

    /// The worlds whose regions a player in `world` can see.
    #[inline]
    pub fn worlds_seen_from(&self, world: WorldId) -> impl Iterator<Item = WorldId> + use<> {
        [world, WorldId::ALL].into_iter().take(1 + usize::from(self.has_shared_regions))
    }

    /// The blocks made in this tick for the areas from one cell to another, and perhaps a few more.
    #[inline]
    pub fn founded_between(&self, cells: [[i64; 2]; 2]) -> impl Iterator<Item = BlockId> {
        let [[left, bottom], [right, top]] = cells.map(Region::area_of);
        let mut rest = &self.founded_near[..];
        let mut from = [bottom, left];
        std::iter::from_fn(move || {
            loop {
                rest = &rest[rest.partition_point(|&(area, _)| area < from)..];
                let &([y, x], block) = rest.first().filter(|([y, _], _)| *y <= top)?;
                if (left..=right).contains(&x) {
                    rest = &rest[1..];
                    return Some(block);
                }
                from = [y + i64::from(x > right), left];
            }
        })
    }

    /// The blocks made in this tick for all players of a world.
    #[inline]
    pub fn founded_in(&self, world: WorldId) -> impl Iterator<Item = BlockId> {
        let rest = &self.founded_wide[self.founded_wide.partition_point(|&(own, _)| own < world)..];
        rest.iter().take_while(move |&&(own, _)| own == world).map(|&(_, block)| block)
    }

    pub fn founded_count(&self) -> usize {
        self.founded_near.len() + self.founded_wide.len()
    }

    pub fn has_indirect_lanes(&self) -> bool {
        self.has_indirect_lanes
    }

    /// The records that the shards have encoded in this tick.
    pub fn record_count(&self) -> usize {
        self.busy.iter().map(|id| self.shard(id).runs.record_count()).sum()
    }
}

/// What the game's calls and the seal change.
impl Shards {
    #[inline]
    pub(in crate::server::world) fn shard_mut(&mut self, id: ShardId) -> &mut Shard {
        self.busy.insert(id);
        &mut self.shards[id.index()]
    }

    /// The shards of the set, for a parallel pass.
    pub(in crate::server::world) fn lend(&mut self, set: ShardSet) -> ArrayVec<&mut Shard, SHARDS> {
        self.busy = self.busy.union(set);
        let shards = self.shards.iter_mut().enumerate();
        shards.filter(|&(at, _)| set.has(ShardId::from_index(at))).map(|(_, shard)| shard).collect()
    }

    pub(in crate::server::world) fn busy(&self) -> ShardSet {
        self.busy
    }

    pub(in crate::server::world) fn seal_cost(&self) -> crate::server::batch::Cost {
        self.busy.iter().map(|id| self.shard(id).seal_cost()).sum()
    }

    /// The occupied lanes of the key in one shard.
    pub(in crate::server::world) fn population(&self, shard: ShardId, key: BlockKey) -> u32 {
        self.shard(shard).bins.get(&key).map_or(0, |bin| bin.population)
    }

    fn list(&mut self, block: BlockId) -> &mut Block {
        self.shard_mut(block.shard()).list(block)
    }

    pub(in crate::server::world) fn rare_events_mut(&mut self, block: BlockId) -> &mut RareEvents {
        self.list(block).rare_mut()
    }

    /// Notes a change of a large unit, which stays in its row.
    pub(in crate::server::world) fn mark_changed(&mut self, at: BlockLane, node: &NodeLayout) {
        self.list(at.block()).mark_changed(at.mask(), node);
    }

    pub(in crate::server::world) fn describe(
        &mut self,
        at: BlockLane,
        occupant: Occupant,
        traits: Traits<bool>,
    ) {
        self.note_traits(traits);
        let shard = self.shard_mut(at.block().shard());
        shard.rates.note_level(occupant.level);
        if shard.blocks[at.block().index()].describe(at.lane(), occupant, traits) {
            self.rare_events_mut(at.block()).rescoped |= at.mask();
        }
    }

    #[inline]
    pub(in crate::server::world) fn note_traits(&mut self, traits: Traits<bool>) {
        self.has_indirect_lanes |= traits.large | traits.named;
    }

    pub(in crate::server::world) fn move_lane(
        &mut self,
        grid: &Grid,
        at: BlockLane,
        position: [f64; 2],
    ) {
        self.shard_mut(at.block().shard()).move_lane(grid, at, position);
    }

    /// Has the next seal decide whether the lane's unit goes to another block.
    pub(in crate::server::world) fn reconsider(&mut self, at: BlockLane) {
        self.shard_mut(at.block().shard()).reconsider(at);
    }

    /// Has the next seal free the lane of a despawned unit.
    #[inline]
    pub(in crate::server::world) fn despawn(&mut self, departure: Departure) {
        self.shard_mut(departure.lane.block().shard()).despawned.push(departure);
    }

    /// Has the position of every active lane looked at again.
    pub(in crate::server::world) fn forget_positions(&mut self) {
        self.shards[SHARDS_PER_KIND..].iter_mut().for_each(Shard::forget_positions);
    }

    /// Every shard with an active lane is busy.
    pub(in crate::server::world) fn track_positions(&mut self, context: &ShardContext) {
        self.busy.active().iter().for_each(|id| self.shards[id.index()].track_positions(context));
    }

    pub(in crate::server::world) fn take_relayed(&mut self, lanes: &mut Vec<BlockLane>) {
        self.busy.iter().for_each(|id| lanes.append(&mut self.shards[id.index()].relayed));
    }

    pub(in crate::server::world) fn leaving(&self) -> impl Iterator<Item = BlockLane> {
        self.busy.iter().flat_map(|id| self.shard(id).leaving.iter().copied())
    }

    /// Gathers what the sealed shards have to tell the players.
    pub(in crate::server::world) fn publish(&mut self) {
        for shard in self.busy.iter().map(|id| id.index()) {
            self.listed_count += self.shards[shard].listed_blocks.len();
            for (key, block) in self.shards[shard].founded.drain(..) {
                match key {
                    BlockKey::Near(world, region) => {
                        let [x, y] = Region::area_of(region.cell());
                        self.founded_near.push(([y, x], block));
                        self.has_shared_regions |= world == WorldId::ALL;
                    }
                    BlockKey::Wide(world) => self.founded_wide.push((world, block)),
                    BlockKey::Apart | BlockKey::Following(_) => {}
                }
            }
        }
        self.founded_near.sort_unstable();
        self.founded_wide.sort_unstable();
    }

    /// Forgets what happened in the tick that was just sent.
    pub(in crate::server::world) fn end_tick(&mut self, layout: &Layout, now: Tick) {
        rates::balance(&mut self.shards[..], (layout, now), &mut self.by_load);
        for id in self.busy.iter() {
            if !self.shards[id.index()].end_tick() {
                self.busy.remove(id);
            }
        }
        self.listed_count = 0;
        self.founded_near.clear();
        self.founded_wide.clear();
    }
}
