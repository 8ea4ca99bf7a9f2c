//! The choice of engine and precision.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Gpu, Layout, Probe, cpu, encoding::Encoding, gpu, plan::Job};
use crate::Result;

/// Below this many kernel pairs, the CPU is done before a GPU has been opened and set up.
const WORTH_A_GPU: f64 = 1e10;

/// The kinds of engine. All three follow the same trajectory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// The papers' formulas, literally, in `f64` on one core.
    Reference,
    /// The blocked algorithm in SIMD, on the current rayon thread pool.
    Cpu,
    /// The blocked algorithm in WGSL shaders.
    Gpu,
}

/// The floating-point type of an engine's arithmetic. Inputs and results are always `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Double precision; among GPUs, only those on Vulkan that support it.
    F64,
}

impl Precision {
    /// How far a prediction may be from the reference's, relative to the size of the targets:
    /// 2e-5 or 1e-11. [`cross_check`](crate::cross_check) gives the exact rule.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::F32 => 2e-5,
            Self::F64 => 1e-11,
        }
    }

    /// A power of two just above the subnormal numbers.
    pub(crate) fn negligible(self) -> f64 {
        4.0 * match self {
            Self::F32 => f64::from(f32::MIN_POSITIVE),
            Self::F64 => f64::MIN_POSITIVE,
        }
    }
}

/// Where, and in what precision, a learner or predictor runs. The default is [`Compute::cpu`].
///
/// ```
/// use kernstream::{Compute, Engine, Precision};
///
/// let compute = Compute::cpu().with_precision(Precision::F64);
/// assert_eq!(compute.engine(), Engine::Cpu);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Compute {
    pub(super) device: Device,
    precision: Precision,
    pub(crate) falls_back: bool,
    pub(crate) probe: Probe,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Device {
    Reference,
    #[default]
    Cpu,
    Gpu(Gpu),
}

impl Compute {
    /// The reference engine.
    pub fn reference() -> Self {
        Self { device: Device::Reference, ..Self::default() }
    }

    /// The CPU engine, in `f32`.
    pub fn cpu() -> Self {
        Self::default()
    }

    /// The GPU engine in `f32`, on [`Gpu::shared`]. It accepts a software adapter.
    pub fn gpu() -> Result<Self> {
        Gpu::shared().map(Self::on)
    }

    /// The GPU engine in `f32`, on this device.
    pub fn on(gpu: Gpu) -> Self {
        Self { device: Device::Gpu(gpu), ..Self::default() }
    }

    /// A hardware GPU if there is one and the job has at least 1e10 kernel pairs, and otherwise the
    /// CPU. An exact pass over n points has n²/2 pairs. It [falls back](Self::with_fallback).
    pub fn auto(kernel_pairs: f64) -> Self {
        let gpu = (kernel_pairs >= WORTH_A_GPU).then(Gpu::shared).and_then(Result::ok);
        let hardware = gpu.filter(|gpu| !gpu.adapter().is_software);
        hardware.map_or_else(Self::cpu, Self::on).with_fallback()
    }

    /// The same engine in this precision. The reference is always in `f64`.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// If the GPU fails, or cannot run the job, carries on on the CPU from the last confirmed
    /// state. [`Learner::engine_notices`](crate::Learner::engine_notices) then says so.
    pub fn with_fallback(self) -> Self {
        Self { falls_back: true, ..self }
    }

    /// The kind of engine.
    pub fn engine(&self) -> Engine {
        match self.device {
            Device::Reference => Engine::Reference,
            Device::Cpu => Engine::Cpu,
            Device::Gpu(_) => Engine::Gpu,
        }
    }

    /// The precision of the arithmetic.
    pub fn precision(&self) -> Precision {
        if self.engine() == Engine::Reference { Precision::F64 } else { self.precision }
    }

    /// The device of the GPU engine.
    pub fn device(&self) -> Option<&Gpu> {
        if let Device::Gpu(gpu) = &self.device { Some(gpu) } else { None }
    }

    /// Measures how many multiply-adds a second the device can do.
    pub(crate) fn ceiling(&self) -> Result<Option<f64>> {
        let job = self
            .job(Encoding::weighted(&[1.0]), Layout { replicates: 1, schedules: 1, targets: 1 });
        Ok(Some(match (&self.device, self.precision) {
            (Device::Reference, _) => return Ok(None),
            (Device::Cpu, Precision::F32) => cpu::ceiling::<f32>(),
            (Device::Cpu, Precision::F64) => cpu::ceiling::<f64>(),
            (Device::Gpu(gpu), Precision::F32) => gpu::ceiling::<f32>(gpu, job)?,
            (Device::Gpu(gpu), Precision::F64) => gpu::ceiling::<f64>(gpu, job)?,
        }))
    }

    pub(super) fn job(&self, encoding: Encoding, layout: Layout) -> Job {
        Job { encoding, layout, precision: self.precision(), probe: self.probe.clone() }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Reference => "reference",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

/// For example `cpu, f32` or `gpu, f32, NVIDIA H100 (vulkan)`.
impl fmt::Display for Compute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {}", self.engine(), self.precision())?;
        self.device().map_or(Ok(()), |gpu| write!(formatter, ", {}", gpu.adapter()))
    }
}
