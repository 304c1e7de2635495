//! A block: 64 lanes, each of which can hold one unit of one object.

use wide::f32x8;

use super::chunk::Chunk;
use super::ids::BlockKey;
use super::rates::HeldChanges;
use super::wanted::Wanted;
use crate::cache::{Lookahead, prefetch};
use crate::ids::{CHUNK_LANES, CHUNKS, LANES, LaneMask, Slot};
use crate::schema::{Audience, Modes, NodeLayout};

/// What happened to a block's lanes in this tick, as far as every viewer reads it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockEvents {
    /// Lanes with a change for everyone.
    pub dirty: LaneMask,
    /// Its position is new, or its occupant.
    pub moved: LaneMask,
    /// It changed after a pause. See [`Chunk::paused_since`].
    pub resumed: LaneMask,
    /// The occupant at the last tick has left.
    pub vacated: LaneMask,
    /// Of those: an object of the same slot is in the lane again.
    pub refilled: LaneMask,
    /// Where the departures of `vacated` start among the shard's.
    pub first_departure: u32,
    /// Some of the [`RareEvents`] are set.
    pub has_rare: bool,
    /// Some of those can matter to a player who is neither an owner nor in a group.
    pub has_rare_for_all: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RareEvents {
    /// Something other than its position that bears on scope has changed.
    pub rescoped: LaneMask,
    /// Its create is out of date, also for those who have it.
    pub renewed: LaneMask,
    /// It has a new sub-object.
    pub adopted: LaneMask,
    pub critical: LaneMask,
    /// Changes for the owner, for the others, and for the group.
    pub private: [LaneMask; 3],
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occupant {
    pub slot: Slot,
    pub table: u16,
    /// Changes go out on every 2^`level`-th tick.
    pub level: u8,
    pub importance: i8,
}

/// What is true of a lane's occupant: as `bool`s for one lane, and as masks for a block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traits<T> {
    /// In scope for being near, or for being in the world.
    pub public: T,
    pub lingering: T,
    /// Unit 0 of its object.
    pub leading: T,
    /// Leading, and its object has more units or sub-objects.
    pub followed: T,
    /// Its object has relations.
    pub related: T,
    /// Some of its nodes are not for everyone.
    pub restricted: T,
    pub large: T,
    /// Which words its deltas have depends on their base, so none can be skipped without it.
    pub gated: T,
    /// Its create names paths.
    pub named: T,
    /// It has the position of an object that is no sub-object.
    pub locating: T,
    /// Its level is above zero.
    pub slow: T,
    /// Its importance is not zero.
    pub weighted: T,
    /// The past of some of its nodes is kept.
    pub rewound: T,
}

/// The places of one chunk's lanes, from the block's origin. NaN for a lane without one.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Positions([[f32; CHUNK_LANES]; 2]);

/// The runs that were encoded for a block ahead of the players' pass.
#[derive(Clone, Copy, Default)]
pub(super) struct EncodedKinds {
    /// A bit for each kind of delta. See [`kind_of`](super::runs::kind_of).
    pub kinds: u64,
    pub first_run: u32,
}

/// The fields that most visits read come first.
#[repr(C, align(64))]
pub(crate) struct Block {
    /// Left over from an earlier tick unless the block is listed in its shard.
    pub(super) events: BlockEvents,
    pub(super) encoded: EncodedKinds,
    pub live: LaneMask,
    /// The lanes whose position was written since the block last compared it with its own.
    pub(super) untracked: LaneMask,
    /// The place that positions are measured from.
    origin: [f64; 2],
    /// None for a resting block, whose units are in their rows.
    pub(super) chunks: Vec<Chunk>,
    /// It is empty, and its number is free from the next tick on.
    pub is_retired: bool,
    pub(super) wanted: Wanted,
    pub key: BlockKey,
    pub traits: Traits<LaneMask>,
    pub(super) rare: RareEvents,
    /// The next seal decides whether these lanes' units go to another block.
    pub(super) leaving: LaneMask,
    pub(super) held: HeldChanges,
    positions: [Positions; CHUNKS],
    pub occupants: [Occupant; LANES],
}

impl Block {
    pub(super) fn new(key: BlockKey, origin: [f64; 2], phase: u8) -> Self {
        Self {
            events: BlockEvents::default(),
            encoded: EncodedKinds::default(),
            wanted: Wanted::default(),
            live: LaneMask::NONE,
            untracked: LaneMask::NONE,
            origin,
            chunks: Vec::new(),
            is_retired: false,
            key,
            traits: Traits::default(),
            rare: RareEvents::default(),
            leaving: LaneMask::NONE,
            held: HeldChanges::new(phase),
            positions: [Positions([[f32::NAN; CHUNK_LANES]; 2]); CHUNKS],
            occupants: [Occupant::default(); LANES],
        }
    }

    #[inline]
    pub fn slot(&self, lane: usize) -> Slot {
        self.occupants[lane % LANES].slot
    }

    /// The chunk of an active lane, and the lane's place in it.
    #[inline]
    pub fn chunk_of(&self, lane: usize) -> (&Chunk, usize) {
        (&self.chunks[lane / CHUNK_LANES], lane % CHUNK_LANES)
    }

    #[inline]
    pub(super) fn clear_events(&mut self) {
        if std::mem::take(&mut self.events).has_rare {
            self.rare = RareEvents::default();
        }
    }

    #[inline]
    pub(super) fn rare_mut(&mut self) -> &mut RareEvents {
        (self.events.has_rare, self.events.has_rare_for_all) = (true, true);
        &mut self.rare
    }

