//! The figures of a run, as JSON and as text.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use syncgrove::DisconnectReason;

use crate::age::{Ages, BAND_METRES};
use crate::check::Check;
use crate::method::Settings;
use crate::mix::agreed;
use crate::projection::Projection;
use crate::seat::Seat;
use crate::source::Plan;
use crate::spread::Spread;
use crate::stage::{Sample, Stage};

pub(crate) struct Measured {
    pub join: Vec<Sample>,
    pub samples: Vec<Sample>,
    pub ages: Ages,
    pub heap_bytes: i64,
    pub recovery: Option<Duration>,
    pub mismatches: usize,
    pub projection: Option<Projection>,
}

/// The median milliseconds of each phase of the server's tick.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PhaseTimes {
    /// Receiving, and settling ACKs.
    pub ingest: f64,
    /// Spawns, despawns, writes and viewpoints.
    pub write: f64,
    /// The serial work around the parallel phases.
    pub seal: f64,
    /// Scopes and picks.
    pub select: f64,
    /// The pass by shard: lanes, history and deltas.
    pub encode: f64,
    /// Filling datagrams.
    pub pack: f64,
}

/// The figures of a run. The names of the fields are the keys of its JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The engine's name.
    pub peer: &'static str,
    /// Its version.
    pub version: &'static str,
    /// The scenario's or the recording's name.
    pub scenario: String,
    /// How motion is sent: always quantized, which the other engines call `packed`.
    pub mode: &'static str,
    /// The chance that a datagram is lost, as a mean over the players.
    pub loss: f64,
    /// The ticks that were measured.
    pub ticks: usize,
    /// The server's median time for a tick.
    pub tick_ms_p50: f64,
    /// Its 99th percentile.
    pub tick_ms_p99: f64,
    /// Its mean.
    pub tick_ms_mean: f64,
    /// The median time of the first player's client for a tick.
    pub client_us: f64,
    /// All that the server hands to the links, without IP and UDP headers.
    pub bytes_per_tick: f64,
    /// Pairs of a changed object and a player who sees it.
    pub updates_per_tick: f64,
    /// Those of them that were sent. A budget or an update level skips the others.
    pub updates_sent_per_tick: f64,
    /// The bytes for each update that was sent. `None` if there was none.
    pub bytes_per_update: Option<f64>,
    /// The server's time from the spawn until every player had its share.
    pub join_ms: f64,
    /// What it sent in that time.
    pub join_bytes: usize,
    /// Millions of bytes that the server held after the last measured tick.
    pub server_heap_mb: f64,
    /// Objects missing, surplus or wrong after settling, over all players.
    pub mismatches: usize,
    /// The server's allocations, as a mean.
    pub allocations_per_tick: f64,
    /// The same, as a median.
    pub allocations_p50: f64,
    /// A hash of all the server's datagrams, in hexadecimal.
    pub digest: String,
    /// From a write until a replica has it or something newer. Stalled players do not count.
    pub state_age_ms_p99: Option<u64>,
    /// The longest of those times.
    pub state_age_ms_max: Option<u64>,
    /// For the objects within 16 m of the player.
    pub near_state_age_ms_p99: Option<u64>,
    /// The most that any player was sent in any one second, with IP and UDP headers.
    pub peak_kbit: f64,
    /// With a link trace: the most that waited at any player's bottleneck.
    pub peak_link_queue_bytes: Option<usize>,
    /// With a link trace: the longest time from a stall's end until near state was fresh.
    pub stall_recovery_ms_max: Option<f64>,
    /// The source's slots.
    pub objects: usize,
    /// The count of players.
    pub players: usize,
    /// Those who stopped acknowledging.
    pub stalled: usize,
    /// Those whom the server dropped.
    pub disconnected: usize,
    /// Those of them who were stalled, and whose replicas `mismatches` leaves out.
    pub unchecked: usize,
    /// The server's threads.
    pub threads: usize,
    /// The seed.
    pub seed: u64,
    /// Each player's budget, if all have the same.
    pub budget_kbit: Option<u32>,
    /// Where the server's time goes.
    pub phase_ms: PhaseTimes,
    /// Only from [`project`](crate::project). Its fields are keys of the summary's JSON.
    #[serde(flatten)]
    pub projection: Option<Projection>,
    /// All state ages, by distance.
    #[serde(skip)]
    pub ages: Ages,
    /// Of the spawns that waited at all, in milliseconds.
    #[serde(skip)]
    pub(crate) resource_waits: Spread,
    /// By player: why the server dropped it, if it did.
    #[serde(skip)]
    pub(crate) drops: Vec<Option<DisconnectReason>>,
    #[serde(skip)]
    pub(crate) setup: Setup,
}

