//! The server's side of a hand-over: freeze the old writer, collect its last write, grant an epoch.

use std::collections::BTreeMap;
use std::time::Duration;

use super::succession::{Loads, Succession};
use super::{AuthorityConfig, HandOverCause, VERBATIM, writable_units};
use crate::bits::BitWriter;
use crate::ids::{ObjectId, PlayerId, Time};
use crate::interest::World;
use crate::link::{Parcel, Tag};
use crate::schema::{Modes, NodeMask, Smoothing, Standing, UnitLayout};
use crate::wire::{self, Note, Verdict};

/// What hand-overs need to know of the players, and the way to reach them.
pub(crate) trait Seats {
    /// When the player was last heard. `None` if its session has ended.
    fn heard(&self, player: PlayerId) -> Option<Time>;
    fn has_in_scope(&self, world: &World, player: PlayerId, object: ObjectId) -> bool;
    fn has_ready(&self, world: &World, player: PlayerId, object: ObjectId) -> bool;
    /// Reliably, in order with the calls.
    fn send(&mut self, player: PlayerId, parcel: Parcel);
}

/// A finished change of authority. `None` is the server.
pub(crate) struct Transition {
    pub object: ObjectId,
    pub from: Option<PlayerId>,
    pub to: Option<PlayerId>,
    pub cause: HandOverCause,
    pub took: Duration,
}

/// One player's time as an object's authority.
pub(super) struct Tenure {
    pub player: PlayerId,
    /// A correction starts a new epoch, which fences off the writes that did not know of it.
    pub first_epoch: u32,
    pub epoch: u32,
    pub serial: u64,
    pub standing: Standing,
    pub frozen_at: Option<Time>,
    /// Its last write has come.
    pub is_collected: bool,
    /// To be told at the next tick.
    pub verdict: Option<Verdict>,
    /// The words of each writable unit before the writes that no tick has sent yet.
    pub before: Option<Vec<Vec<u32>>>,
}

#[derive(Default)]
pub(super) struct Grant {
    pub tenure: Option<Tenure>,
    /// Whom it is to go to, and the time of the first tick that knew.
    pub heir: Option<(Option<PlayerId>, Option<Time>)>,
    pub succession: Succession,
}

#[derive(Default)]
pub(crate) struct Grants {
    pub(super) by_object: BTreeMap<ObjectId, Grant>,
    /// Shared by all objects, so that none repeats one.
    pub(super) epochs: u32,
}

/// The nodes that the authority holds.
pub(super) fn held_nodes(unit: &UnitLayout, standing: Standing) -> NodeMask {
    unit.created[usize::from(standing.0)] | unit.mask_of(|node| node.modes == Modes::MIGRATE)
}

impl Grants {
    pub fn holder(&self, object: ObjectId) -> Option<PlayerId> {
        Some(self.by_object.get(&object)?.tenure.as_ref()?.player)
    }

    /// Starts a hand-over to `to`, or redirects the one under way.
    pub fn hand_over(&mut self, object: ObjectId, to: Option<PlayerId>) {
        let grant = self.by_object.entry(object).or_default();
        let is_staying = grant.tenure.as_ref().map(|tenure| tenure.player) == to
            && grant
                .tenure
                .as_ref()
                .is_none_or(|tenure| tenure.frozen_at.is_none() && !tenure.is_collected);
        grant.heir = (!is_staying).then(|| (to, grant.heir.and_then(|(_, since)| since)));
    }

    pub fn set_succession(&mut self, object: ObjectId, succession: Succession) {
        self.by_object.entry(object).or_default().succession = succession;
    }

    /// Moves every hand-over on. The game has had its say on this tick's writes by now.
    pub fn advance(
        &mut self,
        world: &mut World,
        seats: &mut impl Seats,
        (config, now): (AuthorityConfig, Time),
        mut report: impl FnMut(Transition),
    ) {
        if self.by_object.is_empty() {
            return;
        }
        let mut step = Step {
            loads: Loads::count(world, self.by_object.values()),
            world,
            seats,
            config,
            now,
            epochs: &mut self.epochs,
        };
        self.by_object.retain(|&object, grant| {
            if step.world.store.find(object).is_err() {
                return false;
            }
            step.advance(object, grant).into_iter().for_each(&mut report);
            grant.tenure.is_some() || grant.heir.is_some() || grant.succession != Succession::Server
        });
    }
}

