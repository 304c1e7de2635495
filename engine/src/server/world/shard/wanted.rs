//! How players tell a block which deltas to have ready in the next tick.

use crate::ids::LaneMask;
use crate::sync::{AtomicU64, Ordering};

/// Kinds that differ by this share a set of lanes.
const LANE_SETS: usize = 6;

/// A set of up to 64 kinds of delta, with the lanes that are wanted in each. In the players' pass they only
/// grow, from any thread. The shard's pass takes them, and the join between the two orders them, so
/// nothing here needs more than atomicity. It has a cache line to itself, as those threads only read
/// the rest of its block.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Wanted {
    kinds: AtomicU64,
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
    #[inline]
    pub fn insert(&self, kind: usize, lanes: LaneMask) {
        add_bits(&self.kinds, 1 << kind);
        add_bits(&self.lanes[kind % LANE_SETS], lanes.0);
    }

    /// Each kind, from the lowest, with those of `lanes` that are wanted in it, if any are.
    #[inline]
    pub fn among(&self, lanes: LaneMask) -> impl Iterator<Item = (usize, LaneMask)> {
        let kinds = LaneMask(self.kinds.load(Ordering::Relaxed)).into_iter();
        let wanted = |kind: usize| LaneMask(self.lanes[kind % LANE_SETS].load(Ordering::Relaxed));
        kinds.map(move |kind| (kind, lanes & wanted(kind))).filter(|(_, lanes)| lanes.any())
    }

    /// The lanes can be kept, as they change little and each addition is a write that threads share.
    #[inline]
    pub fn clear(&mut self, keeps_lanes: bool) {
        self.kinds = AtomicU64::new(0);
        if !keeps_lanes {
            self.lanes = Default::default();
        }
    }
}
