//! A seed's settings and budgets.

use std::time::Duration;

use syncgrove::{Bandwidth, ClientConfig, Config, Plane, Relevance, Threads, Tick, Time};

use crate::dice::Dice;

pub const RELEVANCES: [Relevance; 8] = {
    use Relevance::*;
    [Always, Always, Always, Near, Near, Near, Listed, Owner]
};

pub fn server(dice: &mut Dice, is_restless: bool) -> Config {
    let mut config = Config::default();
    config.threads = Threads::Inline;
    config.tick_rate = dice.of(&[10.0, 20.0, 20.0, 30.0, 30.0, 30.0, 60.0, 128.0]);
    config.history_ticks = dice.of(&[2, 4, 8, 16, 32]);
    config.grid.cell_size = dice.of(&[8.0, 32.0, 128.0]);
    config.grid.plane = dice.of(&[Plane::Xy, Plane::Xz]);
    config.grid.hysteresis = dice.of(&[0.0, 0.1, 0.1, 0.5]);
    config.grid.slow_distance = dice.one_in(4).then_some(15.0);
    config.relevance = dice.of(&RELEVANCES[..6]);
    config.max_objects = if !is_restless && dice.one_in(4) { 12 } else { 1 << 10 };
    config.max_events = dice.of(&[4, 1 << 18, 1 << 18]);
    config.timeout = dice.millis(&[3000, 10_000]);
    config.queue_bytes = dice.of(&[4 << 10, 1 << 20, 1 << 20, 1 << 20]);
    config.inbox_bytes = dice.of(&[4 << 10, 32 << 10]);
    config.calls_per_second = dice.of(&[5, 240, 240]);
    config.max_datagrams_per_tick = dice.of(&[1, 3, 256, 256]);
    config.uplink_bytes_per_second = dice.one_in(8).then_some(40_000);
    config.backs_off = dice.one_in(2);
    config.oldest_share = dice.of(&[0.25, 0.5, 1.0]);
    config.max_state_age = dice.one_in(4).then(|| dice.millis(&[50, 500]));
    config.checksums_per_tick = dice.of(&[0, 0, 0, 0, 1, 6]);
    config.authority.timeout = dice.millis(&[400, 2000, 2000]);
    config.authority.load_cap = dice.of(&[2, 256]);
    config.seed = dice.0.next_u64();
    // The short header wraps at each of these too.
    let wrap: u64 = dice.of(&[0, 1 << 11, 1 << 16, 1 << 32, 1 << 32, 1 << 60]);
    config.first_tick = Tick(wrap.saturating_sub(dice.0.below(150)).max(1));
    config
}

/// Just before a wrap of the millisecond counters, or at zero.
pub fn start(dice: &mut Dice) -> Time {
    Time::from_millis(dice.of::<u64>(&[0, 1 << 14, 1 << 32]).saturating_sub(dice.0.below(3000)))
}

pub fn client(dice: &mut Dice, timeout: Duration, is_restless: bool) -> ClientConfig {
    let mut config = ClientConfig::default();
    // The rig picks the nonce, and the trace must not show a random one.
    config.nonce = 0;
    config.timeout = timeout;
    config.datagram_bytes = dice.of(&[320, 1200]);
    config.bytes_per_second = dice.of(&[4000, 256 << 10, 256 << 10]);
    config.queue_bytes = dice.of(&[4 << 10, 1 << 20, 1 << 20, 1 << 20]);
    // A client that refuses packets for want of room has no bound on its waits.
    config.max_events = if !is_restless && dice.one_in(4) { 3 } else { 1 << 20 };
    config
}

pub fn bandwidth(dice: &mut Dice, least_datagram: usize, is_restless: bool) -> Bandwidth {
    let mut bandwidth = Bandwidth::default();
    bandwidth.datagram_bytes = dice.of(&[0, 500, 1200, 1200]).max(least_datagram);
    if is_restless {
        bandwidth.send_interval = dice.millis(&[0, 0, 0, 50]);
        bandwidth.bytes_per_second = dice.of(&[None, None, Some(4000), Some(16_000)]);
    } else if dice.one_in(2) {
        bandwidth.send_interval = dice.millis(&[0, 0, 50, 200]);
        bandwidth.bytes_per_second = dice.of(&[None, Some(700), Some(3000), Some(20_000)]);
        bandwidth.reliable_bytes_per_second = dice.one_in(4).then_some(1500);
        bandwidth.unreliable_bytes_per_second = dice.one_in(4).then_some(500);
    }
    bandwidth
}
