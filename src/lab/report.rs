//! What a study found.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Compute, Error, Result, Schedule,
    lab::{
        exact::{Expected, Moments},
        numerics::{exponent, exponent_error, mean, normal_deviate, quantiles, standard_error},
        problems::{Norm, Population},
        simulate::{Runs, Trajectory},
        studies::{Case, CaseLane, Study},
        theorems::{Bound, Condition, check_conditions, evaluate_bounds},
    },
};

/// How many single trajectories a report keeps.
const TRAJECTORIES: usize = 16;
/// The share of the bias that the missing modes may hold before an exponent is in doubt.
const MISSING_BIAS: f64 = 0.05;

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
}

/// One run of a case. Where the algorithm depends on the horizon, each size has a run of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaneReport {
    /// The size that it was run for.
    pub horizon: u64,
    /// The steps after which it was read.
    pub steps: Vec<u64>,
    /// Each replicate's errors there.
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
        let sizes = self.study.sizes.len();
        let complete = |t: &Trajectory| {
            t.diverged.is_some() || [t.from_target.len(), t.from_path.len()] == [sizes; 2]
        };
        if !self.runs.iter().all(|run| run.cases.len() == cases && run.cases.iter().all(complete)) {
            return Err(Error::Input("the runs do not match their study's cases and sizes".into()));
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
        let population = case.population()?;
        let samples = study.samples();
        let schedule = case.schedule(samples)?;
        let failed = runs.iter().filter_map(|run| run.diverged).min();
        let (exact, diverged) = match exact_curve(population.as_ref(), &case, &study.exact_sizes())
        {
            Err(Error::Diverged { sample }) => (Vec::new(), failed.or(Some(sample))),
            exact => (exact?, failed),
        };
        let runs = if failed.is_some() { &[] } else { runs };
        let simulated = checkpoints(population.as_ref(), &case, &study.sizes, runs)?;
        let errors: Vec<_> = runs.iter().map(|run| run.from_target.clone()).collect();
        let mut conditions = Vec::new();
        let mut bounds = Vec::new();
        if let Some(population) =
            population.as_ref().filter(|_| case.is_standard() && diverged.is_none())
        {
            conditions = check_conditions(population, &schedule, samples);
            bounds = evaluate_bounds(population, &schedule, samples, study.delta, &conditions)?;
        }
        let reach = exact.last().map_or(samples, |last| last.samples);
        let notices = [
            diverged.map(|step| format!("it diverged by step {step}: use a smaller step")),
            (given.problem.is_closed_form()
                && !case.problem.is_closed_form()
                && case.spectrum.is_empty())
            .then(|| {
                format!(
                    "its kernel was truncated to {} modes, to cost n and not n²",
                    case.problem.modes
                )
            }),
            population.as_ref().and_then(|population| too_few_modes(population, &case, reach)),
        ];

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
            trajectories: errors
                .into_iter()
                .take(if study.keeps_all { usize::MAX } else { TRAJECTORIES })
                .collect(),
            replicates: runs.len() as u64,
            notices: notices.into_iter().flatten().collect(),
            lanes: if study.keeps_all {
                lane_reports(&case, &study.sizes, runs)?
            } else {
                Vec::new()
            },
            case,
            schedule,
            simulated,
            exact,
            conditions,
            bounds,
            diverged,
        })
    }
}

/// It ends where the case's sequences do.
fn exact_curve(
    population: Option<&Population>,
    case: &Case,
    sizes: &[u64],
) -> Result<Vec<Expected>> {
    let Some(start) = population.filter(|_| case.passes.is_none()).and_then(Moments::new) else {
        return Ok(Vec::new());
    };
    let sizes: Vec<u64> =
        sizes.iter().copied().take_while(|&size| case.recursion(size).is_ok()).collect();
    let of = |lane: &CaseLane| {
        start.clone().errors(
            &lane.recursion,
            case.norm,
            &Vec::from_iter(lane.stops.iter().map(|it| it.time)),
        )
    };
    let curves: Vec<_> = case.lanes(&sizes, false)?.par_iter().with_max_len(1).map(of).collect();
    Ok(curves.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// A run learns the modes down to an eigenvalue of about λ, or of 1/Σγ. Those that the target lacks
/// would have held a share (σ_last/that)^2q of the bias, where the path converges as λ^q.
fn too_few_modes(population: &Population, case: &Case, samples: u64) -> Option<String> {
    let problem = population.problem;
    let (recursion, steps) = case.recursion(samples).ok()?;
    let q = (problem.regularity - if case.norm == Norm::L2 { 0.0 } else { 0.5 }).min(1.0);
    let last = recursion.move_at(steps).ok()?;
    let middle = recursion.move_at(steps.div_ceil(2)).ok()?;
    let learned = last.reg.max(1.0 / (middle.step * steps as f64));
    let share = (population.eigenvalues[problem.modes - 1] / learned).powf(2.0 * q);
    let is_power_law = case.spectrum.coefficients.is_none() && case.spectrum.eigenvalues.is_none();
    (is_power_law && q > 0.0 && share > MISSING_BIAS).then(|| {
        format!("{} modes are too few for n = {samples}, so its exponents may be too high: give the problem more", problem.modes)
    })
}

fn checkpoints(
    population: Option<&Population>,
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
        let last =
            case.recursion(samples).and_then(|(recursion, steps)| recursion.move_at(steps))?;
        Ok(Checkpoint {
            samples,
            error: mean(&errors),
            standard_error: standard_error(&errors),
            quantiles: quantiles(errors, [0.05, 0.5, 0.95]),
            path_distance: mean(&distances),
            approximation_error: population
                .map_or(0.0, |it| it.approximation_error(case.norm, last.reg, last.course)),
        })
    };
    sizes.iter().enumerate().map(checkpoint).collect()
}

fn lane_reports(case: &Case, sizes: &[u64], runs: &[&Trajectory]) -> Result<Vec<LaneReport>> {
    let mut errors: Vec<_> =
        runs.iter().map(|run| [run.early.iter(), run.from_target.iter()]).collect();
    let report = |CaseLane { stops, .. }: &CaseLane| LaneReport {
        horizon: stops.last().map_or(0, |stop| stop.size),
        steps: stops.iter().map(|stop| stop.time).collect(),
        trajectories: Vec::from_iter(errors.iter_mut().map(|errors| {
            stops
                .iter()
                .filter_map(|stop| errors[usize::from(stop.is_result)].next().copied())
                .collect()
        })),
    };
    Ok(case.lanes(sizes, true)?.iter().map(report).collect())
}
