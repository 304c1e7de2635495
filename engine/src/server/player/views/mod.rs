//! One player's views: its masks for each block that can matter to it.
//!
//! This module alone changes which lanes are in scope, due and bound.

mod baselines;
mod index;
mod masks;

use self::baselines::{Baselines, Offset, Offsets};
use self::index::ViewIndex;
pub(crate) use self::masks::{Progress, Rules};
use crate::bit_set::BitSet;
use crate::cache::{Lookahead, prefetch, prefetch_ends};
use crate::ids::{LANES, LaneMask, Tick, ViewId, ViewLane};
use crate::server::world::{Block, BlockId, BlockLane};

/// Offsets are moved down by this much before they would overflow.
const REBASE_STEP: Offset = 0x8000;
const REBASE_AT: u64 = 0xC000;
/// Spreads the players' rebases over this many ticks.
const REBASE_SPREAD: u64 = 0x2000;

/// Why a view stays open with an empty scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watch {
    No,
    /// The player's viewpoints reach the block's region.
    Region,
    /// The block is for all of the player's world.
    World,
}

/// All that a plain tick reads of a view, in one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Head {
    scope: LaneMask,
    /// Has something that no packet in flight carries.
    due: LaneMask,
    near: LaneMask,
    baselines: Baselines,
    block: BlockId,
    watch: Watch,
    /// Its [`Rules`] may not be empty.
    has_rules: bool,
    /// Some lane is large, names paths, or has audience bits.
    needs_slow_path: bool,
}

/// Lanes that were due, by what the player has of them.
pub(crate) struct Due {
    /// Those of the newest cohort, and its baseline's age. `None` is too old to tell.
    pub cohort: (LaneMask, Option<u16>),
    /// The other bound ones. See [`Views::age`].
    pub stragglers: LaneMask,
    pub rebinding: LaneMask,
    pub provisional: LaneMask,
    /// The rest, which need a create.
    pub unbound: LaneMask,
}

#[derive(Default)]
pub(crate) struct Views {
    index: ViewIndex,
    heads: Vec<Head>,
    offsets: Vec<Offsets>,
    progress: Vec<Progress>,
    rules: Vec<Rules>,
    /// The views in which lanes have become due since the schedule last looked.
    awake: BitSet,
    /// Some lane may be urgent.
    has_urgent: bool,
    /// Something has become urgent in this tick.
    must_send: bool,
    /// The tick of offset zero.
    origin: Tick,
}

/// Opening, finding and reading.
impl Views {
    pub fn new(tick: Tick) -> Self {
        Self { origin: tick.back(1), ..Self::default() }
    }

