//! Who gets which objects, and how soon.

use std::mem::MaybeUninit;

use smallvec::SmallVec;
use syncgrove::limits::MAX_VIEWPOINTS;
use syncgrove::{Server, Viewpoint, WorldId};

use super::SgServer;
use super::choices::{SgRelevance, SgReveal, SgVisibility};
use crate::ids::{Number, SgGroup, SgObject, SgPlayer, given, to_group, to_object, to_player};
use crate::memory::{give, settings_iter};
use crate::schema::choices::SgImportance;
use crate::status::{Outcome, SgStatus, change};

/// A place from which a player sees, in metres.
#[repr(C)]
pub struct SgViewpoint {
    size: usize,
    position: [f64; 3],
    radius: f64,
}

/// Sets the places from which the player sees. With none, it has no object for being near.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set_viewpoints(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    viewpoints: *const SgViewpoint,
    count: usize,
) -> SgStatus {
    change(server, |server| {
        // SAFETY: the contract covers the array.
        let own = unsafe { settings_iter(viewpoints, count, "viewpoints") }?;
        let own = own.map(|own| own.map(|own| Viewpoint::new::<f64>(own.position, own.radius)));
        let own = own.collect::<Outcome<SmallVec<[_; MAX_VIEWPOINTS]>>>()?;
        Ok(server.set_viewpoints(to_player(player), &own)?)
    })
}

/// Moves the player to another world. It starts in world 0.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_player_world(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    world: u32,
) -> SgStatus {
    change(server, |server| Ok(server.set_player_world(to_player(player), WorldId(world))?))
}

/// Asks for an `SG_EVENT_SYNCED` on both ends, as after a move to another world. It comes once the
/// player has what the next tick puts in its scope, and has dropped what left it. It takes the place
/// of one that is still awaited.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_request_sync(
    server: Option<&mut SgServer>,
    player: SgPlayer,
) -> SgStatus {
    change(server, |server| Ok(server.request_sync(to_player(player))?))
}

/// Moves the object to another world.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_world(
    server: Option<&mut SgServer>,
    object: SgObject,
    world: u32,
) -> SgStatus {
    change(server, |server| Ok(server.set_world(to_object(object), WorldId(world))?))
}

/// Changes who has the object.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_relevance(
    server: Option<&mut SgServer>,
    object: SgObject,
    relevance: SgRelevance,
) -> SgStatus {
    change(server, |server| {
        let relevance = relevance.resolve()?.unwrap_or(server.config().relevance);
        Ok(server.set_relevance(to_object(object), relevance)?)
    })
}

/// Overrides the rules for one object and one player.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_visibility(
    server: Option<&mut SgServer>,
    object: SgObject,
    player: SgPlayer,
    visibility: SgVisibility,
) -> SgStatus {
    change(server, |server| {
        Ok(server.set_visibility(to_player(player), to_object(object), visibility.resolve()?)?)
    })
}

/// Gives the object and its sub-objects an owner, or with 0 none.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_owner(
    server: Option<&mut SgServer>,
    object: SgObject,
    owner: SgPlayer,
) -> SgStatus {
    change(server, |server| Ok(server.set_owner(to_object(object), given(owner).map(to_player))?))
}

/// Makes a group. Its members have its objects in scope.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_create_group(
    server: Option<&mut SgServer>,
    reveal: SgReveal,
    out: Option<&mut MaybeUninit<SgGroup>>,
) -> SgStatus {
    change(server, |server| give(out, || Ok(server.create_group(reveal.resolve()?)?.number())))
}

/// Dissolves a group.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_remove_group(
    server: Option<&mut SgServer>,
    group: SgGroup,
) -> SgStatus {
    change(server, |server| Ok(server.remove_group(to_group(group))?))
}

/// Makes the player a member of the group, or ends that.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_member(
    server: Option<&mut SgServer>,
    group: SgGroup,
    player: SgPlayer,
    is_member: bool,
) -> SgStatus {
    change(server, |server| {
        let edit = if is_member { Server::join_group } else { Server::leave_group };
        Ok(edit(server, to_group(group), to_player(player))?)
    })
}

/// Puts the object into the group, or takes it out.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_in_group(
    server: Option<&mut SgServer>,
    group: SgGroup,
    object: SgObject,
    is_in: bool,
) -> SgStatus {
    change(server, |server| {
        let edit = if is_in { Server::add_to_group } else { Server::remove_from_group };
        Ok(edit(server, to_group(group), to_object(object))?)
    })
}

/// Names the group whose members get the object's group-only nodes, or with 0 none.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_audience(
    server: Option<&mut SgServer>,
    object: SgObject,
    group: SgGroup,
) -> SgStatus {
    change(server, |server| Ok(server.set_audience(to_object(object), given(group).map(to_group))?))
}

/// Gives the object the audience of whichever parent it has, until its own is set.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_inherit_audience(
    server: Option<&mut SgServer>,
    object: SgObject,
) -> SgStatus {
    change(server, |server| Ok(server.inherit_audience(to_object(object))?))
}

/// Raises or lowers the object's priority for one player, or with 0 for all.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_importance(
    server: Option<&mut SgServer>,
    object: SgObject,
    player: SgPlayer,
    importance: SgImportance,
) -> SgStatus {
    change(server, |server| {
        let (object, importance) = (to_object(object), importance.resolve()?);
        Ok(match given(player) {
            Some(player) => server.set_importance_for(to_player(player), object, importance),
            None => server.set_importance(object, importance),
        }?)
    })
}

/// Sends the object's changes at most on every 2^`level`-th tick.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_update_level(
    server: Option<&mut SgServer>,
    object: SgObject,
    level: u8,
) -> SgStatus {
    change(server, |server| Ok(server.set_update_level(to_object(object), level)?))
}

/// Holds back the object's changes for up to 256 ticks, or sends them and goes on as before.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_asleep(
    server: Option<&mut SgServer>,
    object: SgObject,
    is_asleep: bool,
) -> SgStatus {
    change(server, |server| {
        let edit = if is_asleep { Server::sleep } else { Server::wake };
        Ok(edit(server, to_object(object))?)
    })
}
