//! Statistics that the rest of the module shares: moments, quantiles, rounding, a quick additive
//! model and seeded random numbers.

mod additive;
mod random;

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    additive::{Additive, Factor, Shape, Variances},
    random::RandomUse,
};

/// A mean and a standard deviation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaler {
    pub mean: f64,
    /// Never 0: a constant is given a spread of 1.
    pub spread: f64,
}

impl Scaler {
    pub const IDENTITY: Self = Self { mean: 0.0, spread: 1.0 };

    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        Self::weighted(values.map(|value| (value, 1.0)))
    }

    /// From values and their weights. Missing values have no say.
    pub fn weighted(values: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let values = values.filter(|&(value, weight)| weight > 0.0 && !value.is_nan());
        let Some((first, _)) = values.clone().next() else { return Self::IDENTITY };
        let total: f64 = values.clone().map(|(_, weight)| weight).sum();
        let average = |of: &dyn Fn(f64) -> f64| -> f64 {
            values.clone().map(|(value, weight)| weight / total * of(value)).sum()
        };
        // Measuring from one of the values makes the mean of a constant exact.
        let mean = first + average(&|value| value - first);
        // A power of two changes no digit, and keeps the squares of tiny values from vanishing.
        let largest =
            values.clone().map(|(value, _)| (value - mean).abs()).fold(f64::MIN_POSITIVE, f64::max);
        let unit = libm::scalbn(1.0, libm::ilogb(largest));
        let spread = unit * average(&|value| ((value - mean) / unit).powi(2)).sqrt();
        Self { mean, spread: if spread > 0.0 { spread } else { 1.0 } }
    }

    pub fn apply(&self, value: f64) -> f64 {
        (value - self.mean) / self.spread
    }

    pub fn undo(&self, value: f64) -> f64 {
        self.mean + self.spread * value
    }
}

/// The least of the values above 0 that has this share of them at or below it; 1 if there is none.
pub(crate) fn positive_quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let positive = values.filter(|value| value.is_normal() && *value > 0.0);
    Some(quantile(positive, share)).filter(|&found| found > 0.0).unwrap_or(1.0)
}

/// The least of the values that has this share of them at or below it; 0 if there is none.
pub(crate) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    if values.is_empty() {
        return 0.0;
    }
    let rank = (share * values.len() as f64).ceil() as usize;
    *values.select_nth_unstable_by(rank.max(1) - 1, f64::total_cmp).1
}

/// The same, of values and their weights.
pub(crate) fn weighted_quantile(values: impl Iterator<Item = (f64, f64)>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut needed = share * values.iter().map(|value| value.1).sum::<f64>();
    let reaches = |value: &&(f64, f64)| {
        needed -= value.1;
        needed <= 0.0
    };
    values.iter().find(reaches).or(values.last()).map_or(0.0, |value| value.0)
}

/// The standard normal quantile, by Tukey's lambda approximation.
pub(crate) fn normal_quantile(share: f64) -> f64 {
    4.91 * (share.powf(0.14) - (1.0 - share).powf(0.14))
}

/// Rounds to three significant digits, so that a choice prints briefly and reads back exactly.
pub(crate) fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// Rounds to a multiple of 2^−`bits`. A change of units moves the last digits of the data, and a
/// long descent would amplify that; after this rounding it sees the very same numbers.
pub(crate) fn coarsen(value: f64, bits: u32) -> f64 {
    let levels = f64::from(1u32 << bits);
    (value * levels).round() / levels
}

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The sum of a row's squared errors, over the targets that it has.
#[inline]
pub(crate) fn squared_error(targets: &[f64], predictions: &[f64]) -> f64 {
    let known = targets.iter().zip(predictions).filter(|(target, _)| !target.is_nan());
    known.map(|(target, prediction)| (target - prediction).powi(2)).sum()
}

pub(crate) fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
