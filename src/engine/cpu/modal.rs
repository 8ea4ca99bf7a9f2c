//! An ensemble on the CPU: a replicate to a thread, whose lanes share each sample.

use rayon::prelude::*;

use crate::{
    Result,
    engine::modal::{Counter, Ensemble, ModalEngine, Move, each},
    simd::vectorized,
};

/// Steps whose noise is drawn together, and the numbers in a cache line.
const BATCH: usize = 16;
const LINE: usize = 8;

pub(crate) struct CpuModal {
    ensemble: Ensemble,
    state: Vec<f64>,
    readings: Vec<f64>,
}

impl CpuModal {
    pub fn new(ensemble: Ensemble, state: Vec<f64>) -> Self {
        Self { ensemble, state, readings: Vec::new() }
    }
}

impl ModalEngine for CpuModal {
    fn advance(&mut self, time: u64, first_lane: usize, moves: &[Move]) -> Result<()> {
        let ensemble = &self.ensemble;
        let dim = self.ensemble.distribution.target.len();
        let states = self.state.par_chunks_mut(2 * dim * ensemble.lanes);
        states.zip(ensemble.replicates.clone()).for_each(|(state, replicate)| {
            // Working on aligned copies halves the cache lines that each step touches.
            let state = &mut state[2 * dim * first_lane..];
            let mut room = vec![0.0; LINE + 2 * dim + state.len()];
            let start = room.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE);
            let (features, rest) = room[start..].split_at_mut(dim);
            let (target, lanes) = rest[..dim + state.len()].split_at_mut(dim);
            target.copy_from_slice(&ensemble.distribution.target);
            lanes.copy_from_slice(state);
            let counter = Counter { seed: ensemble.seed, replicate };
            vectorized(
                #[inline(always)]
                || walk(ensemble, counter, time, moves, [features, target, lanes]),
            );
            state.copy_from_slice(lanes);
        });
        Ok(())
    }

    fn measure(&mut self, lane: usize, weights: &[f64], centres: [&[f64]; 2]) -> Result<()> {
        let Ensemble { lanes, averages, .. } = &self.ensemble;
        let dim = weights.len();
        for state in self.state.chunks(2 * dim * lanes) {
            let measured = &state[(2 * lane + usize::from(*averages)) * dim..][..dim];
            self.readings.extend(centres.map(|centre| {
                let gaps = measured.iter().zip(centre).map(|(value, centre)| value - centre);
                gaps.zip(weights).map(|(gap, weight)| weight * gap * gap).sum::<f64>()
            }));
        }
        Ok(())
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        Ok(std::mem::take(&mut self.readings))
    }

    fn state(&mut self) -> Result<Vec<f64>> {
        Ok(self.state.clone())
    }
}

#[inline(always)]
fn walk(
    Ensemble { distribution, visits, averages, .. }: &Ensemble,
    counter: Counter,
    time: u64,
    moves: &[Move],
    [features, target, lanes]: [&mut [f64]; 3],
) {
    let dim = features.len();
    let steps = moves.len() / (lanes.len() / (2 * dim));
    for first in (0..steps).step_by(BATCH) {
        let indices: [u64; BATCH] = each(
            #[inline(always)]
            |i| counter.visit(*visits, time + (first + i) as u64),
        );
        let words = counter.blocks([0; BATCH], indices);
        for (i, noise) in distribution.noises(&words).into_iter().enumerate().take(steps - first) {
            distribution.features(counter, indices[i], [words[2][i], words[3][i]], features);
            let drift =
                if let Some(drift) = &distribution.drift { dot(features, drift) } else { 0.0 };
            for (lane, moves) in lanes.chunks_exact_mut(2 * dim).zip(moves.chunks_exact(steps)) {
                let Move { step, reg, share, course } = moves[first + i];
                let (error, mean) = lane.split_at_mut(dim);
                let gain = step * (dot(features, error) - course * drift - noise);
                let decay = step * reg;
                for ((error, target), z) in error.iter_mut().zip(&*target).zip(&*features) {
                    *error -= decay * (*error + target) + gain * z;
                }
                if *averages {
                    for (mean, error) in mean.iter_mut().zip(error) {
                        *mean += share * (*error - *mean);
                    }
                }
            }
        }
    }
}

/// Of whole runs, in an order that is the same on every platform.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    const SUMS: usize = 4 * LINE;
    let mut sums = [0.0; SUMS];
    for (a, b) in a.as_chunks::<SUMS>().0.iter().zip(b.as_chunks::<SUMS>().0) {
        for i in 0..SUMS {
            sums[i] += a[i] * b[i];
        }
    }
    let line: [f64; LINE] = each(
        #[inline(always)]
        |i| (sums[i] + sums[i + 16]) + (sums[i + 8] + sums[i + 24]),
    );
    ((line[0] + line[4]) + (line[2] + line[6])) + ((line[1] + line[5]) + (line[3] + line[7]))
}
