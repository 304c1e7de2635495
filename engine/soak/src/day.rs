//! A small game that goes on for hours, to show that neither end's heap grows with its age.

use std::time::Duration;

use anyhow::{Result, ensure};
use syncgrove::sim::{LinkConfig, Rig, Rng, Seat};
use syncgrove::{
    Client, ClientEvent, Config, Delivery, GroupId, GroupKind, Inbox, ObjectId, Outbox, Recipients,
    Relevance, Schema, Server, ServerEvent, SpawnOptions, Threads, Viewpoint, Visibility,
};

use crate::Situations;
use crate::dice::Dice;
use crate::wagon::{Axle, Motion, Order, WAGON, Wagon};

const TICKS_PER_SECOND: usize = 30;
const WAGONS: usize = 24;
/// Buffers keep the size of their busiest moment. A rush at the start makes that the same one for
/// games of any length, so that what grows after it grows with age.
const RUSH_SECONDS: u64 = 20;
const RUSH_LOAD: usize = 4;
/// It also spreads over more cells than the game ever uses at once.
const RUSH_REACH: f64 = 2.5 * REACH;
/// The first of the players stay for the whole game, and the others come and go.
const PLAYERS: usize = 4;
const STAYERS: usize = 2;
const RECONNECT_SECONDS: u64 = 20;
/// The game drifts, so that it keeps coming to cells that it has never used.
const DRIFT_METRES_PER_TICK: f64 = 0.1;
const REACH: f64 = 60.0;
/// Long enough for the last silent player to time out.
const REST_TICKS: usize = 15 * TICKS_PER_SECOND;

/// What is left of a long game, for the caller to weigh.
#[derive(Debug)]
pub struct Ends {
    /// The server.
    pub server: Server,
    /// What its last tick sent.
    pub outbox: Outbox,
    /// Those of the players who were there from the start.
    pub inboxes: Vec<Inbox>,
    /// Those of the players who were there from the start.
    pub clients: Vec<Client>,
}

struct Day<'a> {
    rig: Rig,
    dice: Dice,
    wagons: Vec<ObjectId>,
    group: GroupId,
    centre: [f64; 3],
    reach: f64,
    situations: &'a mut Situations,
}

/// Plays for `length`, and requires the replicas to converge. A longer game begins as a shorter one
/// does, and ends on the same objects. `progress` is called for each second.
pub fn play_long_game(
    length: Duration,
    situations: &mut Situations,
    mut progress: impl FnMut(),
) -> Result<Ends> {
    let mut day = Day::new(situations)?;
    for second in 1..=length.as_secs() {
        let load;
        (load, day.reach) =
            if second <= RUSH_SECONDS { (RUSH_LOAD, RUSH_REACH) } else { (1, REACH) };
        (0..TICKS_PER_SECOND).try_for_each(|_| day.play(load))?;
        if second.is_multiple_of(RECONNECT_SECONDS) {
            day.reconnect()?;
        }
        progress();
    }
    day.rest()?;
    let Rig { server, outbox, seats, .. } = day.rig;
    let (clients, inboxes) =
        seats.into_iter().take(STAYERS).map(|seat| (seat.client, seat.inbox)).unzip();
    Ok(Ends { server, outbox, inboxes, clients })
}

fn lossy() -> LinkConfig {
    let millis = Duration::from_millis;
    LinkConfig::default().delay(millis(40)).jitter(millis(40)).loss(0.05).duplication(0.01)
}

impl<'a> Day<'a> {
    fn new(situations: &'a mut Situations) -> Result<Self> {
        let mut config = Config::default();
        (config.threads, config.relevance) = (Threads::Inline, Relevance::Near);
        (config.tick_rate, config.checksums_per_tick) = (TICKS_PER_SECOND as f32, 1);
        let schema = Schema::builder().register::<Wagon>(WAGON.0).build()?;
        let (mut rig, mut dice) = (Rig::new(schema, config, 1)?, Dice(Rng::new(1)));
        let template = Wagon::random(Motion::near([0.0; 3], REACH, &mut dice), &mut dice, &[]);
        rig.server.define_archetype("kinds/hay", template)?;
        (0..PLAYERS).try_for_each(|_| rig.join(lossy()).map(drop))?;
        let group = rig.server.create_group(GroupKind::Anywhere)?;
        Ok(Self {
            rig,
            dice,
            wagons: Vec::new(),
            group,
            centre: [0.0; 3],
            reach: REACH,
            situations,
        })
    }

    fn play(&mut self, load: usize) -> Result<()> {
        self.centre[0] += DRIFT_METRES_PER_TICK;
        self.wagons.retain(|&wagon| self.rig.server.contains(wagon));
        while self.wagons.len() < load * WAGONS {
            self.spawn();
        }
        for _ in 0..4 * load {
            let wagon = self.dice.of(&self.wagons);
            let motion = self.rig.server.get(wagon, Wagon::MOTION).map(|own| self.moved(own));
            // A player may have the authority.
            _ = motion.map(|motion| self.rig.server.set(wagon, Wagon::MOTION, motion));
        }
        (0..load).for_each(|_| self.act());
        self.step()
    }

    fn moved(&mut self, motion: Motion) -> Motion {
        Motion::near(motion.position.map(f64::from), 2.0, &mut self.dice)
    }

