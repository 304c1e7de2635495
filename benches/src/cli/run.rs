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
            let progress = &mut Progress::new(!self.flags.json);
            let summary = measure_hand_overs(self.overrides, &self.flags.settings()?, progress)?;
            return super::print(&summary, summary.mismatches, self.flags.json);
        }
        self.flags.execute(&mut Seeded::named(&self.scenario, self.overrides, self.flags.seed)?)
    }
}
