//! Passes over transformed rows, with cross-validation run as lanes.
//!
//! Each fold has its own copy of the targets, whose weight is 0 on the fold's rows. The copies share
//! every kernel value, so one pass learns the real model and scores it on rows it has not seen.

use super::weights::resampled;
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
    /// The held-out rows as it sees them when they are scored.
    scored: Vec<f64>,
    len: usize,
    /// The rows that are learned, if not all are.
    subset: Option<Vec<usize>>,
    /// If any row is heavier than the unit: how often a later pass should visit each.
    visits: Option<Vec<f64>>,
    /// Copies of the targets that learn every row, and come before the folds: 0 or 1.
    whole: usize,
}

impl TrainingSet {
    /// For a trial, which needs the folds alone.
    pub fn trial(spec: ModelSpec, rows: Rows<'_>, scored: Rows<'_>, folds: Folds) -> Self {
        Self { whole: 0, ..Self::whole(spec, rows, scored, folds) }
    }

    /// For the real model, which is the first copy. A held-out row has its inputs from `scored`.
    pub fn whole(spec: ModelSpec, rows: Rows<'_>, scored: Rows<'_>, folds: Folds) -> Self {
        let scored = spec.transform.apply(&scored.gather(&folds.held_out.concat()).inputs);
        let prepared = (!spec.chosen.raw || spec.encoding.is_some()).then(|| spec.prepare(rows));
        let repeats = !spec.chosen.raw && spec.chosen.epochs != Some(1);
        let weights =
            rows.weights.filter(|all| repeats && all.iter().any(|&it| it > spec.weight_unit));
        let visits =
            weights.map(|all| all.iter().map(|it| (it / spec.weight_unit).max(1.0)).collect());
        Self { prepared, scored, len: rows.len(), subset: None, visits, spec, folds, whole: 1 }
    }

    /// Learns only these rows.
    pub fn restrict_to(&mut self, rows: &[usize]) {
        self.len = rows.len();
        self.subset = Some(rows.to_vec());
    }

    /// The samples in a pass.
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
        let order = learning_order(&self.spec.chosen, pass, self.len);
        let all = || self.subset.clone().unwrap_or_else(|| (0..self.len).collect());
        let rows = match &self.visits {
            Some(visits) if pass > 0 => resampled(&all(), visits, pass),
            _ if self.subset.is_some() => all(),
            _ => return order,
        };
        order.into_iter().map(|place| rows[place]).collect()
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
        let heaviest = if self.visits.is_some() { 1.0 } else { f64::MAX };
        for &row in rows {
            table.inputs.extend_from_slice(data.input(row));
            for copy in 0..copies {
                let hidden = copy >= self.whole && self.folds.holds_out(copy - self.whole, row);
                table.targets.extend(data.target(row));
                let weight = if hidden { 0.0 } else { data.weight(row).min(heaviest) };
                table.weights.resize(table.targets.len(), weight);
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
        let held_out = self.folds.held_out.concat();
        let rows = self.view(data).gather(&held_out);
        let validation = |predictions: Vec<f64>| Validation {
            residuals: rows.targets.iter().zip(predictions).map(|(y, it)| y - it).collect(),
            targets: rows.targets.clone(),
            weights: held_out.iter().map(|&row| data.weight(row)).collect(),
        };
        let by_schedule =
            self.predict_by_folds(learner, &self.scored, &self.folds.of_held_out())?;
        Ok(by_schedule.into_iter().map(validation).collect())
    }

    /// What the lanes of these `folds` predict for encoded rows, in the user's units.
    pub fn predict_held_out(
        &self,
        learner: &Learner,
        inputs: &[f64],
        folds: &[usize],
    ) -> Result<Vec<f64>> {
        let features = self.spec.transform.apply(inputs);
        Ok(self.spec.restore(self.predict_by_folds(learner, &features, folds)?.swap_remove(0)))
    }

    /// The rows as the engine sees them, unless they are the user's own.
    pub fn features(&self) -> Option<Rows<'_>> {
        self.prepared.as_ref().map(RowBuffer::rows)
    }

    /// By schedule, then row and target.
    fn predict_by_folds(
        &self,
        learner: &Learner,
        features: &[f64],
        folds: &[usize],
    ) -> Result<Vec<Vec<f64>>> {
        let outputs = self.spec.layout.targets();
        let schedules = learner.schedules().len();
        let lanes = if self.spec.chosen.averages() {
            learner.predict_averaged(features)?
        } else {
            learner.predict(features)?
        };
        let of_schedule = |schedule: usize| {
            let own = folds.iter().enumerate().flat_map(|(row, fold)| {
                let copy = (row * schedules + schedule) * self.copies() + self.whole + fold;
                &lanes[copy * outputs..][..outputs]
            });
            own.copied().collect()
        };
        Ok((0..schedules).map(of_schedule).collect())
    }

    fn view<'a>(&'a self, data: Rows<'a>) -> Rows<'a> {
        self.prepared.as_ref().map_or(data, RowBuffer::rows)
    }
}
