//! What `kernstream bench` measures. This module serves the command, and is no part of the stable API.

mod report;
mod study;
mod workload;

use std::time::Instant;

pub use report::CardReport;
use serde::{Serialize, Serializer};
pub use study::StudyMeasurement;
use workload::Workload;

use crate::{
    Compute, Engine, Error, Gpu, GpuPath, Learner, Precision, Result, Setup, Shapes, SpotCheck,
    cross_check,
    engine::{Counts, Profiler, Stopwatch},
};

/// A single query is timed this many times.
const SINGLE_QUERIES: usize = 20;
/// The reference follows this many samples, which is past the first block of every engine.
const CHECKED_SAMPLES: usize = 2100;
const SPOTS: usize = 16;
/// A case is timed up to this many times, while they have taken less than this many seconds.
const RUNS: usize = 5;
const PATIENCE: f64 = 10.0;

/// What to time.
#[derive(Clone, Debug, Serialize)]
pub struct BenchCase {
    /// Whether the samples are curves, not points.
    #[serde(rename = "regression", serialize_with = "regression")]
    pub curves: bool,
    /// The name of a built-in kernel.
    pub kernel: String,
    /// By default the typical distance between two points, or a tenth of the curves' domain.
    pub length_scale: Option<f64>,
    /// The dimension of a point, or the length of the grid.
    #[serde(rename = "inputs")]
    pub width: usize,
    /// The length of the stream.
    pub samples: usize,
    /// How many schedules share the pass.
    pub lanes: usize,
    /// The most support points, if they are limited.
    pub budget: Option<usize>,
}

/// One case on one engine.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// What was timed.
    #[serde(flatten)]
    pub case: BenchCase,
    /// The engine.
    pub engine: Engine,
    /// Its precision.
    pub precision: Precision,
    /// The GPU's path.
    pub gpu_path: Option<GpuPath>,
    /// The GPU's shapes.
    pub shapes: Option<String>,
    /// The distance formula that the run ended with.
    pub formula: Option<&'static str>,
    /// The largest gap to `f64` arithmetic as a share of the tolerance: a run passes up to 1.
    pub share_of_tolerance: f64,
    /// The schedules, one for each lane.
    pub schedules: Vec<crate::Schedule>,
    /// Learning alone: the median of the timed runs.
    pub seconds: f64,
    /// How those runs differed.
    pub spread: Spread,
    /// The rate of learning.
    pub samples_per_second: f64,
    /// Kernel pairs: n(n − 1)/2 for points, or n times a budget; for curves, n times the grid's square.
    pub pairs_per_second: f64,
    /// The multiply-adds that no method can avoid, as a share of the device's measured ceiling.
    pub share_of_ceiling: Option<f64>,
    /// The time in each step, from a run of its own; none on a GPU without timestamps.
    pub step_seconds: Option<StepSeconds>,
    /// What one run asked of the GPU.
    #[serde(flatten)]
    pub counts: Counts,
    /// The time to predict one row on its own, after learning.
    pub query_seconds: f64,
    /// The rate of predicting many rows at once.
    pub queries_per_second: f64,
}

/// The seconds of several runs of the same work.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    /// How many there were.
    pub runs: usize,
    /// The quickest.
    pub least: f64,
    /// The slowest.
    pub most: f64,
}

/// The time in each step of the blocked algorithm.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StepSeconds {
    /// The reduction over the support; for curves, L_K X and the integrals.
    pub evaluate: f64,
    /// The walk through each block.
    pub resolve: f64,
    /// Shrinking and appending, or updating β, where that is a step apart from the walk.
    pub update: f64,
}

/// An engine, and the multiply-adds a second that its device can do.
#[derive(Clone, Debug, Serialize)]
pub struct Bench {
    #[serde(skip)]
    compute: Compute,
    #[serde(flatten)]
    setup: Setup,
    #[serde(rename = "multiply_adds_per_second")]
    ceiling: Option<f64>,
}

impl Bench {
    /// Measures the device's ceiling.
    pub fn new(compute: Compute) -> Result<Self> {
        Ok(Self {
            ceiling: compute.ceiling()?,
            setup: Setup::of(&compute),
            compute: compute.pinned(),
        })
    }

    /// The engine.
    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    /// Multiply-adds a second; none for the reference.
    pub fn ceiling(&self) -> Option<f64> {
        self.ceiling
    }

