//! Objects that fly in circles, faster and farther than those of the seeded worlds can.

use std::f32::consts::TAU;
use std::time::Duration;

use syncgrove::{
    Config, Error, ObjectId, Relevance, Schema, Server, SyncData, SyncTree, Threads, Viewpoint,
};
use syncgrove_bench::workload::Rng;

use super::timed::Timed;

pub const ROUND_TRIP: Duration = Duration::from_millis(60);
pub const VIEW_RADIUS: f64 = 250.0;
/// In metres per second.
pub const RUNNING: f32 = 7.0;
pub const FLYING: f32 = 300.0;
/// The time of one round.
const LAP_SECONDS: f32 = 20.0;

#[derive(SyncData, Clone, Copy)]
pub struct Motion {
    #[sync(position, range = -65536.0..=65536.0, step = 0.01)]
    position: [f32; 3],
    #[sync(velocity, range = -512.0..=512.0, step = 0.02)]
    velocity: [f32; 3],
}

#[derive(SyncData)]
pub struct Shot {
    pub weapon: u8,
}

#[derive(SyncTree)]
#[sync(call(id = 0, name = FIRE, args = Shot))]
pub struct Body {
    #[sync(id = 1)]
    motion: Motion,
}

impl Body {
    pub fn at(position: [f32; 3]) -> Self {
        Self { motion: Motion { position, velocity: [0.0; 3] } }
    }
}

/// `Near`, and one thread, so that the time is the work that is done.
pub fn config() -> Config {
    Config::default().relevance(Relevance::Near).threads(Threads::Inline)
}

pub fn world(config: Config) -> Timed {
    Timed::new(Schema::builder().register::<Body>(1).build().unwrap(), config)
}

/// A square on the ground.
#[derive(Clone, Copy)]
pub struct Field {
    pub centre: [f32; 2],
    pub side: f32,
}

impl Field {
    pub fn of_side(side: f32) -> Self {
        Self { centre: [0.0; 2], side }
    }

    pub fn point(self, rng: &mut Rng) -> [f32; 3] {
        let [x, y] = self.centre.map(|axis| axis + self.side * rng.between(-0.5, 0.5));
        [x, y, 0.0]
    }

    pub fn viewpoint(self, rng: &mut Rng) -> Viewpoint {
        Viewpoint::new(self.point(rng), VIEW_RADIUS)
    }
}

struct Circle {
    centre: [f32; 3],
    angle: f32,
}

impl Circle {
    fn motion(&self, speed: f32) -> Motion {
        let ([x, y, z], (sin, cos)) = (self.centre, self.angle.sin_cos());
        let radius = speed * LAP_SECONDS / TAU;
        Motion {
            position: [x + radius * cos, y + radius * sin, z],
            velocity: [-speed * sin, speed * cos, 0.0],
        }
    }
}

pub struct Flock {
    circles: Vec<Circle>,
    moves: Vec<(ObjectId, Motion)>,
    speed: f32,
    radians_per_tick: f32,
}

impl Flock {
    /// Each circle has its centre in the field.
    pub fn spawn(server: &mut Server, count: usize, field: Field, speed: f32) -> Self {
        let mut rng = Rng(2);
        let circle = |_| Circle { centre: field.point(&mut rng), angle: rng.between(0.0, TAU) };
        let circles: Vec<_> = (0..count).map(circle).collect();
        let moves = (circles.iter().map(|circle| circle.motion(speed)))
            .map(|motion| (server.spawn(Body { motion }).unwrap(), motion))
            .collect();
        let radians_per_tick = TAU / LAP_SECONDS / server.config().tick_rate;
        Self { circles, moves, speed, radians_per_tick }
    }

    pub fn objects(&self) -> Vec<ObjectId> {
        self.moves.iter().map(|&(object, _)| object).collect()
    }

    /// Plays a frame in which all of them move. Only writing the moves is timed.
    pub fn frame(&mut self, world: &mut Timed) -> Duration {
        self.frame_with(world, |_| Ok(()))
    }

    /// Like [`Self::frame`], and the game does more.
    pub fn frame_with(
        &mut self,
        world: &mut Timed,
        more: impl FnOnce(&mut Server) -> Result<(), Error>,
    ) -> Duration {
        for (circle, (_, motion)) in self.circles.iter_mut().zip(&mut self.moves) {
            circle.angle = (circle.angle + self.radians_per_tick) % TAU;
            *motion = circle.motion(self.speed);
        }
        world.frame(|server| {
            server.set_each(Body::MOTION, &self.moves, |&entry| entry)?;
            more(server)
        })
    }
}
