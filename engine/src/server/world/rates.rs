//! Update levels: holds back the changes of slow lanes until their block's turn.

use super::blocks::{Block, Blocks};
use crate::ids::{LaneMask, Tick};
use crate::limits::MAX_UPDATE_LEVEL;

const PHASES: usize = 1 << MAX_UPDATE_LEVEL;
const BALANCE_PERIOD: u64 = 64;
/// Phases are dealt again when the busiest ticks carry this much of what they then would, in eighths.
const TOLERATED_EIGHTHS: u64 = 9;
/// The splits that the threshold looks at: over 2, 4 and 8 ticks.
const WATCHED_LEVELS: u32 = 3;

impl Block {
    /// The highest level whose lanes go out in this tick.
    #[inline]
    pub fn open_level(&self, tick: Tick) -> u8 {
        (tick.0 as u8).wrapping_sub(self.phase).trailing_zeros() as u8
    }
}

#[derive(Default)]
pub(super) struct Rates {
    /// The blocks with held changes.
    holding: Vec<u32>,
    is_used: bool,
    by_load: Vec<(u64, u32)>,
}

impl Rates {
    /// Keeps the changes of slow lanes out of this tick's pulses, and adds those whose turn it is.
    pub fn gate(&mut self, blocks: &mut Blocks, tick: Tick, slows_by_distance: bool) {
        if !(blocks.has_slow_lanes || slows_by_distance) {
            return;
        }
        for index in 0..blocks.pulsed.len() {
            let number = blocks.pulsed[index];
            let mut dirty = blocks.pulses[number as usize].dirty;
            let block = &mut blocks[number];
            block.changes = block.changes.saturating_add(
                (if slows_by_distance { dirty } else { dirty & block.slow }).count(),
            );
            self.is_used |= block.changes > 0;
            let [owner, others, group] = &mut block.news.private;
            for (held, changed) in block.held.iter_mut().zip([&mut dirty, owner, others, group]) {
                *held |= *changed & block.slow;
                *changed &= !block.slow;
            }
            if block.held.iter().any(|held| held.any())
                && !std::mem::replace(&mut block.is_holding, true)
            {
                self.holding.push(number);
            }
            blocks.pulses[number as usize].dirty = dirty;
        }
        self.holding.retain(|&number| release(blocks, number, tick));
        if tick.0.is_multiple_of(BALANCE_PERIOD) && std::mem::take(&mut self.is_used) {
            self.balance(blocks);
        }
    }

    /// Spreads the blocks' recent bytes over the phases, if they have become uneven.
    fn balance(&mut self, blocks: &mut Blocks) {
        self.by_load.clear();
        let mut loads = Loads::default();
        for number in 0..blocks.count() {
            let block = &mut blocks[number];
            let load =
                u64::from(std::mem::take(&mut block.changes)) * u64::from(block.words_per_lane);
            if load > 0 {
                self.by_load.push((load, number));
                loads.add(block.phase, load);
            }
        }
        self.by_load.sort_unstable_by(|a, b| b.cmp(a));
        let mut dealt = Loads::default();
        for (load, _) in &mut self.by_load {
            let phase = dealt.lightest();
            dealt.add(phase, *load);
            *load = phase.into();
        }
        // A block whose phase changes may wait twice as long once, so the gain must be real.
        if loads.peak() * 8 > dealt.peak() * TOLERATED_EIGHTHS {
            self.by_load.iter().for_each(|&(phase, number)| blocks[number].phase = phase as u8);
        }
    }
}

/// Publishes the held changes whose turn it is, and says whether any are left.
fn release(blocks: &mut Blocks, number: u32, tick: Tick) -> bool {
    let block = &mut blocks[number];
    let held = block.held.iter().fold(LaneMask::NONE, |all, &held| all | held);
    let level = block.open_level(tick);
    let slow = if level == 0 {
        block.slow
    } else {
        (held & block.slow).filter(|lane| block.occupants[lane].level > level)
    };
    let waiting = held & slow & !block.news.critical;
    let [public, private @ ..] = block.held.map(|held| held & !waiting);
    block.held.iter_mut().for_each(|held| *held &= waiting);
    block.is_holding = waiting.any();
    if public.any() {
        blocks.pulse(number).dirty |= public;
    }
    for (audience, lanes) in private.into_iter().enumerate().filter(|(_, lanes)| lanes.any()) {
        blocks.news(number).private[audience] |= lanes;
    }
    waiting.any()
}

/// A binary tree over the phases, lowest bit first: node `(1 << n) + p` sums the phases whose low
/// `n` bits are `p`, which are those that share a tick at level `n`.
struct Loads([u64; 2 * PHASES]);

impl Default for Loads {
    fn default() -> Self {
        Self([0; 2 * PHASES])
    }
}

impl Loads {
    fn add(&mut self, phase: u8, load: u64) {
        (1..=MAX_UPDATE_LEVEL)
            .for_each(|level| self.0[(1 << level) + usize::from(phase) % (1 << level)] += load);
    }

    fn lightest(&self) -> u8 {
        (0..MAX_UPDATE_LEVEL).fold(0, |phase, bit| {
            let load = |phase: u8| self.0[(2 << bit) + usize::from(phase)];
            if load(phase | 1 << bit) < load(phase) { phase | 1 << bit } else { phase }
        })
    }

    /// The busiest tick of each watched level, each scaled by its period.
    fn peak(&self) -> u64 {
        (1..=WATCHED_LEVELS)
            .map(|level| self.0[1 << level..2 << level].iter().max().unwrap_or(&0) << level)
            .sum()
    }
}
