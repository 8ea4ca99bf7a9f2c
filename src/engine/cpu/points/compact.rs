//! Compaction on the CPU: blend, swap, fold and project.

use faer::Mat;
use rayon::prelude::*;

use super::{Replicate, Summing};
use crate::{
    engine::{
        blocked::{EngineSpec, Readback, compaction::Compaction},
        cpu::{inside_pool, terms::task_size},
        state::landmarks::InverseFactor,
    },
    simd::Real,
};

impl<T: Real> Replicate<T> {
    pub(super) fn compact(&mut self, job: &EngineSpec, compaction: &Compaction) -> Readback {
        let lanes = job.channels.lanes();
        self.blend(job, compaction);
        self.swap(job, compaction);
        self.compacted.load(&job.encoding.encoded(&compaction.new_points));
        self.compacted_in_full.iter_mut().for_each(|it| it.resize(self.compacted.len(), 0.0));
        self.fold(&compaction.folds);

        let mut projected_sums = Vec::new();
        if let Some(factor) = &compaction.projection {
            for lane in (0..lanes).filter(|_| job.holds_offsets) {
                let multiplier = compaction.multipliers[job.channels.schedule_of(lane)];
                self.detach(job, lane, self.recent.len(), multiplier);
            }
            let projected = inside_pool(factor.len().pow(2), || self.project(job, factor));
            for (lane, compacted) in self.compacted_in_full.iter_mut().enumerate() {
                compacted
                    .iter_mut()
                    .zip(projected.col_as_slice(lane))
                    .for_each(|(sum, it)| *sum += it);
            }
            projected_sums
                .extend((lanes..projected.ncols()).map(|it| projected.col_as_slice(it).to_vec()));
        }
        for (lane, compacted) in self.compacted_in_full.iter().enumerate() {
            for (term, &value) in compacted.iter().enumerate() {
                *self.compacted.coefficients.at(term, lane) = T::narrow(value);
            }
        }
        self.recent.points.clear();
        self.recent.coefficients.clear();
        Readback { held: self.compacted_in_full.clone(), projected_sums, ..Readback::default() }
    }

    /// Moves the lanes that hold means towards the first schedule's iterates of this interval.
    fn blend(&mut self, job: &EngineSpec, Compaction { shares, leading_scale, .. }: &Compaction) {
        let targets = job.channels.targets;
        let len = self.recent.len();
        let first = job.channels.lanes() - shares.len() * targets;
        let (leaders, means) = self.compacted_in_full.split_at_mut(first);
        for (index, mean) in means.iter_mut().enumerate() {
            let share = shares[index / targets];
            let leader = index % targets;
            for (mean, leader) in mean.iter_mut().zip(&leaders[leader]) {
                *mean += share * (leading_scale * leader - *mean);
            }
            for term in 0..len {
                let weight = share * leading_scale * (len - term) as f64 / len as f64;
                let coefficients = &mut self.recent.coefficients;
                *coefficients.at(term, first + index) =
                    T::narrow(weight * coefficients.get(term, leader).into());
            }
        }
    }

    fn swap(&mut self, job: &EngineSpec, Compaction { swaps, moved_points, .. }: &Compaction) {
        for (lane, compacted) in self.compacted_in_full.iter_mut().enumerate() {
            for &(place, term) in swaps {
                let leaving = T::narrow(compacted[place]);
                compacted[place] =
                    std::mem::replace(self.recent.coefficients.at(term, lane), leaving).into();
            }
        }
        if !swaps.is_empty() {
            self.reframe(&job.encoding, moved_points);
        }
    }

    /// Moves each of these recent terms to its compacted point.
    fn fold(&mut self, folds: &[(usize, usize)]) {
        for column in 0..self.recent.coefficients.depth() {
            for &(place, term) in folds {
                let moved =
                    std::mem::replace(self.recent.coefficients.at(term, column), T::zeroed());
                if let Some(compacted) = self.compacted_in_full.get_mut(column) {
                    compacted[place] += moved.into();
                }
            }
        }
    }

    /// The coefficients on the landmarks of the nearest function to each column of recent terms.
    fn project(
        &self,
        EngineSpec { encoding, .. }: &EngineSpec,
        factor: &InverseFactor,
    ) -> Mat<f64> {
        let len = factor.len();
        let depth = encoding.depth();
        let columns = self.recent.coefficients.depth();
        let task = task_size(len, self.recent.len(), depth);
        let mut values = vec![0.0; len * columns];
        values.par_chunks_mut(task * columns).enumerate().for_each(|(index, values)| {
            let mut queries = vec![T::zeroed(); values.len() / columns * depth];
            for (landmark, query) in (index * task..).zip(queries.chunks_exact_mut(depth)) {
                (0..depth).for_each(|k| query[k] = self.compacted.points.get(landmark, k));
            }
            self.recent.evaluate(encoding, &queries, self.recent.len(), Summing::Careful, values);
        });
        factor.solve(&Mat::from_fn(len, columns, |i, column| values[i * columns + column]))
    }
}
