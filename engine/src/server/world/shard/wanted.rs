//! How players tell a block which deltas to have ready in the next tick.

use crate::ids::LaneMask;
use crate::sync::{AtomicU64, Ordering};

/// Ages that differ by this share a set of lanes.
const LANE_SETS: usize = 6;

/// A set of baseline ages, with the lanes that are wanted at each. In the players' pass they only
/// grow, from any thread. The shard's pass takes them, and the join between the two orders them, so
/// nothing here needs more than atomicity. It has a cache line to itself, as those threads only read
/// the rest of its block.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Wanted {
    ages: AtomicU64,
    lanes: [AtomicU64; LANE_SETS],
}

#[inline]
fn add_bits(word: &AtomicU64, bits: u64) {
    // Most players find their bits there, and so leave the cache line shared.
    if !word.load(Ordering::Relaxed) & bits != 0 {
        word.fetch_or(bits, Ordering::Relaxed);
    }
}

impl Wanted {
    /// The age's bit in a set. Zero for one that is too old to be encoded ahead.
    #[inline]
    pub fn bit(age: u16) -> u64 {
        1u64.unbounded_shl(u32::from(age) - 1)
    }

    #[inline]
    pub fn insert(&self, age: u16, lanes: LaneMask) {
        add_bits(&self.ages, Self::bit(age));
        add_bits(&self.lanes[usize::from(age) % LANE_SETS], lanes.0);
    }

    /// Each age, from the lowest, with those of `lanes` that are wanted at it, if any are.
    #[inline]
    pub fn among(&self, lanes: LaneMask) -> impl Iterator<Item = (u16, LaneMask)> {
        let ages = LaneMask(self.ages.load(Ordering::Relaxed)).into_iter().map(|bit| bit + 1);
        let wanted = |age: usize| LaneMask(self.lanes[age % LANE_SETS].load(Ordering::Relaxed));
        ages.map(move |age| (age as u16, lanes & wanted(age))).filter(|(_, lanes)| lanes.any())
    }

    /// The lanes can be kept, as they change little and each addition is a write that threads share.
    #[inline]
    pub fn clear(&mut self, keeps_lanes: bool) {
        self.ages = AtomicU64::new(0);
        if !keeps_lanes {
            self.lanes = Default::default();
        }
    }
}
