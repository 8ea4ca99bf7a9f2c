//! Learning: checks the rows, and takes them through the engine a feed at a time.

use std::borrow::Cow;

use rayon::prelude::*;

use super::Learner;
use crate::{
    Error, Result, Schedule,
    engine::{Channels, Demand, Feed, Pipeline, Step},
    space::check_values,
};

/// Fewer powers than this are not worth waking another thread for.
const WORTH_A_THREAD: usize = 1 << 14;

impl Learner {
    /// Learns the rows in order, and returns the prediction that was made before each: by sample,
    /// then replicate and lane.
    pub fn learn(&mut self, inputs: &[f64], targets: &[f64]) -> Result<Vec<f64>> {
        self.learn_whole(&self.check(inputs.into(), targets.into(), None)?)
    }

    /// Like [`Learner::learn`], with a weight for each sample or for each target value. It
    /// multiplies the step on the residual, and leaves the shrinking alone.
    pub fn learn_weighted(
        &mut self,
        inputs: &[f64],
        targets: &[f64],
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        self.learn_whole(&self.check(inputs.into(), targets.into(), Some(weights.into()))?)
    }

    /// Learns one sample with one target, and returns the first lane's prediction before it.
    pub fn learn_one(&mut self, input: &[f64], target: f64) -> Result<f64> {
        Ok(self.learn(input, &[target])?[0])
    }

    /// Learns rows under a step of the caller's for each, in place of the one schedule.
    pub(crate) fn learn_under(
        &mut self,
        inputs: &[f64],
        targets: &[f64],
        own: &[Step],
    ) -> Result<()> {
        let rows = self.check(inputs.into(), targets.into(), None)?;
        let start = self.samples() + 1;
        let steps = |first: u64, len: usize| own[(first - start) as usize..][..len].to_vec();
        let judge =
            |feed: &Feed<'_>, predictions: &[f64]| self.monitor.after(feed, start, predictions);
        self.monitor = self.runner.confirm(&mut Pipeline::of(rows), &steps, judge)?.2;
        Ok(())
    }

