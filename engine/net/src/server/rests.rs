//! How long a busy worker lets packets collect in its socket.
//!
//! Waking for a few packets costs more than decrypting them, and a packet has no effect before the
//! game's next ingest. So a worker reads seldom while that is far off, and often as it comes near.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use syncgrove::Time;

const SHORTEST: Duration = Duration::from_millis(1);
/// Where the system does not stamp packets, a rest would count as a delay of the path.
const LONGEST: Duration =
    if cfg!(target_os = "linux") { Duration::from_millis(8) } else { SHORTEST };
/// As many of the longest packets as fit a socket of Linux's default size, with room to spare.
const MAX_COLLECTED: u32 = 128;

/// When the game is expected to ingest next. Only the game's thread writes it.
#[derive(Default)]
pub(super) struct IngestForecast {
    /// All in microseconds.
    last: AtomicU64,
    last_gap: AtomicU64,
    next: AtomicU64,
}

impl IngestForecast {
    /// Takes the shorter of the last two gaps, since a guess that is early costs only processor time.
    pub fn note_ingest(&self, now: Time) {
        let now = now.as_micros();
        let gap = now.saturating_sub(self.last.swap(now, Ordering::Relaxed));
        let gap_before = self.last_gap.swap(gap, Ordering::Relaxed);
        self.next.store(now + gap.min(gap_before), Ordering::Relaxed);
    }

    /// The rest after a read that took the `packets` of the last `period`.
    pub fn rest(&self, now: Time, packets: usize, period: Duration) -> Duration {
        let until_ingest = Time::from_micros(self.next.load(Ordering::Relaxed)).since(now);
        let until_full = period * MAX_COLLECTED / packets.max(1) as u32;
        (until_ingest / 2).min(until_full).clamp(SHORTEST, LONGEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn after_ingests_at(millis: &[u64]) -> IngestForecast {
        let forecast = IngestForecast::default();
        millis.iter().for_each(|&at| forecast.note_ingest(ms(at).into()));
        forecast
    }

    #[test]
    fn rests_shrink_towards_the_next_ingest_and_stay_short_while_it_is_overdue() {
        let forecast = after_ingests_at(&[100, 132, 164]);
        let rests = [164, 188, 192, 195, 500].map(|at| forecast.rest(ms(at).into(), 1, ms(8)));
        assert_eq!(rests, [8, 4, 2, 1, 1].map(|rest| ms(rest).min(LONGEST)));
    }

    #[test]
    fn one_long_frame_does_not_lengthen_them() {
        let forecast = after_ingests_at(&[100, 104, 400]);
        assert_eq!(forecast.rest(ms(400).into(), 1, ms(8)), ms(2).min(LONGEST));
    }

    #[test]
    fn heavy_traffic_is_read_before_it_fills_the_socket() {
        let forecast = after_ingests_at(&[100, 200, 300]);
        let rests = [128, 512, 9000].map(|packets| forecast.rest(ms(300).into(), packets, ms(8)));
        assert_eq!(rests, [8, 2, 1].map(|rest| ms(rest).min(LONGEST)));
    }
}
