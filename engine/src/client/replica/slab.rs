//! Values that keep their index until they are removed.

use std::ops::{Index, IndexMut, Range};

use crate::cache::prefetch_span;

/// Values come and go in runs, such as the units of one object.
pub(super) struct Slab<T> {
    items: Vec<T>,
    /// By their length less one: where the runs start that are out of use.
    free: Vec<Vec<u32>>,
    len: usize,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new(), len: 0 }
    }
}

impl<T> Slab<T> {
    /// Returns the index of the run's first value. The run must not be empty.
    #[inline]
    pub fn insert(&mut self, run: impl ExactSizeIterator<Item = T>) -> u32 {
        let count = run.len();
        self.len += count;
        if let Some(free) = self.free.get_mut(count - 1)
            && let Some(first) = free.pop()
        {
            // The next one to be used has been out of use, and out of the cache, for a while.
            free.last().into_iter().for_each(|&next| prefetch_span(&self.items, next as usize, 2));
            self.items[first as usize..].iter_mut().zip(run).for_each(|(old, new)| *old = new);
            return first;
        }
        if self.items.capacity() < self.items.len() + count {
            // Doubling would leave up to half of a large replica's memory unused.
            self.items.reserve_exact(count + 16 + self.items.len() / 16);
        }
        self.items.extend(run);
        (self.items.len() - count) as u32
    }

    /// The values stay as they are until their places are taken.
    #[inline]
    pub fn remove(&mut self, run: Range<u32>) {
        self.len -= run.len();
        self.free.resize_with(self.free.len().max(run.len()), Vec::new);
        self.free[run.len() - 1].push(run.start);
    }

    /// How many values are in use.
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.items.get(index as usize)
    }

    /// Every value, in use or not.
    #[inline]
    pub fn places(&self) -> &[T] {
        &self.items
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        &self.items[index as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.items[index as usize]
    }
}
