//! `soak`: runs seeds of the whole-system simulation.

use std::io::{Write, stderr, stdout};
use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use serde_json::json;

use crate::soak::{Situations, run_seed};

/// The end of a failed seed's trace that is shown without `--trace`, and its width.
const TAIL_LINES: usize = 40;
const TAIL_COLUMNS: usize = 200;
/// The failures that are described.
const MOST_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The seeds from A up to, and not including, B
    #[arg(long, value_name = "A..B", default_value = "0..1000", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// Print each seed's schema, settings, operations and events to standard error
    #[arg(long)]
    trace: bool,
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let bounds = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).ok_or("give A..B with A below B, such as 0..1000")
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
            for (situation, times) in &situations.0 {
                writeln!(out, "{times:>12}  {situation}")?;
            }
            writeln!(out, "{count} seeds, {failures} failures")?;
        }
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
