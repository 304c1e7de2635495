//! Gives out a shard's lanes, and takes them back.
//!
//! Resting blocks cover one cell each. Active blocks start with the largest region, and go down a
//! level where that is crowded, so regions follow the density and no unit has to move for it.

use super::block::Block;
use super::chunk::Chunk;
use super::ids::{BlockId, BlockKey, BlockLane, MAX_BLOCKS_PER_SHARD, ShardId};
use super::small_set::SmallSet;
use super::{Shard, ShardContext};
use crate::ids::{CHUNK_LANES, CHUNKS, LaneMask};

/// A region that has this many active blocks sends newcomers to its quarters.
const MAX_BLOCKS_PER_REGION: usize = 4;
/// Without a region, a block takes newcomers once it has this many vacant lanes.
const MIN_VACANCIES: u32 = 10;
/// In place of a table: any vacant lane of a resting block, or an empty chunk of an active one.
const ANY_TABLE: u16 = u16::MAX;

/// The blocks of one key in one shard.
#[derive(Default)]
pub(super) struct Bin {
    pub blocks: SmallSet<BlockId>,
    /// Counted only for a key without a region.
    pub population: u32,
    /// Each block that has room for a table, in order. Filling the lowest first lets the highest
    /// run empty.
    with_room: SmallSet<(u16, BlockId)>,
}

impl Bin {
    /// The blocks with room for the table: first those that have a chunk of it.
    fn blocks_for(&self, table: u16) -> impl Iterator<Item = BlockId> {
        [table, ANY_TABLE].into_iter().flat_map(|table| {
            let rest = self.with_room.iter(Some((table, ShardId::from_index(0).block(0))));
            rest.take_while(move |&(own, _)| own == table).map(|(_, block)| block)
        })
    }

    /// Notes where the block has room, after a unit of `table` has come or gone.
    fn review(&mut self, id: BlockId, block: &Block, table: u16) {
        if id.shard().is_active() {
            self.with_room.set((table, id), block.room_beside(table).any());
            self.with_room.set((ANY_TABLE, id), block.empty_chunks().any());
        } else {
            self.with_room.set((ANY_TABLE, id), block.live != LaneMask::ALL);
        }
    }
}

impl Block {
    /// The vacant lanes of the chunks that have units of the table.
    fn room_beside(&self, table: u16) -> LaneMask {
        let own = self.live.chunks().filter(|&(chunk, _)| self.chunks[chunk].table() == table);
        own.fold(LaneMask::NONE, |room, (chunk, live)| room | LaneMask::from_chunk(chunk, !live))
    }

    fn empty_chunks(&self) -> LaneMask {
        !self
            .live
            .chunks()
            .fold(LaneMask::NONE, |used, (chunk, _)| used | LaneMask::of_chunk(chunk))
    }
}

impl Shard {
    /// Takes a vacant lane for a unit of `table`: `preferred` if that will do. `key` has one cell,
    /// if it has a region.
    pub(super) fn occupy(
        &mut self,
        context: &ShardContext,
        (key, table): (BlockKey, u16),
        preferred: BlockLane,
    ) -> BlockLane {
        let is_active = self.id.is_active();
        let is_usable = !is_active && preferred.block().shard() == self.id && {
            let block = &self.blocks[preferred.block().index()];
            block.key == key && !block.is_retired && !block.live.has(preferred.lane())
        };
        let id = if is_usable { preferred.block() } else { self.block_for(context, key, table) };
        let block = &mut self.blocks[id.index()];
        block.prefetch_traits();
        let lane = match is_active {
            true => block.room_beside(table).first().unwrap_or_else(|| {
                let lane = block.empty_chunks().first().expect("the block has room");
                let spare = self.spare_chunks.get_mut(&table).and_then(Vec::pop);
                let serial = self.id.index() + id.index() * CHUNKS + lane / CHUNK_LANES;
                let new = || Chunk::new(table, context.layout.table(table), context.ring, serial);
                block
                    .chunks
                    .resize_with(block.chunks.len().max(lane / CHUNK_LANES + 1), Chunk::default);
                block.chunks[lane / CHUNK_LANES] = spare.unwrap_or_else(new);
                lane
            }),
            false if is_usable => preferred.lane(),
            false => (!block.live).first().expect("the block has room"),
        };
        block.live |= LaneMask::only(lane);
        self.count(id.lane(lane), table, 1);
        id.lane(lane)
    }

