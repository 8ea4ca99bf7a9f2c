//! Rows on their way to an engine.

use std::{borrow::Cow, ops::Range};

use serde::{Deserialize, Serialize};

use crate::Loss;

/// How many recursions run side by side.
///
/// A *lane* is one schedule and one target; a *channel* is one lane of one replicate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Channels {
    pub replicates: usize,
    pub schedules: usize,
    pub targets: usize,
}

impl Channels {
    pub const ONE: Self = Self { replicates: 1, schedules: 1, targets: 1 };

    pub fn lanes(&self) -> usize {
        self.schedules * self.targets
    }

    pub fn count(&self) -> usize {
        self.replicates * self.lanes()
    }

    pub fn replicate_of(&self, channel: usize) -> usize {
        channel / self.lanes()
    }

    pub fn schedule_of(&self, channel: usize) -> usize {
        channel / self.targets % self.schedules
    }

    /// The channel's place among the target values of a row.
    pub fn target_of(&self, channel: usize) -> usize {
        self.replicate_of(channel) * self.targets + channel % self.targets
    }
}

/// One sample's update under one schedule: f ← `shrink` · f + `size` · residual · direction.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub size: f64,
    pub shrink: f64,
}

/// Consecutive checked rows, which are learned, or fail, as a whole.
#[derive(Clone)]
pub(crate) struct Feed<'a> {
    pub channels: Channels,
    pub width: usize,
    pub loss: Loss,
    /// By sample, then replicate.
    pub inputs: Cow<'a, [f64]>,
    /// By sample, replicate, then target.
    pub targets: Cow<'a, [f64]>,
    /// A factor on the step: none, one for each sample, or one for each target.
    pub weights: Cow<'a, [f64]>,
}

impl Feed<'_> {
    pub fn len(&self) -> usize {
        self.targets.len() / (self.channels.replicates * self.channels.targets)
    }

    pub fn slice(&self, samples: Range<usize>) -> Feed<'_> {
        let [inputs, targets, weights] = [&self.inputs, &self.targets, &self.weights].map(|all| {
            let each = all.len() / self.len().max(1);
            Cow::Borrowed(&all[samples.start * each..samples.end * each])
        });
        Feed { inputs, targets, weights, ..*self }
    }

    #[inline(always)]
    pub fn input(&self, sample: usize, replicate: usize) -> &[f64] {
        &self.inputs[(sample * self.channels.replicates + replicate) * self.width..][..self.width]
    }

    /// A channel's target and weight in each sample, from `first` on.
    pub fn targets_of(&self, channel: usize, first: usize) -> impl Iterator<Item = (f64, f64)> {
        let targets = &self.targets[..];
        let weights = &self.weights[..];
        let column = self.channels.target_of(channel);
        let stride = self.channels.replicates * self.channels.targets;
        let has_own_weight = weights.len() == targets.len();
        (first..self.len()).map(move |sample| {
            let at = sample * stride + column;
            let weight = weights.get(if has_own_weight { at } else { sample });
            (targets[at], weight.copied().unwrap_or(1.0))
        })
    }

    /// Adds each replicate's inputs to its own list.
    pub fn append_inputs_to(&self, lists: &mut [Vec<f64>]) {
        if let [only] = lists {
            return only.extend_from_slice(&self.inputs);
        }
        for (replicate, list) in lists.iter_mut().enumerate() {
            (0..self.len())
                .for_each(|sample| list.extend_from_slice(self.input(sample, replicate)));
        }
    }
}
