//! Getting authority, writing, and giving it up.

use super::{Client, Joined};
use crate::client::replica::ClientEvent;
use crate::error::Error;
use crate::ids::{NodeId, ObjectId};
use crate::link::{Channel, OutgoingMessage};
use crate::schema::{FieldLayout, Key, Node, NodeLayout, SyncData};
use crate::wire::ControlMessage;

impl Client {
    /// Whether this client writes the object's client-writable units.
    pub fn has_authority(&self, object: ObjectId) -> bool {
        self.is_connected()
            && self.joined.as_ref().is_some_and(|joined| joined.authored.is_writing(object))
    }

    /// Asks the server's game for authority over the object.
    pub fn request_authority(&mut self, object: ObjectId) -> Result<(), Error> {
        let now = self.now;
        let (joined, channels, type_index) = self.acting_on(object)?;
        if !joined.replica.layout().object_type(type_index).is_writable {
            return Err(Error::invalid(format!(
                "the type of {object} has no client-writable unit"
            )));
        }
        channels
            .send(
                Channel::Calls,
                now,
                OutgoingMessage::new(ControlMessage::Request { object }.head()),
            )
            .map(drop)
    }

    /// Gives up authority. The server gets the last write.
    pub fn release_authority(&mut self, object: ObjectId) -> Result<(), Error> {
        let now = self.now;
        let (Joined { authored, replica, .. }, channels, _) = self.acting_on(object)?;
        if !authored.end(replica.layout(), object, channels, now) {
            return Err(Error::NotAuthority(object));
        }
        replica.events.push_back(ClientEvent::AuthorityLost { object });
        Ok(())
    }

    /// Writes a node that this client has authority over. Its sample time is the latest time given
    /// to the client.
    ///
    /// The server refuses NaN and infinities in a field without a range, and answers with
    /// `ClientEvent::WriteOverruled`.
    pub fn set<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        self.write(object, node, value, false)
    }

    /// Like [`Self::set`], but other clients snap to the value and do not glide there.
    pub fn teleport<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        self.write(object, node, value, true)
    }

    /// Takes a removable node from an object that this client has authority over.
    pub fn remove_node<T>(&mut self, object: ObjectId, node: Node<T>) -> Result<(), Error> {
        self.edit(object, node.key, false, |remote, _, words| {
            remote.check_removable().map(|()| words[..remote.set.field_words].fill(0))
        })
    }

    fn write<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
        is_cut: bool,
    ) -> Result<(), Error> {
        self.edit(object, node.key, is_cut, |remote, fields, words| {
            remote.set.write_known(fields, words, &mut Vec::new(), |out| value.write(out))
        })
    }

    /// `edit` gets the server's node, the client's fields as it lays them out, and its words.
    fn edit(
        &mut self,
        object: ObjectId,
        key: Key,
        is_cut: bool,
        edit: impl FnOnce(&NodeLayout, &[FieldLayout], &mut [u32]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let millis = self.server_time(self.now).unwrap_or_default().as_millis() as u32;
        let (joined, _, type_index) = self.acting_on(object)?;
        let mut authored = std::mem::take(&mut joined.authored);
        let written = joined
            .find_node(type_index, key, false)
            .ok_or(Error::NoSuchNode(NodeId(key.id)))
            .and_then(|found| match found.remote {
                Some((remote, fields)) => {
                    authored.write(object, remote, (millis, is_cut), |words| {
                        edit(remote, fields, words)
                    })
                }
                // An older server has no use for the node.
                None if authored.is_writing(object) => Ok(()),
                None => Err(Error::NotAuthority(object)),
            });
        joined.authored = authored;
        written
    }

    pub(crate) fn corrupt(&mut self, object: ObjectId, node: NodeId) -> bool {
        let Some(Joined { replica, .. }) = self.joined.as_deref_mut() else { return false };
        let schema = replica.remote.clone();
        let node = replica
            .present(object)
            .and_then(|own| schema.layout().node_by_id(own.type_index, node));
        node.is_some_and(|node| replica.corrupt(object, node))
    }
}
