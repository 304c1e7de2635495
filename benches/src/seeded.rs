//! The seeded worlds as a source of frames.

use std::f32::consts::PI;
use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use syncgrove::{Client, Error, Grid, NodeId, ObjectId, Server};

use crate::mixed::{Api, Mixed};
use crate::object::{self, Object};
use crate::source::{Changes, Plan, Source};
use crate::workload::{Frame, SCENARIOS, Scenario, TICK_HZ, World};

/// Rounded up, so that no second holds more than [`TICK_HZ`] ticks.
pub(crate) const TICK: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(TICK_HZ as u64));

pub(crate) const MAX_OBJECTS: u32 = 4_000_000;
/// The generator's cost grows with the square of the churn.
pub(crate) const MAX_CHURN: u32 = 10_000;

const CROWD: Scenario = Scenario {
    name: "crowd",
    objects: 10_000,
    players: 1_000,
    moving: 10_000,
    churn: 0,
    side: 512.0,
    view_radius: None,
};
const CROWD_BUDGET_KBIT: u32 = 256;
/// 20 s, so that a starved object shows.
const CROWD_TICKS: u32 = 600;

/// These have the frames of `broadcast`.
const MIXED: [(&str, Api); 2] = [("mixed", Api::Derived), ("mixed-runtime", Api::RunTime)];

/// Changes to a scenario's counts.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Overrides {
    /// Objects in the world
    #[arg(long, value_name = "N")]
    pub objects: Option<u32>,
    /// Players, each with an avatar among the objects
    #[arg(long, value_name = "N")]
    pub players: Option<u32>,
    /// Objects that move in each tick
    #[arg(long, value_name = "N")]
    pub moving: Option<u32>,
    /// Objects that are despawned and replaced in each tick
    #[arg(long, value_name = "N")]
    pub churn: Option<u32>,
}

impl Overrides {
    /// Counts that are not given follow those that are, as far as they must.
    fn applied_to(self, base: Scenario) -> Scenario {
        let objects = self.objects.unwrap_or(base.objects);
        let players = self.players.unwrap_or(base.players.min(objects));
        let moving = match base.moving == base.objects {
            true => objects,
            false => base.moving.max(players.saturating_add(1)).min(objects),
        };
        let churn = self.churn.unwrap_or(base.churn.min(objects.saturating_sub(players)));
        Scenario { objects, players, moving: self.moving.unwrap_or(moving), churn, ..base }
    }
}

/// A world of [`crate::workload`].
pub struct Seeded {
    plan: Plan,
    world: World,
    /// `None` before the first.
    frame: Option<Frame>,
    /// Without it, every object is an [`Object`].
    mixed: Option<Mixed>,
}

