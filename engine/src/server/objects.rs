//! Spawning, despawning and reading objects.

use std::sync::Arc;

use super::{Server, SpawnOptions};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Origin};
use crate::limits::MAX_RESOURCES;
use crate::schema::{
    Collection, FieldReader, Node, NodeLayout, NodeSink, NodeSource, SyncData, SyncTree,
};
use crate::server::world::store::{Cell, Elements, Life};
use crate::server::world::{Birth, Template};

/// One object, as the derive fills or reads it.
struct Nodes<S>(S, ObjectId);

impl NodeSink for Nodes<&mut Server> {
    #[inline]
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        self.0.write_node(self.1, node.key, value, false)
    }

    fn element<T: SyncData>(
        &mut self,
        collection: Collection<T>,
        key: u64,
        value: &T,
    ) -> Result<(), Error> {
        self.0.write_element(self.1, collection.key, value, |_, _| Ok(key)).map(drop)
    }
}

impl NodeSource for Nodes<&Server> {
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T> {
        self.0.get(self.1, node)
    }

    fn elements<T: SyncData>(&self, collection: Collection<T>) -> Option<Vec<(u64, T)>> {
        Some(self.0.elements(self.1, collection)?.collect())
    }
}

impl Server {
    /// Spawns an object with default options.
    pub fn spawn<T: SyncTree>(&mut self, object: T) -> Result<ObjectId, Error> {
        self.spawn_with(object, SpawnOptions::default())
    }

    /// Spawns an object. With an archetype, the nodes that equal its template are not sent.
    pub fn spawn_with<T: SyncTree>(
        &mut self,
        object: T,
        options: SpawnOptions,
    ) -> Result<ObjectId, Error> {
        let path_count = self.world.paths.count();
        let id = self.begin(self.world.store.layout().type_of::<T>()?, options)?;
        if options.archetype.is_some() {
            self.world.store.clear_collections(id.slot());
        }
        match object.write_nodes(&mut Nodes(&mut *self, id)) {
            Ok(()) => self.world.finish_spawn(id.slot()),
            Err(error) => {
                self.world.free(id.slot());
                self.world.paths.truncate(path_count);
                return Err(error);
            }
        }
        Ok(id)
    }

    /// Makes an object that no player gets until [`Self::finish_spawn`]. It starts with its
    /// archetype's values, or else the defaults. Until then its init-only nodes can be set, and
    /// sub-objects added to it arrive with it.
    pub fn begin_spawn(
        &mut self,
        object_type: ObjectType,
        options: SpawnOptions,
    ) -> Result<ObjectId, Error> {
        self.begin(self.world.store.layout().type_by_id(object_type)?, options)
    }

