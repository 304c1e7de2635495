//! Spends a budget evenly, so that no one second has more than it.

use std::collections::VecDeque;
use std::time::Duration;

use crate::ids::Time;
use crate::link::Bucket;

const SECOND: Duration = Duration::from_secs(1);
/// Ticks that make up a second may add up to a little less.
const WINDOW: Duration = Duration::from_millis(999);

/// A second spends at most the tokens that it starts with and those that come in it. So they come
/// at the budget less the most that were held within the last second. A burst is then paid back
/// over a whole second, where a sliding window would leave a gap, and repeat both for ever.
///
/// What a send interval saves up is not paid back, or a long one would halve the budget. There the
/// sliding window does set the bound.
#[derive(Default)]
pub(super) struct Budget {
    bucket: Bucket,
    /// The most tokens in the second since `since`, and in the one before.
    peaks: [usize; 2],
    since: Time,
    /// The sends of the last second under this budget, and their bytes together.
    sends: VecDeque<(Time, usize)>,
    sent: usize,
    per_second: u64,
}

impl Budget {
    /// The bytes that may be sent now. Without `is_strict`, `per_second` is only an average.
    /// The bucket holds `depth`, and what is `saved` between two sends.
    #[inline]
    pub fn fill(
        &mut self,
        per_second: u64,
        (now, elapsed): (Time, Duration),
        (depth, saved): (usize, usize),
        is_strict: bool,
    ) -> usize {
        let is_new = std::mem::replace(&mut self.per_second, per_second) != per_second;
        while let Some((_, bytes)) =
            self.sends.pop_front_if(|send| is_new || now >= send.0 + WINDOW)
        {
            self.sent -= bytes;
        }
        let depth = depth.saturating_add(saved);
        if !is_strict {
            return self.bucket.fill(per_second as f64, elapsed, depth);
        }
        let per_second = usize::try_from(per_second).unwrap_or(usize::MAX);
        let most = saved.max(per_second / 2);
        let peak = self.peaks[0].max(self.peaks[1]).min(per_second / 2);
        let tokens = self.bucket.fill((per_second - peak) as f64, elapsed, depth);
        self.bucket.spend(tokens.saturating_sub(most));
        if now > self.since + SECOND {
            (self.peaks, self.since) = ([0, self.peaks[0]], now);
        }
        // The fraction of a token counts too.
        self.peaks[0] = self.peaks[0].max(tokens.saturating_add(1).saturating_sub(saved));
        tokens.min(most).min(per_second.saturating_sub(self.sent))
    }

    #[inline]
    pub fn spend(&mut self, now: Time, bytes: usize) {
        self.bucket.spend(bytes);
        self.sends.push_back((now, bytes));
        self.sent += bytes;
    }
}
