//! Quantizing motion and storing it, one write at a time and in bulk.

use criterion::{Criterion, Throughput};
use syncgrove::{Config, Outbox, Server, Threads, Time};
use syncgrove_bench::object::{self, Motion, Object};
use syncgrove_bench::workload::{SCENARIOS, World};

pub fn bench(criterion: &mut Criterion) {
    let mut world = World::new(SCENARIOS[0], 1);
    let mut config = Config::default();
    config.threads = Threads::Inline;
    let mut server = Server::new(object::schema(), config).unwrap();
    let ids: Vec<_> =
        world.objects().iter().map(|&new| server.spawn(Object::from(new)).unwrap()).collect();
    server.tick(Time::ZERO, &mut Outbox::default());
    // Two frames in turn, so that every write is a change.
    let frames = [(); 2].map(|()| {
        let moves = world.step().moved.into_iter();
        moves.map(|(slot, motion)| (ids[slot as usize], Motion::from(motion))).collect::<Vec<_>>()
    });

    let mut group = criterion.benchmark_group("quantizing");
    group.throughput(Throughput::Elements(frames.iter().map(|frame| frame.len() as u64).sum()));
    group.bench_function("set", |bencher| {
        bencher.iter(|| {
            for &(id, motion) in frames.iter().flatten() {
                server.set(id, Object::MOTION, motion).unwrap();
            }
        });
    });
    group.bench_function("write_each", |bencher| {
        bencher.iter(|| {
            for frame in &frames {
                server
                    .write_each(frame, |writer, &(id, motion)| {
                        writer.set(id, Object::MOTION, motion)
                    })
                    .unwrap();
            }
        });
    });
}
