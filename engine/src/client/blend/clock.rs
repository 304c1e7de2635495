//! Estimates the server's time, and keeps the render time behind it.

use std::time::Duration;

use super::lag::{AGE_QUANTILE, Lag, OwnLag};
use super::window::Window;
use super::{BlendConfig, BlendMode, Millis, millis};
use crate::ids::{Tick, Time};

/// Packets that arrive this close together were held up together, and the last is the least late.
const BURST: Duration = Duration::from_millis(2);
/// A hand closes its distance to its target with this time constant, and gains or loses at most this
/// share of the time that passes.
const FOLLOW_TIME: Millis = 300.0;
const MAX_SLEW: f64 = 0.1;
/// A hand that is further off than this jumps ahead, or stands still.
const MAX_DRIFT: Millis = 250.0;
/// After the clocks have jumped, the first readings may have waited in a socket. For this long the
/// hands jump, or stand, to mend a much smaller drift.
const SETTLE_TIME: Duration = Duration::from_millis(1500);
const SETTLING_DRIFT: Millis = 10.0;
/// The simulation is paused once later ticks have brought the same time for this long.
const PAUSE: Duration = Duration::from_millis(200);
/// A player's sample can be later than the packet that relays it, if that tick ran late.
const MAX_LEAD: u32 = 60_000;

/// Moves a hand on by `elapsed` and towards `target`: never back, and never past the target.
pub(crate) fn follow(hand: Millis, target: Millis, elapsed: Millis, max_drift: Millis) -> Millis {
    let behind = target - (hand + elapsed);
    if behind.abs() > max_drift {
        return hand.max(target);
    }
    let most = elapsed * MAX_SLEW;
    hand + elapsed + (behind * elapsed / (elapsed + FOLLOW_TIME)).clamp(-most, most)
}

#[derive(Default)]
pub(crate) struct Clock {
    /// The server's time in each packet, less the local time of its arrival.
    offsets: Window,
    /// The link's own average would be spoilt for seconds by one ACK that waited through a hitch.
    round_trips: Window,
    round_trip: Millis,
    /// The time within which most packets arrive.
    transit: Millis,
    pub(super) lag: Lag,
    /// The longest delay of a single object, in the last frame and in this one.
    own_delays: [Millis; 2],
    /// The server's time in the newest packet, and when that arrived.
    pub(super) newest: u64,
    arrived: Time,
    /// The first tick that had that time.
    newest_tick: Tick,
    is_paused: bool,
    settles_at: Time,
    /// The local time of this frame, and the server's time in the one before.
    frame: Option<Time>,
    pub(super) previous: Millis,
    pub(super) server: Millis,
    pub(super) tick_length: Millis,
}

impl Clock {
    /// Notes a packet.
    #[inline]
    pub fn hear(&mut self, tick: Tick, server_millis: u64, arrived: Time) {
        if server_millis > self.newest || self.offsets.last_time().is_none() {
            self.read_offset(server_millis, arrived);
            (self.newest, self.newest_tick, self.arrived) = (server_millis, tick, arrived);
        } else if server_millis == self.newest && tick > self.newest_tick {
            self.is_paused |= arrived.since(self.arrived) >= PAUSE;
        }
    }

    fn read_offset(&mut self, server_millis: u64, arrived: Time) {
        // The server's time was rounded down.
        let offset = server_millis as f64 + 0.5 - millis(arrived.since(Time::ZERO));
        // A packet can be late but never early, so one that seems so proves a jump by itself.
        if std::mem::take(&mut self.is_paused) || self.offsets.is_topped_by(offset, MAX_DRIFT) {
            self.offsets.clear();
            self.lag.forget_ages();
            self.settles_at = arrived + SETTLE_TIME;
        } else if self.offsets.last_time().is_some_and(|last| arrived.since(last) < BURST) {
            self.offsets.drop_last();
        }
        self.offsets.push_level(arrived, offset);
    }

    pub fn note_round_trip(&mut self, sample: Duration, now: Time) {
        self.round_trips.push_level(now, millis(sample));
    }

    /// Starts the frame at `now`, unless that is the present one.
    #[inline]
    pub fn advance(&mut self, now: Time, tick_rate: f32, config: &BlendConfig) {
        if self.frame.is_none_or(|frame| frame < now) {
            self.start_frame(now, tick_rate, config);
        }
    }

