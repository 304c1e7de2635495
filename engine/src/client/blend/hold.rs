//! Keeps a pose from running backwards after a change of authority.
//!
//! Nobody moves an object while it changes hands, but onlookers carry it on. They then have it too
//! far ahead, and wait there for its new writer to catch up.

use wide::f64x4;

use super::curve::{Point, dot, length};
use super::{BlendConfig, Millis, millis};

/// Enough for a new writer's first samples to arrive, and to pass the furthest prediction.
const LONGEST: Millis = 1000.0;

pub(super) struct Hold {
    /// The last velocity that was not zero, and the highest speed.
    heading: f64x4,
    top_speed: f64,
    shown: f64x4,
    until: Millis,
}

impl Hold {
    pub fn new(shown: Point, now: Millis) -> Self {
        let Point { position, velocity, .. } = shown;
        let (top_speed, until) = (length(velocity), now + LONGEST);
        Self { heading: velocity, top_speed, shown: position, until }
    }

    pub fn extend(&mut self, now: Millis) {
        self.until = now + LONGEST;
    }

    /// How far, in metres, the point is behind what was shown.
    fn lag(&self, point: Point) -> f64 {
        let speed = length(self.heading);
        if speed > 0.0 { dot(self.shown - point.position, self.heading) / speed } else { 0.0 }
    }

    /// Whether the object was moved back by more than prediction explains.
    pub fn is_jump(&self, point: Point, snap: f64, config: &BlendConfig) -> bool {
        let reach = millis(config.max_prediction + config.stop_time) / 1000.0;
        self.lag(point) > snap + self.top_speed * reach
    }

    /// Whether its time is up, or the object has turned round.
    pub fn is_over(&self, on_curve: Point, now: Millis) -> bool {
        now >= self.until || dot(on_curve.velocity, self.heading) < 0.0
    }

    /// The point, brought level with what was shown if it is behind that.
    pub fn level(&self, mut point: Point) -> Point {
        let lag = self.lag(point);
        if lag > 0.0 {
            let forward = self.heading / length(self.heading);
            point.position += forward * lag;
            point.velocity -= forward * dot(point.velocity, forward);
        }
        point
    }

    pub fn follow(&mut self, shown: Point, on_curve: Point) {
        let speed = length(on_curve.velocity);
        if speed > 0.0 {
            (self.heading, self.top_speed) = (on_curve.velocity, self.top_speed.max(speed));
        }
        self.shown = shown.position;
    }
}
