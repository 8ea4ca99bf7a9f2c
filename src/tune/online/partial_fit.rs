//! Teaching a regressor further rows, in one pass.

use std::collections::VecDeque;

use super::{
    answers::EarlierAnswer,
    backlog::{Answered, Backlog},
};
use crate::{
    Notice, Result,
    tune::{model::Regressor, report::Trace, rows::Rows, stats::squared_error},
};

impl Regressor {
    /// Learns further rows, once and in order, and returns the prediction that was made before each.
    /// A default fit of points becomes [live](Self::is_live); any other keeps every choice as it
    /// was. An error changes nothing.
    pub fn partial_fit(&mut self, rows: Rows<'_>) -> Result<Trace> {
        let rows = self.layout().admit(rows)?;
        let levels = |this: &Self| this.spec.encoding.as_ref().map(|it| it.levels.total());
        let before = levels(self);
        self.expect_delay(0);
        let trace = self.learn_live(rows, None)?;
        if levels(self) != before {
            self.open_categories();
        }
        Ok(trace)
    }

    /// What has come up in further rows since the last call: outliers, and second tunings.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.trainer.notices)
    }

    /// Like [`Self::learn`], for a model that may first have to become live.
    pub(crate) fn learn_live(
        &mut self,
        rows: Rows<'_>,
        earlier: Option<&EarlierAnswer>,
    ) -> Result<Trace> {
        let live_model = (rows.len() > 0).then(|| self.to_live()).transpose()?;
        let Some(mut live_model) = live_model.flatten() else { return self.learn(rows, earlier) };
        live_model.learn(rows, earlier).inspect(|_| *self = live_model)
    }

    /// Answers each row and learns it. A lone row may have been answered `earlier`, and is then
    /// judged by that. An error changes nothing.
    pub(crate) fn learn(
        &mut self,
        rows: Rows<'_>,
        earlier: Option<&EarlierAnswer>,
    ) -> Result<Trace> {
        let mut backlog = Backlog::new(None);
        backlog.earlier = earlier.cloned();
        let mut trace = Trace::of(self.samples() + 1, Vec::new(), Vec::new());
        // One feed fails as a whole, so only more than one need a copy to return to. A second tuning
        // splits a feed, which matters only where the engine can fail.
        let may_split = self.is_live() && rows.len() > 1 && self.compute().device().is_some();
        let room = backlog.room(self, self.learner.demand(&Default::default()));
        let backup = (may_split || rows.len() > room).then(|| self.clone());
        let mut keep = |answered: Answered| trace.append(answered.trace);
        let learned =
            backlog.offer(self, rows, &mut keep).and_then(|()| backlog.catch_up(self, &mut keep));
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned.map(|()| trace)
    }

    /// Learns its first rows, and returns its answers and the squared error of each row, which is NaN
    /// if the row does not count. A live model answers them as late as it will have to answer others.
    pub(crate) fn replay(&mut self, rows: Rows<'_>, delay: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        let screened =
            self.spec.guard.clone().and_then(|mut it| it.screen(rows, 0, &mut Vec::new()));
        self.expect_delay(delay);
        let answers = match delay {
            1.. if self.is_live() => self.learn_late(rows, delay)?,
            _ => self.learn(rows, None)?.predictions,
        };
        let counted = screened.as_ref().map_or(rows, |it| it.rows());
        let error = |(row, answers): (usize, &[f64])| {
            if counted.weight(row) > 0.0 {
                squared_error(rows.target(row), answers)
            } else {
                f64::NAN
            }
        };
        let errors = answers.chunks(rows.outputs).enumerate().map(error).collect();
        Ok((answers, errors))
    }

    fn learn_late(&mut self, rows: Rows<'_>, delay: usize) -> Result<Vec<f64>> {
        let mut waiting = VecDeque::new();
        let mut answers = Vec::with_capacity(rows.targets.len());
        for row in 0..rows.len() + delay {
            if row < rows.len() {
                waiting.extend(self.answer(rows.input(row))?);
            }
            if let Some(due) = row.checked_sub(delay) {
                let earlier = waiting.pop_front();
                answers.extend(self.learn(rows.slice(due..due + 1), earlier.as_ref())?.predictions);
            }
        }
        Ok(answers)
    }
}
