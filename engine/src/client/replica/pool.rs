//! Rings of one size, in pages.
//!
//! A page has the first rows of its eight rings, then their second rows, and so on. Units that change
//! in each tick use the same row for it, so a packet reads and writes memory in stretches.

use smallvec::SmallVec;

use super::NONE;
use super::history::{History, Rows};
use crate::schema::Quad;

const PAGE_RINGS: usize = 8;
/// Rings that are moved into gaps in one step, besides a share of their pool.
const COMPACTION_STEP: usize = 16;

/// Which ring has a unit's states.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub pool: u32,
    pub place: u32,
    /// The row of the oldest state, and the number of states.
    pub start: u16,
    pub len: u16,
}

impl Ring {
    pub const EMPTY: Self = Self { pool: NONE, place: 0, start: 0, len: 0 };

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Follows a move that [`Pool::compact`] has reported.
    pub fn move_to(&mut self, place: u32) {
        self.place = place;
    }
}

/// Rings with the same capacity, and states of the same length.
pub(super) struct Pool {
    state_quads: usize,
    capacity: usize,
    pages: Vec<Box<[Quad]>>,
    /// By place: the ring's unit, or `NONE` for a gap.
    owners: Vec<u32>,
    /// Some may be past the end, once compaction has cut that off.
    gaps: Vec<u32>,
    rings: usize,
}

impl Pool {
    pub fn new(state_quads: usize, capacity: usize) -> Self {
        let (pages, owners, gaps) = Default::default();
        Self { state_quads, capacity, pages, owners, gaps, rings: 0 }
    }

    /// The ring's page, from its first quad. The caller knows `state_quads`, often as a constant.
    #[inline(always)]
    pub fn page(&self, ring: Ring, state_quads: usize) -> Option<&[Quad]> {
        let page = self.pages.get(ring.place as usize / PAGE_RINGS)?;
        page.get(ring.place as usize % PAGE_RINGS * state_quads..)
    }

    #[inline(always)]
    pub fn page_mut(&mut self, ring: Ring, state_quads: usize) -> &mut [Quad] {
        let page = &mut self.pages[ring.place as usize / PAGE_RINGS];
        &mut page[ring.place as usize % PAGE_RINGS * state_quads..]
    }

    /// Moves the states from `index` on up by one, in a ring that is not full.
    #[inline]
    pub fn make_room(&mut self, ring: Ring, index: usize) {
        let (rows, page) = (self.rows(ring), &mut self.pages[ring.place as usize / PAGE_RINGS]);
        for later in (index..rows.len).rev() {
            page.copy_within(rows.at(later)..rows.at(later) + rows.state_quads, rows.at(later + 1));
        }
    }

    #[cfg(test)]
    pub fn quads(&self) -> usize {
        self.pages.iter().map(|page| page.len()).sum()
    }

    #[inline(always)]
    pub fn rows(&self, ring: Ring) -> Rows {
        Rows {
            first: ring.place as usize % PAGE_RINGS * self.state_quads,
            pitch: PAGE_RINGS * self.state_quads,
            state_quads: self.state_quads,
            capacity: self.capacity,
            start: ring.start.into(),
            len: ring.len.into(),
        }
    }

    #[inline(always)]
    pub fn history(&self, ring: Ring) -> History<'_> {
        History { page: &self.pages[ring.place as usize / PAGE_RINGS], rows: self.rows(ring) }
    }

    #[inline(always)]
    pub fn state_mut(&mut self, ring: Ring, index: usize) -> &mut [Quad] {
        let first = self.rows(ring).at(index);
        &mut self.pages[ring.place as usize / PAGE_RINGS][first..][..self.state_quads]
    }

    fn take_gap(&mut self) -> Option<u32> {
        let end = self.owners.len() as u32;
        std::iter::from_fn(|| self.gaps.pop()).find(|&place| place < end)
    }

    pub fn open(&mut self, owner: u32) -> u32 {
        self.rings += 1;
        if let Some(place) = self.take_gap() {
            self.owners[place as usize] = owner;
            return place;
        }
        if self.owners.len() == self.pages.len() * PAGE_RINGS {
            self.pages.push(vec![[0; 4]; PAGE_RINGS * self.capacity * self.state_quads].into());
        }
        self.owners.push(owner);
        self.owners.len() as u32 - 1
    }

    pub fn close(&mut self, place: u32) {
        self.rings -= 1;
        self.owners[place as usize] = NONE;
        self.gaps.push(place);
    }

    /// Moves some of the last rings into gaps, if there are many, and frees the pages that this empties.
    pub fn compact(&mut self, mut moved: impl FnMut(u32, u32)) {
        let mut state = SmallVec::<[Quad; 8]>::new();
        for _ in 0..COMPACTION_STEP + self.owners.len() / 16 {
            let gaps = self.owners.len() - self.rings;
            if gaps <= self.rings / 8 + PAGE_RINGS * usize::from(self.rings > 0) {
                break;
            }
            let Some(owner) = self.owners.pop().filter(|&owner| owner != NONE) else { continue };
            let (from, to) = (self.owners.len(), self.take_gap().expect("there are gaps"));
            let ring = |place| Ring { place, ..Ring::EMPTY };
            for row in 0..self.capacity {
                state.clear();
                state.extend_from_slice(self.state_mut(ring(from as u32), row));
                self.state_mut(ring(to), row).copy_from_slice(&state);
            }
            self.owners[to as usize] = owner;
            moved(owner, to);
        }
        self.pages.truncate(self.owners.len().div_ceil(PAGE_RINGS));
        if self.owners.capacity() > 4 * self.owners.len().max(64) {
            self.gaps.retain(|&place| (place as usize) < self.owners.len());
            self.gaps.shrink_to_fit();
            self.owners.shrink_to_fit();
            self.pages.shrink_to_fit();
        }
    }
}
