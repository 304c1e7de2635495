//! A client's side: it runs the rules ahead of the server, and gathers what to draw.

use glam::{Vec2, vec2};
use syncgrove::{
    Client, ClientEvent, Error, Node, ObjectId, ObjectType, PlayerId, Rollback, Step, Tick, Time,
};

use crate::map::Map;
use crate::rules::{self, Action};
use crate::types::*;

/// A soldier as it is drawn.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    /// Its object.
    pub id: ObjectId,
    /// Its key on the scoreboard.
    pub player: PlayerId,
    /// 0 or 1.
    pub team: u8,
    /// Where to draw it.
    pub body: Body,
    /// `None` for an enemy.
    pub health: Option<u8>,
}

/// What is on screen.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The game's own object, which has the scoreboard and takes chat.
    pub arena: Option<ObjectId>,
    /// The player's own soldier.
    pub soldier: Option<ObjectId>,
    /// It decides the map.
    pub round: u16,
    /// That soldier's, as predicted.
    pub gear: Gear,
    /// Every soldier. The player's own is ahead of the server, and the others are behind it.
    pub figures: Vec<Figure>,
    /// Where the rockets are.
    pub rockets: Vec<Vec2>,
    /// Where the jeeps are.
    pub jeeps: Vec<Vec2>,
    /// What lies on the ground.
    pub pickups: Vec<(ObjectId, Pickup)>,
}

impl View {
    /// The player's own figure.
    pub fn me(&self) -> Option<&Figure> {
        self.figures.iter().find(|figure| Some(figure.id) == self.soldier)
    }

    /// The figures of the other team.
    pub fn enemies(&self) -> impl Iterator<Item = &Figure> {
        let team = self.me().map(|me| me.team);
        self.figures.iter().filter(move |figure| Some(figure.team) != team)
    }
}

/// What has happened in a frame, for its sounds and effects.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// The player has fired in this tick, and has hit this soldier as far as it can see.
    Shot(Tick, Option<ObjectId>),
    /// A soldier's shot has ended here.
    Tracer(ObjectId, Vec2),
    /// A rocket has gone off here.
    Blast(Vec2),
    /// A player has said this.
    Chat(PlayerId, String),
    /// The answer to a call of `Soldier::WATCH`, for [`KillCam::open`](crate::KillCam::open).
    KillCam(Vec<u8>),
    /// A prediction was wrong.
    Rollback(Rollback),
}

/// The game on a client.
#[derive(Default)]
pub struct Player {
    view: View,
    /// The jeep that is predicted along with the soldier.
    jeep: Option<ObjectId>,
    news: Vec<News>,
}

fn places<T>(
    client: &mut Client,
    of: ObjectType,
    node: Node<T>,
    now: Time,
) -> Vec<(ObjectId, Vec2)> {
    let mut poses = Vec::new();
    client.blend_all(of, node, now, &mut poses);
    let place = |[x, y, _]: [f64; 3]| vec2(x as f32, y as f32);
    poses.into_iter().map(|(object, pose)| (object, place(pose.position))).collect()
}

impl Player {
    /// What the last frame has to draw.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// Runs one frame, between the client's receiving and its transmit.
    pub fn frame(
        &mut self,
        client: &mut Client,
        now: Time,
        controls: Controls,
    ) -> Result<Vec<News>, Error> {
        // This comes first, as the controls answer to the frame that is still on screen.
        if let Some(soldier) = self.view.soldier {
            client.set_input(soldier, Soldier::CONTROLS, controls)?;
        }
        self.listen(client, now);
        self.news.extend(client.rollback().map(News::Rollback));
        while let Some(soldier) = self.view.soldier
            && let Some(step) = client.next_tick(now)
        {
            self.fly_rockets(client)?;
            self.step_soldier(client, soldier, step)?;
        }
        self.look(client, now);
        Ok(std::mem::take(&mut self.news))
    }

    /// Runs one frame of a client that only watches.
    pub fn watch(&mut self, client: &mut Client, now: Time) -> Vec<News> {
        self.listen(client, now);
        self.look(client, now);
        std::mem::take(&mut self.news)
    }

    fn listen(&mut self, client: &mut Client, now: Time) {
        while let Some(event) = client.poll_event_at(now) {
            self.handle(client, event);
        }
        self.view.round =
            self.view.arena.and_then(|own| client.get(own, Arena::ROUND)).unwrap_or(0);
    }

