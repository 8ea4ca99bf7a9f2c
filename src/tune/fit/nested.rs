//! Nested cross-validation. With few rows, every one must help to make the choices, which then
//! flatter the folds. So each fold is also predicted by a whole fit of the other rows.

use super::Fit;
use crate::{
    Compute, Result,
    tune::{
        plan::FitPlan,
        rows::Rows,
        search::TuningData,
        validate::{Calibration, Folds, Residual},
    },
};

/// The numbers of rows that it is used for.
const ROWS: std::ops::Range<usize> = 12..300;

/// Its predictions so far, fold after fold. They are NaN where the other rows could not be fitted.
#[derive(Default)]
pub(crate) struct NestedFolds {
    pub predictions: Vec<f64>,
    /// `None` where it is not used.
    folds: Option<Folds>,
}

impl NestedFolds {
    pub fn of(tuning_data: &TuningData<'_>) -> Self {
        let is_small = ROWS.contains(&tuning_data.sample.rows.len());
        let folds = is_small.then(|| tuning_data.sample.folds(tuning_data.rows()));
        Self { predictions: Vec::new(), folds }
    }

    pub fn is_done(&self, outputs: usize) -> bool {
        self.next_fold(outputs).is_none()
    }

    /// Fits and predicts one fold.
    pub fn advance(&mut self, plan: &FitPlan, given: Rows<'_>) {
        let Some((folds, fold)) = self.folds.as_ref().zip(self.next_fold(given.outputs)) else {
            return;
        };
        let others: Vec<usize> =
            (0..given.len()).filter(|&row| !folds.holds_out(fold, row)).collect();
        let held_out = given.gather(&folds.held_out[fold]);
        let predictions = predict_from(plan, given, &others, &held_out.inputs);
        self.predictions.extend(predictions.unwrap_or(vec![f64::NAN; held_out.targets.len()]));
    }

    /// `None` unless every fold was predicted.
    pub fn errors(&self, data: Rows<'_>) -> Option<Calibration> {
        let rows = data.gather(&self.folds.as_ref()?.held_out.concat());
        let residual = |(index, &prediction): (usize, &f64)| {
            Residual::of(rows.targets[index], prediction, rows.weights[index / rows.outputs])
        };
        let is_whole = self.predictions.len() == rows.targets.len()
            && self.predictions.iter().all(|prediction| prediction.is_finite());
        is_whole.then(|| Calibration::of(self.predictions.iter().enumerate().map(residual)))
    }

    fn next_fold(&self, outputs: usize) -> Option<usize> {
        let mut values = 0;
        self.folds.as_ref()?.held_out.iter().position(|rows| {
            values += rows.len() * outputs;
            values > self.predictions.len()
        })
    }
}

fn predict_from(
    plan: &FitPlan,
    given: Rows<'_>,
    rows: &[usize],
    inputs: &[f64],
) -> Result<Vec<f64>> {
    let table = given.gather(rows);
    let groups: Option<Vec<u64>> =
        given.groups.map(|all| rows.iter().map(|&row| all[row]).collect());
    let rows = Rows { groups: groups.as_deref(), ..table.rows() };
    let mut fit = Fit::new(plan.layout().clone(), rows, plan.request(), &Compute::cpu())?;
    fit.nested = NestedFolds::default();
    fit.finish()?.predict(inputs)
}
