//! The distributions that studies learn from, and the exact error of a model on them.
//!
//! To add a built-in problem:
//!
//! 1. In [`problem`], give it a name in `Problem::NAMES` and `Problem::read`, a variant of
//!    `ProblemFamily`, and its settings. The compiler then lists the matches that need it.
//! 2. In [`population`], give its eigenvalues and draw its samples.
//! 3. In [`measure`], give the space in which it is learned, and a model's coordinates.
//! 4. In [`exact`](crate::lab::exact), give its fourth moments, or none if it can only be simulated.
//!
//! A problem that changes only the eigenvalues or the target is a [`Spectrum`], and one with no
//! known eigenbasis is a [`Sampler`]. A stream with no exact error, as `friedman` is, goes in
//! [`source`].

mod lattice;
mod measure;
mod norm;
mod population;
mod problem;
mod sampler;
mod settings;
mod sketch;
mod source;
mod spectrum;
mod tail;

pub use norm::Norm;
pub(super) use population::{Population, positions};
pub use problem::Problem;
pub(super) use problem::{MAX_MODES, PointKernel, ProblemFamily};
pub use sampler::Sampler;
pub(super) use sampler::{BLOCK, SharedSampler};
pub use source::Source;
pub use spectrum::Spectrum;
pub(super) use tail::{Bin, Tail};
