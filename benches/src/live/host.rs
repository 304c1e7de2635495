//! The server's side: gather the bots, play, and collect their verdicts.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use cpu_time::{ProcessTime, ThreadTime};
use rustc_hash::FxHashMap;
use syncgrove::{
    Config, Delivery, ObjectId, PlayerId, PlayerOptions, Relevance, ServerEvent, Threads, Viewpoint,
};
use syncgrove_nats::{NatsConfig, NatsOrigin};
use syncgrove_net::{Fingerprint, Identity, NetConfig, NetServer};

use super::{CpuShares, HostReport, Metronome, Party, Recipe, Still, Word, to_bytes};
use crate::Source;
use crate::stage::PRIORITY_RADIUS;
use crate::workload::TICK_HZ;

/// A wait for the bots ends when none has joined, left or spoken for this long.
const PATIENCE: Duration = Duration::from_secs(60);

const OVER: &str = "the run is over";

/// How to serve a world.
#[derive(Clone, Debug)]
pub struct HostSettings {
    /// Where to listen.
    pub address: SocketAddr,
    /// How long to wait for the first bot.
    pub wait: Duration,
    /// How long the world plays on, once the bots have joined.
    pub length: Duration,
    /// The engine's threads. Without it, one for each core.
    pub threads: Option<usize>,
    /// The transport's. Without it, its default.
    pub net_threads: Option<usize>,
}

#[derive(Default)]
struct Guest {
    seat: usize,
    is_synced: bool,
    is_time_up: bool,
    mismatches: Option<u32>,
}

/// A server that listens for bots.
pub struct Host<'a> {
    server: NetServer,
    origin: Option<NatsOrigin>,
    fingerprint: Fingerprint,
    settings: HostSettings,
    source: &'a mut dyn Source,
    objects: Vec<Option<ObjectId>>,
    frames: u32,
    guests: FxHashMap<PlayerId, Guest>,
    free_seats: Vec<usize>,
    /// The largest party that a bot has announced.
    expected: usize,
    is_over: bool,
    last_news: Instant,
    report: HostReport,
}

impl<'a> Host<'a> {
    /// Opens the port, and spawns the source's first frame.
    pub fn bind(source: &'a mut dyn Source, settings: HostSettings) -> Result<Self> {
        let plan = source.plan().clone();
        let (mut config, mut net) = (Config::default(), NetConfig::default());
        config.threads = settings.threads.map_or(Threads::Ambient, Threads::Count);
        config.tick_rate = TICK_HZ as f32;
        config.relevance = plan.view_radius.map_or(Relevance::Always, |_| Relevance::Near);
        config.max_players = plan.players;
        net.threads = settings.net_threads.unwrap_or(net.threads);
        let identity = Identity::self_signed()?;
        let mut server = NetServer::bind(settings.address, &identity, plan.schema, config, net)?;
        let mut objects = vec![None; plan.slots];
        source.advance();
        source.apply(&mut server, &mut objects)?;
        Ok(Self {
            server,
            origin: None,
            fingerprint: identity.fingerprint(),
            settings,
            source,
            objects,
            frames: 1,
            guests: FxHashMap::default(),
            free_seats: (0..plan.players).rev().collect(),
            expected: 0,
            is_over: false,
            last_news: Instant::now(),
            report: HostReport { scenario: plan.name, ..HostReport::default() },
        })
    }

    /// Takes bots from edges too.
    pub fn serve_edges(&mut self, nats: &NatsConfig) -> Result<()> {
        self.origin = Some(NatsOrigin::connect(&mut self.server, nats)?);
        Ok(())
    }

    /// Has it wait for at least this many bots.
    pub fn expect(&mut self, party: usize) {
        self.expected = self.expected.max(party.min(self.source.plan().players));
    }

    /// What bots need to reach it.
    pub fn contact(&self) -> (SocketAddr, Fingerprint) {
        (self.server.address(), self.fingerprint)
    }