    /// Past the highest view.
    #[inline]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The views that are in use, with their blocks.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (ViewId, BlockId)> {
        self.index.iter()
    }

    #[inline]
    pub fn is_open(&self, view: ViewId) -> bool {
        self.index.is_open(view)
    }

    #[inline]
    pub fn of_block(&self, block: BlockId) -> Option<ViewId> {
        self.index.find(block)
    }

    pub fn open(&mut self, block: BlockId) -> ViewId {
        let none = LaneMask::NONE;
        let head = Head {
            scope: none,
            due: none,
            near: none,
            baselines: Baselines::default(),
            block,
            watch: Watch::No,
            has_rules: false,
            needs_slow_path: false,
        };
        let view = self.index.open(block);
        if view.index() == self.heads.len() {
            self.heads.push(head);
            self.offsets.push([0; LANES]);
            self.progress.push(Progress::default());
            self.awake.cover(self.len());
        }
        self.heads[view.index()] = head;
        self.progress[view.index()] = Progress::default();
        view
    }

    /// Views are most of a player's memory, so their columns do not keep what doubling gave them.
    pub fn fit(&mut self) {
        let room = self.len() + self.len() / 4 + 8;
        if self.heads.capacity() > room {
            self.heads.shrink_to(room);
            self.offsets.shrink_to(room);
            self.progress.shrink_to(room);
        }
    }

    /// The view's scope is empty.
    pub fn close(&mut self, view: ViewId) {
        self.index.close(view);
    }

    #[inline(always)]
    fn head(&self, view: ViewId) -> &Head {
        &self.heads[view.index()]
    }

    /// For a view that is not in use, its last.
    #[inline]
    pub fn block(&self, view: ViewId) -> BlockId {
        self.head(view).block
    }

    #[inline]
    pub fn scope(&self, view: ViewId) -> LaneMask {
        self.head(view).scope
    }

    #[inline]
    pub fn due(&self, view: ViewId) -> LaneMask {
        self.head(view).due
    }

    #[inline]
    pub fn bound(&self, view: ViewId) -> LaneMask {
        self.head(view).baselines.bound
    }

    #[inline]
    pub fn rebinding(&self, view: ViewId) -> LaneMask {
        self.head(view).baselines.rebinding()
    }

    #[inline]
    pub fn provisional(&self, view: ViewId) -> LaneMask {
        self.head(view).baselines.provisional()
    }

    #[inline]
    pub fn near(&self, view: ViewId) -> LaneMask {
        self.head(view).near
    }

    /// Says whether that is a change.
    #[inline]
    pub fn set_near(&mut self, view: ViewId, near: LaneMask) -> bool {
        std::mem::replace(&mut self.heads[view.index()].near, near) != near
    }

    #[inline]
    pub fn watch(&self, view: ViewId) -> Watch {
        self.head(view).watch
    }

    #[inline]
    pub fn set_watch(&mut self, view: ViewId, watch: Watch) {
        self.heads[view.index()].watch = watch;
    }

    #[inline]
    pub fn needs_slow_path(&self, view: ViewId) -> bool {
        self.head(view).needs_slow_path
    }

    #[inline]
    pub fn has_rules(&self, view: ViewId) -> bool {
        self.head(view).has_rules
    }

    #[inline]
    pub fn rules(&self, view: ViewId) -> &Rules {
        if self.has_rules(view) { &self.rules[view.index()] } else { &Rules::NONE }
    }

    #[inline]
    pub fn rules_mut(&mut self, view: ViewId) -> &mut Rules {
        if !std::mem::replace(&mut self.heads[view.index()].has_rules, true) {
            self.rules.resize(self.rules.len().max(view.index() + 1), Rules::NONE);
            self.rules[view.index()] = Rules::NONE;
        }
        &mut self.rules[view.index()]
    }

    #[inline]
    pub fn progress(&self, view: ViewId) -> &Progress {
        &self.progress[view.index()]
    }

    #[inline]
    pub fn progress_mut(&mut self, view: ViewId) -> &mut Progress {
        &mut self.progress[view.index()]
    }

    /// The lane of a view that stands for this lane of a block, if it is in scope.
    #[inline]
    pub fn in_scope(&self, at: BlockLane) -> Option<ViewLane> {
        let view = at.is_somewhere().then(|| self.of_block(at.block()))??;
        self.scope(view).has(at.lane()).then(|| view.lane(at.lane()))
    }

    /// The lanes of which the player has acknowledged any create in this stay.
    #[inline]
    pub fn created(&self, view: ViewId) -> LaneMask {
        self.bound(view) | self.progress(view).created
    }

    /// The lanes whose create is due, waiting or in flight.
    pub fn owed_creates(&self, view: ViewId) -> LaneMask {
        let Progress { sent, blocked, .. } = *self.progress(view);
        (self.due(view) | sent | blocked) & !self.bound(view)
    }

    /// The lanes of which the player has a whole state. `block` is the view's.
    pub fn arrived(&self, view: ViewId, block: &Block) -> LaneMask {
        self.created(view) & (!block.traits.large | self.progress(view).filled)
    }

    /// `None` for a tick that is too long ago.
    #[inline]
    fn offset(&self, tick: Tick) -> Option<Offset> {
        Some(tick.since(self.origin) as Offset).filter(|_| tick > self.origin)
    }

    #[inline]
    fn offset_at(&self, at: ViewLane) -> Offset {
        self.head(at.view()).baselines.get(&self.offsets[at.view().index()], at.lane())
    }

    /// For a lane that is not bound: the first tick whose packets count for it.
    pub fn stamp(&self, at: ViewLane) -> Tick {
        Tick(self.origin.0 + u64::from(self.offset_at(at)))
    }

    /// The newest tick as of which the player is known to have the lane's small unit.
    #[inline]
    pub fn baseline(&self, at: ViewLane) -> Option<Tick> {
        (self.bound(at.view()).has(at.lane()) && self.offset_at(at) > 0).then(|| self.stamp(at))
    }

    #[inline]
    fn age_of(&self, offset: Offset, now: Tick) -> Option<u16> {
        (offset > 0).then(|| now.since(self.origin) as Offset - offset)
    }

    /// The age of a bound lane's baseline, or of a provisional one's create. `None` is too old to tell.
    #[inline]
    pub fn age(&self, at: ViewLane, now: Tick) -> Option<u16> {
        self.age_of(self.offset_at(at), now)
    }

    /// The lanes of the newest cohort whose deltas can have a trend.
    #[inline]
    pub fn steady(&self, view: ViewId) -> LaneMask {
        self.head(view).baselines.steady(&self.offsets[view.index()])
    }

    #[inline]
    fn baselines_mut(&mut self, view: ViewId) -> (&mut Baselines, &mut Offsets) {
        (&mut self.heads[view.index()].baselines, &mut self.offsets[view.index()])
    }

    /// Lists what every tick reads first.
    #[inline]
    pub fn look_ahead(&self, ahead: &mut Lookahead) {
        self.index.look_ahead(ahead);
    }

    #[inline]
    pub fn look_ahead_to_head(&self, view: ViewId, ahead: &mut Lookahead) {
        ahead.add(self.head(view));
    }

    /// Lists what settling lanes of the view reads.
    #[inline]
    pub fn look_ahead_to_settling(&self, view: ViewId, ahead: &mut Lookahead) {
        ahead.add(self.head(view));
        ahead.add(&self.offsets[view.index()]);
    }

    #[inline]
    pub fn prefetch_head(&self, view: ViewId) {
        prefetch(self.head(view));
    }

    #[inline]
    pub fn prefetch_offsets(&self, view: ViewId) {
        prefetch_ends(&self.offsets[view.index()]);
    }

    #[inline]
    pub fn prefetch_rules(&self, view: ViewId) {
        let rules = self.rules(view);
        prefetch(&rules.shown);
        prefetch(&rules.deferred);
    }

    #[inline]
    pub fn prefetch_progress(&self, view: ViewId) {
        prefetch(self.progress(view));
    }

    /// Prefetches the view's offsets, unless `lanes` are its cohort and have been for a while.
    #[inline(always)]
    pub fn prefetch_stragglers(&self, view: ViewId, lanes: LaneMask) {
        let baselines = &self.head(view).baselines;
        let is_needed = (lanes != baselines.cohort) | baselines.has_newcomers();
        // Without a branch, the misses of the heads overlap too.
        prefetch_ends(&self.offsets[std::hint::select_unpredictable(is_needed, view.index(), 0)]);
    }
}

