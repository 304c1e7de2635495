//! The server, its players, and a ledger of what they must end up with.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::FxHashMap;
use syncgrove::sim::{Rig, Rng, Seat};
use syncgrove::{
    ClientConfig, ClientEvent, Config, DisconnectReason, HandOverCause, ObjectId, PlayerId,
    PlayerOptions, Relevance, Schema, Server, ServerEvent, Succession, Threads, Time, Viewpoint,
};

use super::HandOverSummary;
use super::herd::{Animal, Field, Roamer, VIEW_RADIUS, grazing, walk};
use crate::scene::distance;
use crate::seeded::TICK;
use crate::sight::LEAVE_FACTOR;
use crate::workload::TICK_HZ;
use crate::{Sample, Scene, Settings, Tap, Viewer, mix};

const MAX_WAIT_TICKS: u32 = 1800;
/// The world has settled when it is right after this long without a hand-over.
const CALM_TICKS: u32 = 30;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// What is known of an animal from events and from the players' own writes.
#[derive(Default)]
struct Entry {
    home: [f64; 2],
    steps: u32,
    holder: Option<PlayerId>,
    /// The holder has been told, so what it writes belongs to this tenure.
    is_told: bool,
    has_written: bool,
    /// The start of the hand-over that the holder has yet to hear of, and the time allowed for it.
    pending: Option<(Time, Duration)>,
}

pub(super) struct Run<'a> {
    settings: &'a Settings,
    pub rig: Rig,
    tap: Tap,
    rng: Rng,
    field: Field,
    /// By seat.
    roamers: Vec<Roamer>,
    round_trips: FxHashMap<PlayerId, Duration>,
    ledger: BTreeMap<ObjectId, Entry>,
    pub times: Vec<Duration>,
    pub writes: usize,
    pub summary: HandOverSummary,
}

impl<'a> Run<'a> {
    pub fn new(settings: &'a Settings, objects: u32, players: u32, tap: Tap) -> Result<Self> {
        let mut config = Config::default();
        (config.threads, config.seed) = (Threads::Count(settings.threads), settings.seed);
        (config.tick_rate, config.relevance) = (TICK_HZ as f32, Relevance::Near);
        config.stopwatch = Some(|| EPOCH.elapsed());
        let schema = Schema::builder().register::<Animal>(1).build()?;
        let mut rig = Rig::new(schema, config, settings.seed)?;
        tap.start(&mut rig.server)?;
        let mut run = Self {
            settings,
            rig,
            tap,
            rng: Rng::new(settings.seed),
            field: Field::new(objects),
            roamers: Vec::new(),
            round_trips: FxHashMap::default(),
            ledger: BTreeMap::new(),
            times: Vec::new(),
            writes: 0,
            summary: HandOverSummary::default(),
        };
        (0..players).try_for_each(|_| run.join())?;
        for _ in 0..objects {
            let home = run.field.anywhere(&mut run.rng);
            let animal = Animal { position: grazing(home, 0), steps: 0, memory: 0 };
            let animal = run.rig.server.spawn(animal)?;
            run.rig.server.set_succession(animal, Succession::Nearest)?;
            run.ledger.insert(animal, Entry { home, ..Entry::default() });
        }
        Ok(run)
    }

    fn join(&mut self) -> Result<()> {
        let (network, number) = (&self.settings.network, self.round_trips.len());
        let [down, up] = network.links(number);
        let mut options = PlayerOptions::default();
        options.bandwidth.bytes_per_second =
            self.settings.budget_kbit.map(|it| u64::from(it) * 125);
        let schema = self.rig.server.schema().clone();
        let seat = self.rig.join_with(schema, options, ClientConfig::default(), down)?;
        self.rig.seats[seat].up.set_config(up)?;
        let round_trip = mix::round_trip(network, number) + network.jitter * 2;
        self.round_trips.insert(self.rig.seats[seat].player, round_trip);
        self.roamers.push(Roamer::new(&self.field, &mut self.rng));
        Ok(())
    }

    pub fn replace_a_player(&mut self) -> Result<()> {
        let seat = self.rng.below(self.roamers.len() as u64) as usize;
        self.roamers.remove(seat);
        // Its session may have timed out already.
        _ = self.rig.server.disconnect(self.rig.seats.remove(seat).player, "left");
        self.join()
    }

    /// One tick of the server, and two frames of each client.
    pub fn step(&mut self, is_moving: bool) {
        for (seat, roamer) in self.rig.seats.iter().zip(&mut self.roamers) {
            if is_moving {
                roamer.roam(&self.field, &mut self.rng);
            }
            let eye = Viewpoint::new([roamer.place[0], roamer.place[1], 0.0], VIEW_RADIUS);
            _ = self.rig.server.set_viewpoints(seat.player, &[eye]);
        }
        let start = self.rig.now;
        self.rig.tick();
        self.tap.record(&self.rig.server);
        self.tap.check(&self.rig.server);
        // The ingest below takes players' writes, which no tick may follow.
        self.tap.end(&self.rig.server);
        self.follow_server();
        self.run_clients(is_moving);
        self.rig.now = start + TICK / 2;
        self.run_clients(false);
        self.rig.now = start;
        self.rig.ingest();
    }

    /// The last step's. The server writes nothing itself, and only its time and bytes are measured.
    pub fn sample(&self) -> Sample {
        let stats = self.rig.server.tick_stats();
        Sample {
            server: stats.ingest + stats.seal + stats.select + stats.encode + stats.pack,
            ingest: stats.ingest,
            stats,
            bytes: self.rig.outbox.byte_len(),
            ..Sample::default()
        }
    }

