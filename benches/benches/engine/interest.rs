//! What objects out of view cost, and groups whose objects lie far apart in the store.

use criterion::Criterion;
use syncgrove::{GroupKind, Relevance};
use syncgrove_bench::Settings;
use syncgrove_bench::object::Object;
use syncgrove_bench::workload::{Rng, XY_RANGE};

use crate::running::{Running, bench_ticks};

/// Nobody in `royale` sees this far from its middle.
const OUT_OF_VIEW: f32 = 2048.0;
const GROUP_OBJECTS: usize = 300;

fn royale_with_resting(count: usize) -> Running {
    let (mut running, mut rng) = (Running::new("royale", &Settings::default()), Rng(1));
    let model = running.stage.objects()[0].unwrap();
    let mut object: Object = running.stage.server.read(model).unwrap();
    for _ in 0..count {
        object.motion.position =
            [rng.between(OUT_OF_VIEW, XY_RANGE), rng.between(-XY_RANGE, XY_RANGE), 0.0];
        running.stage.server.spawn(object).unwrap();
    }
    running
}

/// Each player of `broadcast` sees only its own group, of objects that were spawned one after
/// another, or else are dealt out in turn.
fn broadcast_in_groups(is_scattered: bool) -> Running {
    let mut running = Running::new("broadcast", &Settings::default());
    let stage = &mut running.stage;
    let objects: Vec<_> = stage.objects().iter().flatten().copied().collect();
    objects
        .iter()
        .for_each(|&object| stage.server.set_relevance(object, Relevance::Listed).unwrap());
    for (index, seat) in stage.seats.iter().enumerate() {
        let group = stage.server.create_group(GroupKind::Anywhere).unwrap();
        stage.server.join_group(group, seat.player).unwrap();
        let (first, stride) =
            if is_scattered { (index, stage.seats.len()) } else { (index * GROUP_OBJECTS, 1) };
        for &object in objects[first..].iter().step_by(stride).take(GROUP_OBJECTS) {
            stage.server.add_to_group(group, object).unwrap();
        }
    }
    running
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("resting out of view");
    for count in [50_000, 500_000] {
        bench_ticks(
            &mut group,
            &count.to_string(),
            || royale_with_resting(count),
            |tick| tick.server,
        );
    }
    group.finish();

    let mut group = criterion.benchmark_group("groups");
    bench_ticks(&mut group, "consecutive", || broadcast_in_groups(false), |tick| tick.server);
    bench_ticks(&mut group, "scattered", || broadcast_in_groups(true), |tick| tick.server);
}
