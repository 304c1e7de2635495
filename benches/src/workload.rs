//! Seeded game worlds that every measured engine replicates.
//!
//! A [`World`] yields one [`Frame`] of changes per tick. An engine under test applies the frame
//! and replicates it; the time spent here is not part of any measurement.
//!
//! Other crates compile this file on its own, so it uses nothing but `std`.

use std::f32::consts::TAU;

/// Ticks in a second.
pub const TICK_HZ: u32 = 30;
/// Largest datagram payload an engine may produce, in bytes.
pub const MTU: usize = 1200;

/// Positions lie within ±`XY_RANGE` metres on x and y and ±`Z_RANGE` on z.
pub const XY_RANGE: f32 = 8192.0;
/// See [`XY_RANGE`].
pub const Z_RANGE: f32 = 256.0;
/// The precision of a position, in metres.
pub const POSITION_STEP: f32 = 1.0 / 128.0;
/// Velocities lie within ± this many metres per second.
pub const VELOCITY_RANGE: f32 = 32.0;
/// The precision of a velocity, in metres per second.
pub const VELOCITY_STEP: f32 = 1.0 / 64.0;
/// Bits for each of a rotation's three smallest components.
pub const ROTATION_BITS: u32 = 10;

/// Where an object is and how it moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    /// In metres; z is up.
    pub position: [f32; 3],
    /// Unit quaternion, x y z w.
    pub rotation: [f32; 4],
    /// In metres per second.
    pub velocity: [f32; 3],
}

/// What changes now and then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// 0 to 100.
    pub health: u8,
    /// Any eight bits.
    pub flags: u8,
}

/// All that is replicated of an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    /// Set at spawn and never changed.
    pub kind: u16,
    /// Changes in each tick while it walks.
    pub motion: Motion,
    /// Changes about once a second while it walks.
    pub status: Status,
}

/// The size of a world, and how much of it changes.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// What the command line calls it.
    pub name: &'static str,
    /// Slots, each of which always holds an object.
    pub objects: u32,
    /// Each has an avatar among the objects.
    pub players: u32,
    /// Objects that move in each tick.
    pub moving: u32,
    /// Objects despawned and replaced in each tick.
    pub churn: u32,
    /// Side of the square world, in metres.
    pub side: f32,
    /// A player must have every object this near on the x-y plane. `None`: every object.
    pub view_radius: Option<f32>,
}

/// The worlds on which engines are compared.
#[rustfmt::skip]
pub const SCENARIOS: [Scenario; 6] = [
    Scenario { name: "arena",     objects: 1_000,     players: 64,    moving: 1_000,  churn: 0,   side: 256.0,    view_radius: None },
    Scenario { name: "broadcast", objects: 10_000,    players: 32,    moving: 1_000,  churn: 0,   side: 1024.0,   view_radius: None },
    Scenario { name: "idle",      objects: 100_000,   players: 16,    moving: 100,    churn: 0,   side: 4096.0,   view_radius: None },
    Scenario { name: "churn",     objects: 10_000,    players: 32,    moving: 1_000,  churn: 200, side: 1024.0,   view_radius: None },
    Scenario { name: "royale",    objects: 50_000,    players: 100,   moving: 5_000,  churn: 20,  side: 3072.0,   view_radius: Some(250.0) },
    Scenario { name: "mmo",       objects: 1_000_000, players: 1_000, moving: 50_000, churn: 100, side: 14_000.0, view_radius: Some(250.0) },
];

impl Scenario {
    /// The entry of [`SCENARIOS`] with this name.
    pub fn named(name: &str) -> Option<Self> {
        SCENARIOS.into_iter().find(|s| s.name == name)
    }

    /// One-way delay of a player's link in ticks, 1 to 3: round trips of 67, 133 and 200 ms.
    pub fn delay_ticks(&self, player: u32) -> u32 {
        1 + player % 3
    }
}

/// One tick's changes, keyed by slot. Apply them in the order of the fields.
#[derive(Default)]
pub struct Frame {
    /// The slot's object is despawned and this new one takes the slot.
    pub replaced: Vec<(u32, Object)>,
    /// Sorted by slot.
    pub moved: Vec<(u32, Motion)>,
    /// Sorted by slot.
    pub status: Vec<(u32, Status)>,
}

/// The true state, and the walkers that change it.
pub struct World {
    scenario: Scenario,
    rng: Rng,
    objects: Vec<Object>,
    /// The first `players` walkers are the players' avatars: they never rest or despawn.
    walkers: Vec<Walker>,
    walking: Vec<bool>,
}

struct Walker {
    slot: u32,
    heading: f32,
    turn_rate: f32,
    speed: f32,
}

