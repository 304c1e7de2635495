//! Messages and calls.

use std::sync::Arc;

use super::Server;
use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectId, PlayerId};
use crate::link::{Channel, Delivery, OutgoingMessage, Tag};
use crate::schema::{Call, Caller, FieldReader, Invocation, SyncData};
use crate::wire;
use crate::wire::ControlMessage;

/// Who runs a call. They are fixed when it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recipients {
    /// The object's owner. It is withdrawn if the owner changes before it is delivered.
    Owner,
    /// One player, who must have the object in scope.
    Player(PlayerId),
    /// Every player who has the object in scope. One whose queue is full is disconnected.
    All,
    /// As `All`, but for this player.
    AllExcept(PlayerId),
}

impl Server {
    /// Queues a message. A reliable one fails if the player's queue is full even without its
    /// unreliable messages.
    pub fn send(
        &mut self,
        player: PlayerId,
        bytes: &[u8],
        delivery: Delivery,
    ) -> Result<(), Error> {
        let now = self.now;
        self.session_mut(player)?.link.channels.send_message(
            now,
            ControlMessage::Message {}.head(),
            bytes,
            delivery,
        )
    }

    /// Whether the player's queue has room for a reliable message of this length.
    pub fn can_send(&self, player: PlayerId, bytes: usize) -> bool {
        self.session(player).is_ok_and(|session| session.link.channels.can_send(bytes))
    }

    /// Makes a call. Its recipients run it once they have the object with all that was written to it
    /// before, and if it is reliable, in order and before the object's despawn.
    pub fn call<T: SyncData>(
        &mut self,
        object: ObjectId,
        call: Call<T>,
        args: T,
        recipients: Recipients,
    ) -> Result<(), Error> {
        let (store, slot) = (&self.world.store, self.world.store.find(object)?);
        let layout = store
            .layout()
            .object_type(slot.type_index)
            .call(call.key)
            .filter(|(_, layout)| layout.caller == Caller::Server);
        let (_, layout) = layout.ok_or(Error::NoSuchCall(call.id()))?;
        let (body, now) = (wire::encode_args(layout, &layout.set.fields, &args)?, store.tick());
        let follows = store.units(object.slot()).map(|unit| now.since(unit.last_change(now)));
        let control = ControlMessage::Call {
            object,
            type_index: slot.type_index,
            call: layout.id,
            tick: now,
            follows: follows.collect(),
            is_for_owner: recipients == Recipients::Owner,
        };
        // All of it is in the body, which the recipients share.
        let bytes: Arc<[u8]> = control.head().into_iter().chain(body).collect();
        let (outgoing, is_reliable) = (
            OutgoingMessage::default().with_body(bytes).tagged(Tag::Object(object)),
            layout.reliable,
        );
        let (player, outgoing) = match recipients {
            Recipients::Player(player) => (player, outgoing),
            Recipients::Owner => {
                let owner = self
                    .world
                    .owner(object.slot())
                    .ok_or_else(|| Error::invalid(format!("{object} has no owner")))?;
                (owner, outgoing.tagged(Tag::Owner(object)))
            }
            Recipients::All | Recipients::AllExcept(_) => {
                self.multicast(object, (outgoing, is_reliable), recipients);
                return Ok(());
            }
        };
        self.session(player)?;
        if !self.is_in_scope(player, object) {
            return Err(Error::NotInScope { player, object });
        }
        self.queue_call(player, object, outgoing, is_reliable)
    }

    fn multicast(
        &mut self,
        object: ObjectId,
        (outgoing, is_reliable): (OutgoingMessage, bool),
        recipients: Recipients,
    ) {
        self.world.list_viewers(object.slot(), &mut self.recipients);
        for index in 0..self.recipients.len() {
            let (slot, is_sure) = self.recipients[index];
            let Some(player) = self.world.viewers[slot].player else { continue };
            if recipients == Recipients::AllExcept(player)
                || !(is_sure || self.is_in_scope(player, object))
            {
                continue;
            }
            if !is_reliable {
                self.multicasts.add_recipient(player);
            } else if self.queue_call(player, object, outgoing.clone(), true).is_err() {
                self.end_session(player, DisconnectReason::QueueOverflow);
            }
        }
        self.multicasts.finish(object, outgoing);
    }

    fn queue_call(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        outgoing: OutgoingMessage,
        is_reliable: bool,
    ) -> Result<(), Error> {
        let session = &mut self.sessions[player.slot() as usize];
        if is_reliable && !session.calls.has_room(object) {
            return Err(Error::QueueFull);
        }
        let message = session.link.channels.send(
            if is_reliable { Channel::Calls } else { Channel::Unreliable },
            self.now,
            outgoing,
        )?;
        session.calls.add(&self.world, &mut self.holders, object, is_reliable.then_some(message));
        Ok(())
    }

    /// The arguments of a player's call, or `None` if it is another call.
    pub fn args<T: SyncData>(&self, invocation: &Invocation, call: Call<T>) -> Option<T> {
        let (_, layout) = self
            .world
            .store
            .layout()
            .types
            .get(usize::from(invocation.type_index))?
            .call(call.key)?;
        let is_own = layout.id == invocation.id && layout.set.specs.len() == invocation.words.len();
        is_own
            .then(|| {
                T::read(&mut FieldReader::new(
                    &layout.set.fields,
                    &invocation.words,
                    &invocation.long,
                ))
            })
            .flatten()
    }
}
