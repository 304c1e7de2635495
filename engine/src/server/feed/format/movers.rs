//! The small units of one table and one region that are changing. Both ends keep the same list, so a
//! change needs no id, and is coded against the unit's last two states.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use wide::{i32x4, u32x4};

use super::frame::Tally;
use super::stored::{Fault, Reader, Writer};
use super::units::{put_words, take_words};
use crate::bits::{MAX_STEP_BITS, bits_for, golomb_code, unzigzag, zigzag};
use crate::cache::prefetch_span;
use crate::ids::{LaneMask, ObjectId};
use crate::schema::{NodeMask, Quad, UnitLayout};

/// A frame's codes are fitted to this many changes of each node.
const SAMPLES: usize = 12;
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
pub(crate) enum Step {
    /// It has stopped moving, or is gone.
    Dropped,
    Unwritten,
    Written,
}

/// How a frame codes one word. A word without a code stays as it is.
#[derive(Clone, Copy)]
struct Code {
    at: usize,
    /// All ones if the word is expected to change as it did last.
    trend: u32,
    shift: u32,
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
    /// By word: its code's trend, and its zigzagged residual in one row.
    trends: Vec<u32>,
    residuals: Vec<u32>,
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
}

impl<T> Movers<T> {
    pub fn new(unit: &UnitLayout) -> Self {
        Self {
            table: unit.table,
            width: unit.updated_words.next_multiple_of(4),
            rows: Vec::new(),
            words: Vec::new(),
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
    /// `read` gives a row's new words, if it was written. `joining` are the new rows.
    #[inline]
    pub fn put_step<W: Iterator<Item = u32>>(
        &mut self,
        (out, scratch): (&mut Writer, &mut MoverScratch),
        unit: &UnitLayout,
        mut read: impl FnMut(&mut (ObjectId, T), &mut [u32]) -> Step,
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
            let (at, new) = (changed.len(), &mut words[width * changed.len()..][..width]);
            prefetch_span(&self.words, 2 * width * at, 2 * width);
            new[width - 4..].fill(0);
            match read(row, new) {
                Step::Dropped => {
                    dropped.push(at);
                    self.remove(at);
                }
                Step::Unwritten => changed.push(0),
                Step::Written => changed.push(NodeMask::MAX),
            }
        }
        // In a loop of its own, as a wide load stalls on words that have just been stored one by one.
        let rows = self.words.chunks_exact(2 * width).zip(words.chunks_exact(width));
        for ((old, new), nodes) in rows.zip(&mut *changed).filter(|(_, nodes)| **nodes != 0) {
            let quads =
                quads(&old[..width]).zip(quads(new)).zip(cast_slice_mut::<_, Quad>(differences));
            let same = quads.rfold(0, |same: u128, ((old, new), all)| {
                *all = (u32x4::from(*all) | (old ^ new)).to_array();
                same << 4 | u128::from(cast::<_, i32x4>(old.simd_eq(new)).to_bitmask())
            });
            let differs = updated.iter().map(|node| node.word_mask & !same != 0);
            *nodes = differs.rfold(0, |nodes, own| nodes << 1 | NodeMask::from(own));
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
        &self,
        out: &mut Writer,
        MoverScratch { codes, words, changed, differences, trends, .. }: &mut MoverScratch,
        unit: &UnitLayout,
        nodes: NodeMask,
    ) {
        codes.words.clear();
        codes.nodes.clear();
        trends.resize(self.width, 0);
        for node in unit.nodes_in(nodes) {
            let rows = (0..changed.len()).filter(|&row| changed[row] & node.mask() != 0);
            let samples = arrayvec::ArrayVec::<_, SAMPLES>::from_iter(rows.take(SAMPLES));
            for at in node.words() {
                out.put(&(differences[at] != 0));
                if differences[at] == 0 {
                    continue;
                }
                let [plain, with_trend] = [0, u32::MAX].map(|trend| {
                    let bits = |&row: &usize| {
                        let old = &self.words[2 * self.width * row..];
                        let predicted = predict(old[at], old[self.width + at], trend);
                        bits_for(
                            zigzag(words[self.width * row + at].wrapping_sub(predicted)).into(),
                        )
                    };
                    (samples.iter().map(bits).sum::<u32>(), trend)
                });
                // The code is shortest with a shift a little below the mean length.
                let ((bits, trend), count) = (plain.min(with_trend), samples.len() as u32);
                let shift = (bits.saturating_sub(count / 3) / count).min(u32::BITS - 1);
                trends[at] = trend;
                out.put(&(trend != 0));
                out.bits.put(shift.into(), SHIFT_BITS);
                codes.words.push(Code { at, trend, shift });
            }
            codes.nodes.push((node.bit.into(), codes.words.len()));
        }
    }

    fn put_changes(&mut self, out: &mut Writer, scratch: &mut MoverScratch) {
        let MoverScratch { codes, words, changed, trends, residuals, .. } = scratch;
        residuals.resize(self.width, 0);
        let rows = self.words.chunks_exact_mut(2 * self.width).zip(words.chunks_exact(self.width));
        for ((old, new), &nodes) in rows.zip(&*changed) {
            let (now, before) = cast_slice_mut::<_, Quad>(old).split_at_mut(self.width / 4);
            if nodes == 0 {
                before.iter_mut().zip(now).for_each(|(before, now)| *before = *now);
                out.bits.put_long(0, codes.nodes.len() as u32);
                continue;
            }
            let states = now.iter_mut().zip(before).zip(quads(new).zip(quads(trends)));
            for (((now, before), (new, trend)), residual) in
                states.zip(cast_slice_mut::<_, Quad>(residuals))
            {
                let (last, older) = (u32x4::from(*now), u32x4::from(*before));
                let difference: i32x4 = cast(new - last - ((last - older) & trend));
                (*residual, *before, *now) =
                    (cast((difference << 1) ^ (difference >> 31)), *now, new.to_array());
            }
            let mut start = 0;
            for &(bit, end) in &codes.nodes {
                let own = &codes.words[std::mem::replace(&mut start, end)..end];
                match nodes >> bit & 1 {
                    0 => out.put(&false),
                    _ => put_node(out, own, residuals),
                }
            }
        }
    }
}

#[inline(always)]
fn quads(words: &[u32]) -> impl DoubleEndedIterator<Item = u32x4> + ExactSizeIterator {
    cast_slice::<_, Quad>(words).iter().map(|&quad| u32x4::from(quad))
}

/// Most nodes' codes fit one register together.
#[inline(always)]
fn put_node(out: &mut Writer, codes: &[Code], residuals: &[u32]) {
    let (bits, count) = codes.iter().fold((1u64, 1), |(bits, count), code| {
        let row = &SHORT_CODES[(code.shift as usize).min(SHORT_CODES.len() - 1)];
        let entry = row[residuals[code.at].min(u8::MAX.into()) as usize];
        (bits | u64::from(entry >> 8).wrapping_shl(count), count + (entry & 0xFF))
    });
    if count <= MAX_STEP_BITS {
        return out.bits.put(bits, count);
    }
    out.put(&true);
    codes.iter().for_each(|code| out.bits.put_golomb(residuals[code.at], code.shift));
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
