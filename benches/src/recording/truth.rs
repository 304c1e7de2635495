//! A recording as motion: where each object is between its rows.

use anyhow::{Result, ensure};

use super::{Recording, Row};

/// An object that is missing for longer than this many seconds stood still until then.
const LONGEST_MOVE: f64 = 0.25;
const MAX_RESAMPLED_ROWS: f64 = 20e6;

/// Joins each object's rows by straight lines.
pub(crate) struct Paths {
    /// By slot: the time and the position of each row.
    by_slot: Vec<Vec<(f64, [f64; 3])>>,
}

impl Paths {
    pub fn new(recording: &Recording) -> Self {
        let mut by_slot = vec![Vec::new(); recording.slots];
        for row in &recording.rows {
            by_slot[row.slot as usize].push((row.time, row.position));
        }
        Self { by_slot }
    }

    /// `None` before the object's first row, and after its last.
    pub fn position(&self, slot: usize, time: f64) -> Option<[f64; 3]> {
        let rows = &self.by_slot[slot];
        let next = rows.partition_point(|row| row.0 <= time);
        let (start, from) = rows[next.checked_sub(1)?];
        let Some(&(end, to)) = rows.get(next) else { return (time == start).then_some(from) };
        let start = start.max(end - LONGEST_MOVE);
        let share = ((time - start) / (end - start)).max(0.0);
        Some([0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * share))
    }
}

impl Recording {
    /// What a server that ticks `hertz` times a second would send of it. Positions are taken between
    /// the rows, and the other columns from the row before.
    pub fn resampled(&self, hertz: f64) -> Result<Self> {
        ensure!((1.0..=1000.0).contains(&hertz), "--send-hz must be from 1 to 1000, not {hertz}");
        let (paths, origin) = (Paths::new(self), self.rows[0].time);
        let lives = paths.by_slot.iter().map(|rows| rows[rows.len() - 1].0 - rows[0].0);
        ensure!(
            lives.sum::<f64>() * hertz <= MAX_RESAMPLED_ROWS,
            "--send-hz {hertz} makes more than {MAX_RESAMPLED_ROWS} rows of this recording"
        );
        let mut rows = Vec::new();
        let mut passed = vec![0; self.slots];
        for row in &self.rows {
            let slot = row.slot as usize;
            passed[slot] += 1;
            let end = paths.by_slot[slot].get(passed[slot]).map_or(row.time.next_up(), |row| row.0);
            let first = ((row.time - origin) * hertz) as u64;
            let last = ((end - origin) * hertz) as u64;
            let ticks = (first..=last.saturating_add(1)).map(|tick| origin + tick as f64 / hertz);
            for time in ticks.filter(|time| (row.time..end).contains(time)) {
                let position = paths.position(slot, time).unwrap_or(row.position);
                rows.push(Row { time, position, ..row.clone() });
            }
        }
        rows.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.slot.cmp(&b.slot)));
        rows.dedup_by_key(|row| (row.time, row.slot));
        Ok(Self {
            rows,
            extras: self.extras.clone(),
            skipped: self.skipped.clone(),
            slots: self.slots,
        })
    }
}
