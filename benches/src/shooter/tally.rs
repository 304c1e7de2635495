//! Holds what the players of the shooter saw against what its server did.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use syncgrove::{ObjectId, Tick};
use syncgrove_shooter::{News, Ruling};

#[derive(Default)]
pub(super) struct Tally {
    /// The ticks in which a soldier met what its player could not know.
    surprises: BTreeSet<(ObjectId, Tick)>,
    /// Whom each shot has hit for its shooter, and for the server. One that an end did not fire has
    /// hit nobody there.
    shots: BTreeMap<(Tick, ObjectId), [Option<ObjectId>; 2]>,
    /// The tick of each, and whether it was needless.
    rollbacks: Vec<(Tick, bool)>,
}

impl Tally {
    pub fn note_ruling(&mut self, tick: Tick, ruling: Ruling) {
        match ruling {
            Ruling::Shot(soldier, hit) => self.shots.entry((tick, soldier)).or_default()[1] = hit,
            Ruling::Surprise(soldier) => _ = self.surprises.insert((soldier, tick)),
        }
    }

    /// `compared` is the newest state that the player had before this frame.
    pub fn note_news(&mut self, soldier: ObjectId, compared: Tick, news: &News) {
        match *news {
            News::Shot(tick, hit) => self.shots.entry((tick, soldier)).or_default()[0] = hit,
            News::Rollback(ref rollback) => self.note_rollback(soldier, compared, rollback.tick),
            _ => {}
        }
    }

    fn note_rollback(&mut self, soldier: ObjectId, compared: Tick, tick: Tick) {
        let mut since = self.surprises.range((soldier, Tick(compared.0 + 1))..);
        self.rollbacks.push((tick, since.next().is_none_or(|&own| own > (soldier, tick))));
    }

    /// All of them, and the needless ones.
    pub fn rollbacks(&self, ticks: &RangeInclusive<Tick>) -> [usize; 2] {
        let all = self.rollbacks.iter().filter(|(tick, _)| ticks.contains(tick));
        [all.clone().count(), all.filter(|(_, is_needless)| *is_needless).count()]
    }

    /// All of them, those that have hit on the server, and those that both ends judge alike.
    pub fn shots(&self, ticks: &RangeInclusive<Tick>) -> [usize; 3] {
        let all = self.shots.iter().filter(|((tick, _), _)| ticks.contains(tick)).map(|own| own.1);
        let hits = all.clone().filter(|[_, judged]| judged.is_some()).count();
        [all.clone().count(), hits, all.filter(|[seen, judged]| seen == judged).count()]
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use super::*;

    #[test]
    fn a_rollback_needs_a_surprise_of_its_own_and_a_hit_needs_both_ends() {
        let [own, other] =
            [1, 2].map(|slot| ObjectId::from_bits(NonZeroU64::MIN.saturating_add(slot)));
        let (mut tally, all) = (Tally::default(), Tick(0)..=Tick(99));
        tally.note_ruling(Tick(10), Ruling::Surprise(own));
        for (soldier, compared, tick) in [(own, 8, 11), (own, 10, 11), (own, 8, 9), (other, 8, 11)]
        {
            tally.note_rollback(soldier, Tick(compared), Tick(tick));
        }
        assert_eq!(tally.rollbacks(&all), [4, 3]);

        [20, 21]
            .map(Tick)
            .into_iter()
            .for_each(|tick| tally.note_ruling(tick, Ruling::Shot(own, Some(other))));
        [21, 22]
            .map(Tick)
            .into_iter()
            .for_each(|tick| tally.note_news(own, tick, &News::Shot(tick, Some(other))));
        assert_eq!(tally.shots(&all), [3, 2, 1]);
    }
}
