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

mod additive;
mod backlog;
mod calibration;
mod encoding;
mod first_pass;
mod fit;
mod further;
mod guard;
mod importance;
mod layout;
mod live;
mod merge;
mod metric;
mod numbers;
mod passes;
mod plan;
mod regressor;
mod report;
mod rows;
#[cfg(feature = "model-file")]
mod saved;
mod scorer;
mod search;
mod settings;
mod slope;
mod spec;
mod split;
mod stream;
mod training;
mod transform;
mod tuning;
mod tuning_data;
mod twins;
mod validation;
mod whitening;
mod wild;
mod work;

#[doc(hidden)]
pub use first_pass::{FirstPass, FirstPass as Settled};
pub use fit::Fit;
pub use layout::Layout;
pub use regressor::Regressor;
pub use report::{
    CurvePoint, Forecasts, Interval, Lane, Notice, Progress, Score, Slope, Stage, Trace,
};
pub use rows::Rows;
#[cfg(all(feature = "data", feature = "model-file"))]
pub(crate) use saved::layout_of_checkpoint;
pub use settings::Settings;
#[doc(hidden)]
pub use settings::{Declaration, Form, Scope, Section};
pub use stream::Stream;
