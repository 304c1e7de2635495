//! `init`: a scenario file to start from.

use std::fs::File;
use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::ScenarioFile;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write it. A file that exists is never overwritten
    #[arg(default_value = "scenario.toml")]
    file: PathBuf,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let name = self.file.display();
        let starter = ScenarioFile::STARTER.as_bytes();
        match File::create_new(&self.file).and_then(|mut file| file.write_all(starter)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} exists already: choose another name")
            }
            written => written.with_context(|| name.to_string())?,
        }
        writeln!(stdout(), "wrote {name}: play it with `syncgrove-bench run {name}`")?;
        Ok(ExitCode::SUCCESS)
    }
}
