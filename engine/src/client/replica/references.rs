//! Which shown objects name which others.

use std::collections::BTreeMap;

use super::Replica;
use super::events::ClientEvent;
use crate::ids::{NodeId, ObjectId};
use crate::schema::{NodeLayout, load_reference};

#[derive(Default)]
pub(super) struct References {
    /// By target, holder and node: how many fields or elements name it.
    counts: BTreeMap<(ObjectId, ObjectId, NodeId), u32>,
    /// The objects whose references are counted.
    holders: rustc_hash::FxHashSet<ObjectId>,
}

impl References {
    /// A node or an element of `holder` goes from one value to another.
    pub fn replace(
        &mut self,
        holder: ObjectId,
        node: &NodeLayout,
        before: Option<&[u32]>,
        after: Option<&[u32]>,
    ) {
        if !self.holders.contains(&holder) {
            return;
        }
        let keys = |words: Option<&[u32]>| {
            let targets =
                node.set.references.iter().filter_map(|&at| load_reference(&words?[at as usize..]));
            targets.map(|target| (target, holder, node.id)).collect::<smallvec::SmallVec<[_; 2]>>()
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
                !node.set.references.is_empty() && self.lens.knows[node.ordinal as usize]
            };
            for node in layout.table(unit.table).nodes.iter().filter(is_counted) {
                let mut count = |words| {
                    let (before, after) =
                        if is_shown { (None, Some(words)) } else { (Some(words), None) };
                    self.references.replace(target, node, before, after);
                };
                match self.cells.elements(index, node) {
                    Some(elements) => elements.values().for_each(|words| count(words)),
                    None => self
                        .rings
                        .history(unit.ring)
                        .newest()
                        .into_iter()
                        .for_each(|state| count(&state.words()[node.words()])),
                }
            }
        }
        if !is_shown {
            self.references.holders.remove(&target);
        }
    }
}