impl Seeded {
    /// The names that [`Self::named`] takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::scenarios().map(|scenario| scenario.name)
    }

    fn scenarios() -> impl Iterator<Item = Scenario> {
        let broadcast = Scenario::named("broadcast").expect("the workload has it");
        let mixed = MIXED.map(|(name, _)| Scenario { name, ..broadcast });
        SCENARIOS.into_iter().chain([CROWD]).chain(mixed)
    }

    pub(crate) fn unknown(name: impl Display) -> String {
        let names = Self::names().collect::<Vec<_>>().join(", ");
        format!("there is no scenario `{name}`: choose from {names}")
    }

    /// A built-in scenario. Fails if there is none of that name, or its counts do not fit together.
    pub fn named(name: &str, overrides: Overrides, seed: u64) -> Result<Self> {
        let base = Self::scenarios()
            .find(|base| base.name == name)
            .with_context(|| Self::unknown(name))?;
        let mut seeded = Self::new(overrides.applied_to(base), seed)?;
        if seeded.plan.players != base.players as usize {
            seeded.plan.name = format!("{name}/{}", seeded.plan.players);
        }
        if name == CROWD.name {
            (seeded.plan.budget_kbit, seeded.plan.ticks) = (Some(CROWD_BUDGET_KBIT), CROWD_TICKS);
        }
        if let Some(&(_, api)) = MIXED.iter().find(|&&(mixed, _)| mixed == name) {
            seeded.plan.schema = seeded.mixed.insert(Mixed::new(api)).schema();
        }
        Ok(seeded)
    }

    /// Fails if the scenario's counts do not fit together.
    pub fn new(scenario: Scenario, seed: u64) -> Result<Self> {
        let Scenario { objects, players, moving, churn, .. } = scenario;
        ensure!(
            (1..=MAX_OBJECTS).contains(&objects),
            "--objects must be from 1 to {MAX_OBJECTS}, not {objects}"
        );
        ensure!(
            (1..=objects).contains(&players),
            "--players must be from 1 to {objects}, as each has an object for its avatar, not {players}"
        );
        ensure!(moving <= objects, "--moving {moving} is more than the {objects} objects");
        ensure!(
            moving == 0 || moving == objects || moving > players,
            "--moving must be 0 or more than the {players} players, whose avatars move too, not {moving}"
        );
        let most_churn = MAX_CHURN.min(objects - players);
        ensure!(churn <= most_churn, "--churn must be at most {most_churn} here, not {churn}");
        let share_in_view = scenario
            .view_radius
            .map_or(1.0, |radius| (PI * (radius / scenario.side).powi(2)).min(1.0));
        let plan = Plan {
            name: scenario.name.into(),
            schema: object::schema(),
            slots: objects as usize,
            objects_in_view: (objects as f32 * share_in_view) as usize,
            players: players as usize,
            interval: TICK,
            view_radius: scenario.view_radius.map(f64::from),
            grid: Grid::default(),
            budget_kbit: None,
            warm_up_ticks: 30,
            ticks: 120,
        };
        Ok(Self { plan, world: World::new(scenario, seed), frame: None, mixed: None })
    }

    pub(crate) fn is_mixed(&self) -> bool {
        self.mixed.is_some()
    }
}

fn slots<T>(entries: &[(u32, T)]) -> impl Iterator<Item = u32> {
    entries.iter().map(|&(slot, _)| slot)
}

impl Source for Seeded {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn advance(&mut self) -> Option<Changes> {
        let (frame, despawned);
        if self.frame.is_some() {
            frame = self.world.step();
            despawned = slots(&frame.replaced).collect();
        } else {
            let replaced = (0..).zip(self.world.objects().iter().copied()).collect();
            (frame, despawned) = (Frame { replaced, ..Frame::default() }, Vec::new());
        }
        let frame = self.frame.insert(frame);
        self.mixed.iter_mut().for_each(|mixed| mixed.prepare(frame, self.world.objects()));
        // The slowest walker covers several position steps in a tick, so every move is a change.
        let written = slots(&frame.moved).chain(slots(&frame.status)).collect();
        let spawned = slots(&frame.replaced).collect();
        Some(Changes { interval: TICK, despawned, spawned, written })
    }

    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error> {
        let Some(frame) = &self.frame else { return Ok(()) };
        for &(slot, object) in &frame.replaced {
            let occupant = &mut objects[slot as usize];
            occupant.map_or(Ok(()), |old| server.despawn(old))?;
            *occupant = Some(match &self.mixed {
                Some(mixed) => mixed.spawn(server, &object)?,
                None => server.spawn(Object::from(object))?,
            });
        }
        let id = |slot: u32| objects[slot as usize].expect("the first frame fills every slot");
        if let Some(mixed) = &self.mixed {
            return mixed.write(server, id);
        }
        server
            .set_each(Object::MOTION, &frame.moved, |&(slot, motion)| (id(slot), motion.into()))?;
        server.set_each(Object::STATUS, &frame.status, |&(slot, status)| (id(slot), status.into()))
    }

    fn position(&self, slot: u32) -> [f64; 3] {
        self.world.objects()[slot as usize].motion.position.map(f64::from)
    }

    fn eye(&self, player: usize) -> Option<[f64; 3]> {
        Some(self.world.viewpoint(player as u32).map(f64::from))
    }

    fn clock_node(&self, _slot: u32) -> NodeId {
        Object::MOTION.id()
    }

    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool {
        let truth = self.world.objects()[slot as usize];
        if self.mixed.is_some() {
            return Mixed::is_right(client, object, &truth);
        }
        let truth = truth.into();
        client.read::<Object>(object).is_some_and(|held| held.is_copy_of(&truth, &self.plan.schema))
    }
}
