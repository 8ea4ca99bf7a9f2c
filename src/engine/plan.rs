//! The host's half of a blocked engine: shrinking, planned in `f64` so that it never rounds.
//!
//! A function is `scale` times a sum with stored coefficients. Shrinking changes only the scale.
//! When that leaves a safe range, a power of two (or an exact zero) moves from the scale into the
//! coefficients: a *rescale*, which is rare and exact. All that is left for an engine is
//!
//! ```text
//! sum       = ⟨stored function, sample⟩
//! increment = gain · (y − scale · sum)        the new direction's stored coefficient
//! ```

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use super::{Batch, Iterate, Layout, Precision, State, encoding::Encoding, probe::Probe};
use crate::{
    Result,
    simd::vectorized,
    space::{Kind, Space},
};

const SAFE_SCALES: RangeInclusive<f64> = 1.0 / (1 << 24) as f64..=(1 << 24) as f64;

/// The device's half of a blocked engine. It holds its own copy of the state; after an error, or an
/// outcome that is not committed, it must be dropped.
pub(super) trait Blocked: Send {
    fn run(&mut self, plan: &Plan<'_>) -> Result<Outcome>;

    /// Points only: every channel's stored sum at each query, by query, then channel.
    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let _ = queries;
        Err(crate::Error::Input("curves are predicted from their slope".into()))
    }
}

/// All that is fixed for the life of a blocked engine.
#[derive(Clone)]
pub(super) struct Job {
    pub encoding: Encoding,
    pub layout: Layout,
    pub precision: Precision,
    pub probe: Probe,
}

/// What an engine needs for one sample under one schedule.
#[derive(Clone, Copy)]
pub(super) struct Factors {
    /// Turns the stored sum into the prediction.
    pub scale: f64,
    /// Turns the residual into the increment.
    pub gain: f64,
    /// Multiplies the earlier coefficients once the sum is taken; nearly always 1.
    pub rescale: f64,
    /// The function's scale after the sample.
    next_scale: f64,
}

/// What an engine found for one channel.
#[derive(Clone, Default)]
pub(super) struct Trace {
    pub sums: Vec<f64>,
    pub increments: Vec<f64>,
    /// Curves only: the new [`Iterate::slope`] and [`Iterate::open`].
    pub slope: Vec<f64>,
    pub open: Vec<f64>,
}

/// A trace for each channel.
pub(super) type Outcome = Vec<Trace>;

/// Samples that lie in one block, with no rescale before the last of them.
pub(super) struct Segment {
    /// Their places in the batch.
    pub samples: Range<usize>,
    /// Their places in the block.
    pub rows: Range<usize>,
    /// Whether the last one rescales any channel.
    pub rescales: bool,
}

pub(super) struct Plan<'a> {
    pub batch: &'a Batch<'a>,
    /// By schedule, then sample.
    factors: Vec<Vec<Factors>>,
}

impl<'a> Plan<'a> {
    pub fn new(space: &Space, state: &State, batch: &'a Batch<'a>) -> Self {
        let amplitude = space.pending_amplitude();
        let for_schedule = |schedule: usize| {
            let channel = schedule * batch.layout.targets;
            let mut scale = state.iterates[channel].scale;
            let factors = batch.steps_of(channel).map(|step| {
                let before = scale;
                let rescale;
                (rescale, scale) = split(before * step.shrink);
                let gain = step.size / scale;
                Factors { scale: amplitude * before, gain, rescale, next_scale: scale }
            });
            factors.collect()
        };
        Self { batch, factors: (0..batch.layout.schedules).map(for_schedule).collect() }
    }

    /// A channel's factors for each sample.
    pub fn factors(&self, channel: usize) -> &[Factors] {
        &self.factors[self.batch.layout.schedule_of(channel)]
    }

