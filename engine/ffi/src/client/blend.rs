//! The clock, and the poses to draw.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Duration;

use syncgrove::{
    BlendConfig, BlendDelay, BlendMode, Error, ErrorSmoothing, ObjectId, Pose, Tick, Time,
};

use super::SgClient;
use crate::binding::batch::End;
use crate::binding::{SgBinding, Sort, some_value};
use crate::ids::{
    Number, SgMicros, SgObject, adopt, adopt_time, resolve, to_object, unknown_choice,
};
use crate::memory::{fill, give, list_sized, required, settings};
use crate::status::{Outcome, SgStatus, change, guard, inspect};

/// Which moment a pose shows, and how.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgBlend(pub u32);

impl SgBlend {
    /// The render time, between two states. Accurate and smooth, but in the past.
    pub const INTERPOLATE: Self = Self(0);
    /// The server's present, carried on from the newest state. Errors are smoothed away.
    pub const PREDICT: Self = Self(1);
    /// Like predict, but each new state takes effect at once.
    pub const PRECISE: Self = Self(2);
    /// The newest state as it is.
    pub const NONE: Self = Self(3);
    /// For one object: the mode of the settings.
    pub const SHARED: Self = Self(4);
}

resolve!(SgBlend -> BlendMode {
    INTERPOLATE => BlendMode::Interpolate,
    PREDICT => BlendMode::Predict,
    PRECISE => BlendMode::Precise,
    NONE => BlendMode::None,
});

/// How far behind the server's time an object is interpolated.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgDelay(pub u32);

impl SgDelay {
    /// The render delay, which follows the updates of all objects that have it.
    pub const SHARED: Self = Self(0);
    /// One that follows this object's updates alone.
    pub const OWN: Self = Self(1);
    /// A given time, up to `max_delay`.
    pub const FIXED: Self = Self(2);
}

/// The settings of blending. Each default is in brackets.
#[repr(C)]
pub struct SgBlendConfig {
    size: usize,
    mode: SgBlend,
    /// Takes errors out by steering, so that the velocity has no jump either.
    smooths_velocity: bool,
    /// The update intervals by which the render time stays behind the states that arrive (2).
    delay_intervals: f64,
    /// The most that the render time is behind the server's (600 ms).
    max_delay: SgMicros,
    /// How far past its newest state an object is carried on at full speed (300 ms).
    max_prediction: SgMicros,
    /// It then slows to a stop over this time (200 ms).
    stop_time: SgMicros,
    /// How long it takes to smooth an error away (100 ms).
    smoothing_time: SgMicros,
    /// An error of more metres than this is jumped (8).
    snap_on_screen: f64,
    /// The same for an object that is off screen (0.5).
    snap_off_screen: f64,
}

impl SgBlendConfig {
    fn resolve(&self) -> Outcome<BlendConfig> {
        let mut config = BlendConfig::default();
        config.mode = self.mode.resolve()?;
        if self.smooths_velocity {
            config.smoothing = ErrorSmoothing::Velocity;
        }
        adopt(&mut config.delay_intervals, self.delay_intervals);
        adopt(&mut config.snap_on_screen, self.snap_on_screen);
        adopt(&mut config.snap_off_screen, self.snap_off_screen);
        adopt_time(&mut config.max_delay, self.max_delay);
        adopt_time(&mut config.max_prediction, self.max_prediction);
        adopt_time(&mut config.stop_time, self.stop_time);
        adopt_time(&mut config.smoothing_time, self.smoothing_time);
        Ok(config)
    }
}

/// Where to show an object. What its node lacks is zero, or the identity.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgPose {
    object: SgObject,
    /// In metres.
    position: [f64; 3],
    /// In metres per second.
    velocity: [f64; 3],
    /// A unit quaternion: x, y, z and w.
    rotation: [f64; 4],
}

fn flatten((object, Pose { position, velocity, rotation, .. }): (ObjectId, Pose)) -> SgPose {
    SgPose { object: object.number(), position, velocity, rotation }
}

/// Two moments on the server's clock. Neither ever runs backwards.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgClock {
    /// The present.
    server_time: SgMicros,
    /// The moment that interpolation shows.
    render_time: SgMicros,
}

