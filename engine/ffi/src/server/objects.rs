//! Spawning, despawning and listing objects.

use std::mem::MaybeUninit;

use syncgrove::ObjectType;

use super::SgServer;
use super::config::SgSpawnOptions;
use crate::binding::batch::End;
use crate::ids::{Number, SgObject, SgPlayer, given, to_object};
use crate::memory::{SgText, array, fill, give, list, settings};
use crate::status::{SgStatus, change, inspect};

/// An object on the server.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgServerObject {
    /// Of a sub-object.
    parent: SgObject,
    owner: SgPlayer,
    /// Who writes its client-writable units. 0 is the server.
    authority: SgPlayer,
    object_type: u16,
}

/// Makes an object with its archetype's values, or else the defaults. No player gets it before
/// `sg_server_finish_spawn`; until then its init-only nodes can be set. `options` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_begin_spawn(
    server: Option<&mut SgServer>,
    object_type: u16,
    options: *const SgSpawnOptions,
    out: Option<&mut MaybeUninit<SgObject>>,
) -> SgStatus {
    change(server, |server| {
        // SAFETY: the contract covers the settings.
        let own = unsafe { settings(options) }?;
        let resources = own.resources()?;
        let options = own.resolve(&resources)?;
        give(out, || Ok(server.begin_spawn(ObjectType(object_type), options)?.number()))
    })
}

/// Lets players have an object, with all its sub-objects.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_finish_spawn(
    server: Option<&mut SgServer>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.finish_spawn(to_object(object))?))
}

/// Ends an object and its sub-objects. Its id is stale at once.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_despawn(server: Option<&mut SgServer>, object: SgObject) -> SgStatus {
    change(server, |server| Ok(server.despawn(to_object(object))?))
}

/// Despawns many objects, faster than one by one. If some do not exist, the others still end and the
/// first error is returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_despawn_many(
    server: Option<&mut SgServer>,
    objects: *const SgObject,
    count: usize,
) -> SgStatus {
    change(server, |server| {
        // SAFETY: the contract covers the array.
        let objects = unsafe { array(objects, count, "objects") }?;
        Ok(server.despawn_each(&Vec::from_iter(objects.iter().copied().map(to_object)))?)
    })
}

/// Attaches an object to a parent, moves it to another, or with 0 detaches it. It keeps its id and
/// its owner. A cycle is an error.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_parent(
    server: Option<&mut SgServer>,
    object: SgObject,
    parent: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.set_parent(to_object(object), given(parent).map(to_object))?))
}

/// Defines an archetype, for good, with the values that an object has now.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_define_archetype(
    server: Option<&mut SgServer>,
    path: SgText,
    object: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.define_archetype_from(path.get("path")?, to_object(object))?))
}

/// Tells every player, now and when it joins, that a level's object is destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_destroy_placed(
    server: Option<&mut SgServer>,
    level: SgText,
    name: SgText,
) -> SgStatus {
    change(server, |server| Ok(server.destroy_placed(level.get("level")?, name.get("name")?)?))
}

/// Stops telling players which objects of a level were destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_forget_level(server: Option<&mut SgServer>, level: SgText) -> SgStatus {
    change(server, |server| level.get("level").map(|level| server.forget_level(level)))
}

/// Lists the sub-objects of `parent`, or with 0 every object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_objects(
    server: Option<&SgServer>,
    parent: SgObject,
    out: *mut SgObject,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        let objects: &mut dyn Iterator<Item = _> = match given(parent) {
            Some(parent) => &mut server.sub_objects(server.find(parent)?.0),
            None => &mut server.objects(),
        };
        // SAFETY: the contract covers the buffer.
        unsafe { list(out, capacity, count, objects.map(Number::number)) }
    })
}

/// Describes an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_object(
    server: Option<&SgServer>,
    object: SgObject,
    out: *mut SgServerObject,
    size: usize,
) -> SgStatus {
    inspect(server, |server| {
        let (object, object_type) = server.find(object)?;
        let info = SgServerObject {
            parent: server.parent(object).number(),
            owner: server.owner(object).number(),
            authority: server.authority(object).number(),
            object_type: object_type.0,
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, info) }
    })
}
