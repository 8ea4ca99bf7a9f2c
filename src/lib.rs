//! Exact online kernel regression on points and curves.

#![warn(missing_docs)]
#![deny(unsafe_code)]

#[cfg(feature = "model-file")]
mod archive;
#[doc(hidden)]
pub mod bench;
mod check;
mod compact;
#[cfg(feature = "data")]
pub mod data;
mod engine;
mod error;
mod grid;
mod kernel;
pub mod lab;
mod learner;
mod model;
#[cfg(feature = "plot")]
pub mod plot;
mod preset;
mod schedule;
pub mod schema;
mod simd;
mod space;
pub mod tune;

pub use check::{Agreement, Gap, cross_check};
pub use engine::{Adapter, Compute, Engine, Gpu, Precision, Shapes};
pub use error::{Error, Result};
pub use grid::Grid;
pub use kernel::Kernel;
pub use learner::{Learner, LearnerBuilder};
pub use model::{Model, Predictor};
pub use preset::Preset;
pub use schedule::Schedule;
pub use schema::Schema;
pub use space::Space;
/// The version of wgpu whose devices [`Gpu::from_wgpu`] takes.
pub use wgpu;