    /// Counts a unit that has taken or left a lane.
    #[inline]
    fn count(&mut self, at: BlockLane, table: u16, change: i32) {
        self.population = self.population.wrapping_add_signed(change as isize);
        let block = &self.blocks[at.block().index()];
        // A bin is a cache miss, and changes only if all the lanes beside this one are alike.
        let all = if at.is_active() {
            LaneMask::of_chunk(at.lane() / CHUNK_LANES)
        } else {
            LaneMask::ALL
        };
        let (beside, is_counted) = (all & !at.mask(), block.key.region().is_none());
        if is_counted || (beside & block.live).is_empty() || (beside & !block.live).is_empty() {
            let bin = self.bins.get_mut(&block.key).expect("a block is in its bin");
            bin.population = bin.population.wrapping_add_signed(change * i32::from(is_counted));
            bin.review(at.block(), block, table);
        }
    }

    /// Prefetches the resting block that a unit will probably get. The searches of several such
    /// calls overlap.
    #[inline]
    pub fn prefetch_room(&self, key: BlockKey) {
        if let Some(block) = self.bins.get(&key).and_then(|bin| bin.with_room.iter(None).next()) {
            self.blocks[block.1.index()].prefetch_lane(0);
        }
    }

    fn block_for(&mut self, context: &ShardContext, key: BlockKey, table: u16) -> BlockId {
        let is_active = self.id.is_active();
        let mut level = key.region().filter(|_| is_active).map_or(0, |region| region.top_level());
        loop {
            let bin = self.bins.get(&key.at_level(level));
            let block = bin.and_then(|bin| match is_active && key.region().is_none() {
                true => self.roomy(bin.blocks_for(table)),
                false => bin.blocks_for(table).next(),
            });
            if let Some(block) = block {
                return block;
            }
            if level == 0 || bin.is_none_or(|bin| bin.blocks.len() < MAX_BLOCKS_PER_REGION) {
                return self.found(context, key.at_level(level));
            }
            level -= 1;
        }
    }

    /// Newcomers need groups of their own in every packet for a round trip. Where all players see all
    /// blocks, those of one tick therefore share a block, and single gaps wait until there are more.
    fn roomy(&self, mut blocks: impl Iterator<Item = BlockId>) -> Option<BlockId> {
        let vacancies = |id: &BlockId| (!self.blocks[id.index()].live).count();
        let is_filling = |id: &BlockId| {
            self.listed.has(id.index()) && self.blocks[id.index()].events.moved.any()
        };
        let usable = |id: &BlockId| is_filling(id) || vacancies(id) >= MIN_VACANCIES;
        blocks.find(usable)
    }

    #[cold]
    fn found(&mut self, context: &ShardContext, key: BlockKey) -> BlockId {
        let id = self.spare_blocks.pop().unwrap_or(self.id.block(self.blocks.len()));
        let origin = key.region().map_or([0.0; 2], |region| context.grid.corner_of(region.cell()));
        let block = Block::new(key, origin, (id.index() + self.id.index()) as u8);
        if let Some(spare) = self.blocks.get_mut(id.index()) {
            spare.chunks = std::mem::replace(spare, block).chunks;
        } else {
            assert!(self.blocks.len() < MAX_BLOCKS_PER_SHARD, "one place has too many units");
            self.blocks.push(block);
            self.listed.cover(self.blocks.len());
            self.in_use.cover(self.blocks.len());
        }
        self.bins.entry(key).or_default().blocks.set(id, true);
        self.in_use.insert(id.index());
        self.founded.push((key, id));
        self.by_level[usize::from(key.region().map_or(0, |region| region.level()))] += 1;
        id
    }

    pub(super) fn vacate(&mut self, at: BlockLane) {
        self.list(at.block()).events.vacated |= at.mask();
        let block = &mut self.blocks[at.block().index()];
        block.live &= !at.mask();
        block.forget_changes(at.mask(), self.rates.is_holding());
        let (chunk, table) = (at.lane() / CHUNK_LANES, block.occupants[at.lane()].table);
        if self.id.is_active() && (block.live & LaneMask::of_chunk(chunk)).is_empty() {
            let chunk = std::mem::take(&mut block.chunks[chunk]);
            self.spare_chunks.entry(table).or_default().push(chunk);
        }
        self.count(at, table, -1);
    }

    /// Gives up an empty block. Its viewers have this tick to notice.
    pub(super) fn retire(&mut self, id: BlockId) {
        let block = &mut self.blocks[id.index()];
        block.is_retired = true;
        let bin = self.bins.get_mut(&block.key).expect("a block is in its bin");
        bin.blocks.set(id, false);
        bin.with_room.set((ANY_TABLE, id), false);
        if bin.blocks.len() == 0 {
            self.bins.remove(&block.key);
        }
        self.by_level[usize::from(block.key.region().map_or(0, |region| region.level()))] -= 1;
        self.retired.push(id);
    }
}
