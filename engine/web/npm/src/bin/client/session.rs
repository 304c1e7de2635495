//! A session's start, its frames and its end, and the names of its schema.

use std::time::Duration;

use syncgrove::{BlendMode, Client, ClientConfig, ObjectId, Pose, Time};
use syncgrove_npm::catalog::{self, Form, Part, Type};
use syncgrove_web::{JoinError, Target, WebClient};
use wasm_bindgen::prelude::*;

use crate::values::{object, record};

#[wasm_bindgen]
pub struct Session {
    pub(crate) client: WebClient,
    /// Empty until the server has sent its schema.
    pub(crate) types: Types,
    frame_time: Option<Time>,
    pub(crate) has_timed_events: bool,
    /// Scratch space.
    pub(crate) poses: Vec<(ObjectId, Pose)>,
}

#[derive(Default)]
pub(crate) struct Types(Vec<Type>);

/// What a caller wants a name to stand for, and the word for it.
pub(crate) type Wanted = (fn(&Form) -> bool, &'static str);
pub(crate) const NODE: Wanted = (|form| matches!(form, Form::Data), "data node");

impl Types {
    pub fn named(&self, name: &str) -> Result<&Type, JsError> {
        let found = self.0.iter().find(|own| own.name == name);
        found.ok_or_else(|| JsError::new(&format!("the server's schema has no type `{name}`")))
    }

    pub fn of(&self, engine: &Client, object: ObjectId) -> Option<&Type> {
        let id = engine.object_type(object)?;
        self.0.iter().find(|own| own.id == id)
    }

    /// `None` if there is no such object.
    pub fn part_of(
        &self,
        (engine, object): (&Client, ObjectId),
        name: &str,
        wanted: Wanted,
    ) -> Result<Option<&Part>, JsError> {
        self.of(engine, object).map(|own| part(own, name, wanted)).transpose()
    }
}

pub(crate) fn part<'a>(own: &'a Type, name: &str, wanted: Wanted) -> Result<&'a Part, JsError> {
    let (is_wanted, word) = wanted;
    let found =
        own.nodes.iter().chain(&own.calls).find(|it| it.name == name && is_wanted(&it.form));
    found.ok_or_else(|| JsError::new(&format!("`{}` has no {word} `{name}`", own.name)))
}

/// What `ts/client.ts` makes a `JoinError` of.
fn refusal(error: JoinError) -> JsValue {
    let code = match error {
        JoinError::Unsupported => "unsupported",
        JoinError::Invalid(_) => "invalid",
        JoinError::Refused(_) => "refused",
        JoinError::ServerFull => "full",
        _ => "unreachable",
    };
    record(&[("code", code.into()), ("message", error.to_string().into())])
}

fn duration(millis: f64) -> Result<Duration, JsError> {
    Duration::try_from_secs_f64(millis / 1000.0)
        .map_err(|_| JsError::new("a time must be 0 or more"))
}

pub(crate) fn millis(time: Time) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Session {
    /// All of a frame has the same.
    pub(crate) fn now(&self) -> Time {
        self.frame_time.unwrap_or_else(|| self.client.now())
    }
}

#[wasm_bindgen]
impl Session {
    #[wasm_bindgen(constructor)]
    pub fn new(
        url: &str,
        fingerprints: Vec<String>,
        token: &[u8],
        timeout_millis: f64,
        max_events: usize,
        has_timed_events: bool,
    ) -> Result<Self, JsValue> {
        let target = fingerprints.into_iter().fold(Target::new(url), Target::pinned).token(token);
        let config = ClientConfig::default().timeout(duration(timeout_millis)?);
        let client = WebClient::connect(&target, None, config.max_events(max_events));
        let (types, frame_time, poses) = Default::default();
        Ok(Self { client: client.map_err(refusal)?, types, frame_time, has_timed_events, poses })
    }

    /// The player's id, once the join is done.
    pub fn follow_join(&mut self) -> Result<Option<u64>, JsValue> {
        self.client.status().map_err(refusal)?;
        let engine = self.client.engine();
        if let (None, Some(reason)) = (engine.player(), engine.disconnect_reason()) {
            return Err(refusal(JoinError::Refused(reason.to_string())));
        }
        self.types = Types(catalog::types(engine.schema()));
        Ok(engine.player().map(|player| player.to_bits().get()))
    }

    pub fn begin_frame(&mut self) {
        self.frame_time = Some(self.client.now());
    }

    pub fn end_frame(&mut self) {
        self.frame_time = None;
        self.client.transmit();
    }

    pub fn close(&mut self, reason: &str) {
        self.client.engine().disconnect(reason);
        self.client.transmit();
    }

    pub fn is_connected(&mut self) -> bool {
        self.client.engine().is_connected()
    }

    pub fn simulate(&mut self, round_trip_millis: f64, loss: f64) -> Result<(), JsError> {
        duration(round_trip_millis).map(|round_trip| self.client.simulate(round_trip, loss))
    }

    pub fn stats(&mut self) -> JsValue {
        let stats = self.client.engine().stats();
        record(&[
            ("roundTrip", stats.round_trip.map(|own| own.as_secs_f64() * 1000.0).into()),
            ("bytesReceived", (stats.bytes_received as f64).into()),
            ("bytesSent", (stats.bytes_sent as f64).into()),
            ("queueBytes", stats.queue_bytes.into()),
        ])
    }

    pub fn tick_rate(&mut self) -> f32 {
        self.client.engine().tick_rate().unwrap_or(0.0)
    }

    pub fn server_time(&mut self) -> f64 {
        let now = self.now();
        self.client.engine().server_time(now).map_or(0.0, millis)
    }

    pub fn render_time(&mut self) -> f64 {
        let now = self.now();
        self.client.engine().render_time(now).map_or(0.0, millis)
    }

    pub fn set_blend_mode(&mut self, mode: &str, of: Option<u64>) -> Result<(), JsError> {
        let mode = match mode {
            "none" => BlendMode::None,
            "interpolate" => BlendMode::Interpolate,
            "predict" => BlendMode::Predict,
            "precise" => BlendMode::Precise,
            _ => return Err(JsError::new("a mode is none, interpolate, predict or precise")),
        };
        let mut engine = self.client.engine();
        let config = engine.blend_config().mode(mode);
        Ok(match of {
            Some(own) => engine.set_blend_mode(object(own), Some(mode)),
            None => engine.set_blend_config(config),
        }?)
    }

    pub fn resource_ready(&mut self, path: &str) {
        self.client.engine().resource_ready(path);
    }

    pub fn resource_failed(&mut self, path: &str) {
        self.client.engine().resource_failed(path);
    }

    pub fn resource_unloaded(&mut self, path: &str) {
        self.client.engine().resource_unloaded(path);
    }
}
