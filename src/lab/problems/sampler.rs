//! A problem that is the user's code.

use std::{fmt, sync::Arc};

use crate::{Error, Model, Result, Space, space::check_values};

/// The rows that a sampler is asked for at a time.
pub(crate) const BLOCK: u64 = 1024;

/// Draws samples, and measures the error of a model. See [`Case::sampled`](crate::lab::Case::sampled).
///
/// ```
/// use kernstream::{Compute, Kernel, Model, Schedule, Space, lab};
///
/// struct Sine;
///
/// impl lab::Sampler for Sine {
///     fn space(&self) -> kernstream::Result<Space> {
///         Space::points(Kernel::gaussian(0.2)?, 1)
///     }
///
///     fn draw(&self, seed: u64, _: u64, rows: usize) -> Result<(Vec<f64>, Vec<f64>), String> {
///         let first = seed as f64 / u64::MAX as f64;
///         let inputs = Vec::from_iter((0..rows).map(|row| (first + 0.618 * row as f64).fract()));
///         let targets = inputs.iter().map(|x| (6.0 * x).sin()).collect();
///         Ok((inputs, targets))
///     }
///
///     fn error(&self, model: &Model, _: u64) -> Result<f64, String> {
///         let prediction = model.predict(&[0.25]).map_err(|error| error.to_string())?[0];
///         Ok((prediction - 1.5_f64.sin()).powi(2))
///     }
/// }
///
/// let case = lab::Case::sampled(Sine, Schedule::constant(0.5));
/// let report = lab::Study::new([case]).up_to(300).run(&Compute::cpu())?;
/// assert!(report.cases[0].simulated_error < Some(1e-3));
/// # Ok::<(), kernstream::Error>(())
/// ```
pub trait Sampler: Send + Sync {
    /// The space to learn in.
    fn space(&self) -> Result<Space>;

    /// The inputs and targets of so many `rows`, which follow `before` others of their replicate.
    /// Their randomness must come from `seed`, so that a study can be shared out and resumed.
    fn draw(&self, seed: u64, before: u64, rows: usize) -> Result<(Vec<f64>, Vec<f64>), String>;

    /// The error of a model that has taken this many steps.
    fn error(&self, model: &Model, steps: u64) -> Result<f64, String>;
}

/// A case's sampler, with its results checked. It is code, so it takes no part in comparing cases.
#[derive(Clone, Default)]
pub(crate) struct SharedSampler(pub Option<Arc<dyn Sampler>>);

impl SharedSampler {
    pub fn get(&self) -> Result<&dyn Sampler> {
        let absent =
            || Error::Input("a sampled case cannot run without its sampler, which is code".into());
        self.0.as_deref().ok_or_else(absent)
    }

    /// A block of rows of this width.
    pub fn draw(
        &self,
        seed: u64,
        replicate: u64,
        before: u64,
        width: usize,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let rows = BLOCK as usize;
        let failure = |problem: String| {
            let first = before + 1;
            let last = before + BLOCK;
            Error::Input(format!(
                "the sampler failed in replicate {replicate}, samples {first} to {last}: {problem}"
            ))
        };
        let (inputs, targets) = self.get()?.draw(seed, before, rows).map_err(failure)?;
        if (inputs.len(), targets.len()) != (rows * width, rows) {
            let values = inputs.len();
            let targets = targets.len();
            return Err(failure(format!(
                "it gave {values} inputs and {targets} targets for {rows} rows of {width}"
            )));
        }
        check_values(&inputs, width, 0, false)
            .and_then(|()| check_values(&targets, 1, width, false))
            .map_err(|error| failure(error.after_rows(before).to_string()))?;
        Ok((inputs, targets))
    }

    pub fn error(&self, model: &Model, replicate: u64, steps: u64) -> Result<f64> {
        let error = self.get()?.error(model, steps).and_then(|error| {
            if error.is_finite() { Ok(error) } else { Err(format!("it gave {error}")) }
        });
        error.map_err(|problem| {
            Error::Input(format!(
                "the error measure failed in replicate {replicate}, after {steps} steps: {problem}"
            ))
        })
    }
}

impl PartialEq for SharedSampler {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for SharedSampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.is_some().fmt(f)
    }
}
