//! Writes eight bit streams at once, one in each lane of a vector.
//!
//! It writes from the end of the streams to their start. Moving what is there up by one code takes
//! only short shifts of 32-bit lanes, which every processor has and does alike.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};

use crate::bits::{ESCAPE_ZEROS, LENGTH_BITS, MAX_STEP_BITS, QUOTIENTS};

/// The longest code that one step takes.
const MAX_CODE_BITS: u32 = u32::BITS - 1;
/// The longest prefix is that of an escape. A value or a shift up to this long fits behind it.
const MAX_TAIL_BITS: u32 = MAX_CODE_BITS - ESCAPE_ZEROS - LENGTH_BITS;

/// A stretch of each stream, short enough for one write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Piece {
    halves: [[u32; 8]; 2],
    lengths: [u32; 8],
}

impl Piece {
    /// The bits of one stream, and their count.
    #[inline(always)]
    pub fn of(&self, lane: usize) -> (u64, u32) {
        let [low, high] = &self.halves;
        (u64::from(high[lane]) << 32 | u64::from(low[lane]), self.lengths[lane])
    }
}

/// Stream `n` is lane `n` of each piece in turn, from the last piece to the first.
pub(crate) struct ParallelWriter<'a, S: Simd> {
    simd: S,
    pieces: &'a mut Vec<Piece>,
    /// Of the piece that is being filled.
    low: u32x8<S>,
    high: u32x8<S>,
    lengths: u32x8<S>,
}

impl<'a, S: Simd> ParallelWriter<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, pieces: &'a mut Vec<Piece>) -> Self {
        pieces.clear();
        let zero = u32x8::splat(simd, 0);
        Self { simd, pieces, low: zero, high: zero, lengths: zero }
    }

    /// Ends the piece that is being filled. The streams are complete after this.
    #[inline(always)]
    pub fn flush(&mut self) {
        let halves = [self.low.to_array(), self.high.to_array()];
        self.pieces.push(Piece { halves, lengths: self.lengths.to_array() });
        [self.low, self.high, self.lengths] = [u32x8::splat(self.simd, 0); 3];
    }

    /// Puts a code of at most [`MAX_CODE_BITS`] before each stream of `lanes`. Returns the lengths
    /// that were put.
    #[inline(always)]
    pub fn prepend(&mut self, lanes: mask32x8<S>, codes: u32x8<S>, lengths: u32x8<S>) -> u32x8<S> {
        let kept: u32x8<S> = lanes.to_vector().bitcast();
        let (codes, lengths) = (codes & kept, lengths & kept);
        if (self.lengths + lengths).cast_signed().simd_gt(MAX_STEP_BITS as i32).any_true() {
            self.flush();
        }
        self.high = self.high << lengths | self.low >> 1 >> (lengths ^ MAX_CODE_BITS);
        self.low = self.low << lengths | codes;
        self.lengths += lengths;
        lengths
    }

    /// Prepends what `golomb_code` gives for each value, and returns the lengths.
    #[inline(always)]
    pub fn prepend_golomb(&mut self, lanes: mask32x8<S>, values: u32x8<S>, shift: u32) -> u32x8<S> {
        let (one, shifts) = (u32x8::splat(self.simd, 1), u32x8::splat(self.simd, shift));
        let quotients = values >> shifts;
        let (low, quotients) = (values ^ quotients << shifts, quotients.min(QUOTIENTS as u32));
        // From 4 on, a quotient less 2 is sent as its length in unary and its bits below the highest.
        let rest = quotients.max(3) - 2;
        let extra = log2(rest);
        let zeros = quotients.min(3) + extra;
        let (prefix, prefix_bits) = (((rest ^ one << extra) << 1 | 1) << zeros, zeros + extra + 1);
        let escapes = quotients.simd_eq(QUOTIENTS as u32) & lanes;
        if shift <= MAX_TAIL_BITS && !escapes.any_true() {
            return self.prepend(lanes, prefix | low << prefix_bits, prefix_bits + shifts);
        }
        let high = values >> 16;
        let top = high.simd_eq(0).select(log2(values | 1), log2(high) + 16);
        let prefix = escapes.select(top << ESCAPE_ZEROS, prefix);
        let prefix_bits = escapes.select(one * (ESCAPE_ZEROS + LENGTH_BITS), prefix_bits);
        let (tail, tail_bits) = (escapes.select(values, low), escapes.select(top + 1, shifts));
        let short_bits = tail_bits.min(MAX_TAIL_BITS);
        let mut lengths = u32x8::splat(self.simd, 0);
        if (tail_bits.simd_ne(short_bits) & lanes).any_true() {
            lengths = self.prepend(lanes, tail >> MAX_TAIL_BITS, tail_bits - short_bits);
        }
        let short = tail & ((1 << MAX_TAIL_BITS) - 1);
        lengths + self.prepend(lanes, prefix | short << prefix_bits, prefix_bits + short_bits)
    }
}

/// The place of the highest set bit, read from a float's exponent. Exact from 1 to 2^24.
#[inline(always)]
fn log2<S: Simd>(values: u32x8<S>) -> u32x8<S> {
    let floats: f32x8<S> = values.bitcast::<i32x8<S>>().to_float();
    (floats.to_bits() >> (f32::MANTISSA_DIGITS - 1)) - (f32::MAX_EXP as u32 - 1)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;

    use super::*;
    use crate::bits::BitWriter;

    /// Values of every length, with their lanes and their shift.
    type Step = ([u32; 8], u8, u32);

    #[inline(always)]
    fn pieces_of<S: Simd>(simd: S, steps: &[Step]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut out = ParallelWriter::new(simd, &mut pieces);
        for &(values, lanes, shift) in steps.iter().rev() {
            let lanes = mask32x8::from_bitmask(simd, lanes.into());
            out.prepend_golomb(lanes, u32x8::load_array(simd, values), shift);
        }
        out.flush();
        pieces
    }

    fn steps() -> impl Strategy<Value = Vec<Step>> {
        let value = (any::<u32>(), 0..33u32).prop_map(|(bits, cut)| bits.unbounded_shr(cut));
        prop::collection::vec((prop::array::uniform8(value), any::<u8>(), 0..32u32), 0..12)
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn each_lane_gets_the_bits_of_the_plain_writer(steps in steps()) {
            for level in [Level::new(), Level::baseline()] {
                let pieces = dispatch!(level, simd => pieces_of(simd, &steps));
                for lane in 0..8 {
                    let written = BitWriter::build(|out| {
                        pieces.iter().rev().map(|own| own.of(lane)).for_each(|(bits, count)| out.put(bits, count));
                    });
                    let expected = BitWriter::build(|out| {
                        let own = steps.iter().filter(|(_, lanes, _)| lanes >> lane & 1 == 1);
                        own.for_each(|(values, _, shift)| out.put_golomb(values[lane], *shift));
                    });
                    prop_assert_eq!(written, expected);
                }
            }
        }
    }
}