/// Scope.
impl Views {
    /// Adds lanes to the scope, with their creates due. `block` is the view's.
    #[inline]
    pub fn enter(&mut self, view: ViewId, block: &Block, lanes: LaneMask, now: Tick) {
        let rules = self.rules(view);
        let special = block.traits.large | block.traits.named | rules.owned | rules.member;
        let has_rules = self.has_rules(view) && *rules != Rules::NONE;
        let head = &mut self.heads[view.index()];
        head.scope |= lanes;
        head.needs_slow_path = (head.scope & special).any();
        head.has_rules = has_rules;
        if lanes.any() {
            self.restamp(view, lanes, now);
        }
    }

    /// Takes lanes out of the scope.
    #[inline]
    pub fn leave(&mut self, view: ViewId, lanes: LaneMask) {
        self.unbind(view, lanes);
        let head = &mut self.heads[view.index()];
        let Progress { urgent, exposed, created, filled, awaited, .. } =
            &mut self.progress[view.index()];
        for mask in [&mut head.scope, &mut head.due, urgent, exposed, created, filled, awaited] {
            *mask &= !lanes;
        }
    }

    /// Forgets what was known of the last occupants of `lanes`, which are out of scope.
    #[inline]
    pub fn vacate(&mut self, view: ViewId, lanes: LaneMask) {
        self.heads[view.index()].near &= !lanes;
        if self.has_rules(view) {
            self.rules[view.index()].vacate(lanes);
        }
    }
}

/// What the player has.
impl Views {
    /// Forgets the lanes' bindings, and what they wait for.
    #[inline]
    fn unbind(&mut self, view: ViewId, lanes: LaneMask) {
        self.heads[view.index()].baselines.unbind(lanes);
        let progress = self.progress_mut(view);
        progress.blocked &= !lanes;
        progress.sent &= !lanes;
        if self.has_rules(view) {
            self.rules[view.index()].deferred &= !lanes;
        }
    }

    /// Unbinds and stamps the lanes, which are in scope, and makes their creates due.
    #[inline]
    pub fn restamp(&mut self, view: ViewId, lanes: LaneMask, now: Tick) {
        self.unbind(view, lanes);
        self.stamp_unbound(view, lanes, now);
        self.heads[view.index()].due |= lanes;
        self.awake.insert(view.index());
    }

