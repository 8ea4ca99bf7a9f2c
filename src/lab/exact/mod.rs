//! Expected errors that are computed without sampling.

mod moments;

pub(super) use moments::Moments;
pub use moments::{Expected, expected_errors};
