//! How soon the state near each player is fresh again after a link's stall.

use std::time::Duration;

use syncgrove::Time;

/// Near state is fresh when no write that is missing is older than this.
const FRESH: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(crate) struct Recovery {
    /// The last moment seen of the latest stall.
    stall_end: Time,
    /// The players who have not been fresh since.
    waiting: Vec<usize>,
    /// `None` until a stall has ended.
    pub longest: Option<Duration>,
}

impl Recovery {
    /// A wait that the next stall cuts short counts up to there.
    pub fn observe(
        &mut self,
        now: Time,
        is_stalled: bool,
        players: impl Iterator<Item = usize>,
        near_staleness: impl Fn(usize) -> Duration,
    ) {
        if is_stalled {
            (self.stall_end, self.waiting) = (now, players.collect());
        } else if !self.waiting.is_empty() {
            self.longest = self.longest.max(Some(now.since(self.stall_end)));
            self.waiting.retain(|&player| near_staleness(player) > FRESH);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_player_sets_the_time() {
        let mut recovery = Recovery::default();
        for millis in (0..5000).step_by(100) {
            let is_stale = |player| millis < [2200, 2700][player];
            let staleness = |player| FRESH * (1 + u32::from(is_stale(player)));
            let is_stalled = (1000..=2000).contains(&millis);
            recovery.observe(Time::from_millis(millis), is_stalled, 0..2, staleness);
        }
        assert_eq!(recovery.longest, Some(Duration::from_millis(700)));
    }
}
