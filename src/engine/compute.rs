//! The choice of engine and precision.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Adapter, AdapterKind, Gpu, GpuPath, Precision, Profiler, Shapes, cost::WORTH_A_GPU, cpu, gpu,
};
use crate::{Error, Result};

/// Below this work, the CPU is done before a GPU that is open has compiled its shaders.
const WORTH_AN_OPEN_GPU: f64 = WORTH_A_GPU / 10.0;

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

/// Where, and in what precision, a learner or predictor runs. The default is [`Compute::cpu`].
///
/// Unless it is given [one](Self::with_precision), the precision is automatic: `f32`, and `f64` from the
/// sample at which `f32` would miss its tolerance. A GPU that has no `f64` then hands over to the CPU.
///
/// ```
/// use kernstream::{Compute, Engine, Precision};
///
/// let compute = Compute::cpu().with_precision(Precision::F64);
/// assert_eq!(compute.engine(), Engine::Cpu);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Compute {
    device: Device,
    /// `None` for `f32`, until a run is found to need `f64`.
    precision: Option<Precision>,
    needs_f64: bool,
    standby: Standby,
    /// Whether the job is known to be long enough to repay a GPU's search for its best shapes.
    pub(super) is_long: bool,
    /// The path and the shapes that a learner's GPU has taken.
    pub(super) taken: Option<(GpuPath, Shapes)>,
    pub(crate) falls_back: bool,
    pub(crate) profiler: Profiler,
}

#[derive(Clone, Debug, Default)]
enum Device {
    Reference,
    #[default]
    Cpu,
    Gpu(Gpu),
}

/// The GPU that takes over from the CPU once a run has proved long.
#[derive(Clone, Debug, Default)]
enum Standby {
    #[default]
    None,
    /// [`Gpu::shared`], which is not opened until then.
    Fastest {
        path: Option<GpuPath>,
        shapes: Option<Shapes>,
    },
    Given(Gpu),
}

impl Compute {
    /// The reference engine.
    pub fn reference() -> Self {
        Self { device: Device::Reference, ..Self::default() }
    }

    /// The CPU engine.
    pub fn cpu() -> Self {
        Self::default()
    }

    /// The GPU engine, on [`Gpu::shared`]. It accepts a software adapter.
    pub fn gpu() -> Result<Self> {
        Gpu::shared().map(Self::on)
    }

    /// The GPU engine, on this device.
    pub fn on(gpu: Gpu) -> Self {
        Self { device: Device::Gpu(gpu), ..Self::default() }
    }

    /// A GPU if the job has at least 1e10 kernel pairs, and otherwise the CPU. An exact pass over n
    /// points has n²/2 pairs; for a job of unknown length, give 0.
    ///
    /// A learner that starts on the CPU moves to the GPU at the sample where it has done that much
    /// work after all, and so does one that is loaded from beyond there. The GPU is
    /// [`Gpu::shared`], if that is a discrete card or Apple silicon: others seldom beat the CPU
    /// beside them. It [falls back](Self::with_fallback).
    pub fn auto(kernel_pairs: f64) -> Self {
        Self::standing_by(Standby::Fastest { path: None, shapes: None }).expecting(kernel_pairs)
    }

    /// The engine of this kind, or with `None` an [automatic](Self::auto) one for a job of unknown
    /// length. `adapter` is as for [`Gpu::select`], and any but a software one is then worth having.
    pub fn select(engine: Option<Engine>, adapter: Option<&str>) -> Result<Self> {
        Ok(match (engine, adapter) {
            (None, None) => Self::auto(0.0),
            (None, Some(adapter)) => Self::standing_by(Standby::Given(Gpu::select(adapter)?)),
            (Some(Engine::Gpu), _) => Self::on(adapter.map_or_else(Gpu::shared, Gpu::select)?),
            (Some(Engine::Cpu), None) => Self::cpu(),
            (Some(Engine::Reference), None) => Self::reference(),
            (Some(_), Some(_)) => {
                return Err(Error::setting(
                    "adapter",
                    "chooses a GPU, so it needs the engine gpu or auto",
                ));
            }
        })
    }

    /// The same, on the GPU at once if it is automatic and this many kernel pairs are worth one.
    #[doc(hidden)]
    pub fn expecting(mut self, kernel_pairs: f64) -> Self {
        if kernel_pairs >= WORTH_A_GPU {
            self.is_long = true;
            self.call_standby();
        }
        self
    }

    /// Whether it is on a discrete card or Apple silicon, and so can afford far more work than the CPU.
    pub(crate) fn has_fast_gpu(&self) -> bool {
        self.device().is_some_and(|gpu| gpu.adapter().beats_the_cpu())
    }

    /// Where to do this much work beside the main job, such as a trial of some settings.
    pub(crate) fn for_side_job(&self, kernel_pairs: f64) -> Self {
        if self.has_fast_gpu() && kernel_pairs >= WORTH_AN_OPEN_GPU {
            return Self { is_long: false, ..self.clone() };
        }
        Self::cpu()
    }

    fn standing_by(standby: Standby) -> Self {
        Self { standby, ..Self::default() }.with_fallback()
    }

    /// The same engine in this precision, whatever the data. The reference is always in `f64`.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The same, with the work of any GPU that it uses cut into these shapes.
    pub fn with_shapes(mut self, shapes: Shapes) -> Self {
        match (&mut self.device, &mut self.standby) {
            (Device::Gpu(gpu), _) | (_, Standby::Given(gpu)) => gpu.shapes = Some(shapes),
            (_, Standby::Fastest { shapes: own, .. }) => *own = Some(shapes),
            (_, Standby::None) => {}
        }
        self
    }

