//! Whitened features of one curve.
//!
//! Real curves vary in a few directions far more than in the rest, and the plain recursion barely
//! moves along the rest. Whitening evens out every direction whose variance is above a share ρ of
//! the largest. The kernel that results is too ill-conditioned to tabulate, so it is kept as a
//! matrix that turns a centred curve into features, which the engines learn with the identity.

use std::sync::Mutex;

use faer::{Mat, MatRef, Side};
use rayon::prelude::*;

use crate::{
    Error, Grid, Kernel, Result,
    space::Gram,
    tune::{rows::Rows, stats::Scaler},
};

/// The most principal components that are kept.
const MAX_RANK: usize = 256;
/// The most curves, and about the most multiply-adds, that are spent on finding them.
const MAX_CURVES: usize = 8192;
const MAX_WORK: usize = 600_000_000;
/// The kernels whose spectra are remembered, as the search comes back to them.
const REMEMBERED: usize = 4;
/// A feature with less than this share of the largest one's variance is dropped.
const NEGLIGIBLE: f64 = 1e-4;

/// The mean and the principal components, in L², of a sample of curves.
pub(super) struct Components {
    pub mean: Vec<f64>,
    /// Their inner products with a centred curve are its scores.
    scores: FeatureSpectrum,
    /// The standard deviation of the first score.
    spread: f64,
    /// The latest spectra under a kernel, the newest last.
    smoothed: Mutex<Vec<(Kernel, FeatureSpectrum)>>,
}

/// Uncorrelated features of a centred curve.
#[derive(Clone)]
struct FeatureSpectrum {
    /// A column for each feature, which it gives unit variance.
    directions: Mat<f64>,
    /// Each feature's variance before that, as a share of the largest.
    variances: Vec<f64>,
}

impl Components {
    /// The most curves that are worth decomposing.
    pub fn capacity(width: usize) -> usize {
        (MAX_WORK / (width * width)).max((MAX_WORK / width).isqrt()).min(MAX_CURVES)
    }

    /// The curve's values begin at input `first` of each row.
    pub fn new(grid: &Grid, first: usize, data: Rows<'_>, rows: &[usize]) -> Result<Self> {
        let mean_at = |i| Scaler::of(rows.iter().map(|&row| data.input(row)[first + i])).mean;
        let mean: Vec<f64> = (0..grid.len()).map(mean_at).collect();
        let roots: Vec<f64> = grid.weights().iter().map(|weight| weight.sqrt()).collect();
        let centred = Mat::from_fn(rows.len(), grid.len(), |t, i| {
            (data.input(rows[t])[first + i] - mean[i]) * roots[i]
        });
        let svd = centred.thin_svd().map_err(|_| undecomposable())?;
        let values: Vec<f64> = svd.S().column_vector().iter().copied().collect();
        let shares = values.iter().map(|value| (value / values[0]).powi(2));
        let variances: Vec<f64> =
            shares.take(MAX_RANK).take_while(|&share| share > 1e-20).collect();
        let directions = Mat::from_fn(grid.len(), variances.len(), |i, k| {
            svd.V()[(i, k)] * roots[i] / variances[k].sqrt()
        });
        let spread = values[0] / (rows.len() as f64).sqrt();
        Ok(Self {
            mean,
            scores: FeatureSpectrum { directions, variances },
            spread,
            smoothed: Mutex::default(),
        })
    }

    /// The matrix, with a row for each grid point, of features whose distance is the L² distance
    /// between whitened curves; or, with a kernel, whose linear functions are slopes in its space.
    pub fn whitened(&self, grid: &Grid, kernel: Option<&Gram>, share: f64) -> Result<Vec<f64>> {
        let matrix = match kernel {
            Some(kernel) if !self.scores.variances.is_empty() => {
                self.remembered(grid, kernel)?.whitened(share)
            }
            _ => self.scores.whitened(share),
        };
        // Curves that never vary still need one feature.
        if matrix.is_empty() {
            return Ok(vec![0.0; grid.len()]);
        }
        Ok(matrix.iter().map(|entry| entry / self.spread).collect())
    }

