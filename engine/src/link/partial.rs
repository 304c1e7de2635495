//! A message that is arriving in pieces.

use std::collections::BTreeMap;

use super::fragment::Fragment;

/// Memory is taken a page at a time, so that a length which is only claimed costs nothing.
const PAGE_BYTES: usize = 1024;

struct Page {
    bytes: Vec<u8>,
    /// A bit for each byte that has arrived.
    arrived: [u64; PAGE_BYTES / 64],
}

impl Page {
    /// Returns how many of the bytes are new.
    fn fill(&mut self, mut at: usize, bytes: &[u8]) -> usize {
        let (end, mut new) = (at + bytes.len(), 0);
        self.bytes[at..end].copy_from_slice(bytes);
        while at < end {
            let count = (64 - at % 64).min(end - at);
            let (word, bits) = (&mut self.arrived[at / 64], u64::MAX >> (64 - count) << (at % 64));
            new += (bits & !*word).count_ones() as usize;
            *word |= bits;
            at += count;
        }
        new
    }
}

pub(super) struct Partial {
    pub total: usize,
    pub missing: usize,
    /// Empty until nothing is missing.
    pub bytes: Vec<u8>,
    pages: BTreeMap<usize, Box<Page>>,
}

impl Partial {
    pub fn new(total: usize) -> Self {
        Self { total, missing: total, bytes: Vec::new(), pages: BTreeMap::new() }
    }

    /// A resend may be cut differently from the first try, so pieces can overlap.
    pub fn fill(&mut self, fragment: &Fragment) {
        if self.missing == 0 || fragment.total != self.total {
            return;
        }
        if fragment.bytes.len() == self.total {
            (self.bytes, self.missing) = (fragment.bytes.to_vec(), 0);
            return self.pages.clear();
        }
        let (mut at, mut rest) = (fragment.offset, fragment.bytes);
        while !rest.is_empty() {
            let start = at - at % PAGE_BYTES;
            let (piece, after) = rest.split_at(rest.len().min(start + PAGE_BYTES - at));
            let page = self.pages.entry(start).or_insert_with(|| {
                let bytes = vec![0; PAGE_BYTES.min(self.total - start)];
                Box::new(Page { bytes, arrived: [0; _] })
            });
            self.missing -= page.fill(at - start, piece);
            (at, rest) = (at + piece.len(), after);
        }
        if self.missing == 0 {
            self.bytes.reserve_exact(self.total);
            for page in std::mem::take(&mut self.pages).into_values() {
                self.bytes.extend_from_slice(&page.bytes);
            }
        }
    }
}
