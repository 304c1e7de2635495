//! The frame: ingest, then select, encode and pack.

use std::time::Duration;

use super::stats::{Laps, TickStats};
use super::{Outbox, Server, ServerEvent};
use crate::cache::{prefetch, prefetch_ends};
use crate::server::authority::{Outcome, Seats, TickTime};
use crate::server::batch::Cost;
use crate::server::encode::Source;
use crate::server::player::{Frame, Phase, Session};

use crate::ids::{ObjectId, PlayerId, Time};
use crate::link::{Channel, Parcel};
use crate::server::player::schedule::{Picker, share_uplink};
use crate::server::world::World;
use crate::wire::Readiness;

/// Memory that a burst left behind is given back once in this many ticks.
const TRIM_PERIOD: u64 = 8;

impl Server {
    /// Takes what the inboxes hold: ACKs settle packets, and messages, calls and players' writes
    /// become events. Call it before each tick, or more often.
    pub fn ingest(&mut self, now: Time) {
        let mut laps = Laps::start(self.config.stopwatch);
        self.note_time(now);
        let event_room = self.event_room();
        let Self { world, config, tuner, sessions, batches, .. } = self;
        let frame =
            Frame { world, config, tuner, now: self.now, simulated: self.simulated, trims: false };
        laps.time("ingest", || {
            self.workers.enter(sessions.iter().map(Session::cost).sum(), |batch_count| {
                batches.plan(batch_count, sessions.iter().map(Session::cost));
                batches.for_each(
                    (sessions, &mut vec![(); batch_count]),
                    (Session::prefetch, Session::prefetch_flight),
                    |session, ()| session.ingest(frame, event_room),
                );
            });
        });
        self.act_on_findings();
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
        self.simulated = self.simulated.max(simulated);
        let (mut laps, mut stats) = (Laps::start(self.config.stopwatch), TickStats::default());
        (stats.tick, stats.ingest) = (self.world.store.tick, std::mem::take(&mut self.ingest_time));
        stats.seal = laps.time("seal", || self.seal(now));

        let cost = self.tick_cost();
        let Self { world, config, tuner, sessions, batches, runs, encoder, large, .. } = self;
        let trims = world.store.tick.0.is_multiple_of(TRIM_PERIOD);
        let frame = Frame { world, config, tuner, now: self.now, simulated: self.simulated, trims };
        let codes = tuner.current.codebook.by_age(config.history_ticks, self.simulated.as_millis());
        let source = Source { world, codes: &codes };
        self.workers.enter(cost, |batch_count| {
            stats.select = laps.time("select", || {
                let sharing = runs.sharing(world.store.tick);
                batches.plan(batch_count, sessions.iter().map(Session::cost));
                batches.for_each(
                    (sessions, &mut vec![(); batch_count]),
                    (Session::prefetch, |next: &Session| next.prefetch_views(world)),
                    |session, ()| session.select(frame, sharing),
                );
            });
            let (mut shared, mut drafts) = (&[][..], &mut [][..]);
            stats.encode = laps.time("encode", || {
                runs.begin(world, trims);
                outbox.slots.resize_with(sessions.len(), Default::default);
                for (index, slot) in outbox.slots.iter_mut().enumerate() {
                    let ahead = |count| {
                        sessions.get(index + count).map(|next: &Session| &next.schedule.picker)
                    };
                    ahead(6).into_iter().for_each(|picker| prefetch(&picker.shared));
                    ahead(3).into_iter().for_each(|picker| prefetch_ends(&picker.shared));
                    ahead(1).into_iter().for_each(Picker::prefetch_shared);
                    let session = &mut sessions[index];
                    let Picker { picks, shared, .. } = &mut session.schedule.picker;
                    shared.iter().for_each(|&at| runs.add(&mut picks[at as usize], world));
                    if session.presence.has_waiting_transfers() {
                        let channels = &mut session.link.channels;
                        session.presence.start_transfers(world, large, channels, frame.now);
                    }
                    std::mem::swap(&mut session.out, &mut slot.1);
                }
                (shared, drafts) = encoder.encode(source, runs, batch_count, trims);
            });
            stats.pack = laps.time("pack", || {
                batches.plan(batch_count, sessions.iter().map(Session::pack_cost));
                batches.for_each(
                    (sessions, drafts),
                    (Session::prefetch, Session::prefetch_picks),
                    |session, draft| session.pack(frame, (source, shared, draft)),
                )
            });
        });

        drop(codes);

        let finish = laps.time("finish", || self.finish(outbox, &mut stats));
        self.stats = TickStats { seal: stats.seal + finish, ..stats };
        self.stats.publish();
    }

