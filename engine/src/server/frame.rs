//! The frame: an ingest by player, then a pass by shard and a pass by player.

use std::time::Duration;

use super::authority::{Outcome, Seats, TickTime};
use super::batch::{Cost, Outputs, Team};
use super::encode::Source;
use super::player::schedule::share_uplink;
use super::player::{Frame, Report, Session, Worker};
use super::stats::{Laps, TickStats};
use super::world::store::Staging;
use super::world::{Sealing, World};
use super::{Outbox, Server, ServerEvent};
use crate::ids::{ObjectId, PlayerId, Time};
use crate::link::{Channel, OutgoingMessage};
use crate::wire::Readiness;

/// Memory that a burst left behind is given back once in this many ticks.
const TRIM_PERIOD: u64 = 8;
/// The same for writers' buffers, which some games use only now and then.
const STAGING_TRIM_PERIOD: usize = 128;
/// A player's ingest takes about this part of what its tick does.
const INGEST_SHARE: u64 = 4;
/// What a new block costs all the players together, at a guess.
const FOUNDED_COST: Cost = Cost(8000);

impl Server {
    /// Takes what the inboxes hold: ACKs settle packets, and messages, calls and players' writes
    /// become events. Call it before each tick, or more often.
    pub fn ingest(&mut self, now: Time) {
        let mut laps = Laps::start(self.config.stopwatch);
        self.note_time(now);
        self.relayed_inputs.clear();
        self.check_edges();
        let cost = Cost(self.players_cost().0 / INGEST_SHARE);
        laps.time("ingest", || {
            self.pool.clone().enter(cost, |team| self.ingest_players(team, cost))
        });
        self.act_on_reports();
        self.ingest_time += laps.total();
    }

    /// Sends everything written since the last tick: fills `outbox` with each player's datagrams.
    pub fn tick(&mut self, now: Time, outbox: &mut Outbox) {
        self.note_time(now);
        self.tick_at(now, self.simulated_now(), outbox);
    }

    /// Like [`Self::tick`], for a game whose steps are even although its frames are not.
    ///
    /// `simulated` is the time that the written state belongs to. It stamps the samples of `smooth`
    /// nodes, and the clients' `server_time` follows it. It can have any origin, should keep pace
    /// with `now` in the long run, and is held if it goes back. Links and timeouts run on `now`.
    pub fn tick_at(&mut self, now: Time, simulated: Time, outbox: &mut Outbox) {
        self.run_tick(now, simulated, Some(outbox));
    }

    /// A tick that sends nothing, for a mirror that is catching up.
    #[cfg(feature = "schema-file")]
    pub(crate) fn skip_tick(&mut self, simulated: Time) {
        self.run_tick(self.now, simulated, None);
    }

    fn run_tick(&mut self, now: Time, simulated: Time, outbox: Option<&mut Outbox>) {
        self.simulated = self.simulated.max(simulated);
        self.drop_unused_feed();
        let (mut laps, mut stats) = (Laps::start(self.config.stopwatch), TickStats::default());
        (stats.tick, stats.ingest) = (self.world.tick(), std::mem::take(&mut self.ingest_time));
        let mut cost = self.players_cost() + self.feed.as_ref().map_or(Cost(0), |feed| feed.cost());
        stats.seal = laps.time("seal", || cost = cost + self.begin_tick(now));
        self.pool.clone().enter(cost, |team| {
            stats.encode = laps.time("encode", || {
                self.seal_shards(team);
                if let Some(feed) = &mut self.feed {
                    feed.encode(&mut self.world, team, (self.now, self.simulated));
                }
            });
            stats.pack = laps.time("pack", || self.serve_players(team, outbox));
        });
        let finish = laps.time("finish", || self.end_tick(&mut stats));
        self.stats = TickStats { seal: stats.seal + finish, ..stats };
        self.stats.publish();
    }

    pub(super) fn note_time(&mut self, now: Time) {
        if self.last_tick.is_none() && self.now == Time::ZERO {
            self.sessions.iter_mut().for_each(|session| session.link.channels.start_clock(now));
        }
        self.now = self.now.max(now);
    }

    /// The simulation's time, carried on from the last tick by the host's clock.
    pub(super) fn simulated_now(&self) -> Time {
        self.last_tick.map_or(self.now, |last| self.simulated + self.now.since(last))
    }

    fn players_cost(&self) -> Cost {
        self.costs.iter().copied().sum()
    }

    fn ingest_players(&mut self, team: Team, cost: Cost) {
        let event_room = self.event_room();
        let Self { world, config, tuner, unreliable_calls, now, simulated, batches, .. } = self;
        let frame =
            Frame { world, config, tuner, unreliable_calls, now: *now, simulated: *simulated };
        batches.plan(team.batch_count(cost), self.costs.iter().copied());
        let items = (&mut self.sessions[..], Outputs::new(&mut self.reports, batches));
        team.for_each(batches, items, |(sessions, report)| {
            Session::ingest_all(sessions, frame, event_room, report)
        });
    }

    /// The serial start of a tick. Returns about what the pass by shard will take.
    fn begin_tick(&mut self, now: Time) -> Cost {
        self.note_time(now);
        let elapsed =
            self.last_tick.replace(self.now).map_or(Duration::ZERO, |last| self.now.since(last));
        self.holders.free_released(&mut self.world);
        self.advance_hand_overs();
        self.tuner.promote(self.world.tick(), |number| {
            self.sessions.iter().all(|session| !session.is_open() || session.has_codebook(number))
        });
        if let Some(cap) = self.config.uplink_bytes_per_second {
            self.deal_uplink(cap as f64 * elapsed.as_secs_f64().min(1.0));
        }
        self.sealer.begin(&mut self.world)
    }

