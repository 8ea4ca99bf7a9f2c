//! Measures a device's rate of multiply-adds.

use std::time::Instant;

use super::{
    Gpu,
    block::Workshop,
    recorder::storage,
    shaders::{Params, Shader},
};
use crate::{Result, engine::plan::Job, simd::Real};

/// Trips of the shader's loop, each of 64 multiply-adds a thread.
const TRIPS: usize = 256;

pub(in crate::engine) fn ceiling<T: Real>(gpu: &Gpu, job: Job) -> Result<f64> {
    gpu.guard(|| {
        let mut shop = Workshop::<T>::new(gpu, job)?;
        let (program, results) = (shop.compile(Shader::Ceiling)?, storage::<T>(gpu, 8));
        let params = Params { count: TRIPS as u32, ..Params::default() };
        // Grows the work until it takes long enough to time.
        let mut total_groups = 4;
        loop {
            let (groups, start) = (total_groups.min(4096), Instant::now());
            let work = groups * 256 * TRIPS * 64;
            for _ in 0..total_groups / groups {
                shop.recorder.dispatch(&program, params, &[&results], [groups, 1, 1], work);
            }
            shop.recorder.read::<T>(&results, 8)?;
            let seconds = start.elapsed().as_secs_f64();
            if seconds > 0.2 && total_groups > 4 {
                return Ok((total_groups / groups * work) as f64 / seconds);
            }
            total_groups *= 2;
        }
    })
}
