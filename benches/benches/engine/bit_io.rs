//! Writing, reading and copying bits.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use syncgrove_bench::workload::Rng;

use crate::bits::{BitReader, BitWriter};

const VALUES: usize = 4096;
const GOLOMB_SHIFT: u32 = 2;

pub fn bench(criterion: &mut Criterion) {
    let mut rng = Rng(1);
    let widths: Vec<_> = (0..VALUES).map(|_| 1 + rng.below(16)).collect();
    let fields: Vec<_> = widths.iter().map(|&width| (rng.below(1 << width), width)).collect();
    let mut group = criterion.benchmark_group("bits");
    group.throughput(Throughput::Elements(VALUES as u64));

    let mut measure =
        |name: &str, put: &dyn Fn(&mut BitWriter), take: &dyn Fn(BitReader) -> u64| {
            let mut out = BitWriter::default();
            group.bench_function(format!("write {name}"), |bencher| {
                bencher.iter(|| {
                    out.rewind(0);
                    put(black_box(&mut out));
                });
            });
            let bytes = BitWriter::build(put);
            group.bench_function(format!("read {name}"), |bencher| {
                bencher.iter(|| take(BitReader::new(black_box(&bytes))));
            });
        };
    measure(
        "fixed widths",
        &|out| fields.iter().for_each(|&(value, width)| out.put(value.into(), width)),
        &|mut input| widths.iter().map(|&width| input.take(width)).sum(),
    );
    measure(
        "exp-golomb",
        &|out| fields.iter().for_each(|&(value, _)| out.put_golomb(value, GOLOMB_SHIFT)),
        &|mut input| (0..VALUES).map(|_| u64::from(input.take_golomb(GOLOMB_SHIFT))).sum(),
    );

    let (mut run, mut out) = (BitWriter::default(), BitWriter::default());
    fields.iter().for_each(|&(value, _)| run.put(value.into(), 41));
    run.pad();
    let source = run.padded(0..run.byte_len());
    group.bench_function("copy 41-bit records", |bencher| {
        bencher.iter(|| {
            out.rewind(0);
            out.append(VALUES * 41, |out| {
                (0..VALUES).for_each(|record| out.copy(black_box(source), record * 41, 41))
            });
            black_box(out.bytes().len())
        });
    });
}
