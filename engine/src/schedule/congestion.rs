//! Finds the rate at which state does not queue in the network.

use std::collections::VecDeque;
use std::time::Duration;

use crate::cache::prefetch;
use crate::ids::Time;
use crate::inbox::Sequence;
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

/// Once the path has been congested, it is given no more than it delivers in a round trip and this.
const WINDOW_SLACK: Duration = Duration::from_millis(130);
const MIN_WINDOW_BYTES: f64 = 6000.0;
/// Ticks whose packets are followed through the path.
const MAX_BURSTS: usize = 1024;

/// The link's totals after a tick that sent something, and when that was.
#[derive(Clone, Copy)]
struct Burst {
    end: Sequence,
    bytes_sent: u64,
    at: Time,
}

#[derive(Default)]
pub(super) struct Congestion {
    /// Those that may still be in the path. A deep queue holds packets long after their timeout.
    bursts: VecDeque<Burst>,
    bytes_passed: u64,
    /// In bytes per second, in the last two rounds.
    delivered: [f64; 2],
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

    /// Asks for what [`Self::observe`] reads.
    #[inline]
    pub fn prefetch(&self) {
        self.bursts.front().into_iter().chain(self.bursts.back()).for_each(prefetch);
    }

    /// Called after each settling of the link, with its new round-trip sample.
    #[inline]
    pub fn observe(&mut self, now: Time, link: &Link, sample: Option<Duration>) {
        let totals = link.totals;
        let sample = self.follow_bursts(now, link, sample);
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
        self.delivered = [acknowledged as f64 / elapsed.as_secs_f64(), self.delivered[0]];
        self.adjust(self.delivered[0], queue, is_lossy);
    }

    /// Returns the round trip, also of packets that were answered too late to give a `sample`.
    #[inline]
    fn follow_bursts(
        &mut self,
        now: Time,
        link: &Link,
        sample: Option<Duration>,
    ) -> Option<Duration> {
        let (end, bytes_sent) = (link.next_sequence(), link.totals.bytes_sent);
        let is_new =
            bytes_sent > self.bursts.back().map_or(self.bytes_passed, |last| last.bytes_sent);
        if let Some(at) = link.last_sent.filter(|_| is_new) {
            self.bursts.truncate(MAX_BURSTS - 1);
            self.bursts.reserve(32usize.saturating_sub(self.bursts.len()));
            self.bursts.push_back(Burst { end, bytes_sent, at });
        }
        let mut sent = None;
        while let Some(burst) = self.bursts.pop_front_if(|burst| burst.end <= link.passed()) {
            (self.bytes_passed, sent) = (burst.bytes_sent, Some(burst.at));
        }
        sample.or(sent.map(|sent| now.since(sent)))
    }

    /// The bytes that the path can be given before more of it is known to have passed.
    #[inline]
    pub fn window_room(&self, link: &Link, datagram_bytes: usize) -> usize {
        let Some(floor) = self.rate.and(self.floor()) else { return usize::MAX };
        let window =
            self.delivered[0].max(self.delivered[1]) * (floor + WINDOW_SLACK).as_secs_f64();
        let least = MIN_WINDOW_BYTES.max(2.0 * datagram_bytes as f64);
        (window.max(least) as u64).saturating_sub(link.totals.bytes_sent - self.bytes_passed)
            as usize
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
            let ceiling = (8.0 * delivered).max(self.safe_rate).max(2.0 * MIN_BYTES_PER_SECOND);
            self.rate = (was_limiting || rate < ceiling).then(|| (rate * growth).min(ceiling));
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
