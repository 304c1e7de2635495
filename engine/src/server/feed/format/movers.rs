//! The small units of one table and one region that are changing. Both ends keep the same list, so a
//! change needs no id, and is coded against the unit's last two states.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use wide::{i32x4, u32x4};

use super::frame::Tally;
use super::stored::{Fault, Reader, Writer};
use super::units::{put_words, take_words};
use crate::bits::{MAX_STEP_BITS, bits_for, golomb_code, unzigzag, zigzag};
use crate::cache::prefetch_span;
use crate::ids::{CHUNK_LANES, LaneMask, ObjectId};
use crate::schema::{NodeMask, Quad, UnitLayout};
use crate::wire::Column;

/// A word's code is fitted to this many changes of its node, and then serves this many frames.
const SAMPLES: usize = 24;
const FIT_FRAMES: u8 = 16;
/// How many rows ahead their words are prefetched.
const ROW_LEAD: usize = 4;
const SHIFT_BITS: u32 = 5;

/// By shift and by value: a code, above a byte with its length. The last shift and the last value stand
/// for all higher ones, and have a length that no row has room for.
static SHORT_CODES: [[u32; 256]; 9] = {
    let (mut table, mut at) = ([[u8::MAX as u32; _]; _], 0);
    while at < 8 * 255 {
        let (code, length) = golomb_code(at % 255, at / 255);
        table[at as usize / 255][at as usize % 255] = (code as u32) << 8 | length;
        at += 1;
    }
    table
};

/// What has become of a mover in this tick.
pub(crate) enum Step<'a> {
    /// It has stopped moving, or is gone.
    Dropped,
    Unwritten,
    /// The columns of its updated words, and its place in them.
    Written(&'a [Column], usize),
}

/// How a frame codes one word. A word without a code stays as it is.
#[derive(Clone, Copy)]
struct Code {
    at: usize,
    /// All ones if the word is expected to change as it did last.
    trend: u32,
    shift: u32,
}

/// A [`Code`] as the writer's inner loop wants it.
#[derive(Clone, Copy)]
struct Lookup {
    table: &'static [u32; 256],
    at: u8,
}

/// The code that a word had last.
#[derive(Clone, Copy, Default)]
struct Fit {
    has_trend: bool,
    shift: u8,
    frames_left: u8,
}

#[inline(always)]
fn predict(now: u32, before: u32, trend: u32) -> u32 {
    now.wrapping_add(now.wrapping_sub(before) & trend)
}

/// The codes of a frame, and for each node that changes in it, its bit and where its codes end.
#[derive(Default)]
struct Codes {
    words: Vec<Code>,
    nodes: Vec<(usize, usize)>,
}

#[derive(Default)]
pub(crate) struct MoverScratch {
    codes: Codes,
    /// By row: the new words, and the nodes that differ.
    words: Vec<u32>,
    changed: Vec<NodeMask>,
    /// By word: not zero if it differs in some row.
    differences: Vec<u32>,
    /// By word: its code's trend.
    trends: Vec<u32>,
    lookups: Vec<Lookup>,
    dropped: Vec<usize>,
}

/// `T` is what one end keeps for each.
pub(crate) struct Movers<T> {
    pub table: u16,
    /// The updated words, and zeros up to a multiple of four.
    width: usize,
    rows: Vec<(ObjectId, T)>,
    /// For each row: its updated words, and then those of one step before.
    words: Vec<u32>,
    /// By word. Only the writer has them.
    fits: Vec<Fit>,
}

impl<T> Movers<T> {
    pub fn new(unit: &UnitLayout) -> Self {
        Self {
            table: unit.table,
            width: unit.updated_words.next_multiple_of(4),
            rows: Vec::new(),
            words: Vec::new(),
            fits: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.rows[..]) + size_of_val(&self.words[..])
    }

