//! The walls. Both ends have them, so only the number of the round is sent.

use glam::{Vec2, vec2};

/// From the middle of every map to its corner, in metres.
pub const EXTENT: Vec2 = vec2(32.0, 20.0);

/// A box that stops soldiers and shots.
#[derive(Clone, Copy, Debug)]
pub struct Wall {
    /// Its middle.
    pub centre: Vec2,
    /// From there to a corner.
    pub extent: Vec2,
}

/// One map. It is the same when turned half round, so that no team is favoured.
#[derive(Clone, Copy, Debug)]
pub struct Map(&'static [[f32; 4]]);

const MAPS: [Map; 2] = [
    Map(&[
        [7.0, 5.0, 1.0, 5.0],
        [18.0, -8.0, 4.0, 1.0],
        [20.0, 9.0, 2.0, 2.0],
        [5.0, -13.0, 1.0, 3.0],
    ]),
    Map(&[
        [0.0, 8.0, 9.0, 1.0],
        [15.0, 0.0, 1.0, 5.0],
        [22.0, 13.0, 3.0, 1.0],
        [20.0, -12.0, 1.5, 1.5],
    ]),
];

impl Map {
    /// The map that a round is played on.
    pub fn of(round: u16) -> Self {
        MAPS[usize::from(round) % MAPS.len()]
    }

    /// Its walls.
    pub fn walls(self) -> impl Iterator<Item = Wall> {
        self.0.iter().flat_map(|&[x, y, width, height]| {
            [1.0, -1.0].map(|side| Wall { centre: vec2(x, y) * side, extent: vec2(width, height) })
        })
    }

    /// The nearest place at which a disc touches no wall.
    pub fn push_out(self, position: Vec2, radius: f32) -> Vec2 {
        let inside = position.clamp(radius - EXTENT, EXTENT - radius);
        self.walls().fold(inside, |position, Wall { centre, extent }| {
            let nearest = position.clamp(centre - extent, centre + extent);
            let away = position - nearest;
            if away.length() < radius {
                nearest + away.normalize_or_zero() * radius
            } else {
                position
            }
        })
    }

    /// How far a ray gets.
    pub fn reach(self, from: Vec2, direction: Vec2) -> f32 {
        let span = |Wall { centre, extent }| {
            let [a, b] =
                [centre - extent, centre + extent].map(|corner| (corner - from) / direction);
            (a.min(b).max_element(), a.max(b).min_element())
        };
        let hits =
            self.walls().map(span).filter(|&(enters, leaves)| (0.0..=leaves).contains(&enters));
        let edge = span(Wall { centre: Vec2::ZERO, extent: EXTENT }).1;
        hits.map(|(enters, _)| enters).fold(edge, f32::min)
    }
}
