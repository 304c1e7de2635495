//! Events, messages and calls.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::{Recipients, ServerEvent};

use super::SgServer;
use super::choices::SgTo;
use crate::binding::batch::End;
use crate::binding::{SgBinding, Sort};
use crate::delivery::SgDelivery;
use crate::event::SgEvent;
use crate::ids::{SgMicros, SgObject, SgPlayer, to_player, unknown_choice};
use crate::memory::{Results, array, give, required};
use crate::status::{SgStatus, change, guard, inspect};

/// Takes up to `capacity` events. After each ingest and each tick, poll until `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_poll(
    server: Option<&mut SgServer>,
    out: *mut SgEvent,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let SgServer { engine, polled, .. } = required(server, "server")?;
        // SAFETY: the contract covers the buffer.
        let out = unsafe { Results::new(out, size, capacity) }?;
        engine.change(|server| polled.refill(server, (out, count), |server, _| server.poll_event()))
    })
}

/// Reads the arguments of the call that is event `index` of the last poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_event_value(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    index: usize,
    value: *mut c_void,
) -> SgStatus {
    guard(|| {
        let SgServer { engine, polled, .. } = required(server, "server")?;
        let (server, binding) = (engine.get()?, required(binding, "binding")?);
        let event = polled.get(index, binding)?;
        let read = || match (event, binding.sort) {
            (ServerEvent::Call { call, .. }, Sort::Call) => server.args(call, binding.call()),
            _ => None,
        };
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, read) }
    })
}

/// Queues a message. Unless `life` is 0, it is given up if it is undelivered after that long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_send(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    bytes: *const u8,
    len: usize,
    delivery: SgDelivery,
    life: SgMicros,
) -> SgStatus {
    change(server, |server| {
        // SAFETY: the contract covers the bytes.
        let bytes = unsafe { array(bytes, len, "bytes") }?;
        Ok(server.send(to_player(player), bytes, delivery.lasting(life)?)?)
    })
}

/// Says whether the player's queue has room for a reliable message of this length.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_can_send(
    server: Option<&SgServer>,
    player: SgPlayer,
    len: usize,
    out: Option<&mut MaybeUninit<bool>>,
) -> SgStatus {
    inspect(server, |server| give(out, || Ok(server.can_send(to_player(player), len))))
}

/// Makes a call. Its recipients run it once they have all that was written to the object before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_call(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    args: *const c_void,
    to: SgTo,
    player: SgPlayer,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Call, object)?;
        // SAFETY: the contract covers the struct.
        let args = unsafe { binding.source(args) }?;
        let recipients = match to {
            SgTo::ALL => Recipients::AllExcept(to_player(player)),
            SgTo::OWNER => Recipients::Owner,
            SgTo::PLAYER => Recipients::Player(to_player(player)),
            SgTo(other) => return Err(unknown_choice("SgTo", other)),
        };
        Ok(server.call(object, binding.call(), args, recipients)?)
    })
}
