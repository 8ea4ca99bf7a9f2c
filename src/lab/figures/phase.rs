//! The phase transition: below a threshold of the gain, early noise is forgotten too slowly.

use rayon::prelude::*;

use super::figure::{Curve, Evidence, Figure};
use crate::{
    Result, Schedule,
    lab::{
        algorithms::iterate,
        exact::expected_errors,
        numerics::RandomStream,
        problems::{Norm, Problem},
        studies::Study,
    },
};

impl Study {
    /// Two figures of the phase transition, at the study's sizes, replicates and seed. Its cases play
    /// no part.
    ///
    /// The first is section 2.3 of Tarrès and Yao: η ← η + (c/t)(noise − η) from η = 1, whose squared
    /// error has the exponent min(2c, 1). The second is the kernel algorithm's RKHS sample error with
    /// γ_t λ_t = ab/t, where the threshold is ab = τ − ½. The paper does not state that law: it is
    /// a heuristic, checked here numerically.
    pub fn phase_transition(&self) -> Result<Vec<Figure>> {
        self.validate()?;
        let scalar: Result<Vec<_>> =
            [0.1, 0.25, 0.5, 1.0].par_iter().map(|&c| self.scalar_curves(c)).collect();
        let kernel: Result<Vec<_>> =
            [0.0, 0.1, 0.25, 1.0].par_iter().map(|&ab| self.kernel_curves(ab)).collect();
        Ok(vec![
            Figure::new("One dimension, steps c/t", "mean of η²", scalar?.concat()),
            Figure::new(
                "Spline, r = 1.5 (heuristic law)",
                "squared RKHS sample error",
                kernel?.concat(),
            ),
        ])
    }

    fn scalar_curves(&self, c: f64) -> Result<[Curve; 3]> {
        let label = format!("c = {c}");
        let step = |t: u64| c / t as f64;
        // For noise of variance ⅓, E η² follows the same iteration with A_t = 2 − γ_t and b_t = γ_t/3.
        let sizes = self.exact_sizes();
        let moments = snapshots(&sizes, step, |t, w| (2.0 - step(t)) * w - step(t) / 3.0)?;
        let exact = Curve::new(&label, Evidence::Exact, 0.0, sizes.into_iter().zip(moments));

        let run = |replicate: u64| {
            let mut draws = RandomStream::of(self.generator, self.seed, replicate);
            let values = snapshots(&self.sizes, step, |_, w| w - draws.symmetric())?;
            Ok(values.iter().map(|eta| eta * eta).collect())
        };
        let squares: Vec<_> =
            (0..self.replicates).into_par_iter().map(run).collect::<Result<_>>()?;
        let guide = exact.slope_guide((2.0 * c).min(1.0));
        Ok([Curve::mean(&label, 0.0, &self.sizes, &squares), exact, guide])
    }

    fn kernel_curves(&self, ab: f64) -> Result<[Curve; 2]> {
        const TAU: f64 = 0.75;
        let problem: Problem = "spline,regularity=1.5,modes=256,truncated=true".parse()?;
        let schedule =
            Schedule { step: 1.0, step_decay: TAU, reg: ab, reg_decay: 1.0 - TAU, t0: 7.0 };
        let errors = expected_errors(&problem, &schedule, Norm::Rkhs, &self.exact_sizes())?;
        let variances = errors.iter().map(|at| (at.samples, at.variance));
        let exact = Curve::new(&format!("ab = {ab}"), Evidence::Exact, schedule.t0, variances);

        let s = problem.capacity();
        let guide =
            exact.slope_guide((TAU - s * (1.0 - TAU)).min(2.0 * ab + (1.0 - s) * (1.0 - TAU)));
        Ok([exact, guide])
    }
}

/// The general iteration on one number that starts at 1, read at each of the `sizes`.
fn snapshots(
    sizes: &[u64],
    step: impl Fn(u64) -> f64,
    mut residual: impl FnMut(u64, f64) -> f64,
) -> Result<Vec<f64>> {
    let mut w = [1.0];
    let mut done = 0;
    let mut values = Vec::new();
    for &size in sizes {
        iterate(&mut w, done + 1..=size, &step, |t, w, out| out[0] = residual(t, w[0]))?;
        values.push(w[0]);
        done = size;
    }
    Ok(values)
}
