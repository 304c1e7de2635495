//! Reading objects. One that is not there reads as `undefined`, and a wrong name is an error.

use js_sys::{BigUint64Array, Float64Array};
use syncgrove::{Client, Input, Map, Node, ObjectId, Pose, Value};
use syncgrove_npm::catalog::{Form, Part};
use wasm_bindgen::prelude::*;

use crate::actions::INPUT;
use crate::session::{NODE, Session, Wanted, part};
use crate::values::{array, bits, field_to_js, object, record, set, to_js};

const COLLECTION: Wanted = (|form| matches!(form, Form::List | Form::Map(_)), "collection");
const READABLE: Wanted = (|form| !matches!(form, Form::Call(_)), "node");

fn ids(objects: impl Iterator<Item = ObjectId>) -> Vec<u64> {
    objects.map(bits).collect()
}

/// Each element's key and value.
fn entries(engine: &Client, object: ObjectId, part: &Part) -> Option<Vec<(JsValue, JsValue)>> {
    let (all, key) = (engine.entries(object, <Map>::new(part.id))?, part.key());
    let entry = |(own, values): (Vec<Value>, _)| {
        (field_to_js(&key, &own[0]), to_js(&part.fields, Some(values)))
    };
    Some(all.map(entry).collect())
}

fn get(engine: &Client, object: ObjectId, part: &Part) -> JsValue {
    if let Form::Data = part.form {
        return to_js(&part.fields, engine.get(object, Node::new(part.id)));
    }
    let Some(entries) = entries(engine, object, part) else { return JsValue::UNDEFINED };
    let entries = entries.into_iter();
    match part.form {
        Form::List => array(entries.map(|(_, value)| value)),
        _ if part.fields.defs.is_empty() => {
            js_sys::Set::new(&array(entries.map(|own| own.0))).into()
        }
        _ => entries.fold(js_sys::Map::new(), |map, (key, value)| map.set(&key, &value)).into(),
    }
}

fn column<const N: usize>(poses: &[(ObjectId, Pose)], of: fn(&Pose) -> [f64; N]) -> JsValue {
    Float64Array::from(Vec::from_iter(poses.iter().map(|(_, pose)| of(pose))).as_flattened()).into()
}

impl Session {
    fn read_part(
        &mut self,
        (id, name, wanted): (u64, &str, Wanted),
        read: &dyn Fn(&mut Client, ObjectId, &Part) -> JsValue,
    ) -> Result<JsValue, JsError> {
        let mut engine = self.client.engine();
        let part = self.types.part_of((&engine, object(id)), name, wanted)?;
        Ok(part.map_or(JsValue::UNDEFINED, |part| read(&mut engine, object(id), part)))
    }
}

#[wasm_bindgen]
impl Session {
    pub fn objects(&mut self, of: &str) -> Result<Vec<u64>, JsError> {
        let (wanted, engine) = (self.types.named(of)?.id, self.client.engine());
        Ok(ids(engine.objects().filter(|&own| engine.object_type(own) == Some(wanted))))
    }

    pub fn type_of(&mut self, id: u64) -> Option<String> {
        self.types.of(&self.client.engine(), object(id)).map(|own| own.name.clone())
    }

    pub fn is_owner(&mut self, id: u64) -> bool {
        self.client.engine().is_owner(object(id))
    }

    pub fn has_authority(&mut self, id: u64) -> bool {
        self.client.engine().has_authority(object(id))
    }

    pub fn parent(&mut self, id: u64) -> Option<u64> {
        self.client.engine().parent(object(id)).map(bits)
    }

    pub fn sub_objects(&mut self, id: u64) -> Vec<u64> {
        ids(self.client.engine().sub_objects(object(id)))
    }

    pub fn archetype(&mut self, id: u64) -> Option<String> {
        self.client.engine().archetype(object(id)).map(Into::into)
    }

