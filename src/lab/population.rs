//! A problem's distribution, in the coordinates that diagonalise it.
//!
//! In RKHS-orthonormal eigencoordinates a function is a vector u, a sample is a feature vector z
//! with E zzᵀ = diag(σ), and the prediction is z·u. The squared RKHS norm is Σ u_j², and the
//! squared L² norm, or prediction error, is Σ σ_j u_j².

use std::f64::consts::{PI, SQRT_2};

use super::{
    algebra::{combine_rows, dot, eigenpairs},
    draws::Draws,
    problem::{Covariance, Family, PointKernel, Problem},
};
use crate::simd::vectorized;

/// A closed-form kernel has infinitely many modes. At least this many are tracked one by one;
/// the rest have eigenvalues below 1e-6.
const RESOLVED_MODES: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Population {
    pub problem: Problem,
    /// σ. For splines, the cosines come first and the sines follow.
    pub eigenvalues: Vec<f64>,
    /// The regression function u*.
    pub target: Vec<f64>,
    /// √σ.
    pub scales: Vec<f64>,
    /// For curves, row j is the curve on the grid whose features are the j-th unit vector.
    pub unit_curves: Vec<f64>,
}

impl Population {
    pub fn new(problem: Problem) -> Self {
        let (eigenvalues, unit_curves) = match problem.family {
            Family::Points { kernel, truncated } => {
                let least = if truncated { 0 } else { RESOLVED_MODES };
                (point_eigenvalues(kernel, problem.modes.max(least)), Vec::new())
            }
            Family::Curves { grid, kernel_decay, covariance } => {
                curve_modes(covariance, kernel_decay, problem.modes, grid)
            }
        };
        let mut target = vec![0.0; eigenvalues.len()];
        for (j, &sigma) in eigenvalues.iter().enumerate().take(problem.modes) {
            target[j] = libm::pow(sigma, problem.regularity - 0.5) / (j as f64 + 1.0).sqrt();
        }
        let scales = eigenvalues.iter().map(|sigma| sigma.sqrt()).collect();
        Self { problem, eigenvalues, target, scales, unit_curves }
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.eigenvalues.len()
    }

    /// The number of values in one input, as a learner sees it.
    pub fn width(&self) -> usize {
        match self.problem.family {
            Family::Points { truncated: false, .. } => 1,
            Family::Points { truncated: true, .. } => self.dim(),
            Family::Curves { grid, .. } => grid,
        }
    }

    /// Draws one sample, writes it both as `features` and as `input`, and returns its target.
    pub fn draw(&self, draws: &mut Draws, features: &mut [f64], input: &mut [f64]) -> f64 {
        vectorized(
            #[inline(always)]
            || {
                let noise = match self.problem.family {
                    Family::Points { kernel, truncated } => {
                        input[0] = draws.uniform();
                        self.point_features(kernel, input[0], features);
                        if truncated {
                            input.copy_from_slice(features);
                        }
                        draws.symmetric()
                    }
                    Family::Curves { .. } => {
                        draws.fill_normal(features);
                        features.iter_mut().zip(&self.scales).for_each(|(z, scale)| *z *= scale);
                        combine_rows(&self.unit_curves, features, input);
                        draws.normal()
                    }
                };
                dot(features, &self.target) + self.problem.noise * noise
            },
        )
    }

    /// z_j(x) = √σ_j φ_j(x).
    #[inline(always)]
    pub fn point_features(&self, kernel: PointKernel, x: f64, features: &mut [f64]) {
        match kernel {
            PointKernel::Spline { .. } => {
                let (cosines, sines) = features.split_at_mut(self.dim() / 2);
                sinusoid(2.0 * PI * x + PI / 2.0, 2.0 * PI * x, cosines);
                sinusoid(2.0 * PI * x, 2.0 * PI * x, sines);
            }
            PointKernel::Min => sinusoid(PI * x / 2.0, PI * x, features),
        }
        features.iter_mut().zip(&self.scales).for_each(|(z, scale)| *z *= SQRT_2 * scale);
    }
}

/// `count` evenly spaced positions from 0 to 1.
pub(super) fn positions(count: usize) -> Vec<f64> {
    (0..count).map(|i| i as f64 / (count - 1) as f64).collect()
}

/// Row j − 1 is √2 j^power cos πjt on the grid.
pub(super) fn cosines(modes: usize, power: f64, grid: usize) -> Vec<f64> {
    let positions = positions(grid);
    let row = |j: f64| {
        let height = SQRT_2 * libm::pow(j, power);
        positions.iter().map(move |t| height * libm::cos(PI * j * t))
    };
    (1..=modes).flat_map(|j| row(j as f64)).collect()
}

/// `values[k] = sin(first + k · step)`, from a short table and the angle-addition formula.
#[inline(always)]
fn sinusoid(first: f64, step: f64, values: &mut [f64]) {
    const RUN: usize = 32;
    let add = |(sin_a, cos_a): (f64, f64), (sin_b, cos_b): (f64, f64)| {
        (sin_a * cos_b + cos_a * sin_b, cos_a * cos_b - sin_a * sin_b)
    };
    let step = libm::sincos(step);
    let (mut sines, mut cosines, mut stride) = ([0.0; RUN], [0.0; RUN], (0.0, 1.0));
    for k in 0..RUN {
        (sines[k], cosines[k]) = stride;
        stride = add(stride, step);
    }
    let mut start = libm::sincos(first);
    for run in values.chunks_mut(RUN) {
        for (value, (sin, cos)) in run.iter_mut().zip(sines.iter().zip(&cosines)) {
            *value = start.0 * cos + start.1 * sin;
        }
        start = add(start, stride);
    }
}

fn point_eigenvalues(kernel: PointKernel, modes: usize) -> Vec<f64> {
    let indices = (1..=modes).map(|j| j as f64);
    match kernel {
        PointKernel::Spline { order } => {
            indices.map(|j| libm::pow(j, -2.0 * order as f64)).collect::<Vec<_>>().repeat(2)
        }
        PointKernel::Min => indices.map(|j| libm::pow(2.0 * j - 1.0, -2.0)).collect(),
    }
}

/// The eigenvalues of T = L_K^½ L_C L_K^½, and L_K^−½ times each of its eigenfunctions.
fn curve_modes(
    covariance: Covariance,
    kernel_decay: f64,
    modes: usize,
    grid: usize,
) -> (Vec<f64>, Vec<f64>) {
    let basis = cosines(modes, kernel_decay / 2.0, grid);
    if let Covariance::Aligned { decay } = covariance {
        return ((1..=modes).map(|j| libm::pow(j as f64, -kernel_decay - decay)).collect(), basis);
    }
    let entry = |i: usize, j: usize| {
        bridge_covariance(i, j) * libm::pow((i * j) as f64, -kernel_decay / 2.0)
    };
    let pairs =
        eigenpairs((1..=modes).map(|i| (1..=modes).map(|j| entry(i, j)).collect()).collect());
    let mut unit_curves = vec![0.0; modes * grid];
    for (curve, (_, vector)) in unit_curves.chunks_exact_mut(grid).zip(&pairs) {
        combine_rows(&basis, vector, curve);
    }
    (pairs.iter().map(|(value, _)| value / pairs[0].0).collect(), unit_curves)
}

/// π² (min(s, t) − st) in the cosine basis.
fn bridge_covariance(i: usize, j: usize) -> f64 {
    let product = (i * j) as f64;
    let both_odd = i % 2 == 1 && j % 2 == 1;
    f64::from(i == j) / product - f64::from(both_odd) * 8.0 / (PI * PI * product * product)
}
