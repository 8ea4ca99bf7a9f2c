//! A sweep's figures.

use super::figure::{Curve, Evidence, Figure};
use crate::lab::report::{CaseReport, Sweep, SweepPoint};

/// The most sizes that are drawn against a constant.
const SIZES: usize = 5;

impl CaseReport {
    /// For each varied constant: its best value against the size, and the error against it.
    pub(super) fn sweep_figures(&self) -> Vec<Figure> {
        let Some(sweep) = &self.sweep else { return Vec::new() };
        let evidence = if self.exact.is_empty() { Evidence::Simulated } else { Evidence::Exact };
        let figures = |(k, name): (usize, &String)| {
            let values = sweep.best.iter().map(|best| (best.samples, best.values[k]));
            let best =
                Curve::new(name, evidence, 0.0, values).with_exponent(sweep.value_exponents[k]);
            let stride = sweep.best.len().div_ceil(SIZES).max(1);
            let sizes = (0..sweep.best.len()).rev().step_by(stride).rev();
            let profiles = sizes.flat_map(|size| sweep.profiles(k, size));
            [
                Figure::new(&self.case.name(), &format!("best {name}"), [best]),
                Figure::new(&self.case.name(), self.case.quantity(), profiles).against(name),
            ]
        };
        sweep.names.iter().enumerate().flat_map(figures).collect()
    }
}

impl Sweep {
    /// The errors at one size against one constant, with the others at their best.
    fn profiles(&self, constant: usize, size: usize) -> [Curve; 2] {
        let best = &self.best[size];
        let is_on_the_line = |point: &&SweepPoint| {
            let mut pairs = point.values.iter().zip(&best.values).enumerate();
            !point.unstable[size] && pairs.all(|(k, (own, best))| k == constant || own == best)
        };
        // Steps that nearly diverge would flatten all the rest.
        let ceiling = 10.0 * self.best[0].error;
        let profile = |evidence, errors: fn(&SweepPoint) -> &[Option<f64>]| {
            let points = self.points.iter().filter(is_on_the_line);
            let errors = points.filter_map(|it| Some((it.values[constant], errors(it)[size]?)));
            let label = format!("n = {}", best.samples);
            Curve::against(&label, evidence, best.samples, errors.filter(|it| it.1 <= ceiling))
        };
        [profile(Evidence::Simulated, |it| &it.simulated), profile(Evidence::Exact, |it| &it.exact)]
    }
}
