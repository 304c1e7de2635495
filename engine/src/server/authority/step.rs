//! Moves one object's hand-over on: freeze the old writer, collect its last write, grant an epoch.

use super::grants::{
    Grant, HandOver, NextAuthority, Outcome, Seats, held_nodes, stored_migrating_words,
};
use super::succession::Loads;
use super::{AuthorityConfig, HandOverCause, VERBATIM};
use crate::bits::BitWriter;
use crate::ids::{ObjectId, PlayerId, Time};
use crate::link::{OutgoingMessage, Tag};
use crate::schema::{AudienceBits, Smoothing};
use crate::server::world::World;
use crate::wire::{self, ControlMessage, Verdict};

pub(super) struct Step<'a, S> {
    pub world: &'a mut World,
    pub seats: &'a mut S,
    pub config: AuthorityConfig,
    pub now: Time,
    /// The time that samples are stamped with.
    pub simulated: Time,
    /// The ticks between two looks for a nearer player.
    pub review_ticks: u64,
    pub loads: &'a mut Loads,
    pub epochs: &'a mut u32,
}

impl<S: Seats> Step<'_, S> {
    fn is_late(&self, since: Time) -> bool {
        self.now > since + self.config.timeout
    }

    pub(super) fn can_take(&self, player: PlayerId, object: ObjectId) -> bool {
        self.seats.heard(player).is_some_and(|heard| !self.is_late(heard))
            && self.seats.has_ready(self.world, player, object)
    }

    /// Why the grant is over, if it is.
    fn end_of(&self, object: ObjectId, grant: &Grant) -> Option<HandOverCause> {
        Some(match self.seats.heard(grant.player) {
            _ if grant.is_collected && grant.frozen_at.is_some() => HandOverCause::Orderly,
            _ if grant.is_collected => HandOverCause::Released,
            None => HandOverCause::Disconnected,
            Some(_) if !self.seats.has_in_scope(self.world, grant.player, object) => {
                HandOverCause::OutOfScope
            }
            Some(heard)
                if self.is_late(heard)
                    || grant.frozen_at.is_some_and(|since| self.is_late(since)) =>
            {
                HandOverCause::TimedOut
            }
            Some(_) => return None,
        })
    }

    /// Gives up a next authority who has left, or does not get the object ready.
    fn expire_next(&self, object: ObjectId, hand_over: &mut HandOver) -> Option<Outcome> {
        let next = hand_over.next.as_mut()?;
        let named = *next.named.get_or_insert(self.now);
        next.begun.get_or_insert(self.now);
        let player = next.player?;
        let cause = match self.seats.heard(player) {
            None => HandOverCause::Disconnected,
            Some(_) if !self.is_late(named) || self.can_take(player, object) => return None,
            Some(_) if self.seats.has_in_scope(self.world, player, object) => {
                HandOverCause::TimedOut
            }
            Some(_) => HandOverCause::OutOfScope,
        };
        hand_over.next.take()?.is_awaited.then_some(Outcome::Lapsed { player, cause })
    }

    /// Looks for a next authority if there is none.
    fn find_next(
        &mut self,
        object: ObjectId,
        hand_over: &mut HandOver,
        ending: Option<HandOverCause>,
    ) {
        let holder = hand_over.grant.as_ref().map(|grant| grant.player);
        if hand_over.next.is_none() {
            // A writer who was frozen for a next authority that is gone gets the object back.
            let player = holder
                .filter(|&holder| {
                    ending == Some(HandOverCause::Orderly) && self.can_take(holder, object)
                })
                .or_else(|| self.succeed(object, hand_over.succession, holder, ending.is_some()));
            let now = Some(self.now);
            hand_over.next =
                player.map(|_| NextAuthority { player, named: now, begun: now, is_awaited: false });
        }
    }

    pub fn advance(
        &mut self,
        object: ObjectId,
        hand_over: &mut HandOver,
        report: impl FnMut(Outcome),
    ) {
        let lapse = self.expire_next(object, hand_over);
        lapse.into_iter().chain(self.pass_on(object, hand_over)).for_each(report);
    }

    fn pass_on(&mut self, object: ObjectId, hand_over: &mut HandOver) -> Option<Outcome> {
        let from = hand_over.grant.as_ref().map(|grant| grant.player);
        let ending = hand_over.grant.as_ref().and_then(|grant| self.end_of(object, grant));
        self.find_next(object, hand_over, ending);
        let frozen_at = hand_over.grant.as_ref().and_then(|grant| grant.frozen_at);
        let begun = hand_over.next.and_then(|next| next.begun).into_iter().chain(frozen_at).min();
        let is_next_ready = hand_over
            .next
            .is_some_and(|next| next.player.is_none_or(|to| self.can_take(to, object)));
        match &mut hand_over.grant {
            Some(grant) if ending.is_none() => {
                self.maintain(object, grant, is_next_ready);
                return None;
            }
            None if !is_next_ready => return None,
            _ => {}
        }
        let to = hand_over.next.take_if(|_| is_next_ready).and_then(|next| next.player);
        let is_seated = |grant: &Grant| self.seats.heard(grant.player).is_some();
        if let Some(grant) = hand_over.grant.take().filter(is_seated) {
            grant.verdict.into_iter().for_each(|verdict| self.send_state(object, &grant, verdict));
            self.revoke(object, grant.player);
        }
        self.cut(object);
        self.world.store.set_granted(object.slot(), to.is_some());
        hand_over.grant = to.map(|player| self.begin(object, player));
        from.or(to).map(|_| Outcome::Changed {
            from,
            to,
            cause: ending.unwrap_or(HandOverCause::Orderly),
            took: self.now.since(begun.unwrap_or(self.now)),
        })
    }

    pub fn revoke(&mut self, object: ObjectId, player: PlayerId) {
        if self.seats.heard(player).is_none() {
            return;
        }
        // The slot of a despawned object may already have another.
        if self.world.store.find_kept(object).is_some() {
            self.world
                .edit_overrides(player, object.slot(), |overrides| overrides.is_author = false);
        }
        let control = ControlMessage::Revoke { object, tick: self.world.store.tick() };
        self.seats.send(player, OutgoingMessage::new(control.head()));
    }

    /// Keeps a writer informed, and freezes it once its next authority is ready.
    fn maintain(&mut self, object: ObjectId, grant: &mut Grant, is_next_ready: bool) {
        grant.before = None;
        let audience_bits = self.audience_bits(object, grant.player);
        let has_new_audience_bits =
            std::mem::replace(&mut grant.audience_bits, audience_bits) != audience_bits;
        if let Some(verdict) = grant.verdict.take() {
            self.send_state(object, grant, verdict);
        }
        // What was sent under the old audience bits may be withdrawn before it arrives.
        if has_new_audience_bits {
            self.send_state(object, grant, Verdict::Granted);
        }
        if grant.frozen_at.map_or(is_next_ready, |_| has_new_audience_bits) {
            grant.frozen_at.get_or_insert(self.now);
            self.seats
                .send(grant.player, OutgoingMessage::new(ControlMessage::Freeze { object }.head()));
        }
    }

    fn audience_bits(&self, object: ObjectId, player: PlayerId) -> AudienceBits {
        self.world.rule(&self.world.viewers[player.slot()], object.slot()).audience_bits
    }

    fn begin(&mut self, object: ObjectId, player: PlayerId) -> Grant {
        *self.epochs = self.epochs.wrapping_add(1);
        self.world.edit_overrides(player, object.slot(), |overrides| overrides.is_author = true);
        let (epoch, audience_bits) = (*self.epochs, self.audience_bits(object, player));
        let grant = Grant {
            player,
            first_epoch: epoch,
            epoch,
            serial: 0,
            audience_bits,
            frozen_at: None,
            is_collected: false,
            verdict: None,
            before: None,
            given: stored_migrating_words(&self.world.store, object),
        };
        self.send_state(object, &grant, Verdict::Granted);
        grant
    }

    fn send_state(&mut self, object: ObjectId, grant: &Grant, verdict: Verdict) {
        let (store, slot) = (&self.world.store, self.world.store.slot(object.slot()));
        let body = BitWriter::build(|out| {
            for (table, unit) in store.layout().writable_units(slot.type_index) {
                wire::put_nodes(
                    out,
                    unit,
                    held_nodes(unit, grant.audience_bits),
                    &store.unit(object.slot(), table).values(),
                );
            }
        });
        let control = ControlMessage::Grant {
            object,
            type_index: slot.type_index,
            epoch: grant.epoch,
            verdict,
        };
        self.seats.send(
            grant.player,
            OutgoingMessage::new(control.head())
                .with_body(body)
                .tagged(Tag::Audience(object, grant.audience_bits)),
        );
    }

    /// Marks the sample from which the new writer goes on.
    fn cut(&mut self, object: ObjectId) {
        let (schema, slot) =
            (self.world.store.schema().clone(), self.world.store.slot(object.slot()));
        for (table, unit) in schema.layout().writable_units(slot.type_index) {
            for node in &unit.nodes {
                let Some(Smoothing { clock, cut }) = node.smoothing else { continue };
                let mut words =
                    self.world.store.unit(object.slot(), table).values()[node.words()].to_vec();
                words[clock] = self.simulated.as_millis() as u32;
                words[cut] = (words[cut] + Smoothing::HAND_OVER) & Smoothing::MAX_CUT;
                self.world.store.write(object.slot(), node.place(), &words, VERBATIM);
            }
        }
    }
}
