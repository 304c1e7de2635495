//! Eight lanes of an active block, as a struct of arrays: one column for each word of their table,
//! and a ring of past states.

use bytemuck::cast;
use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use crate::cache::prefetch_lines;
use crate::ids::{CHUNK_LANES, LaneMask, Tick};
use crate::schema::UnitLayout;
use crate::server::world::store::{LAST_CHANGE, STAMPS, State, awaits_clock};
use crate::wire::{Base, Column, HalfColumn, Past, States};

/// Which of a chunk's past states belongs to which tick.
#[derive(Clone, Copy)]
pub(crate) struct Ring {
    len: u32,
    present: u32,
}

impl Ring {
    /// Holds this tick's state, and those of the `history_ticks` before it.
    pub fn new(history_ticks: u32, now: Tick) -> Self {
        let len = history_ticks + 1;
        Self { len, present: (now.0 % u64::from(len)) as u32 }
    }

    #[inline]
    fn before(self, age: u32, phase: u16) -> usize {
        let wrap = |place: u32| place.min(place.wrapping_sub(self.len));
        wrap(wrap(self.present + self.len - age) + u32::from(phase)) as usize
    }
}

#[derive(Default)]
pub(crate) struct Chunk {
    /// The words of each lane's [`State`], and last the column of [`Self::paused_since`].
    columns: Box<[Column]>,
    history: Box<[HalfColumn]>,
    table: u16,
    /// Turns its ring. Histories of one size are aligned alike, so without it the states of one tick
    /// would all fall into the same few sets of the cache, where the processor drops prefetches.
    phase: u16,
}

/// One lane of a chunk.
pub(crate) struct ChunkLane<'a>(&'a mut [Column], usize);

impl State for ChunkLane<'_> {
    #[inline(always)]
    fn words(&mut self, start: usize, count: usize) -> impl Iterator<Item = &mut u32> {
        let lane = self.1 % CHUNK_LANES;
        self.0[start..][..count].iter_mut().map(move |column| &mut column.0[lane])
    }
}

impl Chunk {
    /// `serial` differs between neighbours.
    pub(super) fn new(table: u16, unit: &UnitLayout, ring: Ring, serial: usize) -> Self {
        Self {
            columns: vec![Column::default(); unit.state_words() + 1].into(),
            history: vec![[0; _]; unit.history_halves * ring.len as usize].into(),
            table,
            phase: (serial % ring.len as usize) as u16,
        }
    }

    #[inline]
    pub fn table(&self) -> u16 {
        self.table
    }

