//! What a figure was measured on.

use serde::Serialize;

use super::{Adapter, Compute, Engine, Precision};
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
            shapes: compute.device().map(|gpu| gpu.shapes.to_string()),
        }
    }
}
