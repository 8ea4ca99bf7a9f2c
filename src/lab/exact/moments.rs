//! The expected error, with no sampling, in O(modes) a step.
//!
//! Each mode's error has a mean m and a variance a, and its velocity a mean m' and a variance c. Their
//! covariance is b. With h = σ + λ, k = γβ for Nesterov's momentum and else 0, and q = β − hk, a step of
//! B samples is
//!
//! ```text
//! S = a − 2kb + k²c + (m − km')²        P = Σ σ S
//! e = ha + qb                           c ← h²a + 2hqb + q²c + [N σ (P + v) + η σ² S] / B
//! a ← a − 2γe + γ²c                     b ← e − γc
//! m' ← hm + qm' + λu*                   m ← m − γm'
//! ```
//!
//! [`super::modes`] has N and η. When the target moves, the means move the other way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{average::Average, modes::ExactModes};
use crate::{
    Error, Result, Schedule,
    engine::modal::{Move, Update},
    lab::{
        algorithms::Recursion,
        numerics::{add_scaled, dot, sizes},
        problems::{Norm, Population, Problem, Spectrum},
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
    let population = Spectrum::default().population(*problem)?;
    population.require_norm(norm)?;
    let mut moments = Moments::new(&population).ok_or_else(unknown)?;
    let recursion = Recursion::of(*schedule);
    sizes
        .iter()
        .map(|&size| moments.advance(&recursion, size).map(|()| moments.error(norm)))
        .collect()
}

/// The first two moments of each mode's error.
#[derive(Clone)]
pub(crate) struct Moments {
    modes: Arc<ExactModes>,
    /// The target, and how far it has moved.
    target: Vec<f64>,
    course: f64,
    iterate: Iterate,
    average: Option<Average>,
    total_weight: f64,
    /// Each mode's S, and P less what no mode holds.
    squares: Vec<f64>,
    l2_error: f64,
    steps: u64,
    /// The largest expected L² error of any iterate that a step started from.
    pub peak: f64,
}

/// m, a, m', c and b.
#[derive(Clone)]
pub(super) struct Iterate {
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    velocity_mean: Vec<f64>,
    velocity_variance: Vec<f64>,
    pub covariance: Vec<f64>,
}

/// What a step is in each mode.
pub(super) struct Coefficients<'a> {
    pub eigenvalues: &'a [f64],
    pub factors: &'a [f64],
    pub next: Move,
    /// β for Nesterov's momentum, and otherwise 0.
    pub lookahead: f64,
}

impl<'a> Coefficients<'a> {
    pub fn new(modes: &'a ExactModes, factors: &'a [f64], next: Move, update: Update) -> Self {
        let lookahead = if update == Update::Nesterov { next.momentum } else { 0.0 };
        Self { eigenvalues: &modes.eigenvalues, factors, next, lookahead }
    }

    /// γ, h, k and q.
    #[inline(always)]
    pub fn of(&self, eigenvalue: f64, factor: f64) -> [f64; 4] {
        let gamma = self.next.step * factor;
        let h = eigenvalue + self.next.reg;
        let k = gamma * self.lookahead;
        [gamma, h, k, self.next.momentum - h * k]
    }
}

impl Moments {
    pub fn new(population: &Population) -> Option<Self> {
        ExactModes::new(population).map(|modes| Self::of(modes.into()))
    }

    /// Those of the first iterate.
    pub fn of(modes: Arc<ExactModes>) -> Self {
        let zeros = || vec![0.0; modes.len()];
        let squares: Vec<f64> = modes.first_error.iter().map(|m| m * m).collect();
        Self {
            target: modes.target.clone(),
            course: 0.0,
            iterate: Iterate {
                mean: modes.first_error.clone(),
                variance: zeros(),
                velocity_mean: zeros(),
                velocity_variance: zeros(),
                covariance: zeros(),
            },
            average: None,
            total_weight: 0.0,
            l2_error: dot(&modes.eigenvalues, &squares),
            squares,
            steps: 0,
            peak: 0.0,
            modes,
        }
    }

    /// Goes on until it has taken so many steps.
    pub fn advance(&mut self, recursion: &Recursion, steps: u64) -> Result<()> {
        const DIVERGED: f64 = 1e100;
        const BLOCK_STEPS: u64 = 256;
        let modes = self.modes.clone();
        let averages = recursion.averaging.power().is_some();
        let has_changing_factors = recursion.has_changing_factors();
        let mut factors = recursion.factors(1, &modes.modes)?;
        let mut moves = Vec::new();
        while self.steps < steps {
            let times = self.steps..steps.min((self.steps / BLOCK_STEPS + 1) * BLOCK_STEPS);
            recursion.add_moves(times, &mut self.total_weight, &mut moves)?;
            for next in moves.drain(..) {
                self.peak = self.peak.max(self.l2_error);
                self.steps += 1;
                if has_changing_factors {
                    factors = recursion.factors(self.steps, &modes.modes)?;
                }
                let step = Coefficients::new(&modes, &factors, next, recursion.update);
                let counts = averages && self.steps > recursion.skipped;
                vectorized(
                    #[inline(always)]
                    || self.take(&step, recursion, counts),
                );
                if !(..DIVERGED).contains(&self.l2_error) {
                    return Err(Error::Diverged { sample: self.steps });
                }
            }
            self.drop_negligible();
        }
        Ok(())
    }