    fn handle(&mut self, client: &Client, event: ClientEvent) {
        let Self { view, news, .. } = self;
        match event {
            ClientEvent::Spawned { object, object_type, .. } => match object_type {
                ARENA => view.arena = Some(object),
                SOLDIER if client.is_owner(object) => view.soldier = Some(object),
                PICKUP => view.pickups.extend(client.read(object).map(|own| (object, own))),
                _ => {}
            },
            ClientEvent::Despawned { object, .. } => {
                view.pickups.retain(|&(own, _)| own != object);
                view.soldier.take_if(|own| *own == object);
            }
            ClientEvent::Message { bytes, .. } => news.push(News::KillCam(bytes)),
            ClientEvent::Call(call) => {
                let tracer = client.args(&call, Soldier::TRACER);
                news.extend(tracer.map(|Spot(end)| News::Tracer(call.object, end)));
                news.extend(client.args(&call, Arena::BLAST).map(|Spot(own)| News::Blast(own)));
                let line = client.args(&call, Arena::HEAR);
                news.extend(line.map(|(from, Line(text))| News::Chat(from, text)));
            }
            _ => {}
        }
    }

    fn fly_rockets(&self, client: &mut Client) -> Result<(), Error> {
        for rocket in Vec::from_iter(client.predicted_spawns().map(|spawn| spawn.object)) {
            let motion = client.predicted(rocket, Rocket::MOTION);
            match motion.and_then(|motion| rules::fly(Map::of(self.view.round), motion)) {
                Some(motion) => client.predict(rocket, Rocket::MOTION, motion)?,
                None => client.predict_despawn(rocket)?,
            }
        }
        Ok(())
    }

    fn step_soldier(&mut self, client: &mut Client, id: ObjectId, step: Step) -> Result<(), Error> {
        let (map, gone) = (Map::of(self.view.round), || Error::NoSuchObject(id));
        let controls = client.input(id, Soldier::CONTROLS).ok_or_else(gone)?;
        let mut body = client.predicted(id, Soldier::BODY).ok_or_else(gone)?;
        let mut gear = client.predicted(id, Soldier::GEAR).ok_or_else(gone)?;
        let action = rules::step((map, step.tick), (&mut body, &mut gear), controls);
        // One rollback can take the soldier from one jeep straight into another.
        if let Some(left) = self.jeep.filter(|&own| Some(own) != gear.jeep) {
            client.stop_predicting(left);
        }
        self.jeep = gear.jeep;
        if let Some(jeep) = gear.jeep.filter(|&jeep| client.contains(jeep)) {
            client.predict(jeep, Jeep::MOTION, body.motion)?;
        }
        client.predict(id, Soldier::BODY, body)?;
        client.predict(id, Soldier::GEAR, gear)?;
        match action {
            Some(Action::Launch(motion)) => {
                _ = client.predict_spawn(step.tick.0, Rocket { motion })?
            }
            // A replayed shot has been seen and heard.
            Some(Action::Shoot(aim)) if !step.is_replay => {
                let enemies = self.view.enemies().map(|enemy| (enemy.id, enemy.body));
                let (end, hit) = rules::trace(map, (body.motion.position, aim), enemies);
                self.news.extend([News::Shot(step.tick, hit), News::Tracer(id, end)]);
            }
            _ => {}
        }
        Ok(())
    }

    fn look(&mut self, client: &mut Client, now: Time) {
        let (view, soldiers) = (&mut self.view, places(client, SOLDIER, Soldier::BODY, now));
        view.figures = Vec::from_iter(soldiers.into_iter().filter_map(|(id, position)| {
            let mut body = client.blended_value(id, Soldier::BODY, now)?;
            // Unlike a value, a pose goes on when a state is late, and hides corrections.
            body.motion.position = position;
            let (player, team) = (client.get(id, Soldier::PLAYER)?, client.get(id, Soldier::TEAM)?);
            Some(Figure {
                id,
                player,
                team,
                body,
                health: client.blended_value(id, Soldier::HEALTH, now),
            })
        }));
        view.gear =
            view.soldier.and_then(|own| client.predicted(own, Soldier::GEAR)).unwrap_or_default();
        view.rockets =
            places(client, ROCKET, Rocket::MOTION, now).iter().map(|own| own.1).collect();
        view.jeeps = places(client, JEEP, Jeep::MOTION, now).iter().map(|own| own.1).collect();
    }
}
