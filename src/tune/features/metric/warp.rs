//! Increasing, piecewise-linear maps of one input.

use serde::{Deserialize, Serialize};

use crate::tune::stats::{Scaler, coarsen, normal_quantile};

/// Knots stand at this many even quantiles, and at [`TAILS`] from either end.
const QUANTILES: usize = 32;
const TAILS: [f64; 2] = [0.003, 0.01];
/// An input with more kurtosis than this is drawn towards its ranks; a normal one has 3.
const HEAVY_TAILED: f64 = 4.0;
/// The first distance between the two values of an indicator, however rare either is.
const INDICATOR_GAP: f64 = 1.5;

/// The line through `(knots[i], values[i])`, which goes on at its mean slope beyond both ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warp {
    knots: Vec<f64>,
    values: Vec<f64>,
}

impl Warp {
    /// The affine map that gives a column mean 0 and variance 1.
    pub fn standardising(column: &[f64]) -> Self {
        let ends = [f64::min, f64::max].map(|pick| column.iter().copied().reduce(pick));
        let mut knots: Vec<f64> = ends.into_iter().flatten().collect();
        knots.dedup();
        let scaler = Scaler::of(column.iter().copied());
        Self { values: knots.iter().map(|&knot| scaler.apply(knot)).collect(), knots }
    }

    /// A first guess of about unit variance, with knots at the column's quantiles: a straight line,
    /// bent towards the ranks as far as it takes to tame heavy tails.
    pub fn taming(column: &[f64]) -> Self {
        let mut sorted = column.to_vec();
        sorted.sort_by(f64::total_cmp);
        let knots = quantile_knots(&sorted);
        let line = Self { values: knots.clone(), knots };
        if line.segments() <= 1 {
            return line.with_rises(&[INDICATOR_GAP]);
        }
        let scores: Vec<f64> = line.knots.iter().map(|&knot| normal_score(&sorted, knot)).collect();
        let bent = |share: f64| {
            let blend = |(rise, score): (f64, &[f64])| {
                rise.powf(1.0 - share) * (score[1] - score[0]).powf(share)
            };
            line.with_rises(&line.rises().zip(scores.windows(2)).map(blend).collect::<Vec<_>>())
        };
        let mut gentlest_first = [0.0, 0.25, 0.5, 0.75].into_iter().map(bent);
        let tame = gentlest_first.find(|warp| warp.kurtosis(&sorted) < HEAVY_TAILED);
        let warp = tame.unwrap_or_else(|| bent(1.0));
        // A column that is nearly always one value would have its few others flung far away.
        let unit = warp.scaler(&sorted).spread.max(warp.rises().sum::<f64>() / 10.0);
        warp.with_rises(&warp.rises().map(|rise| rise / unit).collect::<Vec<_>>())
    }

    /// The same knots, with values that start at 0 and rise by these amounts.
    pub fn with_rises(&self, rises: &[f64]) -> Self {
        let mut values = vec![0.0; self.knots.len()];
        for segment in 0..self.segments() {
            values[segment + 1] = values[segment] + rises[segment];
        }
        Self { knots: self.knots.clone(), values }
    }

    /// The same knots, with each value mapped.
    pub fn map(&self, map: impl Fn(f64) -> f64) -> Self {
        Self { knots: self.knots.clone(), values: self.values.iter().copied().map(map).collect() }
    }

    /// 0 for a constant column.
    pub fn segments(&self) -> usize {
        self.knots.len() - 1
    }

    pub fn rises(&self) -> impl Iterator<Item = f64> {
        self.values.windows(2).map(|pair| pair[1] - pair[0])
    }

    pub fn apply(&self, x: f64) -> f64 {
        let Self { knots, values } = self;
        let last = self.segments();
        let (from, to) = match knots.partition_point(|&knot| knot <= x) {
            _ if last == 0 => return 0.0,
            above if (1..=last).contains(&above) => (above - 1, above),
            _ => (0, last),
        };
        values[from] + (x - knots[from]) / (knots[to] - knots[from]) * (values[to] - values[from])
    }

    /// For each value of the column that the knots came from: its segment, plus how far along it is.
    pub fn places(&self, column: &[f64]) -> Vec<f32> {
        let numbering = self.with_rises(&vec![1.0; self.segments()]);
        column.iter().map(|&x| coarsen(numbering.apply(x), 14) as f32).collect()
    }

    /// The mean and spread of a column after this map.
    pub fn scaler(&self, column: &[f64]) -> Scaler {
        let warped: Vec<f64> = column.iter().map(|&x| self.apply(x)).collect();
        Scaler::of(warped.iter().copied())
    }

    /// Whether the parts agree, as those of a deserialised warp may not.
    pub fn is_sound(&self) -> bool {
        let Self { knots, values } = self;
        !knots.is_empty() && knots.len() == values.len() && knots.is_sorted_by(|a, b| a < b)
    }

    fn kurtosis(&self, column: &[f64]) -> f64 {
        let scaler = self.scaler(column);
        let fourth_powers = column.iter().map(|&x| scaler.apply(self.apply(x)).powi(4));
        fourth_powers.sum::<f64>() / column.len() as f64
    }
}

/// Every distinct value if there are few, or else the quantiles.
fn quantile_knots(sorted: &[f64]) -> Vec<f64> {
    let mut knots = sorted.to_vec();
    knots.dedup();
    if knots.len() > QUANTILES {
        let even = (0..=QUANTILES).map(|part| part as f64 / QUANTILES as f64);
        let shares = even.chain(TAILS).chain(TAILS.map(|tail| 1.0 - tail));
        knots = shares.map(|share| sorted[(share * (sorted.len() - 1) as f64) as usize]).collect();
        knots.sort_by(f64::total_cmp);
        knots.dedup();
    }
    knots
}

/// The normal quantile of a value's middle rank.
fn normal_score(sorted: &[f64], value: f64) -> f64 {
    let ranks = sorted.partition_point(|&x| x < value) + sorted.partition_point(|&x| x <= value);
    normal_quantile(ranks as f64 / (2 * sorted.len()) as f64)
}
