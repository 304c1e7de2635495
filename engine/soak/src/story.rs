//! The course of a seed: play under faults, heal, and then require convergence and silence.

use std::hash::Hasher;
use std::time::Duration;

use syncgrove::sim::LinkConfig;
use syncgrove::{Bandwidth, ClientEvent, DisconnectReason, PlayerOptions, ServerEvent, Time};

use crate::game::{Game, LEVELS, Outcome, RESOURCES};

/// Longer than a timeout, the slowest update level and the largest backlog together.
const SETTLE_STEPS: usize = 4000;
/// Past the tick at which a player's baselines are rebased.
const LONG_REST_TICKS: u64 = 49_152 - 60;
/// Enough idle sessions that the server splits each phase over its threads.
const CROWD: usize = 1200;

pub type Operation<'a> = fn(&mut Game<'a>) -> Outcome;

impl<'a> Game<'a> {
    /// Each with its usual weight.
    const OPERATIONS: [(Operation<'a>, usize); 26] = [
        (Self::write, 24),
        (Self::write_many, 10),
        (Self::edit_in_sight, 4),
        (Self::play, 20),
        (Self::spawn, 5),
        (Self::finish_spawn, 2),
        (Self::despawn, 3),
        (Self::reparent, 5),
        (Self::call, 8),
        (Self::move_authority, 6),
        (Self::look, 6),
        (Self::travel, 1),
        (Self::rescope, 8),
        (Self::regroup, 6),
        (Self::reprioritize, 2),
        (Self::edit_paths, 1),
        (Self::send_message, 2),
        (Self::load, 4),
        (Self::unload, 1),
        (Self::break_link, 2),
        (Self::reroute, 1),
        (Self::change_budget, 1),
        (|game| if game.dice.one_in(3) { game.join() } else { Ok(()) }, 1),
        (|game| if game.dice.one_in(4) { game.leave() } else { Ok(()) }, 1),
        (Self::flicker, 2),
        (Self::blend, 3),
    ];

    /// Returns the digest of the server's datagrams.
    pub fn run(mut self, is_crowded: bool) -> Result<u64, Box<dyn std::error::Error>> {
        for _ in 0..=self.dice.below(3) {
            self.join()?;
            for _ in 0..if is_crowded { CROWD / self.players.len() } else { 0 } {
                let mut options = PlayerOptions::default();
                (options.world.0, options.bandwidth.datagram_bytes) = (2, 4096);
                self.rig.server.connect(options)?;
            }
        }
        if self.is_restless {
            (0..self.dice.below(6)).try_for_each(|_| self.spawn())?;
            self.play_without_rest()?;
            self.heal()?;
        } else {
            self.play_and_rest(is_crowded)?;
        }
        self.damage_a_replica()?;
        self.rig.mirror.iter().try_for_each(|mirror| mirror.result().map(drop))?;
        Ok(self.digest.finish())
    }

    fn play_and_rest(&mut self, is_crowded: bool) -> Outcome {
        let is_big = self.dice.one_in(40);
        (0..if is_big { 200 } else { self.dice.below(12) }).try_for_each(|_| self.spawn())?;
        self.play_under_faults()?;
        self.heal()?;
        if !is_crowded && !is_big && self.dice.one_in(600) {
            self.situations.count("baselines rebased", true);
            while self.steps < LONG_REST_TICKS {
                self.step()?;
            }
            self.play_under_faults()?;
            self.heal()?;
        } else if self.dice.one_in(16) {
            for _ in 0..80 {
                self.begin_operation();
                self.spawn()?;
            }
            self.heal()?;
            self.starve()?;
            self.heal()?;
        }
        Ok(())
    }

    /// A count of steps, with more of them where a round trip would take up too many.
    fn stretched(&self, steps: usize) -> usize {
        steps * (self.rig.server.config().tick_rate as usize / 60).max(1)
    }

    fn play_under_faults(&mut self) -> Outcome {
        // Leaving some operations out, and stressing others, reaches what an even mix does not.
        let mut deck = Vec::new();
        for (operation, weight) in Self::OPERATIONS {
            deck.extend(std::iter::repeat_n(operation, weight * self.dice.of(&[0, 1, 1, 1, 4])));
        }
        let (first, pace) = (self.rig.server.current_tick().0, self.dice.of(&[3, 6, 12]));
        // The chances that in a step the server moves many objects, and that each player acts.
        let (bustle, zeal) = (self.dice.of(&[0.0, 0.3, 1.0]), self.dice.of(&[0.0, 0.2, 0.8]));
        let steps = 60 + self.dice.below(100);
        for _ in 0..self.stretched(steps) {
            if self.dice.0.chance(bustle) {
                self.write_many()?;
            }
            for _ in 0..self.dice.below(pace) {
                self.begin_operation();
                self.dice.pick(&deck).map_or(Ok(()), |operation| operation(self))?;
            }
            for seat in 0..self.players.len() {
                if self.is_connected(seat) && self.dice.0.chance(zeal) {
                    self.play_as(seat)?;
                }
            }
            self.advance_links()?;
            self.predict()?;
            self.step()?;
        }
        let has_wrapped = first >> 32 != self.rig.server.current_tick().0 >> 32;
        self.situations.count("tick passed a multiple of 2^32", has_wrapped);
        Ok(())
    }

    /// Takes an object from a player and gives it back, within a round trip or so.
    fn flicker(&mut self) -> Outcome {
        let (Some(object), seat) = (self.object(), self.seat()) else { return Ok(()) };
        for visibility in [syncgrove::Visibility::Hidden, syncgrove::Visibility::ByRules] {
            let (object, player) = (self.using(object), self.player_at(seat));
            let result = self.rig.server.set_visibility(player, object, visibility);
            self.conclude(
                syncgrove::sim::Action::SetVisibility(player, object, visibility),
                result,
            )?;
            self.step()?;
        }
        Ok(())
    }

    fn heal(&mut self) -> Outcome {
        self.stop_predicting();
        let archetypes = self.archetypes.clone();
        let paths =
            RESOURCES.into_iter().chain(LEVELS).chain(archetypes.iter().map(|own| &own.1[..]));
        for seat in 0..self.players.len() {
            let link = LinkConfig::default().delay(self.dice.millis(&[0, 30]));
            self.log(format_args!("seat {seat} recovers to {link:?}"));
            (self.rig.seats[seat].is_stalled, self.players[seat].recovers) = (false, None);
            self.rig.seats[seat].set_link(link)?;
            paths.clone().for_each(|path| self.set_resource(seat, path, true));
            let (player, server) = (self.rig.seats[seat].player, &mut self.rig.server);
            if let Some(own) = server.bandwidth(player) {
                let mut ample = Bandwidth::default();
                ample.datagram_bytes = own.datagram_bytes;
                server.set_bandwidth(player, ample)?;
                server.set_path_limits(player, own.datagram_bytes, 1 << 20)?;
            }
        }
        // Waiting out a sleep takes 256 ticks, so it is left to a few seeds.
        if !self.dice.one_in(10) {
            self.living.iter().for_each(|&object| _ = self.rig.server.wake(object));
        }
        let (start, most) = (self.rig.server.current_tick(), self.stretched(SETTLE_STEPS));
        for _ in 0..10 {
            let settled = self.checker.settle(&mut self.rig, most);
            self.take_events(false)?;
            settled?;
            let is_owed = |seat: usize| {
                let player = &self.players[seat];
                self.is_connected(seat)
                    && player.up.first_owed().or(player.down.first_owed()).is_some()
            };
            if !(0..self.players.len()).any(is_owed) {
                self.steps += self.rig.server.current_tick().since(start);
                self.count_totals();
                return self.check_rewinds();
            }
        }
        Err("a reliable message never arrived".into())
    }

    fn count_totals(&mut self) {
        for seat in &self.rig.seats {
            let Some(stats) = self.rig.server.player_stats(seat.player) else { continue };
            self.situations.count("replica converged", true);
            self.situations.count("unit resent", stats.resent_units);
            self.situations.count("message dropped unsent", stats.dropped_messages);
            self.situations.count("datagram refused by a client", seat.client.stats().refused);
        }
    }

    /// The engine's own notes may take a queue past its cap, and end the session at twice that.
    fn check_queues(&self) -> Outcome {
        let (server, cap) = (&self.rig.server, self.rig.server.config().queue_bytes);
        for seat in &self.rig.seats {
            let queued = server.player_stats(seat.player).map_or(0, |stats| stats.queue_bytes);
            if queued > 2 * cap {
                return Err(format!("{queued} bytes are queued for {}", seat.player).into());
            }
        }
        Ok(())
    }

    /// Where the simulation has a time of its own, each frame is up to half a tick late.
    fn delay_frame(&mut self) {
        if self.rig.simulated.is_some() {
            let half = Duration::from_secs_f32(0.5 / self.rig.server.config().tick_rate);
            let before = std::mem::replace(&mut self.lateness, self.dice.0.duration(half));
            self.rig.now = Time::from(self.rig.now.since(Time::from(before))) + self.lateness;
        }
    }

    pub fn step(&mut self) -> Outcome {
        if let Some(mut traffic) = self.traffic.take() {
            traffic.advance(self)?;
            self.traffic = Some(traffic);
        }
        self.delay_frame();
        let stepped = self.checker.step(&mut self.rig);
        self.steps += 1;
        for (player, datagrams) in self.rig.outbox.iter() {
            let most = self.rig.server.bandwidth(player).map(|own| own.datagram_bytes);
            for datagram in datagrams.iter() {
                self.digest.write(datagram);
                if most.is_some_and(|most| datagram.len() > most) {
                    return Err(
                        format!("{player} was sent {} bytes at once", datagram.len()).into()
                    );
                }
            }
        }
        self.check_queues()?;
        self.rig.mirror.iter().try_for_each(|mirror| mirror.result().map(drop))?;
        let stats = self.rig.server.tick_stats();
        if stats.creates + stats.deltas + stats.absolutes > 0 {
            self.situations.count("delta", stats.deltas);
            self.situations.count("absolute update", stats.absolutes);
            self.log(format_args!(
                "the last tick sent {} creates, {} deltas, {} absolutes",
                stats.creates, stats.deltas, stats.absolutes
            ));
        }
        self.living.retain(|&object| self.rig.server.contains(object));
        self.take_events(stepped.is_ok())?;
        Ok(stepped?)
    }

    fn take_events(&mut self, may_answer: bool) -> Outcome {
        for seat in 0..self.players.len() {
            let player = self.rig.seats[seat].player;
            for event in std::mem::take(&mut self.rig.seats[seat].events) {
                self.log(format_args!("  {player} <- {event:?}"));
                self.situations.see_client(&event);
                self.see_in_motion(seat, &event);
                match event {
                    ClientEvent::ResourceNeeded { path } => {
                        self.players[seat].wanted.push(path.to_string())
                    }
                    ClientEvent::Message { bytes, reliable } => {
                        self.players[seat].down.arrive(&bytes, reliable)?
                    }
                    ClientEvent::Call(call) => self
                        .situations
                        .count("call outlived its object", !self.rig.server.contains(call.object)),
                    _ => {}
                }
            }
        }
        for event in std::mem::take(&mut self.rig.events) {
            let seat_of = |player| self.rig.seats.iter().position(|seat| seat.player == player);
            // The silent players of a crowd all time out.
            if matches!(event, ServerEvent::Disconnected { player, .. } if seat_of(player).is_none())
            {
                continue;
            }
            self.log(format_args!("  server <- {event:?}"));
            self.situations.see_server(&event);
            self.begin_operation();
            let seat_of = |player| self.rig.seats.iter().position(|seat| seat.player == player);
            match event {
                ServerEvent::Message { player, bytes, reliable } => {
                    let seat = seat_of(player).ok_or("a message came from nobody")?;
                    self.players[seat].up.arrive(&bytes, reliable)?;
                }
                ServerEvent::Disconnected { player, reason } => {
                    seat_of(player).map_or(Ok(()), |seat| self.judge_ending(seat, &reason))?
                }
                ServerEvent::AuthorityRequested { player, object } if may_answer => {
                    let result = self.rig.server.grant_authority(object, player);
                    self.log(format_args!("grant {object} to {player} -> {result:?}"));
                }
                ServerEvent::Written { object, .. } if may_answer && self.dice.one_in(10) => {
                    self.overrule(object)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A session ends only for a reason that the seed has given it.
    fn judge_ending(&self, seat: usize, reason: &DisconnectReason) -> Outcome {
        let (config, own) = (self.rig.server.config(), &self.rig.seats[seat]);
        let is_fair = match reason {
            DisconnectReason::ClosedByServer(_) | DisconnectReason::ClosedByClient(_) => true,
            DisconnectReason::TimedOut => {
                self.players[seat].has_suffered
                    || own.client.disconnect_reason().is_some_and(|own| own != reason)
                    || own.up.stats().lost + own.down.stats().lost > 0
            }
            DisconnectReason::QueueOverflow => config.queue_bytes < 1 << 16,
            _ => false,
        };
        if is_fair {
            Ok(())
        } else {
            Err(format!("{} was disconnected: {reason}", own.player).into())
        }
    }
}
