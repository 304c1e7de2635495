//! Cuts work into batches of about equal cost, and runs them on the host's choice of threads.

use std::iter::Sum;
use std::ops::{Add, Mul, Range};
use std::thread::{self, ScopedJoinHandle};

use crate::error::Error;
use crate::sync::{AtomicBool, Ordering};

/// Below this, waking another thread costs more than it saves.
const MIN_PARALLEL: Cost = Cost(100_000);
/// The same for a caller outside the pool, which must wake two threads and be woken itself.
const MIN_HANDED_OVER: Cost = Cost(700_000);
/// More batches than threads lets a thread that started late, or was slowed down, take fewer.
const BATCHES_PER_THREAD: usize = 8;
/// How often in a row a helper finds nothing to do before it goes to sleep.
const PATIENCE: u32 = 512;

/// An estimate of work, in about the nanoseconds of one core with cold caches. It is computed and never timed.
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

/// Where a server does its work. The packets are the same for every choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// On the rayon pool that the caller is in, or else on rayon's global pool. Running the whole
    /// game loop inside `pool.install` is the fastest choice: the caller then works too, and no
    /// call allocates to enter the pool.
    #[default]
    Ambient,
    /// On the calling thread.
    Inline,
    /// On a pool of this many threads that the server starts. One is the same as `Inline`.
    /// The caller sleeps meanwhile, and takes up no job of a rayon pool that it is in.
    Count(usize),
}

pub(crate) enum Workers {
    Inline,
    Ambient,
    Own(rayon::ThreadPool),
}

impl Workers {
    pub fn new(threads: Threads) -> Result<Self, Error> {
        match threads {
            Threads::Ambient => Ok(Self::Ambient),
            Threads::Inline | Threads::Count(1) => Ok(Self::Inline),
            Threads::Count(0) => Err(Error::invalid("a server needs at least one thread")),
            Threads::Count(count) => (rayon::ThreadPoolBuilder::new().num_threads(count))
                .thread_name(|index| format!("syncgrove-{index}"))
                .build()
                .map(Self::Own)
                .map_err(|error| {
                    Error::invalid(format!("the server's threads did not start: {error}"))
                }),
        }
    }

    /// Runs `work` inside the pool if it is worth it, and tells it into how many batches to split.
    pub fn enter<R: Send>(&self, cost: Cost, work: impl FnOnce(usize) -> R + Send) -> R {
        let is_inside = || rayon::current_thread_index().is_some();
        match self {
            Self::Ambient if cost >= MIN_PARALLEL && is_inside() => share(work),
            Self::Ambient if cost >= MIN_HANDED_OVER => rayon::join(|| share(work), || ()).0,
            Self::Own(pool) if cost >= MIN_HANDED_OVER && is_inside() => hand_across(pool, work),
            Self::Own(pool) if cost >= MIN_HANDED_OVER => pool.install(|| share(work)),
            _ => work(1),
        }
    }
}

/// Runs `work` in `pool` for a thread of another pool. While it waited in `install`, such a thread
/// would run its own pool's jobs, which may be long or need a lock that it holds. So a thread of no
/// pool waits there in its place. If none can be started, the caller does the work alone.
fn hand_across<R: Send>(pool: &rayon::ThreadPool, work: impl FnOnce(usize) -> R + Send) -> R {
    let mut work = Some(work);
    let mut take = || work.take().expect("only a thread that has started takes the work");
    let joined = thread::scope(|scope| {
        let enter = || pool.install(|| share(take()));
        thread::Builder::new().spawn_scoped(scope, enter).map(ScopedJoinHandle::join)
    });
    match joined {
        Ok(result) => result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => take()(1),
    }
}

/// Runs `work` on this thread of a pool, and keeps one more awake through its serial stretches,
/// which are shorter than it takes to wake one.
fn share<R: Send>(work: impl FnOnce(usize) -> R + Send) -> R {
    let threads = rayon::current_num_threads();
    if threads == 1 {
        return work(1);
    }
    let is_done = AtomicBool::new(false);
    let lead = || {
        let result = work(threads * BATCHES_PER_THREAD);
        is_done.store(true, Ordering::Relaxed);
        result
    };
    let help = || {
        let mut idle = 0;
        while idle < PATIENCE && !is_done.load(Ordering::Relaxed) {
            if rayon::yield_now() == Some(rayon::Yield::Executed) {
                idle = 0;
            } else {
                idle += 1;
                thread::yield_now();
            }
        }
    };
    rayon::join(lead, help).0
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

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Cuts items of equal cost into `count` batches.
    pub fn plan_evenly(&mut self, count: usize, items: usize) {
        self.bounds.clear();
        self.bounds.extend((0..=count).map(|batch| batch * items / count));
    }

    /// Calls `work` for each batch with its range, its part of `items` and a context of its own.
    pub fn run<'a, T: Send, C: Send>(
        &self,
        items: &mut [T],
        contexts: &'a mut [C],
        work: impl Fn(Range<usize>, &mut [T], &'a mut C) + Sync,
    ) {
        fork(&self.bounds, items, contexts, &work);
    }

    /// Calls `work` for each item with its batch's context. Before that it calls `far` for the item
    /// two further on, and `near` for the next one.
    pub fn for_each<T: Send, C: Send>(
        &self,
        (items, contexts): (&mut [T], &mut [C]),
        (far, near): (impl Fn(&T) + Sync, impl Fn(&T) + Sync),
        work: impl Fn(&mut T, &mut C) + Sync,
    ) {
        self.run(items, contexts, |_, mut items, context| {
            items.iter().take(2).for_each(&far);
            items.first().into_iter().for_each(&near);
            while let Some(item) = items.split_off_first_mut() {
                items.get(1).into_iter().for_each(&far);
                items.first().into_iter().for_each(&near);
                work(item, context);
            }
        });
    }
}

fn fork<'a, T: Send, C: Send>(
    bounds: &[usize],
    items: &mut [T],
    contexts: &'a mut [C],
    work: &(impl Fn(Range<usize>, &mut [T], &'a mut C) + Sync),
) {
    if let [start, end] = *bounds {
        return work(start..end, items, &mut contexts[0]);
    }
    let middle = bounds.len() / 2;
    let (front, back) = items.split_at_mut(bounds[middle] - bounds[0]);
    let (front_contexts, back_contexts) = contexts.split_at_mut(middle);
    rayon::join(
        || fork(&bounds[..=middle], front, front_contexts, work),
        || fork(&bounds[middle..], back, back_contexts, work),
    );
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
        for (count, items) in [(1, 5), (8, 0), (8, 3), (5, 100)] {
            let (mut batches, mut visits) = (Batches::default(), vec![0; items]);
            batches.plan(count, (0..items).map(|index| Cost(index as u64 % 7)));
            let prefetches = (|_: &_| (), |_: &_| ());
            batches.for_each((&mut visits, &mut vec![(); count]), prefetches, |visits, ()| {
                *visits += 1
            });
            assert_eq!(visits, vec![1; items]);
        }
    }
}
