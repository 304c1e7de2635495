//! Reading what has changed in bulk.

use super::{Client, Joined};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType};
use crate::schema::{FieldLayout, Key, Node, NodeLayout, SyncData};

impl Joined {
    /// The server's node and its fields. A type or a node that the server's schema lacks never changes.
    fn find_watched(
        &self,
        (object_type, key): (ObjectType, Key),
    ) -> Option<(&NodeLayout, &[FieldLayout])> {
        self.find_node(self.replica.layout().type_by_id(object_type).ok()?, key, false)?.remote
    }

    pub(super) fn watch(&mut self, watched: (ObjectType, Key)) {
        if let Some(place) = self.find_watched(watched).map(|(node, _)| node.place()) {
            self.replica.watches.add(self.replica.remote.layout().at(place));
        }
    }
}

impl Client {
    /// From now on, new values of this node in objects of this type are read with
    /// [`Self::take_changes`], and raise no `Changed` event. An event is still raised when the
    /// player joins or leaves the node's audience, and when a removable node comes or goes.
    ///
    /// Fails if the client's schema has no such type, or the type no such data node.
    pub fn watch<T>(&mut self, object_type: ObjectType, node: Node<T>) -> Result<(), Error> {
        let (layout, watched) = (self.schema.layout(), (object_type, node.key));
        layout.node(layout.type_by_id(object_type)?, node.key, false)?;
        if !self.watched.contains(&watched) {
            self.watched.push(watched);
            self.joined.iter_mut().for_each(|joined| joined.watch(watched));
        }
        Ok(())
    }

    /// Replaces the content of `out` with each object of the type whose node has changed since the
    /// last call, once, and with the server's newest value. Call it after polling the events, which
    /// tell of spawns and despawns. A node is left out while this client writes it.
    ///
    /// Fails if the node is not [watched](Self::watch).
    pub fn take_changes<T: SyncData>(
        &mut self,
        object_type: ObjectType,
        node: Node<T>,
        out: &mut Vec<(ObjectId, T)>,
    ) -> Result<(), Error> {
        if !self.watched.contains(&(object_type, node.key)) {
            let (node, object_type) = (node.id().0, object_type.0);
            return Err(Error::invalid(format!(
                "node {node} of type {object_type} is not watched: call `Client::watch` first"
            )));
        }
        out.clear();
        let Some(joined) = &mut self.joined else { return Ok(()) };
        if let Some((remote, fields)) = joined.find_watched((object_type, node.key)) {
            joined.replica.changes(remote, |object, words, long| {
                if let Some(value) = remote.set.read(fields, words, long) {
                    out.push((object, value));
                }
            });
            let ordinal = remote.ordinal;
            joined.replica.watches.clear(ordinal);
        }
        Ok(())
    }
}
