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
//! [`Sequence`]s of steps, an [average](crate::Averaging) or [`Passes`]. With [`Generator::Counter`], a
//! study draws its samples and measures its errors where it runs.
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
mod lanes;
mod lattice;
mod measure;
mod phase;
mod population;
mod problem;
mod published;
mod refinement;
mod remarks;
mod report;
mod runs;
mod sampler;
mod sequence;
mod settings;
mod simulation;
mod sizes;
mod source;
mod spectrum;
mod statistics;
mod streams;
mod study;
mod tikhonov;
mod views;

pub use bounds::{Bound, bounds};
pub use case::{Case, Norm, Plan, Theorem};
pub use conditions::{Condition, conditions};
pub use decomposition::Decomposition;
pub use draws::Generator;
pub use exact::{Expected, expected_errors};
pub use figure::{Curve, Evidence, Figure};
pub use iteration::iterate;
pub use lanes::{Order, Passes};
pub use problem::Problem;
pub use published::Paper;
pub use report::{CaseReport, Checkpoint, LaneReport, Report};
pub use runs::Runs;
pub use sampler::Sampler;
pub use sequence::Sequence;
#[cfg(all(feature = "data", feature = "model-file"))]
pub(crate) use simulation::Simulation;
pub use source::Source;
pub use spectrum::Spectrum;
pub use study::Study;
pub use tikhonov::tikhonov;
