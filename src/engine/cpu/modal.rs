//! An ensemble on the CPU: a replicate to a thread, whose lanes share each sample.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    Result,
    engine::modal::{
        Counter, Distribution, Ensemble, LaneSteps, ModalEngine, Move, Steps, Update, Visits, each,
        reference,
    },
    simd::vectorized,
};

/// Samples whose noise is drawn together, and the numbers in a cache line.
const NOISES: usize = 16;
const LINE: usize = 8;

pub(crate) struct CpuModal {
    ensemble: Ensemble,
    /// Whether it takes its steps as the reference does.
    is_literal: bool,
    state: Vec<f64>,
    readings: Vec<f64>,
}

impl CpuModal {
    pub fn new(ensemble: Ensemble, state: Vec<f64>, is_literal: bool) -> Self {
        Self { ensemble, is_literal, state, readings: Vec::new() }
    }

    /// The row of a lane that is measured, in each replicate.
    fn measured(&self, lane: usize) -> Vec<&[f64]> {
        let ensemble = &self.ensemble;
        let first = ensemble.rows() * lane + usize::from(ensemble.averages);
        let rows = self.state.chunks(ensemble.dim());
        rows.skip(first).step_by(ensemble.rows() * ensemble.lanes).collect()
    }
}

impl ModalEngine for CpuModal {
    fn advance(&mut self, steps: &Steps) -> Result<()> {
        let ensemble = &self.ensemble;
        let lanes = ensemble.by_lane(steps);
        let channel = ensemble.rows() * ensemble.dim();
        let states = self.state.par_chunks_mut(channel * ensemble.lanes);
        states.zip(ensemble.replicates.clone()).for_each(|(state, replicate)| {
            let state = &mut state[channel * steps.first_lane..];
            let counter = Counter { seed: ensemble.seed, replicate };
            if !self.is_literal {
                return walk(ensemble, counter, steps.drawn, &lanes, state);
            }
            for (state, &lane) in state.chunks_mut(channel).zip(&lanes) {
                reference::walk(ensemble, counter, steps.drawn, lane, state);
            }
        });
        Ok(())
    }

    fn measure(&mut self, lane: usize, weights: &[f64], centres: [&[f64]; 2]) -> Result<()> {
        let distances = |measured: &[f64]| {
            centres.map(|centre| {
                let gaps = measured.iter().zip(centre).map(|(value, centre)| value - centre);
                gaps.zip(weights).map(|(gap, weight)| weight * gap * gap).sum::<f64>()
            })
        };
        let found: Vec<f64> = self.measured(lane).into_iter().flat_map(distances).collect();
        self.readings.extend(found);
        Ok(())
    }

    fn measure_residuals(&mut self, lane: usize, samples: u32) -> Result<()> {
        let Ensemble { distribution, seed, replicates, .. } = &self.ensemble;
        let mean_square = |(error, replicate): (&[f64], u32)| {
            let counter = Counter { seed: *seed, replicate };
            let features = &mut vec![0.0; error.len()];
            let mut draws = Draws { distribution, counter, visits: Visits::Fresh, features };
            let mut squares = 0.0;
            vectorized(
                #[inline(always)]
                || {
                    draws.each(
                        0..samples.into(),
                        #[inline(always)]
                        |sample| squares += sample.residual(error, 0.0).powi(2),
                    );
                },
            );
            squares / f64::from(samples)
        };
        let errors = self.measured(lane).into_par_iter().zip(replicates.clone());
        let found: Vec<f64> = errors.map(mean_square).collect();
        self.readings.extend(found);
        Ok(())
    }

    fn readings(&mut self) -> Result<Vec<f64>> {
        Ok(std::mem::take(&mut self.readings))
    }

    fn state(&mut self) -> Result<Vec<f64>> {
        Ok(self.state.clone())
    }
}

/// One replicate's samples.
struct Draws<'a> {
    distribution: &'a Distribution,
    counter: Counter,
    visits: Visits,
    features: &'a mut [f64],
}

struct Sample<'a> {
    features: &'a [f64],
    noise: f64,
    /// What its target gains for each unit of the course.
    drift: f64,
}

impl Draws<'_> {
    #[inline(always)]
    fn each(&mut self, times: Range<u64>, mut take: impl FnMut(Sample<'_>)) {
        let Self { distribution, counter, visits, features } = self;
        for first in times.clone().step_by(NOISES) {
            let indices: [u64; NOISES] = each(
                #[inline(always)]
                |i| counter.visit(*visits, first + i as u64),
            );
            let words = counter.blocks([0; NOISES], indices);
            let noises = distribution.noises(&words);
            for i in 0..(times.end - first).min(NOISES as u64) as usize {
                distribution.features(*counter, indices[i], [words[2][i], words[3][i]], features);
                let drift =
                    if let Some(drift) = &distribution.drift { dot(features, drift) } else { 0.0 };
                take(Sample { features, noise: noises[i], drift });
            }
        }
    }
}

