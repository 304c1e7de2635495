//! The lock-free receive path: network threads publish here, and ingest is the only consumer.
//!
//! These files take their atomics from `sync` alone, so that `loom-tests` compiles them as they are.

mod ack_frame;
mod ack_window;
mod flight;
mod mailbox;
mod ring;
#[cfg(test)]
mod tests;

pub(crate) use ack_frame::MAX_ACK_PAGES;
pub(crate) use ack_frame::{AckFrame, PeerMillis, Sequence};
pub(crate) use ack_window::{AckWindow, Arrival};
pub(crate) use flight::{Feedback, Flight, Outcome};
pub(crate) use mailbox::{DatagramKind, Mailbox, read_upstream_header, write_upstream_header};
