//! What a study found.

mod along;
mod caveats;
mod outcomes;
mod sweep;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::outcomes::Outcomes;
pub use self::{
    along::{Reading, RunReport},
    sweep::{Best, Sweep, SweepPoint},
};
use crate::{
    Compute, Error, Result, Schedule,
    lab::{
        exact::Expected,
        numerics::{exponent_error, normal_deviate},
        simulate::{Runs, Trajectory},
        studies::{Case, Study},
        theorems::{Bound, Condition, check_conditions, evaluate_bounds},
    },
};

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
    /// The study itself. With the version and an engine below, it gives this report again.
    #[serde(default)]
    pub study: Option<Study>,
    /// The version of this crate.
    #[serde(default)]
    pub version: String,
    /// The engines that simulated it, each with its precision and any adapter.
    #[serde(default)]
    pub ran_on: Vec<String>,
}

/// The results for one [`Case`]. Errors are squared, and an exponent e means error ∼ (n + t0)^−e.
///
/// An exponent is fitted to its curve's last decade, or to the last two if they are past 10,000. There
/// is none where a step is unstable, or where missing modes would have made it; a notice then says so.
/// A case that [varies](Case::vary) constants has, at each size, the figures of their best values.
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
    /// The exact curve; empty for the `min` problem, a sampler, or several passes.
    pub exact: Vec<Expected>,
    /// The errors at each size of the first 16 replicates or, if the study [keeps all](Study::keeps_all), of each.
    pub trajectories: Vec<Vec<f64>>,
    /// The theorems' conditions, for the schedule above; none for a problem or algorithm of your own.
    pub conditions: Vec<Condition>,
    /// The bounds at the largest simulated size.
    pub bounds: Vec<Bound>,
    /// The number of replicates behind the simulated curve.
    #[serde(default)]
    pub replicates: u64,
    /// A step by which the simulation or the exact curve had diverged. That curve is then empty.
    #[serde(default)]
    pub diverged: Option<u64>,
    /// What a reader of these figures should know, a line each.
    #[serde(default)]
    pub notices: Vec<String>,
    /// Every run, if the study [keeps all](Study::keeps_all).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<LaneReport>,
    /// If the step is constant: the one at which the expected error starts to grow without bound, on
    /// fresh samples. Of a step for each mode, it is the factor that all have in common.
    #[serde(default)]
    pub critical_step: Option<f64>,
    /// Whether the step is that large at any size, or the error has grown a hundredfold.
    #[serde(default)]
    pub unstable: bool,
    /// The results for each value, if the case varies constants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// The error during each run, if the study [asks for it](Study::along).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub along: Vec<RunReport>,
}

/// One run of a case. Where the algorithm depends on the horizon, each size has a run of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaneReport {
    /// The size that it was run for.
    pub horizon: u64,
    /// The value of each varied constant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<f64>,
    /// The steps after which it was read.
    pub steps: Vec<u64>,
    /// Each replicate's errors there. One that diverged in a sweep is the largest number.
    pub trajectories: Vec<Vec<f64>>,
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

impl Study {
    /// Simulates every replicate, and reports. A case that diverges is reported as that, unless all do.
    pub fn run(&self, compute: &Compute) -> Result<Report> {
        self.simulate(0..self.replicates, compute)?.report()
    }
}

impl Runs {
    /// Summarises these replicates beside the exact errors, conditions and bounds.
    pub fn report(&self) -> Result<Report> {
        self.study.validate()?;
        let cases = self.study.cases.len();
        if self.runs.iter().any(|run| run.cases.len() != cases) {
            return Err(outcomes::mismatch());
        }
        let of_case = |case: usize| self.runs.iter().map(|run| &run.cases[case]).collect();
        Report::new(&self.study, &self.engines, self.runs.len(), (0..cases).map(of_case).collect())
    }
}

