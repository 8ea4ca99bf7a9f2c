//! Finds targets that are errors, such as a slipped decimal point, before they can swamp a fit.
//!
//! Being large is not enough. A row must lie far from its nearest neighbours, by the prediction of
//! an additive model of the ranks, so a heavy tail that the inputs explain is safe. And the far
//! rows must stand apart from the rest, so a heavy tail of noise, which thins out steadily, is safe
//! too.

use crate::{
    hash::mix,
    schema::ColumnKind,
    tune::{
        layout::Layout,
        rows::Rows,
        stats::{Additive, Factor, quantile},
    },
};

const MIN_ROWS: usize = 30;
const FOLDS: usize = 4;
/// Outliers that are each other's neighbours show only once some of them are gone.
const ROUNDS: usize = 3;
/// The rows that one is compared with.
const NEIGHBOURS: usize = 64;
/// Distances are in units of this quantile of the neighbours' distances from their median.
const USUAL: f64 = 0.9;
/// That unit is at least this share of the one of all rows.
const LEAST_UNIT: f64 = 0.25;
/// Rows beyond this many units are outliers, if a third of them lie [`APART`] times as far. Of even
/// Cauchy noise only a quarter would.
const FAR: f64 = 5.0;
const APART: f64 = 4.0;
/// The most values that the additive model takes; further columns are left out of it.
const MAX_VALUES: usize = 1 << 23;

/// An outlying target, and what may stand in for it.
pub(crate) struct Outlier {
    /// Its place among all targets.
    pub index: usize,
    /// The median of its neighbours, and the nearest value that is no outlier.
    pub typical: f64,
    pub nearest: f64,
    /// Whether a clear gap parts it from the rest, so that no milder errors are likely.
    pub is_beyond_a_gap: bool,
}

/// The outlying targets, in order.
pub(crate) fn find_outliers(layout: &Layout, data: Rows<'_>) -> Vec<Outlier> {
    let rows: Vec<usize> = (0..data.len()).filter(|&row| data.weight(row) > 0.0).collect();
    let mut factors = None;
    let mut found = Vec::new();
    for target in (0..data.outputs).filter(|_| rows.len() >= MIN_ROWS) {
        let mut values: Vec<f64> = rows.iter().map(|&row| data.target(row)[target]).collect();
        for _ in 0..ROUNDS {
            let (centre, unit) = centre_and_unit(&values);
            let before = found.len();
            if unit == 0.0 || values.iter().all(|value| (value - centre).abs() < FAR * unit) {
                break;
            }
            let factors = factors.get_or_insert_with(|| of_columns(layout, data, &rows));
            let order = by_prediction(factors, &values);
            let ordered: Vec<f64> = order.iter().map(|&place| values[place]).collect();
            for outlier in among_neighbours(&ordered, centre, unit) {
                let place = order[outlier.index];
                values[place] = outlier.typical;
                found.push(Outlier { index: rows[place] * data.outputs + target, ..outlier });
            }
            if found.len() == before {
                break;
            }
        }
    }
    found.sort_by_key(|outlier| outlier.index);
    found.dedup_by_key(|outlier| outlier.index);
    found
}

fn centre_and_unit(values: &[f64]) -> (f64, f64) {
    let centre = quantile(values.iter().copied(), 0.5);
    (centre, quantile(values.iter().map(|value| (value - centre).abs()), USUAL))
}

fn of_columns(layout: &Layout, data: Rows<'_>, rows: &[usize]) -> Vec<Factor> {
    let factor = |(column, kind): (usize, ColumnKind)| {
        let values: Vec<f64> = rows.iter().map(|&row| data.input(row)[column]).collect();
        if kind == ColumnKind::Category {
            Factor::category(&values)
        } else {
            Factor::number(&values)
        }
    };
    let stride = (rows.len() * data.width).div_ceil(MAX_VALUES);
    layout.kinds().into_iter().enumerate().step_by(stride).map(factor).collect()
}

/// The places of `values`, in the order of their ranks as other rows predict them. In a small level, a
/// outlier would otherwise vouch for itself.
fn by_prediction(factors: &[Factor], values: &[f64]) -> Vec<usize> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    // The logit of the rank leaves the tails room to differ.
    let score = |value: &f64| {
        let rank =
            sorted.partition_point(|it| it < value) + sorted.partition_point(|it| it <= value);
        (rank as f64 / (2 * values.len() - rank) as f64).ln()
    };
    let scores: Vec<f64> = values.iter().map(score).collect();
    let without = |fold: usize| {
        let weights: Vec<f64> =
            (0..values.len()).map(|it| f64::from(fold_of(it) != fold)).collect();
        Additive::fit(factors, &scores, &weights).residuals
    };
    let residuals: Vec<Vec<f64>> = (0..FOLDS).map(without).collect();
    let predicted = |place: usize| scores[place] - residuals[fold_of(place)][place];
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| predicted(a).total_cmp(&predicted(b)));
    order
}

/// By a hash, since a file may repeat itself with any period.
fn fold_of(place: usize) -> usize {
    (mix(0, place as u64) >> 32) as usize % FOLDS
}

/// The outliers among values that are listed in the order of their predictions.
fn among_neighbours(values: &[f64], centre: f64, unit: f64) -> Vec<Outlier> {
    let len = values.len();
    let neighbours = NEIGHBOURS.min(values.len());
    let judge = |index: usize| {
        let first = index.saturating_sub(neighbours / 2).min(len - neighbours);
        let (typical, own_unit) = centre_and_unit(&values[first..][..neighbours]);
        // The rows that are predicted to be the most extreme have no neighbours beyond them.
        let outermost = if values[index] > centre { len - neighbours } else { 0 };
        let own_unit =
            own_unit.max(LEAST_UNIT * unit) * if first == outermost { APART } else { 1.0 };
        (index, typical, own_unit, (values[index] - typical).abs() / own_unit)
    };
    let candidates = (0..len).filter(|&index| (values[index] - centre).abs() > unit);
    let judged: Vec<_> = candidates.map(judge).filter(|it| it.3 > FAR).collect();
    let beyond = |limit: f64| judged.iter().filter(move |it| it.3 > limit);
    let counts = |limit: f64| (beyond(limit).count(), beyond(APART * limit).count());
    let limits = std::iter::successors(Some(FAR), |limit| Some(limit * APART));
    let limits = limits.map(|limit| (limit, counts(limit))).take_while(|(_, (_, far))| *far > 0);
    // Where a clear gap parts the far rows, those before it are merely the tail of the rest.
    let gap = limits.clone().find(|(_, (all, far))| all == far);
    let apart = limits.clone().find(|(_, (all, far))| 3 * far >= *all);
    let leaves_most = |gap: &(f64, (usize, usize))| apart.is_some_and(|it| 3 * gap.1.0 >= it.1.0);
    let gap = gap.filter(leaves_most);
    let limit = gap.or(apart).map(|(limit, _)| limit);
    let outlier = |limit: f64| {
        beyond(limit).map(move |&(index, typical, unit, _)| Outlier {
            index,
            typical,
            nearest: typical + (limit * unit).copysign(values[index] - typical),
            is_beyond_a_gap: gap.is_some(),
        })
    };
    limit.into_iter().flat_map(outlier).collect()
}
