use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, Not};

/// Lanes in a block.
pub(crate) const LANES: usize = 64;

/// Lanes in a chunk, which fill one vector register.
pub(crate) const CHUNK_LANES: usize = 8;
/// Chunks in a block.
pub(crate) const CHUNKS: usize = LANES / CHUNK_LANES;

/// A set of the lanes of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    #[inline]
    pub fn only(lane: usize) -> Self {
        Self(1 << (lane % LANES))
    }

    /// The lanes with a lower number than `lane`.
    #[inline]
    pub fn below(lane: usize) -> Self {
        Self(Self::only(lane).0 - 1)
    }

    /// The lanes below the lowest of the set: all, if it is empty.
    #[inline]
    pub fn below_first(self) -> Self {
        Self(self.0.wrapping_sub(1) & !self.0)
    }

    #[inline]
    pub fn any(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn has(self, lane: usize) -> bool {
        (self & Self::only(lane)).any()
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<usize> {
        self.any().then(|| self.0.trailing_zeros() as usize % LANES)
    }

    #[inline]
    pub fn set(&mut self, lane: usize, on: bool) {
        *self = *self & !Self::only(lane) | Self(u64::from(on) << (lane % LANES));
    }

    /// All the lanes of one chunk.
    #[inline]
    pub fn of_chunk(chunk: usize) -> Self {
        Self::from_chunk(chunk, u8::MAX)
    }

    /// The lanes of one chunk that have their bit set.
    #[inline]
    pub fn from_chunk(chunk: usize, bits: u8) -> Self {
        Self(u64::from(bits) << (chunk % CHUNKS * CHUNK_LANES))
    }

    /// Each chunk that has some of the lanes, with a bit for each of them.
    #[inline]
    pub fn chunks(mut self) -> impl Iterator<Item = (usize, u8)> {
        std::iter::from_fn(move || {
            let chunk = self.first()? / CHUNK_LANES;
            let bits = (self.0 >> (chunk * CHUNK_LANES)) as u8;
            self &= !Self::of_chunk(chunk);
            Some((chunk, bits))
        })
    }

    /// The lowest `count` lanes of the set.
    pub fn lowest(self, count: usize) -> Self {
        self.into_iter().nth(count).map_or(self, |lane| self & Self::below(lane))
    }

    #[inline]
    pub fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.into_iter().fold(Self::NONE, |kept, lane| kept | Self(u64::from(keep(lane)) << lane))
    }
}

pub(crate) struct Lanes(LaneMask);

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = self.0.first()?;
        self.0.0 &= self.0.0 - 1;
        Some(lane)
    }
}

impl IntoIterator for LaneMask {
    type Item = usize;
    type IntoIter = Lanes;

    #[inline]
    fn into_iter(self) -> Lanes {
        Lanes(self)
    }
}

macro_rules! mask_operator {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for LaneMask {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
mask_operator!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl BitAndAssign for LaneMask {
    #[inline]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for LaneMask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Not for LaneMask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// The number of one of a player's views, on the server, the wire and the replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ViewId(pub u32);

impl ViewId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn lane(self, lane: usize) -> ViewLane {
        ViewLane(self.0 * LANES as u32 + lane as u32)
    }
}

/// A lane of one of a player's views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewLane(u32);

impl ViewLane {
    pub const NOWHERE: Self = Self(u32::MAX);

    #[inline]
    pub fn view(self) -> ViewId {
        ViewId(self.0 / LANES as u32)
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
