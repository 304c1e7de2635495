//! Takes the server's datagrams.

use super::{Client, Contact, Joined};
use crate::bits::{BitReader, Malformed};
use crate::client::replica::{ClientEvent, PacketHead, Replica};
use crate::error::{DisconnectReason, ReceiveError};
use crate::ids::{Tick, Time};
use crate::limits::{MAX_BYTES_PER_EVENT, MAX_HISTORY_TICKS};
use crate::link::inbox::{AckFrame, DatagramKind, Sequence};
use crate::link::{Channel, Channels, Incoming, OutgoingMessage};
use crate::schema::{Caller, Lens, Schema};
use crate::wire;
use crate::wire::{Close, Codebook, ControlMessage, Decoder, Header};

impl Client {
    /// Takes a datagram that arrived at `now`.
    pub fn receive(&mut self, now: Time, datagram: &[u8]) -> Result<(), ReceiveError> {
        self.note_time(now);
        self.stats.bytes_received += datagram.len() as u64;
        let input = &mut BitReader::new(datagram);
        let result = match DatagramKind::read(input) {
            _ if self.ended.is_some() => Err(ReceiveError::Closed),
            DatagramKind::Hello => Err(ReceiveError::Malformed),
            DatagramKind::Close => match Close::read(input) {
                Ok(close) if close.token == self.config.nonce => {
                    self.end(close.reason, Time::ZERO);
                    Ok(())
                }
                Ok(_) => Err(ReceiveError::WrongSession),
                Err(Malformed) => Err(ReceiveError::Malformed),
            },
            kind => self.take_packet(now, input, kind),
        };
        self.stats.refused += u64::from(result.is_err());
        result
    }

    fn take_packet(
        &mut self,
        now: Time,
        input: &mut BitReader,
        kind: DatagramKind,
    ) -> Result<(), ReceiveError> {
        let header = Header::read(
            input,
            kind,
            self.config.nonce,
            self.contact.map(|contact| (contact.session, contact.counters)),
        )?;
        let (counters, session) = (header.counters, header.opening.unwrap_or(0));
        let contact =
            self.contact.get_or_insert(Contact { session, counters, is_confirmed: false });
        if counters.sequence > contact.counters.sequence {
            contact.counters = counters;
        }
        self.clock.hear(counters.tick, counters.millis, now);
        contact.is_confirmed |= header.opening.is_none();
        self.heard = self.heard.max(Some(now));
        // Before the welcome no packet has state, so none is too old.
        let horizon = self.joined.as_ref().map_or(Tick(0), |joined| {
            joined.replica.newest.max(contact.counters.tick).back(joined.replica.reorder_ticks())
        });
        if counters.tick < horizon || self.link.received.has_forgotten(counters.sequence) {
            return Err(ReceiveError::Late);
        }
        if self.link.received.contains(counters.sequence) {
            return Ok(());
        }
        let ack = input.take_bit().then(|| AckFrame::read(input)).transpose()?;
        ack.iter().try_for_each(|ack| self.window.publish(ack, now))?;
        self.prediction.iter_mut().for_each(|own| own.note_packet(counters, ack.as_ref(), now));
        // Fragments come first in a packet but are taken last, so that a refused packet runs none.
        let fragments = input.clone();
        Incoming::skip(input)?;
        match &mut self.joined {
            Some(joined) => {
                joined.stamp_events(0, Time::ZERO);
                if joined.event_weight() >= self.config.max_events {
                    return Err(ReceiveError::Full);
                }
                let Joined { replica, decoders, held, .. } = &mut **joined;
                if !self.link.received.contains(Sequence(counters.sequence.0.saturating_sub(1))) {
                    replica.note_gap(counters.tick);
                }
                replica.advance(self.now, counters.tick);
                replica.notifications.is_wanted = !held.is_empty();
                let applied = replica.apply(
                    input,
                    PacketHead {
                        tick: counters.tick,
                        millis: counters.millis,
                        decoder: decoders[usize::from(header.codebook)].as_ref(),
                    },
                );
                joined.follow_notifications(&mut self.link.channels, self.now);
                let round_trip = self.link.round_trip.estimate();
                joined.held.expire(joined.replica.newest, round_trip, joined.tick_rate);
                applied?;
            }
            None if input.take(8) != 0 => return Err(ReceiveError::Malformed),
            None => {}
        }
        self.link.incoming.accept(&fragments)?;
        self.link.received.insert(counters.sequence, now);
        if !self.link.incoming.is_empty()
            && let Err(reason) = self.take_messages()
        {
            self.disconnect_with(reason);
        }
        self.joined.iter_mut().for_each(|joined| joined.stamp_events(counters.millis, now));
        self.follow_predictions();
        Ok(())
    }

