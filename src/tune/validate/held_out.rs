//! How a learner does on held-out rows, and when to stop it.

use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, Residual};
use crate::{
    Loss,
    tune::stats::{Scaler, positive_quantile, quantile, weighted_quantile},
};

/// Passes go on until this many checks in a row have each gained less than [`WORTHWHILE`].
const PATIENCE: usize = 2;
const WORTHWHILE: f64 = 0.003;
/// From this many passes on, checks lie so far apart that one such is enough.
const MANY_PASSES: usize = 8;

/// Errors on held-out rows, fold after fold.
#[derive(Clone)]
pub(crate) struct Validation {
    /// By row, then target. It is NaN where the target is missing.
    pub residuals: Vec<f64>,
    /// Standardised, so that their mean is 0.
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Validation {
    /// Moves each target's predictions so that the share of the rows below them is the quantile's,
    /// which a loss with a rounded corner does not quite give. It returns the moves, if any.
    pub fn shift(&mut self, loss: Loss) -> Vec<f64> {
        let (Loss::Quantile { level, .. }, outputs) = (loss, self.outputs()) else {
            return Vec::new();
        };
        let of_target = |target| {
            let residuals = self.residuals.iter().skip(target).step_by(outputs).copied();
            let weighted = residuals.zip(self.weights.iter().copied());
            weighted_quantile(weighted.filter(|it| !it.0.is_nan()), level)
        };
        let shifts: Vec<f64> = (0..outputs).map(of_target).collect();
        self.residuals.iter_mut().zip(shifts.iter().cycle()).for_each(|(it, shift)| *it -= shift);
        shifts
    }

    /// What choices are judged by: a measure that suits the loss, whatever its width. It is the
    /// largest number for a schedule that diverged.
    pub fn error(&self, loss: Loss) -> f64 {
        self.error_of(&self.residuals, self.weights.len(), loss)
    }

    /// The median size of a residual.
    pub fn typical(&self) -> f64 {
        positive_quantile(self.residuals.iter().map(|residual| residual.abs()), 0.5)
    }

    /// Whether the first `rows` are predicted better than by a constant, by more than chance.
    pub fn beats_the_mean(&self, rows: usize, loss: Loss) -> bool {
        let rows = rows.min(self.weights.len());
        let mut constant = Self { residuals: self.targets.clone(), ..self.clone() };
        constant.shift(loss);
        let [ours, plain] = [self, &constant].map(|it| it.error_of(&it.residuals, rows, loss));
        ours * ours < plain * plain * (1.0 - 1.0 / (rows as f64).sqrt())
    }

    /// The weighted root mean square in the user's units.
    pub fn rmse(&self, scalers: &[Scaler]) -> f64 {
        let pairs = self.residuals.iter().zip(scalers.iter().cycle());
        let restored: Vec<f64> = pairs.map(|(it, scaler)| it * scaler.spread).collect();
        self.error_of(&restored, self.weights.len(), Loss::Squared)
    }

    /// The errors in the user's units.
    pub fn errors(&self, scalers: &[Scaler]) -> Calibration {
        let outputs = self.outputs();
        let restore = |index: usize| {
            let scaler = scalers[index % outputs];
            let target = self.targets[index];
            let prediction = if target.is_nan() { 0.0 } else { target - self.residuals[index] };
            Residual::of(
                scaler.undo(target),
                scaler.undo(prediction),
                self.weights[index / outputs],
            )
        };
        Calibration::of((0..self.residuals.len()).map(restore))
    }

    fn outputs(&self) -> usize {
        self.residuals.len() / self.weights.len()
    }

    fn error_of(&self, residuals: &[f64], rows: usize, loss: Loss) -> f64 {
        let weights = self.weights[..rows].iter();
        let weights = weights.flat_map(|&it| std::iter::repeat_n(it, self.outputs()));
        let all = residuals.iter().zip(weights).zip(&self.targets);
        let known = all.filter(|(_, target)| !target.is_nan()).map(|(pair, _)| pair);
        let mean = |cost: &dyn Fn(f64) -> f64| {
            let costs = known.clone().map(|(&residual, weight)| weight * cost(residual));
            costs.sum::<f64>() / known.clone().map(|(_, weight)| weight).sum::<f64>()
        };
        let error = match loss {
            Loss::Squared => mean(&|r| r * r).sqrt(),
            Loss::Huber { .. } => {
                // Outliers would add a constant, beside which no gain looks worthwhile.
                let largest = 3.0 * quantile(known.clone().map(|(it, _)| it.abs()), 0.9);
                mean(&|r| r.abs().min(largest))
            }
            Loss::Quantile { level, .. } => mean(&|r| (level * r).max((level - 1.0) * r)),
        };
        error.min(f64::MAX)
    }
}

/// Early stopping.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EarlyStopping {
    pub least_error: f64,
    /// Checks in a row that gained little or nothing.
    idle: usize,
}

impl EarlyStopping {
    pub fn new() -> Self {
        Self { least_error: f64::MAX, idle: 0 }
    }

    /// Whether error is checked after this many passes: 1, 2, 3, 4, 6, 8, 12, 16, …
    pub fn is_due(passes: usize) -> bool {
        passes >> passes.trailing_zeros() <= 3
    }

    /// Takes a check's error, and tells whether it is the least so far.
    pub fn observe(&mut self, error: f64) -> bool {
        let is_least = error < self.least_error;
        let gained = error < self.least_error * (1.0 - WORTHWHILE);
        self.idle = if gained { 0 } else { self.idle + 1 };
        self.least_error = self.least_error.min(error);
        is_least
    }

    pub fn is_gaining(&self) -> bool {
        self.idle == 0
    }

    pub fn has_stalled(&self, passes: usize) -> bool {
        self.idle >= if passes < MANY_PASSES { PATIENCE } else { 1 }
    }
}
