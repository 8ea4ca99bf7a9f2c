//! How a support is kept small: by merging repeated points, and by a budget of landmarks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::landmarks::{InverseFactor, LastFactor};
use crate::{Error, Kernel, Result};

/// The largest budget, whose Cholesky factor and its inverse take 2 GiB.
const MAX_BUDGET: usize = 16_384;
/// Added to the diagonal of the landmarks' Gram matrix, relative to its mean. Less would inflate the
/// coefficients until `f32` could not evaluate them.
const JITTER: f64 = 1e-4;
/// Once landmarks have moved, inputs come from outside their span, where a projection's rounding
/// shows in proportion to the inverse root of the jitter.
const JITTER_ON_THE_MOVE: f64 = 2e-3;

pub(crate) fn check_budget(budget: usize) -> Result<usize> {
    if (1..=MAX_BUDGET).contains(&budget) {
        return Ok(budget);
    }
    Err(Error::setting("budget", format!("must be from 1 to {MAX_BUDGET}, not {budget}")))
}

/// How a support is kept small. Its first `compacted` points are distinct; the *recent* ones after
/// them gather for an interval, and are then compacted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CompactionState {
    /// The most compacted points, which are then the landmarks.
    pub budget: Option<usize>,
    #[serde(rename = "settled")] // Its name in saved files.
    pub compacted: usize,
    /// Whether any term has been projected, so that the function is no longer exact.
    pub has_projected: bool,
    /// Whether landmarks [make way](super::exchange) for recent points, and whether any has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_moved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub means: Option<Means>,
    #[serde(skip)]
    pub last_factor: LastFactor,
}

/// Schedules that take no steps, and hold means of the first schedule's iterates. They come last, and
/// are brought up to date at each compaction, so that predicting with them costs no kernel value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Means {
    /// For each: about how many of the latest iterates it remembers. Until then the t-th weighs t².
    pub horizons: Vec<f64>,
    /// The samples that the starting function stands for.
    pub age: u64,
}

impl CompactionState {
    pub fn jitter(&self) -> f64 {
        if self.has_moved { JITTER_ON_THE_MOVE } else { JITTER }
    }

    pub fn factor(
        &self,
        kernel: &Kernel,
        dim: usize,
        landmarks: &[f64],
    ) -> Result<Arc<InverseFactor>> {
        self.last_factor.of(kernel, dim, landmarks, self.jitter())
    }

    pub fn within(budget: Option<usize>) -> Self {
        Self { budget, ..Self::default() }
    }

    /// How many recent terms may gather before the next compaction. A learner pays for them as for
    /// any support, and pays once for the compaction.
    pub fn compaction_interval(&self) -> usize {
        self.budget.unwrap_or(self.compacted / 8).max(256)
    }
}

impl Means {
    /// Each one's share for the iterates of an interval of `len` that ends with this sample.
    pub fn shares(&self, samples: u64, len: usize) -> Vec<f64> {
        let growing = 1.0 - (1.0 - len as f64 / (self.age + samples).max(1) as f64).powi(3);
        self.horizons
            .iter()
            .map(|horizon| growing.max(1.0 - libm::exp(-(len as f64) / horizon)))
            .collect()
    }
}
