//! The elements of a list, a map or a set, as both ends keep them.

use std::collections::{BTreeMap, BinaryHeap};
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::FxHashMap;

use crate::schema::{CollectionLayout, ElementKey};

/// Where an element is in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The key of the element before it, unless it is the first.
    pub after: Option<u64>,
}

/// What is new of one element. With neither words nor a place, it is gone.
#[derive(Debug, PartialEq)]
pub(crate) struct ElementEdit<Words> {
    pub key: ElementKey,
    pub words: Option<Words>,
    pub place: Option<Place>,
}

impl<Words> ElementEdit<Words> {
    pub fn removal(key: ElementKey) -> Self {
        Self { key, words: None, place: None }
    }

    pub fn is_removal(&self) -> bool {
        self.words.is_none() && self.place.is_none()
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    previous: Option<u64>,
    next: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Elements {
    values: BTreeMap<ElementKey, Box<[u32]>>,
    /// A ring through a list's keys, which `None` closes. Until an element is out of the order of
    /// the keys there is none, so a list that is only pushed to pays nothing for it.
    links: FxHashMap<Option<u64>, Link>,
}

impl Elements {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn get(&self, key: &ElementKey) -> Option<&[u32]> {
        self.values.get(key).map(|words| &**words)
    }

    /// In the order of the list, or of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&ElementKey, &[u32])> {
        let first = self.links.get(&None).and_then(|link| link.next);
        let linked = successors(first, |&key| self.links[&Some(key)].next)
            .filter_map(|key| self.values.get_key_value(&ElementKey::Number(key)));
        let sorted = self.values.iter().take_while(|_| self.links.is_empty());
        linked.chain(sorted).map(|(key, words)| (key, &**words))
    }

    /// Returns the words before. A new element of a list goes last, if its key is the highest.
    pub fn insert(&mut self, key: ElementKey, words: Box<[u32]>) -> Option<Box<[u32]>> {
        let (number, before) = (key.number(), self.values.insert(key, words));
        if let (None, Some(ends)) = (&before, self.links.get(&None)) {
            self.link(number, ends.previous);
        }
        before
    }

    pub fn remove(&mut self, key: &ElementKey) -> Option<Box<[u32]>> {
        self.unlink(key.number());
        self.values.remove(key)
    }

    /// The element of a list before this one, or with `None` the last.
    pub fn previous(&self, key: Option<u64>) -> Option<u64> {
        let end = key.map_or(Unbounded, |key| Excluded(ElementKey::Number(key)));
        match self.links.get(&key) {
            Some(link) => link.previous,
            None => self.values.range((Unbounded, end)).next_back().map(|(key, _)| key.number()),
        }
    }

    /// The element of a list after this one.
    pub fn next(&self, key: u64) -> Option<u64> {
        let rest = (Excluded(ElementKey::Number(key)), Unbounded);
        match self.links.get(&Some(key)) {
            Some(link) => link.next,
            None => self.values.range(rest).next().map(|(key, _)| key.number()),
        }
    }

    /// Moves an element of a list, and says whether it was elsewhere. `None` if either is missing.
    pub fn place(&mut self, key: u64, Place { after }: Place) -> Option<bool> {
        let has = |key| self.values.contains_key(&ElementKey::Number(key));
        if !has(key) || after.is_some_and(|after| after == key || !has(after)) {
            return None;
        }
        if self.previous(Some(key)) == after {
            return Some(false);
        }
        if self.links.is_empty() {
            self.links.insert(None, Link::default());
            let keys: Vec<_> = self.values.keys().map(ElementKey::number).collect();
            keys.into_iter().rev().for_each(|key| self.link(key, None));
        }
        self.unlink(key);
        self.link(key, after);
        Some(true)
    }

    fn link(&mut self, key: u64, previous: Option<u64>) {
        let next = self.links.entry(previous).or_default().next.replace(key);
        self.links.entry(next).or_default().previous = Some(key);
        self.links.insert(Some(key), Link { previous, next });
    }

    fn unlink(&mut self, key: u64) {
        if let Some(Link { previous, next }) = self.links.remove(&Some(key)) {
            self.links.entry(previous).or_default().next = next;
            self.links.entry(next).or_default().previous = previous;
            if self.links.capacity() > 8 * self.links.len() {
                self.links.shrink_to_fit();
            }
        }
    }

    /// For each key of a list's new order, whether it is among the most that need not move for it.
    pub fn settled(&self, order: impl Iterator<Item = u64>) -> Vec<bool> {
        let ranks: FxHashMap<u64, usize> =
            self.iter().map(|(key, _)| key.number()).zip(0..).collect();
        // The longest rising subsequence. `tails` has the lowest end of one of each length.
        let (mut tails, mut earlier) = (Vec::<(usize, usize)>::new(), Vec::new());
        for (index, key) in order.enumerate() {
            earlier.push(ranks.get(&key).and_then(|&rank| {
                let length = tails.partition_point(|&(own, _)| own < rank);
                match tails.get_mut(length) {
                    Some(tail) => *tail = (rank, index),
                    None => tails.push((rank, index)),
                }
                Some(tails[length.checked_sub(1)?].1)
            }));
        }
        let mut settled = vec![false; earlier.len()];
        let last = tails.last().map(|&(_, index)| index);
        successors(last, |&index| earlier[index]).for_each(|index| settled[index] = true);
        settled
    }

    /// Fills the collection's words. It has none unless its unit is small.
    pub fn flatten(&self, layout: &CollectionLayout, words: &mut [u32]) {
        words.fill(0);
        let Some((len, words)) = words.split_first_mut() else { return };
        *len = self.len() as u32;
        for ((key, element), own) in self.iter().zip(words.chunks_mut(layout.stride())) {
            let (key_words, element_words) = own.split_at_mut(layout.key.specs.len());
            key_words.copy_from_slice(&layout.key_words(key));
            element_words.copy_from_slice(element);
        }
    }
}

/// What one version of a collection has that an earlier one did not.
#[derive(Debug)]
pub(crate) struct ElementEdits {
    /// The edits are all its elements, in order.
    pub is_whole: bool,
    pub edits: Vec<ElementEdit<Box<[u32]>>>,
}

impl ElementEdits {
    pub fn whole(
        layout: &CollectionLayout,
        elements: impl IntoIterator<Item = (ElementKey, Box<[u32]>)>,
    ) -> Self {
        let mut after = None;
        let edits = elements.into_iter().map(|(key, words)| {
            let place = layout.is_list.then(|| Place { after: after.replace(key.number()) });
            ElementEdit { key, words: Some(words), place }
        });
        Self { is_whole: true, edits: edits.collect() }
    }

