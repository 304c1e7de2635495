//! What an origin and an edge say to each other, besides the frames. None of it is stored.

use std::fmt;
use std::time::Duration;

use crate::error::DisconnectReason;
use crate::ids::{ObjectId, PlayerId, Tick, Time};
use crate::link::inbox::DatagramKind;
use crate::server::feed::format::{
    Call, Fault, FeedRegion, Reader, Stored, Writer, stored_enum, stored_struct,
};
use crate::server::player::schedule::Bandwidth;
use crate::wire::Close;

/// An origin refuses an edge with another. It counts changes of these messages and of the frames.
pub(super) const LINK_VERSION: u16 = 1;

/// Where a message between an origin and its edges goes. As text it is ASCII letters, digits and `-`,
/// in parts that dots divide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject(pub(super) Address);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Origin,
    Edge(u64),
    /// With the run of the origin.
    Region(u64, FeedRegion),
}

impl Subject {
    /// That of all that edges send.
    pub const ORIGIN: Self = Self(Address::Origin);

    /// Whether it carries frames. Of the messages that wait, give an edge those first.
    pub fn has_frames(self) -> bool {
        matches!(self.0, Address::Region(..))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Address::Origin => f.write_str("origin"),
            Address::Edge(edge) => write!(f, "edge.{edge:x}"),
            Address::Region(run, region) => write!(f, "feed.{run:x}.{region}"),
        }
    }
}

stored_struct!(Bandwidth {
    datagram_bytes,
    send_interval,
    bytes_per_second,
    reliable_bytes_per_second,
    unreliable_bytes_per_second,
});

impl Stored for DisconnectReason {
    fn put(&self, out: &mut Writer) {
        Close { token: 0, reason: self.clone() }.write(&mut out.bits);
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        DatagramKind::read(&mut input.bits);
        Ok(Close::read(&mut input.bits)?.reason)
    }
}

/// From the origin, reliably. The edge carries it out in the tick in which it was given, or later.
pub(crate) enum Order {
    Admit { ticket: u64, player: PlayerId, bandwidth: Bandwidth },
    Refuse { ticket: u64, reason: String },
    Disconnect { player: PlayerId, reason: DisconnectReason },
    Message { player: PlayerId, bytes: Vec<u8>, is_reliable: bool, life: Option<Duration> },
    Call { call: Call, is_for_owner: bool, players: Vec<PlayerId> },
    Sync { player: PlayerId },
    Limit { player: PlayerId, bandwidth: Bandwidth },
}

stored_enum!(Order {
    0 Message { player, bytes, is_reliable, life },
    1 Call { call, is_for_owner, players },
    2 Admit { ticket, player, bandwidth },
    3 Refuse { ticket, reason },
    4 Disconnect { player, reason },
    5 Sync { player },
    6 Limit { player, bandwidth },
});

/// What a message or a call counts for in a player's queue, at both ends.
pub(crate) fn weight(bytes: usize) -> u64 {
    bytes as u64 + 64
}

pub(super) fn call_weight(call: &Call) -> u64 {
    weight(size_of_val(&call.words[..]) + call.long.len())
}

/// From an edge, reliably.
pub(super) enum Notice {
    Join { ticket: u64, token: Vec<u8>, address: String },
    Connected { player: PlayerId },
    Synced { player: PlayerId },
    Left { player: PlayerId, reason: DisconnectReason },
    Message { player: PlayerId, bytes: Vec<u8>, reliable: bool },
    Call { player: PlayerId, call: Call, tick: Tick },
    Request { player: PlayerId, object: ObjectId },
}

stored_enum!(Notice {
    0 Message { player, bytes, reliable },
    1 Call { player, call, tick },
    2 Join { ticket, token, address },
    3 Connected { player },
    4 Synced { player },
    5 Left { player, reason },
    6 Request { player, object },
});

/// Some of a reliable stream, and how much of the other way's has arrived.
#[derive(Default)]
pub(super) struct Batch {
    pub first: u64,
    pub records: Vec<Vec<u8>>,
    pub received: u64,
}

stored_struct!(Batch { first, records, received });

/// A player's link, as its edge sees it.
pub(super) struct Status {
    pub player: PlayerId,
    pub round_trip: Option<Duration>,
    pub loss: f64,
    /// The weight of the reliable messages and calls that have left its queue.
    pub drained: u64,
}

stored_struct!(Status { player, round_trip, loss, drained });

/// Every version starts its messages alike, both ways, and has the same [`Down::Ended`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Envelope {
    pub version: u16,
    pub edge: u64,
    /// An edge counts up each time that it starts afresh.
    pub session: u64,
    /// Names the origin's process. An edge has none until it is welcomed.
    pub run: Option<u64>,
}

stored_struct!(Envelope { version, edge, session, run });

/// From an edge, once in each tick.
#[derive(Default)]
pub(super) struct Up {
    pub is_for_spectators: bool,
    pub is_leaving: bool,
    /// The tick that it has just sent to its players.
    pub served: Option<Tick>,
    /// It has subscribed to all regions of this tick.
    pub subscribed: Tick,
    /// The last tick that it could not use.
    pub lost: Tick,
    pub batch: Batch,
    pub inputs: Vec<(PlayerId, Vec<u8>)>,
    pub statuses: Vec<Status>,
}

stored_struct!(Up {
    is_for_spectators,
    is_leaving,
    served,
    subscribed,
    lost,
    batch,
    inputs,
    statuses
});

/// It follows the tick's frames.
pub(super) struct Barrier {
    pub tick: Tick,
    pub simulated: Time,
    /// The regions that the edge needs, each with the tick of its last frame.
    pub regions: Vec<(FeedRegion, Tick)>,
    /// The frames that it cannot get by subscribing.
    pub frames: Vec<Vec<u8>>,
    /// The last tick before this one with a reliable call that spectators get.
    pub called: Tick,
    /// The ticks that an input takes from the edge, counted from the tick that it has sent.
    pub lead: u16,
    pub batch: Batch,
}

stored_struct!(Barrier { tick, simulated, regions, frames, called, lead, batch });

/// From the origin to one edge.
pub(super) enum Down {
    Ended { reason: String },
    Welcome { header: Vec<u8> },
    Tick { barrier: Barrier },
}

stored_enum!(Down { 0 Ended { reason }, 1 Welcome { header }, 2 Tick { barrier } });

pub(super) fn encode(envelope: Envelope, message: &impl Stored) -> Vec<u8> {
    Writer::build(|out| {
        out.put(&envelope);
        out.put(message);
    })
}
