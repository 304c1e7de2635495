//! Cuts a pass into batches of about equal cost, and deals them to the workers.

use std::iter::Sum;
use std::ops::{Add, Mul, Range};

use arrayvec::ArrayVec;
use crossbeam::atomic::AtomicCell;

/// More batches than threads lets a thread that started late, or was slowed down, take fewer.
const BATCHES_PER_THREAD: usize = 16;
const MAX_BATCHES: usize = 512;
/// A smaller batch would cost more to hand to another core than to run.
const MIN_BATCH: Cost = Cost(15_000);

/// An estimate of work, in about the nanoseconds of one core with cold caches. It is computed and
/// never timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost(pub u64);

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Mul<usize> for Cost {
    type Output = Self;

    fn mul(self, count: usize) -> Self {
        Self(self.0 * count as u64)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self(0), Add::add)
    }
}

/// Has a server split its work as for many threads, and run the batches in turn on the caller's.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// The threads to plan for.
    pub threads: usize,
    /// Hears where each batch begins and ends, so that it can time them.
    pub listener: fn(ProbeEvent),
}

/// A moment in a probed server's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeEvent {
    /// A serial stretch ends, and the first batch of a pass begins.
    Fork,
    /// A batch ends. The next begins, or else a serial stretch.
    BatchEnds,
}

/// Consecutive ranges of items.
#[derive(Default)]
pub(crate) struct Batches {
    /// Where each starts, and where the last one ends.
    bounds: Vec<usize>,
}

impl Batches {
    /// Cuts the items into at most `count` batches of about equal cost.
    pub fn plan(&mut self, count: usize, costs: impl ExactSizeIterator<Item = Cost> + Clone) {
        let items = costs.len();
        self.bounds.clear();
        self.bounds.push(0);
        if count > 1 {
            let (mut left, mut filled) = (costs.clone().sum::<Cost>().0, 0);
            for (index, Cost(cost)) in costs.enumerate() {
                let open = (count + 1 - self.bounds.len()) as u64;
                if open > 1 && filled > 0 && (filled + cost / 2) * open >= left {
                    self.bounds.push(index);
                    (left, filled) = (left - filled, 0);
                }
                filled += cost;
            }
        }
        self.bounds.push(items);
    }

    /// Cuts items of equal cost into `count` batches.
    pub fn plan_evenly(&mut self, count: usize, items: usize) {
        self.bounds.clear();
        self.bounds.extend((0..=count).map(|batch| batch * items / count));
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }
}

/// What a pass works on, from which each batch takes its part.
pub(crate) trait Split: Send {
    type Part: Send;

    /// Takes the part of the next batch, which has `items` items.
    fn split_off(&mut self, items: usize) -> Self::Part;
}

impl<'a, T: Send> Split for &'a mut [T] {
    type Part = &'a mut [T];

    fn split_off(&mut self, items: usize) -> Self::Part {
        self.split_off_mut(..items).expect("the batches were planned for these items")
    }
}

impl<'a, T: Sync> Split for &'a [T] {
    type Part = &'a [T];

    fn split_off(&mut self, items: usize) -> Self::Part {
        <[T]>::split_off(self, ..items).expect("the batches were planned for these items")
    }
}

impl<A: Split, B: Split> Split for (A, B) {
    type Part = (A::Part, B::Part);

    fn split_off(&mut self, items: usize) -> Self::Part {
        (self.0.split_off(items), self.1.split_off(items))
    }
}

/// A job for the first batch alone.
impl<T: Send> Split for Option<&mut T> {
    type Part = Self;

    fn split_off(&mut self, _items: usize) -> Self {
        self.take()
    }
}

/// Gives each batch the number of its first item.
#[derive(Default)]
pub(crate) struct Starts(usize);

impl Split for Starts {
    type Part = usize;

    fn split_off(&mut self, items: usize) -> usize {
        self.0 += items;
        self.0 - items
    }
}

/// One output for each batch. Read in order, they are the same on any number of threads.
pub(crate) struct Outputs<'a, T>(&'a mut [T]);

impl<'a, T: Default> Outputs<'a, T> {
    pub fn new(outputs: &'a mut Vec<T>, batches: &Batches) -> Self {
        outputs.resize_with(outputs.len().max(batches.count()), T::default);
        Self(outputs)
    }
}

impl<'a, T: Send> Split for Outputs<'a, T> {
    type Part = &'a mut T;

    fn split_off(&mut self, _items: usize) -> Self::Part {
        self.0.split_off_first_mut().expect("there is an output for each batch")
    }
}

/// The threads that share a call's passes.
#[derive(Clone, Copy)]
pub(crate) struct Team {
    threads: usize,
    listener: Option<fn(ProbeEvent)>,
}