    /// Makes rows into a feed, if they can be learned.
    pub(crate) fn check<'a>(
        &self,
        inputs: Cow<'a, [f64]>,
        targets: Cow<'a, [f64]>,
        weights: Option<Cow<'a, [f64]>>,
    ) -> Result<Feed<'a>> {
        let Channels { replicates, targets: per_replicate, .. } = self.channels();
        let len = self.space().count_rows(&inputs, replicates)?;
        let width = self.space().width();
        let input_columns = replicates * width;
        let target_columns = replicates * per_replicate;
        if targets.len() != len * target_columns {
            let needed = len * target_columns;
            let given = targets.len();
            return Err(Error::Input(format!(
                "{len} rows need {needed} target values, not {given}"
            )));
        }
        check_values(&targets, target_columns, input_columns, false)?;
        if let Some(weights) = &weights {
            if ![len, targets.len()].contains(&weights.len()) {
                let given = weights.len();
                return Err(Error::Input(format!("{len} rows need {len} weights, not {given}")));
            }
            let columns_before = input_columns + target_columns;
            check_values(weights, weights.len() / len.max(1), columns_before, true)?;
        }
        Ok(self.feed(inputs, targets, weights.unwrap_or_default()))
    }

    /// The same for rows that are known to pass those checks.
    pub(crate) fn feed<'a>(
        &self,
        inputs: Cow<'a, [f64]>,
        targets: Cow<'a, [f64]>,
        weights: Cow<'a, [f64]>,
    ) -> Feed<'a> {
        Feed {
            channels: self.channels(),
            width: self.space().width(),
            loss: self.loss,
            inputs,
            targets,
            weights,
        }
    }

    /// What its engine would like next in a pipeline.
    pub(crate) fn demand(&self, pipeline: &Pipeline<'_>) -> Demand {
        pipeline.demand(&self.runner)
    }

    /// [Fills](Pipeline::fill) a pipeline for its engine.
    pub(crate) fn fill<'a>(
        &self,
        pipeline: &mut Pipeline<'a>,
        source: impl FnMut(Demand) -> Result<Option<Feed<'a>>>,
    ) -> Result<bool> {
        pipeline.fill(&self.runner, source)
    }

    /// Learns the oldest feed of a pipeline, and returns it with its predictions. A GPU goes on with
    /// the others meanwhile, so the learner must be given no other rows until it is empty.
    /// An error empties it, and changes nothing else.
    pub(crate) fn confirm<'a>(
        &mut self,
        pipeline: &mut Pipeline<'a>,
    ) -> Result<(Feed<'a>, Vec<f64>)> {
        let first = self.samples() + 1;
        let Self { runner, schedules, monitor, .. } = &mut *self;
        let stepping = runner.state().stepping();
        let steps = |first, len| steps(schedules, &monitor.diverged[..stepping], first, len);
        let judge = |feed: &Feed<'_>, predictions: &[f64]| monitor.after(feed, first, predictions);
        let (feed, mut predictions, next) = runner
            .confirm(pipeline, &steps, judge)
            .inspect_err(|_| *pipeline = Pipeline::default())?;
        for (schedule, diverged) in next.diverged.iter().enumerate() {
            if *diverged != monitor.diverged[schedule] {
                runner.retire(schedule);
            }
        }
        self.monitor = next;
        self.blank_diverged(&mut predictions, Some(first));
        Ok((feed, predictions))
    }

    /// A copy on the reference, which takes nothing from an engine but the coefficients.
    pub(crate) fn literal_copy(&self) -> Self {
        let schedules = self.schedules.clone();
        let monitor = self.monitor.clone();
        Self { runner: self.runner.literal_copy(), schedules, monitor, ..*self }
    }

    /// Has a [literal copy](Self::literal_copy) take an engine's predictions for these rows as its own.
    pub(crate) fn follow(&mut self, rows: &Feed<'_>, predictions: &[f64]) -> Result<()> {
        let diverged = &self.monitor.diverged[..self.runner.state().stepping()];
        let steps = |first, len| steps(&self.schedules, diverged, first, len);
        self.runner.follow(rows, &steps, predictions)
    }

    /// Empties a pipeline, and forgets what the engine has done on it.
    pub(crate) fn discard(&mut self, pipeline: &mut Pipeline<'_>) {
        *pipeline = Pipeline::default();
        self.runner.abandon();
    }

    /// Learns all of the rows or none. A lone feed fails as a whole, so only more than one need a
    /// state to return to.
    pub(crate) fn learn_whole(&mut self, rows: &Feed<'_>) -> Result<Vec<f64>> {
        let is_long = rows.len() > self.demand(&Pipeline::default()).rows;
        let start = is_long.then(|| (self.runner.mark(), self.monitor.clone()));
        let learned = self.learn_feeds(rows);
        if let Some((mark, monitor)) = start.filter(|_| learned.is_err()) {
            self.runner.return_to(mark);
            self.monitor = monitor;
        }
        learned
    }

    fn learn_feeds(&mut self, rows: &Feed<'_>) -> Result<Vec<f64>> {
        let mut predictions = Vec::with_capacity(rows.len() * rows.channels.count());
        let mut pipeline = Pipeline::default();
        let mut learned = 0;
        while learned < rows.len() {
            self.fill(&mut pipeline, |demand| {
                let first = learned + demand.waiting;
                Ok((first < rows.len())
                    .then(|| rows.slice(first..rows.len().min(first + demand.rows))))
            })?;
            let (feed, answers) = self.confirm(&mut pipeline)?;
            learned += feed.len();
            predictions.extend(answers);
        }
        Ok(predictions)
    }
}

/// γ_t and 1 − γ_t λ_t, by sample, then schedule. A schedule stands still if it has diverged, or
/// lies beyond those that `diverged` lists.
fn steps(schedules: &[Schedule], diverged: &[Option<u64>], first: u64, len: usize) -> Vec<Step> {
    let step_at = |t: u64, schedule: usize| {
        let size = if diverged.get(schedule) == Some(&None) {
            schedules[schedule].step_at(t)
        } else {
            0.0
        };
        Step { size, shrink: 1.0 - size * schedules[schedule].reg_at(t) }
    };
    let mut steps =
        Vec::from_iter((0..schedules.len()).map(|schedule| step_at(first, schedule))).repeat(len);
    if schedules.iter().any(|schedule| schedule.step_decay + schedule.reg_decay > 0.0) {
        let rows = steps.par_chunks_mut(schedules.len()).enumerate();
        rows.with_min_len(WORTH_A_THREAD / schedules.len() + 1).for_each(|(sample, steps)| {
            (0..steps.len()).for_each(|it| steps[it] = step_at(first + sample as u64, it));
        });
    }
    steps
}
