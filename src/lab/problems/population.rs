//! A problem's distribution, in the coordinates that diagonalise it.
//!
//! In RKHS-orthonormal eigencoordinates a function is a vector u, a sample is a feature vector z
//! with E zzᵀ = diag(σ), and the prediction is z·u. The squared RKHS norm is Σ u_j², and the
//! squared L² norm, or prediction error, is Σ σ_j u_j².

use std::{
    f64::consts::{PI, SQRT_2},
    sync::{Arc, OnceLock},
};

use super::{
    lattice::{Frequency, lowest_frequencies},
    norm::Norm,
    problem::{Covariance, PointKernel, Problem, ProblemFamily},
    tail::Tail,
};
use crate::{
    engine::modal::{Counter, Distribution, RUN, Waves},
    lab::numerics::{Mode, RandomStream, combine_rows, dot, eigenpairs},
    simd::vectorized,
};

/// A closed-form kernel has infinitely many modes. At least this many are tracked one by one;
/// the rest have eigenvalues below 1e-6.
const RESOLVED_MODES: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Population {
    pub problem: Problem,
    /// σ. For splines, the cosines come first and the sines follow.
    pub eigenvalues: Vec<f64>,
    /// The regression function u*.
    pub target: Vec<f64>,
    /// √σ.
    pub scales: Vec<f64>,
    /// For curves, row j is the curve on the grid whose features are the j-th unit vector.
    pub unit_curves: Vec<f64>,
    /// The first iterate, unless it is 0, and the direction in which the target moves, if it does.
    pub start: Option<Vec<f64>>,
    pub drift: Option<Vec<f64>>,
    /// The modes that have no coordinate. A simulation never moves them, so they add to its noise.
    pub tail: Tail,
    distribution: OnceLock<Arc<Distribution>>,
}

impl Population {
    /// The problem's own modes, with no tail and no sketch.
    pub fn new(problem: Problem) -> Self {
        let (eigenvalues, unit_curves) = match problem.family {
            ProblemFamily::Points { kernel, truncated } => {
                let least = if truncated { 0 } else { RESOLVED_MODES };
                (point_eigenvalues(kernel, problem.modes.max(least)), Vec::new())
            }
            ProblemFamily::Curves { kernel_decay, covariance, .. } => {
                curve_modes(&problem, covariance, kernel_decay)
            }
            ProblemFamily::Linear { .. } => {
                ((1..=problem.modes).map(|j| libm::pow(j as f64, -2.0)).collect(), Vec::new())
            }
        };
        let mut population = Self {
            problem,
            eigenvalues: Vec::new(),
            target: Vec::new(),
            scales: Vec::new(),
            unit_curves,
            start: None,
            drift: None,
            tail: Tail::default(),
            distribution: OnceLock::new(),
        };
        population.set_eigenvalues(eigenvalues);
        population
    }

    /// Also gives it the target of its regularity.
    pub fn set_eigenvalues(&mut self, eigenvalues: Vec<f64>) {
        self.target = vec![0.0; eigenvalues.len()];
        for (j, &sigma) in eigenvalues.iter().enumerate().take(self.problem.modes) {
            self.target[j] =
                libm::pow(sigma, self.problem.regularity - 0.5) / (j as f64 + 1.0).sqrt();
        }
        self.scales = eigenvalues.iter().map(|sigma| sigma.sqrt()).collect();
        self.eigenvalues = eigenvalues;
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.eigenvalues.len()
    }

    /// The mode of each coordinate. A cosine and its sine have the same.
    pub fn modes(&self) -> Vec<Mode> {
        let modes = Mode::numbered(&self.eigenvalues[..self.dim() / self.copies()]);
        modes.cycle().take(self.dim()).collect()
    }

    /// How many modes, from the first, are large enough to be given coordinates.
    pub fn movable_modes(&self) -> usize {
        let mut last = self.dim() as f64;
        for bin in &self.tail.bins {
            if bin.last_mode() - bin.count != last {
                break;
            }
            last = bin.last_mode();
        }
        last as usize
    }

