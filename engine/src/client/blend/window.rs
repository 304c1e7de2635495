//! The recent readings of one quantity.

use std::collections::VecDeque;
use std::time::Duration;

use smallvec::SmallVec;

use super::Millis;
use crate::ids::Time;

/// One reading is kept for each slot of time, so that the window is as long at any rate of ticks or
/// frames. It reaches further back where readings are rare.
const SLOT_MICROS: u64 = 32_000;
const READINGS: usize = 48;
/// A quantity has moved to a new level once its readings have stayed there for this long, and are at
/// least this many: three keep-alives are enough, and a spike of latency is not.
const STEP_TIME: Duration = Duration::from_millis(450);
const STEP_READINGS: usize = 3;
/// The new level is this much further from the old one than a multiple of its own spread.
const MIN_STEP: Millis = 20.0;
const STEP_SPREADS: f64 = 4.0;

/// Its quantiles ignore the few readings that a hitch spoils.
#[derive(Default)]
pub(crate) struct Window {
    readings: VecDeque<(Time, Millis)>,
}

fn extremes(readings: impl Iterator<Item = Millis>) -> (Millis, Millis) {
    readings.fold((Millis::MAX, Millis::MIN), |(low, high), it| (low.min(it), high.max(it)))
}

impl Window {
    /// When the newest reading was taken.
    pub fn last_time(&self) -> Option<Time> {
        self.readings.back().map(|&(at, _)| at)
    }

    /// Whether this time's slot has no reading yet.
    pub fn is_due(&self, now: Time) -> bool {
        let slot = |time: Time| time.as_micros() / SLOT_MICROS;
        self.last_time().is_none_or(|last| slot(last) < slot(now))
    }

    pub fn push(&mut self, now: Time, reading: Millis) {
        if self.readings.len() == READINGS {
            self.readings.pop_front();
        }
        self.readings.push_back((now, reading));
    }

    /// For a quantity that keeps a level or steps to another: takes the reading if one is due, and
    /// drops those from before a step.
    pub fn push_level(&mut self, now: Time, reading: Millis) {
        if self.is_due(now) {
            self.push(now, reading);
            self.readings.drain(..self.step(now).unwrap_or(0));
        }
    }

    pub fn len(&self) -> usize {
        self.readings.len()
    }

    pub fn drop_last(&mut self) {
        self.readings.pop_back();
    }

    pub fn clear(&mut self) {
        self.readings.clear();
    }

    pub fn quantile(&self, share: f64) -> Option<Millis> {
        let rank = (self.readings.len().checked_sub(1)? as f64 * share).round() as usize;
        let mut copy: SmallVec<[_; READINGS]> = self.readings.iter().map(|it| it.1).collect();
        Some(*copy.select_nth_unstable_by(rank, f64::total_cmp).1)
    }

    /// Whether the reading is more than `margin` above all that are kept.
    pub fn is_topped_by(&self, reading: Millis, margin: Millis) -> bool {
        !self.readings.is_empty() && self.readings.iter().all(|it| reading > it.1 + margin)
    }

    /// The first reading of a new level, if there is one.
    fn step(&self, now: Time) -> Option<usize> {
        let first = self.readings.iter().rposition(|&(at, _)| now.since(at) >= STEP_TIME)?;
        let first = first.min(self.readings.len().checked_sub(STEP_READINGS)?);
        let (low, high) = extremes(self.readings.range(first..).map(|it| it.1));
        let median = self.quantile(0.5)?;
        let step = (low - median).max(median - high);
        (step > MIN_STEP + STEP_SPREADS * (high - low)).then_some(first)
    }
}
