//! The flags that `run` and `replay` share.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;

use crate::{LinkTrace, Network, Progress, ReportFlag, Settings, Source, measure};

/// A round trip must stay well inside the ten seconds after which a session times out.
const MAX_DELAY_MILLIS: f64 = 5000.0;

/// The flags that `run` and `replay` share.
#[derive(Clone, Debug, clap::Args)]
pub struct Flags {
    /// Ticks to measure [default: 120; 600 for crowd; all of a recording or a link trace]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub ticks: Option<u32>,
    /// The server's threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Decides the world, and all that the links do
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// The chance that a datagram is lost, in each direction
    #[arg(long, value_name = "P", default_value = "0", value_parser = chance)]
    #[arg(allow_negative_numbers = true)]
    pub loss: f64,
    /// Every player's round trip [default: 67, 133 and 200 in turn]
    #[arg(long, value_name = "MS", value_parser = millis, allow_negative_numbers = true)]
    pub rtt: Option<Duration>,
    /// The most that is added to each datagram's delay
    #[arg(long, value_name = "MS", default_value = "0", value_parser = millis)]
    #[arg(allow_negative_numbers = true)]
    pub jitter: Duration,
    /// The chance that a datagram arrives twice
    #[arg(long, value_name = "P", default_value = "0", value_parser = chance)]
    #[arg(allow_negative_numbers = true)]
    pub duplicate: f64,
    /// Each player's kbit/s, with IP and UDP headers [default: no limit; 256 for crowd]
    #[arg(long, value_name = "KBIT", value_parser = value_parser!(u32).range(1..))]
    pub budget: Option<u32>,
    /// Two files with the recorded capacity of each player's link
    #[arg(long, value_name = "DOWN,UP", value_parser = two_paths)]
    pub link_trace: Option<[PathBuf; 2]>,
    /// Players who stop acknowledging once they have joined
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub stalled: usize,
    /// Print one line of JSON, and no progress bar
    #[arg(long)]
    pub json: bool,
    /// Where to write a page of charts.
    #[command(flatten)]
    pub report: ReportFlag,
}

impl Flags {
    /// Fails if a link trace cannot be read.
    pub fn settings(&self) -> Result<Settings> {
        let traces = match &self.link_trace {
            Some([down, up]) => Some([LinkTrace::open(down)?, LinkTrace::open(up)?]),
            None => None,
        };
        Ok(Settings {
            ticks: self.ticks,
            threads: self.threads.map_or(Settings::default().threads, usize::from),
            seed: self.seed,
            network: Network {
                loss: self.loss,
                round_trip: self.rtt,
                jitter: self.jitter,
                duplication: self.duplicate,
                traces,
            },
            budget_kbit: self.budget,
            stalled: self.stalled,
        })
    }

    /// Measures the source and prints its summary.
    pub(super) fn execute(&self, source: &mut dyn Source) -> Result<ExitCode> {
        let (settings, mut report) = (self.settings()?, self.report.open()?);
        let summary = measure(source, &settings, &mut (Progress::new(!self.json), &mut report))?;
        let status = super::print(&summary, summary.mismatches, self.json)?;
        report.write_run(&settings, &summary).map(|()| status)
    }
}

pub(super) fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or("a chance is a number from 0 to 1, such as 0.05 for 5%")
}

pub(super) fn millis(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(millis @ 0.0..=MAX_DELAY_MILLIS) => Ok(Duration::from_micros((millis * 1e3) as u64)),
        _ => Err(format!("it must be a number of milliseconds from 0 to {MAX_DELAY_MILLIS}")),
    }
}

fn two_paths(text: &str) -> Result<[PathBuf; 2], &'static str> {
    match text.split(',').collect::<Vec<_>>()[..] {
        [down, up] if !down.is_empty() && !up.is_empty() => Ok([down.into(), up.into()]),
        _ => Err("it takes two files with a comma between them"),
    }
}
