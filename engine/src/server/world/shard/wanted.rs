//! How players tell a block which deltas to have ready in the next tick.

use crate::sync::{AtomicU64, Ordering};

/// A set of baseline ages. In the players' pass it only grows, from any thread. The shard's pass
/// takes it, and the join between the two orders them, so nothing here needs more than atomicity.
#[derive(Debug, Default)]
pub(crate) struct WantedAges(AtomicU64);

impl WantedAges {
    /// The age's bit in a set. Zero for one that is too old to be encoded ahead.
    #[inline]
    pub fn bit(age: u16) -> u64 {
        1u64.unbounded_shl(u32::from(age) - 1)
    }

    #[inline]
    pub fn insert(&self, age: u16) {
        // Most players find their age there, and so leave the cache line shared.
        if !self.0.load(Ordering::Relaxed) & Self::bit(age) != 0 {
            self.0.fetch_or(Self::bit(age), Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn peek(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn take(&mut self) -> u64 {
        std::mem::take(self).0.into_inner()
    }
}
