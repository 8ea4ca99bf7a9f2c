//! What keeps a case's figures from meaning what they seem to.

use super::outcomes::Outcomes;
use crate::{
    Result,
    lab::{
        exact::{ExactModes, missing_error},
        numerics::{exponent, sizes},
        problems::Norm,
        studies::{Case, Study},
    },
};

/// An exponent is withheld if the modes that a problem lacks would change it by more than this.
const LARGEST_CHANGE: f64 = 0.02;
/// A simulated one is withheld if the modes that were held still matter this many times the tolerance.
const LARGEST_SHORTFALL: f64 = 10.0;
/// Steps have been unstable if they leave this many times the error that they began with.
const LARGEST_GROWTH: f64 = 100.0;

/// Errors, each with its size.
type ErrorCurve = [(u64, f64)];

pub(super) struct Caveats<'a> {
    pub notices: Vec<String>,
    pub critical_step: Option<f64>,
    pub is_unstable: bool,
    pub holds_too_many_still: bool,
    outcomes: &'a Outcomes<'a>,
    has_withheld: bool,
}

impl Study {
    /// A line for each case whose constant step is unstable, at every value that it varies. That takes no
    /// time to find, so it can be said before any work.
    pub fn instabilities(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for case in self.effective_cases()? {
            let variants = case.variants()?.into_iter().map(|it| it.instability(&self.sizes));
            let problems: Option<Vec<String>> = variants.collect::<Result<_>>()?;
            lines.extend(problems.map(|problems| format!("{}: {}", case.name(), problems[0])));
        }
        Ok(lines)
    }
}

impl Case {
    fn instability(&self, sizes: &[u64]) -> Result<Option<String>> {
        let mut lanes = self.lanes(sizes)?;
        lanes.retain(|lane| lane.recursion.is_constant());
        let population = if lanes.is_empty() { None } else { self.population()? };
        let Some(modes) = population.as_ref().and_then(ExactModes::new) else { return Ok(None) };
        for lane in lanes.iter().rev() {
            if modes.is_unstable(&lane.recursion)? {
                let step = digits(lane.recursion.move_at(1)?.step);
                let critical = digits(modes.critical_step(&lane.recursion)?.unwrap_or(0.0));
                return Ok(Some(format!(
                    "a step of {step} is unstable; the critical step is {critical}"
                )));
            }
        }
        Ok(None)
    }

    /// Why the exponent of its errors comes from its last mode, if it does. `variant` gives the case
    /// that ran at each of their sizes.
    pub(crate) fn truncation<'a>(
        &self,
        curve: &ErrorCurve,
        t0: f64,
        variant: impl Fn(usize) -> &'a Self,
    ) -> Result<Option<String>> {
        let Self { problem, norm, .. } = *self;
        let found = exponent(curve.iter().copied(), t0);
        let Some((found, tail)) = found.zip(self.spectrum.missing_modes(problem)) else {
            return Ok(None);
        };
        let mut whole = Vec::new();
        for (size, &(samples, error)) in curve.iter().enumerate() {
            let run = variant(size).recursion(samples)?;
            let residual_sq = problem.noise_variance() + if norm == Norm::L2 { error } else { 0.0 };
            let missing = missing_error(&tail, &run, norm, residual_sq).unwrap_or(f64::INFINITY);
            whole.push((samples, error + missing));
        }
        if exponent(whole, t0).is_some_and(|it| (it - found).abs() <= LARGEST_CHANGE) {
            return Ok(None);
        }
        let modes = problem.modes;
        let last = curve[curve.len() - 1].0;
        Ok(Some(if tail.unreached(Norm::L2).is_infinite() {
            format!(
                "its formulas have no finite sum, so an exponent would come from its {modes} modes alone: list the eigenvalues if those are all"
            )
        } else if tail.unreached(norm).is_infinite() {
            format!(
                "its target lies outside the RKHS, so an exponent in that norm would come from its {modes} modes alone: use l2"
            )
        } else {
            format!(
                "{modes} modes are too few for an exponent up to n = {last}: give the problem more, or use linear, which has no last mode"
            )
        }))
    }
}

