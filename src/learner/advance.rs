//! Learning: checks the rows, and hands them to the engine in batches that end at fixed samples.

use rayon::prelude::*;

use super::Learner;
use crate::{
    Error, Result,
    engine::{Batch, Frame, Layout, Step},
    space::{Kind, check_values},
};

/// The origin is the first point until this many samples have given a better one.
const RECENTRE_AT: u64 = 256;
/// About the most numbers in one batch. The CPU reads a batch twice, so it should stay in the cache;
/// a GPU idles between batches, so they should be few.
const CPU_BATCH_VALUES: usize = 1 << 19;
const GPU_BATCH_VALUES: usize = 1 << 22;

/// Checked rows.
#[derive(Clone, Copy)]
struct Rows<'a> {
    len: usize,
    inputs: &'a [f64],
    targets: &'a [f64],
    weights: &'a [f64],
}

impl Rows<'_> {
    fn split_at(self, count: usize) -> (Self, Self) {
        let [inputs, targets, weights] = [self.inputs, self.targets, self.weights]
            .map(|all| all.split_at(all.len() / self.len * count));
        (
            Self { len: count, inputs: inputs.0, targets: targets.0, weights: weights.0 },
            Self {
                len: self.len - count,
                inputs: inputs.1,
                targets: targets.1,
                weights: weights.1,
            },
        )
    }
}

impl Learner {
    /// Learns the rows in order, and returns the prediction that was made before each: by sample,
    /// then replicate and lane.
    pub fn learn(&mut self, inputs: &[f64], targets: &[f64]) -> Result<Vec<f64>> {
        self.advance(self.check(inputs, targets, None)?)
    }

    /// Like [`Learner::learn`], with a weight for each sample or for each target value. It
    /// multiplies the step on the residual, and leaves the shrinking alone.
    pub fn learn_weighted(
        &mut self,
        inputs: &[f64],
        targets: &[f64],
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        self.advance(self.check(inputs, targets, Some(weights))?)
    }

    /// Learns one sample with one target, and returns the first lane's prediction before it.
    pub fn learn_one(&mut self, input: &[f64], target: f64) -> Result<f64> {
        Ok(self.learn(input, &[target])?[0])
    }

