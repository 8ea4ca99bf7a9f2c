//! How far off a prediction may be because its input is unlike any that the model has learned.
//!
//! That is a variance, which intervals add to the usual error. It has two sources. A missing value
//! or a new level costs what [hiding](hidden_errors) its column did on other rows. And an input may
//! lie outside the data, for which a few [`References`] stand.

use std::{collections::HashSet, sync::OnceLock};

use faer::{
    Mat, MatRef, Side,
    linalg::solvers::{DenseSolveCore, Llt, Solve},
};
use serde::{Deserialize, Serialize};

use super::{regressor::Regressor, spec::ModelSpec};
use crate::{
    Result,
    tune::{
        rows::{RowBuffer, Rows},
        stats::{Scaler, squared_distance},
    },
};

/// The fewest and the most references, and about the most values in all of them.
const MIN_REFERENCES: usize = 8;
const MAX_REFERENCES: usize = 128;
const MAX_VALUES: usize = 1 << 16;
/// Once there are enough, one row of a stream in so many replaces the oldest.
const STRIDE: u64 = 64;
/// The ridge on the curves' Gram matrix, as a share of its mean diagonal.
const RIDGE: f64 = 1e-6;
/// A curve with this many times the largest leverage of a reference tells nothing of its target.
const USELESS_LEVERAGE: f64 = 5.0;
/// Gaps in this share of the rows are usual, and the calibration has their errors already.
const USUAL_GAPS: f64 = 0.1;

/// Some rows that a model has learned: points as its kernel sees them, or curves as they are.
#[derive(Clone, Default)]
pub(crate) struct References {
    pub values: Vec<f64>,
    geometry: OnceLock<Option<Geometry>>,
}

/// How far the references lie from each other.
#[derive(Clone)]
enum Geometry {
    /// The largest distance of one from its nearest, and their root mean square from their mean.
    Points { gap: f64, radius: f64 },
    /// The others less the first, the factors of their Gram matrix, and the most that the rest
    /// leave unexplained of one.
    Curves { basis: Mat<f64>, gram: Llt<f64>, residual: f64 },
}

/// What it costs not to know one column.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct HiddenError {
    /// The rise in each target's mean squared error, in the user's units.
    pub rises: Vec<f64>,
    has_usual_gaps: bool,
}

impl References {
    pub fn new(values: Vec<f64>) -> Self {
        Self { values, geometry: OnceLock::new() }
    }

    /// The first of these rows, of which a spec's `features` are given too.
    pub fn of(
        spec: &ModelSpec,
        rows: Rows<'_>,
        features: Rows<'_>,
        order: impl Iterator<Item = usize>,
    ) -> Self {
        let order = order.take(capacity(spec.reference_width()));
        let values = order.flat_map(|row| spec.reference(rows.input(row), features.input(row)));
        Self::new(values.copied().collect())
    }

    /// As many as one set holds, evenly from several.
    pub fn pooled<'a>(all: impl Iterator<Item = &'a Self>, width: usize) -> Self {
        let rows: Vec<&[f64]> = all.flat_map(|it| it.values.chunks(width)).collect();
        let stride = rows.len().div_ceil(capacity(width)).max(1);
        Self::new(rows.into_iter().step_by(stride).flatten().copied().collect())
    }

    /// Takes the row that is learned as this sample.
    #[inline]
    pub fn observe(&mut self, row: &[f64], sample: u64) {
        if sample.is_multiple_of(STRIDE) || self.values.len() < capacity(row.len()) * row.len() {
            self.values.extend_from_slice(row);
            self.values.drain(..self.values.len().saturating_sub(capacity(row.len()) * row.len()));
            self.geometry.take();
        }
    }

    /// How far outside them a row lies: 0 within, and 1 where nothing is known of its target.
    fn novelty(&self, row: &[f64], is_curve: bool) -> f64 {
        let rows = self.values.chunks(row.len());
        let measure = if is_curve { Geometry::of_curves } else { Geometry::of_points };
        let geometry =
            || (rows.len() >= MIN_REFERENCES).then(|| measure(&self.values, row.len()))?;
        match self.geometry.get_or_init(geometry) {
            None => 0.0,
            Some(Geometry::Points { gap, radius }) => {
                let nearest = rows.map(|it| squared_distance(it, row)).fold(f64::MAX, f64::min);
                (nearest.sqrt() - gap).max(0.0) / radius
            }
            Some(Geometry::Curves { basis, gram, residual }) => {
                let curve = Mat::from_fn(row.len(), 1, |i, _| row[i] - self.values[i]);
                let products = basis * &curve;
                let explained = (products.transpose() * gram.solve(&products))[(0, 0)];
                let leverage = (curve.squared_norm_l2() - explained) / residual;
                ((leverage - 1.0) / (USELESS_LEVERAGE - 1.0)).clamp(0.0, 1.0).sqrt()
            }
        }
    }
}

fn capacity(width: usize) -> usize {
    (MAX_VALUES / width).clamp(4 * MIN_REFERENCES, MAX_REFERENCES)
}

