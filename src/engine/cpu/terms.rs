//! A list of terms, and their sums at queries.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    WORTH_A_THREAD,
    gaussian::{self, GaussianSums},
    panels::{PANEL, Panels},
    queries_per_task,
    tile::{Pairs, Summing},
};
use crate::{engine::state::encoding::Encoding, simd::Real};

/// Panels in a slice of the terms, which one thread sums.
const SLICE: usize = 32;
/// The rows of panels that the nearest cache holds.
const CACHED_ROWS: usize = 512;

/// Encoded points, and some columns of coefficients.
pub(super) struct CpuTerms<T> {
    pub points: Panels<T>,
    pub coefficients: Panels<T>,
}

impl<T: Real> CpuTerms<T> {
    pub fn new(encoding: &Encoding, columns: usize) -> Self {
        Self { points: Panels::new(encoding.depth()), coefficients: Panels::new(columns) }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Adds encoded points, with coefficients of 0.
    pub fn load(&mut self, encoded: &[T]) {
        for point in encoded.chunks_exact(self.points.depth()) {
            self.points.push(point.iter().copied());
            self.coefficients.push([]);
        }
    }

    /// Replaces the points, and leaves the coefficients.
    pub fn reframe(&mut self, encoding: &Encoding, points: &[f64]) {
        self.points = Panels::new(encoding.depth());
        for points in points.chunks(PANEL * encoding.width()) {
            let encoded = encoding.encoded::<T>(points);
            encoded.chunks(encoding.depth()).for_each(|it| self.points.push(it.iter().copied()));
        }
    }

    /// Adds the sums over the first `len` terms, or rather their panels. `sums` are by query, and
    /// then by as many of the first columns as there is room for.
    pub fn evaluate(
        &self,
        encoding: &Encoding,
        queries: &[T],
        len: usize,
        summing: Summing,
        sums: &mut [f64],
    ) {
        let depth = encoding.depth();
        let panels = len.div_ceil(PANEL);
        if panels == 0
            || !gaussian::applies::<T>(encoding, sums.len() * depth / queries.len().max(1))
        {
            return by_slices(panels, queries.len(), sums, |slice, sums| {
                let pairs = Pairs { encoding, queries, points: self.points.rows(slice.clone()) };
                pairs.add_sums(self.coefficients.rows(slice), summing, sums);
            });
        }
        let mut bare_sums = vec![0.0; sums.len()];
        by_slices(panels, queries.len(), &mut bare_sums, |slice, sums| {
            // A run of panels stays in the cache for all queries.
            for first in slice.clone().step_by(CACHED_ROWS / depth) {
                let run = first..slice.end.min(first + CACHED_ROWS / depth);
                let points = self.points.rows(run.clone());
                let coefficients = self.coefficients.rows(run);
                let stride = self.coefficients.depth();
                GaussianSums { depth, queries, points, coefficients, stride, sums }.add();
            }
        });
        for ((sum, bare_sum), query) in sums.iter_mut().zip(bare_sums).zip(queries.chunks(depth)) {
            *sum += gaussian::with_query_factor(bare_sum, query[0].into());
        }
    }
}

/// Has `over` add each slice of so many panels to the sums of queries that take `query_values` numbers.
fn by_slices(
    panels: usize,
    query_values: usize,
    sums: &mut [f64],
    over: impl Fn(Range<usize>, &mut [f64]) + Sync,
) {
    if panels <= SLICE {
        return over(0..panels, sums);
    }
    let partial = |start: usize| {
        let mut partial = vec![0.0; sums.len()];
        over(start..panels.min(start + SLICE), &mut partial);
        partial
    };
    let slices_per_task = WORTH_A_THREAD / (query_values * SLICE * PANEL) + 1;
    let starts = (0..panels).into_par_iter().step_by(SLICE).with_min_len(slices_per_task);
    let partials: Vec<_> = starts.map(partial).collect();
    for partial in partials {
        sums.iter_mut().zip(partial).for_each(|(sum, part)| *sum += part);
    }
}

/// How many queries make a task. Each task reads all terms from memory, so queries are divided only
/// as far as the slices would leave threads idle.
pub(super) fn task_size(queries: usize, terms: usize, depth: usize) -> usize {
    let slices = (terms / (SLICE * PANEL)).max(1);
    queries_per_task(queries * slices, terms * depth)
}
