//! What to measure: a problem, a schedule and a norm.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Averaging, Error, Preset, Result, Schedule,
    engine::modal::Visits,
    lab::{
        algorithms::{Passes, Plan, Recursion, StepRule},
        numerics::ResolvedSequence,
        problems::{Norm, Population, Problem, Sampler, SharedSampler, Spectrum},
        theorems::{Theorem, preset_and_exponent},
    },
};

/// One error curve to measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The title of its figure. Consecutive cases with the same title share one.
    pub title: String,
    /// Its name in the legend of that figure.
    pub label: String,
    /// The distribution of the samples.
    pub problem: Problem,
    /// The steps and regularization.
    pub plan: Plan,
    /// The norm of the error.
    pub norm: Norm,
    /// The theorem under test. Without one, the result is numerical evidence only.
    pub theorem: Option<Theorem>,
    /// The e to compare with, where the expected squared error falls as n^−e.
    pub theory_exponent: Option<f64>,
    /// Changes to the problem's eigenvalues, target and start.
    #[serde(default, skip_serializing_if = "Spectrum::is_empty")]
    pub spectrum: Spectrum,
    /// The Polyak average whose error is measured; by default none, which is the last iterate.
    #[serde(default)]
    pub average: Averaging,
    /// Several passes, in place of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<Passes>,
    #[serde(skip)]
    pub(crate) sampler: SharedSampler,
}

impl Case {
    /// A schedule or preset of your own.
    pub fn new(problem: Problem, plan: impl Into<Plan>, norm: Norm) -> Self {
        let plan = plan.into();
        let title = format!("{}, regularity {}, {norm}", problem.summary(), problem.regularity);
        Self {
            title,
            label: plan.to_string(),
            problem,
            plan,
            norm,
            theorem: None,
            theory_exponent: None,
            spectrum: Spectrum::default(),
            average: Averaging::Last,
            passes: None,
            sampler: SharedSampler::default(),
        }
    }

    /// A problem that is your own code. It is simulated only, and the plan cannot be a preset.
    pub fn sampled(sampler: impl Sampler + 'static, plan: impl Into<Plan>) -> Self {
        Self { title: "sampled".into(), ..Self::new(Problem::SAMPLED, plan, Norm::L2) }
            .with_sampler(sampler)
    }

    /// Gives a [sampled](Self::sampled) case its code again, which serde does not carry.
    #[must_use]
    pub fn with_sampler(self, sampler: impl Sampler + 'static) -> Self {
        Self { problem: Problem::SAMPLED, sampler: SharedSampler(Some(Arc::new(sampler))), ..self }
    }

    /// The theorem's own schedule and rate on this problem.
    ///
    /// B and C take the least `a` and `t0` that they admit. Theorems 1 to 5 take a step of ½, since
    /// the steps that they admit show no rate at any feasible size; ε is at most 0.1, and the r of
    /// Theorems 4 and 5 is the problem's regularity less ½. Regularity past a theorem's range goes
    /// unused.
    pub fn theorem(theorem: Theorem, problem: Problem) -> Result<Self> {
        if !theorem.covers(&problem) {
            let needs = match theorem {
                Theorem::B => "points of regularity above 0.5",
                Theorem::C => "points of regularity at least 0.5",
                Theorem::Four | Theorem::Five => "curves of regularity above 0.5",
                Theorem::TwoPastTheCap => "curves with 2θ above 2 − s",
                _ => "curves",
            };
            return Err(Error::setting(
                "theorem",
                format!("{theorem} needs {needs}, not {problem}"),
            ));
        }
        let (parameters, exponent) =
            preset_and_exponent(theorem, problem.regularity, problem.capacity());
        let preset: Preset = format!("{},{parameters}", &theorem.name()[..1]).parse()?;
        let (symbol, regularity) = match theorem {
            Theorem::B | Theorem::C => ("r", problem.regularity),
            Theorem::Four | Theorem::Five => ("r", rounded(problem.regularity - 0.5)),
            _ => ("θ", problem.regularity),
        };
        Ok(Self {
            title: format!("Theorem {theorem}, {symbol} = {regularity}, {}", problem.summary()),
            label: String::new(),
            theorem: Some(theorem),
            theory_exponent: Some(exponent),
            ..Self::new(problem, preset, theorem.norm())
        })
    }

