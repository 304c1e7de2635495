use super::{MAX_STEP_BITS, low_bits};

/// [`Cursor::copy`] reads whole words, up to this far past the last bit that it copies.
const COPY_SLACK_BYTES: usize = 16;

/// Appends bits to a buffer that it keeps between uses.
#[derive(Clone, Debug, Default)]
pub(crate) struct BitWriter {
    /// Longer than what is written, so that every `put` can store a whole word.
    buffer: Vec<u8>,
    position: usize,
    /// The bits of the last, partial byte.
    pending: u64,
}

impl BitWriter {
    /// The bytes that `write` produces.
    pub fn build(write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self::default();
        write(&mut writer);
        writer.into_bytes()
    }

    #[inline(always)]
    pub fn bit_len(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.position.div_ceil(8)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.byte_len()]
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.buffer.truncate(self.byte_len());
        self.buffer
    }

    /// Makes room for [`Self::padded`].
    pub fn pad(&mut self) {
        self.reach(self.byte_len() + COPY_SLACK_BYTES);
    }

    /// Some of the bytes, and enough after them to be the source of a [`Cursor::copy`].
    #[inline]
    pub fn padded(&self, bytes: std::ops::Range<usize>) -> &[u8] {
        &self.buffer[bytes.start..bytes.end + COPY_SLACK_BYTES]
    }

    /// Makes room for `bytes` in all, in one step.
    #[inline]
    pub fn expect(&mut self, bytes: usize) {
        if self.buffer.len() < bytes {
            self.set_capacity(bytes + bytes / 8);
        }
    }

    /// Forgets everything after the first `bits` bits.
    #[inline]
    pub fn rewind(&mut self, bits: usize) {
        debug_assert!(bits <= self.position);
        self.position = bits;
        self.pending =
            self.buffer.get(bits / 8).map_or(0, |&byte| low_bits(byte.into(), bits as u32 % 8));
        self.put(0, 0);
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Grows or shrinks the buffer, but never below what is written.
    pub fn set_capacity(&mut self, bytes: usize) {
        let bytes = bytes.max(self.byte_len());
        self.buffer.reserve_exact(bytes.saturating_sub(self.buffer.len()));
        self.buffer.resize(bytes, 0);
        self.buffer.shrink_to_fit();
    }

    #[inline(always)]
    fn reach(&mut self, length: usize) {
        if self.buffer.len() < length {
            self.grow(length);
        }
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        let length = (length + length / 2).max(64);
        self.buffer.reserve_exact(length - self.buffer.len());
        self.buffer.resize(length, 0);
    }

    #[cold]
    #[inline(never)]
    fn grow_and_store(&mut self, at: usize, word: u64) {
        self.grow(at + 8);
        self.buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
    }

    /// `value` has no bit set at or above `count`, which is at most [`MAX_STEP_BITS`].
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count <= MAX_STEP_BITS && value >> count == 0);
        let (at, used) = (self.position / 8, self.position as u32 % 8);
        let word = self.pending | value << used;
        match self.buffer.get_mut(at..at + 8) {
            Some(bytes) => bytes.copy_from_slice(&word.to_le_bytes()),
            None => self.grow_and_store(at, word),
        }
        self.pending = word >> ((used + count) & !7);
        self.position += count as usize;
    }

    /// Lets `write` append at most `bits` bits through a cursor, which stays in registers.
    #[inline(always)]
    pub fn append(&mut self, bits: usize, write: impl FnOnce(&mut Cursor)) {
        self.reach((self.position + bits) / 8 + COPY_SLACK_BYTES);
        let Self { position, pending, .. } = *self;
        let mut cursor = Cursor { buffer: &mut self.buffer, position, pending };
        write(&mut cursor);
        (self.position, self.pending) = (cursor.position, cursor.pending);
    }

    #[inline(always)]
    pub fn put_bit(&mut self, bit: bool) {
        self.put(bit.into(), 1);
    }

    /// Up to 64 bits.
    #[inline]
    pub fn put_long(&mut self, value: u64, count: u32) {
        if count <= MAX_STEP_BITS {
            return self.put(value, count);
        }
        self.put(low_bits(value, 32), 32);
        self.put(value >> 32, count - 32);
    }

    pub fn put_u64(&mut self, value: u64) {
        self.put_long(value, u64::BITS);
    }

    /// Pads with zeros to a whole byte.
    #[inline]
    pub fn align(&mut self) {
        self.put(0, (self.position.wrapping_neg() % 8) as u32);
    }

    /// Moves on to a whole byte and appends `bytes` there.
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.align();
        let at = self.position / 8;
        self.reach(at + bytes.len());
        self.buffer[at..at + bytes.len()].copy_from_slice(bytes);
        self.position += bytes.len() * 8;
    }

    /// `bytes` behind their count.
    pub fn put_blob(&mut self, bytes: &[u8]) {
        self.put_var(bytes.len() as u64);
        self.put_bytes(bytes);
    }
}

