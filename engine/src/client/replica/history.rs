//! The recent states of one unit, as they are read.

use crate::ids::Tick;
use crate::schema::{AudienceBits, NodeLayout, NodeMask, Quad, UnitLayout};

/// One state of a unit, as the server had it at one tick. Its first quad has the halves of its tick,
/// the low half of its time, and its flags.
#[derive(Clone, Copy)]
pub(crate) struct State<'a>(pub(super) &'a [Quad]);

impl<'a> State<'a> {
    #[inline(always)]
    pub fn tick(self) -> Tick {
        Tick(u64::from(self.0[0][0]) | u64::from(self.0[0][1]) << 32)
    }

    /// The low half of the server's millisecond at that tick.
    #[inline]
    pub fn millis(self) -> u32 {
        self.0[0][2]
    }

    #[inline(always)]
    pub fn audience_bits(self) -> AudienceBits {
        AudienceBits(self.0[0][3] as u8)
    }

    /// For a state that came as a delta, the tick of its base. The newest state up to that tick was
    /// still the server's then.
    #[inline]
    pub fn base(self) -> Option<Tick> {
        Some(self.0[0][3] >> 8).filter(|&age| age > 0).map(|age| self.tick().back(age.into()))
    }

    /// The nodes that the player got with it.
    #[inline(always)]
    pub fn nodes(self, unit: &UnitLayout) -> NodeMask {
        unit.created[usize::from(self.audience_bits().0) % AudienceBits::COUNT]
    }

    #[inline(always)]
    pub fn has(self, unit: &UnitLayout, node: &NodeLayout) -> bool {
        self.nodes(unit) & node.mask() != 0
    }

    /// Some that mean nothing may follow, to fill the last quad.
    #[inline(always)]
    pub fn words(self) -> &'a [u32] {
        self.quads().as_flattened()
    }

    #[inline(always)]
    pub(super) fn quads(self) -> &'a [Quad] {
        &self.0[1..]
    }
}

/// What is known of a state besides its words.
#[derive(Clone, Copy)]
pub(crate) struct StateStamp {
    pub tick: Tick,
    pub millis: u64,
    pub audience_bits: AudienceBits,
    /// Zero unless it came as a delta.
    pub age: u16,
}

impl StateStamp {
    #[inline(always)]
    pub(super) fn quad(self) -> Quad {
        let flags = u32::from(self.audience_bits.0) | u32::from(self.age) << 8;
        [self.tick.0 as u32, (self.tick.0 >> 32) as u32, self.millis as u32, flags]
    }
}

/// Where the states of one ring are in its page.
#[derive(Clone, Copy, Default)]
pub(super) struct Rows {
    /// The first quad of the ring's first row, and the quads from there to its next.
    pub first: usize,
    pub pitch: usize,
    pub state_quads: usize,
    pub capacity: usize,
    /// The row of the oldest state, and the number of states.
    pub start: usize,
    pub len: usize,
}

impl Rows {
    /// The first quad of the state that has `index` older ones.
    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        let row = self.start + index;
        self.first + self.pitch * if row < self.capacity { row } else { row - self.capacity }
    }
}

/// A ring of states, oldest first. States are only ever dropped from the old end, so the newest one
/// up to a tick is either the right base for that tick or missing.
#[derive(Clone, Copy, Default)]
pub(crate) struct History<'a> {
    pub(super) page: &'a [Quad],
    pub(super) rows: Rows,
}

impl<'a> History<'a> {
    #[inline(always)]
    pub(super) fn state(self, index: usize) -> State<'a> {
        State(&self.page[self.rows.at(index)..][..self.rows.state_quads])
    }

    /// Oldest first.
    #[inline]
    pub fn states(self) -> impl DoubleEndedIterator<Item = State<'a>> + ExactSizeIterator {
        (0..self.rows.len).map(move |index| self.state(index))
    }

    #[inline(always)]
    pub fn newest(self) -> Option<State<'a>> {
        Some(self.state(self.rows.len.checked_sub(1)?))
    }

    /// How many states there are up to `tick`.
    #[inline(always)]
    pub(super) fn count_until(self, tick: Tick) -> usize {
        let Some(newest) = self.newest().map(State::tick).filter(|&newest| newest > tick) else {
            return self.rows.len;
        };
        // There is at most one state for each tick, and often just one.
        if let Some(count @ 1..) = (self.rows.len as u64).checked_sub(newest.0 - tick.0)
            && self.state(count as usize - 1).tick() == tick
        {
            return count as usize;
        }
        self.states().rposition(|state| state.tick() <= tick).map_or(0, |index| index + 1)
    }

    #[inline(always)]
    pub fn as_of(self, tick: Tick) -> Option<State<'a>> {
        Some(self.state(self.count_until(tick).checked_sub(1)?))
    }
}