    /// Serves one run. The bots check their copies against `recipe`, which should be the source's.
    pub fn run(mut self, recipe: &Recipe) -> Result<HostReport> {
        // The bots replay every frame to find the truth, so none is played before the first comes.
        self.wait(self.settings.wait, Self::still_frame, |host| host.report.bots > 0)?;
        let first_bot = Instant::now();
        self.wait(PATIENCE, Self::moving_frame, |host| {
            let has_all = host.report.bots >= host.expected || host.guests.is_empty();
            has_all && host.guests.values().all(|guest| guest.is_synced)
        })?;
        self.report.join_seconds = first_bot.elapsed().as_secs_f64();

        self.play()?;

        self.is_over = true;
        for (&player, &Guest { seat, .. }) in &self.guests {
            let still = to_bytes(&Still { recipe: recipe.clone(), frames: self.frames, seat });
            // A bot whose session has just ended counts as unverified.
            _ = self.server.send(player, &still, Delivery::RELIABLE);
        }
        self.wait(PATIENCE, Self::still_frame, |host| {
            host.guests.values().all(|guest| guest.mismatches.is_some())
        })?;
        self.guests.values().for_each(|guest| self.report.count(guest));
        if let Some(mut origin) = self.origin {
            self.server.disconnect_edges(OVER);
            self.server.tick();
            origin.publish(&self.server);
            origin.close();
        }
        self.server.shutdown(OVER);
        Ok(self.report)
    }

    fn wait<T>(
        &mut self,
        patience: Duration,
        frame: fn(&mut Self) -> Result<T>,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        let mut metronome = Metronome::start();
        self.last_news = Instant::now();
        while !is_done(self) && self.last_news.elapsed() < patience {
            frame(self)?;
            metronome.wait();
        }
        Ok(())
    }

    fn still_frame(&mut self) -> Result<()> {
        self.listen()?;
        self.send()
    }

    /// Returns the processor time that moving the world took.
    fn moving_frame(&mut self) -> Result<Duration> {
        let moving = ThreadTime::now();
        self.source.advance();
        let workload = moving.elapsed();
        self.listen()?;
        self.source.apply(&mut self.server, &mut self.objects)?;
        self.send()?;
        self.frames += 1;
        Ok(workload)
    }

    /// Until its own time is up, or that of every bot.
    fn play(&mut self) -> Result<()> {
        let (start, cpu, before) = (Instant::now(), ProcessTime::now(), self.server.net_stats());
        let (mut metronome, mut workload) = (Metronome::start(), Duration::ZERO);
        let (mut datagrams, mut backed_off) = (0, 0.0);
        while start.elapsed() < self.settings.length
            && self.guests.values().any(|guest| !guest.is_time_up)
        {
            let frame = Instant::now();
            workload += self.moving_frame()?;
            datagrams += self.server.tick_stats().datagrams;
            if self.report.ticks.is_multiple_of(TICK_HZ) {
                backed_off += self.backed_off_share();
            }
            let report = &mut self.report;
            report.tick_ms_max = report.tick_ms_max.max(frame.elapsed().as_secs_f64() * 1e3);
            report.ticks += 1;
            report.late_ticks += u32::from(metronome.wait());
        }
        if self.report.ticks == 0 {
            return Ok(());
        }

        let (seconds, after) = (start.elapsed().as_secs_f64(), self.server.net_stats());
        let (report, transport) = (&mut self.report, after.cpu_time - before.cpu_time);
        let percent = |time: Duration| 100.0 * time.as_secs_f64() / seconds;
        let rate = |count: u64| count as f64 / seconds;
        report.seconds = seconds;
        report.ticks_per_second = rate(report.ticks.into());
        report.cpu_percent = CpuShares {
            engine: percent(cpu.elapsed().saturating_sub(transport + workload)),
            transport: percent(transport),
            workload: percent(workload),
        };
        report.datagrams_per_second = rate(datagrams);
        report.packets_out_per_second = rate(after.packets_sent - before.packets_sent);
        report.packets_in_per_second = rate(after.packets_received - before.packets_received);
        report.mbit_per_second = rate(after.bytes_sent - before.bytes_sent) * 8e-6;
        report.transport_us_per_datagram = transport.as_secs_f64() * 1e6 / datagrams.max(1) as f64;
        report.backed_off_percent = 100.0 * backed_off / f64::from(report.ticks.div_ceil(TICK_HZ));
        Ok(())
    }

