//! Inputs, predicted nodes and predicted spawns.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::{ObjectType, Time};

use super::SgClient;
use crate::binding::batch::End;
use crate::binding::{SgBinding, Sort, some_value};
use crate::ids::{Number, SgMicros, SgObject, to_object};
use crate::memory::{Results, give, list_sized, required};
use crate::status::SgStatus::SG_INVALID;
use crate::status::{SgStatus, change, guard, inspect};

/// One tick for the game to simulate.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SgStep {
    /// The server's tick that it predicts, or 0 if no tick is due.
    tick: u64,
    /// It was simulated before a rollback, so its sounds and effects have been played.
    is_replay: bool,
}

/// The first prediction that the server has proved wrong.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SgRollback {
    /// 0 if all were right.
    object: SgObject,
    /// Every predicted node is as it was after this tick.
    tick: u64,
    /// The ticks after it that `sg_client_next_tick` now gives again.
    replayed_ticks: u64,
    node: u16,
}

/// An object that this client has spawned ahead of the server.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgPredictedSpawn {
    /// Its id on this client. It stays when the copy comes.
    object: SgObject,
    key: u64,
    /// The server's object, once that has arrived. Calls and events name this one.
    copy: SgObject,
    object_type: u16,
}

/// Sets what the player does with an object that it owns. Call it first in each frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_set_input(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Input, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(client.set_input(object, binding.input(), value)?)
    })
}

/// Reads the input of the step's tick, as the server will have it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_input(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Input, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || client.input(object, binding.input())) }
    })
}

/// Has each input take effect this many ticks after it is set, up to 32.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_input_delay(client: Option<&mut SgClient>, ticks: u8) -> SgStatus {
    change(client, |client| Ok(client.set_input_delay(ticks)?))
}

/// Compares the predictions with the states that have arrived, and if one was wrong takes all back
/// to its tick. Call it in each frame, after receiving and before `sg_client_next_tick`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_rollback(
    client: Option<&mut SgClient>,
    out: *mut SgRollback,
    size: usize,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, rollback, .. } = required(client, "client")?;
        // SAFETY: the contract covers the struct.
        let mut out = unsafe { Results::new(out, size, 1) }?;
        engine.change(|client| {
            *rollback = client.rollback().map(|own| (client.object_type(own.object), own));
            let flat = rollback.as_ref().map(|(_, own)| SgRollback {
                object: own.object.number(),
                tick: own.tick.0,
                replayed_ticks: own.replayed_ticks,
                node: own.node.0,
            });
            out.put(0, flat.unwrap_or_default());
            Ok(())
        })
    })
}

/// Reads the node that the last `sg_client_rollback` has named: what this client had predicted, or
/// with `of_server` what the server has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_rollback_value(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    of_server: bool,
    value: *mut c_void,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, rollback, .. } = required(client, "client")?;
        let (client, binding) = (engine.get()?, SgBinding::of(binding, Sort::Node)?);
        let own = rollback.as_ref().filter(|(own, _)| *own == Some(binding.object_type));
        let (_, rollback) = some_value(own)?;
        let read = || match of_server {
            true => client.corrected(rollback, binding.node()),
            false => client.mispredicted(rollback, binding.node()),
        };
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, read) }
    })
}

/// Gives the next tick to simulate: those of a rollback first, and then the new ones. Call it with
/// the frame's time until the tick is 0, and then transmit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_next_tick(
    client: Option<&mut SgClient>,
    now: SgMicros,
    out: *mut SgStep,
    size: usize,
) -> SgStatus {
    change(client, |client| {
        // SAFETY: the contract covers the struct.
        let mut out = unsafe { Results::new(out, size, 1) }?;
        let step = client.next_tick(Time::from_micros(now));
        let step = step.map(|step| SgStep { tick: step.tick.0, is_replay: step.is_replay });
        out.put(0, step.unwrap_or_default());
        Ok(())
    })
}

/// Reads a node's newest prediction, or the server's newest value if it is not predicted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_predicted(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || client.predicted(object, binding.node())) }
    })
}

/// Gives a node its value for the step's tick. From then on it is compared with the server's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_predict(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(client.predict(object, binding.node(), value)?)
    })
}

/// Leaves an object's nodes to the server again.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_stop_predicting(
    client: Option<&mut SgClient>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| {
        client.stop_predicting(to_object(object));
        Ok(())
    })
}

/// Spawns an object in the step's tick, ahead of the server, whose own spawn has the same `key` in
/// `SgSpawnOptions`. The key is not 0. The nodes have their defaults until they are predicted.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_predict_spawn(
    client: Option<&mut SgClient>,
    object_type: u16,
    key: u64,
    out: Option<&mut MaybeUninit<SgObject>>,
) -> SgStatus {
    change(client, |client| {
        if key == 0 {
            return Err(SG_INVALID.because("a key of 0 stands for none"));
        }
        give(out, || Ok(client.predict_spawn_of(key, ObjectType(object_type))?.number()))
    })
}

/// Ends a predicted spawn in the step's tick, for good: its copy is not drawn either.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_predict_despawn(
    client: Option<&mut SgClient>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| Ok(client.predict_despawn(to_object(object))?))
}

/// Lists the predicted spawns that exist in the step's tick, or in the newest one, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_predicted_spawns(
    client: Option<&SgClient>,
    out: *mut SgPredictedSpawn,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(client, |client| {
        let spawns = client.predicted_spawns().map(|spawn| SgPredictedSpawn {
            object: spawn.object.number(),
            key: spawn.key,
            copy: spawn.copy.number(),
            object_type: spawn.object_type.0,
        });
        // SAFETY: the contract covers the buffer.
        unsafe { list_sized((out, size, capacity), count, spawns) }
    })
}
