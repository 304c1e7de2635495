//! Pairs of worlds whose cost should differ only as their work does. A wider gap is a cliff.

mod despawning;
mod flock;
mod royale;
mod scope;
mod sending;
mod timed;

use std::fmt::Display;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode};

type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// `build` gives a function that plays a frame and returns the server's time for it. The world is
/// only built if the filter picks this benchmark.
fn bench_frames<F: FnMut() -> Duration>(
    group: &mut Group,
    name: &str,
    size: impl Display,
    build: impl Fn() -> F,
) {
    let mut world = None;
    group.bench_function(BenchmarkId::new(name, size), |bencher| {
        let frame = world.get_or_insert_with(&build);
        bencher.iter_custom(|frames| (0..frames).map(|_| frame()).sum());
    });
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cliffs");
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    sending::bench(&mut group);
    scope::bench(&mut group);
    despawning::bench(&mut group);
    royale::bench(&mut group);
}
