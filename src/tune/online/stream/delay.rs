//! Targets that become known only some rows after their own.

use std::collections::VecDeque;

use super::Stream;
use crate::{
    Error, Result,
    tune::{
        model::MAX_DELAY,
        report::Trace,
        rows::{RowBuffer, Rows},
        validate::PrequentialScorer,
    },
};

/// Rows that have been answered, and are not yet learned.
#[derive(Clone)]
pub(crate) struct DelayedRows {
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
        self.log.delay = rows;
        self.waiting = (rows > 0).then(|| DelayedRows { rows: VecDeque::new(), scorer });
        self.log
            .metrics
            .interval
            .take()
            .map_or(Ok(()), |interval| self.set_interval(interval.level))
    }

    /// Answers one row, and learns the one whose time has come.
    pub(super) fn learn_late(&mut self, row: Rows<'_>) -> Result<Trace> {
        let first = self.samples() + 1;
        let ahead = self.waiting.as_ref().map_or(0, |it| it.rows.len());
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
        self.learn_now(oldest.rows())?;
        if let Some(waiting) = &mut self.waiting {
            waiting.rows.pop_front();
        }
        Ok(true)
    }
}
