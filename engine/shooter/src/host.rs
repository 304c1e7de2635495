//! The server's side: it runs the rules on each player's input, and decides what no client can know.

use std::collections::BTreeMap;

use glam::{Vec2, vec2};
use syncgrove::feed::Ring;
use syncgrove::{
    Config, Delivery, Error, GroupId, GroupKind, ObjectId, PlayerId, Recipients, Server,
    ServerEvent, SpawnOptions, Tick, Time, WorldId,
};

use crate::kill_cam;
use crate::map::Map;
use crate::rules::{self, Action, RADIUS, TICK_RATE};
use crate::types::*;

/// A soldier fights on for this long after a fatal hit. By then its player knows, so the server
/// refuses no shot that the player has seen fly.
const FALL_TICKS: u64 = 24;
const RESPAWN_TICKS: u64 = 120;
/// Nobody fights in the last ticks of a round.
const TRUCE_TICKS: u64 = 90;
const RESTOCK_TICKS: u64 = 600;
const BLAST_RADIUS: f32 = 3.0;
const PICKUPS: [(Vec2, Item); 4] = [
    (vec2(0.0, 0.0), Item::Launcher(4)),
    (vec2(0.0, 17.0), Item::Launcher(4)),
    (vec2(12.0, -16.0), Item::Medkit),
    (vec2(-12.0, 16.0), Item::Medkit),
];
const JEEPS: [Vec2; 2] = [vec2(-25.0, 0.0), vec2(25.0, 0.0)];

/// What the server has decided in a tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    /// A soldier's shot has hit another, or nobody.
    Shot(ObjectId, Option<ObjectId>),
    /// It has changed a soldier in a way that its player could not predict.
    Surprise(ObjectId),
}

/// The game on the server.
pub struct Host {
    arena: ObjectId,
    teams: [GroupId; 2],
    soldiers: BTreeMap<PlayerId, ObjectId>,
    /// Each with the soldier who fired it.
    rockets: Vec<(ObjectId, Soldier)>,
    jeeps: [ObjectId; 2],
    pickups: [Option<ObjectId>; 4],
    round_ticks: u64,
    map: Map,
    rulings: Vec<Ruling>,
    /// The last seconds, and the killer of each fallen soldier who has yet to ask for them.
    ring: Ring,
    killers: BTreeMap<ObjectId, PlayerId>,
}

fn read(server: &Server, soldier: ObjectId) -> Result<Soldier, Error> {
    server.read(soldier).ok_or(Error::NoSuchObject(soldier))
}

fn at(position: Vec2) -> Motion {
    Motion { position, velocity: Vec2::ZERO }
}

/// Leaves the soldier's jeep, if it has one, standing for anybody to take.
fn park(server: &mut Server, driver: &Soldier) -> Result<(), Error> {
    let Some(jeep) = driver.gear.jeep else { return Ok(()) };
    server.set(jeep, Jeep::MOTION, at(driver.body.motion.position))?;
    server.set_owner(jeep, None)
}

/// A new life at the team's edge of the map.
fn fresh(player: PlayerId, team: u8, place: u64) -> Soldier {
    let position = vec2([-30.0, 30.0][usize::from(team)], (place * 7 % 33) as f32 - 16.0);
    let body = Body { motion: at(position), ..Body::default() };
    let gear = Gear { items: vec![Item::Rifle], ..Gear::default() };
    Soldier { player, team, body, gear, health: 100 }
}

impl Host {
    /// The settings of the server.
    pub fn config() -> Config {
        Config::default().tick_rate(TICK_RATE).max_players(MAX_PLAYERS as usize)
    }

