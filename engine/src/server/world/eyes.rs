//! The grid, and what a player's viewpoints can see of it.

use bytemuck::cast;
use smallvec::SmallVec;
use wide::f32x4;

use super::blocks::Block;
use crate::ids::{LANES, LaneMask};

/// Up to this many cells from the origin, rounding is far below a cell's slack. Further out each
/// `f64` is the corner of a cell of its own, so that every finite position has an exact one.
const EVEN_CELLS: i64 = 1 << 44;

/// The two axes along which interest measures distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plane {
    /// For worlds in which z is up, and for flat ones.
    #[default]
    Xy,
    /// For worlds in which y is up.
    Xz,
}

impl Plane {
    pub(crate) fn axes(self) -> [usize; 2] {
        match self {
            Self::Xy => [0, 1],
            Self::Xz => [0, 2],
        }
    }

    /// A raw float that is not finite counts as zero.
    #[inline]
    pub(crate) fn project<const N: usize>(self, position: [f64; N]) -> [f64; 2] {
        let finite = |axis: usize| if position[axis].is_finite() { position[axis] } else { 0.0 };
        let [x, y] = self.axes();
        [finite(x), finite(y)]
    }
}

/// How space is divided, and how distance weighs. Lengths are in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Grid {
    /// The side of a cell; about half the usual view radius is best. Larger cells test more objects
    /// that are out of view; smaller ones make moving objects cross more often, which costs a create.
    pub cell_size: f64,
    /// The plane of the grid.
    pub plane: Plane,
    /// An object is in scope within a viewpoint's radius, and never beyond the radius times one
    /// plus this. Between the two it may be either. At zero, every move costs a fresh look.
    pub hysteresis: f64,
    /// When a budget is short, objects this near come first. Priority falls eightfold each time that
    /// the distance doubles, four times.
    pub near_distance: f64,
    /// Objects beyond this distance are updated on every second tick, beyond twice that on every
    /// fourth, and beyond four times on every eighth.
    pub slow_distance: Option<f64>,
}

impl Default for Grid {
    fn default() -> Self {
        Self {
            cell_size: 128.0,
            plane: Plane::Xy,
            hysteresis: 0.1,
            near_distance: 24.0,
            slow_distance: None,
        }
    }
}

impl Grid {
    /// An object keeps its cell until it is this far outside, so that jitter on a border is free.
    fn slack(&self) -> f64 {
        self.cell_size / 16.0
    }

    /// How far from the origin the cells lie side by side.
    #[inline]
    fn even_extent(&self) -> f64 {
        EVEN_CELLS as f64 * self.cell_size
    }

    #[inline]
    pub(crate) fn cell_of(&self, position: [f64; 2]) -> [i64; 2] {
        // The bits of a float that is not negative count up as it does.
        position.map(|value| {
            match value.abs().to_bits().checked_sub(self.even_extent().to_bits()) {
                None => (value / self.cell_size).floor() as i64,
                Some(floats) => (EVEN_CELLS + floats as i64) * value.signum() as i64,
            }
        })
    }

    #[inline]
    pub(crate) fn corner_of(&self, cell: [i64; 2]) -> [f64; 2] {
        cell.map(|index| match index.unsigned_abs().checked_sub(EVEN_CELLS as u64) {
            None => index as f64 * self.cell_size,
            Some(floats) => {
                f64::from_bits(self.even_extent().to_bits() + floats).copysign(index as f64)
            }
        })
    }

    /// The square of the distance from a point to where the cell's objects can be.
    #[inline]
    pub(crate) fn gap_squared(&self, cell: [i64; 2], point: [f64; 2]) -> f64 {
        let (corner, half) = (self.corner_of(cell), self.cell_size / 2.0);
        (0..2)
            .map(|axis| {
                ((point[axis] - corner[axis] - half).abs() - half - self.slack()).max(0.0).powi(2)
            })
            .sum()
    }

    /// From a viewpoint to a point on the plane.
    #[inline]
    pub(crate) fn distance(&self, viewpoint: &Viewpoint, [x, y]: [f64; 2]) -> f64 {
        let [eye_x, eye_y] = self.plane.project(viewpoint.position);
        ((x - eye_x).powi(2) + (y - eye_y).powi(2)).sqrt()
    }

    /// The share of the hysteresis that absorbs stale positions, on each side.
    fn margin(&self, radius: f64) -> f64 {
        radius * self.hysteresis * 0.25
    }

    /// How exactly the blocks must know positions for this viewpoint: a power of two, or zero.
    pub(crate) fn precision_for(&self, viewpoint: &Viewpoint) -> f64 {
        let most =
            (self.margin(viewpoint.radius) * 0.4).min(self.near_distance / 8.0).min(self.slack());
        f64::from_bits(most.to_bits() & f64::INFINITY.to_bits())
    }
}

/// A place from which a player sees.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Viewpoint {
    /// In metres.
    pub position: [f64; 3],
    /// In metres, on the grid's plane.
    pub radius: f64,
}

impl Viewpoint {
    /// Takes an array or a `mint` point, of `f32` or `f64`.
    pub fn new<T: Into<f64>>(position: impl Into<[T; 3]>, radius: f64) -> Self {
        Self { position: position.into().map(Into::into), radius }
    }
}

