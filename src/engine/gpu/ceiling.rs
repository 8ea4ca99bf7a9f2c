//! Measures a device's rate of multiply-adds.

use std::time::Instant;

use super::{
    Gpu,
    params::counts,
    recorder::{Recorder, Size},
    shaders::THREADS,
};
use crate::{Result, simd::Real};

/// Trips of the shader's loop, each of 64 multiply-adds a thread.
const TRIPS: usize = 256;
const GROUP_WORK: usize = THREADS * TRIPS * 64;

pub(in crate::engine) fn ceiling<T: Real>(gpu: &Gpu) -> Result<f64> {
    gpu.guard(|| {
        let mut recorder = Recorder::<T>::new(gpu, Default::default())?;
        let most_groups = gpu.limits().submission_work / GROUP_WORK;
        // Grows the work until it takes long enough to time.
        let mut total_groups = 4;
        loop {
            let groups = total_groups.min(most_groups);
            let start = Instant::now();
            recorder.send_list([0.5])?;
            recorder.expect(1);
            for _ in 0..total_groups / groups {
                recorder.run(
                    counts!(Ceiling { trips: TRIPS }),
                    &[],
                    Size { groups, work: groups * GROUP_WORK },
                )?;
            }
            recorder.receive(1)?;
            let seconds = start.elapsed().as_secs_f64();
            if seconds > 0.2 && total_groups > 4 {
                return Ok((total_groups * GROUP_WORK) as f64 / seconds);
            }
            total_groups *= 2;
        }
    })
}
