//! The code for small numbers: `value >> shift` as a prefix, then the low `shift` bits.
//!
//! The prefix is unary at first, which suits a well-chosen shift, and then grows exponentially,
//! which forgives a badly chosen one.

use super::{BitReader, BitWriter, bits_for, low_bits};

/// For each count of leading zeros: the first quotient that it covers, and the bits that follow.
const STEPS: [(u32, u32); 8] = [(0, 0), (1, 0), (2, 0), (3, 0), (4, 1), (6, 2), (10, 3), (18, 4)];
/// This many zeros are followed by the value's length and then the value.
const ESCAPE_ZEROS: u32 = STEPS.len() as u32;
const LENGTH_BITS: u32 = 5;
const QUOTIENTS: usize = 34;

pub(crate) const MAX_GOLOMB_BITS: u32 = ESCAPE_ZEROS + LENGTH_BITS + u32::BITS;

/// The prefix of each quotient, and its length.
static PREFIXES: [(u16, u16); QUOTIENTS] = {
    let mut prefixes = [(0, 0); QUOTIENTS];
    let mut zeros = 0;
    while zeros < STEPS.len() {
        let (first, extra) = STEPS[zeros];
        let mut offset = 0;
        while offset < 1 << extra {
            let prefix = (offset << 1 | 1) << zeros;
            prefixes[(first + offset) as usize] = (prefix as u16, zeros as u16 + 1 + extra as u16);
            offset += 1;
        }
        zeros += 1;
    }
    prefixes
};

/// The code of `value` and its length in bits. `shift` is below 32.
#[inline(always)]
pub(crate) fn golomb_code(value: u32, shift: u32) -> (u64, u32) {
    let quotient = value >> shift;
    match PREFIXES.get(quotient as usize) {
        Some(&(prefix, length)) => {
            let low = u64::from(value ^ (quotient << shift));
            (u64::from(prefix) | low << length, u32::from(length) + shift)
        }
        None => {
            let length = bits_for(value.into());
            let code = u64::from(length - 1) | u64::from(value) << LENGTH_BITS;
            (code << ESCAPE_ZEROS, ESCAPE_ZEROS + LENGTH_BITS + length)
        }
    }
}

/// Maps a wrapping difference to a small number: 0, -1, 1, -2, ...
#[inline(always)]
pub(crate) fn zigzag(difference: u32) -> u32 {
    difference << 1 ^ (difference as i32 >> 31) as u32
}

#[inline(always)]
pub(crate) fn unzigzag(code: u32) -> u32 {
    code >> 1 ^ (code & 1).wrapping_neg()
}

/// Suits the lengths of ids and counters.
const VAR_LENGTH_SHIFT: u32 = 3;

impl BitWriter {
    #[inline]
    pub fn put_golomb(&mut self, value: u32, shift: u32) {
        let (code, length) = golomb_code(value, shift);
        self.put(code, length);
    }

    /// Any number, as its length and then its bits below the highest.
    #[inline]
    pub fn put_var(&mut self, value: u64) {
        let length = bits_for(value);
        self.put_golomb(length, VAR_LENGTH_SHIFT);
        let rest = length.saturating_sub(1);
        self.put_long(low_bits(value, rest), rest);
    }
}

impl BitReader<'_> {
    #[inline(always)]
    pub fn take_golomb(&mut self, shift: u32) -> u32 {
        let window = self.peek();
        let zeros = (window | 1 << ESCAPE_ZEROS).trailing_zeros();
        let Some(&(first, extra)) = STEPS.get(zeros as usize) else {
            let length = low_bits(window >> ESCAPE_ZEROS, LENGTH_BITS) as u32 + 1;
            self.skip(ESCAPE_ZEROS + LENGTH_BITS + length);
            return low_bits(window >> (ESCAPE_ZEROS + LENGTH_BITS), length) as u32;
        };
        let rest = window >> (zeros + 1);
        self.skip(zeros + 1 + extra + shift);
        (first + low_bits(rest, extra) as u32) << shift | low_bits(rest >> extra, shift) as u32
    }

    #[inline]
    pub fn take_var(&mut self) -> u64 {
        match self.take_golomb(VAR_LENGTH_SHIFT).min(u64::BITS) {
            0 => 0,
            length => 1 << (length - 1) | self.take_long(length - 1),
        }
    }
}
