//! The values to draw.

use std::mem::take;

use bevy_ecs::prelude::*;
use syncgrove::{Node, ObjectId};

use super::SyncClient;
use super::reader::{Moment, Site};

/// The states before now are relative to the old parent, so none of them may be drawn.
pub fn note_new_parent(client: &mut SyncClient, object: ObjectId) {
    let now = client.now;
    let delay = client.render_delay(now).unwrap_or_default();
    client.reparented.insert(object, now + delay);
}

/// Sets the blended components that have lately changed. Those at rest cost nothing.
pub fn draw(world: &mut World) -> Option<()> {
    let client = world.get_resource_mut::<SyncClient>()?.into_inner();
    let (protocol, now, blend) = (client.protocol.clone(), client.now, client.blend_config());
    client.reparented.retain(|_, until| now < *until);
    protocol.parts.iter().find(|part| part.is_blended)?;
    // The engine keeps the states to blend between only for a game that asks for poses.
    client.blended(ObjectId::PLACEHOLDER, Node::<()>::new(0), now);
    let settling = blend.max_delay + blend.max_prediction + blend.stop_time + blend.smoothing_time;
    let mut moving = take(&mut client.moving);
    moving.retain(|&(object, index), &mut changed| {
        let Some(client) = world.get_resource::<SyncClient>() else { return false };
        let Some(entity) = client.entity(object) else { return false };
        let has_past = !client.reparented.contains_key(&object);
        let (part, is_moving) = (&protocol.parts[index], now.since(changed) < settling);
        // A pose may be a little off in the end, and the last value must be the server's.
        let moment = if is_moving && has_past { Moment::Drawn } else { Moment::Predicted };
        (part.reader.load)(world, Site { part, index, object, entity }, moment);
        is_moving
    });
    world.get_resource_mut::<SyncClient>()?.moving = moving;
    Some(())
}