pub(super) struct Step<'a, S> {
    pub world: &'a mut World,
    pub seats: &'a mut S,
    pub config: AuthorityConfig,
    pub now: Time,
    pub loads: Loads,
    epochs: &'a mut u32,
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

    fn advance(&mut self, object: ObjectId, grant: &mut Grant) -> Option<Transition> {
        let from = grant.tenure.as_ref().map(|tenure| tenure.player);
        let ending = grant.tenure.as_ref().and_then(|tenure| self.end_of(object, tenure));
        let since =
            grant.heir.as_mut().map_or(self.now, |(_, since)| *since.get_or_insert(self.now));
        // An heir that never gets the object ready is given up.
        grant.heir.take_if(|&mut (to, _)| {
            to.is_some_and(|to| {
                self.seats.heard(to).is_none() || self.is_late(since) && !self.can_take(to, object)
            })
        });
        if grant.heir.is_none() {
            grant.heir = self
                .succeed(object, grant.succession, from, ending.is_some())
                .map(|to| (Some(to), Some(self.now)));
        }
        let is_heir_ready =
            grant.heir.is_some_and(|(to, _)| to.is_none_or(|to| self.can_take(to, object)));
        match &mut grant.tenure {
            Some(tenure) if ending.is_none() => {
                self.maintain(object, tenure, is_heir_ready);
                return None;
            }
            None if !is_heir_ready => return None,
            _ => {}
        }
        let to = grant.heir.take_if(|_| is_heir_ready).and_then(|(to, _)| to);
        if let Some(player) = from.filter(|&player| self.seats.heard(player).is_some()) {
            self.world.edit_mark(player, object.slot(), |mark| mark.is_author = false);
            self.seats.send(
                player,
                Parcel::new(Note::Revoke { object, tick: self.world.store.tick }.head()),
            );
        }
        self.cut(object);
        self.world.store.set_granted(object.slot(), to.is_some());
        grant.tenure = to.map(|player| self.begin(object, player));
        from.or(to).map(|_| Transition {
            object,
            from,
            to,
            cause: ending.unwrap_or(HandOverCause::Orderly),
            took: self.now.since(since),
        })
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
        self.world.rule(&self.world.viewers[player.slot() as usize], object.slot()).standing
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
        };
        self.send_state(object, &tenure, Verdict::Granted);
        tenure
    }

    fn send_state(&mut self, object: ObjectId, tenure: &Tenure, verdict: Verdict) {
        let (store, slot) = (&self.world.store, self.world.store.slot(object.slot()));
        let body = BitWriter::build(|out| {
            for (table, unit) in writable_units(store.layout(), slot.type_index) {
                wire::put_nodes(
                    out,
                    unit,
                    held_nodes(unit, tenure.standing),
                    store.row(table, slot.row).values(),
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

    /// Keeps replicas from blending the old writer's samples with the new one's.
    fn cut(&mut self, object: ObjectId) {
        let (schema, slot) =
            (self.world.store.schema().clone(), self.world.store.slot(object.slot()));
        for (table, unit) in writable_units(schema.layout(), slot.type_index) {
            for node in &unit.nodes {
                let Some(Smoothing { clock, cut }) = node.smoothing else { continue };
                let mut words =
                    self.world.store.row(table, slot.row).values()[node.words()].to_vec();
                words[clock] = self.now.as_millis() as u32;
                words[cut] = (words[cut] + Smoothing::HAND_OVER) & Smoothing::MAX_CUT;
                self.world.store.write(slot.row, node, (&words, &mut Vec::new()), VERBATIM);
            }
        }
    }
}
