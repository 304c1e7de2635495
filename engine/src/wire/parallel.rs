//! Writes eight or sixteen bit streams at once, one in each lane of a vector.
//!
//! It writes from the end of the streams to their start. Moving what is there up by one code takes
//! only short shifts of 32-bit lanes, which every processor has and does alike.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, f32x16, u32x8, u32x16};

use crate::bits::{ESCAPE_ZEROS, LENGTH_BITS, MAX_STEP_BITS, QUOTIENTS};

/// The longest code that one step takes.
const MAX_CODE_BITS: u32 = u32::BITS - 1;
/// The longest prefix is that of an escape. A value or a shift up to this long fits behind it.
const MAX_TAIL_BITS: u32 = MAX_CODE_BITS - ESCAPE_ZEROS - LENGTH_BITS;
pub(crate) const MAX_STREAMS: usize = 16;

/// The instruction sets that this processor has, from the best down to the target's baseline.
pub(crate) fn simd_levels() -> impl Iterator<Item = Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let between = [best.as_avx2().map(Simd::level), best.as_sse4_2().map(Simd::level)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let between = [None; 0];
    [best].into_iter().chain(between.into_iter().flatten()).chain([Level::baseline()])
}

/// One word for each lane of one chunk, or of two.
pub(crate) trait Vector<S: Simd>: SimdInt<S, Element = u32, Unsigned = Self> {
    type Floats: SimdFloat<S, Element = f32, Bits = Self>;

    /// Puts the words of each chunk side by side.
    fn join(chunk: impl Fn(usize) -> u32x8<S>) -> Self;

    fn signed_to_floats(self) -> Self::Floats;

    /// For words below 2^31, which most processors compare faster.
    fn exceeds(self, limit: u32) -> Self::Mask;

    fn signed_shr(self, shift: u32) -> Self;

    /// Maps a wrapping difference to a small number, as `bits::zigzag` does.
    fn zigzag(self) -> Self;
}

macro_rules! impl_vector {
    ($words:ident, $floats:ident, |$chunk:ident| $joined:expr) => {
        impl<S: Simd> Vector<S> for $words<S> {
            type Floats = $floats<S>;

            #[inline(always)]
            fn join($chunk: impl Fn(usize) -> u32x8<S>) -> Self {
                $joined
            }

            #[inline(always)]
            fn signed_to_floats(self) -> Self::Floats {
                self.cast_signed().to_float()
            }

            #[inline(always)]
            fn exceeds(self, limit: u32) -> Self::Mask {
                self.cast_signed().simd_gt(limit.cast_signed())
            }

            #[inline(always)]
            fn signed_shr(self, shift: u32) -> Self {
                (self.cast_signed() >> shift).cast_unsigned()
            }

            #[inline(always)]
            fn zigzag(self) -> Self {
                self << 1 ^ self.signed_shr(31)
            }
        }
    };
}

impl_vector!(u32x8, f32x8, |chunk| chunk(0));
impl_vector!(u32x16, f32x16, |chunk| chunk(0).combine(chunk(1)));

/// A stretch of each stream, short enough for one write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Piece {
    halves: [[u32; MAX_STREAMS]; 2],
    lengths: [u32; MAX_STREAMS],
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
pub(crate) struct ParallelWriter<'a, S: Simd, V> {
    simd: S,
    pieces: &'a mut Vec<Piece>,
    /// Of the piece that is being filled.
    low: V,
    high: V,
    lengths: V,
}

impl<'a, S: Simd, V: Vector<S>> ParallelWriter<'a, S, V> {
    #[inline(always)]
    pub fn new(simd: S, pieces: &'a mut Vec<Piece>) -> Self {
        pieces.clear();
        let zero = V::splat(simd, 0);
        Self { simd, pieces, low: zero, high: zero, lengths: zero }
    }

