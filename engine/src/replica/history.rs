//! The recent states of one unit.

use crate::cache::prefetch_all;
use crate::ids::Tick;
use crate::schema::Standing;

/// A state starts with the halves of its tick, the low half of its time, and its flags.
const HEAD_WORDS: usize = 4;

/// One state of a unit, as the server had it at one tick.
#[derive(Clone, Copy)]
pub(crate) struct State<'a>(&'a [u32]);

impl<'a> State<'a> {
    #[inline]
    pub fn tick(self) -> Tick {
        Tick(u64::from(self.0[0]) | u64::from(self.0[1]) << 32)
    }

    /// The low half of the server's millisecond at that tick.
    #[inline]
    pub fn millis(self) -> u32 {
        self.0[2]
    }

    #[inline]
    pub fn standing(self) -> Standing {
        Standing(self.0[3] as u8)
    }

    /// For a state that came as a delta, the tick of its base. The newest state up to that tick was
    /// still the server's then.
    #[inline]
    pub fn base(self) -> Option<Tick> {
        Some(self.0[3] >> 8).filter(|&age| age > 0).map(|age| self.tick().back(age.into()))
    }

    #[inline]
    pub fn words(self) -> &'a [u32] {
        &self.0[HEAD_WORDS..]
    }
}

/// What is known of a state besides its words.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub tick: Tick,
    pub millis: u64,
    pub standing: Standing,
    /// Zero unless it came as a delta.
    pub age: u8,
}

/// Oldest first. States are only ever dropped from the old end, so the newest one up to a tick is
/// either the right base for that tick or missing.
#[derive(Default)]
pub(crate) struct History {
    words: Vec<u32>,
    stride: usize,
}

impl History {
    pub fn new(unit_words: usize) -> Self {
        Self { words: Vec::new(), stride: HEAD_WORDS + unit_words }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Oldest first.
    #[inline]
    pub fn states(&self) -> impl DoubleEndedIterator<Item = State<'_>> + ExactSizeIterator + Clone {
        self.words.chunks_exact(self.stride.max(1)).map(State)
    }

    #[inline]
    pub fn newest(&self) -> Option<State<'_>> {
        self.words
            .get(self.words.len().checked_sub(self.stride)?..)
            .filter(|words| !words.is_empty())
            .map(State)
    }

    /// Asks for the states that a delta over `age` ticks will look at.
    #[inline]
    pub fn prefetch(&self, age: u8) {
        prefetch_all(
            &self.words[self.words.len().saturating_sub(self.stride * usize::from(age.max(1)))..],
        );
        prefetch_index::prefetch_index(
            &self.words,
            (self.words.len() + self.stride).saturating_sub(1),
        );
    }

    /// Where the newest state up to `tick` ends.
    #[inline]
    fn end_of(&self, tick: Tick) -> usize {
        let mut end = self.words.len();
        while end > 0 && State(&self.words[end - self.stride..]).tick() > tick {
            end -= self.stride;
        }
        end
    }

    #[inline]
    pub fn as_of(&self, tick: Tick) -> Option<State<'_>> {
        let end = self.end_of(tick);
        (end > 0).then(|| State(&self.words[end - self.stride..end]))
    }

    /// Files a state, unless its tick has one. To make room, it first keeps only the states after
    /// `horizon` and one before them.
    #[inline]
    pub fn file(&mut self, stamp: Stamp, words: &[u32], horizon: Tick) {
        if self.words.len() + self.stride > self.words.capacity() {
            self.drop_before(horizon);
            self.words.reserve_exact(self.stride.max(self.words.len() / 2));
        }
        let end = self.end_of(stamp.tick);
        if end > 0 && State(&self.words[end - self.stride..]).tick() == stamp.tick {
            return;
        }
        let flags = u32::from(stamp.standing.0) | u32::from(stamp.age) << 8;
        self.words.extend_from_slice(&[
            stamp.tick.0 as u32,
            (stamp.tick.0 >> 32) as u32,
            stamp.millis as u32,
            flags,
        ]);
        self.words.extend_from_slice(words);
        if end + self.stride < self.words.len() {
            self.words[end..].rotate_right(self.stride);
        }
    }

    fn drop_before(&mut self, horizon: Tick) {
        self.words.drain(..self.end_of(horizon).saturating_sub(self.stride));
    }

    /// Gives back the memory of a unit that has come to rest.
    pub fn settle(&mut self, horizon: Tick) {
        if self.words.capacity() > self.stride
            && self.newest().is_some_and(|state| state.tick() <= horizon)
        {
            self.drop_before(horizon);
            self.words.shrink_to_fit();
        }
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Flips the lowest bit of one word in every state.
    pub fn corrupt(&mut self, word: usize) {
        self.words.chunks_exact_mut(self.stride).for_each(|state| state[HEAD_WORDS + word] ^= 1);
    }
}
