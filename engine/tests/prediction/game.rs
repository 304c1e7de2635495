//! The small game that the prediction tests play: runners who jump and shoot.

use std::collections::BTreeMap;
use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    Client, Config, InputStats, ObjectId, ObjectType, Rollback, Schema, SpawnOptions, Step,
    SyncData, SyncTree, Threads, Tick, TickInput, Time,
};

pub const RUNNER: ObjectType = ObjectType(1);
pub const BULLET: ObjectType = ObjectType(2);
pub const TICK: Duration = Duration::from_micros(16_667);

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Keys {
    #[sync(range = -1..=1)]
    pub run: i8,
    #[sync(one_off)]
    pub jump: bool,
    #[sync(one_off)]
    pub shot: Option<u16>,
}

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Stride {
    #[sync(position, range = -2000.0..=2000.0, step = 0.01)]
    pub position: [f32; 3],
    #[sync(range = -20.0..=20.0, step = 0.07)]
    pub speed: f32,
}

#[derive(SyncTree, Clone, Debug, Default)]
#[sync(input(id = 1, name = KEYS, args = Keys), call(id = 2, name = SHOUT))]
pub struct Runner {
    #[sync(id = 1, rewind)]
    pub stride: Stride,
    #[sync(id = 2, level = 3)]
    pub jumps: u16,
    #[sync(id = 3, rewind, angle, bits = 6)]
    pub heading: f32,
}

#[derive(SyncTree, Clone, Debug, Default)]
#[sync(call(id = 1, name = BURST))]
pub struct Bullet {
    #[sync(id = 1, smooth, position, range = -2000.0..=2000.0, step = 0.01)]
    pub position: [f32; 3],
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn at(x: f32) -> Stride {
    Stride { position: [x, 0.0, 0.0], speed: 0.0 }
}

pub fn clean_link() -> LinkConfig {
    LinkConfig::default().delay(ms(75))
}

pub fn poor_link() -> LinkConfig {
    clean_link().jitter(ms(30)).loss(0.05).duplication(0.02)
}

pub fn schema() -> Schema {
    Schema::builder().register::<Runner>(RUNNER.0).register::<Bullet>(BULLET.0).build().unwrap()
}

pub fn rig(seed: u64) -> Rig {
    Rig::new(schema(), Config::default().threads(Threads::Inline).tick_rate(60.0), seed).unwrap()
}

/// The rule that both ends share. Hardly any of its results is a multiple of a step.
pub fn advance(stride: Stride, keys: Keys) -> Stride {
    let speed = stride.speed * 0.9 + f32::from(keys.run) * 0.83;
    Stride { speed, ..at(stride.position[0] + speed / 60.0) }
}

pub fn run(run: i8) -> Keys {
    Keys { run, ..Keys::default() }
}

/// One player, and what both ends have done with its runner.
pub struct Game {
    pub rig: Rig,
    pub runner: ObjectId,
    /// The server lets the runner get no further. The client does not know.
    pub wall: f32,
    pub served: BTreeMap<Tick, TickInput<Keys>>,
    pub steps: Vec<(Step, Keys)>,
    pub rollbacks: Vec<Rollback>,
}

impl Game {
    /// It has run until the client's clock has settled.
    pub fn new(link: LinkConfig, seed: u64) -> Self {
        let mut rig = rig(seed);
        rig.join(link).unwrap();
        let options = SpawnOptions::default().owner(rig.seats[0].player);
        let runner = rig.server.spawn_with(Runner::default(), options).unwrap();
        assert!(rig.run_until(200, |rig| rig.seats[0].client.contains(runner)));
        let (served, steps, rollbacks) = Default::default();
        let mut game = Self { rig, runner, wall: f32::MAX, served, steps, rollbacks };
        game.play(180, |_| Keys::default());
        assert_eq!(game.rollbacks, []);
        game
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.rig.seats[0].client
    }

