//! How far the regularization path moves in a step, beside Theorem 4.1 of Tarrès and Yao.

use super::figure::{Curve, Evidence, Figure};
use crate::{
    Error, Result,
    lab::{
        problems::{Norm, Population},
        studies::Study,
    },
};

impl Study {
    /// Two figures for each case of points: the squared drift ‖f_λt − f_λt−1‖² of the path in each
    /// norm, beside those bounds of Theorem 4.1 that the target's regularity admits.
    pub fn drift_figures(&self) -> Result<Vec<Figure>> {
        self.validate()?;
        let mut figures = Vec::new();
        for case in &self.cases {
            let population = case.standard_population("the path's drift")?;
            let schedule = case.schedule(self.samples())?;
            let Some(kappa_sq) =
                case.problem.kappa_sq().filter(|_| schedule.reg * schedule.reg_decay > 0.0)
            else {
                return Err(Error::Input(format!(
                    "the path's drift needs points and a decaying λ, unlike {}",
                    case.name()
                )));
            };
            let curve = |label: &str, value: &dyn Fn(f64, f64) -> f64| {
                let sizes = self.exact_sizes().into_iter().filter(|&t| t > 1);
                let points = sizes.map(|t| (t, value(schedule.reg_at(t - 1), schedule.reg_at(t))));
                Curve::new(label, Evidence::Exact, schedule.t0, points)
            };
            for norm in [Norm::L2, Norm::Rkhs] {
                let drift = curve("drift", &|old, new| {
                    population.norm_sq(
                        norm,
                        population.path(old).zip(population.path(new)).map(|(a, b)| a - b),
                    )
                });
                let bounds = drift_bounds(&population, norm, kappa_sq);
                let bounds = bounds
                    .iter()
                    .map(|(name, bound)| curve(name, &|old, new| bound(old, new).powi(2)));
                let quantity = format!("squared {norm} drift in a step");
                figures.push(Figure::new(
                    &case.name(),
                    &quantity,
                    [drift].into_iter().chain(bounds),
                ));
            }
        }
        Ok(figures)
    }
}

type DriftBound = Box<dyn Fn(f64, f64) -> f64>;

/// Bounds on ‖f_λ − f_μ‖ for λ > μ. Each takes the most regularity that it can use.
fn drift_bounds(
    population: &Population,
    norm: Norm,
    kappa_sq: f64,
) -> Vec<(&'static str, DriftBound)> {
    let r = population.problem.regularity;
    let shift = if norm == Norm::L2 { 0.0 } else { 0.5 };
    let [by_powers, by_differences] =
        if norm == Norm::L2 { ["bound A", "bound B"] } else { ["bound D", "bound E"] };
    let mut bounds: Vec<(_, DriftBound)> = Vec::new();
    if norm == Norm::Rkhs && r >= 0.5 {
        let size = population.source_norm(0.5);
        bounds.push(("bound C", Box::new(move |old, new| (old - new) / old * size)));
    }
    let q = (r - shift).min(1.0);
    if q != 0.0 {
        let size = population.source_norm(q + shift) / q.abs();
        bounds
            .push((by_powers, Box::new(move |old, new| (old.powf(q) - new.powf(q)).abs() * size)));
    }
    if r - shift >= 1.0 {
        let size = kappa_sq.powf(r - shift - 1.0) * population.source_norm(r);
        bounds.push((by_differences, Box::new(move |old, new| (old - new) * size)));
    }
    bounds
}