impl Team {
    pub const ALONE: Self = Self::of(1);

    pub const fn of(threads: usize) -> Self {
        Self { threads, listener: None }
    }

    pub fn probed(Probe { threads, listener }: Probe) -> Self {
        Self { threads: threads.max(1), listener: Some(listener) }
    }

    pub fn threads(self) -> usize {
        self.threads
    }

    /// Into how many batches to cut a pass.
    pub fn batch_count(self, cost: Cost) -> usize {
        let most = if self.threads == 1 { 1 } else { self.threads * BATCHES_PER_THREAD };
        ((cost.0 / MIN_BATCH.0) as usize).clamp(1, most.min(MAX_BATCHES))
    }

    /// Calls `work` for each batch.
    pub fn for_each<I: Split>(self, batches: &Batches, items: I, work: impl Fn(I::Part) + Sync) {
        self.run(batches, items, &mut vec![(); self.threads], |(), parts| parts.for_each(&work));
    }

    /// Calls `work` once for each worker, with the parts of the batches that it gets. There is a
    /// worker for each thread.
    pub fn run<I: Split, W: Send>(
        self,
        batches: &Batches,
        mut items: I,
        workers: &mut [W],
        work: impl Fn(&mut W, &mut dyn Iterator<Item = I::Part>) + Sync,
    ) {
        let mut parts = batches.bounds.windows(2).map(|ends| items.split_off(ends[1] - ends[0]));
        let workers = &mut workers[..self.threads.min(batches.count())];
        match (workers, self.listener) {
            ([only], _) => work(only, &mut parts),
            (workers, Some(listener)) => {
                let count = workers.len();
                listener(ProbeEvent::Fork);
                for (index, worker) in workers.iter_mut().enumerate() {
                    let mut own =
                        parts.by_ref().take(share_of(index, count, batches.count()).len());
                    let mut is_first = true;
                    work(
                        worker,
                        &mut std::iter::from_fn(|| {
                            if !std::mem::take(&mut is_first) {
                                listener(ProbeEvent::BatchEnds);
                            }
                            own.next()
                        }),
                    );
                }
            }
            (workers, None) => deal(parts, workers, work),
        }
    }
}

/// The batches that a worker starts with. They are the same in each tick, so its cache has them.
fn share_of(worker: usize, workers: usize, batches: usize) -> Range<usize> {
    worker * batches / workers..(worker + 1) * batches / workers
}

/// Each worker takes its own share from the front, and then the others' from the back.
#[inline(never)]
fn deal<P: Send, W: Send>(
    parts: impl Iterator<Item = P>,
    workers: &mut [W],
    work: impl Fn(&mut W, &mut dyn Iterator<Item = P>) + Sync,
) {
    let mut parts: ArrayVec<_, MAX_BATCHES> = parts.map(Some).collect();
    // A cell is lock-free only if it is no larger than a pointer.
    let cells: ArrayVec<_, MAX_BATCHES> =
        parts.iter_mut().map(|part| AtomicCell::new(Some(part))).collect();
    let count = workers.len();
    let share = |worker: usize| share_of(worker % count, count, cells.len());
    let claim = |batch: usize| cells[batch].take()?.take();
    fork(0, workers, &|index, worker| {
        let stolen =
            (index + 1..index + count).flat_map(|other| share(other).rev().map_while(claim));
        work(worker, &mut share(index).filter_map(claim).chain(stolen));
    });
}

fn fork<W: Send>(first: usize, workers: &mut [W], work: &(impl Fn(usize, &mut W) + Sync)) {
    if let [only] = workers {
        return work(first, only);
    }
    let middle = workers.len() / 2;
    let (front, back) = workers.split_at_mut(middle);
    rayon::join(|| fork(first, front, work), || fork(first + middle, back, work));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heavy_items_get_batches_of_their_own() {
        let costs = [900, 900, 900].into_iter().chain([1; 900]).map(Cost).collect::<Vec<_>>();
        let mut batches = Batches::default();
        batches.plan(4, costs.iter().copied());
        assert_eq!(batches.bounds, [0, 1, 2, 3, 903]);
    }

    #[test]
    fn every_item_is_visited_once() {
        let probed = Team::probed(Probe { threads: 3, listener: |_| () });
        for team in [Team::ALONE, Team::of(2), Team::of(7), probed] {
            for (count, items) in [(1, 5), (8, 0), (8, 3), (5, 100), (40, 1000)] {
                let (mut batches, mut visits) = (Batches::default(), vec![0; items]);
                batches.plan(count, (0..items).map(|index| Cost(index as u64 % 7)));
                team.for_each(&batches, &mut visits[..], |part| {
                    part.iter_mut().for_each(|visits| *visits += 1)
                });
                assert_eq!(visits, vec![1; items]);
            }
        }
    }
}