impl Report {
    fn new(
        study: &Study,
        engines: &[String],
        replicates: usize,
        runs: Vec<Vec<&Trajectory>>,
    ) -> Result<Self> {
        let cases =
            study.effective_cases()?.into_par_iter().zip(&study.cases).zip(runs).with_max_len(1);
        let cases: Vec<_> =
            cases.map(|((case, given), runs)| CaseReport::new(study, case, given, &runs)).collect();
        let cases: Vec<_> = cases.into_iter().collect::<Result<_>>()?;
        let failure = |it: &CaseReport| it.diverged.filter(|_| it.simulated.is_empty());
        if let Some(Some(sample)) = cases.iter().map(failure).min() {
            return Err(Error::Diverged { sample });
        }
        Ok(Self {
            samples: study.samples(),
            replicates: replicates as u64,
            seed: study.seed,
            cases,
            study: Some(study.clone()),
            version: crate::VERSION.into(),
            ran_on: engines.to_vec(),
        })
    }
}

impl CaseReport {
    /// How far the simulated error lies above the exact one, as a normal deviate: beyond ±3 is rare.
    ///
    /// It is the gap of their logarithms in standard errors, corrected for a standard error that
    /// comes from few replicates.
    pub fn deviation(&self) -> Option<f64> {
        let mean = self.simulated_error?;
        let gap = (mean / self.exact_error?).ln() * mean / self.standard_error?;
        Some(normal_deviate(gap, self.replicates.max(self.trajectories.len() as u64) as f64 - 1.0))
    }

    fn new(study: &Study, case: Case, given: &Case, runs: &[&Trajectory]) -> Result<Self> {
        let outcomes = Outcomes::new(study, &case, runs)?;
        let samples = study.samples();
        let schedule = outcomes.best_variant(study.sizes.len() - 1).schedule(samples)?;
        let exact = outcomes.exact_curve();
        let simulated = outcomes.checkpoints()?;
        let errors = outcomes.trajectories();
        let mut conditions = Vec::new();
        let mut bounds = Vec::new();
        if let Some(population) = outcomes
            .population
            .as_ref()
            .filter(|_| case.is_standard() && outcomes.diverged.is_none())
        {
            conditions = check_conditions(population, &schedule, samples);
            bounds = evaluate_bounds(population, &schedule, samples, study.delta, &conditions)?;
        }

        let totals: Vec<_> = exact.iter().map(|point| (point.samples, point.total())).collect();
        let shared = &totals[..totals.len().min(study.sizes.len())];
        let means: Vec<_> = simulated.iter().map(|at| (at.samples, at.error)).collect();
        let mut caveats = outcomes.caveats(given, [&totals, &means])?;
        let mut fitted = |curve: &[(u64, f64)]| caveats.exponent(curve, schedule.t0);
        let exact_exponent = fitted(&totals)?;
        let exact_exponent_at_simulated_sizes = fitted(shared)?;
        let simulated_exponent = fitted(&means)?.filter(|_| !caveats.holds_too_many_still);
        let has_exponent =
            if exact.is_empty() { simulated_exponent } else { exact_exponent }.is_some();
        Ok(Self {
            exact_exponent,
            exact_exponent_at_simulated_sizes,
            simulated_exponent,
            simulated_exponent_error: simulated_exponent.and(exponent_error(
                &study.sizes,
                &errors,
                schedule.t0,
            )),
            simulated_error: simulated.last().map(|at| at.error),
            standard_error: simulated.last().and_then(|at| at.standard_error),
            exact_error: shared.last().map(|&(_, error)| error),
            replicates: errors.len() as u64,
            trajectories: errors
                .into_iter()
                .take(if study.keeps_all { usize::MAX } else { TRAJECTORIES })
                .collect(),
            lanes: if study.keeps_all { outcomes.lane_reports() } else { Vec::new() },
            critical_step: caveats.critical_step,
            unstable: caveats.is_unstable,
            notices: caveats.notices,
            sweep: outcomes.sweep(has_exponent),
            along: outcomes.along()?,
            diverged: outcomes.diverged,
            case: case.clone(),
            schedule,
            simulated,
            exact,
            conditions,
            bounds,
        })
    }
}
