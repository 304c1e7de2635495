//! Finds a recording's header, and what each of its columns is.

use anyhow::{Result, bail, ensure};
use csv::{Reader, ReaderBuilder, Trim};
use syncgrove::limits::MAX_NAME_BYTES;

const REQUIRED: [&str; 5] = ["time", "id", "x", "y", "z"];
const ROTATION: [&str; 4] = ["qx", "qy", "qz", "qw"];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header must be among this many first lines.
const SEARCHED_LINES: usize = 100;
/// At 8 bytes each, they leave an object small enough for one datagram.
const MAX_EXTRAS: usize = 48;

/// Columns count from 0.
pub(super) struct Header {
    pub separator: u8,
    /// Where the text after it starts.
    pub end: usize,
    /// In lower case. A column without a name has an empty one.
    pub names: Vec<String>,
    /// Time, id, x, y and z.
    pub required: [usize; 5],
    pub rotation: Option<[usize; 4]>,
    /// In the order of their names.
    pub extras: Vec<usize>,
}

pub(super) fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    builder.from_reader(text.as_bytes())
}

fn names_in(line: &str, separator: u8) -> Vec<String> {
    let record = reader(line, separator).records().flatten().next();
    record.iter().flatten().map(str::to_lowercase).collect()
}

/// Where each wanted name is, or else the first one that is missing.
fn places<const N: usize>(
    names: &[String],
    wanted: [&'static str; N],
) -> Result<[usize; N], &'static str> {
    let mut places = [0; N];
    for (place, wanted) in places.iter_mut().zip(wanted) {
        *place = names.iter().position(|name| name == wanted).ok_or(wanted)?;
    }
    Ok(places)
}

impl Header {
    /// Takes the first line that names the most of the required columns, and at least two.
    pub fn find(text: &str) -> Result<Self> {
        let (mut end, mut most, mut best) = (0, 1, None);
        for (number, line) in (1..).zip(text.split_inclusive('\n').take(SEARCHED_LINES)) {
            end += line.len();
            for separator in SEPARATORS {
                let names = names_in(line, separator);
                let is_named = |wanted: &&&str| names.iter().any(|name| name == *wanted);
                let count = REQUIRED.iter().filter(is_named).count();
                if count > most {
                    (most, best) = (count, Some((names, separator, number, end)));
                }
            }
        }
        if let Some((names, separator, number, end)) = best {
            return Self::new(names, separator, number, end);
        }
        bail!(
            "line 1, column 1: there is no header: a recording starts with `time,id,x,y,z`, \
             separated by commas, semicolons or tabs"
        )
    }

    /// Takes the further columns that have no number at all, such as remarks, out of the extras, and
    /// returns their names. One that mixes numbers and text stays, and is a mistake.
    pub fn skip_text_columns(&mut self, text: &str) -> Vec<String> {
        let is_numeric = |cell: &str| {
            cell.trim_start_matches(['+', '-', '.', ',']).starts_with(char::is_numeric)
        };
        let mut skipped = self.extras.clone();
        let mut records = reader(&text[self.end..], self.separator).into_records().flatten();
        while !skipped.is_empty()
            && let Some(record) = records.next()
        {
            skipped.retain(|&column| !record.get(column).is_some_and(is_numeric));
        }
        self.extras.retain(|column| !skipped.contains(column));
        skipped.into_iter().map(|column| self.names[column].clone()).collect()
    }

    fn new(names: Vec<String>, separator: u8, line: usize, end: usize) -> Result<Self> {
        let is_extra =
            |name: &str| !(name.is_empty() || REQUIRED.contains(&name) || ROTATION.contains(&name));
        let mut extras = Vec::new();
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let place = format!("line {line}, column {}", index + 1);
            ensure!(
                name.len() <= MAX_NAME_BYTES,
                "{place}: a name can have at most {MAX_NAME_BYTES} bytes"
            );
            ensure!(!names[..index].contains(name), "{place}: there are two columns `{name}`");
            extras.extend(is_extra(name).then_some(index));
            ensure!(
                extras.len() <= MAX_EXTRAS,
                "{place}: there can be at most {MAX_EXTRAS} columns besides time, id, position and rotation"
            );
        }
        extras.sort_by_key(|&index| &names[index]);

        let place = format!("line {line}, column {}", names.len() + 1);
        let required = match places(&names, REQUIRED) {
            Ok(required) => required,
            Err(name) => {
                bail!("{place}: the header needs time, id, x, y and z, and lacks `{name}`")
            }
        };
        let rotation = match places(&names, ROTATION) {
            Err(name) if names.iter().any(|name| ROTATION.contains(&name.as_str())) => {
                bail!("{place}: a rotation needs qx, qy, qz and qw, and the header lacks `{name}`")
            }
            found => found.ok(),
        };
        Ok(Self { separator, end, names, required, rotation, extras })
    }
}
