//! What to measure: a problem, a schedule and a norm.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    lanes::{Passes, Steps},
    population::Population,
    problem::Problem,
    sampler::{Handle, Sampler},
    sequence::Sequence,
    spectrum::Spectrum,
};
use crate::{Averaging, Error, Preset, Result, Schedule};

/// A theorem that states a rate. B and C are from Tarrès and Yao, and 1 to 5 from Mao and Guo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Theorem {
    /// Points: the RKHS error.
    B,
    /// Points: the L² error.
    C,
    /// Curves: the prediction error with a decaying step.
    #[serde(rename = "1")]
    One,
    /// Curves: the prediction error with a decaying step, using the capacity.
    #[serde(rename = "2")]
    Two,
    /// Curves: the prediction error with a constant step.
    #[serde(rename = "3")]
    Three,
    /// Curves: the estimation error with a decaying step.
    #[serde(rename = "4")]
    Four,
    /// Curves: the estimation error with a constant step.
    #[serde(rename = "5")]
    Five,
    /// Theorem 2's second statement: past 2θ = 2 − s, the full rate less an ε. It is not in [`Self::ALL`].
    #[serde(rename = "2b")]
    TwoPastTheCap,
}

impl Theorem {
    /// Every theorem, in the papers' order.
    pub const ALL: &[Self] =
        &[Self::B, Self::C, Self::One, Self::Two, Self::Three, Self::Four, Self::Five];

    pub(super) fn name(self) -> &'static str {
        ["B", "C", "1", "2", "3", "4", "5", "2b"][self as usize]
    }

    fn norm(self) -> Norm {
        if matches!(self, Self::B | Self::Four | Self::Five) { Norm::Rkhs } else { Norm::L2 }
    }

    /// Whether the theorem speaks of this kind of input, at this regularity.
    pub fn covers(self, problem: &Problem) -> bool {
        let smooth_enough = match self {
            Self::B | Self::Four | Self::Five => problem.regularity > 0.5,
            Self::C => problem.regularity >= 0.5,
            Self::TwoPastTheCap => 2.0 * problem.regularity.min(1.0) > 2.0 - problem.capacity(),
            _ => true,
        };
        smooth_enough && problem.has_curves() != matches!(self, Self::B | Self::C)
    }
}

impl fmt::Display for Theorem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Theorem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = Self::ALL.iter().chain(&[Self::TwoPastTheCap]);
        let unknown =
            || Error::setting("theorem", format!("must be B, C, 1 to 5 or 2b, not {text:?}"));
        all.find(|theorem| theorem.name().eq_ignore_ascii_case(text)).copied().ok_or_else(unknown)
    }
}

/// How the distance from the target is measured. Every error in this module is **squared**.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Norm {
    /// The L² error for points, and the prediction error for curves.
    L2,
    /// The RKHS error for points, and the estimation error for curves.
    Rkhs,
}

impl fmt::Display for Norm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::L2 { "L²" } else { "RKHS" })
    }
}

impl FromStr for Norm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "l2" => Ok(Self::L2),
            "rkhs" => Ok(Self::Rkhs),
            _ => Err(Error::setting("norm", format!("must be l2 or rkhs, not {text:?}"))),
        }
    }
}

/// The schedule to use for a stream of any length. It converts from a preset or a schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Plan {
    /// A preset, which is given each length as its horizon. For curves its step defaults to ½.
    Preset(Preset),
    /// The same schedule for every length.
    Fixed(Schedule),
    /// Any steps and regularization.
    #[non_exhaustive]
    Sequences {
        /// γ_t.
        steps: Sequence,
        /// λ_t.
        regs: Sequence,
    },
}

impl Plan {
    /// The plan with these γ_t and λ_t.
    pub fn sequences(steps: impl Into<Sequence>, regs: impl Into<Sequence>) -> Self {
        Self::Sequences { steps: steps.into(), regs: regs.into() }
    }
}

impl From<Preset> for Plan {
    fn from(preset: Preset) -> Self {
        Self::Preset(preset)
    }
}

