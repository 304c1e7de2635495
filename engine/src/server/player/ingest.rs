//! One player's share of an ingest: its hellos, ACKs and notes.

use std::time::Duration;

use crate::bits::BitReader;
use crate::cache::prefetch;
use crate::error::{DisconnectReason, ReceiveError};
use crate::ids::Time;
use crate::limits::WIRE_VERSION;
use crate::link::inbox::{AckFrame, DatagramKind, Sequence, read_upstream_header};
use crate::link::{Channel, Item};
use crate::server::player::{Finding, Frame, Phase, Session};
use crate::wire::{Close, Hello, Note};

/// The notes taken from one channel of one player in one ingest.
const MAX_NOTES_PER_INGEST: usize = 2048;

impl Session {
    /// Asks for the memory that an ingest reads.
    #[inline]
    pub fn prefetch_flight(&self) {
        prefetch(&self.mailbox.acks);
        prefetch(&self.mailbox.payloads);
        self.link.prefetch_oldest();
        self.presence.views.prefetch();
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
        for item in link.oldest_items() {
            if let Item::Lanes { view, lanes } = *item {
                prefetch(&presence.views.heads[view as usize]);
                presence.views.prefetch_strays(view, lanes);
            }
        }
        link.settle(&self.mailbox.acks, frame.now, |item, tick, is_acknowledged| match item {
            Item::Lanes { view, lanes } => {
                presence.settle_lanes(frame.world, view, lanes, tick, is_acknowledged)
            }
            Item::Remove { slot } => presence.removes.settle(slot, tick, is_acknowledged),
            Item::Fragment { .. } => {}
        });
        if self.phase == (Phase::Greeting { has_echo: true })
            && self.link.channels.stream(Channel::Control).has_delivered(0)
        {
            self.phase = Phase::Open;
            self.presence.request_sync();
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
            DatagramKind::Close => {
                self.findings.push(Finding::Ended(Close::read(input)?.reason_of_client()))
            }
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
        let mut quiet_room = MAX_NOTES_PER_INGEST;
        for (channel, event_room) in
            [Channel::Control, Channel::Unreliable, Channel::Calls, Channel::Messages]
                .into_iter()
                .zip(room)
        {
            let is_reliable = channel != Channel::Unreliable;
            // Unreliable calls leave a token for a reliable one, or a flood would starve it.
            let reserved =
                usize::from(!is_reliable && self.link.incoming.peek(Channel::Calls).is_some());
            while let Some(bytes) = self.link.incoming.peek(channel) {
                let note = Note::read(bytes).map(|(note, _)| note);
                let is_call = matches!(note, Ok(Note::Call { .. } | Note::Request { .. }));
                // These raise no event, and waits end on them.
                let room = match note {
                    Ok(Note::Status { .. } | Note::Recheck { .. }) => &mut quiet_room,
                    _ => &mut *event_room,
                };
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
}
