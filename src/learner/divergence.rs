//! Notices when a schedule diverges.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    engine::{Feed, Iterate},
};

/// A prediction has diverged once it is this many times larger than every target so far.
const OVERSHOOT: f64 = 1e4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct DivergenceMonitor {
    /// The largest size of any target so far, or of the starting function.
    #[serde(rename = "reach")] // Its name in saved files.
    pub largest_target: f64,
    /// For each schedule, the sample at which it diverged.
    pub diverged: Vec<Option<u64>>,
}

impl DivergenceMonitor {
    pub fn new(schedules: usize, amplitude: f64, start: &[Iterate]) -> Self {
        let size = |f: &Iterate| amplitude * f.coefficients.iter().map(|c| c.abs()).sum::<f64>();
        let largest_target = start.iter().map(size).fold(0.0, f64::max);
        Self { largest_target, diverged: vec![None; schedules] }
    }

    /// The monitor after a feed whose first sample is `first`; an error if no schedule survives it.
    pub fn after(&self, feed: &Feed<'_>, first: u64, predictions: &[f64]) -> Result<Self> {
        let mut next = self.clone();
        let channels = feed.channels;
        let largest =
            |values: &[f64]| values.iter().fold(self.largest_target, |most, it| most.max(it.abs()));
        if predictions
            .iter()
            .fold(true, |tame, it| tame & (it.abs() <= OVERSHOOT * self.largest_target))
        {
            next.largest_target = largest(&feed.targets);
            return Ok(next);
        }
        let targets = feed.targets.chunks(channels.replicates * channels.targets);
        for (sample, (targets, predictions)) in
            (first..).zip(targets.zip(predictions.chunks(channels.count())))
        {
            next.largest_target = next.largest_target.max(largest(targets));
            for (channel, prediction) in predictions.iter().enumerate() {
                if prediction.is_nan() || prediction.abs() > OVERSHOOT * next.largest_target {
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
