//! What a fit tells its caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Schedule;

/// Something that the user should know. It prints as one line, which names the remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notice {
    /// The cap on work ended the passes while held-out error may still have been falling.
    #[non_exhaustive]
    PassesCapped {
        /// The passes that were made.
        passes: usize,
    },
    /// The cap on work bounded the support, so the model is approximate.
    #[non_exhaustive]
    BudgetForced {
        /// The number of landmarks.
        budget: usize,
    },
    /// A budget or landmarks were given for a slope, whose size is constant anyway.
    BudgetUnneeded,
    /// Without a budget, the run will take hours.
    LongRun,
    /// A stream without a budget has grown long enough to be slow.
    #[non_exhaustive]
    Growing {
        /// The rows learned so far.
        rows: u64,
    },
    /// A stream answers with the running mean until it has been tuned.
    #[non_exhaustive]
    WarmingUp {
        /// The rows that it is tuned on.
        rows: usize,
    },
    /// A raw stream's step depends on its first rows, so their predictions come together.
    #[non_exhaustive]
    AwaitingStep {
        /// The rows that set the step.
        rows: usize,
    },
    /// Inputs that did not vary during a stream's warm-up, and so are not used for now.
    #[non_exhaustive]
    ConstantInputs {
        /// How many there are.
        count: usize,
    },
    /// Targets that lie so far from those of similar rows that they were taken for errors.
    #[non_exhaustive]
    #[serde(rename = "WildTargets")]
    OutlierTargets {
        /// How many there are.
        count: usize,
        /// The first one's sample, counted from 1.
        row: usize,
        /// Its value.
        value: f64,
    },
    /// Most rows have near-copies, which were held out together with them.
    #[non_exhaustive]
    #[serde(rename = "NearCopies")]
    NearDuplicates {
        /// The rows that repeat another.
        count: usize,
    },
    /// A category has more levels than a model keeps.
    TooManyLevels,
    /// Rows that were answered and not learned, since a value lay far beyond all before it.
    #[non_exhaustive]
    #[serde(rename = "HeldIn")]
    OutlierRows {
        /// How many there have been.
        count: u64,
        /// The latest one's sample, counted from 1.
        sample: u64,
        /// Its value.
        value: f64,
    },
    /// A live model's choices no longer fitted, and were made again.
    #[non_exhaustive]
    Retuned {
        /// The last sample that the old ones answered.
        sample: u64,
        /// The latest rows, which the new model was tuned on and has learned.
        rows: u64,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::PassesCapped { passes } => format!(
                "the cap on work stopped the fit after pass {passes}; more may help, and `uncapped` lifts the cap"
            ),
            Self::BudgetForced { budget } => format!(
                "the cap on work limits the model to {budget} landmarks, so it is approximate; `uncapped` lifts the cap"
            ),
            Self::BudgetUnneeded => "`budget` and `landmarks` have no effect here: a slope is exact in constant memory".into(),
            Self::LongRun => "this run will take hours, as each row costs more than the last; `budget=1024` bounds its time and memory".into(),
            Self::Growing { rows } => format!(
                "after {rows} rows, time and memory keep growing with each one; `budget=1024` bounds both"
            ),
            Self::WarmingUp { rows } => format!(
                "the first {rows} rows settle the model, and are predicted by their running mean; `warm_up` changes their number"
            ),
            Self::AwaitingStep { rows } => format!(
                "the first {rows} rows set the step, so their predictions wait for the last of them; `step` has each answered at once"
            ),
            Self::ConstantInputs { count } => format!(
                "{count} of the inputs did not vary in the first rows, and are ignored unless the stream is tuned again; a longer `warm_up` may see them vary"
            ),
            Self::OutlierTargets { count, row, value } => format!(
                "set aside {count} of the targets as errors, first {value} in sample {row}; `loss=squared` takes them as they are"
            ),
            Self::NearDuplicates { count } => format!(
                "{count} rows are near-copies of others, and are held out together with them; `group` says which rows belong together"
            ),
            Self::OutlierRows { count, sample, value } => format!(
                "held in the wild value {value:e} of sample {sample}, and did not learn that row ({count} so far); values that persist are learned"
            ),
            Self::Retuned { sample, rows } => format!(
                "the data have changed: tuned again after sample {sample}, on the last {rows} rows"
            ),
            Self::TooManyLevels => format!(
                "a category has more than {} levels, so the rest share one statistic", super::encoding::MAX_LEVELS
            ),
        })
    }
}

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
    /// For a stream that [gives intervals](super::Stream::set_interval): how far each reaches on
    /// either side of its prediction, or NaN while too few errors are known. Otherwise it is empty.
    pub half_widths: Vec<f64>,
}

impl Trace {
    pub(super) fn of(first: u64, targets: Vec<f64>, predictions: Vec<f64>) -> Self {
        Self { first, targets, predictions, half_widths: Vec::new() }
    }

    /// Adds the samples that follow these.
    pub(super) fn append(&mut self, next: Self) {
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
    /// β at each point of the grid, or of each [grid](super::Layout::grids) in turn.
    pub values: Vec<f64>,
    /// The standard error of each, from the folds of the fit; empty if it had none.
    pub standard_errors: Vec<f64>,
}
