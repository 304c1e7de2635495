//! From the engine's events to spawns, changes and despawns.

use std::mem::take;
use std::sync::Arc;

use bevy_ecs::bundle::BundleScratch;
use bevy_ecs::prelude::*;
use syncgrove::{ClientEvent, NodeId, ObjectId};

use super::reader::{Moment, Site};
use super::{SyncClient, blend, calls};
use crate::access::Gathered;
use crate::protocol::{BUS, Protocol};
use crate::{Connected, Disconnected, Mine, Replica, Synced};

/// The events of one frame, which are taken in batches so that entities that name each other come whole.
struct Frame<'a> {
    world: &'a mut World,
    protocol: Arc<Protocol>,
    scratch: BundleScratch,
    /// The objects whose entities are still empty.
    fresh: Vec<(ObjectId, Entity)>,
    /// The components that events have named.
    named: Vec<(ObjectId, usize)>,
    /// These go last, when what named them has let go. Bevy would despawn a child with its parent.
    doomed: Vec<Entity>,
    has_taken_changes: bool,
}

pub fn apply(world: &mut World) {
    let Some(protocol) = world.get_resource::<SyncClient>().map(|own| own.protocol.clone()) else {
        return;
    };
    let (scratch, fresh, named, doomed) = Default::default();
    let mut frame =
        Frame { world, protocol, scratch, fresh, named, doomed, has_taken_changes: false };
    frame.run();
    // One may have gone with its parent.
    frame.doomed.into_iter().for_each(|entity| _ = frame.world.try_despawn(entity));
}

impl Frame<'_> {
    /// `None`, here and below, if an observer has removed the client.
    fn client(&mut self) -> Option<&mut SyncClient> {
        self.world.get_resource_mut::<SyncClient>().map(Mut::into_inner)
    }

    fn run(&mut self) -> Option<()> {
        loop {
            let client = self.client()?;
            // An object can be read only until its despawn is taken.
            if let Some(&ClientEvent::Despawned { object, .. }) = client.peek_event() {
                if client.calls.is_waiting_about(object) {
                    self.name_all(object);
                }
                self.settle()?;
            }
            let Some(event) = self.client()?.poll_event() else { break };
            self.take(event)?;
        }
        self.settle()?;
        self.named = take(&mut self.client()?.stale);
        self.settle()
    }

    fn name(&mut self, object: ObjectId, node: NodeId) {
        self.named.extend(self.protocol.by_node.get(&node).map(|&index| (object, index)));
    }

    fn name_all(&mut self, object: ObjectId) {
        self.named.extend((0..self.protocol.parts.len()).map(|index| (object, index)));
    }

    fn take(&mut self, event: ClientEvent) -> Option<()> {
        match event {
            ClientEvent::Spawned { object, object_type: BUS, .. } => {
                self.client()?.bus = Some(object);
                self.announce(Connected)?;
            }
            ClientEvent::Spawned { object, .. } => {
                let entity = self.world.spawn_empty().id();
                let client = self.client()?;
                client.entities.insert(object, entity);
                client.objects.insert(entity, object);
                self.fresh.push((object, entity));
            }
            ClientEvent::Despawned { object, .. } => {
                let client = self.client()?;
                if let Some(entity) = client.entities.remove(&object) {
                    client.objects.remove(&entity);
                    client.calls.note_gone(object, entity, client.now);
                    self.doomed.push(entity);
                }
            }
            ClientEvent::Changed(change)
            | ClientEvent::NodeAdded(change)
            | ClientEvent::NodeRemoved(change) => self.name(change.object, change.node),
            ClientEvent::ReferenceResolved { holder, node, .. } => self.name(holder, node),
            // It comes before the despawn, so it is read at the end of the frame.
            ClientEvent::ReferenceBroken { holder, node, .. } => {
                let index = self.protocol.by_node.get(&node).copied();
                self.client()?.stale.extend(index.map(|index| (holder, index)));
            }
            ClientEvent::OwnershipChanged { object, is_owner } => {
                let private = self.protocol.parts.iter().enumerate();
                let private = private.filter(|(_, part)| part.rule.audience != Default::default());
                self.named.extend(private.map(|(index, _)| (object, index)));
                self.settle()?;
                let entity = self.client()?.entity(object);
                match entity.and_then(|entity| self.world.get_entity_mut(entity).ok()) {
                    Some(mut entity) if is_owner => _ = entity.insert_if_new(Mine),
                    Some(mut entity) => _ = entity.remove::<Mine>(),
                    None => {}
                }
            }
            ClientEvent::Call(call) => calls::hold(self.client()?, &call),
            ClientEvent::Synced => self.announce(Synced)?,
            ClientEvent::Disconnected { reason } => {
                self.client()?.calls.stop_waiting();
                self.announce(Disconnected { reason })?;
            }
            _ => {}
        }
        Some(())
    }

    fn announce(&mut self, event: impl for<'a> Event<Trigger<'a>: Default>) -> Option<()> {
        self.settle()?;
        self.world.trigger(event);
        self.world.flush();
        Some(())
    }

    /// Brings the entities up to date with the events so far.
    fn settle(&mut self) -> Option<()> {
        let protocol = self.protocol.clone();
        let mut fresh = take(&mut self.fresh);
        let client = self.client()?;
        // The engine gives sub-objects first, and a game's observers want the parent to be there.
        let depth = |object| {
            std::iter::successors(client.parent(object), |&own| client.parent(own)).count()
        };
        fresh.sort_by_cached_key(|&(object, _)| depth(object));
        for (object, entity) in fresh {
            // Also without a client each becomes a `Replica`, so that it is despawned with the others.
            let is_mine = self.client().is_some_and(|client| client.is_owner(object));
            Gathered::insert(self.world, &mut self.scratch, entity, |gathered| {
                gathered.push(Replica);
                is_mine.then(|| gathered.push(Mine));
                for (index, part) in protocol.parts.iter().enumerate() {
                    (part.reader.gather)(gathered, Site { part, index, object, entity });
                }
            });
        }
        if !std::mem::replace(&mut self.has_taken_changes, true) {
            let watched = protocol.parts.iter().enumerate().filter(|own| !own.1.codec.has_entities);
            watched
                .for_each(|(index, part)| _ = (part.reader.take_changes)(self.world, part, index));
        }
        let mut named = take(&mut self.named);
        named.sort_unstable();
        named.dedup();
        for (object, index) in named {
            let Some(entity) = self.client()?.entity(object) else { continue };
            let (part, parent) =
                (&protocol.parts[index], self.world.get::<ChildOf>(entity).cloned());
            (part.reader.load)(self.world, Site { part, index, object, entity }, Moment::Newest);
            if self.world.get(entity) != parent.as_ref() {
                blend::note_new_parent(self.client()?, object);
            }
        }
        calls::trigger_ready(self.world)
    }
}
