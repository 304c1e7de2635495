//! The flags that `run`, `replay` and `sweep` share.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;

use crate::method::MAX_TICKS;
use crate::{Conditions, LinkTrace, Progress, ReportFlag, Settings, Source, Tap, measure, project};

/// The flags that a sweep does not cross.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct Method {
    /// Ticks to measure [default: 120; 600 for crowd; 7,200 for shooter; all of a recording or a link trace]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_TICKS.into()))]
    ticks: Option<u32>,
    /// Decides the world, and all that the links do
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Two files with the recorded capacity of each player's link
    #[arg(long, value_name = "DOWN,UP", value_parser = two_paths)]
    link_trace: Option<[PathBuf; 2]>,
    /// Players who stop acknowledging once they have joined
    #[arg(long, value_name = "N", default_value_t = 0)]
    stalled: usize,
}

impl Method {
    /// Fails if a link trace cannot be read.
    pub fn applied_to(&self, mut settings: Settings) -> Result<Settings> {
        if let Some([down, up]) = &self.link_trace {
            let traces = [LinkTrace::open(down)?, LinkTrace::open(up)?];
            settings.networks_mut().for_each(|network| network.traces = Some(traces.clone()));
        }
        Ok(Settings { ticks: self.ticks, seed: self.seed, stalled: self.stalled, ..settings })
    }
}

/// The flags of a single run.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    /// The server's threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    method: Method,
    /// Print one line of JSON, and no progress bar
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub report: ReportFlag,
}

impl Flags {
    pub fn settings(&self) -> Result<Settings> {
        self.applied_to(Settings::default())
    }

    pub fn applied_to(&self, mut settings: Settings) -> Result<Settings> {
        settings.threads = self.threads.map_or(settings.threads, usize::from);
        self.method.applied_to(self.conditions.applied_to(settings))
    }

    pub fn progress(&self) -> Progress {
        Progress::new(!self.json)
    }

    /// For the second run that a report can need.
    pub fn playback_progress(&self) -> Progress {
        self.progress().with_prefix("again, for the playback:")
    }

    /// Measures a source and prints its summary. `source` makes it, anew for each run.
    pub fn measure(
        &self,
        source: impl Fn() -> Result<Box<dyn Source>>,
        settings: &Settings,
        (projects, tap): (bool, Tap),
    ) -> Result<ExitCode> {
        let (mut first, mut report) = (source()?, self.report.open()?);
        let method = if projects { project } else { measure };
        let summary =
            method(&mut *first, settings, &mut ((self.progress(), tap.clone()), &mut report))?;
        drop(first);
        let status = super::print(&tap.finish(&summary)?, summary.check(), self.json)?;
        report.follow_worst(&summary, |second| {
            measure(&mut *source()?, settings, &mut (self.playback_progress(), second))
        })?;
        report.write_run(settings, &summary).map(|()| status)
    }
}

fn two_paths(text: &str) -> Result<[PathBuf; 2], &'static str> {
    match text.split(',').collect::<Vec<_>>()[..] {
        [down, up] if !down.is_empty() && !up.is_empty() => Ok([down.into(), up.into()]),
        _ => Err("it takes two files with a comma between them"),
    }
}
