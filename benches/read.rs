//! How fast the reader turns CSV into samples: `cargo bench --bench read`.

use std::{fmt::Write, fs, hint::black_box};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use kernstream::data::{Options, Reader, Source};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const BYTES: usize = 100_000_000;

/// A table of about `BYTES` whose header is a grid, so that it can be read as points or as curves.
fn table(inputs: usize, decimals: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut text: String = (0..inputs).map(|column| format!("x{column},")).collect();
    text += "y\n";
    while text.len() < BYTES {
        for column in 0..=inputs {
            let end = if column == inputs { '\n' } else { ',' };
            write!(text, "{:.decimals$}{end}", rng.random_range(-9.0..9.0)).unwrap();
        }
    }
    text
}

fn read(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    let mut group = criterion.benchmark_group("read");
    group.sample_size(10);
    for (name, inputs, decimals) in [("points", 8, 6), ("full digits", 8, 16), ("curves", 256, 6)] {
        let text = table(inputs, decimals);
        fs::write(&path, &text).unwrap();
        let mut options = Options::default();
        options.curves = name == "curves";
        group.throughput(Throughput::BytesDecimal(text.len() as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let reader = Reader::new(Source::path(&path), &options).unwrap();
                reader.for_each(|batch| drop(black_box(batch.unwrap())));
            });
        });
    }
}

criterion_group!(benches, read);
criterion_main!(benches);
