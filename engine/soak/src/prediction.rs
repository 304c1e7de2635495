//! Players who steer and predict, in the midst of all else that a seed does.

use std::collections::BTreeSet;
use std::iter::successors;

use syncgrove::sim::Rng;
use syncgrove::{
    CallDef, Caller, Content, Error, FieldDef, FieldKind, Input, Node, ObjectId, Schema, Time,
    TypeDef, Value,
};

use crate::dice::Dice;
use crate::game::{Game, Outcome};
use crate::schemas::{self, leaves};

/// One seed in this many has inputs and rewinds.
const PERIOD: u64 = 3;
const INPUT: u16 = 9;
/// Few, so that the server's spawns meet those of the players.
const KEYS: u64 = 8;

pub struct Prediction {
    /// Its own, so that a seed's other choices do not depend on it.
    dice: Dice,
    /// Each seat and object that may be predicted.
    predicted: BTreeSet<(usize, ObjectId)>,
}

impl Prediction {
    pub fn new(seed: u64) -> Option<Self> {
        let dice = Dice(Rng::new(!seed));
        seed.is_multiple_of(PERIOD).then(|| Self { dice, predicted: BTreeSet::new() })
    }

    /// Gives the type an input, and some of its nodes a past.
    pub fn equip(&mut self, def: &mut TypeDef) {
        let dice = &mut self.dice;
        let mut args = schemas::fields(dice);
        args.push(FieldDef::new("fire", FieldKind::Int { min: 0, max: 1000 }).one_off());
        let mut attempt = |edit: &dyn Fn(&mut TypeDef)| {
            let mut edited = def.clone();
            edit(&mut edited);
            if schemas::build([edited.clone()]).is_some() {
                *def = edited;
            }
        };
        attempt(&|def| def.calls.push(CallDef::input(INPUT, "keys", args.clone())));
        for at in (0..6).filter(|_| dice.one_in(2)) {
            attempt(&|def| def.nodes.iter_mut().skip(at).take(1).for_each(|own| own.rewind = true));
        }
    }

    /// For a spawn of the server's.
    pub fn key(&mut self) -> Option<u64> {
        self.dice.one_in(2).then(|| self.dice.0.below(KEYS))
    }

    fn values(&mut self, fields: &[FieldDef], objects: &[ObjectId]) -> Vec<Value> {
        let value = |field: &FieldDef| match self.dice.value(&field.kind, objects) {
            _ if field.one_off && !self.dice.one_in(4) => Value::Int(0),
            Value::Int(any) if !field.one_off => Value::Int(any.clamp(0, 2)),
            any => any,
        };
        fields.iter().map(value).collect()
    }
}

fn def_of<'a>(
    schema: &'a Schema,
    game: &Game,
    seat: usize,
    object: ObjectId,
) -> Option<&'a TypeDef> {
    let object_type = game.rig.seats[seat].client.object_type(object)?;
    schema.types().iter().find(|def| def.id == object_type)
}

