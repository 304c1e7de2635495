//! The forms that a lane's record can take, and a player's pick of lanes in one form.

use crate::ids::{LaneMask, ViewId};
use crate::limits::MAX_HISTORY_TICKS;
use crate::schema::AudienceBits;
use crate::server::world::BlockId;
use crate::wire::{Address, Base, Basis, Heading};

/// An absolute record has the nodes that changed within one of these spans of ticks. They are few,
/// so that players with different baselines still share it.
const REACHES: [u64; 4] = [64, 512, 4096, u64::MAX];
const FIRST_DELTA: u16 = 1 + REACHES.len() as u16;
/// All players have one baseline for a lane that rebinds, so its absolute records reach just that far.
const FIRST_EXACT: u16 = FIRST_DELTA + MAX_HISTORY_TICKS as u16;
const TREND: u16 = 1 << 12;
const REBINDS: u16 = 1 << 13;
/// A delta that rebinds has no trend, so both bits together can mean something else.
const PROVISIONAL: u16 = TREND | REBINDS;
const AUDIENCE_SHIFT: u32 = 14;

/// All that decides the bits of a lane's record, in one word: what it is relative to, how it finds
/// its unit, and the player's audience bits.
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
            Some(age) if rebinds && age < TREND - FIRST_EXACT => FIRST_EXACT + age,
            _ => {
                1 + REACHES.partition_point(|&reach| reach < age.map_or(u64::MAX, u64::from)) as u16
            }
        };
        Self(base | if rebinds { REBINDS } else { 0 })
    }

    /// The delta from a lane's create, which was sent `age` ticks ago.
    #[inline]
    pub fn provisional(age: Option<u16>, history: u16) -> Option<Self> {
        age.filter(|age| (1..=history).contains(age))
            .map(|age| Self((FIRST_DELTA - 1 + age) | PROVISIONAL))
    }

    /// The same delta with a trend, if the history reaches that far.
    #[inline]
    pub fn with_trend(self, history: u16) -> Option<Self> {
        let base = Base { has_trend: true, ..self.plain_base()? };
        (base.reach() <= history).then_some(Self(self.0 | TREND))
    }

    pub fn with_audience_bits(self, audience_bits: AudienceBits) -> Self {
        Self(self.0 | u16::from(audience_bits.0) << AUDIENCE_SHIFT)
    }

    #[inline]
    pub fn audience_bits(self) -> AudienceBits {
        AudienceBits((self.0 >> AUDIENCE_SHIFT) as u8)
    }

    #[inline]
    pub fn heading(self) -> Heading {
        let basis = match self.0 % TREND {
            0 => Basis::Create,
            1..FIRST_DELTA | FIRST_EXACT.. => Basis::Absolute,
            _ => Basis::Delta(self.base()),
        };
        let address = match self.0 & PROVISIONAL {
            PROVISIONAL => Address::Provisional,
            REBINDS => Address::Rebinds,
            _ => Address::Bound,
        };
        Heading { basis, address }
    }

    #[inline]
    fn base(self) -> Base {
        Base { age: self.0 % TREND + 1 - FIRST_DELTA, has_trend: self.0 & PROVISIONAL == TREND }
    }

    /// Its base, if it is a delta of the kind that shards encode ahead.
    #[inline]
    pub fn plain_base(self) -> Option<Base> {
        (FIRST_DELTA..FIRST_EXACT).contains(&(self.0 & !TREND)).then(|| self.base())
    }

    /// How far back an absolute record looks for changed nodes.
    pub(super) fn reach(self) -> u64 {
        let base = self.0 % TREND;
        base.checked_sub(FIRST_EXACT).map_or_else(|| REACHES[usize::from(base) - 1], u64::from)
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
    /// The lanes that the player is likely to want in this form in the next ticks.
    pub recurring: LaneMask,
}