    /// Each with its present words.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = (&mut (ObjectId, T), &[u32])> {
        let words = self.words.chunks_exact(2 * self.width).map(|row| &row[..self.width]);
        self.rows.iter_mut().zip(words)
    }

    /// The last row takes its place.
    fn remove(&mut self, row: usize) {
        let (stride, last) = (2 * self.width, self.words.len() - 2 * self.width);
        self.rows.swap_remove(row);
        self.words.copy_within(last.., row * stride);
        self.words.truncate(last);
    }

    /// The rows from `first` on, in full.
    fn put_rows(&self, out: &mut Writer, unit: &UnitLayout, first: usize) {
        let rows = self.rows.iter().zip(self.words.chunks_exact(2 * self.width)).skip(first);
        out.put_each(rows, |out, ((object, _), words)| {
            let [now, before] = [0, self.width].map(|at| &words[at..][..unit.updated_words]);
            out.put(object);
            put_words(out, &unit.specs, now);
            out.put(&(now != before));
            for (now, before) in now.iter().zip(before).filter(|_| now != before) {
                out.bits.put_golomb(zigzag(now.wrapping_sub(*before)), 1);
            }
        });
    }

    /// What makes this list from an empty one.
    pub fn put_key(&self, out: &mut Writer, unit: &UnitLayout) {
        out.put(&Vec::<usize>::new());
        out.bits.put_long(0, unit.updated_nodes as u32);
        self.put_rows(out, unit, 0);
    }

    /// Brings the list up to date, and says whether there was anything to tell.
    ///
    /// `read` says what has become of a row. `joining` are the new rows.
    #[inline]
    pub fn put_step<'a, W: Iterator<Item = u32>>(
        &mut self,
        (out, scratch): (&mut Writer, &mut MoverScratch),
        unit: &UnitLayout,
        mut read: impl FnMut(&mut (ObjectId, T)) -> Step<'a>,
        joining: impl Iterator<Item = ((ObjectId, T), W)>,
    ) -> bool {
        let (width, MoverScratch { words, changed, differences, dropped, .. }) =
            (self.width, &mut *scratch);
        dropped.clear();
        changed.clear();
        words.resize(words.len().max(self.len() * width), 0);
        let updated = &unit.nodes[..unit.updated_nodes];
        differences.clear();
        differences.resize(width, 0);
        while let Some(row) = self.rows.get_mut(changed.len()) {
            let at = changed.len();
            prefetch_span(&self.words, 2 * width * (at + ROW_LEAD), 2 * width);
            match read(row) {
                Step::Dropped => {
                    dropped.push(at);
                    self.remove(at);
                }
                Step::Unwritten => changed.push(0),
                Step::Written(columns, lane) => {
                    let old = &self.words[2 * width * at..][..width];
                    let same = gather(
                        (columns, lane),
                        old,
                        &mut words[width * at..][..width],
                        differences,
                    );
                    let differs = updated.iter().map(|node| node.word_mask & !same != 0);
                    changed.push(differs.rfold(0, |nodes, own| nodes << 1 | NodeMask::from(own)));
                }
            }
        }
        let nodes = changed.iter().fold(0, |all, own| all | own);
        out.put(dropped);
        out.bits.put_long(nodes, unit.updated_nodes as u32);
        if nodes != 0 {
            self.put_codes(out, scratch, unit, nodes);
            self.put_changes(out, scratch);
        }
        let first = self.len();
        for (row, words) in joining {
            self.rows.push(row);
            self.words.extend(words.take(unit.updated_words).chain([0; 3]).take(width));
            self.words.extend_from_within(self.words.len() - width..);
        }
        self.put_rows(out, unit, first);
        nodes != 0 || !scratch.dropped.is_empty() || first < self.len()
    }

    fn put_codes(
        &mut self,
        out: &mut Writer,
        scratch: &mut MoverScratch,
        unit: &UnitLayout,
        nodes: NodeMask,
    ) {
        scratch.codes.words.clear();
        scratch.codes.nodes.clear();
        scratch.trends.resize(self.width, 0);
        self.fits.resize(self.width, Fit::default());
        for node in unit.nodes_in(nodes) {
            for at in node.words() {
                if scratch.differences[at] == 0 {
                    out.put(&false);
                    continue;
                }
                if self.fits[at].frames_left == 0 {
                    self.fits[at] = self.fit(scratch, node.mask(), at);
                }
                self.fits[at].frames_left -= 1;
                let Fit { has_trend, shift, .. } = self.fits[at];
                out.bits.put(1 | u64::from(has_trend) << 1 | u64::from(shift) << 2, 2 + SHIFT_BITS);
                let trend = if has_trend { u32::MAX } else { 0 };
                scratch.trends[at] = trend;
                scratch.codes.words.push(Code { at, trend, shift: shift.into() });
            }
            scratch.codes.nodes.push((node.bit.into(), scratch.codes.words.len()));
        }
    }

    /// The best code for a word of a node, by the first rows in which that has changed.
    fn fit(&self, scratch: &MoverScratch, node: NodeMask, at: usize) -> Fit {
        let rows = (0..scratch.changed.len()).filter(|&row| scratch.changed[row] & node != 0);
        let (mut count, mut sums, mut first_steps) = (0, [0; 2], 0);
        for row in rows.take(SAMPLES) {
            let (old, new) =
                (&self.words[2 * self.width * row..], scratch.words[self.width * row + at]);
            for (sum, trend) in sums.iter_mut().zip([0, u32::MAX]) {
                let predicted = predict(old[at], old[self.width + at], trend);
                *sum += bits_for(zigzag(new.wrapping_sub(predicted)).into());
            }
            (count, first_steps) = (
                count + 1,
                first_steps + u32::from(old[..self.width] == old[self.width..][..self.width]),
            );
        }
        let has_trend = sums[1] < sums[0];
        // The code is shortest with a shift a little below the mean length.
        let shift = sums[usize::from(has_trend)].saturating_sub(count / 3) / count;
        // Rows that have just begun to move say little of how they will go on.
        let frames_left = if 2 * first_steps > count { 1 } else { FIT_FRAMES.min(count as u8) };
        Fit { has_trend, shift: shift.min(u32::BITS - 1) as u8, frames_left }
    }

    fn put_changes(&mut self, out: &mut Writer, scratch: &mut MoverScratch) {
        let MoverScratch { codes, words, changed, trends, lookups, .. } = scratch;
        lookups.clear();
        lookups.extend(codes.words.iter().map(|code| Lookup {
            table: &SHORT_CODES[(code.shift as usize).min(SHORT_CODES.len() - 1)],
            at: code.at.try_into().expect("a small unit has at most 128 words"),
        }));
        // Any byte is an index of it, so the inner loop has no check.
        let mut residuals = [0; 256];
        let rows = self.words.chunks_exact_mut(2 * self.width).zip(words.chunks_exact(self.width));
        for ((old, new), &nodes) in rows.zip(&*changed) {
            let (now, before) = cast_slice_mut::<_, Quad>(old).split_at_mut(self.width / 4);
            if nodes == 0 {
                before.iter_mut().zip(now).for_each(|(before, now)| *before = *now);
                out.bits.put_long(0, codes.nodes.len() as u32);
                continue;
            }
            let states = now.iter_mut().zip(before).zip(quads(new).zip(quads(trends)));
            for (((now, before), (new, trend)), residual) in states.zip(residuals.as_chunks_mut().0)
            {
                let (last, older) = (u32x4::from(*now), u32x4::from(*before));
                let difference: i32x4 = cast(new - last - ((last - older) & trend));
                (*residual, *before, *now) =
                    (cast::<_, Quad>((difference << 1) ^ (difference >> 31)), *now, new.to_array());
            }
            put_row(out, (codes, lookups), nodes, &residuals);
        }
    }
}