impl Sample<'_> {
    #[inline(always)]
    fn residual(&self, error: &[f64], course: f64) -> f64 {
        dot(self.features, error) - course * self.drift - self.noise
    }
}

/// Takes one replicate's lanes through their steps, which follow so many samples.
fn walk(ensemble: &Ensemble, counter: Counter, drawn: u64, lanes: &[LaneSteps], state: &mut [f64]) {
    let Ensemble { distribution, visits, update, .. } = ensemble;
    let dim = ensemble.dim();
    let points = if *update == Update::Nesterov { lanes.len() * dim } else { 0 };
    // Working on aligned copies halves the cache lines that each step touches.
    let mut room = vec![0.0; LINE + 2 * dim + state.len() + points];
    let start = room.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE);
    let (features, rest) = room[start..].split_at_mut(dim);
    let (target, rest) = rest.split_at_mut(dim);
    let (copy, points) = rest[..state.len() + points].split_at_mut(state.len());
    target.copy_from_slice(&distribution.target);
    copy.copy_from_slice(state);

    let draws = Draws { distribution, counter, visits: *visits, features };
    let times = drawn..drawn + lanes[0].moves.iter().map(|it| it.batch).sum::<u64>();
    let mut walk = Walk { lanes, target, state: copy, points, averages: ensemble.averages };
    if *update == Update::Plain {
        vectorized(
            #[inline(always)]
            || walk.plainly(draws, times),
        );
    } else {
        vectorized(
            #[inline(always)]
            || walk.with_velocity(draws, times),
        );
    }
    state.copy_from_slice(copy);
}

struct Walk<'a> {
    lanes: &'a [LaneSteps<'a>],
    target: &'a [f64],
    state: &'a mut [f64],
    /// For Nesterov's momentum: the error at which each lane takes its gradient.
    points: &'a mut [f64],
    averages: bool,
}

impl Walk<'_> {
    #[inline(always)]
    fn plainly(&mut self, mut draws: Draws<'_>, times: Range<u64>) {
        let Self { lanes, target, state, averages, .. } = self;
        let dim = target.len();
        let mut index = 0;
        draws.each(
            times,
            #[inline(always)]
            |sample| {
                for (state, lane) in state.chunks_exact_mut(2 * dim).zip(*lanes) {
                    let Move { step, reg, share, course, .. } = lane.moves[index];
                    let (error, mean) = state.split_at_mut(dim);
                    let gain = step * sample.residual(error, course);
                    let decay = step * reg;
                    for ((error, target), z) in error.iter_mut().zip(*target).zip(sample.features) {
                        *error -= decay * (*error + target) + gain * z;
                    }
                    if *averages {
                        add_to_mean(mean, share, error);
                    }
                }
                index += 1;
            },
        );
    }

    /// A batch's gradient gathers in the velocity itself.
    #[inline(always)]
    fn with_velocity(&mut self, mut draws: Draws<'_>, times: Range<u64>) {
        let Self { lanes, target, state, points, averages } = self;
        let dim = target.len();
        let mut index = 0;
        let mut taken = 0;
        draws.each(
            times,
            #[inline(always)]
            |sample| {
                let batch = lanes[0].moves[index].batch;
                let mut points = points.chunks_exact_mut(dim);
                taken += 1;
                for (state, lane) in state.chunks_exact_mut(3 * dim).zip(*lanes) {
                    let Move { step, reg, momentum, share, course, .. } = lane.moves[index];
                    let (error, rest) = state.split_at_mut(dim);
                    let (mean, velocity) = rest.split_at_mut(dim);
                    let mut ahead = points.next();
                    if let (1, Some(ahead)) = (taken, &mut ahead) {
                        ahead.copy_from_slice(error);
                        descend(ahead, step * momentum, lane.factors(index), velocity);
                    }
                    let point = ahead.as_deref().unwrap_or(error);
                    if taken == 1 {
                        for ((w, p), target) in velocity.iter_mut().zip(point).zip(*target) {
                            *w = momentum * *w + reg * (p + target);
                        }
                    }
                    let gain = sample.residual(point, course) / batch as f64;
                    descend(velocity, -gain, None, sample.features);
                    if taken == batch {
                        descend(error, step, lane.factors(index), velocity);
                        if *averages {
                            add_to_mean(mean, share, error);
                        }
                    }
                }
                if taken == batch {
                    taken = 0;
                    index += 1;
                }
            },
        );
    }
}

#[inline(always)]
fn descend(values: &mut [f64], step: f64, factors: Option<&[f64]>, direction: &[f64]) {
    let Some(factors) = factors else {
        for (value, direction) in values.iter_mut().zip(direction) {
            *value -= step * direction;
        }
        return;
    };
    for ((value, direction), factor) in values.iter_mut().zip(direction).zip(factors) {
        *value -= step * factor * direction;
    }
}

#[inline(always)]
fn add_to_mean(mean: &mut [f64], share: f64, error: &[f64]) {
    for (mean, error) in mean.iter_mut().zip(error) {
        *mean += share * (error - *mean);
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
