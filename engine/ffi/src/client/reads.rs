//! Reading the replica.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use syncgrove::NodeId;

use super::SgClient;
use crate::binding::batch::{Batch, End};
use crate::binding::key::SgKey;
use crate::binding::{SgBinding, Sort, some_value};
use crate::ids::{Number, SgObject, given, unknown_choice};
use crate::memory::{fill, give, list, list_text};
use crate::status::{SgStatus, inspect};

/// An object on a client.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgClientObject {
    /// Of a sub-object.
    parent: SgObject,
    /// The paths that it needs, with its level and its archetype.
    resource_count: usize,
    object_type: u16,
    is_owner: bool,
    has_authority: bool,
}

/// One of an object's paths.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgPath(pub u32);

impl SgPath {
    /// Its archetype.
    pub const ARCHETYPE: Self = Self(0);
    /// Its level.
    pub const LEVEL: Self = Self(1);
    /// Its stable name in its level.
    pub const NAME: Self = Self(2);
    /// The one at `index` of all that it needs.
    pub const RESOURCE: Self = Self(3);
}

/// Lists the sub-objects of `parent`, or with 0 every object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_objects(
    client: Option<&SgClient>,
    parent: SgObject,
    out: *mut SgObject,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(client, |client| {
        let objects: &mut dyn Iterator<Item = _> = match given(parent) {
            Some(parent) => &mut client.sub_objects(client.find(parent)?.0),
            None => &mut client.objects(),
        };
        // SAFETY: the contract covers the buffer.
        unsafe { list(out, capacity, count, objects.map(Number::number)) }
    })
}

/// Describes an object. A reference is resolved exactly when this works for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_object(
    client: Option<&SgClient>,
    object: SgObject,
    out: *mut SgClientObject,
    size: usize,
) -> SgStatus {
    inspect(client, |client| {
        let (object, object_type) = client.find(object)?;
        let info = SgClientObject {
            parent: client.parent(object).number(),
            resource_count: client.resources(object).count(),
            object_type: object_type.0,
            is_owner: client.is_owner(object),
            has_authority: client.has_authority(object),
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, info) }
    })
}

/// Lists the characters of one of an object's paths, with a NUL as the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_path(
    client: Option<&SgClient>,
    object: SgObject,
    path: SgPath,
    index: usize,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(client, |client| {
        let (object, _) = client.find(object)?;
        let text = some_value(match path {
            SgPath::ARCHETYPE => client.archetype(object),
            SgPath::LEVEL => client.level(object),
            SgPath::NAME => client.name(object),
            SgPath::RESOURCE => client.resources(object).nth(index),
            SgPath(other) => return Err(unknown_choice("SgPath", other)),
        })?;
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), text) }
    })
}

/// Reads a node's newest value: this client's own if it has authority, or else the server's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_get(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || client.get(object, binding.node())) }
    })
}

/// Reads a node of many objects, as `sg_server_get_many` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_get_many(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    objects: *const SgObject,
    object_stride: usize,
    values: *mut c_void,
    value_stride: usize,
    count: usize,
    found: *mut bool,
) -> SgStatus {
    inspect(client, |client| {
        // SAFETY: the contract covers the arrays.
        unsafe {
            let batch =
                Batch::new(binding, (objects, object_stride), (values, value_stride), count)?;
            batch.fill(client, found, |object| client.get(object, batch.binding.node()))
        }
    })
}

/// Reads one element of a list or a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_element(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: u64,
    value: *mut c_void,
) -> SgStatus {
    // SAFETY: the contract is the same.
    unsafe { sg_client_entry(client, binding, object, key.into(), value) }
}

/// As `sg_client_element`, also for keys of text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_entry(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: SgKey,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Collection, object)?;
        let key =
            binding.found(key, |key| Ok(client.entry(object, binding.keys(), key).is_some()))?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || client.entry(object, binding.map(), key)) }
    })
}

/// Lists the keys of a list or a map, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_keys(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: *mut u64,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Collection, object)?;
        let keys = some_value(client.entries(object, binding.keys()))?;
        // SAFETY: the contract covers the buffer.
        unsafe { binding.list_numbers((out, capacity, count), keys) }
    })
}

/// Lists the characters of keys of text, in order, with a NUL after each key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_text_keys(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Collection, object)?;
        let keys = some_value(client.entries(object, binding.keys()))?;
        // SAFETY: the contract covers the buffer.
        unsafe { binding.list_texts((out, capacity, count), keys) }
    })
}

/// Says whether the server keeps this node or collection of the object from this player. A read
/// gives `SG_NO_VALUE` for that, and also for a removable node that the object lacks.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_is_hidden(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: Option<&mut MaybeUninit<bool>>,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.node_or_collection(binding, object)?;
        give(out, || Ok(client.is_hidden(object, NodeId(binding.id))))
    })
}

/// Reads a node as the server last sent it. Games that predict reconcile against this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_confirmed(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || Some(client.confirmed(object, binding.node())?.0)) }
    })
}

/// Gives the tick at which the server had the state of this node's or collection's unit.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_confirmed_tick(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: Option<&mut MaybeUninit<u64>>,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.node_or_collection(binding, object)?;
        give(out, || Ok(some_value(client.confirmed_tick(object, NodeId(binding.id)))?.0))
    })
}

/// Replaces a value with what it becomes when the server writes it to the node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_quantize(
    client: Option<&SgClient>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(client, |client| {
        let (binding, object) = client.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct, which is read whole before any of it is filled.
        unsafe {
            let before = binding.source(value)?;
            binding.read_into(value, || client.quantize(object, binding.node(), &before))
        }
    })
}
