//! What keeps a case's figures from meaning what they seem to.

use super::outcomes::Outcomes;
use crate::{
    Result,
    lab::{
        exact::{ExactModes, missing_error},
        numerics::{exponent, sizes},
        problems::{Norm, Tail},
        studies::{Case, Study},
    },
};

/// An exponent is withheld if the modes that a problem lacks would change it by more than this.
const LARGEST_CHANGE: f64 = 0.02;
/// A simulated one is withheld if the modes that were held still matter this many times the tolerance.
const LARGEST_SHORTFALL: f64 = 10.0;

pub(super) struct Caveats<'a> {
    pub notices: Vec<String>,
    pub critical_step: Option<f64>,
    pub is_unstable: bool,
    pub holds_too_many_still: bool,
    outcomes: &'a Outcomes<'a>,
    missing_modes: Option<Tail>,
    has_withheld: bool,
}

impl Study {
    /// A line for each case whose constant step is unstable. It takes no time to find, so it can be
    /// said before any work.
    pub fn instabilities(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for case in self.effective_cases()?.iter().filter(|case| case.vary.is_empty()) {
            let mut lanes = case.lanes(&self.sizes)?;
            lanes.retain(|lane| lane.recursion.is_constant());
            let population = if lanes.is_empty() { None } else { case.population()? };
            let Some(modes) = population.as_ref().and_then(ExactModes::new) else { continue };
            for lane in lanes.iter().rev() {
                if modes.is_unstable(&lane.recursion)? {
                    let step = digits(lane.recursion.move_at(1)?.step);
                    let critical = digits(modes.critical_step(&lane.recursion)?.unwrap_or(0.0));
                    let name = case.name();
                    lines.push(format!(
                        "{name}: a step of {step} is unstable; the critical step is {critical}"
                    ));
                    break;
                }
            }
        }
        Ok(lines)
    }
}

impl Outcomes<'_> {
    /// `given` is the case before the study truncated it.
    pub(super) fn caveats(&self, given: &Case) -> Result<Caveats<'_>> {
        let Self { study, case, .. } = self;
        let (recursion, _) = self.best_variant(study.sizes.len() - 1).recursion(study.samples())?;
        let critical_step =
            self.modes.as_ref().map(|it| it.critical_step(&recursion)).transpose()?;
        let still = case.simulated_modes(study.samples())?;
        let still = still.filter(|it| study.replicates > 0 && it.1 > LARGEST_SHORTFALL);

        let is_cut = given.problem.is_closed_form() && !case.problem.is_closed_form();
        let reason = if case.needs_eigenbasis().is_some() {
            "to run in its eigenbasis"
        } else {
            "to cost n and not n²"
        };
        let notices = [
            self.diverged.map(|step| format!("it diverged by step {step}: use a smaller step")),
            (is_cut && case.spectrum.is_empty()).then(|| {
                format!("its kernel was truncated to {} modes, {reason}", case.problem.modes)
            }),
            still.map(|(modes, _)| {
                format!("its simulation moves only {modes} modes, too few for a simulated exponent")
            }),
        ];
        Ok(Caveats {
            notices: notices.into_iter().flatten().chain(self.edges()).collect(),
            critical_step: critical_step.flatten(),
            is_unstable: self.best_outcomes().any(|outcome| outcome.is_unstable),
            holds_too_many_still: still.is_some(),
            outcomes: self,
            missing_modes: case.spectrum.missing_modes(case.problem),
            has_withheld: false,
        })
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
    pub fn exponent(&mut self, curve: &[(u64, f64)], t0: f64) -> Result<Option<f64>> {
        let found = exponent(curve.iter().copied(), t0).filter(|_| !self.is_unstable);
        let Some((tail, &(last, _))) = self.missing_modes.as_ref().zip(curve.last()) else {
            return Ok(found);
        };
        let Case { problem, norm, .. } = *self.outcomes.case;
        let mut whole = Vec::new();
        for (size, &(samples, error)) in curve.iter().enumerate() {
            let run = self.outcomes.best_variant(size).recursion(samples)?;
            let residual_sq = problem.noise_variance() + if norm == Norm::L2 { error } else { 0.0 };
            // Steps that are no numbers past the last mode are for this problem alone.
            let Ok(missing) = missing_error(tail, &run, norm, residual_sq) else {
                return Ok(found);
            };
            whole.push((samples, error + missing));
        }
        let is_kept = |found: &f64| {
            exponent(whole, t0).is_some_and(|it| (it - found).abs() <= LARGEST_CHANGE)
        };
        let kept = found.filter(is_kept);
        if kept != found && !std::mem::replace(&mut self.has_withheld, true) {
            let modes = problem.modes;
            self.notices.push(match tail.unreached(norm).is_finite() {
                true => format!("{modes} modes are too few for an exponent up to n = {last}: give the problem more, or use linear, which has no last mode"),
                false => format!("its target lies outside the RKHS, so an exponent in that norm would come from its {modes} modes alone: use l2"),
            });
        }
        Ok(kept)
    }
}

/// The first three of a number.
fn digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