/// Writes into room that [`BitWriter::append`] has made.
pub(crate) struct Cursor<'a> {
    buffer: &'a mut [u8],
    position: usize,
    pending: u64,
}

impl Cursor<'_> {
    #[inline(always)]
    pub fn bit_len(&self) -> usize {
        self.position
    }

    /// As [`BitWriter::put`].
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count <= MAX_STEP_BITS && value >> count == 0);
        let (at, used) = (self.position / 8, self.position as u32 % 8);
        let word = self.pending | value << used;
        self.buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
        self.pending = word >> ((used + count) & !7);
        self.position += count as usize;
    }

    /// Appends `count` bits of `source` from bit `from`. See [`COPY_SLACK_BYTES`].
    #[inline(always)]
    pub fn copy(&mut self, source: &[u8], mut from: usize, mut count: usize) {
        const STEP: usize = MAX_STEP_BITS as usize;
        let bits_at = |from: usize, count: usize| {
            let bytes = source[from / 8..].first_chunk().expect("the source has slack");
            low_bits(u64::from_le_bytes(*bytes) >> (from % 8), count as u32)
        };
        if count > 4 * STEP {
            // With the target on a whole byte, the rest is one shift for each word.
            let lead = self.position.wrapping_neg() % 8;
            self.put(bits_at(from, lead), lead as u32);
            (from, count) = (from + lead, count - lead);
            let (length, shift) = (count / 64 * 8, from % 8);
            let words = &source[from / 8..][..length + 1];
            let (target, _) = self.buffer[self.position / 8..][..length].as_chunks_mut::<8>();
            let (low, high) = (words[..length].as_chunks::<8>().0, words[1..].as_chunks::<8>().0);
            for ((target, &low), &high) in target.iter_mut().zip(low).zip(high) {
                let word =
                    u64::from_le_bytes(low) >> shift | u64::from_le_bytes(high) << (8 - shift);
                *target = word.to_le_bytes();
            }
            (self.position, from, count) =
                (self.position + 8 * length, from + 8 * length, count % 64);
        }
        while count > STEP {
            self.put(bits_at(from, STEP), STEP as u32);
            (from, count) = (from + STEP, count - STEP);
        }
        self.put(bits_at(from, count), count as u32);
    }
}

/// Gathers short codes in a register, so that the writer's memory is touched once for several.
pub(crate) struct Gather<'a> {
    out: &'a mut BitWriter,
    bits: u64,
    count: u32,
}

impl<'a> Gather<'a> {
    #[inline(always)]
    pub fn run(out: &'a mut BitWriter, write: impl FnOnce(&mut Self)) {
        let mut gather = Self { out, bits: 0, count: 0 };
        write(&mut gather);
        gather.out.put(gather.bits, gather.count);
    }

    #[inline(always)]
    pub fn bit_len(&self) -> usize {
        self.out.bit_len() + self.count as usize
    }

    #[inline(always)]
    pub fn put(&mut self, (code, length): (u64, u32)) {
        if self.count + length > MAX_STEP_BITS {
            self.out.put(self.bits, self.count);
            (self.bits, self.count) = (0, 0);
        }
        self.bits |= code << self.count;
        self.count += length;
    }
}
