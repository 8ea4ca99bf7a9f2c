//! Targets that become known only some rows after their own.

use std::collections::VecDeque;

use super::{Stream, Trace};
use crate::{
    Error, Result,
    tune::{
        Regressor,
        rows::{RowBuffer, View},
        scorer::PrequentialScorer,
    },
};

/// The most targets that may be waiting. The header of a checkpoint holds the answer to each.
pub(in crate::tune) const MAX_DELAY: usize = 100_000;

/// Rows that have been answered, and are not yet learned.
#[derive(Clone)]
pub(in crate::tune) struct DelayedRows {
    pub rows: VecDeque<RowBuffer>,
    /// Scores those answers.
    pub scorer: PrequentialScorer,
}

impl Stream {
    /// Has each row learned only once this many further rows have been answered, as when a target
    /// takes time to become known. Tuning, scores and intervals then rest on those harder answers.
    /// It must be set before the first row, and a resumed stream must be given the same.
    pub fn set_delay(&mut self, rows: usize) -> Result<()> {
        let most = MAX_DELAY / self.layout().targets();
        let refuse = |problem| Err(Error::setting("delay", problem));
        if rows > most {
            return refuse(format!("must be at most {most}, not {rows}"));
        } else if rows == self.log.delay {
            return Ok(());
        } else if self.samples() > 0 {
            return refuse(format!("must stay {}, as the stream began", self.log.delay));
        } else if self.warm_up() > 0 && self.log.settings.as_ref().is_some_and(|it| it.raw) {
            return refuse("needs `step` here, since the first answers cannot wait for it".into());
        }
        let scorer = PrequentialScorer::new(1, self.layout().targets());
        (self.log.delay, self.waiting) =
            (rows, (rows > 0).then(|| DelayedRows { rows: VecDeque::new(), scorer }));
        self.log
            .metrics
            .interval
            .take()
            .map_or(Ok(()), |interval| self.set_interval(interval.level))
    }

    /// Answers one row, and learns the one whose time has come.
    pub(super) fn learn_late(&mut self, row: View<'_>) -> Result<Trace> {
        let (first, ahead) =
            (self.samples() + 1, self.waiting.as_ref().map_or(0, |it| it.rows.len()));
        let predictions = match &mut self.regressor {
            Some(regressor) => regressor.predict_delayed(row.inputs, ahead)?,
            None => self.first_guess(1),
        };
        if ahead >= self.log.delay {
            self.learn_oldest()?;
        }
        if let Some(waiting) = &mut self.waiting {
            waiting.rows.push_back(row.to_buffer());
            waiting.scorer.record(row.targets, &predictions);
        }
        Ok(Trace::of(first, row.targets.to_vec(), predictions))
    }

    /// Says whether any row was waiting.
    pub(super) fn learn_oldest(&mut self) -> Result<bool> {
        let Some(oldest) = self.waiting.as_ref().and_then(|it| it.rows.front().cloned()) else {
            return Ok(false);
        };
        self.learn_now(oldest.view())?;
        self.waiting.iter_mut().for_each(|waiting| drop(waiting.rows.pop_front()));
        Ok(true)
    }
}

impl Regressor {
    /// Learns its first rows. A live model answers them as it will have to answer later ones.
    pub(in crate::tune) fn replay(&mut self, rows: View<'_>, delay: usize) -> Result<Vec<f64>> {
        self.expect_delay(delay);
        if delay == 0 || self.live.is_none() {
            return self.learn(rows);
        }
        let mut answers = Vec::with_capacity(rows.targets.len());
        for row in 0..rows.len() {
            answers.extend(self.predict_delayed(rows.input(row), row.min(delay))?);
            row.checked_sub(delay).map(|due| self.learn(rows.slice(due..due + 1))).transpose()?;
        }
        self.learn(rows.slice(rows.len().saturating_sub(delay)..rows.len()))?;
        Ok(answers)
    }

    /// Answers one row, which it will learn after `ahead` others.
    fn predict_delayed(&mut self, row: &[f64], ahead: usize) -> Result<Vec<f64>> {
        let Self { spec, learner, live: Some(live), .. } = self else { return self.answer(row) };
        let inputs = spec.encode(row);
        let lanes = learner.predict(&spec.transform.apply(&inputs))?;
        Ok(spec.restore(live.predict_delayed(&inputs, &lanes, ahead)))
    }
}
