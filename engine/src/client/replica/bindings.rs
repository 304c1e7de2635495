//! Which unit each lane of the server's views stands for.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::NONE;
use crate::cache::prefetch;
use crate::error::ReceiveError;
use crate::ids::{CHUNK_LANES, LANES, LaneMask, Tick, ViewId, ViewLane};

/// In place of a unit: the create of that tick had not arrived when a delta from it did.
const MISSED: u32 = NONE - 1;
/// How many views ahead bindings are prefetched.
const LEAD: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Binding {
    /// Of the newest record that bound the lane. Zero if there has been none.
    pub tick: Tick,
    /// It may since have been freed, or given to another object.
    pub unit: u32,
    pub table: u16,
}

/// The bindings of one view, as columns.
struct View {
    ticks: [Tick; LANES],
    units: [u32; LANES],
    tables: [u16; LANES],
}

#[derive(Default)]
pub(super) struct Bindings {
    by_view: FxHashMap<ViewId, u32>,
    #[expect(clippy::vec_box, reason = "the room that a growing list keeps is then small")]
    views: Vec<Box<View>>,
    /// For each of them: its number, and the lanes of its last updates, which foretell the next.
    recent: Vec<(ViewId, LaneMask)>,
    /// The place that was found last.
    last: usize,
    /// The place of the last group of updates.
    visited: usize,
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
            self.views.push(Box::new(View {
                ticks: [Tick(0); _],
                units: [NONE; _],
                tables: [0; _],
            }));
            self.recent.push((view, LaneMask::NONE));
            self.views.len() as u32 - 1
        }) as usize
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize, lane: usize) -> Binding {
        let View { ticks, units, tables } = &*self.views[index];
        Binding { tick: ticks[lane], unit: units[lane], table: tables[lane] }
    }

    /// Notes the lanes of a group. The next groups tend to be of the next views, and to have the lanes
    /// that they had before, so it prefetches those.
    #[inline]
    pub fn visit(&mut self, index: usize, lanes: LaneMask) {
        let expected = std::mem::replace(&mut self.recent[index].1, lanes);
        let before = std::mem::replace(&mut self.visited, index);
        if before == index {
            self.recent[index].1 |= expected;
        } else if before + 1 != index {
            (index..index + LEAD).for_each(|index| self.prefetch(index));
        }
        self.prefetch(index + LEAD);
    }

    #[inline]
    fn prefetch(&self, index: usize) {
        let Some((view, &(_, lanes))) = self.views.get(index).zip(self.recent.get(index)) else {
            return;
        };
        for lane in lanes.chunks().map(|(chunk, _)| chunk * CHUNK_LANES) {
            prefetch(&view.ticks[lane]);
            prefetch(&view.units[lane]);
            prefetch(&view.tables[lane]);
        }
    }

    /// Binds the lane, unless a newer record has.
    #[inline]
    pub fn bind(&mut self, index: usize, at: ViewLane, binding: Binding) {
        let (before, lane) = (self.get(index, at.lane()), at.lane());
        if binding.tick <= before.tick {
            return;
        }
        if before.table != binding.table && before.tick > Tick(0) {
            self.earlier.entry(at).or_default().push((binding.tick, before.table));
            self.earlier_order.push_back((binding.tick, at));
        }
        let View { ticks, units, tables } = &mut *self.views[index];
        (ticks[lane], units[lane], tables[lane]) = (binding.tick, binding.unit, binding.table);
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
        let binding = self.get(index, at.lane());
        if (binding.unit, binding.tick) == (MISSED, tick) {
            Err(ReceiveError::Late)
        } else {
            Ok(())
        }
    }

    /// The table that the lane had at `tick`, if it has had another since.
    pub fn table_at(&self, at: ViewLane, tick: Tick) -> Option<u16> {
        self.earlier.get(&at)?.iter().find(|&&(until, _)| until > tick).map(|&(_, table)| table)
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