    /// The coordinates of each mode.
    pub fn copies(&self) -> usize {
        match self.problem.family {
            ProblemFamily::Points { kernel: PointKernel::Spline { .. }, .. } => 2,
            _ => 1,
        }
    }

    /// The number of values in one input, as a learner sees it.
    pub fn width(&self) -> usize {
        match self.problem.family {
            ProblemFamily::Points { truncated: false, .. } => 1,
            ProblemFamily::Points { truncated: true, .. } | ProblemFamily::Linear { .. } => {
                self.dim()
            }
            ProblemFamily::Curves { .. } => self.problem.cube().len(),
        }
    }

    /// The first iterate, less the target.
    pub fn first_error(&self) -> impl Iterator<Item = f64> {
        self.target
            .iter()
            .enumerate()
            .map(|(j, target)| self.start.as_ref().map_or(0.0, |it| it[j]) - target)
    }

    /// The scale of a squared error in either norm, when the target has moved this far.
    pub fn size_sq(&self, course: f64) -> f64 {
        let squares = |function: &Option<Vec<f64>>| function.as_ref().map_or(0.0, |it| dot(it, it));
        let functions = dot(&self.target, &self.target)
            + squares(&self.start)
            + course * course * squares(&self.drift);
        let largest = self.eigenvalues.iter().copied().fold(0.0, f64::max);
        (functions + self.problem.noise_variance() + self.tail.norm_sq(Norm::L2))
            * largest.max(1.0 / largest)
    }

    /// The size of the first iterate's error, of the noise, and of the target's drift this far.
    pub fn first_size_sq(&self, norm: Norm, course: f64) -> f64 {
        let drift = self.drift.iter().flatten().map(|drift| course * drift);
        let functions = self.norm_sq(norm, self.first_error()) + self.norm_sq(norm, drift);
        functions + self.tail.norm_sq(norm) + self.problem.noise_variance()
    }

    /// What the drift adds to the target of a sample with these features.
    pub fn drift_at(&self, course: f64, features: &[f64]) -> f64 {
        self.drift.as_ref().map_or(0.0, |drift| course * dot(features, drift))
    }

    /// Coordinates as a [`Distribution`] has them.
    pub fn padded(&self, coordinates: impl Iterator<Item = f64>) -> Vec<f64> {
        coordinates.chain(std::iter::repeat(0.0)).take(self.dim().next_multiple_of(RUN)).collect()
    }

    /// The distribution, as an engine draws from it.
    pub fn distribution(&self) -> &Arc<Distribution> {
        self.distribution.get_or_init(|| {
            let waves = self.waves();
            let height = if waves.is_some() { SQRT_2 } else { 1.0 };
            Arc::new(Distribution {
                amplitudes: self.padded(self.scales.iter().map(|scale| height * scale)),
                waves,
                target: self.padded(self.target.iter().copied()),
                drift: self.drift.as_ref().map(|drift| self.padded(drift.iter().copied())),
                noise: libm::hypot(self.problem.noise, self.tail.norm_sq(Norm::L2).sqrt()),
                is_noise_gaussian: self.problem.is_noise_gaussian,
            })
        })
    }

    /// Draws one sample, writes it both as `features` and as `input`, and returns its target.
    pub fn draw(&self, draws: &mut RandomStream, features: &mut [f64], input: &mut [f64]) -> f64 {
        vectorized(
            #[inline(always)]
            || {
                let (point, noise) = match draws.next_index() {
                    Some((counter, index)) => self.draw_from_counter(counter, index, features),
                    None => self.draw_features(draws, features),
                };
                match self.problem.family {
                    ProblemFamily::Points { truncated: false, .. } => input[0] = point,
                    ProblemFamily::Points { .. } | ProblemFamily::Linear { .. } => {
                        input.copy_from_slice(features)
                    }
                    ProblemFamily::Curves { .. } => {
                        combine_rows(&self.unit_curves, features, input)
                    }
                }
                dot(features, &self.target) + noise
            },
        )
    }

