//! A client predicts its own runner, and reconciles with the server when a gust proves it wrong.
//!
//! The server writes the runner, together with the number of the last input that it has applied.
//! The client applies each input at once. When a state arrives it starts again from that state, and
//! replays the inputs that the server had not seen.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    Client, Config, ObjectId, Schema, ServerEvent, SpawnOptions, SyncData, SyncTree, Tick,
};

const GUST_FRAME: u32 = 100;

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
struct Stride {
    #[sync(range = -1000.0..=1000.0, step = 0.01)]
    distance: f32,
    #[sync(range = -20.0..=20.0, step = 0.05)]
    speed: f32,
    last_input: u32,
}

#[derive(SyncData, Clone, Copy)]
struct Input {
    number: u32,
    is_sprinting: bool,
}

#[derive(SyncTree)]
#[sync(call(id = 1, name = STEER, args = Input, from = owner))]
struct Runner {
    #[sync(id = 1)]
    stride: Stride,
}

/// The game's rule, which both ends share.
fn advance(stride: Stride, input: Input) -> Stride {
    let speed = stride.speed * 0.9 + if input.is_sprinting { 0.83 } else { 0.21 };
    Stride { distance: stride.distance + speed / 30.0, speed, last_input: input.number }
}

struct Predictor {
    runner: ObjectId,
    shown: Stride,
    unconfirmed: VecDeque<Input>,
    reconciled: Tick,
}

impl Predictor {
    /// The server goes on from quantized values, so the client must too, or they drift apart.
    fn apply(&self, client: &Client, stride: Stride, input: Input) -> Stride {
        let exact = advance(stride, input);
        client.quantize(self.runner, Runner::STRIDE, &exact).unwrap_or(exact)
    }

    fn steer(&mut self, client: &mut Client, input: Input) -> Result<(), syncgrove::Error> {
        client.call(self.runner, Runner::STEER, input)?;
        self.shown = self.apply(client, self.shown, input);
        self.unconfirmed.push_back(input);
        Ok(())
    }

    /// Returns the metres by which the prediction was wrong, if it was.
    fn reconcile(&mut self, client: &Client) -> Option<f32> {
        let confirmed = client.confirmed(self.runner, Runner::STRIDE);
        let (stride, tick) = confirmed.filter(|&(_, tick)| tick > self.reconciled)?;
        self.reconciled = tick;
        self.unconfirmed.retain(|input| input.number > stride.last_input);
        let replayed = self
            .unconfirmed
            .iter()
            .fold(stride, |stride, &input| self.apply(client, stride, input));
        let predicted = std::mem::replace(&mut self.shown, replayed);
        (predicted != replayed).then_some(replayed.distance - predicted.distance)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let schema = Schema::builder().register::<Runner>(1).build()?;
    let mut rig = Rig::new(schema, Config::default(), 1)?;
    rig.join(LinkConfig::default().delay(Duration::from_millis(60)).loss(0.1))?;
    let options = SpawnOptions::default().owner(rig.seats[0].player);
    let runner = rig.server.spawn_with(Runner { stride: Stride::default() }, options)?;
    assert!(rig.run_until(100, |rig| rig.seats[0].client.contains(runner)));

    let (shown, unconfirmed) = Default::default();
    let mut predictor = Predictor { runner, shown, unconfirmed, reconciled: Tick(0) };
    let mut corrections = 0;
    for frame in 1..=300 {
        let client = &mut rig.seats[0].client;
        if let Some(metres) = predictor.reconcile(client) {
            println!("frame {frame}: corrected by {metres:.2} m");
            corrections += 1;
        }
        if frame <= 200 {
            predictor.steer(client, Input { number: frame, is_sprinting: frame % 50 < 30 })?;
        }
        rig.step();

        for event in std::mem::take(&mut rig.events) {
            let ServerEvent::Call { call, .. } = event else { continue };
            let input = rig.server.args(&call, Runner::STEER).ok_or("an unknown call")?;
            let stride = rig.server.get(runner, Runner::STRIDE).ok_or("the runner is gone")?;
            let mut stride = advance(stride, input);
            if input.number == GUST_FRAME {
                stride.speed -= 5.0;
            }
            rig.server.set(runner, Runner::STRIDE, stride)?;
        }
    }
    assert_eq!(corrections, 1, "only the gust is mispredicted");
    assert_eq!(rig.server.get(runner, Runner::STRIDE), Some(predictor.shown));
    println!("both ends have the runner at {:.2} m", predictor.shown.distance);
    Ok(())
}
