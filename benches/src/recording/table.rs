//! Reads a recording's rows.

use anyhow::{Error, Result, anyhow, ensure};
use csv::StringRecord;

use super::header::{Header, reader};
use super::{Recording, Row};

const MAX_ROWS: usize = 10_000_000;
/// From here on an `f64` skips whole numbers.
const TOO_LARGE: f64 = (1_u64 << 53) as f64;

/// A row, before the ids are known as a whole.
struct Entry {
    row: Row,
    id: i64,
    /// Where it starts in the text.
    offset: usize,
}

struct Table<'a> {
    text: &'a str,
    header: Header,
    /// The first that was seen. Beside a decimal comma, a point could group thousands.
    decimal_mark: Option<char>,
    /// Whether that mark is the usual one for the separator, or stood where it cannot group.
    is_mark_certain: bool,
    /// The mistake to report if it never becomes certain.
    doubt: Option<Error>,
}

/// Whether the mark stands as in `12,345`.
fn could_group_thousands(cell: &str, mark: char) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    cell.trim_start_matches(['+', '-']).split_once(mark).is_some_and(|(high, low)| {
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && is_digits(low)
    })
}

pub(super) fn read(text: &str) -> Result<Recording> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut header = Header::find(&text)?;
    let skipped = header.skip_text_columns(&text);
    let mut table =
        Table { text: &text, header, decimal_mark: None, is_mark_certain: false, doubt: None };
    let mut records = reader(&text[table.header.end..], table.header.separator);
    let (mut record, mut entries) = (StringRecord::new(), Vec::new());
    while records.read_record(&mut record)? {
        if record.iter().any(|cell| !cell.is_empty()) {
            ensure!(entries.len() < MAX_ROWS, "a recording can have at most {MAX_ROWS} rows");
            entries.push(table.entry(&record)?);
        }
    }
    ensure!(
        !entries.is_empty(),
        "line {}, column 1: there are no rows below the header",
        table.line(table.header.end)
    );
    if let Some(doubt) = table.doubt.take().filter(|_| !table.is_mark_certain) {
        return Err(doubt);
    }

    entries.sort_by(|a, b| a.row.time.total_cmp(&b.row.time).then(a.id.cmp(&b.id)));
    let is_twice =
        |pair: &&[Entry]| (pair[0].row.time, pair[0].id) == (pair[1].row.time, pair[1].id);
    if let Some([first, second]) = entries.windows(2).find(is_twice) {
        let (id, time, line) = (first.id, first.row.time, table.line(first.offset));
        let cause = format!("object {id} already has a row for time {time}, on line {line}");
        return Err(table.mistake(second.offset, table.header.required[1], &cause));
    }
    let mut ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
    ids.sort_unstable();
    ids.dedup();
    let rows = entries.into_iter().map(|Entry { row, id, .. }| Row {
        slot: ids.partition_point(|&other| other < id) as u32,
        ..row
    });
    let Header { names, extras, .. } = &table.header;
    let extras = extras.iter().map(|&column| names[column].clone()).collect();
    Ok(Recording { rows: rows.collect(), extras, skipped, slots: ids.len() })
}

impl Table<'_> {
    /// A record's offset is that of the empty lines before it.
    fn line(&self, offset: usize) -> usize {
        let start = self.text.len() - self.text[offset..].trim_start_matches('\n').len();
        self.text[..start].split('\n').count()
    }

    fn offset(&self, record: &StringRecord) -> usize {
        self.header.end + record.position().map_or(0, |position| position.byte() as usize)
    }

    fn mistake(&self, offset: usize, column: usize, cause: &str) -> Error {
        let name = self.header.names.get(column).filter(|name| !name.is_empty());
        let name = name.map_or_else(String::new, |name| format!(" ({name})"));
        anyhow!("line {}, column {}{name}: {cause}", self.line(offset), column + 1)
    }

    fn entry(&mut self, record: &StringRecord) -> Result<Entry> {
        let offset = self.offset(record);
        let is_named =
            |column| self.header.names.get(column).is_some_and(|name: &String| !name.is_empty());
        // A first column without a name numbers the rows, as pandas and R write it.
        let mut cells = record.iter().enumerate().skip(1);
        if let Some((column, cell)) =
            cells.find(|&(column, cell)| !cell.is_empty() && !is_named(column))
        {
            let cause = format!("`{cell:.40}` is in a column that has no name in the header");
            return Err(self.mistake(offset, column, &cause));
        }
        let [time, id, x, y, z] = self.numbers(record, self.header.required)?;
        if id.fract() != 0.0 {
            return Err(self.mistake(
                offset,
                self.header.required[1],
                &format!("{id} is not a whole number"),
            ));
        }
        let rotation = self.header.rotation.map(|columns| {
            let parts = self.numbers(record, columns)?;
            let length = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
            ensure!(length > 1e-6, self.mistake(offset, columns[0], "the rotation has no length"));
            Ok(parts.map(|part| part / length))
        });
        let rotation = rotation.transpose()?;
        let extras = (0..self.header.extras.len())
            .map(|extra| self.number(record, self.header.extras[extra]));
        let row = Row {
            time,
            slot: 0,
            position: [x, y, z],
            rotation,
            extras: extras.collect::<Result<_>>()?,
        };
        Ok(Entry { row, id: id as i64, offset })
    }

    fn numbers<const N: usize>(
        &mut self,
        record: &StringRecord,
        columns: [usize; N],
    ) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (number, column) in numbers.iter_mut().zip(columns) {
            *number = self.number(record, column)?;
        }
        Ok(numbers)
    }

    fn number(&mut self, record: &StringRecord, column: usize) -> Result<f64> {
        let cell = record.get(column).unwrap_or_default();
        let mark = cell.chars().find(|mark| matches!(mark, '.' | ','));
        let parsed = match mark {
            Some(',') => cell.replace(',', ".").parse::<f64>(),
            _ => cell.parse(),
        };
        let cause = match parsed {
            _ if cell.is_empty() => "the value is missing".into(),
            Ok(_) if mark.is_some_and(|mark| *self.decimal_mark.get_or_insert(mark) != mark) => {
                format!("`{cell:.40}` has another decimal mark than the numbers before it")
            }
            Ok(number) if number.abs() < TOO_LARGE => {
                mark.into_iter().for_each(|mark| self.weigh_mark(record, column, mark));
                // Adding zero turns -0 into 0.
                return Ok(number + 0.0);
            }
            Ok(_) => format!("`{cell:.40}` is not a number within ±2^53"),
            Err(_) => format!("`{cell:.40}` is not a plain number, such as -1234.5"),
        };
        Err(self.mistake(self.offset(record), column, &cause))
    }

    fn weigh_mark(&mut self, record: &StringRecord, column: usize, mark: char) {
        let (cell, usual) =
            (&record[column], if self.header.separator == b';' { ',' } else { '.' });
        if mark == usual || !could_group_thousands(cell, mark) {
            self.is_mark_certain = true;
        } else if !self.is_mark_certain && self.doubt.is_none() {
            let cause = format!(
                "`{cell}` could be a fraction or thousands: save the file without thousands \
                 separators, and with `{usual}` before decimals"
            );
            self.doubt = Some(self.mistake(self.offset(record), column, &cause));
        }
    }
}
