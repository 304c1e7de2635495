//! The arithmetic of a pose over time. Each vector and quaternion is one SIMD value.

use wide::f64x4;

use super::{BlendConfig, Millis, Pose, millis};
use crate::schema::NodeLayout;

const SECONDS: f64 = 1e-3;

#[inline]
pub(super) fn dot(a: f64x4, b: f64x4) -> f64 {
    (a * b).reduce_add()
}

#[inline]
pub(super) fn length(vector: f64x4) -> f64 {
    dot(vector, vector).sqrt()
}

/// Of the two quaternions for a rotation, the one on the side of `other`.
#[inline]
pub(super) fn beside(rotation: f64x4, other: f64x4) -> f64x4 {
    if dot(rotation, other) < 0.0 { -rotation } else { rotation }
}

/// Whether a cubic would back up between two ends that head the same way. By Fritsch and Carlson's
/// condition it does not while neither end is over three times as fast as the chord.
fn backs_up(chord: f64x4, [from, to]: [f64x4; 2]) -> bool {
    dot(from, to) > 0.0 && [from, to].into_iter().any(|end| dot(end, end) > 3.0 * dot(chord, end))
}

/// A pose, or the difference of two. Its rotation need not have unit length.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    pub position: f64x4,
    pub velocity: f64x4,
    pub rotation: f64x4,
}

impl From<Pose> for Point {
    #[inline]
    fn from(pose: Pose) -> Self {
        let widen = |[x, y, z]: [f64; 3]| f64x4::from([x, y, z, 0.0]);
        let (position, velocity) = (widen(pose.position), widen(pose.velocity));
        Self { position, velocity, rotation: pose.rotation.into() }
    }
}

impl From<Point> for Pose {
    #[inline]
    fn from(point: Point) -> Self {
        let narrow = |vector: f64x4| {
            let [x, y, z, _] = vector.to_array();
            [x, y, z]
        };
        // A rotation straight from a state is a unit as far as an `f32` can tell, and stays exact.
        let size = length(point.rotation);
        let rotation =
            if (size - 1.0).abs() < 1e-6 { point.rotation } else { point.rotation / size };
        Self {
            position: narrow(point.position),
            velocity: narrow(point.velocity),
            rotation: rotation.to_array(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Course {
    Still,
    /// Ends at a sample, this many seconds on.
    Between(f64),
    /// Runs on past the newest sample, and then slows to a stop.
    Ahead,
}

/// Polynomials in the seconds since `start`, lowest power first.
#[derive(Clone, Copy)]
pub(super) struct Curve {
    start: Millis,
    course: Course,
    position: [f64x4; 4],
    velocity: [f64x4; 2],
    rotation: [f64x4; 2],
}

impl Curve {
    pub fn still(point: Point) -> Self {
        let zero = f64x4::ZERO;
        Self {
            start: 0.0,
            course: Course::Still,
            position: [point.position, zero, zero, zero],
            velocity: [point.velocity, zero],
            rotation: [point.rotation, zero],
        }
    }

    /// A cubic also leaves and arrives with the ends' velocities. Where it would back up, as over
    /// the pause of a hand-over, a line takes its place.
    pub fn between(
        [(start, from), (end, to)]: [(Millis, Point); 2],
        has_velocity: bool,
        is_cubic: bool,
    ) -> Self {
        let span = (end - start) * SECONDS;
        let chord = (to.position - from.position) / span;
        let mut curve = Self { start, course: Course::Between(span), ..Self::still(from) };
        curve.position[1] = chord;
        if is_cubic && !backs_up(chord, [from.velocity, to.velocity]) {
            let (leaving, arriving) = (from.velocity - chord, to.velocity - chord);
            curve.position[1] = from.velocity;
            curve.position[2] = -(leaving * 2.0 + arriving) / span;
            curve.position[3] = (leaving + arriving) / (span * span);
        }
        curve.velocity = match has_velocity {
            true => [from.velocity, (to.velocity - from.velocity) / span],
            false => [chord, f64x4::ZERO],
        };
        curve.rotation[1] = (beside(to.rotation, from.rotation) - from.rotation) / span;
        curve
    }

    /// Goes on from the second point as it came from the first, which may be the same.
    pub fn ahead([(before, from), (start, to)]: [(Millis, Point); 2], node: &NodeLayout) -> Self {
        let mut curve = Self { start, course: Course::Ahead, ..Self::still(to) };
        if before < start {
            let span = (start - before) * SECONDS;
            curve.rotation[1] = (to.rotation - beside(from.rotation, to.rotation)) / span;
            if node.velocity.is_none() {
                curve.velocity[0] = (to.position - from.position) / span;
            }
        }
        if node.position.is_some() {
            curve.position[1] = curve.velocity[0];
        }
        curve
    }

    #[inline]
    pub fn at(&self, time: Millis, config: &BlendConfig) -> Point {
        let since = (time - self.start).max(0.0);
        let (seconds, pace) = match self.course {
            Course::Still => {
                let (position, velocity) = (self.position[0], self.velocity[0]);
                return Point { position, velocity, rotation: self.rotation[0] };
            }
            Course::Between(span) => ((since * SECONDS).min(span), 1.0),
            Course::Ahead => {
                let (cap, stop) = (millis(config.max_prediction), millis(config.stop_time));
                let braking = (since - cap).clamp(0.0, stop);
                let pace = if since > cap + stop { 0.0 } else { 1.0 - braking / stop.max(1e-9) };
                ((since.min(cap) + braking * (1.0 + pace) / 2.0) * SECONDS, pace)
            }
        };
        let [a, b, c, d] = self.position;
        Point {
            position: a + (b + (c + d * seconds) * seconds) * seconds,
            velocity: (self.velocity[0] + self.velocity[1] * seconds) * pace,
            rotation: self.rotation[0] + self.rotation[1] * seconds,
        }
    }
}
