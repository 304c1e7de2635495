//! What an origin and its edges cost, joined in memory. Each runs on one thread, and in its turn.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;
use syncgrove::feed::EdgeConfig;
use syncgrove::sim::{EdgeRig, LinkConfig};
use syncgrove::{
    Config, ObjectId, Outbox, PlayerId, PlayerOptions, Relevance, Server, ServerEvent, Threads,
    Time, Viewpoint,
};

use super::truth::Truth;
use super::{Recipe, Still};
use crate::method::check_size;
use crate::seeded::TICK;
use crate::summary::write_rows;
use crate::workload::TICK_HZ;
use crate::{Seeded, Source, Unreachable};

const WARM_UP_TICKS: u32 = 60;
const SETTLE_TICKS: u32 = 30;
const MAX_JOIN_TICKS: u32 = 1800;
/// Each way, for a round trip like that of `run`'s players.
const LINK_DELAY: Duration = Duration::from_millis(50);

/// The names of the fields are the keys of its JSON. Times are medians, and bytes are means.
#[derive(Serialize)]
pub(crate) struct EdgesReport {
    scenario: String,
    edges: u16,
    players: usize,
    /// Edges' messages, ingest, the game's writes and the tick.
    origin_ms: f64,
    /// Of that, all but the game's writes.
    origin_replication_ms: f64,
    published_bytes_per_tick: f64,
    /// The next three are of one edge.
    edge_ms: f64,
    edge_received_bytes_per_tick: f64,
    edge_sent_bytes_per_tick: f64,
    pub mismatches: usize,
}

struct Run {
    origin: Server,
    edges: Vec<EdgeRig>,
    world: Seeded,
    objects: Vec<Option<ObjectId>>,
    /// Each with its place in the world.
    players: Vec<(PlayerId, usize)>,
    synced: usize,
    now: Time,
    frames: u32,
}

impl Run {
    /// Returns the figures of the report, in its order.
    fn tick(&mut self, is_moving: bool) -> Result<[f64; 6]> {
        let Self { origin, edges, world, .. } = self;
        let millis = |start: Instant| start.elapsed().as_secs_f64() * 1e3;
        if is_moving {
            world.advance();
            self.frames += 1;
        }
        self.now += TICK;
        let start = Instant::now();
        edges.iter_mut().for_each(|edge| edge.answer(origin, self.now));
        origin.ingest(self.now);
        while let Some(join) = origin.poll_edge_join() {
            let seat = serde_json::from_slice(join.token())?;
            self.players.push((origin.accept_edge_join(join, PlayerOptions::default())?, seat));
        }
        self.synced += std::iter::from_fn(|| origin.poll_event())
            .filter(|own| matches!(own, ServerEvent::Synced { .. }))
            .count();
        let writing = Instant::now();
        if is_moving {
            world.apply(origin, &mut self.objects)?;
        }
        for &(player, seat) in &self.players {
            let eye = world.eye(seat).zip(world.plan().view_radius);
            origin.set_viewpoints(
                player,
                eye.map(|(eye, radius)| Viewpoint::new(eye, radius)).as_slice(),
            )?;
        }
        let written = millis(writing);
        origin.tick(self.now, &mut Outbox::default());
        let published = origin.edge_messages().map(|own| own.1.len()).sum::<usize>();
        let mut figures = [millis(start), millis(start) - written, published as f64, 0.0, 0.0, 0.0];
        let count = edges.len() as f64;
        for edge in edges {
            let (start, before) = (Instant::now(), edge.edge.stats().bytes_received);
            edge.serve(origin, self.now);
            figures[3] += millis(start) / count;
            figures[4] += (edge.edge.stats().bytes_received - before) as f64 / count;
            figures[5] += edge.rig.outbox.byte_len() as f64 / count;
            edge.run_clients(|_, seat, _| while seat.client.poll_event().is_some() {});
        }
        Ok(figures)
    }

