//! The flags that choose where a subcommand computes.

use std::num::NonZeroU16;

use clap::ValueEnum;
use kernstream::{Compute, Engine, Error, GpuPath, Precision, Shapes};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// Where to compute
    #[arg(long, value_enum, default_value_t = EngineChoice::Auto)]
    pub engine: EngineChoice,

    /// The GPU to use, by its index in `kernstream devices` or a part of its name [default: the fastest]
    #[arg(long, value_name = "INDEX|NAME")]
    adapter: Option<String>,

    /// The type of the engine's arithmetic
    #[arg(long, value_enum, default_value_t = PrecisionChoice::Auto)]
    precision: PrecisionChoice,

    /// How many threads the CPU uses; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,

    /// What the GPU's shaders use: portable, subgroup or matrix [default: the device's choice]
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    gpu_path: Option<GpuPath>,

    /// The sizes of the GPU's work, as `bench --sweep` prints them [default: the device's choice]
    #[arg(long, value_name = "SHAPES", hide_short_help = true)]
    gpu_shapes: Option<Shapes>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum EngineChoice {
    /// A discrete GPU for a large job or a run that proves long, and otherwise the CPU
    Auto,
    /// WGSL shaders, on a software adapter if need be; never falls back
    Gpu,
    /// SIMD on all cores
    Cpu,
    /// The papers' formulas, literally, in f64
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
enum PrecisionChoice {
    /// f32, and f64 from where f32 would miss its tolerance
    Auto,
    F32,
    F64,
}

impl EngineArgs {
    /// Sizes the thread pool. Call it once, before any computing.
    pub fn start_threads(&self) -> Outcome {
        let Some(threads) = self.threads else { return Ok(()) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get().into());
        pool.build_global()
            .map_err(|error| Failure::Run(format!("cannot start {threads} threads: {error}")))
    }

    /// The chosen engine.
    pub fn compute(&self) -> Result<Compute, Error> {
        self.compute_with(self.engine)
    }

    /// Another engine than the chosen one, with the other flags applied.
    pub fn compute_with(&self, engine: EngineChoice) -> Result<Compute, Error> {
        let kind = match engine {
            EngineChoice::Auto => None,
            EngineChoice::Gpu => Some(Engine::Gpu),
            EngineChoice::Cpu => Some(Engine::Cpu),
            EngineChoice::Reference => Some(Engine::Reference),
        };
        let mut compute = Compute::select(kind, self.adapter.as_deref())?;
        if let Some(path) = self.gpu_path {
            compute = compute.with_path(path);
        }
        if let Some(shapes) = self.gpu_shapes {
            compute = compute.with_shapes(shapes);
        }
        Ok(match self.precision {
            PrecisionChoice::Auto => compute,
            PrecisionChoice::F32 => compute.with_precision(Precision::F32),
            PrecisionChoice::F64 => compute.with_precision(Precision::F64),
        })
    }
}
