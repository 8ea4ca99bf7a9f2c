//! The expected error, with no sampling, in O(modes) a step.
//!
//! Each mode's error has a mean m_j and a variance w_j. With P = Σ σ_j (w_j + m_j²), noise variance
//! v and d_j = 1 − γ(σ_j + λ), one step is
//!
//! ```text
//! w_j ← d_j² w_j + γ² [N σ_j (P + v) + η σ_j² (w_j + m_j²)]
//! m_j ← d_j m_j − γ λ u*_j
//! ```
//!
//! Fourth moments give N = 1, η = 1 for Gaussian curves, and N = 2, η = −1 for the periodic spline,
//! where a frequency's cosine and sine share one entry. The min kernel has no such recursion.
//!
//! An average that takes the share s of each new iterate has a mean M_j, a variance q_j, and a
//! covariance c_j with the iterate. After that step,
//!
//! ```text
//! q_j ← (1 − s)² q_j + 2 s (1 − s) d_j c_j + s² w_j
//! c_j ← (1 − s) d_j c_j + s w_j
//! M_j ← (1 − s) M_j + s m_j
//! ```
//!
//! When the target moves, the means move the other way.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Schedule,
    engine::modal::Move,
    lab::{
        algorithms::Recursion,
        numerics::{add_scaled, dot, sizes},
        problems::{Norm, PointKernel, Population, Problem, ProblemFamily},
    },
    simd::vectorized,
};

/// The expected squared error after some number of samples, as bias plus variance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expected {
    /// The number of samples learned.
    pub samples: u64,
    /// ‖E f − f*‖².
    pub bias: f64,
    /// E ‖f − E f‖², the papers' sample error.
    pub variance: f64,
}

impl Expected {
    /// E ‖f − f*‖².
    pub fn total(&self) -> f64 {
        self.bias + self.variance
    }
}

/// The exact expected squared error of one pass, at each of the increasing `sizes`.
///
/// This fails for the `min` problem, which can only be simulated.
///
/// ```
/// use kernstream::{Schedule, lab};
///
/// let schedule = Schedule { step_decay: 0.5, reg: 0.01, ..Schedule::constant(0.5) };
/// let errors = lab::expected_errors(&"curves".parse()?, &schedule, lab::Norm::L2, &[10_000])?;
/// assert!((errors[0].total() - 3.561051e-3).abs() < 1e-9);
/// # Ok::<(), kernstream::Error>(())
/// ```
pub fn expected_errors(
    problem: &Problem,
    schedule: &Schedule,
    norm: Norm,
    sizes: &[u64],
) -> Result<Vec<Expected>> {
    schedule.check()?;
    sizes::check(sizes)?;
    let unknown = || Error::setting("problem", "min has no exact expected error: simulate it");
    Moments::new(&Population::new(*problem)).ok_or_else(unknown)?.errors(
        &Recursion::of(*schedule),
        norm,
        sizes,
    )
}

/// The first two moments of each mode's error.
#[derive(Clone)]
pub(crate) struct Moments {
    eigenvalues: Vec<f64>,
    /// N σ_j: the share of a residual's square that lands in each entry.
    mass: Vec<f64>,
    target: Vec<f64>,
    eta: f64,
    noise_variance: f64,
    mean: Vec<f64>,
    variance: Vec<f64>,
    /// w_j + m_j².
    square: Vec<f64>,
    /// P.
    l2_error: f64,
    samples: u64,
    /// The direction in which the target moves, if it does, and how far it has.
    drift: Option<Vec<f64>>,
    course: f64,
    /// Empty until there is an average.
    average: AverageMoments,
    /// The largest expected L² error of any iterate that a step started from.
    pub peak: f64,
}

#[derive(Clone, Default)]
struct AverageMoments {
    mean: Vec<f64>,
    variance: Vec<f64>,
    covariance: Vec<f64>,
    total_weight: f64,
}

impl Moments {
    pub fn new(population: &Population) -> Option<Self> {
        let (copies, eta) = match population.problem.family {
            ProblemFamily::Points { kernel: PointKernel::Min, .. } => return None,
            ProblemFamily::Points { .. } => (2, -1.0),
            ProblemFamily::Curves { .. } => (1, 1.0),
        };
        let entries = population.dim() / copies;
        let mut eigenvalues = population.eigenvalues[..entries].to_vec();
        let mut target = population.target[..entries].to_vec();
        let mut mass: Vec<_> = eigenvalues.iter().map(|sigma| copies as f64 * sigma).collect();
        if population.problem.is_closed_form() {
            // The remaining modes gather noise and barely learn, so one entry stands for them all.
            let decay = 1.0 / population.problem.capacity();
            let tail = |power: f64| (entries as f64 + 0.5).powf(1.0 - power) / (power - 1.0);
            eigenvalues.push(tail(2.0 * decay) / tail(decay));
            mass.push(copies as f64 * tail(decay));
            target.push(0.0);
        }
        let mut mean: Vec<f64> = population.first_error().take(entries).collect();
        mean.resize(target.len(), 0.0);
        Some(Self {
            variance: vec![0.0; target.len()],
            square: mean.iter().map(|m| m * m).collect(),
            mean,
            noise_variance: population.problem.noise_variance(),
            l2_error: population.norm_sq(Norm::L2, population.first_error()),
            drift: population.drift.clone(),
            course: 0.0,
            average: AverageMoments::default(),
            samples: 0,
            peak: 0.0,
            eigenvalues,
            mass,
            target,
            eta,
        })
    }

