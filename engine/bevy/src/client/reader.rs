//! From the engine's replica to one type of component.
//!
//! The client is borrowed anew for each read, as the observers of an insert may want it, or remove it.

use std::any::{Any, TypeId};

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use syncgrove::{ObjectId, SyncData, Value};

use super::SyncClient;
use crate::access::{Gathered, assign, change_each};
use crate::codec::{Form, Itself, to_entities, to_objects};
use crate::protocol::{ENTITY, Part};
use crate::{Predicted, SyncError};

/// Which of a node's values is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Newest,
    Predicted,
    Drawn,
}

/// One component of one replica.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub part: &'a Part,
    /// The part's place in the protocol.
    pub index: usize,
    pub object: ObjectId,
    pub entity: Entity,
}

/// The functions of one type of component.
pub struct Reader {
    /// Adds it to a new replica's components, if the object has it.
    pub gather: fn(&mut Gathered, Site),
    /// Inserts, changes or removes it.
    pub load: fn(&mut World, Site, Moment),
    /// Loads all that have changed.
    pub take_changes: fn(&mut World, &Part, usize) -> Option<()>,
    /// Gives the engine what a step has made of it.
    pub predict: fn(&mut World, Site) -> Option<()>,
}

impl Reader {
    pub fn of<F: Form<Value: Component>>() -> Self {
        Self {
            gather: gather::<F>,
            load: load::<F>,
            take_changes: take_changes::<F>,
            predict: predict::<F>,
        }
    }
}

fn fetch<T: SyncData>(client: &mut SyncClient, site: Site, moment: Moment) -> Option<T> {
    let (Site { part, object, .. }, now) = (site, client.now);
    part.marker.map_or(Some(()), |marker| client.get(object, marker))?;
    // A server that lacks the node has no other value than the default.
    let newest = |client: &SyncClient| client.get(object, part.node());
    match moment {
        Moment::Newest => newest(client),
        Moment::Predicted => client.predicted(object, part.node()).or_else(|| newest(client)),
        // A component comes and goes when that arrives, so the past may lack it, or still have it.
        Moment::Drawn => {
            client.get(object, part.presence())?;
            client.blended_value(object, part.node(), now).or_else(|| newest(client))
        }
    }
}

/// `None` if the replica is to lack the component.
fn read<F: Form<Value: Component>>(
    world: &mut World,
    site: Site,
    moment: Moment,
) -> Option<F::Value> {
    let (client, part) = (world.get_resource_mut::<SyncClient>()?.into_inner(), site.part);
    if !part.codec.has_entities {
        let mut value = F::value(fetch(client, site, moment)?);
        // What the pose of another form than `Transform` itself means, only the game knows.
        if moment == Moment::Drawn
            && TypeId::of::<F>() == TypeId::of::<Itself<Transform>>()
            && let Some(own) = (&mut value as &mut dyn Any).downcast_mut()
        {
            pose(client, site, own);
        }
        return Some(value);
    }
    let (mut values, mut is_whole): (Vec<Value>, _) = (fetch(client, site, moment)?, true);
    let mut target = None;
    to_entities(&mut values, |object| {
        target = client.entity(object);
        if target.is_none() {
            is_whole = false;
            // The engine has it, and its event is further down the queue.
            client.stale.extend(client.contains(object).then_some((site.object, site.index)));
        }
        target
    });
    // Bevy takes a relationship with a missing entity for a mistake.
    if F::Value::relationship_accessor().is_some() && !(is_whole && target.is_some()) {
        return None;
    }
    let value = part.codec.typed::<F>(&values);
    // It fails for a variant that only the server knows. An error would repeat in every frame.
    let value = value.inspect_err(|cause| log::warn!("`{}`: {cause}", part.codec.name)).ok()?;
    if let Some(parent) = (&value as &dyn Any).downcast_ref::<ChildOf>() {
        let mut lineage = std::iter::successors(Some(parent), |own| world.get(own.parent()));
        // Two entities have changed places, and only one's state has come.
        if lineage.any(|own| own.parent() == site.entity) {
            world.resource_mut::<SyncClient>().stale.push((site.object, site.index));
            return None;
        }
    }
    Some(value)
}

/// A pose is carried on past the newest state, and its corrections fade, which a value's do not.
fn pose(client: &mut SyncClient, Site { part, object, .. }: Site, transform: &mut Transform) {
    let now = client.now;
    if let Some(pose) = client.blended(object, part.node::<()>(), now) {
        (transform.translation, transform.rotation) = pose.into();
    }
}

fn gather<F: Form<Value: Component>>(gathered: &mut Gathered, site: Site) {
    if let Some(value) = read::<F>(gathered.world, site, Moment::Newest) {
        gathered.push(value);
    }
}

fn load<F: Form<Value: Component>>(world: &mut World, site: Site, moment: Moment) {
    match read::<F>(world, site, moment) {
        Some(value) if moment == Moment::Newest => arrive(world, site, value),
        Some(value) => assign(world, site.entity, value),
        None if moment == Moment::Newest => {
            _ = world.get_entity_mut(site.entity).map(|mut own| _ = own.remove::<F::Value>());
        }
        None => {}
    }
}

/// Takes the server's newest value, unless a prediction or a blend is shown in its place.
fn arrive<C: Component>(world: &mut World, site: Site, value: C) {
    let Site { part, index, object, entity } = site;
    if (part.is_blended || part.is_predicted) && world.get::<C>(entity).is_some() {
        let is_predicted = part.is_predicted && world.get::<Predicted>(entity).is_some();
        let Some(client) = world.get_resource_mut::<SyncClient>().map(Mut::into_inner) else {
            return;
        };
        if part.is_blended {
            client.moving.insert((object, index), client.now);
        }
        if part.is_blended || is_predicted && client.is_connected() {
            return;
        }
    }
    assign(world, entity, value);
}

fn take_changes<F: Form<Value: Component>>(
    world: &mut World,
    part: &Part,
    index: usize,
) -> Option<()> {
    let (mut client, mut changes) = (world.get_resource_mut::<SyncClient>()?, Vec::new());
    client.take_changes(ENTITY, part.node(), &mut changes).ok()?;
    let entities = Vec::from_iter(changes.iter().map(|&(object, _)| client.entity(object)));
    let changes = changes.into_iter().zip(entities);
    let changes =
        changes.filter_map(|((object, value), entity)| Some((object, entity?, F::value(value))));
    // A component that the entity lacks comes by an event, if it is to have it.
    if part.is_blended || part.is_predicted {
        for (object, entity, value) in changes {
            if world.get::<F::Value>(entity).is_some() {
                arrive(world, Site { part, index, object, entity }, value);
            }
        }
    } else {
        change_each(world, changes.map(|(_, entity, value)| (entity, value)));
    }
    Some(())
}

fn predict<F: Form<Value: Component>>(world: &mut World, site: Site) -> Option<()> {
    let Site { part, object, entity, .. } = site;
    let values = part.codec.values::<F>(world.get(entity)?);
    let mut client = world.get_resource_mut::<SyncClient>()?;
    // The client may have a component that the server's entity lacks, as a required one.
    client.get(object, part.presence())?;
    let outcome = values.and_then(|mut values| {
        to_objects(&mut values, |entity| client.object(entity));
        client.predict(object, part.node(), values)
    });
    SyncError::new(&part.codec.name, entity, outcome.err()?).report(world);
    Some(())
}
