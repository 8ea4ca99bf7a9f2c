//! Teaching a regressor further rows, in one pass.

use super::{
    Notice, Regressor, Rows, Trace,
    backlog::{Answered, Backlog},
    calibration::Calibration,
    regressor::History,
    rows::View,
    scorer::PrequentialScorer,
    spec::ModelSpec,
};
use crate::{Compute, Error, Result};

impl Regressor {
    /// Learns further rows, once and in order, and returns the prediction that was made before each.
    /// A default fit of points becomes [live](Self::is_live); any other keeps every choice as it
    /// was. An error changes nothing.
    pub fn partial_fit(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let (rows, first) = (View::new(self.layout(), rows)?, self.samples() + 1);
        let levels = |this: &Self| this.spec.encoding.as_ref().map(|it| it.levels.total());
        let (before, predictions) = (levels(self), self.learn_live(rows, 0)?);
        if levels(self) != before {
            self.open_categories();
        }
        Ok(Trace::of(first, rows.targets.to_vec(), predictions))
    }

    /// What has come up in further rows since the last call: wild values, and second tunings.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.pending_notices)
    }

    /// Like [`Self::learn`], for a model that may first have to become live.
    pub(super) fn learn_live(&mut self, rows: View<'_>, delay: usize) -> Result<Vec<f64>> {
        let live_model = (rows.len() > 0).then(|| self.to_live(delay)).transpose()?;
        let Some(mut live_model) = live_model.flatten() else { return self.learn(rows) };
        live_model.learn(rows).inspect(|_| *self = live_model)
    }

    /// A regressor with the same transform and choices that has learned nothing. Copies of it may
    /// learn separate shards, and then be [merged](Self::merge). A merge of shards that were tuned
    /// apart has no one set of choices, and is refused.
    pub fn unlearned(&self) -> Result<Self> {
        Self::fresh(self.choices()?, &self.compute())
    }

    pub(super) fn choices(&self) -> Result<ModelSpec> {
        if !self.addends.is_empty() {
            let problem = "the model merges shards that were tuned apart, so it has no one set of \
                           choices to copy: use one of the shards";
            return Err(Error::Input(problem.into()));
        }
        let mut spec = self.spec.frozen();
        spec.unlearn();
        Ok(spec)
    }

    /// Declares that it learns levels which its columns do not list, so no reader calls them unseen.
    pub(crate) fn open_categories(&mut self) {
        self.spec.layout.open_categories();
    }

    /// It keeps all of the recipe's schedules until [`Regressor::settle`].
    pub(super) fn fresh(spec: ModelSpec, compute: &Compute) -> Result<Self> {
        let scorer = PrequentialScorer::new(spec.schedules.len(), spec.layout.targets());
        let learner = spec.learner(1, compute)?;
        Ok(Self::new(spec, learner, History::of(scorer), Calibration::default()))
    }

    /// Drops all but the schedule with the least progressive error.
    pub(super) fn settle(mut self) -> Result<Self> {
        let leader = self.history.scorer.leader();
        if self.spec.schedules.len() > 1 {
            self.history.lanes = self.score().lanes;
            self.learner.keep_schedule(leader)?;
            self.history.scorer.keep_schedule(leader);
            self.model.take();
        }
        self.spec.keep_schedule(leader);
        Ok(self)
    }

    /// Returns the prediction that was made before each row. An error changes nothing.
    pub(super) fn learn(&mut self, rows: View<'_>) -> Result<Vec<f64>> {
        let (mut backlog, mut answers) =
            (Backlog::new(None), Vec::with_capacity(rows.targets.len()));
        // One feed fails as a whole, so only more than one need a copy to return to. A second tuning
        // splits a feed, which matters only where the engine can fail.
        let may_split = self.is_live() && rows.len() > 1 && self.compute().device().is_some();
        let backup = (may_split || rows.len() > backlog.room(self)).then(|| self.clone());
        let mut keep = |answered: Answered| answers.extend(answered.answers);
        let learned =
            backlog.offer(self, rows, &mut keep).and_then(|()| backlog.catch_up(self, &mut keep));
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned.map(|()| answers)
    }
}