impl Outcomes<'_> {
    /// `given` is the case before the study truncated it.
    pub(super) fn caveats(&self, given: &Case, curves: [&ErrorCurve; 2]) -> Result<Caveats<'_>> {
        let Self { study, case, .. } = self;
        let (recursion, _) = self.best_variant(study.sizes.len() - 1).recursion(study.samples())?;
        let critical_step =
            self.modes.as_ref().map(|it| it.critical_step(&recursion)).transpose()?;
        let is_past_critical = self.best_outcomes().any(|outcome| outcome.is_unstable);
        // Just below the critical step the error is large, but it settles.
        let is_decided = critical_step.flatten() > Some(0.0) && case.passes.is_none();
        let growth =
            curves.into_iter().find_map(|curve| self.growth(curve).filter(|_| !is_decided));
        let still = case.simulated_modes(study.samples())?;
        let still = still.filter(|it| study.replicates > 0 && it.1 > LARGEST_SHORTFALL);

        let is_cut = given.problem.is_closed_form() && !case.problem.is_closed_form();
        let reason = match case.needs_eigenbasis() {
            Some(_) => "to run in its eigenbasis",
            None => "to cost n and not n²",
        };
        let is_silent = study.replicates == 0 && case.passes.is_some();
        let notices = [
            self.diverged.map(|step| format!("it diverged by step {step}: use a smaller step")),
            growth.clone().filter(|_| !is_past_critical),
            (critical_step == Some(Some(0.0)))
                .then(|| "no such step is stable for ever, since Σ step × sigma has no end".into()),
            (is_cut && case.spectrum.is_empty()).then(|| {
                format!("its kernel was truncated to {} modes, {reason}", case.problem.modes)
            }),
            still.map(|(modes, _)| {
                format!("its simulation moves only {modes} modes, too few for a simulated exponent")
            }),
            is_silent.then(|| "several passes have no exact curve, and so need replicates".into()),
            self.cut_batch(),
        ];
        Ok(Caveats {
            notices: notices.into_iter().flatten().chain(self.edges()).collect(),
            critical_step: critical_step.flatten(),
            is_unstable: is_past_critical || growth.is_some(),
            holds_too_many_still: still.is_some(),
            outcomes: self,
            has_withheld: false,
        })
    }

    /// A notice if an error that counts for an exponent has grown far past the first.
    fn growth(&self, curve: &ErrorCurve) -> Option<String> {
        let population = self.population.as_ref()?;
        let first = sizes::fit_from(curve.last()?.0);
        let mut fitted = curve.iter().enumerate().filter(|(_, point)| point.0 >= first);
        fitted.find_map(|(size, &(samples, error))| {
            let (recursion, steps) = self.best_variant(size).recursion(samples).ok()?;
            let courses = sizes::along(steps).into_iter().map(|t| recursion.course.at(t).abs());
            let start = population.first_size_sq(self.case.norm, courses.fold(0.0, f64::max));
            (error > LARGEST_GROWTH * start).then(|| {
                format!(
                    "its steps are unstable: by n = {samples} the error has grown to {error:.1e}"
                )
            })
        })
    }

    /// A notice if a batch was cut down to a run's samples.
    fn cut_batch(&self) -> Option<String> {
        let is_cut = |&(size, &samples): &(usize, &u64)| {
            self.best_variant(size).recursion(samples).is_ok_and(|(it, _)| it.batches.is_cut)
        };
        let (_, samples) = self.sizes.iter().enumerate().rfind(is_cut)?;
        Some(format!(
            "up to n = {samples} its batch is larger than the run, which then takes one step on all of its samples"
        ))
    }

    /// A notice for each constant whose best value, at a size that counts for the exponents, ends its grid.
    fn edges(&self) -> impl Iterator<Item = String> {
        let first = sizes::fit_from(self.sizes[self.sizes.len() - 1]);
        self.case.vary.iter().enumerate().filter_map(move |(k, variation)| {
            let grid = variation.values();
            let sizes = self.sizes.iter().zip(&self.best).zip(self.best_outcomes());
            let judged = sizes.filter(|(it, outcome)| *it.0 >= first && self.error(outcome).is_some());
            let mut values = judged.map(|((size, &best), _)| (size, self.values(best)[k]));
            let ends = [grid[0], grid[grid.len() - 1]];
            let (size, value) = values.find(|it| grid.len() > 2 && ends.contains(&it.1))?;
            let name = variation.name();
            Some(format!("at n = {size} the best {name} is {value}, where its grid ends: a wider one may do better"))
        })
    }
}

impl Caveats<'_> {
    /// That of a curve on the first sizes, unless instability or truncation has made it.
    pub fn exponent(&mut self, curve: &ErrorCurve, t0: f64) -> Result<Option<f64>> {
        let outcomes = self.outcomes;
        if self.is_unstable {
            return Ok(None);
        }
        let Some(notice) =
            outcomes.case.truncation(curve, t0, |size| outcomes.best_variant(size))?
        else {
            return Ok(exponent(curve.iter().copied(), t0));
        };
        if !std::mem::replace(&mut self.has_withheld, true) {
            self.notices.push(notice);
        }
        Ok(None)
    }
}

/// The first three of a number.
fn digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
