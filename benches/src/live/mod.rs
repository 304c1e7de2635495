//! A seeded world served in real time over encrypted UDP, and bots that verify their copies of it.
//!
//! The world moves while the bots join and while it is measured. Then the server stills it, and tells
//! each bot its [`Recipe`]. The bots work out the truth from that alone, and report what differs.

mod bots;
mod edges;
mod host;
mod pool;
mod reports;
mod truth;

use std::thread::sleep;
use std::time::Instant;

use anyhow::{Result, ensure};
pub use bots::{BotSettings, run_bots};
pub(crate) use edges::measure_edges;
pub use host::{Host, HostSettings};
pub use reports::{BotReport, CpuShares, HostReport};
use serde::{Deserialize, Serialize};

use crate::seeded::TICK;
use crate::{Overrides, Seeded};

/// All that it takes to make the same world again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    scenario: String,
    counts: [Option<u32>; 4],
    seed: u64,
}

impl Recipe {
    /// Takes what [`Seeded::named`] takes.
    pub fn new(scenario: &str, overrides: Overrides, seed: u64) -> Self {
        let Overrides { objects, players, moving, churn } = overrides;
        Self { scenario: scenario.into(), counts: [objects, players, moving, churn], seed }
    }

    /// The world before its first frame.
    pub fn world(&self) -> Result<Seeded> {
        let [objects, players, moving, churn] = self.counts;
        Seeded::named(&self.scenario, Overrides { objects, players, moving, churn }, self.seed)
    }

    /// The same, if bots can verify it.
    pub(crate) fn plain_world(&self) -> Result<Seeded> {
        let world = self.world()?;
        ensure!(
            !world.is_mixed(),
            "bots know only the one usual type: use `run` for this scenario"
        );
        Ok(world)
    }
}

/// A bot's join token: how many bots the server should wait for.
type Party = usize;

/// From the server: the world stands still after so many frames, and the bot is this player in it.
#[derive(Clone, Serialize, Deserialize)]
struct Still {
    recipe: Recipe,
    frames: u32,
    seat: usize,
}

/// From a bot.
#[derive(Serialize, Deserialize)]
enum Word {
    TimeIsUp,
    Mismatches(u32),
}

fn to_bytes(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("messages are plain data")
}

/// Paces a loop at the workload's rate.
struct Metronome {
    due: Instant,
}

impl Metronome {
    fn start() -> Self {
        Self { due: Instant::now() }
    }

    /// Sleeps until the next frame is due, and returns whether this one ended after that. No more
    /// than one frame of lost time is made up, so an overload shows as a lower rate.
    fn wait(&mut self) -> bool {
        let now = Instant::now();
        self.due = (self.due + TICK).max(now - TICK);
        sleep(self.due.saturating_duration_since(now));
        now > self.due
    }
}
