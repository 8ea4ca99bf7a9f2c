//! Teaching a regressor further rows, in one pass.

use super::backlog::{Answered, Backlog};
use crate::{
    Notice, Result,
    tune::{model::Regressor, report::Trace, rows::Rows},
};

impl Regressor {
    /// Learns further rows, once and in order, and returns the prediction that was made before each.
    /// A default fit of points becomes [live](Self::is_live); any other keeps every choice as it
    /// was. An error changes nothing.
    pub fn partial_fit(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let rows = self.layout().admit(rows)?;
        let first = self.samples() + 1;
        let levels = |this: &Self| this.spec.encoding.as_ref().map(|it| it.levels.total());
        let before = levels(self);
        let predictions = self.learn_live(rows, 0)?;
        if levels(self) != before {
            self.open_categories();
        }
        Ok(Trace::of(first, rows.targets.to_vec(), predictions))
    }

    /// What has come up in further rows since the last call: outliers, and second tunings.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.pending_notices)
    }

    /// Like [`Self::learn`], for a model that may first have to become live.
    pub(crate) fn learn_live(&mut self, rows: Rows<'_>, delay: usize) -> Result<Vec<f64>> {
        let live_model = (rows.len() > 0).then(|| self.to_live(delay)).transpose()?;
        let Some(mut live_model) = live_model.flatten() else { return self.learn(rows) };
        live_model.learn(rows).inspect(|_| *self = live_model)
    }

    /// Returns the prediction that was made before each row. An error changes nothing.
    pub(crate) fn learn(&mut self, rows: Rows<'_>) -> Result<Vec<f64>> {
        let mut backlog = Backlog::new(None);
        let mut answers = Vec::with_capacity(rows.targets.len());
        // One feed fails as a whole, so only more than one need a copy to return to. A second tuning
        // splits a feed, which matters only where the engine can fail.
        let may_split = self.is_live() && rows.len() > 1 && self.compute().device().is_some();
        let backup = (may_split
            || rows.len() > backlog.room(self, self.learner.demand(&Default::default())))
        .then(|| self.clone());
        let mut keep = |answered: Answered| answers.extend(answered.answers);
        let learned =
            backlog.offer(self, rows, &mut keep).and_then(|()| backlog.catch_up(self, &mut keep));
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned.map(|()| answers)
    }

    /// Learns its first rows. A live model answers them as it will have to answer later ones.
    pub(crate) fn replay(&mut self, rows: Rows<'_>, delay: usize) -> Result<Vec<f64>> {
        self.expect_delay(delay);
        if delay == 0 || self.live.is_none() {
            return self.learn(rows);
        }
        let mut answers = Vec::with_capacity(rows.targets.len());
        for row in 0..rows.len() {
            answers.extend(self.predict_delayed(rows.input(row), row.min(delay))?);
            if let Some(due) = row.checked_sub(delay) {
                self.learn(rows.slice(due..due + 1))?;
            }
        }
        self.learn(rows.slice(rows.len().saturating_sub(delay)..rows.len()))?;
        Ok(answers)
    }

    /// Answers one row, which it will learn after `ahead` others.
    pub(crate) fn predict_delayed(&mut self, row: &[f64], ahead: usize) -> Result<Vec<f64>> {
        let Self { spec, learner, live: Some(live), .. } = self else { return self.answer(row) };
        let inputs = spec.encode(row);
        let lanes = learner.predict(&spec.transform.apply(&inputs))?;
        Ok(spec.restore(live.predict_delayed(&inputs, &lanes, ahead)))
    }
}
