//! Starts the engine of a study that draws its own samples.

use crate::{
    Result,
    engine::{
        Compute, Engine, Precision, autotune, cpu, gpu,
        modal::{Ensemble, ModalEngine},
    },
};

impl Ensemble {
    /// The CPU works in `f64`, whatever the precision.
    pub fn start(self, state: Vec<f64>, compute: &Compute) -> Result<Box<dyn ModalEngine>> {
        let Some(device) = compute.device() else {
            let is_literal = compute.engine() == Engine::Reference;
            return Ok(Box::new(cpu::CpuModal::new(self, state, is_literal)));
        };
        let device = &device.clone().with_path(autotune::plain_path(device, compute.precision())?);
        let profiler = compute.profiler.clone();
        Ok(match compute.precision() {
            Precision::F32 => Box::new(gpu::GpuModal::<f32>::new(device, profiler, self, &state)?),
            Precision::F64 => Box::new(gpu::GpuModal::<f64>::new(device, profiler, self, &state)?),
        })
    }
}
