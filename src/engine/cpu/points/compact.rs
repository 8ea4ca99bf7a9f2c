//! Compaction on the CPU: fold, project, and settle.

use faer::Mat;
use rayon::prelude::*;

use super::Replicate;
use crate::{
    engine::{
        blocked::{Job, Outcome},
        compaction::Compaction,
        cpu::{inside_pool, terms::task_size},
        landmarks::InverseFactor,
    },
    simd::Real,
};

impl<T: Real> Replicate<T> {
    pub(super) fn compact(&mut self, job: &Job, compaction: &Compaction) -> Outcome {
        let lanes = job.channels.lanes();
        self.settled.load(&job.encoding.encoded(&compaction.new_points));
        self.settled_in_full.iter_mut().for_each(|it| it.resize(self.settled.len(), 0.0));
        self.fold(&compaction.folds);

        let mut projected_sums = Vec::new();
        if let Some(factor) = &compaction.projection {
            for lane in (0..lanes).filter(|_| job.holds_offsets) {
                let multiplier = compaction.multipliers[job.channels.schedule_of(lane)];
                self.detach(job, lane, self.recent.len(), multiplier);
            }
            let projected = inside_pool(factor.len().pow(2), || self.project(job, factor));
            for (lane, settled) in self.settled_in_full.iter_mut().enumerate() {
                settled
                    .iter_mut()
                    .zip(projected.col_as_slice(lane))
                    .for_each(|(sum, it)| *sum += it);
            }
            projected_sums
                .extend((lanes..projected.ncols()).map(|it| projected.col_as_slice(it).to_vec()));
        }
        for (lane, settled) in self.settled_in_full.iter().enumerate() {
            for (term, &value) in settled.iter().enumerate() {
                *self.settled.coefficients.at(term, lane) = T::narrow(value);
            }
        }
        self.recent.points.clear();
        self.recent.coefficients.clear();
        Outcome { held: self.settled_in_full.clone(), projected_sums, ..Outcome::default() }
    }

    /// Moves each of these recent terms to its settled point.
    fn fold(&mut self, folds: &[(usize, usize)]) {
        for column in 0..self.recent.coefficients.depth() {
            for &(place, term) in folds {
                let moved =
                    std::mem::replace(self.recent.coefficients.at(term, column), T::zeroed());
                if let Some(settled) = self.settled_in_full.get_mut(column) {
                    settled[place] += moved.into();
                }
            }
        }
    }

    /// The coefficients on the landmarks of the nearest function to each column of recent terms.
    fn project(&self, Job { encoding, .. }: &Job, factor: &InverseFactor) -> Mat<f64> {
        let (len, depth, columns) =
            (factor.len(), encoding.depth(), self.recent.coefficients.depth());
        let task = task_size(len, self.recent.len(), depth);
        let mut values = vec![0.0; len * columns];
        values.par_chunks_mut(task * columns).enumerate().for_each(|(index, values)| {
            let mut queries = vec![T::zeroed(); values.len() / columns * depth];
            for (landmark, query) in (index * task..).zip(queries.chunks_exact_mut(depth)) {
                (0..depth).for_each(|k| query[k] = self.settled.points.get(landmark, k));
            }
            self.recent.evaluate(encoding, &queries, self.recent.len(), values);
        });
        factor.solve(&Mat::from_fn(len, columns, |i, column| values[i * columns + column]))
    }
}
