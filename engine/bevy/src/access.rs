//! What Bevy offers only as `unsafe`.

#![allow(unsafe_code)]

use bevy_ecs::bundle::{BundleScratch, BundleWriter};
use bevy_ecs::component::ComponentMutability;
use bevy_ecs::prelude::*;

/// Changes a mutable component in place, so that no hook runs, and inserts any other.
pub fn assign<C: Component>(world: &mut World, entity: Entity, value: C) {
    let Ok(mut entity) = world.get_entity_mut(entity) else { return };
    // SAFETY: the component is mutable.
    match C::Mutability::MUTABLE.then(|| unsafe { entity.get_mut_assume_mutable::<C>() }) {
        Some(Some(mut own)) => *own = value,
        _ => _ = entity.insert(value),
    }
}

/// Like [`assign`] for those of the entities that have the component, and faster.
pub fn change_each<C: Component>(world: &mut World, values: impl Iterator<Item = (Entity, C)>) {
    let id = world.register_component::<C>();
    for (entity, value) in values {
        if !C::Mutability::MUTABLE {
            if world.get::<C>(entity).is_some() {
                assign(world, entity, value);
            }
        } else if let Some(own) = world.get_mut_by_id(entity, id) {
            // SAFETY: the id is that of `C`.
            *unsafe { own.with_type::<C>() } = value;
        }
    }
}

/// Components that an entity gets at once, so that an observer of one finds the others.
pub struct Gathered<'a> {
    pub world: &'a mut World,
    writer: BundleWriter<'a>,
}

impl Gathered<'_> {
    /// Gives the entity what `gather` pushes, which is each type of component at most once.
    pub fn insert(
        world: &mut World,
        scratch: &mut BundleScratch,
        entity: Entity,
        gather: impl FnOnce(&mut Gathered),
    ) {
        if world.get_entity(entity).is_ok() {
            let mut gathered = Gathered { world, writer: scratch.writer() };
            gather(&mut gathered);
            // SAFETY: `push` has registered each component with this world.
            unsafe { gathered.writer.write(&mut gathered.world.entity_mut(entity)) };
        }
    }

    pub fn push(&mut self, component: impl Component) {
        // SAFETY: every push and the write use the one world.
        unsafe { self.writer.push_component(&mut self.world.components_registrator(), component) };
    }
}
