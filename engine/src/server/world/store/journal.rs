//! A collection on the server: its elements, and when each was last written or moved.

use std::collections::{BTreeMap, BTreeSet};

use crate::elements::{ElementEdit, ElementEdits, Elements, Place};
use crate::error::Error;
use crate::ids::Tick;
use crate::schema::{CollectionLayout, ElementKey};

/// The last changes of an element. For one that is gone, both are its removal.
#[derive(Clone, Copy, Debug)]
struct Changes {
    written: Tick,
    /// It was added or moved. The elements that were not keep their order among themselves, so a
    /// move names only one.
    placed: Tick,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    elements: Elements,
    max_len: usize,
    is_list: bool,
    changes: BTreeMap<ElementKey, Changes>,
    by_tick: BTreeSet<(Tick, ElementKey)>,
    tombstones: BTreeSet<(Tick, ElementKey)>,
    /// The newest removal that has no tombstone.
    forgotten: Tick,
    /// Past every key that was ever used, so that a list never gives one out twice.
    next_key: u64,
    has_changed: bool,
}

impl Journal {
    /// About the memory of an element besides its words, or of a tombstone.
    pub const ELEMENT_BYTES: usize = 256;

    pub fn new(layout: &CollectionLayout) -> Self {
        Self { max_len: layout.max_len, is_list: layout.is_list, ..Self::default() }
    }

    pub fn elements(&self) -> &Elements {
        &self.elements
    }

    pub fn next_key(&self) -> u64 {
        self.next_key
    }

    /// Has a list give out no key below this one.
    pub fn skip_keys(&mut self, next_key: u64) {
        self.next_key = self.next_key.max(next_key);
    }

    /// Its elements and tombstones.
    pub fn entry_count(&self) -> usize {
        self.changes.len()
    }

    /// Makes another journal's edits. `None` if they do not fit.
    pub fn apply(
        &mut self,
        layout: &CollectionLayout,
        edits: ElementEdits,
        tick: Tick,
    ) -> Option<()> {
        for edit in edits.steps(layout, &self.elements) {
            if edit.is_removal() {
                self.remove(&edit.key, tick);
            }
            let ElementEdit { key, words, place } = edit;
            let number = key.number();
            words.map_or(Ok(()), |words| self.write(key, words, tick)).ok()?;
            if let Some(place) = place {
                let is_known = |key: u64| self.is_list && self.check_key(key).is_ok();
                let is_valid = is_known(number)
                    && place.after.is_none_or(|own| own != number && is_known(own));
                is_valid.then(|| self.place(number, place, tick))?;
            }
        }
        Some(())
    }

    /// Whether anything has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn check_len(&self, len: usize) -> Result<(), Error> {
        Error::check_limit("elements in the collection", len, self.max_len)
    }

    /// Fails unless a list has this key.
    pub fn check_key(&self, key: u64) -> Result<(), Error> {
        self.elements.get(&ElementKey::Number(key)).map(drop).ok_or(Error::NoSuchElement(key))
    }

    /// Adds or replaces an element.
    pub fn write(&mut self, key: ElementKey, words: Box<[u32]>, tick: Tick) -> Result<(), Error> {
        let placed = match self.elements.get(&key) {
            Some(old) if *old == *words => return Ok(()),
            Some(_) => self.changes[&key].placed,
            None => self.check_len(self.elements.len() + 1).map(|()| tick)?,
        };
        self.next_key = self.next_key.max(key.number().saturating_add(1));
        self.note(&key, Changes { written: tick, placed });
        self.elements.insert(key, words);
        Ok(())
    }

    /// Moves an element of a list. Both keys are in it, and they differ.
    pub fn place(&mut self, key: u64, place: Place, tick: Tick) {
        if self.elements.place(key, place).expect("the caller has checked the keys") {
            let key = ElementKey::Number(key);
            self.note(&key, Changes { placed: tick, ..self.changes[&key] });
        }
    }

    /// Says whether there was such an element.
    pub fn remove(&mut self, key: &ElementKey, tick: Tick) -> bool {
        if self.elements.remove(key).is_none() {
            return false;
        }
        self.note(key, Changes { written: tick, placed: tick });
        self.tombstones.insert((tick, key.clone()));
        if self.tombstones.len() > self.max_len
            && let Some(oldest) = self.tombstones.pop_first()
        {
            self.by_tick.remove(&oldest);
            self.changes.remove(&oldest.1);
            self.forgotten = oldest.0;
        }
        true
    }

    /// Leaves no tombstones: an empty collection is shorter than they are.
    pub fn clear(&mut self, tick: Tick) {
        if self.elements.len() > 0 {
            let Self { max_len, is_list, next_key, .. } = *self;
            let (forgotten, has_changed) = (tick, true);
            *self = Self { max_len, is_list, next_key, forgotten, has_changed, ..Self::default() };
        }
    }

    fn note(&mut self, key: &ElementKey, changes: Changes) {
        let entry = |own: Changes| (own.written.max(own.placed), key.clone());
        if let Some(before) = self.changes.insert(key.clone(), changes).map(entry) {
            self.by_tick.remove(&before);
            self.tombstones.remove(&before);
        }
        self.by_tick.insert(entry(changes));
        self.has_changed = true;
    }

    /// What takes a copy from `baseline` to the present, or `None` if a removal since is forgotten.
    pub fn edits_after(&self, baseline: Tick) -> Option<Vec<ElementEdit<&[u32]>>> {
        if baseline < self.forgotten {
            return None;
        }
        let newer = self.by_tick.range((Tick(baseline.0 + 1), ElementKey::Number(0))..);
        let mut keys: Vec<_> = newer.map(|(_, key)| key).collect();
        keys.sort_unstable();
        let is_placed = |&key: &u64| self.changes[&ElementKey::Number(key)].placed > baseline;
        let edit = |key: ElementKey, place| {
            let words = self.elements.get(&key).filter(|_| self.changes[&key].written > baseline);
            ElementEdit { key, words, place }
        };
        let mut edits = Vec::with_capacity(keys.len());
        for key in keys {
            if !self.is_list || self.elements.get(key).is_none() || !is_placed(&key.number()) {
                edits.push(edit(key.clone(), None));
                continue;
            }
            // Neighbours that were all placed go as one run, each behind one that is in its place.
            let mut after = self.elements.previous(Some(key.number()));
            let mut next = Some(key.number()).filter(|_| !after.as_ref().is_some_and(is_placed));
            while let Some(key) = next {
                edits.push(edit(ElementKey::Number(key), Some(Place { after })));
                (after, next) = (next, self.elements.next(key).filter(is_placed));
            }
        }
        Some(edits)
    }
}