    #[inline]
    fn stamp_unbound(&mut self, view: ViewId, lanes: LaneMask, now: Tick) {
        let since = self.offset(now).expect("the origin is in the past");
        let (baselines, offsets) = self.baselines_mut(view);
        baselines.unbind(lanes);
        baselines.set(offsets, lanes, since);
    }

    /// The player has the unit that has just entered this lane, as of the last tick. It needs no
    /// create, and the lane's first update will name it.
    #[inline]
    pub fn rebind(&mut self, at: ViewLane, now: Tick) {
        let Some(last_tick) = self.offset(now.back(1)) else { return };
        let (baselines, offsets) = self.baselines_mut(at.view());
        baselines.set(offsets, at.mask(), last_tick);
        baselines.bound |= at.mask();
        baselines.unconfirmed |= at.mask();
        self.heads[at.view().index()].due &= !at.mask();
    }

    /// A player who has a unit as it was all through a pause has it as of the last tick too. Saying
    /// so puts all such players on one fresh baseline. `paused_since` gives a lane's change before.
    pub fn skip_pauses(
        &mut self,
        view: ViewId,
        lanes: LaneMask,
        now: Tick,
        paused_since: impl Fn(usize) -> Tick,
    ) {
        let lanes = lanes & self.bound(view) & !self.rebinding(view);
        let current =
            lanes.filter(|lane| self.baseline(view.lane(lane)) >= Some(paused_since(lane)));
        let last_tick = self.offset(now.back(1)).unwrap_or(0);
        let (baselines, offsets) = self.baselines_mut(view);
        baselines.set(offsets, current, last_tick);
    }

    /// Of the lanes that a packet of `tick` carried, those whose present occupant it carried.
    #[inline]
    pub fn reached_by(&self, view: ViewId, lanes: LaneMask, tick: Tick) -> LaneMask {
        let (head, offsets) = (self.head(view), &self.offsets[view.index()]);
        head.baselines.reached_by(offsets, lanes & head.scope, self.offset(tick).unwrap_or(0))
    }

    /// The player has these lanes as of `tick`. False if that is too long ago to be of use.
    #[inline]
    pub fn acknowledge(&mut self, view: ViewId, lanes: LaneMask, tick: Tick) -> bool {
        let Some(packet) = self.offset(tick) else { return false };
        let (baselines, offsets) = self.baselines_mut(view);
        baselines.advance(offsets, lanes, packet);
        true
    }

    /// A packet with these lanes is lost.
    pub fn lose(&mut self, view: ViewId, lanes: LaneMask) {
        let unbound = lanes & !self.bound(view);
        self.progress_mut(view).missed |= unbound;
        self.make_due(view, lanes);
    }

    /// Creates of these lanes are in a packet.
    #[inline]
    pub fn note_sent_creates(&mut self, view: ViewId, lanes: LaneMask) {
        let progress = self.progress_mut(view);
        progress.sent |= lanes;
        progress.exposed |= lanes;
    }

    /// Call this before [`Self::note_sent_creates`]. The lanes whose first create it is become
    /// provisional: their next updates build on it, and do not repeat it.
    #[inline]
    pub fn presume(&mut self, view: ViewId, lanes: LaneMask, now: Tick) {
        let lanes = lanes & !self.progress(view).sent;
        self.stamp_unbound(view, lanes, now);
        self.heads[view.index()].baselines.unconfirmed |= lanes;
    }

    /// Gives up on the creates of provisional lanes. They get more until one is acknowledged.
    #[cold]
    pub fn stop_presuming(&mut self, view: ViewId, lanes: LaneMask, now: Tick) {
        self.stamp_unbound(view, lanes, now);
    }

    /// Whether offsets are about to overflow. `phase` keeps the players from rebasing together.
    #[inline]
    pub fn needs_rebase(&self, now: Tick, phase: u32) -> bool {
        now.since(self.origin) >= REBASE_AT + u64::from(phase) % REBASE_SPREAD
    }

