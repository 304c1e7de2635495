//! Whole-system simulation of syncgrove on a [`Rig`](syncgrove::sim::Rig): one seed picks a schema,
//! settings, a game and faults, and the contract is checked at every step.
//!
//! `syncgrove-bench soak` is its command line.
//!
//! ```
//! use syncgrove_soak::{Situations, run_seed};
//!
//! assert_eq!(run_seed(1, &mut Situations::default(), None), Ok(()));
//! ```

mod collection_ops;
mod day;
mod dice;
mod game;
mod links;
mod messages;
mod player_ops;
mod prediction;
mod repair;
mod restless;
mod schemas;
mod scope_ops;
mod server_ops;
mod settings;
mod situations;
mod starvation;
mod story;
mod traffic;
mod wagon;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use day::{Ends, play_long_game};
use game::Game;
pub use situations::Situations;
use syncgrove::Threads;

/// One seed in this many is run twice, inline and on threads, and must give the same datagrams.
const THREADED_PERIOD: u64 = 128;

/// Runs one seed, and returns why it failed. `trace` gets a line for all that happens.
pub fn run_seed(
    seed: u64,
    situations: &mut Situations,
    mut trace: Option<&mut Vec<String>>,
) -> Result<(), String> {
    let is_threaded = seed % THREADED_PERIOD == THREADED_PERIOD - 1;
    situations.count("run on threads", is_threaded);
    let mut run = |threads| {
        let trace = trace.as_deref_mut();
        let run = || Game::new(seed, threads, situations, trace)?.run(is_threaded);
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(digest) => digest.map_err(|error| error.to_string()),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Err(format!("panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or("")))
            }
        }
    };
    let (digest, count) = (run(Threads::Inline)?, 2 + (seed / THREADED_PERIOD % 4) as usize);
    if is_threaded && run(Threads::Count(count))? != digest {
        return Err(format!("{count} threads sent other datagrams than one"));
    }
    Ok(())
}