    fn check<'a>(
        &self,
        inputs: &'a [f64],
        targets: &'a [f64],
        weights: Option<&'a [f64]>,
    ) -> Result<Rows<'a>> {
        let Layout { replicates, targets: per_replicate, .. } = self.runner.layout;
        let len = self.space().count_rows(inputs, replicates)?;
        let (input_columns, target_columns) =
            (replicates * self.space().width(), replicates * per_replicate);
        if targets.len() != len * target_columns {
            let (needed, given) = (len * target_columns, targets.len());
            return Err(Error::Input(format!(
                "{len} rows need {needed} target values, not {given}"
            )));
        }
        check_values(targets, target_columns, input_columns, false)?;
        if let Some(weights) = weights {
            if ![len, targets.len()].contains(&weights.len()) {
                return Err(Error::Input(format!(
                    "{len} rows need {len} weights, not {}",
                    weights.len()
                )));
            }
            check_values(
                weights,
                weights.len() / len.max(1),
                input_columns + target_columns,
                true,
            )?;
        }
        Ok(Rows { len, inputs, targets, weights: weights.unwrap_or_default() })
    }

    fn advance(&mut self, rows: Rows<'_>) -> Result<Vec<f64>> {
        let (first, frame, mut copy) = (self.samples + 1, self.runner.state().frame.clone(), None);
        match self.learn_batches(rows, &mut copy) {
            Ok(mut predictions) => {
                self.blank_diverged(&mut predictions, Some(first));
                Ok(predictions)
            }
            Err(error) => {
                if let Some(copy) = copy {
                    *self = copy;
                }
                self.runner.state_mut().frame = frame;
                Err(error)
            }
        }
    }

    /// A lone batch fails as a whole, so only a call that does more leaves a `copy` to return to.
    fn learn_batches(&mut self, mut rows: Rows<'_>, copy: &mut Option<Self>) -> Result<Vec<f64>> {
        let mut predictions = Vec::new();
        while rows.len > 0 {
            if self.samples == RECENTRE_AT || self.until_compaction() == 0 {
                copy.get_or_insert_with(|| self.clone());
                self.tidy_up()?;
            }
            let (longest, _) = rows.split_at(self.longest_batch().min(rows.len));
            let (batch, rest) = rows.split_at(self.runner.admit(longest.inputs));
            if rest.len > 0 {
                copy.get_or_insert_with(|| self.clone());
            }
            predictions.extend(self.learn_batch(batch)?);
            rows = rest;
        }
        Ok(predictions)
    }

    /// Compacts the support and moves the origin, where either is due.
    fn tidy_up(&mut self) -> Result<()> {
        let Kind::Points { kernel, dim } = self.space().clone().0 else { return Ok(()) };
        if self.until_compaction() == 0
            && let Some(compactor) = &mut self.compactor
        {
            self.runner.revise(|state| {
                compactor.compact(&kernel, dim, &mut state.support[0], &mut state.iterates)
            })?;
        }
        if self.samples == RECENTRE_AT {
            let state = self.runner.state_mut();
            state.frame = Frame::around(&kernel, dim, &state.support);
        }
        Ok(())
    }

    fn longest_batch(&self) -> usize {
        let layout = self.runner.layout;
        let row_values = layout.replicates * self.space().width() + 4 * layout.channels();
        let values =
            if self.compute().device().is_some() { GPU_BATCH_VALUES } else { CPU_BATCH_VALUES };
        let longest = (values / row_values).max(64).min(self.until_compaction());
        match RECENTRE_AT.saturating_sub(self.samples) {
            0 => longest,
            until_recentring => longest.min(until_recentring as usize),
        }
    }

    fn until_compaction(&self) -> usize {
        let terms = self.runner.state().iterates[0].coefficients.len();
        self.compactor
            .as_ref()
            .map_or(usize::MAX, |it| (it.settled + it.stretch()).saturating_sub(terms))
    }

    fn learn_batch(&mut self, rows: Rows<'_>) -> Result<Vec<f64>> {
        let (layout, first) = (self.runner.layout, self.samples + 1);
        let Rows { len, inputs, targets, weights } = rows;
        let average_weights = self.averaging.iter().flat_map(|averaging| {
            (first..).take(len).map(|t| ((t - averaging.since) as f64).powf(averaging.power))
        });
        let (steps, average_weights) = (self.steps(first, len), average_weights.collect());
        let batch = Batch {
            layout,
            width: self.space().width(),
            inputs,
            targets,
            weights,
            steps,
            average_weights,
        };

        let (predictions, watch) =
            self.runner.learn(&batch, |it| self.watch.after(&batch, first, it))?;
        for channel in 0..layout.channels() {
            let schedule = layout.schedule_of(channel);
            if watch.diverged[schedule] != self.watch.diverged[schedule] {
                self.runner.state_mut().iterates[channel].clear();
            }
        }
        (self.watch, self.samples) = (watch, self.samples + len as u64);
        Ok(predictions)
    }

    /// γ_t and 1 − γ_t λ_t, by sample, then schedule. A diverged schedule stands still.
    fn steps(&self, first: u64, len: usize) -> Vec<Step> {
        let count = self.schedules.len();
        let mut steps = vec![Step { size: 0.0, shrink: 1.0 }; len * count];
        steps.par_chunks_mut(count).enumerate().with_min_len(4096).for_each(|(sample, steps)| {
            let t = first + sample as u64;
            for ((step, schedule), diverged) in
                steps.iter_mut().zip(&self.schedules).zip(&self.watch.diverged)
            {
                if diverged.is_none() {
                    let size = schedule.step_at(t);
                    *step = Step { size, shrink: 1.0 - size * schedule.reg_at(t) };
                }
            }
        });
        steps
    }
}