    /// Lets players have an object from [`Self::begin_spawn`], with all its sub-objects. For a
    /// sub-object of an unfinished parent this does nothing.
    pub fn finish_spawn(&mut self, object: ObjectId) -> Result<(), Error> {
        if self.world.store.find(object)?.life == Life::Deferred {
            self.world.finish_spawn(object.slot());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn begin(
        &mut self,
        type_index: u16,
        options: SpawnOptions,
    ) -> Result<ObjectId, Error> {
        let SpawnOptions { relevance, world, owner, parent, archetype, level, name, resources } =
            options;
        owner.map(|owner| self.session(owner)).transpose()?;
        let has_origin =
            parent.is_some() || archetype.or(level).or(name).is_some() || !resources.is_empty();
        let path_count = self.world.paths.count();
        let relevance = relevance.unwrap_or(self.config.relevance);
        let origin = has_origin.then(|| self.origin_of(type_index, options)).transpose();
        origin
            .and_then(|origin| {
                self.world.begin_spawn(Birth { type_index, world, relevance, owner, origin })
            })
            .inspect_err(|_| self.world.paths.truncate(path_count))
    }

    fn origin_of(&mut self, type_index: u16, options: SpawnOptions) -> Result<Origin, Error> {
        Error::check_limit("resources of one object", options.resources.len(), MAX_RESOURCES)?;
        let paths = &mut self.world.paths;
        let archetype = options.archetype.map(|text| {
            let is_own = |&path: &_| {
                paths
                    .get(path)
                    .template
                    .as_ref()
                    .is_some_and(|template| template.type_index == type_index)
            };
            paths.find(text).filter(is_own).ok_or_else(|| Error::NoSuchArchetype(text.into()))
        });
        Ok(Origin {
            archetype: archetype.transpose()?,
            placed: match (options.level, options.name) {
                (Some(level), Some(name)) => Some(paths.intern(&format!("{level}/{name}"))?),
                (None, Some(name)) => {
                    return Err(Error::invalid(format!("the object named `{name}` needs a level")));
                }
                (_, None) => None,
            },
            level: options.level.map(|level| paths.intern(level)).transpose()?,
            resources: options
                .resources
                .iter()
                .map(|path| paths.intern(path))
                .collect::<Result<_, _>>()?,
            parent: options.parent,
            ..Origin::default()
        })
    }

    /// Defines an archetype: default values under a path such as `vehicles/cars/taxi`. Each player
    /// is sent it once. It cannot be changed afterwards.
    pub fn define_archetype<T: SyncTree>(&mut self, path: &str, template: T) -> Result<(), Error> {
        let draft =
            self.begin(self.world.store.layout().type_of::<T>()?, SpawnOptions::default())?;
        let defined = template
            .write_nodes(&mut Nodes(&mut *self, draft))
            .and_then(|()| self.define_archetype_from(path, draft));
        self.world.free(draft.slot());
        defined
    }

    /// Defines an archetype with the values that an object has now, as for a run-time schema.
    pub fn define_archetype_from(&mut self, path: &str, object: ObjectId) -> Result<(), Error> {
        let (store, slot) = (&self.world.store, self.world.store.find(object)?);
        let units = store.units(object.slot());
        let template = Template {
            type_index: slot.type_index,
            units: units.map(|unit| (unit.values().to_vec(), unit.cells().to_vec())).collect(),
        };
        let id = self.world.paths.intern(path)?;
        match &mut self.world.paths.get_mut(id).template {
            Some(_) => Err(Error::invalid(format!("the archetype `{path}` is already defined"))),
            vacant => {
                *vacant = Some(Arc::new(template));
                Ok(())
            }
        }
    }

    /// Tells every player, now and when it joins, that a level's object is destroyed, without
    /// spawning it first. Despawning a placed object does the same.
    pub fn destroy_placed(&mut self, level: &str, name: &str) -> Result<(), Error> {
        let path = self.world.paths.intern(&format!("{level}/{name}"))?;
        if self.world.paths.get(path).is_taken {
            return Err(Error::invalid(format!(
                "an object is placed as `{level}/{name}`: despawn it"
            )));
        }
        self.world.paths.destroy(path);
        Ok(())
    }

    /// Forgets which objects of a level were destroyed, as when it is unloaded or played again. The
    /// players' clients forget it too.
    pub fn forget_level(&mut self, level: &str) {
        self.world.paths.restore_level(level);
    }

    /// Ends an object and its sub-objects. Its id is stale at once; players with reliable calls on it
    /// get its last state and run them first, unless that takes longer than `Config::max_lag`.
    pub fn despawn(&mut self, object: ObjectId) -> Result<(), Error> {
        self.world.store.find(object)?;
        self.world.despawn(object.slot(), self.holders.has(object.slot()));
        Ok(())
    }

    /// Whether the object exists.
    pub fn contains(&self, object: ObjectId) -> bool {
        self.world.store.find(object).is_ok()
    }

    /// Every object, in no promised order.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.world.store.objects()
    }

    /// The count of objects.
    pub fn object_count(&self) -> usize {
        self.world.store.live_count()
    }

    /// The object's type.
    pub fn object_type(&self, object: ObjectId) -> Option<ObjectType> {
        Some(
            self.world
                .store
                .layout()
                .object_type(self.world.store.find(object).ok()?.type_index)
                .id,
        )
    }

    /// The parent of a sub-object.
    pub fn parent(&self, object: ObjectId) -> Option<ObjectId> {
        self.contains(object).then(|| self.world.parent(object.slot())).flatten()
    }

    /// The sub-objects directly below an object.
    pub fn sub_objects(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        let children = if self.contains(object) { self.world.children(object.slot()) } else { &[] };
        children.iter().copied().filter(|&child| self.contains(child))
    }

    /// A node's value as it was quantized.
    pub fn get<T: SyncData>(&self, object: ObjectId, node: Node<T>) -> Option<T> {
        let (store, slot) = (&self.world.store, self.world.store.find(object).ok()?);
        store.read(object.slot(), store.layout().node(slot.type_index, node.key, false).ok()?)
    }

    /// All of an object's nodes.
    pub fn read<T: SyncTree>(&self, object: ObjectId) -> Option<T> {
        self.object_type(object)
            .filter(|&own| Some(own) == self.schema().type_of::<T>())
            .and_then(|_| T::read_nodes(&Nodes(self, object)))
    }

    fn collection<T>(
        &self,
        object: ObjectId,
        collection: Collection<T>,
    ) -> Option<(&NodeLayout, &Elements)> {
        let (store, slot) = (&self.world.store, self.world.store.find(object).ok()?);
        let node = store.layout().node(slot.type_index, collection.key, true).ok()?;
        let Cell::Elements(elements) = &store.unit(object.slot(), node.table).cells()[node.cell?]
        else {
            return None;
        };
        Some((node, elements))
    }

    /// One element of a list or a map.
    pub fn element<T: SyncData>(
        &self,
        object: ObjectId,
        collection: Collection<T>,
        key: u64,
    ) -> Option<T> {
        let (node, elements) = self.collection(object, collection)?;
        T::read(&mut FieldReader::new(&node.set.fields, elements.get(key)?, &[]))
    }

    /// The elements of a list or a map with their keys, in the order of the keys.
    pub fn elements<T: SyncData>(
        &self,
        object: ObjectId,
        collection: Collection<T>,
    ) -> Option<impl Iterator<Item = (u64, T)>> {
        let (node, elements) = self.collection(object, collection)?;
        Some(elements.iter().filter_map(|(key, words)| {
            Some((key, T::read(&mut FieldReader::new(&node.set.fields, words, &[]))?))
        }))
    }
}
