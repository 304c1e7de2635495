//! A client predicts its own runner over a lossy link, and is corrected when a gust proves it wrong.
//!
//! The engine aligns inputs to ticks, compares states and hands out the ticks to replay. The game
//! brings one step function, which both ends run.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{Client, Config, ObjectId, Schema, SpawnOptions, SyncData, SyncTree, Time};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const GUST_FRAME: u32 = 100;

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
struct Stride {
    #[sync(range = -1000.0..=1000.0, step = 0.01)]
    distance: f32,
    #[sync(range = -20.0..=20.0, step = 0.25)]
    speed: f32,
}

#[derive(SyncData, Clone, Copy)]
struct Keys {
    is_running: bool,
}

#[derive(SyncTree)]
#[sync(input(id = 1, name = KEYS, args = Keys))]
struct Runner {
    #[sync(id = 1)]
    stride: Stride,
}

/// The game's rule, which both ends share.
fn advance(stride: Stride, keys: Keys) -> Stride {
    let speed = (stride.speed + if keys.is_running { 0.5 } else { -0.5 }).clamp(0.0, 8.0);
    Stride { distance: stride.distance + speed / 30.0, speed }
}

/// One frame of the client.
fn predict(client: &mut Client, runner: ObjectId, keys: Keys, now: Time) -> Outcome {
    client.set_input(runner, Runner::KEYS, keys)?;
    if let Some(rollback) = client.rollback() {
        let predicted = client.mispredicted(&rollback, Runner::STRIDE).ok_or("no such node")?;
        let served = client.corrected(&rollback, Runner::STRIDE).ok_or("no such node")?;
        println!("{}: the speed is {}, not {}", rollback.tick, served.speed, predicted.speed);
    }
    while client.next_tick(now).is_some() {
        let keys = client.input(runner, Runner::KEYS).ok_or("the runner is gone")?;
        let stride = client.predicted(runner, Runner::STRIDE).ok_or("the runner is gone")?;
        client.predict(runner, Runner::STRIDE, advance(stride, keys))?;
    }
    Ok(())
}

fn main() -> Outcome {
    let schema = Schema::builder().register::<Runner>(1).build()?;
    let mut rig = Rig::new(schema, Config::default(), 1)?;
    rig.join(LinkConfig::default().delay(Duration::from_millis(60)).loss(0.05))?;
    let options = SpawnOptions::default().owner(rig.seats[0].player);
    let runner = rig.server.spawn_with(Runner { stride: Stride::default() }, options)?;
    assert!(rig.run_until(100, |rig| rig.seats[0].client.contains(runner)));

    for frame in 1..=300 {
        let input = rig.server.input(runner, Runner::KEYS).ok_or("the runner is gone")?;
        let stride = rig.server.get(runner, Runner::STRIDE).ok_or("the runner is gone")?;
        let mut stride = advance(stride, input.value);
        if frame == GUST_FRAME {
            stride.speed -= 5.0;
        }
        rig.server.set(runner, Runner::STRIDE, stride)?;

        let (keys, mut outcome) = (Keys { is_running: (30..200).contains(&frame) }, Ok(()));
        rig.step_frames(|_, seat, now| outcome = predict(&mut seat.client, runner, keys, now));
        outcome?;
    }
    let predicted = rig.seats[0].client.predicted(runner, Runner::STRIDE).ok_or("no runner")?;
    assert_eq!(rig.server.get(runner, Runner::STRIDE), Some(predicted));
    println!("both ends have the runner at {:.2} m", predicted.distance);
    Ok(())
}