    /// Writes a sample's features, and returns its point, if it is one on a line, and its noise.
    #[inline(always)]
    fn draw_features(&self, draws: &mut RandomStream, features: &mut [f64]) -> (f64, f64) {
        let mut point = 0.0;
        match (self.problem.family, self.problem.dim) {
            (ProblemFamily::Points { kernel, .. }, 1) => {
                point = draws.uniform();
                self.point_features(kernel, point, features);
            }
            (ProblemFamily::Points { .. }, _) => {
                let distribution = self.distribution();
                let position = std::array::from_fn(|_| (draws.uniform() * Waves::SIDE) as u32);
                if let Some(waves) = &distribution.waves {
                    waves.fill(position, features);
                }
                features
                    .iter_mut()
                    .zip(&distribution.amplitudes)
                    .for_each(|(z, amplitude)| *z *= amplitude);
            }
            (ProblemFamily::Curves { .. } | ProblemFamily::Linear { .. }, _) => {
                draws.fill_normal(features);
                features.iter_mut().zip(&self.scales).for_each(|(z, scale)| *z *= scale);
            }
        }
        let noise = if self.problem.is_noise_gaussian { draws.normal() } else { draws.symmetric() };
        (point, self.distribution().noise * noise)
    }

    /// The same, for the sample that an engine would draw.
    #[inline(always)]
    fn draw_from_counter(&self, counter: Counter, index: u64, features: &mut [f64]) -> (f64, f64) {
        let distribution = self.distribution();
        let words = counter.blocks([0], [index]);
        let mut padded = vec![0.0; distribution.target.len()];
        distribution.features(counter, index, [words[2][0], words[3][0]], &mut padded);
        features.copy_from_slice(&padded[..features.len()]);
        (f64::from(words[2][0] >> 2) / Waves::SIDE, distribution.noises(&words)[0])
    }

    fn waves(&self) -> Option<Waves> {
        let (ProblemFamily::Points { kernel, .. }, dim) = (self.problem.family, self.problem.dim)
        else {
            return None;
        };
        let has_cosines = kernel != PointKernel::Min;
        // Of k and −k, only one gives new waves.
        let is_new = |k: &Frequency| *k > Frequency::default();
        let mut frequencies =
            lowest_frequencies(dim, self.dim() / (1 + usize::from(has_cosines)), is_new);
        for k in &mut frequencies {
            if has_cosines { *k = k.map(|it| 4 * it) } else { k[0] = 2 * k[0] - 1 }
        }
        Some(Waves { dim, frequencies, has_cosines })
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
pub(crate) fn positions(count: usize) -> Vec<f64> {
    (0..count).map(|i| i as f64 / (count - 1) as f64).collect()
}

/// `values[k] = sin(first + k · step)`, from a short table and the angle-addition formula.
#[inline(always)]
fn sinusoid(first: f64, step: f64, values: &mut [f64]) {
    const TABLE: usize = 32;
    let add = |(sin_a, cos_a): (f64, f64), (sin_b, cos_b): (f64, f64)| {
        (sin_a * cos_b + cos_a * sin_b, cos_a * cos_b - sin_a * sin_b)
    };
    let step = libm::sincos(step);
    let mut sines = [0.0; TABLE];
    let mut cosines = [0.0; TABLE];
    let mut stride = (0.0, 1.0);
    for k in 0..TABLE {
        (sines[k], cosines[k]) = stride;
        stride = add(stride, step);
    }
    let mut start = libm::sincos(first);
    for run in values.chunks_mut(TABLE) {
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
    problem: &Problem,
    covariance: Covariance,
    kernel_decay: f64,
) -> (Vec<f64>, Vec<f64>) {
    let basis = problem.cosines(kernel_decay / 2.0);
    let modes = problem.modes;
    let grid = problem.cube().len();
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
