//! The server's record of who writes each object, and who is to.

use std::collections::BTreeMap;
use std::time::Duration;

use super::step::Step;
use super::succession::{Loads, Succession, review_ticks};
use super::{AuthorityConfig, HandOverCause, TickTime};
use crate::ids::{ObjectId, PlayerId, Time};
use crate::link::OutgoingMessage;
use crate::schema::{AudienceBits, Modes, NodeMask, UnitLayout};
use crate::server::world::World;
use crate::server::world::store::Store;
use crate::wire::Verdict;

/// What hand-overs need to know of the players, and the way to reach them.
pub(crate) trait Seats {
    /// When the player was last heard. `None` if its session has ended.
    fn heard(&self, player: PlayerId) -> Option<Time>;
    fn has_in_scope(&self, world: &World, player: PlayerId, object: ObjectId) -> bool;
    fn has_ready(&self, world: &World, player: PlayerId, object: ObjectId) -> bool;
    /// Reliably, in order with the calls.
    fn send(&mut self, player: PlayerId, outgoing: OutgoingMessage);
}

/// How a hand-over ended.
pub(crate) enum Outcome {
    /// `None` is the server.
    Changed { from: Option<PlayerId>, to: Option<PlayerId>, cause: HandOverCause, took: Duration },
    /// The player whom the game had named was given up.
    Lapsed { player: PlayerId, cause: HandOverCause },
}

/// One player's time as an object's authority.
pub(super) struct Grant {
    pub player: PlayerId,
    /// A correction starts a new epoch, which fences off the writes that did not know of it.
    pub first_epoch: u32,
    pub epoch: u32,
    pub serial: u64,
    pub audience_bits: AudienceBits,
    pub frozen_at: Option<Time>,
    /// Its last write has come.
    pub is_collected: bool,
    /// To be told at the next tick.
    pub verdict: Option<Verdict>,
    /// The words of each writable unit before the writes that no tick has sent yet.
    pub before: Option<Vec<Vec<u32>>>,
    /// The words of the migrate-only nodes when it began.
    pub given: Vec<u32>,
}

/// Whom an object is to go to. The times are those of the first tick that knew.
#[derive(Clone, Copy)]
pub(super) struct NextAuthority {
    /// `None` is the server.
    pub player: Option<PlayerId>,
    pub named: Option<Time>,
    /// Earlier than `named` if the hand-over began with another next authority.
    pub begun: Option<Time>,
    /// The game named it, and so waits to hear how that ends.
    pub is_awaited: bool,
}

#[derive(Default)]
pub(super) struct HandOver {
    pub grant: Option<Grant>,
    pub next: Option<NextAuthority>,
    pub succession: Succession,
}

#[derive(Default)]
pub(crate) struct Grants {
    pub(super) by_object: BTreeMap<ObjectId, HandOver>,
    /// Shared by all objects, so that none repeats one.
    pub(super) epochs: u32,
    loads: Loads,
}

/// The nodes that the authority holds.
pub(super) fn held_nodes(unit: &UnitLayout, audience_bits: AudienceBits) -> NodeMask {
    unit.created[usize::from(audience_bits.0)] | unit.mask_of(|node| node.modes == Modes::MIGRATE)
}

pub(super) fn stored_migrating_words(store: &Store, object: ObjectId) -> Vec<u32> {
    let slot = store.slot(object.slot());
    store
        .layout()
        .writable_units(slot.type_index)
        .flat_map(|(table, unit)| {
            unit.migrating_words(&store.unit(object.slot(), table).values()).collect::<Vec<_>>()
        })
        .collect()
}

impl Grants {
    pub fn holder(&self, object: ObjectId) -> Option<PlayerId> {
        Some(self.by_object.get(&object)?.grant.as_ref()?.player)
    }

    /// Starts a hand-over to `to`, or redirects the one under way.
    pub fn hand_over(&mut self, object: ObjectId, to: Option<PlayerId>) {
        let hand_over = self.by_object.entry(object).or_default();
        let is_staying = hand_over.grant.as_ref().map(|grant| grant.player) == to
            && hand_over
                .grant
                .as_ref()
                .is_none_or(|grant| grant.frozen_at.is_none() && !grant.is_collected);
        let begun = hand_over.next.and_then(|next| next.begun);
        hand_over.next = (!is_staying).then_some(NextAuthority {
            player: to,
            named: None,
            begun,
            is_awaited: true,
        });
    }

    pub fn set_succession(&mut self, object: ObjectId, succession: Succession) {
        self.by_object.entry(object).or_default().succession = succession;
    }

    /// Moves every hand-over on. The game has had its say on this tick's writes by now.
    pub fn advance(
        &mut self,
        world: &mut World,
        seats: &mut impl Seats,
        config: AuthorityConfig,
        time: TickTime,
        mut report: impl FnMut(ObjectId, Outcome),
    ) {
        if self.by_object.is_empty() {
            return;
        }
        self.loads.count(world, self.by_object.values());
        let mut step = Step {
            loads: &mut self.loads,
            world,
            seats,
            config,
            now: time.now,
            simulated: time.simulated,
            review_ticks: review_ticks(time.tick_rate),
            epochs: &mut self.epochs,
        };
        self.by_object.retain(|&object, hand_over| {
            if step.world.store.find(object).is_err() {
                hand_over.grant.iter().for_each(|grant| step.revoke(object, grant.player));
                return false;
            }
            step.advance(object, hand_over, |outcome| report(object, outcome));
            hand_over.grant.is_some()
                || hand_over.next.is_some()
                || hand_over.succession != Succession::Server
        });
    }
}
