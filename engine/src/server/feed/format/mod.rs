//! The bytes of the feed. Recordings store them, so they share no record with the wire, and any change
//! needs a new `FEED_VERSION`.

mod frame;
mod movers;
mod packet;
mod players;
mod stored;
mod ties;
mod units;

pub use frame::FeedRegion;
pub(crate) use frame::Tally;
pub(super) use frame::{Call, FrameHead, Globals, News, NodeChange, Record, TickCall};
pub(super) use movers::{MoverScratch, Movers, Step};
pub(crate) use packet::PacketHead;
pub(super) use players::PlayerState;
pub(crate) use stored::Fault;
pub(super) use stored::{Reader, Stored, Writer, stored_enum, stored_struct};
pub(super) use ties::{Claims, Names, Ties};
pub(super) use units::{Content, is_valid, put_change};
