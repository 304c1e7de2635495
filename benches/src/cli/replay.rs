//! `replay`: recorded motion.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Flags;
use crate::{Blend, Progress, Recording, Replay, Report, measure_blend};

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
    /// Also judge the poses that clients show at 60 frames a second
    #[arg(long, value_name = "MODE")]
    blend: Option<Blend>,
    /// Ticks in a second [default: one for each time in the file]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    send_hz: Option<f64>,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let recording = Recording::open(&self.file)?;
        for column in recording.skipped() {
            eprintln!("note: the column `{column}` has no numbers, and is not sent");
        }
        let replay = || {
            let sent = match self.send_hz {
                Some(hertz) => recording.resampled(hertz)?,
                None => recording.clone(),
            };
            Replay::new(&name, sent, self.players, self.step)
        };
        let settings = self.flags.settings()?;
        let Some(blend) = self.blend else {
            return self.flags.measure(|| Ok(Box::new(replay()?)), &settings, Default::default());
        };
        let play = |progress: Progress, report: &mut Report| {
            measure_blend(&mut replay()?, &recording, blend, &settings, (progress, report))
        };
        let mut report = self.flags.report.open()?;
        let summary = play(self.flags.progress(), &mut report)?;
        let status = super::print(&summary, summary.run.check(), self.flags.json)?;
        report.follow_worst(&summary.run, |second| play(self.flags.playback_progress(), second))?;
        report.write_blend(&settings, &summary).map(|()| status)
    }
}
