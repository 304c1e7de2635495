//! Writes what `take_delta` reads, for many deltas of one unit at once.
//!
//! It goes node by node and not record by record, so the tree is walked once for them all. The codes
//! are looked up, and gathered in pieces that are then written record by record.

use bytemuck::cast;
use wide::{i16x8, i32x4, i32x8};

use super::codebook::Codes;
use super::record::{Scratch, put_residuals, quad};
use crate::bits::{BitWriter, MAX_STEP_BITS, TABLED_REACH, low_bits, tabled_codes};
use crate::cache::prefetch_span;
use crate::schema::{NodeLayout, NodeMask, OVERREAD_WORDS, Standing, UnitLayout};

/// The codes of this many words nearly always fit one piece.
const PIECE_WORDS: usize = 5;
const MAX_WORDS: usize = 3 * PIECE_WORDS;
/// Each word's middle is followed by enough that this many can be read.
pub(super) const READ_MIDDLES: usize = MAX_WORDS + 8;

/// A processor drops some of a burst of prefetches, so a base is asked for again this far ahead.
const LOOKAHEAD: usize = 6;

/// One unit's change since a base. Both runs of words are padded with [`OVERREAD_WORDS`].
pub(crate) struct Delta<'a> {
    pub old: &'a [u32],
    pub new: &'a [u32],
    pub changed: NodeMask,
    pub codes: &'a Codes<'a>,
    /// What each of its bits counts for.
    pub weight: u32,
}

/// Some bits above their count. A count of [`Self::UNTABLED`] stands for a node that has none yet.
#[derive(Clone, Copy, Default)]
struct Piece(u64);

impl Piece {
    const COUNT_BITS: u32 = 6;
    const UNTABLED: u32 = (1 << Self::COUNT_BITS) - 1;

    #[inline(always)]
    fn new((bits, count): (u64, u32)) -> Self {
        Self(bits << Self::COUNT_BITS | u64::from(count))
    }

    #[inline(always)]
    fn parts(self) -> (u64, u32) {
        (self.0 >> Self::COUNT_BITS, low_bits(self.0, Self::COUNT_BITS) as u32)
    }
}

/// Where one step of the tree goes among each record's pieces, and when.
#[derive(Clone, Copy)]
struct Column {
    first: usize,
    stride: usize,
    /// It is in the records in which one of these nodes has changed.
    nodes: NodeMask,
    /// It has a guard in those in which one of these has, or in all if there are none.
    parent: NodeMask,
    is_guarded: bool,
}

impl Column {
    /// Whether the step is in the record, and its guard.
    #[inline(always)]
    fn guard(self, changed: NodeMask) -> (bool, Piece) {
        let is_in = changed & self.nodes != 0 || !self.is_guarded;
        let has_guard = self.is_guarded && (self.parent == 0 || changed & self.parent != 0);
        (is_in, Piece::new(((is_in & has_guard).into(), has_guard.into())))
    }
}

fn piece_count(node: Option<&NodeLayout>) -> usize {
    node.filter(|node| is_tabled(node)).map_or(1, |node| node.len.div_ceil(PIECE_WORDS))
}

fn is_tabled(node: &NodeLayout) -> bool {
    !node.is_gated && (1..=MAX_WORDS).contains(&node.len)
}

/// The deltas that were coded last.
pub(crate) struct Pieces {
    pieces: Vec<Piece>,
    stride: usize,
}

impl Pieces {
    pub fn with_capacity(pieces: usize) -> Self {
        Self { pieces: vec![Piece::default(); pieces], stride: 0 }
    }

    /// `count` learns the bits of each node, times their weights.
    #[inline]
    pub fn code(
        &mut self,
        (unit, standing): (&UnitLayout, Standing),
        deltas: &[Delta],
        mut count: impl FnMut(&NodeLayout, u64),
    ) {
        let (walk, carried) = (unit.walk(standing), unit.updated[usize::from(standing.0)]);
        let stride = walk.iter().map(|step| piece_count(unit.node_at(step))).sum::<usize>().max(1);
        self.stride = if walk.is_empty() { 0 } else { stride };
        if self.pieces.len() < stride * deltas.len() {
            self.pieces.resize(2 * stride * deltas.len(), Piece::default());
        }
        // The only node of a unit needs no guard.
        let (mut first, is_guarded) = (0, carried & carried.wrapping_sub(1) != 0);
        for step in walk {
            let column =
                Column { first, stride, nodes: step.nodes, parent: step.parent, is_guarded };
            let node = unit.node_at(step);
            first += piece_count(node);
            let Some(node) = node.filter(|node| is_tabled(node)) else {
                for (delta, pieces) in deltas.iter().zip(self.pieces.chunks_mut(stride)) {
                    pieces[column.first] = match (column.guard(delta.changed), node) {
                        ((true, _), Some(node)) => untabled(node),
                        ((_, guard), _) => guard,
                    };
                }
                continue;
            };
            macro_rules! by_length {
                ($($length:literal)*) => { [$(code_node::<$length>),*] };
            }
            const CODERS: [Coder; MAX_WORDS] = by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            let coder = CODERS[node.len - 1];
            count(node, coder(node, unit.word_base, column, deltas, &mut self.pieces));
        }
    }

