//! What a figure was measured on.

use serde::Serialize;

use super::{Adapter, Compute, Engine, GpuPath, Precision};
use crate::simd::instruction_set_name;

/// All about an engine that it takes to repeat its results.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// The kind of engine.
    pub engine: Engine,
    /// Its precision.
    pub precision: Precision,
    /// The CPU's threads, which change no result.
    pub threads: usize,
    /// The CPU's widest registers: `avx512`, `avx2`, `neon` or `scalar`.
    pub instruction_set: &'static str,
    /// The GPU, with its driver.
    pub adapter: Option<Adapter>,
    /// The GPU's path, once it has taken one.
    pub gpu_path: Option<GpuPath>,
    /// The GPU's [`Shapes`](crate::Shapes), as they are written.
    pub shapes: Option<String>,
}

impl Setup {
    /// That of this engine, on this machine.
    pub fn of(compute: &Compute) -> Self {
        Self {
            engine: compute.engine(),
            precision: compute.precision(),
            threads: rayon::current_num_threads(),
            instruction_set: instruction_set_name(),
            adapter: compute.device().map(|gpu| gpu.adapter().clone()),
            gpu_path: compute.gpu_path(),
            shapes: compute
                .device()
                .map(|gpu| compute.taken.map_or(gpu.shapes(), |it| it.1).to_string()),
        }
    }
}
