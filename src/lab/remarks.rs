//! Two results of Tarrès and Yao that need no simulation: the best gain, and the drift of the path.

use rayon::prelude::*;

use super::{
    bounds::best_gain,
    case::{Case, Norm, Theorem},
    conditions::check_all,
    exact::expected_errors,
    figure::{Curve, Evidence, Figure},
    population::Population,
    study::Study,
};
use crate::{Error, Preset, Result};

impl Study {
    /// For each case of Theorem B: the exact error at the largest size against the gain a, beside the
    /// theorem's bound. The labels give the a that is best, and the one that Remark 2.3 derives from
    /// the bound.
    pub fn gain_figures(&self) -> Result<Vec<Figure>> {
        self.validate()?;
        let cases: Vec<_> =
            self.cases.iter().filter(|case| case.theorem == Some(Theorem::B)).collect();
        if cases.is_empty() {
            return Err(Error::setting("theorem", "the best gain is that of Theorem B"));
        }
        cases.into_iter().map(|case| self.gain_figure(case)).collect()
    }

    /// Two figures for each case of points: the squared drift ‖f_λt − f_λt−1‖² of the path in each
    /// norm, beside those bounds of Theorem 4.1 that the target's regularity admits.
    pub fn drift_figures(&self) -> Result<Vec<Figure>> {
        self.validate()?;
        let mut figures = Vec::new();
        for case in &self.cases {
            let (population, schedule) =
                (case.standard_population("the path's drift")?, case.schedule(self.samples())?);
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

    fn gain_figure(&self, case: &Case) -> Result<Figure> {
        let (population, samples) = (case.standard_population("the best gain")?, self.samples());
        let r = case.problem.regularity.min(1.5);
        let at = |quarter: i32| {
            let a = 2f64.powf(f64::from(quarter) / 4.0);
            let preset: Preset = format!("B,r={r},a={a}").parse()?;
            let schedule = preset.schedule(case.problem.usual_kappa_sq(), Some(samples))?;
            let error =
                expected_errors(&case.problem, &schedule, Norm::Rkhs, &[samples])?[0].total();
            let conditions = check_all(&population, &schedule, samples);
            let bounds =
                super::bounds::evaluate(&population, &schedule, samples, self.delta, &conditions)?;
            let bound = bounds.iter().find(|it| it.theorem == "B" && it.quantity == "error");
            Ok([a, error, bound.map_or(f64::NAN, |it| it.value)])
        };
        let rows: Vec<[f64; 3]> = (-28..=28).into_par_iter().map(at).collect::<Result<_>>()?;
        let best = rows.iter().min_by(|a, b| a[1].total_cmp(&b[1])).map_or(f64::NAN, |row| row[0]);
        let labels = [
            format!("error, least at a = {best:.2}"),
            format!("bound, whose a* = {:.2}", best_gain(&population, r, self.delta)),
        ];
        let curves = labels.iter().zip(1..).map(|(label, column)| {
            Curve::against(
                label,
                Evidence::Exact,
                samples,
                rows.iter().map(|row| (row[0], row[column])),
            )
        });
        Ok(Figure::new(&format!("{}, n = {samples}", case.name()), case.quantity(), curves)
            .against("gain a"))
    }
}

type DriftBound = Box<dyn Fn(f64, f64) -> f64>;

/// Bounds on ‖f_λ − f_μ‖ for λ > μ. Each takes the most regularity that it can use.
fn drift_bounds(
    population: &Population,
    norm: Norm,
    kappa_sq: f64,
) -> Vec<(&'static str, DriftBound)> {
    let (r, shift) = (population.problem.regularity, if norm == Norm::L2 { 0.0 } else { 0.5 });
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
