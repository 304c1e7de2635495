//! How far behind the server's time objects are shown: all of them, or one.

use rustc_hash::FxHashMap;

use super::window::Window;
use super::{BlendConfig, BlendDelay, BlendMode, Clock, Millis, millis};
use crate::ids::{ObjectId, Time};

/// The share of updates that the delay waits for.
pub(super) const AGE_QUANTILE: f64 = 0.9;

/// The updates that the blender has come across since the last reading.
#[derive(Default)]
struct Updates {
    count: f64,
    ages: Millis,
    intervals: Millis,
}

/// A render time, and the readings that it follows.
#[derive(Default)]
pub(super) struct Lag {
    /// How old updates are when they arrive, and how far apart. One reading is the mean of many.
    ages: Window,
    intervals: Window,
    updates: Updates,
    pub render: Millis,
    /// The usual time between an object's updates.
    pub interval: Millis,
}

impl Lag {
    pub fn count_update(&mut self, age: Millis, interval: Millis) {
        self.updates.count += 1.0;
        self.updates.ages += age;
        self.updates.intervals += interval;
    }

    /// Forgets what was measured by a clock that has proved wrong.
    pub fn forget_ages(&mut self) {
        self.ages.clear();
        self.updates = Updates::default();
    }

    /// Takes the frame's reading, and returns the delay to aim for. No update is younger than `transit`.
    pub fn measure(
        &mut self,
        now: Time,
        (transit, tick_length): (Millis, Millis),
        config: &BlendConfig,
    ) -> Millis {
        if self.updates.count > 0.0 && self.intervals.is_due(now) {
            let Updates { count, ages, intervals } = std::mem::take(&mut self.updates);
            self.ages.push(now, ages / count);
            self.intervals.push(now, intervals / count);
        }
        self.interval = self.intervals.quantile(0.5).unwrap_or(0.0).max(tick_length);
        let age = self.ages.quantile(AGE_QUANTILE).unwrap_or(0.0).max(transit);
        (age + config.delay_intervals * self.interval).min(millis(config.max_delay))
    }
}

/// A lag that is one object's alone.
pub(super) struct OwnLag {
    pub lag: Lag,
    pub fixed: Option<Millis>,
    /// The server's time when it last moved on.
    pub server: Option<Millis>,
}

#[derive(Default)]
struct Override {
    mode: Option<BlendMode>,
    lag: Option<OwnLag>,
}

/// The objects that have a mode or a delay of their own.
#[derive(Default)]
pub(super) struct Overrides(FxHashMap<ObjectId, Override>);

impl Overrides {
    /// Says whether that is a change.
    pub fn set_mode(&mut self, object: ObjectId, mode: Option<BlendMode>) -> bool {
        std::mem::replace(&mut self.0.entry(object).or_default().mode, mode) != mode
    }

    /// Says whether that is a change.
    pub fn set_delay(&mut self, object: ObjectId, delay: BlendDelay) -> bool {
        let wanted = match delay {
            BlendDelay::Shared => None,
            BlendDelay::Own => Some(None),
            BlendDelay::Fixed(delay) => Some(Some(millis(delay))),
        };
        let own = &mut self.0.entry(object).or_default().lag;
        let is_new = own.as_ref().map(|own| own.fixed) != wanted;
        if is_new {
            *own = wanted.map(|fixed| OwnLag { lag: Lag::default(), fixed, server: None });
        }
        is_new
    }

    pub fn forget(&mut self, object: ObjectId) {
        self.0.remove(&object);
    }

    /// Runs `show` with the clock and the settings as they are for the object.
    #[inline]
    pub fn apply<R>(
        &mut self,
        object: ObjectId,
        (clock, config): (&mut Clock, &BlendConfig),
        show: impl FnOnce(&mut Clock, &BlendConfig) -> R,
    ) -> R {
        let (mut config, mut own_lag, own_config) = (config, None, &mut None);
        if let Some(own) = self.0.get_mut(&object) {
            config = own_config.insert(config.mode(own.mode.unwrap_or(config.mode)));
            own_lag = own.lag.as_mut();
        }
        if let Some(own) = &mut own_lag {
            clock.advance_own(own, config);
            std::mem::swap(&mut clock.lag, &mut own.lag);
        }
        let shown = show(clock, config);
        own_lag.into_iter().for_each(|own| std::mem::swap(&mut clock.lag, &mut own.lag));
        shown
    }
}
