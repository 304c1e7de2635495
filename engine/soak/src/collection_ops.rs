//! What the server's game does to lists, maps and sets.

use syncgrove::sim::Action;
use syncgrove::{Collection, Content, FieldKind, Map, NodeDef, ObjectId, Value};

use crate::game::{Game, Outcome};
use crate::schemas::{fields_of, leaves};

type Values = Vec<Value>;

impl Game<'_> {
    /// Only the edits of a collection that a player already has arrive as edits.
    pub fn edit_in_sight(&mut self) -> Outcome {
        let (seat, schema) = (self.seat(), self.schema.clone());
        let Some(object) = self.had_by(seat) else { return Ok(()) };
        let mut nodes = self.type_of(&schema, object).map_or(vec![], |def| leaves(&def.nodes));
        nodes.retain(|def| !matches!(def.content, Content::Data(_)));
        self.dice.pick(&nodes).map_or(Ok(()), |def| self.write_node(object, def))
    }

    pub fn edit(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let object = self.using(object);
        match (self.dice.below(24), &def.content) {
            (0, _) => {
                let result = self.rig.server.clear(object, <Map>::new(def.id.0));
                self.conclude(Action::Clear(object, def.id), result)
            }
            (1..4, Content::List { .. }) => self.set_list(object, def),
            (1..4, _) => self.set_map(object, def),
            (4, Content::List { .. }) => self.sort(object, def),
            (_, Content::List { .. }) => self.edit_list(object, def),
            _ => self.edit_map(object, def),
        }
    }

    fn entries(&self, object: ObjectId, def: &NodeDef) -> Vec<(Values, Values)> {
        self.rig.server.entries(object, Map::new(def.id.0)).into_iter().flatten().collect()
    }

    fn edit_list(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let (list, value) = (Collection::new(def.id.0), self.values(object, fields_of(def)));
        let server = &mut self.rig.server;
        let keys =
            Vec::from_iter(server.elements(object, list).into_iter().flatten().map(|own| own.0));
        let [known, other] = [(); 2].map(|()| self.dice.pick(&keys).unwrap_or(u64::MAX));
        let (result, before) = match self.dice.below(9) {
            0 | 1 => {
                let result = server.remove(object, list, known);
                return self.conclude(Action::Remove(object, def.id, known), result);
            }
            2 | 3 => {
                let before = (!self.dice.one_in(4)).then_some(other);
                let result = server.move_before(object, list, known, before);
                return self.conclude(Action::MoveBefore(object, def.id, known, before), result);
            }
            4 => (server.insert(object, list, known, value.clone()).map(|()| known), None),
            5 => (server.insert_before(object, list, known, value.clone()), Some(known)),
            _ => (server.push(object, list, value.clone()), None),
        };
        self.judge(format_args!("insert {object} {} {value:?} {before:?}", def.name), &result)?;
        if let Ok(key) = result {
            self.checker.inserted(object, list, key, &value);
            if before.is_some() {
                self.checker.note(Action::MoveBefore(object, def.id, key, before));
            }
        }
        Ok(())
    }

    /// One of a few, so that edits meet. Now and then it is out of range.
    fn key(&mut self, def: &NodeDef) -> Values {
        let few = self.dice.below(6) as i128;
        vec![match &def.key {
            None => few.into(),
            Some(FieldKind::Text { .. }) if !self.dice.one_in(4) => {
                "k".repeat(few as usize % 3).into()
            }
            &Some(FieldKind::Int { min, .. }) if !self.dice.one_in(4) => (min + few).into(),
            Some(kind) => self.dice.value(kind, &self.objects),
        }]
    }

    fn edit_map(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let (map, entries, fresh) =
            (<Map>::new(def.id.0), self.entries(object, def), self.key(def));
        let known = self.dice.pick(&entries).filter(|_| self.dice.one_in(2));
        let key = known.map_or(fresh, |(key, _)| key);
        if self.dice.one_in(3) {
            let result = self.rig.server.remove_entry(object, map, key.clone());
            self.judge(format_args!("remove_entry {object} {} {key:?}", def.name), &result)?;
            if result == Ok(true) {
                self.checker.removed_entry(object, map, &key);
            }
            return Ok(());
        }
        let value = self.values(object, fields_of(def));
        let result = self.rig.server.insert_entry(object, map, key.clone(), value.clone());
        if self
            .judge(format_args!("insert_entry {object} {} {key:?} {value:?}", def.name), &result)?
        {
            self.checker.inserted_entry(object, map, &key, &value);
        }
        Ok(())
    }

    /// The collection with a few elements dropped, repeated, replaced, added and swapped.
    fn variation(&mut self, object: ObjectId, def: &NodeDef) -> Vec<(Values, Values)> {
        let mut entries = self.entries(object, def);
        for _ in 0..self.dice.below(5) {
            let new = (self.key(def), self.values(object, fields_of(def)));
            let [one, other] = [(); 2].map(|()| self.dice.below(entries.len().max(1)));
            match self.dice.below(5) {
                _ if entries.is_empty() => entries.push(new),
                0 => _ = entries.remove(one),
                1 => entries.insert(one, entries[other].clone()),
                2 => entries[one].1 = new.1,
                3 => entries.insert(one, new),
                _ => entries.swap(one, other),
            }
        }
        entries
    }

    fn set_map(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let entries = self.variation(object, def);
        let result = self.rig.server.set_entries(object, <Map>::new(def.id.0), entries.clone());
        if self.judge(format_args!("set_entries {object} {} {entries:?}", def.name), &result)? {
            self.record_whole(object, def, entries, "whole map set");
        }
        Ok(())
    }

    fn set_list(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let values =
            Vec::from_iter(self.variation(object, def).into_iter().map(|(_, value)| value));
        let result = self.rig.server.set_list(object, <Collection>::new(def.id.0), &values);
        if self.judge(format_args!("set_list {object} {} {values:?}", def.name), &result)? {
            // The keys are the server's choice. One too few would show as an element that is lost.
            let keys = self.entries(object, def).into_iter().map(|(key, _)| key);
            let keys = keys.chain(std::iter::repeat(vec![u64::MAX.into()]));
            self.record_whole(object, def, keys.zip(values).collect(), "whole list set");
        }
        Ok(())
    }

    fn sort(&mut self, object: ObjectId, def: &NodeDef) -> Outcome {
        let compare = |one: &Values, other: &Values| format!("{one:?}").cmp(&format!("{other:?}"));
        let mut entries = self.entries(object, def);
        entries.sort_by(|one, other| compare(&one.1, &other.1));
        let result = self.rig.server.sort_by(object, Collection::new(def.id.0), compare);
        if self.judge(format_args!("sort_by {object} {}", def.name), &result)? {
            let keys = entries.iter().filter_map(|(key, _)| match key[..] {
                [Value::Int(key)] => u64::try_from(key).ok(),
                _ => None,
            });
            keys.for_each(|key| self.checker.note(Action::MoveBefore(object, def.id, key, None)));
            self.situations.count("list sorted", true);
        }
        Ok(())
    }

    fn record_whole(
        &mut self,
        object: ObjectId,
        def: &NodeDef,
        entries: Vec<(Values, Values)>,
        situation: &'static str,
    ) {
        self.checker.note(Action::Clear(object, def.id));
        for (key, value) in &entries {
            self.checker.inserted_entry(object, Map::new(def.id.0), key, value);
        }
        self.situations.count(situation, true);
    }
}
