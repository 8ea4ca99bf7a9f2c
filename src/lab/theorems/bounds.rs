//! The papers' explicit bounds, beside the errors that they bound.

use serde::{Deserialize, Serialize};

use super::{
    conditions::{Condition, CurveSchedule, check_conditions},
    constants::{CurveConstants, KURTOSIS},
};
use crate::{
    Error, Result, Schedule,
    lab::{
        algorithms::Recursion,
        exact::Moments,
        numerics::sizes,
        problems::{Norm, Population, Problem},
    },
};

/// An upper bound on a squared error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bound {
    /// The theorem whose [`conditions`](crate::lab::conditions) the bound rests on.
    pub theorem: String,
    /// Which error is bounded: `error` is the whole of it.
    pub quantity: String,
    /// The norm of that error.
    pub norm: Norm,
    /// The bound.
    pub value: f64,
    /// The bound over the exact expected value of that error, where this is known.
    pub looseness: Option<f64>,
    /// Whether the schedule meets all of the theorem's conditions.
    pub guaranteed: bool,
}

/// The bounds after `samples` samples, from every theorem whose form the schedule has.
///
/// Those of Theorems B and C hold with probability 1 − `delta`, and the others in expectation.
/// Theorems 1, 2 and 4 state no constants; the `finite-n` bounds stand in for them.
pub fn bounds(
    problem: &Problem,
    schedule: &Schedule,
    samples: u64,
    delta: f64,
) -> Result<Vec<Bound>> {
    schedule.check()?;
    sizes::check(&[samples])?;
    check_delta(delta)?;
    let population = Population::new(*problem);
    evaluate_bounds(
        &population,
        schedule,
        samples,
        delta,
        &check_conditions(&population, schedule, samples),
    )
}

pub(crate) fn check_delta(delta: f64) -> Result<()> {
    if delta > 0.0 && delta < 1.0 {
        return Ok(());
    }
    Err(Error::setting("delta", format!("must be between 0 and 1, not {delta}")))
}

pub(crate) fn evaluate_bounds(
    population: &Population,
    schedule: &Schedule,
    samples: u64,
    delta: f64,
    conditions: &[Condition],
) -> Result<Vec<Bound>> {
    if !population.problem.has_constants() {
        return Ok(Vec::new());
    }
    let mut moments = Moments::new(population);
    let recursion = Recursion::of(*schedule);
    if let Some(moments) = &mut moments {
        moments.advance(&recursion, samples)?;
    }
    let mut list = BoundList { conditions, moments, bounds: Vec::new() };
    let problem = &population.problem;
    if let Some(kappa_sq) = problem.kappa_sq() {
        let points = PointBounds::new(population, schedule, samples, kappa_sq);
        points.theorem_b(&mut list, delta);
        points.theorem_c(&mut list, delta);
    } else {
        let curves =
            CurveSchedule { problem, schedule, samples, constants: CurveConstants::of(population) };
        constant_step_bounds(&mut list, population, &curves);
        finite_sample_bounds(&mut list, population, &curves);
    }
    Ok(list.bounds)
}

/// The a that makes the leading terms of Theorem B's bound least: Remark 2.3, corrected.
pub(crate) fn best_gain(population: &Population, r: f64, delta: f64) -> f64 {
    let kappa = population.problem.nominal_kappa_sq().sqrt();
    let (c1, c2) =
        leading_constants(r, population.source_norm(r), population.target_bound(), kappa);
    ((r - 0.5) * c1 / (c2 * (2.0 / delta).ln())).powf(2.0 / (2.0 * r + 1.0))
}

/// C1 and C2 of Theorem B.
fn leading_constants(r: f64, g: f64, m: f64, kappa: f64) -> (f64, f64) {
    (
        g * (20.0 * r - 2.0) / ((2.0 * r - 1.0) * (2.0 * r + 3.0)),
        20.0 * (kappa + 1.0).powi(2) * m / kappa,
    )
}

struct BoundList<'a> {
    conditions: &'a [Condition],
    moments: Option<Moments>,
    bounds: Vec<Bound>,
}

