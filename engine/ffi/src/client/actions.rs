//! What a client's game can do: messages, calls and writes.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::SgClient;
use crate::binding::batch::{Batch, End};
use crate::binding::{SgBinding, Sort};
use crate::delivery::SgDelivery;
use crate::ids::{SgMicros, SgObject, to_object};
use crate::memory::{array, give};
use crate::status::{SgStatus, change, inspect};

/// Queues a message. Unless `life` is 0, it is given up if it is undelivered after that long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_send(
    client: Option<&mut SgClient>,
    bytes: *const u8,
    len: usize,
    delivery: SgDelivery,
    life: SgMicros,
) -> SgStatus {
    change(client, |client| {
        // SAFETY: the contract covers the bytes.
        let bytes = unsafe { array(bytes, len, "bytes") }?;
        Ok(client.send(bytes, delivery.lasting(life)?)?)
    })
}

/// Says whether the queue has room for a reliable message of this length.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_can_send(
    client: Option<&SgClient>,
    len: usize,
    out: Option<&mut MaybeUninit<bool>>,
) -> SgStatus {
    inspect(client, |client| give(out, || Ok(client.can_send(len))))
}

/// Makes a call to the server. It runs after this client's earlier writes to the object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_call(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    args: *const c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Call, object)?;
        // SAFETY: the contract covers the struct.
        let args = unsafe { binding.source(args) }?;
        Ok(client.call(object, binding.call(), args)?)
    })
}

/// Asks the server's game for authority over the object.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_request_authority(
    client: Option<&mut SgClient>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| Ok(client.request_authority(to_object(object))?))
}

/// Gives up authority. The server gets the last write.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_release_authority(
    client: Option<&mut SgClient>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| Ok(client.release_authority(to_object(object))?))
}

/// Writes a node that this client has authority over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_set(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(client.set(object, binding.node(), value)?)
    })
}

/// Takes a removable node from an object that this client has authority over.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_remove_node(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        Ok(client.remove_node(object, binding.node())?)
    })
}

/// Like `sg_client_set`, but other clients snap to the value and do not glide there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_teleport(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(client.teleport(object, binding.node(), value)?)
    })
}

/// Writes a node of many objects, as `sg_server_set_many` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_set_many(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    objects: *const SgObject,
    object_stride: usize,
    values: *const c_void,
    value_stride: usize,
    count: usize,
) -> SgStatus {
    change(client, |client| {
        // SAFETY: the contract covers the arrays.
        let batch = unsafe {
            Batch::new(binding, (objects, object_stride), (values, value_stride), count)
        }?;
        let mut first = Ok(());
        for index in 0..count {
            let item = batch.source(index, |object| client.object_type(object));
            first = first.and(
                item.and_then(|(object, value)| client.set(object, batch.binding.node(), value)),
            );
        }
        Ok(first?)
    })
}
