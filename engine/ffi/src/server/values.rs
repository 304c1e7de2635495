//! Writing and reading nodes.

use std::ffi::c_void;

use super::SgServer;
use crate::binding::batch::{Batch, End};
use crate::binding::{SgBinding, Sort};
use crate::ids::SgObject;
use crate::memory::required;
use crate::status::{SgStatus, change, guard, inspect};

/// Writes a node. Numbers are clamped to their range, and a quantized NaN is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(server.set(object, binding.node(), value)?)
    })
}

/// Like `sg_server_set` for a smooth node, but clients snap to the value and do not glide there.
/// It also moves a node that a player writes, who is then told as by `sg_server_correct`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_teleport(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(server.teleport(object, binding.node(), value)?)
    })
}

/// Writes a node of many objects, on the server's threads. The strides are in bytes, so ids and
/// values can be in one array of structs or in two arrays. If some writes fail, the others still
/// take effect and the first error is returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set_many(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    objects: *const SgObject,
    object_stride: usize,
    values: *const c_void,
    value_stride: usize,
    count: usize,
) -> SgStatus {
    guard(|| {
        let SgServer { engine, indices, .. } = required(server, "server")?;
        // SAFETY: the contract covers the arrays.
        let batch = unsafe {
            Batch::new(binding, (objects, object_stride), (values, value_stride), count)
        }?;
        indices.extend(indices.len()..count);
        engine.change(|server| Ok(batch.write(server, &indices[..count])?))
    })
}

/// Takes a removable node from an object. `sg_server_set` gives it back.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_remove_node(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        Ok(server.remove_node(object, binding.node())?)
    })
}

/// Reads a node as it was quantized. The member of an empty optional field is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_get(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || server.get(object, binding.node())) }
    })
}

/// Reads a node of many objects, with strides as for `sg_server_set_many`. An item that cannot be
/// read is skipped: the optional `found` gets a flag for each, and without it the first error is
/// returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_get_many(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    objects: *const SgObject,
    object_stride: usize,
    values: *mut c_void,
    value_stride: usize,
    count: usize,
    found: *mut bool,
) -> SgStatus {
    inspect(server, |server| {
        // SAFETY: the contract covers the arrays.
        unsafe {
            let batch =
                Batch::new(binding, (objects, object_stride), (values, value_stride), count)?;
            batch.fill(server, found, |object| server.get(object, batch.binding.node()))
        }
    })
}
