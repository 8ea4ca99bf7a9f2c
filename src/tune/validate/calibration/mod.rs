//! Conformal intervals, from errors on rows that the model had not learned.
//!
//! Their width follows the input in two stages. An additive model of the errors' sizes gives each
//! row a spread, by an [`ErrorScale`]. The errors, in units of their spreads, then give a quantile
//! among rows whose predictions are alike.

mod audit;
mod scale;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub(crate) use self::audit::Audit;
use self::scale::ErrorScale;
use crate::{Error, Result, grid::polygon_at, tune::stats::Scaler};

/// The most rows whose errors are kept.
const CAPACITY: usize = 3000;
/// A quantile is taken among this part of the rows, but among enough for so many to exceed it.
const PARTS: usize = 4;
const EXCEEDING: f64 = 40.0;
/// The recent size of the errors is taken over this many rows, each counted up to this multiple of it.
const RECENT_ROWS: f64 = 48.0;
const RECENT_LIMIT: f64 = 10.0;

/// One target's quantile of the errors in units of their spreads, at each of some predictions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Quantiles(Vec<(f64, f64)>);

/// How far one prediction was off, in the user's units.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    pub size: f64,
    /// NaN in a file that did not record it.
    pub prediction: f64,
    pub weight: f64,
    pub spread: f64,
}

/// The residuals of recent rows, by row, then target.
#[derive(Clone, Default)]
pub(crate) struct Calibration {
    pub residuals: VecDeque<Residual>,
    /// One for each target, or none.
    pub spreads: Vec<ErrorScale>,
    /// If intervals adapt, a further factor on the spread: the errors' recent size, by row, then
    /// target. It goes from when the next row to be learned was answered, up to now.
    pub recent: VecDeque<f64>,
}

/// Rows that have just been answered.
pub(crate) struct ScoredRows<'a> {
    pub targets: &'a [f64],
    pub predictions: &'a [f64],
    /// One for each row; none if all are 1.
    pub weights: &'a [f64],
    /// What [`Calibration::by_inputs`] gave for them.
    pub by_inputs: &'a [f64],
}

impl Calibration {
    /// The residuals of several models, whose spreads have nothing in common.
    pub fn pooled<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let residuals =
            all.flat_map(|it| &it.residuals).map(|&residual| Residual { spread: 1.0, ..residual });
        Self { residuals: residuals.collect(), ..Self::default() }
    }

    /// Has intervals follow the recent errors, which become known `delay` rows late.
    pub fn adapt(&mut self, outputs: usize, delay: usize) {
        if self.recent.is_empty() {
            for target in 0..outputs {
                let scores = self
                    .residuals
                    .iter()
                    .skip(target)
                    .step_by(outputs)
                    .map(|it| (it.size / it.spread, it.weight));
                let size = Scaler::weighted(scores).mean;
                self.recent.push_back(size);
                let residuals = self.residuals.iter_mut().skip(target).step_by(outputs);
                residuals.for_each(|residual| residual.spread *= size.max(f64::MIN_POSITIVE));
            }
        }
        let now: Vec<f64> = self.recent.range(self.recent.len() - outputs..).copied().collect();
        self.recent = now.repeat(delay + 1).into();
    }

    pub fn mean_square(&self) -> f64 {
        Scaler::weighted(self.residuals.iter().map(|it| (it.size * it.size, it.weight))).mean
    }

    /// Learns the spreads from the inputs of the rows that it holds.
    pub fn learn_spreads(&mut self, inputs: &[f64], width: usize, outputs: usize) {
        let residuals = self.residuals.make_contiguous();
        let learn = |target: usize| {
            let mut own: Vec<_> = residuals.iter_mut().skip(target).step_by(outputs).collect();
            ErrorScale::learn(&mut own, inputs, width)
        };
        self.spreads = (0..outputs).map(learn).collect();
        if self.spreads.iter().all(ErrorScale::is_even) {
            self.spreads.clear();
        }
    }

    /// The inputs' part in the spread of each row and target; nothing if there are no spreads.
    pub fn by_inputs(&self, inputs: &[f64], width: usize) -> Vec<f64> {
        let rows = inputs.chunks(width).filter(|_| !self.spreads.is_empty());
        rows.flat_map(|row| self.spreads.iter().map(|spread| spread.by_inputs(row))).collect()
    }

    /// Adds the errors of rows that end at sample `last`. Those from the first half of the run are
    /// forgotten, since the model has improved.
    pub fn extend(&mut self, answers: ScoredRows<'_>, outputs: usize, last: u64) {
        let ScoredRows { targets, predictions, weights, by_inputs } = answers;
        let kept = ((last / 2).clamp(20, CAPACITY as u64)) as usize * outputs;
        let first_kept = targets.len().saturating_sub(kept);
        for index in if self.recent.is_empty() { first_kept } else { 0 }..targets.len() {
            let prediction = predictions[index];
            let size = (targets[index] - prediction).abs();
            let weight = weights.get(index / outputs).copied().unwrap_or(1.0);
            let spread = self.spread(index, by_inputs, prediction);
            let spread = spread * self.follow((weight > 0.0).then_some(size / spread), outputs);
            self.residuals.extend((index >= first_kept).then_some(Residual {
                size,
                prediction,
                weight,
                spread,
            }));
        }
        self.residuals.drain(..self.residuals.len().saturating_sub(kept));
    }

    /// For each target, what the errors stay within at this level.
    pub fn quantiles(&self, level: f64, outputs: usize) -> Result<Vec<Quantiles>> {
        self.require_rows(level, self.residuals.len() / outputs)?;
        let of_target =
            |target| self.residuals.iter().skip(target).step_by(outputs).copied().collect();
        Ok((0..outputs)
            .map(|target| Quantiles(local_quantiles(of_target(target), level)))
            .collect())
    }

    /// For each prediction, the half-width of its interval.
    pub fn half_widths(
        &self,
        quantiles: &[Quantiles],
        predictions: &[f64],
        by_inputs: &[f64],
    ) -> Vec<f64> {
        let outputs = quantiles.len();
        let now = self.recent.len().saturating_sub(quantiles.len());
        let half_width = |(index, &prediction): (usize, &f64)| {
            polygon_at(&quantiles[index % outputs].0, prediction)
                * self.spread(index, by_inputs, prediction)
                * self.recent.get(now + index % outputs).unwrap_or(&1.0)
        };
        predictions.iter().enumerate().map(half_width).collect()
    }

    /// Moves the next target's recent size on, and returns what it was when that row was answered.
    fn follow(&mut self, size: Option<f64>, outputs: usize) -> f64 {
        let Some(&now) = self.recent.get(self.recent.len().wrapping_sub(outputs)) else {
            return 1.0;
        };
        self.recent.push_back(match size {
            Some(size) if now > f64::MIN_POSITIVE => {
                now + (size.min(RECENT_LIMIT * now) - now) / RECENT_ROWS
            }
            _ => size.unwrap_or(now),
        });
        self.recent.pop_front().unwrap_or(now).max(f64::MIN_POSITIVE)
    }

    fn spread(&self, index: usize, by_inputs: &[f64], prediction: f64) -> f64 {
        let spread = |&part| self.spreads[index % self.spreads.len()].at(part, prediction);
        by_inputs.get(index).map_or(1.0, spread)
    }

    fn require_rows(&self, level: f64, rows: usize) -> Result<()> {
        check_level(level)?;
        if rows == 0 || (rows + 1) as f64 * level - SLACK > rows as f64 {
            let needed = (level / (1.0 - level) - SLACK).ceil();
            let problem = format!(
                "{level} needs the errors of {needed} unseen rows, and the model has {rows}: lower it, or learn more rows"
            );
            return Err(Error::setting("interval", problem));
        }
        Ok(())
    }
}

