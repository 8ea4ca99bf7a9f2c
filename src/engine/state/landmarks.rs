//! What projecting onto landmarks needs: L⁻¹, where L Lᵀ is their Gram matrix plus a jitter.
//!
//! A sum with the values v at the landmarks has the projection L⁻ᵀ(L⁻¹v). As two triangular products
//! that runs in parallel, and is as accurate in `f32` as a solve in `f64`; one product with the
//! whole inverse is not. The work is cut into fixed tiles, so no bit depends on the threads.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use faer::{
    Accum, Mat, Par, Side,
    linalg::{
        matmul::matmul,
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
    prelude::{Reborrow, ReborrowMut},
};
use rayon::prelude::*;

use crate::{
    Error, Kernel, Result, memory,
    simd::{DotProduct, vectorized},
};

const TILE: usize = 128;
/// Rows of L⁻¹ that stay in the cache from the first product to the second.
const STRIP: usize = 16;
/// With up to this many columns, a matrix product would spend longer packing than multiplying.
const FEW_COLUMNS: usize = 4;
/// The most threads that share a projection.
const PARTS: usize = 16;

/// L⁻¹, for a kernel without its amplitude.
pub(crate) struct InverseFactor {
    landmarks: Vec<f64>,
    /// L⁻ᵀ in bands of [`TILE`] columns, each as tall as its last column needs.
    bands: Vec<Mat<f64>>,
    lone_parts: OnceLock<Vec<f64>>,
}

/// The factor that was formed last, shared by a learner's copies: it takes cubic time.
#[derive(Clone, Default)]
pub(crate) struct LastFactor(Arc<Mutex<Option<Arc<InverseFactor>>>>);

impl LastFactor {
    /// That of these landmarks, which is only formed if they have changed.
    pub fn of(
        &self,
        kernel: &Kernel,
        dim: usize,
        landmarks: &[f64],
        jitter: f64,
    ) -> Result<Arc<InverseFactor>> {
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(factor) = last().clone().filter(|factor| factor.landmarks == landmarks) {
            return Ok(factor);
        }
        let factor = Arc::new(InverseFactor::new(kernel, dim, landmarks, jitter)?);
        Ok(last().insert(factor).clone())
    }
}

impl InverseFactor {
    fn new(kernel: &Kernel, dim: usize, landmarks: &[f64], jitter: f64) -> Result<Self> {
        let len = landmarks.len() / dim;
        let tiles = || (0..len).step_by(TILE).map(|first| (first, TILE.min(len - first)));
        // All memory is claimed before any work, so that a lack of it shows at once.
        let lacking = || memory::exhausted(&format!("a budget of {len}"), factor_values(len));
        let panels = tiles().map(|(first, width)| reserved(len - first, width).ok_or_else(lacking));
        let mut panels = panels.collect::<Result<Vec<_>>>()?;
        let bands =
            tiles().map(|(first, width)| reserved(first + width, width).ok_or_else(lacking));
        let mut bands = bands.collect::<Result<Vec<_>>>()?;

        let landmark = |index: usize| &landmarks[index * dim..][..dim];
        let gram = |i, j| kernel.evaluate(landmark(i), landmark(j)) / kernel.amplitude();
        let mean_diagonal = (0..len).map(|i| gram(i, i)).sum::<f64>() / len as f64;
        let jitter = if mean_diagonal > 0.0 { jitter * mean_diagonal } else { 1.0 };
        panels.par_iter_mut().enumerate().for_each(|(index, panel)| {
            let first = index * TILE;
            panel.resize_with(len - first, TILE.min(len - first), |i, j| {
                gram(first + i, first + j) + if i == j { jitter } else { 0.0 }
            });
        });
        factorise(&mut panels)?;
        bands.par_iter_mut().enumerate().for_each(|(index, band)| invert(&panels[..=index], band));
        Ok(Self { landmarks: landmarks.to_vec(), bands, lone_parts: OnceLock::new() })
    }

    pub fn len(&self) -> usize {
        self.bands.last().map_or(0, Mat::nrows)
    }