    /// Moves the origin on. `last_change` gives that of a lane's unit.
    #[cold]
    pub fn rebase(&mut self, now: Tick, last_change: impl Fn(BlockLane) -> Tick) {
        let origin = self.origin;
        self.origin.0 += u64::from(REBASE_STEP);
        let last_tick = self.offset(now.back(1)).expect("the origin is in the past");
        for view in (0..self.len() as u32).map(ViewId) {
            let Head { scope, block, .. } = *self.head(view);
            let (baselines, offsets) = self.baselines_mut(view);
            baselines.set(offsets, baselines.cohort, baselines.cohort_at);
            baselines.cohort_at = 0;
            let unknown = scope.filter(|lane| {
                let before = offsets[lane];
                let is_current = || last_change(block.lane(lane)).0 <= origin.0 + u64::from(before);
                offsets[lane] = match before.saturating_sub(REBASE_STEP) {
                    0 if baselines.bound.has(lane) && before > 0 && is_current() => last_tick,
                    offset => offset,
                };
                offsets[lane] == 0
            });
            self.make_due(view, unknown);
        }
    }
}

/// What is due.
impl Views {
    #[inline]
    pub fn make_due(&mut self, view: ViewId, lanes: LaneMask) {
        let head = &mut self.heads[view.index()];
        if (lanes & head.scope & !head.due).any() {
            head.due |= lanes & head.scope;
            self.awake.insert(view.index());
        }
    }

    /// Makes the lanes due, and has the next tick look at them even if they already were.
    #[inline]
    pub fn wake(&mut self, view: ViewId, lanes: LaneMask) {
        if lanes.any() {
            self.make_due(view, lanes);
            self.awaken(view);
        }
    }

    #[inline]
    pub fn make_urgent(&mut self, view: ViewId, lanes: LaneMask) {
        let lanes = lanes & self.scope(view);
        if lanes.any() {
            self.progress_mut(view).urgent |= lanes;
            self.wake(view, lanes);
            (self.has_urgent, self.must_send) = (true, true);
        }
    }

    /// Takes lanes that cannot go in a packet out of the schedule's way.
    pub fn divert(&mut self, view: ViewId, lanes: LaneMask) {
        self.progress_mut(view).urgent &= !lanes;
        self.heads[view.index()].due &= !lanes;
    }

    /// Takes those of `lanes` that are due.
    #[inline]
    pub fn take_due(&mut self, view: ViewId, lanes: LaneMask, now: Tick) -> Due {
        let head = &mut self.heads[view.index()];
        let (lanes, baselines) = (lanes & head.due, head.baselines);
        let Baselines { bound, unconfirmed, cohort, cohort_at, .. } = baselines;
        head.due &= !lanes;
        let age = (cohort.any()).then(|| self.age_of(cohort_at, now)).flatten();
        Due {
            cohort: (lanes & cohort, age),
            stragglers: lanes & bound & !cohort,
            rebinding: baselines.rebinding(),
            provisional: lanes & baselines.provisional(),
            unbound: lanes & !(bound | unconfirmed),
        }
    }

    /// Has the schedule look at the view.
    #[inline]
    pub fn awaken(&mut self, view: ViewId) {
        self.awake.insert(view.index());
    }

    /// The views in which lanes have become due since the schedule last looked.
    #[inline]
    pub fn awake(&self) -> impl Iterator<Item = ViewId> {
        self.awake.iter().map(|view| ViewId(view as u32))
    }

    /// The first such view after `last`.
    #[inline]
    pub fn next_awake(&self, last: Option<ViewId>) -> Option<ViewId> {
        self.awake.next(last.map_or(0, |view| view.index() + 1)).map(|view| ViewId(view as u32))
    }

    /// The same, for the schedule, which now looks at it.
    #[inline]
    pub fn take_awake(&mut self, last: Option<ViewId>) -> Option<ViewId> {
        self.next_awake(last).inspect(|view| self.awake.remove(view.index()))
    }

    #[inline]
    pub fn urgent(&self, view: ViewId) -> LaneMask {
        if self.has_urgent { self.progress(view).urgent } else { LaneMask::NONE }
    }

    /// The lanes of these views that were packed are no longer urgent.
    #[inline]
    pub fn settle_urgent(&mut self, packed: impl Iterator<Item = ViewId>) {
        if self.has_urgent {
            packed.for_each(|view| {
                self.progress[view.index()].urgent &= self.heads[view.index()].due
            });
        }
    }

    /// The schedule has no backlog, so only awake views can have urgent lanes.
    #[inline]
    pub fn note_no_backlog(&mut self) {
        self.has_urgent = self.has_urgent && self.next_awake(None).is_some();
    }

    /// Has this tick send, although it is not the player's turn.
    pub fn send_now(&mut self) {
        self.must_send = true;
    }

    pub fn take_send_now(&mut self) -> bool {
        std::mem::take(&mut self.must_send)
    }
}
