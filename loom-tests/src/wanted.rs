use std::sync::Arc;

use loom::thread;

use crate::engine::wanted::WantedAges;

/// Has a thread insert each list of ages, and returns what the next two takes then find.
pub fn ages_after_race(lists: [&'static [u16]; 3]) -> [u64; 2] {
    let wanted = Arc::new(WantedAges::default());
    let threads = lists.map(|ages| {
        let wanted = Arc::clone(&wanted);
        thread::spawn(move || ages.iter().for_each(|&age| wanted.insert(age)))
    });
    threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the model"));
    let mut wanted = Arc::into_inner(wanted).expect("the threads have ended");
    [wanted.take(), wanted.take()]
}
