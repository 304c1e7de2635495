//! A client's events, and the values in them.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::{Client, ClientEvent, Time};

use super::SgClient;
use crate::binding::{SgBinding, Sort};
use crate::event::SgEvent;
use crate::ids::SgMicros;
use crate::memory::{Results, required};
use crate::status::{SgStatus, guard};

/// Taking a despawn ends its object, which the batch's earlier events may still need.
fn may_join(client: &Client, before: Option<&ClientEvent>) -> bool {
    let is_despawn = |event: &ClientEvent| matches!(event, ClientEvent::Despawned { .. });
    !client.peek_event().is_some_and(is_despawn) || before.is_none_or(is_despawn)
}

/// # Safety
/// As for [`Results::new`].
unsafe fn poll(
    client: Option<&mut SgClient>,
    (out, size, capacity): (*mut SgEvent, usize, usize),
    count: Option<&mut MaybeUninit<usize>>,
    next: impl Fn(&mut Client) -> Option<ClientEvent>,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, polled, .. } = required(client, "client")?;
        // SAFETY: the caller vouches for the buffer.
        let out = unsafe { Results::new(out, size, capacity) }?;
        let next = |client: &mut Client, before: Option<&ClientEvent>| {
            may_join(client, before).then(|| next(client))?
        };
        engine.change(|client| polled.refill(client, (out, count), next))
    })
}

/// Takes up to `capacity` events. After receiving, poll until `count` is 0: a batch ends early
/// before a despawn, so that the objects of its other events can still be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_poll(
    client: Option<&mut SgClient>,
    out: *mut SgEvent,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    // SAFETY: the contract covers the buffer.
    unsafe { poll(client, (out, size, capacity), count, Client::poll_event) }
}

/// Like `sg_client_poll`, but an event waits until the render time at `now` has reached it. From then
/// on `sg_client_blend_all` has just the objects that the events have given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_poll_at(
    client: Option<&mut SgClient>,
    now: SgMicros,
    out: *mut SgEvent,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    let next = |client: &mut Client| client.poll_event_at(Time::from_micros(now));
    // SAFETY: the contract covers the buffer.
    unsafe { poll(client, (out, size, capacity), count, next) }
}

/// Reads the value in event `index` of the last poll: a call's arguments, or what a node or an
/// element was before its change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_event_value(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    index: usize,
    value: *mut c_void,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, polled, .. } = required(client, "client")?;
        let (client, binding) = (engine.get()?, required(binding, "binding")?);
        let event = polled.get(index, binding)?;
        let read = || match (event, binding.sort) {
            (ClientEvent::Call(call), Sort::Call) => client.args(call, binding.call()),
            (ClientEvent::Changed(change) | ClientEvent::NodeRemoved(change), Sort::Node) => {
                client.old_value(change, binding.node())
            }
            (ClientEvent::Element(change), Sort::Collection) => {
                client.old_element(change, binding.collection())
            }
            _ => None,
        };
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, read) }
    })
}
