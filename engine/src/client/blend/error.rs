//! Takes a pose that has proved wrong back on course.

use super::curve::{Curve, Point, beside, length};
use super::{BlendConfig, Clock, ErrorSmoothing, Millis, Pose, millis};
use crate::schema::NodeLayout;

/// A pose that was shown longer ago than this is not smoothed from.
pub(super) const MAX_FRAME: Millis = 250.0;

struct Offset {
    /// What was shown less what should have been.
    point: Point,
    /// The quaternion that it was taken from.
    side: wide::f64x4,
    since: Millis,
}

/// An error that is being taken out, or none.
#[derive(Default)]
pub(super) struct Error(Option<Offset>);

impl Error {
    /// None if it is to be jumped.
    pub fn between(was: Point, is: Point, since: Millis, snap: f64) -> Self {
        let point = Point {
            position: was.position - is.position,
            velocity: was.velocity - is.velocity,
            rotation: beside(was.rotation, is.rotation) - is.rotation,
        };
        Self((length(point.position) <= snap).then_some(Offset { point, side: is.rotation, since }))
    }

    /// The point with what is left of the error.
    #[inline]
    pub fn add_to(&mut self, mut point: Point, now: Millis, config: &BlendConfig) -> Point {
        let span = millis(config.smoothing_time);
        self.0.take_if(|error| now - error.since >= span);
        let Some(Offset { point: error, side, since }) = &self.0 else { return point };
        let (done, seconds) = ((now - since) / span, span / 1000.0);
        let left = 1.0 - done;
        match config.smoothing {
            ErrorSmoothing::Position => point.position += error.position * left,
            // The cubic that starts with both errors and ends with neither.
            ErrorSmoothing::Velocity => {
                point.position += error.position * (left * left * (1.0 + 2.0 * done))
                    + error.velocity * (left * left * done * seconds);
                point.velocity += error.velocity * (left * (1.0 - 3.0 * done))
                    - error.position * (6.0 * done * left / seconds);
            }
        }
        // The next curve may have the other of the rotation's two quaternions.
        point.rotation = beside(point.rotation, *side) + error.rotation * left;
        point
    }
}

/// Draws a predicted node, and fades what rollbacks do to it.
#[derive(Default)]
pub(crate) struct Correction {
    error: Error,
    /// The server's time in the frame in which it was last drawn.
    shown: Option<Millis>,
}

impl Correction {
    /// Whether there is a pose on screen for a rollback to fade from.
    pub fn is_drawn(&self) -> bool {
        self.shown.is_some()
    }

    /// The pose a `share` of the way between two ticks. `error` is the pose of one tick before the
    /// rollbacks since the last frame, and after them.
    pub fn pose(
        &mut self,
        (node, ends): (&NodeLayout, [Pose; 2]),
        (share, tick_length): (f64, Millis),
        error: Option<[Pose; 2]>,
        (clock, config): (&Clock, &BlendConfig),
    ) -> Pose {
        let (now, snap) = (clock.server, config.snap_on_screen);
        let is_recent = self.shown.replace(now).is_some_and(|shown| now - shown <= MAX_FRAME);
        if let Some([was, is]) = error.filter(|[was, is]| is_recent && was != is) {
            let was = self.error.add_to(was.into(), now, config);
            self.error = Error::between(was, is.into(), now, snap);
        }
        let [from, to] = ends.map(Point::from);
        let curve = match length(to.position - from.position) <= snap {
            true => {
                Curve::between([(0.0, from), (tick_length, to)], node.velocity.is_some(), false)
            }
            false => Curve::still(to),
        };
        self.error.add_to(curve.at(share * tick_length, config), now, config).into()
    }
}