    /// Cuts the batch at block boundaries and after rescales. Its first sample has place `position`.
    pub fn segments(&self, position: usize, block: usize) -> impl Iterator<Item = Segment> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let first = (position + start) % block;
            let limit = self.batch.len().min(start + block - first);
            let rescaling =
                (start..limit).find(|&t| self.factors.iter().any(|f| f[t].rescale != 1.0));
            let samples = start..rescaling.map_or(limit, |t| t + 1);
            start = samples.end;
            let rows = first..first + samples.len();
            (!samples.is_empty()).then_some(Segment {
                samples,
                rows,
                rescales: rescaling.is_some(),
            })
        })
    }

    /// The predictions by sample, then channel; NaN where the update overflowed.
    pub fn predictions(&self, outcome: &Outcome) -> Vec<f64> {
        let mut predictions = vec![0.0; self.batch.len() * outcome.len()];
        for (channel, trace) in outcome.iter().enumerate() {
            let column = predictions[channel..].iter_mut().step_by(outcome.len());
            for (t, (prediction, factors)) in column.zip(self.factors(channel)).enumerate() {
                let overflowed = !trace.increments[t].is_finite();
                *prediction = if overflowed { f64::NAN } else { factors.scale * trace.sums[t] };
            }
        }
        predictions
    }

    /// Brings the host's state to where the engine is.
    pub fn commit(&self, space: &Space, precision: Precision, outcome: Outcome, state: &mut State) {
        let batch = self.batch;
        let open = outcome.first().map_or(0, |trace| trace.open.len());
        let replay = |(channel, (iterate, trace)): (usize, (&mut Iterate, Trace))| {
            vectorized(
                #[inline(always)]
                || self.replay(space, precision, channel, &trace.increments, iterate),
            );
            (iterate.slope, iterate.open) = (trace.slope, trace.open);
        };
        let channels_per_task = (1 << 14) / (batch.len() * batch.width) + 1;
        let channels = state.iterates.par_iter_mut().zip(outcome).enumerate();
        channels.with_min_len(channels_per_task).for_each(replay);

        if space.grid().is_none() {
            return state.append_inputs(batch, 0..batch.len());
        }
        if open <= batch.len() {
            state.support.iter_mut().for_each(Vec::clear);
        }
        state.append_inputs(batch, batch.len().saturating_sub(open)..batch.len());
    }

    #[inline(always)]
    fn replay(
        &self,
        space: &Space,
        precision: Precision,
        channel: usize,
        increments: &[f64],
        f: &mut Iterate,
    ) {
        let replicate = self.batch.layout.replicate_of(channel);
        let averaging = !self.batch.average_weights.is_empty();
        for (t, (factors, &increment)) in self.factors(channel).iter().zip(increments).enumerate() {
            if factors.rescale != 1.0 {
                f.detach_sum();
                for coefficient in &mut f.coefficients {
                    *coefficient = rescaled(*coefficient, factors.rescale, precision);
                }
            }
            // The offset takes the new term back out of the iterates that came before it.
            let offset = -f.sum_multiplier * increment;
            if let Kind::Curves(curves) = &space.0 {
                let (curve, weights) = (self.batch.input(t, replicate), curves.grid.weights());
                add_weighted(&mut f.coefficients, increment, curve, weights);
                add_weighted(&mut f.sum_offsets, offset, curve, weights);
            } else {
                f.coefficients.push(increment);
                f.sum_offsets.extend(averaging.then_some(offset));
            }
            f.scale = factors.next_scale;
            if averaging {
                f.sum_multiplier += self.batch.average_weights[t] * f.scale;
            }
        }
    }
}

/// A coefficient after a rescale. Drivers disagree about subnormals, so every side flushes alike.
pub(super) fn rescaled(coefficient: f64, rescale: f64, precision: Precision) -> f64 {
    let product = coefficient * rescale;
    let stored = if precision == Precision::F32 { f64::from(product as f32) } else { product };
    if stored.abs() < precision.negligible() { 0.0 } else { product }
}

/// Writes a scale as `rescale · rest`, where the rest is safe to divide by.
fn split(scale: f64) -> (f64, f64) {
    if SAFE_SCALES.contains(&scale.abs()) {
        (1.0, scale)
    } else if scale == 0.0 {
        (0.0, 1.0)
    } else {
        let (rest, exponent) = libm::frexp(scale);
        (libm::scalbn(1.0, exponent), rest)
    }
}

#[inline(always)]
fn add_weighted(coefficients: &mut [f64], factor: f64, curve: &[f64], weights: &[f64]) {
    for ((coefficient, value), weight) in coefficients.iter_mut().zip(curve).zip(weights) {
        *coefficient += factor * (value * weight);
    }
}