    fn note_time(&mut self, now: Time) {
        if self.last_tick.is_none() && self.now == Time::ZERO {
            self.sessions.iter_mut().for_each(|session| session.link.channels.start_clock(now));
        }
        self.now = self.now.max(now);
    }

    /// The simulation's time, carried on from the last tick by the host's clock.
    pub(super) fn simulated_now(&self) -> Time {
        self.last_tick.map_or(self.now, |last| self.simulated + self.now.since(last))
    }

    /// Ends the game's writing of this tick.
    fn seal(&mut self, now: Time) {
        self.note_time(now);
        let elapsed =
            self.last_tick.replace(self.now).map_or(Duration::ZERO, |last| self.now.since(last));
        let Self { world, sessions, holders, events, .. } = self;
        holders.free_released(world);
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
        world.seal(self.simulated.as_millis());
        self.tuner.promote(world.store.tick, |number| {
            sessions.iter().all(|session| !session.is_open() || session.has_codebook(number))
        });
        if let Some(cap) = self.config.uplink_bytes_per_second {
            self.deal_uplink(cap as f64 * elapsed.as_secs_f64().min(1.0));
        }
    }

    fn deal_uplink(&mut self, bytes: f64) {
        let overhead = self.config.datagram_overhead;
        self.rooms.clear();
        self.rooms.extend(
            self.sessions
                .iter()
                .filter(|session| session.is_live())
                .map(|session| session.pace.uplink_room(overhead)),
        );
        let share = share_uplink(bytes, &mut self.rooms);
        for Session { pace, .. } in self.sessions.iter_mut().filter(|session| session.is_live()) {
            pace.uplink_credit =
                Some(pace.uplink_credit.unwrap_or(0.0) + pace.uplink_room(overhead).min(share));
        }
    }

    /// About what select, encode and pack will take together.
    fn tick_cost(&self) -> Cost {
        let joins = Cost(8000) * self.world.blocks.founded.len();
        self.sessions.iter().map(|session| session.cost() + session.pack_cost()).sum::<Cost>()
            + Cost(60) * self.runs.records as usize
            + joins
    }

    fn finish(&mut self, outbox: &mut Outbox, stats: &mut TickStats) {
        let mut has_findings = false;
        for (session, slot) in self.sessions.iter_mut().zip(&mut outbox.slots) {
            slot.0 = Some(session.player);
            std::mem::swap(&mut session.out, &mut slot.1);
            stats.add(&session.packed, &slot.1);
            stats.records_encoded += session.schedule.picker.unshared_lanes as u64;
            session.calls.released.drain(..).for_each(|slot| self.holders.release(slot));
            has_findings |= !session.findings.is_empty();
            if matches!(session.phase, Phase::Closing { until, .. } if self.now >= until) {
                session.phase = Phase::Vacant;
                session.mailbox.close();
                self.vacant
                    .extend((session.player.generation() < u32::MAX).then_some(session.player));
            }
        }
        stats.records_encoded += self.runs.records;
        let pick_by = |dice: u64| {
            let (before, from) = self.sessions.split_at(dice as u32 as usize % self.sessions.len());
            let mut lists = from.iter().chain(before).map(|session| &session.schedule.picker.picks);
            lists
                .find(|picks| !picks.is_empty())
                .map(|picks| picks[(dice >> 32) as usize % picks.len()])
        };
        self.tuner.observe(&self.world, pick_by, stats.records_encoded, self.simulated.as_millis());
        self.large.sweep();
        self.world.end_tick();
        if has_findings {
            self.act_on_findings();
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

    fn send(&mut self, player: PlayerId, parcel: Parcel) {
        self.0[player.slot() as usize].link.channels.force(Channel::Calls, self.1, parcel);
    }
}
