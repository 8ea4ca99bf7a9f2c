//! Times learning alone.

use std::time::{Duration, Instant};

use super::{Compute, Gpu};

/// Stands still while a device compiles and times its shaders, which may happen in the middle of a run.
pub(crate) struct Stopwatch {
    started: Instant,
    gpu: Option<Gpu>,
    prepared_before: Duration,
}

impl Stopwatch {
    pub fn start(compute: &Compute) -> Self {
        let gpu = compute.device().cloned();
        let prepared_before = gpu.as_ref().map(Gpu::preparation_time).unwrap_or_default();
        Self { started: Instant::now(), gpu, prepared_before }
    }

    pub fn seconds(&self) -> f64 {
        let prepared = self.gpu.as_ref().map(Gpu::preparation_time).unwrap_or_default();
        self.started.elapsed().saturating_sub(prepared - self.prepared_before).as_secs_f64()
    }
}
