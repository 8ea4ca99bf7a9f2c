//! What is run on a problem: step sizes, regularization, batches, momentum, passes and averaging,
//! and the two algorithms that need no learner, the general iteration and the batch estimator.
//!
//! A new kind of update goes in [`recursion`], which both the exact curves and the simulations
//! read.

mod batches;
mod iteration;
mod momentum;
mod passes;
mod plan;
mod preconditioner;
mod recursion;
mod tikhonov;

pub(super) use batches::Batches;
pub use iteration::iterate;
pub use momentum::Momentum;
pub use passes::{Order, Passes};
pub use plan::Plan;
pub(super) use preconditioner::Preconditioner;
pub(super) use recursion::{Recursion, StepRule};
pub use tikhonov::tikhonov;
