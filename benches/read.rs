//! How fast the reader turns CSV and `.npy` into samples: `cargo bench --bench read`.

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

/// An `.npy` file of `f32`.
fn array(rows: usize, width: usize) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {width})}}");
    let mut bytes =
        [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
    bytes.extend((0..rows * width).flat_map(|_| rng.random::<f32>().to_le_bytes()));
    bytes
}

fn read_arrays(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array.npy");
    let mut group = criterion.benchmark_group("npy");
    group.sample_size(10);
    for (name, rows, width) in [("points", 1_000_000, 9), ("curves", 200_000, 257)] {
        fs::write(&path, array(rows, width)).unwrap();
        let mut options = Options::default();
        options.curves = name == "curves";
        let open = || Reader::new(Source::path(&path), &options).unwrap();
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| open().for_each(|batch| drop(black_box(batch.unwrap()))));
        });
        group.bench_function(format!("{name}, counted"), |bencher| {
            bencher.iter(|| open().count_remaining().unwrap());
        });
    }
}

criterion_group!(benches, read, read_arrays);
criterion_main!(benches);
