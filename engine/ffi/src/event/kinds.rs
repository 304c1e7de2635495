//! The kinds of events, and their causes.

use SgCause::*;
use syncgrove::{DisconnectReason, HandOverCause};

/// What happened, with the members of `SgEvent` that it sets. Ignore a kind that you do not know.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum SgEventKind {
    /// Something that this interface has no name for.
    SG_EVENT_OTHER = 0,
    /// Both ends: the handshake is done. `player`.
    SG_EVENT_CONNECTED = 1,
    /// Both: the session has ended. `player` on the server, `cause`, and its text in `bytes`.
    SG_EVENT_DISCONNECTED = 2,
    /// Both: all that was in scope at the start, or at `sg_server_request_sync`, has arrived.
    /// `player` on the server.
    SG_EVENT_SYNCED = 3,
    /// Both: a message. `player` on the server, `bytes`, and `flag` if it was reliable.
    SG_EVENT_MESSAGE = 4,
    /// Both: a call. `player` on the server, `object`, `object_type`, the call's `id`, `tick`.
    SG_EVENT_CALL = 5,
    /// Server: `player` changed `object`. There is time to correct or reject that before the tick.
    SG_EVENT_WRITTEN = 6,
    /// Server: `player` asks for authority over `object`.
    SG_EVENT_AUTHORITY_REQUESTED = 7,
    /// Server: `object` passed from `other` to `player`, where 0 is the server. `cause`, `took`.
    SG_EVENT_AUTHORITY_CHANGED = 8,
    /// Server: a replica failed a checksum, and is mended. `player`, `object`, node `id`, `tick`.
    SG_EVENT_MISMATCH = 9,
    /// Client: `object` can be read. `object_type`, the wait for resources in `took`, and `flag`
    /// if it is the copy that was placed under `key`. `other` is the key of a predicted spawn, or 0.
    SG_EVENT_SPAWNED = 10,
    /// Client: `object` was despawned or has left the scope, and can no longer be read.
    SG_EVENT_DESPAWNED = 11,
    /// Client: a data node has a new value. `object`, `object_type`, node `id`, `tick`.
    SG_EVENT_CHANGED = 12,
    /// Client: an element is new. `object`, `object_type`, node `id`, `tick`, and `key`, or `bytes`
    /// if that is text. In a list, `flag` says that it follows the element with the key `other`.
    SG_EVENT_ELEMENT_ADDED = 13,
    /// Client: an element has a new value, likewise.
    SG_EVENT_ELEMENT_CHANGED = 14,
    /// Client: an element is gone, likewise.
    SG_EVENT_ELEMENT_REMOVED = 15,
    /// Client: `flag` says whether this player now owns `object`.
    SG_EVENT_OWNERSHIP_CHANGED = 16,
    /// Client: load the path in `bytes`, and call `sg_client_set_resource`.
    SG_EVENT_RESOURCE_NEEDED = 17,
    /// Client: `object` was spawned without its resources, and now has them.
    SG_EVENT_RESOURCES_READY = 18,
    /// Client: `object` will not be spawned in this stay in the scope.
    SG_EVENT_SPAWN_CANCELLED = 19,
    /// Client: the level's object with the path in `bytes` is gone. `flag` if placed under `key`.
    SG_EVENT_DESTROYED = 20,
    /// Client: the object `other`, which node `id` of `object` names, has been spawned.
    SG_EVENT_REFERENCE_RESOLVED = 21,
    /// Client: likewise, it has been despawned.
    SG_EVENT_REFERENCE_BROKEN = 22,
    /// Client: this player now writes `object`.
    SG_EVENT_AUTHORITY_GAINED = 23,
    /// Client: this player no longer writes `object`.
    SG_EVENT_AUTHORITY_LOST = 24,
    /// Client: the server corrected this player's writes to `object`, or with `flag` undid them.
    SG_EVENT_WRITE_OVERRULED = 25,
    /// Server: the grant of `object` to `player` has come to nothing, and can be made again. `cause`.
    SG_EVENT_GRANT_LAPSED = 26,
    /// Client: an element has another place in its list. As for `SG_EVENT_ELEMENT_ADDED`.
    SG_EVENT_ELEMENT_MOVED = 27,
    /// Client: a removable node has come. As for `SG_EVENT_CHANGED`.
    SG_EVENT_NODE_ADDED = 28,
    /// Client: a removable node has gone, likewise.
    SG_EVENT_NODE_REMOVED = 29,
    /// Client: the parent of `object` is now `other`, and was `key`. 0 is none.
    SG_EVENT_PARENT_CHANGED = 30,
    /// Client: the predicted spawn `object`, with `key`, has ended without a copy from the server.
    SG_EVENT_SPAWN_REFUSED = 31,
}

