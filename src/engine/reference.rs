//! The papers' formulas, literally, in `f64`. The other engines share none of this arithmetic.

use super::{Batch, Iterate, Layout, State, Step};
use crate::{
    Kernel,
    space::{Curves, Kind, Space, dot},
};

/// f(x) = Σ c_j K(x_j, x).
fn evaluate(kernel: &Kernel, support: &[f64], coefficients: &[f64], x: &[f64]) -> f64 {
    support.chunks(x.len()).zip(coefficients).map(|(x_j, c_j)| c_j * kernel.evaluate(x_j, x)).sum()
}

/// Tarrès and Yao: f ← (1 − γλ) f − γ (f(x) − y) K(x, ·). `support` already ends with x.
fn learn_point(kernel: &Kernel, support: &[f64], f: &mut Iterate, sample: Sample<'_>) -> f64 {
    let Sample { x, y, step } = sample;
    let prediction = evaluate(kernel, support, &f.coefficients, x);
    for coefficient in &mut f.coefficients {
        *coefficient *= step.shrink;
    }
    f.coefficients.push(-step.size * (prediction - y));
    prediction
}

/// Mao and Guo: β ← (1 − γλ) β − γ (⟨β, X⟩ − Y) L_K X, where L_K X = Σ w_i X_i K(s_i, ·).
fn learn_curve(curves: &Curves, beta: &mut Iterate, sample: Sample<'_>) -> f64 {
    let Sample { x, y, step } = sample;
    let weighted = curves.weighted(x);
    let direction = curves.combine(&weighted);
    let prediction = dot(&beta.slope, &weighted);
    let gradient = step.size * (prediction - y);
    for i in 0..x.len() {
        beta.slope[i] = step.shrink * beta.slope[i] - gradient * direction[i];
        beta.coefficients[i] = step.shrink * beta.coefficients[i] - gradient * weighted[i];
    }
    prediction
}

/// sum ← sum + weight · f.
fn add_to_sum(f: &mut Iterate, weight: f64) {
    f.sum_offsets.resize(f.coefficients.len(), 0.0);
    for (sum, coefficient) in f.sum_offsets.iter_mut().zip(&f.coefficients) {
        *sum += weight * coefficient;
    }
}

struct Sample<'a> {
    x: &'a [f64],
    y: f64,
    step: Step,
}

/// Runs the batch through each channel in turn, and returns the predictions by sample, then channel.
pub(super) fn learn(space: &Space, state: &mut State, batch: &Batch<'_>) -> Vec<f64> {
    let channels = batch.layout.channels();
    let mut predictions = vec![0.0; batch.len() * channels];
    if space.grid().is_none() {
        state.append_inputs(batch, 0..batch.len());
    }
    for (channel, f) in state.iterates.iter_mut().enumerate() {
        spell_out(f);
        let replicate = batch.layout.replicate_of(channel);
        for (t, ((y, weight), step)) in
            batch.targets_of(channel, 0).zip(batch.steps_of(channel)).enumerate()
        {
            let step = Step { size: weight * step.size, ..step };
            let sample = Sample { x: batch.input(t, replicate), y, step };
            predictions[t * channels + channel] = match &space.0 {
                Kind::Points { kernel, .. } => {
                    learn_point(kernel, &state.support[replicate], f, sample)
                }
                Kind::Curves(curves) => learn_curve(curves, f, sample),
            };
            if let Some(&weight) = batch.average_weights.get(t) {
                add_to_sum(f, weight);
            }
        }
    }
    predictions
}

/// Every channel's function at each query, by query, then channel.
pub(super) fn predict(
    kernel: &Kernel,
    layout: Layout,
    state: &State,
    queries: std::slice::Chunks<'_, f64>,
) -> Vec<f64> {
    let at = |x| {
        state.iterates.iter().enumerate().map(move |(channel, f)| {
            let support = &state.support[layout.replicate_of(channel)];
            f.scale * evaluate(kernel, support, &f.coefficients, x)
        })
    };
    queries.flat_map(at).collect()
}

/// Multiplies out what a blocked engine has left as a pending factor.
fn spell_out(f: &mut Iterate) {
    f.detach_sum();
    for value in f.coefficients.iter_mut().chain(&mut f.slope) {
        *value *= f.scale;
    }
    f.scale = 1.0;
}
