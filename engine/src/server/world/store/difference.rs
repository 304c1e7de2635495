//! Takes a collection to a new content or order, and touches only what differs.

use std::collections::BTreeMap;

use super::journal::Journal;
use super::matching::match_lists;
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
        let (mut keys, old): (Vec<_>, Vec<_>) =
            self.elements().iter().map(|(key, words)| (Some(key.number()), words)).unzip();
        let matching = match_lists(&old, &Vec::from_iter(new.iter().map(|words| &**words)));
        let kept = matching.into_iter().map(|from| keys[from?].take()).collect();
        (kept, keys.into_iter().flatten().collect())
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
