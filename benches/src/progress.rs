//! A progress bar.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::method::{Observer, Phase};
use crate::source::Source;
use crate::stage::{Sample, Stage};

/// Draws a run's progress on standard error, if that is a terminal, until it is dropped.
///
/// It has no thread of its own, which would disturb the timing and the count of allocations.
pub struct Progress(ProgressBar);

impl Progress {
    /// A bar that draws nothing unless `is_shown`.
    pub fn new(is_shown: bool) -> Self {
        let bar = if is_shown { ProgressBar::no_length() } else { ProgressBar::hidden() };
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Puts a text before the bar.
    pub fn with_prefix(self, text: &str) -> Self {
        self.0.set_prefix(format!("{text} "));
        self
    }
}

impl Observer for Progress {
    fn phase(&mut self, phase: Phase, ticks: Option<u32>) {
        let template = match ticks {
            Some(_) => "{prefix}{msg:11} {wide_bar} {pos}/{len} ticks, {eta} left",
            None => "{prefix}{msg:11} {spinner} {pos} ticks",
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("both are valid"));
        self.0.reset();
        self.0.set_length(ticks.unwrap_or(0).into());
        self.0.set_message(match phase {
            Phase::Connect => "connecting",
            Phase::Join => "joining",
            Phase::WarmUp => "warming up",
            Phase::Measure => "measuring",
            Phase::Settle => "settling",
        });
    }

    fn after_tick(&mut self, _: &Stage, _: &dyn Source, _: &Sample) {
        self.0.inc(1);
    }
}