/// Why a session ended, authority changed hands, or a grant lapsed.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum SgCause {
    /// None, or one that this interface has no name for.
    SG_CAUSE_OTHER = 0,
    /// The peer was silent for too long, or did not hand over or get ready in time.
    SG_CAUSE_TIMED_OUT = 1,
    /// The server's game ended the session. The text is the one that it gave.
    SG_CAUSE_CLOSED_BY_SERVER = 2,
    /// The client's game ended the session. The text is the one that it gave.
    SG_CAUSE_CLOSED_BY_CLIENT = 3,
    /// The two ends use different datagram formats.
    SG_CAUSE_WIRE_VERSION = 4,
    /// The client cannot read the server's schema.
    SG_CAUSE_INCOMPATIBLE_SCHEMA = 5,
    /// The player's send queue overflowed.
    SG_CAUSE_QUEUE_OVERFLOW = 6,
    /// Reliable data stayed unacknowledged for too long.
    SG_CAUSE_TOO_FAR_BEHIND = 7,
    /// The peer broke the protocol.
    SG_CAUSE_PROTOCOL = 8,
    /// The game, or the object's succession, asked for the hand-over.
    SG_CAUSE_ORDERLY = 9,
    /// The player let go of the object.
    SG_CAUSE_RELEASED = 10,
    /// The session of the player who had authority, or was to get it, ended.
    SG_CAUSE_DISCONNECTED = 11,
    /// The object left the scope of the player who had authority, or was to get it.
    SG_CAUSE_OUT_OF_SCOPE = 12,
}

pub(super) fn disconnect_cause(reason: &DisconnectReason) -> (SgCause, String) {
    let cause = match reason {
        DisconnectReason::ClosedByServer(text) => return (SG_CAUSE_CLOSED_BY_SERVER, text.clone()),
        DisconnectReason::ClosedByClient(text) => return (SG_CAUSE_CLOSED_BY_CLIENT, text.clone()),
        DisconnectReason::TimedOut => SG_CAUSE_TIMED_OUT,
        DisconnectReason::WireVersion { .. } => SG_CAUSE_WIRE_VERSION,
        DisconnectReason::IncompatibleSchema(_) => SG_CAUSE_INCOMPATIBLE_SCHEMA,
        DisconnectReason::QueueOverflow => SG_CAUSE_QUEUE_OVERFLOW,
        DisconnectReason::TooFarBehind => SG_CAUSE_TOO_FAR_BEHIND,
        DisconnectReason::Protocol(_) => SG_CAUSE_PROTOCOL,
        _ => SG_CAUSE_OTHER,
    };
    (cause, reason.to_string())
}

pub(super) fn hand_over_cause(cause: HandOverCause) -> SgCause {
    match cause {
        HandOverCause::Orderly => SG_CAUSE_ORDERLY,
        HandOverCause::Released => SG_CAUSE_RELEASED,
        HandOverCause::TimedOut => SG_CAUSE_TIMED_OUT,
        HandOverCause::Disconnected => SG_CAUSE_DISCONNECTED,
        HandOverCause::OutOfScope => SG_CAUSE_OUT_OF_SCOPE,
        _ => SG_CAUSE_OTHER,
    }
}
