use std::sync::Arc;

use loom::thread;

use crate::engine::ids::LaneMask;
use crate::engine::wanted::Wanted;

/// A kind of delta, and a mask of lanes.
type Wish = (usize, u64);

/// Has a thread insert each list, and returns what is wanted in that tick and in the next.
pub fn wanted_after_race(lists: [&'static [Wish]; 2]) -> [Vec<Wish>; 2] {
    let wanted = Arc::new(Wanted::default());
    let threads = lists.map(|wishes| {
        let wanted = Arc::clone(&wanted);
        thread::spawn(move || {
            wishes.iter().for_each(|&(kind, lanes)| wanted.insert(kind, LaneMask(lanes)))
        })
    });
    threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the model"));
    let mut wanted = Arc::into_inner(wanted).expect("the threads have ended");
    [(); 2].map(|()| {
        let wishes = wanted.among(LaneMask::ALL).map(|(kind, lanes)| (kind, lanes.0)).collect();
        wanted.clear(true);
        wishes
    })
}
