//! `run`: a seeded world.

use std::process::ExitCode;

use anyhow::Result;

use super::Flags;
use crate::{Overrides, Seeded};

#[derive(clap::Parser)]
pub(super) struct Args {
    /// arena, broadcast, idle, churn, royale, mmo or crowd
    #[arg(default_value = "arena")]
    scenario: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        self.flags.execute(&mut Seeded::named(&self.scenario, self.overrides, self.flags.seed)?)
    }
}
