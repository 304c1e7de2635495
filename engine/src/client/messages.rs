//! Messages and calls.

use super::{Client, Joined};
use crate::error::Error;
use crate::ids::ObjectId;
use crate::link::{Channel, Channels, Delivery, OutgoingMessage};
use crate::schema::{Call, CallLayout, Caller, FieldLayout, Key, SyncData};
use crate::wire;
use crate::wire::ControlMessage;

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
    pub(super) fn acting_on(
        &mut self,
        object: ObjectId,
    ) -> Result<(&mut Joined, &mut Channels, u16), Error> {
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
        self.link.channels.send_message(
            self.now,
            ControlMessage::Message {}.head(),
            bytes,
            delivery,
        )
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
            .filter(|(layout, _)| matches!(layout.caller, Caller::Owner | Caller::AnyPlayer))
            .ok_or(Error::NoSuchCall(call.id()))?;
        if layout.caller == Caller::Owner && !is_owner {
            return Err(Error::NotOwner(object));
        }
        let control = ControlMessage::Call {
            object,
            type_index,
            call: layout.id,
            tick: joined.replica.newest,
            follows: Default::default(),
            is_for_owner: false,
        };
        let outgoing = OutgoingMessage::new(control.head()).with_body(wire::encode_args(
            layout,
            Some(fields),
            &args,
        )?);
        let channel = if layout.reliable { Channel::Calls } else { Channel::Unreliable };
        joined.authored.flush_before_call(
            joined.replica.layout(),
            object,
            (channel, channels),
            now,
        )?;
        channels.send(channel, now, outgoing).map(drop)
    }
}
