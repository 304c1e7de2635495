//! A server and its players on a simulated clock, one tick at a time.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHasher;
use syncgrove::__private::ProbeEvent;
use syncgrove::sim::Rng;
use syncgrove::{
    Config, Error, Inbox, ObjectId, Outbox, PlayerOptions, Relevance, Server, ServerEvent,
    TickStats, Time, Viewpoint,
};

use crate::age::{Ages, Tally};
use crate::ledger::Ledger;
use crate::method::Settings;
use crate::projection::{self, Projection};
use crate::scenario::oriented;
use crate::seat::Seat;
use crate::sight::{Sight, Truth};
use crate::source::{Changes, Plan, Source};
use crate::{Tap, check, heap};

/// The radius of a viewpoint that only steers priority, as every object is in scope anyway.
pub(crate) const PRIORITY_RADIUS: f64 = 250.0;

/// No game draws as seldom as a slow server ticks. Between such ticks, clients run frames of their own.
const SLOW_TICK: Duration = Duration::from_millis(250);
const CLIENT_FRAME: Duration = Duration::from_millis(50);

/// Fewer datagrams than this are received on one thread.
const MIN_SHARED_DATAGRAMS: usize = 400;
const SEATS_PER_BATCH: usize = 32;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The figures of one tick.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// All of the server's time: receiving, ingest, the frame's writes, viewpoints and the tick.
    pub server: Duration,
    /// Of that, receiving and ingest.
    pub ingest: Duration,
    /// Of that, the frame's writes and the viewpoints.
    pub write: Duration,
    /// The server's own figures, with the time of its other phases.
    pub stats: TickStats,
    /// The time of the first player's client.
    pub client: Duration,
    /// All that the server handed to the links.
    pub bytes: usize,
    /// Pairs of a changed object and a player who sees it.
    pub updates: usize,
    /// The server's allocations.
    pub allocations: u64,
}

/// The datagrams that have reached the server, taken off the links before the clock starts.
#[derive(Default)]
struct Arrivals {
    bytes: Vec<u8>,
    /// Each with its seat.
    datagrams: Vec<(usize, Time, Range<usize>)>,
    /// By seat.
    inboxes: Vec<Inbox>,
}

impl Arrivals {
    fn gather(&mut self, seats: &mut [Seat], now: Time) {
        self.bytes.clear();
        self.datagrams.clear();
        for (index, seat) in seats.iter_mut().enumerate() {
            while let Some((arrived, datagram)) = seat.up.receive(now) {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(datagram);
                self.datagrams.push((index, arrived, start..self.bytes.len()));
            }
        }
    }

    /// Many datagrams go to their inboxes from all threads, as a transport's would.
    fn deliver(&self, projects: bool) {
        // A seat's datagrams stay in one batch, so that they keep their order.
        let batches =
            self.datagrams.chunk_by(|a, b| a.0 / SEATS_PER_BATCH == b.0 / SEATS_PER_BATCH);
        let receive = |batch: &[(usize, Time, Range<usize>)]| {
            for (seat, arrived, range) in batch {
                // Duplicates and stragglers are refused, as they should be.
                _ = self.inboxes[*seat].receive(*arrived, &self.bytes[range.clone()]);
            }
        };
        if self.datagrams.len() < MIN_SHARED_DATAGRAMS {
            receive(&self.datagrams);
        } else if projects {
            projection::hear(ProbeEvent::Fork);
            for batch in batches {
                receive(batch);
                projection::hear(ProbeEvent::BatchEnds);
            }
        } else {
            let batches =
                self.datagrams.par_chunk_by(|a, b| a.0 / SEATS_PER_BATCH == b.0 / SEATS_PER_BATCH);
            batches.for_each(receive);
        }
    }
}

/// A server and its players on a simulated clock.
pub struct Stage {
    /// The server.
    pub server: Server,
    /// The players.
    pub seats: Vec<Seat>,
    /// The ages of the writes that arrive are recorded while this is there.
    pub ages: Option<Ages>,
    pub(crate) tap: Tap,
    now: Time,
    /// The time of the last tick, to the nanosecond.
    clock: Duration,
    heap_bytes: i64,
    /// The last tick after which a client had something new.
    last_news: u32,
    viewpoint_radius: Option<f64>,
    outbox: Outbox,
    arrivals: Arrivals,
    ledger: Ledger,
    sight: Sight,
    /// Of each tick, if the stage projects.
    projections: Option<Vec<Projection>>,
}

impl Stage {
    /// An empty world, and players who have yet to shake hands. Both ends run on the rayon pool
    /// from which they are called, such as [`Settings::pool`].
    pub fn new(plan: &Plan, settings: &Settings) -> Result<Self> {
        Self::build(plan, settings, false)
    }

