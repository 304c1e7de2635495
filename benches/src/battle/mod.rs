//! `battle`: a shooter's ordinary features at once, in a world that moves jerkily.

mod types;
mod world;

use std::f32::consts::PI;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use syncgrove::{
    Client, Error, Grid, GroupKind, NodeId, ObjectId, PlayerId, Recipients, Server, SpawnOptions,
    Time,
};

use self::types::{MOVERS, Mover, Rifle, Round, SOLDIER_MOVER, Soldier};
use self::world::{Frame, ROUNDS_IN_FLIGHT, SIDE, World};
use crate::mixed::parts::Part;
use crate::object::Object;
use crate::seeded::{MAX_OBJECTS, TICK};
use crate::{Changes, LinkShare, Network, Overrides, Plan, Settings, Source};

const PLAYERS: u32 = 500;
const MOVING: u32 = 10_000;
const RESTING: u32 = 50_000;
const VIEW_RADIUS: f32 = 250.0;
const TEAM_SIZE: usize = 4;

/// What is in a slot. The bodies come first, then the rifles, then the projectiles.
#[derive(Clone, Copy)]
enum Occupant {
    Avatar { player: usize },
    Mover,
    Scenery,
    Rifle { player: usize },
    Round { player: usize, flight: usize },
}

/// A game in which every player steers, shoots, loots and has a team.
pub struct Battle {
    plan: Plan,
    world: World,
    /// `None` until the world is spawned.
    frame: Option<Frame>,
    has_begun: bool,
    /// In the order in which they connected.
    players: OnceLock<Vec<PlayerId>>,
    /// The index of each.
    seats: Vec<usize>,
    inputs_heard: AtomicU64,
}

impl Battle {
    /// What the command line calls it.
    pub const NAME: &str = "battle";

    /// Fails if the counts do not fit together.
    pub fn new(overrides: Overrides, seed: u64) -> Result<Self> {
        let objects = overrides.objects.unwrap_or(MOVING + RESTING);
        let players = overrides.players.unwrap_or(PLAYERS.min(objects));
        let moving = overrides.moving.unwrap_or(MOVING.max(players).min(objects));
        ensure!(overrides.churn.is_none(), "battle takes no --churn: its players' shots decide it");
        ensure!(
            (1..=MAX_OBJECTS).contains(&objects),
            "--objects must be from 1 to {MAX_OBJECTS}, not {objects}"
        );
        ensure!(
            (1..=objects).contains(&players),
            "--players must be from 1 to {objects}, as each has an object for its avatar, not {players}"
        );
        ensure!(
            (players..=objects).contains(&moving),
            "--moving must be from the {players} players to the {objects} objects, not {moving}"
        );
        let slots = objects as usize + players as usize * (1 + ROUNDS_IN_FLIGHT);
        let plan = Plan {
            name: match players {
                PLAYERS => Self::NAME.into(),
                _ => format!("{}/{players}", Self::NAME),
            },
            schema: types::schema(),
            slots,
            objects_in_view: (slots as f32 * PI * (VIEW_RADIUS / SIDE).powi(2)) as usize,
            players: players as usize,
            interval: TICK,
            view_radius: Some(VIEW_RADIUS.into()),
            grid: Grid::default(),
            budget_kbit: None,
            warm_up_ticks: 30,
            ticks: 120,
        };
        Ok(Self {
            plan,
            world: World::new(objects, moving, players, seed),
            frame: None,
            has_begun: false,
            players: OnceLock::new(),
            seats: (0..players as usize).collect(),
            inputs_heard: AtomicU64::new(0),
        })
    }

    /// The default settings, with round trips from 40 to 200 ms and 1% loss.
    pub fn settings() -> Settings {
        let link = |millis| {
            let round_trip = Some(Duration::from_millis(millis));
            let network = Network { round_trip, loss: 0.01, ..Network::default() };
            LinkShare { weight: 1.0, network, budget_kbit: None }
        };
        Settings { mix: (40..=200).step_by(20).map(link).collect(), ..Settings::default() }
    }

    /// The inputs that the server's game has decoded.
    pub fn inputs_heard(&self) -> u64 {
        self.inputs_heard.load(Relaxed)
    }

    fn rifle_slot(&self, player: usize) -> usize {
        self.world.bodies.len() + player
    }

    fn round_slot(&self, player: usize, flight: usize) -> usize {
        self.rifle_slot(self.plan.players) + player * ROUNDS_IN_FLIGHT + flight
    }

