//! The world of `handover`: animals that whoever writes them walks on, and players who roam.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use syncgrove::sim::Rng;
use syncgrove::{Client, ObjectId, SyncTree};

use crate::scene::distance;
use crate::workload::TICK_HZ;

pub(super) const VIEW_RADIUS: f64 = 100.0;
const SQUARE_METRES_PER_ANIMAL: f64 = 200.0;
const PLAYER_SPEED: f64 = 10.0;
const CIRCLE_RADIUS: f64 = 8.0;
const STEPS_PER_CIRCLE: f64 = 600.0;

#[derive(SyncTree, Clone, Copy, Debug, PartialEq)]
#[sync(client_writable)]
pub(super) struct Animal {
    #[sync(id = 1, position, range = -4096..=4096, step = 1.0 / 128.0)]
    pub position: [f64; 2],
    /// Counts the writes of all its writers together.
    #[sync(id = 2)]
    pub steps: u32,
    /// The same count, which travels only with a hand-over.
    #[sync(id = 3, migrate_only)]
    pub memory: u32,
}

pub(super) struct Field {
    side: f64,
}

impl Field {
    pub fn new(animals: u32) -> Self {
        Self { side: (f64::from(animals) * SQUARE_METRES_PER_ANIMAL).sqrt() }
    }

    pub fn anywhere(&self, rng: &mut Rng) -> [f64; 2] {
        [(); 2].map(|()| (rng.fraction() - 0.5) * self.side)
    }
}

/// Where an animal is after this many steps round its home. The result needs no quantizing.
pub(super) fn grazing(home: [f64; 2], steps: u32) -> [f64; 2] {
    let (sin, cos) = (f64::from(steps) / STEPS_PER_CIRCLE * TAU).sin_cos();
    [home[0] + CIRCLE_RADIUS * cos, home[1] + CIRCLE_RADIUS * sin]
        .map(|axis| (axis * 128.0).round() / 128.0)
}

/// Takes one step from what the client has, and returns the count. `None` if it may not write.
pub(super) fn walk(client: &mut Client, animal: ObjectId, home: [f64; 2]) -> Option<u32> {
    let steps = client.get(animal, Animal::STEPS)? + 1;
    client.set(animal, Animal::STEPS, steps).ok()?;
    client.set(animal, Animal::MEMORY, steps).ok()?;
    client.set(animal, Animal::POSITION, grazing(home, steps)).ok().map(|()| steps)
}

/// A player who heads for one random place after another.
pub(super) struct Roamer {
    pub place: [f64; 2],
    goal: [f64; 2],
    /// The animals that it writes.
    pub herd: BTreeSet<ObjectId>,
}

impl Roamer {
    pub fn new(field: &Field, rng: &mut Rng) -> Self {
        Self { place: field.anywhere(rng), goal: field.anywhere(rng), herd: BTreeSet::new() }
    }

    pub fn roam(&mut self, field: &Field, rng: &mut Rng) {
        let share = PLAYER_SPEED / f64::from(TICK_HZ) / distance(self.place, self.goal);
        match share < 1.0 {
            true => {
                (0..2).for_each(|at| self.place[at] += (self.goal[at] - self.place[at]) * share)
            }
            false => self.goal = field.anywhere(rng),
        }
    }
}