    pub fn errors(
        mut self,
        recursion: &Recursion,
        norm: Norm,
        sizes: &[u64],
    ) -> Result<Vec<Expected>> {
        sizes.iter().map(|&size| self.advance(recursion, size).map(|()| self.error(norm))).collect()
    }

    /// Takes steps until `samples` samples have been learned.
    pub fn advance(&mut self, recursion: &Recursion, samples: u64) -> Result<()> {
        const DIVERGED: f64 = 1e100;
        const BLOCK_STEPS: u64 = 256;
        let averages = recursion.averaging.power().is_some();
        let mut moves = Vec::new();
        while self.samples < samples {
            let times = self.samples..samples.min((self.samples / BLOCK_STEPS + 1) * BLOCK_STEPS);
            recursion.add_moves(times, &mut self.average.total_weight, &mut moves)?;
            for next in moves.drain(..) {
                self.peak = self.peak.max(self.l2_error);
                self.samples += 1;
                vectorized(
                    #[inline(always)]
                    || {
                        self.move_target(next.course);
                        self.step(next.step, next.reg);
                        if averages && self.samples > recursion.skipped {
                            self.add_to_average(next);
                        }
                    },
                );
                if !(..DIVERGED).contains(&self.l2_error) {
                    return Err(Error::Diverged { sample: self.samples });
                }
            }
            self.drop_negligible();
        }
        Ok(())
    }

    pub fn error(&self, norm: Norm) -> Expected {
        let weight = |j: usize| if norm == Norm::L2 { self.eigenvalues[j] } else { 1.0 };
        let AverageMoments { mean, variance, .. } = &self.average;
        let (mean, variance) =
            if mean.is_empty() { (&self.mean, &self.variance) } else { (mean, variance) };
        Expected {
            samples: self.samples,
            bias: mean.iter().enumerate().map(|(j, m)| weight(j) * m * m).sum(),
            variance: variance.iter().enumerate().map(|(j, w)| weight(j) * w).sum(),
        }
    }

    #[inline(always)]
    fn move_target(&mut self, course: f64) {
        let Some(drift) = &self.drift else { return };
        let by = course - std::mem::replace(&mut self.course, course);
        add_scaled(&mut self.target, by, drift);
        add_scaled(&mut self.mean, -by, drift);
        add_scaled(&mut self.average.mean, -by, drift);
        for ((square, m), w) in self.square.iter_mut().zip(&self.mean).zip(&self.variance) {
            *square = w + m * m;
        }
        self.l2_error = dot(&self.eigenvalues, &self.square);
    }

    #[inline(always)]
    fn add_to_average(&mut self, Move { step, reg, share, .. }: Move) {
        let AverageMoments { mean, variance, covariance, .. } = &mut self.average;
        let rest = 1.0 - share;
        if mean.is_empty() {
            [*mean, *variance, *covariance] = std::array::from_fn(|_| vec![0.0; self.mean.len()]);
        }
        let iterate = self.eigenvalues.iter().zip(&self.mean).zip(&self.variance);
        for (((sigma, m), w), ((mean, q), c)) in
            iterate.zip(mean.iter_mut().zip(variance).zip(covariance))
        {
            let carried = rest * (1.0 - step * (sigma + reg)) * *c;
            *q = rest * rest * *q + share * (2.0 * carried + share * w);
            *c = carried + share * w;
            *mean = rest * *mean + share * m;
        }
    }

    #[inline(always)]
    fn step(&mut self, step: f64, reg: f64) {
        let residual_sq = self.l2_error + self.noise_variance;
        let eta = self.eta;
        let constants = self.eigenvalues.iter().zip(&self.mass).zip(&self.target);
        let moments = self.mean.iter_mut().zip(&mut self.variance).zip(&mut self.square);
        for (((sigma, mass), target), ((m, w), square)) in constants.zip(moments) {
            let d = 1.0 - step * (sigma + reg);
            *w = d * d * *w + step * step * (mass * residual_sq + eta * sigma * sigma * *square);
            *m = d * *m - step * reg * target;
            *square = *w + *m * *m;
        }
        self.l2_error = dot(&self.eigenvalues, &self.square);
    }

    /// Without regularization the means decay into subnormal numbers, which are slow to multiply.
    fn drop_negligible(&mut self) {
        self.mean.iter_mut().filter(|m| m.abs() < 1e-100).for_each(|m| *m = 0.0);
    }
}
