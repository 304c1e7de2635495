//! A unit's state, and how a write changes it, whether it is in a row or in columns.
//!
//! A state is the stamp of the unit's last change, that of each updated node's, and then the words
//! of those nodes.

use crate::cache::words_differ;
use crate::ids::Tick;
use crate::schema::{NodeLayout, Smoothing, UnitLayout};

pub(crate) const LAST_CHANGE: usize = 0;
pub(crate) const STAMPS: usize = 1;

impl UnitLayout {
    /// Where the unit's words start in its state.
    #[inline(always)]
    pub(crate) fn values_at(&self) -> usize {
        STAMPS + self.updated_nodes
    }

    #[inline(always)]
    pub(crate) fn state_words(&self) -> usize {
        self.values_at() + self.updated_words
    }
}

/// The stamp of a smooth node that has changed in this tick. The tick's time is not known until the
/// seal, which puts it in the node's clock and corrects the stamp.
#[inline(always)]
pub(crate) fn awaits_clock(now: Tick) -> u32 {
    now.stamp().wrapping_add(1)
}

/// How a write differs from a plain one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WriteMode {
    /// It counts as a change even if the words are equal.
    pub is_forced: bool,
    /// Nothing is blended across it.
    pub is_cut: bool,
    /// The words include the hidden ones, as a player set them or as they were before.
    pub is_verbatim: bool,
}

pub(crate) trait State {
    fn words(&mut self, start: usize, count: usize) -> impl Iterator<Item = &mut u32>;

    #[inline(always)]
    fn word(&mut self, at: usize) -> &mut u32 {
        self.words(at, 1).next().expect("one word was asked for")
    }
}

impl State for &mut [u32] {
    #[inline(always)]
    fn words(&mut self, start: usize, count: usize) -> impl Iterator<Item = &mut u32> {
        self[start..][..count].iter_mut()
    }
}

impl WriteMode {
    /// Whether such a write is a change although the words are equal.
    #[inline(always)]
    fn always_counts(self, node: &NodeLayout) -> bool {
        self.is_forced || self.is_cut || node.counter.is_some() && !self.is_verbatim
    }
}

/// Whether writing these fields is a change that players must hear of.
#[inline(always)]
pub(super) fn is_change(
    state: &[u32],
    (unit, node): (&UnitLayout, &NodeLayout),
    (fields, mode): (&[u32], WriteMode),
) -> bool {
    words_differ(&state[unit.values_at() + node.start..][..fields.len()], fields)
        || mode.always_counts(node)
}

/// Stores a node's fields and moves its hidden words on, but stamps nothing. Says whether that is a
/// change.
#[inline(always)]
pub(super) fn store_node(
    state: &mut impl State,
    (unit, node): (&UnitLayout, &NodeLayout),
    (fields, mode): (&[u32], WriteMode),
) -> bool {
    let (first, mut difference) = (unit.values_at() + node.start, 0);
    for (old, &new) in state.words(first, fields.len()).zip(fields) {
        difference |= std::mem::replace(old, new) ^ new;
    }
    if let Some(counter) = node.counter.filter(|_| !mode.is_verbatim) {
        let count = state.word(first + counter);
        *count = (*count as u16).wrapping_add(1).into();
    }
    if let Some(Smoothing { cut, .. }) = node.smoothing.filter(|_| mode.is_cut) {
        let cuts = state.word(first + cut);
        *cuts = (*cuts + 1) & Smoothing::MAX_CUT;
    }
    difference != 0 || mode.always_counts(node)
}

/// Stores an updated node. If that is a change, stamps it and returns the stamp of the unit's change
/// before it.
#[inline(always)]
pub(crate) fn write_node(
    state: &mut impl State,
    (unit, node): (&UnitLayout, &NodeLayout),
    (fields, mode): (&[u32], WriteMode),
    now: Tick,
) -> Option<u32> {
    if !store_node(state, (unit, node), (fields, mode)) {
        return None;
    }
    let needs_clock = node.smoothing.is_some() && !mode.is_verbatim;
    *state.word(STAMPS + usize::from(node.bit)) =
        if needs_clock { awaits_clock(now) } else { now.stamp() };
    Some(std::mem::replace(state.word(LAST_CHANGE), now.stamp()))
}
