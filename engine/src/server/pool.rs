//! The threads that a server works on.

use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use super::batch::{Cost, Probe, Team};
use crate::error::Error;
use crate::sync::{AtomicBool, Ordering};

/// Below this, waking another thread costs more than it saves.
const MIN_PARALLEL: Cost = Cost(40_000);
/// The same for a caller outside the pool, which must wake two threads and be woken itself.
const MIN_HANDED_OVER: Cost = Cost(700_000);
/// How often in a row a helper finds nothing to do before it goes to sleep.
const PATIENCE: u32 = 512;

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

#[derive(Clone)]
pub(crate) enum Pool {
    Inline,
    Ambient,
    Own(Arc<rayon::ThreadPool>),
    Probed(Probe),
}

impl Pool {
    pub fn new(threads: Threads, probe: Option<Probe>) -> Result<Self, Error> {
        if let Some(probe) = probe {
            return Ok(Self::Probed(probe));
        }
        match threads {
            Threads::Ambient => Ok(Self::Ambient),
            Threads::Inline | Threads::Count(1) => Ok(Self::Inline),
            Threads::Count(0) => Err(Error::invalid("a server needs at least one thread")),
            Threads::Count(count) => (rayon::ThreadPoolBuilder::new().num_threads(count))
                .thread_name(|index| format!("syncgrove-{index}"))
                .build()
                .map(|pool| Self::Own(Arc::new(pool)))
                .map_err(|error| {
                    Error::invalid(format!("the server's threads did not start: {error}"))
                }),
        }
    }

    /// Runs `work` inside the pool if it is worth it, and gives it the threads to split over.
    pub fn enter<R: Send>(&self, cost: Cost, work: impl FnOnce(Team) -> R + Send) -> R {
        let is_inside = || rayon::current_thread_index().is_some();
        match self {
            Self::Ambient if cost >= MIN_PARALLEL && is_inside() => share(work),
            Self::Ambient if cost >= MIN_HANDED_OVER => rayon::join(|| share(work), || ()).0,
            Self::Own(pool) if cost >= MIN_HANDED_OVER && is_inside() => hand_across(pool, work),
            Self::Own(pool) if cost >= MIN_HANDED_OVER => pool.install(|| share(work)),
            Self::Probed(probe) if cost >= MIN_PARALLEL => work(Team::probed(*probe)),
            _ => work(Team::ALONE),
        }
    }
}

/// Runs `work` in `pool` for a thread of another pool. While it waited in `install`, such a thread
/// would run its own pool's jobs, which may be long or need a lock that it holds. So a thread of no
/// pool waits there in its place. If none can be started, the caller does the work alone.
fn hand_across<R: Send>(pool: &rayon::ThreadPool, work: impl FnOnce(Team) -> R + Send) -> R {
    let mut work = Some(work);
    let mut take = || work.take().expect("only a thread that has started takes the work");
    let joined = thread::scope(|scope| {
        let enter = || pool.install(|| share(take()));
        thread::Builder::new().spawn_scoped(scope, enter).map(ScopedJoinHandle::join)
    });
    match joined {
        Ok(result) => result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => take()(Team::ALONE),
    }
}

/// Runs `work` on this thread of a pool, and keeps one more awake through its serial stretches,
/// which are shorter than it takes to wake one.
fn share<R: Send>(work: impl FnOnce(Team) -> R + Send) -> R {
    let threads = rayon::current_num_threads();
    if threads == 1 {
        return work(Team::ALONE);
    }
    let is_done = AtomicBool::new(false);
    let lead = || {
        let result = work(Team::of(threads));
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
