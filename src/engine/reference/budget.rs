//! The reference's own compaction: repeated points by comparison, and projection by a Cholesky solve.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use faer::{
    Mat, Side,
    linalg::solvers::{Llt, Solve},
};

use super::evaluate;
use crate::{
    Error, Kernel, Result,
    engine::{Basis, Iterate, State, Support, state::exchange},
    memory,
};

/// Keeps the last landmarks and their factor, which takes cubic time.
#[derive(Clone, Default)]
pub(super) struct LiteralProjector(Arc<Mutex<Option<Factored>>>);

type Factored = (Vec<f64>, Llt<f64>);

/// mean ← (1 − share) mean + share · (the plain average of the first schedule's iterates of this interval).
pub(super) fn update_means(state: &mut State) {
    let Some(means) = state.compacting().and_then(|compacting| compacting.means.as_ref()) else {
        return;
    };
    let terms = state.terms();
    let targets = state.channels.targets;
    let first = state.stepping() * state.channels.targets;
    let len = terms - state.compacted();
    let shares = means.shares(state.samples, len);
    let (leaders, means) = state.iterates.split_at_mut(first);
    for (index, Iterate { coefficients, .. }) in means.iter_mut().enumerate() {
        let share = shares[index / targets];
        let leader = &leaders[index % targets].coefficients;
        for (term, mean) in coefficients.iter_mut().enumerate() {
            let presence = ((terms - term) as f64 / len as f64).min(1.0);
            *mean = (1.0 - share) * *mean + share * presence * leader[term];
        }
    }
}

/// Puts the points that are to be the landmarks first. Only that choice is shared with the engines.
pub(super) fn renew_landmarks(State { basis, iterates, samples, .. }: &mut State) -> Result<()> {
    let Basis::Points(Support { kernel, dim, points, compacting: Some(compacting), .. }) = basis
    else {
        return Ok(());
    };
    let (landmarks, recent) = points[0].split_at(compacting.compacted * *dim);
    for (place, term) in (exchange::Candidates {
        kernel,
        dim: *dim,
        compacting,
        landmarks,
        recent,
        samples: *samples,
    })
    .swaps()?
    {
        compacting.has_moved = true;
        let term = compacting.compacted + term;
        (0..*dim).for_each(|k| points[0].swap(place * *dim + k, term * *dim + k));
        iterates.iter_mut().for_each(|f| f.coefficients.swap(place, term));
    }
    Ok(())
}

impl LiteralProjector {
    /// Rewrites each of `sums`, the coefficients of a function, over the first distinct points.
    pub fn compact(&self, support: &mut Support, sums: Vec<&mut Vec<f64>>) -> Result<()> {
        let Support { kernel, dim, points, compacting: Some(compacting), .. } = support else {
            return Ok(());
        };
        let mut kept = Vec::new();
        let mut strays = Vec::new();
        let mut places = BTreeMap::new();
        let mut homes = Vec::new();
        for point in points[0].chunks(*dim) {
            // Adding zero makes −0 into 0, which it equals.
            let key: Vec<u64> = point.iter().map(|x| (x + 0.0).to_bits()).collect();
            if !places.contains_key(&key) && compacting.budget.is_none_or(|it| places.len() < it) {
                places.insert(key.clone(), places.len());
                kept.extend_from_slice(point);
            }
            homes.push(places.get(&key).copied());
            if !places.contains_key(&key) {
                strays.extend_from_slice(point);
            }
        }
        for sum in sums {
            let mut compacted = vec![0.0; places.len()];
            let mut stray_terms = Vec::new();
            for (home, &coefficient) in homes.iter().zip(sum.iter()) {
                match *home {
                    Some(place) => compacted[place] += coefficient,
                    None => stray_terms.push(coefficient),
                }
            }
            if !strays.is_empty() {
                let at = |i: usize, _| {
                    evaluate(kernel, &strays, &stray_terms, &kept[i * *dim..][..*dim])
                };
                let projection = self.solve(
                    kernel,
                    *dim,
                    &kept,
                    compacting.jitter(),
                    Mat::from_fn(places.len(), 1, at),
                )?;
                compacted
                    .iter_mut()
                    .zip(projection.col(0).iter())
                    .for_each(|(sum, part)| *sum += part);
            }
            *sum = compacted;
        }
        compacting.compacted = places.len();
        points[0] = kept;
        compacting.has_projected |= !strays.is_empty();
        Ok(())
    }

    /// (K + jitter)⁻¹ `values`, where K is the landmarks' Gram matrix.
    fn solve(
        &self,
        kernel: &Kernel,
        dim: usize,
        landmarks: &[f64],
        jitter: f64,
        values: Mat<f64>,
    ) -> Result<Mat<f64>> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let factor = match last.take().filter(|(known, _)| known == landmarks) {
            Some(factored) => factored,
            None => {
                (landmarks.to_vec(), factorise(kernel, landmarks.chunks(dim).collect(), jitter)?)
            }
        };
        Ok(last.insert(factor).1.solve(values))
    }
}

fn factorise(kernel: &Kernel, landmarks: Vec<&[f64]>, jitter: f64) -> Result<Llt<f64>> {
    let len = landmarks.len();
    // The matrix and its factor, which faer would claim with no way to fail.
    memory::require(&format!("a budget of {len}"), 2 * len * len)?;
    let mean_diagonal = landmarks.iter().map(|z| kernel.evaluate(z, z)).sum::<f64>() / len as f64;
    let jitter = if mean_diagonal > 0.0 { jitter * mean_diagonal } else { 1.0 };
    let lower = Mat::from_fn(len, len, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => 0.0,
        std::cmp::Ordering::Equal => kernel.evaluate(landmarks[i], landmarks[i]) + jitter,
        std::cmp::Ordering::Greater => kernel.evaluate(landmarks[i], landmarks[j]),
    });
    lower
        .llt(Side::Lower)
        .map_err(|_| Error::setting("kernel", "is not positive definite on the landmarks"))
}
