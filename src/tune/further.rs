//! Teaching a regressor further rows, in one pass.

use super::{
    Regressor, Rows, Trace,
    calibration::{Audit, Errors},
    course::learn_weighted,
    numbers::add,
    recipe::Recipe,
    regressor::History,
    rows::View,
    tally::Tally,
};
use crate::{Compute, Error, Model, Result};

impl Regressor {
    /// Learns further rows, once and in order, with every choice as it was. It returns the
    /// prediction that was made before each. An error changes nothing.
    pub fn partial_fit(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let (rows, first) = (View::new(self.layout(), rows)?, self.samples() + 1);
        Ok(Trace { first, predictions: self.learn(rows)?, targets: rows.targets.to_vec() })
    }

    /// A regressor with the same transform and choices that has learned nothing. Copies of it may
    /// learn separate shards, and then be [merged](Self::merge). A merge of shards that were tuned
    /// apart has no one set of choices, and is refused.
    pub fn unlearned(&self) -> Result<Self> {
        Self::fresh(self.choices()?, &self.compute())
    }

    pub(super) fn choices(&self) -> Result<Recipe> {
        if !self.addends.is_empty() {
            let problem = "the model merges shards that were tuned apart, so it has no one set of \
                           choices to copy: use one of the shards";
            return Err(Error::Input(problem.into()));
        }
        Ok(self.recipe.clone())
    }

    /// It keeps all of the recipe's schedules until [`Regressor::settle`].
    pub(super) fn fresh(recipe: Recipe, compute: &Compute) -> Result<Self> {
        let tally = Tally::new(recipe.schedules.len(), recipe.layout.targets());
        let learner = recipe.learner(1, compute)?;
        Ok(Self::new(recipe, learner, History::of(tally), Errors::default()))
    }

    /// Drops all but the schedule with the least progressive error.
    pub(super) fn settle(mut self) -> Result<Self> {
        let leader = self.history.tally.leader();
        if self.recipe.schedules.len() > 1 {
            self.history.lanes = self.score().lanes;
            self.learner.keep_schedule(leader)?;
            self.history.tally.keep_schedule(leader);
            self.model.take();
        }
        self.recipe.keep_schedule(leader);
        Ok(self)
    }

    pub(super) fn learn(&mut self, rows: View<'_>) -> Result<Vec<f64>> {
        // One stretch fails as a whole, so only more than one needs a copy to return to.
        let backup = (rows.len() > self.stretch()).then(|| self.clone());
        let learned = self.learn_stretches(rows);
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned
    }

    fn learn_stretches(&mut self, mut rows: View<'_>) -> Result<Vec<f64>> {
        let mut answers = Vec::with_capacity(rows.targets.len());
        while rows.len() > 0 {
            if self.stretch() == 0 {
                self.audit = Audit::begin(self.leading_model()?, self.samples());
            }
            let count = self.stretch().min(rows.len());
            answers.extend(self.learn_stretch(rows.slice(0..count))?);
            rows = rows.slice(count..rows.len());
        }
        Ok(answers)
    }

    /// The rows until an audit begins or ends.
    fn stretch(&self) -> usize {
        let Audit { end, next, .. } = self.audit;
        match self.samples() {
            _ if !self.recipe.chosen.averages() => usize::MAX,
            samples if samples < end => (end - samples) as usize,
            samples => next.saturating_sub(samples) as usize,
        }
    }

    fn learn_stretch(&mut self, rows: View<'_>) -> Result<Vec<f64>> {
        // Addends stand still, and the learner takes on what they leave unexplained.
        let explained = self.addends_predict(rows.inputs)?;
        let rest: Vec<f64> =
            rows.targets.iter().zip(&explained).map(|(y, part)| y - part).collect();
        let table = self.recipe.prepare(View { targets: &rest, ..rows });
        let audited =
            self.audit.model.as_ref().map(|model| model.predict(&table.inputs)).transpose()?;
        let predictions =
            learn_weighted(&mut self.learner, &table.inputs, &table.targets, &table.weights)?;

        let mut predictions = self.recipe.restore(predictions);
        if !self.addends.is_empty() {
            add(&mut predictions, &explained);
        }
        let answers = self.history.tally.record(rows.targets, &predictions);
        let samples = self.samples();
        if let Some(audited) = audited {
            self.errors.extend(&rest, &self.recipe.restore(audited), rows.outputs, samples);
        } else if !self.recipe.chosen.averages() {
            self.errors.extend(rows.targets, &answers, rows.outputs, samples);
        }
        self.audit.model.take_if(|_| samples >= self.audit.end);
        (self.model, self.predictor) = Default::default();
        Ok(answers)
    }

    /// The model of the schedule that is ahead.
    fn leading_model(&self) -> Result<Model> {
        let (all, outputs) = (self.recipe.model(&self.learner)?, self.layout().targets());
        let columns = &all.columns()[self.history.tally.leader() * outputs..][..outputs];
        Ok(Model::from_columns(
            all.space().clone(),
            all.support().to_vec(),
            columns,
            all.is_approximate(),
        ))
    }
}
