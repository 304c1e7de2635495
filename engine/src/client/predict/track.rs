//! What the game has predicted for one node, tick by tick.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::client::blend::{Correction, Pose};
use crate::ids::Tick;
use crate::schema::{FieldLayout, NodeLayout, NodePlace, Smoothing};

pub(super) type Words = SmallVec<[u32; 12]>;

pub(super) struct Track {
    /// In the server's schema.
    pub place: NodePlace,
    /// A bit for each word that counts in a comparison: those of the fields that this client has.
    known: u128,
    /// The ticks at which the value changed, oldest first. The first value also stands for all before.
    values: VecDeque<(Tick, Words)>,
    /// The newest state that it was compared with. A replay leaves the values up to there alone.
    pub confirmed: Tick,
    /// The tick that the game has last written.
    stepped: Tick,
    /// The pose that a tick had before the rollbacks since the last frame.
    undone: Option<(Tick, Pose)>,
    pub correction: Correction,
}

impl Track {
    pub fn new(node: &NodeLayout, fields: &[FieldLayout], (tick, words): (Tick, &[u32])) -> Self {
        let known = fields.iter().filter(|field| field.stand_in.is_none());
        let known = known.flat_map(FieldLayout::range).fold(0, |mask, at| mask | 1 << at);
        Self {
            place: node.place(),
            known: known | u128::from(node.set.is_removable),
            values: [(tick, words.into())].into(),
            confirmed: tick,
            stepped: Tick(0),
            undone: None,
            correction: Correction::default(),
        }
    }

    pub fn at(&self, tick: Tick) -> &Words {
        &self.values[self.values.partition_point(|&(own, _)| own <= tick).max(1) - 1].1
    }

    /// The value within the step of `tick`: that of the tick before, until the game writes it.
    pub fn during(&self, tick: Tick) -> &Words {
        self.at(if self.stepped == tick { tick } else { tick.back(1) })
    }

    /// `kept` is the oldest tick that a rollback can go to.
    pub fn write(&mut self, tick: Tick, words: Words, kept: Tick) {
        self.stepped = tick;
        if tick > self.confirmed && *self.at(tick) != words {
            self.replace_from(tick, words);
        }
        self.forget_before(kept);
    }

    fn replace_from(&mut self, tick: Tick, words: Words) {
        self.values.truncate(self.values.partition_point(|&(own, _)| own < tick));
        self.values.push_back((tick, words));
    }

    fn forget_before(&mut self, kept: Tick) {
        let stale = self.values.partition_point(|&(own, _)| own <= kept);
        self.values.drain(..stale.saturating_sub(1));
    }

    /// Takes the server's words as of a tick. If it had predicted others, it returns those.
    pub fn confirm(
        &mut self,
        node: &NodeLayout,
        (tick, words): (Tick, &[u32]),
        [kept, newest]: [Tick; 2],
    ) -> Option<Words> {
        if tick <= self.confirmed {
            return None;
        }
        let (predicted, mut pairs) = (self.at(tick).clone(), words.iter().enumerate());
        self.confirmed = tick;
        if pairs.all(|(at, &word)| self.known >> at & 1 == 0 || predicted[at] == word) {
            return None;
        }
        self.note_undone(node, newest);
        let cuts = node.smoothing.map(|Smoothing { cut, .. }| (predicted[cut], words[cut]));
        if cuts.is_some_and(|(before, after)| Smoothing::is_teleport(before, after)) {
            (self.undone, self.correction) = (None, Correction::default());
        }
        self.replace_from(tick, words.into());
        self.forget_before(kept);
        Some(predicted)
    }

    /// Forgets what was predicted after `tick`, up to `newest`.
    pub fn roll_back(&mut self, node: &NodeLayout, tick: Tick, newest: Tick) {
        self.note_undone(node, newest);
        let last = tick.max(self.confirmed);
        self.values.truncate(self.values.partition_point(|&(own, _)| own <= last).max(1));
        self.stepped = Tick(0);
    }

    fn note_undone(&mut self, node: &NodeLayout, newest: Tick) {
        if self.undone.is_none() && self.correction.is_drawn() {
            self.undone = Some((newest, Pose::read(node, self.at(newest))));
        }
    }

    /// The pose of one tick before the rollbacks since the last call, and after them.
    pub fn take_error(&mut self, node: &NodeLayout) -> Option<[Pose; 2]> {
        self.undone.take().map(|(tick, was)| [was, Pose::read(node, self.at(tick))])
    }
}