    fn remembered(&self, grid: &Grid, gram: &Gram) -> Result<FeatureSpectrum> {
        let (Gram::Kernel(kernel), Ok(mut known)) = (gram, self.smoothed.try_lock()) else {
            return self.smoothed(grid, gram);
        };
        let spectrum = match known.iter().position(|(known, _)| known == kernel) {
            Some(place) => known.remove(place).1,
            None => self.smoothed(grid, gram)?,
        };
        known.push((kernel.clone(), spectrum.clone()));
        let forgotten = known.len().saturating_sub(REMEMBERED);
        known.drain(..forgotten);
        Ok(spectrum)
    }

    /// With BᵀB the covariance of the weighted curves WX and B K Bᵀ = U S Uᵀ, the features are
    /// S⁻¹ Uᵀ B K W X: the spectrum of K^½ C K^½, with no root or inverse of K.
    fn smoothed(&self, grid: &Grid, kernel: &Gram) -> Result<FeatureSpectrum> {
        let FeatureSpectrum { directions, variances } = &self.scores;
        let root =
            Mat::from_fn(grid.len(), variances.len(), |i, k| directions[(i, k)] * variances[k]);
        let smooth = gram_times(grid, kernel, root.as_ref());
        let eigen = (root.transpose() * &smooth)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| undecomposable())?;
        let values = eigen.S().column_vector();
        let largest = values[values.nrows() - 1];
        let kept: Vec<usize> =
            (0..values.nrows()).rev().filter(|&k| values[k] > 1e-14 * largest).collect();
        let rotated = smooth * eigen.U();
        Ok(FeatureSpectrum {
            directions: Mat::from_fn(grid.len(), kept.len(), |i, k| {
                grid.weights()[i] * rotated[(i, kept[k])] / values[kept[k]]
            }),
            variances: kept.iter().map(|&k| values[k] / largest).collect(),
        })
    }
}

impl FeatureSpectrum {
    /// By rows, the directions scaled so that a variance of s becomes s (1 + ρ) / (s + ρ).
    fn whitened(&self, share: f64) -> Vec<f64> {
        let variances =
            self.variances.iter().map(|variance| variance * (1.0 + share) / (variance + share));
        let spreads: Vec<f64> =
            variances.take_while(|&variance| variance > NEGLIGIBLE).map(f64::sqrt).collect();
        let rows = self.directions.row_iter();
        rows.flat_map(|row| row.iter().zip(&spreads).map(|(entry, spread)| entry * spread))
            .collect()
    }
}

/// The grid's Gram matrix times another, a band of rows at a time so that it is never held whole.
fn gram_times(grid: &Grid, gram: &Gram, matrix: MatRef<'_, f64>) -> Mat<f64> {
    const BAND: usize = 64;
    let kernel = match gram {
        Gram::Kernel(kernel) => kernel,
        Gram::Table(table) => {
            return MatRef::from_row_major_slice(table, grid.len(), grid.len()) * matrix;
        }
        Gram::Identity => return matrix.to_owned(),
    };
    let points: Vec<&[f64]> = grid.points().chunks(grid.dim()).collect();
    // On an even grid, the first row holds every value of a kernel that depends on distance alone.
    let first_row: Option<Vec<f64>> = (kernel.has_unit_diagonal() && is_even(grid))
        .then(|| points.iter().map(|point| kernel.evaluate(points[0], point)).collect());
    let entry = |i: usize, j: usize| match &first_row {
        Some(row) => row[i.abs_diff(j)],
        None => kernel.evaluate(points[i], points[j]),
    };
    let product = |first: usize| {
        Mat::from_fn(BAND.min(points.len() - first), points.len(), |i, j| entry(first + i, j))
            * matrix
    };
    let bands: Vec<Mat<f64>> =
        (0..points.len()).into_par_iter().step_by(BAND).map(product).collect();
    Mat::from_fn(points.len(), matrix.ncols(), |i, k| bands[i / BAND][(i % BAND, k)])
}

/// Whether a line's points are evenly spaced, as far as a file's few digits can tell.
fn is_even(grid: &Grid) -> bool {
    let &[first, .., last] = grid.points() else { return false };
    let gap = (last - first) / (grid.len() - 1) as f64;
    let is_placed =
        |(index, at): (usize, &f64)| (at - first - index as f64 * gap).abs() < 0.02 * gap;
    grid.dim() == 1 && grid.points().iter().enumerate().all(is_placed)
}

fn undecomposable() -> Error {
    Error::Input(
        "the curves' covariance could not be decomposed: rescale them, or fit them raw".into(),
    )
}
