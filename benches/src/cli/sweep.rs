//! `sweep`: one scenario at every combination of some settings.

use std::fs::File;
use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::flags::Method;
use crate::sweep::{Axes, Format, Point, Row, Sweep, Table, most_players};
use crate::{Progress, ReportFlag};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file, or arena, broadcast, idle, churn, royale, mmo, crowd,
    /// mixed or mixed-runtime
    scenario: PathBuf,
    /// For each combination, find the most players whose tick has a 99th percentile within this
    #[arg(long, value_name = "MS", value_parser = budget, allow_negative_numbers = true)]
    fit_ms: Option<f64>,
    /// Write the rows to a .csv or a .jsonl file [default: CSV on standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write lines of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    method: Method,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    axes: Axes,
}

fn budget(text: &str) -> Result<f64, &'static str> {
    let millis = text.parse().ok().filter(|&millis: &f64| millis > 0.0 && millis.is_finite());
    millis.ok_or("it must be a number of milliseconds above 0")
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        for name in ["handover", "shooter"] {
            ensure!(self.scenario.as_os_str() != name, "{name} cannot be swept: use `run`");
        }
        ensure!(
            self.fit_ms.is_none() || self.axes.players.len() <= 1,
            "--fit-ms finds the players: give --players one number, the most to try, or none"
        );
        let scenario = super::run::find(&self.scenario)?;
        let sweep = Sweep { settings: self.method.applied_to(scenario.settings())?, scenario };
        let (points, format, name) = (self.axes.points()?, self.format()?, sweep.scenario.name());
        // One combination that is refused gets a row that says why, but all of them are a mistake.
        if self.fit_ms.is_none() && points.iter().all(|point| sweep.source(point).is_err()) {
            sweep.source(&points[0])?;
        }
        let mut report = self.report.open()?;
        let mut table = Table::new(self.open()?, format, name, self.fit_ms.is_some())?;

        let shows_rows = self.out.is_none() && self.fit_ms.is_none() && stdout().is_terminal();
        let mut failures = 0;
        for (number, &point) in (1..).zip(&points) {
            let place = format!("{number}/{}", points.len());
            let mut run = |point: Point| {
                let row = sweep.run(point, &mut Progress::new(true).with_prefix(&place));
                row.figures().into_iter().for_each(|run| report.add_row(&point.values(), run));
                if row.summary.is_err() {
                    report.add_failure(describe(&row));
                }
                if !shows_rows {
                    eprintln!("{place} {}", describe(&row));
                }
                row
            };
            let row = match self.fit_ms {
                Some(budget_ms) => most_players(&sweep, point, budget_ms, run),
                None => run(point),
            };
            table.add(&row).context("the rows cannot be written")?;
            let is_wrong = row.figures().is_some_and(|run| !run.check().has_passed());
            failures += usize::from(row.summary.is_err() || is_wrong);
        }
        report.write_sweep(name, self.fit_ms)?;
        if failures > 0 {
            eprintln!(
                "{failures} of {} rows have an error, mismatches or dropped players",
                points.len()
            );
        }
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The file's name must fit it, so that a slip cannot overwrite a scenario or a report.
    fn format(&self) -> Result<Format> {
        let Some(path) = &self.out else {
            return Ok(if self.json { Format::JsonLines } else { Format::Csv });
        };
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") if self.json => bail!("--json needs an --out that ends in .jsonl"),
            Some("csv") => Ok(Format::Csv),
            Some("jsonl" | "ndjson" | "json") => Ok(Format::JsonLines),
            _ => bail!("--out must end in .csv or .jsonl, and {} does not", path.display()),
        }
    }

    fn open(&self) -> Result<Box<dyn Write>> {
        Ok(match &self.out {
            Some(path) => Box::new(File::create(path).with_context(|| path.display().to_string())?),
            None => Box::new(stdout()),
        })
    }
}

fn describe(row: &Row) -> String {
    let values = row.point.values().into_iter();
    let settings: String = values.map(|(label, value)| format!("{label} {value}; ")).collect();
    let outcome = match &row.summary {
        Ok(Some(run)) => format!(
            "tick {:.3} ms median, {:.3} ms p99; mismatches {}",
            run.tick_ms_p50,
            run.tick_ms_p99,
            run.check()
        ),
        Ok(None) => String::new(),
        Err(error) => format!("error: {error:#}"),
    };
    settings + &outcome
}
