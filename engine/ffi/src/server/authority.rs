//! Letting players write.

use std::ffi::c_void;

use super::SgServer;
use super::choices::SgSuccession;
use crate::binding::batch::End;
use crate::binding::{SgBinding, Sort};
use crate::ids::{SgObject, SgPlayer, to_object, to_player};
use crate::status::{SgStatus, change, inspect};

/// Hands the object's client-writable units to a player who has it in scope. An event says when.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_grant_authority(
    server: Option<&mut SgServer>,
    object: SgObject,
    player: SgPlayer,
) -> SgStatus {
    change(server, |server| Ok(server.grant_authority(to_object(object), to_player(player))?))
}

/// Hands the object back to the server, and makes the server its successor.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_reclaim_authority(
    server: Option<&mut SgServer>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.reclaim_authority(to_object(object))?))
}

/// Says who gets the object when it has no player to write it.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_succession(
    server: Option<&mut SgServer>,
    object: SgObject,
    succession: SgSuccession,
) -> SgStatus {
    change(server, |server| Ok(server.set_succession(to_object(object), succession.resolve()?)?))
}

/// Reads a node as it was before the player's writes that no tick has sent yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_before_write(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        unsafe { binding.read_into(value, || server.before_write(object, binding.node())) }
    })
}

/// Writes a node that a player has authority over. The player is told, and goes on from there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_correct(
    server: Option<&mut SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    change(server, |server| {
        let (binding, object) = server.target(binding, Sort::Node, object)?;
        // SAFETY: the contract covers the struct.
        let value = unsafe { binding.source(value) }?;
        Ok(server.correct(object, binding.node(), value)?)
    })
}

/// Undoes the player's writes that no tick has sent yet. The player is told.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_reject_write(
    server: Option<&mut SgServer>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.reject_write(to_object(object))?))
}
