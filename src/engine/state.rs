//! What an engine starts from and reports back to: the host's copy of the last confirmed state.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Frame;
use crate::space::{Curves, Kind, Space};

/// How many recursions run side by side.
///
/// A *lane* is one schedule and one target; a *channel* is one lane of one replicate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub replicates: usize,
    pub schedules: usize,
    pub targets: usize,
}

impl Layout {
    pub fn lanes(&self) -> usize {
        self.schedules * self.targets
    }

    pub fn channels(&self) -> usize {
        self.replicates * self.lanes()
    }

    pub fn replicate_of(&self, channel: usize) -> usize {
        channel / self.lanes()
    }

    pub fn schedule_of(&self, channel: usize) -> usize {
        channel / self.targets % self.schedules
    }
}

/// Every channel's function, in `f64` and independent of any engine.
#[derive(Clone)]
pub(crate) struct State {
    /// For each replicate: the support points, or the curves of the open block.
    pub support: Vec<Vec<f64>>,
    /// For each channel.
    pub iterates: Vec<Iterate>,
    pub frame: Frame,
    /// The total weight of the iterates that have been averaged, if an average is kept.
    pub averaged_weight: Option<f64>,
}

impl State {
    /// These functions, with no average.
    pub fn new(space: &Space, support: Vec<Vec<f64>>, iterates: Vec<Iterate>) -> Self {
        let mut state = Self { support, iterates, frame: Frame::default(), averaged_weight: None };
        match &space.0 {
            Kind::Points { kernel, dim } => {
                state.frame = Frame::around(kernel, *dim, &state.support)
            }
            Kind::Curves(curves) => state.close_block(curves),
        }
        state
    }

    /// Begins a new average, of the iterates from the next sample on.
    pub fn restart_average(&mut self) {
        self.averaged_weight = Some(0.0);
        for iterate in &mut self.iterates {
            (iterate.sum_offsets, iterate.sum_multiplier) =
                (vec![0.0; iterate.coefficients.len()], 0.0);
        }
    }

    pub fn append_inputs(&mut self, batch: &Batch<'_>, samples: Range<usize>) {
        for (replicate, support) in self.support.iter_mut().enumerate() {
            support.reserve(samples.len() * batch.width);
            for sample in samples.clone() {
                support.extend_from_slice(batch.input(sample, replicate));
            }
        }
    }

    /// Derives every slope afresh from its coefficients, which leaves no block open.
    pub fn close_block(&mut self, curves: &Curves) {
        self.support.iter_mut().for_each(Vec::clear);
        for iterate in &mut self.iterates {
            iterate.slope = curves.combine(&iterate.coefficients);
            iterate.open.clear();
        }
    }
}

/// One channel's function, `scale` · Σ `coefficients`_j K(z_j, ·), where the z_j are the support or
/// the grid. Shrinking changes only `scale`, so that it costs nothing and rounds nothing.
#[derive(Clone, Default)]
pub(crate) struct Iterate {
    pub coefficients: Vec<f64>,
    pub scale: f64,
    /// The weighted sum of past iterates has the coefficients `sum_offsets + sum_multiplier ·
    /// coefficients`, which a sample updates in constant time.
    pub sum_offsets: Vec<f64>,
    pub sum_multiplier: f64,
    /// Curves only: β on the grid as the engine holds it, in units of `scale`, without the open block.
    pub slope: Vec<f64>,
    /// Curves only: the coefficient of each direction in the open block.
    pub open: Vec<f64>,
}

impl Iterate {
    pub fn new(coefficients: Vec<f64>) -> Self {
        Self { coefficients, scale: 1.0, ..Self::default() }
    }

    /// Makes the function and its past 0.
    pub fn clear(&mut self) {
        for values in
            [&mut self.coefficients, &mut self.sum_offsets, &mut self.slope, &mut self.open]
        {
            values.fill(0.0);
        }
        (self.scale, self.sum_multiplier) = (1.0, 0.0);
    }

    /// The coefficients of the function itself.
    pub fn current(&self) -> Vec<f64> {
        self.coefficients.iter().map(|coefficient| coefficient * self.scale).collect()
    }

    /// The coefficients of the average of past iterates, whose weights add up to `total_weight`.
    pub fn average(&self, total_weight: f64) -> Vec<f64> {
        let sums = self.sum_offsets.iter().zip(&self.coefficients);
        sums.map(|(offset, c)| (offset + self.sum_multiplier * c) / total_weight).collect()
    }

    /// Makes `sum_offsets` the whole sum of past iterates, so that `coefficients` are free to change.
    pub fn detach_sum(&mut self) {
        for (offset, coefficient) in self.sum_offsets.iter_mut().zip(&self.coefficients) {
            *offset += self.sum_multiplier * coefficient;
        }
        self.sum_multiplier = 0.0;
    }
}

/// One sample's update under one schedule: f ← `shrink` · f + `size` · residual · direction.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub size: f64,
    pub shrink: f64,
}

/// Consecutive samples, with all that the host has decided about them.
pub(crate) struct Batch<'a> {
    pub layout: Layout,
    pub width: usize,
    /// By sample, then replicate.
    pub inputs: &'a [f64],
    /// By sample, replicate, then target.
    pub targets: &'a [f64],
    /// A factor on the step: none, one for each sample, or one for each target.
    pub weights: &'a [f64],
    /// By sample, then schedule.
    pub steps: Vec<Step>,
    /// By sample: the weight in the average of the iterate that follows it. Empty without an average.
    pub average_weights: Vec<f64>,
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.steps.len() / self.layout.schedules
    }

    pub fn input(&self, sample: usize, replicate: usize) -> &[f64] {
        &self.inputs[(sample * self.layout.replicates + replicate) * self.width..][..self.width]
    }

    /// A channel's target and weight in each sample, from `first` on.
    pub fn targets_of(&self, channel: usize, first: usize) -> impl Iterator<Item = (f64, f64)> {
        let Layout { replicates, targets, .. } = self.layout;
        let column = self.layout.replicate_of(channel) * targets + channel % targets;
        let stride = replicates * targets;
        let has_own_weight = self.weights.len() == self.targets.len();
        (first..self.len()).map(move |sample| {
            let at = sample * stride + column;
            let weight = self.weights.get(if has_own_weight { at } else { sample });
            (self.targets[at], weight.copied().unwrap_or(1.0))
        })
    }

    /// A channel's step in each sample.
    pub fn steps_of(&self, channel: usize) -> impl Iterator<Item = Step> {
        let steps = &self.steps[self.layout.schedule_of(channel)..];
        steps.iter().step_by(self.layout.schedules).copied()
    }
}
