//! What a fit tells its caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::validate::Answer;
use crate::Schedule;

/// How well the first pass predicted each row before learning it, in the user's units.
///
/// Several targets are pooled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The rows that were scored.
    pub samples: u64,
    /// The root mean squared error of the best schedule, before averaging.
    pub progressive_rmse: f64,
    /// That of predicting each row after the first by the mean of those before it.
    pub mean_rmse: f64,
    /// Every schedule, where lists gave more than one.
    pub lanes: Vec<Lane>,
}

/// How well a stream answered once its warm-up was over, in the user's units.
///
/// Several targets are pooled.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecasts {
    /// The rows that were scored.
    pub samples: u64,
    /// The root mean squared error of their answers.
    pub rmse: f64,
    /// That of repeating the last target that was known.
    pub last_target_rmse: f64,
}

/// How well a fit of rows with dates predicts rows that it has not learned, in the user's units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DatedErrors {
    /// The root mean squared error among its dates.
    pub interpolation_rmse: f64,
    /// That after the last, by up to a fifth of their span.
    pub forecast_rmse: f64,
}

/// One of several schedules that ran side by side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lane {
    /// The schedule.
    pub schedule: Schedule,
    /// Its progressive error, or `None` if it diverged.
    pub progressive_rmse: Option<f64>,
}

/// A point on a learning curve, in the user's units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The samples learned so far, over all passes.
    pub samples: u64,
    /// During the first pass: the progressive error since the point before.
    pub progressive_rmse: Option<f64>,
    /// At the end of a pass: the error on rows held out from it.
    pub held_out_rmse: Option<f64>,
}

/// Consecutive samples of the first pass, in learning order and the user's units.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// The number of the first sample, counted from 1.
    pub first: u64,
    /// By sample, then target.
    pub targets: Vec<f64>,
    /// The prediction that was made before learning each target.
    pub predictions: Vec<f64>,
    /// For a stream that [gives intervals](crate::tune::Stream::set_interval): how far each reaches
    /// on either side of its prediction, or NaN while too few errors are known. Otherwise it is
    /// empty.
    pub half_widths: Vec<f64>,
}

impl Trace {
    pub(crate) fn of(first: u64, targets: Vec<f64>, predictions: Vec<f64>) -> Self {
        Self { first, targets, predictions, half_widths: Vec::new() }
    }

    /// Adds the samples that follow these.
    pub(crate) fn append(&mut self, next: Self) {
        if self.targets.is_empty() {
            *self = next;
        } else {
            self.targets.extend(next.targets);
            self.predictions.extend(next.predictions);
            self.half_widths.extend(next.half_widths);
        }
    }
}

/// How far a fit has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing.
    pub stage: Stage,
    /// The share of the work that is done, from 0 to 1. Early stopping makes it jump to 1.
    pub fraction: f64,
    /// The samples learned, over all passes.
    pub samples: u64,
}

/// What a fit is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Choosing the settings that were not given.
    Tuning,
    /// Passing over the rows.
    #[non_exhaustive]
    Learning {
        /// The pass, counted from 1.
        pass: usize,
    },
    /// Nothing is left to do.
    Done,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tuning => formatter.write_str("tuning"),
            Self::Learning { pass } => write!(formatter, "pass {pass}"),
            Self::Done => formatter.write_str("done"),
        }
    }
}

/// A prediction, and bounds on the target.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The prediction.
    pub prediction: f64,
    /// The lower bound.
    pub lower: f64,
    /// The upper bound.
    pub upper: f64,
}

impl Interval {
    pub(crate) fn of(&Answer { prediction, half_width, .. }: &Answer) -> Self {
        let half_width = half_width.unwrap_or(f64::NAN);
        Self { prediction, lower: prediction - half_width, upper: prediction + half_width }
    }

    /// Where the half-widths run out, the bounds are NaN.
    pub(crate) fn all(predictions: &[f64], half_widths: &[f64]) -> Vec<Self> {
        let around = |(&prediction, half): (&f64, &f64)| Self {
            prediction,
            lower: prediction - half,
            upper: prediction + half,
        };
        predictions
            .iter()
            .zip(half_widths.iter().chain(std::iter::repeat(&f64::NAN)))
            .map(around)
            .collect()
    }
}

/// A linear functional in the user's units: a curve X is predicted as `intercept` + ∫ βX, by the
/// grid's quadrature.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slope {
    /// The prediction for the curve that is 0 everywhere, with any other inputs at their means.
    pub intercept: f64,
    /// β at each point of the grid, or of each [grid](crate::tune::Layout::grids) in turn.
    pub values: Vec<f64>,
    /// The standard error of each, from the folds of the fit; empty if it had none.
    pub standard_errors: Vec<f64>,
}
