use super::{MAX_STEP_BITS, low_bits};

/// Received bytes do not follow the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

/// Reads zeros past the end and remembers that it did, so that hot loops call [`Self::check`] once.
#[derive(Clone)]
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// At least the next [`MAX_STEP_BITS`] bits.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let window = match rest.first_chunk() {
            Some(&chunk) => u64::from_le_bytes(chunk),
            None => rest.iter().rfold(0, |window, &byte| window << 8 | u64::from(byte)),
        };
        window >> (self.position % 8)
    }

    /// The bits that have been read.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.position as u64
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, count: u32) {
        self.position += count as usize;
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn take(&mut self, count: u32) -> u64 {
        debug_assert!(count <= MAX_STEP_BITS);
        let value = low_bits(self.peek(), count);
        self.skip(count);
        value
    }

    #[inline(always)]
    pub fn take_bit(&mut self) -> bool {
        self.take(1) == 1
    }

    /// Up to 64 bits.
    #[inline]
    pub fn take_long(&mut self, count: u32) -> u64 {
        if count <= MAX_STEP_BITS {
            return self.take(count);
        }
        self.take(32) | self.take(count - 32) << 32
    }

    pub fn take_u64(&mut self) -> u64 {
        self.take_long(u64::BITS)
    }

    /// A number written with `put_var` that must not exceed `max`.
    #[inline]
    pub fn take_at_most(&mut self, max: usize) -> Result<usize, Malformed> {
        let value = self.take_var();
        self.check()?;
        usize::try_from(value).ok().filter(|&value| value <= max).ok_or(Malformed)
    }

    /// A number written with `put_var` that must fit `T`.
    #[inline]
    pub fn take_as<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        T::try_from(self.take_var()).map_err(|_| Malformed)
    }

    /// Moves on to a whole byte and takes `count` bytes from there.
    pub fn take_bytes(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        let start = self.position.div_ceil(8);
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..count)).ok_or(Malformed)?;
        self.position = (start + count) * 8;
        Ok(bytes)
    }

    /// Every whole byte that is left.
    pub fn take_rest(&mut self) -> Result<&'a [u8], Malformed> {
        self.take_bytes(self.bytes.len().saturating_sub(self.position.div_ceil(8)))
    }

    /// What `put_blob` wrote.
    pub fn take_blob(&mut self, max_bytes: usize) -> Result<&'a [u8], Malformed> {
        let count = self.take_at_most(max_bytes)?;
        self.take_bytes(count)
    }

    pub fn take_text(&mut self, max_bytes: usize) -> Result<&'a str, Malformed> {
        str::from_utf8(self.take_blob(max_bytes)?).map_err(|_| Malformed)
    }

    /// Fails if anything was read past the end.
    #[inline]
    pub fn check(&self) -> Result<(), Malformed> {
        if self.position <= self.bytes.len() * 8 { Ok(()) } else { Err(Malformed) }
    }
}
