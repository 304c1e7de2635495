//! The game's events as the engine's calls.

use std::mem::take;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use syncgrove::__private::as_entity;
use syncgrove::{Call, DisconnectReason, Error, ObjectId, PlayerId, Recipients, Server, Value};

use super::{Pending, SyncServer};
use crate::codec::{map_references, references, to_objects};
use crate::protocol::Signal;
use crate::{Player, SyncError, To};

/// An event that waits for the tick, in which the entities that it names get their objects.
pub struct Outgoing {
    pub signal: Arc<Signal>,
    pub about: Option<Entity>,
    pub to: To,
    pub values: Vec<Value>,
}

impl Outgoing {
    /// Those that it is about, or names.
    pub fn entities(&self) -> impl Iterator<Item = Entity> {
        references(&self.values).filter_map(as_entity).chain(self.about)
    }
}

pub fn send(server: ResMut<SyncServer>, pending: ResMut<Pending>, all: Query<&Player>) {
    let pending = pending.into_inner();
    let SyncServer { transport, objects, bus, players, .. } = server.into_inner();
    let id = |player| all.get(player).ok().and_then(Player::id);
    let object_of = |entity| objects.get(entity).or_else(|| objects.dying.get(&entity).copied());
    for Outgoing { signal, about, to, mut values } in take(&mut pending.events) {
        // No player has an entity without an object.
        let Some(carrier) = about.map_or(Some(*bus), object_of) else { continue };
        to_objects(&mut values, object_of);

        let (call, mut failure) = (Call::new(signal.codec.id), Ok(()));
        let mut send_to = |player| {
            failure = send_to_one(transport, (carrier, call), player, values.clone())
                .and(failure.clone());
        };
        match to {
            To::Player(player) => id(player).into_iter().for_each(send_to),
            _ if references(&values).any(|target| target != carrier) => {
                let mut ids: Vec<_> =
                    players.entities.iter().filter(|own| to.includes(*own.1)).collect();
                ids.sort_unstable();
                ids.into_iter().for_each(|(&player, _)| send_to(player));
            }
            To::All => failure = transport.call(carrier, call, values, Recipients::All),
            To::AllExcept(player) => {
                let recipients = id(player).map_or(Recipients::All, Recipients::AllExcept);
                failure = transport.call(carrier, call, values, recipients);
            }
        }
        pending
            .errors
            .extend(failure.err().map(|cause| SyncError::new(&signal.codec.name, about, cause)));
    }
}

fn send_to_one(
    server: &mut Server,
    (carrier, call): (ObjectId, Call),
    player: PlayerId,
    mut values: Vec<Value>,
) -> Result<(), Error> {
    if !server.is_in_scope(player, carrier) {
        return Ok(());
    }
    // The client holds an event until it has the entities in it, so it must name none that never comes.
    map_references(&mut values, |target| server.is_in_scope(player, target).then_some(target));
    match server.call(carrier, call, values, Recipients::Player(player)) {
        // As the engine does for an event to all: a reliable one is never dropped in silence.
        Err(Error::QueueFull) => server.disconnect_with(player, DisconnectReason::QueueOverflow),
        made => made,
    }
}