    /// Starts a game that changes its map after every `round_ticks`.
    pub fn new(server: &mut Server, round_ticks: u64) -> Result<Self, Error> {
        let mut team = || server.create_group(GroupKind::Anywhere);
        let teams = [team()?, team()?];
        let [first, second] = JEEPS.map(|position| server.spawn(Jeep { motion: at(position) }));
        Ok(Self {
            arena: server.spawn(Arena::default())?,
            teams,
            soldiers: BTreeMap::new(),
            rockets: Vec::new(),
            jeeps: [first?, second?],
            pickups: [None; _],
            round_ticks: round_ticks.max(1),
            map: Map::of(0),
            rulings: Vec::new(),
            ring: Ring::new(server, kill_cam::SPAN),
            killers: BTreeMap::new(),
        })
    }

    /// Gives a player a soldier in the smaller team.
    pub fn join(&mut self, server: &mut Server, player: PlayerId, name: &str) -> Result<(), Error> {
        let teams = self.soldiers.values().filter_map(|&own| server.get(own, Soldier::TEAM));
        let team = u8::from(2 * teams.map(usize::from).sum::<usize>() < self.soldiers.len());
        let soldier = fresh(player, team, self.soldiers.len() as u64);
        let soldier = server.spawn_with(soldier, SpawnOptions::default().owner(player))?;
        self.soldiers.insert(player, soldier);
        server.join_group(self.teams[usize::from(team)], player)?;
        server.set_audience(soldier, Some(self.teams[usize::from(team)]))?;
        let name = name[..name.floor_char_boundary(NAME_BYTES as usize)].to_owned();
        server.insert_entry(self.arena, Arena::SCORES, player, Score { name, ..Score::default() })
    }

    /// Passes chat on, sends kill-cams, and sees players off.
    pub fn handle(&mut self, server: &mut Server, event: &ServerEvent) -> Result<(), Error> {
        match *event {
            ServerEvent::Call { player, ref call }
                if server.args(call, Soldier::WATCH).is_some() =>
            {
                // A clip shows what the player could not see, so it gets one for a fall, while it is down.
                if let Some(killer) = self.killers.remove(&call.object) {
                    // One whose queue is full goes without.
                    _ = server.send(
                        player,
                        &kill_cam::clip(&self.ring, killer),
                        Delivery::RELIABLE,
                    );
                }
                Ok(())
            }
            ServerEvent::Call { player, ref call } => match server.args(call, Arena::SAY) {
                Some(line) => server.call(self.arena, Arena::HEAR, (player, line), Recipients::All),
                None => Ok(()),
            },
            ServerEvent::Disconnected { player, .. } => {
                server.remove_entry(self.arena, Arena::SCORES, player)?;
                let Some(soldier) = self.soldiers.remove(&player) else { return Ok(()) };
                self.killers.remove(&soldier);
                park(server, &read(server, soldier)?)?;
                server.despawn(soldier)
            }
            _ => Ok(()),
        }
    }

    /// Runs one tick. Call it between the server's ingest and its tick.
    pub fn step(&mut self, server: &mut Server) -> Result<Vec<Ruling>, Error> {
        // If the server has ticked without the game, the ring starts again by itself.
        _ = self.ring.record(server);
        self.fly_rockets(server)?;
        for soldier in Vec::from_iter(self.soldiers.values().copied()) {
            self.step_soldier(server, soldier)?;
            self.pick_up(server, soldier)?;
            let (fall, left) = (read(server, soldier)?.gear.falls_at, self.ticks_left(server));
            let is_due =
                fall.is_some_and(|fall| server.current_tick().since(fall) == RESPAWN_TICKS);
            if left == TRUCE_TICKS {
                self.fell(server, soldier)?;
            } else if is_due && left > TRUCE_TICKS {
                self.respawn(server, soldier)?;
            }
        }
        let tick = server.current_tick().0;
        for (pickup, (spot, item)) in self.pickups.iter_mut().zip(PICKUPS) {
            if pickup.is_none() && tick % RESTOCK_TICKS == 1 {
                *pickup = Some(server.spawn(Pickup { spot: Spot(spot), item })?);
            }
        }
        if tick.is_multiple_of(self.round_ticks) {
            self.change_map(server, (tick / self.round_ticks) as u16)?;
        }
        Ok(std::mem::take(&mut self.rulings))
    }

