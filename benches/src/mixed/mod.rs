//! A seeded world whose objects are of forty types, written through either API.

pub(crate) mod parts;
mod types;

use std::borrow::Cow;

use syncgrove::{Client, Error, Node, ObjectId, ObjectType, Schema, Server, SpawnOptions, Value};

use self::types::{MOTION, STATE, TYPES, Type};
use crate::check::holds_node;
use crate::workload::{Frame, Object};

/// The API that a [`Mixed`] world goes through. Both send the same datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Derived,
    RunTime,
}

/// A frame's writes, gathered before the clock starts.
pub(crate) struct Mixed {
    api: Api,
    moved: Vec<(u32, Object)>,
    changed: Vec<(u32, Object)>,
    /// Both of those, for the run-time API.
    values: Vec<(u32, Node, Vec<Value>)>,
}

fn type_id(object: &Object) -> ObjectType {
    ObjectType(object.kind % TYPES.len() as u16)
}

fn type_of(object: &Object) -> &'static Type {
    &TYPES[usize::from(type_id(object).0)]
}

impl Mixed {
    pub fn new(api: Api) -> Self {
        Self { api, moved: Vec::new(), changed: Vec::new(), values: Vec::new() }
    }

    pub fn schema(&self) -> Schema {
        let derived = types::derived_schema();
        match self.api {
            Api::Derived => derived,
            // The text leaves nothing of the derive behind.
            Api::RunTime => Schema::from_toml(&derived.to_toml()).expect("it reads its own text"),
        }
    }

    /// `objects` is the world after `frame`.
    pub fn prepare(&mut self, frame: &Frame, objects: &[Object]) {
        let entry = |slot: u32| (slot, objects[slot as usize]);
        self.moved = frame.moved.iter().map(|&(slot, _)| entry(slot)).collect();
        self.changed = frame.status.iter().map(|&(slot, _)| entry(slot)).collect();
        if self.api == Api::RunTime {
            let moved = self.moved.iter().map(|(slot, o)| (*slot, MOTION, (type_of(o).motion)(o)));
            let rest = self.changed.iter().map(|(slot, o)| (*slot, STATE, (type_of(o).state)(o)));
            self.values = moved.chain(rest).collect();
        }
    }

    pub fn spawn(&self, server: &mut Server, object: &Object) -> Result<ObjectId, Error> {
        if self.api == Api::Derived {
            return (type_of(object).spawn)(server, object);
        }
        let id = server.begin_spawn(type_id(object), SpawnOptions::default())?;
        for (node, values) in type_of(object).nodes(object) {
            server.set(id, node, values)?;
        }
        server.finish_spawn(id).map(|()| id)
    }

    pub fn write(
        &self,
        server: &mut Server,
        id: impl Fn(u32) -> ObjectId + Sync,
    ) -> Result<(), Error> {
        if self.api == Api::RunTime {
            return server.write_each(&self.values, |writer, (slot, node, values)| {
                writer.set(id(*slot), Node::new(node.id().0), Cow::from(values))
            });
        }
        server.write_each(&self.moved, |writer, (slot, object)| {
            (type_of(object).set_motion)(writer, id(*slot), object)
        })?;
        server.write_each(&self.changed, |writer, (slot, object)| {
            (type_of(object).set_state)(writer, id(*slot), object)
        })
    }

    pub fn is_right(client: &Client, object: ObjectId, truth: &Object) -> bool {
        let def = &client.schema().types()[usize::from(type_id(truth).0)];
        client.object_type(object) == Some(def.id)
            && (def.nodes.iter().zip(type_of(truth).nodes(truth)))
                .all(|(node, (_, values))| holds_node(client, object, node, &values))
    }
}