    /// Ends the piece that is being filled. The streams are complete after this.
    #[inline(always)]
    pub fn flush(&mut self) {
        let piece = self.pieces.push_mut(Piece::default());
        self.low.store_slice(&mut piece.halves[0][..V::LEN]);
        self.high.store_slice(&mut piece.halves[1][..V::LEN]);
        self.lengths.store_slice(&mut piece.lengths[..V::LEN]);
        [self.low, self.high, self.lengths] = [V::splat(self.simd, 0); 3];
    }

    /// Puts a code of at most [`MAX_CODE_BITS`] before each stream of `lanes`. Returns the lengths
    /// that were put.
    #[inline(always)]
    pub fn prepend(&mut self, lanes: V::Mask, codes: V, lengths: V) -> V {
        let zero = V::splat(self.simd, 0);
        let (codes, lengths) = (lanes.select(codes, zero), lanes.select(lengths, zero));
        if (self.lengths + lengths).exceeds(MAX_STEP_BITS).any_true() {
            self.flush();
        }
        self.high = self.high << lengths | self.low >> 1 >> (lengths ^ MAX_CODE_BITS);
        self.low = self.low << lengths | codes;
        self.lengths += lengths;
        lengths
    }

    /// Prepends what `golomb_code` gives for each value, and returns the lengths.
    #[inline(always)]
    pub fn prepend_golomb(&mut self, lanes: V::Mask, values: V, shift: u32) -> V {
        let (one, shifts) = (V::splat(self.simd, 1), V::splat(self.simd, shift));
        // A word that does not change, such as the height in a flat world, has a shift of zero.
        if shift == 0 && !(values.simd_ne(0) & lanes).any_true() {
            return self.prepend(lanes, one, one);
        }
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
        let mut lengths = V::splat(self.simd, 0);
        if (tail_bits.simd_ne(short_bits) & lanes).any_true() {
            lengths = self.prepend(lanes, tail >> MAX_TAIL_BITS, tail_bits - short_bits);
        }
        let short = tail & ((1 << MAX_TAIL_BITS) - 1);
        lengths + self.prepend(lanes, prefix | short << prefix_bits, prefix_bits + short_bits)
    }
}

/// The place of the highest set bit, read from a float's exponent. Exact from 1 to 2^24.
#[inline(always)]
fn log2<S: Simd, V: Vector<S>>(values: V) -> V {
    (values.signed_to_floats().to_bits() >> (f32::MANTISSA_DIGITS - 1)) - (f32::MAX_EXP as u32 - 1)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use proptest::prelude::*;

    use super::*;
    use crate::bits::BitWriter;

    /// Values of every length, with their lanes and their shift.
    type Step = ([u32; MAX_STREAMS], u16, u32);

    #[inline(always)]
    fn pieces_of<S: Simd, V: Vector<S>>(simd: S, steps: &[Step]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut out = ParallelWriter::new(simd, &mut pieces);
        for &(values, lanes, shift) in steps.iter().rev() {
            let lanes = V::Mask::from_bitmask(simd, lanes.into());
            out.prepend_golomb(lanes, V::from_slice(simd, &values[..V::LEN]), shift);
        }
        out.flush();
        pieces
    }

    fn steps() -> impl Strategy<Value = Vec<Step>> {
        let value = (any::<u32>(), 0..33u32).prop_map(|(bits, cut)| bits.unbounded_shr(cut));
        let step = (prop::array::uniform16(value), any::<u16>(), 0..32u32);
        let still = any::<u16>().prop_map(|lanes| ([0; MAX_STREAMS], lanes, 0));
        prop::collection::vec(prop_oneof![4 => step, 1 => still], 0..12)
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn each_lane_gets_the_bits_of_the_plain_writer(steps in steps()) {
            for level in simd_levels() {
                let narrow = dispatch!(level, simd => pieces_of::<_, u32x8<_>>(simd, &steps));
                let wide = dispatch!(level, simd => pieces_of::<_, u32x16<_>>(simd, &steps));
                for (pieces, lane) in (0..8).map(|lane| (&narrow, lane)).chain((0..16).map(|lane| (&wide, lane))) {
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
