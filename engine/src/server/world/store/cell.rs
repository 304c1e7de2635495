//! The values that are kept outside the columns: long fields and collections.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::ids::Tick;
use crate::schema::Shape;

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Bytes(Vec<u8>),
    Elements(Box<Elements>),
}

impl Default for Cell {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Cell {
    pub fn new(shape: Shape) -> Self {
        match shape {
            Shape::Data => Self::default(),
            Shape::List { max_len } | Shape::Map { max_len } => {
                Self::Elements(Box::new(Elements {
                    max_len: max_len as usize,
                    ..Elements::default()
                }))
            }
        }
    }
}

/// An element and its last change. One without words is a tombstone.
type Entry = (Tick, Option<Box<[u32]>>);

/// A list or a map, with the tick of each element's last change.
#[derive(Clone, Debug, Default)]
pub(crate) struct Elements {
    max_len: usize,
    entries: BTreeMap<u64, Entry>,
    by_tick: BTreeSet<(Tick, u64)>,
    tombstones: BTreeSet<(Tick, u64)>,
    /// The newest removal whose tombstone had to go.
    forgotten: Tick,
    /// Past every key that was ever used, so that a list never gives one out twice.
    next_key: u64,
}

impl Elements {
    pub fn len(&self) -> usize {
        self.entries.len() - self.tombstones.len()
    }

    pub fn next_key(&self) -> u64 {
        self.next_key
    }

    pub fn get(&self, key: u64) -> Option<&[u32]> {
        self.entries.get(&key)?.1.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &[u32])> {
        self.entries.iter().filter_map(|(&key, (_, words))| Some((key, words.as_deref()?)))
    }

    /// Says whether anything changed.
    pub fn insert(&mut self, key: u64, words: &[u32], tick: Tick) -> Result<bool, Error> {
        match self.get(key) {
            Some(old) if old == words => return Ok(false),
            Some(_) => {}
            None => Error::check_limit("elements in the collection", self.len() + 1, self.max_len)?,
        }
        self.next_key = self.next_key.max(key.saturating_add(1));
        self.replace(key, Some(words.into()), tick);
        Ok(true)
    }

    pub fn remove(&mut self, key: u64, tick: Tick) -> Result<(), Error> {
        self.get(key).ok_or(Error::NoSuchElement(key))?;
        self.replace(key, None, tick);
        self.tombstones.insert((tick, key));
        if self.tombstones.len() > self.max_len
            && let Some((tick, key)) = self.tombstones.pop_first()
        {
            self.by_tick.remove(&(tick, key));
            self.entries.remove(&key);
            self.forgotten = tick;
        }
        Ok(())
    }

    fn replace(&mut self, key: u64, words: Option<Box<[u32]>>, tick: Tick) {
        if let Some((before, _)) = self.entries.insert(key, (tick, words)) {
            self.by_tick.remove(&(before, key));
            self.tombstones.remove(&(before, key));
        }
        self.by_tick.insert((tick, key));
    }

    /// The elements that changed after `baseline`, by key, or `None` if a removal since is forgotten.
    pub fn changes_after(
        &self,
        baseline: Tick,
    ) -> Option<impl Iterator<Item = (u64, Option<&[u32]>)>> {
        (baseline >= self.forgotten).then(|| {
            let mut keys: Vec<u64> =
                self.by_tick.range((Tick(baseline.0 + 1), 0)..).map(|&(_, key)| key).collect();
            keys.sort_unstable();
            keys.into_iter().map(|key| (key, self.get(key)))
        })
    }
}
