//! The battle's true state, and the rules that change it.

use std::collections::BTreeMap;
use std::f32::consts::{PI, TAU};

use super::types::{Flight, Input, Item, POCKETS, Shot, Vitals};
use crate::workload::{Motion, Object, Rng, Status, TICK_HZ, terrain, yaw_pitch};

/// The side of the square, in metres.
pub(super) const SIDE: f32 = 5000.0;
const SECONDS_PER_TICK: f32 = 1.0 / TICK_HZ as f32;

/// A mover gains or loses this many metres per second in a tick, up to the last gear.
const SPEED_PER_GEAR: f32 = 1.5;
const GEARS: u32 = 6;
/// The mean ticks until a mover changes its mind. One time in five it then stops.
const TICKS_PER_WHIM: u32 = 15;

const TICKS_PER_SHOT: u32 = TICK_HZ / 10;
/// A player's projectiles in the air, each for half a second.
pub(super) const ROUNDS_IN_FLIGHT: usize = 5;
const MUZZLE_SPEED: f32 = 300.0;
const MAGAZINE: u8 = 30;

struct Gait {
    heading: f32,
    gear: u32,
    wanted_gear: u32,
}

impl Gait {
    /// `None` if the mover goes on resting.
    fn advance(&mut self, before: Motion, rng: &mut Rng) -> Option<Motion> {
        let [x, y, z] = before.position;
        if rng.below(TICKS_PER_WHIM) == 0 {
            self.wanted_gear = if rng.below(5) == 0 { 0 } else { 1 + rng.below(GEARS) };
            self.heading = (self.heading + rng.between(-PI, PI) / 2.0).rem_euclid(TAU);
        }
        if self.gear == 0 && self.wanted_gear == 0 {
            return None;
        }
        self.gear = self.wanted_gear.clamp(self.gear.saturating_sub(1), self.gear + 1);
        if x.abs().max(y.abs()) > SIDE / 2.0 {
            self.heading = (-y).atan2(-x);
        }
        let speed = self.gear as f32 * SPEED_PER_GEAR;
        let (vx, vy) = (speed * self.heading.cos(), speed * self.heading.sin());
        let (x, y) = (x + vx * SECONDS_PER_TICK, y + vy * SECONDS_PER_TICK);
        Some(Motion {
            position: [x, y, terrain(x, y)],
            rotation: yaw_pitch(self.heading, 0.0),
            velocity: [vx, vy, (terrain(x, y) - z) / SECONDS_PER_TICK],
        })
    }

    fn yaw(&self) -> u16 {
        (self.heading.rem_euclid(TAU) / TAU * 65_536.0) as u16
    }
}

/// What a player has besides its avatar's body.
pub(super) struct Player {
    pub vitals: Vitals,
    pub rounds: u8,
    pub inventory: BTreeMap<u64, Item>,
    pub flights: [Option<Flight>; ROUNDS_IN_FLIGHT],
    shots: usize,
}

/// A shot of this tick. Its projectile takes the place of the player's oldest.
pub(super) struct Firing {
    pub player: usize,
    pub flight: usize,
    pub replaces: bool,
    pub shot: Shot,
}

/// One tick's changes. The values are the [`World`]'s.
#[derive(Default)]
pub(super) struct Frame {
    /// The bodies with a new motion, and those with a new status.
    pub moved: Vec<u32>,
    pub hurt: Vec<u32>,
    pub firings: Vec<Firing>,
    /// Each player and flight whose projectile flew on.
    pub flown: Vec<(usize, usize)>,
    /// Each player and pocket that was filled, changed or emptied.
    pub looted: Vec<(usize, u64)>,
}

pub(super) struct World {
    rng: Rng,
    tick: u32,
    /// The avatars, the other movers, and then what rests.
    pub bodies: Vec<Object>,
    gaits: Vec<Gait>,
    pub players: Vec<Player>,
}

