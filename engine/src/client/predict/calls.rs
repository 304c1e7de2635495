//! The client's calls for inputs, ticks and predicted nodes.

use std::collections::btree_map::Entry;

use super::track::{Track, Words};
use super::{Conditions, Prediction, Rollback, Step, server_state};
use crate::client::config::check_input_delay;
use crate::client::{Client, ClientEvent, Joined};
use crate::error::Error;
use crate::ids::{NodeId, ObjectId, Time};
use crate::limits::MAX_PREDICTED_OBJECTS;
use crate::schema::{
    Caller, FieldLayout, FieldSet, Input, InputWords, Key, Modes, Node, NodeLayout, SyncData,
};
use crate::wire::InputId;

impl Joined {
    /// The server's input, and the local fields as it lays them out.
    fn find_input(
        &self,
        object: ObjectId,
        key: Key,
    ) -> Result<(InputId, &FieldSet, &[FieldLayout]), Error> {
        let type_index =
            self.replica.readable(object).ok_or(Error::NoSuchObject(object))?.type_index;
        let found = self.find_call(type_index, key).filter(|(own, _)| own.caller == Caller::Input);
        let (layout, fields) = found.ok_or(Error::NoSuchCall(key.id))?;
        Ok((InputId { object, type_index, call: layout.id }, &layout.set, fields))
    }

    /// The server's node of an object or of a predicted spawn, and the local fields.
    fn find_predicted(
        &self,
        prediction: &Prediction,
        (object, key): (ObjectId, Key),
    ) -> Result<(&NodeLayout, &[FieldLayout]), Error> {
        let shown = self.replica.readable(object).map(|own| own.type_index);
        let type_index = shown.or_else(|| prediction.spawn_type(object));
        let found = self.find_node(type_index.ok_or(Error::NoSuchObject(object))?, key, false);
        let (node, fields) =
            found.and_then(|found| found.remote).ok_or(Error::NoSuchNode(NodeId(key.id)))?;
        if self.replica.layout().table(node.table).is_large {
            let cause =
                format!("the node `{}` is in a large unit: give it one of its own", node.name);
            return Err(Error::invalid(cause));
        }
        Ok((node, fields))
    }
}

impl Prediction {
    pub(super) fn check_stepping(&self) -> Result<(), Error> {
        let cause = "a prediction is made within a step that `next_tick` has given";
        if self.is_stepping { Ok(()) } else { Err(Error::invalid(cause)) }
    }

    pub(super) fn check_room(&self, nodes: usize) -> Result<(), Error> {
        Error::check_limit("predicted nodes", self.tracks.len() + nodes, MAX_PREDICTED_OBJECTS)
    }
}

impl Client {
    /// The session and its prediction, which starts with the first use.
    pub(in crate::client) fn predicting(
        &mut self,
    ) -> Result<(&mut Joined, &mut Prediction), Error> {
        let (joined, contact) =
            self.joined.as_deref_mut().zip(self.contact).ok_or(Error::NotConnected)?;
        let new = || Box::new(Prediction::new(joined.tick_rate, contact.counters.tick));
        let prediction = self.prediction.get_or_insert_with(new);
        prediction.take_copies(&mut joined.replica);
        Ok((joined, prediction))
    }

    /// Brings the predictions up to date with the objects that have come and gone.
    #[inline]
    pub(in crate::client) fn follow_predictions(&mut self) {
        let Some(Joined { replica, .. }) = self.joined.as_deref() else { return };
        // With inputs the lead is measured from the start, so that the first tick need not wait.
        let is_used = replica.layout().has_inputs || !replica.notifications.copies.is_empty();
        let round_trip = self.clock.round_trip();
        if (is_used || self.prediction.is_some())
            && let Ok((joined, prediction)) = self.predicting()
            && !prediction.is_stepping
            && prediction.cursor == prediction.simulated
        {
            prediction.drop_lost(joined, round_trip);
        }
    }

    /// Sets what the player does with an object that it owns. Each new tick takes the value that was
    /// set last, and a one-off field goes to just one tick, however many frames lie between.
    ///
    /// Call it before the frame's [`Self::next_tick`]: its view is then that of the frame on screen.
    pub fn set_input<T: SyncData>(
        &mut self,
        object: ObjectId,
        input: Input<T>,
        value: T,
    ) -> Result<(), Error> {
        if !self.is_connected() {
            return Err(Error::NotConnected);
        }
        let (is_owner, seen) = (self.is_owner(object), self.clock.shown_millis(&self.config.blend));
        let (joined, prediction) = self.predicting()?;
        let (id, set, fields) = joined.find_input(object, input.key)?;
        if !is_owner {
            // The game cannot know until it has polled the event.
            let loss = ClientEvent::OwnershipChanged { object, is_owner };
            return joined
                .replica
                .events
                .contains(&loss)
                .then_some(())
                .ok_or(Error::NotOwner(object));
        }
        let mut words = InputWords::from_slice(&set.defaults);
        set.write_known(fields, &mut words, &mut Vec::new(), |out| value.write(out))?;
        prediction.inputs.set((id, set), words, seen)
    }

