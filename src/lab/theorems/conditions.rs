//! Which hypotheses of the theorems a schedule meets. They are reported, and never enforced.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::{
    constants::{CurveConstants, KURTOSIS},
    theorem::balanced_decay,
};
use crate::{
    Result, Schedule,
    lab::{
        numerics::sizes,
        problems::{Population, Problem},
    },
};

/// Exponents count as equal within this, so that 0.667 can stand for ⅔.
const SLACK: f64 = 1e-3;

/// One hypothesis of a theorem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Condition {
    /// `A`, `B`, `C`, `1` to `5`, or `2b`. Of Mao and Guo's propositions, `finite-n` stands for 5.1, 5.2,
    /// 6.1 and 6.2, and `4.5` for the one that bounds every iterate.
    pub theorem: String,
    /// What is required.
    pub statement: String,
    /// Whether the schedule meets it.
    pub holds: bool,
    /// For a condition on a constant's size, the side that must be smaller over the other side.
    /// A condition on the schedule's form has none.
    pub excess: Option<f64>,
}

/// Checks a schedule for a stream of `samples` samples against Theorem A, and against every theorem
/// on the problem's kind of input.
///
/// Source conditions are nested, so a schedule made for less regularity than the problem has
/// still meets a theorem, at that slower rate.
///
/// ```
/// use kernstream::{Schedule, lab};
///
/// let conditions = lab::conditions(&"spline".parse()?, &Schedule::constant(0.1), 1000)?;
/// assert!(conditions.iter().any(|condition| condition.theorem == "A" && !condition.holds));
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn conditions(problem: &Problem, schedule: &Schedule, samples: u64) -> Result<Vec<Condition>> {
    schedule.check()?;
    sizes::check(&[samples])?;
    Ok(check_conditions(&Population::new(*problem), schedule, samples))
}

pub(crate) fn check_conditions(
    population: &Population,
    schedule: &Schedule,
    samples: u64,
) -> Vec<Condition> {
    let problem = &population.problem;
    let mut list = Checklist { theorem: "", conditions: Vec::new() };
    theorem_a(&mut list, problem, schedule);
    if !problem.has_constants() {
        return list.conditions;
    } else if let Some(kappa_sq) = problem.kappa_sq() {
        theorems_b_and_c(&mut list, problem, schedule, kappa_sq);
    } else {
        let curves =
            CurveSchedule { problem, schedule, samples, constants: CurveConstants::of(population) };
        curves.check(&mut list);
    }
    list.conditions
}

struct Checklist {
    theorem: &'static str,
    conditions: Vec<Condition>,
}

impl Checklist {
    fn of(&mut self, theorem: &'static str) -> &mut Self {
        self.theorem = theorem;
        self
    }

    fn form(&mut self, statement: &str, holds: bool) -> &mut Self {
        self.push(statement, holds, None)
    }

    fn size(&mut self, statement: &str, smaller: f64, larger: f64) -> &mut Self {
        self.push(statement, smaller <= larger, Some((smaller / larger).min(f64::MAX)))
    }

    fn push(&mut self, statement: &str, holds: bool, excess: Option<f64>) -> &mut Self {
        let theorem = self.theorem.into();
        let statement = statement.into();
        self.conditions.push(Condition { theorem, statement, holds, excess });
        self
    }
}

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= SLACK
}

/// Whether `decay` is the balanced one for some smoothness above `least`, up to `most`.
fn suits(decay: f64, least: f64, most: f64) -> bool {
    most > least && decay > balanced_decay(least) && decay <= balanced_decay(most) + SLACK
}

/// The checkable form of Theorem A, Corollary 3.7.
fn theorem_a(list: &mut Checklist, problem: &Problem, schedule: &Schedule) {
    let &Schedule { step_decay, reg, reg_decay, .. } = schedule;
    let regularized = reg > 0.0;
    let product_decay = step_decay + reg_decay;
    // By Theorem 4.1, the path moves by about λ_t^q / t in a step.
    let drift_decay = 1.0 + reg_decay * (problem.regularity - 0.5).min(1.0);
    let follows_path = reg_decay == 0.0 || drift_decay > product_decay + 1e-12;
    list.of("A")
        .form("the target is in the RKHS", problem.regularity >= 0.5)
        .form("γ_t → 0", step_decay > 0.0)
        .form("λ_t > 0 and λ_t → 0", regularized && reg_decay > 0.0)
        .form("Σ γ_t λ_t = ∞", regularized && product_decay <= 1.0 + 1e-12)
        .form("γ_t / λ_t → 0", regularized && step_decay > reg_decay)
        .form("the path's drift over γ_t λ_t → 0", regularized && follows_path);
}