    #[inline(always)]
    pub(super) fn lane_mut(&mut self, lane: usize) -> ChunkLane<'_> {
        ChunkLane(&mut self.columns, lane)
    }

    /// The words of the lane's state from `start` on.
    #[inline]
    pub fn words(&self, lane: usize, start: usize) -> impl Iterator<Item = u32> + Clone {
        let state = &self.columns[start..self.columns.len() - 1];
        state.iter().map(move |column| column.0[lane % CHUNK_LANES])
    }

    #[inline]
    pub fn word(&self, lane: usize, at: usize) -> u32 {
        self.columns[at].0[lane % CHUNK_LANES]
    }

    /// For a lane that has resumed in this tick: the stamp of its change before the pause.
    #[inline]
    pub fn paused_since(&self, lane: usize) -> u32 {
        self.word(lane, self.columns.len() - 1)
    }

    #[inline]
    pub(super) fn set_paused_since(&mut self, lane: usize, stamp: u32) {
        self.columns[self.columns.len() - 1].0[lane % CHUNK_LANES] = stamp;
    }

    /// The lane's updated words `age` ticks ago, which is no longer than it has been here plus one.
    pub fn words_before(
        &self,
        lane: usize,
        unit: &UnitLayout,
        (ring, age): (Ring, u32),
    ) -> impl Iterator<Item = u32> {
        let past = Past(self.past(unit, ring, age));
        unit.history.iter().map(move |&word| past.word(word, lane))
    }

    #[inline(always)]
    pub(super) fn past(&self, unit: &UnitLayout, ring: Ring, age: u32) -> &[HalfColumn] {
        &self.history[ring.before(age, self.phase) * unit.history_halves..][..unit.history_halves]
    }

    #[inline(always)]
    fn past_mut<'a>(
        history: &'a mut [HalfColumn],
        unit: &UnitLayout,
        place: usize,
    ) -> &'a mut [HalfColumn] {
        &mut history[place * unit.history_halves..][..unit.history_halves]
    }

    /// Gives a lane its state, and its updated words as of the last tick.
    pub(super) fn fill(
        &mut self,
        lane: usize,
        (unit, ring): (&UnitLayout, Ring),
        state: &[u32],
        before: &[u32],
    ) {
        self.columns.iter_mut().zip(state).for_each(|(column, &word)| column.0[lane] = word);
        let past =
            Self::past_mut(&mut self.history, unit, ring.before(1, self.phase)).as_flattened_mut();
        for (word, &value) in unit.history.iter().zip(before) {
            let halves = &mut past[word.half as usize * CHUNK_LANES..];
            match word.is_wide {
                true => halves[2 * lane..][..2].copy_from_slice(&cast::<_, [u16; 2]>(value)),
                false => halves[lane] = value as u16,
            }
        }
    }

    /// Ends the tick's writing: gives the smooth nodes that wait for it the tick's time, and saves
    /// the state in the history. Returns the lanes that have not changed for `idle_ticks`.
    #[inline(always)]
    pub(super) fn seal<S: Simd>(
        &mut self,
        simd: S,
        (unit, ring): (&UnitLayout, Ring),
        (now, millis): (Tick, u32),
        idle_ticks: u32,
    ) -> u8 {
        let load = |column: &Column| column.load(simd);
        let splat = |word: u32| u32x8::splat(simd, word);
        let (head, values) = self.columns.split_at_mut(STAMPS + unit.updated_nodes);
        for bit in LaneMask(unit.smooth_nodes) {
            let node = &unit.nodes[bit];
            let (Some(smoothing), Some(stamps)) = (node.smoothing, head.get_mut(STAMPS + bit))
            else {
                continue;
            };
            let (clocks, own) = (&mut values[node.start + smoothing.clock], load(stamps));
            let waiting = own.simd_eq(awaits_clock(now));
            clocks.0 = waiting.select(splat(millis), load(clocks)).to_array();
            stamps.0 = waiting.select(splat(now.stamp()), own).to_array();
        }
        let past = Self::past_mut(&mut self.history, unit, ring.before(0, self.phase));
        for (word, column) in unit.history.iter().zip(values) {
            let halves = &mut past[word.half as usize..];
            if word.is_wide {
                halves[..2].copy_from_slice(&cast::<_, [HalfColumn; 2]>(column.0));
            } else {
                let (low, high) = load(column).split();
                halves[0] = low.relaxed_narrow(high).to_array();
            }
        }
        (splat(now.stamp()) - load(&head[LAST_CHANGE])).simd_ge(idle_ticks).to_bitmask() as u8
    }

    /// The present state, and those that a delta from `base` builds on.
    #[inline(always)]
    pub fn states(&self, unit: &UnitLayout, ring: Ring, base: Base) -> States<'_> {
        let (stamps, new) = self.columns[STAMPS..].split_at(unit.updated_nodes);
        let past = |age: u16| Past(self.past(unit, ring, age.into()));
        States { older: past(base.reach()), old: past(base.age), new, stamps }
    }

    #[inline(always)]
    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns of the updated words.
    #[inline(always)]
    pub fn values(&self, unit: &UnitLayout) -> &[Column] {
        &self.columns[unit.values_at()..]
    }

    #[inline]
    pub fn prefetch_columns(&self) {
        prefetch_lines(&self.columns);
    }

    #[inline]
    pub fn prefetch_past(&self, unit: &UnitLayout, ring: Ring, age: u32) {
        prefetch_lines(self.past(unit, ring, age));
    }
}
