//! The forms that a lane's record can take.

use crate::limits::MAX_HISTORY_TICKS;
use crate::schema::Standing;
use crate::wire::Basis;

/// An absolute record has the nodes that changed within one of these spans of ticks. They are few,
/// so that players with different baselines still share it.
const REACHES: [u64; 4] = [64, 512, 4096, u64::MAX];
const FIRST_DELTA: u8 = 1 + REACHES.len() as u8;

/// All that decides the bits of a lane's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form(u8);

impl Form {
    pub const CREATE: Self = Self(0);
    /// The forms without a standing.
    pub const COUNT: usize = FIRST_DELTA as usize + MAX_HISTORY_TICKS as usize;

    /// The update for a baseline `age` ticks ago, given that deltas reach back `history` ticks.
    #[inline]
    pub fn update(age: u64, history: u64) -> Self {
        if (1..=history).contains(&age) {
            return Self(FIRST_DELTA - 1 + age as u8);
        }
        Self(1 + REACHES.partition_point(|&reach| reach < age) as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0 & 0x3F)
    }

    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    pub fn with_standing(self, standing: Standing) -> Self {
        Self(self.0 | standing.0 << 6)
    }

    #[inline]
    pub fn standing(self) -> Standing {
        Standing(self.0 >> 6)
    }

    #[inline]
    pub fn basis(self) -> Basis {
        match self.index() as u8 {
            0 => Basis::Create,
            1..FIRST_DELTA => Basis::Absolute,
            index => Basis::Delta { age: index + 1 - FIRST_DELTA },
        }
    }

    /// The age of a delta's base. Zero for the other forms.
    #[inline]
    pub(super) fn age(self) -> u32 {
        (self.index() as u32).saturating_sub(u32::from(FIRST_DELTA) - 1)
    }

    pub(super) fn reach(self) -> u64 {
        REACHES[self.index() - 1]
    }
}
