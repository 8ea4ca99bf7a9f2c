//! A linear model of curves, in the user's units.

use super::{regressor::Regressor, spec::ModelSpec};
use crate::{
    Error, Grid, Model, Result,
    model::columns_of,
    space::dot,
    tune::{report::Slope, stats::add},
};

impl Regressor {
    /// For a linear model of curves: each target's slope function and intercept.
    pub fn slope(&self) -> Result<Vec<Slope>> {
        let mut slopes = slopes_of(&self.spec, self.model()?)?;
        for addend in &self.addends {
            for (sum, slope) in slopes.iter_mut().zip(slopes_of(&addend.spec, addend.model()?)?) {
                sum.intercept += slope.intercept;
                add(&mut sum.values, &slope.values);
            }
        }
        for (slope, errors) in slopes.iter_mut().zip(&self.history.diagnostics.slope_errors) {
            slope
                .standard_errors
                .extend(errors.iter().filter(|_| errors.len() == slope.values.len()));
        }
        Ok(slopes)
    }
}

/// One for each of the model's outputs, which are one or more copies of the targets.
pub(crate) fn slopes_of(spec: &ModelSpec, model: &Model) -> Result<Vec<Slope>> {
    let ModelSpec { layout, chosen, transform, targets, .. } = spec;
    if !chosen.learns_slope(layout) {
        return Err(Error::Input("only a linear model of curves has a slope function".into()));
    }
    let slope = |intercept, values| Slope { intercept, values, standard_errors: Vec::new() };
    let learned = columns_of(&model.slope()?, model.outputs()).into_iter();
    if chosen.raw {
        return Ok(learned.map(|values| slope(0.0, values)).collect());
    }
    let weights: Vec<f64> = layout.grids().flat_map(Grid::weights).copied().collect();
    let restored = learned.zip(targets.iter().cycle()).map(|(by_feature, scaler)| {
        let rows = transform.matrix.chunks(by_feature.len()).take(weights.len());
        let by_value: Vec<f64> = rows.map(|row| scaler.spread * dot(row, &by_feature)).collect();
        let centre = transform.centre.iter().zip(&by_value).map(|(centre, by)| centre * by);
        let values = by_value.iter().zip(&weights).map(|(by, weight)| by / weight);
        slope(scaler.mean - centre.sum::<f64>(), values.collect())
    });
    Ok(restored.collect())
}
