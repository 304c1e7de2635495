//! One player's end of the server: its state, and its share of an ingest and of a tick.

mod anchors;
pub(super) mod calls;
mod ingest;
pub(super) mod inputs;
mod pack;
mod predicted;
mod presence;
mod remote;
pub(crate) mod schedule;
mod unreliable_calls;
mod views;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use self::calls::PendingCalls;
use self::inputs::{Inputs, Lag};
use self::pack::Packed;
use self::predicted::Predicted;
use self::presence::{Presence, Sight};
pub(super) use self::remote::Remote;
use self::schedule::{Bandwidth, Pace, Policy, Schedule, Turn};
pub(super) use self::unreliable_calls::UnreliableCalls;
pub(super) use self::worker::{Report, Worker};
use super::batch::Cost;
use super::encode::{Pick, Tuner};
use super::world::{BlockId, World};
use super::{Config, ServerEvent};
use crate::bits::Malformed;
use crate::error::DisconnectReason;
use crate::ids::{PlayerId, Time, ViewId};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::inbox::{Mailbox, Sequence};
use crate::link::{ACK_PAGES, Bucket, Channel, LinkEnd, OutgoingMessage, Quota};
use crate::wire::ControlMessage;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// Only the control channel flows, until the client has echoed the session and has the schema.
    Greeting {
        has_echo: bool,
    },
    /// State flows.
    Open,
    /// An edge serves it.
    Remote(Box<Remote>),
    /// The reason is repeated until then.
    Closing {
        reason: DisconnectReason,
        until: Time,
    },
    Vacant,
}

/// What a parallel pass found in a session, for the server to act on.
pub(super) enum SessionEvent {
    /// It needs no more than to be queued.
    ForGame(ServerEvent),
    Ended(DisconnectReason),
    /// It bears on more than this player.
    Message(Vec<u8>),
    /// On a mirror, those of one packet.
    Inputs(Vec<u8>),
}

/// What every session reads in a parallel phase.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub world: &'a World,
    pub config: &'a Config,
    pub tuner: &'a Tuner,
    pub unreliable_calls: &'a UnreliableCalls,
    pub now: Time,
    /// The time that the tick's state belongs to.
    pub simulated: Time,
}

pub(super) struct Session {
    pub player: PlayerId,
    pub phase: Phase,
    pub mailbox: Arc<Mailbox>,
    /// From the client's newest hello.
    pub nonce: Option<u64>,
    pub link: LinkEnd,
    pub presence: Presence,
    pub schedule: Schedule,
    pub pace: Pace,
    pub calls: PendingCalls,
    /// From the player's first input on.
    pub inputs: Option<Box<Inputs>>,
    predicted: Predicted,
    /// The last tick had state to send, and messages left no room for any.
    was_crowded_out: bool,
    /// Messages that the player had no right to send, or that made no sense.
    pub refused: u64,
    /// The last two codebooks that the player has, and the one on its way with its message.
    codebooks: [u64; 2],
    next_codebook: Option<(u64, u64)>,
    pub call_tokens: Bucket,
    /// The time of the last ingest.
    pub ingested: Option<Time>,
    /// The time of the first.
    pub began: Option<Time>,
    /// When the player was last heard, as of that ingest.
    pub heard: Time,
}

impl Session {
    fn lag(&self) -> Lag {
        let send_interval = self.pace.bandwidth.send_interval;
        let reported = self.remote().and_then(|remote| remote.round_trip);
        Lag { round_trip: reported.unwrap_or(self.link.round_trip.estimate()), send_interval }
    }