    fn seal_shards(&mut self, team: Team) {
        let (codebook, millis) = (&self.tuner.current.codebook, self.simulated.as_millis());
        self.sealer.finish(
            &mut self.world,
            Sealing {
                team,
                simd: self.simd,
                codebook,
                millis,
                ignores_cost: self.config.batches_by_count,
            },
        );
    }

    fn serve_players(&mut self, team: Team, outbox: Option<&mut Outbox>) {
        let (is_muted, mut unsent) = (outbox.is_none(), Outbox::default());
        let outbox = outbox.unwrap_or(&mut unsent);
        let cost = self.players_cost() + FOUNDED_COST * self.world.shards().founded_count();
        let Self {
            world, config, tuner, unreliable_calls, now, simulated, batches, workers, ..
        } = self;
        let frame =
            Frame { world, config, tuner, unreliable_calls, now: *now, simulated: *simulated };
        let source = Source::new(world, self.simd, &tuner.current.codebook, simulated.as_millis());
        let sampler = tuner.sampler(world.tick(), self.served_players.max(self.player_count / 8));
        let trims = world.tick().0.is_multiple_of(TRIM_PERIOD);
        match config.batches_by_count {
            false => batches.plan(team.batch_count(cost), self.costs.iter().copied()),
            true => batches.plan_evenly(team.batch_count(cost), self.costs.len()),
        }
        outbox.slots.resize_with(self.sessions.len(), Default::default);
        workers.resize_with(workers.len().max(team.threads()), Default::default);
        let players = (&mut self.sessions[..], (&mut outbox.slots[..], &mut self.costs[..]));
        let rewinds = world.store.layout().has_rewinds.then_some(&mut self.rewinds);
        let items = (players, (Outputs::new(&mut self.reports, batches), rewinds));
        team.run(batches, items, workers, |worker, batches| {
            let mut shift = Worker::begin(worker, (frame, source, sampler), (trims, is_muted));
            for ((sessions, (slots, costs)), (report, rewinds)) in batches {
                if let Some(rewinds) = rewinds {
                    rewinds.record(frame.world, frame.simulated, frame.config.max_rewind);
                }
                shift.serve(sessions, (slots, costs), report);
            }
        });
        if trims {
            workers.iter_mut().for_each(|worker| worker.large.sweep());
        }
    }

    /// The serial end of a tick.
    fn end_tick(&mut self, stats: &mut TickStats) {
        let (world, millis) = (&self.world, self.simulated.as_millis());
        let mut tally = TickStats {
            records_encoded: world.shards().record_count() as u64,
            ..TickStats::default()
        };
        self.served_players = 0;
        for Report { stats, served_players, samples, .. } in
            &mut self.reports[..self.batches.count()]
        {
            tally.add(&std::mem::take(stats));
            self.served_players += std::mem::take(served_players);
            self.tuner.observe(world, (self.simd, millis), samples);
            samples.clear();
        }
        stats.take_tally(&tally);
        self.tuner.end_tick(world.store.layout(), world.tick(), tally.records_sent());
        let turn = (world.tick().0 % STAGING_TRIM_PERIOD as u64) as usize;
        self.stagings.iter_mut().skip(turn).step_by(STAGING_TRIM_PERIOD).for_each(Staging::trim);
        self.world.end_tick();
        self.unreliable_calls.clear();
        self.act_on_reports();
    }

    fn advance_hand_overs(&mut self) {
        let Self { world, sessions, events, .. } = self;
        self.grants.advance(
            world,
            &mut SeatsOf(sessions, self.now),
            self.config.authority,
            TickTime { now: self.now, simulated: self.simulated, tick_rate: self.config.tick_rate },
            |object, outcome| {
                events.push_back(match outcome {
                    Outcome::Changed { from, to, cause, took } => {
                        ServerEvent::AuthorityChanged { object, from, to, cause, took }
                    }
                    Outcome::Lapsed { player, cause } => {
                        ServerEvent::GrantLapsed { object, player, cause }
                    }
                })
            },
        );
    }

    fn deal_uplink(&mut self, bytes: f64) {
        let overhead = self.config.datagram_overhead;
        self.rooms.clear();
        self.rooms.extend(
            self.sessions
                .iter()
                .filter(|session| session.is_served_here())
                .map(|session| session.pace.uplink_room(overhead)),
        );
        let share = share_uplink(bytes, &mut self.rooms);
        for Session { pace, .. } in
            self.sessions.iter_mut().filter(|session| session.is_served_here())
        {
            pace.uplink_credit =
                Some(pace.uplink_credit.unwrap_or(0.0) + pace.uplink_room(overhead).min(share));
        }
    }
}

struct SeatsOf<'a>(&'a mut [Session], Time);

impl SeatsOf<'_> {
    fn get(&self, player: PlayerId) -> Option<&Session> {
        self.0
            .get(player.slot() as usize)
            .filter(|session| session.player == player && session.is_live())
    }
}

impl Seats for SeatsOf<'_> {
    fn heard(&self, player: PlayerId) -> Option<Time> {
        self.get(player).map(|session| session.heard)
    }

    fn has_in_scope(&self, world: &World, player: PlayerId, object: ObjectId) -> bool {
        self.get(player).is_some_and(|session| session.presence.locate(world, object).is_some())
    }

    fn has_ready(&self, world: &World, player: PlayerId, object: ObjectId) -> bool {
        self.has_in_scope(world, player, object)
            && self.get(player).is_some_and(|session| {
                session.presence.readiness(world, object.slot()) == Some(Readiness::Ready)
            })
    }

    fn send(&mut self, player: PlayerId, outgoing: OutgoingMessage) {
        if self.get(player).is_some() {
            self.0[player.slot() as usize].link.channels.force(Channel::Calls, self.1, outgoing);
        }
    }
}
