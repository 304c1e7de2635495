//! One player's share of an ingest: its hellos, ACKs and messages.

use std::time::Duration;

use super::{Frame, Phase, Report, Session, SessionEvent};
use crate::bits::{BitReader, Malformed};
use crate::cache::{Lookahead, prefetch};
use crate::error::{DisconnectReason, ReceiveError};
use crate::ids::{ObjectId, Time};
use crate::limits::WIRE_VERSION;
use crate::link::inbox::{AckFrame, DatagramKind, Sequence, read_upstream_header};
use crate::link::{Channel, Incoming, Item};
use crate::schema::Caller;
use crate::server::ServerEvent;
use crate::server::world::World;
use crate::wire::{self, Close, ControlMessage, Hello};

/// The messages taken from one channel of one player in one ingest.
const MAX_MESSAGES_PER_INGEST: usize = 2048;

impl Session {
    /// One batch of an ingest. `event_room` is each player's share of the event queue.
    pub(in crate::server) fn ingest_all(
        sessions: &mut [Self],
        frame: Frame,
        event_room: usize,
        report: &mut Report,
    ) {
        let mut ahead = Lookahead::default();
        // Each stage says where the next one's memory is.
        for turn in 0..sessions.len() + 3 {
            let behind = |stages| sessions.get(turn.wrapping_sub(stages));
            if let Some(Self { link, presence, mailbox, .. }) = behind(2) {
                ahead.add(mailbox.acks.word_of(link.oldest_sequence()));
                mailbox.payloads.unread().into_iter().for_each(|words| ahead.add(words));
                for view in link.oldest_items().filter_map(Item::view) {
                    presence.views.look_ahead_to_settling(view, &mut ahead);
                }
            }
            if let Some(Self { link, mailbox, .. }) = behind(1) {
                ahead.add(&**mailbox);
                link.look_ahead_to_settling(&mut ahead);
            }
            if let Some(first) = behind(0) {
                ahead.add(&first.link);
                first.presence.look_ahead_to_settling(&mut ahead);
                prefetch(&first.mailbox);
                prefetch(&first.phase);
                prefetch(&first.ingested);
                prefetch(&first.call_tokens);
                prefetch(&first.heard);
            }
            ahead.issue(Lookahead::DEPTH);
            if let Some(session) = sessions.get_mut(turn.wrapping_sub(3)) {
                session.ingest((frame, event_room), &mut ahead, report);
            }
            ahead.finish();
        }
    }

    /// Drains the inbox and settles packets.
    #[inline]
    fn ingest(
        &mut self,
        (frame, event_room): (Frame, usize),
        ahead: &mut Lookahead,
        report: &mut Report,
    ) {
        let last = self.ingested.replace(frame.now);
        self.heard = self.mailbox.heard().max(last.map_or(frame.now, |_| self.heard));
        let elapsed = last.map_or(Duration::from_secs(1), |last| frame.now.since(last));
        let rate = frame.config.calls_per_second;
        let mut calls = self.call_tokens.fill(rate.into(), elapsed, rate as usize);
        let mut room = [event_room.min(MAX_MESSAGES_PER_INGEST); 4];
        let (end, mut datagram) =
            (self.mailbox.payloads.end(), std::mem::take(&mut report.datagram));
        let mut has_input = !self.link.incoming.is_empty();
        while let Some(arrived) = self.mailbox.payloads.pop(end, &mut datagram) {
            self.refused +=
                u64::from(self.take_datagram(frame, (arrived, &datagram), report).is_err());
            has_input = true;
        }
        report.datagram = datagram;
        if !self.is_served_here() {
            return;
        }
        let Self { link, presence, .. } = self;
        link.settle(&self.mailbox.acks, frame.now, |(item, tick, is_acknowledged)| match item {
            Item::Lanes { view, lanes } => {
                ahead.issue(7);
                presence.settle_lanes(frame.world, view, lanes, tick, is_acknowledged)
            }
            Item::Remove { slot } => presence.removes.settle(slot, tick, is_acknowledged),
            Item::Despawn(despawn) => presence.removes.settle_despawn(despawn, is_acknowledged),
            Item::Fragment { .. } => {}
        });
        if self.phase == (Phase::Greeting { has_echo: true })
            && self.link.channels.stream(Channel::Control).has_delivered(0)
        {
            self.phase = Phase::Open;
            self.presence.request_sync();
            report.tell(self.player, ServerEvent::Connected { player: self.player });
        }
        if has_input && self.is_open() {
            self.take_messages(frame.world, (&mut calls, &mut room), report);
        }
        if frame.now > self.heard + frame.config.timeout {
            report.end(self.player, DisconnectReason::TimedOut);
        } else if !self.is_open()
            && frame.now
                > *self.began.get_or_insert(frame.now)
                    + frame.config.timeout.max(frame.config.max_lag)
        {
            report.end(self.player, DisconnectReason::TooFarBehind);
        }
    }

    fn take_datagram(
        &mut self,
        frame: Frame,
        (arrived, datagram): (Time, &[u8]),
        report: &mut Report,
    ) -> Result<(), ReceiveError> {
        let input = &mut BitReader::new(datagram);
        match DatagramKind::read(input) {
            DatagramKind::Hello => self.take_hello(Hello::read(input)?, report),
            _ if !self.is_live() => {}
            DatagramKind::Close => report.end(self.player, Close::read(input)?.reason_of_client()),
            DatagramKind::Data | DatagramKind::LongData => {
                let _: (Option<AckFrame>, bool) =
                    read_upstream_header(input, self.mailbox.session())?;
                let (sequence, received) = (Sequence(input.take_var()), &self.link.received);
                if received.has_forgotten(sequence) || sequence.0 >> 62 != 0 {
                    return Err(ReceiveError::Late);
                }
                if !received.contains(sequence) {
                    if frame.world.store.layout().has_inputs {
                        self.take_inputs(frame, &mut input.clone(), report)?;
                    }
                    self.link.incoming.accept(input)?;
                }
                self.link.received.insert(sequence, arrived);
            }
        }
        Ok(())
    }

