use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use loom::thread;

use crate::{Delivery, ReceiveError};

/// Unless `LOOM_MAX_PREEMPTIONS` gives another. Each one more takes several times as long.
const PREEMPTIONS: usize = 2;

/// Starts the threads of one execution.
#[derive(Clone, Copy)]
pub struct Race {
    ingest_starts_first: bool,
}

impl Race {
    /// Runs `ingest` on `state` while each delivery is made by a thread of its own.
    pub fn run<S: 'static, const N: usize>(
        self,
        mut state: S,
        deliveries: [Delivery; N],
        ingest: fn(&mut S),
    ) -> (S, [Result<(), ReceiveError>; N]) {
        let start_receivers = || deliveries.map(|delivery| thread::spawn(move || delivery.make()));
        let start_ingest = || {
            thread::spawn(move || {
                ingest(&mut state);
                state
            })
        };
        let (ingest, receivers) = if self.ingest_starts_first {
            (start_ingest(), start_receivers())
        } else {
            let receivers = start_receivers();
            (start_ingest(), receivers)
        };
        let results = receivers.map(|receiver| receiver.join().expect("a panic ends the model"));
        (ingest.join().expect("a panic ends the model"), results)
    }
}

/// Explores `model`. Every execution must return one of `endings`, and each of those must occur,
/// which proves that the race was really run both ways.
#[track_caller]
pub fn assert_endings<E>(endings: &[E], model: fn(Race) -> E)
where
    E: Debug + PartialEq + Send + 'static,
{
    let reached = Arc::new(Mutex::new(Vec::new()));
    let mut explorer = loom::model::Builder::new();
    explorer.preemption_bound.get_or_insert(PREEMPTIONS);
    // loom checks a write against the last access alone. A thread's own load just before its
    // exchange thus hides an earlier reader, so the readers must also start after the writers.
    for ingest_starts_first in [false, true] {
        let reached = Arc::clone(&reached);
        explorer.check(move || {
            let ending = model(Race { ingest_starts_first });
            let mut reached = reached.lock().expect("a panic ends the model");
            if !reached.contains(&ending) {
                reached.push(ending);
            }
        });
    }
    let reached = reached.lock().expect("a panic ends the model");
    let forbidden: Vec<_> = reached.iter().filter(|ending| !endings.contains(ending)).collect();
    assert!(forbidden.is_empty(), "forbidden endings: {forbidden:?}");
    let missed: Vec<_> = endings.iter().filter(|ending| !reached.contains(ending)).collect();
    assert!(missed.is_empty(), "endings that never occurred: {missed:?}");
}
