//! What `.ci/platforms` runs on each platform. It needs no test harness, as bare wasm32 has none.

use std::io::Cursor;
use std::time::Duration;

use syncgrove::feed::Recording;
use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::*;
use wasm_bindgen::prelude::*;

const RECORDING: &[u8] = include_bytes!("../../tests/feed/version-1.recording");

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Motion {
    #[sync(position, range = -512..=512, step = 1.0 / 128.0)]
    position: [f32; 3],
    #[sync(velocity, range = -32..=32, step = 1.0 / 64.0)]
    velocity: [f32; 3],
    #[sync(rotation)]
    rotation: [f32; 4],
    #[sync(angle)]
    aim: f32,
    #[sync(direction)]
    up: [f32; 3],
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
struct Drone {
    #[sync(id = 1, smooth)]
    motion: Motion,
    #[sync(id = 2)]
    serial: u64,
    #[sync(id = 3, max_len = 24)]
    name: String,
    #[sync(id = 4, list, max_len = 8)]
    route: Vec<i32>,
}

fn random<const N: usize>(rng: &mut Rng, reach: f64) -> [f32; N] {
    [(); N].map(|()| ((2.0 * rng.fraction() - 1.0) * reach) as f32)
}

fn steer(rng: &mut Rng, position: [f32; 3]) -> Motion {
    let (velocity, [aim]) = (random(rng, 20.0), random(rng, 9.0));
    let position = std::array::from_fn(|axis| position[axis] + velocity[axis] / 30.0);
    Motion { position, velocity, rotation: random(rng, 1.0), aim, up: random(rng, 1.0) }
}

fn spawn(server: &mut Server, rng: &mut Rng) -> Result<ObjectId, Error> {
    let (place, serial) = (random(rng, 500.0), rng.next_u64());
    let route = Vec::from_iter((0..rng.below(8)).map(|_| rng.next_u64() as i32));
    server.spawn(Drone { motion: steer(rng, place), serial, name: serial.to_string(), route })
}

/// Plays a seeded game on bad links until every replica is right. Returns a hash of all that was sent.
fn converge() -> Result<u64, Error> {
    let schema = Schema::builder().register::<Drone>(1).build().expect("its ranges are valid");
    let config = Config::default().threads(Threads::Inline).relevance(Relevance::Always);
    let (mut rig, mut rng, mut hash) = (Rig::new(schema, config, 7)?, Rng::new(7), 0u64);
    let delay = Duration::from_millis(60);
    for _ in 0..3 {
        rig.join(LinkConfig::default().delay(delay).jitter(delay).loss(0.3).duplication(0.05))?;
    }
    let drones = (0..200).map(|_| spawn(&mut rig.server, &mut rng));
    let mut drones = drones.collect::<Result<Vec<_>, _>>()?;
    for tick in 0..150 {
        for &drone in drones.iter().skip(tick % 2).step_by(2) {
            let old = rig.server.get(drone, Drone::MOTION).ok_or(Error::NoSuchObject(drone))?;
            rig.server.set(drone, Drone::MOTION, steer(&mut rng, old.position))?;
        }
        let new = spawn(&mut rig.server, &mut rng)?;
        rig.server.despawn(std::mem::replace(&mut drones[tick], new))?;
        rig.step();
        let sent = rig.seats.iter().flat_map(|seat| rig.outbox.datagrams(seat.player)).flatten();
        hash =
            sent.fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
    let is_right = |rig: &mut Rig| {
        rig.seats.iter().all(|seat| {
            let is_equal = |&own: &_| seat.client.read::<Drone>(own) == rig.server.read(own);
            seat.client.objects().count() == drones.len() && drones.iter().all(is_equal)
        })
    };
    assert!(!is_right(&mut rig) && rig.run_until(600, is_right), "the replicas did not converge");
    Ok(hash)
}

/// Panics at a fault. What it returns is the same on every platform.
#[wasm_bindgen]
pub fn check() -> String {
    fuzzing::check_golden_bytes();
    let survey = Recording::open(Cursor::new(RECORDING)).and_then(|mut own| own.survey());
    let recorded = survey.expect("the recording is whole").world_digest;
    format!("recording {recorded:016x}, datagrams {:016x}", converge().expect("the game is valid"))
}

fn main() {
    // wasm-bindgen runs this when the module loads, where nothing can be printed.
    if cfg!(not(target_family = "wasm")) {
        println!("{}", check());
    }
}
