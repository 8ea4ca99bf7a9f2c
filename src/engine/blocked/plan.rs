//! The host's half of a blocked engine's learning: shrinking, planned in `f64`.
//!
//! A function is `scale` times a sum with stored coefficients. Shrinking changes only the scale.
//! When that leaves a safe range, a power of two (or an exact zero) moves from the scale into the
//! coefficients: a *rescale*, which is rare. All that is left for an engine is
//!
//! ```text
//! sum       = ⟨stored function, sample⟩
//! increment = gain · pull(y − scale · sum)    the new direction's stored coefficient
//! ```
//!
//! where the loss gives the pull, which for the squared one is the residual itself.

use std::ops::{Range, RangeInclusive};

use crate::{
    engine::{Average, Channels, Precision, State, Step},
    loss::Ramp,
};

const SAFE_SCALES: RangeInclusive<f64> = 1.0 / (1 << 24) as f64..=(1 << 24) as f64;
/// A sum of iterates is a difference of terms that grow as the scale shrinks, until a rescale
/// detaches it. So that must come sooner, and all the more if the sum is held in `f32`.
const SAFE_SCALES_FOR_SUMS: RangeInclusive<f64> = 1.0 / 4096.0..=4096.0;
const SAFE_SCALES_FOR_NARROW_SUMS: RangeInclusive<f64> = 0.125..=8.0;

/// The part of the state that follows from the schedules alone, and so is known ahead of any result.
#[derive(Clone)]
pub(crate) struct Clock {
    pub samples: u64,
    pub average: Option<Average>,
    /// For each schedule: its iterates' `scale` and `sum_multiplier`.
    pub scales: Vec<f64>,
    pub multipliers: Vec<f64>,
}

/// What an engine needs for one sample under one schedule.
#[derive(Clone, Copy)]
pub(crate) struct Factors {
    /// Turns the stored sum into the prediction.
    pub scale: f64,
    /// Turns the residual into the increment.
    pub gain: f64,
    /// Multiplies the earlier coefficients once the sum is taken; nearly always 1.
    pub rescale: f64,
    /// The iterate's `sum_multiplier` before the sample.
    pub multiplier: f64,
}

/// Samples that lie in one block, with no rescale before the last of them.
pub(crate) struct Segment {
    /// Their places in the plan.
    pub samples: Range<usize>,
    /// Their places in the block.
    pub rows: Range<usize>,
    /// Whether the last one rescales any channel.
    pub rescales: bool,
}

/// The factors of consecutive samples.
pub(crate) struct StepPlan {
    channels: Channels,
    /// By schedule, then sample.
    factors: Vec<Factors>,
    /// The samples that rescale any channel, in order.
    rescaling: Vec<usize>,
    /// The clock after the last sample.
    pub end: Clock,
    /// The power of two in whose units an engine holds the offsets of sums.
    pub sum_unit: f64,
}

impl Clock {
    pub fn of(state: &State) -> Self {
        let Channels { schedules, targets, .. } = state.channels;
        let leading = || state.iterates.iter().step_by(targets).take(schedules);
        Self {
            samples: state.samples,
            average: state.average,
            scales: leading().map(|f| f.scale).collect(),
            multipliers: leading().map(|f| f.sum_multiplier).collect(),
        }
    }

    pub fn set(&self, state: &mut State) {
        state.samples = self.samples;
        state.average = self.average;
        for (channel, f) in state.iterates.iter_mut().enumerate() {
            let schedule = state.channels.schedule_of(channel);
            f.scale = self.scales[schedule];
            f.sum_multiplier = self.multipliers[schedule];
        }
    }

    /// A power of two near the largest weight in the next `interval` samples. It keeps offsets
    /// within the range of `f32`, and changes none of their digits.
    pub fn sum_unit(&self, interval: usize) -> f64 {
        let weight = self.average.map_or(1.0, |it| it.weight_at(self.samples + interval as u64));
        libm::scalbn(1.0, libm::ilogb(weight.max(1.0)))
    }
}