    fn step_soldier(&mut self, server: &mut Server, id: ObjectId) -> Result<(), Error> {
        let (mut own, tick) = (read(server, id)?, server.current_tick());
        let input = server.input(id, Soldier::CONTROLS).ok_or(Error::NoSuchObject(id))?;
        let action = rules::step((self.map, tick), (&mut own.body, &mut own.gear), input.value);
        server.set(id, Soldier::BODY, own.body)?;
        server.set(id, Soldier::GEAR, own.gear.clone())?;
        if let Some(jeep) = own.gear.jeep {
            server.set(jeep, Jeep::MOTION, own.body.motion)?;
        }
        match action {
            Some(Action::Shoot(aim)) => self.shoot(server, (id, &own), aim, input.seen),
            Some(Action::Launch(motion)) => {
                // Both ends know the tick of the shot, so it serves as the key.
                let options = SpawnOptions::default().predicted(own.player, tick.0);
                server.spawn_with(Rocket { motion }, options).map(|id| self.rockets.push((id, own)))
            }
            Some(Action::Heal) if own.health > 0 => server.set(id, Soldier::HEALTH, 100),
            Some(Action::Board) => self.board(server, id, own),
            _ => Ok(()),
        }
    }

    /// Judges a shot by where the shooter saw its enemies.
    fn shoot(
        &mut self,
        server: &mut Server,
        (id, own): (ObjectId, &Soldier),
        aim: Vec2,
        seen: Time,
    ) -> Result<(), Error> {
        let (from, mut near) = (own.body.motion.position, Vec::new());
        let middle = from + aim * self.map.reach(from, aim) / 2.0;
        let radius = (middle.distance(from) + 2.0 * RADIUS).into();
        let centre = [middle.x.into(), middle.y.into(), 0.0];
        server.rewound_near(Soldier::BODY, seen, WorldId::default(), centre, radius, &mut near)?;
        near.retain(|&(other, _)| server.get(other, Soldier::TEAM) == Some(1 - own.team));
        let (end, hit) = rules::trace(self.map, (from, aim), near.into_iter());
        self.rulings.push(Ruling::Shot(id, hit));
        server.call(id, Soldier::TRACER, Spot(end), Recipients::AllExcept(own.player))?;
        hit.map_or(Ok(()), |target| self.hurt(server, target, 12, own.player))
    }

    fn fly_rockets(&mut self, server: &mut Server) -> Result<(), Error> {
        for (rocket, shooter) in std::mem::take(&mut self.rockets) {
            let motion = server.get(rocket, Rocket::MOTION).ok_or(Error::NoSuchObject(rocket))?;
            let enemies_within = |radius| {
                Vec::from_iter(self.soldiers.values().copied().filter(|&id| {
                    read(server, id).is_ok_and(|Soldier { team, body, .. }| {
                        let is_near = body.motion.position.distance(motion.position) < radius;
                        is_near && team != shooter.team && !body.is_down
                    })
                }))
            };
            let next = rules::fly(self.map, motion).filter(|_| enemies_within(1.0).is_empty());
            if let Some(next) = next {
                server.set(rocket, Rocket::MOTION, next)?;
                self.rockets.push((rocket, shooter));
                continue;
            }
            for target in enemies_within(BLAST_RADIUS) {
                self.hurt(server, target, 60, shooter.player)?;
            }
            server.call(self.arena, Arena::BLAST, Spot(motion.position), Recipients::All)?;
            server.despawn(rocket)?;
        }
        Ok(())
    }

    fn hurt(
        &mut self,
        server: &mut Server,
        id: ObjectId,
        damage: u8,
        by: PlayerId,
    ) -> Result<(), Error> {
        let own = read(server, id)?;
        if (1..=damage).contains(&own.health) {
            self.fell(server, id)?;
            self.killers.insert(id, by);
            self.score(server, by, |score| score.kills = score.kills.saturating_add(1))?;
            self.score(server, own.player, |score| score.deaths = score.deaths.saturating_add(1))?;
        }
        server.set(id, Soldier::HEALTH, own.health.saturating_sub(damage))
    }