    /// Cross-checks the start of the stream and spot-checks all of it, runs it once with each step
    /// timed apart, and then times it whole. Every timed run must give the bits that were checked.
    pub fn measure(&self, case: &BenchCase) -> Result<Measurement> {
        let workload = Workload::new(case)?;
        let (checked, share_of_tolerance) = self.check(&workload)?;
        let run = |profiler: Profiler| -> Result<(Learner, f64)> {
            let mut compute = self.compute.clone().expecting(case.pairs());
            compute.profiler = profiler;
            let mut learner = workload.learner(&compute)?;
            let stopwatch = Stopwatch::start(&compute);
            let predictions = learner.learn(&workload.inputs, &workload.targets)?;
            let seconds = stopwatch.seconds();
            let differs =
                || Error::Device("two runs of the same rows gave different results".into());
            (predictions == checked).then_some((learner, seconds)).ok_or_else(differs)
        };
        let timing = Profiler::timing();
        let counting = Profiler::counting();
        run(timing.clone())?;
        let [evaluate, resolve, update] = timing.readings().seconds;
        let (learner, first) = run(counting.clone())?;
        let readings = counting.readings();
        let mut all = vec![first];
        while all.len() < RUNS && all.iter().sum::<f64>() < PATIENCE {
            all.push(run(Profiler::default())?.1);
        }
        all.sort_by(f64::total_cmp);
        let seconds = all[all.len() / 2];
        let spread = Spread { runs: all.len(), least: all[0], most: all[all.len() - 1] };

        let queries = workload.first_inputs(case.samples / 8);
        let (_, batch_seconds) = timed(|| learner.predict(queries))?;
        let single = || learner.predict(workload.first_inputs(1)).map(drop);
        let (_, single_seconds) = timed(|| (0..SINGLE_QUERIES).try_for_each(|_| single()))?;

        let setup = Setup::of(&learner.compute());
        Ok(Measurement {
            case: BenchCase {
                length_scale: workload.space.kernel().and_then(|it| it.length_scale()),
                ..case.clone()
            },
            engine: self.compute.engine(),
            precision: setup.precision,
            gpu_path: setup.gpu_path,
            shapes: setup.shapes,
            formula: readings.formula,
            share_of_tolerance,
            schedules: workload.schedules.clone(),
            seconds,
            spread,
            samples_per_second: case.samples as f64 / seconds,
            pairs_per_second: case.pairs() / seconds,
            share_of_ceiling: self.ceiling.map(|ceiling| case.multiply_adds() / seconds / ceiling),
            step_seconds: (resolve > 0.0).then_some(StepSeconds { evaluate, resolve, update }),
            counts: readings.counts,
            query_seconds: single_seconds / SINGLE_QUERIES as f64,
            queries_per_second: (queries.len() / case.width) as f64 / batch_seconds,
        })
    }

    /// Tries each value of one shape after another, keeping the best, until none improves or the
    /// `deadline` has passed. Every trial goes to `report`; one that misses the tolerance cannot win.
    pub fn sweep(
        &self,
        gpu: &Gpu,
        case: &BenchCase,
        deadline: Option<Instant>,
        mut report: impl FnMut(Shapes, &Measurement),
    ) -> Result<Shapes> {
        let mut trial = |shapes| -> Result<f64> {
            let measurement = self.with_shapes(shapes).measure(case)?;
            report(shapes, &measurement);
            Ok(if measurement.share_of_tolerance <= 1.0 {
                measurement.seconds
            } else {
                f64::INFINITY
            })
        };
        let mut best = gpu.shapes();
        let mut least = trial(gpu.shapes())?;
        let mut tried = vec![gpu.shapes()];
        while deadline.is_none_or(|deadline| Instant::now() < deadline)
            && let Some(shapes) = best.neighbours().find(|shapes| !tried.contains(shapes))
        {
            tried.push(shapes);
            let seconds = trial(shapes)?;
            // A gain within the noise of one run is no reason to move.
            if seconds < 0.98 * least {
                best = shapes;
                least = seconds;
            }
        }
        Ok(best)
    }

    fn with_shapes(&self, shapes: Shapes) -> Self {
        let compute = self.compute.clone().with_shapes(shapes);
        Self { setup: Setup::of(&compute), compute, ceiling: self.ceiling }
    }

    fn with_path(&self, path: GpuPath) -> Self {
        Self { compute: self.compute.clone().with_path(path), ..self.clone() }
    }

    /// The engine's predictions, and its largest gap as a share of the tolerance.
    fn check(&self, workload: &Workload) -> Result<(Vec<f64>, f64)> {
        let learner = workload.learner(&Compute::reference())?;
        let inputs = workload.first_inputs(CHECKED_SAMPLES);
        let targets = &workload.targets[..inputs.len() / workload.space.width()];
        let start =
            cross_check(&learner, inputs, targets, None, std::slice::from_ref(&self.compute))?;
        let mut check =
            SpotCheck::new(&learner, &self.compute, SPOTS, Some(workload.targets.len() as u64))?;
        let predictions = check.learn(&workload.inputs, &workload.targets, None)?;
        let gaps = start.iter().flat_map(|it| [it.predictions, it.final_values, it.norm]);
        Ok((
            predictions,
            gaps.chain([check.spots().predictions]).map(|it| it.share()).fold(0.0, f64::max),
        ))
    }
}

impl BenchCase {
    fn pairs(&self) -> f64 {
        let n = self.samples as f64;
        let width = self.width as f64;
        let met = self.budget.map_or(f64::MAX, |budget| budget as f64).min((n - 1.0) / 2.0);
        n * if self.curves { width * width } else { met }
    }

    /// For points, one for each coordinate and each lane of a pair; the exponential counts for nothing.
    fn multiply_adds(&self) -> f64 {
        self.pairs() * if self.curves { 1.0 } else { (self.width + self.lanes) as f64 }
    }
}

/// The name that `fit` gives the kind of sample.
fn regression<S: Serializer>(&curves: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(if curves { "curves" } else { "points" })
}

fn timed<R>(work: impl FnOnce() -> Result<R>) -> Result<(R, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// For example `1000 points of 8 values, gaussian, with a budget of 100`.
impl std::fmt::Display for BenchCase {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { samples, width, kernel, .. } = self;
        write!(
            formatter,
            "{samples} {} of {width} values, {kernel}",
            if self.curves { "curves" } else { "points" }
        )?;
        self.budget.map_or(Ok(()), |budget| write!(formatter, ", with a budget of {budget}"))
    }
}
