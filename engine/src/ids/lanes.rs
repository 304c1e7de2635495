use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, Not};

/// Lanes in a block.
pub(crate) const LANES: usize = 64;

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

/// A lane of a block on the server, or of a view on the wire and the replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address(pub u32);

impl Address {
    /// Where a unit is that has no lane.
    pub const NOWHERE: Self = Self(u32::MAX);

    #[inline]
    pub fn new(block: u32, lane: usize) -> Self {
        Self(block * LANES as u32 + lane as u32)
    }

    #[inline]
    pub fn block(self) -> u32 {
        self.0 / LANES as u32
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
