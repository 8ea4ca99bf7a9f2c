//! Passes over transformed rows, with cross-validation run as lanes.
//!
//! Each fold has its own copy of the targets, whose weight is 0 on the fold's rows. The copies share
//! every kernel value, so one pass learns the real model and scores it on rows it has not seen.

use serde::{Deserialize, Serialize};

use super::{
    recipe::Recipe,
    rows::{Table, View},
    split::{Folds, learning_order},
};
use crate::{Compute, Learner, Result};

/// Passes go on until this many checks in a row have each gained less than [`WORTHWHILE`].
const PATIENCE: usize = 2;
const WORTHWHILE: f64 = 0.002;

pub(super) struct Course {
    pub recipe: Recipe,
    pub folds: Folds,
    rows: Table,
    /// Copies of the targets that learn every row, and come before the folds: 0 or 1.
    whole: usize,
}

impl Course {
    /// For a trial, which needs the folds alone.
    pub fn trial(recipe: Recipe, rows: View<'_>) -> Self {
        Self { rows: recipe.prepare(rows), recipe, folds: Folds::leading(rows.len()), whole: 0 }
    }

    /// For the real model, which is the first copy.
    pub fn whole(recipe: Recipe, rows: View<'_>, folds: Folds) -> Self {
        Self { rows: recipe.prepare(rows), recipe, folds, whole: 1 }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn copies(&self) -> usize {
        self.whole + self.folds.held_out.len()
    }

    pub fn learner(&self, compute: &Compute) -> Result<Learner> {
        self.recipe.learner(self.copies(), compute)
    }

    /// The order of a pass, counted from 0.
    pub fn order(&self, pass: usize) -> Vec<usize> {
        learning_order(&self.recipe.chosen, pass, self.len())
    }

    /// Learns these rows, and returns the first copy's predictions: by row, schedule and target.
    pub fn learn(&self, learner: &mut Learner, rows: &[usize]) -> Result<Vec<f64>> {
        let (data, outputs) = (self.rows.view(), self.rows.outputs);
        let (mut inputs, mut targets, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for &row in rows {
            inputs.extend_from_slice(data.input(row));
            for copy in 0..self.copies() {
                let hidden = copy >= self.whole && self.folds.holds_out(copy - self.whole, row);
                targets.extend_from_slice(data.target(row));
                weights.resize(targets.len(), if hidden { 0.0 } else { data.weight(row) });
            }
        }
        let predictions = learn_weighted(learner, &inputs, &targets, &weights)?;
        Ok(predictions
            .chunks(self.copies() * outputs)
            .flat_map(|copies| &copies[..outputs])
            .copied()
            .collect())
    }

    /// For each schedule, how each fold's lanes do on the rows that were held out from them.
    pub fn validate(&self, learner: &Learner) -> Result<Vec<Validation>> {
        let rows = self.rows.view().gather(&self.folds.held_out.concat());
        let (outputs, schedules) = (rows.outputs, learner.schedules().len());
        let predictions = if self.recipe.chosen.averages() {
            learner.predict_averaged(&rows.inputs)?
        } else {
            learner.predict(&rows.inputs)?
        };
        let fold_sizes = self.folds.held_out.iter().map(Vec::len).enumerate();
        let fold_of_row = fold_sizes.flat_map(|(fold, size)| std::iter::repeat_n(fold, size));
        let blank = Validation {
            residuals: Vec::new(),
            targets: rows.targets.clone(),
            weights: rows.weights.clone(),
        };
        let mut validations = vec![blank; schedules];
        for (row, fold) in fold_of_row.enumerate() {
            for (schedule, validation) in validations.iter_mut().enumerate() {
                let copy = (row * schedules + schedule) * self.copies() + self.whole + fold;
                let pairs = rows.view().target(row).iter().zip(&predictions[copy * outputs..]);
                validation.residuals.extend(pairs.map(|(target, prediction)| target - prediction));
            }
        }
        Ok(validations)
    }
}

/// Leaves out weights that are all 1, which an engine is quicker without.
pub(super) fn learn_weighted(
    learner: &mut Learner,
    inputs: &[f64],
    targets: &[f64],
    weights: &[f64],
) -> Result<Vec<f64>> {
    if weights.iter().all(|&weight| weight == 1.0) {
        learner.learn(inputs, targets)
    } else {
        learner.learn_weighted(inputs, targets, weights)
    }
}

/// Errors on held-out rows, fold after fold.
#[derive(Clone)]
pub(super) struct Validation {
    /// By row, then target.
    pub residuals: Vec<f64>,
    /// Standardised, so that their mean is 0.
    targets: Vec<f64>,
    weights: Vec<f64>,
}

impl Validation {
    /// The weighted root mean square; the largest number for a schedule that diverged.
    pub fn rmse(&self) -> f64 {
        self.mean_square(&self.residuals, self.weights.len()).sqrt().min(f64::MAX)
    }

    /// Whether the first `rows` are predicted better than by the mean, by more than chance.
    pub fn beats_the_mean(&self, rows: usize) -> bool {
        let rows = rows.min(self.weights.len());
        let [ours, plain] = [&self.residuals, &self.targets].map(|it| self.mean_square(it, rows));
        ours < plain * (1.0 - 1.0 / (rows as f64).sqrt())
    }

    /// The same errors in the user's units.
    pub fn restored(mut self, recipe: &Recipe) -> Self {
        for (residual, standard) in self.residuals.iter_mut().zip(recipe.targets.iter().cycle()) {
            *residual *= standard.spread;
        }
        self
    }

    fn mean_square(&self, values: &[f64], rows: usize) -> f64 {
        let outputs = values.len() / self.weights.len();
        let weights = self.weights[..rows].iter().flat_map(|&it| std::iter::repeat_n(it, outputs));
        let squares: f64 = values.iter().zip(weights.clone()).map(|(v, it)| it * v * v).sum();
        squares / weights.sum::<f64>()
    }
}

/// Early stopping.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stopping {
    pub least_error: f64,
    /// Checks in a row that gained little or nothing.
    idle: usize,
}

impl Stopping {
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

    pub fn has_stalled(&self) -> bool {
        self.idle >= PATIENCE
    }
}
