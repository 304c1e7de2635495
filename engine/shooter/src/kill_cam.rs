//! The last seconds before a fall, as the killer saw them.

use std::io::Cursor;
use std::time::Duration;

use syncgrove::feed::{self, FeedError, Recording, Replay, Ring};
use syncgrove::{ClientConfig, PlayerId, Tick};

use crate::rules::TICK_RATE;
use crate::{News, Player, View, types};

/// What a kill-cam shows. The server keeps that much.
pub(crate) const SPAN: Duration = Duration::from_secs(4);

/// The message that [`KillCam::open`] takes.
pub(crate) fn clip(ring: &Ring, killer: PlayerId) -> Vec<u8> {
    [&killer.to_bits().get().to_le_bytes()[..], &ring.to_recording()].concat()
}

/// A replay of the last seconds, as the killer saw them.
pub struct KillCam {
    replay: Replay<Cursor<Vec<u8>>>,
    viewer: Player,
}

impl KillCam {
    /// Takes the clip of a [`News::KillCam`].
    pub fn open(mut clip: Vec<u8>) -> Result<Self, FeedError> {
        let killer = clip.first_chunk().and_then(|&own| u64::from_le_bytes(own).try_into().ok());
        let view = feed::View::Player(PlayerId::from_bits(killer.ok_or(FeedError::Foreign)?));
        let recording = Recording::open(Cursor::new(clip.split_off(size_of::<u64>())))?;
        let start = recording.last_tick().0.saturating_sub((SPAN.as_secs_f32() * TICK_RATE) as u64);
        let mut replay = Replay::new(recording, types::schema(), ClientConfig::default(), view)?;
        replay.seek(Tick(start))?;
        Ok(Self { replay, viewer: Player::default() })
    }

    /// Plays on. `None` at the end.
    pub fn frame(&mut self, elapsed: Duration) -> Result<Option<Vec<News>>, FeedError> {
        if self.replay.is_finished() {
            return Ok(None);
        }
        self.replay.advance(elapsed)?;
        let now = self.replay.now();
        Ok(Some(self.viewer.watch(self.replay.client_mut(), now)))
    }

    /// What the last frame has to draw. Its own soldier is the killer.
    pub fn view(&self) -> &View {
        self.viewer.view()
    }
}