    /// If it `projects`, the server runs on the calling thread alone.
    pub(crate) fn build(plan: &Plan, settings: &Settings, projects: bool) -> Result<Self> {
        let mut config = Config::default();
        config.probe = projects.then_some(projection::PROBE);
        config.tick_rate = plan.interval.as_secs_f32().recip();
        config.relevance = plan.view_radius.map_or(Relevance::Always, |_| Relevance::Near);
        config.seed = settings.seed;
        config.stopwatch = Some(|| EPOCH.elapsed());
        config.grid = plan.grid;
        let bytes_per_second = |kbit: Option<u32>| kbit.map(|kbit| u64::from(kbit) * 125);
        config.uplink_bytes_per_second = bytes_per_second(settings.uplink_kbit);
        let links = settings.links(plan);
        let is_short = settings.uplink_kbit.is_some()
            || links.iter().any(|link| link.budget_kbit.is_some() || link.network.traces.is_some());

        let mut sessions = Vec::with_capacity(plan.players);
        let (server, usage) = heap::counted(|| {
            let mut server = Server::new(plan.schema.clone(), config)?;
            for link in &links {
                let mut options = PlayerOptions::default();
                options.bandwidth.bytes_per_second = bytes_per_second(link.budget_kbit);
                sessions.push(server.connect(options)?);
            }
            Ok::<_, Error>(server)
        });
        let inboxes = sessions.iter().map(|(_, inbox)| inbox.clone()).collect();
        let mut rng = Rng::new(settings.seed);
        let seats = sessions.into_iter().enumerate().map(|(index, (player, _))| {
            Seat::new(player, plan.schema.clone(), links[index].network.links(index), &mut rng)
        });
        Ok(Self {
            server: server?,
            seats: seats.collect::<Result<_>>()?,
            ages: None,
            tap: Tap::default(),
            now: Time::ZERO,
            clock: Duration::ZERO,
            heap_bytes: usage.bytes,
            last_news: 0,
            viewpoint_radius: plan.view_radius.or(is_short.then_some(PRIORITY_RADIUS)),
            outbox: Outbox::default(),
            arrivals: Arrivals { inboxes, ..Arrivals::default() },
            ledger: Ledger::new(plan.slots),
            sight: Sight::new(plan.view_radius, plan.players),
            projections: projects.then(Vec::new),
        })
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// When the next tick is, if it comes `interval` after the last.
    pub fn next_tick(&self, interval: Duration) -> Time {
        Time::from(self.clock + interval)
    }

    /// The object in each of the source's slots.
    pub fn objects(&self) -> &[Option<ObjectId>] {
        &self.ledger.objects
    }

    /// What the server has requested and not freed.
    pub fn heap_bytes(&self) -> i64 {
        self.heap_bytes
    }

    /// The median over the ticks since the last call, if the stage projects.
    pub(crate) fn take_projection(&mut self) -> Option<Projection> {
        Projection::median(&std::mem::take(self.projections.as_mut()?))
    }

    /// A hash of every datagram that the server has sent.
    pub fn digest(&self) -> u64 {
        let mut all = FxHasher::default();
        self.seats.iter().for_each(|seat| all.write_u64(seat.digest.finish()));
        all.finish()
    }

    /// Runs one tick of the server, and then the clients. `changes` is from the source's last
    /// [`Source::advance`]; without it the world stands still.
    pub fn tick(&mut self, source: &dyn Source, changes: Option<&Changes>) -> Result<Sample> {
        let still = Changes { interval: source.plan().interval, ..Changes::default() };
        let frame = changes.unwrap_or(&still);
        let due = self.next_tick(frame.interval);
        while frame.interval > SLOW_TICK && due.since(self.now) > CLIENT_FRAME {
            self.run_clients(source, self.now + CLIENT_FRAME);
        }
        self.clock += frame.interval;
        self.now = self.clock.into();
        self.arrivals.gather(&mut self.seats, self.now);
        self.ledger.forget(&frame.despawned);

        let projects = self.projections.is_some();
        let mut serve = || heap::counted(|| self.serve(source, changes.is_some()));
        let (times, usage) = if projects {
            let (served, projection) = projection::project(serve);
            self.projections.get_or_insert_default().push(projection);
            served
        } else {
            serve()
        };
        let [ingested, written, server] = times?;
        self.heap_bytes += usage.bytes;
        self.tap.check(&self.server);

        self.ledger.record(self.now, frame);
        if changes.is_some() {
            self.sight.update(source, &self.ledger);
        }
        self.seats.par_iter_mut().enumerate().for_each(|(index, seat)| {
            seat.send(self.now, &self.outbox);
            if changes.is_some() {
                source.steer(index, &mut seat.client, &self.ledger.objects);
            }
        });
        self.run_clients(source, self.now);
        Ok(Sample {
            server,
            ingest: ingested,
            write: written - ingested,
            stats: self.server.tick_stats(),
            client: self.seats.first().map_or(Duration::ZERO, |seat| seat.client_time),
            bytes: self.outbox.byte_len(),
            updates: changes.map_or(0, |_| self.sight.updates(&self.ledger)),
            allocations: usage.allocations,
        })
    }

    /// The timed part. Returns the time until the end of ingest, of the writes and of the tick.
    /// It is never inlined, so that a profile shows it.
    #[inline(never)]
    fn serve(&mut self, source: &dyn Source, runs: bool) -> Result<[Duration; 3], Error> {
        let Self { server, seats, arrivals, now, .. } = self;
        let start = Instant::now();
        arrivals.deliver(self.projections.is_some());
        server.ingest(*now);
        poll_events(server, source, seats);
        let ingested = start.elapsed();

        if runs {
            source.apply(server, &mut self.ledger.objects)?;
            for (index, seat) in seats.iter().enumerate() {
                if let Some(radius) = self.viewpoint_radius
                    && let Some(eye) = source.eye(index).filter(|_| seat.dropped.is_none())
                {
                    let eye = oriented(eye, source.plan().grid.plane);
                    server.set_viewpoints(seat.player, &[Viewpoint::new(eye, radius)])?;
                }
            }
        }
        let written = start.elapsed();

        server.tick(*now, &mut self.outbox);
        self.tap.record(server);
        poll_events(server, source, seats);
        Ok([ingested, written, start.elapsed()])
    }

    /// Runs a frame of every client at `now`, which must not be past the next tick. Each tick does
    /// so itself; call it in between for clients with a higher frame rate than the server's.
    pub fn run_clients(&mut self, source: &dyn Source, now: Time) {
        self.now = self.now.max(now);
        let (truth, now) = (Truth { source, ledger: &self.ledger, sight: &self.sight }, self.now);
        let is_recording = self.ages.is_some();
        let run = |(mut tally, mut news, had_news): (Tally, _, _),
                   (index, seat): (_, &mut Seat)| {
            seat.run_client(source, now, &mut news);
            let mut own = Tally::default();
            seat.freshness.update(truth, (index, &seat.client), &news, &mut own);
            if is_recording && !seat.is_stalled {
                seat.ages.add(&own, now, truth.ledger);
                tally = tally.merged(&own);
            }
            let has_news = !news.is_empty();
            (tally, news, had_news || has_news)
        };
        let (tally, has_news) = (self.seats.par_iter_mut().enumerate())
            .fold(Default::default, run)
            .map(|(tally, _, has_news)| (tally, has_news))
            .reduce(Default::default, |a, b| (a.0.merged(&b.0), a.1 || b.1));
        if has_news {
            self.last_news = self.ledger.tick();
        }
        self.ages.iter_mut().for_each(|ages| ages.add(&tally, now, &self.ledger));
    }

    /// Stops recording ages. The writes that have not arrived count with their age so far.
    pub fn finish_ages(&mut self, source: &dyn Source) -> Ages {
        let (truth, now) = (Truth { source, ledger: &self.ledger, sight: &self.sight }, self.now);
        let tally = (self.seats.par_iter_mut().enumerate().filter(|(_, seat)| !seat.is_stalled))
            .map(|(index, seat)| {
                let mut own = Tally::default();
                seat.freshness.tally_outstanding(truth, index, &mut own);
                seat.ages.add(&own, now, truth.ledger);
                own
            })
            .reduce(Tally::default, |all, own| all.merged(&own));
        let mut ages = self.ages.take().unwrap_or_default();
        ages.add(&tally, now, &self.ledger);
        let players = self.seats.iter_mut().map(|seat| std::mem::take(&mut seat.ages).figures());
        ages.players = players.collect();
        ages
    }

    /// The age of the oldest write within 16 m of a player that it does not have yet.
    pub fn near_staleness(&self, source: &dyn Source, seat: usize) -> Duration {
        self.seats[seat].freshness.near_staleness(self.truth(source), seat, self.now)
    }

    /// The objects that a player lacks, has without right, or has with a wrong value.
    pub fn mismatches(&self, source: &dyn Source, seat: usize) -> usize {
        check::mismatches(self.truth(source), seat, &self.seats[seat].client).count()
    }

    /// Whether no player whose session lasts has a mismatch. It stops at the first.
    pub fn is_in_sync(&self, source: &dyn Source) -> bool {
        let truth = self.truth(source);
        let live = || self.seats.par_iter().enumerate().filter(|(_, seat)| seat.dropped.is_none());
        let has_enough = |(index, seat): (usize, &Seat)| match source.plan().view_radius {
            Some(_) => seat.freshness.held() >= self.sight.required(index, &self.ledger).count(),
            None => seat.freshness.held() >= self.ledger.object_count(),
        };
        live().all(has_enough)
            && live()
                .all(|(index, seat)| check::mismatches(truth, index, &seat.client).next().is_none())
    }

    /// The time since any client last had something new.
    pub(crate) fn quiet_time(&self) -> Duration {
        self.now.since(self.ledger.time(self.last_news))
    }

    fn truth<'a>(&'a self, source: &'a dyn Source) -> Truth<'a> {
        Truth { source, ledger: &self.ledger, sight: &self.sight }
    }
}

fn poll_events(server: &mut Server, source: &dyn Source, seats: &mut [Seat]) {
    while let Some(event) = server.poll_event() {
        match event {
            ServerEvent::Call { call, .. } => source.hear(server, &call),
            ServerEvent::Disconnected { player, reason } => {
                if let Some(seat) = seats.iter_mut().find(|seat| seat.player == player) {
                    seat.dropped = Some(reason);
                }
            }
            _ => {}
        }
    }
}