pub(crate) fn check_level(level: f64) -> Result<()> {
    let problem = || Error::setting("interval", format!("must be between 0 and 1, not {level}"));
    (level > 0.0 && level < 1.0).then_some(()).ok_or_else(problem)
}

/// It keeps 0.9 × 10 from rounding up past 9.
const SLACK: f64 = 1e-9;

/// The middle prediction and the quantile of each of some overlapping runs of the residuals.
fn local_quantiles(mut residuals: Vec<Residual>, level: f64) -> Vec<(f64, f64)> {
    if residuals.iter().any(|residual| residual.weight > 0.0) {
        residuals.retain(|residual| residual.weight > 0.0);
    }
    let total: f64 = residuals.iter().map(|residual| residual.weight).sum();
    let effective =
        1.0 / residuals.iter().map(|residual| (residual.weight / total).powi(2)).sum::<f64>();
    let share = (EXCEEDING / (1.0 - level) / effective).max(1.0 / PARTS as f64);
    if share > 0.75 || residuals.iter().any(|residual| residual.prediction.is_nan()) {
        return vec![(0.0, quantile(&residuals, level))];
    }
    residuals.sort_by(|a, b| a.prediction.total_cmp(&b.prediction));
    let len = (share * residuals.len() as f64) as usize;
    let strides = (2 * (residuals.len() - len)).div_ceil(len);
    let runs =
        (0..=strides).map(|run| &residuals[run * (residuals.len() - len) / strides..][..len]);
    runs.map(|run| (run[len / 2].prediction, quantile(run, level))).collect()
}

/// The new row counts as one of the mean weight, whose error is the largest.
fn quantile(residuals: &[Residual], level: f64) -> f64 {
    let mut scores: Vec<_> =
        residuals.iter().map(|it| ((it.size / it.spread).min(f64::MAX), it.weight)).collect();
    scores.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean_weight = scores.iter().map(|score| score.1).sum::<f64>() / scores.len() as f64;
    let mut needed = (scores.len() + 1) as f64 * level - SLACK;
    let reaches = |score: &&(f64, f64)| {
        needed -= if mean_weight > 0.0 { score.1 / mean_weight } else { 1.0 };
        needed <= 0.0
    };
    scores.iter().find(reaches).or(scores.last()).map_or(0.0, |score| score.0)
}
