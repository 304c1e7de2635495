use crate::bits::BitWriter;
use crate::cache::Lookahead;
use crate::headroom::Headroom;

/// Past this many bytes, the processor follows on by itself.
const PREFETCHED_BYTES: usize = 2048;

/// The datagrams to send to one peer. Reusing it reuses its memory.
#[derive(Clone, Debug, Default)]
pub struct Datagrams {
    pub(crate) out: BitWriter,
    /// The byte at which each datagram ends.
    ends: Vec<u32>,
    headroom: Headroom,
}

impl Datagrams {
    /// Each datagram, in the order in which to send them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let start =
            |index: usize| index.checked_sub(1).map_or(0, |before| self.ends[before] as usize);
        (0..self.ends.len())
            .map(move |index| &self.out.bytes()[start(index)..self.ends[index] as usize])
    }

    /// The count of datagrams.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes of all datagrams together.
    pub fn byte_len(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    /// Lists what the next datagrams will overwrite.
    #[inline]
    pub(crate) fn look_ahead(&self, ahead: &mut Lookahead) {
        ahead.add(&self.ends[..]);
        ahead.add(&self.out.bytes()[..self.out.byte_len().min(PREFETCHED_BYTES)]);
    }

    pub(crate) fn clear(&mut self) {
        self.headroom.note(self.byte_len());
        self.ends.clear();
        self.out.rewind(0);
    }

    /// Fits the memory to the recent ticks. It must be empty.
    pub(crate) fn fit(&mut self) {
        if let Some(bytes) = self.headroom.review(self.out.capacity(), 2048) {
            self.out.set_capacity(bytes);
            self.ends.reserve(bytes / 512);
        }
    }

    /// Ends the datagram that is being written, and returns its length.
    pub(crate) fn finish(&mut self) -> usize {
        self.out.align();
        let start = self.byte_len();
        self.ends.reserve(16usize.saturating_sub(self.ends.len()));
        self.ends.push(self.out.byte_len() as u32);
        self.byte_len() - start
    }

    /// Drops the datagram that is being written.
    pub(crate) fn abandon(&mut self) {
        self.out.rewind(self.byte_len() * 8);
    }
}
