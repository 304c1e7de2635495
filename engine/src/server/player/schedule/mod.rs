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
pub(crate) use picker::{Picker, size_class};

use crate::ids::{LaneMask, Time};
use crate::server::encode::{Pick, Sharing};
use crate::server::player::views::Views;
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
    pub history_ticks: u64,
    pub sharing: Sharing<'a>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    pub picker: Picker,
    backlog: Backlog,
    /// The last picks did not all fit.
    has_overrun: bool,
}

impl Schedule {
    /// Picks about `bytes` of due lanes, and takes them out of `due`.
    #[inline]
    pub fn select(&mut self, views: &mut Views, turn: Turn, bytes: usize) {
        let bits = bytes.saturating_mul(8);
        if self.backlog.is_empty() && !self.has_overrun && self.picker.estimate_awake(views) <= bits
        {
            let mut cursor = 0;
            while let Some(view) = views.awake.pop(&mut cursor) {
                self.picker.take(views, turn, view, LaneMask::ALL);
            }
        } else {
            self.backlog.admit(views, turn);
            self.backlog.serve(views, turn, &mut self.picker, bits);
        }
    }

    /// Keeps the place in line of the due objects that changed lanes in this tick.
    #[inline]
    pub fn follow_hops(&mut self, views: &Views) {
        if !self.backlog.is_empty() {
            self.backlog.carry(&views.hops);
        }
    }

    /// Ends the tick. What was not packed of the picks is in `due` again.
    #[inline]
    pub fn conclude(
        &mut self,
        views: &mut Views,
        policy: Policy,
        packed_bits: usize,
        has_overrun: bool,
    ) {
        self.has_overrun = has_overrun;
        if views.has_urgent {
            for &Pick { view, .. } in &self.picker.picks {
                views.masks[view as usize].urgent &= views.heads[view as usize].due;
            }
        }
        if !self.backlog.is_empty() {
            self.backlog.conclude(
                views,
                &self.picker.picks,
                packed_bits as f64 * policy.oldest_share,
            );
        }
        views.has_urgent &= !self.backlog.is_empty() || views.awake.next(0).is_some();
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// When the work that has waited longest became due.
    pub fn oldest(&self) -> Option<Time> {
        self.backlog.oldest()
    }
}
