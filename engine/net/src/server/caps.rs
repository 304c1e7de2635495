//! The caps on pending handshakes and on rates.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::NetConfig;

/// Lets so much through in a second, and as much in one burst.
pub(super) struct RateCap {
    per_second: f64,
    credit: f64,
    filled: Instant,
}

impl RateCap {
    pub fn new(per_second: u32, now: Instant) -> Self {
        Self { per_second: per_second.into(), credit: per_second.into(), filled: now }
    }

    pub fn admits(&mut self, now: Instant, cost: usize) -> bool {
        // Times from several sockets or threads are not quite in order.
        let elapsed = now.saturating_duration_since(self.filled);
        self.filled += elapsed;
        self.credit = (self.credit + self.per_second * elapsed.as_secs_f64()).min(self.per_second);
        let fits = self.credit >= cost as f64;
        self.credit -= if fits { cost as f64 } else { 0.0 };
        fits
    }
}

struct Pending {
    starts: RateCap,
    total: usize,
    by_site: HashMap<IpAddr, usize>,
}

/// Decides whether another handshake may start.
pub(super) struct Gate {
    pending: Arc<Mutex<Pending>>,
    max_pending: usize,
    max_per_site: usize,
}

/// A place among the pending handshakes, which is free again when this is dropped.
pub(super) struct Ticket {
    pending: Arc<Mutex<Pending>>,
    site: IpAddr,
}

impl Gate {
    pub fn new(config: &NetConfig, now: Instant) -> Self {
        let starts = RateCap::new(config.handshakes_per_second, now);
        Self {
            pending: Arc::new(Pending { starts, total: 0, by_site: HashMap::new() }.into()),
            max_pending: config.max_pending,
            max_per_site: config.max_pending_per_address,
        }
    }

    pub fn enter(&self, now: Instant, address: IpAddr) -> Option<Ticket> {
        // One IPv6 host has a whole /64 to send from.
        let site = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let mut pending = self.pending.lock();
        let has_room = pending.total < self.max_pending
            && pending.by_site.get(&site).is_none_or(|&count| count < self.max_per_site);
        (has_room && pending.starts.admits(now, 1)).then(|| {
            pending.total += 1;
            *pending.by_site.entry(site).or_default() += 1;
            Ticket { pending: self.pending.clone(), site }
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut pending = self.pending.lock();
        pending.total -= 1;
        if let Some(count @ 2..) = pending.by_site.remove(&self.site) {
            pending.by_site.insert(self.site, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn one_site_cannot_take_every_place() {
        let config = NetConfig { max_pending: 4, max_pending_per_address: 2, ..Default::default() };
        let now = Instant::now();
        let gate = Gate::new(&config, now);
        let enter = |address: &str| gate.enter(now, address.parse().unwrap());
        let mut held = vec![enter("2001:db8::1").unwrap(), enter("2001:db8::2").unwrap()];
        assert!(enter("2001:db8::3").is_none());
        held.extend([enter("192.0.2.1").unwrap(), enter("::ffff:192.0.2.1").unwrap()]);
        assert!(enter("192.0.2.2").is_none());
        held.remove(0);
        assert!(enter("192.0.2.1").is_none());
        assert!(enter("192.0.2.2").is_some());
        drop(held);
        assert!(gate.pending.lock().by_site.is_empty());
    }

    #[test]
    fn times_that_go_back_and_forth_earn_no_credit() {
        let start = Instant::now();
        let mut cap = RateCap::new(10, start + Duration::from_secs(1));
        let times = (0..100).map(|turn| start + Duration::from_secs(turn % 2));
        assert_eq!(times.filter(|&now| cap.admits(now, 1)).count(), 10);
    }

    #[test]
    fn handshakes_start_no_faster_than_the_cap_however_long_the_rest() {
        let config = NetConfig { handshakes_per_second: 10, ..Default::default() };
        let start = Instant::now();
        let gate = Gate::new(&config, start);
        let started = [0, 500, 60_000].map(|millis| {
            let now = start + Duration::from_millis(millis);
            (0..100).filter_map(|_| gate.enter(now, [192, 0, 2, 1].into())).count()
        });
        assert_eq!(started, [10, 5, 10]);
    }
}
