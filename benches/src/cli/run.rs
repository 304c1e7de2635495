//! `run`: a seeded world, or a scenario file's.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::Flags;
use crate::{Overrides, Progress, Report, Scenario, measure_hand_overs, measure_shooter};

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
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.scenario.as_os_str() == "handover" {
            ensure!(!self.project, "handover takes no --project");
            let (settings, mut report) = (self.flags.settings()?, self.flags.report.open()?);
            let play = |progress: Progress, report: &mut Report| {
                measure_hand_overs(self.overrides, &settings, &mut (progress, report))
            };
            let summary = play(self.flags.progress(), &mut report)?;
            let status = super::print(&summary, summary.check(), self.flags.json)?;
            let repeat = |second: &mut Report| play(self.flags.playback_progress(), second);
            report.follow_worst_of_hand_overs(&settings, repeat)?;
            return report.write_hand_overs(&settings, &summary).map(|()| status);
        }
        if self.scenario.as_os_str() == "shooter" {
            let is_plain = !self.project && self.flags.report.report.is_none();
            ensure!(is_plain, "shooter takes no --project or --report");
            let settings = self.flags.settings()?;
            let summary = measure_shooter(self.overrides, &settings, &mut self.flags.progress())?;
            return super::print(&summary, summary.check(), self.flags.json);
        }
        let scenario = find(&self.scenario)?;
        let settings = self.flags.applied_to(scenario.settings())?;
        self.flags.measure(
            || scenario.source(self.overrides, settings.seed),
            &settings,
            self.project,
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
