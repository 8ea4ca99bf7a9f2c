//! What the held-out rows tell of a finished fit: its error, the cost of an unknown column, and how
//! it does on later dates.

use crate::{
    Learner, Result,
    tune::{
        model::{Diagnostics, Extrapolation, HiddenError, hidden_errors},
        report::DatedErrors,
        rows::Rows,
        search::{TrainingSet, TuningData},
        stats::Scaler,
        validate::Calibration,
        work::Work,
    },
};

/// The fewest and the most held-out rows that a column is hidden in, and the fewest that tell its worth.
const MIN_ROWS: usize = 10;
const MAX_ROWS: usize = 1000;
const MIN_TO_APPRAISE: usize = 30;

/// The folds of a fit whose passes are over.
pub(super) struct Assessment<'a> {
    training: &'a TrainingSet,
    tuning_data: &'a TuningData<'a>,
    learner: Learner,
    /// The held-out rows, and the fold of each.
    rows: Vec<usize>,
    folds: Vec<usize>,
    /// How many of them each column is hidden in.
    appraised: usize,
}

impl<'a> Assessment<'a> {
    pub fn new(
        training: &'a TrainingSet,
        tuning_data: &'a TuningData<'a>,
        learner: &Learner,
        work: Work,
    ) -> Result<Self> {
        let rows = training.folds.held_out.concat();
        let columns = tuning_data.given.width - training.spec.layout.curve_points();
        let appraised = rows.len().min(MAX_ROWS).min(work.rows_to_appraise(columns));
        let predicting = work.sample(training.len()) * (appraised * columns) as f64;
        let mut learner = learner.clone();
        learner.set_compute(learner.compute().for_side_job(predicting))?;
        Ok(Self {
            training,
            tuning_data,
            learner,
            rows,
            folds: training.folds.of_held_out(),
            appraised,
        })
    }

    /// Completes the diagnostics, given `errors` that no choice has flattered, and the standardised
    /// `shifts` of a quantile's predictions.
    pub fn diagnose(
        &self,
        diagnostics: &mut Diagnostics,
        errors: &Calibration,
        shifts: &[f64],
    ) -> Result<Option<Extrapolation>> {
        let of_folds = diagnostics.held_out_rmse.unwrap_or(0.0);
        // The folds flatter the choices that were made on them, and nested ones may miss a rare large error.
        let interpolation_rmse = of_folds.max(errors.mean_square().sqrt());
        diagnostics.held_out_rmse = Some(interpolation_rmse);
        if self.appraised >= MIN_ROWS {
            diagnostics.hidden = self.hidden_errors()?;
        }
        if self.appraised >= MIN_TO_APPRAISE {
            let worth = |hidden: &HiddenError| {
                let rise = Scaler::of(hidden.rises.iter().copied()).mean;
                let without = (interpolation_rmse.powi(2) + rise).max(0.0).sqrt();
                (!hidden.rises.is_empty()).then_some(without - interpolation_rmse)
            };
            diagnostics.importance = diagnostics.hidden.iter().map(worth).collect();
        }

        let given = Rows { weights: self.tuning_data.rows().weights, ..self.tuning_data.given };
        let held_out = self.tuning_data.scored_rows().gather(&self.rows);
        let scalers = &self.training.spec.targets;
        let shifts =
            shifts.iter().zip(scalers).map(|(shift, scaler)| shift * scaler.spread).cycle();
        let predict = |inputs: &[f64], rows: &[usize]| {
            let folds: Vec<usize> = rows.iter().map(|&row| self.folds[row]).collect();
            let mut predictions = self.training.predict_held_out(&self.learner, inputs, &folds)?;
            predictions.iter_mut().zip(shifts.clone()).for_each(|(it, shift)| *it += shift);
            Ok(predictions)
        };
        let learned = Extrapolation::learn(&self.training.spec, given, held_out.rows(), &predict)?;
        let Some((extrapolation, forecast_rmse)) = learned else { return Ok(None) };
        diagnostics.dated_rmse = Some(DatedErrors { interpolation_rmse, forecast_rmse });
        if given.are_sorted_by(extrapolation.column) {
            diagnostics.held_out_rmse = Some(forecast_rmse);
        }
        Ok(Some(extrapolation))
    }

    /// Has the width of the intervals follow the inputs, and allow for groups.
    pub fn calibrate(&self, errors: &mut Calibration) {
        let data = self.tuning_data.scored_rows();
        let rows = &self.rows[..self.rows.len().min(errors.residuals.len() / data.outputs)];
        let mut groups: Vec<usize> = match self.tuning_data.sample.groups() {
            Some(groups) => rows.iter().map(|&row| groups[row]).collect(),
            None => (0..rows.len()).collect(),
        };
        errors.learn_spreads(&data.gather(rows).inputs, data.width, &groups, data.outputs);
        groups.sort_unstable();
        groups.dedup();
        errors.companions = rows.len() as f64 / groups.len().max(1) as f64 - 1.0;
    }

    fn hidden_errors(&self) -> Result<Vec<HiddenError>> {
        let rows = &self.rows[..self.appraised];
        let given = self.tuning_data.given.gather(rows);
        let inputs = self.tuning_data.scored_rows().inputs;
        let encoded = Rows { inputs, ..self.tuning_data.rows() }.gather(rows);
        hidden_errors(&self.training.spec, given.rows(), &encoded, |inputs| {
            self.training.predict_held_out(&self.learner, inputs, &self.folds[..rows.len()])
        })
    }
}
