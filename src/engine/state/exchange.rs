//! Landmarks that follow the data: which of them make way for recent points.
//!
//! A point's *residual variance*, or squared power function, is the share of K(x, ·) outside the
//! landmarks' span. A landmark's is taken without itself.
//! On a steady stream the two are alike, and nothing moves. The
//! choice rests on the inputs alone, so every engine makes it ahead of its results.

use std::collections::HashSet;

use faer::Mat;
use rayon::prelude::*;

use super::landmarks::InverseFactor;
use crate::{Kernel, Result, engine::state::budget::CompactionState, hash};

/// The recent points that tell whether the span still fits, and those that tell which landmarks are used.
const PROBES: usize = 16;
const USERS: usize = 128;
/// A point is badly represented if the odds of its residual variance are this many times a typical landmark's...
const BADLY: f64 = 2.5;
/// ...and it is above this, near which the projection's own jitter lies.
const NEGLIGIBLE: f64 = 3e-4;
/// The span is probed after an interval whose inputs have moved by this many standard deviations, and
/// anyway once in this many intervals.
const SHIFT: f64 = 0.25;
const PATIENCE: u64 = 32;

/// Pairs of a landmark and the recent point that takes its place.
pub(crate) type Swaps = Vec<(usize, usize)>;

/// The support at the end of an interval, after so many samples.
pub(crate) struct Candidates<'a> {
    pub kernel: &'a Kernel,
    pub dim: usize,
    pub compacting: &'a CompactionState,
    pub landmarks: &'a [f64],
    pub recent: &'a [f64],
    pub samples: u64,
}

impl Candidates<'_> {
    pub fn swaps(&self) -> Result<Swaps> {
        let budget = self.landmarks.len() / self.dim;
        let len = self.recent.len() / self.dim;
        let is_due =
            (self.samples / self.compacting.compaction_interval() as u64).is_multiple_of(PATIENCE);
        if !self.compacting.follows
            || self.compacting.budget != Some(budget)
            || len == 0
            || !(is_due || self.has_shifted())
        {
            return Ok(Vec::new());
        }
        let factor = self.compacting.factor(self.kernel, self.dim, self.landmarks)?;
        let own: Vec<f64> = (factor.lone_parts().iter().zip(self.landmarks.chunks(self.dim)))
            .map(|(part, landmark)| part / self.size(landmark))
            .collect();
        let typical = median(own.clone()).min(0.9);
        let odds = BADLY * typical / (1.0 - typical);
        let bad = (odds / (1.0 + odds)).max(NEGLIGIBLE);
        if median(
            self.residual_variances(&factor, &spread_over(len - len.div_ceil(4)..len, PROBES)),
        ) <= bad
        {
            return Ok(Vec::new());
        }

        // Chance thins out neighbours that would each make up for the other.
        let residual_variances = self.residual_variances(&factor, &Vec::from_iter(0..len));
        let mut seen = HashSet::new();
        let chance =
            |term: usize| (hash::mix(self.samples, term as u64) >> 11) as f64 / (1u64 << 53) as f64;
        let mut newcomers: Vec<usize> =
            (0..len).rev().filter(|&term| residual_variances[term] > bad).collect();
        newcomers.retain(|&term| seen.insert(hash::hash(0, self.point(term))));
        let claim = |term: usize| residual_variances[term].powi(4) * chance(term);
        newcomers.sort_by(|&a, &b| claim(b).total_cmp(&claim(a)));
        newcomers.truncate(budget.div_ceil(2));

        let values = self.values(&spread_over(0..len, USERS));
        let importance: Vec<f64> =
            values.row_iter().zip(own).map(|(row, own)| own * row.squared_norm_l2()).collect();
        let mut leavers = Vec::from_iter(0..budget);
        leavers.sort_by(|&a, &b| importance[a].total_cmp(&importance[b]));
        Ok(leavers.into_iter().zip(newcomers).collect())
    }

    /// Whether some input has moved, or spread, since the landmarks were chosen.
    fn has_shifted(&self) -> bool {
        let [old, new] = [self.landmarks, self.recent].map(|points| {
            let mut sums = vec![[0.0; 2]; self.dim];
            let count = (points.len() / self.dim) as f64;
            for point in points.chunks_exact(self.dim) {
                for ((sums, x), origin) in sums.iter_mut().zip(point).zip(self.landmarks) {
                    *sums = [sums[0] + (x - origin), sums[1] + (x - origin) * (x - origin)];
                }
            }
            Vec::from_iter(
                sums.iter()
                    .map(|[sum, squares]| (sum / count, squares / count - (sum / count).powi(2))),
            )
        });
        old.iter().zip(new).any(|(old, new)| {
            (new.0 - old.0).powi(2) > SHIFT * SHIFT * old.1 || new.1 > (1.0 + SHIFT).powi(2) * old.1
        })
    }

    fn residual_variances(&self, factor: &InverseFactor, terms: &[usize]) -> Vec<f64> {
        let residual_variances = terms.par_chunks(USERS).flat_map_iter(|terms| {
            let spanned = factor.spanned_parts(&self.values(terms));
            terms
                .iter()
                .zip(spanned)
                .map(|(&term, spanned)| 1.0 - spanned / self.size(self.point(term)))
        });
        residual_variances.collect()
    }

    /// The kernel's values without its amplitude, with a column for each of these recent points.
    fn values(&self, terms: &[usize]) -> Mat<f64> {
        Mat::from_fn(self.landmarks.len() / self.dim, terms.len(), |i, j| {
            self.kernel.evaluate(&self.landmarks[i * self.dim..][..self.dim], self.point(terms[j]))
                / self.kernel.amplitude()
        })
    }

    fn size(&self, point: &[f64]) -> f64 {
        (self.kernel.evaluate(point, point) / self.kernel.amplitude()).max(f64::MIN_POSITIVE)
    }

    fn point(&self, term: usize) -> &[f64] {
        &self.recent[term * self.dim..][..self.dim]
    }
}

/// Exchanges items of `width` numbers between the compacted and the recent part of a list.
pub(crate) fn exchange(list: &mut [f64], compacted: usize, width: usize, swaps: &[(usize, usize)]) {
    let (compacted, recent) = list.split_at_mut(compacted * width);
    for &(place, term) in swaps {
        compacted[place * width..][..width].swap_with_slice(&mut recent[term * width..][..width]);
    }
}

fn spread_over(terms: std::ops::Range<usize>, count: usize) -> Vec<usize> {
    terms.clone().rev().step_by(terms.len().div_ceil(count)).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