impl BoundList<'_> {
    fn add_total(&mut self, theorem: &str, quantity: &str, norm: Norm, value: f64) {
        let exact = self.moments.as_ref().map(|moments| moments.error(norm).total());
        self.add(theorem, quantity, norm, value, exact);
    }

    /// Keeps the bound if the schedule has the theorem's form, without which it means nothing.
    fn add(&mut self, theorem: &str, quantity: &str, norm: Norm, value: f64, exact: Option<f64>) {
        let unmet = || self.conditions.iter().filter(|c| c.theorem == theorem && !c.holds);
        if value.is_finite() && unmet().all(|condition| condition.excess.is_some()) {
            self.bounds.push(Bound {
                theorem: theorem.into(),
                quantity: quantity.into(),
                norm,
                value,
                looseness: exact.map(|exact| value / exact).filter(|ratio| ratio.is_finite()),
                guaranteed: unmet().next().is_none(),
            });
        }
    }
}

/// The symbols of Tarrès and Yao, for a schedule with γ_t λ_t = 1/t̄. Their bounds are on the
/// norm, and are squared as they are added.
struct PointBounds<'a> {
    population: &'a Population,
    schedule: &'a Schedule,
    samples: u64,
    /// The regularity that the schedule was made for.
    r: f64,
    g: f64,
    m: f64,
    kappa: f64,
    t_bar: f64,
}

impl<'a> PointBounds<'a> {
    fn new(
        population: &'a Population,
        schedule: &'a Schedule,
        samples: u64,
        kappa_sq: f64,
    ) -> Self {
        let r = schedule.step_decay / (2.0 * (1.0 - schedule.step_decay));
        let g = population.source_norm(r);
        let m = population.target_bound();
        let t_bar = samples as f64 + schedule.t0;
        Self { population, schedule, samples, r, g, m, kappa: kappa_sq.sqrt(), t_bar }
    }

    /// With two corrections from the proof: log(2/δ) multiplies C2 and not C1, and C0 has a √a.
    fn theorem_b(&self, list: &mut BoundList, delta: f64) {
        let &Self { r, g, m, kappa, t_bar, .. } = self;
        let &Schedule { step: a, step_decay: tau, t0, .. } = self.schedule;
        let log = (2.0 / delta).ln();
        let c0 = 2.0 * a.sqrt() * m * t0.powf((4.0 * r + 3.0) / (4.0 * r + 2.0));
        let (c1, c2) = leading_constants(r, g, m, kappa);
        let bound = c0 / t_bar + (c1 * a.powf(0.5 - r) + c2 * a * log) * t_bar.powf(0.5 - tau);
        list.add_total("B", "error", Norm::Rkhs, bound.powi(2));

        self.deterministic_parts(list, "B", Norm::Rkhs, r - 0.5);
        let early = 2.0 / 3.0 * (kappa + 1.0).powi(2) * a.sqrt() * t_bar.powf(0.5 - 1.5 * tau);
        let late = 8.0 * kappa * t_bar.powf(0.5 - tau) / (1.5 - tau).sqrt();
        list.add("B", "sample error", Norm::Rkhs, (log * a * m * (early + late)).powi(2), None);
    }

    /// The proof rests on two events, so each is given half of δ.
    fn theorem_c(&self, list: &mut BoundList, delta: f64) {
        let &Self { r, g, m, kappa, t_bar, .. } = self;
        let &Schedule { step: a, step_decay: tau, t0, .. } = self.schedule;
        let log = (4.0 / delta).ln();
        let d0 = 2.0 * m * t0;
        let d1 = g * (5.0 * r + 1.0) / (r * (1.0 + r));
        let d2 = 10.0 * kappa * m;
        let d3 = 63.0 * kappa * kappa * m;
        let d4 = 50.0 * kappa * kappa * m * t0.powf(0.5 - tau);
        let rate = t_bar.powf(-tau / 2.0);
        let second_order = (d3 * a.powf(1.5) * t_bar.ln().sqrt() + d4 * a.powf(2.5)) * log * log;
        let sample = d2 * a.sqrt() * log * rate + second_order * t_bar.powf(0.5 - 1.5 * tau);
        list.add_total(
            "C",
            "error",
            Norm::L2,
            (d0 / t_bar + d1 * a.powf(-r) * rate + sample).powi(2),
        );

        self.deterministic_parts(list, "C", Norm::L2, r);
        let variance = list.moments.as_ref().map(|moments| moments.error(Norm::L2).variance);
        list.add("C", "sample error", Norm::L2, sample.powi(2), variance);
    }

