//! Players as entities, and the events that they send.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use rustc_hash::FxHashMap;
use syncgrove::{Call, Invocation, PlayerId, ServerEvent, Value};

use super::{Pending, SyncServer};
use crate::codec::to_entities;
use crate::{Player, PlayerLeft, SyncError};

#[derive(Default)]
pub struct Players {
    pub entities: FxHashMap<PlayerId, Entity>,
    /// Of those whose handshake is not done.
    tokens: FxHashMap<PlayerId, Vec<u8>>,
}

pub fn build(app: &mut App) {
    app.add_observer(
        |on: On<Remove<Player>>, all: Query<&Player>, mut pending: ResMut<Pending>| {
            let id = all.get(on.entity).ok().and_then(Player::id);
            pending.removed_players.extend(id.map(|id| (on.entity, id)));
        },
    );
}

pub fn disconnect(mut server: ResMut<SyncServer>, mut pending: ResMut<Pending>) {
    for (entity, id) in pending.removed_players.drain(..) {
        if server.players.entities.get(&id) == Some(&entity) {
            server.players.entities.remove(&id);
            server.groups.forget_player(entity);
            // It fails if the session has ended already.
            _ = server.disconnect(id, "the game has removed the player");
        }
    }
}

/// The players of one server mean nothing to the next.
pub fn despawn_former(
    server: Option<Res<SyncServer>>,
    all: Query<(Entity, &Player)>,
    mut commands: Commands,
) {
    for (entity, id) in all.iter().filter_map(|(entity, player)| Some((entity, player.id?))) {
        if server.as_ref().is_none_or(|server| server.players.entities.get(&id) != Some(&entity)) {
            commands.entity(entity).try_despawn();
        }
    }
}

/// The server is borrowed anew for each event, as the game's observers may want it too.
pub fn receive(world: &mut World) -> Option<()> {
    let mut server = world.get_resource_mut::<SyncServer>()?;
    let joined = server.transport.ingest();
    server.players.tokens.extend(joined);
    loop {
        let mut server = world.get_resource_mut::<SyncServer>()?;
        match server.poll_event()? {
            ServerEvent::Connected { player } => {
                let token = server.players.tokens.remove(&player).unwrap_or_default();
                let entity = world.spawn_empty().id();
                world.resource_mut::<SyncServer>().players.entities.insert(player, entity);
                world.entity_mut(entity).insert(Player { id: Some(player), token });
            }
            ServerEvent::Disconnected { player, reason } => {
                server.players.tokens.remove(&player);
                if let Some(entity) = entity_of(world, player) {
                    world.trigger(PlayerLeft { entity, reason });
                    world.flush();
                    // An observer may have done so.
                    _ = world.try_despawn(entity);
                }
            }
            ServerEvent::Call { player, call } => _ = trigger(world, player, &call),
            ServerEvent::Mismatch { player, object, node, .. } => {
                log::warn!("{player} had a wrong copy of node {} of {object}", node.0);
            }
            _ => {}
        }
        world.flush();
    }
}

/// `None` once the game has removed the player.
fn entity_of(world: &World, player: PlayerId) -> Option<Entity> {
    let entity = *world.resource::<SyncServer>().players.entities.get(&player)?;
    world.get::<Player>(entity).map(|_| entity)
}

fn trigger(world: &mut World, player: PlayerId, call: &Invocation) -> Option<()> {
    let server = world.resource::<SyncServer>();
    let (signal, player) = (server.protocol.signal(call.id)?.clone(), entity_of(world, player)?);
    let mut values: Vec<Value> = server.args(call, Call::new(call.id))?;
    to_entities(&mut values, |object| server.objects.entity(object));
    let cause = (signal.trigger?)(world, &signal.codec, &values, Some(player)).err()?;
    SyncError::new(&signal.codec.name, player, cause).report(world);
    Some(())
}
