//! An ordered set that mostly has one or two members, and now and then very many.

use std::collections::BTreeSet;

use smallvec::SmallVec;

/// Up to this many are a sorted list, in which a change moves those that follow.
const MAX_LISTED: usize = 64;

pub(super) enum SmallSet<T> {
    Few(SmallVec<[T; 2]>),
    Many(BTreeSet<T>),
}

impl<T> Default for SmallSet<T> {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl<T: Copy + Ord> SmallSet<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(list) => list.len(),
            Self::Many(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn set(&mut self, member: T, is_in: bool) {
        match self {
            Self::Few(list) => match (list.binary_search(&member), is_in) {
                (Ok(at), false) => _ = list.remove(at),
                (Err(at), true) if list.len() < MAX_LISTED => list.insert(at, member),
                (Err(_), true) => {
                    *self = Self::Many(list.iter().copied().chain([member]).collect())
                }
                _ => {}
            },
            Self::Many(tree) => _ = if is_in { tree.insert(member) } else { tree.remove(&member) },
        }
    }

    /// In order, without those below `from`.
    #[inline]
    pub fn iter(&self, from: Option<T>) -> impl Iterator<Item = T> {
        let (list, tree) = match self {
            Self::Few(list) => (&list[list.partition_point(|&own| Some(own) < from)..], None),
            Self::Many(tree) => {
                (&[][..], from.or(tree.first().copied()).map(|from| tree.range(from..)))
            }
        };
        list.iter().chain(tree.into_iter().flatten()).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn it_is_an_ordered_set_at_any_size(steps in prop::collection::vec((any::<u8>(), 0..4u8), 0..300)) {
            let (mut set, mut model) = (SmallSet::default(), BTreeSet::new());
            for (member, chance) in steps {
                set.set(member, chance > 0);
                if chance > 0 { model.insert(member) } else { model.remove(&member) };
                prop_assert_eq!(set.len(), model.len());
                prop_assert!(set.iter(None).eq(model.iter().copied()));
                prop_assert!(set.iter(Some(member)).eq(model.range(member..).copied()));
            }
        }
    }
}
