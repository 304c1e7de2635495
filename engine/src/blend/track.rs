//! One node of one object as it is shown: its curve, and the error that is being taken out.

use super::curve::{Point, beside, length};
use super::samples::{Fit, Samples};
use super::{BlendConfig, BlendMode, Clock, ErrorSmoothing, Millis, Pose, millis};
use crate::ids::Tick;
use crate::schema::Smoothing;

/// A pose that was shown longer ago than this is not smoothed from.
const MAX_FRAME: Millis = 250.0;

pub(super) struct Track {
    fit: Fit,
    /// Of the history that it was fitted to.
    version: (Option<Tick>, usize),
    /// The server's time in the frame in which it was last shown.
    shown: Millis,
    error: Option<Error>,
}

struct Error {
    /// What was shown less what should have been.
    offset: Point,
    /// The quaternion that the offset was taken from.
    side: wide::f64x4,
    since: Millis,
}

fn shown_time(clock: &Clock, config: &BlendConfig) -> Millis {
    if config.mode == BlendMode::Interpolate { clock.render } else { clock.server }
}

impl Track {
    pub fn new(samples: Samples, clock: &Clock) -> Option<Self> {
        let fit = samples.fit(shown_time(clock, samples.config), clock)?;
        Some(Self { fit, version: samples.version(), shown: clock.server, error: None })
    }

    /// An error of more than `snap` metres is jumped.
    #[inline]
    pub fn pose(&mut self, samples: Samples, clock: &mut Clock, snap: f64) -> Option<Pose> {
        let time = shown_time(clock, samples.config);
        let has_news = samples.version() != self.version || clock.newest as f64 > self.fit.quiet_at;
        if has_news || time >= self.fit.until {
            self.refit(samples, clock, (has_news, snap))?;
        }
        self.shown = clock.server;
        let on_curve = self.fit.curve.at(time, samples.config);
        Some(self.with_error(on_curve, clock.server, samples.config).into())
    }

    fn refit(
        &mut self,
        samples: Samples,
        clock: &mut Clock,
        (has_news, snap): (bool, f64),
    ) -> Option<()> {
        let (config, time) = (samples.config, shown_time(clock, samples.config));
        let old = std::mem::replace(&mut self.fit, samples.fit(time, clock)?);
        self.version = samples.version();
        if let (sampled, Some(interval)) = self.fit.newest
            && sampled > old.newest.0
            && self.shown >= clock.previous
            && interval <= millis(config.max_delay)
        {
            clock.count_update(sampled, interval);
        }

        let has_new_writer = Smoothing::is_hand_over(old.cut, self.fit.cut);
        let has_teleported = self.fit.cut != old.cut && !has_new_writer;
        if has_teleported
            || config.mode == BlendMode::Precise
            || clock.server - self.shown > MAX_FRAME
        {
            self.error = None;
        } else if has_news && time < old.until || has_new_writer {
            // A curve that has run its course meets the next one, and leaves no error.
            let (was, is) = (old.curve.at(time, config), self.fit.curve.at(time, config));
            if (was.position, was.rotation) != (is.position, is.rotation) {
                let was = self.with_error(was, clock.server, config);
                let offset = Point {
                    position: was.position - is.position,
                    velocity: was.velocity - is.velocity,
                    rotation: beside(was.rotation, is.rotation) - is.rotation,
                };
                let error = Error { offset, side: is.rotation, since: clock.server };
                self.error = (length(offset.position) <= snap).then_some(error);
            }
        }
        Some(())
    }

    #[inline]
    fn with_error(&mut self, mut point: Point, now: Millis, config: &BlendConfig) -> Point {
        let span = millis(config.smoothing_time);
        self.error.take_if(|error| now - error.since >= span);
        let Some(Error { offset: error, side, since }) = &self.error else { return point };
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
