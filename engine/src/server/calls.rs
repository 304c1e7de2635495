//! Calls: any thread can encode one and find its recipients, and then one thread queues it.

use std::ops::Range;

use super::Server;
use super::batch::{Cost, Outputs};
use super::world::Exclusion;
use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectId, PlayerId};
use crate::link::{Channel, OutgoingMessage, Tag};
use crate::schema::{Call, CallLayout, Caller, FieldReader, Invocation, SyncData};
use crate::wire::{self, ControlMessage};

/// Encoding a call and finding a few recipients.
const CALL_COST: Cost = Cost(2000);
/// What a burst leaves behind is given back, down to this many entries.
const KEPT_ENTRIES: usize = 1024;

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

impl Recipients {
    pub(super) fn is_multicast(self) -> bool {
        matches!(self, Self::All | Self::AllExcept(_))
    }
}

/// A call that only needs to be queued.
struct Addressed {
    object: ObjectId,
    outgoing: OutgoingMessage,
    is_reliable: bool,
    recipients: Recipients,
    /// For the feed, if there is one.
    made: Option<Box<Invocation>>,
    /// In [`CallBatch::players`].
    players: Range<usize>,
}

/// The calls that one thread has addressed.
#[derive(Default)]
pub(super) struct CallBatch {
    calls: Vec<Result<Addressed, Error>>,
    players: Vec<PlayerId>,
    /// Scratch space.
    viewers: Vec<(u32, bool)>,
}

impl Server {
    /// Makes a call. Its recipients run it once they have the object with all that was written to it
    /// before, and if it is reliable, in order and before the object's despawn.
    pub fn call<T: SyncData>(
        &mut self,
        object: ObjectId,
        call: Call<T>,
        args: T,
        recipients: Recipients,
    ) -> Result<(), Error> {
        self.make_call(|server, batch| server.address(batch, call, (object, args, recipients)))
    }

    /// The same for arguments that are encoded. The object exists, and the call is of its type.
    pub(super) fn call_with_body(
        &mut self,
        object: ObjectId,
        layout: &CallLayout,
        body: &[u8],
        recipients: Recipients,
    ) -> Result<(), Error> {
        self.make_call(|server, batch| {
            server.address_body(batch, layout, (object, body, recipients))
        })
    }

    fn make_call(
        &mut self,
        address: impl FnOnce(&Self, &mut CallBatch) -> Result<Addressed, Error>,
    ) -> Result<(), Error> {
        self.call_batches.resize_with(self.call_batches.len().max(1), CallBatch::default);
        let mut batches = std::mem::take(&mut self.call_batches);
        let addressed = address(self, &mut batches[0]);
        let result = addressed.and_then(|call| self.queue_call(call, &batches[0].players));
        batches[0].players.clear();
        self.call_batches = batches;
        result
    }

    /// Like [`Self::call`] for each item in order, but the arguments are encoded and the recipients
    /// found on the server's threads. `make` gives the object, the arguments and the recipients.
    ///
    /// If some calls fail, the others are still made and the first error is returned.
    pub fn call_each<I: Sync, T: SyncData>(
        &mut self,
        call: Call<T>,
        items: &[I],
        make: impl Fn(&I) -> (ObjectId, T, Recipients) + Sync,
    ) -> Result<(), Error> {
        let mut outputs = std::mem::take(&mut self.call_batches);
        let (mut batches, cost) = (std::mem::take(&mut self.batches), CALL_COST * items.len());
        self.pool.enter(cost, |team| {
            batches.plan_evenly(team.batch_count(cost), items.len());
            let parts = (items, Outputs::new(&mut outputs, &batches));
            team.for_each(&batches, parts, |(items, batch)| {
                for item in items {
                    let addressed = self.address(batch, call, make(item));
                    batch.calls.push(addressed);
                }
            });
        });
        let mut result = Ok(());
        for CallBatch { calls, players, .. } in &mut outputs[..batches.count()] {
            for addressed in calls.drain(..) {
                result = result.and(addressed.and_then(|call| self.queue_call(call, players)));
            }
            players.clear();
            calls.shrink_to(KEPT_ENTRIES);
            players.shrink_to(16 * KEPT_ENTRIES);
        }
        (self.call_batches, self.batches) = (outputs, batches);
        result
    }

    /// Encodes a call, and adds its recipients to the batch.
    fn address<T: SyncData>(
        &self,
        batch: &mut CallBatch,
        call: Call<T>,
        (object, args, recipients): (ObjectId, T, Recipients),
    ) -> Result<Addressed, Error> {
        let (store, slot) = (&self.world.store, self.world.store.find(object)?);
        let layout = store.layout().object_type(slot.type_index).call(call.key);
        let (_, layout) = layout
            .filter(|(_, layout)| layout.caller == Caller::Server)
            .ok_or(Error::NoSuchCall(call.id()))?;
        self.address_body(
            batch,
            layout,
            (object, &wire::encode_args(layout, None, &args)?, recipients),
        )
    }

