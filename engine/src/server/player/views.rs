//! One player's views: its masks for each block that can matter to it.
//!
//! They are kept in columns by how often they are read, as most ticks touch only the first.

use rustc_hash::FxHashMap;

pub(crate) use super::baselines::Offset;
use super::baselines::{Baselines, Offsets};
use crate::cache::{prefetch, prefetch_all, prefetch_ends};
use crate::ids::{Address, LANES, LaneMask, Tick};
use crate::schema::Standing;
use crate::server::world::Block;

/// A set of one player's views.
#[derive(Default)]
pub(crate) struct ViewSet {
    words: Vec<u64>,
}

impl ViewSet {
    fn cover(&mut self, views: usize) {
        self.words.resize(views.div_ceil(64), 0);
    }

    #[inline]
    pub fn insert(&mut self, view: u32) {
        self.words[view as usize / 64] |= 1 << (view % 64);
    }

    #[inline]
    pub fn remove(&mut self, view: u32) {
        self.words[view as usize / 64] &= !(1 << (view % 64));
    }

    /// The lowest view from `from` on.
    #[inline]
    pub fn next(&self, from: u32) -> Option<u32> {
        let first = from as usize / 64;
        let word = self.words.get(first)? & u64::MAX << (from % 64);
        let words = std::iter::once(word).chain(self.words[first + 1..].iter().copied());
        (first as u32..)
            .zip(words)
            .find(|&(_, word)| word != 0)
            .map(|(index, word)| index * 64 + word.trailing_zeros())
    }

