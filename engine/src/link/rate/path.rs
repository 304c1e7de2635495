//! Measures the path to the peer from the times at which packets arrived there.
//!
//! The two clocks differ by an unknown offset, so a one-way delay means something only beside
//! another: the *base* is that of the empty path, and what lies above it may be a queue.

use super::transit::Passage;
use super::{Bytes, BytesPerSecond, Seconds, seconds};
use crate::ids::Time;
use crate::link::inbox::PeerMillis;

/// Samples are judged together over at least this long.
pub(super) const ROUND: Seconds = 0.1;
/// A queue is tolerated up to this, and some times the jitter.
const MIN_TOLERANCE: Seconds = 0.03;
const MAX_TOLERANCE: Seconds = 0.25;
/// More than two clocks drift apart in a second.
const DRIFT: f64 = 0.0005;
/// A lone gap of this length among the arrivals is an outage, and says nothing about capacity.
const OUTAGE: Seconds = 0.25;
/// Feedback is not expected sooner, nor waited for longer.
const FEEDBACK_TIMES: (Seconds, Seconds) = (0.001, 3.0);

/// What the samples of one round say.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub length: Seconds,
    /// The mean one-way delay.
    pub delay: Seconds,
    /// The least that a packet waited behind earlier bursts, if the base still holds.
    pub queue: Seconds,
    /// When its last packet was sent, and the bytes up to that packet's end.
    pub sent: Time,
    pub passed: Bytes,
}

#[derive(Clone, Copy)]
struct Sample {
    sent: Time,
    arrived: PeerMillis,
    passed: Bytes,
    delay: Seconds,
    follows_gap: bool,
}

#[derive(Clone, Copy)]
struct OpenRound {
    began: Time,
    samples: f64,
    delay_sum: Seconds,
    lowest: Seconds,
}

impl OpenRound {
    fn new(began: Time) -> Self {
        Self { began, samples: 0.0, delay_sum: 0.0, lowest: f64::INFINITY }
    }
}

#[derive(Default)]
pub(super) struct Path {
    last: Option<Sample>,
    round: Option<OpenRound>,
    base: Seconds,
    /// The mean change of the delay from one sample to the next.
    jitter: Seconds,
    /// Fading sums of the bytes that passed, and of the peer's time that they took.
    delivery: (Bytes, Seconds),
    /// The mean and the deviation of the time from sending to hearing of it, without the queue.
    feedback: Option<(Seconds, Seconds)>,
    /// When the last report came, and the last one that ended a long silence.
    reported: Option<Time>,
    stall_ended: Time,
}

impl Path {
    #[inline]
    pub fn is_known(&self) -> bool {
        self.last.is_some()
    }

    /// The delay above the base that is not taken for a queue.
    #[inline]
    pub fn tolerance(&self) -> Seconds {
        (MIN_TOLERANCE + 3.0 * self.jitter).min(MAX_TOLERANCE)
    }

    /// The rate at which packets have lately reached the peer, or been lost on the way.
    pub fn delivered(&self) -> BytesPerSecond {
        self.delivery.0 / self.delivery.1.max(ROUND / 10.0)
    }

    /// How long a packet usually stays unreported. The way back counts, with its queue.
    #[inline]
    pub fn feedback_time(&self) -> Seconds {
        let time = self.feedback.map_or(0.0, |(mean, deviation)| mean + 2.0 * deviation);
        time.clamp(FEEDBACK_TIMES.0, FEEDBACK_TIMES.1)
    }

    /// Nothing arrived for a long time before the last sample.
    #[inline]
    pub fn was_out(&self) -> bool {
        self.last.is_some_and(|last| last.follows_gap)
    }

    /// The last sample's delay above the base.
    #[inline]
    pub fn excess(&self) -> Seconds {
        self.last.map_or(0.0, |last| (last.delay - self.base).max(0.0))
    }

    /// The path has become longer.
    pub fn rebase(&mut self, delay: Seconds) {
        self.base = delay;
    }

    /// Lets the base rise. Beside a standing queue, that would hide more and more of it.
    pub fn allow_for_drift(&mut self, time: Seconds) {
        self.base += DRIFT * time;
    }

    /// Takes a report that came at `now`, and returns the round that it ends.
    #[inline]
    pub fn sample(&mut self, now: Time, passage: Passage, arrived: PeerMillis) -> Option<Round> {
        let Passage { sent, passed, .. } = passage;
        let mut sample = Sample { sent, arrived, passed, delay: 0.0, follows_gap: false };
        if let Some(last) = self.last {
            let spacing = seconds(last.sent, sent);
            let change = arrived.seconds_since(last.arrived, spacing) - spacing;
            sample.delay = last.delay + change;
            sample.follows_gap = spacing + change - passage.spacing > OUTAGE;
            // A queue drains no faster than time passes, and an outage is not jitter.
            self.jitter += (change.abs().min(self.tolerance()) - self.jitter) / 32.0;
            if !sample.follows_gap || last.follows_gap {
                self.delivery.0 += passed - last.passed;
                self.delivery.1 += (spacing + change).max(0.0);
            }
        }
        self.last = Some(sample);
        // The reports that one stall held up count as one.
        let reported = self.reported.replace(now).unwrap_or(now);
        if passage.oldest >= self.stall_ended {
            self.time_feedback(seconds(passage.oldest, now) - self.excess());
        }
        if seconds(reported.max(passage.oldest), now) > self.feedback_time() + OUTAGE {
            self.stall_ended = now;
        }

        let round = self.round.get_or_insert(OpenRound::new(now));
        round.samples += 1.0;
        round.delay_sum += sample.delay;
        // A burst may wait behind itself until the next one is due.
        round.lowest = round.lowest.min(sample.delay - passage.spacing);
        let length = seconds(round.began, now);
        if length < ROUND {
            return None;
        }
        let round = std::mem::replace(round, OpenRound::new(now));
        let delay = round.delay_sum / round.samples;
        self.base = self.base.min(delay);
        // Jitter blurs the times of arrival, so the rate is taken over longer.
        let kept = (0.5 + 10.0 * self.jitter).min(0.85);
        self.delivery = (self.delivery.0 * kept, self.delivery.1 * kept);
        Some(Round { length, delay, queue: round.lowest - self.base, sent, passed })
    }

    #[inline]
    fn time_feedback(&mut self, time: Seconds) {
        // One stall must not widen the window for long.
        let most = 1.5 * self.feedback_time() + ROUND;
        let (mean, deviation) = self.feedback.get_or_insert((time, 0.0));
        let error = time.clamp(0.0, most.max(*mean)) - *mean;
        *mean += error / 8.0;
        *deviation += (error.abs() - *deviation) / 8.0;
    }
}
