//! Conformal intervals, from errors on rows that the model had not learned: held-out rows of a file,
//! or the recent rows of a stream.
//!
//! Each error is divided by its *spread*: what an [`ErrorScale`] expects of its inputs, times the
//! recent size of a stream's errors. Those scores give a quantile among rows whose predictions are
//! alike. An input unlike any of them adds a variance of its own, which the model supplies.

mod audit;
mod feedback;
mod scale;
mod size;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub(crate) use self::{audit::Audit, size::ErrorSize};
use self::{feedback::Feedback, scale::ErrorScale};
use crate::{
    Error, Result,
    grid::polygon_at,
    tune::stats::{Scaler, normal_quantile},
};

/// The most rows whose errors are kept.
const CAPACITY: usize = 3000;
/// A quantile is taken among this part of the rows, but among enough for so many to exceed it.
const PARTS: usize = 4;
const EXCEEDING: f64 = 40.0;

/// What the scores stay within at one level.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Quantiles {
    /// For each target: the quantile at each of some predictions.
    scores: Vec<Vec<(f64, f64)>>,
    /// That of a normal error of variance 1.
    normal: f64,
}

/// How far one prediction was off, in the user's units.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    pub size: f64,
    /// NaN in a file that did not record it.
    pub prediction: f64,
    pub weight: f64,
    pub spread: f64,
}

/// A prediction of one target, and what was expected of its error when it was made.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub prediction: f64,
    /// The two factors of its spread.
    pub scale: f64,
    pub recent: f64,
    pub half_width: Option<f64>,
}

#[derive(Clone, Default)]
pub(crate) struct Calibration {
    /// By row, then target.
    pub residuals: VecDeque<Residual>,
    /// One for each target, or none.
    pub spreads: Vec<ErrorScale>,
    /// If intervals follow a stream: the recent size of each target's errors.
    pub recent: Vec<ErrorSize>,
    /// How many further rows share a group with a residual's row, and so err alike.
    pub companions: f64,
    /// While a stream gives every answer an interval.
    pub feedback: Option<Feedback>,
}

impl Residual {
    /// A missing target counts for nothing.
    pub fn of(target: f64, prediction: f64, weight: f64) -> Self {
        let size = (target - prediction).abs();
        let (size, weight) = if size.is_nan() { (0.0, 0.0) } else { (size, weight) };
        Self { size, prediction, weight, spread: 1.0 }
    }
}

impl Answer {
    /// One of which nothing is known but the prediction.
    pub fn bare(prediction: f64) -> Self {
        Self { prediction, scale: 1.0, recent: 1.0, half_width: None }
    }
}

impl Calibration {
    pub fn of(residuals: impl Iterator<Item = Residual>) -> Self {
        Self { residuals: residuals.collect(), ..Self::default() }
    }