    fn fell(&mut self, server: &mut Server, id: ObjectId) -> Result<(), Error> {
        let gear = read(server, id)?.gear;
        let falls_at = gear.falls_at.or(Some(Tick(server.current_tick().0 + FALL_TICKS)));
        self.set_gear(server, id, Gear { falls_at, ..gear })
    }

    fn ticks_left(&self, server: &Server) -> u64 {
        self.round_ticks - server.current_tick().0 % self.round_ticks
    }

    fn score(&self, server: &mut Server, of: PlayerId, edit: fn(&mut Score)) -> Result<(), Error> {
        let Some(mut score) = server.entry(self.arena, Arena::SCORES, of) else { return Ok(()) };
        edit(&mut score);
        server.insert_entry(self.arena, Arena::SCORES, of, score)
    }

    fn set_gear(&mut self, server: &mut Server, id: ObjectId, gear: Gear) -> Result<(), Error> {
        self.rulings.push(Ruling::Surprise(id));
        server.set(id, Soldier::GEAR, gear)
    }

    /// Two players may want the same jeep, so no client predicts who gets it.
    fn board(&mut self, server: &mut Server, id: ObjectId, own: Soldier) -> Result<(), Error> {
        if own.gear.jeep.is_some() {
            park(server, &own)?;
            return self.set_gear(server, id, Gear { jeep: None, ..own.gear });
        }
        let position = own.body.motion.position;
        let is_near = |jeep| {
            server.get(jeep, Jeep::MOTION).is_some_and(|own| own.position.distance(position) < 2.5)
        };
        let mut free = self.jeeps.into_iter().filter(|&jeep| server.owner(jeep).is_none());
        let Some(jeep) = free.find(|&jeep| is_near(jeep)) else { return Ok(()) };
        server.set_owner(jeep, Some(own.player))?;
        self.set_gear(server, id, Gear { jeep: Some(jeep), ..own.gear })
    }

    fn pick_up(&mut self, server: &mut Server, id: ObjectId) -> Result<(), Error> {
        let Soldier { body, mut gear, .. } = read(server, id)?;
        let near = PICKUPS.iter().position(|own| own.0.distance(body.motion.position) < 1.5);
        if let Some(at) = near.filter(|_| gear.items.len() < POCKETS as usize)
            && let Some(pickup) = self.pickups[at].take()
        {
            gear.items.push(PICKUPS[at].1);
            self.set_gear(server, id, gear)?;
            server.despawn(pickup)?;
        }
        Ok(())
    }

    fn respawn(&mut self, server: &mut Server, id: ObjectId) -> Result<(), Error> {
        let old = read(server, id)?;
        self.killers.remove(&id);
        park(server, &old)?;
        let new = fresh(old.player, old.team, server.current_tick().0 + id.to_bits().get() % 33);
        server.teleport(id, Soldier::BODY, new.body)?;
        server.set(id, Soldier::HEALTH, new.health)?;
        self.set_gear(server, id, new.gear)
    }

    fn change_map(&mut self, server: &mut Server, round: u16) -> Result<(), Error> {
        self.map = Map::of(round);
        server.set(self.arena, Arena::ROUND, round)?;
        for (player, soldier) in self.soldiers.clone() {
            self.respawn(server, soldier)?;
            self.score(server, player, |score| (score.kills, score.deaths) = (0, 0))?;
        }
        for (jeep, position) in self.jeeps.into_iter().zip(JEEPS) {
            server.teleport(jeep, Jeep::MOTION, at(position))?;
        }
        self.rockets.drain(..).try_for_each(|(rocket, _)| server.despawn(rocket))
    }
}