/// How a run was set up, beyond what its figures repeat.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub settings: Settings,
    pub tick_rate: f64,
    pub view_radius: Option<f64>,
    /// The budget that applies where no other does.
    pub source_budget_kbit: Option<u32>,
}

fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals)
}

fn millis(time: Duration) -> f64 {
    rounded(time.as_secs_f64() * 1e3, 3)
}

/// By nearest rank.
fn percentile<T: Ord + Copy>(samples: &[Sample], percent: usize, of: fn(&Sample) -> T) -> T {
    let mut values: Vec<_> = samples.iter().map(of).collect();
    *values.select_nth_unstable((samples.len() * percent).div_ceil(100) - 1).1
}

impl Summary {
    pub(crate) fn new(plan: &Plan, settings: &Settings, stage: &Stage, run: Measured) -> Self {
        let Measured { join, samples, ages, .. } = run;
        let median_ms = |of| millis(percentile(&samples, 50, of));
        let mean =
            |of: fn(&Sample) -> f64| samples.iter().map(of).sum::<f64>() / samples.len() as f64;
        let peak = |of: fn(&Seat) -> usize| stage.seats.iter().map(of).max().unwrap_or(0);
        let (bytes, updates) = (mean(|tick| tick.bytes as f64), mean(|tick| tick.updates as f64));
        // Records also count resends and each unit of an object, hence the cap. They miss the
        // transfers of large units, which the clients do see arrive.
        let records =
            mean(|Sample { stats, .. }| (stats.creates + stats.deltas + stats.absolutes) as f64);
        let sent = records.max(ages.arrivals as f64 / samples.len() as f64).min(updates);
        let drops: Vec<_> = stage.seats.iter().map(|seat| seat.dropped.clone()).collect();
        let links = settings.links(plan);
        let loss = links.iter().map(|link| link.network.loss).sum::<f64>() / links.len() as f64;
        let traces = settings.network.traces.as_ref();
        Self {
            peer: "syncgrove",
            version: env!("CARGO_PKG_VERSION"),
            scenario: plan.name.clone(),
            mode: "packed",
            loss: rounded(loss, 9),
            ticks: samples.len(),
            tick_ms_p50: median_ms(|tick| tick.server),
            tick_ms_p99: millis(percentile(&samples, 99, |tick| tick.server)),
            tick_ms_mean: rounded(mean(|tick| tick.server.as_secs_f64() * 1e3), 3),
            client_us: median_ms(|tick| tick.client * 1000),
            bytes_per_tick: bytes.round(),
            updates_per_tick: updates.round(),
            updates_sent_per_tick: sent.round(),
            bytes_per_update: (sent > 0.0).then(|| rounded(bytes / sent, 2)),
            join_ms: millis(join.iter().map(|tick| tick.server).sum()),
            join_bytes: join.iter().map(|tick| tick.bytes).sum(),
            server_heap_mb: rounded(run.heap_bytes as f64 / 1e6, 1),
            mismatches: run.mismatches,
            allocations_per_tick: rounded(mean(|tick| tick.allocations as f64), 3),
            allocations_p50: percentile(&samples, 50, |tick| tick.allocations) as f64,
            digest: format!("{:016x}", stage.digest()),
            state_age_ms_p99: ages.quantile_ms(0..BAND_METRES.len(), 0.99),
            state_age_ms_max: ages.quantile_ms(0..BAND_METRES.len(), 1.0),
            near_state_age_ms_p99: ages.quantile_ms(0..1, 0.99),
            peak_kbit: peak(|seat| seat.peak_bytes_per_second) as f64 / 125.0,
            peak_link_queue_bytes: traces.map(|_| peak(|seat| seat.peak_queue_bytes)),
            stall_recovery_ms_max: run.recovery.map(|time| millis(time).round()),
            objects: plan.slots,
            players: plan.players,
            stalled: settings.stalled,
            disconnected: drops.iter().flatten().count(),
            unchecked: drops[plan.players - settings.stalled..].iter().flatten().count(),
            threads: run.projection.map_or(settings.threads, |_| 1),
            projection: run.projection,
            seed: settings.seed,
            budget_kbit: agreed(links.iter().map(|link| link.budget_kbit)).flatten(),
            phase_ms: PhaseTimes {
                ingest: median_ms(|tick| tick.ingest),
                write: median_ms(|tick| tick.write),
                seal: median_ms(|tick| tick.stats.seal),
                select: median_ms(|tick| tick.stats.select),
                encode: median_ms(|tick| tick.stats.encode),
                pack: median_ms(|tick| tick.stats.pack),
            },
            ages,
            resource_waits: Spread::of_millis(
                stage.seats.iter().flat_map(|seat| seat.resource_waits.clone()),
            ),
            drops,
            setup: Setup {
                settings: settings.clone(),
                tick_rate: stage.server.config().tick_rate.into(),
                view_radius: plan.view_radius,
                source_budget_kbit: plan.budget_kbit,
            },
        }
    }

