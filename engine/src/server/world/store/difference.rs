//! Takes a collection to a new content or order, and touches only what differs.

use std::collections::{BTreeMap, VecDeque};

use imara_diff::{Algorithm, Diff, InternedInput};
use rustc_hash::FxHashMap;

use super::journal::Journal;
use crate::elements::Place;
use crate::error::Error;
use crate::ids::Tick;
use crate::schema::ElementKey;

impl Journal {
    /// Puts a list in this order of all its keys, with the fewest moves.
    pub fn arrange(&mut self, order: &[u64], tick: Tick) {
        let (settled, mut after) = (self.elements().settled(order.iter().copied()), None);
        for (&key, is_settled) in order.iter().zip(settled) {
            if !is_settled {
                self.place(key, Place { after }, tick);
            }
            after = Some(key);
        }
    }

    pub fn replace_list(&mut self, new: Vec<Box<[u32]>>, tick: Tick) -> Result<(), Error> {
        self.check_len(new.len())?;
        let (kept, dropped) = self.match_up(&new);
        dropped.into_iter().for_each(|key| _ = self.remove(&ElementKey::Number(key), tick));
        let mut order = Vec::with_capacity(new.len());
        for (key, words) in kept.into_iter().zip(new) {
            let key = key.unwrap_or(self.next_key());
            self.write(ElementKey::Number(key), words, tick)?;
            order.push(key);
        }
        self.arrange(&order, tick);
        Ok(())
    }

    /// The key that each new element takes over, if any, and the keys that none does.
    fn match_up(&self, new: &[Box<[u32]>]) -> (Vec<Option<u64>>, Vec<u64>) {
        let mut input = InternedInput::default();
        input.update_before(self.elements().iter().map(|(_, words)| words));
        input.update_after(new.iter().map(|words| &**words));
        let diff = Diff::compute(Algorithm::Myers, &input);
        let mut old: Vec<_> = self.elements().iter().map(|(key, _)| Some(key.number())).collect();
        let (mut kept, mut leavers) =
            (vec![None; new.len()], FxHashMap::<_, VecDeque<_>>::default());
        let mut stayers = Vec::new();
        for (at, &token) in input.before.iter().enumerate() {
            match diff.is_removed(at as u32) {
                true => leavers.entry(token).or_default().push_back(at),
                false => stayers.push(at),
            }
        }
        // An element that leaves one place and comes to another has moved.
        let mut stayers = stayers.into_iter();
        for (at, token) in input.after.iter().enumerate() {
            let from = match diff.is_added(at as u32) {
                true => leavers.get_mut(token).and_then(VecDeque::pop_front),
                false => stayers.next(),
            };
            kept[at] = from.and_then(|from| old[from].take());
        }
        // One that comes where another leaves is a change of that one.
        for hunk in diff.hunks() {
            let mut spare = hunk.before.filter_map(|at| old[at as usize].take());
            let vacant = kept[hunk.after.start as usize..hunk.after.end as usize].iter_mut();
            vacant.filter(|key| key.is_none()).for_each(|key| *key = spare.next());
        }
        (kept, old.into_iter().flatten().collect())
    }

    pub fn replace_map(
        &mut self,
        new: BTreeMap<ElementKey, Box<[u32]>>,
        tick: Tick,
    ) -> Result<(), Error> {
        self.check_len(new.len())?;
        let keys = self.elements().iter().map(|(key, _)| key);
        let dropped: Vec<_> = keys.filter(|key| !new.contains_key(key)).cloned().collect();
        dropped.iter().for_each(|key| _ = self.remove(key, tick));
        new.into_iter().try_for_each(|(key, words)| self.write(key, words, tick))
    }
}
