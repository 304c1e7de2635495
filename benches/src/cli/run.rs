//! `run`: a seeded world.

use std::process::ExitCode;

use anyhow::Result;

use super::Flags;
use crate::{Overrides, Progress, Seeded, measure_hand_overs};

#[derive(clap::Parser)]
pub(super) struct Args {
    /// arena, broadcast, idle, churn, royale, mmo, crowd, mixed, mixed-runtime or handover
    #[arg(default_value = "arena")]
    scenario: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.scenario == "handover" {
            let (settings, mut report) = (self.flags.settings()?, self.flags.report.open()?);
            let mut observers = (Progress::new(!self.flags.json), &mut report);
            let summary = measure_hand_overs(self.overrides, &settings, &mut observers)?;
            drop(observers);
            let status = super::print(&summary, summary.mismatches, self.flags.json)?;
            return report.write_hand_overs(&settings, &summary).map(|()| status);
        }
        self.flags.execute(&mut Seeded::named(&self.scenario, self.overrides, self.flags.seed)?)
    }
}
