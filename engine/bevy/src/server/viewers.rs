//! Where players see from.

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use syncgrove::{Value, Viewpoint};

use super::ties::MAX_DEPTH;
use super::{Pending, SyncServer};
use crate::{Player, SyncError, Viewer};

pub fn place(
    mut server: ResMut<SyncServer>,
    mut pending: ResMut<Pending>,
    viewers: Query<(Entity, &Viewer)>,
    transforms: Query<(&Transform, Option<&ChildOf>)>,
    players: Query<&Player>,
    mut by_player: Local<EntityHashMap<Vec<Viewpoint>>>,
) {
    for (entity, &Viewer { player, radius }) in &viewers {
        // `GlobalTransform` is a frame old here, and a server may not compute it at all.
        let lineage = std::iter::successors(transforms.get(entity).ok(), |(_, parent)| {
            transforms.get(parent.as_ref()?.parent()).ok()
        });
        let global = lineage.take(MAX_DEPTH).map(|own| *own.0).reduce(|below, above| above * below);
        let position = global.map(|own| own.translation.as_dvec3().to_array());
        let position = position.or_else(|| sent_position(&server, entity));
        by_player
            .entry(player)
            .or_default()
            .extend(position.map(|own| Viewpoint::new(own, radius)));
    }
    by_player.retain(|&player, viewpoints| {
        let id = players.get(player).ok().and_then(Player::id);
        match id.map(|id| server.set_viewpoints(id, viewpoints)) {
            None | Some(Ok(()) | Err(syncgrove::Error::NoSuchPlayer(_))) => {}
            Some(Err(cause)) => pending.errors.push(SyncError::new("Viewer", player, cause)),
        }
        // One that has had viewpoints stays for a tick, which clears them if they are gone.
        viewpoints.drain(..).len() > 0
    });
}

/// For a game with a position of its own type.
fn sent_position(server: &SyncServer, entity: Entity) -> Option<[f64; 3]> {
    let (part, object) = (server.protocol.locator()?, server.object(entity)?);
    server.get(object, part.marker?)?;
    let values: Vec<Value> = server.get(object, part.node())?;
    let Value::Vector(axes) = values.get(part.position?)? else { return None };
    Some(std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(0.0)))
}
