//! What `kernstream bench` measures. This module serves the command, and is no part of the stable API.

mod verify;
mod workload;

use std::time::Instant;

use serde::{Serialize, Serializer};
use workload::Workload;

use crate::{Compute, Engine, Gpu, Precision, Result, Shapes, engine::Probe};

/// A single query is timed this many times.
const SINGLE_QUERIES: usize = 20;

/// What to time.
#[derive(Clone, Debug, Serialize)]
pub struct Case {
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
}

/// One case on one engine.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// What was timed.
    #[serde(flatten)]
    pub case: Case,
    /// The engine.
    pub engine: Engine,
    /// Its precision.
    pub precision: Precision,
    /// The distance formula that the run ended with.
    pub formula: Option<&'static str>,
    /// The largest gap to `f64` arithmetic as a share of the tolerance: a run passes up to 1.
    pub share_of_tolerance: f64,
    /// Learning alone.
    pub seconds: f64,
    /// The rate of learning.
    pub samples_per_second: f64,
    /// Kernel pairs: n(n − 1)/2 for points, and the square of the grid's length for each curve.
    pub pairs_per_second: f64,
    /// The multiply-adds that no method can avoid, as a share of the device's measured ceiling.
    pub share_of_ceiling: Option<f64>,
    /// The time in each step, from a run of its own; none on a GPU without timestamps.
    pub step_seconds: Option<StepSeconds>,
    /// Shader dispatches.
    pub dispatches: u64,
    /// Transfers from the device.
    pub readbacks: u64,
    /// The time to predict one row on its own, after learning.
    pub query_seconds: f64,
    /// The rate of predicting many rows at once.
    pub queries_per_second: f64,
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
#[derive(Clone, Debug)]
pub struct Bench {
    compute: Compute,
    ceiling: Option<f64>,
}

impl Bench {
    /// Measures the device's ceiling.
    pub fn new(compute: Compute) -> Result<Self> {
        Ok(Self { ceiling: compute.ceiling()?, compute })
    }

    /// The engine.
    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    /// Multiply-adds a second; none for the reference.
    pub fn ceiling(&self) -> Option<f64> {
        self.ceiling
    }

    /// Cross-checks the start of the stream, runs all of it once to count and once to time, and
    /// verifies sampled steps of the timed run.
    pub fn measure(&self, case: &Case) -> Result<Measurement> {
        let workload = Workload::new(case)?;
        let start_share = verify::start(&workload, &self.compute)?;

        let mut probed = self.compute.clone();
        probed.probe = Probe::on();
        workload.learner(&probed)?.learn(&workload.inputs, &workload.targets)?;
        let tally = probed.probe.tally();
        let [evaluate, resolve, update] = tally.seconds;

        let mut learner = workload.learner(&self.compute)?;
        let (predictions, seconds) = timed(|| learner.learn(&workload.inputs, &workload.targets))?;
        let sampled_share =
            verify::sampled_steps(&workload, &predictions, self.compute.precision());

        let queries = workload.first_inputs(case.samples / 8);
        let (_, batch_seconds) = timed(|| learner.predict(queries))?;
        let single = || learner.predict(workload.first_inputs(1)).map(drop);
        let (_, single_seconds) = timed(|| (0..SINGLE_QUERIES).try_for_each(|_| single()))?;

        Ok(Measurement {
            case: case.clone(),
            engine: self.compute.engine(),
            precision: self.compute.precision(),
            formula: tally.formula,
            share_of_tolerance: start_share.max(sampled_share),
            seconds,
            samples_per_second: case.samples as f64 / seconds,
            pairs_per_second: case.pairs() / seconds,
            share_of_ceiling: self.ceiling.map(|ceiling| case.multiply_adds() / seconds / ceiling),
            step_seconds: (resolve > 0.0).then_some(StepSeconds { evaluate, resolve, update }),
            dispatches: tally.dispatches,
            readbacks: tally.readbacks,
            query_seconds: single_seconds / SINGLE_QUERIES as f64,
            queries_per_second: (queries.len() / case.width) as f64 / batch_seconds,
        })
    }

    /// Tries each value of one shape after another, keeping the best, until none improves. Every
    /// trial goes to `report`; one that misses the tolerance cannot win.
    pub fn sweep(
        &self,
        gpu: &Gpu,
        case: &Case,
        mut report: impl FnMut(Shapes, &Measurement),
    ) -> Result<Shapes> {
        let mut trial = |shapes| -> Result<f64> {
            let compute = Compute::on(gpu.clone().with_shapes(shapes))
                .with_precision(self.compute.precision());
            let measurement = Self { compute, ceiling: self.ceiling }.measure(case)?;
            report(shapes, &measurement);
            Ok(if measurement.share_of_tolerance <= 1.0 {
                measurement.seconds
            } else {
                f64::INFINITY
            })
        };
        let (mut best, mut least, mut tried) = (gpu.shapes, trial(gpu.shapes)?, vec![gpu.shapes]);
        while let Some(shapes) = best.neighbours().find(|shapes| !tried.contains(shapes)) {
            tried.push(shapes);
            let seconds = trial(shapes)?;
            // A gain within the noise of one run is no reason to move.
            if seconds < 0.98 * least {
                (best, least) = (shapes, seconds);
            }
        }
        Ok(best)
    }
}

impl Case {
    fn pairs(&self) -> f64 {
        let (n, width) = (self.samples as f64, self.width as f64);
        if self.curves { n * width * width } else { n * (n - 1.0) / 2.0 }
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
