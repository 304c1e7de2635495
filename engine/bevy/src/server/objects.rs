//! Which object each entity has, from its spawn to its despawn.

use std::collections::BTreeMap;
use std::mem::take;

use bevy_ecs::entity::{EntityGeneration, EntityHashSet};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use rustc_hash::FxHashMap;
use syncgrove::{ObjectId, Relevance, SpawnOptions};

use super::ties::HasTies;
use super::{Outgoing, Pending, SyncServer};
use crate::protocol::ENTITY;
use crate::{Replicated, SyncError};

/// The entities that are sent. Disabling one changes nothing for clients. `Allow` would say so too,
/// but a query with it gives no whole columns.
pub type Sent = (With<Replicated>, Or<(With<Disabled>, Without<Disabled>)>);

#[derive(Clone, Copy)]
pub struct Entry {
    pub object: ObjectId,
    generation: EntityGeneration,
    /// Its spawn is in this tick, which writes all its components.
    pub is_fresh: bool,
}

pub struct Objects {
    /// By the entity's index, as each changed component looks its object up.
    entries: Vec<Option<Entry>>,
    /// The way back, if anything needs it.
    entities: Option<FxHashMap<ObjectId, Entity>>,
    pub fresh: Vec<(Entity, ObjectId)>,
    /// These are despawned last in the tick, once their events are sent and their children have left.
    pub dying: BTreeMap<Entity, ObjectId>,
}

impl Objects {
    pub fn new(finds_entities: bool) -> Self {
        let entities = finds_entities.then(FxHashMap::default);
        Self { entries: Vec::new(), entities, fresh: Vec::new(), dying: BTreeMap::new() }
    }

    #[inline]
    pub fn entry(&self, entity: Entity) -> Option<Entry> {
        let entry = *self.entries.get(entity.index_u32() as usize)?;
        entry.filter(|entry| entry.generation == entity.generation())
    }

    #[inline]
    pub fn get(&self, entity: Entity) -> Option<ObjectId> {
        self.entry(entity).map(|entry| entry.object)
    }

    pub fn entity(&self, object: ObjectId) -> Option<Entity> {
        self.entities.as_ref()?.get(&object).copied()
    }

    fn slot(&mut self, entity: Entity) -> &mut Option<Entry> {
        let index = entity.index_u32() as usize;
        self.entries.resize(self.entries.len().max(index + 1), None);
        &mut self.entries[index]
    }

    fn add(&mut self, entity: Entity, object: ObjectId) {
        *self.slot(entity) =
            Some(Entry { object, generation: entity.generation(), is_fresh: true });
        self.entities.iter_mut().for_each(|entities| _ = entities.insert(object, entity));
        self.fresh.push((entity, object));
    }

    fn remove(&mut self, entity: Entity, object: ObjectId) {
        *self.slot(entity) = None;
        self.entities.iter_mut().for_each(|entities| _ = entities.remove(&object));
    }
}

pub fn note_marked(mut world: DeferredWorld, context: HookContext) {
    if let Some(mut pending) = world.get_resource_mut::<Pending>() {
        pending.marked.push(context.entity);
    }
}

pub fn begin(
    server: ResMut<SyncServer>,
    pending: ResMut<Pending>,
    sent: Query<Entity, Sent>,
    tied: Query<(), HasTies>,
) {
    let pending = pending.into_inner();
    let SyncServer { transport, objects, groups, is_new, .. } = server.into_inner();
    if take(is_new) {
        pending.marked.extend(&sent);
    }
    let called: EntityHashSet = pending.events.iter().flat_map(Outgoing::entities).collect();
    // An entity's removal is noted before a later one can take its index.
    for entity in pending.marked.drain(..) {
        match (objects.get(entity), sent.contains(entity)) {
            (None, true) => match transport.begin_spawn(ENTITY, SpawnOptions::default()) {
                Ok(object) => objects.add(entity, object),
                Err(cause) => pending.errors.push(SyncError::new("Replicated", entity, cause)),
            },
            (Some(object), false) => {
                objects.remove(entity, object);
                groups.forget_object(entity);
                if called.contains(&entity) || transport.sub_objects(object).next().is_some() {
                    objects.dying.insert(entity, object);
                } else {
                    // A spawn can then take its slot, and the create stands for the removal too.
                    _ = transport.despawn(object);
                }
            }
            _ => continue,
        }
        if tied.contains(entity) {
            pending.tied.push(entity);
        }
    }
}

pub fn finish(server: ResMut<SyncServer>, pending: ResMut<Pending>) {
    let pending = pending.into_inner();
    let SyncServer { transport, objects, protocol, .. } = server.into_inner();
    let is_by_distance = transport.config().relevance == Relevance::Near;
    let located = protocol.locator().and_then(|part| part.marker).filter(|_| is_by_distance);
    for &(entity, object) in &objects.fresh {
        objects.entries[entity.index_u32() as usize]
            .iter_mut()
            .for_each(|own| own.is_fresh = false);
        if let Err(cause) = transport.finish_spawn(object) {
            pending.errors.push(SyncError::new("Replicated", entity, cause));
        }
        if located.is_some_and(|marker| transport.get(object, marker).is_none()) {
            pending.tied.push(entity);
        }
    }
    objects.fresh.clear();
    pending.teleports.clear();
}

pub fn end(server: ResMut<SyncServer>) {
    let SyncServer { transport, objects, .. } = server.into_inner();
    // It fails only for those that have gone with their parent.
    take(&mut objects.dying).into_values().for_each(|object| _ = transport.despawn(object));
}
