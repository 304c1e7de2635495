//! How many bytes one player may be sent in this tick.

use std::collections::VecDeque;
use std::time::Duration;

use super::bandwidth::{Bandwidth, Bucket};
use super::congestion::Congestion;
use crate::cache::prefetch;
use crate::ids::Time;
use crate::link::{Link, Quota};

const SECOND: Duration = Duration::from_secs(1);
/// A short budget saves up for a datagram of at least this size, or headers would eat it all.
const WORTHWHILE_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Pace {
    pub bandwidth: Bandwidth,
    /// What the transport can take: the longest datagram, and the bytes in each tick.
    pub path: Option<(usize, usize)>,
    /// Under a server-wide cap: the bytes that this player has been dealt.
    pub uplink_credit: Option<f64>,
    congestion: Congestion,
    budget: Bucket,
    network: Bucket,
    reliable: Bucket,
    unreliable: Bucket,
    filled: Option<Time>,
    next_send: Time,
    /// What was sent within the last second, if there is a budget.
    recent: VecDeque<(Time, usize)>,
    recent_bytes: usize,
    last_spent: usize,
    /// The start of the second that is being measured, and its bytes.
    measuring: (Time, usize),
    pub bytes_per_second: u64,
}

impl Pace {
    pub fn new(bandwidth: Bandwidth) -> Self {
        Self { bandwidth, ..Self::default() }
    }

    #[inline]
    pub fn datagram_bytes(&self) -> usize {
        self.path.map_or(usize::MAX, |(datagram, _)| datagram).min(self.bandwidth.datagram_bytes)
    }

    #[inline]
    pub fn observe(&mut self, now: Time, link: &Link, sample: Option<Duration>) {
        self.congestion.observe(now, link, sample);
    }

    #[inline]
    pub fn prefetch(&self) {
        self.congestion.prefetch();
        self.recent.front().into_iter().for_each(prefetch);
    }

    pub fn loss(&self) -> f64 {
        self.congestion.loss
    }

    pub fn backed_off_to(&self) -> Option<u64> {
        self.congestion.rate.map(|rate| rate as u64)
    }

    /// How much more credit the player could use.
    pub fn uplink_room(&self, overhead: usize) -> f64 {
        ((2 * self.last_spent + self.datagram_bytes() + overhead) as f64
            - self.uplink_credit.unwrap_or(0.0))
        .max(0.0)
    }

    /// Whether the send interval has passed. `slack` lets a tick that is a little early count.
    #[inline]
    pub fn is_turn(&self, now: Time, slack: Duration) -> bool {
        now + slack >= self.next_send
    }

    /// The bytes that may be sent now, of at most `ceiling`, and how many of them each kind of
    /// message may take.
    #[inline]
    pub fn allow(
        &mut self,
        now: Time,
        link: &Link,
        ceiling: usize,
        (overhead, backs_off): (usize, bool),
    ) -> Quota {
        let elapsed =
            self.filled.replace(now).map_or(Duration::from_millis(20), |filled| now.since(filled));
        let depth = self.datagram_bytes() + overhead;
        // A bucket holds what trickles in between two sends.
        let interval = self.bandwidth.send_interval.min(SECOND).as_secs_f64();
        let fill = |bucket: &mut Bucket, rate: f64| {
            bucket.fill(rate, elapsed, depth.saturating_add((rate * interval) as usize))
        };
        let mut total = self.path.map_or(ceiling, |(_, bytes)| bytes.min(ceiling));
        if let Some(rate) = self.bandwidth.bytes_per_second {
            while let Some((_, bytes)) =
                self.recent.pop_front_if(|&mut (sent, _)| now > sent + SECOND)
            {
                self.recent_bytes -= bytes;
            }
            // A record may need a whole datagram, which so low a budget can only average out.
            let in_window = if rate < 2 * depth as u64 {
                usize::MAX
            } else {
                (rate as usize).saturating_sub(self.recent_bytes)
            };
            let saved = fill(&mut self.budget, rate as f64);
            // Saving up while the window is full would repeat a burst, and its gap, in every second.
            self.budget.spend(saved.saturating_sub(in_window.saturating_add(WORTHWHILE_BYTES)));
            total = total.min(saved).min(in_window);
        }
        total = total.min(self.uplink_credit.map_or(usize::MAX, |credit| credit as usize));
        if backs_off {
            if let Some(rate) = self.congestion.rate {
                total = total
                    .min(fill(&mut self.network, rate))
                    .min(self.congestion.window_room(link, depth));
            }
            total = if self.congestion.is_stalled(now, link) { 0 } else { total };
        }
        let throttle = |bucket: &mut Bucket, rate: Option<u64>| {
            rate.map_or(usize::MAX, |rate| fill(bucket, rate as f64))
        };
        Quota {
            total: if total < WORTHWHILE_BYTES { 0 } else { total },
            reliable: throttle(&mut self.reliable, self.bandwidth.reliable_bytes_per_second),
            unreliable: throttle(&mut self.unreliable, self.bandwidth.unreliable_bytes_per_second),
            is_opening: false,
        }
    }

    /// Records what the tick sent. `allowed` and `left` are the quota before and after.
    #[inline]
    pub fn spend(
        &mut self,
        now: Time,
        bytes: usize,
        (allowed, left): (Quota, Quota),
        wanted_more: bool,
    ) {
        self.congestion.was_limiting |= wanted_more;
        if now >= self.measuring.0 + SECOND {
            self.bytes_per_second =
                (self.measuring.1 as f64 / now.since(self.measuring.0).as_secs_f64()) as u64;
            self.measuring = (now, 0);
        }
        if bytes == 0 {
            return;
        }
        (self.last_spent, self.measuring.1) = (bytes, self.measuring.1 + bytes);
        // Keep-alives are not charged, or they would keep a tiny budget from ever saving up.
        self.budget.spend(bytes.min(allowed.total));
        self.network.spend(bytes);
        self.reliable.spend(allowed.reliable - left.reliable);
        self.unreliable.spend(allowed.unreliable - left.unreliable);
        self.uplink_credit =
            self.uplink_credit.map(|credit| (credit - bytes.min(allowed.total) as f64).max(0.0));
        if self.bandwidth.bytes_per_second.is_some() {
            self.recent.push_back((now, bytes));
            self.recent_bytes += bytes;
        }
        if allowed.total > 0 {
            self.next_send = now + self.bandwidth.send_interval;
        }
    }
}
