//! Passes over transformed rows, with cross-validation run as lanes.
//!
//! Each fold has its own copy of the targets, whose weight is 0 on the fold's rows. The copies share
//! every kernel value, so one pass learns the real model and scores it on rows it has not seen.

use crate::{
    Compute, Learner, Result,
    engine::Feed,
    tune::{
        model::ModelSpec,
        rows::{RowBuffer, Rows},
        validate::{Folds, Validation, learning_order},
    },
};

pub(crate) struct TrainingSet {
    pub spec: ModelSpec,
    pub folds: Folds,
    /// The rows as the engine sees them; `None` in a raw fit, where they are the user's own.
    prepared: Option<RowBuffer>,
    len: usize,
    /// Copies of the targets that learn every row, and come before the folds: 0 or 1.
    whole: usize,
}

impl TrainingSet {
    /// For a trial, which needs the folds alone.
    pub fn trial(spec: ModelSpec, rows: Rows<'_>, folds: Folds) -> Self {
        Self { whole: 0, ..Self::whole(spec, rows, folds) }
    }

    /// For the real model, which is the first copy.
    pub fn whole(spec: ModelSpec, rows: Rows<'_>, folds: Folds) -> Self {
        let prepared = (!spec.chosen.raw || spec.encoding.is_some()).then(|| spec.prepare(rows));
        Self { prepared, len: rows.len(), spec, folds, whole: 1 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn copies(&self) -> usize {
        self.whole + self.folds.held_out.len()
    }

    pub fn learner(&self, compute: &Compute) -> Result<Learner> {
        self.spec.learner(self.copies(), compute)
    }

    /// The order of a pass, counted from 0.
    pub fn order(&self, pass: usize) -> Vec<usize> {
        learning_order(&self.spec.chosen, pass, self.len())
    }

    /// These of the `data` that it was made from, with every copy's targets.
    pub fn feed(&self, learner: &Learner, data: Rows<'_>, rows: &[usize]) -> Result<Feed<'static>> {
        let data = self.view(data);
        let copies = self.copies();
        let mut table = RowBuffer::new(data.width, copies * data.outputs);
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
    pub fn learn_pass(&self, learner: &mut Learner, data: Rows<'_>, pass: usize) -> Result<()> {
        learner.learn_whole(&self.feed(learner, data, &self.order(pass))?).map(drop)
    }

    /// The first copy's predictions, by row, schedule and target, of all that a learner gave.
    pub fn first_copy(&self, predictions: Vec<f64>) -> Vec<f64> {
        let outputs = self.spec.layout.targets();
        if self.copies() == 1 {
            return predictions;
        }
        predictions.chunks(self.copies() * outputs).flat_map(|it| &it[..outputs]).copied().collect()
    }

    /// For each schedule, how each fold's lanes do on the rows that were held out from them.
    pub fn validate(&self, learner: &Learner, data: Rows<'_>) -> Result<Vec<Validation>> {
        self.validate_on(learner, self.view(data).gather(&self.folds.held_out.concat()))
    }

    /// The same for prepared rows that stand in for the first of those.
    pub fn validate_on(&self, learner: &Learner, rows: RowBuffer) -> Result<Vec<Validation>> {
        let outputs = rows.outputs;
        let schedules = learner.schedules().len();
        let predictions = if self.spec.chosen.averages() {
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
        for (row, fold) in fold_of_row.take(rows.len()).enumerate() {
            for (schedule, validation) in validations.iter_mut().enumerate() {
                let copy = (row * schedules + schedule) * self.copies() + self.whole + fold;
                let pairs = rows.rows().target(row).iter().zip(&predictions[copy * outputs..]);
                validation.residuals.extend(pairs.map(|(target, prediction)| target - prediction));
            }
        }
        Ok(validations)
    }

    fn view<'a>(&'a self, data: Rows<'a>) -> Rows<'a> {
        self.prepared.as_ref().map_or(data, RowBuffer::rows)
    }
}
