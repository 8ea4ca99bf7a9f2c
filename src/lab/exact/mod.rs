//! What is computed without sampling: expected errors, the critical step, and how much far modes matter.

mod average;
mod modes;
mod moments;
mod reach;
mod stability;

pub(super) use modes::ExactModes;
pub(super) use moments::Moments;
pub use moments::{Expected, expected_errors};
pub(super) use reach::{missing_error, simulated_modes};
