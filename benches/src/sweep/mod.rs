//! Runs a scenario at every combination of some settings.

mod axes;
mod fit;
mod table;

use anyhow::Result;
pub(crate) use axes::{Axes, Point};
pub(crate) use fit::most_players;
pub(crate) use table::{Format, Table};

use crate::method::check_size;
use crate::{Observer, Scenario, Settings, Source, Summary, measure};

/// What all the runs have in common.
pub(crate) struct Sweep {
    pub scenario: Scenario,
    pub settings: Settings,
}

/// One line of the output.
pub(crate) struct Row {
    pub point: Point,
    /// With the point's changes.
    pub settings: Settings,
    /// `None` if a search found that no count of players fits.
    pub summary: Result<Option<Summary>>,
    /// After a search: the budget in milliseconds, and why there are no more players.
    pub fit: Option<(f64, &'static str)>,
}

impl Row {
    pub fn figures(&self) -> Option<&Summary> {
        self.summary.as_ref().ok()?.as_ref()
    }
}

impl Sweep {
    /// Fails at once if the point cannot be run.
    pub fn source(&self, point: &Point) -> Result<Box<dyn Source>> {
        let source = self.scenario.source(point.overrides, self.settings.seed)?;
        check_size(source.plan(), self.settings.stalled).map(|()| source)
    }

    pub fn run(&self, point: Point, observer: &mut dyn Observer) -> Row {
        let mut settings = point.conditions.applied_to(self.settings.clone());
        settings.threads = point.threads.map_or(settings.threads, usize::from);
        let measured = |mut source: Box<dyn Source>| measure(&mut *source, &settings, observer);
        let summary = self.source(&point).and_then(measured).map(Some);
        Row { point, settings, summary, fit: None }
    }
}
