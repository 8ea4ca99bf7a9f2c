//! How well a model does on rows that it has not learned, and which rows can be trusted to tell.
//!
//! - [`split`] draws the folds, keeping groups and [`near_duplicates`] together.
//! - [`held_out`] scores the folds and stops early; [`prequential`] scores each row before it is
//!   learned.
//! - [`calibration`] turns those errors into conformal intervals.
//! - [`outliers`] leaves out the rows that have a lone, far value.

mod calibration;
mod held_out;
mod near_duplicates;
mod outliers;
mod prequential;
mod split;

pub(crate) use self::{
    calibration::{Answer, Audit, Calibration, ErrorSize, Residual, check_level},
    held_out::{EarlyStopping, Validation},
    outliers::{RangeGuard, ValueRange},
    prequential::PrequentialScorer,
    split::{Folds, TuningSample, learning_order},
};
