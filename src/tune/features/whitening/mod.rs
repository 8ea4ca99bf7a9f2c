//! Features of a row's curves, each whitened on its own, and of the inputs beside them.

mod components;

use self::components::Components;
use super::transform::Transform;
use crate::{
    Grid, Result,
    space::Gram,
    tune::{layout::Layout, rows::Rows, stats::Scaler},
};

/// An input's unit is at least this share of its range, so that a rare level is not flung far away.
const LEAST_UNIT: f64 = 0.15;

pub(crate) struct Whitening {
    /// Each grid is stretched to the first one's length, so that one length scale suits them all.
    curves: Vec<(Grid, Components)>,
    covariates: Vec<Scaler>,
}

impl Whitening {
    /// `sample` lists the rows to learn from, in a random order.
    pub fn new(layout: &Layout, data: Rows<'_>, sample: &[usize]) -> Result<Self> {
        let mut curves = Vec::new();
        let mut first = 0;
        for grid in layout.grids() {
            let stretch = layout.grid().map_or(1.0, grid_length) / grid_length(grid);
            let points: Vec<f64> = grid.points().iter().map(|at| at * stretch).collect();
            let rows = &sample[..Components::capacity(grid.len()).min(sample.len())];
            let components = Components::new(grid, first, data, rows)?;
            curves.push((Grid::new(grid.dim(), &points, grid.weights())?, components));
            first += grid.len();
        }
        let scaler = |input: usize| {
            let values = sample.iter().map(|&row| data.input(row)[input]);
            let range =
                values.clone().fold(f64::MIN, f64::max) - values.clone().fold(f64::MAX, f64::min);
            let Scaler { mean, spread } = Scaler::of(values);
            Scaler { mean, spread: spread.max(LEAST_UNIT * range) }
        };
        Ok(Self { curves, covariates: (first..data.width).map(scaler).collect() })
    }

    /// Each curve and each other input gives features of its own, the largest with a variance of
    /// about 1. With a kernel, their linear functions are slopes in its space.
    pub fn transform(&self, kernel: Option<&Gram>, share: f64) -> Result<Transform> {
        // A block has a row for each of its inputs.
        let mut centre = Vec::new();
        let mut blocks = Vec::new();
        for (grid, components) in &self.curves {
            let entries = components.whitened(grid, kernel, share)?;
            centre.extend(&components.mean);
            blocks.push((entries.len() / grid.len(), entries));
        }
        // In a distance, a crowd of other inputs must not drown the curves.
        let crowd = if kernel.is_some() { 1.0 } else { self.covariates.len() as f64 };
        for scaler in &self.covariates {
            centre.push(scaler.mean);
            blocks.push((1, vec![1.0 / scaler.spread / crowd.sqrt()]));
        }
        let features: usize = blocks.iter().map(|(width, _)| width).sum();
        let mut matrix = vec![0.0; centre.len() * features];
        let mut rows = matrix.chunks_mut(features);
        let mut first = 0;
        for (width, entries) in blocks {
            for (entries, row) in entries.chunks(width).zip(&mut rows) {
                row[first..][..width].copy_from_slice(entries);
            }
            first += width;
        }
        Ok(Transform::affine(centre, matrix))
    }
}

/// A tenth of a grid's range, along the axis where that is widest.
pub(crate) fn grid_length(grid: &Grid) -> f64 {
    let range = |axis: usize| {
        let coordinates = || grid.points().iter().skip(axis).step_by(grid.dim()).copied();
        coordinates().fold(f64::MIN, f64::max) - coordinates().fold(f64::MAX, f64::min)
    };
    (0..grid.dim())
        .map(range)
        .filter(|&range| range > 0.0)
        .reduce(f64::max)
        .map_or(1.0, |range| range / 10.0)
}
