//! Which unit each lane of the server's views stands for.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::NONE;
use crate::error::ReceiveError;
use crate::ids::{LANES, LaneMask, Tick, ViewId, ViewLane};

/// In place of a unit: the create of that tick had not arrived when a delta from it did.
const MISSED: u32 = NONE - 1;

#[derive(Clone, Copy)]
pub(super) struct Binding {
    /// Of the newest record that bound the lane. Zero if there has been none.
    pub tick: Tick,
    /// It may since have been freed, or given to another object.
    pub unit: u32,
    pub table: u16,
}

pub(super) type ViewBindings = [Binding; LANES];

#[derive(Default)]
pub(super) struct Bindings {
    by_view: FxHashMap<ViewId, u32>,
    pub views: Vec<ViewBindings>,
    /// For each of them: its number, and the lanes of its last updates, which foretell the next.
    pub recent: Vec<(ViewId, LaneMask)>,
    /// The place that was found last.
    last: usize,
    /// The tables that lanes had before, each with the tick at which it gave way. A late update has
    /// no length of its own, so even skipping it takes its table.
    earlier: FxHashMap<ViewLane, SmallVec<[(Tick, u16); 1]>>,
    earlier_order: VecDeque<(Tick, ViewLane)>,
}

impl Bindings {
    /// The view's place in `views`.
    #[inline]
    pub fn find(&mut self, view: ViewId) -> Option<usize> {
        let is_it = |index: &usize| self.recent.get(*index).is_some_and(|recent| recent.0 == view);
        let near = (self.last..self.last + 2).find(is_it);
        self.last = near.or_else(|| Some(*self.by_view.get(&view)? as usize))?;
        Some(self.last)
    }

    pub fn add(&mut self, view: ViewId) -> usize {
        *self.by_view.entry(view).or_insert_with(|| {
            self.views.push([Binding { tick: Tick(0), unit: NONE, table: 0 }; LANES]);
            self.recent.push((view, LaneMask::NONE));
            self.views.len() as u32 - 1
        }) as usize
    }

    /// Binds the lane, unless a newer record has.
    #[inline]
    pub fn bind(&mut self, index: usize, at: ViewLane, binding: Binding) {
        let before = &mut self.views[index][at.lane()];
        if binding.tick <= before.tick {
            return;
        }
        if before.table != binding.table && before.tick > Tick(0) {
            self.earlier.entry(at).or_default().push((binding.tick, before.table));
            self.earlier_order.push_back((binding.tick, at));
        }
        *before = binding;
    }

    /// Notes that the lane's create of `tick` is missing, unless it or a newer binding is here.
    #[inline]
    pub fn miss(&mut self, index: usize, at: ViewLane, (tick, table): (Tick, u16)) {
        self.bind(index, at, Binding { tick, unit: MISSED, table });
    }

    /// A create that was missed is refused if it comes after all. With its ACK, the server would take
    /// the deltas that were skipped for lack of it as baselines.
    #[inline]
    pub fn check_not_missed(
        &self,
        index: usize,
        at: ViewLane,
        tick: Tick,
    ) -> Result<(), ReceiveError> {
        let binding = self.views[index][at.lane()];
        if (binding.unit, binding.tick) == (MISSED, tick) {
            Err(ReceiveError::Late)
        } else {
            Ok(())
        }
    }

    /// The table of the lane at `tick`, which is older than `binding`.
    pub fn table_at(&self, at: ViewLane, binding: Binding, tick: Tick) -> u16 {
        let earlier = self
            .earlier
            .get(&at)
            .and_then(|tables| tables.iter().find(|&&(until, _)| until > tick));
        earlier.map_or(binding.table, |&(_, table)| table)
    }

    /// No packet from before `horizon` is taken any more.
    pub fn expire(&mut self, horizon: Tick) {
        while let Some((_, at)) =
            self.earlier_order.pop_front_if(|&mut (until, _)| until <= horizon)
        {
            let tables = self.earlier.entry(at).or_default();
            tables.retain(|&mut (until, _)| until > horizon);
            if tables.is_empty() {
                self.earlier.remove(&at);
            }
        }
    }
}
