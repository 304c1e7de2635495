//! One seed's game: what it knows, and how it picks things to act on, stale ones among them.

use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::hash::DefaultHasher;
use std::time::Duration;

use syncgrove::sim::{Checker, MirrorCheck, Rig, Rng};
use syncgrove::{
    Error, FieldDef, GroupId, ObjectId, ObjectType, PlayerId, Role, Schema, Threads, TypeDef, Value,
};

use crate::dice::Dice;
use crate::messages::Ledger;
use crate::prediction::Prediction;
use crate::situations::Situations;
use crate::traffic::Traffic;
use crate::{schemas, settings};

/// What went wrong.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

pub const LEVELS: [&str; 2] = ["maps/north", "maps/south"];
pub const RESOURCES: [&str; 3] = ["art/a", "art/deep/b", "sound"];
/// Objects and viewpoints stay about this near to the origin, in metres.
pub const REACH: f64 = 60.0;
/// In one seed of this many, the world never stands still.
const RESTLESS_PERIOD: u64 = 7;

pub struct Thing {
    pub object_type: ObjectType,
    position: [f64; 3],
    velocity: [f64; 3],
}

/// What goes with each seat of the rig.
#[derive(Default)]
pub struct Player {
    pub down: Ledger,
    pub up: Ledger,
    /// The resources that its client has asked for.
    pub wanted: Vec<String>,
    pub viewpoint: [f64; 3],
    /// The step at which its stall or blackout ends.
    pub recovers: Option<u64>,
    /// Its delay changes a few times a second.
    pub has_wandering_delay: bool,
    /// Its links or budget have been bad enough for its session to end.
    pub has_suffered: bool,
}

pub struct Game<'a> {
    pub dice: Dice,
    pub schema: Schema,
    pub rig: Rig,
    pub checker: Checker,
    pub things: BTreeMap<ObjectId, Thing>,
    /// Every object that there has been, and those that existed when the step began.
    pub objects: Vec<ObjectId>,
    pub living: Vec<ObjectId>,
    pub unfinished: Vec<ObjectId>,
    /// Each with whether it is removed.
    pub groups: Vec<(GroupId, bool)>,
    pub archetypes: Vec<(ObjectType, String)>,
    pub players: Vec<Player>,
    /// The seed bounds every wait, and its world has traffic until it heals.
    pub is_restless: bool,
    pub traffic: Option<Traffic>,
    pub prediction: Option<Prediction>,
    /// How late the present frame is, if the game gives the simulation's time apart.
    pub lateness: Duration,
    pub steps: u64,
    pub serial: u32,
    /// Of all that the server has sent.
    pub digest: DefaultHasher,
    pub situations: &'a mut Situations,
    trace: Option<&'a mut Vec<String>>,
    /// An id that was picked for the present operation is stale.
    has_stale: bool,
}

/// One seed in this many has a feed, and a mirror that is compared in every tick.
const MIRROR_PERIOD: u64 = 4;

impl<'a> Game<'a> {
    pub fn new(
        seed: u64,
        threads: Threads,
        situations: &'a mut Situations,
        trace: Option<&'a mut Vec<String>>,
    ) -> Result<Self, Error> {
        let mut dice = Dice(Rng::new(seed));
        let is_restless = seed % RESTLESS_PERIOD == RESTLESS_PERIOD - 1;
        let mut prediction = Prediction::new(seed);
        let schema = schemas::random(&mut dice, is_restless, prediction.as_mut());
        let mut config = settings::server(&mut dice, is_restless);
        config.threads = threads;
        let mut rig = Rig::new(schema.clone(), config.clone(), seed)?;
        rig.now = settings::start(&mut dice);
        rig.simulated = dice.one_in(4).then(|| settings::start(&mut dice));
        if seed % MIRROR_PERIOD == 1 {
            rig.mirror =
                Some(MirrorCheck::new(&mut rig.server).expect("a server's header is valid"));
        }
        situations.count("mirror compared", rig.mirror.is_some());
        situations.count("simulation with a time of its own", rig.simulated.is_some());
        situations.count("tick rate of 128 Hz", config.tick_rate == 128.0);
        let mut game = Self {
            checker: Checker::new(&rig),
            dice,
            schema: schema.clone(),
            rig,
            things: BTreeMap::new(),
            objects: Vec::new(),
            living: Vec::new(),
            unfinished: Vec::new(),
            groups: Vec::new(),
            archetypes: Vec::new(),
            players: Vec::new(),
            is_restless,
            traffic: None,
            prediction,
            lateness: Duration::ZERO,
            steps: 0,
            serial: 0,
            digest: DefaultHasher::new(),
            situations,
            trace,
            has_stale: false,
        };
        game.log(format_args!("{config:?}"));
        schema.types().iter().for_each(|def| game.log(format_args!("{def:?}")));
        Ok(game)
    }

