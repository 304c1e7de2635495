//! A set of small numbers.

use smallvec::SmallVec;

use crate::ids::LaneMask;

#[derive(Default)]
pub(crate) struct BitSet {
    /// A usual set is inline, and costs no cache miss of its own.
    words: SmallVec<[u64; 4]>,
}

impl BitSet {
    /// Makes room for the numbers below `end`.
    pub fn cover(&mut self, end: usize) {
        self.words.resize(end.div_ceil(64), 0);
    }

    #[inline]
    pub fn has(&self, number: usize) -> bool {
        self.words[number / 64] >> (number % 64) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, number: usize) {
        self.words[number / 64] |= 1 << (number % 64);
    }

    #[inline]
    pub fn remove(&mut self, number: usize) {
        self.words[number / 64] &= !(1 << (number % 64));
    }

    /// The lowest number from `from` on.
    #[inline]
    pub fn next(&self, from: usize) -> Option<usize> {
        let mut index = from / 64;
        let mut word = self.words.get(index)? & u64::MAX << (from % 64);
        while word == 0 {
            index += 1;
            word = *self.words.get(index)?;
        }
        Some(index * 64 + word.trailing_zeros() as usize)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(index, &word)| LaneMask(word).into_iter().map(move |bit| index * 64 + bit))
    }
}
