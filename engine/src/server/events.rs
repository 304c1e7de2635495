//! What a server's game is told.

use std::time::Duration;

use crate::error::DisconnectReason;
use crate::ids::{NodeId, ObjectId, PlayerId, Tick};
use crate::schema::Invocation;
use crate::server::authority::HandOverCause;

/// What a server's game is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerEvent {
    /// A player's handshake is done, and state starts to flow.
    Connected {
        /// Who.
        player: PlayerId,
    },
    /// A player's session has ended, also if the game ended it or the handshake never finished. Its
    /// objects stay, without an owner. Keep sending its datagrams for a second: they carry the reason.
    Disconnected {
        /// Who.
        player: PlayerId,
        /// Why.
        reason: DisconnectReason,
    },
    /// A player has every object that was in its scope when it connected, or at a
    /// `Server::request_sync`.
    Synced {
        /// Who.
        player: PlayerId,
    },
    /// A player sent a message.
    Message {
        /// Who.
        player: PlayerId,
        /// Its content.
        bytes: Vec<u8>,
        /// Whether it was sent reliably.
        reliable: bool,
    },
    /// A player made a call that it has the right to make.
    Call {
        /// Who.
        player: PlayerId,
        /// The call.
        call: Invocation,
    },
    /// A player with authority changed an object. Nobody else sees that before the next tick, so
    /// there is time for `Server::correct` or `Server::reject_write`.
    Written {
        /// Who.
        player: PlayerId,
        /// What.
        object: ObjectId,
    },
    /// A player asks for authority. `Server::grant_authority` gives it.
    AuthorityRequested {
        /// Who.
        player: PlayerId,
        /// Over what.
        object: ObjectId,
    },
    /// Authority has changed hands.
    #[non_exhaustive]
    AuthorityChanged {
        /// Over what.
        object: ObjectId,
        /// Who had it. `None` is the server.
        from: Option<PlayerId>,
        /// Who has it. `None` is the server.
        to: Option<PlayerId>,
        /// Why.
        cause: HandOverCause,
        /// From the first tick after it was asked for. The grant then takes half a round trip.
        took: Duration,
    },
    /// A replica failed a checksum. The unit is being sent afresh.
    #[non_exhaustive]
    Mismatch {
        /// Whose replica.
        player: PlayerId,
        /// The object.
        object: ObjectId,
        /// The first node that differed.
        node: NodeId,
        /// The tick of the state that was compared.
        tick: Tick,
    },
    /// A `Server::grant_authority` has come to nothing, and can be made again.
    #[non_exhaustive]
    GrantLapsed {
        /// Over what.
        object: ObjectId,
        /// Who was to get it.
        player: PlayerId,
        /// `Disconnected`, `OutOfScope`, or `TimedOut` if the player was silent or not ready.
        cause: HandOverCause,
    },
}