    /// Takes out the lowest view from `cursor` on, and moves the cursor there.
    #[inline]
    pub fn pop(&mut self, cursor: &mut u32) -> Option<u32> {
        *cursor = self.next(*cursor)?;
        self.remove(*cursor);
        Some(*cursor)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.words).flat_map(|(index, &word)| {
            LaneMask(word).into_iter().map(move |bit| index * 64 + bit as u32)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub scope: LaneMask,
    /// Has something that no packet in flight carries.
    pub due: LaneMask,
    /// [`Head::CLOSED`] for a view that is not in use.
    pub block: u32,
    /// Some lane is authored, or slowed by distance.
    pub filters_changes: bool,
    /// Some lane is large, names paths, or has a standing.
    pub is_fussy: bool,
    /// The player sees the block's cell or world, so the view stays open with an empty scope.
    pub is_watched: bool,
}

impl Head {
    pub const CLOSED: u32 = u32::MAX;
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Masks {
    pub near: LaneMask,
    /// By ownership, override or group; or, in a following block, by the leading lane.
    pub shown: LaneMask,
    pub spotted: LaneMask,
    pub hidden: LaneMask,
    pub owned: LaneMask,
    pub member: LaneMask,
    pub authored: LaneMask,
    /// Has an importance for this player.
    pub weighted: LaneMask,
    /// Due, and ahead of all else.
    pub urgent: LaneMask,
    /// Waits for its paths.
    pub blocked: LaneMask,
    /// A create has been sent since the lane was last stamped.
    pub sent: LaneMask,
    /// The player may have the unit, and so is owed a remove. This and the next three last for the
    /// object's stay in the scope, and follow it from lane to lane.
    pub exposed: LaneMask,
    /// A create was acknowledged, but not the one that would bind the lane. See [`Views::created`].
    pub created: LaneMask,
    /// Large, and the player has a version of its content.
    pub filled: LaneMask,
    /// The next `Synced` waits for it.
    pub awaited: LaneMask,
    /// Its create was lost, and the schedule has not looked since.
    pub missed: LaneMask,
    /// Beyond one, two and four times the slow distance.
    pub far: [LaneMask; 3],
    /// Has changed, and waits for the turn of its distance.
    pub deferred: LaneMask,
}

impl Masks {
    pub fn standing(&self, lane: usize) -> Standing {
        Standing::new(self.owned.has(lane), self.member.has(lane))
    }

    /// Forgets all that was known of the occupants of `lanes`.
    #[inline]
    pub fn vacate(&mut self, lanes: LaneMask) {
        let Self {
            near,
            shown,
            spotted,
            hidden,
            owned,
            member,
            authored,
            weighted,
            far: [a, b, c],
            ..
        } = self;
        [near, shown, spotted, hidden, owned, member, authored, weighted, a, b, c]
            .into_iter()
            .for_each(|mask| *mask &= !lanes);
    }
}

#[derive(Default)]
pub(crate) struct Views {
    pub heads: Vec<Head>,
    pub baselines: Vec<Baselines>,
    pub offsets: Vec<Offsets>,
    pub masks: Vec<Masks>,
    /// The views in which lanes have become due since the schedule last looked.
    pub awake: ViewSet,
    /// The views whose scope must be worked out again in this tick.
    pub stale: ViewSet,
    /// The views with deferred lanes.
    pub deferring: ViewSet,
    /// Some lane may be urgent.
    pub has_urgent: bool,
    /// A lane has become urgent in this tick.
    pub is_alarmed: bool,
    /// Lanes of a view that were due when their object left for another lane, or for none.
    pub hops: Vec<(Address, Address)>,
    /// The tick of offset zero.
    pub origin: Tick,
    by_block: FxHashMap<u32, u32>,
    spare: Vec<u32>,
}

impl Views {
    pub fn new(tick: Tick) -> Self {
        Self { origin: tick.back(1), ..Self::default() }
    }

    #[inline]
    pub fn of_block(&self, block: u32) -> Option<u32> {
        // A player who sees the whole world often numbers its views as the blocks are numbered.
        let is_same = self.heads.get(block as usize).is_some_and(|head| head.block == block);
        if is_same { Some(block) } else { self.by_block.get(&block).copied() }
    }

    /// Asks for the baselines of one view.
    #[inline]
    pub fn prefetch_baselines(&self, view: u32) {
        self.baselines.get(view as usize).into_iter().for_each(prefetch);
        self.offsets.get(view as usize).into_iter().for_each(|offsets| prefetch_ends(offsets));
    }

    /// Asks for the view's offsets if some of `lanes` are outside its cohort, or the other way round.
    #[inline(always)]
    pub fn prefetch_strays(&self, view: u32, lanes: LaneMask) {
        let strays = lanes ^ self.baselines[view as usize].cohort;
        // Without a branch, the misses of the baselines overlap too.
        let offsets =
            &self.offsets[std::hint::select_unpredictable(strays.any(), view as usize, 0)];
        prefetch(&offsets[strays.0.trailing_zeros() as usize % LANES]);
        prefetch(&offsets[(strays.0 | 1).ilog2() as usize]);
    }

    /// Asks for the first of the columns that every tick reads.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_all(&self.heads);
        prefetch_all(&self.baselines);
        prefetch_all(&self.awake.words);
    }

    /// The lane of a view that stands for this lane of a block, if it is in scope.
    #[inline]
    pub fn in_scope(&self, address: Address) -> Option<Address> {
        let view = self.of_block(address.block())?;
        self.heads[view as usize]
            .scope
            .has(address.lane())
            .then(|| Address::new(view, address.lane()))
    }

    pub fn open(&mut self, block: u32) -> u32 {
        let none = LaneMask::NONE;
        let head = Head {
            scope: none,
            due: none,
            block,
            filters_changes: false,
            is_fussy: false,
            is_watched: false,
        };
        let view = self.spare.pop().unwrap_or_else(|| {
            self.heads.push(head);
            self.baselines.push(Baselines::default());
            self.offsets.push([0; LANES]);
            self.masks.push(Masks::default());
            [&mut self.awake, &mut self.stale, &mut self.deferring]
                .into_iter()
                .for_each(|set| set.cover(self.heads.len()));
            self.heads.len() as u32 - 1
        });
        (self.heads[view as usize], self.masks[view as usize]) = (head, Masks::default());
        self.by_block.insert(block, view);
        view
    }

    /// The view's scope is empty.
    pub fn close(&mut self, view: u32) {
        self.by_block
            .remove(&std::mem::replace(&mut self.heads[view as usize].block, Head::CLOSED));
        self.spare.push(view);
    }

    /// `None` for a tick that is too long ago.
    #[inline]
    pub fn offset(&self, tick: Tick) -> Option<Offset> {
        Some(tick.since(self.origin) as Offset).filter(|_| tick > self.origin)
    }

    /// The lanes of which the player has acknowledged any create in this stay.
    #[inline]
    pub fn created(&self, view: u32) -> LaneMask {
        self.baselines[view as usize].bound | self.masks[view as usize].created
    }

    /// The lanes of which the player has a whole state. `block` is the view's.
    pub fn arrived(&self, view: u32, block: &Block) -> LaneMask {
        self.created(view) & (!block.large | self.masks[view as usize].filled)
    }

    /// Creates of these lanes are in a packet.
    #[inline]
    pub fn note_sent_creates(&mut self, view: u32, lanes: LaneMask) {
        let masks = &mut self.masks[view as usize];
        masks.sent |= lanes;
        masks.exposed |= lanes;
    }

    /// The newest tick of the lane's small unit that the player is known to have.
    pub fn baseline(&self, at: Address) -> Option<Tick> {
        let (baselines, offsets) =
            (&self.baselines[at.block() as usize], &self.offsets[at.block() as usize]);
        let offset = baselines.get(offsets, at.lane());
        (baselines.bound.has(at.lane()) && offset > 0)
            .then(|| Tick(self.origin.0 + u64::from(offset)))
    }

    #[inline]
    pub fn make_due(&mut self, view: u32, lanes: LaneMask) {
        let head = &mut self.heads[view as usize];
        if (lanes & head.scope & !head.due).any() {
            head.due |= lanes & head.scope;
            self.awake.insert(view);
        }
    }

    /// Makes the lanes due, and has the next tick look at them even if they already were.
    #[inline]
    pub fn wake(&mut self, view: u32, lanes: LaneMask) {
        if lanes.any() {
            self.make_due(view, lanes);
            self.awake.insert(view);
        }
    }

    pub fn make_urgent(&mut self, view: u32, lanes: LaneMask) {
        let lanes = lanes & self.heads[view as usize].scope;
        if lanes.any() {
            self.masks[view as usize].urgent |= lanes;
            self.make_due(view, lanes);
            self.awake.insert(view);
            (self.has_urgent, self.is_alarmed) = (true, true);
        }
    }
}