    fn start_frame(&mut self, now: Time, tick_rate: f32, config: &BlendConfig) {
        let Some(offset) = self.offsets.quantile(0.5) else { return };
        self.tick_length = 1000.0 / f64::from(tick_rate);
        self.round_trip = self.round_trips.quantile(0.5).unwrap_or(0.0);
        let one_way = self.round_trip / 2.0;
        let server = match self.is_paused {
            true => self.newest as f64,
            false => millis(now.since(Time::ZERO)) + offset + one_way,
        };
        let jitter = offset - self.offsets.quantile(1.0 - AGE_QUANTILE).unwrap_or(offset);
        self.transit = one_way + jitter;
        let delay = self.lag.measure(now, (self.transit, self.tick_length), config);

        (self.previous, self.own_delays) = (self.server, [self.own_delays[1], 0.0]);
        (self.server, self.lag.render) = match self.frame.replace(now) {
            None => (server, server - delay),
            Some(before) => {
                let elapsed = if self.is_paused { 0.0 } else { millis(now.since(before)) };
                let error = (server - (self.server + elapsed)).abs();
                if error > MAX_DRIFT {
                    self.settles_at = now + SETTLE_TIME;
                }
                let drift = if now < self.settles_at { SETTLING_DRIFT } else { MAX_DRIFT };
                if error > drift {
                    self.lag.forget_ages();
                }
                (
                    follow(self.server, server, elapsed, drift),
                    follow(self.lag.render, server - delay, elapsed, drift),
                )
            }
        };
        self.lag.render = self.lag.render.min(self.server);
    }

    /// Brings one object's render time up to the present frame.
    pub(super) fn advance_own(&mut self, own: &mut OwnLag, config: &BlendConfig) {
        let before = own.server.replace(self.server);
        if let Some(now) = self.frame.filter(|_| before != own.server) {
            let delay = own.lag.measure(now, (self.transit, self.tick_length), config);
            own.lag.render = match (own.fixed, before) {
                (Some(fixed), _) => self.server - fixed.min(millis(config.max_delay)),
                (None, None) => self.lag.render,
                (None, Some(before)) => {
                    follow(own.lag.render, self.server - delay, self.server - before, MAX_DRIFT)
                }
            };
        }
        self.own_delays[1] = self.own_delays[1].max(self.server - own.lag.render);
    }

    /// Notes an update that has arrived since the last frame, `interval` after the one before it.
    pub(super) fn count_update(&mut self, sampled: Millis, interval: Millis) {
        let waited = self.frame.map_or(0.0, |frame| millis(frame.since(self.arrived)));
        self.lag.count_update(self.server - waited - sampled, interval);
    }

    /// The latest time up to a little after the newest packet's that has this low half.
    #[inline]
    pub(super) fn widen(&self, low_half: u32) -> Millis {
        let latest = self.newest + u64::from(MAX_LEAD);
        latest as f64 - f64::from((latest as u32).wrapping_sub(low_half))
    }

    pub fn server_time(&self) -> Time {
        Time::from_micros((self.server * 1000.0) as u64)
    }

    pub fn render_time(&self) -> Time {
        Time::from_micros((self.lag.render * 1000.0) as u64)
    }

    /// The usual round trip, as of the present frame.
    pub fn round_trip(&self) -> Millis {
        self.round_trip
    }

    /// The server's millisecond that the present frame shows. `None` before the first frame.
    pub fn shown_millis(&self, config: &BlendConfig) -> Option<u64> {
        self.frame.map(|_| match config.mode {
            BlendMode::None => self.newest,
            BlendMode::Interpolate => self.lag.render.round() as u64,
            BlendMode::Predict | BlendMode::Precise => self.server.round() as u64,
        })
    }

    /// Whether the present frame shows this millisecond or a later one, or none ever will.
    pub fn has_shown(&self, millis: u64, config: &BlendConfig) -> bool {
        self.is_paused || self.shown_millis(config) >= Some(millis)
    }

    /// The ticks that lie between the earliest render time and the server's.
    pub fn delay_ticks(&self) -> u64 {
        let delay = self.own_delays.into_iter().fold(self.server - self.lag.render, f64::max);
        (delay / self.tick_length).ceil() as u64
    }
}