    pub fn new(
        (player, session): (PlayerId, u64),
        phase: Phase,
        bandwidth: Bandwidth,
        world: &World,
        config: &Config,
    ) -> Self {
        let (pages, inbox_bytes) = match phase {
            Phase::Remote(_) => (1, size_of::<u64>()),
            _ => (ACK_PAGES, config.inbox_bytes),
        };
        let before = Sequence(config.first_tick.0 - 1);
        let mailbox = Arc::new(Mailbox::new(session, before, pages, inbox_bytes));
        let link = LinkEnd::new(&mailbox.acks, config.queue_bytes, MAX_MESSAGE_BYTES);
        Self {
            player,
            phase,
            mailbox,
            nonce: None,
            link,
            presence: Presence::new(world.tick()),
            schedule: Schedule::default(),
            pace: Pace::new(bandwidth),
            calls: PendingCalls::default(),
            inputs: None,
            predicted: Predicted::default(),
            was_crowded_out: false,
            refused: 0,
            codebooks: [0; 2],
            next_codebook: None,
            call_tokens: Bucket::default(),
            ingested: None,
            began: None,
            heard: Time::ZERO,
        }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Greeting { .. } | Phase::Open | Phase::Remote(_))
    }

    #[inline]
    pub fn is_served_here(&self) -> bool {
        matches!(self.phase, Phase::Greeting { .. } | Phase::Open)
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    /// Queues the first message, which tells the client that it is `player`.
    pub fn welcome(&mut self, player: PlayerId, world: &World, config: &Config) {
        let welcome = ControlMessage::Welcome {
            player,
            tick_rate: config.tick_rate,
            history_ticks: world.store.history_ticks(),
            inbox_bytes: config.inbox_bytes as u32,
        };
        let outgoing = OutgoingMessage::new(welcome.head())
            .with_body(world.store.layout().description.clone());
        self.link.channels.force(Channel::Control, Time::ZERO, outgoing);
    }

    /// Lets go of all that only a live session needs.
    pub fn close(&mut self, phase: Phase) {
        (self.presence, self.schedule, self.calls, self.pace) = Default::default();
        (self.inputs, self.predicted) = Default::default();
        (self.link, self.phase) = (LinkEnd::new(&self.mailbox.acks, 0, 0), phase);
        if self.nonce.is_some() {
            self.mailbox.close();
        }
    }

    /// About what a tick takes for a player who has nothing.
    pub const LEAST_COST: Cost = Cost(2000);

    /// About what the next tick will take, if it is like this one.
    #[inline]
    fn cost(&self, packed: &Packed) -> Cost {
        let [(creates, _), (absolutes, _), (deltas, _)] = packed.records;
        Self::LEAST_COST
            + Cost(4) * self.presence.views.len().min(256)
            + Cost(150) * packed.groups
            + Cost(30) * (creates + absolutes) as usize
            + Cost(1) * deltas as usize
            + Cost(1) * (packed.bytes / 4)
    }

    pub fn has_codebook(&self, number: u64) -> bool {
        self.codebooks.contains(&number)
    }

    #[inline]
    fn tell_codebook(&mut self, Frame { tuner, now, .. }: Frame) {
        let channels = &mut self.link.channels;
        if let Some((number, _)) = self
            .next_codebook
            .take_if(|&mut (_, message)| channels.stream(Channel::Control).has_delivered(message))
        {
            self.codebooks = [number, self.codebooks[0]];
        }
        let edition = tuner.newest();
        if self.next_codebook.is_none() && self.codebooks[0] != edition.number {
            let outgoing = OutgoingMessage::new(
                ControlMessage::Codebook { version: edition.version() }.head(),
            )
            .with_body(edition.bytes.clone());
            self.next_codebook =
                Some((edition.number, channels.force(Channel::Control, now, outgoing)));
        }
    }

    /// Takes the runs of one packet.
    pub fn file_inputs(&mut self, frame: Frame, runs: &[u8]) -> Result<(), Malformed> {
        let lag = self.lag();
        let new = || Box::new(Inputs::new(frame, lag));
        self.inputs.get_or_insert_with(new).take(frame, self.player, runs)
    }

    #[inline]
    fn end_input_tick(&mut self, frame: Frame) {
        if let Some(mut inputs) = self.inputs.take() {
            inputs.end_tick(frame, self.player, self.lag());
            self.inputs = Some(inputs);
        }
    }

    /// Queues this player's part of the calls.
    #[inline]
    pub fn queue_unreliable(&mut self, calls: &UnreliableCalls, now: Time) {
        for call in calls.of(self.player) {
            // An unreliable message that has no room is dropped and counted, and is no error.
            _ = self.link.channels.send(Channel::Unreliable, now, call.outgoing.clone());
            self.calls.note_call(call.object);
        }
    }

    /// Brings the scope and the channels up to date with the sealed tick.
    #[inline]
    fn update(&mut self, frame: Frame, listed: &mut [(ViewId, BlockId)], report: &mut Report) {
        let (Frame { world, config, now, .. }, player) = (frame, self.player);
        let (viewer, is_open) = (&world.viewers[player.slot()], self.is_open());
        self.presence.update(Sight { world, viewer, holds: &self.calls.holds, now }, listed);
        self.schedule.follow_hops(self.presence.hops());
        self.queue_unreliable(frame.unreliable_calls, now);
        let channels = &mut self.link.channels;
        if self.calls.advance(world, &mut self.presence, channels, (now, config.max_lag)) {
            report.end(player, DisconnectReason::TooFarBehind);
        }
        report.released.append(&mut self.calls.released);
        self.tell_codebook(frame);
        self.predicted.make_due(world, &mut self.presence.views);
        self.end_input_tick(frame);
        let Self { presence, link: LinkEnd { channels, .. }, .. } = self;
        if !channels.check_idle() {
            channels.expire(now);
            channels.revoke(presence.has_lost_access, |tag| presence.may_get(world, tag));
            if channels.has_overflowed() {
                report.end(player, DisconnectReason::QueueOverflow);
            } else if channels.oldest().is_some_and(|queued| now > queued + config.max_lag) {
                report.end(player, DisconnectReason::TooFarBehind);
            }
        }
        if is_open {
            presence.divert(world, channels, now);
            if config.checksums_per_tick > 0 {
                presence.audit(world, config.checksums_per_tick, channels, now);
            }
            if presence.finish_sync(world) {
                channels.force(
                    Channel::Control,
                    now,
                    OutgoingMessage::new(ControlMessage::Synced {}.head()),
                );
                report.tell(player, ServerEvent::Synced { player });
            }
        }
    }

    /// Picks what this tick sends. Returns what it may send, and the bits that the picks are
    /// expected to take.
    #[inline]
    fn select(&mut self, frame: Frame, picks: &mut Vec<Pick>) -> (Quota, usize) {
        let (Frame { world, config, now, .. }, is_open) = (frame, self.is_open());
        let ceiling =
            config.max_datagrams_per_tick * (self.pace.datagram_bytes() + config.datagram_overhead);
        let quota = Quota {
            is_opening: !is_open,
            ..self.pace.allow(
                now,
                config.backs_off.then_some(&mut self.link.rate),
                ceiling,
                config.datagram_overhead,
            )
        };
        let half_tick = Duration::from_micros((500_000.0 / config.tick_rate) as u64);
        if !self.presence.views.take_send_now() && !self.pace.is_turn(now, half_tick) {
            return (Quota { total: 0, ..quota }, 0);
        }
        if !is_open {
            return (quota, 0);
        }
        let has_codebook = self.has_codebook(frame.tuner.current.number);
        let history_ticks = if has_codebook { world.store.history_ticks() as u16 } else { 0 };
        let (viewer, policy) = (&world.viewers[self.player.slot()], Self::policy(config));
        let turn = Turn { world, viewer, policy, now, history_ticks };
        (quota, self.schedule.select(&mut self.presence.views, turn, quota.total, picks))
    }

    fn policy(config: &Config) -> Policy {
        Policy { oldest_share: config.oldest_share, max_state_age: config.max_state_age }
    }
}
