//! How far back a unit's history must reach.

use crate::ids::Tick;
use crate::wire::Base;

pub(super) struct Retention {
    /// A packet that is more ticks than this older than the newest is refused.
    reorder_ticks: u64,
    /// The greatest age of a delta's base.
    history_ticks: u64,
    /// What the game's poses need.
    blended_ticks: u64,
    /// The tick of the newest packet that has overtaken another, which may yet come.
    overtaking: Option<Tick>,
    /// Ticks to keep behind the states that a unit's newest delta could build on.
    kept_ticks: u64,
    /// No packet that is still taken has its base before this tick.
    oldest_base: Tick,
}

impl Retention {
    pub fn new(reorder_ticks: u64, history_ticks: u64) -> Self {
        let (overtaking, oldest_base) = (None, Tick(0));
        Self {
            reorder_ticks,
            history_ticks,
            blended_ticks: 0,
            overtaking,
            kept_ticks: 0,
            oldest_base,
        }
    }

    pub fn reorder_ticks(&self) -> u64 {
        self.reorder_ticks
    }

    /// Keeps enough for poses that are so many ticks behind, and for the samples before those.
    pub fn keep_for_blending(&mut self, delay_ticks: u64) {
        self.blended_ticks = (delay_ticks + delay_ticks / 4).max(self.reorder_ticks);
    }

    /// The packet before that of this tick is missing.
    pub fn note_gap(&mut self, tick: Tick) {
        self.overtaking = self.overtaking.max(Some(tick));
    }

    /// Takes the tick of the newest packet.
    #[inline]
    pub fn advance(&mut self, newest: Tick) {
        let awaits_packet = self.overtaking >= Some(newest.back(self.reorder_ticks));
        self.kept_ticks =
            self.blended_ticks.max(if awaits_packet { self.reorder_ticks } else { 0 });
        self.oldest_base =
            newest.back(self.kept_ticks.max(self.reorder_ticks) + self.history_ticks);
    }

    /// Of the states up to this tick only the newest is of use, to a unit with a delta from `base`.
    /// That is because the server's baseline never goes back.
    #[inline(always)]
    pub fn horizon(&self, base: Option<Tick>) -> Tick {
        let behind_base =
            base.map(|base| base.back(u64::from(Base::TREND_TICKS) + self.kept_ticks));
        self.oldest_base.max(behind_base.unwrap_or(Tick(0)))
    }
}
