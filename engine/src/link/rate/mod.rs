//! Finds the rate at which packets do not queue in the network. Both ends use it.
//!
//! The design is that of Google Congestion Control: the receiver reports when packets arrived, a
//! rise of the one-way delay cuts the rate to below what arrived, and otherwise the rate grows. As
//! in SCReAM, a window bounds what is unreported. As in BBR, the start doubles in each round trip,
//! and a queue is drained before the rate settles. Every cut is a trial: if neither the delay nor
//! the loss answers to it, it is taken back.

mod lenience;
mod loss;
mod path;
#[cfg(test)]
mod tests;
mod transit;

use std::time::Duration;

use lenience::Lenience;
pub(crate) use loss::Tally;
use loss::{Loss, Verdict};
use path::{Path, Round};
use transit::{Passage, Transit};

use super::Bucket;
use crate::cache::Lookahead;
use crate::ids::Time;
use crate::link::inbox::{Arrival, Sequence};

type Seconds = f64;
type Bytes = f64;
type BytesPerSecond = f64;

fn seconds(from: Time, to: Time) -> Seconds {
    to.as_micros().saturating_sub(from.as_micros()) as f64 * 1e-6
}

/// What may be sent before anything is known: ten datagrams, as with TCP.
const FIRST_WINDOW: Bytes = 12_000.0;
const MIN_WINDOW: Bytes = 3000.0;
/// Without a rate, the window holds the path and as much again, or this much time if that is more.
const WINDOW_SLACK: Seconds = 0.15;
const MAX_WINDOW_GAIN: f64 = 8.0;
/// An unused window fades with this time constant.
const WINDOW_LIFE: Seconds = 7.0;
/// With a rate, the window holds the path, the tolerated queue, and this much time.
const RATE_SLACK: Seconds = 0.05;
const MIN_RATE: BytesPerSecond = 2400.0;
/// A full window may only mean that the way back has stalled, so this share of the rate goes on.
const TRICKLE_SHARE: f64 = 0.125;
/// A rate that has held nothing back for this long is lifted.
const CALM: Seconds = 4.0;
/// The least and the most of the capacity that is sent while a queue drains.
const DRAIN_SHARES: (f64, f64) = (0.5, 0.85);
/// The share of the capacity from which the rate grows again.
const SETTLED_SHARE: f64 = 0.95;
/// At this rate, growth is as fast as `eagerness` says. It goes with the rate's root, so that of two
/// senders at one bottleneck the slower gains.
const TYPICAL_RATE: BytesPerSecond = 50_000.0;

#[derive(Clone, Copy, Debug)]
struct Limit {
    /// `None` until the path has shown a bottleneck.
    rate: Option<BytesPerSecond>,
    /// The most unreported bytes while there is no rate.
    window: Bytes,
}

/// A cut that waits for the delay to fall.
#[derive(Clone, Copy)]
struct Drain {
    began: Time,
    capacity: BytesPerSecond,
    /// The round from which the delay has stayed level.
    level: Option<Round>,
}

pub(crate) struct RateControl {
    transit: Transit,
    path: Path,
    loss: Loss,
    lenience: Lenience,
    limit: Limit,
    before_cut: Limit,
    drain: Option<Drain>,
    last_cut: Time,
    /// As found by the last cut.
    capacity: BytesPerSecond,
    growing_for: Seconds,
    calm_for: Seconds,
    /// In this round, the limit has held something back.
    is_pushing: bool,
    /// When the newest lost packet was sent.
    last_lost: Option<Time>,
    pacer: Bucket,
    trickle: Bucket,
    filled: Option<Time>,
    /// A burst of this size has used what it was allowed.
    enough: usize,
}

impl RateControl {
    pub fn new(first: Sequence) -> Self {
        let limit = Limit { rate: None, window: FIRST_WINDOW };
        Self {
            transit: Transit::new(first),
            path: Path::default(),
            loss: Loss::default(),
            lenience: Lenience::default(),
            limit,
            before_cut: limit,
            drain: None,
            last_cut: Time::ZERO,
            capacity: 0.0,
            growing_for: 0.0,
            calm_for: CALM,
            is_pushing: false,
            last_lost: None,
            pacer: Bucket::default(),
            trickle: Bucket::default(),
            filled: None,
            enough: 0,
        }
    }