    /// The same, with any GPU that it uses [on this path](Gpu::with_path).
    pub fn with_path(mut self, path: GpuPath) -> Self {
        match (&mut self.device, &mut self.standby) {
            (Device::Gpu(gpu), _) | (_, Standby::Given(gpu)) => gpu.path = Some(path),
            (_, Standby::Fastest { path: own, .. }) => *own = Some(path),
            (_, Standby::None) => {}
        }
        self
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
        match self.precision {
            _ if self.engine() == Engine::Reference => Precision::F64,
            Some(precision) => precision,
            None if self.needs_f64 => Precision::F64,
            None => Precision::F32,
        }
    }

    /// The path that its GPU has taken, if this is the engine of a [learner](crate::Learner::compute).
    pub fn gpu_path(&self) -> Option<GpuPath> {
        self.device().and(self.taken).map(|(path, _)| path)
    }

    /// The tolerance that it promises. An automatic precision promises that of `f32`.
    pub(crate) fn tolerance(&self) -> f64 {
        Self { needs_f64: false, ..self.clone() }.precision().tolerance()
    }

    /// The device of the GPU engine.
    pub fn device(&self) -> Option<&Gpu> {
        if let Device::Gpu(gpu) = &self.device { Some(gpu) } else { None }
    }

    /// The engines to check or time: this one or, if it is automatic, the GPU of any kind and the
    /// CPU. If the GPU is left out, it also says why.
    #[doc(hidden)]
    pub fn candidates(&self) -> Result<(Vec<Self>, Option<String>)> {
        let gpu = match &self.standby {
            Standby::None => return Ok((vec![self.pinned()], None)),
            Standby::Fastest { path, shapes } => {
                Gpu::shared().map(|gpu| forced(gpu, *path, *shapes))
            }
            Standby::Given(gpu) => Ok(gpu.clone()),
        };
        let cpu = self.pinned();
        match gpu.map(|gpu| Self { device: Device::Gpu(gpu), ..self.pinned() }) {
            Ok(gpu) if gpu.has_precision() => Ok((vec![gpu, cpu], None)),
            Ok(_) => Ok((vec![cpu], Some("the adapter has no f64".into()))),
            Err(error @ Error::NoAdapter) => Ok((vec![cpu], Some(error.to_string()))),
            Err(error) => Err(error),
        }
    }

    fn has_precision(&self) -> bool {
        self.precision() == Precision::F32
            || self.device().is_none_or(|gpu| gpu.has_precision(Precision::F64))
    }

    /// Whether it is in `f32` only until a run needs more.
    pub(super) fn may_widen(&self) -> bool {
        self.precision.is_none() && self.precision() == Precision::F32
    }

    /// The same for a run that needs `f64`, if its precision is automatic.
    pub(super) fn widened(self) -> Self {
        if !self.may_widen() {
            return self;
        }
        let wide = Self { needs_f64: true, ..self };
        if wide.has_precision() { wide } else { wide.on_cpu() }
    }

    /// The same on a device that has made its choices.
    pub(super) fn on_configured(&self, gpu: Gpu) -> Self {
        Self { device: Device::Gpu(gpu), ..self.clone() }
    }

    /// The same on the CPU, for good.
    pub(crate) fn on_cpu(&self) -> Self {
        Self { device: Device::Cpu, standby: Standby::None, ..self.clone() }
    }

    /// The engine that it is now, which neither falls back nor moves on.
    pub(crate) fn pinned(&self) -> Self {
        Self { standby: Standby::None, falls_back: false, ..self.clone() }
    }

    pub(super) fn has_standby(&self) -> bool {
        !matches!(self.standby, Standby::None)
    }

    /// Moves to the GPU that stands by, and tells whether there was one worth having.
    pub(super) fn call_standby(&mut self) -> bool {
        let gpu = match std::mem::take(&mut self.standby) {
            Standby::None => None,
            Standby::Fastest { path, shapes } => {
                Gpu::shared_if(Adapter::beats_the_cpu).map(|gpu| forced(gpu, path, shapes))
            }
            Standby::Given(gpu) => {
                Some(gpu).filter(|it| it.adapter().kind != AdapterKind::Software)
            }
        };
        let gpu = gpu.filter(|gpu| !self.needs_f64 || gpu.has_precision(Precision::F64));
        gpu.map(|gpu| self.device = Device::Gpu(gpu)).is_some()
    }

    /// Measures how many multiply-adds a second the device can do.
    pub(crate) fn ceiling(&self) -> Result<Option<f64>> {
        Ok(Some(match (&self.device, self.precision()) {
            (Device::Reference, _) => return Ok(None),
            (Device::Cpu, Precision::F32) => cpu::ceiling::<f32>(),
            (Device::Cpu, Precision::F64) => cpu::ceiling::<f64>(),
            (Device::Gpu(gpu), Precision::F32) => gpu::ceiling::<f32>(gpu)?,
            (Device::Gpu(gpu), Precision::F64) => gpu::ceiling::<f64>(gpu)?,
        }))
    }
}

fn forced(mut gpu: Gpu, path: Option<GpuPath>, shapes: Option<Shapes>) -> Gpu {
    gpu.path = path.or(gpu.path);
    gpu.shapes = shapes;
    gpu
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

/// For example `cpu, f32` or `gpu, f32, NVIDIA H100 (vulkan), subgroup path`.
impl fmt::Display for Compute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {}", self.engine(), self.precision())?;
        self.device().map_or(Ok(()), |gpu| write!(formatter, ", {}", gpu.adapter()))?;
        self.gpu_path().map_or(Ok(()), |path| write!(formatter, ", {path} path"))
    }
}
