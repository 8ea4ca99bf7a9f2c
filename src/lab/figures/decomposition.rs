//! The error as initial + drift + sample + approximation: Theorems 3.1 and 3.3 of Tarrès and Yao.
//!
//! With Δ_t = f_λt − f_λt−1, both forms run I ← Π I, D ← Π (D − Δ_t) and S ← Π S + γ_t ξ:
//!
//! ```text
//! martingale  Π h = (1 − γλ) h − γ L h          ξ = L(f − f*) − (f(x) − y) K_x
//! reversed    Π h = (1 − γλ) h − γ h(x) K_x     ξ = −(f_λ(x) − y) K_x − λ f_λ
//! ```
//!
//! The terms need L and f*, which no learner has, so they are followed in the problem's modes.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::figure::{Curve, Evidence, Figure};
use crate::{
    Error, Result, Schedule,
    lab::{
        numerics::{RandomStream, add_scaled, dot},
        problems::{Norm, Population},
        studies::{Case, Study},
    },
    simd::vectorized,
};

/// The squared norms of the error's four terms, in both forms. Only the forms' sums agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decomposition {
    /// The form that proves Theorem C, in which only the sample error is random.
    pub martingale: Figure,
    /// The form that proves Theorem B.
    pub reversed: Figure,
    /// The largest gap in any coordinate between either form's sum and f_t − f*: rounding alone.
    pub identity_gap: f64,
}

impl Study {
    /// Decomposes each case's error, on the samples that the study simulates.
    ///
    /// Point problems are `truncated`, and a schedule that depends on the stream's length is the one
    /// for the largest size.
    pub fn decompose(&self) -> Result<Vec<Decomposition>> {
        self.validate()?;
        if self.replicates == 0 {
            return Err(Error::setting("replicates", "the decomposition needs at least 1"));
        }
        self.cases.iter().map(|case| self.decompose_case(case)).collect()
    }

    fn decompose_case(&self, case: &Case) -> Result<Decomposition> {
        case.standard_population("the decomposition")?;
        let population = Population::new(case.problem.with_truncation(true));
        let schedule = case.schedule(self.samples())?;
        let run = |replicate: u64| {
            let mut run = DecomposedRun::new(
                &population,
                schedule,
                RandomStream::of(self.generator, self.seed, replicate),
            );
            self.sizes.iter().map(|&size| run.advance(size, case.norm)).collect()
        };
        let runs: Vec<Vec<Snapshot>> =
            (0..self.replicates).into_par_iter().map(run).collect::<Result<_>>()?;

        let simulated = |label: &str, value: &dyn Fn(&Snapshot) -> f64| {
            let values: Vec<Vec<_>> =
                runs.iter().map(|run| run.iter().map(value).collect()).collect();
            Curve::mean(label, schedule.t0, &self.sizes, &values)
        };
        let exact = |label: &str, value: &dyn Fn(&Snapshot) -> f64| {
            let points = self.sizes.iter().copied().zip(runs[0].iter().map(value));
            Curve::new(label, Evidence::Exact, schedule.t0, points)
        };
        let total = simulated("total", &|at| at.total);
        let errors = Vec::from_iter(self.sizes.iter().copied().zip(total.values.iter().copied()));
        let truncation = case.truncation(&errors, schedule.t0, |_| case)?;
        let figure = |form: &str, terms: [Curve; 3]| {
            let shared = [exact("approximation", &|at| at.approximation), total.clone()];
            let judged =
                |it: Curve| Curve { exponent: it.exponent.filter(|_| truncation.is_none()), ..it };
            let curves = terms.into_iter().chain(shared).map(judged);
            let figure = Figure::new(&format!("{}: {form}", case.name()), case.quantity(), curves);
            Figure { notes: truncation.iter().cloned().collect(), ..figure }
        };
        let martingale = [
            exact("initial", &|at| at.martingale.initial),
            exact("drift", &|at| at.martingale.drift),
            simulated("sample", &|at| at.martingale.sample),
        ];
        let reversed = [
            simulated("initial", &|at| at.reversed.initial),
            simulated("drift", &|at| at.reversed.drift),
            simulated("sample", &|at| at.reversed.sample),
        ];
        Ok(Decomposition {
            martingale: figure("martingale", martingale),
            reversed: figure("reversed", reversed),
            identity_gap: runs.iter().flatten().map(|at| at.gap).fold(0.0, f64::max),
        })
    }
}

#[derive(Clone)]
struct ErrorTerms<T> {
    initial: T,
    drift: T,
    sample: T,
}

impl ErrorTerms<Vec<f64>> {
    #[inline(always)]
    fn each(&mut self) -> [&mut Vec<f64>; 3] {
        [&mut self.initial, &mut self.drift, &mut self.sample]
    }
}

/// Squared norms at one time.
struct Snapshot {
    martingale: ErrorTerms<f64>,
    reversed: ErrorTerms<f64>,
    approximation: f64,
    total: f64,
    gap: f64,
}