impl Factors {
    /// The residual's part in the new coefficient: the one place where the loss comes in.
    #[inline(always)]
    pub fn increment(&self, sum: f64, (y, weight): (f64, f64), ramp: Ramp) -> f64 {
        weight * self.gain * (y + ramp.tilt - self.scale * sum).clamp(ramp.least, ramp.most)
    }

    /// Turns the increment into its offset, which takes it back out of the iterates before it.
    #[inline(always)]
    pub fn offset_factor(&self) -> f64 {
        if self.rescale == 1.0 { -self.multiplier } else { 0.0 }
    }
}

impl StepPlan {
    /// Plans `steps`, which are by sample, then schedule. The multipliers are rounded to
    /// `sum_precision`, so that the host and an engine form the same offsets.
    pub fn new(
        start: &Clock,
        channels: Channels,
        steps: &[Step],
        amplitude: f64,
        (sum_precision, sum_unit): (Precision, f64),
    ) -> Self {
        let len = steps.len() / channels.schedules;
        let mut end = start.clone();
        end.samples += len as u64;
        let mut weights = Vec::new();
        if let Some(average) = &mut end.average {
            weights.extend((start.samples + 1..=end.samples).map(|t| average.weight_at(t)));
            average.total_weight = weights.iter().fold(average.total_weight, |sum, it| sum + it);
        }
        let mut factors = Vec::with_capacity(steps.len());
        let mut rescaling = Vec::new();
        let safe = match sum_precision {
            Precision::F32 => SAFE_SCALES_FOR_NARROW_SUMS,
            Precision::F64 if start.average.is_some() => SAFE_SCALES_FOR_SUMS,
            Precision::F64 => SAFE_SCALES,
        };
        for schedule in 0..channels.schedules {
            let mut scale = start.scales[schedule];
            let mut multiplier = start.multipliers[schedule];
            for (sample, step) in steps[schedule..].iter().step_by(channels.schedules).enumerate() {
                let (rescale, next_scale) = split(scale * step.shrink, &safe);
                factors.push(Factors {
                    scale: amplitude * scale,
                    gain: step.size / next_scale,
                    rescale,
                    multiplier: sum_precision.round(multiplier),
                });
                if rescale != 1.0 {
                    rescaling.push(sample);
                    multiplier = 0.0;
                }
                scale = next_scale;
                multiplier += weights.get(sample).map_or(0.0, |weight| weight * scale);
            }
            end.scales[schedule] = scale;
            end.multipliers[schedule] = multiplier;
        }
        rescaling.sort_unstable();
        Self { channels, factors, rescaling, end, sum_unit }
    }

    pub fn len(&self) -> usize {
        self.factors.len() / self.channels.schedules
    }

    /// A channel's factors for each sample.
    #[inline(always)]
    pub fn factors(&self, channel: usize) -> &[Factors] {
        &self.factors[self.channels.schedule_of(channel) * self.len()..][..self.len()]
    }

    /// Cuts the plan after rescales, and wherever the place is a multiple of `longest`, which divides
    /// `block`. Its first sample has place `position`.
    pub fn segments(
        &self,
        position: usize,
        block: usize,
        longest: usize,
    ) -> impl Iterator<Item = Segment> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let first = (position + start) % block;
            let limit = self.len().min(start + longest - first % longest);
            let next = self.rescaling.get(self.rescaling.partition_point(|&t| t < start));
            let rescaling = next.filter(|&&t| t < limit);
            let samples = start..rescaling.map_or(limit, |t| t + 1);
            start = samples.end;
            let rows = first..first + samples.len();
            let rescales = rescaling.is_some();
            (!samples.is_empty()).then_some(Segment { samples, rows, rescales })
        })
    }
}

/// Writes a scale as `rescale · rest`, where the rest is safe to divide by.
#[inline(always)]
fn split(scale: f64, safe: &RangeInclusive<f64>) -> (f64, f64) {
    if safe.contains(&scale.abs()) {
        (1.0, scale)
    } else if scale == 0.0 {
        (0.0, 1.0)
    } else {
        let (rest, exponent) = libm::frexp(scale);
        (libm::scalbn(1.0, exponent), rest)
    }
}
