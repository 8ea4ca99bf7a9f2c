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
use crate::{Compute, Learner, Result, engine::Feed};

/// Passes go on until this many checks in a row have each gained less than [`WORTHWHILE`].
const PATIENCE: usize = 2;
const WORTHWHILE: f64 = 0.002;

pub(super) struct TrainingSet {
    pub recipe: Recipe,
    pub folds: Folds,
    /// The rows as the engine sees them; `None` in a raw fit, where they are the user's own.
    prepared: Option<Table>,
    len: usize,
    /// Copies of the targets that learn every row, and come before the folds: 0 or 1.
    whole: usize,
}

impl TrainingSet {
    /// For a trial, which needs the folds alone.
    pub fn trial(recipe: Recipe, rows: View<'_>) -> Self {
        Self { whole: 0, ..Self::whole(recipe, rows, Folds::leading(rows.len())) }
    }

    /// For the real model, which is the first copy.
    pub fn whole(recipe: Recipe, rows: View<'_>, folds: Folds) -> Self {
        let prepared = (!recipe.chosen.raw).then(|| recipe.prepare(rows));
        Self { prepared, len: rows.len(), recipe, folds, whole: 1 }
    }

    pub fn len(&self) -> usize {
        self.len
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

    /// These of the `data` that it was made from, with every copy's targets.
    pub fn feed(&self, learner: &Learner, data: View<'_>, rows: &[usize]) -> Result<Feed<'static>> {
        let (data, copies) = (self.view(data), self.copies());
        let mut table = Table::new(data.width, copies * data.outputs);
        table.inputs.reserve_exact(rows.len() * data.width);
        table.targets.reserve_exact(rows.len() * table.outputs);
        if let (&[first, .., last], true) = (rows, self.folds.held_out.is_empty())
            && last.checked_sub(first) == Some(rows.len() - 1)
            && rows.is_sorted()
        {
            let rows = data.slice(first..last + 1);
            table.inputs.extend_from_slice(rows.inputs);
            table.targets.extend_from_slice(rows.targets);
            table.weights.extend(rows.weights.into_iter().flatten());
            return table.into_feed(learner);
        }
        for &row in rows {
            table.inputs.extend_from_slice(data.input(row));
            for copy in 0..copies {
                let hidden = copy >= self.whole && self.folds.holds_out(copy - self.whole, row);
                table.targets.extend(data.target(row));
                table
                    .weights
                    .resize(table.targets.len(), if hidden { 0.0 } else { data.weight(row) });
            }
        }
        table.into_feed(learner)
    }

    /// Learns a whole pass, counted from 0.
    pub fn learn_pass(&self, learner: &mut Learner, data: View<'_>, pass: usize) -> Result<()> {
        learner.learn_whole(&self.feed(learner, data, &self.order(pass))?).map(drop)
    }

    /// The first copy's predictions, by row, schedule and target, of all that a learner gave.
    pub fn first_copy(&self, predictions: Vec<f64>) -> Vec<f64> {
        let outputs = self.recipe.layout.targets();
        if self.copies() == 1 {
            return predictions;
        }
        predictions.chunks(self.copies() * outputs).flat_map(|it| &it[..outputs]).copied().collect()
    }

    /// For each schedule, how each fold's lanes do on the rows that were held out from them.
    pub fn validate(&self, learner: &Learner, data: View<'_>) -> Result<Vec<Validation>> {
        let rows = self.view(data).gather(&self.folds.held_out.concat());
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

    fn view<'a>(&'a self, data: View<'a>) -> View<'a> {
        self.prepared.as_ref().map_or(data, Table::view)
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
