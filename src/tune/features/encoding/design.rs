//! Chooses the inputs that each column gives.

use std::collections::HashMap;

use faer::{Mat, Side};

use super::{
    ColumnEncoder, FeatureEncoding, TargetSummary,
    category::{Category, Prior, key_of},
    levels::{LevelTable, SUMMARIES},
    scalar::Scalar,
};
use crate::{
    schema::{Column, ColumnKind},
    tune::{
        layout::Layout,
        rows::Rows,
        stats::{Additive, Factor, Scaler, Variances, coarsen},
    },
};

/// The most rows, and about the most values, that the additive model is fitted to.
const MAX_ROWS: usize = 1 << 17;
const MAX_VALUES: usize = 1 << 21;
/// Up to this many levels have a coordinate each; more are scattered over this many.
const MOST_NAMED: usize = 10;
const SCATTERED: usize = 10;
/// With fewer rows a level than this, the statistics say all that can be known of it.
const SPARSE: usize = 4;
/// Levels differ in their targets if they do so by this many standard errors.
const EVIDENT: f64 = 3.0;
/// With this many rows a level, each may have a function of its own even if their means are alike.
const CROWDED: usize = 50;
/// A stream's levels may come to differ, so their variance is at least this share of the noise.
const LEAST_VARIANCE: f64 = 0.02;
/// A summary is held within this many times the range of its values, beyond either end of it.
const REACH: f64 = 1.0;

impl FeatureEncoding {
    /// An input for each number, date and listed level, which owes nothing to the rows.
    pub fn plain(layout: &Layout) -> Self {
        let part = |column: &Column| match column.kind() {
            ColumnKind::Category => {
                let keys = column.codes().map(key_of);
                let named = keys.zip(column.imputed.iter().copied()).collect();
                ColumnEncoder::Category(Category { named, ..Category::default() })
            }
            _ => ColumnEncoder::Scalar(Scalar::plain(column.imputed[0])),
        };
        Self::of(match layout.schema().filter(|schema| schema.is_coded()) {
            Some(schema) => schema.columns().iter().map(part).collect(),
            None => vec![ColumnEncoder::Scalar(Scalar::plain(0.0)); layout.width()],
        })
    }

    /// The encoding that suits `data`, of whose targets only those of `rows` have a say. It knows no
    /// level yet. If the data `go_on`, no category is judged by what it has shown so far.
    pub fn design(layout: &Layout, data: Rows<'_>, rows: &[usize], go_on: bool) -> Self {
        let values = |column| (0..data.len()).map(move |row| data.input(row)[column]);
        let points = layout.curve_points();
        let part = |(column, kind)| match kind {
            // A stream's reader may know its kind already, from rows that are yet to be learned.
            _ if values(column).all(f64::is_nan) => ColumnEncoder::Scalar(Scalar::plain(0.0)),
            ColumnKind::Category => {
                ColumnEncoder::Category(identity(&census(data, column), data.len()))
            }
            _ if column < points => ColumnEncoder::Scalar(Scalar::plain(0.0)),
            ColumnKind::Time if go_on => {
                ColumnEncoder::Scalar(Scalar::new(values(column), true).within(values(column)))
            }
            kind => ColumnEncoder::Scalar(Scalar::new(values(column), kind == ColumnKind::Time)),
        };
        let mut encoding = Self::of(layout.kinds().into_iter().enumerate().map(part).collect());
        let needs_statistics =
            |(column, it): (usize, &Category)| (go_on || it.named.is_empty()).then_some(column);
        let columns: Vec<usize> = encoding.categories().filter_map(needs_statistics).collect();
        if !columns.is_empty() && !rows.is_empty() {
            let most = (MAX_VALUES / encoding.width()).clamp(1000, MAX_ROWS);
            let rows = data.gather(&rows[..most.min(rows.len())]);
            encoding.add_statistics(rows.rows(), &columns, data, go_on);
        }
        encoding
    }

    fn of(parts: Vec<ColumnEncoder>) -> Self {
        Self { parts, summaries: Vec::new(), weight_unit: 1.0, levels: LevelTable::default() }
    }

