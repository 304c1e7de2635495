//! Bit I/O, lowest bit first, and the variable-length codes built on it.
//!
//! On wasm, the calls that everything makes are not inlined: that would add a tenth to a page's download.

mod golomb;
mod reader;
mod writer;

pub(crate) use golomb::{
    ESCAPE_ZEROS, LENGTH_BITS, MAX_GOLOMB_BITS, QUOTIENTS, golomb_code, unzigzag, var_bits, zigzag,
};
pub(crate) use reader::{BitReader, Malformed};
pub(crate) use writer::{BitWriter, Cursor, Gather};

/// The most bits that one call of `put` or `take` moves.
pub(crate) const MAX_STEP_BITS: u32 = 56;

/// Bits needed for the numbers from 0 to `max`.
#[inline]
pub(crate) const fn bits_for(max: u64) -> u32 {
    u64::BITS - max.leading_zeros()
}

#[inline]
pub(crate) const fn low_bits(value: u64, count: u32) -> u64 {
    value & ((1 << count) - 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn every_code_round_trips(items in prop::collection::vec((any::<u64>(), 0u32..64, 0u32..32), 0..40)) {
            let mut writer = BitWriter::default();
            for &(value, drop, shift) in &items {
                writer.put_var(value >> drop);
                writer.put_golomb((value >> drop) as u32, shift);
                writer.put(low_bits(value, shift), shift);
                writer.put_u64(value);
            }
            let bytes = writer.into_bytes();
            let mut reader = BitReader::new(&bytes);
            for &(value, drop, shift) in &items {
                prop_assert_eq!(reader.take_var(), value >> drop);
                prop_assert_eq!(reader.take_golomb(shift), (value >> drop) as u32);
                prop_assert_eq!(reader.take(shift), low_bits(value, shift));
                prop_assert_eq!(reader.take_u64(), value);
            }
            prop_assert!(reader.check().is_ok());
        }

        #[test]
        fn a_copy_equals_its_source(source in prop::collection::vec(any::<u8>(), 200), lead in 0u32..20, from in 0usize..100, count in 0usize..1200) {
            let mut writer = BitWriter::default();
            writer.put(0, lead);
            writer.append(count, |out| out.copy(&source, from, count));
            writer.put(5, 3);
            let bytes = writer.into_bytes();
            let mut reader = BitReader::new(&bytes);
            reader.take(lead);
            for bit in from..from + count {
                prop_assert_eq!(reader.take_bit(), source[bit / 8] >> (bit % 8) & 1 == 1);
            }
            prop_assert_eq!(reader.take(3), 5);
        }
    }

    #[test]
    fn reading_past_the_end_is_reported() {
        let mut reader = BitReader::new(&[0xFF]);
        assert_eq!(reader.take(12), 0xFF);
        assert_eq!(reader.check(), Err(Malformed));
    }
}