    #[inline]
    pub fn look_ahead(&self, ahead: &mut Lookahead) {
        self.transit.look_ahead(ahead);
    }

    /// In bytes per second, while a bottleneck is known.
    pub fn limit(&self) -> Option<u64> {
        self.limit.rate.map(|rate| rate as u64)
    }

    /// The bytes that may be sent now. Call it in each tick or frame, also if bursts are to be
    /// `interval` apart.
    #[inline]
    pub fn allow(&mut self, now: Time, datagram_bytes: usize, interval: Duration) -> usize {
        let elapsed = self.filled.replace(now).map_or(Duration::ZERO, |filled| now.since(filled));
        let (feedback_time, datagram) = (self.path.feedback_time(), datagram_bytes as f64);
        let (window, paced) = match self.limit.rate {
            Some(rate) => {
                let saved = rate * interval.as_secs_f64();
                let window = rate * (feedback_time + self.tolerance() + RATE_SLACK) + saved;
                let paced = self.pacer.fill(rate, elapsed, datagram_bytes + saved as usize);
                (window.max(MIN_WINDOW), paced as f64)
            }
            None => {
                let share = 2.0 * elapsed.max(interval).as_secs_f64() / feedback_time;
                (self.limit.window, (self.limit.window * share).max(FIRST_WINDOW.max(datagram)))
            }
        };
        let room = window.max(2.0 * datagram) - self.transit.in_flight();
        let mut allowed = room.min(paced) as usize;
        if self.path.is_known() {
            let usual = self.path.delivered().min(self.limit.rate.unwrap_or(f64::INFINITY));
            let rate = (usual * TRICKLE_SHARE).max(MIN_RATE);
            allowed = allowed.max(self.trickle.fill(rate, elapsed, datagram_bytes));
        }
        self.enough = allowed.saturating_sub(datagram_bytes);
        allowed
    }

    /// Notes a burst of `bytes`, whose last packet is the one before `next`.
    #[inline]
    pub fn spend(&mut self, now: Time, next: Sequence, bytes: usize, wanted_more: bool) {
        self.is_pushing |= wanted_more && bytes >= self.enough;
        if bytes > 0 {
            self.transit.send(now, next, bytes as f64);
            self.pacer.spend(bytes);
            self.trickle.spend(bytes);
        }
    }

    /// Takes the fate of a packet. Those from before the last cut say nothing of the present rate.
    #[inline]
    pub fn count(&mut self, sent: Time, is_lost: bool) {
        self.last_lost = self.last_lost.max(is_lost.then_some(sent));
        if sent >= self.last_cut {
            self.loss.tally.count(is_lost);
        }
    }

    /// Takes the newest packet that the peer has reported.
    #[inline]
    pub fn observe(&mut self, now: Time, arrival: Arrival) {
        let Some(passage) = self.transit.pass(arrival.packet) else { return };
        let round = self.path.sample(now, passage, arrival.at);
        self.widen(now, passage);
        if self.path.was_out() {
            self.loss.tally.excuse();
        }
        if let Some(round) = round {
            self.conclude(now, round);
        }
    }

    /// The queue at which the rate is cut.
    #[inline]
    fn tolerance(&self) -> Seconds {
        self.path.tolerance() + self.lenience.extra_delay()
    }

    /// The window follows what the path has carried without a queue.
    #[inline]
    fn widen(&mut self, now: Time, passage: Passage) {
        let age = seconds(passage.sent, now).max(1e-6);
        let empty = (age - self.path.excess()).clamp(0.0, self.path.feedback_time());
        let slack = empty.max(WINDOW_SLACK) + self.lenience.extra_delay();
        // Reports that come in a bunch are no sign of speed. But what a fade took is in no queue,
        // so the window makes room for the next.
        let took = match self.last_lost >= Some(passage.flight_began) {
            true => age,
            false => age.max(seconds(passage.flight_began, passage.sent)),
        };
        let gain = ((empty + slack) / took).min(MAX_WINDOW_GAIN);
        self.limit.window = self.limit.window.max(gain * passage.flight);
    }

