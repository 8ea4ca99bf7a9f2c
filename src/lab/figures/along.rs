//! The figures of the error during runs.

use super::figure::{Curve, Evidence, Figure};
use crate::lab::report::{CaseReport, Reading, RunReport};

/// The most runs in a figure.
const RUNS: usize = 5;

impl CaseReport {
    /// The error against the samples drawn. With several passes, also the training error, and the
    /// error at each size's best time to stop.
    pub(super) fn along_figures(&self) -> Vec<Figure> {
        let name = self.case.name();
        let stride = self.along.len().div_ceil(RUNS).max(1);
        let runs = || self.along.iter().rev().step_by(stride).rev();
        let errors = runs().flat_map(|run| {
            let standard_errors = run.readings.iter().map(|at| at.standard_error);
            let simulated = self.during(run, Evidence::Simulated, |at| at.simulated);
            [
                simulated.with_errors(standard_errors),
                self.during(run, Evidence::Exact, |at| at.exact),
            ]
        });
        let training =
            runs().map(|run| self.during(run, Evidence::Simulated, |at| at.training_error));
        let time = if self.case.passes.is_some() { "passes" } else { "samples so far" };
        let figures = [
            Figure::new(&name, self.case.quantity(), errors).against(time),
            Figure::new(&name, "training error", training).against(time),
            Figure::new(&name, self.case.quantity(), self.stopped_curve()),
        ];
        figures.into_iter().filter(|figure| !figure.curves.is_empty()).collect()
    }

    /// The error at each size's best time to stop, if there are several.
    pub(crate) fn stopped_curve(&self) -> Option<Curve> {
        let stops = || self.along.iter().filter_map(|run| Some((run.horizon, run.best_stop?)));
        let errors = stops().filter_map(|(horizon, stop)| Some((horizon, stop.simulated?)));
        let curve = Curve::new("stopped at its best", Evidence::Simulated, 0.0, errors);
        let exponent = self.simulated_exponent.and(curve.exponent);
        let curve =
            curve.with_exponent(exponent).with_errors(stops().map(|it| it.1.standard_error));
        Some(curve).filter(|curve| curve.values.len() > 1)
    }

    fn during(
        &self,
        run: &RunReport,
        evidence: Evidence,
        value: fn(&Reading) -> Option<f64>,
    ) -> Curve {
        let unit = if self.case.passes.is_some() { run.horizon as f64 } else { 1.0 };
        let points =
            run.readings.iter().map_while(|at| Some((at.samples as f64 / unit, value(at)?)));
        Curve::against(&format!("n = {}", run.horizon), evidence, run.horizon, points)
    }
}
