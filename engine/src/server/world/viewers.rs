//! What the game has chosen for each player, and which players can see a place.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::relations::Overrides;
use super::{Grid, Region, Viewpoint};
use crate::ids::{GroupId, PlayerId, Slot, WorldId};

/// A player whose viewpoints span more areas than this is taken to see all of its world.
const MAX_AREAS: u64 = 256;

/// The lowest and the highest area that a viewpoint reaches.
type Extent = [[i64; 2]; 2];

#[derive(Default)]
pub(crate) struct Viewer {
    pub player: Option<PlayerId>,
    world: WorldId,
    viewpoints: SmallVec<[Viewpoint; 1]>,
    /// One for each viewpoint.
    extents: SmallVec<[Extent; 1]>,
    /// How exactly the blocks must know positions for it, if at all.
    precision: Option<f64>,
    pub groups: FxHashSet<GroupId>,
    pub overridden: FxHashMap<Slot, Overrides>,
    pub owned: FxHashSet<Slot>,
    /// Counts the changes of its groups.
    pub regroupings: u32,
    /// The number of the edge that serves it, or zero.
    pub edge: u16,
    stale: Vec<Slot>,
}

impl Viewer {
    #[inline]
    pub fn world(&self) -> WorldId {
        self.world
    }

    #[inline]
    pub fn viewpoints(&self) -> &[Viewpoint] {
        &self.viewpoints
    }

    /// The areas that each viewpoint reaches.
    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    /// The objects whose rule may have changed in this tick.
    #[inline]
    pub fn stale(&self) -> &[Slot] {
        &self.stale
    }

    /// The places under which the player is listed, besides its world.
    fn places(&self) -> SmallVec<[Place; 32]> {
        let worlds =
            [self.world, WorldId::ALL].into_iter().skip((self.world == WorldId::ALL).into());
        let span = |[low, high]: &Extent, axis: usize| high[axis].abs_diff(low[axis]) + 1;
        if self.extents.iter().any(|own| span(own, 0).saturating_mul(span(own, 1)) > MAX_AREAS) {
            return worlds.map(Place::Everywhere).collect();
        }
        let areas = self.extents.iter().flat_map(|&[low, high]| {
            (low[1]..=high[1]).flat_map(move |y| (low[0]..=high[0]).map(move |x| [x, y]))
        });
        areas.flat_map(|area| worlds.clone().map(move |world| Place::Area(world, area))).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// The players in the world.
    World(WorldId),
    /// Those who see very far, and those who see into an area. Each is also listed for the objects
    /// that are in all worlds.
    Everywhere(WorldId),
    Area(WorldId, [i64; 2]),
}

/// Indexed by player slot.
#[derive(Default)]
pub(crate) struct Viewers {
    viewers: Vec<Viewer>,
    /// A player with several viewpoints can be in a list more than once.
    by_place: FxHashMap<Place, SmallVec<[u32; 4]>>,
    /// How many players need each precision. The bits of a float that is not negative sort as it does.
    precisions: BTreeMap<u64, u32>,
    with_stale: Vec<u32>,
}

impl Index<u32> for Viewers {
    type Output = Viewer;

    #[inline]
    fn index(&self, player: u32) -> &Viewer {
        &self.viewers[player as usize]
    }
}

impl IndexMut<u32> for Viewers {
    #[inline]
    fn index_mut(&mut self, player: u32) -> &mut Viewer {
        &mut self.viewers[player as usize]
    }
}

impl Viewers {
    /// Past the highest player slot.
    pub fn len(&self) -> usize {
        self.viewers.len()
    }

    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.viewers.iter().filter_map(|viewer| viewer.player)
    }

    /// How exactly the blocks must know positions for the present viewpoints.
    #[inline]
    pub fn precision(&self) -> f64 {
        self.precisions.keys().next().map_or(f64::INFINITY, |&bits| f64::from_bits(bits))
    }

    pub fn add(&mut self, player: PlayerId, world: WorldId) {
        self.viewers.resize_with(self.len().max(player.slot() as usize + 1), Viewer::default);
        self[player.slot()] = Viewer { player: Some(player), world, ..Viewer::default() };
        self.list(player.slot(), [Place::World(world)]);
    }

