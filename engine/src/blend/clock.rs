//! Estimates the server's time, and keeps the render time behind it.

use std::time::Duration;

use super::{BlendConfig, Millis, millis};
use crate::ids::Time;

/// The readings that each estimate is taken from.
const WINDOW: usize = 48;
/// Packets that arrive this close together were held up together, and the last is the least late.
const BURST: Duration = Duration::from_millis(2);
/// The share of updates that the delay waits for.
const AGE_QUANTILE: f64 = 0.9;
/// A hand closes its distance to its target with this time constant, and gains or loses at most this
/// share of the time that passes.
const FOLLOW_TIME: Millis = 300.0;
const MAX_SLEW: f64 = 0.1;
/// A hand that is further off than this jumps ahead, or stands still.
const MAX_DRIFT: Millis = 250.0;

/// The latest readings of one quantity. Its quantiles ignore the few that a hitch spoils.
#[derive(Default)]
struct Window {
    readings: Vec<Millis>,
    newest: usize,
}

impl Window {
    fn push(&mut self, reading: Millis) {
        if self.readings.len() < WINDOW {
            self.newest = self.readings.len();
            self.readings.push(reading);
        } else {
            self.newest = (self.newest + 1) % WINDOW;
            self.readings[self.newest] = reading;
        }
    }

    fn quantile(&self, share: f64) -> Option<Millis> {
        let rank = (self.readings.len().checked_sub(1)? as f64 * share).round() as usize;
        let mut copy = smallvec::SmallVec::<[Millis; WINDOW]>::from_slice(&self.readings);
        Some(*copy.select_nth_unstable_by(rank, f64::total_cmp).1)
    }
}

/// Moves a hand on by `elapsed` and towards `target`: never back, and never past the target.
fn follow(hand: Millis, target: Millis, elapsed: Millis) -> Millis {
    let behind = target - (hand + elapsed);
    if behind.abs() > MAX_DRIFT {
        return hand.max(target);
    }
    let most = elapsed * MAX_SLEW;
    hand + elapsed + (behind * elapsed / (elapsed + FOLLOW_TIME)).clamp(-most, most)
}

/// The updates that the blender has come across in this frame.
#[derive(Default)]
struct Updates {
    count: f64,
    ages: Millis,
    intervals: Millis,
}

#[derive(Default)]
pub(crate) struct Clock {
    /// The server's time in each packet, less the local time of its arrival.
    offsets: Window,
    /// How old updates are when they arrive, and how far apart. One reading is a frame's mean.
    ages: Window,
    intervals: Window,
    updates: Updates,
    /// The server's time in the newest packet, and when that arrived.
    pub(super) newest: u64,
    arrived: Time,
    /// The local time of this frame, and the server's time in the one before.
    frame: Option<Time>,
    pub(super) previous: Millis,
    pub(super) server: Millis,
    pub(super) render: Millis,
    pub(super) tick_length: Millis,
    /// The usual time between an object's updates.
    pub(super) interval: Millis,
}

impl Clock {
    /// Notes a packet. All other work waits until the time is asked for.
    #[inline]
    pub fn hear(&mut self, server_millis: u64, arrived: Time) {
        if server_millis <= self.newest && !self.offsets.readings.is_empty() {
            return;
        }
        // The server's time was rounded down.
        let offset = server_millis as f64 + 0.5 - millis(arrived.since(Time::ZERO));
        match self.offsets.readings.get_mut(self.offsets.newest) {
            Some(last) if arrived.since(self.arrived) < BURST => *last = offset,
            _ => self.offsets.push(offset),
        }
        (self.newest, self.arrived) = (server_millis, arrived);
    }

    /// Starts the frame at `now`, unless that is the present one.
    #[inline]
    pub fn advance(&mut self, now: Time, path: (Duration, f32), config: &BlendConfig) {
        if self.frame.is_none_or(|frame| frame < now) {
            self.start_frame(now, path, config);
        }
    }

    fn start_frame(
        &mut self,
        now: Time,
        (round_trip, tick_rate): (Duration, f32),
        config: &BlendConfig,
    ) {
        let Some(offset) = self.offsets.quantile(0.5) else { return };
        let Updates { count, ages, intervals } = std::mem::take(&mut self.updates);
        if count > 0.0 {
            self.ages.push(ages / count);
            self.intervals.push(intervals / count);
        }
        self.tick_length = 1000.0 / f64::from(tick_rate);
        self.interval = self.intervals.quantile(0.5).unwrap_or(0.0).max(self.tick_length);

        let one_way = millis(round_trip) / 2.0;
        let server = millis(now.since(Time::ZERO)) + offset + one_way;
        let jitter = offset - self.offsets.quantile(1.0 - AGE_QUANTILE).unwrap_or(offset);
        let age = self.ages.quantile(AGE_QUANTILE).unwrap_or(0.0).max(one_way + jitter);
        let delay = (age + config.delay_intervals * self.interval).min(millis(config.max_delay));

        self.previous = self.server;
        (self.server, self.render) = match self.frame.replace(now) {
            None => (server, server - delay),
            Some(before) => {
                let elapsed = millis(now.since(before));
                (follow(self.server, server, elapsed), follow(self.render, server - delay, elapsed))
            }
        };
        self.render = self.render.min(self.server);
    }

    /// Notes an update that has arrived since the last frame, `interval` after the one before it.
    pub(super) fn count_update(&mut self, sampled: Millis, interval: Millis) {
        let waited = self.frame.map_or(0.0, |frame| millis(frame.since(self.arrived)));
        self.updates.count += 1.0;
        self.updates.ages += self.server - waited - sampled;
        self.updates.intervals += interval;
    }

    /// The latest time up to the newest packet's that has this low half.
    #[inline]
    pub(super) fn widen(&self, low_half: u32) -> Millis {
        self.newest as f64 - f64::from((self.newest as u32).wrapping_sub(low_half))
    }

    pub fn server_time(&self) -> Time {
        Time::from_micros((self.server * 1000.0) as u64)
    }

    pub fn render_time(&self) -> Time {
        Time::from_micros((self.render * 1000.0) as u64)
    }

    /// The ticks that lie between the render time and the server's.
    pub fn delay_ticks(&self) -> u64 {
        ((self.server - self.render) / self.tick_length).ceil() as u64
    }
}
