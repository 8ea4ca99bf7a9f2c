//! A model of size M, which sees only the M features Sz, for a matrix S of variance 1/M.
//!
//! Those are Gaussian too, with the covariance SΣSᵀ. In its eigenbasis they are a linear problem of
//! M modes, and what they cannot express is a part of the target that no run learns.

use faer::{
    Accum, Col, Mat, Par, Side,
    linalg::matmul::triangular::{BlockStructure, matmul},
};

use super::{norm::Norm, population::Population, tail::Tail};
use crate::{Error, Result, lab::numerics::RandomStream};

/// The columns of S that are drawn for each of its rows, and the fewest. The countless others add
/// only their mean to the covariance.
const COLUMNS_PER_ROW: usize = 16;
const MIN_COLUMNS: usize = 4096;
const COLUMNS_AT_ONCE: usize = 512;
/// Eigenvalues below this share of the largest are rounding errors.
const RESOLUTION: f64 = 1e-14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sketch {
    pub size: usize,
    pub seed: u64,
}

impl Sketch {
    /// The modes of an endless problem that it needs one by one.
    pub fn columns(self) -> usize {
        MIN_COLUMNS.max(COLUMNS_PER_ROW * self.size)
    }

    /// A larger sketch of the same seed has a smaller one's rows, and more.
    pub fn apply(self, mut population: Population) -> Result<Population> {
        let Self { size, seed } = self;
        let Population { scales, target, tail, .. } = &population;
        let unit = (size as f64).sqrt().recip();
        let mut covariance = Mat::zeros(size, size);
        let mut cross = Col::<f64>::zeros(size);
        for first in (0..scales.len()).step_by(COLUMNS_AT_ONCE) {
            let mut columns = Mat::zeros(size, COLUMNS_AT_ONCE.min(scales.len() - first));
            for (at, j) in (0..columns.ncols()).zip(first..) {
                let column = columns.col_as_slice_mut(at);
                // Replicates count their streams up from 0.
                RandomStream::new(seed, u64::MAX - j as u64).fill_normal(column);
                column.iter_mut().for_each(|entry| *entry *= unit * scales[j]);
            }
            let coefficients =
                Col::from_fn(columns.ncols(), |at| scales[first + at] * target[first + at]);
            cross += &columns * coefficients;
            let whole = BlockStructure::Rectangular;
            let lower = BlockStructure::TriangularLower;
            let transposed = columns.transpose();
            matmul(
                &mut covariance,
                lower,
                Accum::Add,
                &columns,
                whole,
                transposed,
                whole,
                1.0,
                Par::Seq,
            );
        }
        let trace: f64 = tail.bins.iter().map(|bin| bin.count * bin.mode.eigenvalue).sum();
        (0..size).for_each(|i| covariance[(i, i)] += trace / size as f64);

        let failed = |_| Error::Input("the sketch's covariance could not be diagonalised".into());
        let pairs = covariance.self_adjoint_eigen(Side::Lower).map_err(failed)?;
        let values = pairs.S().column_vector();
        let projections = pairs.U().transpose() * cross;
        let kept = (0..size).rev().take_while(|&i| values[i] > RESOLUTION * values[size - 1]);
        // An eigenvector's sign is arbitrary, so each is taken to point along the target.
        let (eigenvalues, best): (Vec<f64>, Vec<f64>) =
            kept.map(|i| (values[i], projections[i].abs() / values[i])).unzip();

        let whole = population.norm_sq(Norm::L2, target.iter().copied()) + tail.norm_sq(Norm::L2);
        population.problem.modes = eigenvalues.len();
        population.set_eigenvalues(eigenvalues);
        let expressed = population.norm_sq(Norm::L2, best.iter().copied());
        population.target = best;
        population.tail =
            Tail { bins: Vec::new(), unreached: [(whole - expressed).max(0.0), f64::INFINITY] };
        Ok(population)
    }
}