    fn occupant(&self, slot: u32) -> Occupant {
        match slot as usize {
            player if player < self.plan.players => Occupant::Avatar { player },
            slot if slot < self.world.mover_count() => Occupant::Mover,
            slot if slot < self.rifle_slot(0) => Occupant::Scenery,
            slot => match slot.checked_sub(self.round_slot(0, 0)) {
                None => Occupant::Rifle { player: slot - self.rifle_slot(0) },
                Some(round) => Occupant::Round {
                    player: round / ROUNDS_IN_FLIGHT,
                    flight: round % ROUNDS_IN_FLIGHT,
                },
            },
        }
    }

    fn mover(&self, slot: u32) -> &'static Mover {
        match self.occupant(slot) {
            Occupant::Avatar { .. } => &SOLDIER_MOVER,
            _ => &MOVERS[slot as usize % MOVERS.len()].1,
        }
    }

    fn team_of(&self, player: usize) -> Range<usize> {
        let first = player - player % TEAM_SIZE;
        first..(first + TEAM_SIZE).min(self.plan.players)
    }

    fn rifle(&self, player: usize) -> Rifle {
        Rifle { model: self.world.bodies[player].kind, rounds: self.world.players[player].rounds }
    }

    fn flight(&self, player: usize, flight: usize) -> types::Flight {
        self.world.players[player].flights[flight].expect("only a fired round has an object")
    }

    fn spawn_world(
        &self,
        server: &mut Server,
        objects: &mut [Option<ObjectId>],
    ) -> Result<(), Error> {
        let mut players: Vec<_> = server.players().collect();
        players.sort_unstable();
        for (first, members) in (0..).step_by(TEAM_SIZE).zip(players.chunks(TEAM_SIZE)) {
            let team = server.create_group(GroupKind::Anywhere)?;
            for (index, &player) in (first..).zip(members) {
                let (body, own) = (&self.world.bodies[index], &self.world.players[index]);
                let soldier = Soldier {
                    identity: Part::of(body),
                    motion: Part::of(body),
                    state: Part::of(body),
                    vitals: own.vitals,
                    marker: body.status.flags,
                    inventory: own.inventory.clone(),
                };
                let avatar = server.spawn_with(soldier, SpawnOptions::default().owner(player))?;
                let in_hand = SpawnOptions::default().parent(avatar);
                objects[self.rifle_slot(index)] =
                    Some(server.spawn_with(self.rifle(index), in_hand)?);
                objects[index] = Some(avatar);
                server.join_group(team, player)?;
                server.add_to_group(team, avatar)?;
                server.set_audience(avatar, Some(team))?;
            }
        }
        for (slot, body) in self.world.bodies.iter().enumerate().skip(self.plan.players) {
            objects[slot] = Some(match self.occupant(slot as u32) {
                Occupant::Mover => (MOVERS[slot % MOVERS.len()].0)(server, body)?,
                _ => server.spawn(Object::from(*body))?,
            });
        }
        self.players.get_or_init(|| players);
        Ok(())
    }

    fn fire(
        &self,
        frame: &Frame,
        server: &mut Server,
        objects: &mut [Option<ObjectId>],
    ) -> Result<(), Error> {
        for firing in &frame.firings {
            let (player, shooter) = (firing.player, objects[firing.player]);
            let occupant = &mut objects[self.round_slot(player, firing.flight)];
            occupant.map_or(Ok(()), |spent| server.despawn(spent))?;
            *occupant =
                Some(server.spawn(Round { shooter, flight: self.flight(player, firing.flight) })?);
        }
        server.call_each(Soldier::FIRE, &frame.firings, |firing| {
            (filled(objects, firing.player), firing.shot, Recipients::All)
        })
    }

    fn write(
        &self,
        frame: &Frame,
        server: &mut Server,
        objects: &[Option<ObjectId>],
    ) -> Result<(), Error> {
        let World { bodies, players, .. } = &self.world;
        server.write_each(&frame.moved, |writer, &slot| {
            (self.mover(slot).set_motion)(
                writer,
                filled(objects, slot as usize),
                &bodies[slot as usize],
            )
        })?;
        server.write_each(&frame.hurt, |writer, &slot| {
            (self.mover(slot).set_state)(
                writer,
                filled(objects, slot as usize),
                &bodies[slot as usize],
            )
        })?;
        server.set_each(Round::FLIGHT, &frame.flown, |&(player, flight)| {
            (filled(objects, self.round_slot(player, flight)), self.flight(player, flight))
        })?;
        server.set_each(Soldier::VITALS, &self.seats, |&player| {
            (filled(objects, player), players[player].vitals)
        })?;
        for firing in &frame.firings {
            let rifle = filled(objects, self.rifle_slot(firing.player));
            server.set(rifle, Rifle::ROUNDS, players[firing.player].rounds)?;
        }
        for &(player, pocket) in &frame.looted {
            let avatar = filled(objects, player);
            match players[player].inventory.get(&pocket) {
                Some(&item) => server.insert(avatar, Soldier::INVENTORY, pocket, item)?,
                None => server.remove(avatar, Soldier::INVENTORY, pocket)?,
            }
        }
        Ok(())
    }

    /// Whether the client has the nodes of a player's avatar that it may see, and no others.
    fn has_secrets_right(&self, client: &Client, avatar: ObjectId, player: usize) -> bool {
        let seat_of = |id| self.players.get()?.binary_search(&id).ok();
        let Some(viewer) = client.player().and_then(seat_of) else { return false };
        let own = (viewer == player).then_some(&self.world.players[player]);
        let marker = self.world.bodies[player].status.flags;
        let inventory = client.elements(avatar, Soldier::INVENTORY).map(Iterator::collect);
        client.get(avatar, Soldier::VITALS) == own.map(|own| own.vitals)
            && inventory.as_ref() == own.map(|own| &own.inventory)
            && client.get(avatar, Soldier::MARKER)
                == self.team_of(player).contains(&viewer).then_some(marker)
    }
}

