//! Chooses which objects of a group move, change and are replaced in each tick.

use std::ops::Range;

use super::group::Group;
use super::values::Dice;

/// How long an object moves, on average, before one at rest takes over.
const STRETCH_SECONDS: f64 = 3.0;

/// Turns a rate into whole counts that add up to it.
#[derive(Clone, Copy, Default)]
struct Owed(f64);

impl Owed {
    fn take(&mut self, more: f64) -> usize {
        // A rate such as 0.1 must not come a tick late from rounding.
        let count = (self.0 + more + 1e-9).floor();
        self.0 += more - count;
        count as usize
    }
}

pub(super) struct Herd {
    /// Its slots, those that move first.
    by_motion: Vec<u32>,
    moving: usize,
    /// Its slots again, in the order that the last draw left.
    deck: Vec<u32>,
    hand_overs: Owed,
    churn: Owed,
    /// By leaf.
    changes: Vec<Owed>,
}

fn draw<'a>(deck: &'a mut [u32], count: usize, dice: &mut Dice) -> &'a [u32] {
    let count = count.min(deck.len());
    for place in 0..count {
        deck.swap(place, place + dice.index(deck.len() - place));
    }
    &deck[..count]
}

impl Herd {
    pub fn new(group: &Group, slots: Range<u32>, dice: &mut Dice) -> Self {
        let mut deck: Vec<_> = slots.collect();
        let moving = (group.moving_share * deck.len() as f64).round() as usize;
        draw(&mut deck, moving, dice);
        Self {
            by_motion: deck.clone(),
            moving,
            deck,
            hand_overs: Owed::default(),
            churn: Owed::default(),
            changes: vec![Owed::default(); group.changes_per_second.len()],
        }
    }

    pub fn moving(&mut self, seconds: f64, dice: &mut Dice) -> Vec<u32> {
        let resting = self.by_motion.len() - self.moving;
        if resting > 0 {
            for _ in 0..self.hand_overs.take(self.moving as f64 * seconds / STRETCH_SECONDS) {
                self.by_motion.swap(dice.index(self.moving), self.moving + dice.index(resting));
            }
        }
        self.by_motion[..self.moving].to_vec()
    }

    /// `share` is the part of the herd that is due in a tick.
    pub fn changing(&mut self, leaf: usize, share: f64, dice: &mut Dice) -> Vec<u32> {
        let count = self.changes[leaf].take(share * self.deck.len() as f64);
        draw(&mut self.deck, count, dice).to_vec()
    }

    pub fn leaving(&mut self, per_tick: f64, dice: &mut Dice) -> Vec<u32> {
        draw(&mut self.deck, self.churn.take(per_tick), dice).to_vec()
    }
}
