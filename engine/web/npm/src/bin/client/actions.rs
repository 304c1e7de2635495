//! Messages, calls, inputs, predictions and writes.

use syncgrove::{Call, Caller, Client, Delivery, Error, Input, Node, ObjectId, Value};
use syncgrove_npm::catalog::Form;
use wasm_bindgen::prelude::*;

use crate::session::{NODE, Session, Wanted};
use crate::values::{bits, from_js, object, record, to_js};

pub const INPUT: Wanted = (|form| matches!(form, Form::Call(Caller::Input)), "input");
const CALL: Wanted =
    (|form| matches!(form, Form::Call(Caller::Owner | Caller::AnyPlayer)), "call from players");

type Write = fn(&mut Client, ObjectId, u16, Vec<Value>) -> Result<(), Error>;

impl Session {
    fn write(
        &mut self,
        (id, name, wanted): (u64, &str, Wanted),
        value: &JsValue,
        write: Write,
    ) -> Result<(), JsError> {
        let (mut engine, object) = (self.client.engine(), object(id));
        let part = self.types.part_of((&engine, object), name, wanted)?;
        let part = part.ok_or(Error::NoSuchObject(object))?;
        let values = from_js(&part.fields, value);
        let values = values.map_err(|cause| JsError::new(&format!("{name}{cause}")))?;
        Ok(write(&mut engine, object, part.id, values)?)
    }
}

#[wasm_bindgen]
impl Session {
    pub fn send(&mut self, bytes: &[u8], is_reliable: bool) -> Result<(), JsError> {
        let delivery = if is_reliable { Delivery::RELIABLE } else { Delivery::UNRELIABLE };
        Ok(self.client.engine().send(bytes, delivery)?)
    }

    pub fn call(&mut self, id: u64, call: &str, args: &JsValue) -> Result<(), JsError> {
        self.write((id, call, CALL), args, |own, object, id, args| {
            own.call(object, Call::new(id), args)
        })
    }

    pub fn set_input(&mut self, id: u64, input: &str, value: &JsValue) -> Result<(), JsError> {
        // The page learns of the end from an event, which it may not have taken yet.
        if !self.is_connected() {
            return Ok(());
        }
        self.write((id, input, INPUT), value, |own, object, id, value| {
            own.set_input(object, Input::new(id), value)
        })
    }

    pub fn set_input_delay(&mut self, ticks: u32) -> Result<(), JsError> {
        Ok(self.client.engine().set_input_delay(ticks.try_into().unwrap_or(u8::MAX))?)
    }

    pub fn rollback(&mut self) -> JsValue {
        let mut engine = self.client.engine();
        let Some(rollback) = engine.rollback() else { return JsValue::UNDEFINED };
        let (own, node) = (self.types.of(&engine, rollback.object), Node::new(rollback.node.0));
        let part = own.and_then(|own| own.nodes.iter().find(|part| part.id == rollback.node.0));
        let value = |values| part.map_or(JsValue::UNDEFINED, |part| to_js(&part.fields, values));
        record(&[
            ("object", bits(rollback.object).into()),
            ("node", part.map(|part| &part.name).into()),
            ("tick", (rollback.tick.0 as f64).into()),
            ("replayedTicks", (rollback.replayed_ticks as f64).into()),
            ("mispredicted", value(engine.mispredicted(&rollback, node))),
            ("corrected", value(engine.corrected(&rollback, node))),
        ])
    }

    pub fn next_tick(&mut self) -> JsValue {
        let now = self.now();
        self.client.engine().next_tick(now).map_or(JsValue::UNDEFINED, |step| {
            record(&[("tick", (step.tick.0 as f64).into()), ("isReplay", step.is_replay.into())])
        })
    }

    pub fn predict(&mut self, id: u64, node: &str, value: &JsValue) -> Result<(), JsError> {
        self.write((id, node, NODE), value, |own, object, id, value| {
            own.predict(object, Node::new(id), value)
        })
    }

    pub fn stop_predicting(&mut self, id: u64) {
        self.client.engine().stop_predicting(object(id));
    }

    pub fn predict_spawn(&mut self, of: &str, key: u64) -> Result<u64, JsError> {
        Ok(bits(self.client.engine().predict_spawn_of(key, self.types.named(of)?.id)?))
    }

    pub fn predict_despawn(&mut self, id: u64) -> Result<(), JsError> {
        Ok(self.client.engine().predict_despawn(object(id))?)
    }

    pub fn request_authority(&mut self, id: u64) -> Result<(), JsError> {
        Ok(self.client.engine().request_authority(object(id))?)
    }

    pub fn release_authority(&mut self, id: u64) -> Result<(), JsError> {
        Ok(self.client.engine().release_authority(object(id))?)
    }

    pub fn set(&mut self, id: u64, node: &str, value: &JsValue) -> Result<(), JsError> {
        self.write((id, node, NODE), value, |own, object, id, value| {
            own.set(object, Node::new(id), value)
        })
    }

    pub fn teleport(&mut self, id: u64, node: &str, value: &JsValue) -> Result<(), JsError> {
        self.write((id, node, NODE), value, |own, object, id, value| {
            own.teleport(object, Node::new(id), value)
        })
    }

    pub fn remove_node(&mut self, id: u64, node: &str) -> Result<(), JsError> {
        let (mut engine, object) = (self.client.engine(), object(id));
        let part = self.types.part_of((&engine, object), node, NODE)?;
        Ok(engine.remove_node(object, <Node>::new(part.ok_or(Error::NoSuchObject(object))?.id))?)
    }
}