fn filled(objects: &[Option<ObjectId>], slot: usize) -> ObjectId {
    objects[slot].expect("a slot is filled before it is written")
}

impl Source for Battle {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn advance(&mut self) -> Option<Changes> {
        let mut changes = Changes { interval: TICK, ..Changes::default() };
        if !std::mem::replace(&mut self.has_begun, true) {
            changes.spawned.extend(0..self.round_slot(0, 0) as u32);
            return Some(changes);
        }
        let frame = self.world.step();
        for firing in &frame.firings {
            let round = self.round_slot(firing.player, firing.flight) as u32;
            changes.despawned.extend(firing.replaces.then_some(round));
            changes.spawned.push(round);
            changes.written.push(self.rifle_slot(firing.player) as u32);
        }
        let flown =
            frame.flown.iter().map(|&(player, flight)| self.round_slot(player, flight) as u32);
        changes.written.extend(flown.chain(frame.moved.iter().copied()));
        self.frame = Some(frame);
        Some(changes)
    }

    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error> {
        let Some(frame) = &self.frame else { return self.spawn_world(server, objects) };
        let input = |&avatar: &_| std::hint::black_box(server.input(avatar?, Soldier::STEER));
        let inputs = objects[..self.plan.players].iter().filter_map(input);
        self.inputs_heard.fetch_add(inputs.filter(|input| !input.is_guess).count() as u64, Relaxed);
        self.write(frame, server, objects)?;
        self.fire(frame, server, objects)
    }

    fn steer(&self, player: usize, client: &mut Client, objects: &[Option<ObjectId>]) {
        // It is refused until the player has its avatar.
        _ = objects[player]
            .map(|avatar| client.set_input(avatar, Soldier::STEER, self.world.input(player)));
    }

    fn simulate(&self, client: &mut Client, now: Time) {
        while client.next_tick(now).is_some() {}
    }

    fn position(&self, slot: u32) -> [f64; 3] {
        let position = match self.occupant(slot) {
            Occupant::Rifle { player } => self.world.bodies[player].motion.position,
            Occupant::Round { player, flight } => self.flight(player, flight).position,
            _ => self.world.bodies[slot as usize].motion.position,
        };
        position.map(f64::from)
    }

    fn shown_to(&self, player: usize) -> Vec<u32> {
        let team = self.team_of(player);
        team.flat_map(|mate| [mate, self.rifle_slot(mate)]).map(|slot| slot as u32).collect()
    }

    fn eye(&self, player: usize) -> Option<[f64; 3]> {
        Some(self.position(player as u32))
    }

    fn clock_node(&self, _slot: u32) -> NodeId {
        // Every type has the node that changes most under this id.
        Soldier::MOTION.id()
    }

    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool {
        let body = || &self.world.bodies[slot as usize];
        match self.occupant(slot) {
            Occupant::Avatar { player } => {
                SOLDIER_MOVER.is_right(client, object, body())
                    && self.has_secrets_right(client, object, player)
            }
            Occupant::Mover => self.mover(slot).is_right(client, object, body()),
            Occupant::Scenery => (client.read::<Object>(object))
                .is_some_and(|held| held.is_copy_of(&Object::from(*body()), &self.plan.schema)),
            Occupant::Rifle { player } => client.read(object) == Some(self.rifle(player)),
            Occupant::Round { player, flight } => {
                Round::is_flying(client, object, self.flight(player, flight))
            }
        }
    }
}
