//! Figures, and why a player lacks an object.

use std::mem::MaybeUninit;

use SgPresence::*;
use syncgrove::Explanation::{self, Excluded};
use syncgrove::{Error, Exclusion};

use super::SgServer;
use crate::ids::{Number, SgMicros, SgObject, SgPlayer, to_object, to_player};
use crate::memory::{fill, give, list_sized};
use crate::status::{SgStatus, inspect};

/// A server and its last tick.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgServerStats {
    /// The tick that is being written.
    tick: u64,
    objects: usize,
    /// The shortest datagram that holds any record of the schema.
    min_datagram_bytes: usize,
    /// The phases of the last tick. They are 0 without `times_phases`.
    ingest: SgMicros,
    seal: SgMicros,
    select: SgMicros,
    encode: SgMicros,
    pack: SgMicros,
    /// In the last tick, each once for all the players who got it.
    records_encoded: u64,
    /// The records sent in the last tick, by sort.
    creates: u64,
    deltas: u64,
    absolutes: u64,
    /// In the last outbox.
    datagrams: u64,
    bytes: u64,
}

/// One player's link and queues.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgPlayerStats {
    /// Smoothed. 0 before the first sample.
    round_trip: SgMicros,
    /// The share of the recent packets that were lost.
    loss: f64,
    /// Sent in the last whole second.
    bytes_per_second: u64,
    /// The rate that the server has backed off to, or 0.
    backed_off_to: u64,
    /// These five count from the start of the session.
    bytes_sent: u64,
    packets_sent: u64,
    packets_lost: u64,
    resent_units: u64,
    resent_bytes: u64,
    /// The age of the oldest packet that is neither acknowledged nor lost.
    oldest_unacknowledged: SgMicros,
    /// Of messages and calls.
    queue_bytes: usize,
    /// The age of the oldest reliable message or call that is not delivered.
    queue_age: SgMicros,
    /// Units in scope.
    scope: usize,
    /// Units that are due and did not fit.
    backlog: usize,
    /// How long the oldest of them, or the oldest despawn that did not fit, has waited.
    state_age: SgMicros,
    /// Messages and calls that were given up.
    dropped_messages: u64,
    /// What the player sent that was malformed, without the right, or past a limit.
    refused: u64,
    /// One for each tick of each input that the player steers with, and those that were guesses.
    input_ticks: u64,
    guessed_inputs: u64,
    /// The inputs for later ticks that were waiting, added up over those ticks.
    buffered_inputs: u64,
    /// Inputs that were too far ahead, another's, past a limit, or a second one for a tick.
    refused_inputs: u64,
    /// Inputs whose view was older than the player's round trip explains.
    clamped_views: u64,
}

/// What one node has cost.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgNodeStats {
    /// Its values in all players' packets since the server started.
    bytes: u64,
    object_type: u16,
    node: u16,
}

/// Whether a player has an object, and if not, why.
#[repr(u32)]
pub enum SgPresence {
    /// A cause that this interface has no name for.
    SG_PRESENCE_OTHER = 0,
    /// The player's game has it, with its resources.
    SG_PRESENCE_READY = 1,
    /// The player's game has it, but not all its resources.
    SG_PRESENCE_DEGRADED = 2,
    /// It enters the scope at the next tick.
    SG_PRESENCE_ENTERING = 3,
    /// The player's handshake is not done.
    SG_PRESENCE_HANDSHAKING = 4,
    /// It waits for room in the player's budget.
    SG_PRESENCE_QUEUED = 5,
    /// It is sent and not acknowledged.
    SG_PRESENCE_IN_FLIGHT = 6,
    /// The client waits for resources.
    SG_PRESENCE_WAITING = 7,
    /// The client has cancelled its spawn, or does not know its type.
    SG_PRESENCE_CANCELLED = 8,
    /// Out of scope: its spawn is not finished.
    SG_PRESENCE_DEFERRED = 9,
    /// Out of scope: it is hidden from this player.
    SG_PRESENCE_HIDDEN = 10,
    /// Out of scope: it is for its owner only.
    SG_PRESENCE_NOT_OWNER = 11,
    /// Out of scope: no group or override reveals it.
    SG_PRESENCE_NOT_LISTED = 12,
    /// Out of scope: it is in another world.
    SG_PRESENCE_OTHER_WORLD = 13,
    /// Out of scope: the player has no viewpoint.
    SG_PRESENCE_NO_VIEWPOINT = 14,
    /// Out of scope: it is beyond every viewpoint.
    SG_PRESENCE_OUT_OF_RANGE = 15,
}