    /// A row of L⁻¹, as far as its diagonal.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.bands[row / TILE].col_as_slice(row % TILE)[..=row]
    }

    /// The squared distance of each landmark's K(z, ·) from the span of the others.
    pub fn lone_parts(&self) -> &[f64] {
        self.lone_parts.get_or_init(|| {
            let mut diagonal = vec![0.0; self.len()];
            for row in 0..self.len() {
                diagonal
                    .iter_mut()
                    .zip(self.row(row))
                    .for_each(|(sum, entry)| *sum += entry * entry);
            }
            diagonal.into_iter().map(f64::recip).collect()
        })
    }

    /// ‖L⁻¹v‖² for each column v: the squared norm of the projection that has those values.
    pub fn spanned_parts(&self, values: &Mat<f64>) -> Vec<f64> {
        let mut parts = vec![0.0; values.ncols()];
        for band in &self.bands {
            let mut product = Mat::zeros(band.ncols(), values.ncols());
            matmul(
                &mut product,
                Accum::Replace,
                band.transpose(),
                values.subrows(0, band.nrows()),
                1.0,
                Par::Seq,
            );
            parts
                .iter_mut()
                .zip(product.col_iter())
                .for_each(|(part, column)| *part += column.squared_norm_l2());
        }
        parts
    }

    /// L⁻ᵀ(L⁻¹v) for each column v: the twin of `whiten.wgsl` and `project.wgsl`.
    pub fn solve(&self, values: &Mat<f64>) -> Mat<f64> {
        let (len, columns) = values.shape();
        let parts = (len / TILE / 2).clamp(1, PARTS);
        let part = |part: usize| {
            let mut sum = Mat::zeros(len, columns);
            let mut halfway = Mat::zeros(STRIP, columns);
            for first in (part * STRIP..len).step_by(parts * STRIP) {
                let count = STRIP.min(len - first);
                let end = len.min(first + STRIP);
                if columns <= FEW_COLUMNS {
                    let rows = (first..end).map(|row| self.row(row));
                    vectorized(
                        #[inline(always)]
                        || add_through_rows(rows, values, &mut sum),
                    );
                    continue;
                }
                let strip = self.bands[first / TILE].submatrix(0, first % TILE, end, count);
                let mut halfway = halfway.subrows_mut(0, count);
                let values = values.subrows(0, end);
                matmul(halfway.rb_mut(), Accum::Replace, strip.transpose(), values, 1.0, Par::Seq);
                matmul(sum.subrows_mut(0, end), Accum::Add, strip, halfway.rb(), 1.0, Par::Seq);
            }
            sum
        };
        let sums: Vec<Mat<f64>> = (0..parts).into_par_iter().map(part).collect();
        sums.into_iter().reduce(|total, sum| total + sum).unwrap_or_else(Mat::new)
    }
}

/// Adds (row · v) row to the sum of each column v, while the row is in the cache.
#[inline(always)]
fn add_through_rows<'a>(
    rows: impl Iterator<Item = &'a [f64]>,
    values: &Mat<f64>,
    sums: &mut Mat<f64>,
) {
    for row in rows {
        for column in 0..values.ncols() {
            let mut product = DotProduct::default();
            product.add_products(row, &values.col_as_slice(column)[..row.len()]);
            let product = product.total();
            for (sum, entry) in sums.col_as_slice_mut(column).iter_mut().zip(row) {
                *sum += product * entry;
            }
        }
    }
}

/// The numbers that are held while the factor of this many landmarks is formed.
pub(crate) fn factor_values(landmarks: usize) -> usize {
    landmarks.saturating_mul(landmarks + TILE)
}

fn reserved(rows: usize, columns: usize) -> Option<Mat<f64>> {
    let mut matrix = Mat::new();
    matrix.try_reserve(rows, columns).ok().map(|()| matrix)
}

/// Turns a matrix into its Cholesky factor. Each panel holds a tile's columns, from the diagonal down.
fn factorise(panels: &mut [Mat<f64>]) -> Result<()> {
    let mut rest = panels;
    while let Some((panel, later)) = rest.split_first_mut() {
        let width = panel.ncols();
        let (mut diagonal, mut below) = panel.split_at_row_mut(width);
        let not_definite =
            |_| Error::setting("kernel", "is not positive definite on the landmarks");
        let factor = diagonal.llt(Side::Lower).map_err(not_definite)?;
        diagonal.copy_from(factor.L());
        solve_lower_triangular_in_place(factor.L(), below.rb_mut().transpose_mut(), Par::Seq);
        let below = below.rb();
        later.par_iter_mut().enumerate().for_each(|(index, panel)| {
            let rows = below.subrows(index * TILE, panel.nrows());
            let columns = rows.subrows(0, panel.ncols());
            matmul(panel, Accum::Add, rows, columns.transpose(), -1.0, Par::Seq);
        });
        rest = later;
    }
    Ok(())
}

/// Finds the columns of L⁻ᵀ that belong to the last of these panels of L, by back substitution.
fn invert(panels: &[Mat<f64>], band: &mut Mat<f64>) {
    let first = (panels.len() - 1) * TILE;
    let width = panels[panels.len() - 1].ncols();
    band.resize_with(first + width, width, |i, j| f64::from(i == first + j));
    for (index, panel) in panels.iter().enumerate().rev() {
        let (_, rest) = band.split_at_row_mut(index * TILE);
        let (mut tile, known) = rest.split_at_row_mut(panel.ncols());
        let (diagonal, below) = panel.split_at_row(panel.ncols());
        let below = below.subrows(0, known.nrows());
        matmul(tile.rb_mut(), Accum::Add, below.transpose(), known.rb(), -1.0, Par::Seq);
        solve_upper_triangular_in_place(diagonal.transpose(), tile, Par::Seq);
    }
}