    fn conclude(&mut self, now: Time, round: Round) {
        let is_pushing = std::mem::take(&mut self.is_pushing);
        self.calm_for = if is_pushing { 0.0 } else { self.calm_for + round.length };
        self.limit.window =
            (self.limit.window / (1.0 + round.length / WINDOW_LIFE)).max(FIRST_WINDOW);
        if let Some(drain) = self.drain.take() {
            return self.go_on_draining(drain, round);
        }
        let delivered = self.path.delivered();
        if round.queue > self.tolerance() {
            (self.before_cut, self.last_cut) = (self.limit, now);
            self.loss.tally = Tally::default();
            return self.drain_at(Drain { began: now, capacity: delivered, level: None }, round);
        }
        let has_pushed = self.calm_for < 1.0;
        if !has_pushed {
            self.path.allow_for_drift(round.length);
        }
        let is_first_cut = !self.loss.is_on_trial();
        match self.loss.judge(has_pushed) {
            Some(Verdict::Cut(share)) => {
                if is_first_cut {
                    self.before_cut = self.limit;
                }
                self.last_cut = now;
                self.settle_at(delivered.min(self.limit.rate.unwrap_or(delivered)) * share);
            }
            Some(Verdict::Undo) => self.limit = self.before_cut,
            None if self.calm_for >= CALM => {
                self.limit.rate = None;
                self.lenience.note_calm();
            }
            None if is_pushing && !self.loss.is_in_doubt() => self.grow(round),
            None => {}
        }
    }

    /// Aims to empty the queue in a second.
    fn drain_at(&mut self, drain: Drain, round: Round) {
        let share = (1.0 - round.queue).clamp(DRAIN_SHARES.0, DRAIN_SHARES.1);
        self.limit.rate = Some((drain.capacity * share).max(MIN_RATE));
        self.drain = Some(drain);
    }

    fn go_on_draining(&mut self, mut drain: Drain, round: Round) {
        let (tolerance, follows_cut) = (self.path.tolerance(), round.sent >= drain.began);
        if round.queue < tolerance / 2.0 {
            // A delay that fell before the cut could act was a hiccup.
            return match follows_cut {
                true => {
                    self.lenience.note_drain(drain.capacity);
                    self.settle_at(drain.capacity);
                }
                false => self.limit = self.before_cut,
            };
        }
        match drain.level.filter(|level| (round.delay - level.delay).abs() < tolerance) {
            Some(level) => {
                // A queue would have shrunk by this much. If the delay has not, the path is longer.
                let capacity = drain.capacity.max(MIN_RATE / DRAIN_SHARES.1);
                let withheld =
                    seconds(level.sent, round.sent) - (round.passed - level.passed) / capacity;
                if withheld > 3.0 * tolerance {
                    self.path.rebase(round.delay);
                    self.limit = self.before_cut;
                    return self.lenience.note_vain_cut();
                }
            }
            None => {
                if round.queue > tolerance {
                    drain.capacity = self.path.delivered();
                }
                drain.level = follows_cut.then_some(round);
            }
        }
        self.drain_at(drain, round);
    }

    fn settle_at(&mut self, capacity: BytesPerSecond) {
        let before = std::mem::replace(&mut self.capacity, capacity);
        // A capacity that has just changed may well change again, so growth gets a head start.
        let has_changed = (capacity - before).abs() > 0.3 * before;
        self.growing_for = if has_changed || self.lenience.is_granted() { 1.0 } else { 0.0 };
        self.calm_for = 0.0;
        let rate = (SETTLED_SHARE * capacity).max(MIN_RATE);
        self.limit = Limit { rate: Some(rate), window: FIRST_WINDOW };
    }

    /// Slowly near the last capacity, and ever faster while no queue shows, but by no more than
    /// half in the time that a queue takes to be noticed.
    fn grow(&mut self, round: Round) {
        let Some(rate) = self.limit.rate else { return };
        let length = round.length.min(0.5);
        self.growing_for += length;
        let lag = self.path.feedback_time() + path::ROUND;
        let eagerness = 0.04 + 0.15 * self.growing_for * self.growing_for;
        let step = (eagerness * (rate * TYPICAL_RATE).sqrt()).min(0.5 * rate / lag) * length;
        self.limit.rate = Some((rate + step).min((2.0 * self.path.delivered()).max(rate)));
    }
}
