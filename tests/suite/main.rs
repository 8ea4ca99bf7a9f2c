//! The integration tests, in one binary to save link time.

mod budget;
#[cfg(feature = "cli")]
mod command;
mod common;
#[cfg(all(unix, feature = "cli"))]
mod docs;
mod edits;
#[cfg(feature = "tune")]
mod formats;
mod golden;
#[cfg(feature = "data")]
mod input;
mod kernels;
#[cfg(feature = "lab")]
mod laboratory;
mod learner;
#[cfg(feature = "tune")]
mod live;
mod paths;
#[cfg(feature = "plot")]
mod plot;
mod precision;
#[cfg(feature = "cli")]
mod rates;
#[cfg(feature = "tune")]
mod robustness;
#[cfg(feature = "model-file")]
mod saving;
#[cfg(feature = "lab")]
mod scaling;
#[cfg(feature = "lab")]
mod sources;
#[cfg(feature = "lab")]
mod studies;
#[cfg(feature = "lab")]
mod theory;
mod trajectories;
#[cfg(feature = "tune")]
mod trust;
#[cfg(feature = "tune")]
mod tune;
#[cfg(feature = "tune")]
mod tune_resume;
