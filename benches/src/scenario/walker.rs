//! Objects that wander over rolling ground. Here the height is always the last part of a vector.

use std::f64::consts::TAU;

use super::values::Dice;

/// In metres: how high the hills are, and how far it is up one.
const HILL_HEIGHT: f64 = 8.0;
const HILL_RUN: f64 = 64.0;
/// In radians per second, either way.
const TURN_RATES: (f64, f64) = (-1.0, 1.0);
/// The share of its range of speeds by which a walker's can change in a second.
const ACCELERATION: f64 = 0.3;

/// The square in which everything is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Land {
    pub centre: [f64; 2],
    pub side: f64,
    pub crowds: u32,
    pub crowd_radius: f64,
}

impl Land {
    /// A place that is at least `margin` from the edge.
    pub fn any_place(&self, margin: f64, dice: &mut Dice) -> [f64; 2] {
        let reach = self.side / 2.0 - margin;
        self.centre.map(|centre| centre + dice.between((-reach, reach)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Walker {
    pub place: [f64; 2],
    heading: f64,
    turn_rate: f64,
    /// Zero until its first step.
    speed: f64,
    /// The centre of the crowd that it stays in.
    crowd: Option<[f64; 2]>,
}

pub(super) struct Pose {
    pub position: [f64; 3],
    pub velocity: [f64; 3],
    /// About the upward axis, in radians.
    pub heading: f64,
}

impl Walker {
    pub fn new(land: &Land, crowd: Option<[f64; 2]>, dice: &mut Dice) -> Self {
        let place = match crowd {
            None => land.any_place(0.0, dice),
            Some([x, y]) => {
                let (sin, cos) = dice.between((0.0, TAU)).sin_cos();
                let metres = land.crowd_radius * dice.rng.fraction().sqrt();
                [x + metres * cos, y + metres * sin]
            }
        };
        let (heading, turn_rate) = (dice.between((0.0, TAU)), dice.between(TURN_RATES));
        Self { place, heading, turn_rate, speed: 0.0, crowd }
    }

    pub fn step(&mut self, land: &Land, speeds: (f64, f64), seconds: f64, dice: &mut Dice) {
        if dice.rng.chance(seconds) {
            self.turn_rate = dice.between(TURN_RATES);
        }
        let push = (speeds.1 - speeds.0) * ACCELERATION * seconds;
        self.speed = match self.speed {
            0.0 => dice.between(speeds),
            speed => (speed + dice.between((-push, push))).clamp(speeds.0, speeds.1),
        };
        self.heading += self.turn_rate * seconds;

        let (home, half) = (self.crowd.unwrap_or(land.centre), land.side / 2.0);
        let [x, y] = self.ahead(seconds);
        let is_leaving = match self.crowd {
            Some(_) => (x - home[0]).hypot(y - home[1]) > land.crowd_radius,
            None => (x - home[0]).abs().max((y - home[1]).abs()) > half,
        };
        if is_leaving {
            self.heading = (home[1] - y).atan2(home[0] - x);
        }
        let ahead = self.ahead(seconds);
        self.place = [0, 1]
            .map(|axis| ahead[axis].clamp(land.centre[axis] - half, land.centre[axis] + half));
    }

    fn ahead(&self, seconds: f64) -> [f64; 2] {
        let (sin, cos) = self.heading.sin_cos();
        [self.place[0] + self.speed * seconds * cos, self.place[1] + self.speed * seconds * sin]
    }

    /// The ground is as near to a height of zero as `heights` lets it be.
    pub fn pose(&self, (lowest, highest): (f64, f64)) -> Pose {
        let rise = HILL_HEIGHT.min((highest - lowest) / 4.0);
        let level = 0.0_f64.clamp(lowest + rise, highest - rise);
        let [(sin_x, cos_x), (sin_y, cos_y)] = self.place.map(|at| (at / HILL_RUN).sin_cos());
        let (sin, cos) = self.heading.sin_cos();
        let slope = rise / HILL_RUN * (cos * cos_x * cos_y - sin * sin_x * sin_y);
        Pose {
            position: [self.place[0], self.place[1], level + rise * sin_x * cos_y],
            velocity: [cos, sin, slope].map(|share| share * self.speed),
            heading: self.heading,
        }
    }
}
