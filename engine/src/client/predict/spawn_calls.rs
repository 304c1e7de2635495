//! The client's calls for predicted spawns.

use super::PredictedSpawn;
use super::track::{Track, Words};
use crate::client::{Client, Joined};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Tick};
use crate::schema::{Key, Map, Node, NodeSink, SyncData, SyncTree};

/// Makes a track of each node that can have one.
struct Nodes<'a> {
    joined: &'a Joined,
    type_index: u16,
    born: Tick,
    tracks: Vec<Track>,
}

impl Nodes<'_> {
    fn add<T: SyncData>(&mut self, key: Key, value: Option<&T>) -> Result<(), Error> {
        let remote = self.joined.find_node(self.type_index, key, false).and_then(|own| own.remote);
        let layout = self.joined.replica.layout();
        if let Some((node, fields)) = remote.filter(|(node, _)| !layout.table(node.table).is_large)
        {
            let mut words = Words::from_slice(&node.set.defaults);
            if let Some(value) = value {
                node.set
                    .write_known(fields, &mut words, &mut Vec::new(), |out| value.write(out))?;
            }
            let mut track = Track::new(node, fields, (self.born.back(1), &words));
            track.write(self.born, words, Tick(0));
            self.tracks.push(track);
        }
        Ok(())
    }
}

impl NodeSink for Nodes<'_> {
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        self.add(node.key, Some(value))
    }

    fn absent<T>(&mut self, node: Node<T>) -> Result<(), Error> {
        self.add::<()>(node.key, None)
    }

    fn entry<K: SyncData, T: SyncData>(&mut self, _: Map<K, T>, _: &K, _: &T) -> Result<(), Error> {
        Ok(())
    }
}

impl Client {
    /// Spawns an object in the step's tick, ahead of the server, whose own spawn names the same `key`
    /// with `SpawnOptions::predicted`. Returns its id on this client.
    ///
    /// A key stands for one object, so a replay gets the same id, and nothing that has ended returns.
    pub fn predict_spawn<T: SyncTree>(&mut self, key: u64, value: T) -> Result<ObjectId, Error> {
        let unknown = Error::NotRegistered(std::any::type_name::<T>());
        let object_type = self.schema.type_of::<T>().ok_or(unknown)?;
        self.spawn_ahead(key, object_type, |nodes| value.write_nodes(nodes))
    }

    /// Like [`Self::predict_spawn`], for a run-time schema. The nodes have their defaults until
    /// [`Self::predict`] writes them.
    pub fn predict_spawn_of(
        &mut self,
        key: u64,
        object_type: ObjectType,
    ) -> Result<ObjectId, Error> {
        self.spawn_ahead(key, object_type, |nodes| {
            let layout = nodes.joined.replica.local.layout();
            let mut places = layout.object_type(layout.type_by_id(object_type)?).nodes.iter();
            places.try_for_each(|place| nodes.absent(<Node>::new(place.id.0)))
        })
    }

    fn spawn_ahead(
        &mut self,
        key: u64,
        object_type: ObjectType,
        write: impl FnOnce(&mut Nodes) -> Result<(), Error>,
    ) -> Result<ObjectId, Error> {
        let (joined, prediction) = self.predicting()?;
        prediction.check_stepping()?;
        let (type_index, born) =
            (joined.replica.layout().type_by_id(object_type)?, prediction.cursor);
        let mut nodes = Nodes { joined, type_index, born, tracks: Vec::new() };
        write(&mut nodes)?;
        prediction.check_room(nodes.tracks.len())?;
        let spawn = prediction.spawns.entry(key, (object_type, type_index), born)?;
        let (object, was_undone) = (spawn.public.object, std::mem::take(&mut spawn.is_undone));
        // Once the copy is there, the server's states say where it started.
        if was_undone && spawn.public.copy.is_none() && spawn.ended.is_none() {
            spawn.born = born;
            let tracks = nodes.tracks.into_iter().map(|track| ((object, track.place.id), track));
            prediction.tracks.extend(tracks);
        }
        Ok(object)
    }

    /// Ends a predicted spawn in the step's tick, for good: its copy is not drawn either.
    pub fn predict_despawn(&mut self, object: ObjectId) -> Result<(), Error> {
        let (_, prediction) = self.predicting()?;
        prediction.check_stepping()?;
        let unknown = || Error::invalid(format!("{object} is no predicted spawn of this client"));
        let spawn = prediction.spawns.get_mut(object).ok_or_else(unknown)?;
        prediction.is_told &= spawn.died.is_some();
        spawn.died = Some(spawn.died.map_or(prediction.cursor, |died| died.min(prediction.cursor)));
        Ok(())
    }

    /// The predicted spawns that exist in the step's tick, or in the newest one, oldest first. One
    /// whose copy came before the game's own is among them.
    pub fn predicted_spawns(&self) -> impl Iterator<Item = PredictedSpawn> {
        self.prediction.iter().flat_map(|prediction| prediction.spawns())
    }
}