    /// The input of the step's tick, as the server will have it. It is the default for an object that
    /// this player does not steer. `None` if there is no such object or input.
    pub fn input<T: SyncData>(&self, object: ObjectId, input: Input<T>) -> Option<T> {
        let (id, set, fields) = self.joined.as_ref()?.find_input(object, input.key).ok()?;
        let prediction = self.prediction.as_ref()?;
        set.read(fields, &prediction.inputs.at((id, set), prediction.cursor), &[])
    }

    /// Has each input take effect this many ticks after it is set. The client then predicts that much
    /// less, so its rollbacks are shorter and its controls feel slower.
    pub fn set_input_delay(&mut self, ticks: u8) -> Result<(), Error> {
        check_input_delay(ticks).map(|()| self.config.input_delay_ticks = ticks)
    }

    /// Compares the predictions with the states that have arrived. If one was wrong, all go back to
    /// its tick, and [`Self::next_tick`] gives the ticks since then again.
    ///
    /// Call it in each frame, after receiving and before `next_tick`.
    pub fn rollback(&mut self) -> Option<Rollback> {
        let (joined, prediction) = self.predicting().ok()?;
        prediction.roll_back(&joined.replica)
    }

    /// What the client had predicted. `None` for another node, or if it lacked a removable one.
    pub fn mispredicted<T: SyncData>(&self, rollback: &Rollback, node: Node<T>) -> Option<T> {
        self.read_old(Some(&rollback.values[0]).filter(|_| rollback.node == node.id())?, node)
    }

    /// What the server had in its place.
    pub fn corrected<T: SyncData>(&self, rollback: &Rollback, node: Node<T>) -> Option<T> {
        self.read_old(Some(&rollback.values[1]).filter(|_| rollback.node == node.id())?, node)
    }

    /// The next tick to simulate: those of a rollback first, and then the new ones up to the clock that
    /// leads the server's. Call it with the frame's time until there is none, and then transmit.
    pub fn next_tick(&mut self, now: Time) -> Option<Step> {
        self.advance_clock(now)?;
        let seen = self.clock.shown_millis(&self.config.blend)?;
        let (round_trip, loss) = (self.clock.round_trip(), self.link.loss);
        let (input_delay, newest) = (self.config.input_delay_ticks, self.server_tick()?);
        let (joined, prediction) = self.predicting().ok()?;
        let detour = f64::from(joined.detour_ticks) * 1000.0 / f64::from(joined.tick_rate);
        let round_trip = round_trip + detour;
        let conditions = Conditions { round_trip, detour, loss, input_delay, newest };
        prediction.next_tick(joined, (now, seen), conditions)
    }

    /// A node's newest prediction. For one that is not predicted it is the server's newest value.
    ///
    /// `None` where [`Self::get`] has none, and for a node in a large unit.
    pub fn predicted<T: SyncData>(&self, object: ObjectId, node: Node<T>) -> Option<T> {
        let (joined, Some(prediction)) = (self.joined.as_ref()?, &self.prediction) else {
            return self.get(object, node);
        };
        let (remote, fields) = joined.find_predicted(prediction, (object, node.key)).ok()?;
        let authored = joined.authored.words(&joined.replica, object, remote);
        remote.set.read(
            fields,
            authored.or(prediction.words(&joined.replica, object, remote))?,
            &[],
        )
    }

    /// Gives a node its value for the step's tick, rounded as the server will round it. From then on
    /// the node is predicted: it keeps that value until the next write, and is compared with the
    /// server's in every tick.
    pub fn predict<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        let (joined, prediction) = self.predicting()?;
        let (remote, fields) = joined.find_predicted(prediction, (object, node.key))?;
        prediction.check_stepping()?;
        if joined.authored.words(&joined.replica, object, remote).is_some() {
            return Err(Error::invalid("this client has authority over the node: use `set`"));
        }
        if !remote.modes.contains(Modes::UPDATE) && prediction.spawns.get(object).is_none() {
            return Err(Error::InitOnly(node.id()));
        }
        let words = prediction.words(&joined.replica, object, remote);
        let mut words = Words::from_slice(words.ok_or(Error::NoSuchNode(node.id()))?);
        remote.set.write_known(fields, &mut words, &mut Vec::new(), |out| value.write(out))?;
        let (room, kept) = (prediction.check_room(1), prediction.oldest_kept());
        let track = match prediction.tracks.entry((object, remote.id)) {
            Entry::Occupied(track) => track.into_mut(),
            Entry::Vacant(vacant) => {
                let state = server_state((&joined.replica, &prediction.spawns), object, remote);
                let state = room.and(state.ok_or(Error::NoSuchNode(node.id())))?;
                prediction.is_told = false;
                vacant.insert(Track::new(remote, fields, (state.tick, state.words)))
            }
        };
        track.write(prediction.cursor, words, kept);
        Ok(())
    }

    /// Leaves an object's nodes to the server again, as when the player gets out of a vehicle.
    pub fn stop_predicting(&mut self, object: ObjectId) {
        if let Some(prediction) = &mut self.prediction {
            let count = prediction.tracks.len();
            prediction.tracks.retain(|&(own, _), _| own != object);
            prediction.is_told &= prediction.tracks.len() == count;
        }
    }
}