#[inline(always)]
fn quads(words: &[u32]) -> impl DoubleEndedIterator<Item = u32x4> + ExactSizeIterator {
    cast_slice::<_, Quad>(words).iter().map(|&quad| u32x4::from(quad))
}

/// Copies a lane's words to `new`, and marks in `differences` those that differ from `old`. Returns a
/// bit for each that is the same.
#[inline(always)]
fn gather(
    (columns, lane): (&[Column], usize),
    old: &[u32],
    new: &mut [u32],
    differences: &mut [u32],
) -> u128 {
    let (word, (whole, rest)) =
        (|column: &Column| column.0[lane % CHUNK_LANES], columns.as_chunks::<4>());
    let (old, new) = (cast_slice::<_, Quad>(old), cast_slice_mut::<_, Quad>(new));
    let differences = cast_slice_mut::<_, Quad>(differences);
    let mut compare = |at: usize, words: Quad| {
        let (before, words) = (u32x4::from(old[at]), u32x4::from(words));
        new[at] = words.to_array();
        differences[at] = (u32x4::from(differences[at]) | (before ^ words)).to_array();
        u128::from(cast::<_, i32x4>(before.simd_eq(words)).to_bitmask())
    };
    let last = match rest {
        [] => 0,
        _ => compare(whole.len(), std::array::from_fn(|at| rest.get(at).map_or(0, word))),
    };
    let quads = whole.iter().enumerate();
    quads.rfold(last, |same, (at, four)| same << 4 | compare(at, four.each_ref().map(word)))
}

