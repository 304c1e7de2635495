//! What one player has acknowledged of one block.

use wide::u16x16;

use crate::ids::{LANES, LaneMask};
use crate::wire::Base;

/// A tick, counted from an origin that the player's views share. Zero is too long ago to tell.
pub(super) type Offset = u16;
pub(super) type Offsets = [Offset; LANES];

/// For a bound lane, its baseline. For any other, the first tick whose packets count for it.
///
/// Lanes that move together are acknowledged together, so the newest such cohort is kept as one
/// mask, and the array is touched only when its members change.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baselines {
    /// The player has the unit as of its baseline.
    pub bound: LaneMask,
    /// Lanes that get deltas although the player has acknowledged no record of them. See
    /// [`Self::rebinding`] and [`Self::provisional`].
    pub unconfirmed: LaneMask,
    /// Bound lanes whose baseline is `cohort_at`. The array has the tick at which each joined.
    pub cohort: LaneMask,
    pub cohort_at: Offset,
    /// No lane of the cohort joined it later.
    newest_join: Offset,
    /// Bit `n` says that the cohort was acknowledged `n` ticks before `cohort_at`.
    acknowledged: u8,
}

impl Baselines {
    /// Bound lanes whose unit came from another lane in the tick after their baseline. The player
    /// does not know that yet.
    #[inline]
    pub fn rebinding(&self) -> LaneMask {
        self.unconfirmed & self.bound
    }

    /// Lanes whose one create went out at their stamp, and is taken to be arriving.
    #[inline]
    pub fn provisional(&self) -> LaneMask {
        self.unconfirmed & !self.bound
    }

    #[inline]
    pub fn get(&self, offsets: &Offsets, lane: usize) -> Offset {
        if self.cohort.has(lane) { self.cohort_at } else { offsets[lane] }
    }

    #[inline]
    pub fn set(&mut self, offsets: &mut Offsets, lanes: LaneMask, offset: Offset) {
        self.cohort &= !lanes;
        lanes.into_iter().for_each(|lane| offsets[lane] = offset);
    }

    #[inline]
    pub fn unbind(&mut self, lanes: LaneMask) {
        self.bound &= !lanes;
        self.unconfirmed &= !lanes;
        self.cohort &= !lanes;
    }

    /// The lanes for which a packet of that tick still counts.
    #[inline]
    pub fn reached_by(&self, offsets: &Offsets, lanes: LaneMask, packet: Offset) -> LaneMask {
        let in_cohort = if self.cohort_at <= packet { lanes & self.cohort } else { LaneMask::NONE };
        // At its baseline, a rebinding lane still had another occupant.
        let first = |lane: usize| u32::from(offsets[lane]) + u32::from(self.rebinding().has(lane));
        in_cohort | (lanes & !self.cohort).filter(|lane| first(lane) <= packet.into())
    }

    /// Moves the baselines of `lanes`, which the packet has reached, up to it.
    #[inline]
    pub fn advance(&mut self, offsets: &mut Offsets, lanes: LaneMask, packet: Offset) {
        self.bound |= lanes;
        self.unconfirmed &= !lanes;
        if packet < self.cohort_at && self.cohort.any() {
            return self.set(offsets, lanes, packet);
        }
        if packet != self.cohort_at {
            self.set(offsets, self.cohort & !lanes, self.cohort_at);
            let ticks = packet.wrapping_sub(std::mem::replace(&mut self.cohort_at, packet));
            self.acknowledged = self.acknowledged.unbounded_shl(ticks.into());
        }
        self.acknowledged |= 1;
        if (lanes & !self.cohort).any() {
            self.set(offsets, lanes & !self.cohort, packet);
            (self.cohort, self.newest_join) = (self.cohort | lanes, packet);
        }
    }

    /// Whether [`Self::steady`] reads the array.
    #[inline(always)]
    pub fn has_newcomers(&self) -> bool {
        self.cohort_at.wrapping_sub(self.newest_join) < Base::TREND_TICKS
    }

    /// The lanes of the cohort that were also acknowledged at the tick that a trend starts from.
    #[inline]
    pub fn steady(&self, offsets: &Offsets) -> LaneMask {
        let has_start = self.acknowledged >> Base::TREND_TICKS & 1 == 1;
        let Some(start) = self.cohort_at.checked_sub(Base::TREND_TICKS).filter(|_| has_start)
        else {
            return LaneMask::NONE;
        };
        if !self.has_newcomers() {
            return self.cohort;
        }
        let (start, sixteens) = (u16x16::splat(start), offsets.as_chunks::<16>().0.iter().rev());
        let early = sixteens.fold(0, |early, &joins| {
            let joins = u16x16::from(joins);
            early << 16 | u64::from(joins.min(start).simd_eq(joins).to_bitmask() as u16)
        });
        self.cohort & LaneMask(early)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_steady_lane_was_acknowledged_at_both_ticks_of_its_trend(
            steps in prop::collection::vec((0..3u16, 0..8u16, any::<[u64; 4]>(), 0..8u8), 1..80),
        ) {
            let (mut baselines, mut offsets) = (Baselines::default(), [0; LANES]);
            let (mut acknowledged, mut now) = (BTreeSet::new(), 10);
            for (advance, lateness, [a, b, c, d], chance) in steps {
                now += advance;
                if chance == 0 {
                    let left = LaneMask(a & b & c);
                    baselines.unbind(left);
                    baselines.set(&mut offsets, left, now + 1);
                    acknowledged.retain(|&(lane, _)| !left.has(lane));
                    continue;
                }
                let packet = now - lateness.saturating_sub(5);
                let lanes = baselines.reached_by(&offsets, LaneMask(a | b | c | d), packet);
                if lanes.any() {
                    baselines.advance(&mut offsets, lanes, packet);
                    acknowledged.extend(lanes.into_iter().map(|lane| (lane, packet)));
                }
                for lane in baselines.steady(&offsets) {
                    let base = baselines.get(&offsets, lane);
                    prop_assert!(acknowledged.contains(&(lane, base)));
                    prop_assert!(acknowledged.contains(&(lane, base - Base::TREND_TICKS)));
                }
            }
        }
    }

    #[test]
    fn a_lane_is_steady_four_ticks_after_it_joins_but_for_the_tick_four_after_a_gap() {
        let (mut baselines, mut offsets) = (Baselines::default(), [0; LANES]);
        let steady = [1, 2, 3, 4, 5, 7, 8, 9, 10, 11].map(|packet| {
            baselines.advance(&mut offsets, LaneMask(if packet < 4 { 0b01 } else { 0b11 }), packet);
            baselines.steady(&offsets).0
        });
        assert_eq!(steady, [0, 0, 0, 0, 0b01, 0b01, 0b11, 0b11, 0, 0b11]);
    }
}
