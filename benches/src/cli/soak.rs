//! `soak`: runs seeds of the whole-system simulation, or one long game.

use std::io::{Write, stderr, stdout};
use std::ops::Range;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use serde_json::json;

use crate::soak::{Situations, heaps_after, run_seed};

/// The end of a failed seed's trace that is shown without `--trace`, and its width.
const TAIL_LINES: usize = 40;
const TAIL_COLUMNS: usize = 200;
/// The failures that are described.
const MOST_SHOWN: usize = 10;
/// The server's buffers follow the load of the moment, which moves its heap by a few percent.
const MOST_GROWTH_PERCENT: i64 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The seeds from A up to, and not including, B
    #[arg(long, value_name = "A..B", default_value = "0..1000", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// Print each seed's schema, settings, operations and events to standard error
    #[arg(long)]
    trace: bool,
    /// Instead, play one game for this many simulated hours, and compare the heaps with those after
    /// the first hour
    #[arg(long, value_parser = parse_hours, conflicts_with_all = ["seeds", "trace"])]
    hours: Option<Duration>,
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let bounds = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).ok_or("give A..B with A below B, such as 0..1000")
}

fn parse_hours(text: &str) -> Result<Duration, &'static str> {
    let hours = text.parse().ok().filter(|hours| (0.05..=1000.0).contains(hours));
    let length = hours.map(|hours: f64| Duration::from_secs_f64(hours * 3600.0));
    length.ok_or("give a number from 0.05 to 1000, such as 24")
}

fn print_situations(situations: &Situations) -> std::io::Result<()> {
    let mut lines = situations.0.iter();
    lines.try_for_each(|(situation, times)| writeln!(stdout(), "{times:>12}  {situation}"))
}

/// Runs a seed again, and prints its trace or only the end of it.
fn print_trace(seed: u64, is_whole: bool) -> Result<()> {
    let (mut trace, mut out) = (Vec::new(), stderr().lock());
    _ = run_seed(seed, &mut Situations::default(), Some(&mut trace));
    if is_whole {
        return Ok(trace.iter().try_for_each(|line| writeln!(out, "{line}"))?);
    }
    let tail = &trace[trace.len().saturating_sub(TAIL_LINES)..];
    Ok(tail.iter().try_for_each(|line| writeln!(out, "{line:.TAIL_COLUMNS$}"))?)
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        match self.hours {
            Some(length) => self.play_for(length),
            None => self.run_seeds(),
        }
    }

    fn play_for(self, length: Duration) -> Result<ExitCode> {
        let (start, mut situations) =
            (Duration::from_hours(1).min(length / 2), Situations::default());
        let seconds = (start + length).as_secs();
        let bar = if self.json { ProgressBar::hidden() } else { ProgressBar::new(seconds) };
        let early = heaps_after(start, &mut Situations::default(), || bar.inc(1))?;
        let late = heaps_after(length, &mut situations, || bar.inc(1))?;
        bar.finish_and_clear();
        let hours = [start, length].map(|time| time.as_secs_f64() / 3600.0);
        let (server, clients) = ([early.server, late.server], [early.clients, late.clients]);
        let has_grown = |[early, late]: [i64; 2]| late * 100 > early * (100 + MOST_GROWTH_PERCENT);
        let failures = [server, clients].into_iter().filter(|&end| has_grown(end)).count();
        if self.json {
            let line = json!({
                "hours": hours, "server_bytes": server, "client_bytes": clients,
                "failures": failures, "reached": situations.0
            });
            writeln!(stdout(), "{line}")?;
        } else {
            print_situations(&situations)?;
            for (end, bytes) in [("server", server), ("clients", clients)] {
                let ([early, late], [start, length]) = (bytes, hours);
                let verdict = if has_grown(bytes) { ": it has grown" } else { "" };
                writeln!(
                    stdout(),
                    "{end}: {early} bytes after {start} h, {late} after {length} h{verdict}"
                )?;
            }
        }
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn run_seeds(self) -> Result<ExitCode> {
        let (count, mut situations) = (self.seeds.end - self.seeds.start, Situations::default());
        let is_quiet = self.json || self.trace;
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(count) };
        let (bar, mut failed) = (bar.with_finish(ProgressFinish::AndClear), Vec::new());
        for seed in self.seeds.progress_with(bar.clone()) {
            let failure = run_seed(seed, &mut situations, None).err();
            if self.trace || failure.is_some() && failed.is_empty() {
                bar.suspend(|| print_trace(seed, self.trace))?;
            }
            let Some(cause) = failure else { continue };
            if failed.len() < MOST_SHOWN {
                let replay = format!("syncgrove-bench soak --seeds {seed}..{} --trace", seed + 1);
                bar.suspend(|| {
                    writeln!(stderr(), "seed {seed} failed: {cause}\n  replay: {replay}")
                })?;
            }
            failed.push(seed);
        }
        let (failures, mut out) = (failed.len(), stdout());
        if self.json {
            let line = json!({
                "seeds": count, "failures": failures, "failed_seeds": failed, "reached": situations.0
            });
            writeln!(out, "{line}")?;
        } else {
            print_situations(&situations)?;
            writeln!(out, "{count} seeds, {failures} failures")?;
        }
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
