//! The inputs that a category gives: which level a row has, and what earlier rows say of that level.

use serde::{Deserialize, Serialize};

use super::levels::LevelStats;
use crate::{hash::mix, schema::one_hot};

/// The key of the level that missing labels make.
const MISSING: u64 = u64::MAX;
/// A key that no level has, as its bits are those of a NaN.
pub(super) const UNKNOWN: u64 = u64::MAX - 2;

/// Coordinates for the level's identity, then its mean and its effect for each summary of the targets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Category {
    /// The levels that have a coordinate each, and their shares of the rows.
    pub named: Vec<(u64, f64)>,
    /// Or else the coordinates that all levels are scattered over.
    pub scattered: usize,
    /// One for each summary; none if the category has no statistics.
    pub priors: Vec<Prior>,
}

/// What is expected of a level before any of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prior {
    /// The variance of the levels' means, and that of a row around its level's.
    pub of_means: f64,
    pub noise: f64,
    /// The variance of their effects, once the other columns have had their say.
    pub of_effects: f64,
}

pub(super) fn key_of(code: f64) -> u64 {
    if code.is_nan() { MISSING } else { code.to_bits() }
}

impl Category {
    pub fn width(&self) -> usize {
        self.named.len() + self.scattered + 2 * self.priors.len()
    }

    /// A level that is not known lies amid the others, and has the statistics of the whole.
    pub fn encode(&self, key: u64, level: Option<&LevelStats>, inputs: &mut Vec<f64>) {
        let first = inputs.len();
        let named = self.named.iter().position(|&(named, _)| named == key);
        one_hot(named, self.named.iter().map(|&(_, share)| share), inputs);
        if named.is_none() {
            inputs.resize(inputs.len() + self.scattered, 0.0);
            if level.is_some() {
                scatter(key, &mut inputs[first..]);
            }
        }
        let level = level.copied().unwrap_or_default();
        for (prior, (mean, effect)) in
            self.priors.iter().zip(level.means.iter().zip(&level.effects))
        {
            inputs.extend([mean.estimate(prior.of_means), effect.estimate(prior.of_effects)]);
        }
    }
}

/// Moves a point by a unit vector of the level's own. Any two are about equally far apart, as they
/// would be with a coordinate each.
fn scatter(key: u64, point: &mut [f64]) {
    let draw =
        |axis: usize| (mix(mix(0, key), axis as u64) >> 44) as f64 / f64::from(1 << 19) - 1.0;
    let length = (0..point.len()).map(|axis| draw(axis).powi(2)).sum::<f64>().sqrt().max(1e-6);
    point.iter_mut().enumerate().for_each(|(axis, it)| *it += draw(axis) / length);
}
