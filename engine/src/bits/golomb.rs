//! The code for small numbers: `value >> shift` as a prefix, then the low `shift` bits.
//!
//! The prefix is unary at first, which suits a well-chosen shift, and then grows exponentially,
//! which forgives a badly chosen one.

use super::{BitReader, BitWriter, Cursor, MAX_STEP_BITS, bits_for, low_bits};

/// For each count of leading zeros: the first quotient that it covers, and the bits that follow.
const STEPS: [(u32, u32); 8] = [(0, 0), (1, 0), (2, 0), (3, 0), (4, 1), (6, 2), (10, 3), (18, 4)];
/// This many zeros are followed by the value's length and then the value.
pub(crate) const ESCAPE_ZEROS: u32 = STEPS.len() as u32;
pub(crate) const LENGTH_BITS: u32 = 5;
pub(crate) const QUOTIENTS: usize = 34;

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
pub(crate) const fn golomb_code(value: u32, shift: u32) -> (u64, u32) {
    let quotient = value >> shift;
    if (quotient as usize) < QUOTIENTS {
        let (prefix, length) = PREFIXES[quotient as usize];
        let low = (value ^ (quotient << shift)) as u64;
        return (prefix as u64 | low << length, length as u32 + shift);
    }
    let length = bits_for(value as u64);
    let code = (length - 1) as u64 | (value as u64) << LENGTH_BITS;
    (code << ESCAPE_ZEROS, ESCAPE_ZEROS + LENGTH_BITS + length)
}

/// The length of what [`BitWriter::put_var`] writes.
pub(crate) fn var_bits(value: u64) -> usize {
    let length = bits_for(value);
    (golomb_code(length, VAR_LENGTH_SHIFT).1 + length.saturating_sub(1)) as usize
}

/// Maps a wrapping difference to a small number: 0, -1, 1, -2, ...
#[inline(always)]
pub(crate) const fn zigzag(difference: u32) -> u32 {
    difference << 1 ^ (difference as i32 >> 31) as u32
}

#[inline(always)]
pub(crate) const fn unzigzag(code: u32) -> u32 {
    code >> 1 ^ (code & 1).wrapping_neg()
}

/// Suits the lengths of ids and counters.
const VAR_LENGTH_SHIFT: u32 = 3;

impl Cursor<'_> {
    #[inline(always)]
    pub fn put_golomb(&mut self, value: u32, shift: u32) {
        let (code, length) = golomb_code(value, shift);
        self.put(code, length);
    }
}

impl BitWriter {
    #[inline]
    pub fn put_golomb(&mut self, value: u32, shift: u32) {
        let (code, length) = golomb_code(value, shift);
        self.put(code, length);
    }

    /// Any number, as its length and then its bits below the highest.
    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn put_var(&mut self, value: u64) {
        let length = bits_for(value);
        self.put_golomb(length, VAR_LENGTH_SHIFT);
        let rest = length.saturating_sub(1);
        self.put_long(low_bits(value, rest), rest);
    }
}

/// The value whose code starts `window`, and the code's length.
#[inline(always)]
fn decode(window: u64, shift: u32) -> (u32, u32) {
    let zeros = (window | 1 << ESCAPE_ZEROS).trailing_zeros();
    let Some(&(first, extra)) = STEPS.get(zeros as usize) else {
        std::hint::cold_path();
        let length = low_bits(window >> ESCAPE_ZEROS, LENGTH_BITS) as u32 + 1;
        return (
            low_bits(window >> (ESCAPE_ZEROS + LENGTH_BITS), length) as u32,
            ESCAPE_ZEROS + LENGTH_BITS + length,
        );
    };
    let rest = window >> (zeros + 1);
    let value =
        (first + low_bits(rest, extra) as u32) << shift | low_bits(rest >> extra, shift) as u32;
    (value, zeros + 1 + extra + shift)
}

/// A row for each small shift, and one for all the others.
const TABLE_ROWS: usize = 8;
const SHORT_CODE_BITS: u32 = 10;
const SHORT_LENGTH_BITS: u32 = 6;

/// By shift and by the next bits: the difference whose code they start with, above the code's length.
/// Zero where the code is longer.
static SHORT_CODES: [[i16; 1 << SHORT_CODE_BITS]; TABLE_ROWS] = {
    let mut table = [[0; _]; _];
    let mut at = 0;
    while at < (TABLE_ROWS as u32 - 1) << SHORT_CODE_BITS {
        let (shift, value) = (at >> SHORT_CODE_BITS, at % (1 << SHORT_CODE_BITS));
        let (mut bits, length) = golomb_code(value, shift);
        while length <= SHORT_CODE_BITS && bits < 1 << SHORT_CODE_BITS {
            table[shift as usize][bits as usize] =
                (unzigzag(value) << SHORT_LENGTH_BITS | length) as i16;
            bits += 1 << length;
        }
        at += 1;
    }
    table
};

impl BitReader<'_> {
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn take_golomb(&mut self, shift: u32) -> u32 {
        let (value, length) = decode(self.peek(), shift);
        self.skip(length);
        value
    }

    /// Reads one difference for each place and shift.
    #[inline(always)]
    pub fn take_differences<const N: usize>(&mut self, places: &[(u8, u8)], words: &mut [u32; N]) {
        // One look at the bytes serves several short codes.
        let (mut window, mut used) = (self.peek(), 0);
        for &(place, shift) in places {
            if used > MAX_STEP_BITS - SHORT_CODE_BITS {
                std::hint::cold_path();
                self.skip(used);
                (window, used) = (self.peek(), 0);
            }
            let row = &SHORT_CODES[usize::from(shift).min(TABLE_ROWS - 1)];
            let entry = i32::from(row[window as usize % row.len()]);
            let length = entry.cast_unsigned() % (1 << SHORT_LENGTH_BITS);
            let word = &mut words[usize::from(place) % N];
            *word = (entry >> SHORT_LENGTH_BITS).cast_unsigned();
            (window, used) = (window >> length, used + length);
            if length == 0 {
                std::hint::cold_path();
                self.skip(used);
                *word = unzigzag(self.take_golomb(shift.into()));
                (window, used) = (self.peek(), 0);
            }
        }
        self.skip(used);
    }

    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn take_var(&mut self) -> u64 {
        match self.take_golomb(VAR_LENGTH_SHIFT).min(u64::BITS) {
            0 => 0,
            length => 1 << (length - 1) | self.take_long(length - 1),
        }
    }
}
