//! The recent states of one unit.

use crate::cache::{copy_words, prefetch_span};
use crate::ids::Tick;
use crate::schema::AudienceBits;
use crate::wire::Base;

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
    pub fn audience_bits(self) -> AudienceBits {
        AudienceBits(self.0[3] as u8)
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
pub(crate) struct StateStamp {
    pub tick: Tick,
    pub millis: u64,
    pub audience_bits: AudienceBits,
    /// Zero unless it came as a delta.
    pub age: u16,
}

/// A ring of states, oldest first. States are only ever dropped from the old end, so the newest one
/// up to a tick is either the right base for that tick or missing.
#[derive(Default)]
pub(crate) struct History {
    words: Box<[u32]>,
    stride: u32,
    /// The word at which the oldest state starts, and the words of all the states.
    start: u32,
    len: u32,
}

impl History {
    pub fn new(unit_words: usize) -> Self {
        Self { stride: (HEAD_WORDS + unit_words) as u32, ..Self::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The place of the word that is `offset` words after the start.
    #[inline(always)]
    fn place(&self, offset: u32) -> usize {
        let place = (self.start + offset) as usize;
        if place < self.words.len() { place } else { place - self.words.len() }
    }

    /// The state that ends `end` words after the start.
    #[inline(always)]
    fn ending(&self, end: u32) -> State<'_> {
        State(&self.words[self.place(end - self.stride)..][..self.stride as usize])
    }

    /// Oldest first.
    #[inline]
    pub fn states(&self) -> impl DoubleEndedIterator<Item = State<'_>> + ExactSizeIterator + Clone {
        (0..self.len / self.stride.max(1)).map(|index| self.ending((index + 1) * self.stride))
    }

    #[inline]
    pub fn newest(&self) -> Option<State<'_>> {
        (self.len > 0).then(|| self.ending(self.len))
    }

    /// Prefetches what an update from `base` will read and write, if the unit changes in each tick.
    #[inline]
    pub fn prefetch(&self, base: Option<Base>) {
        let stride = self.stride as usize;
        for age in base.map_or([1; 3], |base| [1, base.age, base.reach()]) {
            let start = self.len.saturating_sub(self.stride * u32::from(age));
            prefetch_span(&self.words, self.place(start), stride);
        }
        prefetch_span(&self.words, self.place(self.len), stride + 1);
    }

    /// Where the newest state up to `tick` ends.
    #[inline(always)]
    fn end_of(&self, tick: Tick) -> u32 {
        let Some(newest) = self.newest().map(State::tick).filter(|&newest| newest > tick) else {
            return self.len;
        };
        // There is at most one state for each tick, and often just one.
        let after = (newest.0 - tick.0).saturating_mul(self.stride.into());
        if let Some(end @ 1..) = u64::from(self.len).checked_sub(after)
            && self.ending(end as u32).tick() == tick
        {
            return end as u32;
        }
        let mut end = self.len;
        while end > 0 && self.ending(end).tick() > tick {
            end -= self.stride;
        }
        end
    }

    #[inline(always)]
    pub fn as_of(&self, tick: Tick) -> Option<State<'_>> {
        let end = self.end_of(tick);
        (end > 0).then(|| self.ending(end))
    }

    /// Files a state, unless its tick has one. It keeps the states after `horizon`, and at least one
    /// before them.
    #[inline(always)]
    pub fn file(&mut self, stamp: StateStamp, words: &[u32], horizon: Tick) {
        let stride = self.stride as usize;
        if self.len as usize == self.words.len() {
            if self.len > self.stride && self.ending(2 * self.stride).tick() <= horizon {
                (self.start, self.len) = (self.place(self.stride) as u32, self.len - self.stride);
            } else {
                self.grow();
            }
        }
        let end = self.end_of(stamp.tick);
        if end > 0 && self.ending(end).tick() == stamp.tick {
            return;
        }
        let mut gap = self.len;
        while gap > end {
            let (from, to) = (self.place(gap - self.stride), self.place(gap));
            self.words.copy_within(from..from + stride, to);
            gap -= self.stride;
        }
        let (place, tick) = (self.place(end), stamp.tick.0);
        let (head, values) = self.words[place..][..stride].split_at_mut(HEAD_WORDS);
        let flags = u32::from(stamp.audience_bits.0) | u32::from(stamp.age) << 8;
        head.copy_from_slice(&[tick as u32, (tick >> 32) as u32, stamp.millis as u32, flags]);
        copy_words(values, words);
        self.len += self.stride;
    }

    /// Most units that change twice go on changing, so the first steps are long.
    #[cold]
    fn grow(&mut self) {
        self.resize(match self.len / self.stride {
            0 => 1,
            1 => 6,
            2..16 => 24,
            states => states + states / 4,
        });
    }

    /// Moves the newest states to a ring for `states` of them.
    fn resize(&mut self, states: u32) {
        let room = (states * self.stride) as usize;
        let (len, mut words) = (room.min(self.len as usize), Vec::with_capacity(room));
        let (wrapped, front) = self.words.split_at(self.place(self.len - len as u32));
        words.extend_from_slice(&front[..len.min(front.len())]);
        words.extend_from_slice(&wrapped[..len - words.len()]);
        words.resize(room, 0);
        (self.words, self.start, self.len) = (words.into(), 0, len as u32);
    }

    /// Gives back the memory of a unit that has come to rest.
    #[inline]
    pub fn settle(&mut self, horizon: Tick) {
        if self.words.len() > self.stride as usize
            && self.newest().is_some_and(|state| state.tick() <= horizon)
        {
            self.resize(1);
        }
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Flips the lowest bit of one word in every state.
    pub fn corrupt(&mut self, word: usize) {
        let states = self.words.chunks_exact_mut(self.stride as usize);
        states.for_each(|state| state[HEAD_WORDS + word] ^= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_ring_finds_each_base_that_is_not_past_the_horizon(
            steps in prop::collection::vec((0..4u64, 0..12u64, 0..40u8), 1..300),
        ) {
            let (mut history, mut filed, mut now) = (History::new(3), BTreeSet::new(), 100);
            for (advance, lateness, chance) in steps {
                now += if chance == 0 { 50 } else { advance };
                let (tick, horizon) = (now - lateness, Tick(now - 24));
                history.settle(horizon);
                let stamp = StateStamp { tick: Tick(tick), millis: 0, audience_bits: AudienceBits(0), age: 0 };
                history.file(stamp, &[tick as u32; 3], horizon);
                filed.insert(tick);
                for base in horizon.0..=now {
                    let expected = filed.range(..=base).next_back().map(|&tick| [tick as u32; 3]);
                    let found = history.as_of(Tick(base)).map(State::words);
                    prop_assert_eq!(found, expected.as_ref().map(|words| &words[..]));
                }
                prop_assert!(history.states().map(State::tick).is_sorted());
                prop_assert!(history.states().len() <= 30);
            }
        }
    }
}
