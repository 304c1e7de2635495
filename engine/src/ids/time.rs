use std::fmt;
use std::ops::{Add, AddAssign};
use std::time::Duration;

/// A moment on the host's monotonic clock, in microseconds from an origin of its choice.
///
/// A server and its clients need not share the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The origin.
    pub const ZERO: Self = Self(0);

    /// The moment this many microseconds after the origin.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// The moment this many milliseconds after the origin.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    /// Microseconds since the origin.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// Whole milliseconds since the origin.
    pub const fn as_millis(self) -> u64 {
        self.0 / 1000
    }

    /// The time since `earlier`, or zero if that is in fact later.
    #[inline]
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl From<Duration> for Time {
    /// The moment that long after the origin, as in `Time::from(start.elapsed())`.
    fn from(elapsed: Duration) -> Self {
        Self::ZERO + elapsed
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)))
    }
}

impl AddAssign<Duration> for Time {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

/// Counts the server's ticks. It never wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub u64);

impl Tick {
    /// Ticks since `earlier`, or zero if that is in fact later.
    #[inline]
    pub const fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    #[inline]
    pub(crate) const fn back(self, ticks: u64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }

    /// Its time, counted from that of another tick.
    pub(crate) fn time_from(self, (known, time): (Self, Time), tick_rate: f32) -> Time {
        let micros = (self.0 as i128 - known.0 as i128) as f64 * 1e6 / f64::from(tick_rate);
        Time(time.0.saturating_add_signed(micros.round() as i64))
    }

    /// The low half, as the columns store it.
    #[inline]
    pub(crate) const fn stamp(self) -> u32 {
        self.0 as u32
    }

    /// The latest tick up to this one that has the stamp. A stamp older than 2^32 ticks comes out
    /// too recent, which at worst sends a value that the player already has.
    #[inline]
    pub(crate) const fn widen(self, stamp: u32) -> Self {
        self.back(self.stamp().wrapping_sub(stamp) as u64)
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tick {}", self.0)
    }
}

/// The ticks that it takes for `span` to pass, at `tick_rate` of them in a second.
#[inline]
pub(crate) fn ticks_in(span: Duration, tick_rate: f32) -> u64 {
    (span.as_secs_f64() * f64::from(tick_rate)).ceil() as u64
}