    /// The bounds on the three errors that do not come from noise; the path converges as λ^q.
    fn deterministic_parts(&self, list: &mut BoundList, theorem: &str, norm: Norm, q: f64) {
        let &Self { population, schedule, g, t_bar, .. } = self;
        let reg = schedule.reg_at(self.samples);
        let start = population.norm_sq(norm, population.path(schedule.reg_at(0)));
        list.add(
            theorem,
            "initial error",
            norm,
            ((schedule.t0 + 1.0) / t_bar).powi(2) * start,
            None,
        );
        let drift = 4.0 * schedule.reg_decay * g * reg.powf(q) / (1.0 - q * schedule.reg_decay);
        list.add(theorem, "drift error", norm, drift.powi(2), None);
        let exact = population.approximation_error(norm, reg, 0.0);
        list.add(theorem, "approximation error", norm, (g * reg.powf(q) / q).powi(2), Some(exact));
    }
}

/// Theorems 3 and 5, at the regularity and capacity that the schedule was made for.
fn constant_step_bounds(list: &mut BoundList, population: &Population, curves: &CurveSchedule) {
    let CurveSchedule { problem, constants, .. } = curves;
    let (mu, step) = curves.constant_step();
    let n = curves.samples as f64;
    let smoothness = mu / (1.0 - mu);
    let bias = |q: f64, regularity: f64| {
        let start = (-step).exp() * step.powf(-2.0 * q) * constants.omega(2.0 * q);
        2.0 * population.source_norm(regularity).powi(2) * (1.0 + start)
    };
    let theta = smoothness / 2.0;
    list.add_total("3", "error", Norm::L2, (bias(theta, theta) + constants.v) * n.powf(-mu));

    let r = ((smoothness - problem.capacity()) / 2.0).min(problem.regularity - 0.5).min(1.0);
    let s = (smoothness - 2.0 * r).min(1.0);
    let with_capacity =
        4.0 / s * (KURTOSIS + KURTOSIS.sqrt()) * population.trace(s) * constants.omega(1.0 - s);
    let variance = constants.v * with_capacity.max(2.0 / ((1.0 + constants.q) * (1.0 + 1.0 / mu)));
    list.add_total(
        "5",
        "error",
        Norm::Rkhs,
        (bias(r, r + 0.5) + variance) * n.powf(-2.0 * r * (1.0 - mu)),
    );
}

/// Proposition 4.5 bounds the iterates' largest prediction error. Propositions 5.1, 5.2, 6.1 and 6.2
/// build on that error, and are given its exact value.
fn finite_sample_bounds(list: &mut BoundList, population: &Population, curves: &CurveSchedule) {
    let CurveSchedule { problem, schedule, constants, samples } = curves;
    let Some(peak) = list.moments.as_ref().map(|moments| moments.peak) else { return };
    let s = problem.capacity();
    let noise = problem.noise_variance();
    let reg = schedule.reg;
    let z = |nu: f64| curves.noise_sum(*samples, |later| 1.0 / (1.0 + later.powf(nu))).0;
    let (squares, all_steps) = curves.noise_sum(*samples, |_| 1.0);
    let bias = |q: f64, regularity: f64| {
        let start =
            constants.omega(2.0 * q) * (-reg * all_steps).exp() / (1.0 + all_steps.powf(2.0 * q));
        2.0 * population.source_norm(regularity).powi(2) * (reg.powf(2.0 * q) + start)
    };
    list.add("4.5", "largest error", Norm::L2, 2.0 * constants.v - noise, Some(peak));
    let mut add = |norm, bias: f64, plain: f64, with_capacity: f64| {
        list.add_total("finite-n", "error", norm, bias + plain);
        list.add_total("finite-n", "error, using the capacity", norm, bias + with_capacity);
    };

    let theta = problem.regularity.min(1.0);
    let plain = (1.0 + constants.q).powi(2) * (1.0 + KURTOSIS) * (noise + peak) * z(1.0);
    add(Norm::L2, bias(theta, theta), plain, constants.w * (noise + peak) * z(2.0 - s));

    let r = (problem.regularity - 0.5).min(1.0);
    if r > 0.0 {
        let plain = constants.q * (1.0 + KURTOSIS) * (noise + peak) * squares;
        let capacity = KURTOSIS.sqrt() * population.trace(s) * constants.omega(1.0 - s);
        add(
            Norm::Rkhs,
            bias(r, r + 0.5),
            plain,
            capacity * (noise + KURTOSIS.sqrt() * peak) * z(1.0 - s),
        );
    }
}