    pub fn get(&mut self, id: u64, node: &str) -> Result<JsValue, JsError> {
        self.read_part((id, node, READABLE), &|engine, object, part| get(engine, object, part))
    }

    pub fn read(&mut self, id: u64) -> JsValue {
        let engine = self.client.engine();
        self.types.of(&engine, object(id)).map_or(JsValue::UNDEFINED, |own| {
            let out = record(&[]);
            for part in &own.nodes {
                let value = get(&engine, object(id), part);
                if !value.is_undefined() {
                    set(&out, &part.name, &value);
                }
            }
            out
        })
    }

    pub fn entries(&mut self, id: u64, collection: &str) -> Result<JsValue, JsError> {
        self.read_part((id, collection, COLLECTION), &|engine, object, part| {
            let Some(all) = entries(engine, object, part) else { return JsValue::UNDEFINED };
            array(all.into_iter().map(|(key, value)| array([key, value])))
        })
    }

    pub fn blended(&mut self, id: u64, node: &str) -> Result<JsValue, JsError> {
        let now = self.now();
        self.read_part((id, node, NODE), &|engine, object, part| {
            to_js(&part.fields, engine.blended_value(object, Node::new(part.id), now))
        })
    }

    pub fn predicted(&mut self, id: u64, node: &str) -> Result<JsValue, JsError> {
        self.read_part((id, node, NODE), &|engine, object, part| {
            to_js(&part.fields, engine.predicted(object, Node::new(part.id)))
        })
    }

    pub fn input(&mut self, id: u64, input: &str) -> Result<JsValue, JsError> {
        self.read_part((id, input, INPUT), &|engine, object, part| {
            to_js(&part.fields, engine.input(object, Input::new(part.id)))
        })
    }

    pub fn pose(&mut self, id: u64, node: &str) -> Result<JsValue, JsError> {
        let (now, numbers) = (self.now(), |own: &[f64]| array(own.iter().map(|&it| it.into())));
        self.read_part((id, node, NODE), &|engine, object, part| {
            engine.blended(object, <Node>::new(part.id), now).map_or(JsValue::UNDEFINED, |pose| {
                record(&[
                    ("position", numbers(&pose.position)),
                    ("velocity", numbers(&pose.velocity)),
                    ("rotation", numbers(&pose.rotation)),
                ])
            })
        })
    }

    pub fn poses(&mut self, of: &str, node: &str) -> Result<JsValue, JsError> {
        let (own, now) = (self.types.named(of)?, self.now());
        let node = <Node>::new(part(own, node, NODE)?.id);
        self.client.engine().blend_all(own.id, node, now, &mut self.poses);
        let objects = ids(self.poses.iter().map(|&(object, _)| object));
        Ok(record(&[
            ("objects", BigUint64Array::from(&objects[..]).into()),
            ("positions", column(&self.poses, |pose| pose.position)),
            ("velocities", column(&self.poses, |pose| pose.velocity)),
            ("rotations", column(&self.poses, |pose| pose.rotation)),
        ]))
    }

    pub fn watch(&mut self, of: &str, node: &str) -> Result<(), JsError> {
        let own = self.types.named(of)?;
        Ok(self.client.engine().watch(own.id, <Node>::new(part(own, node, NODE)?.id))?)
    }

    pub fn changed(&mut self, of: &str, node: &str) -> Result<Vec<u64>, JsError> {
        let (own, mut changed) = (self.types.named(of)?, Vec::new());
        let node = Node::<()>::new(part(own, node, NODE)?.id);
        self.client.engine().take_changes(own.id, node, &mut changed)?;
        Ok(ids(changed.into_iter().map(|(object, ())| object)))
    }

    pub fn predicted_spawns(&mut self, of: &str) -> Result<Vec<u64>, JsError> {
        let (wanted, engine) = (self.types.named(of)?.id, self.client.engine());
        let spawns = engine.predicted_spawns().filter(|spawn| spawn.object_type == wanted);
        Ok(ids(spawns.map(|spawn| spawn.object)))
    }
}
