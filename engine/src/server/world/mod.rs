//! Blocks and scope: where each unit's lane is, and what decides who sees it.

mod blocks;
mod eyes;
mod groups;
mod life;
mod paths;
mod rates;
mod seal;
pub(crate) mod store;
mod ties;

use std::time::Duration;

use rustc_hash::FxHashMap;

pub(crate) use blocks::{Block, Blocks, Departure, Home, Pulse};
pub(crate) use eyes::Eyes;
pub use eyes::{Grid, Plane, Viewpoint};
pub use groups::GroupKind;
pub(crate) use groups::Groups;
pub(crate) use life::Birth;
pub(crate) use paths::{Paths, Template};
use rates::Rates;
pub use ties::{Exclusion, Relevance, Visibility};
pub(crate) use ties::{Ties, Viewer};

use crate::ids::{Address, ObjectId, WorldId, ticks_in};
use crate::server::world::store::{Store, Touch};

/// The distances that set priority and update levels are measured again after this long.
const DISTANCE_LIFE: Duration = Duration::from_millis(530);
/// Or after this many ticks, which is rare enough to cost little.
const MAX_DISTANCE_TICKS: u64 = 16;

/// What the game has chosen for one object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub world: WorldId,
    /// The leading lane of the slot's last object, which the next one takes if it can.
    last_lane: Address,
    pub relevance: Relevance,
    pub importance: i8,
    /// The least level of its units.
    pub level: u8,
    pub is_asleep: bool,
    /// Whether it has [`Ties`].
    is_tied: bool,
}

/// All that the game writes and the parallel phases read.
pub(crate) struct World {
    pub store: Store,
    pub blocks: Blocks,
    pub grid: Grid,
    pub groups: Groups,
    pub paths: Paths,
    /// By player slot.
    pub viewers: Vec<Viewer>,
    /// By slot.
    settings: Vec<Settings>,
    /// By slot, for the objects that have any.
    ties: FxHashMap<u32, Ties>,
    rates: Rates,
    /// A block's position of a lane is within a square of this side of the true one, in metres.
    precision: f64,
    distance_ticks: u64,
    /// Objects that get their lanes, or new ones, when the tick is sealed.
    unplaced: Vec<ObjectId>,
    touches: Vec<Touch>,
}

impl World {
    pub fn new(store: Store, grid: Grid, tick_rate: f32) -> Self {
        Self {
            store,
            blocks: Blocks::default(),
            grid,
            groups: Groups::default(),
            paths: Paths::default(),
            viewers: Vec::new(),
            settings: Vec::new(),
            ties: FxHashMap::default(),
            rates: Rates::default(),
            precision: f64::INFINITY,
            distance_ticks: ticks_in(DISTANCE_LIFE, tick_rate).min(MAX_DISTANCE_TICKS),
            unplaced: Vec::new(),
            touches: Vec::new(),
        }
    }

    /// Each view's distances are measured once in this many ticks.
    #[inline]
    pub fn distance_ticks(&self) -> u64 {
        self.distance_ticks
    }

    #[inline]
    pub fn settings(&self, slot: u32) -> &Settings {
        &self.settings[slot as usize]
    }

    /// The object's position on the grid's plane, if its type has one.
    #[inline]
    pub fn position(&self, slot: u32) -> Option<[f64; 2]> {
        let (entry, layout) = (self.store.slot(slot), self.store.layout());
        let node = layout.at(layout.object_type(entry.type_index).locator?);
        let values = self.store.row(node.table, entry.row).values();
        Some(self.grid.plane.project(node.reals(node.position?, &values[node.words()])))
    }
}
