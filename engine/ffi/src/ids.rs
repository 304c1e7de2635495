//! Ids, times and choices as C has them.

use std::num::NonZeroU64;
use std::time::Duration;

use syncgrove::{GroupId, ObjectId, PlayerId};

use crate::status::{Failure, SgStatus::SG_INVALID};

/// Names an object, on the server and on every client alike.
pub type SgObject = u64;
/// Names one session of one player.
pub type SgPlayer = u64;
/// Names a group of objects and of the players who see them.
pub type SgGroup = u64;
/// A moment or a length of time, in microseconds.
pub type SgMicros = u64;

/// An always-relevant object in this world reaches the players of every world.
pub const SG_WORLD_ALL: u32 = 0xFFFF_FFFF;

/// Where an id is needed, 0 becomes one that is never given out, which the engine finds stale.
#[inline]
fn nonzero(id: u64) -> NonZeroU64 {
    NonZeroU64::new(id).unwrap_or(NonZeroU64::MAX)
}

#[inline]
pub(crate) fn to_object(id: SgObject) -> ObjectId {
    ObjectId::from_bits(nonzero(id))
}

pub(crate) fn to_player(id: SgPlayer) -> PlayerId {
    PlayerId::from_bits(nonzero(id))
}

pub(crate) fn to_group(id: SgGroup) -> GroupId {
    GroupId::from_bits(nonzero(id))
}

/// `None` for 0, which stands for none or for the default.
pub(crate) fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Replaces a default with a setting that is not 0.
pub(crate) fn adopt<T: Default + PartialEq>(setting: &mut T, value: T) {
    if let Some(value) = given(value) {
        *setting = value;
    }
}

/// As [`adopt`], for a setting that can be zero: a negative value says so.
pub(crate) fn adopt_or_zero(setting: &mut f64, value: f64) {
    if value < 0.0 { *setting = 0.0 } else { adopt(setting, value) }
}

pub(crate) fn adopt_time(setting: &mut Duration, micros: SgMicros) {
    adopt(setting, Duration::from_micros(micros));
}

/// What C gets as a 64-bit number.
pub(crate) trait Number {
    fn number(self) -> u64;
}

macro_rules! id_numbers {
    ($($id:ty),*) => {$(
        impl Number for $id {
            fn number(self) -> u64 {
                self.to_bits().get()
            }
        }
    )*};
}
id_numbers!(ObjectId, PlayerId, GroupId);

impl Number for Duration {
    fn number(self) -> u64 {
        self.as_micros().try_into().unwrap_or(u64::MAX)
    }
}

impl<T: Number> Number for Option<T> {
    fn number(self) -> u64 {
        self.map_or(0, T::number)
    }
}

#[cold]
pub(crate) fn unknown_choice(name: &str, value: u32) -> Failure {
    SG_INVALID.because(format!("{value} is no {name}"))
}

/// Gives one of C's choices a `resolve` method. A choice is a number and not a Rust enum, as C can
/// pass any value.
macro_rules! resolve {
    ($choice:ident -> $engine:ty { $($constant:ident => $value:expr),* $(,)? }) => {
        impl $choice {
            pub(crate) fn resolve(self) -> crate::status::Outcome<$engine> {
                $(if self.0 == Self::$constant.0 {
                    return Ok($value);
                })*
                Err(crate::ids::unknown_choice(stringify!($choice), self.0))
            }
        }
    };
}
pub(crate) use resolve;
