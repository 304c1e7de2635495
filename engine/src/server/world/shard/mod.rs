//! A shard: some blocks that one thread at a time writes, seals and encodes.

mod block;
mod chunk;
mod ids;
mod lanes;
mod positions;
mod rates;
mod runs;
mod seal;
mod set;
mod small_set;
mod wanted;

use rustc_hash::FxHashMap;

pub(crate) use self::block::{Block, BlockEvents, Occupant, RareEvents, Traits};
pub(crate) use self::chunk::{Chunk, Ring};
pub(crate) use self::ids::{
    BlockId, BlockKey, BlockLane, SHARDS, SHARDS_PER_KIND, ShardId, ShardSet,
};
use self::lanes::Bin;
use self::rates::Rates;
pub(crate) use self::runs::{BIT_PARTS, DeltaSource, Run, Runs};
pub(crate) use self::seal::{Arrival, Departure};
pub(crate) use self::set::Shards;
use super::store::{Locator, WriteMode, write_node};
use super::{Grid, Region};
use crate::bit_set::BitSet;
use crate::cache::prefetch_lines;
use crate::ids::{CHUNK_LANES, Tick};
use crate::schema::{Layout, NodeLayout, UnitLayout};

/// Lists no longer than this are not worth shrinking.
const KEPT_ENTRIES: usize = 256;
/// The columns of about this many blocks fit in a core's own cache.
pub(crate) const CACHED_BLOCKS: usize = 128;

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
    /// The blocks that are not spare, by index.
    in_use: BitSet,
    /// The blocks made, and given up, in this tick.
    founded: Vec<(BlockKey, BlockId)>,
    retired: Vec<BlockId>,
    spare_blocks: Vec<BlockId>,
    /// By table.
    spare_chunks: FxHashMap<u16, Vec<Chunk>>,
    /// The lanes whose unit may belong in another block now.
    leaving: Vec<BlockLane>,
    /// The blocks with untracked lanes.
    untracked: Vec<BlockId>,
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
            in_use: BitSet::default(),
            founded: Vec::new(),
            retired: Vec::new(),
            spare_blocks: Vec::new(),
            spare_chunks: FxHashMap::default(),
            leaving: Vec::new(),
            untracked: Vec::new(),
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
        let (state, now) = (&mut chunk.lane_mut(at.lane()), context.now);
        let Some(last_change) = write_node(state, (unit, node), (fields, mode), now) else {
            return;
        };
        let is_resumed = now.stamp().wrapping_sub(last_change) > 1;
        if is_resumed {
            chunk.set_paused_since(at.lane(), last_change);
        }
        let block = self.list(at.block());
        block.mark_changed(at.mask(), node);
        if is_resumed {
            block.events.resumed |= at.mask();
        }
        if node.locates && context.tolerance.is_finite() {
            self.forget_position(at.block(), at.mask());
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

    /// Prefetches where every chunk is, if `writes` writes are likely to touch most of them. Returns
    /// whether the columns then stay in the cache once they are read.
    pub fn prefetch_for(&self, writes: usize) -> bool {
        let fits = self.blocks.len() <= CACHED_BLOCKS;
        if fits && writes * 16 >= self.population {
            self.blocks.iter().for_each(Block::prefetch_head);
            self.blocks.iter().for_each(|block| prefetch_lines(&block.chunks));
            self.blocks.iter().for_each(Block::prefetch_traits);
        }
        fits
    }

    #[inline(always)]
    pub fn prefetch_write(&self, at: BlockLane) {
        let block = &self.blocks[at.block().index()];
        block.chunk_of(at.lane()).0.prefetch_columns();
        block.prefetch_positions(at.mask());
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
        self.retired.iter().for_each(|block| self.in_use.remove(block.index()));
        self.spare_blocks.append(&mut self.retired);
        self.id.is_active() && (self.population > 0 || !self.spare_chunks.is_empty())
            || self.rates.is_holding()
    }
}
