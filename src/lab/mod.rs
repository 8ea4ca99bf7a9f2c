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
//! Studies and results are plain records that serde can carry between processes.

mod algebra;
mod bounds;
mod case;
mod catalog;
mod conditions;
mod constants;
mod decomposition;
mod draws;
mod exact;
mod figure;
mod iteration;
mod measure;
mod phase;
mod population;
mod problem;
mod report;
mod runs;
mod settings;
mod simulation;
mod sizes;
mod source;
mod statistics;
mod study;
mod tikhonov;
mod views;

pub use bounds::{Bound, bounds};
pub use case::{Case, Norm, Plan, Theorem};
pub use conditions::{Condition, conditions};
pub use decomposition::Decomposition;
pub use exact::{Expected, expected_errors};
pub use figure::{Curve, Evidence, Figure};
pub use iteration::iterate;
pub use problem::Problem;
pub use report::{CaseReport, Checkpoint, Report};
pub use runs::Runs;
pub use source::Source;
pub use study::Study;
pub use tikhonov::tikhonov;
