//! Which shown objects name which others.

use std::collections::BTreeMap;

use super::Replica;
use super::events::ClientEvent;
use crate::ids::{NodeId, ObjectId};
use crate::schema::{CollectionLayout, ElementKey, FieldSet, NodeLayout, load_reference};

#[derive(Default)]
pub(super) struct References {
    /// By target, holder and node: how many fields or elements name it.
    counts: BTreeMap<(ObjectId, ObjectId, NodeId), u32>,
    /// The objects whose references are counted.
    holders: rustc_hash::FxHashSet<ObjectId>,
}

impl References {
    /// An element of `holder` comes, changes or goes.
    pub fn replace_element(
        &mut self,
        holder: (ObjectId, NodeId),
        layout: &CollectionLayout,
        key: &ElementKey,
        (before, after): (Option<&[u32]>, Option<&[u32]>),
    ) {
        self.replace(holder, &layout.element, (before, after));
        if !layout.key.references.is_empty() {
            let key = &layout.key_words(key)[..];
            self.replace(holder, &layout.key, (before.map(|_| key), after.map(|_| key)));
        }
    }

    /// Some fields of a node of `holder` go from one value to another.
    pub fn replace(
        &mut self,
        (holder, node): (ObjectId, NodeId),
        set: &FieldSet,
        (before, after): (Option<&[u32]>, Option<&[u32]>),
    ) {
        if !self.holders.contains(&holder) {
            return;
        }
        let keys = |words: Option<&[u32]>| {
            let targets =
                set.references.iter().filter_map(|&at| load_reference(&words?[at as usize..]));
            targets.map(|target| (target, holder, node)).collect::<smallvec::SmallVec<[_; 2]>>()
        };
        keys(after).into_iter().for_each(|key| *self.counts.entry(key).or_default() += 1);
        for key in keys(before) {
            match self.counts.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.counts.remove(&key),
            }
        }
    }
}

impl Replica {
    /// An object was shown or is being hidden: tells those that name it, and counts or forgets the
    /// ones that it names.
    #[inline]
    pub(super) fn link_references(&mut self, index: u32, is_shown: bool) {
        let (object, layout) = (&self.objects[index], self.remote.layout());
        let target = object.id;
        let first = (target, ObjectId::from_bits(std::num::NonZeroU64::MIN), NodeId(0));
        for (&(_, holder, node), _) in self
            .references
            .counts
            .range(first..)
            .take_while(|(key, _)| key.0 == target)
            .filter(|(key, _)| key.1 != target)
        {
            self.events.push_back(match is_shown {
                true => ClientEvent::ReferenceResolved { holder, node, target },
                false => ClientEvent::ReferenceBroken { holder, node, target },
            });
        }
        if !layout.object_type(object.type_index).has_references {
            return;
        }
        self.references.holders.insert(target);
        for (index, unit) in object.units().map(|index| (index, &self.units[index])) {
            let is_counted = |node: &&NodeLayout| {
                node.has_references() && self.lens.knows[node.ordinal as usize]
            };
            for node in layout.table(unit.table).nodes.iter().filter(is_counted) {
                let change =
                    |words| if is_shown { (None, Some(words)) } else { (Some(words), None) };
                let holder = (target, node.id);
                if let Some((layout, all)) =
                    node.collection.as_ref().zip(self.cells.elements(index, node))
                {
                    for (key, words) in all.iter() {
                        self.references.replace_element(holder, layout, key, change(words));
                    }
                } else if let Some(state) = self.rings.history(unit.ring).newest() {
                    self.references.replace(
                        holder,
                        &node.set,
                        change(&state.words()[node.words()]),
                    );
                }
            }
        }
        if !is_shown {
            self.references.holders.remove(&target);
        }
    }
}