impl Geometry {
    fn of_points(values: &[f64], width: usize) -> Option<Self> {
        let rows: Vec<&[f64]> = values.chunks(width).collect();
        let mut nearest = vec![f64::MAX; rows.len()];
        let mut total = 0.0;
        for i in 0..rows.len() {
            for j in 0..i {
                let square = squared_distance(rows[i], rows[j]);
                nearest[i] = nearest[i].min(square);
                nearest[j] = nearest[j].min(square);
                total += square;
            }
        }
        let gap = nearest.into_iter().fold(0.0, f64::max).sqrt();
        let radius = total.sqrt() / rows.len() as f64;
        radius.is_normal().then_some(Self::Points { gap, radius })
    }

    fn of_curves(values: &[f64], width: usize) -> Option<Self> {
        let (first, others) = values.split_at(width);
        let others = MatRef::from_row_major_slice(others, others.len() / width, width);
        let basis = Mat::from_fn(others.nrows(), width, |t, i| others[(t, i)] - first[i]);
        let mut gram = &basis * basis.transpose();
        let ridge = RIDGE * basis.squared_norm_l2() / basis.nrows() as f64;
        gram.diagonal_mut().column_vector_mut().iter_mut().for_each(|it| *it += ridge);
        let gram = gram.llt(Side::Lower).ok()?;
        let inverse = gram.inverse();
        let left_out = inverse.diagonal().column_vector().iter().map(|it| it.recip());
        Some(Self::Curves { residual: left_out.fold(0.0, f64::max), basis, gram })
    }
}

impl ModelSpec {
    /// A time that moves on for ever would make every row novel, so it is left out.
    pub fn reference_width(&self) -> usize {
        match self.layout.curve_points() {
            0 => self.transform.features() - usize::from(self.transform.trend.is_some()),
            points => points,
        }
    }

    /// What is kept of a row that has these inputs and features.
    #[inline]
    pub fn reference<'a>(&self, inputs: &'a [f64], features: &'a [f64]) -> &'a [f64] {
        &(if self.layout.grid().is_some() { inputs } else { features })[..self.reference_width()]
    }
}

/// Levels that rows have just taught, and that the encoding does not have yet.
pub(crate) type NewLevels = HashSet<(usize, u64)>;

impl Regressor {
    /// The variance that a row adds to the error of each of its `predictions`.
    pub(crate) fn novel_variances(
        &self,
        row: &[f64],
        features: &[f64],
        predictions: &[f64],
        new_levels: &NewLevels,
    ) -> Vec<f64> {
        let spec = &self.spec;
        let mut variances = vec![0.0; predictions.len()];
        if spec.chosen.raw {
            return variances;
        }
        for (column, key) in spec.encoding.iter().flat_map(|it| it.unknowns(row)) {
            let Some(hidden) = self.history.diagnostics.hidden.get(column) else { continue };
            if key.map_or(!hidden.has_usual_gaps, |key| !new_levels.contains(&(column, key))) {
                let pairs = variances.iter_mut().zip(&hidden.rises);
                pairs.for_each(|(variance, rise)| *variance += rise.max(0.0));
            }
        }
        let is_curve = spec.layout.grid().is_some();
        let square = self.references.novelty(spec.reference(row, features), is_curve).powi(2);
        for (target, variance) in variances.iter_mut().enumerate() {
            // The target is then any of those learned, or further out, wherever the prediction is.
            let Scaler { mean, spread } = self.target_scaler(target);
            let bias = square.min(1.0) * (predictions[target] - mean).powi(2);
            *variance = variance.max(square * spread * spread + bias);
        }
        variances
    }
}

/// For each value of a row: how much worse `predict` does on these encoded rows without it.
/// It gives predictions in the user's units. The points of a curve get no rises.
pub(crate) fn hidden_errors(
    spec: &ModelSpec,
    given: Rows<'_>,
    encoded: &RowBuffer,
    predict: impl Fn(&[f64]) -> Result<Vec<f64>>,
) -> Result<Vec<HiddenError>> {
    let rows = encoded.rows();
    let with_all = predict(rows.inputs)?;
    let mut errors = vec![HiddenError::default(); spec.layout.curve_points()];
    for column in errors.len()..given.width {
        let first = spec.first_input(column);
        let unknown = match &spec.encoding {
            Some(encoding) => encoding.unknown_inputs(column),
            None => vec![Scaler::of((0..rows.len()).map(|row| rows.input(row)[first])).mean],
        };
        let mut inputs = encoded.inputs.clone();
        for row in inputs.chunks_mut(rows.width) {
            row[first..][..unknown.len()].copy_from_slice(&unknown);
        }
        let without = predict(&inputs)?;
        let known: Vec<usize> =
            (0..rows.len()).filter(|&row| !given.input(row)[column].is_nan()).collect();
        let rise = |target: usize| {
            let rises = known.iter().map(|&row| {
                let index = row * rows.outputs + target;
                let square =
                    |predictions: &[f64]| (rows.targets[index] - predictions[index]).powi(2);
                (square(&without) - square(&with_all), rows.weight(row))
            });
            Scaler::weighted(rises).mean
        };
        errors.push(HiddenError {
            rises: (0..rows.outputs).map(rise).collect(),
            has_usual_gaps: (known.len() as f64) < (1.0 - USUAL_GAPS) * rows.len() as f64,
        });
    }
    Ok(errors)
}