    /// The residuals of several models, whose spreads have nothing in common.
    pub fn pooled<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        Self::of(all.flat_map(|it| &it.residuals).map(|&it| Residual { spread: 1.0, ..it }))
    }

    /// Choices that were made on the later rows flatter them, so their errors are scaled up to the mean
    /// size of the first `rows`. Those alone are too few for a steady quantile.
    pub fn raise_to_the_first(&mut self, rows: usize, outputs: usize) {
        for target in 0..outputs {
            let sizes = self.of_target(target, outputs).map(|it| (it.size, it.weight));
            let first = Scaler::weighted(sizes.clone().take(rows)).mean;
            let later = Scaler::weighted(sizes.skip(rows)).mean;
            if first > later && later > 0.0 {
                let residuals = self.residuals.iter_mut().skip(target).step_by(outputs);
                residuals.skip(rows).for_each(|residual| residual.size *= first / later);
            }
        }
    }

    /// Has intervals follow the recent errors.
    pub fn adapt(&mut self, outputs: usize) {
        for target in self.recent.len()..outputs {
            let scores = self.of_target(target, outputs).map(|it| (it.size / it.spread, it.weight));
            let size = Scaler::weighted(scores).mean;
            self.recent.push(ErrorSize::of(size));
            let residuals = self.residuals.iter_mut().skip(target).step_by(outputs);
            residuals.for_each(|residual| residual.spread *= size.max(f64::MIN_POSITIVE));
        }
    }

    pub fn scale(&mut self, factor: f64) {
        self.residuals.iter_mut().for_each(|residual| residual.size *= factor);
    }

    pub fn mean_size(&self) -> f64 {
        Scaler::weighted(self.residuals.iter().map(|it| (it.size, it.weight))).mean
    }

    pub fn mean_square(&self) -> f64 {
        Scaler::weighted(self.residuals.iter().map(|it| (it.size * it.size, it.weight))).mean
    }

    /// Learns the spreads from the inputs of the rows that it holds, and their `groups`.
    pub fn learn_spreads(
        &mut self,
        inputs: &[f64],
        width: usize,
        groups: &[usize],
        outputs: usize,
    ) {
        let residuals = self.residuals.make_contiguous();
        let learn = |target: usize| {
            let mut own: Vec<_> = residuals.iter_mut().skip(target).step_by(outputs).collect();
            ErrorScale::learn(&mut own, inputs, width, groups)
        };
        self.spreads = (0..outputs).map(learn).collect();
        if self.spreads.iter().all(ErrorScale::is_even) {
            self.spreads.clear();
        }
    }

    /// A prediction for these inputs, as yet with no interval.
    #[inline]
    pub fn answer(&self, target: usize, inputs: &[f64], prediction: f64) -> Answer {
        Answer {
            prediction,
            scale: self.spreads.get(target).map_or(1.0, |it| it.at(inputs, prediction)),
            recent: self.recent.get(target).map_or(1.0, ErrorSize::get),
            half_width: None,
        }
    }

    /// Learns how far off an answer was. The targets of a row must come in turn.
    #[inline]
    pub fn learn(&mut self, target: usize, answer: &Answer, truth: f64, weight: f64) {
        let residual = Residual::of(truth, answer.prediction, weight);
        if let Some(recent) = self.recent.get_mut(target).filter(|_| residual.weight > 0.0) {
            recent.learn(residual.size / answer.scale, weight);
        }
        self.residuals.push_back(Residual { spread: answer.scale * answer.recent, ..residual });
    }

    /// The rows whose errors are kept after this many samples. Those of the first half are
    /// forgotten, since the model has improved.
    pub fn rows_kept(samples: u64) -> usize {
        (samples / 2).clamp(20, CAPACITY as u64) as usize
    }

    /// An old error fills any gap of its target in the newest row, so that no target is left with none.
    #[inline]
    pub fn forget(&mut self, samples: u64, outputs: usize) {
        while self.residuals.len() > Self::rows_kept(samples) * outputs {
            let Some(oldest) = self.residuals.pop_front() else { return };
            let len = self.residuals.len();
            // Rows are whole, so this is the newest of the same target.
            let newest = &mut self.residuals[len - 1 - len % outputs];
            if newest.weight == 0.0 && outputs > 1 {
                *newest = oldest;
            }
        }
    }

    pub fn quantiles(&self, level: f64, outputs: usize) -> Result<Quantiles> {
        self.require_rows(level, self.residuals.len() / outputs)?;
        let of_target = |target| {
            local_quantiles(self.of_target(target, outputs).collect(), level, 1.0 + self.companions)
        };
        let normal = normal_quantile((1.0 + level) / 2.0);
        Ok(Quantiles { scores: (0..outputs).map(of_target).collect(), normal })
    }

    fn of_target(&self, target: usize, outputs: usize) -> impl Iterator<Item = Residual> + Clone {
        self.residuals.iter().skip(target).step_by(outputs).copied()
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

impl Quantiles {
    /// That of an answer whose input adds this variance to the usual error.
    pub fn half_width(&self, target: usize, answer: &Answer, variance: f64) -> f64 {
        let score = polygon_at(&self.scores[target], answer.prediction);
        let usual = score * answer.scale * answer.recent;
        if variance > 0.0 { usual.hypot(self.normal * variance.sqrt()) } else { usual }
    }
}

pub(crate) fn check_level(level: f64) -> Result<()> {
    let problem = || Error::setting("interval", format!("must be between 0 and 1, not {level}"));
    (level > 0.0 && level < 1.0).then_some(()).ok_or_else(problem)
}

/// It keeps 0.9 × 10 from rounding up past 9.
const SLACK: f64 = 1e-9;

/// The middle prediction and the quantile of each of some overlapping runs of the residuals.
fn local_quantiles(mut residuals: Vec<Residual>, level: f64, group: f64) -> Vec<(f64, f64)> {
    if residuals.iter().any(|residual| residual.weight > 0.0) {
        residuals.retain(|residual| residual.weight > 0.0);
    }
    let total: f64 = residuals.iter().map(|residual| residual.weight).sum();
    let effective =
        1.0 / residuals.iter().map(|residual| (residual.weight / total).powi(2)).sum::<f64>();
    let share = (EXCEEDING * group / (1.0 - level) / effective).max(1.0 / PARTS as f64);
    if share > 0.75 || residuals.iter().any(|residual| residual.prediction.is_nan()) {
        return vec![(0.0, quantile(&residuals, level, group))];
    }
    residuals.sort_by(|a, b| a.prediction.total_cmp(&b.prediction));
    let len = (share * residuals.len() as f64) as usize;
    let strides = (2 * (residuals.len() - len)).div_ceil(len);
    let runs =
        (0..=strides).map(|run| &residuals[run * (residuals.len() - len) / strides..][..len]);
    runs.map(|run| (run[len / 2].prediction, quantile(run, level, group))).collect()
}

/// The new row counts as a `group` of rows of the mean weight, whose errors are the largest.
fn quantile(residuals: &[Residual], level: f64, group: f64) -> f64 {
    let mut scores: Vec<_> =
        residuals.iter().map(|it| ((it.size / it.spread).min(f64::MAX), it.weight)).collect();
    scores.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean_weight = scores.iter().map(|score| score.1).sum::<f64>() / scores.len() as f64;
    let mut needed = (scores.len() as f64 + group) * level - SLACK;
    let reaches = |score: &&(f64, f64)| {
        needed -= if mean_weight > 0.0 { score.1 / mean_weight } else { 1.0 };
        needed <= 0.0
    };
    scores.iter().find(reaches).or(scores.last()).map_or(0.0, |score| score.0)
}
