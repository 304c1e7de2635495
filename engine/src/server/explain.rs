//! Whether a player has an object, and why not.

use super::Server;
use crate::error::Error;
use crate::ids::{ObjectId, PlayerId};
use crate::server::world::Exclusion;
use crate::wire::Readiness;

/// Whether a player has an object, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Explanation {
    /// The player's game has it, with its resources.
    Ready,
    /// The player's game has it, but not all its resources.
    Degraded,
    /// It is not in the player's scope.
    Excluded(Exclusion),
    /// It enters the scope at the next tick.
    Entering,
    /// It is in scope, but the player's handshake is not done.
    Handshaking,
    /// It waits for room in the player's budget.
    Queued,
    /// Its state, its paths, or those of a relative are sent and not acknowledged.
    InFlight,
    /// The client has it, and waits for the resources of it or a relative.
    WaitingForResources,
    /// The client has cancelled its spawn, or does not know its type.
    Cancelled,
}

impl Server {
    /// Fails for a player whom an edge serves, and who so cannot have `what`.
    pub(super) fn check_served_here(&self, player: PlayerId, what: &str) -> Result<(), Error> {
        let cause = || format!("{player} is served by an edge, which does not offer {what}");
        self.remote(player).map_or(Ok(()), |_| Err(Error::invalid(cause())))
    }

    /// Whether the object is in the player's scope, counting the changes since the last tick.
    pub fn is_in_scope(&self, player: PlayerId, object: ObjectId) -> bool {
        let Ok(session) =
            self.session(player).and_then(|session| self.world.store.find(object).map(|_| session))
        else {
            return false;
        };
        let viewer = &self.world.viewers[player.slot()];
        match self.world.exclusion(viewer, object.slot()) {
            None => true,
            // Within the hysteresis, what it was is what it is.
            Some(Exclusion::OutOfRange { .. }) => {
                let top = self.world.top_level(object.slot());
                self.world.is_within(
                    viewer,
                    self.world.store.position(top).unwrap_or_default(),
                    1.0 + self.config.grid.hysteresis,
                ) && session.presence.locate(&self.world, self.world.store.id_at(top)).is_some()
            }
            Some(_) => false,
        }
    }

    /// Whether the player's game has the object, with its resources.
    pub fn is_ready(&self, player: PlayerId, object: ObjectId) -> bool {
        self.explain(player, object) == Ok(Explanation::Ready)
    }

    /// Says whether the player has the object, and if not, why.
    pub fn explain(&self, player: PlayerId, object: ObjectId) -> Result<Explanation, Error> {
        let session = self.session(player)?;
        self.world.store.find(object)?;
        if !self.is_in_scope(player, object)
            && let Some(exclusion) =
                self.world.exclusion(&self.world.viewers[player.slot()], object.slot())
        {
            return Ok(Explanation::Excluded(exclusion));
        }
        self.check_served_here(player, "reports of readiness")?;
        let Some(at) = session.presence.locate(&self.world, object) else {
            return Ok(Explanation::Entering);
        };
        Ok(match session.presence.readiness(&self.world, object.slot()) {
            _ if !session.is_open() => Explanation::Handshaking,
            None if session.presence.is_queued(at) => Explanation::Queued,
            None => Explanation::InFlight,
            Some(Readiness::Waiting) => Explanation::WaitingForResources,
            Some(Readiness::Cancelled) => Explanation::Cancelled,
            Some(Readiness::Degraded) => Explanation::Degraded,
            Some(Readiness::Ready) => Explanation::Ready,
        })
    }
}
