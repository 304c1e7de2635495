//! Keeps the histories of all units, each in a ring that is as large as it needs.

use rustc_hash::FxHashMap;

use super::history::{History, Rows, State, StateStamp};
use super::pool::{Pool, Ring};
use crate::cache::prefetch_span;
use crate::ids::Tick;
use crate::schema::Quad;
use crate::wire::Base;

#[inline(always)]
fn write(state: &mut [Quad], stamp: StateStamp, quads: &[Quad]) {
    state[0] = stamp.quad();
    state[1..][..quads.len()].iter_mut().zip(quads).for_each(|(own, &quad)| *own = quad);
}

/// Where a full ring has the states that a delta reads, if it has one for each of the last ticks. The
/// rings of units that change in each tick are alike, so that one stride serves many.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    /// Of the rings that it is for, but for their places.
    ring: Ring,
    /// From a ring's first quad: the newest state, the base, the start of the trend, and the oldest.
    rows: [usize; 4],
    /// That of the delta, and that from which the trend starts.
    tick: Tick,
    older_tick: Tick,
}

impl Stride {
    pub const NONE: Self =
        Self { ring: Ring::EMPTY, rows: [0; 4], tick: Tick(0), older_tick: Tick(0) };

    #[inline(always)]
    pub fn is_for(&self, ring: Ring) -> bool {
        (ring.pool, ring.start, ring.len) == (self.ring.pool, self.ring.start, self.ring.len)
    }
}

/// The least capacity that holds so many states. There are few of them, so that pages fill.
fn capacity_for(states: usize) -> usize {
    match states {
        0..=1 => 1,
        2..=4 => 4,
        5..=16 => states.next_multiple_of(2).max(8),
        _ => states.next_multiple_of(states.next_power_of_two() / 8),
    }
}

#[derive(Default)]
pub(super) struct Rings {
    pools: Vec<Pool>,
    /// By the quads of a state, and the capacity.
    by_size: FxHashMap<(usize, usize), u32>,
    compacted: usize,
}

