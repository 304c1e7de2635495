//! What prediction adds to the client's packets, and learns from their ACKs.

use rustc_hash::FxHashMap;
use std::time::Duration;

use super::Prediction;
use crate::ids::{Tick, Time};
use crate::link::inbox::{AckFrame, Sequence};
use crate::link::{Channel, Channels, OutgoingMessage};
use crate::schema::Layout;
use crate::wire::{ControlMessage, Counters, InputCoder};

/// An ACK waits for the next packet of inputs for up to this many ticks after the last.
const ACK_WAIT_TICKS: f64 = 1.5;

/// The inputs for one packet.
pub(crate) struct InputSection<'a> {
    pub runs: &'a [u8],
    /// It has all that is of use, up to this tick.
    pub through: Option<Tick>,
}

impl Prediction {
    pub fn note_sent(&mut self, sequence: Sequence, now: Time, through: Option<Tick>) {
        self.lead.note_sent(sequence, now, through);
    }

    pub fn note_packet(&mut self, packet: Counters, ack: Option<&AckFrame>, now: Time) {
        self.lead.note_packet(packet, ack, now);
    }

    /// Whether a packet of inputs is about to go out, so that an ACK needs no datagram of its own.
    pub fn will_send_soon(&self, now: Time) -> bool {
        let wait = Duration::from_secs_f64(ACK_WAIT_TICKS * self.lead.tick_length() / 1000.0);
        !self.inputs.is_empty() && now < self.last_sent + wait
    }

    /// As many of the new inputs as fit in `bytes`, with those before them that can still be in time.
    pub fn take_inputs(
        &mut self,
        coder: InputCoder,
        now: Time,
        bytes: usize,
    ) -> Option<InputSection<'_>> {
        if !self.inputs.has_unsent() {
            return None;
        }
        self.runs.rewind(0);
        let settled = self.lead.acknowledged.max(self.lead.late_ticks()[0]);
        let is_whole = self.inputs.write(&mut self.runs, coder, settled, bytes * 8);
        (self.runs.bit_len() > 0).then(|| {
            self.last_sent = now;
            InputSection {
                runs: self.runs.bytes(),
                through: is_whole.then_some(self.inputs.filled),
            }
        })
    }

    /// Tells the server which units are predicted, so that it confirms them in every tick.
    pub fn queue_notes(&mut self, layout: &Layout, channels: &mut Channels, now: Time) {
        if self.is_told || channels.stream(Channel::Control).is_backed_up() {
            return;
        }
        let mut wanted = FxHashMap::default();
        for (&(object, _), track) in &self.tracks {
            let object = self
                .spawns
                .get(object)
                .map_or(Some(object), |spawn| spawn.public.copy.filter(|_| spawn.died.is_none()));
            let Some(object) = object else { continue };
            *wanted.entry(object).or_default() |= 1u16 << layout.table(track.place.table).index;
        }
        // Those that end go first, and so make room on the server.
        let ended = self.told.keys().filter(|id| !wanted.contains_key(id)).map(|id| (id, &0));
        let changed = wanted.iter().filter(|&(id, units)| self.told.get(id) != Some(units));
        for (&object, &units) in ended.chain(changed) {
            let outgoing = OutgoingMessage::new(ControlMessage::Predict { object, units }.head());
            channels.force(Channel::Control, now, outgoing);
        }
        (self.told, self.is_told) = (wanted, true);
    }
}
