//! Sample weights, such that a heavy row starves no other.
//!
//! A weight multiplies a step, and steps have a stable limit. So a row that weighs more than the
//! *unit* takes that limit, and later passes visit it more often instead.

use crate::tune::{
    rows::Rows,
    stats::{Scaler, positive_quantile},
};

/// No row has more than this share of all weight or, among few rows, that of this many rows.
const LARGEST_SHARE: f64 = 0.02;
const ROWS_WORTH: f64 = 8.0;
/// The unit is this quantile of the weights and, where there are later passes, at most this
/// multiple of their mean.
const HEAVY: f64 = 0.99;
const MOST_MEANS: f64 = 2.0;

/// The most that one of these weights may be, if any is more. One row would otherwise decide
/// every choice.
pub(super) fn cap_on(weights: &[f64]) -> Option<f64> {
    let rows = weights.iter().filter(|&&weight| weight > 0.0).count();
    let share = LARGEST_SHARE.max(ROWS_WORTH / rows as f64);
    let lower = |&cap: &f64| {
        let lower = share * weights.iter().map(|weight| weight.min(cap)).sum::<f64>();
        (lower < 0.99 * cap).then_some(lower)
    };
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    std::iter::successors(lower(&heaviest), lower).last()
}

/// The weight that takes the whole step.
pub(super) fn unit_of(rows: Rows<'_>, has_later_passes: bool) -> f64 {
    let Some(weights) = rows.weights else { return 1.0 };
    let mean = Scaler::of(weights.iter().copied().filter(|&weight| weight > 0.0)).mean;
    let heavy = positive_quantile(weights.iter().copied(), HEAVY);
    if has_later_passes { heavy.min(MOST_MEANS * mean) } else { heavy }
}

/// As many rows as `rows` has, each in proportion to its `visits`, by systematic sampling.
pub(super) fn resampled(rows: &[usize], visits: &[f64], pass: usize) -> Vec<usize> {
    let stride = rows.iter().map(|&row| visits[row]).sum::<f64>() / rows.len() as f64;
    // The golden ratio spreads the passes' offsets evenly.
    let mut due = (pass as f64 * 0.618_033_988_749_895).fract();
    let mut drawn = Vec::with_capacity(rows.len() + 1);
    for &row in rows {
        due += visits[row] / stride;
        drawn.extend(std::iter::repeat_n(row, due as usize));
        due = due.fract();
    }
    drawn.resize(rows.len(), rows[0]);
    drawn
}
