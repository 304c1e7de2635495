//! Makes the client's datagrams.

use std::time::Duration;

use super::Client;
use crate::error::DisconnectReason;
use crate::ids::Time;
use crate::limits::WIRE_VERSION;
use crate::link::inbox::write_upstream_header;
use crate::link::{Channel, Datagrams, OutgoingMessage, Quota, Stamp};
use crate::wire::{Close, ControlMessage, Hello, InputCoder};

const HELLO_INTERVAL: Duration = Duration::from_millis(50);
/// What IP and UDP add to a datagram.
const HEADER_BYTES: usize = 28;
/// The longest header, ACK and sequence number of a packet.
const MAX_HEAD_BYTES: usize = 176;

impl Client {
    /// Replaces the content of `out` with what to send now. Call it once in each frame, after
    /// receiving: the server's deltas and round trip depend on prompt ACKs.
    pub fn transmit(&mut self, now: Time, out: &mut Datagrams) {
        self.note_time(now);
        out.clear();
        if self.now > *self.heard.get_or_insert(self.now) + self.config.timeout {
            self.disconnect_with(DisconnectReason::TimedOut);
        } else if self.link.channels.has_overflowed() {
            self.disconnect_with(DisconnectReason::QueueOverflow);
        }
        match (&self.ended, self.contact) {
            (Some((reason, until)), Some(contact)) if self.now < *until => {
                Close { token: contact.session, reason: reason.clone() }.write(&mut out.out);
                out.finish();
            }
            (Some(_), _) => {}
            (None, contact) => {
                if !contact.is_some_and(|contact| contact.is_confirmed) {
                    self.greet(contact.map(|contact| contact.session), out);
                }
                contact.into_iter().for_each(|contact| self.send_packets(contact.session, out));
            }
        }
        self.stats.bytes_sent += out.byte_len() as u64;
    }

    /// More than the seconds that the queued reports of readiness take on the client's budget.
    pub(crate) fn report_backlog(&self) -> f64 {
        self.link.channels.stream(Channel::Control).bytes as f64
            / self.config.bytes_per_second as f64
    }

    fn greet(&mut self, echo: Option<u64>, out: &mut Datagrams) {
        if self.link.received.is_unanswered()
            || self.last_hello.is_none_or(|last| self.now >= last + HELLO_INTERVAL)
        {
            Hello { version: WIRE_VERSION, nonce: self.config.nonce, echo }.write(&mut out.out);
            out.finish();
            self.last_hello = Some(self.now);
        }
    }

    fn queue_own_notes(&mut self, allowed_bytes: usize) {
        let (Some(joined), channels) = (&mut self.joined, &mut self.link.channels) else { return };
        // The rest is for headers, and for messages and calls.
        joined.authored.flush(joined.replica.layout(), channels, self.now, allowed_bytes * 7 / 8);
        while !channels.stream(Channel::Control).is_backed_up()
            && let Some(object) = joined.replica.notifications.unreported.pop_first()
        {
            let (tick, readiness) = joined.replica.readiness(object);
            let control = ControlMessage::Status { object, tick, readiness };
            channels.force(Channel::Control, self.now, OutgoingMessage::new(control.head()));
        }
        if let Some(prediction) = &mut self.prediction {
            prediction.queue_notes(joined.replica.layout(), channels, self.now);
        }
        if let Some(serial) = joined.replica.paths.next_recheck() {
            channels.force(
                Channel::Control,
                self.now,
                OutgoingMessage::new(ControlMessage::Recheck { serial }.head()),
            );
        }
    }

    fn send_packets(&mut self, session: u64, out: &mut Datagrams) {
        let now = self.now;
        self.link.settle(&self.window, now, |_| {});
        if let Some(sample) = self.link.round_trip.take_sample() {
            self.clock.note_round_trip(sample, now);
        }
        self.link.channels.expire(now);
        let burst = self.joined.as_ref().map_or(0, |joined| joined.burst_bytes);
        let elapsed =
            self.last_transmit.replace(now).map_or(Duration::ZERO, |last| now.since(last));
        let allowed =
            self.budget.fill(self.config.bytes_per_second as f64, elapsed, burst).min(burst);
        let allowed = allowed.min(self.link.rate.allow(
            now,
            self.config.datagram_bytes + HEADER_BYTES,
            Duration::ZERO,
        ));
        self.queue_own_notes(allowed);
        let (link, mut quota) = (&mut self.link, Quota { total: allowed, ..Quota::UNLIMITED });
        let coder =
            self.joined.as_ref().map(|own| InputCoder::new(own.replica.layout(), own.tick_rate));
        let datagram_bytes = self.config.datagram_bytes.min(burst.max(super::MIN_DATAGRAM_BYTES));
        let (mut sent, mut prediction) = (0, self.prediction.as_deref_mut());
        let holds_ack = prediction.as_ref().is_some_and(|own| own.will_send_soon(now));
        loop {
            // Inputs leave a quarter of a short budget to messages.
            let room = (datagram_bytes - MAX_HEAD_BYTES).min(quota.total - quota.total / 4);
            let has_room = link.has_room(&self.window);
            let inputs = prediction.as_mut().zip(coder).filter(|_| has_room);
            let inputs = inputs.and_then(|(own, coder)| own.take_inputs(coder, now, room));
            let (runs, through) = inputs.map_or((&[][..], None), |own| (own.runs, own.through));
            quota.total -= runs.len();
            // A keep-alive is numbered too, which gives the client its round trip.
            let has_payload = !runs.is_empty()
                || has_room
                    && (link.channels.has_work() && quota.total >= 64
                        || link.needs_keep_alive(now));
            if !has_payload && (holds_ack || !link.received.is_unanswered()) {
                break;
            }
            let end = out.out.bit_len() + datagram_bytes * 8;
            let ack = (link.received.is_unanswered() || out.is_empty())
                .then(|| link.received.answer(now))
                .flatten();
            write_upstream_header(&mut out.out, session, ack.as_ref(), has_payload);
            if has_payload {
                let sequence = link.next_sequence();
                out.out.put_var(sequence.0);
                let reserved = runs.len() * 8 + usize::from(!runs.is_empty());
                link.write_fragments(&mut out.out, end - reserved, &mut quota);
                if !runs.is_empty() {
                    out.out.put_bit(true);
                    out.out.put_bytes(runs);
                }
                let bytes = out.out.byte_len() - out.byte_len();
                link.send(&self.window, now, Stamp::default(), bytes);
                prediction.iter_mut().for_each(|own| own.note_sent(sequence, now, through));
                sent += bytes + HEADER_BYTES;
            }
            out.finish();
        }
        link.end_burst(now, sent, link.channels.has_work());
        self.budget.spend(allowed - quota.total);
    }
}
