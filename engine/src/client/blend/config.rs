use std::time::Duration;

use crate::error::Error;

const LONGEST_SETTING: Duration = Duration::from_secs(10);

/// Which moment a pose shows, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlendMode {
    /// The newest state as it is.
    None,
    /// The render time, between two states. Accurate and smooth, but in the past.
    #[default]
    Interpolate,
    /// The server's present, carried on from the newest state. Errors are smoothed away.
    Predict,
    /// Like `Predict`, but each new state takes effect at once. Closer, and less smooth.
    Precise,
}

/// How far behind the server's time `BlendMode::Interpolate` shows an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlendDelay {
    /// The render delay, which follows the updates of all objects that have it.
    #[default]
    Shared,
    /// One that follows this object's updates alone: for one that a player writes, or on a slow rate.
    Own,
    /// This long, up to `BlendConfig::max_delay`.
    Fixed(Duration),
}

/// How a pose that proves wrong gets back on course.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorSmoothing {
    /// The error shrinks at an even rate. The position has no jump, but the velocity has.
    #[default]
    Position,
    /// The object steers back from the velocity that it had. Neither jumps, but it strays further.
    Velocity,
}

/// The settings of the blender. Start from the default, and chain setters or change fields. No time
/// may be above ten seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BlendConfig {
    /// Which moment a pose shows.
    pub mode: BlendMode,
    /// The render time stays this many update intervals behind the states that arrive. Each one
    /// beyond the first rides out one more lost update.
    pub delay_intervals: f64,
    /// The render time is at most this far behind the server's.
    pub max_delay: Duration,
    /// How far past its newest state an object is carried on at full speed.
    pub max_prediction: Duration,
    /// It then slows to a stop over this time.
    pub stop_time: Duration,
    /// How an error is taken out.
    pub smoothing: ErrorSmoothing,
    /// How long that takes. Longer is smoother, and further from the truth.
    pub smoothing_time: Duration,
    /// An error of more metres than this is jumped, and not smoothed. So is a step between two
    /// states that is this much longer than the object's speed explains.
    pub snap_on_screen: f64,
    /// The error in metres that is jumped for an object that is off screen.
    pub snap_off_screen: f64,
}

impl Default for BlendConfig {
    fn default() -> Self {
        Self {
            mode: BlendMode::default(),
            delay_intervals: 2.0,
            max_delay: Duration::from_millis(600),
            max_prediction: Duration::from_millis(300),
            stop_time: Duration::from_millis(200),
            smoothing: ErrorSmoothing::default(),
            smoothing_time: Duration::from_millis(100),
            snap_on_screen: 8.0,
            snap_off_screen: 0.5,
        }
    }
}

impl BlendConfig {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let refuse = |name, rule| Err(Error::invalid(format!("blend.{name} must be {rule}")));
        for (name, time) in [
            ("max_delay", self.max_delay),
            ("max_prediction", self.max_prediction),
            ("stop_time", self.stop_time),
            ("smoothing_time", self.smoothing_time),
        ] {
            if time > LONGEST_SETTING {
                return refuse(name, "at most ten seconds");
            }
        }
        for (name, metres) in
            [("snap_on_screen", self.snap_on_screen), ("snap_off_screen", self.snap_off_screen)]
        {
            if metres.is_nan() || metres < 0.0 {
                return refuse(name, "zero or more");
            }
        }
        match self.delay_intervals {
            0.0..=100.0 => Ok(()),
            _ => refuse("delay_intervals", "from 0 to 100"),
        }
    }
}
