//! Regression in the user's units, with every setting that is not given chosen from the data.
//!
//! [`Regressor::fit`] is the whole job in one call. A [`Fit`] does the same in brief steps that can
//! be watched and saved, and a [`Stream`] takes rows as they arrive. Underneath, each is a frozen
//! transform of the inputs in front of one [`Learner`](crate::Learner).
//!
//! ```
//! use kernstream::Compute;
//! use kernstream::tune::{Layout, Regressor, Rows, Settings};
//!
//! let inputs: Vec<f64> = (0..300).map(|t| 1000.0 * (t as f64 * 0.618).fract()).collect();
//! let targets: Vec<f64> = inputs.iter().map(|x| 50.0 + (x / 100.0).sin()).collect();
//! let rows = Rows::new(&inputs, &targets);
//! let model = Regressor::fit(Layout::points(1), rows, &Settings::default(), &Compute::cpu())?;
//!
//! assert!((model.predict(&[250.0])?[0] - (50.0 + 2.5_f64.sin())).abs() < 0.01);
//! println!("chose {}", model.chosen());
//! # Ok::<(), kernstream::Error>(())
//! ```

// Some of what the crate alone can see is there for `job`, which needs `data` too.
#![cfg_attr(not(feature = "data"), allow(dead_code, unused_imports))]

// Each of these imports only those above it:
//
//   stats, rows, layout, report   shared statistics, the rows and their shape, and the results
//   settings                      what the user fixes
//   features, validate            from columns to the kernel's inputs; folds, errors and intervals
//   work, plan                    a request, checked and sized
//   model                         the fitted model, which predicts
//   search                        chooses the settings that were left open
//   fit, online                   learn rows in memory, and rows as they come
//   first_pass, saved             rows for the cross-check; model files and checkpoints
mod features;
mod first_pass;
mod fit;
mod layout;
mod model;
mod online;
mod plan;
mod report;
mod rows;
mod saved;
mod search;
mod settings;
mod stats;
mod validate;
mod work;

#[doc(hidden)]
pub use first_pass::FirstPass;
pub use fit::Fit;
pub use layout::Layout;
pub use model::Regressor;
pub(crate) use online::AfterFit;
pub use online::Stream;
pub use report::{
    CurvePoint, DatedErrors, Forecasts, Interval, Lane, Progress, Score, Slope, Stage, Trace,
};
pub use rows::Rows;
pub(crate) use saved::CheckpointKind;
pub use settings::Settings;
#[doc(hidden)]
pub use settings::{Declaration, Form, Scope, Section};
pub(crate) use stats::RandomUse;

pub use crate::Notice;
