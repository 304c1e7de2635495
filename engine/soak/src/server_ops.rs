//! What the server's game does to objects.

use syncgrove::sim::Action;
use syncgrove::{Call, Content, Node, NodeDef, ObjectId, Recipients, SpawnOptions, Succession};

use crate::game::{Game, LEVELS, Outcome, REACH, RESOURCES};
use crate::prediction::Prediction;
use crate::schemas::{fields_of, leaves};
use crate::settings::RELEVANCES;
use crate::traffic::{CHEST, DART};
use crate::wagon::{Motion, WAGON, Wagon};

const NAMES: [&str; 3] = ["door", "lamp", "gate"];

impl Game<'_> {
    pub fn spawn(&mut self) -> Outcome {
        let schema = self.schema.clone();
        let types = schema.types().iter().filter(|def| ![DART, CHEST].contains(&def.id));
        let def = self.dice.of(&types.collect::<Vec<_>>());
        let archetype = self.dice.pick(&self.archetypes).filter(|(of, _)| *of == def.id);
        let mut options = SpawnOptions::default();
        options.relevance = self.dice.one_in(2).then(|| self.dice.of(&RELEVANCES));
        options.world = self.world();
        options.owner = self.dice.one_in(3).then(|| self.player());
        options.predicted = self.prediction.as_mut().and_then(Prediction::key);
        options.parent = self.dice.one_in(4).then(|| self.object()).flatten();
        options.archetype = archetype.as_ref().map(|(_, path)| &path[..]);
        options.level = self.dice.one_in(8).then(|| self.dice.of(&LEVELS));
        options.name = options.level.and(self.dice.pick(&NAMES));
        options.resources = &RESOURCES[self.dice.of(&[3, 3, 3, 3, 3, 3, 2, 0])..];
        if def.id == WAGON && !self.dice.one_in(4) {
            return self.spawn_wagon(options);
        }
        let result = self.rig.server.begin_spawn(def.id, options);
        self.judge(format_args!("begin_spawn {} {options:?}", def.name), &result)?;
        let Ok(object) = result else { return Ok(()) };
        self.checker.note(Action::BeginSpawn(object, def.id, options));
        self.add_thing(object, def.id);
        for node in leaves(&def.nodes) {
            if !self.dice.one_in(3) {
                self.write_node(object, node)?;
            }
        }
        self.unfinished.push(object);
        if self.dice.one_in(6) { Ok(()) } else { self.finish_spawn() }
    }

    fn wagon(&mut self) -> Wagon {
        let motion = Motion::near([0.0; 3], REACH, &mut self.dice);
        Wagon::random(motion, &mut self.dice, &self.objects)
    }

    fn spawn_wagon(&mut self, options: SpawnOptions) -> Outcome {
        let wagon = self.wagon();
        let result = self.rig.server.spawn_with(wagon.clone(), options);
        self.judge(format_args!("spawn {wagon:?} {options:?}"), &result)?;
        let Ok(object) = result else { return Ok(()) };
        self.checker.spawned(object, &wagon, options);
        self.add_thing(object, WAGON);
        self.situations.count("derived type spawned", true);
        Ok(())
    }

    fn define_wagon(&mut self) -> Outcome {
        let (path, wagon) = (format!("kinds/w{}", self.dice.below(2)), self.wagon());
        let result = self.rig.server.define_archetype(&path, wagon.clone());
        if self.judge(format_args!("define_archetype {path} {wagon:?}"), &result)? {
            self.checker.defined_archetype(&path, &wagon);
            self.archetypes.push((WAGON, path));
            self.situations.count("derived archetype defined", true);
        }
        Ok(())
    }

    pub fn finish_spawn(&mut self) -> Outcome {
        let Some(object) = self.unfinished.pop().map(|object| self.using(object)) else {
            return Ok(());
        };
        let result = self.rig.server.finish_spawn(object);
        self.conclude(Action::FinishSpawn(object), result)
    }

    /// Judges an operation, and tells the checker if it succeeded.
    pub fn conclude(&mut self, action: Action, result: Result<(), syncgrove::Error>) -> Outcome {
        if self.judge(format_args!("{action:?}"), &result)? {
            self.checker.note(action);
        }
        Ok(())
    }

    pub fn despawn(&mut self) -> Outcome {
        let Some(object) = self.object() else { return Ok(()) };
        if self.dice.one_in(3) {
            self.write_to(object)?;
            self.call_on(object)?;
        }
        let object = self.using(object);
        let result = self.rig.server.despawn(object);
        self.conclude(Action::Despawn(object), result)
    }

    /// Often the old parent ends, or the object is called, in the same tick.
    pub fn reparent(&mut self) -> Outcome {
        let Some(object) = self.object() else { return Ok(()) };
        let before = self.rig.server.parent(object).filter(|own| self.things.contains_key(own));
        let parent = (!self.dice.one_in(3)).then(|| self.object()).flatten();
        let result = self.rig.server.set_parent(object, parent);
        self.conclude(Action::SetParent(object, parent), result)?;
        match (self.dice.below(6), before) {
            (0, Some(before)) => {
                let result = self.rig.server.despawn(before);
                self.conclude(Action::Despawn(before), result)
            }
            (1, _) => self.call_on(object),
            (2, _) => {
                let result = self.rig.server.inherit_audience(object);
                let object = self.using(object);
                self.conclude(Action::InheritAudience(object), result)
            }
            _ => Ok(()),
        }
    }

    pub fn edit_paths(&mut self) -> Outcome {
        let level = self.dice.of(&LEVELS);
        match self.dice.below(5) {
            0 => self.rig.server.forget_level(level),
            1 => _ = self.rig.server.destroy_placed(level, self.dice.of(&NAMES)),
            2 => self.define_wagon()?,
            _ => {
                let Some(object) = self.object() else { return Ok(()) };
                let path = format!("kinds/k{}", self.dice.below(4));
                let result = self.rig.server.define_archetype_from(&path, object);
                let object_type = self.things[&object].object_type;
                self.archetypes.extend(result.is_ok().then(|| (object_type, path.clone())));
                self.conclude(Action::DefineArchetype(&path, object), result)?;
            }
        }
        Ok(())
    }

    pub fn write(&mut self) -> Outcome {
        self.object().map_or(Ok(()), |object| self.write_to(object))
    }

    fn write_to(&mut self, object: ObjectId) -> Outcome {
        let schema = self.schema.clone();
        let nodes = self.type_of(&schema, object).map(|def| leaves(&def.nodes)).unwrap_or_default();
        self.dice.pick(&nodes).map_or(Ok(()), |node| self.write_node(object, node))
    }

    pub fn write_node(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        if !matches!(def.content, Content::Data(_)) {
            return (0..self.dice.of(&[1, 1, 2, 12])).try_for_each(|_| self.edit(object, def));
        }
        let (object, node) = (self.using(object), Node::new(def.id.0));
        let value = self.values(object, fields_of(def));
        if self.dice.one_in(if def.removable { 3 } else { 50 }) {
            let result = self.rig.server.remove_node(object, node);
            self.conclude(Action::RemoveNode(object, def.id), result)?;
        } else if self.dice.one_in(10) {
            let result = self.rig.server.teleport(object, node, value.clone());
            if self.judge(format_args!("teleport {object} {} {value:?}", def.name), &result)? {
                self.checker.teleported(object, node, &value);
            }
        } else {
            let result = self.rig.server.set(object, node, value.clone());
            if self.judge(format_args!("set {object} {} {value:?}", def.name), &result)? {
                self.checker.wrote(object, node, &value);
            }
        }
        Ok(())
    }

    /// Writes the first node of many objects, through writers.
    pub fn write_many(&mut self) -> Outcome {
        let (schema, mut writes) = (self.schema.clone(), Vec::new());
        let share = self.dice.of(&[1, 2, 4]);
        for object in self.living.clone() {
            let def = self.type_of(&schema, object).and_then(|def| def.nodes.first());
            if let Some(NodeDef { id, content: Content::Data(fields), .. }) = def
                && self.dice.one_in(share)
            {
                let taken = std::sync::OnceLock::new();
                writes.push((object, Node::new(id.0), self.values(object, fields), taken));
            }
        }
        let write = |writer: &mut syncgrove::Writer, (object, node, value, taken): &_| {
            let result = writer.set(*object, *node, Vec::clone(value));
            result.map(|()| _ = std::sync::OnceLock::set(taken, ()))
        };
        // A refusal is of one write, which is then not marked as taken.
        if self.dice.one_in(3) {
            // `set_each` does not say which writes it refuses, so it gets none that it could.
            let (server, motion) = (&mut self.rig.server, Node::new(1));
            writes.retain(|&(object, node, ..)| {
                node.id() == motion.id()
                    && server.contains(object)
                    && server.authority(object).is_none()
            });
            server.set_each(motion, &writes, |(object, _, value, taken)| {
                _ = taken.set(());
                (*object, value.clone())
            })?;
        } else if self.dice.one_in(2) {
            _ = self.rig.server.write_each(&writes, write);
        } else {
            self.rig.server.with_writers(3, |writers| {
                for (index, item) in writes.iter().enumerate() {
                    _ = write(&mut writers[index % 3], item);
                }
            })?;
        }
        for (object, node, value, _) in writes.iter().filter(|write| write.3.get().is_some()) {
            self.log(format_args!("writer: {object} {node:?} {value:?}"));
            self.checker.wrote(*object, *node, value);
        }
        Ok(())
    }

    pub fn call(&mut self) -> Outcome {
        self.object().map_or(Ok(()), |object| self.call_on(object))
    }

    fn call_on(&mut self, object: ObjectId) -> Outcome {
        let (schema, object) = (self.schema.clone(), self.using(object));
        let Some(def) = self.type_of(&schema, object) else { return Ok(()) };
        let def = &def.calls[self.dice.of(&[0, 0, 3])];
        let (call, args, seat) = (Call::new(def.id), self.args(object, &def.args), self.seat());
        let recipients = match self.dice.below(5) {
            0 => Recipients::Owner,
            1 => Recipients::Player(self.player_at(seat)),
            2 => Recipients::AllExcept(self.rig.seats[seat].player),
            _ => Recipients::All,
        };
        let result = self.rig.server.call(object, call, args.clone(), recipients);
        if self
            .judge(format_args!("call {object} {} {recipients:?} {args:?}", def.name), &result)?
        {
            self.checker.called(&self.rig, object, call, &args, recipients);
        }
        Ok(())
    }

    pub fn move_authority(&mut self) -> Outcome {
        let Some(object) = self.object() else { return Ok(()) };
        let (what, result) = match self.dice.below(8) {
            0 => ("reclaim".into(), self.rig.server.reclaim_authority(object)),
            1 => ("nearest".into(), self.rig.server.set_succession(object, Succession::Nearest)),
            2 => return self.overrule(object),
            _ => {
                let player = self.player();
                (format!("grant to {player}"), self.rig.server.grant_authority(object, player))
            }
        };
        self.judge(format_args!("authority over {object}: {what}"), &result)?;
        Ok(())
    }

    pub fn overrule(&mut self, object: ObjectId) -> Outcome {
        let (schema, object) = (self.schema.clone(), self.using(object));
        let nodes = self.type_of(&schema, object).map(|def| leaves(&def.nodes)).unwrap_or_default();
        let def = self.dice.pick(&nodes).filter(|_| self.dice.one_in(2));
        let Some(NodeDef { id, content: Content::Data(fields), .. }) = def else {
            let result = self.rig.server.reject_write(object);
            return self.conclude(Action::RejectWrite(object), result);
        };
        let (node, value) = (Node::new(id.0), self.values(object, fields));
        let result = self.rig.server.correct(object, node, value.clone());
        if self.judge(format_args!("correct {object} {node:?} {value:?}"), &result)? {
            self.checker.wrote(object, node, &value);
            self.checker.note(Action::Correct(object));
        }
        Ok(())
    }
}
