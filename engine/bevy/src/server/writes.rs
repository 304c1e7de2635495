//! From Bevy's change detection to the engine's writes.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use syncgrove::{Error, ObjectId, Server, SyncData};

use super::objects::{Objects, Sent};
use super::{Pending, SyncServer};
use crate::access::assign;
use crate::codec::{Form, Lent, to_objects};
use crate::protocol::{Part, Registered};
use crate::{Predicted, SyncError};

/// The change ticks that are compared at once, which the compiler does with vectors.
const RUN: usize = 32;

/// Whose `C` names which entities. It is written again when one of them gets an object.
#[derive(Resource)]
pub struct Referrers<C: Component> {
    targets: EntityHashMap<Vec<Entity>>,
    by_target: BTreeSet<(Entity, Option<Entity>)>,
    component: PhantomData<C>,
}

impl<C: Component> Default for Referrers<C> {
    fn default() -> Self {
        Self { targets: Default::default(), by_target: Default::default(), component: PhantomData }
    }
}

impl<C: Component> Referrers<C> {
    fn add(&mut self, holder: Entity, target: Entity) {
        self.targets.entry(holder).or_default().push(target);
        self.by_target.insert((target, Some(holder)));
    }

    fn forget(&mut self, holder: Entity) {
        for target in self.targets.remove(&holder).into_iter().flatten() {
            self.by_target.remove(&(target, Some(holder)));
        }
    }

    fn of(&self, target: Entity) -> impl Iterator<Item = Entity> {
        let from = self.by_target.range((target, None)..);
        from.map_while(move |&(own, holder)| holder.filter(|_| own == target))
    }
}

pub fn remove<C: Component>(
    server: ResMut<SyncServer>,
    pending: ResMut<Pending>,
    part: Res<Registered<Part, C>>,
    mut referrers: ResMut<Referrers<C>>,
    mut removed: RemovedComponents<C>,
    all: Query<Has<C>, Allow<Disabled>>,
) {
    let pending = pending.into_inner();
    let (SyncServer { transport, objects, .. }, part) = (server.into_inner(), &part.0);
    for entity in removed.read() {
        let has_it = all.get(entity).ok();
        if part.codec.has_entities && has_it != Some(true) {
            referrers.forget(entity);
        }
        if let (Some(false), Some(object)) = (has_it, objects.get(entity)) {
            if let Err(cause) = transport.remove_node(object, part.presence()) {
                pending.errors.push(SyncError::new(&part.codec.name, entity, cause));
            }
            pending.tied.extend(part.position.map(|_| entity));
        }
    }
}

/// Calls `found` for each component that has changed, or with `only_added` is new. It also says if it is.
#[inline]
fn each_changed<'a, C: Component>(
    all: &'a Query<(Entity, Ref<C>), Sent>,
    only_added: bool,
    mut found: impl FnMut(Entity, &'a C, &dyn Fn() -> bool),
) {
    let Ok(tables) = all.contiguous_iter() else {
        for (entity, own) in all {
            let is_added = own.is_added();
            if is_added || own.is_changed() && !only_added {
                found(entity, own.into_inner(), &|| is_added);
            }
        }
        return;
    };
    for (entities, column) in tables {
        let (last_run, this_run) = (column.last_run_tick(), column.this_run_tick());
        let added = column.added_ticks_slice();
        let ticks = if only_added { added } else { column.changed_ticks_slice() };
        let is_new =
            |tick: &bevy_ecs::change_detection::Tick| tick.is_newer_than(last_run, this_run);
        let values = column.into_inner();
        for (start, run) in (0..).step_by(RUN).zip(ticks.chunks(RUN)) {
            if run.iter().fold(false, |any, tick| any | is_new(tick)) {
                let mut mask =
                    run.iter().rfold(0, |mask, tick| mask << 1 | u32::from(is_new(tick)));
                while mask != 0 {
                    let at = start + mask.trailing_zeros() as usize;
                    found(entities[at], &values[at], &|| is_new(&added[at]));
                    mask &= mask - 1;
                }
            }
        }
    }
}