impl From<Schedule> for Plan {
    fn from(schedule: Schedule) -> Self {
        Self::Fixed(schedule)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Preset(preset) => preset.fmt(f),
            Self::Sequences { steps, regs } => write!(f, "γ = {steps}, λ = {regs}"),
            Self::Fixed(Schedule { step, step_decay, reg, reg_decay, t0 }) => {
                let t = if *t0 == 0.0 { "t".into() } else { format!("(t+{t0})") };
                let law = |scale: f64, decay: f64| {
                    if scale == 0.0 || decay == 0.0 {
                        scale.to_string()
                    } else {
                        format!("{scale}/{t}^{decay}")
                    }
                };
                write!(f, "γ = {}, λ = {}", law(*step, *step_decay), law(*reg, *reg_decay))
            }
        }
    }
}

/// One error curve to measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The question that the case helps to answer. Neighbours with one title share a figure.
    pub title: String,
    /// What tells the case from others of its title.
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
    /// The average of the iterates whose error is measured; by default the last one.
    #[serde(default)]
    pub average: Averaging,
    /// Several passes, in place of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<Passes>,
    #[serde(skip)]
    pub(super) sampler: Handle,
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
            sampler: Handle::default(),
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
        Self { problem: Problem::SAMPLED, sampler: Handle(Some(Arc::new(sampler))), ..self }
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
        let (parameters, exponent) = prescription(theorem, problem.regularity, problem.capacity());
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
    pub(super) fn quantity(&self) -> &'static str {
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
            Steps::Schedule(schedule) => Ok(schedule),
            Steps::Terms(..) => recursion
                .move_at(steps)
                .map(|it| Schedule { reg: it.reg, ..Schedule::constant(it.step) }),
        }
    }

    /// The distribution, unless it is a sampler's.
    pub(super) fn population(&self) -> Result<Option<Population>> {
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
    pub(super) fn is_standard(&self) -> bool {
        let is_plain =
            self.average == Averaging::Last && self.passes.is_none() && self.spectrum.is_empty();
        is_plain && !self.problem.is_sampled && !matches!(self.plan, Plan::Sequences { .. })
    }

    /// The distribution, for a `topic` that speaks only of standard cases.
    pub(super) fn standard_population(&self, topic: &str) -> Result<Population> {
        if self.is_standard() {
            return Ok(Population::new(self.problem));
        }
        Err(Error::Input(format!(
            "{topic} needs a built-in problem, a schedule and one pass with no average, unlike {}",
            self.name()
        )))
    }
}

/// The decay h/(h + 1) of the step that balances bias and variance at smoothness h.
pub(super) fn balanced_decay(smoothness: f64) -> f64 {
    smoothness / (smoothness + 1.0)
}

/// The parameters of a theorem's preset, and the exponent that the theorem then promises.
fn prescription(theorem: Theorem, regularity: f64, s: f64) -> (String, f64) {
    let (theta, r) = (regularity.min(1.0), (regularity - 0.5).min(1.0));
    let (prediction, estimation) = (balanced_decay(2.0 * theta), 2.0 * r / (2.0 * r + s + 1.0));
    let conceded =
        |needed: bool, exponent: f64| if needed { (exponent / 2.0).min(0.1) } else { 0.0 };
    match theorem {
        Theorem::B => (format!("r={}", regularity.min(1.5)), r / (r + 1.0)),
        Theorem::C => (format!("r={theta}"), prediction),
        Theorem::One => {
            let eps = conceded(theta > 0.5, prediction);
            (format!("theta={theta},eps={eps}"), prediction - eps)
        }
        Theorem::Two => (format!("theta={theta},s={s}"), prediction.min(balanced_decay(2.0 - s))),
        Theorem::TwoPastTheCap => {
            let eps = (prediction - balanced_decay(2.0 - s)) / 2.0;
            (format!("theta={theta},s={s},eps={eps}"), prediction - eps)
        }
        Theorem::Three => (format!("theta={theta}"), prediction),
        Theorem::Four => {
            let eps = conceded(2.0 * r + s >= 1.0, estimation);
            (format!("r={r},s={s},eps={eps}"), estimation - eps)
        }
        Theorem::Five => (format!("r={r},s={s}"), estimation),
    }
}

/// Drops the digits that subtraction leaves behind, as in 0.8 − 0.5.
fn rounded(value: f64) -> f64 {
    (value * 1e12).round() / 1e12
}
