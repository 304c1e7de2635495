//! Moves one object's hand-over on: freeze the old writer, collect its last write, grant an epoch.

use super::grants::{Grant, Heir, Outcome, Seats, Tenure, held_nodes, stored_migrating_words};
use super::succession::Loads;
use super::{AuthorityConfig, HandOverCause, VERBATIM};
use crate::bits::BitWriter;
use crate::ids::{ObjectId, PlayerId, Time};
use crate::link::{Parcel, Tag};
use crate::schema::{Smoothing, Standing};
use crate::server::world::World;
use crate::wire::{self, Note, Verdict};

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

    /// Why the tenure is over, if it is.
    fn end_of(&self, object: ObjectId, tenure: &Tenure) -> Option<HandOverCause> {
        Some(match self.seats.heard(tenure.player) {
            _ if tenure.is_collected && tenure.frozen_at.is_some() => HandOverCause::Orderly,
            _ if tenure.is_collected => HandOverCause::Released,
            None => HandOverCause::Disconnected,
            Some(_) if !self.seats.has_in_scope(self.world, tenure.player, object) => {
                HandOverCause::OutOfScope
            }
            Some(heard)
                if self.is_late(heard)
                    || tenure.frozen_at.is_some_and(|since| self.is_late(since)) =>
            {
                HandOverCause::TimedOut
            }
            Some(_) => return None,
        })
    }

    /// Gives up an heir who has left, or does not get the object ready.
    fn expire_heir(&self, object: ObjectId, grant: &mut Grant) -> Option<Outcome> {
        let heir = grant.heir.as_mut()?;
        let named = *heir.named.get_or_insert(self.now);
        heir.begun.get_or_insert(self.now);
        let player = heir.player?;
        let cause = match self.seats.heard(player) {
            None => HandOverCause::Disconnected,
            Some(_) if !self.is_late(named) || self.can_take(player, object) => return None,
            Some(_) if self.seats.has_in_scope(self.world, player, object) => {
                HandOverCause::TimedOut
            }
            Some(_) => HandOverCause::OutOfScope,
        };
        grant.heir.take()?.is_awaited.then_some(Outcome::Lapsed { player, cause })
    }

    /// Looks for an heir if there is none.
    fn find_heir(&mut self, object: ObjectId, grant: &mut Grant, ending: Option<HandOverCause>) {
        let holder = grant.tenure.as_ref().map(|tenure| tenure.player);
        if grant.heir.is_none() {
            // A writer who was frozen for an heir that is gone gets the object back.
            let player = holder
                .filter(|&holder| {
                    ending == Some(HandOverCause::Orderly) && self.can_take(holder, object)
                })
                .or_else(|| self.succeed(object, grant.succession, holder, ending.is_some()));
            let now = Some(self.now);
            grant.heir = player.map(|_| Heir { player, named: now, begun: now, is_awaited: false });
        }
    }

    pub fn advance(&mut self, object: ObjectId, grant: &mut Grant, report: impl FnMut(Outcome)) {
        let lapse = self.expire_heir(object, grant);
        lapse.into_iter().chain(self.pass_on(object, grant)).for_each(report);
    }

    fn pass_on(&mut self, object: ObjectId, grant: &mut Grant) -> Option<Outcome> {
        let from = grant.tenure.as_ref().map(|tenure| tenure.player);
        let ending = grant.tenure.as_ref().and_then(|tenure| self.end_of(object, tenure));
        self.find_heir(object, grant, ending);
        let frozen_at = grant.tenure.as_ref().and_then(|tenure| tenure.frozen_at);
        let begun = grant.heir.and_then(|heir| heir.begun).into_iter().chain(frozen_at).min();
        let is_heir_ready =
            grant.heir.is_some_and(|heir| heir.player.is_none_or(|to| self.can_take(to, object)));
        match &mut grant.tenure {
            Some(tenure) if ending.is_none() => {
                self.maintain(object, tenure, is_heir_ready);
                return None;
            }
            None if !is_heir_ready => return None,
            _ => {}
        }
        let to = grant.heir.take_if(|_| is_heir_ready).and_then(|heir| heir.player);
        let is_seated = |tenure: &Tenure| self.seats.heard(tenure.player).is_some();
        if let Some(tenure) = grant.tenure.take().filter(is_seated) {
            tenure
                .verdict
                .into_iter()
                .for_each(|verdict| self.send_state(object, &tenure, verdict));
            self.revoke(object, tenure.player);
        }
        self.cut(object);
        self.world.store.set_granted(object.slot(), to.is_some());
        grant.tenure = to.map(|player| self.begin(object, player));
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
            self.world.edit_mark(player, object.slot(), |mark| mark.is_author = false);
        }
        let note = Note::Revoke { object, tick: self.world.store.tick() };
        self.seats.send(player, Parcel::new(note.head()));
    }

    /// Keeps a writer informed, and freezes it once its heir is ready.
    fn maintain(&mut self, object: ObjectId, tenure: &mut Tenure, is_heir_ready: bool) {
        tenure.before = None;
        let standing = self.standing(object, tenure.player);
        let has_new_standing = std::mem::replace(&mut tenure.standing, standing) != standing;
        if let Some(verdict) = tenure.verdict.take() {
            self.send_state(object, tenure, verdict);
        }
        // What was sent under the old standing may be withdrawn before it arrives.
        if has_new_standing {
            self.send_state(object, tenure, Verdict::Granted);
        }
        if tenure.frozen_at.map_or(is_heir_ready, |_| has_new_standing) {
            tenure.frozen_at.get_or_insert(self.now);
            self.seats.send(tenure.player, Parcel::new(Note::Freeze { object }.head()));
        }
    }

    fn standing(&self, object: ObjectId, player: PlayerId) -> Standing {
        self.world.rule(&self.world.viewers[player.slot()], object.slot()).standing
    }

    fn begin(&mut self, object: ObjectId, player: PlayerId) -> Tenure {
        *self.epochs = self.epochs.wrapping_add(1);
        self.world.edit_mark(player, object.slot(), |mark| mark.is_author = true);
        let (epoch, standing) = (*self.epochs, self.standing(object, player));
        let tenure = Tenure {
            player,
            first_epoch: epoch,
            epoch,
            serial: 0,
            standing,
            frozen_at: None,
            is_collected: false,
            verdict: None,
            before: None,
            given: stored_migrating_words(&self.world.store, object),
        };
        self.send_state(object, &tenure, Verdict::Granted);
        tenure
    }

    fn send_state(&mut self, object: ObjectId, tenure: &Tenure, verdict: Verdict) {
        let (store, slot) = (&self.world.store, self.world.store.slot(object.slot()));
        let body = BitWriter::build(|out| {
            for (table, unit) in store.layout().writable_units(slot.type_index) {
                wire::put_nodes(
                    out,
                    unit,
                    held_nodes(unit, tenure.standing),
                    &store.unit(object.slot(), table).values(),
                );
            }
        });
        let note =
            Note::Grant { object, type_index: slot.type_index, epoch: tenure.epoch, verdict };
        self.seats.send(
            tenure.player,
            Parcel::new(note.head()).with_body(body).tagged(Tag::Standing(object, tenure.standing)),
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
