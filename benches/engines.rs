//! Criterion benchmarks of learning and prediction, for comparing one commit with another.
//!
//! `cargo bench --bench engines` runs the CPU engine, and a hardware GPU if there is one.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use kernstream::{Compute, Grid, Kernel, Learner, LearnerBuilder, Schedule, Space};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const SAMPLES: usize = 20_000;
const STEP: Schedule = Schedule::constant(0.5);

fn engines() -> Vec<Compute> {
    let gpu = Compute::auto(f64::INFINITY);
    [Compute::cpu()].into_iter().chain(gpu.device().cloned().map(Compute::on)).collect()
}

fn uniform(len: usize) -> Vec<f64> {
    ChaCha8Rng::seed_from_u64(len as u64).random_iter().take(len).collect()
}

fn points(kernel: &str, dim: usize) -> LearnerBuilder {
    let kernel = Kernel::named(kernel, Some((dim as f64 / 6.0).sqrt())).unwrap();
    Learner::builder(Space::points(kernel, dim).unwrap()).schedule(STEP)
}

fn learning(criterion: &mut Criterion) {
    let grid =
        Grid::trapezoid(&(0..256).map(|i| f64::from(i) / 255.0).collect::<Vec<_>>()).unwrap();
    let curves = Space::curves(Kernel::laplace(0.1).unwrap(), grid).unwrap();
    let cases = [
        ("gaussian, d = 3", 3, points("gaussian", 3)),
        ("gaussian, d = 8", 8, points("gaussian", 8)),
        ("gaussian, d = 256", 256, points("gaussian", 256)),
        ("laplace, d = 8", 8, points("laplace", 8)),
        ("16 lanes, d = 8", 8, points("gaussian", 8).schedules([STEP; 16])),
        ("budget 1024, d = 8", 8, points("gaussian", 8).budget(1024)),
        ("curves, 256 points", 256, Learner::builder(curves).schedule(STEP)),
    ];
    let mut group = criterion.benchmark_group("learn");
    group.sample_size(10).throughput(Throughput::Elements(SAMPLES as u64));
    for (name, width, builder) in cases {
        let inputs = uniform(SAMPLES * width);
        let targets = uniform(SAMPLES);
        for compute in engines() {
            let fresh = || builder.clone().compute(compute.clone()).build().unwrap();
            group.bench_function(BenchmarkId::new(name, compute.engine()), |bencher| {
                let learn = |mut learner: Learner| learner.learn(&inputs, &targets).unwrap();
                bencher.iter_batched(fresh, learn, criterion::BatchSize::PerIteration);
            });
        }
    }
}

fn prediction(criterion: &mut Criterion) {
    let mut learner = points("gaussian", 8).build().unwrap();
    learner.learn(&uniform(SAMPLES * 8), &uniform(SAMPLES)).unwrap();
    let model = learner.model().unwrap();
    let mut group = criterion.benchmark_group("predict");
    group.sample_size(10);
    for compute in engines() {
        let predictor = model.predictor(&compute).unwrap();
        for count in [1, 1_000_000] {
            let queries = uniform(count * 8);
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(
                BenchmarkId::new(format!("{count} queries"), compute.engine()),
                |bencher| {
                    bencher.iter(|| predictor.predict(&queries).unwrap());
                },
            );
        }
    }
}

criterion_group!(benches, learning, prediction);
criterion_main!(benches);
