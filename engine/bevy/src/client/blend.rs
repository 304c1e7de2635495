//! The values to draw.

use std::mem::take;

use bevy_ecs::prelude::*;
use syncgrove::{Node, ObjectId};

use super::SyncClient;
use super::reader::{Moment, Site};

/// Sets the blended components that have lately changed. Those at rest cost nothing.
pub fn draw(world: &mut World) -> Option<()> {
    let client = world.get_resource_mut::<SyncClient>()?.into_inner();
    let (protocol, now, blend) = (client.protocol.clone(), client.now, client.blend_config());
    protocol.parts.iter().find(|part| part.is_blended)?;
    // The engine keeps the states to blend between only for a game that asks for poses.
    client.blended(ObjectId::PLACEHOLDER, Node::<()>::new(0), now);
    let settling = blend.max_delay + blend.max_prediction + blend.stop_time + blend.smoothing_time;
    let mut moving = take(&mut client.moving);
    moving.retain(|&(object, index), &mut changed| {
        let client = world.get_resource::<SyncClient>();
        let Some(entity) = client.and_then(|client| client.entity(object)) else { return false };
        let (part, is_moving) = (&protocol.parts[index], now.since(changed) < settling);
        // A pose may be a little off in the end, and the last value must be the server's.
        let moment = if is_moving { Moment::Drawn } else { Moment::Predicted };
        (part.reader.load)(world, Site { part, index, object, entity }, moment);
        is_moving
    });
    world.get_resource_mut::<SyncClient>()?.moving = moving;
    Some(())
}