    /// Gives the categories in `columns` their priors, and drops those that tell nothing.
    fn add_statistics(&mut self, rows: Rows<'_>, columns: &[usize], all: Rows<'_>, go_on: bool) {
        self.weight_unit = Scaler::of((0..rows.len()).map(|row| rows.weight(row))).mean;
        let weights: Vec<f64> =
            (0..rows.len()).map(|row| rows.weight(row) / self.weight_unit).collect();
        let inputs = self.apply(rows.inputs);
        let width = self.width();
        let column_of = |values: &[f64], width: usize, index: usize| -> Vec<f64> {
            values.iter().skip(index).step_by(width).copied().collect()
        };
        let mut factors: Vec<Factor> = (self.baseline_inputs(columns).into_iter())
            .map(|input| Factor::number(&column_of(&inputs, width, input)))
            .collect();
        let numbers = factors.len();
        factors.extend(
            columns.iter().map(|&it| Factor::category(&column_of(rows.inputs, rows.width, it))),
        );

        let mut summaries = summarise(rows);
        let mut shapes = Vec::new();
        let mut diagnostics = vec![Vec::new(); columns.len()];
        for summary in &mut summaries {
            let weighted = |row: usize| match summary.of(rows.target(row)) {
                Some(value) => (value, weights[row]),
                None => (0.0, 0.0),
            };
            let (values, weights): (Vec<f64>, Vec<f64>) = (0..rows.len()).map(weighted).unzip();
            let model = Additive::fit(&factors, &values, &weights);
            for (index, found) in (numbers..).zip(&mut diagnostics) {
                found.push([factors[index].analyse(&values, &weights).0, model.variances[index]]);
            }
            summary.noise = model.variances[numbers..].iter().fold(1e-6, |a, it| it.within.max(a));
            shapes.push(model.shapes);
        }

        let is_evident = |found: &[[Variances; 2]]| {
            go_on || found.as_flattened().iter().any(|it| it.evidence > EVIDENT)
        };
        let mut idle = Vec::new();
        for (&column, found) in columns.iter().zip(&diagnostics) {
            let ColumnEncoder::Category(category) = &mut self.parts[column] else { continue };
            let rows_a_level = all.len() / census(all, column).len();
            if is_evident(found) {
                category.priors = found.iter().map(|&found| prior(found)).collect();
                if category.named.is_empty() && rows_a_level < SPARSE {
                    category.scattered = 0;
                }
            } else if rows_a_level < CROWDED {
                idle.push(column);
            }
        }
        // Something must be left to predict from.
        for &column in idle.iter().skip(usize::from(idle.len() == self.parts.len())) {
            self.parts[column] = ColumnEncoder::Category(Category::default());
        }
        for (summary, shapes) in summaries.iter_mut().zip(shapes) {
            summary.baseline = self
                .baseline_inputs(columns)
                .into_iter()
                .zip(shapes.into_iter().flatten())
                .collect();
        }
        if self.categories().any(|(_, category)| !category.priors.is_empty()) {
            self.summaries = summaries;
        }
    }

    /// The inputs that do not come from these columns.
    fn baseline_inputs(&self, columns: &[usize]) -> Vec<usize> {
        let spans = self.spans().enumerate().filter(|(column, _)| !columns.contains(column));
        spans.flat_map(|(_, span)| span).collect()
    }
}

/// A column's keys and the rows of each, the commonest first, and otherwise as they first came.
pub(super) fn census(data: Rows<'_>, column: usize) -> Vec<(u64, usize)> {
    let mut counts = Vec::new();
    let mut places = HashMap::new();
    for key in (0..data.len()).map(|row| key_of(data.input(row)[column])) {
        let place = *places.entry(key).or_insert(counts.len());
        if place == counts.len() {
            counts.push((key, 0));
        }
        counts[place].1 += 1;
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
}

fn identity(census: &[(u64, usize)], rows: usize) -> Category {
    if census.len() > MOST_NAMED {
        return Category { scattered: SCATTERED, ..Category::default() };
    }
    let named = census.iter().map(|&(key, count)| (key, count as f64 / rows as f64));
    Category { named: named.collect(), ..Category::default() }
}

fn prior([alone, jointly]: [Variances; 2]) -> Prior {
    let variance = |it: Variances| it.between.max(LEAST_VARIANCE * it.within);
    Prior {
        of_means: variance(alone),
        noise: alone.within.max(1e-6),
        of_effects: variance(jointly),
    }
}

/// The standardised targets or, if there are many, their leading principal components.
fn summarise(rows: Rows<'_>) -> Vec<TargetSummary> {
    let column = |k: usize| (0..rows.len()).map(move |row| (rows.target(row)[k], rows.weight(row)));
    let scalers: Vec<Scaler> = (0..rows.outputs).map(|k| Scaler::weighted(column(k))).collect();
    let terms = principal_terms(rows, &scalers).unwrap_or_else(|| {
        scalers.iter().copied().enumerate().take(SUMMARIES).map(|term| vec![term]).collect()
    });
    let summary = |terms| {
        let open =
            TargetSummary { terms, bounds: [f64::MIN, f64::MAX], baseline: Vec::new(), noise: 1.0 };
        let values = (0..rows.len()).filter_map(|row| open.of(rows.target(row)));
        let (low, high) = values.fold((-1.0, 1.0), |(low, high), it| (it.min(low), it.max(high)));
        TargetSummary { bounds: [low - REACH * (high - low), high + REACH * (high - low)], ..open }
    };
    terms.into_iter().map(summary).collect()
}

fn principal_terms(rows: Rows<'_>, scalers: &[Scaler]) -> Option<Vec<Vec<(usize, Scaler)>>> {
    // Further targets would make the decomposition slow, and add little to it.
    let count = Some(rows.outputs.min(512)).filter(|&count| count > SUMMARIES)?;
    let targets = Mat::from_fn(rows.len(), count, |i, k| {
        Some(scalers[k].apply(rows.target(i)[k])).filter(|it| !it.is_nan()).unwrap_or(0.0)
    });
    let eigen = (targets.transpose() * &targets).self_adjoint_eigen(Side::Lower).ok()?;
    let component = |index: usize| {
        let deviation = (eigen.S()[index] / rows.len() as f64).max(1e-6).sqrt();
        let term = |k: usize| {
            let loading = Some(coarsen(eigen.U()[(k, index)], 14)).filter(|&it| it != 0.0)?;
            Some((k, Scaler { spread: scalers[k].spread * deviation / loading, ..scalers[k] }))
        };
        (0..count).filter_map(term).collect()
    };
    Some((count - SUMMARIES..count).rev().map(component).collect())
}
