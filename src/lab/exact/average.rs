//! The moments of an average of the iterates.
//!
//! An average that takes the share s of each new iterate has a mean M, a variance V, and the
//! covariances x with the iterate and y with the velocity. In the terms of [`super::moments`], a step
//! first carries those to y' = hx + qy and x' = x − γy', and then
//!
//! ```text
//! V ← (1 − s)² V + 2 s (1 − s) x' + s² a        x ← (1 − s) x' + s a
//! M ← (1 − s) M + s m                           y ← (1 − s) y' + s b
//! ```

use super::moments::{Coefficients, Iterate};

#[derive(Clone)]
pub(super) struct Average {
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    with_iterate: Vec<f64>,
    with_velocity: Vec<f64>,
}

impl Average {
    pub fn new(len: usize) -> Self {
        let [mean, variance, with_iterate, with_velocity] = std::array::from_fn(|_| vec![0.0; len]);
        Self { mean, variance, with_iterate, with_velocity }
    }

    /// Takes in the iterate that a step has just made.
    #[inline(always)]
    pub fn add(&mut self, share: f64, iterate: &Iterate, step: &Coefficients<'_>) {
        let len = self.mean.len();
        let rest = 1.0 - share;
        let [mean, variance] = [&mut self.mean[..len], &mut self.variance[..len]];
        let [x, y] = [&mut self.with_iterate[..len], &mut self.with_velocity[..len]];
        let [m, a, b] =
            [&iterate.mean[..len], &iterate.variance[..len], &iterate.covariance[..len]];
        let [eigenvalues, factors] = [&step.eigenvalues[..len], &step.factors[..len]];
        for j in 0..len {
            let [gamma, h, _, q] = step.of(eigenvalues[j], factors[j]);
            let with_velocity = h * x[j] + q * y[j];
            let carried = rest * (x[j] - gamma * with_velocity);
            variance[j] = rest * rest * variance[j] + share * (2.0 * carried + share * a[j]);
            x[j] = carried + share * a[j];
            y[j] = rest * with_velocity + share * b[j];
            mean[j] = rest * mean[j] + share * m[j];
        }
    }
}
