//! What a player's viewpoints reach.

use smallvec::SmallVec;

use crate::ids::LaneMask;
use crate::server::world::{Block, Grid, Region, Viewpoint};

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
pub(crate) struct Anchors {
    anchors: SmallVec<[Anchor; 1]>,
    extents: SmallVec<[[[i64; 2]; 2]; 1]>,
}

impl Anchors {
    /// Moves the anchors if a viewpoint has strayed too far, and then returns them as they were.
    #[inline]
    pub fn follow(
        &mut self,
        viewpoints: &[Viewpoint],
        grid: &Grid,
        precision: f64,
    ) -> Option<Self> {
        let is_close = |(anchor, viewpoint): (&Anchor, &Viewpoint)| {
            let [x, y] = grid.plane.project(viewpoint.position);
            let stray = (grid.margin(anchor.radius) - precision * 1.5).max(0.0);
            anchor.radius == viewpoint.radius
                && (x - anchor.place[0]).powi(2) + (y - anchor.place[1]).powi(2) <= stray * stray
        };
        if self.anchors.len() == viewpoints.len()
            && self.anchors.iter().zip(viewpoints).all(is_close)
        {
            return None;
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
        let anchors: SmallVec<_> = viewpoints.iter().map(anchor).collect();
        let extents =
            anchors.iter().map(|own: &Anchor| grid.cells_around(own.place, own.leave)).collect();
        Some(std::mem::replace(self, Self { anchors, extents }))
    }

    /// Whether any object of the region could be near.
    #[inline]
    pub fn reaches(&self, region: Region, grid: &Grid) -> bool {
        self.anchors
            .iter()
            .any(|anchor| grid.gap_squared(region, anchor.place) <= anchor.leave * anchor.leave)
    }

    /// For each viewpoint, the lowest and the highest cell that it could reach.
    pub fn extents(&self) -> &[[[i64; 2]; 2]] {
        &self.extents
    }

    /// Which of `lanes` are near, given those that were.
    #[inline]
    pub fn near(&self, block: &Block, lanes: LaneMask, were_near: LaneMask) -> LaneMask {
        self.anchors.iter().fold(LaneMask::NONE, |near, anchor| {
            let [enter, leave] = block.within(lanes, anchor.place, [anchor.enter, anchor.leave]);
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
            let own = block.within(block.live, grid.plane.project(viewpoint.position), distances);
            std::array::from_fn(|band| bands[band] | own[band])
        })
    }
}
