//! `replay`: recorded motion.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Flags;
use crate::{Recording, Replay};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A CSV file, plain or .gz, with the columns time, id, x, y and z, and any others
    file: PathBuf,
    /// Players, each of whom gets every object
    #[arg(long, value_name = "N", default_value_t = 32)]
    players: usize,
    /// The precision of positions
    #[arg(long, value_name = "METRES", default_value_t = 1.0 / 128.0)]
    #[arg(allow_negative_numbers = true)]
    step: f64,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let recording = Recording::open(&self.file)?;
        self.flags.execute(&mut Replay::new(&name, recording, self.players, self.step)?)
    }
}
