//! Benchmarks of the engine's parts, and of whole ticks: `cargo bench -- FILTER`.

mod batching;
mod bit_io;
#[allow(dead_code, unused_imports, reason = "only part of the engine's module is measured")]
#[path = "../../../engine/src/bits/mod.rs"]
mod bits;
mod cliffs;
mod interest;
mod quantizing;
mod running;
mod ticks;

use std::time::Duration;

use criterion::Criterion;
use syncgrove_bench::heap::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    bit_io::bench(&mut criterion);
    quantizing::bench(&mut criterion);
    ticks::bench(&mut criterion);
    batching::bench(&mut criterion);
    interest::bench(&mut criterion);
    cliffs::bench(&mut criterion);
    criterion.final_summary();
}
