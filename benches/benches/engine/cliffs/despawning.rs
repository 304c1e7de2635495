//! The tick in which a whole world is despawned, and the memory that this takes.

use std::time::Duration;

use syncgrove::{Relevance, Viewpoint};
use syncgrove_bench::workload::Rng;

use super::flock::{self, Body, Field, VIEW_RADIUS};
use super::timed::Timed;
use super::{Group, bench_frames};

const PLAYERS: usize = 20;
const SECONDS_AFTER: usize = 10;

/// A world that every player has had, just after the frame that despawns it.
struct Emptied {
    world: Timed,
    time: Duration,
    growth_before: i64,
}

impl Emptied {
    fn new(objects: usize) -> Self {
        let mut world = flock::world(flock::config().relevance(Relevance::Always));
        let (field, mut rng) = (Field::of_side(3000.0), Rng(1));
        let spawn = |_| world.rig.server.spawn(Body::at(field.point(&mut rng))).unwrap();
        let objects: Vec<_> = (0..objects).map(spawn).collect();
        for _ in 0..PLAYERS {
            world.join(Duration::ZERO, Viewpoint::new([0.0; 3], VIEW_RADIUS));
        }
        world.sync();
        (0..30).for_each(|_| world.rest());
        let growth_before = world.heap_growth;
        let time =
            world.frame(|server| objects.iter().try_for_each(|&object| server.despawn(object)));
        Self { world, time, growth_before }
    }

    /// The peak is the most that the server holds between two frames.
    fn print_heap(self) {
        let Self { mut world, growth_before, .. } = self;
        let mut peak = growth_before.max(world.heap_growth);
        for _ in 0..SECONDS_AFTER * world.rig.server.config().tick_rate as usize {
            world.rest();
            peak = peak.max(world.heap_growth);
        }
        let left: usize = world.rig.seats.iter().map(|seat| seat.client.objects().count()).sum();
        let growth_after = world.heap_growth;
        let outside_frames = world.weigh() - growth_after;
        let [before, peak, after] = [growth_before, peak, growth_after]
            .map(|growth| (outside_frames + growth) as f64 / 1e6);
        println!(
            "the server's heap: {before:.1} MB before, {peak:.1} MB at the peak, and {after:.1} MB \
             after {SECONDS_AFTER} s, when the players have {left} objects left"
        );
    }
}

pub fn bench(group: &mut Group) {
    for objects in [10_000, 100_000] {
        bench_frames(group, "mass despawn", objects, || {
            Emptied::new(objects).print_heap();
            move || Emptied::new(objects).time
        });
    }
}
