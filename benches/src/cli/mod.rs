//! The command line. Each subcommand has a module with its arguments and an `execute`.

mod edge;
mod flags;
mod init;
mod inspect;
mod live;
mod play;
mod replay;
mod run;
mod soak;
mod sweep;

use std::fmt::Display;
use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use serde::Serialize;

use self::flags::Flags;
use crate::Unreachable;
use crate::check::Check;

/// The exit status for a bad flag or file, as clap has it.
const BAD_INPUT: u8 = 2;

/// Measures syncgrove with a real server and real clients on simulated links.
///
/// Without a command, it runs `arena`.
#[derive(Parser)]
#[command(name = "syncgrove-bench", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Replicate a seeded world, or that of a scenario file
    Run(run::Args),
    /// Write a scenario file to start from
    Init(init::Args),
    /// Run a scenario at every combination of some settings
    Sweep(sweep::Args),
    /// Replicate recorded motion
    Replay(replay::Args),
    /// Check the contract on random games with random faults
    Soak(soak::Args),
    /// Serve a seeded world over encrypted UDP, in real time
    Serve(live::Serve),
    /// Join `serve` with many clients, and verify their replicas
    Bots(live::Bots),
    /// Say what a recording of the feed holds
    Inspect(inspect::Args),
    /// Serve players from the feed that an origin publishes over NATS
    Edge(edge::Edge),
    /// Measure an origin and its edges, joined in memory
    Edges(edge::Edges),
    /// Serve the shooter and its page on loopback, with bots
    Play(play::Args),
}

/// Runs the tool with the arguments of the process.
pub fn main() -> ExitCode {
    let default = || Command::Run(run::Args::parse_from(["run"]));
    let outcome = match Cli::parse().command.unwrap_or_else(default) {
        Command::Run(args) => args.execute(),
        Command::Init(args) => args.execute(),
        Command::Sweep(args) => args.execute(),
        Command::Replay(args) => args.execute(),
        Command::Soak(args) => args.execute(),
        Command::Serve(args) => args.execute(),
        Command::Bots(args) => args.execute(),
        Command::Inspect(args) => args.execute(),
        Command::Edge(args) => args.execute(),
        Command::Edges(args) => args.execute(),
        Command::Play(args) => args.execute(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        if error.is::<Unreachable>() { ExitCode::FAILURE } else { BAD_INPUT.into() }
    })
}

/// Prints a summary, and returns the exit status that it calls for.
fn print(summary: &(impl Serialize + Display), check: Check, as_json: bool) -> Result<ExitCode> {
    let text = if as_json { serde_json::to_string(summary)? } else { summary.to_string() };
    writeln!(stdout(), "{text}")?;
    Ok(if check.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
