//! `--report`: one page that shows where a run's time and bytes go.
//!
//! `record` and its parts gather a bounded amount between the ticks. The pages are made from that
//! afterwards. Users' text reaches a page only through `maud`, which escapes it.

mod bytes;
mod cause;
mod chart;
mod command;
mod film;
mod html;
mod phases;
mod players;
mod ranking;
mod record;
mod recording_page;
mod run_page;
mod settings;
mod sweep_page;
mod table;
mod timeline;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use film::Film;
use html::Page;
use ranking::Ranking;
use record::Record;
use settings::{SettingList, Size};
use sweep_page::Row;
use syncgrove::Time;

use crate::inspection::Inspection;
use crate::scene::Staged;
use crate::{
    BlendSummary, HandOverSummary, Observer, Phase, Sample, Scene, Settings, Source, Stage, Summary,
};

/// The flag that asks for a report.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReportFlag {
    /// Also write one page of charts, which works offline
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl ReportFlag {
    /// A report that names this process's command line, less the files that it writes. Without the
    /// flag, it does nothing.
    pub fn open(&self) -> Result<Report> {
        let Some(path) = &self.report else { return Ok(Report::default()) };
        Report::new(path, &command::repeating_this_run()?)
    }
}

/// Watches one run, or collects the rows of a sweep, and then writes a page.
///
/// The default records nothing and writes nothing.
#[derive(Default)]
pub struct Report {
    path: Option<PathBuf>,
    command: String,
    is_recording: bool,
    record: Record,
    rows: Vec<Row>,
    /// The settings in which all the rows agree.
    fixed: Option<SettingList>,
    failures: Vec<String>,
}

/// Leaves things as they are, so that a run that fails costs no earlier report.
fn check_writable(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            File::options().write(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}

impl Report {
    /// Fails unless `path` is an HTML file that can be written. The page gives `command` as the way
    /// to repeat the run.
    pub fn new(path: &Path, command: &str) -> Result<Self> {
        // Or one forgotten word would put the page in the place of a recording.
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        ensure!(
            extension == "html" || extension == "htm",
            "--report takes a name that ends in .html, not {}",
            path.display()
        );
        check_writable(path).with_context(|| cannot_write(path))?;
        Ok(Self { path: Some(path.into()), command: command.into(), ..Self::default() })
    }

    /// Makes the playback follow the player who was worst off in the run that it watched.
    ///
    /// Only the end of a run shows who that is, so the playback is taken on a guess. If the guess
    /// was wrong, this calls `repeat`, which must play the same run from its start to the observer
    /// that it is given.
    pub fn follow_worst<T>(
        &mut self,
        summary: &Summary,
        repeat: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<()> {
        self.follow(Ranking::of_run(&self.record, summary).worst(), repeat)
    }

    /// The same, for a run of `handover`.
    pub fn follow_worst_of_hand_overs<T>(
        &mut self,
        settings: &Settings,
        repeat: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<()> {
        self.follow(Ranking::of_hand_overs(&self.record, settings).worst(), repeat)
    }

    fn follow<T>(
        &mut self,
        player: Option<usize>,
        repeat: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<()> {
        let film = &self.record.film;
        if let Some(player) = player.filter(|&it| film.has_picture() && !film.follows(it)) {
            let mut second = Self { path: self.path.clone(), ..Self::default() };
            second.record.film = Film::following(player);
            repeat(&mut second)?;
            self.record.film = second.record.film;
        }
        Ok(())
    }

    /// Writes the page of the run that it watched.
    pub fn write_run(&self, settings: &Settings, summary: &Summary) -> Result<()> {
        self.write(|| run_page::of_run(&self.record, settings, summary, None))
    }

    /// The same, with the error of the blended poses.
    pub fn write_blend(&self, settings: &Settings, summary: &BlendSummary) -> Result<()> {
        self.write(|| run_page::of_run(&self.record, settings, &summary.run, Some(summary)))
    }

    /// The same, for a run of `handover`.
    pub fn write_hand_overs(&self, settings: &Settings, summary: &HandOverSummary) -> Result<()> {
        self.write(|| run_page::of_hand_overs(&self.record, settings, summary))
    }

    pub(crate) fn write_inspection(&self, inspection: &Inspection) -> Result<()> {
        self.write(|| recording_page::of(inspection))
    }

    /// Adds one run of a sweep. `axes` has the label and the value of each setting, in the same
    /// order for every run.
    pub fn add_row(&mut self, axes: &[(&str, f64)], summary: &Summary) {
        if self.path.is_some() {
            self.rows.push(Row::new(axes, summary));
            let settings = SettingList::new(&summary.setup, Size::of(summary));
            self.fixed.get_or_insert_with(|| settings.clone()).keep_common(&settings);
        }
    }

    /// Notes a run of a sweep that gave no figures, with its settings and the cause.
    pub fn add_failure(&mut self, description: String) {
        self.failures.push(description);
    }

    /// Writes the page of the rows. `fit_ms` is a tick budget to mark.
    pub fn write_sweep(&self, scenario: &str, fit_ms: Option<f64>) -> Result<()> {
        let fixed = self.fixed.clone().unwrap_or_default();
        self.write(|| sweep_page::of_rows(scenario, &self.rows, fixed, &self.failures, fit_ms))
    }

    fn write(&self, page: impl FnOnce() -> Page) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let text = page().render(&self.command).into_string();
        fs::write(path, text).with_context(|| cannot_write(path))
    }
}

impl Observer for Report {
    fn phase(&mut self, phase: Phase, _: Option<u32>) {
        self.is_recording = phase == Phase::Measure && self.path.is_some();
    }

    fn before_tick(&mut self, stage: &mut Stage, source: &dyn Source, _: Time) {
        if self.is_recording {
            self.record.start(&Staged(stage, source));
        }
    }

    fn after_tick(&mut self, stage: &Stage, source: &dyn Source, sample: &Sample) {
        if self.is_recording {
            self.record.add_tick(&Staged(stage, source), sample);
        }
    }

    fn hand_over_step(&mut self, scene: &dyn Scene, sample: Option<&Sample>) {
        match sample {
            _ if !self.is_recording => {}
            None => self.record.start(scene),
            Some(sample) => self.record.add_tick(scene, sample),
        }
    }
}
