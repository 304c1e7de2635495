//! Spawning, despawning and reading objects.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Server, SpawnOptions};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Origin};
use crate::limits::MAX_RESOURCES;
use crate::schema::{Map, Node, NodeSink, NodeSource, SyncData, SyncTree};
use crate::server::world::store::Life;
use crate::server::world::{Birth, Template};

/// One object, as the derive fills or reads it.
struct Nodes<S>(S, ObjectId);

impl NodeSink for Nodes<&mut Server> {
    #[inline]
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        self.0.write_node(self.1, node.key, value, false)
    }

    fn absent<T>(&mut self, node: Node<T>) -> Result<(), Error> {
        self.0.remove_node(self.1, node)
    }

    fn entry<K: SyncData, T: SyncData>(
        &mut self,
        collection: Map<K, T>,
        key: &K,
        value: &T,
    ) -> Result<(), Error> {
        self.0.world.store.edit(self.1, collection.key, |layout, journal, tick| {
            journal.write(layout.write_key(key)?, layout.write_element(value)?, tick)
        })
    }
}

impl NodeSource for Nodes<&Server> {
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T> {
        self.0.get(self.1, node)
    }

    fn elements<K: SyncData, T: SyncData>(&self, collection: Map<K, T>) -> Option<Vec<(K, T)>> {
        Some(self.0.entries(self.1, collection)?.collect())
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
        let SpawnOptions {
            relevance,
            world,
            owner,
            parent,
            archetype,
            level,
            name,
            resources,
            predicted,
        } = options;
        owner.map(|owner| self.session(owner)).transpose()?;
        let has_origin = parent.is_some()
            || predicted.is_some()
            || archetype.or(level).or(name).is_some()
            || !resources.is_empty();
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
            predicted: options.predicted,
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
        self.world.store.find(object)?;
        let id = self.world.paths.intern(path)?;
        if self.world.paths.get(id).template.is_some() {
            return Err(Error::invalid(format!("the archetype `{path}` is already defined")));
        }
        self.world.paths.define(id, Arc::new(Template::of(&self.world.store, object.slot())));
        self.world.note(|log| log.templates.push(id));
        Ok(())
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
        self.rewinds.note_despawn(&self.world, object.slot());
        self.feed.iter_mut().for_each(|feed| feed.note_despawn(&mut self.world, object.slot()));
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

    /// Attaches an object to a parent, moves it to another, or with `None` detaches it. It keeps its id,
    /// its owner and its own sub-objects, and a player who has it before and after gets one
    /// `ClientEvent::ParentChanged`.
    ///
    /// While it has a parent, its own relevance, groups and overrides do not count. A detached object
    /// is in the world of the parent that it had. A cycle is an error.
    pub fn set_parent(&mut self, object: ObjectId, parent: Option<ObjectId>) -> Result<(), Error> {
        let Self { world, sessions, holders, .. } = self;
        world.store.find(object)?;
        if world.parent(object.slot()) == parent {
            return Ok(());
        }
        let before: SmallVec<[_; 4]> = world.lineage(object.slot()).skip(1).collect();
        world.set_parent(object, parent)?;
        if holders.has(object.slot()) {
            for session in sessions {
                session.calls.follow_move(world, holders, object.slot(), &before);
            }
        }
        Ok(())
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

    /// A node's value as it was quantized. `None` for a removable one that the object lacks.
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
}
