//! A shard's part of the seal: units leave and arrive, history is saved, and deltas are encoded.

use fearless_simd::{Level, Simd, dispatch};

use super::block::{Block, EncodedKinds, Occupant, Traits};
use super::ids::{BlockKey, BlockLane};
use super::runs::{DeltaSource, base_of};
use super::{KEPT_ENTRIES, Shard, ShardContext};
use crate::bit_set::BitSet;
use crate::bits::BitWriter;
use crate::cache::{Lookahead, prefetch, prefetch_lines};
use crate::ids::{CHUNK_LANES, LaneMask, ObjectId};
use crate::schema::AudienceBits;
use crate::server::batch::Cost;
use crate::server::world::store::{STAMPS, awaits_clock};
use crate::wire::Base;

/// The spare chunks, and the memory of a burst, are given back once in this many ticks.
const TRIM_PERIOD: u64 = 64;
/// A block forgets once in this many ticks which of its lanes were wanted.
const WANTED_LANES_TICKS: u64 = 8;
const LOOKAHEAD: usize = 4;

/// A unit that left its lane in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    pub lane: BlockLane,
    pub object: ObjectId,
    /// Its place among its object's units. The leading one is 0.
    pub unit: u8,
    /// It has another lane now. Otherwise it was despawned.
    pub has_hopped: bool,
    /// By [`AudienceBits`]: the stamp of the last change before this tick. A player who has that needs
    /// no create in the new lane. `None` if every player needs one.
    pub last_changes: Option<[u32; AudienceBits::COUNT]>,
}

/// A unit that takes a lane in this tick.
pub(crate) struct Arrival<'a> {
    pub key: BlockKey,
    pub position: Option<[f64; 2]>,
    pub occupant: Occupant,
    pub traits: Traits<bool>,
    /// The lane of the slot's last object.
    pub preferred: BlockLane,
    /// For an active block: its state, and its updated words as of the last tick.
    pub state: &'a [u32],
    pub before: &'a [u32],
    /// It comes out of a rest, with changes of this tick.
    pub wakes: bool,
}

impl Shard {
    /// About what [`Self::seal`] takes.
    pub fn seal_cost(&self) -> Cost {
        let lanes = if self.id.is_active() { self.population } else { 0 };
        Cost(500)
            + Cost(6) * (lanes + 2 * self.runs.record_count())
            + Cost(2) * self.runs.byte_len()
            + Cost(200) * self.despawned.len()
    }

    #[inline]
    pub fn prefetch_lane(&self, at: BlockLane) {
        self.blocks[at.block().index()].prefetch_lane(at.lane());
    }

    pub fn depart(&mut self, mut departure: Departure) {
        let (at, block) = (departure.lane, self.list(departure.lane.block()));
        if block.events.has_rare && (block.rare.renewed | block.rare.adopted).has(at.lane()) {
            departure.last_changes = None;
        }
        self.vacate(at);
        self.departures.push(departure);
    }

    /// Frees the lanes of the despawned units.
    pub fn bury(&mut self) {
        for index in 0..self.despawned.len() {
            if let Some(ahead) = self.despawned.get(index + LOOKAHEAD) {
                self.prefetch_lane(ahead.lane);
            }
            self.depart(self.despawned[index]);
        }
        self.despawned.clear();
        self.despawned.shrink_to(KEPT_ENTRIES);
    }

    pub fn arrive(&mut self, context: &ShardContext, arrival: Arrival) -> BlockLane {
        let Arrival { key, occupant, traits, state, .. } = arrival;
        let at = self.occupy(context, (key, occupant.table), arrival.preferred);
        self.rates.note_level(occupant.level);
        let block = self.list(at.block());
        if traits.leading && block.slot(at.lane()) == occupant.slot && arrival.preferred == at {
            block.events.refilled |= block.events.vacated & at.mask();
        }
        block.events.moved |= at.mask();
        block.describe(at.lane(), occupant, traits);
        block.set_position(at.lane(), arrival.position);
        if at.is_active() {
            let unit = context.layout.table(occupant.table);
            let chunk = &mut block.chunks[at.lane() / CHUNK_LANES];
            chunk.fill(at.lane() % CHUNK_LANES, (unit, context.ring), state, arrival.before);
            let fresh = [context.now.stamp(), awaits_clock(context.now)];
            for (node, stamp) in unit.nodes.iter().zip(&state[STAMPS..unit.values_at()]) {
                if arrival.wakes && fresh.contains(stamp) {
                    block.mark_changed(at.mask(), node);
                }
            }
        }
        at
    }

    /// Ends the tick's writing, once every unit has its lane. A unit that has not changed for
    /// `idle_ticks` goes to rest at the next seal.
    pub fn seal(
        &mut self,
        context: &ShardContext,
        source: DeltaSource,
        (simd, idle_ticks): (Level, u32),
    ) {
        for at in self.leaving.drain(..) {
            self.blocks[at.block().index()].leaving &= !at.mask();
        }
        // Blocks are large, so they do not keep what doubling gave them.
        self.blocks.shrink_to(self.blocks.len() + self.blocks.len() / 8 + 1);
        self.index_departures();
        self.gate_slow_lanes(context.now, context.grid.slow_distance.is_some());
        self.runs.clear();
        if (context.now.0 + self.id.index() as u64).is_multiple_of(TRIM_PERIOD) {
            self.trim();
        }
        if self.id.is_active() {
            dispatch!(simd, simd => self.seal_blocks(simd, source, idle_ticks));
        }
    }

