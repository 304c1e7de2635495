//! `inspect`: a recording of the feed.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::value_parser;
use syncgrove::limits::DEFAULT_MIRROR_BYTES;

use crate::ReportFlag;
use crate::check::Check;
use crate::inspection::Inspection;

#[derive(clap::Parser)]
pub(super) struct Args {
    /// What `run --record` or a game's `Recorder` wrote
    file: PathBuf,
    /// The memory that its world may take
    #[arg(long, value_name = "N", default_value_t = (DEFAULT_MIRROR_BYTES >> 20) as u32)]
    max_mb: u32,
    /// Also time this many seeks of a replay
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u64).range(..=10_000))]
    seeks: u64,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    report: ReportFlag,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let report = self.report.open()?;
        let inspection =
            Inspection::of(&self.file, (self.max_mb as usize).saturating_mul(1 << 20), self.seeks);
        let inspection =
            inspection.with_context(|| format!("cannot read {}", self.file.display()))?;
        let status = super::print(&inspection, Check::default(), self.json)?;
        report.write_inspection(&inspection).map(|()| status)
    }
}