/// A viewpoint as of the last look around.
#[derive(Clone, Copy, Debug)]
struct Anchor {
    place: [f64; 2],
    radius: f64,
    enter: f64,
    leave: f64,
}

/// A player's viewpoints. Scope is measured from anchors that follow them in steps, so that only
/// the lanes that moved need a test in between.
#[derive(Default)]
pub(crate) struct Eyes {
    anchors: SmallVec<[Anchor; 1]>,
}

impl Eyes {
    /// Moves the anchors if a viewpoint has strayed too far, and says whether it did.
    #[inline]
    pub fn follow(&mut self, viewpoints: &[Viewpoint], grid: &Grid, precision: f64) -> bool {
        let is_close = |(anchor, viewpoint): (&Anchor, &Viewpoint)| {
            let [x, y] = grid.plane.project(viewpoint.position);
            let stray = (grid.margin(anchor.radius) - precision * 1.5).max(0.0);
            anchor.radius == viewpoint.radius
                && (x - anchor.place[0]).powi(2) + (y - anchor.place[1]).powi(2) <= stray * stray
        };
        if self.anchors.len() == viewpoints.len()
            && self.anchors.iter().zip(viewpoints).all(is_close)
        {
            return false;
        }
        let anchor = |&Viewpoint { position, radius }: &Viewpoint| {
            let margin = grid.margin(radius);
            Anchor {
                place: grid.plane.project(position),
                radius,
                enter: radius + margin,
                leave: radius + margin * 3.0,
            }
        };
        self.anchors = viewpoints.iter().map(anchor).collect();
        true
    }

    /// Whether any object of the cell could be near.
    #[inline]
    pub fn reaches(&self, cell: [i64; 2], grid: &Grid) -> bool {
        self.anchors
            .iter()
            .any(|anchor| grid.gap_squared(cell, anchor.place) <= anchor.leave * anchor.leave)
    }

    /// For each viewpoint, the lowest and the highest cell that it could reach.
    pub fn extents(&self, grid: &Grid) -> impl Iterator<Item = [[i64; 2]; 2]> {
        self.anchors.iter().map(|anchor| {
            let reach = anchor.leave + grid.slack();
            // The outer cells overlap, so one whose corner is out of reach can still reach in.
            let low = anchor.place.map(|value| {
                let is_outer = (value - reach).abs() + grid.cell_size >= grid.even_extent();
                value - if is_outer { reach + grid.cell_size } else { reach }
            });
            [low, anchor.place.map(|value| value + reach)].map(|place| grid.cell_of(place))
        })
    }

    /// Which of `lanes` are near, given those that were.
    #[inline]
    pub fn near(&self, block: &Block, lanes: LaneMask, were_near: LaneMask) -> LaneMask {
        self.anchors.iter().fold(LaneMask::NONE, |near, anchor| {
            let [enter, leave] = within(block, lanes, anchor.place, [anchor.enter, anchor.leave]);
            near | enter | leave & were_near
        })
    }

    /// The lanes within each distance of the nearest viewpoint. A lane without a position, and every
    /// lane of a player without a viewpoint, is in none.
    pub fn bands<const N: usize>(
        viewpoints: &[Viewpoint],
        grid: &Grid,
        block: &Block,
        distances: [f64; N],
    ) -> [LaneMask; N] {
        viewpoints.iter().fold([LaneMask::NONE; N], |bands, viewpoint| {
            let own = within(block, block.live, grid.plane.project(viewpoint.position), distances);
            std::array::from_fn(|band| bands[band] | own[band])
        })
    }
}

/// Which of `lanes` are within each distance of `place`.
#[inline]
fn within<const N: usize>(
    block: &Block,
    lanes: LaneMask,
    place: [f64; 2],
    distances: [f64; N],
) -> [LaneMask; N] {
    let offset = |axis: usize| f32x4::splat((place[axis] - block.origin[axis]) as f32);
    let (x, y) = (offset(0), offset(1));
    let limits: [_; N] = std::array::from_fn(|at| f32x4::splat(distances[at].powi(2) as f32));
    let (xs, ys) = (block.xs.as_chunks::<4>().0, block.ys.as_chunks::<4>().0);
    let mut masks = [0u64; N];
    let mut test = |quad: usize| {
        let (dx, dy) = (cast::<_, f32x4>(xs[quad]) - x, cast::<_, f32x4>(ys[quad]) - y);
        let squares = dx * dx + dy * dy;
        for (mask, &limit) in masks.iter_mut().zip(&limits) {
            *mask |= u64::from(squares.simd_le(limit).to_bitmask()) << (quad * 4);
        }
    };
    if lanes == block.live {
        (0..LANES / 4).for_each(test);
    } else {
        let quads = (lanes.0 | lanes.0 >> 1 | lanes.0 >> 2 | lanes.0 >> 3) & 0x1111_1111_1111_1111;
        LaneMask(quads).into_iter().for_each(|lane| test(lane / 4));
    }
    std::array::from_fn(|at| LaneMask(masks[at]) & lanes)
}
