//! The forms that a lane's record can take, and a player's pick of lanes in one form.

use crate::ids::{LaneMask, ViewId};
use crate::schema::Standing;
use crate::server::world::BlockId;
use crate::wire::{Basis, Heading};

/// An absolute record has the nodes that changed within one of these spans of ticks. They are few,
/// so that players with different baselines still share it.
const REACHES: [u64; 4] = [64, 512, 4096, u64::MAX];
const FIRST_DELTA: u16 = 1 + REACHES.len() as u16;
const REBINDS: u16 = 1 << 13;
const STANDING_SHIFT: u32 = 14;

/// All that decides the bits of a lane's record, in one word: what it is relative to, whether it
/// rebinds, and the player's standing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form(u16);

impl Form {
    pub const CREATE: Self = Self(0);

    /// The update for a baseline `age` ticks ago, given that deltas reach back `history` ticks.
    /// `None` is too long ago to tell.
    #[inline]
    pub fn update(age: Option<u16>, history: u16, rebinds: bool) -> Self {
        let base = match age {
            Some(age) if (1..=history).contains(&age) => FIRST_DELTA - 1 + age,
            _ => {
                1 + REACHES.partition_point(|&reach| reach < age.map_or(u64::MAX, u64::from)) as u16
            }
        };
        Self(base | if rebinds { REBINDS } else { 0 })
    }

    pub fn with_standing(self, standing: Standing) -> Self {
        Self(self.0 | u16::from(standing.0) << STANDING_SHIFT)
    }

    #[inline]
    pub fn standing(self) -> Standing {
        Standing((self.0 >> STANDING_SHIFT) as u8)
    }

    #[inline]
    pub fn heading(self) -> Heading {
        let basis = match self.0 % REBINDS {
            0 => Basis::Create,
            1..FIRST_DELTA => Basis::Absolute,
            base => Basis::Delta { age: base + 1 - FIRST_DELTA },
        };
        Heading { basis, rebinds: self.0 & REBINDS != 0 }
    }

    /// Its age, if it is a delta of the kind that shards encode ahead.
    #[inline]
    pub fn plain_age(self) -> Option<u16> {
        (FIRST_DELTA..REBINDS).contains(&self.0).then(|| self.0 + 1 - FIRST_DELTA)
    }

    /// How far back an absolute record looks for changed nodes.
    pub(super) fn reach(self) -> u64 {
        REACHES[usize::from(self.0 % REBINDS) - 1]
    }
}

/// Lanes of one view that a player wants in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub lanes: LaneMask,
    pub view: ViewId,
    pub block: BlockId,
    pub form: Form,
    pub count: u8,
    /// The player is likely to want this form of the block in the next tick too.
    pub recurs: bool,
}