pub fn write<F: Form<Value: Component>>(
    server: ResMut<SyncServer>,
    pending: ResMut<Pending>,
    part: Res<Registered<Part, F::Value>>,
    mut referrers: ResMut<Referrers<F::Value>>,
    all: Query<(Entity, Ref<F::Value>), Sent>,
    mut last_count: Local<usize>,
) {
    let pending = pending.into_inner();
    let (SyncServer { transport, objects, .. }, part) = (server.into_inner(), &*part.0);
    let find = |entity| Some((entity, objects.get(entity)?, all.get(entity).ok()?.1.into_inner()));
    let (mut changed, mut added) = (Vec::with_capacity(*last_count), Vec::new());
    each_changed(&all, part.rule.is_once, |entity, value, is_added| {
        if let Some(entry) = objects.entry(entity).filter(|entry| !entry.is_fresh) {
            changed.push((entity, entry.object, value));
            if part.marker.is_some() && is_added() {
                added.push(entry.object);
                pending.tied.extend(part.position.map(|_| entity));
            }
        }
    });
    if !all.is_empty() {
        let first_fresh = changed.len();
        changed.extend(objects.fresh.iter().filter_map(|&(entity, _)| find(entity)));
        added.extend(
            changed[first_fresh..].iter().map(|own| own.1).filter(|_| part.marker.is_some()),
        );
    }
    if !referrers.by_target.is_empty() {
        changed.extend(objects.fresh.iter().flat_map(|own| referrers.of(own.0)).filter_map(find));
    }
    *last_count = changed.len();

    let mut write_one = |server: &mut Server, (entity, object, value), is_cut| {
        let written =
            put::<F>(server, (part, objects), &mut referrers, (entity, object, value), is_cut);
        pending
            .errors
            .extend(written.err().map(|cause| SyncError::new(&part.codec.name, entity, cause)));
    };
    if part.position.is_some() {
        let teleported = pending.teleports.iter().filter_map(|&entity| find(entity));
        teleported.for_each(|own| write_one(transport, own, true));
    }
    if changed.is_empty() {
        return;
    }
    // After a failure the writes are made again one by one, which finds the entities to name.
    if part.codec.has_entities
        || transport
            .set_each(part.node(), &changed, |&(_, own, value)| (own, Lent::<F>(value)))
            .is_err()
    {
        changed.into_iter().for_each(|own| write_one(transport, own, false));
    }
    if let Some(marker) = part.marker.filter(|_| !added.is_empty())
        && let Err(cause) = transport.set_each(marker, &added, |&object| (object, ()))
    {
        pending.errors.push(SyncError::new(&part.codec.name, None, cause));
    }
}

fn put<F: Form<Value: Component>>(
    server: &mut Server,
    (part, objects): (&Part, &Objects),
    referrers: &mut Referrers<F::Value>,
    (entity, object, value): (Entity, ObjectId, &F::Value),
    is_cut: bool,
) -> Result<(), Error> {
    fn set(
        server: &mut Server,
        at: (&Part, ObjectId, bool),
        value: impl SyncData,
    ) -> Result<(), Error> {
        let (part, object, is_cut) = at;
        let write = if is_cut { Server::teleport } else { Server::set };
        write(server, object, part.node(), value)
    }
    if !part.codec.has_entities {
        return set(server, (part, object, is_cut), Lent::<F>(value));
    }
    let mut values = part.codec.values::<F>(value)?;
    referrers.forget(entity);
    to_objects(&mut values, |target| {
        referrers.add(entity, target);
        objects.get(target)
    });
    set(server, (part, object, is_cut), values)
}

/// Has the next tick go on from the rounded value, as a client's prediction does.
pub fn round<F: Form<Value: Component>>(
    world: &mut World,
    predicted: &mut QueryState<(Entity, &F::Value), (With<Predicted>, Changed<F::Value>, Sent)>,
) {
    let codec = &world.resource::<Registered<Part, F::Value>>().0.codec;
    // A value that cannot be written has been reported.
    let round = |(entity, value)| Some((entity, codec.rounded::<F>(value).ok()?));
    for (entity, value) in predicted.iter(world).filter_map(round).collect::<Vec<_>>() {
        assign(world, entity, value);
    }
}