/// One replicate's iterate, with the terms of both forms.
struct DecomposedRun<'a> {
    population: &'a Population,
    schedule: Schedule,
    draws: RandomStream,
    samples: u64,
    features: Vec<f64>,
    input: Vec<f64>,
    iterate: Vec<f64>,
    path: Vec<f64>,
    martingale: ErrorTerms<Vec<f64>>,
    reversed: ErrorTerms<Vec<f64>>,
}

impl<'a> DecomposedRun<'a> {
    fn new(population: &'a Population, schedule: Schedule, draws: RandomStream) -> Self {
        let zeros = vec![0.0; population.dim()];
        // With t0 = 0 a decaying λ starts at infinity, where the path is 0.
        let path: Vec<_> = population.path(schedule.reg_at(0)).collect();
        let terms = ErrorTerms {
            initial: path.iter().map(|u| -u).collect(),
            drift: zeros.clone(),
            sample: zeros.clone(),
        };
        Self {
            population,
            schedule,
            draws,
            samples: 0,
            features: zeros.clone(),
            input: vec![0.0; population.width()],
            iterate: zeros,
            path,
            martingale: terms.clone(),
            reversed: terms,
        }
    }

    fn advance(&mut self, samples: u64, norm: Norm) -> Result<Snapshot> {
        for t in self.samples + 1..=samples {
            let y = self.population.draw(&mut self.draws, &mut self.features, &mut self.input);
            let residual = vectorized(
                #[inline(always)]
                || self.learn(y, self.schedule.step_at(t), self.schedule.reg_at(t)),
            );
            if !(..1e50).contains(&residual.abs()) {
                return Err(Error::Diverged { sample: t });
            }
        }
        self.samples = samples;
        Ok(self.snapshot(norm))
    }

    /// Takes one step, and returns f(x) − y.
    #[inline(always)]
    fn learn(&mut self, y: f64, step: f64, reg: f64) -> f64 {
        let residual = dot(&self.features, &self.iterate) - y;
        self.follow_path(reg);
        self.martingale_step(residual, step, reg);
        self.reversed_step(y, step, reg);
        descend(&mut self.iterate, &self.features, residual, step, reg);
        residual
    }

    #[inline(always)]
    fn follow_path(&mut self, reg: f64) {
        let drifts = self.martingale.drift.iter_mut().zip(&mut self.reversed.drift);
        for ((old, new), (martingale, reversed)) in
            self.path.iter_mut().zip(self.population.path(reg)).zip(drifts)
        {
            *martingale -= new - *old;
            *reversed -= new - *old;
            *old = new;
        }
    }

    #[inline(always)]
    fn martingale_step(&mut self, residual: f64, step: f64, reg: f64) {
        let Population { eigenvalues, target, .. } = self.population;
        for term in self.martingale.each() {
            term.iter_mut()
                .zip(eigenvalues)
                .for_each(|(h, sigma)| *h *= 1.0 - step * (reg + sigma));
        }
        let errors = self.iterate.iter().zip(target).map(|(u, target)| u - target);
        for ((sample, sigma), error) in
            self.martingale.sample.iter_mut().zip(eigenvalues).zip(errors)
        {
            *sample += step * sigma * error;
        }
        add_scaled(&mut self.martingale.sample, -step * residual, &self.features);
    }

    #[inline(always)]
    fn reversed_step(&mut self, y: f64, step: f64, reg: f64) {
        for term in self.reversed.each() {
            let value = dot(&self.features, term);
            descend(term, &self.features, value, step, reg);
        }
        let path_residual = dot(&self.features, &self.path) - y;
        add_scaled(&mut self.reversed.sample, -step * path_residual, &self.features);
        add_scaled(&mut self.reversed.sample, -step * reg, &self.path);
    }

    fn snapshot(&self, norm: Norm) -> Snapshot {
        let population = self.population;
        let size = |term: &[f64]| population.norm_sq(norm, term.iter().copied());
        let sizes = |terms: &ErrorTerms<Vec<f64>>| ErrorTerms {
            initial: size(&terms.initial),
            drift: size(&terms.drift),
            sample: size(&terms.sample),
        };
        let gaps = [&self.martingale, &self.reversed].into_iter().flat_map(|terms| {
            let sum = |j: usize| terms.initial[j] + terms.drift[j] + terms.sample[j] + self.path[j];
            self.iterate.iter().enumerate().map(move |(j, u)| (sum(j) - u).abs())
        });
        Snapshot {
            martingale: sizes(&self.martingale),
            reversed: sizes(&self.reversed),
            approximation: population.approximation_error(
                norm,
                self.schedule.reg_at(self.samples),
                0.0,
            ),
            total: population.norm_sq(
                norm,
                self.iterate.iter().zip(&population.target).map(|(u, target)| u - target),
            ),
            gap: gaps.fold(0.0, f64::max),
        }
    }
}

/// h ← (1 − γλ) h − γ · `residual` · K_x.
#[inline(always)]
fn descend(h: &mut [f64], features: &[f64], residual: f64, step: f64, reg: f64) {
    h.iter_mut()
        .zip(features)
        .for_each(|(h, z)| *h = (1.0 - step * reg) * *h - step * residual * z);
}