    fn index_departures(&mut self) {
        self.departures.sort_unstable_by_key(|departure| departure.lane);
        for index in (0..self.departures.len()).rev() {
            let id = self.departures[index].lane.block();
            let block = &mut self.blocks[id.index()];
            block.events.first_departure = index as u32;
            if block.live.is_empty() && !block.is_retired {
                self.retire(id);
            }
        }
    }

    fn trim(&mut self) {
        self.runs.fit();
        // As many spares as a quarter of those in use absorb the ups and downs of a steady world.
        let kept = (self.population / CHUNK_LANES).div_ceil(4);
        self.spare_chunks.retain(|_, chunks| {
            chunks.truncate(kept);
            kept > 0
        });
        self.leaving.shrink_to(KEPT_ENTRIES);
        self.relayed.shrink_to(KEPT_ENTRIES);
    }

    #[inline(always)]
    fn seal_blocks<S: Simd>(&mut self, simd: S, source: DeltaSource, idle_ticks: u32) {
        let mut ahead = Lookahead::default();
        // The block whose turn it is, and the next three. Past the last there is no such index.
        let after = |in_use: &BitSet, index: usize| {
            index.checked_add(1).and_then(|from| in_use.next(from)).unwrap_or(usize::MAX)
        };
        let mut window = [self.in_use.next(0).unwrap_or(usize::MAX); 4];
        (1..4).for_each(|at| window[at] = after(&self.in_use, window[at - 1]));
        let blocks = |count| window[..count].iter().filter_map(|&index| self.blocks.get(index));
        blocks(3).for_each(Block::prefetch_head);
        blocks(2).for_each(Block::prefetch_for_seal);
        self.look_ahead(window[0], source, &mut ahead);
        ahead.issue(Lookahead::DEPTH);
        while let [index @ ..usize::MAX, next, later, last] = window {
            window = [next, later, last, after(&self.in_use, last)];
            self.blocks.get(last).into_iter().for_each(Block::prefetch_head);
            self.blocks.get(later).into_iter().for_each(Block::prefetch_for_seal);
            self.look_ahead(next, source, &mut ahead);
            let (dirty, block) = (self.dirty(index), &mut self.blocks[index]);
            let idle = block.save_history(simd, (source, idle_ticks), &mut ahead);
            block.encoded = EncodedKinds { kinds: 0, first_run: self.runs.len() as u32 };
            let mut kinds = 0;
            for (kind, lanes) in block.wanted.among(dirty) {
                let form = (base_of(kind), AudienceBits::default());
                kinds |= 1 << kind;
                self.runs.push(
                    lanes,
                    #[inline(always)]
                    |run| {
                        run.put_deltas(
                            (simd, source),
                            (block, lanes),
                            form,
                            &mut ahead,
                            None::<fn(&mut BitWriter, usize)>,
                        )
                    },
                );
            }
            block.encoded.kinds = kinds;
            block.wanted.clear(!(source.now.0 + index as u64).is_multiple_of(WANTED_LANES_TICKS));
            if idle.any() {
                let resting =
                    if self.rates.is_holding() { idle & !block.held.lanes() } else { idle };
                resting
                    .into_iter()
                    .for_each(|lane| self.reconsider(self.id.block(index).lane(lane)));
            }
        }
    }

    #[inline(always)]
    fn dirty(&self, index: usize) -> LaneMask {
        if self.listed.has(index) { self.blocks[index].events.dirty } else { LaneMask::NONE }
    }

    /// Lists what sealing a block reads: each chunk's state and its place in the history, and then
    /// the bases that players want.
    #[inline(always)]
    fn look_ahead(&self, index: usize, source: DeltaSource, ahead: &mut Lookahead) {
        let Some(block) = self.blocks.get(index) else { return };
        let past = |chunk: usize, age| {
            let chunk = &block.chunks[chunk];
            chunk.past(source.layout.table(chunk.table()), source.ring, age)
        };
        ahead.forget_issued();
        for (chunk, _) in block.live.chunks() {
            ahead.add(block.chunks[chunk].columns());
            ahead.add(past(chunk, 0));
        }
        for (kind, lanes) in block.wanted.among(self.dirty(index)) {
            for age in base_of(kind).ages() {
                lanes.chunks().for_each(|(chunk, _)| ahead.add(past(chunk, age.into())));
            }
        }
    }
}

impl Block {
    #[inline(always)]
    fn prefetch_for_seal(&self) {
        prefetch(&self.wanted);
        prefetch_lines(&self.chunks);
    }

    /// Returns the lanes that have not changed for `idle_ticks`.
    #[inline(always)]
    fn save_history<S: Simd>(
        &mut self,
        simd: S,
        (source, idle_ticks): (DeltaSource, u32),
        ahead: &mut Lookahead,
    ) -> LaneMask {
        let mut idle = LaneMask::NONE;
        for (index, live) in self.live.chunks() {
            let chunk = &mut self.chunks[index];
            let unit = (source.layout.table(chunk.table()), source.ring);
            let past = chunk.past(unit.0, source.ring, 0);
            ahead.issue(Lookahead::lines_of(chunk.columns()) + Lookahead::lines_of(past));
            let bits = chunk.seal(simd, unit, (source.now, source.millis as u32), idle_ticks);
            idle |= LaneMask::from_chunk(index, bits & live);
        }
        idle
    }

    /// Prefetches what deltas of these lanes read.
    #[inline]
    pub fn prefetch_deltas(&self, source: DeltaSource, lanes: LaneMask, base: Base) {
        for (index, _) in lanes.chunks() {
            let chunk = &self.chunks[index];
            chunk.prefetch_columns();
            let unit = source.layout.table(chunk.table());
            base.ages().for_each(|age| chunk.prefetch_past(unit, source.ring, age.into()));
        }
    }
}