    /// Its `samples` are the steps.
    pub fn error(&self, norm: Norm) -> Expected {
        let weight = |j: usize| if norm == Norm::L2 { self.modes.eigenvalues[j] } else { 1.0 };
        let (mean, variance) = match &self.average {
            Some(average) => (&average.mean, &average.variance),
            None => (&self.iterate.mean, &self.iterate.variance),
        };
        let bias: f64 = mean.iter().enumerate().map(|(j, m)| weight(j) * m * m).sum();
        Expected {
            samples: self.steps,
            bias: bias + self.modes.tail.unreached(norm),
            variance: variance.iter().enumerate().map(|(j, a)| weight(j) * a).sum(),
        }
    }

    #[inline(always)]
    fn take(&mut self, step: &Coefficients<'_>, recursion: &Recursion, counts: bool) {
        let has_moved = self.move_target(step.next.course);
        if recursion.has_momentum() {
            self.measure_squares(step);
            self.step_with_momentum(step);
        } else {
            if has_moved {
                self.measure_squares(step);
            }
            self.step(step);
        }
        if counts {
            let average = self.average.get_or_insert_with(|| Average::new(self.target.len()));
            average.add(step.next.share, &self.iterate, step);
        }
    }

    #[inline(always)]
    fn move_target(&mut self, course: f64) -> bool {
        let Some(drift) = &self.modes.drift else { return false };
        let by = course - std::mem::replace(&mut self.course, course);
        add_scaled(&mut self.target, by, drift);
        add_scaled(&mut self.iterate.mean, -by, drift);
        if let Some(average) = &mut self.average {
            add_scaled(&mut average.mean, -by, drift);
        }
        true
    }

    #[inline(always)]
    fn measure_squares(&mut self, step: &Coefficients<'_>) {
        let Iterate { mean, variance, velocity_mean, velocity_variance, covariance } =
            &self.iterate;
        let len = self.squares.len();
        let squares = &mut self.squares[..len];
        let [m, a, b] = [&mean[..len], &variance[..len], &covariance[..len]];
        let [w, c, factors] =
            [&velocity_mean[..len], &velocity_variance[..len], &step.factors[..len]];
        if step.lookahead == 0.0 {
            for j in 0..len {
                squares[j] = a[j] + m[j] * m[j];
            }
        } else {
            for j in 0..len {
                let k = step.next.step * factors[j] * step.lookahead;
                let mean = m[j] - k * w[j];
                squares[j] = a[j] + k * (k * c[j] - 2.0 * b[j]) + mean * mean;
            }
        }
        self.l2_error = dot(step.eigenvalues, squares);
    }

    /// (P + v)/B and η/B.
    #[inline(always)]
    fn noise(&self, batch: u64) -> [f64; 2] {
        let ExactModes { noise_variance, eta, .. } = *self.modes;
        let residual_sq = self.l2_error + noise_variance + self.modes.tail.unreached(Norm::L2);
        [residual_sq / batch as f64, eta / batch as f64]
    }

    /// With β = 0 the velocity is forgotten, and S is at once that of the next step.
    #[inline(always)]
    fn step(&mut self, step: &Coefficients<'_>) {
        let Move { step: size, reg, batch, .. } = step.next;
        let [residual_sq, eta] = self.noise(batch);
        let len = self.squares.len();
        let [m, a] = [&mut self.iterate.mean[..len], &mut self.iterate.variance[..len]];
        let squares = &mut self.squares[..len];
        let [sigma, factors] = [&step.eigenvalues[..len], &step.factors[..len]];
        let [masses, target] = [&self.modes.masses[..len], &self.target[..len]];
        for j in 0..len {
            let gamma = size * factors[j];
            let kept = 1.0 - gamma * (sigma[j] + reg);
            let noise = masses[j] * residual_sq + eta * sigma[j] * sigma[j] * squares[j];
            a[j] = kept * kept * a[j] + gamma * gamma * noise;
            m[j] = kept * m[j] - gamma * reg * target[j];
            squares[j] = a[j] + m[j] * m[j];
        }
        self.l2_error = dot(sigma, squares);
    }

    #[inline(always)]
    fn step_with_momentum(&mut self, step: &Coefficients<'_>) {
        let [residual_sq, eta] = self.noise(step.next.batch);
        let Iterate { mean, variance, velocity_mean, velocity_variance, covariance } =
            &mut self.iterate;
        let len = self.squares.len();
        let [m, a, b] = [&mut mean[..len], &mut variance[..len], &mut covariance[..len]];
        let [w, c] = [&mut velocity_mean[..len], &mut velocity_variance[..len]];
        let [sigma, factors] = [&step.eigenvalues[..len], &step.factors[..len]];
        let [masses, target] = [&self.modes.masses[..len], &self.target[..len]];
        let squares = &self.squares[..len];
        for j in 0..len {
            let [gamma, h, _, q] = step.of(sigma[j], factors[j]);
            let noise = masses[j] * residual_sq + eta * sigma[j] * sigma[j] * squares[j];
            let e = h * a[j] + q * b[j];
            c[j] = h * e + q * (h * b[j] + q * c[j]) + noise;
            b[j] = e - gamma * c[j];
            a[j] -= gamma * (e + b[j]);
            w[j] = h * m[j] + q * w[j] + step.next.reg * target[j];
            m[j] -= gamma * w[j];
        }
    }

    /// Without regularization the means decay into subnormal numbers, which are slow to multiply.
    fn drop_negligible(&mut self) {
        let Iterate { mean, velocity_mean, .. } = &mut self.iterate;
        for (m, w) in mean.iter_mut().zip(velocity_mean).filter(|(m, _)| m.abs() < 1e-100) {
            *m = 0.0;
            *w = 0.0;
        }
    }
}
