//! A stream's first rows, which it holds until it can be tuned on them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Stream;
use crate::{
    Compute, Error, Notice, Result,
    tune::{
        model::{ModelSpec, Regressor},
        online::{forward_search::late_error, tuning::TuningEffort},
        report::Trace,
        rows::{RowBuffer, Rows},
    },
};

/// A provisional model is made of this many rows, or of this times a power of it.
const PROVISIONAL_ROWS: usize = 4;

/// A stream's provisional model, which is brought up to date by whichever thread asks.
#[derive(Default)]
pub(super) struct Provisional(Mutex<Option<Box<Regressor>>>);

impl Provisional {
    fn lock(&self) -> MutexGuard<'_, Option<Box<Regressor>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for Provisional {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.lock().clone()))
    }
}

impl Stream {
    /// The rows whose targets must be known before learning starts. Those that a delay holds back
    /// count towards the warm-up, for up to half of it.
    pub(crate) fn warm_up(&self) -> usize {
        let rows = self.plan.as_ref().map_or(0, |plan| plan.warm_up());
        rows - self.log.delay.min(rows / 2)
    }

    /// Keeps rows of the warm-up for later. A raw stream has no answer for them yet.
    pub(super) fn hold(&mut self, rows: Rows<'_>) -> Trace {
        self.first_rows.extend(rows);
        let first = self.log.scorer.samples + 1;
        let targets = if self.is_raw() { &[] } else { rows.targets };
        Trace::of(first, targets.to_vec(), self.log.scorer.record_means(targets))
    }

    /// What so many rows are answered with until there is a model.
    pub(super) fn first_guess(&self, rows: usize) -> Vec<f64> {
        self.log.scorer.means().repeat(rows)
    }

    /// Tunes on the held rows and the `last` of the warm-up, then learns those and the `rest`.
    pub(super) fn end_warm_up(&mut self, last: Rows<'_>, rest: Rows<'_>) -> Result<Trace> {
        let mut first_rows = self.first_rows.clone();
        let mut scorer = self.log.scorer.clone();
        first_rows.extend(last);
        let mut regressor =
            Regressor::fresh(self.choose(first_rows.rows(), TuningEffort::Full)?, &self.compute)?;
        let constant = regressor.spec.constant_inputs();
        let clipped =
            regressor.spec.guard.clone().and_then(|mut guard| guard.clip(first_rows.rows(), 0));
        let learned = regressor.replay(first_rows.rows(), self.log.delay)?;
        regressor.start_drift_detection(late_error(
            clipped.as_ref().unwrap_or(&first_rows).rows(),
            &learned,
        ));
        let first = scorer.samples + 1;
        let (mut targets, mut predictions) = if self.is_raw() {
            let predictions = scorer.record(&first_rows.targets, &learned);
            (first_rows.targets, predictions)
        } else {
            let means = scorer.record_means(last.targets);
            regressor.history.scorer.answered_by(&scorer);
            (last.targets.to_vec(), means)
        };
        targets.extend(rest.targets);
        predictions.extend(regressor.learn(rest)?);
        // From here on the regressor scores its own answers.
        scorer.samples += rest.len() as u64;

        self.notices.extend((constant > 0).then_some(Notice::ConstantInputs { count: constant }));
        self.first_rows = RowBuffer::new(rest.width, rest.outputs);
        self.provisional = Provisional::default();
        self.regressor = Some(regressor);
        self.log.scorer = scorer;
        Ok(Trace::of(first, targets, predictions))
    }

    /// The answers of a quick model of the rows so far, if there are enough. It depends on those
    /// rows alone.
    pub(super) fn answer_provisionally(&self, inputs: &[f64]) -> Result<Option<Vec<f64>>> {
        let rows = self.first_rows.rows();
        let tuned = rows
            .len()
            .checked_ilog(PROVISIONAL_ROWS)
            .map_or(0, |power| PROVISIONAL_ROWS.pow(power));
        if tuned < PROVISIONAL_ROWS || (0..tuned).all(|row| rows.weight(row) == 0.0) {
            return Ok(None);
        }
        let mut kept = self.provisional.lock();
        let mut provisional =
            match kept.take().filter(|provisional| provisional.samples() >= tuned as u64) {
                Some(provisional) => provisional,
                None => Regressor::fresh(
                    self.choose(rows.slice(0..tuned), TuningEffort::Provisional)?,
                    &Compute::cpu(),
                )?
                .into(),
            };
        provisional.learn(rows.slice(provisional.samples() as usize..rows.len()))?;
        let provisional = kept.insert(provisional);
        provisional.layout().count_inputs(inputs)?;
        provisional.answer(inputs).map(Some)
    }

    fn choose(&self, rows: Rows<'_>, effort: TuningEffort) -> Result<ModelSpec> {
        let plan =
            self.plan.as_ref().ok_or_else(|| Error::ModelFile("it holds no learner".into()))?;
        plan.require_memory()?;
        // A reader may have refined the schema since the plan was made.
        Ok(ModelSpec {
            layout: self.layout().clone(),
            ..plan.choose(rows, self.log.delay, effort)?
        })
    }

    fn is_raw(&self) -> bool {
        self.log.settings.as_ref().is_some_and(|settings| settings.raw)
    }
}
