//! Encoding, ACKs and the whole tick, on the seeded worlds with real clients.

use criterion::Criterion;
use syncgrove_bench::{Network, Settings};

use crate::running::{Running, bench_ticks};

pub fn bench(criterion: &mut Criterion) {
    // Loss spreads the players' baselines, so that fewer of them share each record.
    let links = [("no loss", 0.0), ("20% loss", 0.2)];
    let arena = |loss| {
        let network = Network { loss, ..Network::default() };
        Running::new("arena", &Settings { threads: 1, network, ..Settings::default() })
    };
    let mut group = criterion.benchmark_group("encoding");
    for (name, loss) in links {
        bench_ticks(&mut group, name, || arena(loss), |tick| tick.stats.encode);
    }
    group.finish();

    let mut group = criterion.benchmark_group("acks");
    for (name, loss) in links {
        bench_ticks(&mut group, name, || arena(loss), |tick| tick.ingest);
    }
    group.finish();

    let mut group = criterion.benchmark_group("tick");
    for name in ["arena", "broadcast", "idle", "churn", "royale"] {
        bench_ticks(
            &mut group,
            name,
            || Running::new(name, &Settings::default()),
            |tick| tick.server,
        );
    }
}