impl World {
    pub fn new(bodies: u32, movers: u32, players: u32, seed: u64) -> Self {
        let mut rng = Rng(seed);
        let mut body = |_| {
            let [x, y] = [(); 2].map(|()| rng.between(-SIDE / 2.0, SIDE / 2.0));
            let rotation = yaw_pitch(rng.between(0.0, TAU), 0.0);
            Object {
                kind: rng.below(500) as u16,
                motion: Motion { position: [x, y, terrain(x, y)], rotation, velocity: [0.0; 3] },
                status: Status { health: 100, flags: rng.below(256) as u8 },
            }
        };
        let bodies = (0..bodies).map(&mut body).collect();
        let gait =
            |_| Gait { heading: rng.between(0.0, TAU), gear: 0, wanted_gear: rng.below(GEARS + 1) };
        let gaits = (0..movers).map(gait).collect();
        let player = |_| Player {
            vitals: Vitals { last_input: 0, stamina: 1000 },
            rounds: MAGAZINE,
            inventory: (0..POCKETS / 2).map(|pocket| (pocket, item(&mut rng))).collect(),
            flights: [None; _],
            shots: 0,
        };
        let players = (0..players).map(player).collect();
        Self { rng, tick: 0, bodies, gaits, players }
    }

    pub fn mover_count(&self) -> usize {
        self.gaits.len()
    }

    /// What the player's hands do in this tick.
    pub fn input(&self, player: usize) -> Input {
        let gait = &self.gaits[player];
        let push = gait.wanted_gear as f32 / GEARS as f32;
        Input {
            sequence: self.tick as u16,
            stick: [push * gait.heading.cos(), push * gait.heading.sin()],
            yaw: gait.yaw(),
            buttons: self.is_turn_of(player, TICKS_PER_SHOT).into(),
        }
    }

    /// Spreads the players' actions over the ticks of a period.
    fn is_turn_of(&self, player: usize, period: u32) -> bool {
        (self.tick + player as u32).is_multiple_of(period)
    }

    pub fn step(&mut self) -> Frame {
        self.tick += 1;
        let mut frame = Frame::default();
        for (slot, (gait, body)) in (0..).zip(self.gaits.iter_mut().zip(&mut self.bodies)) {
            let Some(motion) = gait.advance(body.motion, &mut self.rng) else { continue };
            body.motion = motion;
            frame.moved.push(slot);
            if self.rng.below(TICK_HZ) == 0 {
                body.status.health = (body.status.health + 1 + self.rng.below(99) as u8) % 101;
                frame.hurt.push(slot);
            }
        }
        (0..self.players.len()).for_each(|player| self.play(player, &mut frame));
        frame
    }

    fn play(&mut self, index: usize, frame: &mut Frame) {
        let (fires, loots) =
            (self.is_turn_of(index, TICKS_PER_SHOT), self.is_turn_of(index, TICK_HZ));
        let (player, gait, rng) = (&mut self.players[index], &self.gaits[index], &mut self.rng);
        let stamina = (player.vitals.stamina + 3).saturating_sub(gait.gear as u16).min(1000);
        player.vitals = Vitals { last_input: self.tick as u16, stamina };

        let fired = fires.then_some(player.shots % ROUNDS_IN_FLIGHT);
        for (number, flight) in player.flights.iter_mut().enumerate() {
            if let Some(Flight { position, velocity }) =
                flight.as_mut().filter(|_| fired != Some(number))
            {
                (0..3).for_each(|axis| position[axis] += velocity[axis] * SECONDS_PER_TICK);
                frame.flown.push((index, number));
            }
        }
        if let Some(flight) = fired {
            let (sin, cos) = (gait.heading + rng.between(-0.05, 0.05)).sin_cos();
            let position = self.bodies[index].motion.position;
            let round =
                Flight { position, velocity: [MUZZLE_SPEED * cos, MUZZLE_SPEED * sin, 0.0] };
            let replaces = player.flights[flight].replace(round).is_some();
            let shot = Shot { yaw: gait.yaw(), spread_seed: rng.below(256) as u8 };
            frame.firings.push(Firing { player: index, flight, replaces, shot });
            player.rounds = player.rounds.checked_sub(1).unwrap_or(MAGAZINE);
            player.shots += 1;
        }
        if loots {
            let pocket = rng.below(POCKETS as u32).into();
            if player.inventory.remove(&pocket).is_none() || rng.below(2) == 0 {
                player.inventory.insert(pocket, item(rng));
            }
            frame.looted.push((index, pocket));
        }
    }
}

fn item(rng: &mut Rng) -> Item {
    Item { kind: rng.below(500) as u16, count: 1 + rng.below(60) as u8 }
}