impl Game<'_> {
    /// One frame of each client that is not stalled.
    pub fn predict(&mut self) -> Outcome {
        let Some(mut own) = self.prediction.take() else { return Ok(()) };
        for seat in 0..self.players.len() {
            if !self.rig.seats[seat].is_stalled && self.rig.seats[seat].client.is_connected() {
                self.steer(&mut own, seat)?;
                self.simulate(&mut own, seat)?;
            }
        }
        self.prediction = Some(own);
        Ok(())
    }

    fn steer(&mut self, own: &mut Prediction, seat: usize) -> Outcome {
        let (player, client) = (self.rig.seats[seat].player, &mut self.rig.seats[seat].client);
        if own.dice.one_in(100) {
            client.set_input_delay(own.dice.of(&[0, 0, 2, 32]))?;
        }
        let (schema, objects) = (client.schema().clone(), Vec::from_iter(client.objects()));
        let owned =
            Vec::from_iter(objects.iter().copied().filter(|&object| client.is_owner(object)));
        for object in owned.into_iter().take(4) {
            let calls = def_of(&schema, self, seat, object).map_or(&[][..], |def| &def.calls);
            let def = calls.iter().find(|def| def.caller == Caller::Input);
            let Some(def) = def.filter(|_| own.dice.one_in(2)) else { continue };
            let (input, value) = (Input::new(def.id), own.values(&def.args, &objects));
            let result = self.rig.seats[seat].client.set_input(object, input, value.clone());
            self.log(format_args!("{player} steers {object} with {value:?} -> {result:?}"));
            result.into_iter().for_each(|()| self.checker.steered(player, object, input, &value));
        }
        if own.dice.one_in(8) {
            own.predicted.extend(own.dice.pick(&objects).map(|object| (seat, object)));
        } else if let Some(object) = own.dice.pick(&objects).filter(|_| own.dice.one_in(8)) {
            own.predicted.remove(&(seat, object));
            self.rig.seats[seat].client.stop_predicting(object);
        }
        Ok(())
    }

    fn simulate(&mut self, own: &mut Prediction, seat: usize) -> Outcome {
        let (now, client) = (self.rig.now, &mut self.rig.seats[seat].client);
        let (schema, rollback) = (client.schema().clone(), client.rollback());
        self.situations.count("prediction rolled back", rollback.is_some());
        let mut replays = rollback.map_or(0, |rollback| rollback.replayed_ticks);
        while let Some(step) = self.rig.seats[seat].client.next_tick(now) {
            if step.is_replay != (replays > 0) {
                return Err(format!("seat {seat} got {step:?} with {replays} to replay").into());
            }
            replays -= u64::from(step.is_replay);
            self.checker.simulated(&self.rig.seats[seat].client, step);
            let client = &mut self.rig.seats[seat].client;
            if let Some(def) = own.dice.pick(schema.types()).filter(|_| own.dice.one_in(40)) {
                // The key may stand for an object of another type.
                let spawn = client.predict_spawn_of(own.dice.0.below(KEYS), def.id);
                own.predicted.extend(spawn.map(|spawn| (seat, spawn)));
            }
            let spawns = Vec::from_iter(client.predicted_spawns().map(|spawn| spawn.object));
            if let Some(spawn) = own.dice.pick(&spawns).filter(|_| own.dice.one_in(40)) {
                client.predict_despawn(spawn)?;
            }
            let objects = own.predicted.iter().filter(|own| own.0 == seat).map(|own| own.1);
            if let Some(object) = own.dice.pick(&Vec::from_iter(objects)) {
                self.predict_node(own, &schema, (seat, object))?;
            }
        }
        Ok(())
    }

    fn predict_node(
        &mut self,
        own: &mut Prediction,
        schema: &Schema,
        (seat, object): (usize, ObjectId),
    ) -> Outcome {
        let nodes = def_of(schema, self, seat, object).map_or(Vec::new(), |def| leaves(&def.nodes));
        let Some(def) = own.dice.pick(&nodes) else { return Ok(()) };
        let Content::Data(fields) = &def.content else { return Ok(()) };
        let (node, client) = (<Node>::new(def.id.0), &mut self.rig.seats[seat].client);
        let kept = client.predicted(object, node).filter(|_| !own.dice.one_in(10));
        let result = client.predict(object, node, kept.unwrap_or_else(|| own.values(fields, &[])));
        client.blended_value(object, node, self.rig.now);
        self.situations.count("node predicted", result.is_ok());
        match result {
            Err(Error::NoSuchObject(_)) => Err(format!("{object} has a type, but is gone").into()),
            _ => Ok(()),
        }
    }

    /// A world with a predicted node never falls quiet.
    pub fn stop_predicting(&mut self) {
        let predicted = self.prediction.as_mut().map(|own| std::mem::take(&mut own.predicted));
        for (seat, object) in predicted.into_iter().flatten() {
            self.rig.seats[seat].client.stop_predicting(object);
        }
        for seat in &self.rig.seats {
            let stats = self.rig.server.player_stats(seat.player).unwrap_or_default().inputs;
            self.situations.count("input in time", stats.ticks - stats.guessed);
            self.situations.count("input guessed", stats.guessed);
        }
    }

    /// Once the world has settled, the newest past of each node is its present.
    pub fn check_rewinds(&mut self) -> Outcome {
        let (server, now) = (&self.rig.server, Time::from_micros(u64::MAX));
        let is_unfinished = |&object: &ObjectId| {
            successors(Some(object), |&own| server.parent(own))
                .any(|own| self.unfinished.contains(&own))
        };
        for &object in self.living.iter().filter(|object| !is_unfinished(object)) {
            let nodes = self.type_of(&self.schema, object).map_or(&[][..], |def| &def.nodes);
            for node in nodes.iter().filter(|def| def.rewind).map(|def| <Node>::new(def.id.0)) {
                let past = format!("{:?}", server.rewound(object, node, now).ok());
                if past != format!("{:?}", server.get(object, node)) {
                    return Err(format!("{node:?} of {object} is rewound to {past}").into());
                }
                self.situations.count("node rewound", true);
            }
        }
        Ok(())
    }
}
