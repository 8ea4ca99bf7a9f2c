//! What is run on a problem: step sizes, regularization, passes and averaging, and the two
//! algorithms that need no learner, the general iteration and the batch estimator.
//!
//! A new kind of update goes in [`recursion`], which both the exact curves and the simulations
//! read.

mod iteration;
mod passes;
mod plan;
mod recursion;
mod tikhonov;

pub use iteration::iterate;
pub use passes::{Order, Passes};
pub use plan::Plan;
pub(super) use recursion::{Recursion, StepRule};
pub use tikhonov::tikhonov;
