//! The integration tests, in one binary to save link time.

mod budget;
#[cfg(feature = "cli")]
mod command;
mod common;
#[cfg(all(unix, feature = "cli"))]
mod docs;
mod edits;
#[cfg(feature = "model-file")]
mod formats;
mod golden;
#[cfg(feature = "data")]
mod input;
mod kernels;
mod laboratory;
mod learner;
#[cfg(feature = "model-file")]
mod live;
mod paths;
#[cfg(feature = "plot")]
mod plot;
mod precision;
#[cfg(feature = "cli")]
mod rates;
mod robustness;
#[cfg(feature = "model-file")]
mod saving;
mod sources;
mod studies;
mod theory;
mod trajectories;
mod tune;
#[cfg(feature = "model-file")]
mod tune_resume;
