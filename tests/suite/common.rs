//! What the tests of the engines share.

use std::sync::Mutex;

use kernstream::{Compute, Gpu, Grid, Learner, Precision, cross_check, wgpu};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// The GPU engine. With no adapter the test fails: it never skips.
pub fn gpu() -> Compute {
    Compute::gpu().expect("the GPU tests need an adapter; scripts/test.sh installs one")
}

/// Both blocked engines, in both precisions where the adapter allows.
pub fn blocked_engines() -> Vec<Compute> {
    let mut engines = vec![Compute::cpu(), Compute::cpu().with_precision(Precision::F64), gpu()];
    let adapter = gpu().device().unwrap().adapter().clone();
    // Told to use vectors of 512 bits, lavapipe overruns its own stack on a shader in `f64`.
    let is_overstretched =
        adapter.name.starts_with("llvmpipe") && adapter.subgroup_sizes == Some([16, 16]);
    if adapter.has_f64 && !is_overstretched {
        engines.push(gpu().with_precision(Precision::F64));
    }
    engines
}

/// One of each engine.
pub fn all_engines() -> [Compute; 3] {
    [Compute::reference(), Compute::cpu(), gpu()]
}

/// A device of the test's own, with no optional features and buffers of at most this size.
pub fn private_device(buffer_bytes: u64) -> (wgpu::Device, Compute) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let required_limits =
        wgpu::Limits { max_storage_buffer_binding_size: buffer_bytes, ..Default::default() };
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    (device.clone(), Compute::on(Gpu::from_wgpu(device, queue)))
}

/// Rows of inputs in the unit cube, with noisy targets.
#[derive(Clone, Debug)]
pub struct Data {
    pub width: usize,
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
}

impl Data {
    pub fn new(seed: u64, len: usize, width: usize) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let inputs: Vec<f64> = (0..len * width).map(|_| rng.random()).collect();
        let target = |x: &[f64]| (4.0 * x[0]).sin() + x[width - 1] + rng.random_range(-0.5..0.5);
        Self { width, targets: inputs.chunks(width).map(target).collect(), inputs }
    }

    pub fn rows(&self, rows: std::ops::Range<usize>) -> Self {
        let inputs = self.inputs[rows.start * self.width..rows.end * self.width].to_vec();
        Self { width: self.width, inputs, targets: self.targets[rows].to_vec() }
    }

    /// Feeds the rows `chunk` at a time, and returns all predictions.
    pub fn feed(&self, learner: &mut Learner, chunk: usize) -> Vec<f64> {
        let chunks = self.inputs.chunks(chunk * self.width).zip(self.targets.chunks(chunk));
        chunks.flat_map(|(inputs, targets)| learner.learn(inputs, targets).unwrap()).collect()
    }

    pub fn assert_followed(&self, learner: &Learner, engines: &[Compute]) {
        let agreements = cross_check(learner, &self.inputs, &self.targets, None, engines).unwrap();
        for (agreement, engine) in agreements.iter().zip(engines) {
            assert!(agreement.passes(), "{engine} strays with {learner:?}: {agreement:?}");
        }
    }
}

pub fn unit_grid(len: usize) -> Grid {
    Grid::trapezoid(&(0..len).map(|i| i as f64 / (len - 1) as f64).collect::<Vec<_>>()).unwrap()
}

pub fn rms(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

#[track_caller]
pub fn assert_close(ours: &[f64], theirs: &[f64], tolerance: f64, what: impl std::fmt::Display) {
    assert_eq!(ours.len(), theirs.len(), "{what}");
    for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let is_close = approx::abs_diff_eq!(ours, theirs, epsilon = tolerance);
        assert!(is_close, "{what}: value {index} is {ours}, not {theirs} ± {tolerance:e}");
    }
}
