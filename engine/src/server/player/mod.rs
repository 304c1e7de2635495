//! One player's end of the server: its state, and its share of select.

mod baselines;
pub(super) mod calls;
mod ingest;
pub(super) mod pack;
mod presence;
pub(crate) mod schedule;
mod views;

use std::sync::Arc;
use std::time::Duration;

use self::pack::Packed;
use super::Config;
use crate::cache::{prefetch, prefetch_all, prefetch_around};
use crate::error::DisconnectReason;
use crate::ids::{PlayerId, Time};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::inbox::{Mailbox, Sequence};
use crate::link::{ACK_PAGES, Bucket, Channel, Datagrams, Link, Parcel, Quota};
use crate::server::batch::Cost;
use crate::server::encode::{Sharing, Tuner};
use crate::server::player::calls::PendingCalls;
use crate::server::player::presence::{Presence, Sight};
use crate::server::player::schedule::{Bandwidth, Pace, Policy, Schedule, Turn};
use crate::server::world::World;
use crate::wire::Note;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Only the control channel flows, until the client has echoed the session and has the schema.
    Greeting {
        has_echo: bool,
    },
    /// State flows.
    Open,
    /// The reason is repeated until then.
    Closing {
        reason: DisconnectReason,
        until: Time,
    },
    Vacant,
}

/// What the parallel phases found, for the server to act on.
pub(super) enum Finding {
    Connected,
    Synced,
    Ended(DisconnectReason),
    Note { bytes: Vec<u8>, is_reliable: bool },
}

/// What every session reads in a parallel phase.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub world: &'a World,
    pub config: &'a Config,
    pub tuner: &'a Tuner,
    pub now: Time,
    /// The time that the tick's state belongs to.
    pub simulated: Time,
    /// Memory that a burst left behind is given back in this tick.
    pub trims: bool,
}

pub(super) struct Session {
    pub player: PlayerId,
    pub phase: Phase,
    pub mailbox: Arc<Mailbox>,
    /// From the client's newest hello.
    pub nonce: Option<u64>,
    pub link: Link,
    pub presence: Presence,
    pub schedule: Schedule,
    pub pace: Pace,
    pub calls: PendingCalls,
    pub findings: Vec<Finding>,
    /// What this tick may send.
    pub quota: Quota,
    /// Borrowed from the outbox while the tick runs.
    pub out: Datagrams,
    pub packed: Packed,
    /// Notes that the player had no right to send, or that made no sense.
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
    pub datagram: Vec<u8>,
}

impl Session {
    pub fn new(
        player: PlayerId,
        session: u64,
        bandwidth: Bandwidth,
        world: &World,
        config: &Config,
    ) -> Self {
        let mailbox = Arc::new(Mailbox::new(
            session,
            Sequence(config.first_tick.0 - 1),
            ACK_PAGES,
            config.inbox_bytes,
        ));
        let mut link = Link::new(&mailbox.acks, config.queue_bytes, MAX_MESSAGE_BYTES);
        let welcome = Note::Welcome {
            player,
            tick_rate: config.tick_rate,
            history_ticks: config.history_ticks,
            inbox_bytes: config.inbox_bytes as u32,
        };
        link.channels.force(
            Channel::Control,
            Time::ZERO,
            Parcel::new(welcome.head()).with_body(world.store.layout().description.clone()),
        );
        Self {
            player,
            phase: Phase::Greeting { has_echo: false },
            mailbox,
            nonce: None,
            link,
            presence: Presence::new(world.store.tick),
            schedule: Schedule::default(),
            pace: Pace::new(bandwidth),
            calls: PendingCalls::default(),
            findings: Vec::new(),
            quota: Quota::UNLIMITED,
            out: Datagrams::default(),
            packed: Packed::default(),
            refused: 0,
            codebooks: [0; 2],
            next_codebook: None,
            call_tokens: Bucket::default(),
            ingested: None,
            began: None,
            heard: Time::ZERO,
            datagram: Vec::with_capacity(256),
        }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Greeting { .. } | Phase::Open)
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    /// Lets go of all that only a live session needs.
    pub fn close(&mut self, phase: Phase) {
        (self.presence, self.schedule, self.calls, self.pace, self.packed) = Default::default();
        (self.link, self.phase) = (Link::new(&self.mailbox.acks, 0, 0), phase);
        if self.nonce.is_some() {
            self.mailbox.close();
        }
    }