    fn follow_server(&mut self) {
        while let Some(event) = self.rig.server.poll_event() {
            self.writes += usize::from(matches!(event, ServerEvent::Written { .. }));
            if let ServerEvent::Disconnected { reason, .. } = &event {
                let has_left = matches!(reason, DisconnectReason::ClosedByServer(_));
                self.summary.disconnected += usize::from(!has_left);
            }
            let ServerEvent::AuthorityChanged { object, from, to, cause, took, .. } = event else {
                continue;
            };
            let (server, entry) = (&self.rig.server, self.ledger.get_mut(&object));
            let entry = entry.expect("every object is in the ledger");
            let kept = [Animal::STEPS, Animal::MEMORY].map(|node| server.get(object, node));
            (entry.holder, entry.pending) = (to, None);
            entry.is_told = false;
            let has_written = std::mem::take(&mut entry.has_written);
            if !matches!(cause, HandOverCause::Orderly | HandOverCause::Released) {
                // The server's last accepted state wins, and the memory is lost until the next write.
                entry.steps = entry.steps.min(kept[0].unwrap_or(0));
                self.summary.takeovers += 1;
                continue;
            }
            let has_memory = !has_written || kept[1] == Some(entry.steps);
            self.summary.lost_writes += usize::from(kept[0] != Some(entry.steps) || !has_memory);
            if let Some((from, to)) = from.zip(to) {
                let allowed = (self.round_trips[&from].max(self.round_trips[&to]) + TICK) * 2;
                let start = Time::from(self.rig.now.since(Time::ZERO) - took);
                entry.pending = Some((start, allowed));
                self.summary.handovers += 1;
            }
        }
    }

    fn run_clients(&mut self, is_moving: bool) {
        self.rig.deliver();
        for (index, seat) in self.rig.seats.iter_mut().enumerate() {
            while let Some(event) = seat.client.poll_event() {
                let ClientEvent::AuthorityGained { object } = event else { continue };
                let entry = self.ledger.get_mut(&object).expect("every object is in the ledger");
                if entry.holder == Some(seat.player) {
                    entry.is_told = true;
                    if let Some((start, allowed)) = entry.pending.take() {
                        self.times.push(self.rig.now.since(start));
                        self.summary.slow_handovers += usize::from(self.rig.now > start + allowed);
                    }
                }
                self.roamers[index].herd.insert(object);
            }
            self.roamers[index].herd.retain(|&animal| seat.client.has_authority(animal));
            for &animal in self.roamers[index].herd.iter().filter(|_| is_moving) {
                let entry = self.ledger.get_mut(&animal).expect("every object is in the ledger");
                let steps = walk(&mut seat.client, animal, entry.home);
                if let Some(steps) =
                    steps.filter(|_| entry.is_told && entry.holder == Some(seat.player))
                {
                    (entry.steps, entry.has_written) = (steps, true);
                }
            }
        }
        self.rig.transmit();
    }

    /// Compares the replicas with the ledger. It never asks the server.
    fn mismatches(&self) -> usize {
        let truths: Vec<_> = (self.ledger.iter())
            .map(|(&animal, entry)| (animal, entry, grazing(entry.home, entry.steps)))
            .collect();
        let of_seat = |(seat, roamer): (&Seat, &Roamer)| {
            let client = &seat.client;
            let is_wrong = |&&(animal, entry, position): &&(ObjectId, &Entry, [f64; 2])| {
                let away = distance(position, roamer.place);
                let is_right = match client.get(animal, Animal::POSITION) {
                    None => away >= VIEW_RADIUS - 0.01,
                    Some(held) => {
                        (held, client.get(animal, Animal::STEPS)) == (position, Some(entry.steps))
                            && away <= VIEW_RADIUS * LEAVE_FACTOR + 0.01
                    }
                };
                !is_right || client.has_authority(animal) != (entry.holder == Some(seat.player))
            };
            truths.iter().filter(is_wrong).count()
        };
        let is_seated = |player| self.rig.seats.iter().any(|seat| seat.player == player);
        let orphans = self.ledger.values().filter_map(|it| it.holder).filter(|&it| !is_seated(it));
        self.rig.seats.iter().zip(&self.roamers).map(of_seat).sum::<usize>() + orphans.count()
    }

    /// Lets the world stand still, and returns the mismatches that remain.
    pub fn settle(&mut self) -> usize {
        for _ in 0..MAX_WAIT_TICKS / CALM_TICKS {
            let changes = (self.summary.handovers, self.summary.takeovers);
            (0..CALM_TICKS).for_each(|_| self.step(false));
            if changes == (self.summary.handovers, self.summary.takeovers) && self.mismatches() == 0
            {
                return 0;
            }
        }
        self.mismatches()
    }
}

impl Scene for Run<'_> {
    fn server(&self) -> &Server {
        &self.rig.server
    }

    fn now(&self) -> Time {
        self.rig.now
    }

    fn viewers(&self) -> Vec<Viewer<'_>> {
        let viewers = self.rig.seats.iter().zip(&self.roamers).map(|(seat, roamer)| Viewer {
            player: seat.player,
            client: &seat.client,
            eye: Some(roamer.place),
            is_stalled: false,
        });
        viewers.collect()
    }

    fn view_radius(&self) -> Option<f64> {
        Some(VIEW_RADIUS)
    }

    fn visit_objects(&self, visit: &mut dyn FnMut(ObjectId, [f64; 2])) {
        self.ledger.iter().for_each(|(&animal, it)| visit(animal, grazing(it.home, it.steps)));
    }
}
