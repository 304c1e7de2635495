//! A shard: some blocks that one thread at a time writes, seals and encodes.

mod block;
mod chunk;
mod ids;
mod lanes;
mod rates;
mod runs;
mod seal;
mod set;
mod wanted;

use rustc_hash::FxHashMap;

pub(crate) use self::block::{Block, BlockEvents, Occupant, RareEvents, Traits};
pub(crate) use self::chunk::{Chunk, Ring};
pub(crate) use self::ids::{
    BlockId, BlockKey, BlockLane, SHARDS, SHARDS_PER_KIND, ShardId, ShardSet,
};
use self::lanes::Bin;
use self::rates::Rates;
pub(crate) use self::runs::{DeltaSource, Run, Runs};
pub(crate) use self::seal::{Arrival, Departure};
pub(crate) use self::set::Shards;
use super::store::{Locator, WriteMode, is_change, write_node};
use super::{Grid, Region};
use crate::bit_set::BitSet;
use crate::cache::prefetch_lines;
use crate::ids::{CHUNK_LANES, Tick};
use crate::schema::{Layout, NodeLayout, UnitLayout};

/// Lists no longer than this are not worth shrinking.
const KEPT_ENTRIES: usize = 256;

/// What a shard reads of the rest of the world.
#[derive(Clone, Copy)]
pub(crate) struct ShardContext<'a> {
    pub layout: &'a Layout,
    pub grid: &'a Grid,
    /// By table.
    pub locators: &'a [Option<Locator>],
    /// How far a block's position of a lane may be from the true one, on each axis.
    pub tolerance: f32,
    pub now: Tick,
    pub ring: Ring,
}

/// The fields that the players' pass reads come first.
#[repr(C, align(128))]
pub(crate) struct Shard {
    blocks: Vec<Block>,
    /// The blocks with events in this tick, by index.
    listed: BitSet,
    listed_blocks: Vec<BlockId>,
    /// In the order of their lanes, once the tick is sealed.
    departures: Vec<Departure>,
    runs: Runs,
    id: ShardId,
    /// Its occupied lanes, and its blocks at each level.
    population: usize,
    by_level: [u32; Region::TOP_LEVEL as usize + 1],
    bins: FxHashMap<BlockKey, Bin>,
    /// The blocks made, and given up, in this tick.
    founded: Vec<(BlockKey, BlockId)>,
    retired: Vec<BlockId>,
    spare_blocks: Vec<BlockId>,
    /// By table.
    spare_chunks: FxHashMap<u16, Vec<Chunk>>,
    /// The lanes whose unit may belong in another block now.
    leaving: Vec<BlockLane>,
    /// The lanes with a new position that other lanes share.
    relayed: Vec<BlockLane>,
    /// The units that were despawned since the last seal.
    despawned: Vec<Departure>,
    rates: Rates,
}

impl Shard {
    fn new(id: ShardId) -> Self {
        Self {
            blocks: Vec::new(),
            listed: BitSet::default(),
            listed_blocks: Vec::new(),
            departures: Vec::new(),
            runs: Runs::default(),
            id,
            population: 0,
            by_level: [0; _],
            bins: FxHashMap::default(),
            founded: Vec::new(),
            retired: Vec::new(),
            spare_blocks: Vec::new(),
            spare_chunks: FxHashMap::default(),
            leaving: Vec::new(),
            relayed: Vec::new(),
            despawned: Vec::new(),
            rates: Rates::default(),
        }
    }

    pub fn id(&self) -> ShardId {
        self.id
    }

    /// The block, ready to take events of this tick.
    #[inline(always)]
    fn list(&mut self, id: BlockId) -> &mut Block {
        let block = &mut self.blocks[id.index()];
        if !self.listed.has(id.index()) {
            self.listed.insert(id.index());
            self.listed_blocks.push(id);
            block.clear_events();
        }
        block
    }