    fn address_body(
        &self,
        batch: &mut CallBatch,
        layout: &CallLayout,
        (object, body, recipients): (ObjectId, &[u8], Recipients),
    ) -> Result<Addressed, Error> {
        let store = &self.world.store;
        let (slot, now) = (store.slot(object.slot()), store.tick());
        let decode = |_| {
            wire::decode_call(store.layout(), (object, now), (slot.type_index, layout.id), body)
                .ok()
        };
        let follows = self.world.last_changes(object.slot()).map(|tick| now.since(tick));
        let is_for_owner = recipients == Recipients::Owner;
        let control = ControlMessage::Call {
            object,
            type_index: slot.type_index,
            call: layout.id,
            tick: now,
            follows: follows.collect(),
            is_for_owner,
        };
        let tag = if is_for_owner { Tag::Owner(object) } else { Tag::Object(object) };
        let first = batch.players.len();
        self.list_recipients(batch, object, recipients)?;
        Ok(Addressed {
            object,
            outgoing: OutgoingMessage::shared(&control.head(), body).tagged(tag),
            is_reliable: layout.reliable,
            recipients,
            made: self.feed.as_ref().and_then(decode).map(|(_, made)| Box::new(made)),
            players: first..batch.players.len(),
        })
    }

    fn list_recipients(
        &self,
        CallBatch { players, viewers, .. }: &mut CallBatch,
        object: ObjectId,
        recipients: Recipients,
    ) -> Result<(), Error> {
        let player = match recipients {
            Recipients::Player(player) => player,
            Recipients::Owner => (self.world.owner(object.slot()))
                .ok_or_else(|| Error::invalid(format!("{object} has no owner")))?,
            Recipients::All | Recipients::AllExcept(_) => {
                self.world.list_viewers(object.slot(), viewers);
                players.extend(viewers.iter().filter_map(|&(slot, is_sure)| {
                    let player = self.world.viewers[slot].player?;
                    let is_asked = recipients != Recipients::AllExcept(player);
                    (is_asked && (is_sure || self.may_have(player, object))).then_some(player)
                }));
                return Ok(());
            }
        };
        self.session(player)?;
        if !self.is_in_scope(player, object) {
            return Err(Error::NotInScope { player, object });
        }
        players.push(player);
        Ok(())
    }

    /// Within the hysteresis, only its edge knows whether a player has the object.
    fn may_have(&self, player: PlayerId, object: ObjectId) -> bool {
        let exclusion = || self.world.exclusion(&self.world.viewers[player.slot()], object.slot());
        match self.remote(player) {
            Some(_) => matches!(exclusion(), None | Some(Exclusion::OutOfRange { .. })),
            None => self.is_in_scope(player, object),
        }
    }

    fn queue_call(&mut self, mut call: Addressed, players: &[PlayerId]) -> Result<(), Error> {
        let players = &players[call.players.clone()];
        let Some(made) = call.made.take() else { return self.queue_here(call, players) };
        let (remote, local): (Vec<_>, Vec<_>) =
            players.iter().partition(|&&own| self.remote(own).is_some());
        let Addressed { recipients, is_reliable, .. } = call;
        // An edge takes the unreliable ones from the frames.
        if is_reliable && !remote.is_empty() {
            self.call_remotely(
                &made,
                &remote,
                (recipients.is_multicast(), recipients == Recipients::Owner),
            )?;
        }
        self.queue_here(call, &local)?;
        if let Some(feed) = &mut self.feed {
            feed.note_call(&mut self.world, *made, recipients, is_reliable);
        }
        Ok(())
    }

    fn queue_here(&mut self, call: Addressed, players: &[PlayerId]) -> Result<(), Error> {
        if !call.is_reliable {
            self.unreliable_calls.add(call.object, call.outgoing, players);
            if self.unreliable_calls.is_full() {
                for slot in self.unreliable_calls.recipients() {
                    self.sessions[slot].queue_unreliable(&self.unreliable_calls, self.now);
                }
                self.unreliable_calls.clear();
            }
            return Ok(());
        }
        if !call.recipients.is_multicast() {
            return players.iter().try_for_each(|&player| self.queue_reliable(player, &call));
        }
        for &player in players {
            // An earlier call of the batch may have ended the session, which is another error.
            if self.queue_reliable(player, &call) == Err(Error::QueueFull) {
                self.end_session(player, DisconnectReason::QueueOverflow);
            }
        }
        Ok(())
    }

    fn queue_reliable(&mut self, player: PlayerId, call: &Addressed) -> Result<(), Error> {
        self.session(player)?;
        let session = &mut self.sessions[player.slot() as usize];
        if !session.calls.has_room(call.object) {
            return Err(Error::QueueFull);
        }
        let message =
            session.link.channels.send(Channel::Calls, self.now, call.outgoing.clone())?;
        session.calls.add(&self.world, &mut self.holders, call.object, message);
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
