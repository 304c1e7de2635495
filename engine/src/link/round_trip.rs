use std::time::Duration;

use crate::ids::Time;
use crate::link::inbox::Feedback;

const FIRST_GUESS: Duration = Duration::from_millis(200);
/// Allows for a peer that answers once in each of its frames.
const ANSWER_DELAY: Duration = Duration::from_millis(70);
/// The same for a peer, or an own end, whose frames have been seen to be slow.
const MAX_ANSWER_DELAY: Duration = Duration::from_secs(5);
const MAX_EXTRA_WAIT: Duration = Duration::from_millis(500);
const MAX_BACKOFFS: u32 = 6;

/// The round-trip estimate, and the waits for loss detection that follow from it.
#[derive(Default)]
pub(crate) struct RoundTrip {
    smoothed: Option<Duration>,
    /// The latest sample, until it is taken.
    sample: Option<Duration>,
    variation: Duration,
    /// Grows with each ACK that came after its packet was declared lost.
    extra_wait: Duration,
    /// The longest that an ACK has lately taken to be read, beyond the round trip.
    answer_delay: Duration,
    /// Timeouts in a row. Each doubles the next, so that a slow path gets its ACKs through.
    backoffs: u32,
    backed_off_at: Time,
}

impl RoundTrip {
    pub fn measured(&self) -> Option<Duration> {
        self.smoothed
    }

    pub fn take_sample(&mut self) -> Option<Duration> {
        self.sample.take()
    }

    pub fn estimate(&self) -> Duration {
        self.smoothed.unwrap_or(FIRST_GUESS)
    }

    /// The ages at which an overtaken packet, and any packet, counts as lost.
    pub(super) fn patience(&self) -> (Duration, Duration) {
        let expected = self.estimate() + self.extra_wait;
        let timeout = expected + self.variation * 4 + ANSWER_DELAY.max(self.answer_delay);
        (expected + self.variation * 2, timeout * (1 << self.backoffs))
    }

    /// `timed_out` is when the newest packet that has just timed out was sent.
    pub(super) fn learn(&mut self, now: Time, feedback: &Feedback, timed_out: Option<Time>) {
        if feedback.late_ack {
            self.extra_wait = (self.extra_wait + self.estimate() / 4 + Duration::from_millis(5))
                .min(MAX_EXTRA_WAIT);
        }
        if let Some(sample) = feedback.round_trip {
            let delay = feedback.waited.saturating_sub(sample).min(MAX_ANSWER_DELAY);
            self.answer_delay = delay.max(self.answer_delay - self.answer_delay / 8);
            let smoothed = self.smoothed.unwrap_or(sample);
            self.variation = (self.variation * 3 + smoothed.abs_diff(sample)) / 4;
            self.smoothed = Some((smoothed * 7 + sample) / 8);
            self.extra_wait -= self.extra_wait / 64;
            (self.sample, self.backoffs) = (Some(sample), 0);
        } else if timed_out.is_some_and(|sent| sent >= self.backed_off_at) {
            self.backoffs = (self.backoffs + 1).min(MAX_BACKOFFS);
            self.backed_off_at = now;
        }
    }
}
