//! Writes eight bit streams at once, one in each lane of a vector.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8, u64x4};

use super::MAX_STEP_BITS;
use super::golomb::{ESCAPE_ZEROS, LENGTH_BITS, QUOTIENTS};

/// With a larger shift, a code may not fit a word.
const MAX_SHORT_SHIFT: u32 = 20;

/// A stretch of each stream, short enough for one write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Piece {
    pub bits: [u64; 8],
    pub lengths: [u32; 8],
}

/// Stream `n` is lane `n` of each piece in turn.
pub(crate) struct ParallelWriter<'a, S: Simd> {
    simd: S,
    pieces: &'a mut Vec<Piece>,
    /// Of the piece that is being filled.
    bits: [u64x4<S>; 2],
    lengths: u32x8<S>,
}

impl<'a, S: Simd> ParallelWriter<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, pieces: &'a mut Vec<Piece>) -> Self {
        pieces.clear();
        Self { simd, pieces, bits: [u64x4::splat(simd, 0); 2], lengths: u32x8::splat(simd, 0) }
    }

    /// Ends the piece that is being filled. The streams are complete after this.
    #[inline(always)]
    pub fn flush(&mut self) {
        let bits = self.bits[0].combine(self.bits[1]).to_array();
        self.pieces.push(Piece { bits, lengths: self.lengths.to_array() });
        (self.bits, self.lengths) = ([u64x4::splat(self.simd, 0); 2], u32x8::splat(self.simd, 0));
    }

    /// Appends to the streams of `lanes`. Each code has no bit set at or above its length.
    /// Returns the lengths that were appended.
    #[inline(always)]
    pub fn put(&mut self, lanes: mask32x8<S>, codes: u32x8<S>, lengths: u32x8<S>) -> u32x8<S> {
        let kept: u32x8<S> = lanes.to_vector().bitcast();
        let (codes, lengths) = (codes & kept, lengths & kept);
        if (self.lengths + lengths).cast_signed().simd_gt(MAX_STEP_BITS as i32).any_true() {
            self.flush();
        }
        let (codes, starts) = (codes.widen(), self.lengths.widen());
        self.bits = [self.bits[0] | codes.0 << starts.0, self.bits[1] | codes.1 << starts.1];
        self.lengths += lengths;
        lengths
    }

    /// Appends what [`golomb_code`](super::golomb_code) gives for each value, and returns the lengths.
    #[inline(always)]
    pub fn put_golomb(&mut self, lanes: mask32x8<S>, values: u32x8<S>, shift: u32) -> u32x8<S> {
        let splat = |value: u32| u32x8::splat(self.simd, value);
        let (one, quotients) = (splat(1), (values >> shift).min(QUOTIENTS as u32));
        // From 4 on, a quotient less 2 is sent as its length in unary and its bits below the highest.
        let rest = (quotients.cast_signed() - 2).max(1).cast_unsigned();
        let extra = log2(rest);
        let zeros = quotients.min(3) + extra;
        let (prefix, prefix_bits) = (((rest ^ one << extra) << 1 | 1) << zeros, zeros + extra + 1);
        let (low, low_bits) = (values & ((1 << shift) - 1), splat(shift));
        let escapes = quotients.simd_eq(QUOTIENTS as u32) & lanes;
        if shift <= MAX_SHORT_SHIFT && !escapes.any_true() {
            return self.put(lanes, prefix | low << prefix_bits, prefix_bits + low_bits);
        }
        let high = values >> 16;
        let top = high.simd_eq(0).select(log2(values | 1), log2(high) + 16);
        let prefix = escapes.select(top << ESCAPE_ZEROS, prefix);
        let prefix_bits = escapes.select(splat(ESCAPE_ZEROS + LENGTH_BITS), prefix_bits);
        self.put(lanes, prefix, prefix_bits)
            + self.put(lanes, escapes.select(values, low), escapes.select(top + 1, low_bits))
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
        for &(values, lanes, shift) in steps {
            let lanes = mask32x8::from_bitmask(simd, lanes.into());
            out.put_golomb(lanes, u32x8::load_array(simd, values), shift);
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
                        pieces.iter().for_each(|own| out.put(own.bits[lane], own.lengths[lane]));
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