fn theorems_b_and_c(list: &mut Checklist, problem: &Problem, schedule: &Schedule, kappa_sq: f64) {
    let &Schedule { step: a, step_decay, reg, reg_decay, t0 } = schedule;
    let reciprocal = close(a * reg, 1.0) && close(step_decay + reg_decay, 1.0);
    let r = problem.regularity;
    let offset = t0.powf(step_decay);
    list.of("B")
        .form(
            "τ = 2r/(2r+1) for an r in (½, 3/2] that the target has",
            suits(step_decay, 1.0, 2.0 * r.min(1.5)),
        )
        .form("γ_t λ_t = 1/(t + t0)", reciprocal)
        .size("a ≥ 1", 1.0, a)
        .size("t0^τ ≥ aκ² + 1", a * kappa_sq + 1.0, offset);
    let suits_c = r >= 0.5 && (close(step_decay, 0.5) || suits(step_decay, 1.0, 2.0 * r.min(1.0)));
    list.of("C")
        .form("τ = 2r/(2r+1) for an r in [½, 1] that the target has", suits_c)
        .form("γ_t λ_t = 1/(t + t0)", reciprocal)
        .size("a ≥ 4", 4.0, a)
        .size("t0^τ ≥ 2 + 8κ²a", 2.0 + 8.0 * kappa_sq * a, offset);
}

/// A schedule, read in the terms of Mao and Guo.
pub(crate) struct CurveSchedule<'a> {
    pub problem: &'a Problem,
    pub schedule: &'a Schedule,
    pub samples: u64,
    pub constants: CurveConstants,
}

