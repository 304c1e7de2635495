//! Calls: any thread can encode one and find its recipients, and then one thread queues it.

use std::ops::Range;

use super::Server;
use super::batch::{Cost, Outputs};
use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectId, PlayerId};
use crate::link::{Channel, OutgoingMessage, Tag};
use crate::schema::{Call, Caller, FieldReader, Invocation, SyncData};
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

/// A call that only needs to be queued.
struct Addressed {
    object: ObjectId,
    outgoing: OutgoingMessage,
    is_reliable: bool,
    is_multicast: bool,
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
        self.call_batches.resize_with(self.call_batches.len().max(1), CallBatch::default);
        let mut batches = std::mem::take(&mut self.call_batches);
        let addressed = self.address(&mut batches[0], call, (object, args, recipients));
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
        let (body, now) = (wire::encode_args(layout, None, &args)?, store.tick());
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
            outgoing: OutgoingMessage::shared(&control.head(), &body).tagged(tag),
            is_reliable: layout.reliable,
            is_multicast: matches!(recipients, Recipients::All | Recipients::AllExcept(_)),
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
                    (is_asked && (is_sure || self.is_in_scope(player, object))).then_some(player)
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

    fn queue_call(&mut self, call: Addressed, players: &[PlayerId]) -> Result<(), Error> {
        let players = &players[call.players.clone()];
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
        if !call.is_multicast {
            return self.queue_reliable(players[0], &call);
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
