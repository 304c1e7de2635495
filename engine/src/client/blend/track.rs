//! One node of one object as it is shown: its curve, and the error that is being taken out.

use super::curve::{Point, beside, length};
use super::hold::Hold;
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
    hold: Option<Box<Hold>>,
}

struct Error {
    /// What was shown less what should have been.
    offset: Point,
    /// The quaternion that the offset was taken from.
    side: wide::f64x4,
    since: Millis,
}

impl Error {
    /// `None` if it is to be jumped.
    fn between(was: Point, is: Point, since: Millis, snap: f64) -> Option<Self> {
        let offset = Point {
            position: was.position - is.position,
            velocity: was.velocity - is.velocity,
            rotation: beside(was.rotation, is.rotation) - is.rotation,
        };
        (length(offset.position) <= snap).then_some(Self { offset, side: is.rotation, since })
    }
}

fn shown_time(clock: &Clock, config: &BlendConfig) -> Millis {
    if config.mode == BlendMode::Interpolate { clock.render } else { clock.server }
}

impl Track {
    pub fn new(samples: Samples, clock: &Clock, follows_hand_over: bool) -> Option<Self> {
        let (config, time) = (samples.config, shown_time(clock, samples.config));
        let fit = samples.fit(time, None, clock)?;
        let hold = (follows_hand_over && config.mode != BlendMode::Precise)
            .then(|| Box::new(Hold::new(fit.curve.at(time, config), time)));
        Some(Self { fit, version: samples.version(), shown: clock.server, error: None, hold })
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
        let point = self.with_error(on_curve, clock.server, samples.config);
        Some(match self.hold {
            None => point.into(),
            Some(_) => self.held(point, samples, clock, snap).into(),
        })
    }

    #[cold]
    fn held(&mut self, point: Point, samples: Samples, clock: &Clock, snap: f64) -> Point {
        let (config, time) = (samples.config, shown_time(clock, samples.config));
        let hold = self.hold.take().filter(|hold| !hold.is_jump(point, snap, config));
        let Some(mut hold) = hold else { return point };
        let (shown, on_curve) = (hold.level(point), self.fit.curve.at(time, config));
        if !hold.is_over(on_curve, time) && !samples.has_stopped() {
            hold.follow(shown, on_curve);
            self.hold = Some(hold);
        } else if shown.position != point.position {
            self.error = Error::between(shown, on_curve, clock.server, snap);
        }
        shown
    }

    fn refit(
        &mut self,
        samples: Samples,
        clock: &mut Clock,
        (has_news, snap): (bool, f64),
    ) -> Option<()> {
        let (config, time) = (samples.config, shown_time(clock, samples.config));
        let fit = samples.fit(time, Some(self.fit.cut), clock)?;
        let old = std::mem::replace(&mut self.fit, fit);
        self.version = samples.version();
        if let (sampled, Some(interval)) = self.fit.newest
            && sampled > old.newest.0
            && self.shown >= clock.previous
            && interval <= millis(config.max_delay)
        {
            clock.count_update(sampled, interval);
        }

        if Smoothing::is_teleport(old.cut, self.fit.cut)
            || config.mode == BlendMode::Precise
            || clock.server - self.shown > MAX_FRAME
        {
            (self.error, self.hold) = (None, None);
            return Some(());
        }
        if Smoothing::is_hand_over(old.cut, self.fit.newest_cut) {
            let then = time - (clock.server - self.shown);
            let shown = self.with_error(old.curve.at(then, config), self.shown, config);
            self.hold.get_or_insert_with(|| Box::new(Hold::new(shown, time))).extend(time);
        }
        // A curve that has run its course meets the next one, and leaves no error.
        if has_news && time < old.until {
            let (was, is) = (old.curve.at(time, config), self.fit.curve.at(time, config));
            if (was.position, was.rotation) != (is.position, is.rotation) {
                let was = self.with_error(was, clock.server, config);
                self.error = Error::between(was, is, clock.server, snap);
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