    /// Takes the inputs that follow a packet's fragments.
    fn take_inputs(
        &mut self,
        frame: Frame,
        input: &mut BitReader,
        report: &mut Report,
    ) -> Result<(), ReceiveError> {
        Incoming::skip(input)?;
        if input.take_bit() {
            let runs = input.take_rest()?;
            match frame.world.store.is_mirror() {
                true => report.events.push((self.player, SessionEvent::Inputs(runs.to_vec()))),
                false => self.file_inputs(frame, runs)?,
            }
        }
        Ok(())
    }

    fn take_hello(&mut self, hello: Hello, report: &mut Report) {
        let is_echo = hello.echo == Some(self.mailbox.session());
        match self.phase {
            Phase::Greeting { has_echo: false } if is_echo || hello.echo.is_none() => {
                (self.nonce, self.phase) =
                    (Some(hello.nonce), Phase::Greeting { has_echo: is_echo });
                if hello.version != WIRE_VERSION {
                    report.end(
                        self.player,
                        DisconnectReason::WireVersion {
                            server: WIRE_VERSION,
                            client: hello.version,
                        },
                    );
                }
            }
            // A player who is turned away before its first hello still learns why.
            Phase::Closing { .. } => _ = self.nonce.get_or_insert(hello.nonce),
            _ => {}
        }
    }

    /// Reliable messages past the limits stay where they are; unreliable ones are dropped.
    fn take_messages(
        &mut self,
        world: &World,
        (calls, room): (&mut usize, &mut [usize; 4]),
        report: &mut Report,
    ) {
        // No player has a use for these.
        for channel in [Channel::ShortTransfers, Channel::LongTransfers] {
            self.refused += std::iter::from_fn(|| self.link.incoming.pop(channel)).count() as u64;
        }
        let mut quiet_room = MAX_MESSAGES_PER_INGEST;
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
                let control = ControlMessage::read(bytes);
                let body_len = control.as_ref().map_or(0, |(_, body)| body.len());
                let control = control.map(|(control, _)| control);
                let is_call = matches!(
                    control,
                    Ok(ControlMessage::Call { .. } | ControlMessage::Request { .. })
                );
                // These raise no event, and waits end on them.
                let room = match control {
                    Ok(
                        ControlMessage::Status { .. }
                        | ControlMessage::Recheck { .. }
                        | ControlMessage::Predict { .. },
                    ) => &mut quiet_room,
                    _ => &mut *event_room,
                };
                let is_allowed = *room > 0 && !(is_call && *calls <= reserved);
                if is_reliable && !is_allowed {
                    break;
                }
                let bytes = self.link.incoming.pop(channel).filter(|_| is_allowed);
                let taken = control.ok().zip(bytes).map(|(control, bytes)| {
                    self.take_message(world, (control, bytes, body_len), is_reliable, report)
                });
                self.refused += u64::from(!matches!(taken, Some(Ok(()))));
                if is_allowed {
                    (*room, *calls) = (*room - 1, *calls - usize::from(is_call));
                    self.call_tokens.spend(is_call.into());
                }
            }
        }
    }

    /// Fails if the message makes no sense, or the player has no right to it. Its body is the last
    /// `body_len` of its bytes.
    fn take_message(
        &mut self,
        world: &World,
        (control, mut bytes, body_len): (ControlMessage, Vec<u8>, usize),
        reliable: bool,
        report: &mut Report,
    ) -> Result<(), Malformed> {
        let (player, layout, head_len) =
            (self.player, world.store.layout(), bytes.len() - body_len);
        let event = match control {
            ControlMessage::Message {} => {
                bytes.drain(..head_len);
                ServerEvent::Message { player, bytes, reliable }
            }
            ControlMessage::Call { object, call, tick, .. } => {
                let (made, called) =
                    ((object, tick.min(world.tick())), (self.held_type(world, object)?, call));
                let (layout, call) = wire::decode_call(layout, made, called, &bytes[head_len..])?;
                match layout.caller {
                    Caller::AnyPlayer => {}
                    Caller::Owner if world.owner(object.slot()) == Some(player) => {}
                    Caller::Owner | Caller::Server | Caller::Input => return Err(Malformed),
                }
                report.event_bytes += size_of_val(&call.words[..]);
                ServerEvent::Call { player, call }
            }
            ControlMessage::Request { object }
                if layout.object_type(self.held_type(world, object)?).is_writable =>
            {
                ServerEvent::AuthorityRequested { player, object }
            }
            ControlMessage::Status { object, tick, readiness } => {
                self.presence.report(world, object, (tick, readiness));
                return Ok(());
            }
            ControlMessage::Recheck { serial } => {
                self.presence.recheck(serial);
                return Ok(());
            }
            ControlMessage::Predict { object, units } => return self.predicted.set(object, units),
            ControlMessage::Write { .. } | ControlMessage::Mismatch { .. } => {
                report.events.push((player, SessionEvent::Message(bytes)));
                return Ok(());
            }
            _ => return Err(Malformed),
        };
        report.event_bytes += body_len;
        report.tell(player, event);
        Ok(())
    }

    /// The type of an object that exists and that the player has.
    pub(in crate::server) fn held_type(
        &self,
        world: &World,
        object: ObjectId,
    ) -> Result<u16, Malformed> {
        self.presence.locate(world, object).ok_or(Malformed)?;
        world.store.find(object).map(|entry| entry.type_index).map_err(|_| Malformed)
    }
}