    /// The name of the error, in the terms of the problem's paper.
    pub(crate) fn quantity(&self) -> &'static str {
        match (self.problem.has_curves(), self.norm) {
            _ if self.problem.is_sampled => "error",
            (false, Norm::L2) => "squared L² error",
            (false, Norm::Rkhs) => "squared RKHS error",
            (true, Norm::L2) => "squared prediction error",
            (true, Norm::Rkhs) => "squared estimation error",
        }
    }

    /// The title, and the label if there is one.
    pub fn name(&self) -> String {
        if self.label.is_empty() {
            self.title.clone()
        } else {
            format!("{}: {}", self.title, self.label)
        }
    }

    /// The schedule for a stream of `samples` samples. Of sequences, it has the last γ and λ.
    pub fn schedule(&self, samples: u64) -> Result<Schedule> {
        let (recursion, steps) = self.recursion(samples.max(1))?;
        match recursion.steps {
            StepRule::Schedule(schedule) => Ok(schedule),
            StepRule::Sequences(..) => recursion
                .move_at(steps)
                .map(|it| Schedule { reg: it.reg, ..Schedule::constant(it.step) }),
        }
    }

    /// The run on this many samples, and its number of steps.
    pub(crate) fn recursion(&self, samples: u64) -> Result<(Recursion, u64)> {
        let (time, visits) =
            self.passes.as_ref().map_or(Ok((samples, Visits::Fresh)), |it| it.over(samples))?;
        let steps = match &self.plan {
            Plan::Preset(preset) => {
                StepRule::Schedule(preset.schedule(self.problem.nominal_kappa_sq(), Some(time))?)
            }
            Plan::Fixed(schedule) => StepRule::Schedule(schedule.check().map(|()| *schedule)?),
            Plan::Sequences { steps, regs } => StepRule::Sequences(
                steps.in_time("steps", samples, time)?,
                regs.in_time("regs", samples, time)?,
            ),
        };
        let course =
            self.spectrum.course.as_ref().map(|course| course.in_time("course", samples, time));
        let recursion = Recursion {
            steps,
            visits,
            averaging: self.average.check()?,
            skipped: self.average.skipped(time),
            course: course.transpose()?.unwrap_or(ResolvedSequence::Constant(0.0)),
        };
        recursion.move_at(1).and(recursion.move_at(time))?;
        Ok((recursion, time))
    }

    /// The distribution, unless it is a sampler's.
    pub(crate) fn population(&self) -> Result<Option<Population>> {
        if self.spectrum.drift.is_some() && self.passes.is_some() {
            return Err(Error::setting(
                "drift",
                "cannot go with `passes`, whose samples are drawn once",
            ));
        } else if self.problem.is_sampled
            && (!self.spectrum.is_empty() || matches!(self.plan, Plan::Preset(_)))
        {
            return Err(Error::Input("a sampled case has no spectrum, and takes no preset".into()));
        }
        (!self.problem.is_sampled).then(|| self.spectrum.population(self.problem)).transpose()
    }

    /// Whether it is the papers' algorithm on a built-in problem.
    pub(crate) fn is_standard(&self) -> bool {
        let is_plain =
            self.average == Averaging::Last && self.passes.is_none() && self.spectrum.is_empty();
        is_plain && !self.problem.is_sampled && !matches!(self.plan, Plan::Sequences { .. })
    }

    /// The distribution, for a `topic` that speaks only of standard cases.
    pub(crate) fn standard_population(&self, topic: &str) -> Result<Population> {
        if self.is_standard() {
            return Ok(Population::new(self.problem));
        }
        Err(Error::Input(format!(
            "{topic} needs a built-in problem, a schedule and one pass with no average, unlike {}",
            self.name()
        )))
    }
}

/// Drops the digits that subtraction leaves behind, as in 0.8 − 0.5.
fn rounded(value: f64) -> f64 {
    (value * 1e12).round() / 1e12
}