    pub(super) fn remove(&mut self, player: PlayerId, grid: &Grid) -> Viewer {
        self.set_viewpoints(player, &[], grid);
        self.unlist(player.slot(), [Place::World(self[player.slot()].world)]);
        std::mem::take(&mut self[player.slot()])
    }

    fn list(&mut self, player: u32, places: impl IntoIterator<Item = Place>) {
        places.into_iter().for_each(|place| self.by_place.entry(place).or_default().push(player));
    }

    fn unlist(&mut self, player: u32, places: impl IntoIterator<Item = Place>) {
        for place in places {
            let Some(players) = self.by_place.get_mut(&place) else { continue };
            players.retain(|&mut other| other != player);
            if players.is_empty() {
                self.by_place.remove(&place);
            }
        }
    }

    pub fn set_world(&mut self, player: PlayerId, world: WorldId) {
        let places =
            |viewer: &Viewer| viewer.places().into_iter().chain([Place::World(viewer.world)]);
        self.unlist(player.slot(), places(&self[player.slot()]));
        self[player.slot()].world = world;
        self.list(player.slot(), places(&self[player.slot()]));
    }

    #[inline]
    pub fn set_viewpoints(&mut self, player: PlayerId, viewpoints: &[Viewpoint], grid: &Grid) {
        let viewer = &mut self[player.slot()];
        let radius = |viewpoint: &Viewpoint| viewpoint.radius;
        let has_same_radii = viewer.viewpoints.iter().map(radius).eq(viewpoints.iter().map(radius));
        viewer.viewpoints.clear();
        viewer.viewpoints.extend_from_slice(viewpoints);
        let extents = viewpoints.iter().map(|viewpoint| {
            let reach = viewpoint.radius * (1.0 + grid.hysteresis);
            grid.cells_around(grid.plane.project(viewpoint.position), reach).map(Region::area_of)
        });
        if !extents.clone().eq(viewer.extents.iter().copied()) {
            self.set_extents(player.slot(), extents.collect());
        }
        if !has_same_radii {
            let precisions = viewpoints.iter().map(|viewpoint| grid.precision_for(viewpoint));
            self.set_precision(player.slot(), precisions.reduce(f64::min));
        }
    }

    fn set_extents(&mut self, player: u32, extents: SmallVec<[Extent; 1]>) {
        self.unlist(player, self[player].places());
        self[player].extents = extents;
        self.list(player, self[player].places());
    }

    fn set_precision(&mut self, player: u32, precision: Option<f64>) {
        if let Some(new) = precision {
            *self.precisions.entry(new.to_bits()).or_default() += 1;
        }
        if let Some(old) = std::mem::replace(&mut self[player].precision, precision) {
            let count = self.precisions.get_mut(&old.to_bits()).expect("it was counted");
            *count -= 1;
            if *count == 0 {
                self.precisions.remove(&old.to_bits());
            }
        }
    }

    /// The slots of the players in the world.
    pub(super) fn in_world(&self, world: WorldId) -> &[u32] {
        self.at(Place::World(world))
    }

    /// The slots of the players in the world who may see into the cell, some perhaps twice.
    pub(super) fn around(&self, world: WorldId, cell: [i64; 2]) -> impl Iterator<Item = u32> {
        let places = [Place::Area(world, Region::area_of(cell)), Place::Everywhere(world)];
        places.into_iter().flat_map(|place| self.at(place)).copied()
    }

    fn at(&self, place: Place) -> &[u32] {
        self.by_place.get(&place).map_or(&[], |players| players)
    }

    /// Has the player look at the object's rule again in this tick.
    pub(super) fn mark_stale(&mut self, player: u32, slot: Slot) {
        self.with_stale.extend(self[player].stale.is_empty().then_some(player));
        self[player].stale.push(slot);
    }

    pub(super) fn end_tick(&mut self) {
        for player in self.with_stale.drain(..) {
            let stale = &mut self.viewers[player as usize].stale;
            stale.clear();
            stale.shrink_to(1024);
        }
    }
}
