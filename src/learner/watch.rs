//! Notices when a schedule diverges.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    engine::{Feed, Iterate},
};

/// A prediction has diverged once it is this many times larger than every target so far.
const OVERSHOOT: f64 = 1e4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Watch {
    /// The largest size of any target so far, or of the starting function.
    pub reach: f64,
    /// For each schedule, the sample at which it diverged.
    pub diverged: Vec<Option<u64>>,
}

impl Watch {
    pub fn new(schedules: usize, amplitude: f64, start: &[Iterate]) -> Self {
        let size = |f: &Iterate| amplitude * f.coefficients.iter().map(|c| c.abs()).sum::<f64>();
        let reach = start.iter().map(size).fold(0.0, f64::max);
        Self { reach, diverged: vec![None; schedules] }
    }

    /// The watch after a feed whose first sample is `first`; an error if no schedule survives it.
    pub fn after(&self, feed: &Feed<'_>, first: u64, predictions: &[f64]) -> Result<Self> {
        let (mut next, channels) = (self.clone(), feed.channels);
        let largest =
            |values: &[f64]| values.iter().fold(self.reach, |most, it| most.max(it.abs()));
        if predictions.iter().fold(true, |tame, it| tame & (it.abs() <= OVERSHOOT * self.reach)) {
            next.reach = largest(&feed.targets);
            return Ok(next);
        }
        let targets = feed.targets.chunks(channels.replicates * channels.targets);
        for (sample, (targets, predictions)) in
            (first..).zip(targets.zip(predictions.chunks(channels.count())))
        {
            next.reach = next.reach.max(largest(targets));
            for (channel, prediction) in predictions.iter().enumerate() {
                if prediction.is_nan() || prediction.abs() > OVERSHOOT * next.reach {
                    next.diverged[channels.schedule_of(channel)].get_or_insert(sample);
                }
            }
        }
        match next.diverged.iter().copied().collect::<Option<Vec<u64>>>() {
            Some(samples) => {
                Err(Error::Diverged { sample: samples.into_iter().max().unwrap_or(first) })
            }
            None => Ok(next),
        }
    }
}