    fn backed_off_share(&self) -> f64 {
        let rate = |&player: &PlayerId| self.server.player_stats(player)?.backed_off_to;
        self.guests.keys().filter_map(rate).count() as f64 / self.guests.len().max(1) as f64
    }

    fn listen(&mut self) -> Result<()> {
        let now = self.server.now();
        self.origin.iter_mut().for_each(|origin| origin.receive(&mut self.server, now));
        self.server.ingest();
        while let Some(event) = self.server.poll_event() {
            self.last_news = Instant::now();
            self.note(event);
        }
        let (mut options, plan) = (PlayerOptions::default(), self.source.plan());
        options.bandwidth.bytes_per_second = plan.budget_kbit.map(|kbit| u64::from(kbit) * 125);
        while let Some(request) = self.server.poll_join() {
            match self.judge(request.token()) {
                Ok(()) => self.server.accept(request, options).map(|player| self.seat(player))?,
                Err(reason) => request.refuse(reason),
            }
        }
        while let Some(join) = self.server.poll_edge_join() {
            match self.judge(join.token()) {
                // Its edge may be gone by now.
                Ok(()) => {
                    _ = self.server.accept_edge_join(join, options).map(|player| self.seat(player))
                }
                Err(reason) => self.server.refuse_edge_join(join, reason),
            }
        }
        Ok(())
    }

    fn judge(&mut self, token: &[u8]) -> Result<(), &'static str> {
        let party =
            serde_json::from_slice::<Party>(token).map_err(|_| "this server is for bots")?;
        (!self.is_over && !self.free_seats.is_empty()).then(|| self.expect(party)).ok_or(OVER)
    }

    fn seat(&mut self, player: PlayerId) {
        let seat = self.free_seats.pop().expect("it was judged");
        self.guests.insert(player, Guest { seat, ..Guest::default() });
        self.report.bots += 1;
    }

    fn note(&mut self, event: ServerEvent) -> Option<()> {
        match event {
            ServerEvent::Synced { player } => self.guests.get_mut(&player)?.is_synced = true,
            ServerEvent::Message { player, bytes, .. } => {
                let guest = self.guests.get_mut(&player)?;
                match serde_json::from_slice(&bytes).ok()? {
                    Word::TimeIsUp => guest.is_time_up = true,
                    Word::Mismatches(count) => guest.mismatches = Some(count),
                }
            }
            ServerEvent::Disconnected { player, .. } => {
                let guest = self.guests.remove(&player)?;
                self.free_seats.push(guest.seat);
                self.report.count(&guest);
            }
            _ => {}
        }
        Some(())
    }

    fn send(&mut self) -> Result<()> {
        let plan = self.source.plan();
        if let Some(radius) = plan.view_radius.or(plan.budget_kbit.map(|_| PRIORITY_RADIUS)) {
            for (&player, guest) in &self.guests {
                let eye = self.source.eye(guest.seat).map(|eye| Viewpoint::new(eye, radius));
                self.server.set_viewpoints(player, eye.as_slice())?;
            }
        }
        self.server.tick();
        self.origin.iter_mut().for_each(|origin| origin.publish(&self.server));
        Ok(())
    }
}

impl HostReport {
    fn count(&mut self, guest: &Guest) {
        self.unverified += usize::from(guest.mismatches.is_none());
        self.mismatches += u64::from(guest.mismatches.unwrap_or(0));
    }
}