    /// About what this player's part of an ingest takes, and of a select too.
    #[inline]
    pub fn cost(&self) -> Cost {
        Cost(1500)
            + Cost(4) * self.presence.views.heads.len().min(256)
            + Cost(50) * self.packed.groups
    }

    /// About what packing the picks will take.
    #[inline]
    pub fn pack_cost(&self) -> Cost {
        let picker = &self.schedule.picker;
        Cost(1000)
            + Cost(30) * picker.picks.len()
            + Cost(80) * picker.unshared_lanes
            + Cost(1) * (picker.bits / 16)
    }

    /// Asks for the session itself, before the memory that it points to can be asked for.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_around::<Self>(&self.refused, std::mem::offset_of!(Self, refused));
    }

    /// Asks for the memory that a select reads first.
    #[inline]
    pub fn prefetch_views(&self, world: &World) {
        prefetch(&world.viewers[self.player.slot() as usize].viewpoints);
        self.presence.views.prefetch();
    }

    /// Asks for the memory that packing reads and writes.
    #[inline]
    pub fn prefetch_picks(&self) {
        prefetch_all(&self.schedule.picker.picks);
        self.link.prefetch_newest();
        prefetch(&self.mailbox.acks);
        prefetch_all(self.out.out.bytes());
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
            let parcel = Parcel::new(Note::Codebook { version: edition.version() }.head())
                .with_body(edition.bytes.clone());
            self.next_codebook =
                Some((edition.number, channels.force(Channel::Control, now, parcel)));
        }
    }

    /// Works out the scope, and picks what this tick sends.
    #[inline]
    pub fn select(&mut self, frame: Frame, sharing: Sharing) {
        let Frame { world, config, now, .. } = frame;
        self.schedule.picker.clear();
        if !self.is_live() {
            return;
        }
        let (viewer, is_open) = (&world.viewers[self.player.slot() as usize], self.is_open());
        self.presence.update(Sight { world, viewer, holds: &self.calls.holds, now });
        self.schedule.follow_hops(&self.presence.views);
        let channels = &mut self.link.channels;
        if self.calls.advance(world, &mut self.presence, channels, (now, config.max_lag)) {
            self.findings.push(Finding::Ended(DisconnectReason::TooFarBehind));
        }
        self.tell_codebook(frame);
        let Self { presence, link: Link { channels, .. }, .. } = self;
        if !channels.check_idle() {
            channels.expire(now);
            channels.revoke(presence.has_lost_access, |tag| presence.may_get(world, viewer, tag));
            if channels.has_overflowed() {
                self.findings.push(Finding::Ended(DisconnectReason::QueueOverflow));
            } else if channels.oldest().is_some_and(|queued| now > queued + config.max_lag) {
                self.findings.push(Finding::Ended(DisconnectReason::TooFarBehind));
            }
        }
        if is_open {
            presence.divert(world, channels, now);
            if config.checksums_per_tick > 0 {
                presence.audit(world, config.checksums_per_tick, channels, now);
            }
            if presence.finish_sync(world) {
                channels.force(Channel::Control, now, Parcel::new(Note::Synced {}.head()));
                self.findings.push(Finding::Synced);
            }
        }
        let ceiling =
            config.max_datagrams_per_tick * (self.pace.datagram_bytes() + config.datagram_overhead);
        self.quota = Quota {
            is_opening: !is_open,
            ..self.pace.allow(
                now,
                config.backs_off.then_some(&mut self.link.rate),
                ceiling,
                config.datagram_overhead,
            )
        };
        let half_tick = Duration::from_micros((500_000.0 / config.tick_rate) as u64);
        if !std::mem::take(&mut self.presence.views.is_alarmed)
            && !self.pace.is_turn(now, half_tick)
        {
            self.quota.total = 0;
        } else if is_open {
            let history_ticks = if self.has_codebook(frame.tuner.current.number) {
                config.history_ticks.into()
            } else {
                0
            };
            let policy = Self::policy(config);
            let turn = Turn { world, viewer, policy, now, history_ticks, sharing };
            self.schedule.select(&mut self.presence.views, turn, self.quota.total);
        }
    }

    pub fn policy(config: &Config) -> Policy {
        Policy { oldest_share: config.oldest_share, max_state_age: config.max_state_age }
    }
}
