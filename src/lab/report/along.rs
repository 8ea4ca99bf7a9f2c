//! The error during a run.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::outcomes::{Outcomes, Readings};
use crate::{
    Result,
    lab::{
        numerics::{mean, standard_error},
        studies::{CaseLane, Purpose},
    },
};

/// One run, read ten times a decade and at each twentieth of its steps. Sizes whose steps agree share
/// the longest one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunReport {
    /// The size that it was run for.
    pub horizon: u64,
    /// The values of any varied constants, which are the best at that size.
    pub values: Vec<f64>,
    /// In order of time.
    pub readings: Vec<Reading>,
    /// With several passes: the reading whose mean error is the least.
    pub best_stop: Option<Reading>,
}

/// The errors after some steps of a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// The steps taken.
    pub steps: u64,
    /// The samples that they drew, over all passes.
    pub samples: u64,
    /// The exact expected error.
    pub exact: Option<f64>,
    /// The mean error of the replicates.
    pub simulated: Option<f64>,
    /// The standard error of that mean.
    pub standard_error: Option<f64>,
    /// With several passes: the mean squared residual on the run's own samples, noise included.
    pub training_error: Option<f64>,
}

impl Outcomes<'_> {
    pub(super) fn along(&self) -> Result<Vec<RunReport>> {
        let is_wanted = |(lane, _): &&(CaseLane, _)| {
            let mut sizes = self.study.sizes.iter().zip(&self.best);
            let serves =
                |size| lane.stops.iter().any(|it| it.purpose == Purpose::Result && it.size == size);
            self.study.along && sizes.any(|(&size, &best)| best == lane.variant && serves(size))
        };
        let lanes = self.lanes.par_iter().with_max_len(1).filter(is_wanted);
        let runs: Vec<_> = lanes.map(|(lane, readings)| self.run(lane, readings)).collect();
        runs.into_iter().collect()
    }

    fn run(&self, lane: &CaseLane, readings: &[Readings]) -> Result<RunReport> {
        let has_passes = self.case.passes.is_some();
        let stops = lane.stops.iter().zip(readings).filter(|it| it.0.purpose == Purpose::Along);
        let (times, simulated): (Vec<_>, Vec<_>) =
            stops.map(|(at, it)| (at.time, it.finite())).unzip();
        let (exact, _) = self.expect(lane, &times)?;
        let mut readings: Vec<Reading> = Vec::new();
        for (at, (steps, simulated)) in times.into_iter().zip(simulated).enumerate() {
            let (before, drawn) = readings.last().map_or((0, 0), |it| (it.steps, it.samples));
            readings.push(Reading {
                steps,
                samples: drawn + lane.recursion.batches.samples(before..steps)?,
                exact: exact.get(at).map(|it| it.total()),
                simulated: simulated.map(|it| mean(&it.errors)),
                standard_error: simulated.and_then(|it| standard_error(&it.errors)),
                training_error: simulated.filter(|_| has_passes).map(|it| mean(&it.others)),
            });
        }
        let errors = readings.iter().filter_map(|it| Some((it.simulated?, *it)));
        let best_stop = errors.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| has_passes);
        Ok(RunReport {
            horizon: lane.horizon(),
            values: self.values(lane.variant),
            best_stop: best_stop.map(|(_, reading)| reading),
            readings,
        })
    }
}
