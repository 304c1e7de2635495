//! Byte budgets.

use std::time::Duration;

/// What one player may be sent. Every budget counts `Config::datagram_overhead` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bandwidth {
    /// The longest datagram. Past the path's own limit, datagrams are split or lost.
    pub datagram_bytes: usize,
    /// The least time between two sends. A critical change or a call does not wait for it.
    pub send_interval: Duration,
    /// The most that is sent in any one second. Below two datagrams it is an average, and
    /// keep-alives, about 160 bytes a second, are sent even when it is used up.
    pub bytes_per_second: Option<u64>,
    /// Of that, the average for reliable messages and calls.
    pub reliable_bytes_per_second: Option<u64>,
    /// Of that, the average for unreliable messages and calls.
    pub unreliable_bytes_per_second: Option<u64>,
}

impl Default for Bandwidth {
    fn default() -> Self {
        Self {
            datagram_bytes: 1200,
            send_interval: Duration::ZERO,
            bytes_per_second: None,
            reliable_bytes_per_second: None,
            unreliable_bytes_per_second: None,
        }
    }
}

/// The share that each player may add to its credit, so that all together add `total`, when each
/// has only so much room. Sorts `rooms`.
pub(crate) fn share_uplink(mut total: f64, rooms: &mut [f64]) -> f64 {
    rooms.sort_unstable_by(f64::total_cmp);
    for (served, &room) in rooms.iter().enumerate() {
        let share = total / (rooms.len() - served) as f64;
        if room >= share {
            return share;
        }
        total -= room;
    }
    f64::INFINITY
}
