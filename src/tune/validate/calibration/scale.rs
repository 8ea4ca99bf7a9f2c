//! How the size of one target's errors varies from row to row.

use serde::{Deserialize, Serialize};

use super::Residual;
use crate::tune::stats::{Additive, Factor, Scaler, Shape, positive_quantile};

/// With fewer rows, or on further inputs, only noise would be found.
const MIN_ROWS: usize = 100;
const MAX_INPUTS: usize = 256;
/// A row's own spread comes from the other folds.
const FOLDS: usize = 4;
/// This share of the median error is added to each before its logarithm is taken. That flattens
/// the logarithm's slope, which the second factor restores.
const FLOOR: f64 = 0.1;
const STEEPENING: f64 = 1.15;
/// The model is kept if it explains this share of the logarithms' variance.
const WORTHWHILE: f64 = 0.005;
/// The most that a spread's logarithm may be, either way.
const WIDEST: f64 = 4.0;

/// A factor on a row's interval, whose logarithm is additive in the inputs and the prediction.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ErrorScale {
    inputs: Vec<Shape>,
    prediction: Option<Shape>,
}

impl ErrorScale {
    /// Also gives each residual the spread that it would have as a row of a new group.
    pub fn learn(
        residuals: &mut [&mut Residual],
        inputs: &[f64],
        width: usize,
        groups: &[usize],
    ) -> Self {
        let rows: Vec<usize> =
            (0..residuals.len()).filter(|&row| residuals[row].weight > 0.0).collect();
        if rows.len() < MIN_ROWS || residuals.iter().any(|residual| residual.prediction.is_nan()) {
            return Self::default();
        }
        let floor = FLOOR * positive_quantile(residuals.iter().map(|residual| residual.size), 0.5);
        let logs: Vec<f64> =
            residuals.iter().map(|residual| (residual.size + floor).ln()).collect();
        let mean_weight = Scaler::of(rows.iter().map(|&row| residuals[row].weight)).mean;
        let fit = |rows: &[usize]| {
            let column =
                |value: &dyn Fn(usize) -> f64| rows.iter().map(|&it| value(it)).collect::<Vec<_>>();
            let of_input = |input| Factor::number(&column(&|row| inputs[row * width + input]));
            let mut factors = vec![Factor::number(&column(&|row| residuals[row].prediction))];
            factors.extend((0..width).filter(|_| width <= MAX_INPUTS).map(of_input));
            let weights = column(&|row| residuals[row].weight / mean_weight);
            let model = Additive::fit(&factors, &column(&|row| logs[row]), &weights);
            let mut shapes = model.shapes.into_iter().flatten();
            Self { prediction: shapes.next(), inputs: shapes.collect() }
        };
        let without = |fold| {
            rows.iter().copied().filter(|&row| groups[row] % FOLDS != fold).collect::<Vec<_>>()
        };
        let folds: Vec<Self> = (0..FOLDS).map(|fold| fit(&without(fold))).collect();
        let predicted = |row: usize| {
            let fold = &folds[groups[row] % FOLDS];
            fold.log(&inputs[row * width..][..width], residuals[row].prediction)
        };
        let predicted: Vec<f64> = (0..residuals.len()).map(predicted).collect();
        let deviation = |share: f64| {
            let rest = |&row: &usize| (logs[row] - share * predicted[row], residuals[row].weight);
            Scaler::weighted(rows.iter().map(rest)).spread
        };
        if (deviation(1.0) / deviation(0.0)).powi(2) > 1.0 - WORTHWHILE {
            return Self::default();
        }
        let whole = fit(&rows);
        residuals
            .iter_mut()
            .zip(predicted)
            .for_each(|(residual, log)| residual.spread = factor(log));
        whole
    }

    pub fn is_even(&self) -> bool {
        self.prediction.is_none()
    }

    pub fn at(&self, inputs: &[f64], prediction: f64) -> f64 {
        factor(self.log(inputs, prediction))
    }

    fn log(&self, inputs: &[f64], prediction: f64) -> f64 {
        let by_inputs: f64 = self.inputs.iter().zip(inputs).map(|(it, &input)| it.at(input)).sum();
        by_inputs + self.prediction.as_ref().map_or(0.0, |shape| shape.at(prediction))
    }
}

fn factor(log: f64) -> f64 {
    (STEEPENING * log).clamp(-WIDEST, WIDEST).exp()
}