impl Rings {
    #[inline(always)]
    pub fn history(&self, ring: Ring) -> History<'_> {
        self.pools.get(ring.pool as usize).map_or_else(History::default, |pool| pool.history(ring))
    }

    /// For a delta of this tick. `None` unless the ring is full, and its oldest state is of no more use.
    #[inline]
    pub fn stride(&self, ring: Ring, (tick, base): (Tick, Base), horizon: Tick) -> Option<Stride> {
        let rows = self.pools.get(ring.pool as usize)?.rows(Ring { place: 0, ..ring });
        let (len, reach) = (rows.len, usize::from(base.reach()));
        // A tick has at most one state, so the second oldest is at least this old.
        (len == rows.capacity && len > reach && tick.back(len as u64 - 1) <= horizon).then(|| {
            Stride {
                ring,
                rows: [
                    rows.at(len - 1),
                    rows.at(len - usize::from(base.age)),
                    rows.at(len - reach),
                    rows.at(0),
                ],
                tick,
                older_tick: tick.back(reach as u64),
            }
        })
    }

    #[inline(always)]
    fn page(&self, ring: Ring, state_quads: usize) -> Option<&[Quad]> {
        self.pools.get(ring.pool as usize)?.page(ring, state_quads)
    }

    /// Prefetches what a delta will read and write, if the unit changes in each tick.
    #[inline(always)]
    pub fn prefetch(&self, ring: Ring, (stride, unit_quads): (&Stride, usize), base: Base) {
        if !stride.is_for(ring) {
            return self.prefetch_by_age(ring, base);
        }
        let page = self.page(ring, 1 + unit_quads).unwrap_or_default();
        for row in stride.rows {
            prefetch_span(page, row, 1 + unit_quads);
        }
    }

    #[inline(never)]
    pub fn prefetch_by_age(&self, ring: Ring, base: Base) {
        let History { page, rows } = self.history(ring);
        for age in [base.reach(), base.age, 1, 0] {
            prefetch_span(page, rows.at(rows.len.saturating_sub(age.into())), rows.state_quads);
        }
    }

    /// The newest state, the base and the start of the trend, if they are where the stride expects them.
    #[inline(always)]
    pub fn steady(
        &self,
        ring: Ring,
        (stride, unit_quads): (&Stride, usize),
    ) -> Option<[State<'_>; 3]> {
        let page = self.page(ring, 1 + unit_quads).filter(|_| stride.is_for(ring))?;
        let state = |row: usize| page.get(row..)?.get(..1 + unit_quads).map(State);
        let [newest, base, older] =
            [state(stride.rows[0])?, state(stride.rows[1])?, state(stride.rows[2])?];
        (older.tick() == stride.older_tick && newest.tick() < stride.tick)
            .then_some([newest, base, older])
    }

    /// Files the next state of a ring that is [`Self::steady`], in the place of its oldest.
    #[inline(always)]
    pub fn advance(
        &mut self,
        ring: &mut Ring,
        stride: &Stride,
        (stamp, quads): (StateStamp, &[Quad]),
    ) {
        let page = self.pools[ring.pool as usize].page_mut(*ring, 1 + quads.len());
        write(&mut page[stride.rows[3]..][..1 + quads.len()], stamp, quads);
        ring.start = if ring.start + 1 < ring.len { ring.start + 1 } else { 0 };
    }

    /// Files a state in the ring of the unit `owner`, unless its tick has one. It keeps the states
    /// after `horizon`, and at least one before them.
    #[inline(never)]
    pub fn file(
        &mut self,
        (ring, owner): (&mut Ring, u32),
        (stamp, quads): (StateStamp, &[Quad]),
        horizon: Tick,
    ) {
        let history = self.history(*ring);
        let Rows { len, capacity, start, .. } = history.rows;
        let mut index = history.count_until(stamp.tick);
        if index > 0 && history.state(index - 1).tick() == stamp.tick {
            return;
        }
        if len == capacity {
            if index > 1 && history.state(1).tick() <= horizon {
                ring.start = if start + 1 < capacity { ring.start + 1 } else { 0 };
                (ring.len, index) = (ring.len - 1, index - 1);
            } else {
                // Most units that change a few times go on changing, so the steps are long.
                let span = stamp.tick.since(horizon).min(3 * len as u64) as usize;
                self.resize((ring, owner), quads.len(), capacity_for(span.max(len) + 1));
            }
        }
        let pool = &mut self.pools[ring.pool as usize];
        pool.make_room(*ring, index);
        write(pool.state_mut(*ring, index), stamp, quads);
        ring.len += 1;
    }

    /// Moves the newest states to a ring of another capacity.
    fn resize(&mut self, (ring, owner): (&mut Ring, u32), unit_quads: usize, capacity: usize) {
        let state_quads = 1 + unit_quads;
        let pool = *self.by_size.entry((state_quads, capacity)).or_insert_with(|| {
            self.pools.push(Pool::new(state_quads, capacity));
            self.pools.len() as u32 - 1
        });
        let place = self.pools[pool as usize].open(owner);
        let old = std::mem::replace(ring, Ring { pool, place, start: 0, len: 0 });
        let Ok([from, to]) = self.pools.get_disjoint_mut([old.pool as usize, pool as usize]) else {
            return;
        };
        let (history, len) = (from.history(old), capacity.min(old.len.into()));
        let newest_row = history.newest().map_or(0, |state| state.tick().0 % capacity as u64);
        ring.start = ((newest_row as usize + 1 + capacity - len) % capacity) as u16;
        ring.len = len as u16;
        for (index, State(quads)) in history.states().skip(usize::from(old.len) - len).enumerate() {
            to.state_mut(*ring, index).copy_from_slice(quads);
        }
        from.close(old.place);
    }

    /// Gives back the memory of a unit that needs far fewer states than its ring holds.
    #[inline]
    pub fn settle(&mut self, (ring, owner): (&mut Ring, u32), horizon: impl Fn(State) -> Tick) {
        let history = self.history(*ring);
        let Some(newest) = history.newest().filter(|_| history.rows.capacity > 1) else { return };
        let needed = history.rows.len + 1 - history.count_until(horizon(newest)).max(1);
        if 3 * capacity_for(needed) <= 2 * history.rows.capacity {
            self.resize((ring, owner), newest.quads().len(), capacity_for(needed));
        }
    }

    /// Compacts the next pool. `moved` learns of each unit whose ring has a new place.
    pub fn compact(&mut self, moved: impl FnMut(u32, u32)) {
        self.compacted = (self.compacted + 1) % self.pools.len().max(1);
        if let Some(pool) = self.pools.get_mut(self.compacted) {
            pool.compact(moved);
        }
    }

    pub fn clear(&mut self, ring: &mut Ring) {
        let Ring { pool, place, .. } = std::mem::replace(ring, Ring::EMPTY);
        self.pools.get_mut(pool as usize).into_iter().for_each(|pool| pool.close(place));
    }

    /// Moves one word of every state by one, and keeps it at most `max`.
    pub fn corrupt(&mut self, ring: Ring, word: usize, max: u32) {
        for index in 0..ring.len.into() {
            let state = self.pools[ring.pool as usize].state_mut(ring, index);
            let word = &mut state[1..].as_flattened_mut()[word];
            *word = if *word ^ 1 <= max { *word ^ 1 } else { word.saturating_sub(1) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::schema::AudienceBits;

    const UNITS: usize = 40;

    fn file(rings: &mut Rings, (ring, owner): (&mut Ring, u32), tick: u64, horizon: Tick) {
        let stamp =
            StateStamp { tick: Tick(tick), millis: 0, audience_bits: AudienceBits(0), age: 0 };
        rings.file((ring, owner), (stamp, &[[tick as u32, owner, 7, 0]]), horizon);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn each_ring_finds_each_base_that_is_not_past_the_horizon(
            steps in prop::collection::vec((0..4u64, 0..12u64, 0..40u8, any::<u64>()), 1..80),
        ) {
            let (mut rings, mut own, mut now) = (Rings::default(), [Ring::EMPTY; UNITS], 100);
            let mut filed = vec![BTreeSet::new(); UNITS];
            for (advance, lateness, chance, chosen) in steps {
                now += if chance == 0 { 50 } else { advance };
                let (tick, horizon) = (now - lateness, Tick(now - 24));
                for (unit, ring) in own.iter_mut().enumerate() {
                    rings.settle((ring, unit as u32), |_| horizon);
                    if chosen >> unit & 1 == 1 && chance < 4 {
                        rings.clear(ring);
                        filed[unit].clear();
                    } else if chosen >> unit & 1 == 1 || unit % 4 == 0 {
                        file(&mut rings, (ring, unit as u32), tick, horizon);
                        filed[unit].insert(tick);
                    }
                }
                rings.compact(|unit, place| own[unit as usize].move_to(place));
                for (unit, &ring) in own.iter().enumerate() {
                    let history = rings.history(ring);
                    for base in horizon.0..=now {
                        let expected = filed[unit].range(..=base).next_back();
                        let expected = expected.map(|&tick| [tick as u32, unit as u32, 7, 0]);
                        let found = history.as_of(Tick(base)).map(State::words);
                        prop_assert_eq!(found, expected.as_ref().map(|words| &words[..]));
                    }
                    prop_assert!(history.states().map(State::tick).is_sorted());
                    prop_assert!(history.rows.capacity <= 32);
                }
            }
        }
    }

    #[test]
    fn pages_go_back_when_units_rest_or_leave() {
        let (mut rings, mut own) = (Rings::default(), vec![Ring::EMPTY; 4000]);
        for tick in 100..130 {
            for (unit, ring) in (0..).zip(&mut own) {
                file(&mut rings, (ring, unit), tick, Tick(tick - 12));
            }
        }
        for (unit, ring) in (0..).zip(&mut own) {
            if unit % 10 == 0 {
                rings.settle((ring, unit), |_| Tick(200))
            } else {
                rings.clear(ring)
            }
        }
        (0..500).for_each(|_| rings.compact(|unit, place| own[unit as usize].move_to(place)));
        let quads: usize = rings.pools.iter().map(Pool::quads).sum();
        assert!(quads <= 500 * 2, "{quads}");
        assert_eq!(
            rings.history(own[3990]).newest().map(State::words),
            Some(&[129, 3990, 7, 0][..])
        );
    }
}
