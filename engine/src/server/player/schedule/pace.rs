//! How many bytes one player may be sent in this tick.

use std::time::Duration;

use super::bandwidth::Bandwidth;
use super::budget::Budget;
use crate::ids::Time;
use crate::link::{Bucket, Quota, RateControl};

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
    budget: Budget,
    reliable: Bucket,
    unreliable: Bucket,
    filled: Option<Time>,
    next_send: Time,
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
    /// message may take. With `path`, they also follow its rate.
    #[inline]
    pub fn allow(
        &mut self,
        now: Time,
        path: Option<&mut RateControl>,
        ceiling: usize,
        overhead: usize,
    ) -> Quota {
        let elapsed =
            self.filled.replace(now).map_or(Duration::from_millis(20), |filled| now.since(filled));
        let depth = self.datagram_bytes() + overhead;
        let interval = self.bandwidth.send_interval.min(SECOND);
        // A bucket holds what trickles in between two sends.
        let saved = |rate: u64| (rate as f64 * interval.as_secs_f64()) as usize;
        let mut total = self.path.map_or(ceiling, |(_, bytes)| bytes.min(ceiling));
        if let Some(rate) = self.bandwidth.bytes_per_second {
            // A record may need a whole datagram, which so low a budget can only average out.
            let is_strict = rate >= 2 * depth as u64;
            total =
                total.min(self.budget.fill(rate, (now, elapsed), (depth, saved(rate)), is_strict));
        }
        total = total.min(self.uplink_credit.map_or(usize::MAX, |credit| credit as usize));
        total = total.min(path.map_or(usize::MAX, |path| path.allow(now, depth, interval)));
        let throttle = |bucket: &mut Bucket, rate: Option<u64>| {
            rate.map_or(usize::MAX, |rate| {
                bucket.fill(rate as f64, elapsed, depth.saturating_add(saved(rate)))
            })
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
    pub fn spend(&mut self, now: Time, bytes: usize, (allowed, left): (Quota, Quota)) {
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
        if self.bandwidth.bytes_per_second.is_some() {
            self.budget.spend(now, bytes.min(allowed.total));
        }
        self.reliable.spend(allowed.reliable - left.reliable);
        self.unreliable.spend(allowed.unreliable - left.unreliable);
        self.uplink_credit =
            self.uplink_credit.map(|credit| (credit - bytes.min(allowed.total) as f64).max(0.0));
        if allowed.total > 0 {
            self.next_send = now + self.bandwidth.send_interval;
        }
    }
}
