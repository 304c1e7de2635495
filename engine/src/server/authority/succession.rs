//! Picks an object's next authority.

use std::time::Duration;

use super::grants::{HandOver, Seats};
use super::step::Step;
use crate::ids::{ObjectId, PlayerId};
use crate::server::world::World;

/// Each object is looked at once in this time, a share of them in each tick.
const REVIEW_PERIOD: Duration = Duration::from_millis(530);

pub(super) fn review_ticks(tick_rate: f32) -> u64 {
    ((REVIEW_PERIOD.as_secs_f32() * tick_rate).round() as u64).max(1)
}

/// Who gets an object whose authority leaves, goes silent or loses it from scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Succession {
    /// The server.
    #[default]
    Server,
    /// The nearest player who has it ready and is under the load cap, or else the server. The object
    /// also passes to a player who comes clearly nearer. See `AuthorityConfig`.
    Nearest,
}

/// By player slot: the objects that it writes, or is about to.
#[derive(Default)]
pub(super) struct Loads(Vec<usize>);

impl Loads {
    pub fn count<'a>(&mut self, world: &World, grants: impl Iterator<Item = &'a HandOver>) {
        self.0.clear();
        self.0.resize(world.viewers.len(), 0);
        for hand_over in grants {
            let holder = hand_over.grant.as_ref().map(|grant| grant.player);
            let players = holder.into_iter().chain(hand_over.next.and_then(|next| next.player));
            players.for_each(|player| self.0[player.slot() as usize] += 1);
        }
    }
}

impl<S: Seats> Step<'_, S> {
    /// The player to hand the object to, if any. `is_ending` says that `holder` is losing it.
    pub(super) fn succeed(
        &mut self,
        object: ObjectId,
        succession: Succession,
        holder: Option<PlayerId>,
        is_ending: bool,
    ) -> Option<PlayerId> {
        let is_due = is_ending
            || (self.world.store.tick().0 + u64::from(object.slot().0))
                .is_multiple_of(self.review_ticks);
        if succession != Succession::Nearest || !is_due {
            return None;
        }
        let (world, position) =
            (&*self.world, self.world.store.position(self.world.top_level(object.slot())));
        let distance = |player: PlayerId| {
            let viewpoints = world.viewers[player.slot()].viewpoints().iter();
            viewpoints
                .filter_map(|viewpoint| Some(world.grid.distance(viewpoint, position?)))
                .fold(f64::INFINITY, f64::min)
        };
        let to_beat = holder
            .filter(|_| !is_ending)
            .map(|holder| distance(holder) / (1.0 + self.config.hysteresis));
        let mut best: Option<(f64, usize, PlayerId)> = None;
        for player in world.viewers.players().filter(|&player| Some(player) != holder) {
            let candidate = (distance(player), self.loads.0[player.slot() as usize], player);
            let is_better = best.is_none_or(|best| candidate < best)
                && to_beat.is_none_or(|to_beat| candidate.0 < to_beat);
            if is_better && candidate.1 < self.config.load_cap && self.can_take(player, object) {
                best = Some(candidate);
            }
        }
        let (_, _, player) = best?;
        self.loads.0[player.slot() as usize] += 1;
        Some(player)
    }
}
