//! Opens and closes one player's views, as its viewpoints move and blocks come and go.

use super::{Presence, Sight};
use crate::ids::{LaneMask, ViewId, WorldId};
use crate::server::player::anchors::Anchors;
use crate::server::player::views::Watch;
use crate::server::world::{Block, BlockId, BlockKey, Region};

impl Presence {
    pub(super) fn close_idle_views(&mut self) {
        while let Some(view) = self.closing.pop() {
            let is_idle = self.views.watch(view) == Watch::No && self.views.scope(view).is_empty();
            if is_idle && self.views.is_open(view) {
                self.views.close(view);
            }
        }
    }

    fn watch_of(&self, Sight { world, viewer, .. }: Sight, block: &Block) -> Watch {
        let is_here = |id| id == viewer.world() || id == WorldId::ALL;
        match block.key {
            _ if block.is_retired => Watch::No,
            BlockKey::Wide(id) if is_here(id) => Watch::World,
            BlockKey::Near(id, region)
                if is_here(id) && self.anchors.reaches(region, &world.grid) =>
            {
                Watch::Region
            }
            _ => Watch::No,
        }
    }

    pub(super) fn open(&mut self, sight: Sight, id: BlockId) -> ViewId {
        if let Some(view) = self.views.of_block(id) {
            return view;
        }
        let view = self.views.open(id);
        self.stale.cover(self.views.len());
        self.deferring.cover(self.views.len());
        self.survey(sight, view);
        self.mark_stale(view);
        self.apply_rules(sight, view);
        view
    }

    fn apply_rules(&mut self, sight: Sight, view: ViewId) {
        let block = sight.world.block(self.views.block(view));
        for lane in block.traits.related & block.live {
            self.apply_rule(sight, view, lane);
        }
    }

    /// Tests every lane of a view afresh.
    fn survey(&mut self, sight: Sight, view: ViewId) {
        let block = sight.world.block(self.views.block(view));
        let watch = self.watch_of(sight, block);
        let near = match watch {
            Watch::Region => self.anchors.near(block, block.live, self.views.near(view)),
            Watch::World | Watch::No => LaneMask::NONE,
        };
        if self.views.set_near(view, near) || watch != self.views.watch(view) {
            self.views.set_watch(view, watch);
            self.mark_stale(view);
        }
    }

    /// Opens the views that the player's world and viewpoints call for.
    #[inline]
    pub(super) fn look_around(&mut self, sight: Sight) {
        let (Sight { world, viewer, .. }, shards) = (sight, sight.world.shards());
        let before = self.anchors.follow(viewer.viewpoints(), &world.grid, world.precision());
        if self.world.replace(viewer.world()) != Some(viewer.world()) {
            self.survey_all(sight, |_| true);
            self.open_regions(sight, &Anchors::default());
            for id in [viewer.world(), WorldId::ALL] {
                self.open_watched(sight, shards.blocks_of(BlockKey::Wide(id)));
            }
            return;
        }
        if let Some(before) = before {
            self.survey_all(sight, |watch| watch != Watch::World);
            self.open_regions(sight, &before);
        }
        if shards.founded_count() > 0 {
            for id in [viewer.world(), WorldId::ALL] {
                self.open_watched(sight, shards.founded_in(id));
            }
            for index in 0..self.anchors.extents().len() {
                self.open_watched(sight, shards.founded_between(self.anchors.extents()[index]));
            }
        }
    }

    fn survey_all(&mut self, sight: Sight, is_affected: impl Fn(Watch) -> bool) {
        /// How many views ahead a block is prefetched.
        const LOOKAHEAD: u32 = 3;
        let end = self.views.len() as u32;
        for view in (0..end).map(ViewId) {
            let ahead = ViewId(view.0 + LOOKAHEAD);
            if ahead.0 < end && is_affected(self.views.watch(ahead)) {
                let block = sight.world.block(self.views.block(ahead));
                block.prefetch_head();
                block.prefetch_traits();
                block.prefetch_positions(LaneMask::ALL);
                self.views.prefetch_progress(ahead);
            }
            let before = self.views.watch(view);
            if self.views.is_open(view) && is_affected(before) {
                self.survey(sight, view);
                // A far player is not told of the spotted objects that come to a block.
                if (before, self.views.watch(view)) == (Watch::No, Watch::Region) {
                    self.apply_rules(sight, view);
                }
            }
        }
    }

    fn open_watched(&mut self, sight: Sight, blocks: impl Iterator<Item = BlockId>) {
        for block in blocks {
            if self.watch_of(sight, sight.world.block(block)) != Watch::No {
                self.open(sight, block);
            }
        }
    }

    /// Opens the blocks of the regions that the anchors reach, and that those `before` did not.
    fn open_regions(&mut self, sight: Sight, before: &Anchors) {
        /// Counting the blocks is not worth it for fewer cells than this.
        const FEW_CELLS: u64 = 256;
        let (shards, grid) = (sight.world.shards(), &sight.world.grid);
        for index in 0..self.anchors.extents().len() {
            let [low, high] = self.anchors.extents()[index];
            let span = |axis: usize| high[axis].abs_diff(low[axis]) + 1;
            let cells = span(0).saturating_mul(span(1));
            if cells > FEW_CELLS && cells > shards.block_count() as u64 {
                let is_near = |block: &BlockId| matches!(shards[*block].key, BlockKey::Near(..));
                return self.open_watched(sight, shards.blocks().filter(is_near));
            }
            for region in Region::all_between(low, high) {
                if self.anchors.reaches(region, grid) && !before.reaches(region, grid) {
                    for id in shards.worlds_seen_from(sight.viewer.world()) {
                        self.open_watched(sight, shards.blocks_of(BlockKey::Near(id, region)));
                    }
                }
            }
        }
    }
}
