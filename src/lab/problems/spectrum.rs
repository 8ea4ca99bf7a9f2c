//! A problem of the user's own, as changes to a built-in one's modes.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};

use super::{
    population::Population,
    problem::Problem,
    tail::{Bin, Tail},
};
use crate::{
    Error, Result,
    lab::numerics::{Mode, Sequence},
};

const KEPT_SKETCHES: usize = 32;

/// Whatever is given here replaces the problem's own. The eigenfunctions and the noise stay.
///
/// Functions are given by their coefficients in L²: for curves, by those whose squares add up to the
/// prediction error. On the spline they are those of the cosines.
///
/// ```
/// use kernstream::{Compute, Schedule, lab::{Case, Norm, Study}};
///
/// let mut case = Case::new("curves,modes=20".parse()?, Schedule::constant(0.3), Norm::L2);
/// case.spectrum.eigenvalues = Some("exp(-j/2)".parse()?);
/// case.spectrum.coefficients = Some(vec![1.0, 0.0, -0.5].into());
/// let report = Study::new([case]).up_to(100).run(&Compute::cpu())?;
/// assert!(report.cases[0].deviation().unwrap().abs() < 3.0);
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Spectrum {
    /// The eigenvalues σ_j. A list is the whole spectrum, and so also sets the number of modes.
    pub eigenvalues: Option<Sequence>,
    /// The target; by default σ_j^regularity / √j.
    pub coefficients: Option<Sequence>,
    /// The first iterate; by default 0.
    pub start: Option<Sequence>,
    /// The direction in which the target moves: at time t it has gained `course` times this.
    pub drift: Option<Sequence>,
    /// A sequence in time, such as `t/n` or `sin(t/1000)`.
    pub course: Option<Sequence>,
}

impl Spectrum {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The problem with the modes that these changes are made to.
    pub(crate) fn basis(&self, problem: Problem) -> Result<Problem> {
        match &self.eigenvalues {
            _ if self.is_empty() => Ok(problem),
            Some(Sequence::Values(list)) => problem.with_truncation(true).with_modes(list.len()),
            _ => Ok(problem.with_truncation(true)),
        }
    }

    pub(crate) fn population(&self, problem: Problem) -> Result<Population> {
        let Some(sketch) = problem.sketch() else { return self.unsketched(problem) };
        // A large sketch takes seconds, and a study needs it for each case, simulated and exact.
        static LATEST: Mutex<VecDeque<(Problem, Spectrum, Population)>> =
            Mutex::new(VecDeque::new());
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., known)) = latest.iter().find(|it| (it.0, &it.1) == (problem, self)) {
            return Ok(known.clone());
        }
        let movable = self.unsketched(problem)?.movable_modes();
        let columns = problem.resolving(sketch.columns().min(movable));
        let population = sketch.apply(self.unsketched(columns)?)?;
        latest.truncate(KEPT_SKETCHES - 1);
        latest.push_front((problem, self.clone(), population.clone()));
        Ok(population)
    }

    /// The distribution before any sketch, which is quick to make.
    pub(crate) fn unsketched(&self, problem: Problem) -> Result<Population> {
        let mut problem = self.basis(problem)?;
        self.check(problem)?;
        for function in [&self.coefficients, &self.start, &self.drift].into_iter().flatten() {
            problem = problem.resolving(function.listed());
        }
        let mut population = Population::new(problem);
        let modes = population.problem.modes;
        let dim = population.dim();
        if let Some(eigenvalues) = &self.eigenvalues {
            let values =
                eigenvalues.along_modes("eigenvalues", &population.eigenvalues[..modes])?;
            if let Some(j) = values.iter().position(|&sigma| sigma < f64::MIN_POSITIVE) {
                let problem = format!("must be above 0, but is {} at j = {}", values[j], j + 1);
                return Err(Error::setting("eigenvalues", problem));
            }
            population.set_eigenvalues(values.repeat(dim / modes));
        }
        let coordinates = |name, function: &Option<Sequence>| -> Result<Option<Vec<f64>>> {
            let Some(function) = function else { return Ok(None) };
            let mut values = function.along_modes(name, &population.eigenvalues[..modes])?;
            values.resize(dim, 0.0);
            Ok(Some(
                values.iter().zip(&population.scales).map(|(value, scale)| value / scale).collect(),
            ))
        };
        let target = coordinates("coefficients", &self.coefficients)?;
        let start = coordinates("start", &self.start)?;
        let drift = coordinates("drift", &self.drift)?;
        population.target = target.unwrap_or(population.target);
        population.start = start;
        population.drift = drift;
        if problem.is_endless() {
            population.tail = self.tail(problem)?;
        }
        Ok(population)
    }

    /// The modes that a problem's formulas would give past its last. Eigenvalues that are listed, or all
    /// the same, are meant to end.
    pub(crate) fn missing_modes(&self, problem: Problem) -> Option<Tail> {
        let is_whole =
            matches!(self.eigenvalues, Some(Sequence::Values(_) | Sequence::Constant(_)));
        let unbounded = Tail { bins: Vec::new(), unreached: [f64::INFINITY; 2] };
        (!is_whole && !problem.is_sampled && !problem.is_endless())
            .then(|| self.tail(problem).unwrap_or(unbounded))
    }

    fn tail(&self, problem: Problem) -> Result<Tail> {
        let mut bins = Bin::after(problem.modes);
        let last = problem.last_eigenvalue();
        let own =
            |index: f64| last * libm::pow(index / problem.modes as f64, -1.0 / problem.capacity());
        let mut modes: Vec<Mode> =
            bins.iter().map(|bin| Mode { eigenvalue: own(bin.mode.index), ..bin.mode }).collect();
        if let Some(eigenvalues) = &self.eigenvalues {
            let values = eigenvalues.at_modes("eigenvalues", &modes)?;
            modes.iter_mut().zip(values).for_each(|(mode, value)| mode.eigenvalue = value);
        }
        let usual =
            |mode: &Mode| libm::pow(mode.eigenvalue, problem.regularity) / mode.index.sqrt();
        let coefficients = match &self.coefficients {
            Some(coefficients) => coefficients.at_modes("coefficients", &modes)?,
            None => modes.iter().map(usual).collect(),
        };
        for ((bin, mode), coefficient) in bins.iter_mut().zip(modes).zip(coefficients) {
            bin.mode = mode;
            bin.coefficient = coefficient;
        }
        Tail::new(bins)
    }

    fn check(&self, problem: Problem) -> Result<()> {
        if self.drift.is_some() != self.course.is_some() {
            return Err(Error::setting("drift", "and `course` must be given together"));
        }
        for (name, function) in [("start", &self.start), ("drift", &self.drift)] {
            let problem = match function {
                Some(_) if problem.sketch().is_some() => {
                    "cannot go with a sketch, whose model has other modes than the target"
                }
                Some(function) if problem.is_endless() && function.listed() == 0 => {
                    "must be a list on an endless problem, whose far modes stay at 0; or give it modes=N"
                }
                _ => continue,
            };
            return Err(Error::setting(name, problem));
        }
        Ok(())
    }
}
