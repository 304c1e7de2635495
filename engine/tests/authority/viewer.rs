//! A player who watches things move, at 60 frames a second.

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{BlendConfig, BlendMode, Client, Schema, SyncData, SyncTree, Time};

use crate::game::{Cart, Place, config, ms, wait};

pub const MODES: [BlendMode; 4] =
    [BlendMode::None, BlendMode::Interpolate, BlendMode::Predict, BlendMode::Precise];
const FRAMES_IN_A_TICK: u32 = 3;
pub const FRAME_SECONDS: f64 = 1.0 / 60.0;

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    #[sync(position, range = -2048.0..=2048.0, step = 1.0 / 512.0)]
    pub position: [f64; 3],
    #[sync(velocity, range = -64.0..=64.0, step = 1.0 / 64.0)]
    pub velocity: [f64; 3],
    #[sync(rotation)]
    pub rotation: [f64; 4],
}

/// The same way is told three times: in full, by timed positions, and by positions alone.
#[derive(SyncTree, Clone, Debug, PartialEq)]
pub struct Drone {
    #[sync(id = 1, smooth)]
    pub motion: Motion,
    #[sync(id = 2, smooth)]
    pub timed: Place,
    #[sync(id = 3)]
    pub plain: Place,
    #[sync(id = 4)]
    pub charge: u32,
}

pub fn parked(x: f64) -> Motion {
    Motion { position: [x, 0.0, 0.0], velocity: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0] }
}

pub fn drone(motion: Motion) -> Drone {
    let place = Place { position: motion.position.map(|axis| axis as f32) };
    Drone { motion, timed: place, plain: place, charge: 0 }
}

pub fn rough_link() -> LinkConfig {
    LinkConfig::default().delay(ms(50)).jitter(ms(20)).loss(0.05).reordering(0.03, ms(80))
}

pub fn seconds(time: Time) -> f64 {
    time.as_micros() as f64 / 1e6
}

/// A server at 20 ticks a second, and three players in this mode.
pub fn theatre(mode: BlendMode, link: LinkConfig, seed: u64) -> Rig {
    let schema = Schema::builder().register::<Cart>(1).register::<Drone>(2).build().unwrap();
    let mut config = config();
    config.tick_rate = 20.0;
    let mut rig = Rig::new(schema, config, seed).unwrap();
    rig.now = Time::from_millis(10_000);
    for seat in 0..3 {
        rig.join(link.clone()).unwrap();
        tune(&mut rig.seats[seat].client, |config| config.mode = mode);
    }
    wait(&mut rig, |rig| rig.seats.iter().all(|seat| seat.client.stats().round_trip.is_some()));
    rig.run(40);
    rig
}

pub fn tune(client: &mut Client, change: impl FnOnce(&mut BlendConfig)) {
    let mut config = client.blend_config();
    change(&mut config);
    client.set_blend_config(config).unwrap();
}

/// One tick, with a call of `frame` for each of the clients' frames.
pub fn play_tick(rig: &mut Rig, mut frame: impl FnMut(&mut Rig)) {
    let start = rig.now;
    rig.tick();
    for number in 0..FRAMES_IN_A_TICK {
        rig.now = start + ms(50) * number / FRAMES_IN_A_TICK;
        rig.deliver();
        for seat in &mut rig.seats {
            seat.events.extend(std::iter::from_fn(|| seat.client.poll_event()));
        }
        frame(rig);
        rig.transmit();
    }
    rig.now = start;
    rig.ingest();
}

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share) as usize]
}
