//! The seeds of [`syncgrove_soak`], and its long game weighed by the tool's allocator.

use std::time::Duration;

use anyhow::Result;
use syncgrove_soak::{Ends, play_long_game};
pub use syncgrove_soak::{Situations, run_seed};

use crate::heap::counted;

/// The bytes that each end holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heaps {
    /// With its inboxes and its outbox.
    pub server: i64,
    /// Of the clients that were there from the start.
    pub clients: i64,
}

/// Runs [`play_long_game`], and weighs each end by dropping it.
pub fn heaps_after(
    length: Duration,
    situations: &mut Situations,
    progress: impl FnMut(),
) -> Result<Heaps> {
    let Ends { server, outbox, inboxes, clients } = play_long_game(length, situations, progress)?;
    Ok(Heaps {
        server: -counted(|| drop((server, outbox, inboxes))).1.bytes,
        clients: -counted(|| drop(clients)).1.bytes,
    })
}
