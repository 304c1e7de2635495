//! Which view stands for which block.

use bytemuck::cast_slice;
use rustc_hash::FxHashMap;
use wide::u32x8;

use crate::cache::Lookahead;
use crate::ids::ViewId;
use crate::server::world::BlockId;

/// Every tick reads the list of blocks anyway, so up to this length a search in it is faster than
/// the cache misses of a map.
const MAX_SEARCHED: usize = 256;
const AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct ViewIndex {
    /// By view, padded to a multiple of [`AT_ONCE`]. `NONE` for a view that is not in use.
    blocks: Vec<BlockId>,
    len: usize,
    /// Empty while the list is searched.
    by_block: FxHashMap<BlockId, ViewId>,
    spare: Vec<ViewId>,
}

impl ViewIndex {
    /// Past the highest view.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (ViewId, BlockId)> {
        let all = (0..).map(ViewId).zip(self.blocks.iter().copied());
        all.filter(|&(_, block)| block != BlockId::NONE)
    }

    #[inline]
    pub fn is_open(&self, view: ViewId) -> bool {
        self.blocks[view.index()] != BlockId::NONE
    }

    #[inline]
    pub fn find(&self, block: BlockId) -> Option<ViewId> {
        if self.len > MAX_SEARCHED {
            return self.by_block.get(&block).copied();
        }
        let wanted = u32x8::splat(bytemuck::cast(block));
        let (eights, _) = cast_slice::<_, u32>(&self.blocks).as_chunks::<AT_ONCE>();
        (0..).step_by(AT_ONCE).zip(eights).find_map(|(first, &blocks): (u32, _)| {
            let matches = u32x8::from(blocks).simd_eq(wanted).to_bitmask();
            (matches != 0).then(|| ViewId(first + matches.trailing_zeros()))
        })
    }

    /// Gives the block a view that was closed, or else the next one.
    pub fn open(&mut self, block: BlockId) -> ViewId {
        let view = self.spare.pop().unwrap_or(ViewId(self.len as u32));
        if view.index() == self.len {
            if self.len == MAX_SEARCHED {
                self.by_block = self.iter().map(|(view, block)| (block, view)).collect();
            }
            self.len += 1;
            self.blocks.resize(self.len.next_multiple_of(AT_ONCE), BlockId::NONE);
        }
        self.blocks[view.index()] = block;
        if self.len > MAX_SEARCHED {
            self.by_block.insert(block, view);
        }
        view
    }

    pub fn close(&mut self, view: ViewId) {
        self.by_block.remove(&std::mem::replace(&mut self.blocks[view.index()], BlockId::NONE));
        self.spare.push(view);
    }

    #[inline]
    pub fn look_ahead(&self, ahead: &mut Lookahead) {
        ahead.add(&self.blocks[..self.len.min(MAX_SEARCHED)]);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_block_finds_its_view_below_and_above_the_searched_length() {
        let block = |number: u32| bytemuck::cast::<_, BlockId>(number * 7);
        let (mut index, mut views) = (ViewIndex::default(), BTreeMap::new());
        for number in 0..3 * MAX_SEARCHED as u32 {
            views.insert(number, index.open(block(number)));
            if number % 3 == 2 {
                views.remove(&(number / 2)).into_iter().for_each(|view| index.close(view));
            }
            for known in 0..number + 2 {
                assert_eq!(index.find(block(known)), views.get(&known).copied());
            }
        }
        assert!(index.len() > MAX_SEARCHED && index.iter().count() == views.len());
    }
}