    pub fn stats(&self) -> InputStats {
        self.rig.server.player_stats(self.rig.seats[0].player).unwrap().inputs
    }

    /// How many ticks the client is ahead of the server.
    pub fn lead(&self) -> i64 {
        self.steps.last().unwrap().0.tick.0 as i64 - self.rig.server.current_tick().0 as i64
    }

    /// The ticks that the client has simulated for the first time, with their inputs.
    pub fn new_steps(&self) -> impl Iterator<Item = (Tick, Keys)> {
        let new = self.steps.iter().filter(|(step, _)| !step.is_replay);
        new.map(|&(step, keys)| (step.tick, keys))
    }

    /// `keys` is asked in each frame, with its time.
    pub fn play(&mut self, ticks: usize, mut keys: impl FnMut(Time) -> Keys) {
        (0..ticks).for_each(|_| self.tick(&mut keys, |_, _, _| {}));
    }

    /// One tick of the server. `also` is the rest of the client's step function.
    pub fn tick(
        &mut self,
        mut keys: impl FnMut(Time) -> Keys,
        mut also: impl FnMut(&mut Client, Step, Keys),
    ) {
        self.serve();
        let Self { rig, runner, steps, rollbacks, .. } = self;
        rig.step_frames(|index, seat, now| {
            let (client, 0) = (&mut seat.client, index) else { return };
            client.set_input(*runner, Runner::KEYS, keys(now)).unwrap();
            seat.events.extend(std::iter::from_fn(|| client.poll_event()));
            rollbacks.extend(client.rollback());
            while let Some(step) = client.next_tick(now) {
                let keys = simulate(client, *runner);
                steps.push((step, keys));
                also(client, step, keys);
            }
        });
    }

    pub fn serve(&mut self) {
        let (server, runner) = (&mut self.rig.server, self.runner);
        let input = server.input(runner, Runner::KEYS).unwrap();
        self.served.insert(server.current_tick(), input);
        let stride = advance(server.get(runner, Runner::STRIDE).unwrap(), input.value);
        if stride.position[0] <= self.wall {
            server.set(runner, Runner::STRIDE, stride).unwrap();
        }
        let jumps = server.get(runner, Runner::JUMPS).unwrap() + u16::from(input.value.jump);
        server.set(runner, Runner::JUMPS, jumps).unwrap();
    }

    /// Lets the runner come to rest, and compares both ends.
    #[track_caller]
    pub fn assert_agreement(&mut self) {
        self.play(120, |_| Keys::default());
        let (server, client) = (&self.rig.server, &self.rig.seats[0].client);
        let (predicted, served) = (
            client.predicted(self.runner, Runner::STRIDE).unwrap(),
            server.get(self.runner, Runner::STRIDE).unwrap(),
        );
        // Rounding keeps it creeping, so the client is a little further on.
        assert!(
            (predicted.position[0] - served.position[0]).abs() < 0.2,
            "{predicted:?} {served:?}"
        );
        assert_eq!(predicted.speed, served.speed);
        let jumps = client.predicted(self.runner, Runner::JUMPS);
        assert_eq!(jumps, server.get(self.runner, Runner::JUMPS));
    }
}

/// The client's step function for a runner.
pub fn simulate(client: &mut Client, runner: ObjectId) -> Keys {
    let keys = client.input(runner, Runner::KEYS).unwrap();
    let stride = advance(client.predicted(runner, Runner::STRIDE).unwrap(), keys);
    client.predict(runner, Runner::STRIDE, stride).unwrap();
    let jumps = client.predicted(runner, Runner::JUMPS).unwrap() + u16::from(keys.jump);
    client.predict(runner, Runner::JUMPS, jumps).unwrap();
    keys
}

/// A player who turns round, stops and jumps every so often.
pub fn restless(now: Time) -> Keys {
    let millis = now.as_millis();
    Keys { run: (millis / 370 % 3) as i8 - 1, jump: millis % 230 < 16, shot: None }
}
