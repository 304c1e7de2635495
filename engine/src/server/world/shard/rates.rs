//! Update levels: holds back the changes of slow lanes until their block's turn.

use super::Shard;
use super::block::Block;
use super::ids::BlockId;
use crate::ids::{LaneMask, Tick};
use crate::limits::MAX_UPDATE_LEVEL;

const PHASES: usize = 1 << MAX_UPDATE_LEVEL;
const BALANCE_PERIOD: u64 = 64;
/// Phases are dealt again when the busiest ticks carry this much of what they then would, in eighths.
const TOLERATED_EIGHTHS: u64 = 9;
/// The splits that the threshold looks at: over 2, 4 and 8 ticks.
const WATCHED_LEVELS: u32 = 3;

/// The changes of one block's slow lanes that wait for their tick.
pub(super) struct HeldChanges {
    /// The public ones, then as in `RareEvents::private`.
    changes: [LaneMask; 4],
    is_listed: bool,
    /// Offsets the ticks on which slow lanes go out.
    phase: u8,
    /// The changes since the phases were last balanced.
    load: u32,
}

impl HeldChanges {
    pub fn new(phase: u8) -> Self {
        Self { changes: [LaneMask::NONE; 4], is_listed: false, phase, load: 0 }
    }

    #[inline]
    pub fn lanes(&self) -> LaneMask {
        self.changes.iter().fold(LaneMask::NONE, |all, &lanes| all | lanes)
    }
}

impl Block {
    /// The highest level whose lanes go out in this tick.
    #[inline]
    pub fn open_level(&self, tick: Tick) -> u8 {
        (tick.0 as u8).wrapping_sub(self.held.phase).trailing_zeros() as u8
    }

    /// Those with a change that waits for its tick.
    pub fn held_lanes(&self) -> LaneMask {
        self.held.lanes()
    }

    pub fn is_holding(&self, lane: usize) -> bool {
        self.held.lanes().has(lane)
    }

    /// Keeps the changes of the lanes' last occupants from the next. `may_hold` is false if no
    /// block of the shard holds any.
    #[inline]
    pub(super) fn forget_changes(&mut self, lanes: LaneMask, may_hold: bool) {
        self.events.dirty &= !lanes;
        self.events.resumed &= !lanes;
        if self.events.has_rare {
            let rare = &mut self.rare;
            rare.private.iter_mut().chain([&mut rare.critical]).for_each(|own| *own &= !lanes);
        }
        if may_hold {
            self.held.changes.iter_mut().for_each(|held| *held &= !lanes);
        }
    }

    /// Takes the changes of the slow lanes out of this tick's events.
    fn hold(&mut self) {
        let (slow, [owner, others, group]) = (self.traits.slow, &mut self.rare.private);
        let changes = [&mut self.events.dirty, owner, others, group];
        for (held, changed) in self.held.changes.iter_mut().zip(changes) {
            *held |= *changed & slow;
            *changed &= !slow;
        }
    }
}

/// One shard's share of the update levels.
#[derive(Default)]
pub(super) struct Rates {
    /// Whether any lane has ever had a level above zero.
    has_slow_lanes: bool,
    /// The blocks with held changes, and those with a load.
    holding: Vec<BlockId>,
    loaded: Vec<BlockId>,
}

impl Rates {
    #[inline]
    pub fn note_level(&mut self, level: u8) {
        self.has_slow_lanes |= level > 0;
    }

    pub fn is_holding(&self) -> bool {
        !self.holding.is_empty()
    }
}

impl Shard {
    /// Keeps the changes of slow lanes out of this tick's events, and adds those whose turn it is.
    pub(super) fn gate_slow_lanes(&mut self, tick: Tick, slows_by_distance: bool) {
        if !(self.rates.has_slow_lanes || slows_by_distance) {
            return;
        }
        for &id in &self.listed_blocks {
            let block = &mut self.blocks[id.index()];
            let slow = if slows_by_distance { LaneMask::ALL } else { block.traits.slow };
            let changes = (block.events.dirty & slow).count();
            self.rates.loaded.extend((changes > 0 && block.held.load == 0).then_some(id));
            block.held.load = block.held.load.saturating_add(changes);
            block.hold();
            if block.held.lanes().any() && !std::mem::replace(&mut block.held.is_listed, true) {
                self.rates.holding.push(id);
            }
        }
        let mut holding = std::mem::take(&mut self.rates.holding);
        holding.retain(|&id| self.release(id, tick));
        self.rates.holding = holding;
    }

    /// Publishes the held changes whose turn it is, and says whether any are left.
    fn release(&mut self, id: BlockId, tick: Tick) -> bool {
        let block = &self.blocks[id.index()];
        let (held, level) = (block.held.lanes(), block.open_level(tick));
        let slow = match level {
            0 => block.traits.slow,
            _ => (held & block.traits.slow).filter(|lane| block.occupants[lane].level > level),
        };
        let critical =
            if self.listed.has(id.index()) { block.rare.critical } else { LaneMask::NONE };
        let waiting = held & slow & !critical;
        if waiting != held {
            let block = self.list(id);
            let [public, private @ ..] = block.held.changes.map(|held| held & !waiting);
            block.held.changes.iter_mut().for_each(|held| *held &= waiting);
            block.events.dirty |= public;
            for (audience, lanes) in private.into_iter().enumerate().filter(|(_, own)| own.any()) {
                block.rare_mut().private[audience] |= lanes;
            }
        }
        self.blocks[id.index()].held.is_listed = waiting.any();
        waiting.any()
    }
}

/// Now and then spreads the blocks' recent bytes over the phases, if they have become uneven.
/// `by_load` is scratch space.
pub(super) fn balance(
    shards: &mut [Shard],
    (layout, tick): (&crate::schema::Layout, Tick),
    by_load: &mut Vec<(u64, BlockId)>,
) {
    if !tick.0.is_multiple_of(BALANCE_PERIOD) {
        return;
    }
    by_load.clear();
    let mut loads = Loads::default();
    for Shard { rates, blocks, .. } in &mut *shards {
        for id in rates.loaded.drain(..) {
            let block = &mut blocks[id.index()];
            let tables =
                block.live.into_iter().map(|lane| layout.table(block.occupants[lane].table));
            let words = tables.map(|unit| unit.specs.len() as u64).sum::<u64>();
            let words_per_lane = words / u64::from(block.live.count().max(1));
            let load = u64::from(std::mem::take(&mut block.held.load)) * words_per_lane;
            by_load.extend((load > 0).then_some((load, id)));
            loads.add(block.held.phase, load);
        }
    }
    by_load.sort_unstable_by(|a, b| b.cmp(a));
    let mut dealt = Loads::default();
    for (load, _) in &mut *by_load {
        let phase = dealt.lightest();
        dealt.add(phase, *load);
        *load = phase.into();
    }
    // A block whose phase changes may wait twice as long once, so the gain must be real.
    if loads.peak() * 8 > dealt.peak() * TOLERATED_EIGHTHS {
        for &(phase, id) in &*by_load {
            shards[id.shard().index()].blocks[id.index()].held.phase = phase as u8;
        }
    }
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
