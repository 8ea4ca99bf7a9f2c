//! The frozen map from the user's inputs to those that an engine sees.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::metric::{Metric, Warp};
use crate::simd::vectorized;

/// A warped input is held within this, so that an absurd value cannot overflow `f32`.
const FARTHEST: f64 = 1e6;
/// About how many values make a task worth another thread.
const TASK: usize = 1 << 14;

/// A trend is held within this, whose square `f32` still holds.
const LATEST: f64 = 1e12;

/// A coordinate of its own for an input that tells the time: `slope` · (time − `origin`).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trend {
    pub input: usize,
    pub origin: f64,
    pub slope: f64,
}

/// Centres or warps each input, applies a matrix, and appends a trend. Each part may be empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transform {
    width: usize,
    pub centre: Vec<f64>,
    warps: Vec<Warp>,
    /// A row for each input. It is saved apart, as an array.
    #[serde(skip)]
    pub matrix: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trend: Option<Trend>,
}

impl Transform {
    pub fn identity(width: usize) -> Self {
        Self { width, centre: Vec::new(), warps: Vec::new(), matrix: Vec::new(), trend: None }
    }

    pub fn affine(centre: Vec<f64>, matrix: Vec<f64>) -> Self {
        Self { width: centre.len(), centre, warps: Vec::new(), matrix, trend: None }
    }

    pub fn of_metric(Metric { warps, scales, mixing }: &Metric) -> Self {
        let warps = warps.iter().zip(scales).map(|(warp, scale)| warp.map(|value| scale * value));
        Self { warps: warps.collect(), matrix: mixing.clone(), ..Self::identity(scales.len()) }
    }

    /// The number of values that a row becomes.
    pub fn features(&self) -> usize {
        let mixed =
            if self.matrix.is_empty() { self.width } else { self.matrix.len() / self.width };
        mixed + usize::from(self.trend.is_some())
    }

    /// Whether an input is ignored because it never varied.
    pub fn ignores(&self, input: usize) -> bool {
        self.warps.get(input).is_some_and(|warp| warp.segments() == 0)
    }

    /// Multiplies the distances along one input.
    pub fn stretch(&mut self, input: usize, factor: f64) {
        if let Some(warp) = self.warps.get_mut(input) {
            *warp = warp.map(|value| factor * value);
        }
    }

    /// Transforms rows. A row's result never depends on the rows around it, down to the last bit.
    pub fn apply(&self, inputs: &[f64]) -> Vec<f64> {
        let mut features = Vec::new();
        self.apply_onto(inputs, &mut features);
        features
    }

    /// Adds the transformed rows to those in `features`.
    pub fn apply_onto(&self, inputs: &[f64], features: &mut Vec<f64>) {
        if *self == Self::identity(self.width) {
            return features.extend_from_slice(inputs);
        }
        let first = features.len();
        features.resize(first + inputs.len() / self.width * self.features(), 0.0);
        let rows =
            inputs.par_chunks(self.width).zip(features[first..].par_chunks_mut(self.features()));
        rows.with_min_len(TASK / self.width + 1).for_each(|(row, features)| {
            vectorized(
                #[inline(always)]
                || self.apply_to_row(row, features),
            );
        });
    }

    /// Whether the parts agree with rows of this width, as those of a deserialised one may not.
    pub fn fits(&self, width: usize) -> bool {
        self.width == width
            && [self.centre.len(), self.warps.len()].iter().all(|len| [0, width].contains(len))
            && self.warps.iter().all(Warp::is_sound)
            && self.matrix.len().is_multiple_of(width)
            && self.trend.is_none_or(|trend| trend.input < width)
    }

    #[inline(always)]
    fn apply_to_row(&self, row: &[f64], features: &mut [f64]) {
        let (features, last) =
            features.split_at_mut(features.len() - usize::from(self.trend.is_some()));
        if let (Some(Trend { input, origin, slope }), [last]) = (self.trend, last) {
            *last = (slope * (row[input] - origin)).clamp(-LATEST, LATEST);
        }
        let values = row.iter().enumerate().map(|(input, &x)| match self.warps.get(input) {
            Some(warp) => warp.apply(x).clamp(-FARTHEST, FARTHEST),
            None => x - self.centre.get(input).unwrap_or(&0.0),
        });
        if self.matrix.is_empty() {
            return features.iter_mut().zip(values).for_each(|(feature, value)| *feature = value);
        }
        for (value, entries) in values.zip(self.matrix.chunks_exact(features.len())) {
            for (feature, entry) in features.iter_mut().zip(entries) {
                *feature += value * entry;
            }
        }
    }
}
