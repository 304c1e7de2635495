//! What a player gets next, and how much of it.

mod backlog;
mod bandwidth;
mod budget;
mod pace;
mod picker;

use std::time::Duration;

use backlog::Backlog;
pub use bandwidth::Bandwidth;
pub(crate) use bandwidth::share_uplink;
pub(crate) use pace::Pace;
pub(crate) use picker::size_class;
use picker::{Picker, Sizes};

use super::views::Views;
use crate::ids::{LaneMask, Time, ViewLane};
use crate::server::encode::Pick;
use crate::server::world::{Viewer, World};

/// The server's settings for short budgets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    pub oldest_share: f64,
    pub max_state_age: Option<Duration>,
}

/// What a selection reads.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    pub world: &'a World,
    pub viewer: &'a Viewer,
    pub policy: Policy,
    pub now: Time,
    /// How far back a delta can reach: nowhere, for a player who lacks the codebook.
    pub history_ticks: u16,
}

#[derive(Default)]
pub(crate) struct Schedule {
    sizes: Sizes,
    backlog: Backlog,
    /// The last picks did not all fit.
    has_overrun: bool,
}

impl Schedule {
    /// Picks about `bytes` of due lanes, and takes them out of `due`. Returns the bits that they
    /// are expected to take.
    #[inline]
    pub fn select(
        &mut self,
        views: &mut Views,
        turn: Turn,
        bytes: usize,
        picks: &mut Vec<Pick>,
    ) -> usize {
        let (bits, mut picker) = (bytes.saturating_mul(8), Picker::new(picks, self.sizes));
        if self.backlog.is_empty() && !self.has_overrun && picker.estimate_awake(views) <= bits {
            let mut last = None;
            while let Some(view) = views.take_awake(last) {
                picker.take(views, turn, view, LaneMask::ALL);
                last = Some(view);
            }
        } else {
            self.backlog.admit(views, turn);
            self.backlog.serve(views, turn, &mut picker, bits);
        }
        picker.bits()
    }

    /// Keeps the place in line of the due objects that changed lanes in this tick.
    #[inline]
    pub fn follow_hops(&mut self, hops: &[(ViewLane, ViewLane)]) {
        if !self.backlog.is_empty() {
            self.backlog.carry(hops);
        }
    }

    /// Ends the tick. What was not packed of the picks is in `due` again. `packed` has the lanes and
    /// the bits that were, by [`size_class`].
    #[inline]
    pub fn conclude(
        &mut self,
        views: &mut Views,
        (policy, picks): (Policy, &[Pick]),
        packed: [(u32, u32); 3],
        has_overrun: bool,
    ) {
        self.has_overrun = has_overrun;
        self.sizes.learn(packed);
        views.settle_urgent(picks.iter().map(|pick| pick.view));
        if !self.backlog.is_empty() {
            let bits = packed.iter().map(|&(_, bits)| f64::from(bits)).sum::<f64>();
            self.backlog.conclude(views, picks, bits * policy.oldest_share);
        }
        if self.backlog.is_empty() {
            views.note_no_backlog();
        }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// When the work that has waited longest became due.
    pub fn oldest(&self) -> Option<Time> {
        self.backlog.oldest()
    }
}
