//! Finds the rate at which state does not queue in the network.

use std::time::Duration;

use crate::ids::Time;
use crate::link::Link;

const MIN_ROUND: Duration = Duration::from_millis(100);
/// A round trip this much above the path's shortest means a queue, not jitter.
const QUEUE_DELAY: Duration = Duration::from_millis(80);
/// The shortest round trip is forgotten after one to two of these, in case the path has changed.
const FLOOR_LIFE: Duration = Duration::from_secs(15);
/// Radio links lose packets at any rate, so only this share is taken for congestion.
const HEAVY_LOSS: f64 = 0.35;
const MIN_PACKETS_FOR_LOSS: u64 = 48;
const MIN_BYTES_PER_SECOND: f64 = 6000.0;
/// With this much unanswered for too long, the path has stalled and only keep-alives are sent.
const STALL_BYTES: u64 = 4800;
const STALL_GRACE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(super) struct Congestion {
    /// In bytes per second. `None` while the path has taken all that it was given.
    pub rate: Option<f64>,
    /// The rate grows fast up to here, and then carefully.
    safe_rate: f64,
    /// The rate kept something back in this round.
    pub was_limiting: bool,
    round_start: Time,
    acknowledged_at_start: u64,
    shortest_in_round: Option<Duration>,
    floors: [Option<Duration>; 2],
    floor_start: Time,
    /// Acknowledged and lost packets when loss was last judged.
    judged: (u64, u64),
    pub loss: f64,
    sent_when_answered: u64,
    unanswered_since: Option<Time>,
    seen_acknowledged: u64,
}

impl Congestion {
    fn floor(&self) -> Option<Duration> {
        self.floors.into_iter().flatten().min()
    }

    /// Called after each settling of the link, with its new round-trip sample.
    #[inline]
    pub fn observe(&mut self, now: Time, link: &Link, sample: Option<Duration>) {
        let totals = link.totals;
        if std::mem::replace(&mut self.seen_acknowledged, totals.packets_acknowledged)
            != totals.packets_acknowledged
            || sample.is_some()
        {
            (self.sent_when_answered, self.unanswered_since) = (totals.bytes_sent, None);
        } else if totals.bytes_sent - self.sent_when_answered > STALL_BYTES {
            self.unanswered_since.get_or_insert(now);
        }
        let Some(sample) = sample else { return };
        if now >= self.floor_start + FLOOR_LIFE {
            (self.floors, self.floor_start) = ([None, self.floors[0]], now);
        }
        for shortest in [&mut self.floors[0], &mut self.shortest_in_round] {
            *shortest = Some(shortest.map_or(sample, |shortest| shortest.min(sample)));
        }
        let (floor, elapsed) = (self.floor().unwrap_or(sample), now.since(self.round_start));
        if elapsed < floor.max(MIN_ROUND) {
            return;
        }
        let acknowledged = totals.bytes_acknowledged
            - std::mem::replace(&mut self.acknowledged_at_start, totals.bytes_acknowledged);
        let queue = self.shortest_in_round.take().unwrap_or(sample).saturating_sub(floor);
        let is_lossy = self.judge_loss(totals.packets_acknowledged, totals.packets_lost);
        self.round_start = now;
        self.adjust(acknowledged as f64 / elapsed.as_secs_f64(), queue, is_lossy);
    }

    fn judge_loss(&mut self, acknowledged: u64, lost: u64) -> bool {
        let (newly_lost, settled) =
            (lost - self.judged.1, acknowledged + lost - self.judged.0 - self.judged.1);
        if settled < MIN_PACKETS_FOR_LOSS {
            return false;
        }
        (self.judged, self.loss) = ((acknowledged, lost), newly_lost as f64 / settled as f64);
        self.loss > HEAVY_LOSS
    }

    fn adjust(&mut self, delivered: f64, queue: Duration, is_lossy: bool) {
        let was_limiting = std::mem::take(&mut self.was_limiting);
        if queue > QUEUE_DELAY || is_lossy {
            // Send less than arrives, by enough to drain the queue within about half a second.
            let rate = delivered * (1.0 - 2.0 * queue.as_secs_f64()).clamp(0.5, 0.9);
            self.safe_rate = delivered.max(self.safe_rate * 0.85);
            self.rate = Some(rate.min(self.rate.unwrap_or(rate)).max(MIN_BYTES_PER_SECOND));
        } else if let Some(rate) = self.rate {
            let growth = match () {
                () if queue > QUEUE_DELAY / 2 && was_limiting => 1.03,
                () if rate * 2.0 < self.safe_rate => 2.0,
                () => 1.2,
            };
            self.rate = Some(rate * growth).filter(|&rate| was_limiting || rate < 8.0 * delivered);
        }
    }

    #[inline]
    pub fn is_stalled(&self, now: Time, link: &Link) -> bool {
        self.unanswered_since.is_some_and(|since| {
            let round_trip = link.round_trip.estimate();
            now > since
                + self.floor().map_or(round_trip, |floor| round_trip.min(floor + QUEUE_DELAY))
                + STALL_GRACE
        })
    }
}
