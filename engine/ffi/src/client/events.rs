//! A client's events, and the values in them.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::{Client, ClientEvent};

use super::SgClient;
use crate::binding::{SgBinding, Sort};
use crate::event::SgEvent;
use crate::memory::{Results, required};
use crate::status::{SgStatus, guard};

/// Taking a despawn ends its object, which the batch's earlier events may still need.
fn next_in_batch(client: &mut Client, before: Option<&ClientEvent>) -> Option<ClientEvent> {
    let is_despawn = |event: &ClientEvent| matches!(event, ClientEvent::Despawned { .. });
    let may_join = !is_despawn(client.peek_event()?) || before.is_none_or(is_despawn);
    may_join.then(|| client.poll_event())?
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
    guard(|| {
        let SgClient { engine, polled, .. } = required(client, "client")?;
        // SAFETY: the contract covers the buffer.
        let out = unsafe { Results::new(out, size, capacity) }?;
        engine.change(|client| polled.refill(client, (out, count), next_in_batch))
    })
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
