//! `run`: a seeded world, or a scenario file's.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Flags;
use crate::tap::TapFlags;
use crate::{
    Overrides, Progress, Report, Scenario, Tap, measure_hand_overs, measure_shooter_through_edge,
};

#[derive(clap::Parser)]
pub(super) struct Args {
    /// A scenario file, or arena, broadcast, idle, churn, royale, mmo, battle, crowd,
    /// mixed, mixed-runtime, handover or shooter
    #[arg(default_value = "arena")]
    scenario: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: Flags,
    /// Time each batch on one thread, and project the tick onto 16 and 64 cores
    #[arg(long, conflicts_with = "threads")]
    project: bool,
    #[command(flatten)]
    tap: TapFlags,
    /// For shooter: serve the players from an edge that is this many milliseconds from the game, each way
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u64).range(..=200))]
    edge: Option<u64>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let (tap, is_shooter) = (self.tap.open()?, self.scenario.as_os_str() == "shooter");
        ensure!(
            is_shooter || self.edge.is_none(),
            "only shooter takes --edge: for other worlds, see `edges`"
        );
        if self.scenario.as_os_str() == "handover" {
            ensure!(!self.project, "handover takes no --project");
            let (settings, mut report) = (self.flags.settings()?, self.flags.report.open()?);
            let play = |observers: (Progress, Tap), report: &mut Report| {
                measure_hand_overs(self.overrides, &settings, &mut (observers, report))
            };
            let summary = play((self.flags.progress(), tap.clone()), &mut report)?;
            let status = super::print(&tap.finish(&summary)?, summary.check(), self.flags.json)?;
            let repeat = |second: &mut Report| {
                play((self.flags.playback_progress(), Tap::default()), second)
            };
            report.follow_worst_of_hand_overs(&settings, repeat)?;
            return report.write_hand_overs(&settings, &summary).map(|()| status);
        }
        if is_shooter {
            let is_plain = !self.project && self.flags.report.report.is_none();
            ensure!(is_plain, "shooter takes no --project or --report");
            let settings = self.flags.settings()?;
            let (delay, observers) =
                (self.edge.map(Duration::from_millis), &mut (self.flags.progress(), tap.clone()));
            let summary =
                measure_shooter_through_edge(self.overrides, &settings, delay, observers)?;
            return super::print(&tap.finish(&summary)?, summary.check(), self.flags.json);
        }
        let scenario = find(&self.scenario)?;
        let settings = self.flags.applied_to(scenario.settings())?;
        self.flags.measure(
            || scenario.source(self.overrides, settings.seed),
            &settings,
            (self.project, tap),
        )
    }
}

/// Also says which of a file's types take no part, as that is easily overlooked.
pub(super) fn find(name: &Path) -> Result<Scenario> {
    let scenario = Scenario::find(name)?;
    if let Scenario::File(file) = &scenario {
        let unused = file.unused_types().collect::<Vec<_>>().join("`, `");
        if !unused.is_empty() {
            eprintln!("note: there are no objects of `{unused}`: an `[[objects]]` table adds some");
        }
    }
    Ok(scenario)
}
