//! What the records of a group have in common: what they build on, and how they find their unit.

use crate::bits::{BitReader, Cursor, Malformed};
use crate::limits::MAX_HISTORY_TICKS;

/// The kinds of heading, each sent as that many zeros and a one. More zeros end the packet.
const DELTA: u32 = 0;
const PROVISIONAL: u32 = 1;
const CREATE: u32 = 2;
const REBINDING_DELTA: u32 = 3;
const ABSOLUTE: u32 = 4;
const KINDS: u32 = 5;
/// Suit the age of a round trip, and that of a lane within its first.
const AGE_SHIFT: u32 = 2;
const YOUNG_AGE_SHIFT: u32 = 1;

/// The states that a delta builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Base {
    /// The first is from this many ticks before the packet's, and at least one.
    pub age: u16,
    /// There is a second, from [`Self::TREND_TICKS`] before that.
    pub has_trend: bool,
}

impl Base {
    /// A shorter span magnifies rounding, and a longer one misses turns.
    pub const TREND_TICKS: u16 = 1 << Self::TREND_SHIFT;
    pub(super) const TREND_SHIFT: u32 = 2;
    pub(super) const TREND_ROUNDING: u32 = Self::TREND_TICKS as u32 / 2;

    /// The age of the oldest state.
    #[inline(always)]
    pub fn reach(self) -> u16 {
        self.age + Self::TREND_TICKS * u16::from(self.has_trend)
    }

    /// The age of each state.
    #[inline(always)]
    pub fn ages(self) -> impl Iterator<Item = u16> {
        [self.age, self.reach()].into_iter().take(1 + usize::from(self.has_trend))
    }
}

/// What a record is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Create,
    /// The nodes in the record are whole; the others are as the replica has them.
    Absolute,
    Delta(Base),
}

/// How an update finds its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// By its lane.
    Bound,
    /// It starts with a [`Rebind`](super::Rebind), as its unit is new to its lane.
    Rebinds,
    /// It is a delta from its lane's create, which may not have arrived. It starts with
    /// its table, so that it can be skipped.
    Provisional,
}

/// Only a delta for a bound lane can have a trend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heading {
    pub basis: Basis,
    pub address: Address,
}

impl From<Basis> for Heading {
    fn from(basis: Basis) -> Self {
        Self { basis, address: Address::Bound }
    }
}

impl Heading {
    /// The age of a delta for a bound lane. Most of those in one packet have the same.
    #[inline(always)]
    pub(super) fn bound_age(self) -> Option<u16> {
        match self {
            Self { basis: Basis::Delta(base), address: Address::Bound } => Some(base.age),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn put(self, out: &mut Cursor, usual_age: Option<u16>) {
        let mut put_kind = |kind: u32| out.put(1 << kind, kind + 1);
        match (self.basis, self.address) {
            (Basis::Create, _) => put_kind(CREATE),
            (Basis::Absolute, address) => {
                put_kind(ABSOLUTE);
                out.put((address == Address::Rebinds).into(), 1);
            }
            (Basis::Delta(Base { age, has_trend }), Address::Bound) => {
                put_kind(DELTA);
                out.put(has_trend.into(), 1);
                out.put((usual_age == Some(age)).into(), usual_age.is_some().into());
                if usual_age != Some(age) {
                    out.put_golomb(u32::from(age) - 1, AGE_SHIFT);
                }
            }
            (Basis::Delta(Base { age, .. }), address) => {
                put_kind(if address == Address::Rebinds { REBINDING_DELTA } else { PROVISIONAL });
                out.put_golomb(u32::from(age) - 1, YOUNG_AGE_SHIFT);
            }
        }
    }

    /// `None` at the end of the packet.
    #[inline]
    pub(super) fn take(
        input: &mut BitReader,
        usual_age: Option<u16>,
    ) -> Result<Option<Self>, Malformed> {
        let take_age = |input: &mut BitReader, shift| match input.take_golomb(shift) {
            less_one @ ..MAX_HISTORY_TICKS => Ok(less_one as u16 + 1),
            _ => Err(Malformed),
        };
        let young = |age| Basis::Delta(Base { age, has_trend: false });
        let (basis, address) = match (0..KINDS).find(|_| input.take_bit()) {
            Some(DELTA) => {
                let has_trend = input.take_bit();
                let age = usual_age.filter(|_| input.take_bit());
                let age = age.map_or_else(|| take_age(input, AGE_SHIFT), Ok)?;
                (Basis::Delta(Base { age, has_trend }), Address::Bound)
            }
            Some(PROVISIONAL) => (young(take_age(input, YOUNG_AGE_SHIFT)?), Address::Provisional),
            Some(CREATE) => (Basis::Create, Address::Bound),
            Some(REBINDING_DELTA) => (young(take_age(input, YOUNG_AGE_SHIFT)?), Address::Rebinds),
            Some(_) if input.take_bit() => (Basis::Absolute, Address::Rebinds),
            Some(_) => (Basis::Absolute, Address::Bound),
            None => return Ok(None),
        };
        Ok(Some(Self { basis, address }))
    }
}
