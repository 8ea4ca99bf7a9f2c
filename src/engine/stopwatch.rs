//! Times learning alone.

use std::time::{Duration, Instant};

use super::{Compute, Gpu};

/// Stands still while shaders compile, which may happen in the middle of a run.
pub(crate) struct Stopwatch {
    started: Instant,
    gpu: Option<Gpu>,
    compiled_before: Duration,
}

impl Stopwatch {
    pub fn start(compute: &Compute) -> Self {
        let gpu = compute.device().cloned();
        let compiled_before = gpu.as_ref().map(Gpu::compile_time).unwrap_or_default();
        Self { started: Instant::now(), gpu, compiled_before }
    }

    pub fn seconds(&self) -> f64 {
        let compiled = self.gpu.as_ref().map(Gpu::compile_time).unwrap_or_default();
        self.started.elapsed().saturating_sub(compiled - self.compiled_before).as_secs_f64()
    }
}
