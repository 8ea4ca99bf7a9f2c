//! Exact online regression in a reproducing kernel Hilbert space, on the GPU and the CPU.
//!
//! It learns functions of points (Tarrès and Yao) and linear functionals of curves (Mao and Guo),
//! one regularized gradient step a sample. The fast engines work in blocks, and still follow the
//! sample-by-sample trajectory.
//!
//! | to | use |
//! |---|---|
//! | fit data with no settings | [`tune::Regressor`] |
//! | fit or cross-check a file or a pipe, with checkpoints | `job::Job` |
//! | run the recursion itself | [`Learner`], with a [`Space`], a [`Kernel`] and a [`Schedule`] |
//! | choose an engine, and prove it right | [`Compute`], [`cross_check`] |
//! | measure the theorems' rates | [`lab`] |
//!
//! ```
//! use kernstream::{Compute, Kernel, Learner, Schedule, Space};
//!
//! let mut learner = Learner::builder(Space::points(Kernel::gaussian(0.2)?, 1)?)
//!     .schedule(Schedule::constant(0.5))
//!     .compute(Compute::cpu()) // or Compute::gpu()?
//!     .build()?;
//! for t in 0..1000 {
//!     let x = (t as f64).sin();
//!     learner.learn_one(&[x], x * x)?;
//! }
//! assert!((learner.predict(&[0.5])?[0] - 0.25).abs() < 0.01);
//! # Ok::<(), kernstream::Error>(())
//! ```
//!
//! All arrays are flat `f64` slices, row after row. Bad input is an [`Error`], never a panic.
//! Items that this documentation hides serve the command and the Python package, and may change.

#![warn(missing_docs)]
#![deny(unsafe_code)]
// The core has a few private items that only the optional parts call.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

#[cfg(feature = "model-file")]
mod archive;
mod averaging;
#[doc(hidden)]
pub mod bench;
mod check;
#[doc(hidden)]
pub mod count;
#[cfg(feature = "data")]
pub mod data;
mod engine;
mod error;
mod expression;
mod grid;
mod hash;
#[cfg(all(feature = "data", feature = "lab", feature = "tune"))]
pub mod job;
mod kernel;
#[cfg(feature = "lab")]
pub mod lab;
mod learner;
mod loss;
mod memory;
mod model;
mod notice;
#[cfg(feature = "model-file")]
pub mod output;
mod pairs;
#[cfg(feature = "plot")]
#[doc(hidden)]
pub mod plot;
mod preset;
mod schedule;
#[cfg(any(feature = "data", feature = "tune"))]
pub mod schema;
mod simd;
mod space;
#[cfg(feature = "tune")]
pub mod tune;

pub use averaging::Averaging;
pub use check::{Agreement, Gap, check_studies, cross_check};
#[doc(hidden)]
pub use check::{SpotCheck, Spots};
pub use engine::{
    Adapter, AdapterKind, Choices, Compute, Engine, Gpu, GpuPath, Precision, Setup, Shapes,
};
pub use error::{Error, Result};
pub use grid::Grid;
pub use kernel::Kernel;
pub use learner::{Learner, LearnerBuilder};
pub use loss::Loss;
pub use model::{Model, Predictor};
pub use notice::Notice;
pub use preset::Preset;
pub use schedule::Schedule;
#[cfg(any(feature = "data", feature = "tune"))]
pub use schema::Schema;
pub use space::Space;
/// The version of wgpu whose devices [`Gpu::from_wgpu`] takes.
pub use wgpu;

/// The version of this crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs the guide's examples as tests.
#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!("../docs/guide.md")]
struct Guide;
