//! Editing and reading lists, maps and sets.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::SgServer;
use crate::binding::batch::End;
use crate::binding::key::SgKey;
use crate::binding::{SgBinding, Sort, some_value};
use crate::ids::SgObject;
use crate::memory::array;
use crate::status::{SgStatus, change, inspect};

/// Appends an element to a list. `key` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_push(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
    key: Option<&mut MaybeUninit<u64>>,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        let pushed = server.push(object, binding.collection(), value)?;
        key.map(|key| key.write(pushed));
        Ok(())
    })
}

/// Adds an element to a list in front of the one with the key `before`. `key` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_insert_before(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    before: u64,
    value: *const c_void,
    key: Option<&mut MaybeUninit<u64>>,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        let added = server.insert_before(object, binding.collection(), before, value)?;
        key.map(|key| key.write(added));
        Ok(())
    })
}

/// Moves an element of a list in front of the one with the key `*before`, or with null to the end.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_move_before(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: u64,
    before: Option<&u64>,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        Ok(server.move_before(object, binding.collection(), key, before.copied())?)
    })
}

/// Makes a list equal to `count` structs that are `stride` bytes apart, and sends only the difference.
/// An element that is still there keeps its key, so this also sorts a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set_list(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    values: *const c_void,
    stride: usize,
    count: usize,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        // SAFETY: the contract covers the array.
        let values = unsafe { binding.sources(values, stride, count) }?;
        Ok(server.set_list(object, binding.collection(), values)?)
    })
}

/// Makes a map or a set equal to `count` keys and as many structs, and sends only the difference.
/// A set has no structs: pass null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set_entries(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    keys: *const SgKey,
    values: *const c_void,
    stride: usize,
    count: usize,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        // SAFETY: the contract covers the arrays.
        let (keys, values) =
            unsafe { (array(keys, count, "keys")?, binding.sources(values, stride, count)?) };
        let keys = keys.iter().map(|&key| binding.key(key)).collect::<Result<Vec<_>, _>>()?;
        Ok(server.set_entries(object, binding.map(), keys.into_iter().zip(values))?)
    })
}

/// Sets the element with this key. A map gains it if it is new; a list must have it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_insert(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: u64,
    value: *const c_void,
) -> SgStatus {
    // SAFETY: the contract is the same.
    unsafe { sg_server_insert_entry(server, binding, object, key.into(), value) }
}

/// As `sg_server_insert`, also for keys of text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_insert_entry(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: SgKey,
    value: *const c_void,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(server.insert_entry(object, binding.map(), binding.key(key)?, value)?)
    })
}

/// Removes an element. The others keep their keys.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_remove(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: u64,
) -> SgStatus {
    sg_server_remove_entry(server, binding, object, key.into())
}

/// As `sg_server_remove`, also for keys of text.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_remove_entry(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: SgKey,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        binding.found(key, |key| Ok(server.remove_entry(object, binding.map(), key)?)).map(drop)
    })
}

/// Empties a list, a map or a set.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_clear(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        Ok(server.clear(object, binding.map())?)
    })
}

/// Reads one element of a list or a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_element(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: u64,
    value: *mut c_void,
) -> SgStatus {
    // SAFETY: the contract is the same.
    unsafe { sg_server_entry(server, binding, object, key.into(), value) }
}

/// As `sg_server_element`, also for keys of text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_entry(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    key: SgKey,
    value: *mut c_void,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        let key =
            binding.found(key, |key| Ok(server.entry(object, binding.keys(), key).is_some()))?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || server.entry(object, binding.map(), key)) }
    })
}

/// Lists the keys of a list or a map, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_keys(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: *mut u64,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        let keys = some_value(server.entries(object, binding.keys()))?;
        // SAFETY: the contract covers the buffer.
        unsafe { binding.list_numbers((out, capacity, count), keys) }
    })
}

/// Lists the characters of keys of text, in order, with a NUL after each key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_text_keys(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = server.target(binding, Sort::Collection, object)?;
        let keys = some_value(server.entries(object, binding.keys()))?;
        // SAFETY: the contract covers the buffer.
        unsafe { binding.list_texts((out, capacity, count), keys) }
    })
}
