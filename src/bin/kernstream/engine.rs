//! The flags that choose where a subcommand computes.

use std::num::NonZeroU16;

use clap::ValueEnum;
use kernstream::{Compute, Error, Gpu, Precision, Shapes};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// Where to compute
    #[arg(long, value_enum, default_value_t = EngineChoice::Auto)]
    pub engine: EngineChoice,

    /// The type of the engine's arithmetic
    #[arg(long, value_enum, default_value_t = PrecisionChoice::F32)]
    precision: PrecisionChoice,

    /// How many threads the CPU uses; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,

    /// The sizes of the GPU's work, as `bench --sweep` prints them
    #[arg(long, value_name = "SHAPES", hide_short_help = true)]
    gpu_shapes: Option<Shapes>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum EngineChoice {
    /// A hardware GPU for a large job, and otherwise the CPU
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

    /// The chosen engine, for a job of about this many kernel pairs.
    pub fn compute(&self, kernel_pairs: f64) -> Result<Compute, Error> {
        self.compute_with(self.engine, kernel_pairs)
    }

    /// Another engine than the chosen one, with the other flags applied.
    pub fn compute_with(&self, engine: EngineChoice, kernel_pairs: f64) -> Result<Compute, Error> {
        let on =
            |gpu: &Gpu| Compute::on(gpu.clone().with_shapes(self.gpu_shapes.unwrap_or_default()));
        let compute = match engine {
            EngineChoice::Auto => Compute::auto(kernel_pairs)
                .device()
                .map_or_else(Compute::cpu, |gpu| on(gpu).with_fallback()),
            EngineChoice::Gpu => on(&Gpu::shared()?),
            EngineChoice::Cpu => Compute::cpu(),
            EngineChoice::Reference => Compute::reference(),
        };
        Ok(compute.with_precision(match self.precision {
            PrecisionChoice::F32 => Precision::F32,
            PrecisionChoice::F64 => Precision::F64,
        }))
    }
}
