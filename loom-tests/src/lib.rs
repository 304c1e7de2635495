//! The engine's own atomic protocols, compiled on loom's atomics, and a harness for the models in
//! `tests/models`.
//!
//! What loom cannot show:
//! - a load that takes its value from a store later in the schedule;
//! - more than the last seven values of an atomic, so a race writes each one fewer times;
//! - the strength of `SeqCst`, which the receive path does not use.

// The engine's files bring their unit tests, which cannot run on loom's atomics.
#![cfg(not(test))]

#[allow(dead_code, unused_imports, reason = "the models use only part of each module")]
#[path = "../../engine/src"]
mod engine {
    pub mod bits;
    pub mod error;
    pub mod ids;
    #[path = "link/inbox/mod.rs"]
    pub mod inbox;
    #[path = "server/world/shard/wanted.rs"]
    pub mod wanted;
}
mod explore;
mod session;
mod wanted;
mod sync {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU64, Ordering};
}

use engine::{bits, error, ids, inbox};
pub use error::ReceiveError;
pub use explore::{Race, assert_endings};
pub use session::{Delivery, Fate, REORDER_WAIT_MICROS, Session, Setup, TIMEOUT_MICROS};
pub use wanted::wanted_after_race;