impl CurveSchedule<'_> {
    /// μ and γ0 of a constant step γ0 n^−μ, where λ = n^−(1−μ).
    pub fn constant_step(&self) -> (f64, f64) {
        let mu = (1.0 - self.reg_exponent()).clamp(0.0, 1.0);
        (mu, self.schedule.step * (self.samples as f64).powf(mu))
    }

    /// Σ_i γ_i² exp(−λR_i) · `weight`(R_i) and R_0, where R_i is the sum of the steps after i.
    pub fn noise_sum(&self, horizon: u64, weight: impl Fn(f64) -> f64) -> (f64, f64) {
        (1..=horizon).rev().fold((0.0, 0.0), |(sum, later), i| {
            let step = self.schedule.step_at(i);
            (sum + step * step * (-self.schedule.reg * later).exp() * weight(later), later + step)
        })
    }

    fn check(&self, list: &mut Checklist) {
        let theta = self.problem.regularity.min(1.0);
        let s = self.problem.capacity();
        let r = (self.problem.regularity - 0.5).min(1.0);
        let prediction = ("μ = 2θ/(2θ+1) for a θ ≤ 1 that the target has", 0.0, 2.0 * theta);
        let capped = (
            "μ = h/(h+1), h = min(2θ, 2−s), for a θ that the target has",
            0.0,
            (2.0 * theta).min(2.0 - s),
        );
        let smoothest = if r > 0.0 { 2.0 * r + 1.0 } else { 0.0 };
        let estimation = ("μ = (2r+s)/(2r+s+1) for an r and s that the problem has", s, smoothest);

        let mu = self.schedule.step_decay;
        let epsilon = 1.0 - self.schedule.step_decay - self.reg_exponent();
        let reg_fits = |has_epsilon: bool| {
            if has_epsilon {
                epsilon > 1e-9 && self.reg_exponent() > 0.0
            } else {
                close(epsilon, 0.0)
            }
        };
        self.decaying_form(list.of("1"), prediction)
            .form("λ = n^−(1−μ), times n^(ε/2θ) if θ > ½", reg_fits(mu > 0.5 + SLACK));
        self.decaying_step_size(list);
        self.decaying_form(list.of("2"), capped).form("λ = n^−(1−μ)", reg_fits(false));
        self.capacity_step_size(list);
        if 2.0 * theta > 2.0 - s {
            let past_the_cap =
                ("μ = 2θ/(2θ+1) for a 2θ > 2−s that the target has", 2.0 - s, 2.0 * theta);
            self.decaying_form(list.of("2b"), past_the_cap)
                .form("λ = n^(−(1−μ)+ε/2θ)", reg_fits(true));
            self.capacity_step_size(list);
        }
        self.constant_form(list.of("3"), prediction);
        let limit = 1.0 / (2.0 * self.constants.w * (2.0 + 1.0 / (1.0 - s)));
        list.size("γ0 ≤ 1/[2W(2 + 1/(1−s))]", self.constant_step().1, limit);
        self.decaying_form(list.of("4"), estimation)
            .form("λ = n^−(1−μ), times n^(ε/2r) if 2r + s ≥ 1", reg_fits(mu >= 0.5));
        self.decaying_step_size(list);
        self.constant_form(list.of("5"), estimation);
        self.finite_sample(list.of("finite-n"));
        self.bounded_iterates(list.of("4.5"));
    }

    fn reg_exponent(&self) -> f64 {
        -self.schedule.reg.ln() / (self.samples.max(2) as f64).ln()
    }

    /// (1 + c)(1 + Q)², a factor of most limits on the step.
    fn spread(&self) -> f64 {
        (1.0 + KURTOSIS) * (1.0 + self.constants.q).powi(2)
    }

    fn decaying_form<'l>(
        &self,
        list: &'l mut Checklist,
        (statement, least, most): Smoothness,
    ) -> &'l mut Checklist {
        let &Schedule { step_decay, reg, reg_decay, t0, .. } = self.schedule;
        let holds = step_decay > 0.0 && t0 == 0.0 && reg > 0.0 && reg_decay == 0.0;
        list.form("γ_k = γ1 k^−μ, and λ > 0 is constant", holds)
            .form(statement, suits(step_decay, least, most))
    }

    fn constant_form(&self, list: &mut Checklist, (statement, least, most): Smoothness) {
        let &Schedule { step_decay, reg, reg_decay, .. } = self.schedule;
        let (mu, step) = self.constant_step();
        list.form(
            "γ = γ0 n^−μ and λ = n^−(1−μ) are constant",
            step_decay == 0.0 && reg > 0.0 && reg_decay == 0.0,
        )
        .form(statement, suits(mu, least, most))
        .size(
            "γ0 ≤ 1/[2(1+c)(1+Q)²(1 + 1/μ)]",
            step,
            1.0 / (2.0 * self.spread() * (1.0 + 1.0 / mu)),
        );
    }

    /// The limit of Theorems 1 and 4, where it is defined. As printed, C_μ holds 1/γ1 and no step
    /// meets it; the proof needs only the form used here.
    fn decaying_step_size(&self, list: &mut Checklist) {
        let mu = self.schedule.step_decay;
        if mu <= 0.0 || mu >= 1.0 {
            return;
        }
        let half_power = (mu - 1.0).exp2();
        let first =
            if mu == 0.5 { 4.0 } else { 4.0 / ((2.0 * mu - 1.0).abs() * (1.0 - half_power)) };
        let c_mu = 1.0 + first + 18.0 * (1.0 - mu + (2.0 - half_power).ln());
        let limit = 1.0 / (4.0 * c_mu * self.spread() * (LN_2 + 1.0 / mu.min(1.0 - mu)));
        list.size("γ1 ≤ 1/[4C_μ(1+c)(1+Q)²(log 2 + 1/min(μ, 1−μ))]", self.schedule.step, limit);
    }

    /// The limit of Theorem 2, where it is defined.
    fn capacity_step_size(&self, list: &mut Checklist) {
        let step = self.schedule.step;
        let mu = self.schedule.step_decay;
        let nu = 2.0 - self.problem.capacity();
        if mu <= 0.0 || mu >= 1.0 {
            return;
        }
        let c_bar = 18.0 * nu * ((1.0 - mu) / step).powf(nu).max(1.0) / ((1.0 - mu) * (nu - 1.0));
        let limit = (1.0 + self.constants.q).max(4.0 * self.constants.w * c_bar).recip();
        list.size("γ1 ≤ min(1/(1+Q), 1/(4WC̄))", step, limit);
    }

    fn finite_sample(&self, list: &mut Checklist) {
        let &Schedule { reg, reg_decay, .. } = self.schedule;
        list.form("λ > 0 is constant", reg > 0.0 && reg_decay == 0.0).size(
            "γ_k (Q + λ) ≤ 1",
            self.schedule.step_at(1) * (self.constants.q + reg),
            1.0,
        );
    }

    /// The condition is on every horizon up to n. Checking them all would cost n², so past the
    /// first few each is a quarter longer than the last.
    fn bounded_iterates(&self, list: &mut Checklist) {
        let next = |&n: &u64| (n < self.samples).then(|| (n + 1).max(n + n / 4).min(self.samples));
        let z = |horizon: u64| self.noise_sum(horizon, |later| 1.0 / (1.0 + later)).0;
        let largest = std::iter::successors(Some(1), next).map(z).fold(0.0, f64::max);
        self.finite_sample(list);
        list.size("Z(1) ≤ 1/[2(1+c)(1+Q)²] up to n", largest, 0.5 / self.spread());
    }
}

/// A statement on μ = h/(h + 1), with the range of h that meets it.
type Smoothness = (&'static str, f64, f64);