    fn take_messages(&mut self) -> Result<(), DisconnectReason> {
        let broken = |what: &str| DisconnectReason::Protocol(what.into());
        // Transfers go before calls, which may follow them.
        for channel in [
            Channel::Control,
            Channel::ShortTransfers,
            Channel::LongTransfers,
            Channel::Calls,
            Channel::Messages,
            Channel::Unreliable,
        ] {
            while let Some(bytes) = self.link.incoming.pop(channel) {
                let (control, body) = ControlMessage::read(&bytes)
                    .map_err(|Malformed| broken("a note is malformed"))?;
                let Some(joined) = &mut self.joined else {
                    self.join(control, body)?;
                    continue;
                };
                joined.replica.notifications.is_wanted = !joined.held.is_empty();
                let taken = joined.take_message(
                    control,
                    body,
                    channel != Channel::Unreliable,
                    (&mut self.link.channels, self.now),
                );
                joined.follow_notifications(&mut self.link.channels, self.now);
                taken.map_err(|Malformed| broken("a note does not fit the schema"))?;
                if joined.held.bytes > self.config.held_call_bytes {
                    return Err(broken("too many calls wait for their state"));
                }
            }
        }
        Ok(())
    }

    fn join(
        &mut self,
        control: ControlMessage,
        description: &[u8],
    ) -> Result<(), DisconnectReason> {
        let ControlMessage::Welcome {
            player,
            tick_rate: tick_rate @ 0.1..=10_000.0,
            history_ticks: history_ticks @ ..=MAX_HISTORY_TICKS,
            inbox_bytes,
        } = control
        else {
            return Err(DisconnectReason::Protocol(
                "the server's first note is no valid welcome".into(),
            ));
        };
        let refusal = |error: crate::SchemaError| {
            DisconnectReason::IncompatibleSchema(Close::shorten(&error.to_string()).into())
        };
        let is_same = self.schema.layout().description[..] == *description;
        let remote = if is_same {
            self.schema.clone()
        } else {
            Schema::from_description(description).map_err(refusal)?
        };
        if self.adopts_schema {
            self.schema = remote.clone();
        }
        let lens = Lens::new(remote.layout(), self.schema.layout()).map_err(refusal)?;
        let initial_codebook = Codebook::new(remote.layout(), tick_rate);
        let mut replica = Replica::new(
            remote,
            self.schema.clone(),
            lens,
            tick_rate,
            history_ticks,
            self.config.max_objects,
        );
        (replica.paths.ready, replica.paths.placed) =
            (std::mem::take(&mut self.early_resources), std::mem::take(&mut self.early_placed));
        replica.events.push_back(ClientEvent::Connected { player });
        let decoders = std::array::from_fn(|version| {
            (version == 0).then(|| Decoder::new(initial_codebook.clone(), replica.layout()))
        });
        let (held, authored, burst_bytes) =
            (Default::default(), Default::default(), (inbox_bytes as usize / 2).max(2048));
        let joined = self.joined.insert(Box::new(Joined {
            player,
            replica,
            tick_rate,
            initial_codebook,
            decoders,
            burst_bytes,
            detour_ticks: 0,
            event_bytes: 0,
            timeline: None,
            held,
            authored,
        }));
        self.watched.iter().for_each(|&watched| joined.watch(watched));
        Ok(())
    }
}

impl Joined {
    /// What the events that are not polled count for.
    #[inline]
    fn event_weight(&mut self) -> usize {
        if self.replica.events.is_empty() {
            self.event_bytes = 0;
        }
        let held_back = self.timeline.as_ref().map_or(0, |timeline| timeline.bytes);
        self.replica.events.len().max((self.event_bytes + held_back) / MAX_BYTES_PER_EVENT)
    }

