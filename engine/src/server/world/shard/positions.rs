//! Keeps the blocks' positions of their lanes near the true ones.
//!
//! A write only marks its lane. The marked lanes are then compared a chunk at a time, and few are off
//! by enough to need more.

use super::ids::{BlockId, BlockKey, BlockLane};
use super::{Shard, ShardContext};
use crate::ids::{CHUNK_LANES, LaneMask};
use crate::server::world::Grid;

impl Shard {
    /// Has the next [`Self::track_positions`] look at these lanes.
    #[inline(always)]
    pub(super) fn forget_position(&mut self, id: BlockId, lanes: LaneMask) {
        let block = &mut self.blocks[id.index()];
        if block.untracked.is_empty() {
            self.untracked.push(id);
        }
        block.untracked |= lanes;
    }

    pub(super) fn forget_positions(&mut self) {
        let mut from = 0;
        while let Some(index) = self.in_use.next(from) {
            from = index + 1;
            self.forget_position(self.id.block(index), self.blocks[index].live);
        }
    }

    /// Takes the positions of the marked lanes that are off by the tolerance or more.
    pub fn track_positions(&mut self, context: &ShardContext) {
        while let Some(id) = self.untracked.pop() {
            let lanes = std::mem::take(&mut self.blocks[id.index()].untracked);
            lanes.chunks().for_each(|(chunk, lanes)| self.track_chunk(context, (id, chunk), lanes));
        }
    }

    #[inline]
    fn track_chunk(&mut self, context: &ShardContext, (id, index): (BlockId, usize), lanes: u8) {
        let block = &self.blocks[id.index()];
        let (chunk, table) = (&block.chunks[index], block.chunks[index].table());
        let locator = context.locators[usize::from(table)].as_ref();
        let Some(locator) = locator.filter(|locator| locator.is_updated()) else { return };
        let [xs, ys] = locator.positions(chunk.values(context.layout.table(table)));
        let strays = lanes & !block.has_positions(index, [&xs, &ys], context.tolerance);
        for lane in LaneMask::from_chunk(index, strays) {
            let position = [xs[lane % CHUNK_LANES], ys[lane % CHUNK_LANES]];
            self.track(context.grid, id.lane(lane), position);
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

    pub(super) fn move_lane(&mut self, grid: &Grid, at: BlockLane, position: [f64; 2]) {
        let block = &mut self.blocks[at.block().index()];
        block.set_position(at.lane(), Some(position));
        if let BlockKey::Near(_, region) = block.key {
            self.list(at.block()).events.moved |= at.mask();
            if grid.gap_squared(region, position) > 0.0 {
                self.reconsider(at);
            }
        }
    }
}
