//! The clock that runs ahead of the server, by just enough for inputs to arrive in time.
//!
//! Each ACK says at which point among the server's ticks a packet arrived. Less the time at which it
//! was sent, that does not depend on the lead. So the clock follows a measured target, and has no
//! loop that could overshoot.

use std::collections::VecDeque;
use std::time::Duration;

use crate::client::blend::{Millis, Window, follow, millis};
use crate::ids::{Tick, Time};
use crate::link::inbox::{AckFrame, Sequence};
use crate::wire::Counters;

/// The share of the packets, and of the frames, that the lead waits for.
const ARRIVAL_QUANTILE: f64 = 0.95;
const FRAME_QUANTILE: f64 = 0.75;
/// The lead has room for as many copies of an input as lose it this rarely, within these bounds.
const MISSED_SHARE: f64 = 0.001;
const COPIES: [f64; 2] = [2.0, 4.0];
/// The share of the link's loss that each new reading has in the lead's own, calmer average.
const LOSS_GAIN: f64 = 1.0 / 32.0;
/// A clock that is further behind than this jumps, and one that is further ahead stands.
const MAX_LAG: Millis = 100.0;
const MAX_LEAD: Millis = 250.0;
/// The clock runs on for this long without a packet. If the server has stalled, it then stands for as long.
const MAX_SILENCE: Millis = 500.0;
/// Packets that are remembered until their ACK.
const MAX_SENT: usize = 1024;

struct Sent {
    sequence: Sequence,
    at: Time,
    /// It had all the inputs that were of use, up to this tick.
    through: Option<Tick>,
}

/// What the lead is worked out from, besides its own readings.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    pub round_trip: Millis,
    /// The part of it between an edge and the game, which no ACK measures.
    pub detour: Millis,
    pub loss: f64,
    pub input_delay: u8,
    /// That of the newest packet.
    pub newest: Tick,
}

/// Positions are milliseconds after the tick `origin`.
pub(super) struct Lead {
    tick_length: Millis,
    origin: Tick,
    sent: VecDeque<Sent>,
    /// The newest packet, and its tick, by which the server had nothing more than its last ACK says.
    unanswered: Option<(Sequence, Tick)>,
    /// The server has the inputs up to this tick, or has no more use for them.
    pub acknowledged: Tick,
    /// Where each packet arrived, less the local time at which it was sent.
    offsets: Window,
    frames: Window,
    loss: f64,
    frame: Option<Time>,
    position: Millis,
    /// What is sent now arrives no earlier than this, and nearly surely by that.
    arrival: [Millis; 2],
    delay: u8,
}

impl Lead {
    pub fn new(tick_rate: f32, origin: Tick) -> Self {
        Self {
            tick_length: 1000.0 / f64::from(tick_rate),
            origin,
            sent: VecDeque::new(),
            unanswered: None,
            acknowledged: Tick(0),
            offsets: Window::default(),
            frames: Window::default(),
            loss: 0.0,
            frame: None,
            position: 0.0,
            arrival: [0.0; 2],
            delay: 0,
        }
    }

    pub fn note_sent(&mut self, sequence: Sequence, at: Time, through: Option<Tick>) {
        if self.sent.len() == MAX_SENT {
            self.sent.pop_front();
        }
        // A game may transmit some time after its ticks, and the lead must cover that too.
        let at = through.and(self.frame).unwrap_or(at);
        self.sent.push_back(Sent { sequence, at, through });
    }

    /// Takes a packet of the server's, with its ACK if it has one.
    pub fn note_packet(&mut self, packet: Counters, ack: Option<&AckFrame>, now: Time) {
        let Some(ack) = ack else {
            let follows = |last: &&mut (Sequence, Tick)| last.0.0 + 1 == packet.sequence.0;
            if let Some(last) = self.unanswered.as_mut().filter(follows) {
                *last = (packet.sequence, packet.tick);
            }
            return;
        };
        let before = self.unanswered.filter(|&(sequence, _)| sequence < packet.sequence);
        self.unanswered = self.unanswered.max(Some((packet.sequence, packet.tick)));
        let mut offset = Millis::MIN;
        while let Some(sent) = self.sent.pop_front_if(|sent| sent.sequence <= ack.newest) {
            let sent_at = millis(sent.at.since(Time::ZERO));
            let has =
                |(page, bits)| page == sent.sequence.page() && bits & sent.sequence.bit() != 0;
            // A server that runs several ticks at once has run some of them before their time.
            if let Some((_, missed)) = before.filter(|_| ack.pages().any(has)) {
                offset = offset.max(self.position_of(missed) - sent_at);
            }
            if sent.sequence == ack.newest {
                let held = millis(Duration::from_micros(ack.held_micros.into()));
                let offset = offset.max(self.position_of(packet.tick) - held - sent_at);
                self.offsets.push_level(now, offset);
                self.acknowledged = self.acknowledged.max(sent.through.unwrap_or_default());
            }
        }
    }

