//! Finds which element of an old list each element of a new one stands for.
//!
//! The fewest edits take quadratic time to find, so this takes the best of three quick matchings.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// An alignment makes one pass over the lists for each edit that it allows.
const MAX_ALIGNED_EDITS: usize = 64;

/// For each new element, the place of its old one.
type Matching = Vec<Option<usize>>;

pub(super) fn match_lists<T: Eq + Hash>(old: &[T], new: &[T]) -> Matching {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(old, new)| old == new).count();
    let (before, after) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);

    let by_place = (0..after.len()).map(|at| (at < before.len()).then_some(at)).collect();
    let best = [by_value(before, after), by_place].into_iter().chain(by_alignment(before, after));
    // On a tie the first wins, so that a key follows its value.
    let best = best.min_by_key(|matching| count_edits(before, after, matching));
    let middle = best.into_iter().flatten().map(|from| Some(head + from?));
    (0..head).map(Some).chain(middle).chain((old.len() - tail..old.len()).map(Some)).collect()
}

/// Equal values pair up in order. One that has no equal takes over what has left its place.
fn by_value<T: Eq + Hash>(old: &[T], new: &[T]) -> Matching {
    let mut places = FxHashMap::<_, VecDeque<_>>::default();
    old.iter().enumerate().for_each(|(at, value)| places.entry(value).or_default().push_back(at));
    let mut matching: Matching =
        new.iter().map(|value| places.get_mut(value)?.pop_front()).collect();
    let mut is_spare = vec![true; old.len()];
    matching.iter().flatten().for_each(|&from| is_spare[from] = false);
    let mut next = 0;
    for from in &mut matching {
        if from.is_none() && is_spare.get_mut(next).is_some_and(std::mem::take) {
            *from = Some(next);
        }
        next = from.map_or(next, |from| from + 1);
    }
    matching
}

/// Elements that pair up side by side, and end at these places.
#[derive(Clone, Copy, Default)]
struct Run {
    old: usize,
    new: usize,
    len: usize,
    previous: Option<usize>,
}

/// The fewest changes, additions and removals, if they are few: Ukkonen's search by diagonals.
fn by_alignment<T: Eq>(old: &[T], new: &[T]) -> Option<Matching> {
    let extend = |run: Run| {
        let pairs = old[run.old..].iter().zip(&new[run.new..]);
        let more = pairs.take_while(|(old, new)| old == new).count();
        Run { old: run.old + more, new: run.new + more, len: run.len + more, ..run }
    };
    let (mut runs, mut newest) = (vec![extend(Run::default())], 0..1);
    let mut furthest = BTreeMap::from([(0, runs[0].old)]);
    for _ in 0..=MAX_ALIGNED_EDITS {
        let ends = (old.len(), new.len());
        if let Some(&last) = runs[newest.clone()].iter().find(|run| (run.old, run.new) == ends) {
            let mut matching = vec![None; new.len()];
            for run in std::iter::successors(Some(last), |run| Some(runs[run.previous?])) {
                (1..=run.len).for_each(|back| matching[run.new - back] = Some(run.old - back));
            }
            return Some(matching);
        }
        let mut advanced = BTreeMap::new();
        for (left, came) in [(1, 1), (1, 0), (0, 1)] {
            for at in newest.clone() {
                let (old, new) = (runs[at].old + left, runs[at].new + came);
                let diagonal = old as isize - new as isize;
                if old <= ends.0 && new <= ends.1 && furthest.get(&diagonal) < Some(&old) {
                    let run = extend(Run { old, new, len: left & came, previous: Some(at) });
                    furthest.insert(diagonal, run.old);
                    advanced.insert(diagonal, run);
                }
            }
        }
        newest = runs.len()..runs.len() + advanced.len();
        runs.extend(advanced.into_values());
    }
    None
}

/// The changes, additions, removals and moves that it takes.
fn count_edits<T: Eq>(old: &[T], new: &[T], matching: &Matching) -> usize {
    let pairs = matching.iter().zip(new).filter_map(|(&from, value)| Some((from?, value)));
    // The lowest last place of a rising sequence of each length. The longest need not move.
    let (mut lasts, mut changed) = (Vec::new(), 0);
    for (from, value) in pairs.clone() {
        changed += usize::from(old[from] != *value);
        match lasts.partition_point(|&last| last < from) {
            len if len == lasts.len() => lasts.push(from),
            len => lasts[len] = from,
        }
    }
    changed + old.len() + new.len() - pairs.count() - lasts.len()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;

    use super::*;

    fn levenshtein(old: &[u8], new: &[u8]) -> usize {
        let mut row = Vec::from_iter(0..=new.len());
        for (at, left) in old.iter().enumerate() {
            let above = std::mem::replace(&mut row, vec![at + 1]);
            for (at, came) in new.iter().enumerate() {
                row.push(
                    (above[at] + usize::from(left != came)).min(above[at + 1].min(row[at]) + 1),
                );
            }
        }
        row[new.len()]
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_element_is_taken_twice_and_no_alignment_has_fewer_edits(
            old in prop::collection::vec(0..4u8, 0..40),
            new in prop::collection::vec(0..4u8, 0..40),
        ) {
            let matching = match_lists(&old, &new);
            let taken = std::collections::BTreeSet::from_iter(matching.iter().flatten());
            prop_assert_eq!(taken.len(), matching.iter().flatten().count());
            prop_assert!(count_edits(&old, &new, &matching) <= levenshtein(&old, &new));
        }
    }

    #[test]
    fn changes_among_equal_elements_stay_in_their_places() {
        for (len, pitch) in [(6, 3), (10_000, 20)] {
            let new = Vec::from_iter((0..len).map(|at| u8::from(at % pitch == 1)));
            assert_eq!(match_lists(&vec![0; len], &new), Vec::from_iter((0..len).map(Some)));
        }
    }

    #[test]
    fn comparisons_grow_with_the_length_however_alike_the_elements_are() {
        struct Counted<'a>(u8, &'a Cell<usize>);
        impl Eq for Counted<'_> {}
        impl PartialEq for Counted<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.1.set(self.1.get() + 1);
                self.0 == other.0
            }
        }
        impl Hash for Counted<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.hash(state);
            }
        }
        let (len, count) = (20_000, Cell::new(0));
        let list =
            |pitch| Vec::from_iter((0..len).map(|at| Counted(u8::from(at % pitch == 0), &count)));
        for pitch in [len - 1, 700, 3] {
            match_lists(&list(len / 2 + 1)[1..], &list(pitch));
            assert!(count.take() < (2 * MAX_ALIGNED_EDITS + 10) * len);
        }
    }
}
