//! Times the engine of studies.

use serde::Serialize;

use super::{Bench, PATIENCE, RUNS};
use crate::{
    Engine, Result,
    check::study::{check_studies, standard_ensemble, standard_steps, start},
    engine::{Counts, Profiler, Stopwatch, modal::CHUNK},
};

const MODES: usize = 64;
/// The steps that are queued at once.
const STRIDE: u64 = 16 * CHUNK;

/// A study of normal scores on one engine.
#[derive(Clone, Debug, Serialize)]
pub struct StudyMeasurement {
    /// The engine.
    pub engine: Engine,
    /// The coordinates of a sample.
    pub modes: usize,
    /// The independent runs.
    pub replicates: u32,
    /// The length of each.
    pub samples: u64,
    /// The median of the timed runs.
    pub seconds: f64,
    /// Over all replicates.
    pub samples_per_second: f64,
    /// The largest gap to a literal loop as a share of the tolerance: a run passes up to 1.
    pub share_of_tolerance: f64,
    /// What one run asked of the GPU.
    #[serde(flatten)]
    pub counts: Counts,
}

impl Bench {
    /// Checks the engine of studies, and then times one that suits the device's size.
    pub fn measure_study(&self) -> Result<StudyMeasurement> {
        let share_of_tolerance = check_studies(&self.compute)?.share();
        let (replicates, strides) = match self.compute.device() {
            Some(gpu) if gpu.adapter().is_software => (8, 1),
            Some(_) => (8192, 16),
            None => (32, 8),
        };
        let ensemble = standard_ensemble(MODES, replicates);
        let run = || -> Result<(f64, Counts)> {
            let mut compute = self.compute.clone();
            compute.profiler = Profiler::counting();
            let mut engine = start(&ensemble, &compute)?;
            let stopwatch = Stopwatch::start(&compute);
            for time in (0..strides).map(|stride| stride * STRIDE) {
                engine.advance(&standard_steps(time..time + STRIDE))?;
            }
            engine.measure(0, &[1.0; MODES], [&[0.0; MODES]; 2])?;
            engine.readings()?;
            Ok((stopwatch.seconds(), compute.profiler.readings().counts))
        };
        let mut runs = vec![run()?];
        while runs.len() < RUNS && runs.iter().map(|run| run.0).sum::<f64>() < PATIENCE {
            runs.push(run()?);
        }
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, counts) = runs[runs.len() / 2];
        let samples = strides * STRIDE;
        Ok(StudyMeasurement {
            engine: self.compute.engine(),
            modes: MODES,
            replicates,
            samples,
            seconds,
            samples_per_second: f64::from(replicates) * samples as f64 / seconds,
            share_of_tolerance,
            counts,
        })
    }
}