    pub(crate) fn check(&self) -> Check {
        let Self { mismatches, disconnected, unchecked, .. } = *self;
        Check { mismatches, dropped: disconnected.saturating_sub(unchecked), unchecked }
    }
}

/// The figure between two texts, or nothing without one.
fn optional(before: &str, figure: Option<impl fmt::Display>, after: &str) -> String {
    figure.map_or_else(String::new, |figure| format!("{before}{figure}{after}"))
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scenario, objects, players, ticks, threads, .. } = self;
        writeln!(
            f,
            "{scenario}: objects {objects}, players {players}, ticks {ticks}, threads {threads}"
        )?;
        let mut row = |label: &str, text: String| write!(f, "\n{label:<14}{text}");

        let (median, p99, mean) = (self.tick_ms_p50, self.tick_ms_p99, self.tick_ms_mean);
        row("server tick", format!("{median:.3} ms median, {p99:.3} ms p99, {mean:.3} ms mean"))?;
        let PhaseTimes { ingest, write, seal, select, encode, pack } = self.phase_ms;
        let names = ["  ingest", "  write", "  seal", "  select", "  encode", "  pack"];
        for (name, time) in names.into_iter().zip([ingest, write, seal, select, encode, pack]) {
            row(name, format!("{time:.3} ms"))?;
        }
        if let Some(Projection { serial_share, projected_speedup_16, projected_speedup_64 }) =
            self.projection
        {
            let speedups =
                format!("{projected_speedup_16} times on 16 cores, {projected_speedup_64} on 64");
            row("projection", format!("{:.1}% serial, {speedups}", serial_share * 100.0))?;
        }
        row("client tick", format!("{:.1} µs median", self.client_us))?;

        let (bytes, sent) = (self.bytes_per_tick, self.updates_sent_per_tick);
        let each = optional(", ", self.bytes_per_update, " bytes each");
        let skipped = Some(self.updates_per_tick - sent).filter(|&skipped| skipped > 0.0);
        let skipped = optional("; ", skipped, " more were not sent");
        row("each tick", format!("{bytes} bytes for {sent} updates{each}{skipped}"))?;
        let budget = optional(", of a budget of ", self.budget_kbit, "");
        row("peak rate", format!("{:.1} kbit/s to one player{budget}", self.peak_kbit))?;
        if let Some((p99, most)) = self.state_age_ms_p99.zip(self.state_age_ms_max) {
            let near = optional(", ", self.near_state_age_ms_p99, " ms p99 within 16 m");
            row("state age", format!("{p99} ms p99, {most} ms at most{near}"))?;
        }
        if let Some(queue) = self.peak_link_queue_bytes {
            let fresh = optional(", fresh within ", self.stall_recovery_ms_max, " ms of a stall");
            row("link", format!("{queue} bytes queued at most{fresh}"))?;
        }
        if self.stalled + self.disconnected > 0 {
            row(
                "players",
                format!("{} stalled, {} disconnected", self.stalled, self.disconnected),
            )?;
        }
        row("join", format!("{:.1} ms, {} bytes", self.join_ms, self.join_bytes))?;
        let (heap, allocations) = (self.server_heap_mb, self.allocations_per_tick);
        row("server heap", format!("{heap:.1} MB, {allocations} allocations per tick"))?;
        row("digest", self.digest.clone())?;
        row("mismatches", self.check().to_string())
    }
}

/// The labelled lines of a summary.
pub(crate) fn write_rows(f: &mut fmt::Formatter<'_>, rows: &[(&str, String)]) -> fmt::Result {
    rows.iter().try_for_each(|(label, text)| write!(f, "\n{label:<14}{text}"))
}