    pub fn log(&mut self, line: Arguments) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{}: {line}", self.rig.server.current_tick()));
        }
    }

    /// Logs an operation and says whether it succeeded. With a stale id it must not; without one
    /// it must not be refused as stale.
    pub fn judge<T: std::fmt::Debug>(
        &mut self,
        what: Arguments,
        result: &Result<T, Error>,
    ) -> Result<bool, String> {
        self.log(format_args!("{what} -> {result:?}"));
        let has_stale = std::mem::take(&mut self.has_stale);
        self.situations.count("stale id refused", has_stale);
        self.situations.count("queue full", matches!(result, Err(Error::QueueFull)));
        match result {
            Ok(_) if has_stale => Err(format!("{what} succeeded with a stale id")),
            Err(Error::NoSuchObject(_) | Error::NoSuchPlayer(_) | Error::NoSuchGroup(_))
                if !has_stale =>
            {
                Err(format!("{what} gave {result:?} with no stale id"))
            }
            _ => Ok(result.is_ok()),
        }
    }

    /// Forgets the picks of an operation that was not made.
    pub fn begin_operation(&mut self) {
        self.has_stale = false;
    }

    /// Mostly one of a few living objects, so that operations meet.
    pub fn object(&mut self) -> Option<ObjectId> {
        let recent = &self.living[self.living.len().saturating_sub(3)..];
        let among = match self.dice.below(20) {
            0 => &self.objects,
            1..8 => recent,
            _ => &self.living,
        };
        self.dice.pick(among).map(|object| self.using(object))
    }

    pub fn using(&mut self, object: ObjectId) -> ObjectId {
        self.has_stale |= !self.rig.server.contains(object);
        object
    }

    pub fn is_connected(&self, seat: usize) -> bool {
        self.rig.server.bandwidth(self.rig.seats[seat].player).is_some()
    }

    /// Mostly that of a connected player.
    pub fn seat(&mut self) -> usize {
        let (count, tries) = (self.rig.seats.len(), self.dice.of(&[1, 8, 8]));
        let mut seat = self.dice.below(count);
        for _ in 1..tries {
            seat = if self.is_connected(seat) { seat } else { self.dice.below(count) };
        }
        seat
    }

    pub fn player_at(&mut self, seat: usize) -> PlayerId {
        self.has_stale |= !self.is_connected(seat);
        self.rig.seats[seat].player
    }

    pub fn player(&mut self) -> PlayerId {
        let seat = self.seat();
        self.player_at(seat)
    }

    pub fn group(&mut self) -> Option<GroupId> {
        let (group, is_removed) =
            self.dice.pick(&self.groups[self.groups.len().saturating_sub(3)..])?;
        self.has_stale |= is_removed;
        Some(group)
    }

    pub fn add_thing(&mut self, object: ObjectId, object_type: ObjectType) {
        let position = [(); 3].map(|()| self.dice.around(REACH));
        self.things.insert(object, Thing { object_type, position, velocity: [0.0; 3] });
        self.objects.push(object);
        self.living.push(object);
    }

    /// `None` for traffic, which other operations leave alone.
    pub fn type_of<'s>(&self, schema: &'s Schema, object: ObjectId) -> Option<&'s TypeDef> {
        let thing = self.things.get(&object)?;
        schema.types().iter().find(|def| def.id == thing.object_type)
    }

    /// New values for the fields. A position mostly follows its velocity, as deltas expect.
    pub fn values(&mut self, object: ObjectId, fields: &[FieldDef]) -> Vec<Value> {
        let (dice, seconds) =
            (&mut self.dice, f64::from(self.rig.server.config().tick_rate).recip());
        let thing = self.things.get_mut(&object).expect("every object has a thing");
        let is_selector = |field: &FieldDef| {
            fields.iter().filter_map(|own| own.when.as_ref()).any(|when| when.field() == field.name)
        };
        let value = |field: &FieldDef| match (field.role, dice.value(&field.kind, &self.objects)) {
            _ if field.optional && dice.one_in(3) => Value::None,
            (Some(Role::Position), Value::Vector(any)) if !dice.one_in(100) => {
                match dice.below(20) {
                    0 => thing.position = [(); 3].map(|()| dice.around(REACH)),
                    1..4 => thing.velocity = [(); 3].map(|()| dice.around(REACH)),
                    _ => {}
                }
                for (position, velocity) in thing.position.iter_mut().zip(thing.velocity) {
                    *position += velocity * seconds;
                }
                Value::Vector(thing.position[..any.len()].to_vec())
            }
            (Some(Role::Velocity), Value::Vector(any)) if !dice.one_in(100) => {
                Value::Vector(thing.velocity[..any.len()].to_vec())
            }
            // A selector's value is not clamped.
            (_, Value::Int(any)) if is_selector(field) => any.min(2).into(),
            (_, any) => any,
        };
        fields.iter().map(value).collect()
    }

    /// Arguments that no other call has.
    pub fn args(&mut self, object: ObjectId, fields: &[FieldDef]) -> Vec<Value> {
        self.serial += 1;
        let mut args = self.values(object, fields);
        args[0] = self.serial.into();
        args
    }
}