    fn position_of(&self, tick: Tick) -> Millis {
        tick.0.wrapping_sub(self.origin.0) as i64 as f64 * self.tick_length
    }

    /// Starts the frame at `now`, unless that is the present one. `None` before the first ACK.
    pub fn advance(&mut self, now: Time, conditions: Conditions) -> Option<()> {
        if self.frame >= Some(now) {
            return Some(());
        }
        let [earliest, latest] = [0.0, ARRIVAL_QUANTILE].map(|share| self.offsets.quantile(share));
        let (earliest, latest) = earliest.zip(latest)?;
        let elapsed = self.frame.replace(now).map(|before| millis(now.since(before)));
        if let Some(elapsed) = elapsed.filter(|_| self.frames.is_due(now)) {
            self.frames.push(now, elapsed);
            self.loss += (conditions.loss - self.loss) * LOSS_GAIN;
        }
        // Until a few frames are known, one of them may be a hitch.
        let frame = self.frames.quantile(FRAME_QUANTILE).filter(|_| self.frames.len() > 4);
        let frame = frame.unwrap_or(self.tick_length).min(MAX_LEAD);
        let copies = MISSED_SHARE.log(self.loss.clamp(1e-9, 0.5)).clamp(COPIES[0], COPIES[1]);
        // A tick's input waits for a frame, and each later copy for a frame with a new tick.
        let margin = frame + (copies - 1.0) * frame.max(self.tick_length);
        let undelayed = millis(now.since(Time::ZERO)) + latest + conditions.detour + margin;
        // A longer delay than the round trip would put the client behind the states that it gets.
        let shift = |delay: u8| (f64::from(delay) * self.tick_length).min(conditions.round_trip);
        let target = undelayed - shift(conditions.input_delay);
        let (wanted, held) = (conditions.input_delay, self.delay);
        self.position = elapsed.map_or(target, |elapsed| {
            // What a shorter delay leaves to catch up on is no reason to jump.
            let lag = MAX_LAG + shift(held.max(wanted)) - shift(wanted);
            let is_behind = target > self.position + elapsed;
            let next =
                follow(self.position, target, elapsed, if is_behind { lag } else { MAX_LEAD });
            let usual = conditions.round_trip + margin + self.tick_length;
            next.min(self.position_of(conditions.newest) + usual + MAX_SILENCE).max(self.position)
        });
        // A new delay takes effect as the clock makes room, or inputs would be late or views too old.
        let room = ((undelayed - self.position) / self.tick_length).round() as u8;
        let excess = (f64::from(wanted) - conditions.round_trip / self.tick_length).ceil() as u8;
        self.delay = match wanted > held {
            true => room.saturating_add(excess).clamp(held, wanted),
            false => room.clamp(wanted, held),
        };
        // By the clock and not by its target, so that a clock that lags still has the player steer.
        let latest_arrival = (self.position + shift(self.delay)).min(undelayed) - margin;
        self.arrival = [latest_arrival - (latest - earliest), latest_arrival];
        Some(())
    }

    fn tick_at(&self, position: Millis) -> Tick {
        Tick(self.origin.0.saturating_add_signed((position / self.tick_length).floor() as i64))
    }

    /// The newest tick to simulate.
    pub fn due(&self) -> Tick {
        self.tick_at(self.position)
    }

    /// How far the clock is from `tick` to the next, from 0 to 1.
    pub fn share_past(&self, tick: Tick) -> f64 {
        (self.position / self.tick_length - tick.since(self.origin) as f64).clamp(0.0, 1.0)
    }

    /// The last tick for which an input that is sent now is surely late, and the last for which it may be.
    pub fn late_ticks(&self) -> [Tick; 2] {
        self.arrival.map(|position| self.tick_at(position))
    }

    /// The ticks from a new one to that which takes its input.
    pub fn delay(&self) -> u64 {
        self.delay.into()
    }

    pub fn tick_length(&self) -> Millis {
        self.tick_length
    }
}
