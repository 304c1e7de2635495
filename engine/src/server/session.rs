//! One player's end of the server: its handshake, and its share of ingest and select.

use std::sync::Arc;
use std::time::Duration;

use super::Config;
use super::pack::Packed;
use crate::batch::Cost;
use crate::bits::BitReader;
use crate::cache::{prefetch, prefetch_all};
use crate::calls::PendingCalls;
use crate::encode::Tuner;
use crate::error::{DisconnectReason, ReceiveError};
use crate::ids::{PlayerId, Time};
use crate::inbox::{AckFrame, DatagramKind, Mailbox, Sequence, read_upstream_header};
use crate::interest::World;
use crate::limits::{MAX_MESSAGE_BYTES, WIRE_VERSION};
use crate::link::{ACK_PAGES, Channel, Datagrams, Item, Link, Parcel, Quota};
use crate::presence::{Presence, Sight};
use crate::schedule::{Bandwidth, Bucket, Pace, Policy, Schedule, Turn};
use crate::wire::{Close, Hello, Note};

/// The notes taken from one channel of one player in one ingest.
const MAX_NOTES_PER_INGEST: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Only the control channel flows, until the client has echoed the session and has the schema.
    Greeting {
        has_echo: bool,
    },
    /// State flows.
    Open {
        is_synced: bool,
    },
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
    call_tokens: Bucket,
    /// The time of the last ingest.
    ingested: Option<Time>,
    /// The time of the first.
    began: Option<Time>,
    /// When the player was last heard, as of that ingest.
    pub heard: Time,
    datagram: Vec<u8>,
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
        matches!(self.phase, Phase::Greeting { .. } | Phase::Open { .. })
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open { .. })
    }

    /// Lets go of all that only a live session needs.
    pub fn close(&mut self, phase: Phase) {
        (self.presence, self.schedule, self.calls, self.pace, self.packed) = Default::default();
        (self.link, self.phase) = (Link::new(&self.mailbox.acks, 0, 0), phase);
        if self.nonce.is_some() {
            self.mailbox.close();
        }
    }

    /// What this player's part of a frame took lately.
    #[inline]
    pub fn cost(&self) -> Cost {
        Cost(300)
            + Cost(2) * self.presence.views.heads.len().min(256)
            + Cost(60) * self.packed.groups
            + Cost(1) * (self.packed.bytes / 8)
    }

    /// Asks for the memory that an ingest reads.
    #[inline]
    pub fn prefetch_flight(&self) {
        prefetch(&self.mailbox.acks);
        prefetch(&self.mailbox.payloads);
        self.link.prefetch_oldest();
        self.presence.views.prefetch();
    }

    /// Asks for the memory that packing reads and writes.
    #[inline]
    pub fn prefetch_picks(&self) {
        prefetch_all(&self.schedule.picker.picks);
        prefetch_all(self.out.out.bytes());
    }

    /// Drains the inbox and settles packets. `event_room` is this player's share of the event queue.
    #[inline]
    pub fn ingest(&mut self, frame: Frame, event_room: usize) {
        let last = self.ingested.replace(frame.now);
        self.heard = self.mailbox.heard().max(last.map_or(frame.now, |_| self.heard));
        let elapsed = last.map_or(Duration::from_secs(1), |last| frame.now.since(last));
        let rate = frame.config.calls_per_second;
        let mut calls = self.call_tokens.fill(rate.into(), elapsed, rate as usize);
        let mut room = [event_room.min(MAX_NOTES_PER_INGEST); 4];
        let (end, mut datagram) = (self.mailbox.payloads.end(), std::mem::take(&mut self.datagram));
        let mut has_input = !self.link.incoming.is_empty();
        while let Some(arrived) = self.mailbox.payloads.pop(end, &mut datagram) {
            self.refused += u64::from(self.take_datagram(arrived, &datagram).is_err());
            has_input = true;
        }
        self.datagram = datagram;
        if !self.is_live() {
            return;
        }
        let Self { link, presence, .. } = self;
        // On a short budget, lanes are acknowledged one by one and not as cohorts.
        for item in link.oldest_items().take_while(|_| self.schedule.has_backlog()) {
            if let Item::Lanes { view, .. } = *item {
                presence.views.prefetch_baselines(view);
            }
        }
        let sample =
            link.settle(&self.mailbox.acks, frame.now, |item, tick, is_acknowledged| match item {
                Item::Lanes { view, lanes } => {
                    presence.settle_lanes(frame.world, view, lanes, tick, is_acknowledged)
                }
                Item::Remove { slot } => presence.removes.settle(slot, tick, is_acknowledged),
                Item::Fragment { .. } => {}
            });
        self.pace.observe(frame.now, &self.link, sample);
        if self.phase == (Phase::Greeting { has_echo: true })
            && self.link.channels.stream(Channel::Control).has_delivered(0)
        {
            self.phase = Phase::Open { is_synced: false };
            self.presence.begin_first_sync();
            self.findings.insert(0, Finding::Connected);
        }
        if has_input && self.is_open() {
            self.take_notes(&mut calls, &mut room);
        }
        if frame.now > self.heard + frame.config.timeout {
            self.findings.push(Finding::Ended(DisconnectReason::TimedOut));
        } else if !self.is_open()
            && frame.now
                > *self.began.get_or_insert(frame.now)
                    + frame.config.timeout.max(frame.config.max_lag)
        {
            self.findings.push(Finding::Ended(DisconnectReason::TooFarBehind));
        }
    }

    fn take_datagram(&mut self, arrived: Time, datagram: &[u8]) -> Result<(), ReceiveError> {
        let input = &mut BitReader::new(datagram);
        match DatagramKind::read(input) {
            DatagramKind::Hello => self.take_hello(Hello::read(input)?),
            _ if !self.is_live() => {}
            DatagramKind::Close => self.findings.push(Finding::Ended(Close::read(input)?.reason)),
            DatagramKind::Data | DatagramKind::LongData => {
                let _: (Option<AckFrame>, bool) =
                    read_upstream_header(input, self.mailbox.session())?;
                let (sequence, received) = (Sequence(input.take_var()), &mut self.link.received);
                if received.has_forgotten(sequence) || sequence.0 >> 62 != 0 {
                    return Err(ReceiveError::Late);
                }
                if !received.contains(sequence) {
                    self.link.incoming.accept(input)?;
                }
                received.insert(sequence, arrived);
            }
        }
        Ok(())
    }

    fn take_hello(&mut self, hello: Hello) {
        let is_echo = hello.echo == Some(self.mailbox.session());
        match self.phase {
            Phase::Greeting { has_echo: false } if is_echo || hello.echo.is_none() => {
                (self.nonce, self.phase) =
                    (Some(hello.nonce), Phase::Greeting { has_echo: is_echo });
                if hello.version != WIRE_VERSION {
                    self.findings.push(Finding::Ended(DisconnectReason::WireVersion {
                        server: WIRE_VERSION,
                        client: hello.version,
                    }));
                }
            }
            // A player who is turned away before its first hello still learns why.
            Phase::Closing { .. } => _ = self.nonce.get_or_insert(hello.nonce),
            _ => {}
        }
    }

    /// Reliable notes past the limits stay where they are; unreliable ones are dropped.
    fn take_notes(&mut self, calls: &mut usize, room: &mut [usize; 4]) {
        // No player has a use for these.
        for channel in [Channel::ShortTransfers, Channel::LongTransfers] {
            self.refused += std::iter::from_fn(|| self.link.incoming.pop(channel)).count() as u64;
        }
        for (channel, room) in
            [Channel::Control, Channel::Unreliable, Channel::Calls, Channel::Messages]
                .into_iter()
                .zip(room)
        {
            let is_reliable = channel != Channel::Unreliable;
            // Unreliable calls leave a token for a reliable one, or a flood would starve it.
            let reserved =
                usize::from(!is_reliable && self.link.incoming.peek(Channel::Calls).is_some());
            while let Some(bytes) = self.link.incoming.peek(channel) {
                let is_call =
                    matches!(Note::read(bytes), Ok((Note::Call { .. } | Note::Request { .. }, _)));
                let is_allowed = *room > 0 && !(is_call && *calls <= reserved);
                if is_reliable && !is_allowed {
                    break;
                }
                let bytes = self.link.incoming.pop(channel).filter(|_| is_allowed);
                self.refused += u64::from(!is_allowed);
                self.findings.extend(bytes.map(|bytes| Finding::Note { bytes, is_reliable }));
                if is_allowed {
                    (*room, *calls) = (*room - 1, *calls - usize::from(is_call));
                    self.call_tokens.spend(is_call.into());
                }
            }
        }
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
    pub fn select(&mut self, frame: Frame) {
        let Frame { world, config, now, .. } = frame;
        if !self.is_live() {
            return;
        }
        let (viewer, is_open) = (&world.viewers[self.player.slot() as usize], self.is_open());
        self.presence.update(Sight { world, viewer, holds: &self.calls.holds });
        self.schedule.follow_hops(&self.presence.views);
        self.calls.advance(world, &mut self.presence, &mut self.link.channels, now);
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
            if self.phase == (Phase::Open { is_synced: false }) && presence.has_first_sync(world) {
                self.phase = Phase::Open { is_synced: true };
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
                &self.link,
                ceiling,
                (config.datagram_overhead, config.backs_off),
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
            let turn = Turn { world, viewer, policy: Self::policy(config), now, history_ticks };
            self.schedule.select(&mut self.presence.views, turn, self.quota.total);
        }
    }

    pub fn policy(config: &Config) -> Policy {
        Policy { oldest_share: config.oldest_share, max_state_age: config.max_state_age }
    }
}
