//! How well a model does on rows that it has not learned, and which rows can be trusted to tell.
//!
//! - [`split`] draws the folds, keeping groups and [`near_duplicates`] together.
//! - [`held_out`] scores the folds and stops early; [`prequential`] scores each row before it is
//!   learned.
//! - [`calibration`] turns those errors into conformal intervals.
//! - [`outliers`] screens the targets of rows in memory, and [`range_guard`] the values of a stream.

mod calibration;
mod held_out;
mod near_duplicates;
mod outliers;
mod prequential;
mod range_guard;
mod split;

pub(crate) use self::{
    calibration::{Audit, Calibration, Quantiles, Residual, ScoredRows, check_level},
    held_out::{EarlyStopping, Validation},
    outliers::{Outlier, find_outliers},
    prequential::PrequentialScorer,
    range_guard::{RangeGuard, ValueRange},
    split::{Folds, TuningSample, learning_order},
};
