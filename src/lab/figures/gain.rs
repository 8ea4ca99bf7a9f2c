//! Theorem B's exact error against its gain, beside Remark 2.3 of Tarrès and Yao.

use rayon::prelude::*;

use super::figure::{Curve, Evidence, Figure};
use crate::{
    Error, Preset, Result,
    lab::{
        exact::expected_errors,
        problems::Norm,
        studies::{Case, Study},
        theorems::{Theorem, best_gain, check_conditions, evaluate_bounds},
    },
};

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

    fn gain_figure(&self, case: &Case) -> Result<Figure> {
        let population = case.standard_population("the best gain")?;
        let samples = self.samples();
        let r = case.problem.regularity.min(1.5);
        let at = |quarter: i32| {
            let a = 2f64.powf(f64::from(quarter) / 4.0);
            let preset: Preset = format!("B,r={r},a={a}").parse()?;
            let schedule = preset.schedule(case.problem.nominal_kappa_sq(), Some(samples))?;
            let error =
                expected_errors(&case.problem, &schedule, Norm::Rkhs, &[samples])?[0].total();
            let conditions = check_conditions(&population, &schedule, samples);
            let bounds = evaluate_bounds(&population, &schedule, samples, self.delta, &conditions)?;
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
