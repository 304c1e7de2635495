//! The grid of cells, the regions that are made of them, and viewpoints.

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

    /// The square of the distance from a point to where the region's objects can be.
    #[inline]
    pub(crate) fn gap_squared(&self, region: Region, point: [f64; 2]) -> f64 {
        let corner = self.corner_of(region.cell);
        let half = self.cell_size * f64::from(1 << region.level) / 2.0;
        let gap = |axis: usize| (point[axis] - corner[axis] - half).abs() - half - self.slack();
        gap(0).max(0.0).powi(2) + gap(1).max(0.0).powi(2)
    }

    /// The lowest and the highest cell whose objects can be within `reach` of a point.
    #[inline]
    pub(crate) fn cells_around(&self, point: [f64; 2], reach: f64) -> [[i64; 2]; 2] {
        let reach = reach + self.slack();
        // The outer cells overlap, so one whose corner is out of reach can still reach in.
        let low = point.map(|value| {
            let is_outer = (value - reach).abs() + self.cell_size >= self.even_extent();
            value - if is_outer { reach + self.cell_size } else { reach }
        });
        [self.cell_of(low), self.cell_of(point.map(|value| value + reach))]
    }

    /// From a viewpoint to a point on the plane.
    #[inline]
    pub(crate) fn distance(&self, viewpoint: &Viewpoint, [x, y]: [f64; 2]) -> f64 {
        let [eye_x, eye_y] = self.plane.project(viewpoint.position);
        ((x - eye_x).powi(2) + (y - eye_y).powi(2)).sqrt()
    }

    /// The share of the hysteresis that absorbs stale positions, on each side.
    pub(crate) fn margin(&self, radius: f64) -> f64 {
        radius * self.hysteresis * 0.25
    }

    /// How exactly the blocks must know positions for this viewpoint: a power of two, or zero.
    pub(crate) fn precision_for(&self, viewpoint: &Viewpoint) -> f64 {
        let most =
            (self.margin(viewpoint.radius) * 0.4).min(self.near_distance / 8.0).min(self.slack());
        f64::from_bits(most.to_bits() & f64::INFINITY.to_bits())
    }
}

/// A square of cells. At level 0 it is one cell, and each level doubles its side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Region {
    /// Its lowest.
    cell: [i64; 2],
    level: u8,
}

impl Region {
    /// Four cells are about a view's diameter, so a player reaches about four such regions.
    pub const TOP_LEVEL: u8 = 2;

    /// The region of this level that has the cell.
    #[inline]
    pub fn around(cell: [i64; 2], level: u8) -> Self {
        Self { cell: cell.map(|index| index >> level << level), level }
    }

    /// The area that has the cell: the place of its top region, counted in such regions.
    #[inline]
    pub fn area_of(cell: [i64; 2]) -> [i64; 2] {
        cell.map(|index| index >> Self::TOP_LEVEL)
    }

    /// The regions of every level that have a cell from `low` to `high`.
    pub fn all_between(low: [i64; 2], high: [i64; 2]) -> impl Iterator<Item = Self> {
        let of_level = move |level: u8| {
            let span = move |axis: usize| {
                (low[axis] >> level..=high[axis] >> level).map(move |at| at << level)
            };
            span(1).flat_map(move |y| span(0).map(move |x| Self { cell: [x, y], level }))
        };
        (0..=Self::TOP_LEVEL).flat_map(of_level).filter(|region| region.level <= region.top_level())
    }

    #[inline]
    pub fn cell(self) -> [i64; 2] {
        self.cell
    }

    #[inline]
    pub fn level(self) -> u8 {
        self.level
    }

    /// The highest level above it. Only cells that lie side by side make up larger regions.
    #[inline]
    pub fn top_level(self) -> u8 {
        let is_even = self.cell.iter().all(|index| (-EVEN_CELLS..EVEN_CELLS).contains(index));
        if is_even { Self::TOP_LEVEL } else { 0 }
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
