//! A client that plays a recording.

use std::mem::MaybeUninit;
use std::time::Duration;

use syncgrove::feed::{Replay, View};
use syncgrove::{Tick, Viewpoint, WorldId};

use super::recording::SgRecording;
use crate::client::host::ClientHost;
use crate::client::{SgClient, SgClientConfig};
use crate::ids::{Number, SgMicros, SgPlayer, given, to_player};
use crate::memory::{fill, give, list, required, settings};
use crate::schema::SgSchema;
use crate::status::{SgStatus, change_host, guard, inspect_host};

/// What a replay shows: what one player got, or what a camera sees.
#[repr(C)]
pub struct SgView {
    size: usize,
    /// The camera's.
    world: u32,
    /// The client has this player's id, scope, private nodes and calls. With 0 it has what a player
    /// without objects or groups would get at the camera.
    player: SgPlayer,
    /// The camera's, in metres.
    position: [f64; 3],
    radius: f64,
}

impl SgView {
    fn resolve(&self) -> View {
        match given(self.player) {
            Some(player) => View::Player(to_player(player)),
            None => {
                View::Free(WorldId(self.world), Viewpoint::new::<f64>(self.position, self.radius))
            }
        }
    }
}

/// Where a replay is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgReplayState {
    /// The last tick that it has played.
    tick: u64,
    /// Give this time to every call of the client that takes `now`.
    now: SgMicros,
    /// It has reached the end, and so has what is drawn.
    is_finished: bool,
}

/// Makes a client that plays a recording from its first tick, with the reads, events and poses of a
/// live one. What it sends is dropped. `schema` may differ from the recorded one as a client's may
/// from its server's. `config` and `view` are optional. Free it with `sg_client_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_replay_new(
    recording: Option<&SgRecording>,
    schema: Option<&SgSchema>,
    config: *const SgClientConfig,
    view: *const SgView,
    out: Option<&mut MaybeUninit<Box<SgClient>>>,
) -> SgStatus {
    guard(|| {
        let (recording, schema) = (required(recording, "recording")?, required(schema, "schema")?);
        // SAFETY: the contract covers both settings.
        let (config, view) = unsafe { (settings(config)?.resolve()?, settings(view)?.resolve()) };
        give(out, || {
            let replay = Replay::new(recording.reopen()?, schema.0.clone(), config, view)?;
            Ok(Box::new(SgClient::new(ClientHost::Replay(replay.into()))))
        })
    })
}

/// Plays on by `elapsed` times the speed, up to the end. Poll after it.
#[unsafe(no_mangle)]
pub extern "C" fn sg_replay_advance(client: Option<&mut SgClient>, elapsed: SgMicros) -> SgStatus {
    change_host(client, |host| Ok(host.replay_mut()?.advance(Duration::from_micros(elapsed))?))
}

/// Goes to a tick, or to the nearest that the recording has. The client starts again as after a
/// reconnect: it spawns every object anew, and has forgotten its resources, watches and blending.
#[unsafe(no_mangle)]
pub extern "C" fn sg_replay_seek(client: Option<&mut SgClient>, tick: u64) -> SgStatus {
    change_host(client, |host| Ok(host.replay_mut()?.seek(Tick(tick))?))
}

/// Changes the view. A camera that moves gets its new scope with the next tick. Any other change is
/// a seek to the present. `view` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_replay_set_view(
    client: Option<&mut SgClient>,
    view: *const SgView,
) -> SgStatus {
    change_host(client, |host| {
        // SAFETY: the contract covers the settings.
        Ok(host.replay_mut()?.set_view(unsafe { settings(view) }?.resolve())?)
    })
}

/// Sets how fast it plays, from 0, which is a pause, to 1,000. It starts at 1.
#[unsafe(no_mangle)]
pub extern "C" fn sg_replay_set_speed(client: Option<&mut SgClient>, speed: f64) -> SgStatus {
    change_host(client, |host| Ok(host.replay_mut()?.set_speed(speed)?))
}

/// Says where a replay is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_replay_state(
    client: Option<&SgClient>,
    out: *mut SgReplayState,
    size: usize,
) -> SgStatus {
    inspect_host(client, |host| {
        let replay = host.replay()?;
        let (tick, now) = (replay.tick().0, replay.now().as_micros());
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, SgReplayState { tick, now, is_finished: replay.is_finished() }) }
    })
}

/// Lists the players whom the recorded server had at the replay's tick, for `SgView`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_replay_players(
    client: Option<&SgClient>,
    out: *mut SgPlayer,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect_host(client, |host| {
        let players = host.replay()?.mirror().origin_players();
        // SAFETY: the contract covers the buffer.
        unsafe { list(out, capacity, count, players.map(Number::number)) }
    })
}
