//! What one player has acknowledged of one block.

use crate::ids::{LANES, LaneMask};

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
    /// Bound lanes whose unit came from another lane in the tick after their baseline. The player
    /// does not know that yet.
    pub rebinding: LaneMask,
    /// Bound lanes whose entry in the array is out of date.
    pub cohort: LaneMask,
    pub cohort_at: Offset,
}

impl Baselines {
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
        self.rebinding &= !lanes;
        self.cohort &= !lanes;
    }

    /// The lanes for which a packet of that tick still counts.
    #[inline]
    pub fn reached_by(&self, offsets: &Offsets, lanes: LaneMask, packet: Offset) -> LaneMask {
        let in_cohort = if self.cohort_at <= packet { lanes & self.cohort } else { LaneMask::NONE };
        // At its baseline, a rebinding lane still had another occupant.
        let first = |lane: usize| u32::from(offsets[lane]) + u32::from(self.rebinding.has(lane));
        in_cohort | (lanes & !self.cohort).filter(|lane| first(lane) <= packet.into())
    }

    /// Moves the baselines of `lanes`, which the packet has reached, up to it.
    #[inline]
    pub fn advance(&mut self, offsets: &mut Offsets, lanes: LaneMask, packet: Offset) {
        self.bound |= lanes;
        self.rebinding &= !lanes;
        if packet == self.cohort_at {
            self.cohort |= lanes;
        } else if packet > self.cohort_at || self.cohort.is_empty() {
            self.set(offsets, self.cohort & !lanes, self.cohort_at);
            (self.cohort, self.cohort_at) = (lanes, packet);
        } else {
            self.set(offsets, lanes, packet);
        }
    }
}
