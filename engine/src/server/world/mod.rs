//! The world: its objects, where each unit's lane is, and what decides who sees it.

mod family;
mod grid;
mod groups;
mod life;
mod log;
#[cfg_attr(not(feature = "schema-file"), allow(dead_code, reason = "the feature opens mirrors"))]
mod mirrored;
mod moves;
mod paths;
mod relations;
mod seal;
mod shard;
pub(crate) mod store;
mod viewers;

use std::time::Duration;

use rustc_hash::FxHashMap;

pub(crate) use self::grid::Region;
pub use self::grid::{Grid, Plane, Viewpoint};
pub use self::groups::GroupKind;
pub(crate) use self::groups::Groups;
pub(crate) use self::life::Birth;
pub(crate) use self::log::FeedLog;
pub(crate) use self::paths::{Paths, Template};
pub(crate) use self::relations::Relations;
pub use self::relations::{Exclusion, Relevance, Visibility};
pub(crate) use self::seal::{Sealer, Sealing};
use self::shard::{
    Arrival, CACHED_BLOCKS, Ring, SHARDS, SHARDS_PER_KIND, Shard, ShardContext, ShardId, ShardSet,
};
pub(crate) use self::shard::{
    BIT_PARTS, Block, BlockEvents, BlockId, BlockKey, BlockLane, Chunk, DeltaSource, Departure,
    Occupant, RareEvents, Run, Runs, Shards, Traits,
};
use self::store::Store;
pub(crate) use self::viewers::{Viewer, Viewers};
use crate::ids::{ObjectId, Slot, Tick, WorldId, ticks_in};

/// The distances that set priority and update levels are measured again after this long.
const DISTANCE_LIFE: Duration = Duration::from_millis(530);
/// Or after this many ticks, which is rare enough to cost little.
const MAX_DISTANCE_TICKS: u64 = 16;
/// A unit keeps its active lane for this long after its last change. By then nearly every player has
/// acknowledged that change, and so needs no word of the move.
const IDLE_TIME: Duration = Duration::from_millis(530);
const MIN_IDLE_TICKS: u64 = 4;

/// What the game has chosen for one object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub world: WorldId,
    /// The leading lane of the slot's last object, which the next one takes if it can.
    last_lane: BlockLane,
    pub relevance: Relevance,
    pub importance: i8,
    /// The least level of its units.
    pub level: u8,
    pub is_asleep: bool,
    /// Whether it has [`Relations`].
    has_relations: bool,
}

/// All that the game writes and the players' pass reads.
pub(crate) struct World {
    pub store: Store,
    pub grid: Grid,
    pub groups: Groups,
    pub paths: Paths,
    pub viewers: Viewers,
    /// By slot.
    settings: Vec<Settings>,
    /// For the objects that have any.
    relations: FxHashMap<Slot, Relations>,
    /// A block's position of a lane is within this many metres of the true one, on each axis.
    precision: f64,
    distance_ticks: u64,
    idle_ticks: u32,
    /// Objects that get their lanes when the tick is sealed.
    unplaced: Vec<ObjectId>,
    log: Option<Box<FeedLog>>,
}

impl World {
    pub fn new(store: Store, grid: Grid, tick_rate: f32) -> Self {
        Self {
            store,
            grid,
            groups: Groups::default(),
            paths: Paths::default(),
            viewers: Viewers::default(),
            settings: Vec::new(),
            relations: FxHashMap::default(),
            precision: f64::INFINITY,
            distance_ticks: ticks_in(DISTANCE_LIFE, tick_rate).min(MAX_DISTANCE_TICKS),
            idle_ticks: ticks_in(IDLE_TIME, tick_rate).max(MIN_IDLE_TICKS) as u32,
            unplaced: Vec::new(),
            log: None,
        }
    }

    /// The tick that is being written, or sent.
    #[inline]
    pub fn tick(&self) -> Tick {
        self.store.tick()
    }

    #[inline]
    pub fn shards(&self) -> &Shards {
        self.store.shards()
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &Block {
        &self.shards()[id]
    }

    #[inline]
    pub fn precision(&self) -> f64 {
        self.precision
    }

    /// Each view's distances are measured once in this many ticks.
    #[inline]
    pub fn distance_ticks(&self) -> u64 {
        self.distance_ticks
    }

    #[inline]
    pub fn settings(&self, slot: Slot) -> &Settings {
        &self.settings[slot.index()]
    }

    /// The last change of the lane's unit. For a lane that was vacated in this tick, this tick.
    pub fn last_change_in(&self, at: BlockLane) -> Tick {
        let (block, now) = (self.block(at.block()), self.tick());
        let Occupant { slot, table, .. } = block.occupants[at.lane()];
        match self.shards().events(at.block()).vacated.has(at.lane()) {
            true => now,
            false => self.store.unit(slot, table).last_change(now),
        }
    }

    /// Forgets what happened in the tick that was just sent, and begins the next.
    pub fn end_tick(&mut self) {
        self.store.end_tick();
        self.groups.end_tick();
        self.viewers.end_tick();
    }
}
