//! Batches of equal cost against batches of equal count, with a few heavy objects among light ones.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::{
    Config, FieldDef, FieldKind, Node, NodeDef, ObjectId, ObjectType, Schema, SpawnOptions,
    Threads, TickStats, TypeDef, Value,
};

/// The count of objects, and of fields in each. 120 fields nearly fill a small unit.
const TYPES: [(usize, usize); 2] = [(16_384, 1), (1024, 120)];
const WARM_UP_TICKS: usize = 120;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

struct Mixed {
    rig: Rig,
    /// Each with its count of fields.
    objects: Vec<(ObjectId, usize)>,
    rng: Rng,
}

impl Mixed {
    fn new(batches_by_count: bool) -> Self {
        let schema = (1..).zip(TYPES).fold(Schema::builder(), |schema, (id, (_, fields))| {
            let kind = FieldKind::Int { min: 0, max: 1000 };
            let fields = (0..fields).map(|field| FieldDef::new(format!("f{field}"), kind.clone()));
            schema.define(TypeDef::new(id, format!("T{id}"), [NodeDef::data(1, "state", fields)]))
        });
        let mut config = Config::default();
        config.threads = Threads::Count(2);
        config.batches_by_count = batches_by_count;
        config.stopwatch = Some(|| EPOCH.elapsed());
        let mut rig = Rig::new(schema.build().unwrap(), config, 1).unwrap();
        rig.join(LinkConfig::default()).unwrap();
        let mut objects = Vec::new();
        for (id, (count, fields)) in (1..).zip(TYPES) {
            for _ in 0..count {
                let object =
                    rig.server.begin_spawn(ObjectType(id), SpawnOptions::default()).unwrap();
                rig.server.finish_spawn(object).unwrap();
                objects.push((object, fields));
            }
        }
        let mut mixed = Self { rig, objects, rng: Rng::new(1) };
        (0..WARM_UP_TICKS).for_each(|_| _ = mixed.tick());
        mixed
    }

    fn tick(&mut self) -> TickStats {
        for &(object, fields) in &self.objects {
            let values = (0..fields).map(|_| Value::from(self.rng.next_u64() % 16));
            self.rig.server.set(object, Node::new(1), values.collect::<Vec<_>>()).unwrap();
        }
        self.rig.step();
        self.rig.seats[0].events.clear();
        self.rig.server.tick_stats()
    }
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("batches");
    group.sampling_mode(SamplingMode::Flat);
    for (name, batches_by_count) in [("by cost", false), ("by count", true)] {
        let mut world = None;
        group.bench_function(name, |bencher| {
            let mixed = world.get_or_insert_with(|| Mixed::new(batches_by_count));
            bencher.iter_custom(|ticks| (0..ticks).map(|_| mixed.tick().encode).sum::<Duration>());
        });
    }
}
