//! The simulation of Yuan and Cai. Its scores are uniform and its kernel is not aligned with them, so
//! it is a sampler.

use std::f64::consts::{PI, SQRT_2};

use rayon::prelude::*;

use crate::{
    Averaging, Grid, Model, Result, Schedule, Space,
    lab::{
        algorithms::{Order, Passes, tikhonov},
        figures::{Curve, Figure},
        numerics::{Generator, RandomStream, combine_rows, dot},
        problems::{Sampler, positions},
        report::Report,
        simulate::{ReplicateStreams, SampleOrigin},
        studies::Case,
    },
};

const MODES: usize = 50;
/// The trapezoid rule on this many points keeps the modes orthonormal.
const POINTS: usize = MODES + 1;
const NOISE: f64 = 0.5;
const DECAYS: [f64; 2] = [1.1, 2.0];
/// The batch estimator is solved on at most this many samples, with λ at each half decade down from 1.
const BATCH_SAMPLES: u64 = 100_000;
const HALF_DECADES: i32 = 16;

struct YuanCaiSampler {
    /// Row k is φ_k on the grid, times the signed spread of its score.
    modes: Vec<f64>,
    /// What each score adds to the target.
    effects: Vec<f64>,
}

pub(super) fn cases() -> Vec<Case> {
    let of = |decay: f64| {
        let case = |label: &str, passes| Case {
            title: format!("After Yuan and Cai, ν = {decay}"),
            label: label.into(),
            average: Averaging::Tail(0.5),
            passes,
            ..Case::sampled(YuanCaiSampler::new(decay), Schedule::constant(0.3))
        };
        [case("one pass", None), case("20 passes", Some(Passes::new(20.0, Order::Shuffled)))]
    };
    DECAYS.into_iter().flat_map(of).collect()
}

/// Adds to each figure the batch estimator on the same samples, at each size's best λ.
pub(super) fn add_batch_estimators(report: &Report, figures: &mut [Figure]) -> Result<()> {
    for ((figure, found), decay) in
        figures.iter_mut().zip(report.cases.iter().step_by(2)).zip(DECAYS)
    {
        let sampler = &found.case.sampler;
        let origin = SampleOrigin::Sampled(sampler.clone());
        let space = sampler.get()?.space()?;
        let sizes: Vec<_> =
            found.simulated.iter().map(|at| at.samples).filter(|&n| n <= BATCH_SAMPLES).collect();
        // By replicate, size and λ.
        let errors = (0..report.replicates).into_par_iter().map(|replicate| {
            let mut stream = ReplicateStreams::new(
                &origin,
                POINTS,
                (Generator::Counter, report.seed),
                replicate..replicate + 1,
            );
            stream.draw(0, &vec![0.0; sizes.last().map_or(0, |&size| size as usize)])?;
            let error = |size: u64, step: i32| {
                let rows = size as usize;
                let reg = 10f64.powf(-f64::from(step) / 2.0);
                let model = tikhonov(
                    &space,
                    &stream.rows.inputs[..rows * POINTS],
                    &stream.rows.targets[..rows],
                    reg,
                )?;
                sampler.error(&model, replicate, size)
            };
            sizes
                .iter()
                .map(|&size| (0..HALF_DECADES).map(|step| error(size, step)).collect())
                .collect()
        });
        let errors: Vec<Vec<Vec<f64>>> = errors.collect::<Result<_>>()?;
        let best = |size: usize| {
            let total = |reg: usize| errors.iter().map(|run| run[size][reg]).sum::<f64>();
            (0..HALF_DECADES as usize).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)
        };
        let regs: Vec<_> = (0..sizes.len()).map(best).collect();
        let at_best =
            |run: &Vec<Vec<f64>>| run.iter().zip(&regs).map(|(errors, &reg)| errors[reg]).collect();
        figure.curves.push(Curve::mean(
            "our batch fit, best λ",
            0.0,
            &sizes,
            &Vec::from_iter(errors.iter().map(at_best)),
        ));
        figure.quantity = "excess risk".into();
        figure.notes.extend([
            format!("sampled: {MODES} cosines on {POINTS} points, uniform scores of variance k^-{decay}, the slope's coefficients ±4/k², Gaussian noise of {NOISE}, and the Sobolev kernel of order 2"),
            format!("our batch fit: Tikhonov's estimator at the best of λ = 10^(-k/2) for k below {HALF_DECADES}"),
        ]);
    }
    Ok(())
}

impl YuanCaiSampler {
    /// The k-th score has the variance k^−`decay`, and the slope the coefficient ±4/k².
    fn new(decay: f64) -> Self {
        let mut modes = Vec::new();
        let mut effects = Vec::new();
        for k in (1..=MODES).map(|k| k as f64) {
            let spread = libm::pow(k, -decay / 2.0);
            let height = if k == 1.0 { 1.0 } else { SQRT_2 * libm::cos(PI * (k - 1.0)) } * spread;
            modes.extend(positions(POINTS).iter().map(|t| height * libm::cos(PI * (k - 1.0) * t)));
            effects.push(4.0 * spread / (k * k));
        }
        Self { modes, effects }
    }
}

impl Sampler for YuanCaiSampler {
    /// The Sobolev space of order 2, with its second derivative scaled so that eigenvalues are near k⁻⁴.
    fn space(&self) -> Result<Space> {
        let second = |t: f64| t * t - t + 1.0 / 6.0;
        let fourth = |t: f64| (t * (1.0 - t)).powi(2) - 1.0 / 30.0;
        let kernel = |s: f64, t: f64| {
            let curved = second(s) * second(t) / 4.0 - fourth((s - t).abs()) / 24.0;
            1.0 + 12.0 * (s - 0.5) * (t - 0.5) + PI.powi(4) * curved
        };
        let grid = positions(POINTS);
        let gram: Vec<f64> =
            grid.iter().flat_map(|&s| grid.iter().map(move |&t| kernel(s, t))).collect();
        Space::tabulated(&gram, Grid::trapezoid(&grid)?)
    }

    fn draw(&self, seed: u64, _: u64, rows: usize) -> Result<(Vec<f64>, Vec<f64>), String> {
        let mut draws = RandomStream::new(seed, 0);
        let mut inputs = vec![0.0; rows * POINTS];
        let sample = |curve: &mut [f64]| {
            let scores: [f64; MODES] = std::array::from_fn(|_| 3f64.sqrt() * draws.symmetric());
            combine_rows(&self.modes, &scores, curve);
            dot(&scores, &self.effects) + NOISE * draws.normal()
        };
        let targets = inputs.chunks_mut(POINTS).map(sample).collect();
        Ok((inputs, targets))
    }

    fn error(&self, model: &Model, _: u64) -> Result<f64, String> {
        let effects = model.predict(&self.modes).map_err(|error| error.to_string())?;
        Ok(effects
            .iter()
            .zip(&self.effects)
            .map(|(ours, true_one)| (ours - true_one).powi(2))
            .sum())
    }
}
