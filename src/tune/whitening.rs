//! Whitened features of curves.
//!
//! Real curves vary in a few directions far more than in the rest, and the plain recursion barely
//! moves along the rest. Whitening evens out every direction whose variance is above a share ρ of
//! the largest. The kernel that results is too ill-conditioned to tabulate, so it is kept as a
//! matrix that turns a centred curve into features, which the engines learn with the identity.

use faer::{Mat, MatRef, Side};
use rayon::prelude::*;

use super::{numbers::Standard, rows::View};
use crate::{Error, Grid, Result, space::Gram};

/// The most principal components that are kept.
const MAX_RANK: usize = 256;
/// The most curves, and about the most multiply-adds, that are spent on finding them.
const MAX_CURVES: usize = 8192;
const MAX_WORK: usize = 600_000_000;
/// A feature with less than this share of the largest one's variance is dropped.
const NEGLIGIBLE: f64 = 1e-4;

/// The mean and the principal components, in L², of a sample of curves.
pub(super) struct Components {
    pub mean: Vec<f64>,
    /// Their inner products with a centred curve are its scores.
    scores: Spectrum,
    /// The standard deviation of the first score.
    spread: f64,
}

/// Uncorrelated features of a centred curve.
struct Spectrum {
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

    pub fn new(grid: &Grid, data: View<'_>, rows: &[usize]) -> Result<Self> {
        let mean_at = |i| Standard::of(rows.iter().map(|&row| data.input(row)[i])).mean;
        let mean: Vec<f64> = (0..grid.len()).map(mean_at).collect();
        let roots: Vec<f64> = grid.weights().iter().map(|weight| weight.sqrt()).collect();
        let centred = Mat::from_fn(rows.len(), grid.len(), |t, i| {
            (data.input(rows[t])[i] - mean[i]) * roots[i]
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
        Ok(Self { mean, scores: Spectrum { directions, variances }, spread })
    }

    /// The matrix, with a row for each grid point, of features whose distance is the L² distance
    /// between whitened curves; or, with a kernel, whose linear functions are slopes in its space.
    pub fn whitened(&self, grid: &Grid, kernel: Option<&Gram>, share: f64) -> Result<Vec<f64>> {
        let matrix = match kernel {
            Some(kernel) if !self.scores.variances.is_empty() => {
                self.smoothed(grid, kernel)?.whitened(share)
            }
            _ => self.scores.whitened(share),
        };
        // Curves that never vary still need one feature.
        if matrix.is_empty() {
            return Ok(vec![0.0; grid.len()]);
        }
        Ok(matrix.iter().map(|entry| entry / self.spread).collect())
    }

    /// With BᵀB the covariance of the weighted curves WX and B K Bᵀ = U S Uᵀ, the features are
    /// S⁻¹ Uᵀ B K W X: the spectrum of K^½ C K^½, with no root or inverse of K.
    fn smoothed(&self, grid: &Grid, kernel: &Gram) -> Result<Spectrum> {
        let Spectrum { directions, variances } = &self.scores;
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
        Ok(Spectrum {
            directions: Mat::from_fn(grid.len(), kept.len(), |i, k| {
                grid.weights()[i] * rotated[(i, kept[k])] / values[kept[k]]
            }),
            variances: kept.iter().map(|&k| values[k] / largest).collect(),
        })
    }
}

impl Spectrum {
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
    let product = |band: &[&[f64]]| {
        Mat::from_fn(band.len(), points.len(), |i, j| kernel.evaluate(band[i], points[j])) * matrix
    };
    let bands: Vec<Mat<f64>> = points.par_chunks(BAND).map(product).collect();
    Mat::from_fn(points.len(), matrix.ncols(), |i, k| bands[i / BAND][(i % BAND, k)])
}

fn undecomposable() -> Error {
    Error::Input(
        "the curves' covariance could not be decomposed: rescale them, or fit them raw".into(),
    )
}
