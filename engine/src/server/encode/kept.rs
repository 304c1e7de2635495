//! The runs that one worker has encoded in this tick, by block and form.
//!
//! In a sparse world most searches find nothing. A general map would cost each of them a cache miss
//! that cannot be prefetched.

use std::hash::BuildHasher;

use bumpalo::Bump;
use rustc_hash::FxBuildHasher;

use super::{Form, Pick};
use crate::cache::prefetch;
use crate::server::world::{BlockId, Run};

const MIN_CHAINS: usize = 256;
/// There are at least this many chains for each run, so most are empty.
const SPARSENESS: usize = 4;

pub(super) struct Kept<'a> {
    pub run: Run<'a>,
    /// The records that were encoded for its block and form so far.
    pub records: u32,
    key: (BlockId, Form),
    next: Link,
}

/// One more than the place of a run, or zero.
type Link = u32;

/// The first link of each chain. Their memory lasts from tick to tick.
#[derive(Default)]
pub(super) struct Chains {
    firsts: Vec<Link>,
    run_count: usize,
}

impl Chains {
    #[inline]
    fn place(&self, key: (BlockId, Form)) -> usize {
        FxBuildHasher.hash_one(key) as usize & (self.firsts.len() - 1)
    }

    fn reset(&mut self, count: usize) {
        self.firsts.clear();
        self.firsts.resize(count.next_power_of_two().max(MIN_CHAINS), 0);
    }
}

pub(super) struct KeptRuns<'a> {
    chains: &'a mut Chains,
    runs: bumpalo::collections::Vec<'a, Kept<'a>>,
}

impl<'a> KeptRuns<'a> {
    /// Empty, with room for as many as in the last tick. `may_shrink` gives back more than that.
    pub fn new(chains: &'a mut Chains, arena: &'a Bump, may_shrink: bool) -> Self {
        let room = std::mem::take(&mut chains.run_count) * 5 / 4;
        chains.reset(SPARSENESS * room);
        if may_shrink {
            chains.firsts.shrink_to(16 * chains.firsts.len());
        }
        Self { chains, runs: bumpalo::collections::Vec::with_capacity_in(room, arena) }
    }

    #[inline]
    pub fn prefetch(&self, pick: &Pick) {
        prefetch(&self.chains.firsts[self.chains.place((pick.block, pick.form))]);
    }

    #[inline]
    fn position(&self, key: (BlockId, Form)) -> Option<usize> {
        let place_of = |link: Link| (link as usize).checked_sub(1);
        let first = place_of(self.chains.firsts[self.chains.place(key)]);
        std::iter::successors(first, |&at| place_of(self.runs[at].next))
            .find(|&at| self.runs[at].key == key)
    }

    #[inline]
    pub fn get(&self, pick: &Pick) -> Option<&Kept<'a>> {
        Some(&self.runs[self.position((pick.block, pick.form))?])
    }

    /// A new one has no lanes.
    #[inline]
    pub fn get_or_add(&mut self, pick: &Pick) -> &mut Kept<'a> {
        let key = (pick.block, pick.form);
        let at = self.position(key).unwrap_or_else(|| {
            self.runs.push(Kept { run: Run::default(), records: 0, key, next: 0 });
            self.chains.run_count = self.runs.len();
            let mut unlinked = self.runs.len() - 1;
            if self.runs.len() > self.chains.firsts.len() {
                self.chains.reset(SPARSENESS * self.runs.len());
                unlinked = 0;
            }
            for at in unlinked..self.runs.len() {
                let place = self.chains.place(self.runs[at].key);
                self.runs[at].next =
                    std::mem::replace(&mut self.chains.firsts[place], at as Link + 1);
            }
            self.runs.len() - 1
        });
        &mut self.runs[at]
    }
}