    /// Writes the fields of an updated node of an active lane.
    #[inline(always)]
    pub fn write(
        &mut self,
        context: &ShardContext,
        at: BlockLane,
        (unit, node): (&UnitLayout, &NodeLayout),
        (fields, mode): (&[u32], WriteMode),
    ) {
        let chunk = &mut self.blocks[at.block().index()].chunks[at.lane() / CHUNK_LANES];
        let mut state = chunk.lane_mut(at.lane());
        if !is_change(&mut state, (unit, node), fields, mode) {
            return;
        }
        let last_change = write_node(&mut state, (unit, node), (fields, mode), context.now);
        let is_resumed = context.now.stamp().wrapping_sub(last_change) > 1;
        if is_resumed {
            chunk.set_paused_since(at.lane(), last_change);
        }
        let block = self.list(at.block());
        block.mark_changed(at.mask(), node);
        if is_resumed {
            block.events.resumed |= at.mask();
        }
        if node.locates
            && context.tolerance.is_finite()
            && let Some(locator) = &context.locators[usize::from(node.table)]
        {
            let position = locator.position(|word| fields[word - node.start]);
            if !block.has_position(at.lane(), position, context.tolerance) {
                self.track(context.grid, at, position);
            }
        }
    }

    /// Takes the position that is in the lane's own unit, and passes it on to those that share it.
    fn track(&mut self, grid: &Grid, at: BlockLane, position: [f64; 2]) {
        let block = &self.blocks[at.block().index()];
        let (traits, before) = (&block.traits, block.offset(at.lane()));
        if !traits.locating.has(at.lane()) {
            return;
        }
        let (leads, is_followed) = (traits.leading.has(at.lane()), traits.followed.has(at.lane()));
        self.move_lane(grid, at, position);
        // Those that follow need it only for their priority, and so only roughly.
        let step = |offset: f32| (offset * 4.0 / grid.near_distance as f32) as i32;
        let after = || self.blocks[at.block().index()].offset(at.lane());
        if !leads || is_followed && before.map(step) != after().map(step) {
            self.relayed.push(at);
        }
    }

    fn move_lane(&mut self, grid: &Grid, at: BlockLane, position: [f64; 2]) {
        let block = &mut self.blocks[at.block().index()];
        block.set_position(at.lane(), Some(position));
        if let BlockKey::Near(_, region) = block.key {
            self.list(at.block()).events.moved |= at.mask();
            if grid.gap_squared(region, position) > 0.0 {
                self.reconsider(at);
            }
        }
    }

    /// Has the next seal decide whether the lane's unit goes to another block.
    fn reconsider(&mut self, at: BlockLane) {
        let leaving = &mut self.blocks[at.block().index()].leaving;
        if !leaving.has(at.lane()) {
            *leaving |= at.mask();
            self.leaving.push(at);
        }
    }

    /// Takes the position of every active lane afresh.
    fn track_all(&mut self, context: &ShardContext) {
        for index in 0..self.blocks.len() {
            for lane in self.blocks[index].live & self.blocks[index].traits.locating {
                let (chunk, place) = self.blocks[index].chunk_of(lane);
                let unit = context.layout.table(chunk.table());
                let locator = context.locators[usize::from(chunk.table())].as_ref();
                if let Some(locator) = locator.filter(|locator| locator.is_updated()) {
                    let position = locator.position(|at| chunk.word(place, unit.values_at() + at));
                    self.track(context.grid, self.id.block(index).lane(lane), position);
                }
            }
        }
    }

    /// Prefetches where every chunk is, if `writes` writes are likely to touch most of them.
    pub fn prefetch_for(&self, writes: usize) {
        if writes * 16 >= self.population {
            self.blocks.iter().for_each(Block::prefetch_head);
            self.blocks.iter().for_each(|block| prefetch_lines(&block.chunks));
        }
    }

    #[inline(always)]
    pub fn prefetch_write(&self, at: BlockLane) {
        let block = &self.blocks[at.block().index()];
        block.prefetch_position(at.lane());
        block.chunk_of(at.lane()).0.prefetch_columns();
    }

    /// Forgets the events of the tick that was just sent. Says whether the next needs a look here.
    fn end_tick(&mut self) -> bool {
        self.listed_blocks.drain(..).for_each(|block| self.listed.remove(block.index()));
        let departed = self.departures.len();
        self.departures.clear();
        // A shard that empties is not visited again, so it cannot wait for a trim.
        if departed > self.population {
            self.departures.shrink_to(KEPT_ENTRIES);
        }
        self.spare_blocks.append(&mut self.retired);
        self.id.is_active() && (self.population > 0 || !self.spare_chunks.is_empty())
            || self.rates.is_holding()
    }
}
