//! `serve` and `bots`: a seeded world over encrypted UDP.

use std::fmt::Display;
use std::io::{Write, stdout};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use serde::Serialize;
use serde_json::json;
use syncgrove_net::Fingerprint;

use super::edge::NatsFlags;
use crate::Overrides;
use crate::live::{BotSettings, Host, HostSettings, Recipe, run_bots};

const MAX_SECONDS: f64 = 86_400.0;

#[derive(clap::Parser)]
pub(super) struct Serve {
    /// arena, broadcast, idle, churn, royale, mmo or crowd
    #[arg(default_value = "arena")]
    scenario: String,
    /// An IP address and a port. Port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// How long the world plays, once the bots have joined
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,
    /// Seconds to wait for the first bot [default: as --seconds]
    #[arg(long, value_name = "N", value_parser = seconds)]
    wait: Option<Duration>,
    #[command(flatten)]
    overrides: Overrides,
    /// Decides the world
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The engine's threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The threads that receive and send [default: one for two cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    net_threads: Option<u16>,
    /// Wait for this many bots in all, as from several processes [default: the largest --count]
    #[arg(long, value_name = "N")]
    party: Option<u16>,
    #[command(flatten)]
    nats: NatsFlags,
    /// Print the address and the report as a line of JSON each
    #[arg(long)]
    json: bool,
}

impl Serve {
    pub fn execute(self) -> Result<ExitCode> {
        let recipe = Recipe::new(&self.scenario, self.overrides, self.seed);
        let settings = HostSettings {
            address: self.listen,
            wait: self.wait.unwrap_or(self.seconds),
            length: self.seconds,
            threads: self.threads.map(usize::from),
            net_threads: self.net_threads.map(usize::from),
        };
        let mut world = recipe.plain_world()?;
        let mut host = Host::bind(&mut world, settings)?;
        self.nats.config().map_or(Ok(()), |nats| host.serve_edges(&nats))?;
        self.party.into_iter().for_each(|party| host.expect(party.into()));
        writeln!(stdout(), "{}", contact(host.contact(), self.json))?;
        let report = host.run(&recipe)?;
        if report.bots == 0 {
            eprintln!("no bot came, so nothing was verified: see --wait");
        }
        conclude(&report, self.json, report.mismatches == 0 && report.unverified == 0)
    }
}

#[derive(clap::Parser)]
pub(super) struct Bots {
    /// The IP address and port that `serve` printed
    #[arg(value_name = "ADDR")]
    address: SocketAddr,
    /// The fingerprint that `serve` printed
    #[arg(long, value_name = "F")]
    fingerprint: Fingerprint,
    /// At most the scenario's players. Each takes a file descriptor
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    count: u16,
    /// After this much play, ask the server to finish [default: leave it to the server]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Seconds without news after which a replica that differs is wrong
    #[arg(long, value_name = "N", default_value = "10", value_parser = seconds)]
    patience: Duration,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Bots {
    pub fn execute(self) -> Result<ExitCode> {
        let Self { address, fingerprint, count, seconds, patience, json } = self;
        let length = seconds.unwrap_or(Duration::from_secs_f64(MAX_SECONDS));
        let report =
            run_bots(&BotSettings { address, fingerprint, count: count.into(), length, patience })?;
        conclude(&report, json, report.mismatches == 0 && report.unverified == 0)
    }
}

/// What clients need to reach a server.
pub(super) fn contact((address, fingerprint): (SocketAddr, Fingerprint), as_json: bool) -> String {
    match as_json {
        true => json!({"address": address, "fingerprint": fingerprint.to_string()}).to_string(),
        false => format!("listening on {address} --fingerprint {fingerprint}"),
    }
}

fn conclude(
    report: &(impl Display + Serialize),
    as_json: bool,
    is_right: bool,
) -> Result<ExitCode> {
    let text = if as_json { serde_json::to_string(report)? } else { report.to_string() };
    writeln!(stdout(), "{text}")?;
    Ok(if is_right { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.0..=MAX_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("it must be a number of seconds from 0 to {MAX_SECONDS}")),
    }
}