/// A bit for each node, and the codes of those that have changed. Most rows fit one register.
#[inline(always)]
fn put_row(
    out: &mut Writer,
    (codes, lookups): (&Codes, &[Lookup]),
    nodes: NodeMask,
    residuals: &[u32; 256],
) {
    let (mut bits, mut count, mut start) = (0u64, 0, 0);
    for &(bit, end) in &codes.nodes {
        let (own, is_changed) = (std::mem::replace(&mut start, end)..end, nodes >> bit & 1);
        (bits, count) = (bits | is_changed.wrapping_shl(count), count + 1);
        if is_changed != 0 {
            for lookup in &lookups[own] {
                let entry = lookup.table[residuals[usize::from(lookup.at)].min(255) as usize];
                (bits, count) =
                    (bits | u64::from(entry >> 8).wrapping_shl(count), count + (entry & 0xFF));
            }
        }
    }
    if count <= MAX_STEP_BITS {
        return out.bits.put(bits, count);
    }
    start = 0;
    for &(bit, end) in &codes.nodes {
        let (own, is_changed) = (std::mem::replace(&mut start, end)..end, nodes >> bit & 1 != 0);
        out.put(&is_changed);
        for code in codes.words[own].iter().filter(|_| is_changed) {
            out.bits.put_golomb(residuals[code.at], code.shift);
        }
    }
}

/// A mirror notes for each row the nodes that it has yet to write.
impl Movers<NodeMask> {
    /// `leave` gets each row that is dropped.
    pub fn take_step(
        &mut self,
        (input, scratch): (&mut Reader, &mut MoverScratch),
        (unit, tally): (&UnitLayout, &mut Tally),
        mut leave: impl FnMut((ObjectId, NodeMask), &[u32]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let start = input.bits.position();
        for row in input.take::<Vec<usize>>()? {
            let &own = self.rows.get(row).ok_or(Fault::Malformed)?;
            leave(own, &self.words[2 * self.width * row..][..self.width])?;
            self.remove(row);
        }
        let (nodes, codes) = (input.bits.take_long(unit.updated_nodes as u32), &mut scratch.codes);
        codes.words.clear();
        codes.nodes.clear();
        for bit in LaneMask(nodes) {
            for at in unit.nodes[bit].words() {
                if input.bits.take_bit() {
                    let trend = if input.bits.take_bit() { u32::MAX } else { 0 };
                    codes.words.push(Code { at, trend, shift: input.bits.take(SHIFT_BITS) as u32 });
                }
            }
            codes.nodes.push((bit, codes.words.len()));
        }
        tally.types[usize::from(unit.type_index)].upkeep_bits += input.bits.position() - start;
        if nodes != 0 {
            self.take_changes(input, scratch, unit, tally);
        }
        let start = input.bits.position();
        for _ in 0..input.bits.take_var() {
            self.rows.push((input.take()?, NodeMask::MAX));
            let mut now = take_words(input, &unit.specs[..unit.updated_words])?;
            now.resize(self.width, 0);
            let has_trend = input.bits.take_bit();
            self.words.extend_from_slice(&now);
            self.words.extend(now.iter().enumerate().map(|(at, now)| {
                match has_trend && at < unit.updated_words {
                    true => now.wrapping_sub(unzigzag(input.bits.take_golomb(1))),
                    false => *now,
                }
            }));
            input.charge(size_of_val(&now[..]) + size_of::<(ObjectId, NodeMask)>())?;
        }
        tally.types[usize::from(unit.type_index)].upkeep_bits += input.bits.position() - start;
        Ok(input.bits.check()?)
    }

    fn take_changes(
        &mut self,
        Reader { bits, .. }: &mut Reader,
        MoverScratch { codes, words: older, .. }: &mut MoverScratch,
        unit: &UnitLayout,
        tally: &mut Tally,
    ) {
        older.resize(self.width, 0);
        let rows = self.rows.iter_mut().zip(self.words.chunks_exact_mut(2 * self.width));
        for ((_, unwritten), words) in rows {
            let ((now, before), mut start) = (words.split_at_mut(self.width), 0);
            for ((now, before), older) in now.iter().zip(before).zip(&mut *older) {
                *older = std::mem::replace(before, *now);
            }
            for &(bit, end) in &codes.nodes {
                let (own, from) =
                    (&codes.words[std::mem::replace(&mut start, end)..end], bits.position());
                let is_changed = bits.take_bit();
                for &Code { at, trend, shift } in own.iter().filter(|_| is_changed) {
                    let residual = unzigzag(bits.take_golomb(shift));
                    now[at] = predict(now[at], older[at], trend).wrapping_add(residual);
                }
                *unwritten |= NodeMask::from(is_changed) << bit;
                tally.nodes[unit.nodes[bit].ordinal as usize]
                    .add(is_changed, bits.position() - from);
            }
        }
    }
}
