//! Ids, ticks, time and lane masks.

mod handles;
mod lanes;
mod origin;
mod time;

pub(crate) use handles::Slot;
pub use handles::{GroupId, NodeId, ObjectId, ObjectType, PlayerId, WorldId};
pub(crate) use lanes::{CHUNK_LANES, CHUNKS, LANES, LaneMask, ViewId, ViewLane};
pub(crate) use origin::{Origin, PathId, is_in_level};
pub(crate) use time::ticks_in;
pub use time::{Tick, Time};

/// Spreads every bit of `value` over the result. For ids and checks, never for secrets.
pub(crate) fn scramble(value: u64) -> u64 {
    let value = (value ^ (value >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let value = (value ^ (value >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    value ^ (value >> 32)
}

/// A hash of a few numbers that is the same on every platform and in every release.
pub(crate) fn fingerprint(values: impl IntoIterator<Item = u64>) -> u64 {
    values
        .into_iter()
        .fold(0x9E37_79B9_7F4A_7C15, |hash, value| scramble(hash ^ value).wrapping_add(1))
}