/// Changes how poses are blended. `config` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_set_blending(
    client: Option<&mut SgClient>,
    config: *const SgBlendConfig,
) -> SgStatus {
    change(client, |client| {
        // SAFETY: the contract covers the settings.
        Ok(client.set_blend_config(unsafe { settings(config) }?.resolve()?)?)
    })
}

/// Says whether the player can see an object, which decides how large an error is jumped.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_on_screen(
    client: Option<&mut SgClient>,
    object: SgObject,
    is_on_screen: bool,
) -> SgStatus {
    change(client, |client| Ok(client.set_on_screen(to_object(object), is_on_screen)?))
}

/// Reads the server's clock at the local time `now`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_clock(
    client: Option<&mut SgClient>,
    now: SgMicros,
    out: *mut SgClock,
    size: usize,
) -> SgStatus {
    change(client, |client| {
        let now = Time::from_micros(now);
        let times = client.server_time(now).zip(client.render_time(now));
        let (server, render) = times.ok_or(Error::NotConnected)?;
        let clock = SgClock { server_time: server.as_micros(), render_time: render.as_micros() };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, clock) }
    })
}

/// Gives the pose at `now` of a node with a position, a velocity or a rotation. Give every call of
/// one frame the same time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_blended(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    now: SgMicros,
    out: *mut SgPose,
    size: usize,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        let pose = some_value(client.blended(object, binding.node(), Time::from_micros(now)))?;
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, flatten((object, pose))) }
    })
}

/// Lists the poses at `now` of every object of the binding's type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_blend_all(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    now: SgMicros,
    out: *mut SgPose,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, poses, .. } = required(client, "client")?;
        let binding = SgBinding::of(binding, Sort::Node)?;
        engine.change(|client| {
            client.blend_all(binding.object_type, binding.node(), Time::from_micros(now), poses);
            // SAFETY: the contract covers the buffer.
            unsafe { list_sized((out, size, capacity), count, poses.drain(..).map(flatten)) }
        })
    })
}

/// Reads a node as of the moment that its pose shows, with its floats, vectors, angles, directions
/// and rotations blended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_blended_value(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    now: SgMicros,
    value: *mut c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        let read = || client.blended_value(object, binding.node(), Time::from_micros(now));
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, read) }
    })
}

/// Gives an object a mode of its own.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_blend_mode(
    client: Option<&mut SgClient>,
    object: SgObject,
    mode: SgBlend,
) -> SgStatus {
    change(client, |client| {
        let mode = (mode.0 != SgBlend::SHARED.0).then(|| mode.resolve()).transpose()?;
        Ok(client.set_blend_mode(to_object(object), mode)?)
    })
}

/// Gives an object a delay of its own. `time` is for `SG_DELAY_FIXED`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_blend_delay(
    client: Option<&mut SgClient>,
    object: SgObject,
    delay: SgDelay,
    time: SgMicros,
) -> SgStatus {
    change(client, |client| {
        let delay = match delay {
            SgDelay::SHARED => BlendDelay::Shared,
            SgDelay::OWN => BlendDelay::Own,
            SgDelay::FIXED => BlendDelay::Fixed(Duration::from_micros(time)),
            SgDelay(other) => return Err(unknown_choice("SgDelay", other)),
        };
        Ok(client.set_blend_delay(to_object(object), delay)?)
    })
}

/// Gives the render time of one object at `now`, which differs if it has a delay of its own.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_render_time_of(
    client: Option<&mut SgClient>,
    object: SgObject,
    now: SgMicros,
    out: Option<&mut MaybeUninit<SgMicros>>,
) -> SgStatus {
    change(client, |client| {
        let time = client.render_time_of(to_object(object), Time::from_micros(now));
        give(out, || Ok(time.ok_or(Error::NotConnected)?.as_micros()))
    })
}

/// Gives the time of a tick on the server's clock, counted from the newest packet at the tick rate.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_time_of(
    client: Option<&SgClient>,
    tick: u64,
    out: Option<&mut MaybeUninit<SgMicros>>,
) -> SgStatus {
    inspect(client, |client| {
        give(out, || Ok(client.time_of(Tick(tick)).ok_or(Error::NotConnected)?.as_micros()))
    })
}
