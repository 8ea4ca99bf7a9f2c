//! What to measure: a problem, a schedule and a norm.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::variation::Variation;
use crate::{
    Averaging, Error, Preset, Result, Schedule,
    engine::modal::{Update, Visits},
    lab::{
        algorithms::{Batches, Momentum, Passes, Plan, Preconditioner, Recursion, StepRule},
        numerics::{ResolvedSequence, Scope, Sequence},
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
    /// The samples whose mean gradient each step takes, rounded; by default 1. A last batch that would
    /// not be whole is left out, and none is larger than its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Sequence>,
    /// Momentum, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub momentum: Option<Momentum>,
    /// Constants of its formulas in time. Every combination runs, and the case's error at each size
    /// is that of the best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vary: Vec<Variation>,
    /// In a variant: the value that each of those has.
    #[serde(skip)]
    pub(crate) constants: Vec<(String, f64)>,
    #[serde(skip)]
    pub(crate) sampler: SharedSampler,
}

impl Case {
    /// A schedule or preset of your own.
    pub fn new(problem: Problem, plan: impl Into<Plan>, norm: Norm) -> Self {
        let plan = plan.into();
        let sketch = problem.sketch().map(|it| format!("M = {}, ", it.size)).unwrap_or_default();
        Self {
            title: format!("{}, regularity {}, {norm}", problem.summary(), problem.regularity),
            label: format!("{sketch}{plan}"),
            problem,
            plan,
            norm,
            theorem: None,
            theory_exponent: None,
            spectrum: Spectrum::default(),
            average: Averaging::Last,
            passes: None,
            batch: None,
            momentum: None,
            vary: Vec::new(),
            constants: Vec::new(),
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
                _ if problem.is_linear() => "points or curves",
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
            (_, Norm::L2) if self.problem.is_linear() => "excess risk",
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
        let mut scope = Scope { horizon: samples, steps: None, constants: &self.constants };
        let (drawn, visits) =
            self.passes.as_ref().map_or(Ok((samples, Visits::Fresh)), |it| it.over(scope))?;
        let (batches, time) = match &self.batch {
            Some(sizes) => Batches::of(sizes, scope, drawn)?,
            None => (Batches::SINGLE, drawn),
        };
        scope.steps = Some(time);
        let (steps, preconditioner) = self.steps(scope, time)?;
        let in_time = |name, sequence: Option<&Sequence>| {
            sequence.map_or(Ok(ResolvedSequence::Constant(0.0)), |it| it.in_time(name, scope))
        };
        let (update, momentum) = self.momentum.as_ref().map(Momentum::parts).unzip();
        let is_plain = preconditioner.is_none() && batches == Batches::SINGLE;
        let recursion = Recursion {
            steps,
            preconditioner,
            batches,
            update: update.unwrap_or(if is_plain { Update::Plain } else { Update::HeavyBall }),
            momentum: in_time("momentum", momentum)?,
            visits,
            averaging: self.average.check()?,
            skipped: self.average.skipped(time),
            course: in_time("course", self.spectrum.course.as_ref())?,
        };
        recursion.move_at(1).and(recursion.move_at(time))?;
        Ok((recursion, time))
    }

    /// The samples that the run on this many draws, over all of its passes.
    pub(super) fn drawn(&self, samples: u64) -> Result<u64> {
        let scope = Scope { horizon: samples, steps: None, constants: &self.constants };
        self.passes.as_ref().map_or(Ok(samples), |passes| Ok(passes.over(scope)?.0))
    }

    fn steps(&self, scope: Scope<'_>, time: u64) -> Result<(StepRule, Option<Preconditioner>)> {
        let schedule = match &self.plan {
            Plan::Preset(preset) => preset.schedule(self.problem.nominal_kappa_sq(), Some(time))?,
            Plan::Fixed(schedule) => schedule.check().map(|()| *schedule)?,
            Plan::Sequences { steps, regs } => {
                let (steps, preconditioner) = Preconditioner::split(steps, scope)?;
                return Ok((
                    StepRule::Sequences(steps, regs.in_time("regs", scope)?),
                    preconditioner,
                ));
            }
        };
        Ok((StepRule::Schedule(schedule), None))
    }

    pub(super) fn sequences_in_time(&self) -> impl Iterator<Item = &Sequence> {
        let of_plan = match &self.plan {
            Plan::Sequences { steps, regs } => vec![steps, regs],
            _ => Vec::new(),
        };
        let others = [
            self.batch.as_ref(),
            self.momentum.as_ref().map(|it| it.parts().1),
            self.passes.as_ref().map(|it| &it.count),
            self.spectrum.course.as_ref(),
        ];
        of_plan.into_iter().chain(others.into_iter().flatten())
    }

    /// The setting, if any, that no learner takes, and that so needs the problem's eigenbasis.
    pub(crate) fn needs_eigenbasis(&self) -> Option<&'static str> {
        let has_modes = |steps: &Sequence| steps.mentions("j") || steps.mentions("sigma");
        match &self.plan {
            _ if self.batch.is_some() => Some("batch"),
            _ if self.momentum.is_some() => Some("momentum"),
            Plan::Sequences { steps, .. } if has_modes(steps) => Some("steps"),
            _ => None,
        }
    }

    /// Refuses parts that do not go together.
    pub(crate) fn check(&self) -> Result<()> {
        if self.spectrum.drift.is_some() && self.passes.is_some() {
            return Err(Error::setting(
                "drift",
                "cannot go with `passes`, whose samples are drawn once",
            ));
        } else if !self.problem.is_sampled {
            return self.spectrum.unsketched(self.problem)?.require_norm(self.norm);
        } else if !self.spectrum.is_empty() || matches!(self.plan, Plan::Preset(_)) {
            return Err(Error::Input("a sampled case has no spectrum, and takes no preset".into()));
        }
        let problem = "batches, momentum and a step for each mode run in a problem's eigenbasis, which a sampled case lacks";
        self.needs_eigenbasis().map_or(Ok(()), |name| Err(Error::setting(name, problem)))
    }

    /// The distribution, unless it is a sampler's.
    pub(crate) fn population(&self) -> Result<Option<Population>> {
        (!self.problem.is_sampled).then(|| self.spectrum.population(self.problem)).transpose()
    }

    /// Whether it is the papers' algorithm on one of their problems.
    pub(crate) fn is_standard(&self) -> bool {
        let is_plain = self.average == Averaging::Last
            && self.passes.is_none()
            && self.needs_eigenbasis().is_none()
            && !matches!(self.plan, Plan::Sequences { .. });
        is_plain
            && self.spectrum.is_empty()
            && !self.problem.is_sampled
            && !self.problem.is_linear()
    }

    /// Refuses any other for a `topic` that speaks only of standard cases.
    #[doc(hidden)]
    pub fn require_standard(&self, topic: &str) -> Result<()> {
        if self.is_standard() {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{topic} needs points or curves with their own spectrum, a schedule, and one pass with no average, batch or momentum, unlike {}",
            self.name()
        )))
    }

    /// The distribution, for such a topic.
    pub(crate) fn standard_population(&self, topic: &str) -> Result<Population> {
        self.require_standard(topic).map(|()| Population::new(self.problem))
    }
}

/// Drops the digits that subtraction leaves behind, as in 0.8 − 0.5.
fn rounded(value: f64) -> f64 {
    (value * 1e12).round() / 1e12
}
