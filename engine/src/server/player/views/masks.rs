//! The masks of a view that a plain tick does not read.

use crate::ids::LaneMask;
use crate::schema::AudienceBits;

/// What the game's rules say of each lane for this player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Rules {
    /// By ownership, override or group; or, in a following block, by the leading lane.
    pub shown: LaneMask,
    pub spotted: LaneMask,
    pub hidden: LaneMask,
    pub owned: LaneMask,
    pub member: LaneMask,
    pub authored: LaneMask,
    /// Has an importance for this player.
    pub weighted: LaneMask,
    /// Beyond one, two and four times the slow distance.
    pub far: [LaneMask; 3],
    /// Has changed, and waits for the turn of its distance.
    pub deferred: LaneMask,
}

impl Rules {
    pub const NONE: Self = {
        let none = LaneMask::NONE;
        Self {
            shown: none,
            spotted: none,
            hidden: none,
            owned: none,
            member: none,
            authored: none,
            weighted: none,
            far: [none; 3],
            deferred: none,
        }
    };

    #[inline]
    pub fn audience_bits(&self, lane: usize) -> AudienceBits {
        AudienceBits::new(self.owned.has(lane), self.member.has(lane))
    }

    /// Forgets all that was known of the occupants of `lanes`.
    pub(super) fn vacate(&mut self, lanes: LaneMask) {
        let Self {
            shown,
            spotted,
            hidden,
            owned,
            member,
            authored,
            weighted,
            far: [a, b, c],
            deferred,
        } = self;
        for mask in [shown, spotted, hidden, owned, member, authored, weighted, a, b, c, deferred] {
            *mask &= !lanes;
        }
    }
}

/// How far each lane in scope is on its way to the player.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Progress {
    /// Due, and ahead of all else.
    pub urgent: LaneMask,
    /// Waits for its paths.
    pub blocked: LaneMask,
    /// A create has been sent since the lane was last stamped.
    pub sent: LaneMask,
    /// Its create was lost, and the schedule has not looked since.
    pub missed: LaneMask,
    /// The player may have the unit, and so is owed a remove. This and the next three last for the
    /// object's stay in the scope, and follow it from lane to lane.
    pub exposed: LaneMask,
    /// A create was acknowledged, but not the one that would bind the lane.
    pub created: LaneMask,
    /// Large, and the player has a version of its content.
    pub filled: LaneMask,
    /// The next `Synced` waits for it.
    pub awaited: LaneMask,
}
