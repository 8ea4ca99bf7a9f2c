//! The inputs that a number or a date gives.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::tune::stats::{Scaler, coarsen};

const DAY: f64 = 86_400.0;
/// The cycles of a date, in seconds. The year is the Gregorian calendar's mean.
const PERIODS: [f64; 3] = [DAY, 7.0 * DAY, 365.2425 * DAY];
/// A cycle counts only if its sine and cosine have this much variance, of at most 1. Yearly dates
/// have a little, from leap days.
const LEAST_VARIANCE: f64 = 0.02;

/// The value; then the sine and cosine of each cycle; then 1 if it is missing, and otherwise 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Scalar {
    /// What stands in for a missing value.
    fill: f64,
    periods: Vec<f64>,
    marks_gaps: bool,
}

impl Scalar {
    /// The value alone.
    pub fn plain(fill: f64) -> Self {
        Self { fill, periods: Vec::new(), marks_gaps: false }
    }

    pub fn new(values: impl Iterator<Item = f64> + Clone, is_time: bool) -> Self {
        let known = values.clone().filter(|value| !value.is_nan());
        let all = values.count();
        let count = known.clone().count();
        let varies = |&period: &f64| {
            let points = known.clone().map(|time| on_circle(time, period));
            let [sines, cosines] =
                points.fold([0.0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]]);
            1.0 - (sines.hypot(cosines) / count as f64).powi(2) > LEAST_VARIANCE
        };
        Self {
            periods: PERIODS.into_iter().filter(|period| is_time && varies(period)).collect(),
            fill: Scaler::of(known).mean,
            marks_gaps: 0 < count && count < all,
        }
    }

    /// Drops the cycles that these values have not gone round. Later rows would leave the known arc.
    pub fn within(mut self, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), it| (it.min(low), it.max(high)));
        self.periods.retain(|&period| period <= high - low);
        self
    }

    pub fn width(&self) -> usize {
        1 + 2 * self.periods.len() + usize::from(self.marks_gaps)
    }

    pub fn encode(&self, value: f64, inputs: &mut Vec<f64>) {
        let is_missing = value.is_nan();
        inputs.push(if is_missing { self.fill } else { value });
        for &period in &self.periods {
            inputs.extend(if is_missing { [0.0; 2] } else { on_circle(value, period) });
        }
        inputs.extend(self.marks_gaps.then_some(f64::from(is_missing)));
    }

    /// Encodes anew, so many seconds earlier, the date whose inputs come first in `inputs`.
    pub fn move_back(&self, seconds: f64, inputs: &mut [f64]) {
        if inputs[0] != self.fill {
            let mut moved = Vec::new();
            self.encode(inputs[0] - seconds, &mut moved);
            inputs[..moved.len()].copy_from_slice(&moved);
        }
    }
}

/// Rounded, so that a sine which should be 0 is not standardised into noise.
fn on_circle(time: f64, period: f64) -> [f64; 2] {
    let (sine, cosine) = libm::sincos(TAU * time.rem_euclid(period) / period);
    [coarsen(sine, 24) + 0.0, coarsen(cosine, 24) + 0.0]
}