impl World {
    /// `moving` must be 0, `objects`, or between `players` and `objects`; `churn` at most
    /// `objects - players`.
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        let mut world = Self {
            scenario,
            rng: Rng(seed),
            objects: Vec::new(),
            walkers: Vec::new(),
            walking: vec![false; scenario.objects as usize],
        };
        world.objects = (0..scenario.objects).map(|_| world.new_object()).collect();
        for index in 0..scenario.moving {
            let is_avatar = index < scenario.players;
            let slot = if is_avatar || scenario.moving == scenario.objects {
                index
            } else {
                world.resting_slot()
            };
            let walker = world.start_walking(slot);
            world.walkers.push(walker);
        }
        world
    }

    /// The true state of every slot.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// Player `p` looks from the object in slot `p`.
    pub fn viewpoint(&self, player: u32) -> [f32; 3] {
        self.objects[player as usize].motion.position
    }

    /// Moves on by one tick.
    pub fn step(&mut self) -> Frame {
        let Scenario { objects, players, moving, churn, .. } = self.scenario;
        let mut frame = Frame::default();

        while frame.replaced.len() < churn as usize {
            let slot = players + self.rng.below(objects - players);
            if frame.replaced.iter().all(|&(taken, _)| taken != slot) {
                self.objects[slot as usize] = self.new_object();
                frame.replaced.push((slot, self.objects[slot as usize]));
            }
        }

        // Each tick about 1% of the walkers hand over to an object at rest.
        if moving < objects {
            for _ in 0..moving.div_ceil(100) {
                let index = (players + self.rng.below(moving - players)) as usize;
                let slot = self.resting_slot();
                self.walking[self.walkers[index].slot as usize] = false;
                self.walkers[index] = self.start_walking(slot);
            }
        }

        for walker in &mut self.walkers {
            let object = &mut self.objects[walker.slot as usize];
            object.motion =
                walker.advance(object.motion.position, self.scenario.side, &mut self.rng);
            frame.moved.push((walker.slot, object.motion));
            if self.rng.below(30) == 0 {
                object.status.health = (object.status.health + 1 + self.rng.below(99) as u8) % 101;
                frame.status.push((walker.slot, object.status));
            }
        }
        frame.moved.sort_unstable_by_key(|&(slot, _)| slot);
        frame.status.sort_unstable_by_key(|&(slot, _)| slot);
        frame
    }

    fn new_object(&mut self) -> Object {
        let half = self.scenario.side / 2.0;
        let (x, y) = (self.rng.between(-half, half), self.rng.between(-half, half));
        Object {
            kind: self.rng.below(500) as u16,
            motion: Motion {
                position: [x, y, terrain(x, y)],
                rotation: yaw_pitch(self.rng.between(0.0, TAU), 0.0),
                velocity: [0.0; 3],
            },
            status: Status { health: 100, flags: self.rng.below(256) as u8 },
        }
    }

    fn resting_slot(&mut self) -> u32 {
        loop {
            let slot = self.rng.below(self.scenario.objects);
            if !self.walking[slot as usize] {
                return slot;
            }
        }
    }

    fn start_walking(&mut self, slot: u32) -> Walker {
        self.walking[slot as usize] = true;
        Walker {
            slot,
            heading: self.rng.between(0.0, TAU),
            turn_rate: self.rng.between(-1.0, 1.0),
            speed: self.rng.between(1.0, 10.0),
        }
    }
}

impl Walker {
    fn advance(&mut self, [x, y, z]: [f32; 3], side: f32, rng: &mut Rng) -> Motion {
        let dt = 1.0 / TICK_HZ as f32;
        if rng.below(30) == 0 {
            self.turn_rate = rng.between(-1.0, 1.0);
        }
        self.speed = (self.speed + rng.between(-0.1, 0.1)).clamp(1.0, 10.0);
        self.heading = (self.heading + self.turn_rate * dt).rem_euclid(TAU);
        if x.abs().max(y.abs()) > side / 2.0 {
            self.heading = (-y).atan2(-x);
        }
        let (vx, vy) = (self.speed * self.heading.cos(), self.speed * self.heading.sin());
        let (x, y) = (x + vx * dt, y + vy * dt);
        let vz = (terrain(x, y) - z) / dt;
        Motion {
            position: [x, y, terrain(x, y)],
            rotation: yaw_pitch(self.heading, vz.atan2(self.speed)),
            velocity: [vx, vy, vz],
        }
    }
}

/// The height of the ground.
pub fn terrain(x: f32, y: f32) -> f32 {
    8.0 * (x / 64.0).sin() * (y / 64.0).cos()
}

/// The rotation of something that faces this way.
pub fn yaw_pitch(yaw: f32, pitch: f32) -> [f32; 4] {
    let ((sy, cy), (sp, cp)) = ((yaw / 2.0).sin_cos(), (pitch / 2.0).sin_cos());
    [-sy * sp, cy * sp, sy * cp, cy * cp]
}

/// SplitMix64: fixed here so that a seed means the same world for every engine.
pub struct Rng(pub u64);

impl Rng {
    /// The next 64 bits.
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// From 0 to `bound - 1`.
    pub fn below(&mut self, bound: u32) -> u32 {
        (((self.next_u64() >> 32) * u64::from(bound)) >> 32) as u32
    }

    /// Evenly spread from `low` to `high`.
    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * ((self.next_u64() >> 40) as f32 / (1 << 24) as f32)
    }
}
