//! The constants of a problem that appear in the theorems.

use std::f64::consts::{E, SQRT_2};

use crate::lab::{
    numerics::dot,
    problems::{Population, positions},
};

/// The c for which E⟨X, f⟩⁴ ≤ c (E⟨X, f⟩²)², for Gaussian curves.
pub(crate) const KURTOSIS: f64 = 3.0;

impl Population {
    /// G = ‖g‖₂, where the target is L^regularity g.
    pub fn source_norm(&self, regularity: f64) -> f64 {
        let terms = self.eigenvalues.iter().zip(&self.target);
        terms.map(|(sigma, u)| (u * sigma.powf(0.5 - regularity)).powi(2)).sum::<f64>().sqrt()
    }

    /// M, a bound on |y| for points. The spline attains it at x = 0.
    pub fn target_bound(&self) -> f64 {
        SQRT_2 * dot(&self.scales, &self.target) + self.problem.noise
    }

    /// Tr T^power.
    pub fn trace(&self, power: f64) -> f64 {
        self.eigenvalues.iter().map(|sigma| sigma.powf(power)).sum()
    }
}

/// The constants of Mao and Guo.
pub(crate) struct CurveConstants {
    /// Q = max K(t, t) · max C(t, t).
    pub q: f64,
    /// W = (c + √c) Tr(T^s) ω(2 − s).
    pub w: f64,
    /// V = 4 max C(t, t) ‖β*‖₂² + v.
    pub v: f64,
}

impl CurveConstants {
    pub fn of(population: &Population) -> Self {
        let width = population.width();
        let s = population.problem.capacity();
        let variance_at = |i: usize| -> f64 {
            let heights = population.unit_curves.iter().skip(i).step_by(width);
            heights
                .zip(&population.eigenvalues)
                .map(|(height, sigma)| sigma * height * height)
                .sum()
        };
        let largest_variance = (0..width).map(variance_at).fold(0.0, f64::max);
        let slope = population.evaluate(&population.target, &positions(width));
        let mut constants = Self {
            q: population.problem.kernel_peak() * largest_variance,
            w: 0.0,
            v: 4.0 * largest_variance * dot(&population.problem.cube().weighted(&slope), &slope)
                + population.problem.noise_variance(),
        };
        constants.w = (KURTOSIS + KURTOSIS.sqrt()) * population.trace(s) * constants.omega(2.0 - s);
        constants
    }

    /// ω(ν) = (ν/2e)^ν + Q^ν.
    pub fn omega(&self, nu: f64) -> f64 {
        (nu / (2.0 * E)).powf(nu) + self.q.powf(nu)
    }
}
