//! Who writes an object's client-writable units, and how that changes hands.

mod grants;
mod step;
mod succession;
mod writes;

use std::time::Duration;

pub(crate) use grants::{Grants, Outcome, Seats};
pub use succession::Succession;
pub(crate) use writes::{Intake, Write};

use crate::ids::Time;
use crate::server::world::store::WriteMode;

/// Stores a node with its hidden words as they are given.
const VERBATIM: WriteMode = WriteMode { is_forced: false, is_cut: false, is_verbatim: true };

/// The settings of hand-overs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AuthorityConfig {
    /// An authority that is silent for this long, or that takes this long to hand over, loses the
    /// object, and the server's last accepted state stands.
    pub timeout: Duration,
    /// `Succession::Nearest` takes an object from a player who is this much further than the
    /// nearest, as a share of the nearest's distance.
    pub hysteresis: f64,
    /// `Succession::Nearest` gives no more objects to a player who writes this many.
    pub load_cap: usize,
}

impl Default for AuthorityConfig {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(2), hysteresis: 0.3, load_cap: 256 }
    }
}

/// One tick, as hand-overs see it.
#[derive(Clone, Copy)]
pub(crate) struct TickTime {
    pub now: Time,
    /// The time that samples are stamped with.
    pub simulated: Time,
    pub tick_rate: f32,
}

/// Why authority changed hands, or why a grant lapsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandOverCause {
    /// The game, or the object's succession, asked for it. No write was lost.
    Orderly,
    /// The player let go of it. No write was lost.
    Released,
    /// The player was silent, or did not hand over or get ready in time.
    TimedOut,
    /// The player's session ended.
    Disconnected,
    /// The object left the player's scope.
    OutOfScope,
}
