//! The least of an entity store that naia needs for server-owned entities.

use naia_shared::*;

pub type Entity = u32;

/// The components of each entity ever spawned; `None` once it is despawned.
#[derive(Default)]
pub struct World(Vec<Option<Vec<(ComponentKind, Box<dyn Replicate>)>>>);

impl World {
    pub fn alive(&self) -> impl Iterator<Item = Entity> {
        (0..).zip(&self.0).filter(|(_, parts)| parts.is_some()).map(|(entity, _)| entity)
    }

    pub fn get<R: Replicate>(&self, entity: Entity) -> Option<&R> {
        self.part(entity, &ComponentKind::of::<R>())?.to_any().downcast_ref()
    }

    pub fn get_mut<R: Replicate>(&mut self, entity: Entity) -> Option<&mut R> {
        self.part_mut(entity, &ComponentKind::of::<R>())?.to_any_mut().downcast_mut()
    }

    fn part(&self, entity: Entity, kind: &ComponentKind) -> Option<&dyn Replicate> {
        let mut parts = self.0[entity as usize].as_ref()?.iter();
        Some(&*parts.find(|part| part.0 == *kind)?.1)
    }

    fn part_mut(&mut self, entity: Entity, kind: &ComponentKind) -> Option<&mut dyn Replicate> {
        let mut parts = self.0[entity as usize].as_mut()?.iter_mut();
        Some(&mut *parts.find(|part| part.0 == *kind)?.1)
    }
}

/// Trait methods for features that the benchmark does not use.
macro_rules! unused {
    ($(fn $name:ident $(<$life:lifetime, $part:ident>)? ($($argument:tt)*) $(-> $result:ty)?;)*) => {
        $(fn $name $(<$life, $part: ReplicatedComponent>)? ($($argument)*) $(-> $result)? {
            unimplemented!(stringify!($name))
        })*
    };
}

impl WorldRefType<Entity> for &mut World {
    fn has_entity(&self, entity: &Entity) -> bool {
        self.0[*entity as usize].is_some()
    }

    fn entities(&self) -> Vec<Entity> {
        self.alive().collect()
    }

    fn has_component<R: ReplicatedComponent>(&self, entity: &Entity) -> bool {
        self.get::<R>(*entity).is_some()
    }

    fn has_component_of_kind(&self, entity: &Entity, kind: &ComponentKind) -> bool {
        self.part(*entity, kind).is_some()
    }

    fn component_of_kind(
        &self,
        entity: &Entity,
        kind: &ComponentKind,
    ) -> Option<ReplicaDynRefWrapper<'_>> {
        Some(ReplicaDynRefWrapper::new(ReplicaDynRef::new(self.part(*entity, kind)?)))
    }

    unused! {
        fn component<'a, R>(&'a self, _: &Entity) -> Option<ReplicaRefWrapper<'a, R>>;
    }
}

type Converter<'a> = &'a dyn EntityAndGlobalEntityConverter<Entity>;
type LocalConverter<'a> = &'a dyn LocalEntityAndGlobalEntityConverter;
type Manager<'a> = &'a dyn GlobalWorldManagerType;

impl WorldMutType<Entity> for &mut World {
    fn spawn_entity(&mut self) -> Entity {
        self.0.push(Some(Vec::with_capacity(3)));
        self.0.len() as Entity - 1
    }

    fn despawn_entity(&mut self, entity: &Entity) {
        self.0[*entity as usize] = None;
    }

    fn component_kinds(&mut self, entity: &Entity) -> Vec<ComponentKind> {
        self.0[*entity as usize].iter().flatten().map(|part| part.0).collect()
    }

    fn component_mut_of_kind(
        &mut self,
        entity: &Entity,
        kind: &ComponentKind,
    ) -> Option<ReplicaDynMutWrapper<'_>> {
        Some(ReplicaDynMutWrapper::new(ReplicaDynMut::new(self.part_mut(*entity, kind)?)))
    }

    fn component_apply_update(
        &mut self,
        converter: LocalConverter,
        entity: &Entity,
        kind: &ComponentKind,
        update: ComponentUpdate,
    ) -> Result<(), SerdeErr> {
        self.part_mut(*entity, kind)
            .map_or(Ok(()), |part| part.read_apply_update(converter, update))
    }

    fn insert_component<R: ReplicatedComponent>(&mut self, entity: &Entity, part: R) {
        self.insert_boxed_component(entity, Box::new(part));
    }

    fn insert_boxed_component(&mut self, entity: &Entity, part: Box<dyn Replicate>) {
        self.0[*entity as usize].as_mut().unwrap().push((part.kind(), part));
    }

    fn remove_component<R: ReplicatedComponent>(&mut self, entity: &Entity) -> Option<R> {
        let part = self.remove_component_of_kind(entity, &ComponentKind::of::<R>())?;
        Some(*part.to_boxed_any().downcast().ok()?)
    }

    fn remove_component_of_kind(
        &mut self,
        entity: &Entity,
        kind: &ComponentKind,
    ) -> Option<Box<dyn Replicate>> {
        let parts = self.0[*entity as usize].as_mut()?;
        let index = parts.iter().position(|part| part.0 == *kind)?;
        Some(parts.swap_remove(index).1)
    }

    unused! {
        fn local_duplicate_entity(&mut self, _: &Entity) -> Entity;
        fn local_duplicate_components(&mut self, _: &Entity, _: &Entity);
        fn component_mut<'a, R>(&'a mut self, _: &Entity) -> Option<ReplicaMutWrapper<'a, R>>;
        fn component_apply_field_update(
            &mut self, _: LocalConverter, _: &Entity, _: &ComponentKind, _: ComponentFieldUpdate
        ) -> Result<(), SerdeErr>;
        fn mirror_entities(&mut self, _: &Entity, _: &Entity);
        fn mirror_components(&mut self, _: &Entity, _: &Entity, _: &ComponentKind);
        fn entity_publish(&mut self, _: &ComponentKinds, _: Converter, _: Manager, _: &Entity);
        fn component_publish(
            &mut self, _: &ComponentKinds, _: Converter, _: Manager, _: &Entity, _: &ComponentKind
        );
        fn entity_unpublish(&mut self, _: &Entity);
        fn component_unpublish(&mut self, _: &Entity, _: &ComponentKind);
        fn entity_enable_delegation(
            &mut self, _: &ComponentKinds, _: Converter, _: Manager, _: &Entity
        );
        fn component_enable_delegation(
            &mut self, _: &ComponentKinds, _: Converter, _: Manager, _: &Entity, _: &ComponentKind
        );
        fn entity_disable_delegation(&mut self, _: &Entity);
        fn component_disable_delegation(&mut self, _: &Entity, _: &ComponentKind);
    }
}