    /// The counterpart of [`Elements::flatten`].
    pub fn unflatten(layout: &CollectionLayout, words: &[u32]) -> Self {
        let elements = words[1..].chunks(layout.stride()).take(words[0] as usize).map(|own| {
            let (key, element) = own.split_at(layout.key.specs.len());
            (layout.key_from_words(key), element.into())
        });
        Self::whole(layout, elements)
    }

    /// The edits to make to `old`, one after the other: the removals first, and the fewest moves.
    pub fn steps(
        self,
        layout: &CollectionLayout,
        old: &Elements,
    ) -> impl Iterator<Item = ElementEdit<Box<[u32]>>> + use<> {
        let (mut removals, mut rest): (Vec<_>, Vec<_>) =
            self.edits.into_iter().partition(ElementEdit::is_removal);
        if self.is_whole && old.len() > 0 {
            let kept = BinaryHeap::from_iter(rest.iter().map(|edit| &edit.key)).into_sorted_vec();
            let gone = old.iter().filter(|(key, _)| kept.binary_search(key).is_err());
            removals.extend(gone.map(|(key, _)| ElementEdit::removal(key.clone())));
            if layout.is_list {
                let settled = old.settled(rest.iter().map(|edit| edit.key.number()));
                let edits = rest.iter_mut().zip(settled).filter(|&(_, is_settled)| is_settled);
                edits.for_each(|(edit, _)| edit.place = None);
            }
        }
        removals.into_iter().chain(rest)
    }
}
