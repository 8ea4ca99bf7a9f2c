//! Experiments on problems whose errors are known exactly.
//!
//! A [`Case`] is a [`Problem`] with a schedule and a norm. A [`Study`] simulates its cases through
//! the crate's own learners, and its [`Report`] sets each simulation beside the exact expected error,
//! the theory's exponent, and the theorems' conditions and bounds. Every error is **squared**, so
//! exponents are twice those of Tarrès and Yao, who bound the norm itself.
//!
//! ```no_run
//! use kernstream::{Compute, lab::{Case, Study}};
//!
//! let report = Study::new(Case::theorems()?).up_to(100_000).run(&Compute::cpu())?;
//! for found in &report.cases {
//!     println!("{}: {:?}", found.case.title, found.simulated_exponent);
//! }
//! # Ok::<(), kernstream::Error>(())
//! ```
//!
//! A problem of your own is a [`Spectrum`] or a [`Sampler`], and an algorithm of your own has
//! [`Sequence`]s of steps and batches, [`Momentum`], an [average](crate::Averaging) or [`Passes`]. A
//! [`Variation`] finds the best value of a constant in those.
//!
//! Studies and results are plain records that serde can carry between processes.

// Each of these imports only from those above it:
//
//   numerics    portable algebra, random numbers, sequences and statistics
//   problems    the distributions to learn from; a new problem goes here
//   algorithms  step sizes, batches, momentum, passes and averaging
//   exact       expected errors and the critical step, without sampling
//   theorems    rates, conditions and bounds
//   studies     cases, and the scale at which to measure them
//   simulate    runs a study's replicates on an engine
//   report      sets the simulations beside the exact errors and the theorems
//   figures     curves for each topic of `kernstream rates`
//   papers      results of other papers
mod algorithms;
mod exact;
mod figures;
mod numerics;
mod papers;
mod problems;
mod report;
mod simulate;
mod studies;
mod theorems;

pub use algorithms::{Momentum, Order, Passes, Plan, iterate, tikhonov};
pub use exact::{Expected, expected_errors};
pub use figures::{Curve, Decomposition, Evidence, Figure};
pub use numerics::{Generator, Sequence};
pub use papers::Paper;
pub use problems::{Norm, Problem, Sampler, Source, Spectrum};
pub use report::{
    Best, CaseReport, Checkpoint, LaneReport, Reading, Report, RunReport, Sweep, SweepPoint,
};
pub use simulate::Runs;
#[cfg(feature = "data")]
pub(crate) use simulate::Simulation;
pub use studies::{Case, Study, Variation};
pub use theorems::{Bound, Condition, Theorem, bounds, conditions};
