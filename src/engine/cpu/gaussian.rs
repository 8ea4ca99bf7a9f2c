//! The Gaussian's sums, factorised as in `shaders/tile/measure.wgsl`.
//!
//! K = 2^(x·z − |z|²/2) · 2^(−|x|²/2), and the query's own factor waits until after the sum. That
//! spares each pair an addition and a clamp, and with nothing to choose inside, the loop stays in registers.

use pulp::{Simd, WithSimd};

use super::{
    panels::{PANEL, Row},
    tile::{LONG, QUERIES, load},
};
use crate::{
    engine::{
        Precision,
        state::encoding::{Encoding, Formula},
    },
    simd::{Real, Vector, instruction_set, unroll},
};

/// A query whose half norm is beyond this is far from the whole support, and its sums may overflow.
const FAR: f64 = 100.0;
/// How many tiles a register sums before it passes to `f64`.
const TILES_A_SUM: usize = 16;

/// Whether this loop is the one for so many lanes. In `f64` the first factor could overflow.
pub(super) fn applies<T: Real>(encoding: &Encoding, lanes: usize) -> bool {
    Precision::of::<T>() == Precision::F32
        && encoding.formula == Formula::Expansion
        && encoding.depth() < LONG
        && lanes == 1
}

/// Encoded queries, and some panels of points with their coefficients in the first of `stride` rows.
pub(super) struct GaussianSums<'a, T> {
    pub depth: usize,
    pub queries: &'a [T],
    pub points: &'a [Row<T>],
    pub coefficients: &'a [Row<T>],
    pub stride: usize,
    pub sums: &'a mut [f64],
}

impl<T: Real> GaussianSums<'_, T> {
    /// Adds to each query's sum, without the query's factor.
    pub fn add(self) {
        instruction_set().dispatch(self);
    }

    #[inline(always)]
    fn run<S: Simd, const V: usize>(&mut self, simd: S) {
        let whole = self.sums.len() / QUERIES * QUERIES;
        for first in (0..whole).step_by(QUERIES) {
            self.group::<S, QUERIES, V>(simd, first);
        }
        for first in whole..self.sums.len() {
            self.group::<S, 1, V>(simd, first);
        }
    }

    /// Takes the `Q` queries from `first` through all the panels.
    #[inline(always)]
    fn group<S: Simd, const Q: usize, const V: usize>(&mut self, simd: S, first: usize) {
        let Self { depth, stride, .. } = *self;
        let mut queries = [&self.queries[..0]; Q];
        unroll!(q in Q => queries[q] = &self.queries[(first + q) * depth..][..depth]);
        let columns = PANEL / Vector::<S, T>::LEN / V;
        let run = TILES_A_SUM.div_ceil(columns);
        let runs = self.points.chunks(run * depth).zip(self.coefficients.chunks(run * stride));
        for (points, coefficients) in runs {
            let mut sums = [Vector::zero(simd); Q];
            for (panel, rows) in points.chunks_exact(depth).zip(coefficients.chunks_exact(stride)) {
                for column in 0..columns {
                    let mut tile = [load::<S, T, V>(simd, &panel[0], column); Q];
                    for (k, row) in panel.iter().enumerate().skip(1) {
                        let z: [_; V] = load(simd, row, column);
                        unroll!(q in Q => {
                            let x = Vector::splat(simd, queries[q][k]);
                            unroll!(v in V => tile[q][v] = tile[q][v].minus_product(x, z[v]));
                        });
                    }
                    let c: [_; V] = load(simd, &rows[0], column);
                    // The running sum is rounded once a tile, which halves its error.
                    unroll!(q in Q => {
                        let values = Vector::half_powers_in_range(tile[q]);
                        let mut sum = values[0] * c[0];
                        unroll!(v in V => if v > 0 { sum = values[v].mul_add(c[v], sum) });
                        sums[q] = sums[q] + sum;
                    });
                }
            }
            unroll!(q in Q => self.sums[first + q] += sums[q].sum());
        }
    }
}

impl<T: Real> WithSimd for GaussianSums<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // A tile takes half of the registers.
        if S::REGISTER_COUNT >= 32 { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}

/// Completes the sum of the query that has this half norm.
pub(super) fn with_query_factor(sum: f64, half_norm: f64) -> f64 {
    if half_norm < FAR { sum * libm::exp2(-half_norm) } else { 0.0 }
}