fn presence(explanation: Explanation) -> SgPresence {
    match explanation {
        Explanation::Ready => SG_PRESENCE_READY,
        Explanation::Degraded => SG_PRESENCE_DEGRADED,
        Explanation::Entering => SG_PRESENCE_ENTERING,
        Explanation::Handshaking => SG_PRESENCE_HANDSHAKING,
        Explanation::Queued => SG_PRESENCE_QUEUED,
        Explanation::InFlight => SG_PRESENCE_IN_FLIGHT,
        Explanation::WaitingForResources => SG_PRESENCE_WAITING,
        Explanation::Cancelled => SG_PRESENCE_CANCELLED,
        Excluded(Exclusion::Deferred) => SG_PRESENCE_DEFERRED,
        Excluded(Exclusion::Hidden) => SG_PRESENCE_HIDDEN,
        Excluded(Exclusion::NotOwner) => SG_PRESENCE_NOT_OWNER,
        Excluded(Exclusion::NotListed) => SG_PRESENCE_NOT_LISTED,
        Excluded(Exclusion::OtherWorld) => SG_PRESENCE_OTHER_WORLD,
        Excluded(Exclusion::NoViewpoint) => SG_PRESENCE_NO_VIEWPOINT,
        Excluded(Exclusion::OutOfRange { .. }) => SG_PRESENCE_OUT_OF_RANGE,
        _ => SG_PRESENCE_OTHER,
    }
}

/// Says whether the player has the object, and if not, why.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_explain(
    server: Option<&SgServer>,
    object: SgObject,
    player: SgPlayer,
    out: Option<&mut MaybeUninit<SgPresence>>,
) -> SgStatus {
    inspect(server, |server| {
        give(out, || Ok(presence(server.explain(to_player(player), to_object(object))?)))
    })
}

/// Gives the server's figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_stats(
    server: Option<&SgServer>,
    out: *mut SgServerStats,
    size: usize,
) -> SgStatus {
    inspect(server, |server| {
        let last = server.tick_stats();
        let stats = SgServerStats {
            tick: server.current_tick().0,
            objects: server.object_count(),
            min_datagram_bytes: server.min_datagram_bytes(),
            ingest: last.ingest.number(),
            seal: last.seal.number(),
            select: last.select.number(),
            encode: last.encode.number(),
            pack: last.pack.number(),
            records_encoded: last.records_encoded,
            creates: last.creates,
            deltas: last.deltas,
            absolutes: last.absolutes,
            datagrams: last.datagrams,
            bytes: last.bytes,
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, stats) }
    })
}

/// Gives one player's figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_player_stats(
    server: Option<&SgServer>,
    player: SgPlayer,
    out: *mut SgPlayerStats,
    size: usize,
) -> SgStatus {
    inspect(server, |server| {
        let player = to_player(player);
        let own = server.player_stats(player).ok_or(Error::NoSuchPlayer(player))?;
        let stats = SgPlayerStats {
            round_trip: own.round_trip.number(),
            loss: own.loss,
            bytes_per_second: own.bytes_per_second,
            backed_off_to: own.backed_off_to.unwrap_or(0),
            bytes_sent: own.bytes_sent,
            packets_sent: own.packets_sent,
            packets_lost: own.packets_lost,
            resent_units: own.resent_units,
            resent_bytes: own.resent_bytes,
            oldest_unacknowledged: own.oldest_unacknowledged.number(),
            queue_bytes: own.queue_bytes,
            queue_age: own.queue_age.number(),
            scope: own.scope,
            backlog: own.backlog,
            state_age: own.state_age.number(),
            dropped_messages: own.dropped_messages,
            refused: own.refused,
            input_ticks: own.inputs.ticks,
            guessed_inputs: own.inputs.guessed,
            buffered_inputs: own.inputs.buffered,
            refused_inputs: own.inputs.refused,
            clamped_views: own.inputs.clamped_views,
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, stats) }
    })
}

/// Lists the bytes of every node of every type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_node_stats(
    server: Option<&SgServer>,
    out: *mut SgNodeStats,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        let nodes = server.node_stats().into_iter().map(|own| SgNodeStats {
            bytes: own.bytes,
            object_type: own.object_type.0,
            node: own.node.0,
        });
        // SAFETY: the contract covers the buffer.
        unsafe { list_sized((out, size, capacity), count, nodes) }
    })
}
