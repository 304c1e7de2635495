//! The small game that these tests play.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::{Config, ObjectId, Schema, SyncData, SyncTree};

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
    Car { model, motion: at(0.0, 0.0), health: 100 }
}

pub fn schema() -> Schema {
    Schema::builder().register::<Car>(1).register::<Sign>(2).build().unwrap()
}

pub fn bad_link() -> LinkConfig {
    let ms = Duration::from_millis;
    LinkConfig::default()
        .delay(ms(50))
        .jitter(ms(60))
        .loss(0.2)
        .duplication(0.05)
        .reordering(0.1, ms(400))
}

/// A rig whose players are all connected.
pub fn rig(config: Config, link: LinkConfig, players: usize, seed: u64) -> Rig {
    let mut rig = Rig::new(schema(), config, seed).unwrap();
    (0..players).for_each(|_| _ = rig.join(link.clone()).unwrap());
    assert!(rig.run_until(300, |rig| {
        rig.seats.iter().all(|seat| seat.events.contains(&syncgrove::ClientEvent::Synced))
    }));
    rig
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
