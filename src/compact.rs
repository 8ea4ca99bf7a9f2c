//! Keeps a support small: merges repeated points, and projects what exceeds a budget onto landmarks.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use faer::{
    Mat, Side,
    linalg::solvers::{Llt, Solve},
};
use serde::{Deserialize, Serialize};

use crate::{
    Compute, Error, Kernel, Precision, Result, Space,
    engine::{Iterate, Runner},
};

/// Added to the diagonal of the landmarks' Gram matrix, relative to its mean. Less would inflate the
/// coefficients until `f32` could not evaluate them.
const JITTER: f64 = 1e-4;
/// The largest budget, whose Gram matrix and its factor take 4 GiB.
const MAX_BUDGET: usize = 16_384;

pub(crate) fn check_budget(budget: usize) -> Result<usize> {
    if (1..=MAX_BUDGET).contains(&budget) {
        return Ok(budget);
    }
    Err(Error::setting("budget", format!("must be from 1 to {MAX_BUDGET}, not {budget}")))
}

/// Compacts a support whose first `settled` points are distinct. The first distinct points, up to the
/// budget, are the landmarks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Compactor {
    pub budget: Option<usize>,
    pub settled: usize,
    /// Whether any term has been projected, so that the function is no longer exact.
    pub has_projected: bool,
    /// The place of each settled point, by its hash. Like `factor`, it is rebuilt on demand.
    #[serde(skip)]
    places: HashMap<u64, usize>,
    #[serde(skip)]
    factor: Option<Arc<Llt<f64>>>,
}

impl Compactor {
    pub fn new(budget: Option<usize>, settled: usize, has_projected: bool) -> Self {
        Self { budget, settled, has_projected, ..Self::default() }
    }

    /// How many new terms may gather before the next compaction. A learner pays for them as for any
    /// support, and pays once for the compaction.
    pub fn stretch(&self) -> usize {
        self.budget.unwrap_or(self.settled / 8).max(256)
    }

    /// Settles every term, and tells whether any was moved. An error changes nothing.
    pub fn compact(
        &mut self,
        kernel: &Kernel,
        dim: usize,
        support: &mut Vec<f64>,
        iterates: &mut [Iterate],
    ) -> Result<bool> {
        let mut places = std::mem::take(&mut self.places);
        let (kept, homes) = self.find_homes(&mut places, dim, support);
        let len = self.settled + homes.len();
        if kept.len() == support.len() {
            (self.places, self.settled) = (places, len);
            return Ok(false);
        }
        let mut compacted = iterates.to_vec();
        compacted.iter_mut().for_each(Iterate::detach_sum);
        let mut columns: Vec<_> = compacted
            .iter_mut()
            .flat_map(|f| [&mut f.coefficients, &mut f.sum_offsets])
            .filter(|column| !column.is_empty())
            .collect();

        let settled = self.settled;
        let homeless = || (settled..len).filter(|term| homes[term - settled].is_none());
        let strays: Vec<f64> =
            homeless().flat_map(|term| &support[term * dim..][..dim]).copied().collect();
        let stray_terms =
            columns.iter().map(|column| homeless().map(|term| column[term]).collect());
        let stray_terms: Vec<Vec<f64>> = stray_terms.collect();
        for column in &mut columns {
            let new_terms = column.split_off(settled);
            column.resize(kept.len() / dim, 0.0);
            for (home, coefficient) in homes.iter().zip(new_terms) {
                home.iter().for_each(|&home| column[home] += coefficient);
            }
        }
        if !strays.is_empty() {
            let projection = self.project(kernel, dim, &kept, strays, stray_terms)?;
            for (column, projected) in columns.iter_mut().zip(projection.col_iter()) {
                column.iter_mut().zip(projected.iter()).for_each(|(sum, part)| *sum += part);
            }
            self.has_projected = true;
        }
        iterates.swap_with_slice(&mut compacted);
        (self.places, self.settled, *support) = (places, kept.len() / dim, kept);
        Ok(true)
    }

    /// The points that stay, and the place among them of each unsettled term that has one.
    fn find_homes(
        &self,
        places: &mut HashMap<u64, usize>,
        dim: usize,
        support: &[f64],
    ) -> (Vec<f64>, Vec<Option<usize>>) {
        let (settled, unsettled) = support.split_at(self.settled * dim);
        if places.is_empty() {
            places.extend(settled.chunks(dim).map(hash).zip(0..));
        }
        let mut kept = settled.to_vec();
        let homes = unsettled.chunks(dim).map(|point| {
            let (key, next) = (hash(point), kept.len() / dim);
            let twin =
                places.get(&key).copied().filter(|&place| kept[place * dim..][..dim] == *point);
            twin.or_else(|| {
                self.budget.is_none_or(|budget| next < budget).then(|| {
                    kept.extend_from_slice(point);
                    places.insert(key, next);
                    next
                })
            })
        });
        let homes = homes.collect();
        (kept, homes)
    }

    /// The coefficients on the landmarks of the nearest function, in the RKHS, to each sum of terms.
    fn project(
        &mut self,
        kernel: &Kernel,
        dim: usize,
        landmarks: &[f64],
        points: Vec<f64>,
        terms: Vec<Vec<f64>>,
    ) -> Result<Mat<f64>> {
        let factor = match &self.factor {
            Some(factor) => factor,
            None => self.factor.insert(Arc::new(factorise(kernel, dim, landmarks)?)),
        };
        let (space, sums) = (Space::points(kernel.clone(), dim)?, terms.len());
        let exact = Compute::cpu().with_precision(Precision::F64);
        let values = Runner::of_functions(space, points, terms, exact).predict(landmarks)?;
        Ok(factor.solve(Mat::from_fn(landmarks.len() / dim, sums, |i, sum| values[i * sums + sum])))
    }
}

fn factorise(kernel: &Kernel, dim: usize, landmarks: &[f64]) -> Result<Llt<f64>> {
    let landmarks: Vec<_> = landmarks.chunks(dim).collect();
    let len = landmarks.len();
    let mean_diagonal = landmarks.iter().map(|z| kernel.evaluate(z, z)).sum::<f64>() / len as f64;
    let jitter = if mean_diagonal > 0.0 { JITTER * mean_diagonal } else { 1.0 };
    let lower = Mat::from_fn(len, len, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => 0.0,
        std::cmp::Ordering::Equal => kernel.evaluate(landmarks[i], landmarks[i]) + jitter,
        std::cmp::Ordering::Greater => kernel.evaluate(landmarks[i], landmarks[j]),
    });
    lower
        .llt(Side::Lower)
        .map_err(|_| Error::setting("kernel", "is not positive definite on the landmarks"))
}

fn hash(point: &[f64]) -> u64 {
    let mut hasher = DefaultHasher::new();
    // Adding zero makes −0 into 0, which it equals.
    point.iter().for_each(|x| (x + 0.0).to_bits().hash(&mut hasher));
    hasher.finish()
}
