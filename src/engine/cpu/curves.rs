//! Regression on curves. L_K X does not depend on β, so a block's directions are one matrix product,
//! formed in parallel while the block before it is walked.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Sum, inside_pool,
    panels::{PANEL, Panels, Row},
    queries_per_task,
    tile::Pairs,
};
use crate::{
    Result,
    engine::{
        State,
        plan::{Blocked, Job, Outcome, Plan, Trace, rescaled},
        probe::Stage,
    },
    simd::{Real, vectorized},
};

/// About how many values of curves make a block; it then stays in the cache until it is walked.
const BLOCK_VALUES: usize = 1 << 17;

pub(crate) struct Curves<T> {
    job: Job,
    /// The grid's Gram matrix, unless it is the identity.
    gram: Option<Panels<T>>,
    /// Each channel's β. The walk is cheap beside the product, so it is always in `f64`.
    slopes: Vec<Vec<f64>>,
}

/// Consecutive samples of one replicate.
struct Block<T> {
    samples: Range<usize>,
    /// Each curve times the quadrature weights.
    weighted: Vec<T>,
    /// Each L_K X, padded to whole rows; empty for the identity kernel.
    directions: Vec<Row<T>>,
}

impl<T: Real> Curves<T> {
    pub(in crate::engine) fn new(job: Job, gram: Option<&[f64]>, state: &State) -> Self {
        let width = job.encoding.width();
        let gram = gram.map(|gram| {
            let mut panels = Panels::new(width);
            gram.chunks(width).for_each(|row| panels.push(row.iter().map(|&k| T::narrow(k))));
            panels
        });
        Self { job, gram, slopes: state.iterates.iter().map(|f| f.slope.clone()).collect() }
    }

    fn learn(&self, plan: &Plan<'_>, replicate: usize, traces: &mut [Trace]) {
        let (len, probe) = (plan.batch.len(), &self.job.probe);
        let block = (BLOCK_VALUES / self.job.encoding.width()).clamp(64, 1024);
        let from = |start: usize| start.min(len)..len.min(start + block);
        let empty = || Block { samples: 0..0, weighted: Vec::new(), directions: Vec::new() };
        let (mut current, mut next) = (empty(), empty());
        probe.time(Stage::Evaluate, || self.form(plan, replicate, from(0), &mut current));
        while !current.samples.is_empty() {
            let mut walk = || {
                probe.time(Stage::Resolve, || self.walk_lanes(plan, replicate, &current, traces))
            };
            let samples = from(current.samples.end);
            if samples.is_empty() {
                return walk();
            }
            let form =
                || probe.time(Stage::Evaluate, || self.form(plan, replicate, samples, &mut next));
            rayon::join(form, walk);
            std::mem::swap(&mut current, &mut next);
        }
    }

    fn form(&self, plan: &Plan<'_>, replicate: usize, samples: Range<usize>, block: &mut Block<T>) {
        let encoding = &self.job.encoding;
        let width = encoding.width();
        let stride = width.div_ceil(PANEL);
        let encode = |first: usize, weighted: &mut [T]| {
            vectorized(
                #[inline(always)]
                || {
                    for (t, weighted) in (first..).zip(weighted.chunks_mut(width)) {
                        encoding.encode(plan.batch.input(t, replicate), weighted);
                    }
                },
            );
        };
        block.samples = samples.clone();
        block.weighted.resize(samples.len() * width, T::zeroed());
        let Some(gram) = &self.gram else { return encode(samples.start, &mut block.weighted) };
        block.directions.resize(samples.len() * stride, Row([T::zeroed(); PANEL]));
        // Short tasks, since the thread that walks joins in late.
        let task = queries_per_task(samples.len() / 4, width * width);
        let directions = block.directions.par_chunks_mut(task * stride);
        let tasks = block.weighted.par_chunks_mut(task * width).zip(directions).enumerate();
        tasks.for_each(|(index, (queries, directions))| {
            encode(samples.start + index * task, queries);
            Pairs { encoding, queries, points: gram.rows(0..stride) }.store(directions, stride);
        });
    }

    fn walk_lanes(
        &self,
        plan: &Plan<'_>,
        replicate: usize,
        block: &Block<T>,
        traces: &mut [Trace],
    ) {
        let lanes_per_task = BLOCK_VALUES / block.weighted.len() + 1;
        traces.par_iter_mut().enumerate().with_min_len(lanes_per_task).for_each(|(lane, trace)| {
            let channel = replicate * self.job.layout.lanes() + lane;
            vectorized(
                #[inline(always)]
                || self.walk(plan, channel, block, trace),
            );
        });
    }

    /// The recursion itself.
    #[inline(always)]
    fn walk(&self, plan: &Plan<'_>, channel: usize, block: &Block<T>, trace: &mut Trace) {
        let width = self.job.encoding.width();
        let stride = width.div_ceil(PANEL);
        let factors = &plan.factors(channel)[block.samples.clone()];
        let targets = plan.batch.targets_of(channel, block.samples.start);
        for (i, (factors, (y, weight))) in factors.iter().zip(targets).enumerate() {
            let weighted = &block.weighted[i * width..][..width];
            let mut sum = Sum::default();
            sum.add_products(&trace.slope, weighted);
            let sum = sum.total();
            let increment = weight * factors.gain * (y - factors.scale * sum);
            if factors.rescale != 1.0 {
                for value in &mut trace.slope {
                    *value = rescaled(*value, factors.rescale, self.job.precision);
                }
            }
            for (panel, slope) in trace.slope.chunks_mut(PANEL).enumerate() {
                let direction = match self.gram {
                    Some(_) => &block.directions[i * stride + panel].0,
                    None => &weighted[panel * PANEL..],
                };
                for (value, &direction) in slope.iter_mut().zip(direction) {
                    *value += increment * direction.into();
                }
            }
            trace.sums.push(sum);
            trace.increments.push(increment);
        }
    }
}

impl<T: Real> Blocked for Curves<T> {
    fn run(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let begin = |slope: &Vec<f64>| Trace { slope: slope.clone(), ..Trace::default() };
        let mut outcome: Outcome = self.slopes.iter().map(begin).collect();
        inside_pool(plan.batch.inputs.len() * self.job.encoding.width(), || {
            let replicates = outcome.par_chunks_mut(self.job.layout.lanes()).enumerate();
            replicates.for_each(|(replicate, traces)| self.learn(plan, replicate, traces));
        });
        for (slope, trace) in self.slopes.iter_mut().zip(&outcome) {
            slope.copy_from_slice(&trace.slope);
        }
        Ok(outcome)
    }
}