    #[inline]
    fn private_mut(&mut self) -> &mut [LaneMask; 3] {
        self.events.has_rare = true;
        &mut self.rare.private
    }

    /// Notes a change of `node` in these lanes.
    #[inline(always)]
    pub(super) fn mark_changed(&mut self, lanes: LaneMask, node: &NodeLayout) {
        match node.audience {
            Audience::Everyone => self.events.dirty |= lanes,
            Audience::Owner => self.private_mut()[0] |= lanes,
            Audience::Others => self.rare_mut().private[1] |= lanes,
            Audience::Group => self.private_mut()[2] |= lanes,
        }
        if node.modes.contains(Modes::CRITICAL) {
            self.rare_mut().critical |= lanes;
        }
    }

    /// Says whether that changes who has the lane in scope.
    #[inline]
    pub(super) fn describe(&mut self, lane: usize, occupant: Occupant, new: Traits<bool>) -> bool {
        let own = &mut self.traits;
        let before = (own.public, own.lingering);
        self.occupants[lane] = occupant;
        own.public.set(lane, new.public);
        own.lingering.set(lane, new.lingering);
        own.leading.set(lane, new.leading);
        own.followed.set(lane, new.followed);
        own.related.set(lane, new.related);
        own.restricted.set(lane, new.restricted);
        own.large.set(lane, new.large);
        own.gated.set(lane, new.gated);
        own.named.set(lane, new.named);
        own.locating.set(lane, new.locating);
        own.slow.set(lane, new.slow);
        own.weighted.set(lane, new.weighted);
        own.rewound.set(lane, new.rewound);
        before != (own.public, own.lingering)
    }

    #[inline(always)]
    fn offset_of(&self, position: [f64; 2]) -> [f32; 2] {
        [(position[0] - self.origin[0]) as f32, (position[1] - self.origin[1]) as f32]
    }

    /// Where the block has the lane, from its origin.
    #[inline(always)]
    pub(super) fn offset(&self, lane: usize) -> [f32; 2] {
        let Positions([xs, ys]) = &self.positions[lane / CHUNK_LANES % CHUNKS];
        [xs[lane % CHUNK_LANES], ys[lane % CHUNK_LANES]]
    }

    /// The lanes of the chunk that the block has within `tolerance` of their places, on both axes.
    #[inline(always)]
    pub(super) fn has_positions(
        &self,
        chunk: usize,
        axes: [&[f64; CHUNK_LANES]; 2],
        tolerance: f32,
    ) -> u8 {
        let is_close = |axis: usize| {
            let offsets = f32x8::from(axes[axis].map(|place| (place - self.origin[axis]) as f32));
            let errors = offsets - f32x8::from(self.positions[chunk].0[axis]);
            errors.abs().simd_lt(f32x8::splat(tolerance))
        };
        (is_close(0) & is_close(1)).to_bitmask() as u8
    }

    #[inline]
    pub(super) fn set_position(&mut self, lane: usize, position: Option<[f64; 2]>) {
        let [x, y] = position.map_or([f32::NAN; 2], |position| self.offset_of(position));
        let Positions([xs, ys]) = &mut self.positions[lane / CHUNK_LANES];
        (xs[lane % CHUNK_LANES], ys[lane % CHUNK_LANES]) = (x, y);
    }

    /// Which of `lanes` are within each distance of `place`.
    #[inline]
    pub fn within<const N: usize>(
        &self,
        lanes: LaneMask,
        place: [f64; 2],
        distances: [f64; N],
    ) -> [LaneMask; N] {
        let [x, y] = self.offset_of(place);
        let limits: [_; N] = std::array::from_fn(|at| f32x8::splat(distances[at].powi(2) as f32));
        let mut masks = [LaneMask::NONE; N];
        for (chunk, bits) in lanes.chunks() {
            let Positions([xs, ys]) = self.positions[chunk];
            let (dx, dy) = (f32x8::from(xs) - x, f32x8::from(ys) - y);
            let squares = dx * dx + dy * dy;
            for (mask, &limit) in masks.iter_mut().zip(&limits) {
                *mask |=
                    LaneMask::from_chunk(chunk, bits & squares.simd_le(limit).to_bitmask() as u8);
            }
        }
        masks
    }

    /// Prefetches the events and the live lanes.
    #[inline]
    pub fn prefetch_head(&self) {
        prefetch(&self.events);
        prefetch(&self.live);
    }

    /// Lists the same.
    #[inline]
    pub fn look_ahead(&self, ahead: &mut Lookahead) {
        ahead.add(&self.events);
        ahead.add(&self.live);
    }

    /// Prefetches the key and the traits.
    #[inline]
    pub fn prefetch_traits(&self) {
        prefetch(&self.key);
        prefetch(&self.traits.weighted);
    }

    #[inline]
    pub fn prefetch_rare_events(&self) {
        prefetch(&self.rare.rescoped);
        prefetch(&self.rare.private[2]);
    }

    #[inline]
    pub fn prefetch_positions(&self, lanes: LaneMask) {
        lanes.chunks().for_each(|(chunk, _)| prefetch(&self.positions[chunk]));
    }

    /// Prefetches where the lane's columns are, if it has any.
    #[inline]
    pub fn prefetch_chunk(&self, lane: usize) {
        crate::cache::prefetch_span(&self.chunks, lane / CHUNK_LANES, 1);
    }

    /// Prefetches what a unit touches when it takes or leaves the lane.
    #[inline]
    pub fn prefetch_lane(&self, lane: usize) {
        self.prefetch_head();
        self.prefetch_traits();
        prefetch(&self.leaving);
        prefetch(&self.positions[lane / CHUNK_LANES]);
        prefetch(&self.occupants[lane]);
    }
}
