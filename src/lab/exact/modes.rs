//! A problem as the recursion of its moments sees it.
//!
//! Fourth moments enter through two numbers. A sample adds the variance N σ_j (P + v) + η σ_j² S_j to
//! a mode's gradient, where P is the L² error and S_j that mode's squared error. Gaussian inputs have
//! N = 1, η = 1. The periodic spline has N = 2, η = −1, since a frequency's cosine and sine share one
//! entry. The min kernel has no such law.

use crate::lab::{
    numerics::Mode,
    problems::{Norm, PointKernel, Population, ProblemFamily, Tail},
};

/// Each list has an entry for each mode, and then for each bin of a tail.
pub(crate) struct ExactModes {
    pub modes: Vec<Mode>,
    pub eigenvalues: Vec<f64>,
    /// N σ_j: the share of a residual's square that lands in each entry. A bin's N is its count, and
    /// its moments are those of all its modes together.
    pub masses: Vec<f64>,
    pub eta: f64,
    pub target: Vec<f64>,
    pub first_error: Vec<f64>,
    /// The direction in which the target moves, if it does.
    pub drift: Option<Vec<f64>>,
    pub noise_variance: f64,
    pub tail: Tail,
}

impl ExactModes {
    pub fn new(population: &Population) -> Option<Self> {
        let eta = match population.problem.family {
            ProblemFamily::Points { kernel: PointKernel::Min, .. } => return None,
            ProblemFamily::Points { .. } => -1.0,
            ProblemFamily::Curves { .. } | ProblemFamily::Linear { .. } => 1.0,
        };
        let copies = population.copies() as f64;
        let entries = population.dim() / population.copies();
        let mut modes = Vec::from_iter(Mode::numbered(&population.eigenvalues[..entries]));
        let mut masses: Vec<f64> = modes.iter().map(|mode| copies * mode.eigenvalue).collect();
        let mut target = population.target[..entries].to_vec();
        let mut first_error: Vec<f64> = population.first_error().take(entries).collect();
        let mut add = |mode: Mode, mass: f64, norm: f64| {
            modes.push(mode);
            masses.push(mass);
            target.push(norm);
            first_error.push(-norm);
        };
        if population.problem.is_closed_form() {
            // The remaining modes gather noise and barely learn, so one entry stands for them all.
            let decay = 1.0 / population.problem.capacity();
            let tail = |power: f64| (entries as f64 + 0.5).powf(1.0 - power) / (power - 1.0);
            let mode =
                Mode { index: entries as f64 + 1.0, eigenvalue: tail(2.0 * decay) / tail(decay) };
            add(mode, copies * tail(decay), 0.0);
        }
        for bin in &population.tail.bins {
            add(bin.mode, bin.count * bin.mode.eigenvalue, bin.norm_sq(Norm::Rkhs).sqrt());
        }
        Some(Self {
            eigenvalues: modes.iter().map(|mode| mode.eigenvalue).collect(),
            modes,
            masses,
            eta,
            target,
            first_error,
            drift: population.drift.clone(),
            noise_variance: population.problem.noise_variance(),
            tail: population.tail.clone(),
        })
    }

    pub fn len(&self) -> usize {
        self.modes.len()
    }
}