    fn wait(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        for _ in 0..MAX_JOIN_TICKS {
            if !is_done(self) {
                self.tick(false)?;
            }
        }
        ensure!(is_done(self), Unreachable(format!("not every {what} has joined")));
        Ok(())
    }
}

pub(crate) fn measure_edges(recipe: &Recipe, count: u16, ticks: u32) -> Result<EdgesReport> {
    let world = recipe.plain_world()?;
    let plan = world.plan().clone();
    check_size(&plan, 0)?;
    let mut config = Config::default().threads(Threads::Inline).tick_rate(TICK_HZ as f32);
    config.relevance = plan.view_radius.map_or(Relevance::Always, |_| Relevance::Near);
    let edges = (0..count.into())
        .map(|id| EdgeRig::new(plan.schema.clone(), config.clone(), EdgeConfig::default(), id));
    let (edges, mut origin) =
        (edges.collect::<Result<_, _>>()?, Server::new(plan.schema.clone(), config)?);
    origin.serve_edges(1);
    let (objects, (players, synced, now, frames)) = (vec![None; plan.slots], Default::default());
    let mut run = Run { origin, edges, world, objects, players, synced, now, frames };
    run.tick(true)?;
    run.wait("edge", |run| run.edges.iter().all(|edge| edge.edge.is_serving()))?;
    for seat in 0..plan.players {
        run.edges[seat % usize::from(count)]
            .knock(seat.to_string().as_bytes(), LinkConfig::default().delay(LINK_DELAY));
        if seat % 1024 == 1023 {
            run.tick(false)?;
        }
    }
    run.wait("player", |run| run.synced == plan.players)?;
    (0..WARM_UP_TICKS).try_for_each(|_| run.tick(true).map(drop))?;
    let samples = (0..ticks).map(|_| run.tick(true)).collect::<Result<Vec<_>>>()?;
    (0..SETTLE_TICKS).try_for_each(|_| run.tick(false).map(drop))?;

    let (truth, mut mismatches) =
        (Truth::of(&Still { recipe: recipe.clone(), frames: run.frames, seat: 0 })?, 0);
    for seat in run.edges.iter().flat_map(|edge| &edge.rig.seats) {
        let own = run.players.iter().find(|own| Some(own.0) == seat.client.player());
        mismatches += own.map_or(Ok(1), |own| truth.mismatches(own.1, &seat.client))? as usize;
    }
    let mean =
        |at: usize| (samples.iter().map(|own| own[at]).sum::<f64>() / f64::from(ticks)).round();
    let median = |at: usize| {
        let mut all = Vec::from_iter(samples.iter().map(|own| own[at]));
        all.sort_by(f64::total_cmp);
        (all[all.len() / 2] * 1e3).round() / 1e3
    };
    Ok(EdgesReport {
        scenario: plan.name,
        edges: count,
        players: plan.players,
        origin_ms: median(0),
        origin_replication_ms: median(1),
        published_bytes_per_tick: mean(2),
        edge_ms: median(3),
        edge_received_bytes_per_tick: mean(4),
        edge_sent_bytes_per_tick: mean(5),
        mismatches,
    })
}

impl fmt::Display for EdgesReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            scenario, edges, players, origin_ms, origin_replication_ms: part, edge_ms, ..
        } = self;
        let (received, sent) = (self.edge_received_bytes_per_tick, self.edge_sent_bytes_per_tick);
        writeln!(f, "{scenario}: players {players}, edges {edges}")?;
        let rows = [
            ("origin", format!("{origin_ms} ms a tick, {part} ms without the game's writes")),
            ("  publishes", format!("{} bytes a tick", self.published_bytes_per_tick)),
            ("each edge", format!("{edge_ms} ms a tick, {received} bytes in and {sent} out")),
            ("mismatches", self.mismatches.to_string()),
        ];
        write_rows(f, &rows)
    }
}
