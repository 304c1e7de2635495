//! Holds a mirror against its origin in every tick.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::time::Duration;

use crate::feed::{FeedError, FeedHeader, Mirror, Recording, Replay, Ring, View};
use crate::{ClientConfig, ClientEvent, Config, DisconnectReason, PlayerId, Server, Threads, Tick};

/// It seeks once in this many ticks, which is no multiple of the ticks between key frames.
const SEEK_PERIOD: u64 = 41;
const SPAN_TICKS: f32 = 48.0;

/// Feeds a mirror from a server, and compares the two in every tick.
///
/// Now and then it starts the mirror again by a seek in a recording of the last ticks, and plays that
/// recording as one of the players.
#[derive(Debug)]
pub struct MirrorCheck {
    ring: Ring,
    mirror: Mirror,
    /// The players whose sessions ended after the last tick's frames were made.
    leaving: BTreeSet<PlayerId>,
    compared: u64,
    failure: Option<String>,
}

fn config() -> Config {
    Config::default().threads(Threads::Inline)
}

impl MirrorCheck {
    /// Starts the server's feed.
    pub fn new(server: &mut Server) -> Result<Self, FeedError> {
        let ring =
            Ring::new(server, Duration::from_secs_f32(SPAN_TICKS / server.config().tick_rate));
        let header = FeedHeader::read(&FeedHeader::of(server).to_bytes()[..])?;
        let mirror = Mirror::new(&header, config())?;
        Ok(Self { ring, mirror, leaving: BTreeSet::new(), compared: 0, failure: None })
    }

    /// Call it after each tick, before the world is changed again.
    pub fn after_tick(&mut self, server: &Server) {
        if self.failure.is_none() {
            let tick = server.current_tick().back(1);
            self.failure = self.check(server, tick).err().map(|cause| format!("{tick}: {cause}"));
        }
    }

    /// The ticks that were compared, or the first difference.
    pub fn result(&self) -> Result<u64, &str> {
        self.failure.as_deref().map_or(Ok(self.compared), Err)
    }

    fn check(&mut self, server: &Server, tick: Tick) -> Result<(), Box<dyn std::error::Error>> {
        self.ring.record(server)?;
        self.mirror.apply(server.feed().ok_or("the feed was stopped")?)?;
        let leaving = self.mirror.origin_players().filter(|&own| server.bandwidth(own).is_none());
        let earlier = std::mem::replace(&mut self.leaving, leaving.collect());
        if let Some(player) = earlier.intersection(&self.leaving).next() {
            return Err(format!("the mirror still has {player}").into());
        }
        if !self.leaving.is_empty() {
            return Ok(());
        }
        self.mirror.compare(server)?;
        self.compared += 1;
        if self.compared.is_multiple_of(SEEK_PERIOD) {
            let mut recording = Recording::open(Cursor::new(self.ring.to_recording()))?;
            self.mirror = recording.mirror_at(tick, config())?;
            self.mirror.compare(server).map_err(|cause| format!("after a seek, {cause}"))?;
            let turn = (self.compared / SEEK_PERIOD) as usize;
            if let Some(player) = server.players().take(1 + turn % 3).last() {
                replay(recording, server, player)?;
            }
        }
        Ok(())
    }
}

fn replay(
    recording: Recording<Cursor<Vec<u8>>>,
    server: &Server,
    player: PlayerId,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut replay = Replay::new(
        recording,
        server.schema().clone(),
        ClientConfig::default(),
        View::Player(player),
    )?;
    while !replay.is_finished() {
        replay.advance(Duration::from_secs_f32(2.0 / server.config().tick_rate))?;
        while let Some(event) = replay.client_mut().poll_event() {
            match event {
                ClientEvent::ResourceNeeded { path } => replay.client_mut().resource_ready(&path),
                // It has a despawned object with calls to run, whose slot a full server has used again.
                ClientEvent::Disconnected { reason: DisconnectReason::TooFarBehind } => {}
                ClientEvent::Disconnected { reason } => {
                    return Err(format!("a replay ended: {reason}").into());
                }
                _ => {}
            }
        }
    }
    Ok(replay.mirror().compare(server).map_err(|cause| format!("after a replay, {cause}"))?)
}
