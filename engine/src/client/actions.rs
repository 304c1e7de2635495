//! What a client's game can do: messages, calls, writes, and answering for resources.

use super::{Client, Joined};
use crate::calls;
use crate::error::Error;
use crate::ids::ObjectId;
use crate::link::{Channel, Channels, Delivery, Parcel};
use crate::replica::ClientEvent;
use crate::schema::{Call, CallLayout, Caller, FieldLayout, FieldWriter, Key, Node, SyncData};
use crate::wire::Note;

impl Joined {
    /// The server's call, and the local arguments as it lays them out.
    pub(super) fn find_call(
        &self,
        type_index: u16,
        key: Key,
    ) -> Option<(&CallLayout, &[FieldLayout])> {
        let lens = self.replica.lens.types.get(usize::from(type_index))?.as_ref()?;
        let mapped = lens.calls[self.replica.local.layout().object_type(lens.local).call(key)?.0]
            .as_ref()?;
        Some((&self.replica.layout().object_type(type_index).calls[mapped.remote], &mapped.fields))
    }
}

impl Client {
    /// The session, its queue, and the server's type index of an object that is spawned.
    fn acting_on(&mut self, object: ObjectId) -> Result<(&mut Joined, &mut Channels, u16), Error> {
        let joined = self
            .joined
            .as_deref_mut()
            .filter(|_| self.ended.is_none())
            .ok_or(Error::NotConnected)?;
        let type_index = joined
            .replica
            .present(object)
            .filter(|own| own.is_shown())
            .ok_or(Error::NoSuchObject(object))?
            .type_index;
        Ok((joined, &mut self.link.channels, type_index))
    }

    /// Queues a message. One that is queued before the handshake is done goes out after it.
    pub fn send(&mut self, bytes: &[u8], delivery: Delivery) -> Result<(), Error> {
        if self.ended.is_some() {
            return Err(Error::NotConnected);
        }
        self.link.channels.send_message(self.now, Note::Message {}.head(), bytes, delivery)
    }

    /// Whether the queue has room for a reliable message of this length.
    pub fn can_send(&self, bytes: usize) -> bool {
        self.ended.is_none() && self.link.channels.can_send(bytes)
    }

    /// Makes a call to the server. It runs after this client's earlier writes to the object.
    pub fn call<T: SyncData>(
        &mut self,
        object: ObjectId,
        call: Call<T>,
        args: T,
    ) -> Result<(), Error> {
        let (now, is_owner) = (self.now, self.is_owner(object));
        let (joined, channels, type_index) = self.acting_on(object)?;
        let (layout, fields) = joined
            .find_call(type_index, call.key)
            .filter(|(layout, _)| layout.caller != Caller::Server)
            .ok_or(Error::NoSuchCall(call.id()))?;
        if layout.caller == Caller::Owner && !is_owner {
            return Err(Error::NotOwner(object));
        }
        let note = Note::Call {
            object,
            type_index,
            call: layout.id,
            tick: joined.replica.newest,
            follows: Default::default(),
        };
        let parcel = Parcel::new(note.head()).with_body(calls::encode_args(layout, fields, &args)?);
        let channel = if layout.reliable { Channel::Calls } else { Channel::Unreliable };
        joined.authored.flush_before_call(
            joined.replica.layout(),
            object,
            (channel, channels),
            now,
        )?;
        channels.send(channel, now, parcel).map(drop)
    }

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
        channels.send(Channel::Calls, now, Parcel::new(Note::Request { object }.head())).map(drop)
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

    fn write<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
        is_cut: bool,
    ) -> Result<(), Error> {
        let millis = self.server_time(self.now).unwrap_or_default().as_millis() as u32;
        let (joined, _, type_index) = self.acting_on(object)?;
        let mut authored = std::mem::take(&mut joined.authored);
        let written = joined
            .find_node(type_index, node.key, false)
            .ok_or(Error::NoSuchNode(node.id()))
            .and_then(|found| match found.remote {
                Some((remote, fields)) => {
                    authored.write(object, remote, (millis, is_cut), |words| {
                        FieldWriter::run(fields, words, &mut Vec::new(), |out| value.write(out))
                    })
                }
                // An older server has no use for the node.
                None if authored.is_writing(object) => Ok(()),
                None => Err(Error::NotAuthority(object)),
            });
        joined.authored = authored;
        written
    }

    /// Says that a resource is loaded. It may be said before any object needs it.
    pub fn resource_ready(&mut self, path: &str) {
        self.set_resource(path, true);
    }

    /// Says that a resource or level is no longer loaded. Objects that need it follow their type's
    /// `ResourcePolicy` as if they had just arrived.
    pub fn resource_unloaded(&mut self, path: &str) {
        self.set_resource(path, false);
    }

    fn set_resource(&mut self, path: &str, is_ready: bool) {
        let Some(joined) = &mut self.joined else {
            if is_ready {
                self.early_resources.insert(path.into())
            } else {
                self.early_resources.remove(path)
            };
            return;
        };
        joined.replica.stirs.is_wanted = !joined.held.is_empty();
        joined.replica.set_resource(path, is_ready, self.now);
        joined.follow_stirs(&mut self.link.channels, self.now);
    }

    /// Says that a resource cannot be loaded. The objects that wait for it are cancelled, and the next
    /// one that needs it asks again.
    pub fn resource_failed(&mut self, path: &str) {
        let waiting = self.joined.as_mut().map(|joined| joined.replica.fail_resource(path));
        waiting.into_iter().flatten().for_each(|object| self.cancel_spawn(object));
    }

    /// Gives up on an object until it enters the scope again. If the game has it, it is despawned.
    pub fn cancel_spawn(&mut self, object: ObjectId) {
        if let Some(joined) = &mut self.joined {
            joined.replica.stirs.is_wanted = !joined.held.is_empty();
            joined.replica.cancel(object);
            joined.follow_stirs(&mut self.link.channels, self.now);
        }
    }

    /// Registers the game's own copy of an object that is placed in a level, under a key of its
    /// choice. The object's `Spawned` or `Destroyed` event then has that key. Do this before saying
    /// that the level is ready.
    pub fn place(&mut self, level: &str, name: &str, key: u64) {
        let path = format!("{level}/{name}");
        match &mut self.joined {
            Some(joined) => joined.replica.paths.place(&path, key, &mut joined.replica.events),
            None => _ = self.early_placed.insert(path.into(), key),
        }
    }

    /// Forgets the copies that were registered for a level, and says that it is no longer loaded.
    pub fn unload_level(&mut self, level: &str) {
        let placed = self
            .joined
            .as_mut()
            .map_or(&mut self.early_placed, |joined| &mut joined.replica.paths.placed);
        placed
            .retain(|path, _| !path.strip_prefix(level).is_some_and(|rest| rest.starts_with('/')));
        self.resource_unloaded(level);
    }

    pub(crate) fn corrupt(&mut self, object: ObjectId, node: crate::ids::NodeId) -> bool {
        let Some(Joined { replica, .. }) = self.joined.as_deref_mut() else { return false };
        let schema = replica.remote.clone();
        let node = replica
            .present(object)
            .and_then(|own| schema.layout().node_by_id(own.type_index, node));
        node.is_some_and(|node| replica.corrupt(object, node))
    }
}