    /// Writes the delta that was number `index`. `count` learns the bits that [`Self::code`] left.
    #[inline(always)]
    pub fn put(
        &self,
        out: &mut BitWriter,
        (unit, standing): (&UnitLayout, Standing),
        (index, delta): (usize, &Delta),
        scratch: &mut Scratch,
        mut count: impl FnMut(&NodeLayout, u64),
    ) {
        if unit.is_restricted {
            out.put(standing.0.into(), Standing::BITS);
        }
        for piece in &self.pieces[index * self.stride..][..self.stride] {
            match piece.parts() {
                (bit, Piece::UNTABLED) => {
                    let node = &unit.nodes[bit as usize];
                    let bits = put_untabled(out, (unit, standing), node, delta, scratch);
                    count(node, bits as u64 * u64::from(delta.weight));
                }
                (bits, length) => out.put(bits, length),
            }
        }
    }
}

fn untabled(node: &NodeLayout) -> Piece {
    Piece::new((node.bit.into(), Piece::UNTABLED))
}

/// Writes the node's guard and words, and returns the bits of the words.
#[cold]
fn put_untabled(
    out: &mut BitWriter,
    (unit, standing): (&UnitLayout, Standing),
    node: &NodeLayout,
    delta: &Delta,
    scratch: &mut Scratch,
) -> usize {
    if unit.updated[usize::from(standing.0)] != node.mask() {
        out.put_bit(true);
    }
    let start = out.bit_len();
    put_residuals(out, (unit, node), (delta.old, delta.new), (delta.codes, scratch));
    out.bit_len() - start
}

type Coder = fn(&NodeLayout, usize, Column, &[Delta], &mut [Piece]) -> u64;

#[inline(always)]
fn places_of(residuals: [i32x4; 2], middles: &[i16]) -> [i16; 8] {
    let middles: i16x8 = cast(*middles.first_chunk::<8>().expect("the middles are padded"));
    let narrow = i16x8::from_i32x8_saturate(cast::<_, i32x8>(residuals));
    cast(narrow.max(i16x8::splat(-TABLED_REACH)).min(i16x8::splat(TABLED_REACH - 1)) + middles)
}

/// Codes a node of `N` words in each delta. Returns its bits, times their weights.
fn code_node<const N: usize>(
    node: &NodeLayout,
    word_base: usize,
    column: Column,
    deltas: &[Delta],
    pieces: &mut [Piece],
) -> u64 {
    // The narrow types and the limits tell the compiler that no index below can overflow.
    let (start, middle) = (node.start as u32 as usize, (word_base + node.start) as u32 as usize);
    let motion = node.kinematics.as_ref().filter(|_| N >= 4).map(|motion| {
        let gain = deltas.first().map(|delta| delta.codes.gain(node.ordinal)).unwrap_or_default();
        (motion.position.min(N - 1), motion.velocity.min(N - 1), (motion.velocity_low, gain))
    });
    let clock = node.smoothing.map(|smoothing| smoothing.clock.min(N - 1));
    let (guard, mut total) = (u32::from(column.is_guarded), 0);
    let mut places = [0; MAX_WORDS + 4];
    let mut ahead = deltas.get(LOOKAHEAD..).unwrap_or_default().iter();
    for (delta, pieces) in deltas.iter().zip(pieces[column.first..].chunks_mut(column.stride)) {
        if let Some(ahead) = ahead.next().filter(|_| N > PIECE_WORDS) {
            prefetch_span(ahead.old, start, N);
        }
        let pieces = &mut pieces[..N.div_ceil(PIECE_WORDS)];
        if let (false, guard) = column.guard(delta.changed) {
            pieces.fill(Piece::default());
            pieces[0] = guard;
            continue;
        }
        let old = &delta.old[start..start + N + OVERREAD_WORDS];
        let new = &delta.new[start..start + N + OVERREAD_WORDS];
        let middles = &delta.codes.middles[middle..middle + READ_MIDDLES];
        let difference =
            |at: usize| if at < N { quad(new, at) - quad(old, at) } else { i32x4::ZERO };
        places[..8].copy_from_slice(&places_of([difference(0), difference(4)], middles));
        if N > 8 {
            places[8..16]
                .copy_from_slice(&places_of([difference(8), difference(12)], &middles[8..]));
        }
        if let Some((position, velocity, scale)) = motion {
            let (position, velocity) = (position.min(N - 1), velocity.min(N - 1));
            let drift = delta.codes.drift_at(scale, quad(old, velocity), quad(new, velocity));
            let predicted = places_of([difference(position) - drift; 2], &middles[position..]);
            places[position..][..4].copy_from_slice(&predicted[..4]);
        }
        if let Some(clock) = clock {
            let (residual, reach) =
                (new[clock].wrapping_sub(delta.codes.millis) as i32, TABLED_REACH as i32);
            places[clock] = residual.clamp(-reach, reach - 1) as i16 + middles[clock];
        }
        let (mut bits, mut longest) = (0, 0);
        for (index, piece) in pieces.iter_mut().enumerate() {
            let (code, length) =
                tabled_codes(&places[index * PIECE_WORDS..N.min((index + 1) * PIECE_WORDS)]);
            (bits, longest) = (bits + length, longest.max(length));
            let guard = if index == 0 { guard } else { 0 };
            *piece = Piece::new((code << guard | u64::from(guard), length + guard));
        }
        if longest < MAX_STEP_BITS {
            total += u64::from(bits) * u64::from(delta.weight);
        } else {
            std::hint::cold_path();
            pieces.fill(Piece::default());
            pieces[0] = untabled(node);
        }
    }
    total
}
