//! Where a block is: its number, and what its lanes have in common.

use bytemuck::{Pod, Zeroable};

use crate::ids::{LANES, LaneMask, WorldId};
use crate::server::world::Region;

/// The shards of resting blocks. As many more have the active ones.
pub(crate) const SHARDS_PER_KIND: usize = 64;
pub(crate) const SHARDS: usize = 2 * SHARDS_PER_KIND;
/// The last number is left out, so that no lane is [`BlockLane::NOWHERE`].
pub(super) const MAX_BLOCKS_PER_SHARD: usize = u32::MAX as usize / LANES / SHARDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ShardId(u8);

impl ShardId {
    /// `number` wraps around.
    #[inline]
    pub fn new(number: usize, is_active: bool) -> Self {
        Self((number % SHARDS_PER_KIND + usize::from(is_active) * SHARDS_PER_KIND) as u8)
    }

    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) % SHARDS
    }

    #[inline]
    pub fn is_active(self) -> bool {
        self.index() >= SHARDS_PER_KIND
    }

    #[inline]
    pub fn block(self, index: usize) -> BlockId {
        BlockId((index * SHARDS + self.index()) as u32)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ShardSet(u128);

impl ShardSet {
    #[inline]
    pub fn insert(&mut self, shard: ShardId) {
        self.0 |= 1 << shard.index();
    }

    pub fn remove(&mut self, shard: ShardId) {
        self.0 &= !(1 << shard.index());
    }

    #[inline]
    pub fn has(self, shard: ShardId) -> bool {
        self.0 >> shard.index() & 1 == 1
    }

    pub fn resting(self) -> Self {
        Self(self.0 % (1 << SHARDS_PER_KIND))
    }

    pub fn active(self) -> Self {
        Self(self.0 ^ self.resting().0)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = ShardId> + Clone {
        std::iter::from_fn(move || {
            let first = (self.0 != 0).then(|| ShardId(self.0.trailing_zeros() as u8))?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

/// A block: its shard, and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct BlockId(u32);

impl BlockId {
    /// No block has this number, nor has the block of [`BlockLane::NOWHERE`].
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub fn shard(self) -> ShardId {
        ShardId((self.0 as usize % SHARDS) as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize / SHARDS
    }

    #[inline]
    pub fn lane(self, lane: usize) -> BlockLane {
        BlockLane(self.0 * LANES as u32 + lane as u32)
    }
}

/// A lane of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockLane(u32);

impl BlockLane {
    /// Where a unit is that has no lane.
    pub const NOWHERE: Self = Self(u32::MAX);

    #[inline]
    pub fn from_word(word: u32) -> Self {
        Self(word)
    }

    #[inline]
    pub fn to_word(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn is_somewhere(self) -> bool {
        self != Self::NOWHERE
    }

    #[inline]
    pub fn is_active(self) -> bool {
        self.is_somewhere() && self.block().shard().is_active()
    }

    #[inline]
    pub fn block(self) -> BlockId {
        BlockId(self.0 / LANES as u32)
    }

    #[inline]
    pub fn lane(self) -> usize {
        self.0 as usize % LANES
    }

    #[inline]
    pub fn mask(self) -> LaneMask {
        LaneMask::only(self.lane())
    }
}

/// What the lanes of a block have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BlockKey {
    /// They are relevant to every player in the world.
    Wide(WorldId),
    /// They are in, or just outside, this region.
    Near(WorldId, Region),
    /// Only groups, overrides and ownership put them in a scope.
    Apart,
    /// Each is in scope whenever the leading lane of its object or parent is. The region, where the
    /// object was when the unit took its lane, keeps together what one player is likely to see.
    Following(Region),
}

impl BlockKey {
    #[inline]
    pub fn region(self) -> Option<Region> {
        match self {
            Self::Near(_, region) | Self::Following(region) => Some(region),
            Self::Wide(_) | Self::Apart => None,
        }
    }

    #[inline]
    pub fn is_following(self) -> bool {
        matches!(self, Self::Following(_))
    }

    /// The same key for the region of another level around this one.
    pub(super) fn at_level(self, level: u8) -> Self {
        match self {
            Self::Near(world, own) => Self::Near(world, Region::around(own.cell(), level)),
            Self::Following(own) => Self::Following(Region::around(own.cell(), level)),
            Self::Wide(_) | Self::Apart => self,
        }
    }

    /// All the regions of one area share a shard, and neighbouring areas do not. Without a region,
    /// active blocks can also be in the shards after this one.
    #[inline]
    pub fn shard(self, is_active: bool) -> ShardId {
        const SIDE: i64 = SHARDS_PER_KIND.isqrt() as i64;
        let [x, y] = self.region().map_or([0; 2], |region| Region::area_of(region.cell()));
        let world = match self {
            Self::Wide(WorldId(world)) | Self::Near(WorldId(world), _) => world as usize,
            Self::Apart | Self::Following(_) => 0,
        };
        let tile = y.rem_euclid(SIDE) * SIDE + x.rem_euclid(SIDE);
        ShardId::new(world % SHARDS_PER_KIND + tile as usize, is_active)
    }
}
