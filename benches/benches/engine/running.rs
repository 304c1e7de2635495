//! A world in its steady state, for benchmarks that time a part of each tick.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, SamplingMode};
use syncgrove_bench::{Overrides, Sample, Seeded, Settings, Source, Stage};

/// Enough for the handshake, the join and the first codebooks.
const WARM_UP_TICKS: usize = 120;

pub struct Running {
    pub stage: Stage,
    source: Seeded,
    pool: rayon::ThreadPool,
}

impl Running {
    /// The world is spawned, and no player has anything of it yet.
    pub fn new(scenario: &str, settings: &Settings) -> Self {
        let source = Seeded::named(scenario, Overrides::default(), 1).unwrap();
        let stage = Stage::new(source.plan(), settings).unwrap();
        let mut running = Self { stage, source, pool: settings.pool().unwrap() };
        running.tick();
        running
    }

    fn tick(&mut self) -> Sample {
        let changes = self.source.advance();
        self.pool.install(|| self.stage.tick(&self.source, changes.as_ref())).unwrap()
    }
}

/// Times `part` of each tick. The world is only built if the filter picks this benchmark.
pub fn bench_ticks(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    build: impl Fn() -> Running,
    part: fn(Sample) -> Duration,
) {
    let mut world = None;
    group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
        let running = world.get_or_insert_with(|| {
            let mut running = build();
            (0..WARM_UP_TICKS).for_each(|_| _ = running.tick());
            running
        });
        bencher.iter_custom(|ticks| (0..ticks).map(|_| part(running.tick())).sum());
    });
}
