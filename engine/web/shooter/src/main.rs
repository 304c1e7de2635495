//! The shooter in a browser. It runs the same `Player` and rules as the bots and the server, and hands
//! `page/` each frame as JSON.

mod scene;

use std::time::Duration;

use serde_json::{Value, json};
use syncgrove::{ClientConfig, Time};
use syncgrove_shooter::types::{self, Arena, Controls, Line, Soldier};
use syncgrove_shooter::{KillCam, News, Player};
use syncgrove_web::{Target, WebClient};
use wasm_bindgen::prelude::*;

/// One session.
#[wasm_bindgen]
pub struct Game {
    client: WebClient,
    player: Player,
    kill_cam: Option<KillCam>,
    was_down: bool,
    rollbacks: u32,
    last_frame: Time,
}

#[wasm_bindgen]
impl Game {
    /// Starts to join. The name is the token.
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str, fingerprint: &str, name: &str) -> Result<Self, JsError> {
        let target = Target::new(url).pinned(fingerprint).token(name);
        let client = WebClient::connect(&target, Some(types::schema()), ClientConfig::default())?;
        let (player, kill_cam, was_down, rollbacks) = Default::default();
        Ok(Self { last_frame: client.now(), client, player, kill_cam, was_down, rollbacks })
    }

    /// Runs a frame, and returns the `Frame` of `page/types.js`. It throws why the session has ended.
    pub fn frame(
        &mut self,
        stick: &[f32],
        aim: f32,
        pocket: u8,
        trigger: bool,
        board: bool,
    ) -> Result<String, JsError> {
        self.client.status()?;
        let stick = <[f32; 2]>::try_from(stick)?.into();
        let (now, mut engine) = (self.client.now(), self.client.engine());
        if let Some(reason) = engine.disconnect_reason() {
            return Err(JsError::new(&reason.to_string()));
        }
        let controls = Controls { stick, aim, pocket, trigger, board };
        let news = self.player.frame(&mut engine, now, controls)?;
        let view = self.player.view();
        let fallen = view.me().filter(|me| me.body.is_down);
        if let Some(me) = fallen.filter(|_| !self.was_down) {
            engine.call(me.id, Soldier::WATCH, ())?;
        }
        self.was_down = fallen.is_some();
        for own in &news {
            match own {
                News::Rollback(_) => self.rollbacks += 1,
                News::KillCam(clip) => self.kill_cam = KillCam::open(clip.clone()).ok(),
                _ => {}
            }
        }

        let (scores, stats) = (scene::scores(&engine, view), engine.stats());
        let elapsed = now.since(std::mem::replace(&mut self.last_frame, now));
        let replayed = self.kill_cam.as_mut().and_then(|own| {
            let news = own.frame(elapsed).ok()??;
            Some(scene::scene(own.view(), &news, &scores))
        });
        self.kill_cam.take_if(|_| replayed.is_none());
        let frame = json!({
            "scene": scene::scene(view, &news, &scores),
            "killCam": replayed,
            "board": scene::board(view, &scores),
            "chat": Value::from_iter(scene::chat(&news, &scores)),
            "link": {
                "roundTrip": stats.round_trip.map(|own| own.as_millis() as u64),
                "received": stats.bytes_received,
                "sent": stats.bytes_sent,
                "rollbacks": self.rollbacks,
            },
        });
        drop(engine);
        self.client.transmit();
        Ok(frame.to_string())
    }

    /// Says a line to everybody. The end of one that is too long is cut.
    pub fn say(&mut self, text: &str) -> Result<(), JsError> {
        let line = Line(text[..text.floor_char_boundary(types::LINE_BYTES as usize)].into());
        let arena = self.player.view().arena.ok_or(syncgrove::Error::NotConnected)?;
        Ok(self.client.engine().call(arena, Arena::SAY, line)?)
    }

    /// Adds delay and loss to the link.
    pub fn simulate(&mut self, round_trip_millis: u32, loss: f64) {
        self.client.simulate(Duration::from_millis(round_trip_millis.into()), loss);
    }
}

fn main() {}
