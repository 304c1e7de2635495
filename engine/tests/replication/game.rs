//! The small game that these tests play.

use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::{Config, ObjectId, Relevance, Schema, SyncData, SyncTree, Viewpoint};

pub use crate::support::*;

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    #[sync(position, range = -2048.0..=2048.0, step = 0.01)]
    pub position: [f32; 3],
    #[sync(rotation)]
    pub rotation: [f32; 4],
    #[sync(velocity, range = -64.0..=64.0, step = 0.02)]
    pub velocity: [f32; 3],
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
pub struct Car {
    #[sync(id = 1, init_only)]
    pub model: u16,
    #[sync(id = 2)]
    pub motion: Motion,
    #[sync(id = 3)]
    pub health: u8,
    #[sync(id = 4, critical)]
    pub is_burning: bool,
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
pub struct Sign {
    #[sync(id = 1, max_len = 40)]
    pub text: String,
    #[sync(id = 2)]
    pub count: u64,
}

pub fn at(x: f32, y: f32) -> Motion {
    Motion { position: [x, y, 0.0], rotation: [0.0, 0.0, 0.0, 1.0], velocity: [0.0; 3] }
}

pub fn car(model: u16) -> Car {
    Car { model, motion: at(0.0, 0.0), health: 100, is_burning: false }
}

pub fn schema() -> Schema {
    Schema::builder().register::<Car>(1).register::<Sign>(2).build().unwrap()
}

/// A rig whose players are all connected.
pub fn rig(config: Config, link: LinkConfig, players: usize, seed: u64) -> Rig {
    connected(schema(), config, link, players, seed)
}

/// Settings under which a player has what is near it.
pub fn by_distance() -> Config {
    config(|config| config.relevance = Relevance::Near)
}

pub fn park(rig: &mut Rig, x: f32, y: f32) -> ObjectId {
    rig.server.spawn(Car { motion: at(x, y), ..car(0) }).unwrap()
}

pub fn look_from(rig: &mut Rig, seat: usize, [x, y]: [f32; 2], radius: f64) {
    rig.server.set_viewpoints(rig.player(seat), &[Viewpoint::new([x, y, 0.0], radius)]).unwrap();
}

/// Moves each car by up to 25 cm, which costs a few bytes.
pub fn shake(rig: &mut Rig, cars: &[ObjectId], rng: &mut Rng) {
    for &object in cars {
        let mut motion = rig.server.get(object, Car::MOTION).unwrap();
        motion.position[0] += rng.fraction() as f32 / 2.0 - 0.25;
        motion.position[2] = rng.fraction() as f32 * 100.0;
        rig.server.set(object, Car::MOTION, motion).unwrap();
    }
}

/// The ticks since the server had the seat's state of the car, which it must have.
pub fn age(rig: &Rig, seat: usize, object: ObjectId) -> u64 {
    let tick = rig.seats[seat].client.confirmed_tick(object, Car::MOTION.id()).unwrap();
    rig.server.current_tick().since(tick)
}

/// Moves a car on by one tick, and turns it a little.
pub fn drive(rig: &mut Rig, object: ObjectId, rng: &mut Rng) {
    let Some(mut motion) = rig.server.get(object, Car::MOTION) else { return };
    for axis in 0..2 {
        motion.velocity[axis] += rng.fraction() as f32 * 2.0 - 1.0;
        motion.position[axis] += motion.velocity[axis] / 30.0;
    }
    rig.server.set(object, Car::MOTION, motion).unwrap();
}

/// Whether every replica holds exactly the server's objects, with its values.
pub fn is_in_sync(rig: &Rig) -> bool {
    rig.seats.iter().all(|seat| {
        let is_equal = |object| {
            seat.client.read::<Car>(object) == rig.server.read(object)
                && seat.client.read::<Sign>(object) == rig.server.read(object)
        };
        seat.client.objects().count() == rig.server.object_count()
            && rig.server.objects().all(is_equal)
    })
}