    fn spawn(&mut self) {
        let (dice, plain) = (&mut self.dice, SpawnOptions::default());
        let name = dice.of(&["door", "lamp", "gate"]);
        let options = match (dice.below(8), dice.pick(&self.wagons)) {
            (0, _) => plain.archetype("kinds/hay"),
            (1, _) => plain.placed("maps/farm", name).resources(&["art/wheel"]),
            (2, Some(parent)) => plain.parent(parent),
            (3, _) => plain.relevance(Relevance::Listed),
            _ => plain,
        };
        let wagon = Wagon::random(Motion::near(self.centre, self.reach, dice), dice, &self.wagons);
        // The name may be taken, or the parent too deep.
        self.wagons.extend(self.rig.server.spawn_with(wagon, options));
    }

    /// One operation. Many are refused, as the player lacks the object or the right.
    fn act(&mut self) {
        let (wagon, target) = (self.dice.of(&self.wagons), self.dice.pick(&self.wagons));
        let (dice, Rig { server, seats, now, .. }) = (&mut self.dice, &mut self.rig);
        let Seat { player, client, .. } = &mut seats[dice.below(PLAYERS)];
        let (player, order) = (*player, Order { serial: 0, target });
        let delivery = dice.of(&[Delivery::RELIABLE, Delivery::UNRELIABLE]);
        _ = match dice.below(24) {
            0 => server.despawn(wagon),
            1 => {
                server.call(wagon, Wagon::CREAK, order, Recipients::All).and(server.despawn(wagon))
            }
            2 => server.call(wagon, dice.of(&[Wagon::CREAK, Wagon::SPARK]), order, Recipients::All),
            3 => client.call(wagon, dice.of(&[Wagon::STEER, Wagon::PUSH, Wagon::NUDGE]), order),
            4 => server.send(player, &dice.bytes(2500), delivery),
            5 => client.send(&dice.bytes(2500), delivery),
            6 => server.push(wagon, Wagon::CARGO, 1).map(drop),
            7 => server.insert(wagon, Wagon::RIDERS, dice.0.below(4), target),
            8 => server.remove(wagon, Wagon::RIDERS, dice.0.below(4)),
            9 => server.set(wagon, Wagon::PAINT, dice.bytes(1500)),
            10 => server.set(wagon, Wagon::TOWS, target),
            11 => server.set_owner(wagon, dice.one_in(2).then_some(player)),
            12 => server.add_to_group(self.group, wagon),
            13 => server.join_group(self.group, player),
            14 if dice.one_in(8) => (server.remove_group(self.group))
                .and_then(|()| server.create_group(GroupKind::Anywhere))
                .map(|group| self.group = group),
            14 => server.set_visibility(
                player,
                wagon,
                dice.of(&[Visibility::Hidden, Visibility::Shown]),
            ),
            15 | 16 => server.grant_authority(wagon, player),
            17 => client.request_authority(wagon),
            18 => client.release_authority(wagon),
            19 if dice.one_in(8) => return client.resource_unloaded("art/wheel"),
            19 => return client.blend_all(WAGON, Wagon::MOTION, *now, &mut Vec::new()),
            20 | 21 => {
                self.wagons.iter().try_for_each(|&wagon| match client.has_authority(wagon) {
                    true => {
                        client.set(wagon, Wagon::MOTION, Motion::near(self.centre, REACH, dice))
                    }
                    false => Ok(()),
                })
            }
            _ => {
                let eye = self.centre.map(|axis| axis + dice.around(REACH / 4.0));
                server.set_viewpoints(player, &[Viewpoint::new(eye, self.reach)])
            }
        };
    }

    /// The longest-staying of those who come and go says goodbye, is sent away or falls silent.
    fn reconnect(&mut self) -> Result<()> {
        match self.dice.below(3) {
            0 => self.rig.seats[STAYERS].client.disconnect("bye"),
            1 => self.rig.server.disconnect(self.rig.seats[STAYERS].player, "bye")?,
            _ => self.rig.seats[STAYERS].is_stalled = true,
        }
        (0..5).try_for_each(|_| self.step())?;
        self.rig.seats.remove(STAYERS);
        self.rig.join(lossy())?;
        self.situations.count("reconnect", true);
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        self.rig.step();
        for Seat { client, events, .. } in &mut self.rig.seats {
            for event in events.drain(..) {
                self.situations.see_client(&event);
                if let ClientEvent::ResourceNeeded { path } = event {
                    client.resource_ready(&path);
                }
            }
        }
        for event in self.rig.events.drain(..) {
            self.situations.see_server(&event);
            ensure!(!matches!(event, ServerEvent::Mismatch { .. }), "{event:?}");
            if let ServerEvent::AuthorityRequested { player, object } = event {
                _ = self.rig.server.grant_authority(object, player);
            }
        }
        Ok(())
    }

    /// Puts the same wagons before every player, so that games of any length end alike.
    fn rest(&mut self) -> Result<()> {
        let (server, dice) = (&mut self.rig.server, &mut Dice(Rng::new(0)));
        self.wagons.drain(..).for_each(|wagon| _ = server.despawn(wagon));
        for _ in 0..WAGONS {
            let wagon = Wagon::random(Motion::near(self.centre, REACH, dice), dice, &self.wagons);
            let options = SpawnOptions::default().relevance(Relevance::Always);
            // What a player does not get, it reads as the default.
            let wagon = Wagon { gold: 0, rear: Axle::default(), ..wagon };
            self.wagons.push(server.spawn_with(wagon, options)?);
        }
        (0..REST_TICKS).try_for_each(|_| self.step())?;
        for Seat { player, client, .. } in &self.rig.seats {
            let is_equal =
                |&wagon: &ObjectId| client.read::<Wagon>(wagon) == self.rig.server.read(wagon);
            ensure!(
                client.objects().count() == WAGONS && self.wagons.iter().all(is_equal),
                "the replica of {player} differs from the server; its session: {:?}",
                client.disconnect_reason()
            );
        }
        Ok(())
    }
}
