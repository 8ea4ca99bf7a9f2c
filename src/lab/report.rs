//! What a study found.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    bounds::{self, Bound},
    case::Case,
    conditions::{Condition, check_all},
    exact::{Expected, Moments},
    population::Population,
    simulation::Trajectory,
    statistics::{exponent, exponent_error, mean, quantiles, standard_error},
    study::Study,
};
use crate::{Result, Schedule};

/// How many single trajectories a report keeps.
const TRAJECTORIES: usize = 16;

/// The results of a [`Study`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The largest simulated size.
    pub samples: u64,
    /// The number of replicates behind the simulated figures.
    pub replicates: u64,
    /// The study's seed.
    pub seed: u64,
    /// One for each of the study's cases.
    pub cases: Vec<CaseReport>,
}

/// The results for one [`Case`]. Errors are squared, and an exponent e means error ∼ (n + t0)^−e.
///
/// An exponent is fitted to its curve's last decade, or to the last two if they are past 10,000.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case as it was run, with its theorem and the theory's exponent.
    #[serde(flatten)]
    pub case: Case,
    /// The schedule at the largest simulated size.
    pub schedule: Schedule,
    /// The exponent of the whole exact curve.
    pub exact_exponent: Option<f64>,
    /// The exponent of the exact curve at the simulated sizes: what the simulation should show.
    pub exact_exponent_at_simulated_sizes: Option<f64>,
    /// The exponent of the mean simulated error.
    pub simulated_exponent: Option<f64>,
    /// Its standard error, by the jackknife.
    pub simulated_exponent_error: Option<f64>,
    /// The mean error of the replicates at the largest simulated size.
    pub simulated_error: Option<f64>,
    /// The standard error of that mean.
    pub standard_error: Option<f64>,
    /// The exact expected error at that size.
    pub exact_error: Option<f64>,
    /// The simulated curve.
    pub simulated: Vec<Checkpoint>,
    /// The exact curve; empty for the `min` problem.
    pub exact: Vec<Expected>,
    /// The errors of the first 16 replicates at each size.
    pub trajectories: Vec<Vec<f64>>,
    /// The theorems' conditions, for the schedule above.
    pub conditions: Vec<Condition>,
    /// The bounds at the largest simulated size.
    pub bounds: Vec<Bound>,
}

/// The replicates after some number of samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The number of samples learned.
    pub samples: u64,
    /// The mean of ‖f − f*‖².
    pub error: f64,
    /// The standard error of that mean.
    pub standard_error: Option<f64>,
    /// The 5%, 50% and 95% quantiles of ‖f − f*‖².
    pub quantiles: [f64; 3],
    /// The mean of ‖f − f_λ‖², at the current λ.
    pub path_distance: f64,
    /// ‖f_λ − f*‖².
    pub approximation_error: f64,
}

impl Report {
    pub(super) fn new(
        study: &Study,
        replicates: usize,
        runs: Vec<Vec<&Trajectory>>,
    ) -> Result<Self> {
        let cases = study.effective_cases().into_par_iter().zip(runs).with_max_len(1);
        let cases: Vec<_> = cases.map(|(case, runs)| CaseReport::new(study, case, &runs)).collect();
        Ok(Self {
            samples: study.samples(),
            replicates: replicates as u64,
            seed: study.seed,
            cases: cases.into_iter().collect::<Result<_>>()?,
        })
    }
}

impl CaseReport {
    /// How many standard errors the simulated error lies above the exact one.
    pub fn deviation(&self) -> Option<f64> {
        Some((self.simulated_error? - self.exact_error?) / self.standard_error?)
    }

    fn new(study: &Study, case: Case, runs: &[&Trajectory]) -> Result<Self> {
        let (population, samples) = (Population::new(case.problem), study.samples());
        let schedule = case.schedule(samples)?;
        let exact = exact_curve(&population, &case, &study.exact_sizes())?;
        let simulated = checkpoints(&population, &case, &study.sizes, runs)?;
        let errors: Vec<_> = runs.iter().map(|run| run.from_target.clone()).collect();
        let conditions = check_all(&population, &schedule, samples);

        let totals = || exact.iter().map(|point| (point.samples, point.total()));
        let shared = || totals().take(study.sizes.len());
        Ok(Self {
            exact_exponent: exponent(totals(), schedule.t0),
            exact_exponent_at_simulated_sizes: exponent(shared(), schedule.t0),
            simulated_exponent: exponent(
                simulated.iter().map(|at| (at.samples, at.error)),
                schedule.t0,
            ),
            simulated_exponent_error: exponent_error(&study.sizes, &errors, schedule.t0),
            simulated_error: simulated.last().map(|at| at.error),
            standard_error: simulated.last().and_then(|at| at.standard_error),
            exact_error: shared().next_back().map(|(_, error)| error),
            trajectories: errors.into_iter().take(TRAJECTORIES).collect(),
            bounds: bounds::evaluate(&population, &schedule, samples, study.delta, &conditions)?,
            case,
            schedule,
            simulated,
            exact,
            conditions,
        })
    }
}

fn exact_curve(population: &Population, case: &Case, sizes: &[u64]) -> Result<Vec<Expected>> {
    let Some(start) = Moments::new(population) else { return Ok(Vec::new()) };
    let mut curve = Vec::new();
    for (schedule, sizes) in case.passes(sizes)? {
        curve.extend(start.clone().errors(&schedule, case.norm, &sizes)?);
    }
    Ok(curve)
}

fn checkpoints(
    population: &Population,
    case: &Case,
    sizes: &[u64],
    runs: &[&Trajectory],
) -> Result<Vec<Checkpoint>> {
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let checkpoint = |(k, &samples): (usize, &u64)| {
        let (errors, distances): (Vec<_>, Vec<_>) =
            runs.iter().map(|run| (run.from_target[k], run.from_path[k])).unzip();
        let reg = case.schedule(samples)?.reg_at(samples);
        Ok(Checkpoint {
            samples,
            error: mean(&errors),
            standard_error: standard_error(&errors),
            quantiles: quantiles(errors, [0.05, 0.5, 0.95]),
            path_distance: mean(&distances),
            approximation_error: population.approximation_error(case.norm, reg),
        })
    };
    sizes.iter().enumerate().map(checkpoint).collect()
}
