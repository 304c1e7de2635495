//! Ids, ticks and times, as fields of the kinds that a file and C have too.

use std::num::NonZeroU64;
use std::time::Duration;

use super::{Hints, SyncData, sync_data};
use crate::ids::{ObjectId, PlayerId, Tick, Time};
use crate::schema::{FieldDef, FieldKind, Value};

const MICROS_PER_SECOND: f64 = 1e6;

sync_data!(
    ObjectId,
    |hints| hints.into_field(FieldKind::Reference),
    |&target, out| out.reference(Some(target)),
    |input| Some(input.reference()?.unwrap_or(Self::PLACEHOLDER));
    const __SYNC_IS_OBJECT_ID: bool = true;
);
sync_data!(
    PlayerId,
    // A range would turn one player into another.
    |hints| hints.none_left().and_then(|()| u64::fields(hints)),
    |&player, out| number_of(player).write(out),
    |input| Some(NonZeroU64::new(u64::read(input)?).map_or(Self::PLACEHOLDER, Self::from_bits))
);
sync_data!(Tick, |hints| u64::fields(hints), |tick, out| tick.0.write(out), |input| {
    u64::read(input).map(Self)
});
sync_data!(Duration, |hints| seconds(hints), |span, out| span.as_secs_f64().write(out), |input| {
    f64::read(input).map(|seconds| {
        Self::try_from_secs_f64(seconds).unwrap_or(if seconds > 0.0 {
            Self::MAX
        } else {
            Self::ZERO
        })
    })
});
sync_data!(Time, |hints| seconds(hints), |&time, out| seconds_of(time).write(out), |input| {
    f64::read(input).map(|seconds| Self::from_micros((seconds * MICROS_PER_SECOND).round() as u64))
});

fn seconds(hints: Hints) -> Result<Vec<FieldDef>, String> {
    Hints { angle: hints.angle, ..Hints::default() }.none_left().and_then(|()| f64::fields(hints))
}

fn number_of(player: PlayerId) -> u64 {
    if player == PlayerId::PLACEHOLDER { 0 } else { player.to_bits().get() }
}

fn seconds_of(time: Time) -> f64 {
    time.as_micros() as f64 / MICROS_PER_SECOND
}

impl From<PlayerId> for Value {
    fn from(player: PlayerId) -> Self {
        number_of(player).into()
    }
}

impl From<Tick> for Value {
    fn from(tick: Tick) -> Self {
        tick.0.into()
    }
}

impl From<Duration> for Value {
    /// In seconds.
    fn from(span: Duration) -> Self {
        Self::Float(span.as_secs_f64())
    }
}

impl From<Time> for Value {
    /// In seconds since the origin.
    fn from(time: Time) -> Self {
        Self::Float(seconds_of(time))
    }
}
