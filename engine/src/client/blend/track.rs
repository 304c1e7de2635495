//! One node of one object as it is shown: its curve, and the error that is being taken out.

use super::curve::Point;
use super::error::{Error, MAX_FRAME};
use super::hold::Hold;
use super::samples::{Fit, Samples};
use super::{BlendConfig, BlendMode, Clock, Millis, Pose, millis};
use crate::ids::Tick;
use crate::schema::Smoothing;

pub(super) struct Track {
    fit: Fit,
    /// Of the history that it was fitted to.
    version: (Option<Tick>, usize),
    /// The server's time in the frame in which it was last shown.
    shown: Millis,
    error: Error,
    hold: Option<Box<Hold>>,
}

fn shown_time(clock: &Clock, config: &BlendConfig) -> Millis {
    if config.mode == BlendMode::Interpolate { clock.lag.render } else { clock.server }
}

impl Track {
    pub fn new(samples: Samples, clock: &Clock, follows_hand_over: bool) -> Option<Self> {
        let (config, time) = (samples.config, shown_time(clock, samples.config));
        let fit = samples.fit(time, None, clock)?;
        let hold = (follows_hand_over && config.mode != BlendMode::Precise)
            .then(|| Box::new(Hold::new(fit.curve.at(time, config), time)));
        Some(Self {
            fit,
            version: samples.version(),
            shown: clock.server,
            error: Error::default(),
            hold,
        })
    }

    /// Starts from a pose that was shown at a time on the server's clock.
    pub fn fade_from(
        &mut self,
        (pose, shown): (Pose, Millis),
        (clock, config): (&Clock, &BlendConfig),
        snap: f64,
    ) {
        if clock.server - shown <= MAX_FRAME {
            let on_curve = self.fit.curve.at(shown_time(clock, config), config);
            self.error = Error::between(pose.into(), on_curve, clock.server, snap);
        }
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
        let point = self.error.add_to(on_curve, clock.server, samples.config);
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
            (self.error, self.hold) = Default::default();
            return Some(());
        }
        if Smoothing::is_hand_over(old.cut, self.fit.newest_cut) {
            let then = time - (clock.server - self.shown);
            let shown = self.error.add_to(old.curve.at(then, config), self.shown, config);
            self.hold.get_or_insert_with(|| Box::new(Hold::new(shown, time))).extend(time);
        }
        // A curve that has run its course meets the next one, and leaves no error.
        if has_news && time < old.until {
            let (was, is) = (old.curve.at(time, config), self.fit.curve.at(time, config));
            if (was.position, was.rotation) != (is.position, is.rotation) {
                let was = self.error.add_to(was, clock.server, config);
                self.error = Error::between(was, is, clock.server, snap);
            }
        }
        Some(())
    }
}
