//! Recorded motion: a table with a row for each object and moment.

mod header;
mod replay;
mod table;
mod truth;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
pub use replay::Replay;
pub(crate) use truth::Paths;

use crate::text;

/// Of the file, and of its text once it is unpacked.
const MAX_BYTES: u64 = 256 << 20;

/// One object at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// In seconds.
    pub time: f64,
    /// The object's place among all objects, in the order of their ids.
    pub slot: u32,
    /// In metres.
    pub position: [f64; 3],
    /// A unit quaternion (x, y, z, w), if the recording has one.
    pub rotation: Option<[f64; 4]>,
    /// One value for each of [`Recording::extras`].
    pub extras: Box<[f64]>,
}

/// The content of a recording. The order of the file's rows and columns leaves no trace in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    rows: Vec<Row>,
    extras: Vec<String>,
    skipped: Vec<String>,
    slots: usize,
}

impl Recording {
    /// Reads a CSV file, which is gzipped if its name ends in `.gz`.
    pub fn open(path: &Path) -> Result<Self> {
        let read = || Self::parse(&read_text(path)?);
        read().with_context(|| path.display().to_string())
    }

    /// Reads the text of a file. A mistake is named with its line and column.
    pub fn parse(text: &str) -> Result<Self> {
        table::read(text)
    }

    /// Sorted by time, and then by slot. There is at least one.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows of each distinct time.
    pub fn frames(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.time == b.time)
    }

    /// The names of the columns besides time, id, position and rotation, in alphabetical order.
    pub fn extras(&self) -> &[String] {
        &self.extras
    }

    /// The names of the columns that were left out because they have no number.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The count of distinct ids.
    pub fn slots(&self) -> usize {
        self.slots
    }
}

fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path)?;
    text::check_size(file.metadata()?.len(), MAX_BYTES, "a recording")?;
    let input: Box<dyn Read> = match path.extension() {
        Some(end) if end.eq_ignore_ascii_case("gz") => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    text::read(input, MAX_BYTES, "a recording")
}