    /// Runs or drops the calls, and ends the authority, of the objects that have changed.
    #[inline]
    pub(super) fn follow_notifications(&mut self, channels: &mut Channels, now: Time) {
        let Self { replica, held, authored, .. } = self;
        replica.follow_families();
        let (mut lost, mut advanced) = (
            std::mem::take(&mut replica.notifications.lost),
            std::mem::take(&mut replica.notifications.advanced),
        );
        for (object, emptied) in lost.drain(..) {
            emptied.into_iter().for_each(|tick| held.drop_before(object, tick));
            authored.forget(replica.layout(), object, channels, now);
        }
        authored.follow(replica);
        advanced.drain(..).for_each(|object| held.run(replica, object));
        (replica.notifications.lost, replica.notifications.advanced) = (lost, advanced);
    }

    fn take_message(
        &mut self,
        control: ControlMessage,
        body: &[u8],
        reliable: bool,
        (channels, now): (&mut Channels, Time),
    ) -> Result<(), Malformed> {
        let Self { replica, held, authored, event_bytes, .. } = self;
        if matches!(
            control,
            ControlMessage::Message {}
                | ControlMessage::Call { .. }
                | ControlMessage::Transfer { .. }
        ) {
            *event_bytes += body.len();
        }
        match control {
            ControlMessage::Message {} => {
                replica.events.push_back(ClientEvent::Message { bytes: body.to_vec(), reliable })
            }
            ControlMessage::Detour { ticks } => self.detour_ticks = ticks,
            ControlMessage::Synced {} => replica.take_synced(),
            ControlMessage::Codebook { version } => {
                let (input, layout) = (&mut BitReader::new(body), replica.layout());
                let codebook = Codebook::read(input, layout, &self.initial_codebook)?;
                *self.decoders.get_mut(usize::from(version)).ok_or(Malformed)? =
                    Some(Decoder::new(codebook, layout));
            }
            ControlMessage::Path { path, parent } => replica.paths.define(path, parent, body)?,
            ControlMessage::Template { path, type_index } => {
                replica.paths.define_template(path, type_index, body, replica.remote.layout())?
            }
            ControlMessage::Destroyed { path } => {
                replica.paths.destroy(path, &mut replica.events)?
            }
            ControlMessage::Restored { path } => replica.paths.restore(path)?,
            ControlMessage::Recheck { serial } => {
                replica.paths.finish_recheck(serial, &mut replica.events)
            }
            ControlMessage::Transfer { object, unit, tick, audience_bits, is_whole } => {
                replica.apply_transfer((object, unit, tick), audience_bits, is_whole, body)?
            }
            ControlMessage::Call { object, type_index, call, tick, follows, is_for_owner } => {
                let (layout, invocation) =
                    wire::decode_call(replica.layout(), (object, tick), (type_index, call), body)?;
                let lens = replica.lens.types[usize::from(type_index)].as_ref();
                let is_known = lens.is_some_and(|lens| {
                    replica
                        .local
                        .layout()
                        .object_type(lens.local)
                        .calls
                        .iter()
                        .any(|own| own.id == call)
                });
                if is_known && layout.caller == Caller::Server {
                    *event_bytes += size_of_val(&invocation.words[..]);
                    held.offer(replica, invocation, (follows, is_for_owner), reliable);
                }
            }
            ControlMessage::DropCalls { object } => held.drop_before(object, Tick(u64::MAX)),
            ControlMessage::Checksum { object, unit, tick, audience_bits } => {
                if let Some(node) = replica.verify((object, unit, tick), audience_bits, body) {
                    // If this is lost, the next round of checksums finds it again.
                    let _ = channels.send(
                        Channel::Unreliable,
                        now,
                        OutgoingMessage::new(
                            ControlMessage::Mismatch { object, node, tick }.head(),
                        ),
                    );
                }
            }
            ControlMessage::Grant { object, type_index, epoch, verdict } => {
                if !authored.take_grant(replica, (object, type_index), (epoch, verdict), body)? {
                    authored.forget(replica.layout(), object, channels, now);
                }
            }
            ControlMessage::Freeze { object } => {
                let was_writing = authored.end(replica.layout(), object, channels, now);
                replica.events.extend(was_writing.then_some(ClientEvent::AuthorityLost { object }));
            }
            ControlMessage::Revoke { object, tick } => authored.revoke(replica, object, tick),
            ControlMessage::Welcome { .. }
            | ControlMessage::Status { .. }
            | ControlMessage::Mismatch { .. }
            | ControlMessage::Write { .. }
            | ControlMessage::Predict { .. }
            | ControlMessage::Request { .. } => return Err(Malformed),
        }
        Ok(())
    }
}
