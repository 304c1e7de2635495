//! `edge`: a ready edge for any origin. `edges`: what an origin and its edges cost.

use std::io::{Write, stdout};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::value_parser;
use hdrhistogram::Histogram;
use serde_json::json;
use syncgrove::feed::EdgeConfig;
use syncgrove::{Config, PlayerOptions, Threads, Viewpoint};
use syncgrove_nats::{NatsConfig, NatsEdge};
use syncgrove_net::{Identity, NetConfig, NetServer};

use super::live::{contact, seconds};
use crate::Overrides;
use crate::check::Check;
use crate::live::{Recipe, measure_edges};

/// A spectator sees this far from the middle of world 0.
const SPECTATOR_RADIUS: f64 = 1e12;
const MAX_REPORTED_LAG: u16 = 15;

#[derive(clap::Args)]
pub(super) struct NatsFlags {
    /// Like nats://127.0.0.1:4222 or tls://HOST:4222. USER:PASSWORD@ or TOKEN@ may come before the host
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// The name that an origin and its edges share
    #[arg(long, value_name = "NAME", default_value = "world", requires = "nats")]
    world: String,
    /// A .creds file of NATS
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_credentials: Option<PathBuf>,
    /// A PEM file of the authorities to trust for NATS's TLS
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_roots: Option<PathBuf>,
}

impl NatsFlags {
    pub fn config(&self) -> Option<NatsConfig> {
        let mut config = NatsConfig::new(self.nats.as_ref()?, &self.world);
        (config.credentials, config.root_certificates) =
            (self.nats_credentials.clone(), self.nats_roots.clone());
        Some(config)
    }
}

#[derive(clap::Parser)]
pub(super) struct Edge {
    #[command(flatten)]
    nats: NatsFlags,
    /// An IP address and a port. Port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Serve spectators, this many seconds late. Anybody who has the fingerprint can watch all of world 0
    #[arg(long, value_name = "N", value_parser = seconds)]
    delay: Option<Duration>,
    /// Stop after this long, and print a report [default: run until killed]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// The engine's threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print the address and the report as a line of JSON each
    #[arg(long)]
    json: bool,
}

fn admit_spectators(server: &mut NetServer) {
    while let Some(request) = server.poll_join() {
        // A client that cannot be accepted is told why.
        if let Ok(player) = server.accept(request, PlayerOptions::default()) {
            _ = server.set_viewpoints(player, &[Viewpoint::new([0.0; 3], SPECTATOR_RADIUS)]);
        }
    }
    while server.poll_event().is_some() {}
}

impl Edge {
    pub fn execute(self) -> Result<ExitCode> {
        let nats = self.nats.config().context("edge needs --nats")?;
        let (mut settings, identity) = (EdgeConfig::default(), Identity::self_signed()?);
        settings.delay = self.delay;
        let config = Config::default()
            .threads(self.threads.map_or(Threads::Ambient, |own| Threads::Count(own.into())));
        let mut edge = NatsEdge::connect(
            &nats,
            settings,
            self.listen,
            &identity,
            config,
            NetConfig::default(),
        )?;
        writeln!(
            stdout(),
            "{}",
            contact((edge.server().address(), identity.fingerprint()), self.json)
        )?;
        let (start, mut was_serving, mut lags) = (Instant::now(), false, Histogram::<u64>::new(3)?);
        while self.seconds.is_none_or(|length| start.elapsed() < length) {
            if edge.step()? && edge.server().players().next().is_some() {
                lags.record(edge.stats().lag_ticks.min(MAX_REPORTED_LAG).into())?;
            }
            if self.delay.is_some() && edge.is_serving() {
                admit_spectators(edge.server_mut());
            }
            if std::mem::replace(&mut was_serving, edge.is_serving()) && !was_serving {
                eprintln!(
                    "note: waiting for an origin: {}",
                    edge.stats().last_ending.as_deref().unwrap_or_default()
                );
            }
        }
        let stats = edge.stats().clone();
        edge.shutdown("the edge has stopped");
        let lag = (!lags.is_empty()).then(|| lags.value_at_quantile(0.5));
        let (ticks, gaps, bytes) = (stats.ticks, stats.gaps, stats.bytes_received);
        match self.json {
            true => writeln!(
                stdout(),
                "{}",
                json!({"ticks": ticks, "gaps": gaps, "bytes_received": bytes, "lag_ticks": lag})
            )?,
            false => writeln!(
                stdout(),
                "ticks {ticks}, gaps {gaps}, {bytes} bytes received, at most {} ticks late",
                lag.unwrap_or(0)
            )?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Parser)]
pub(super) struct Edges {
    /// arena, broadcast, idle, churn, royale, mmo or crowd
    #[arg(default_value = "royale")]
    scenario: String,
    /// The players are dealt to this many, in turn
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u16).range(1..=1024))]
    count: u16,
    /// Ticks to measure
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = value_parser!(u32).range(1..=1_000_000))]
    ticks: u32,
    #[command(flatten)]
    overrides: Overrides,
    /// Decides the world
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Edges {
    pub fn execute(self) -> Result<ExitCode> {
        let report = measure_edges(
            &Recipe::new(&self.scenario, self.overrides, self.seed),
            self.count,
            self.ticks,
        )?;
        super::print(
            &report,
            Check { mismatches: report.mismatches, ..Check::default() },
            self.json,
        )
    }
}
