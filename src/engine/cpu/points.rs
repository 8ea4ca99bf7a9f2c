//! Regression on points: evaluate the support in parallel, then walk each block in order.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    WORTH_A_THREAD, inside_pool,
    panels::{PANEL, Panels, Row},
    queries_per_task,
    tile::Pairs,
};
use crate::{
    Result,
    engine::{
        State,
        encoding::Encoding,
        plan::{Blocked, Job, Outcome, Plan, Segment, Trace, rescaled},
        probe::Stage,
    },
    simd::{Real, vectorized},
};

/// Samples in a block: many enough to share out, few enough that their own kernel values stay cached.
const BLOCK: usize = 256;
const BLOCK_PANELS: usize = BLOCK / PANEL;
/// Panels in a slice of the support, which one thread sums.
const SLICE: usize = 32;

pub(crate) struct Points<T> {
    job: Job,
    replicates: Vec<Support<T>>,
}

/// One replicate's points, and each lane's coefficients.
struct Support<T> {
    points: Panels<T>,
    coefficients: Panels<T>,
}

impl<T: Real> Points<T> {
    pub(in crate::engine) fn new(job: Job, state: &State) -> Self {
        let (encoding, lanes) = (&job.encoding, job.layout.lanes());
        let load = |(points, iterates): (&Vec<f64>, &[crate::engine::Iterate])| {
            let mut support =
                Support { points: Panels::new(encoding.depth()), coefficients: Panels::new(lanes) };
            let mut encoded = vec![T::zeroed(); encoding.depth()];
            for (j, point) in points.chunks(encoding.width()).enumerate() {
                encoding.encode(point, &mut encoded);
                support.points.push(encoded.iter().copied());
                support.coefficients.push(iterates.iter().map(|f| T::narrow(f.coefficients[j])));
            }
            support
        };
        let replicates = state.support.iter().zip(state.iterates.chunks(lanes)).map(load).collect();
        Self { job, replicates }
    }
}

impl<T: Real> Blocked for Points<T> {
    fn run(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let Self { job, replicates } = self;
        let (len, held) = (plan.batch.len(), replicates[0].points.len());
        let mut outcome = vec![Trace::default(); job.layout.channels()];
        inside_pool(len * (held + len) * job.encoding.depth(), || {
            let each = replicates.par_iter_mut().zip(outcome.par_chunks_mut(job.layout.lanes()));
            each.enumerate().for_each(|(replicate, (support, traces))| {
                let mut gram = vec![Row([T::zeroed(); PANEL]); len.min(BLOCK) * BLOCK_PANELS];
                for segment in plan.segments(held, BLOCK) {
                    support.learn(&Turn { job, plan, replicate, segment }, &mut gram, traces);
                }
            });
        });
        Ok(outcome)
    }

    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let Job { encoding, layout, .. } = &self.job;
        let (width, lanes, channels) = (encoding.width(), layout.lanes(), layout.channels());
        let (len, held) = (queries.len() / width, self.replicates[0].points.len());
        let task = task_size(len, held, encoding.depth());
        let mut values = vec![0.0; len * channels];
        let tasks = values.par_chunks_mut(task * channels).zip(queries.par_chunks(task * width));
        tasks.for_each(|(values, queries)| {
            let queries = encode(encoding, queries.chunks(width));
            for (replicate, support) in self.replicates.iter().enumerate() {
                let mut sums = vec![0.0; values.len() / layout.replicates];
                support.add_sums(encoding, &queries, held.div_ceil(PANEL), &mut sums);
                for (row, sums) in values.chunks_mut(channels).zip(sums.chunks(lanes)) {
                    row[replicate * lanes..][..lanes].copy_from_slice(sums);
                }
            }
        });
        Ok(values)
    }
}

/// One segment of one replicate.
struct Turn<'a> {
    job: &'a Job,
    plan: &'a Plan<'a>,
    replicate: usize,
    segment: Segment,
}

impl<T: Real> Support<T> {
    fn learn(&mut self, turn: &Turn<'_>, gram: &mut [Row<T>], traces: &mut [Trace]) {
        let Turn { job, plan, replicate, segment } = turn;
        let committed = (self.points.len() - segment.rows.start) / PANEL;
        let queries = job.probe.time(Stage::Update, || {
            let inputs = segment.samples.clone().map(|t| plan.batch.input(t, *replicate));
            let queries = encode(&job.encoding, inputs);
            for query in queries.chunks(job.encoding.depth()) {
                self.points.push(query.iter().copied());
                self.coefficients.push([]);
            }
            queries
        });
        let sums =
            job.probe.time(Stage::Evaluate, || self.pair_up(turn, &queries, committed, gram));
        job.probe.time(Stage::Resolve, || {
            for (lane, trace) in traces.iter_mut().enumerate() {
                vectorized(
                    #[inline(always)]
                    || self.walk(turn, lane, committed, &sums, gram, trace),
                );
            }
        });
    }

    /// Returns the new samples' sums over the committed panels, and stores their kernel values with
    /// the block in `gram`.
    fn pair_up(
        &self,
        turn: &Turn<'_>,
        queries: &[T],
        committed: usize,
        gram: &mut [Row<T>],
    ) -> Vec<f64> {
        let (encoding, rows) = (&turn.job.encoding, &turn.segment.rows);
        let (depth, lanes) = (encoding.depth(), turn.job.layout.lanes());
        let task = task_size(rows.len(), self.points.len(), depth);
        let mut sums = vec![0.0; rows.len() * lanes];
        let outputs =
            sums.par_chunks_mut(task * lanes).zip(gram.par_chunks_mut(task * BLOCK_PANELS));
        let tasks = queries.par_chunks(task * depth).zip(outputs).enumerate();
        tasks.for_each(|(index, (queries, (sums, gram)))| {
            self.add_sums(encoding, queries, committed, sums);
            let end = rows.end.min(rows.start + (index + 1) * task);
            let points = self.points.rows(committed..committed + end.div_ceil(PANEL));
            Pairs { encoding, queries, points }.store(gram, BLOCK_PANELS);
        });
        sums
    }

    /// The recursion itself. Later samples' coefficients are still zero, so a whole row can be summed.
    #[inline(always)]
    fn walk(
        &mut self,
        turn: &Turn<'_>,
        lane: usize,
        committed: usize,
        sums: &[f64],
        gram: &[Row<T>],
        trace: &mut Trace,
    ) {
        let Turn { job, plan, replicate, segment } = turn;
        let lanes = job.layout.lanes();
        let channel = replicate * lanes + lane;
        let factors = &plan.factors(channel)[segment.samples.clone()];
        let targets = plan.batch.targets_of(channel, segment.samples.start);
        for (i, (factors, (y, weight))) in factors.iter().zip(targets).enumerate() {
            let row = segment.rows.start + i;
            let coefficients = self.coefficients.rows(committed..committed + row / PANEL + 1);
            let in_block =
                dot(&gram[i * BLOCK_PANELS..], coefficients[lane..].iter().step_by(lanes));
            let sum = sums[i * lanes + lane] + in_block;
            let increment = T::narrow(weight * factors.gain * (y - factors.scale * sum));
            let index = committed * PANEL + row;
            if factors.rescale != 1.0 {
                for earlier in 0..index {
                    let stored = self.coefficients.at(earlier, lane);
                    *stored = T::narrow(rescaled((*stored).into(), factors.rescale, job.precision));
                }
            }
            *self.coefficients.at(index, lane) = increment;
            trace.sums.push(sum);
            trace.increments.push(increment.into());
        }
    }

    /// Adds the sums over the first `panels` panels.
    fn add_sums(&self, encoding: &Encoding, queries: &[T], panels: usize, sums: &mut [f64]) {
        let over = |slice: Range<usize>, sums: &mut [f64]| {
            let points = self.points.rows(slice.clone());
            Pairs { encoding, queries, points }.add_sums(self.coefficients.rows(slice), sums);
        };
        if panels <= SLICE {
            return over(0..panels, sums);
        }
        let partial = |start: usize| {
            let mut partial = vec![0.0; sums.len()];
            over(start..panels.min(start + SLICE), &mut partial);
            partial
        };
        let slices_per_task = WORTH_A_THREAD / (queries.len() * SLICE * PANEL) + 1;
        let starts = (0..panels).into_par_iter().step_by(SLICE).with_min_len(slices_per_task);
        let partials: Vec<_> = starts.map(partial).collect();
        for partial in partials {
            sums.iter_mut().zip(partial).for_each(|(sum, part)| *sum += part);
        }
    }
}

/// Each task reads the whole support from memory, so queries are divided only as far as the slices
/// would leave threads idle.
fn task_size(queries: usize, points: usize, depth: usize) -> usize {
    let slices = (points / (SLICE * PANEL)).max(1);
    queries_per_task(queries * slices, points * depth)
}

fn encode<'a, T: Real>(
    encoding: &Encoding,
    inputs: impl ExactSizeIterator<Item = &'a [f64]>,
) -> Vec<T> {
    let mut encoded = vec![T::zeroed(); inputs.len() * encoding.depth()];
    for (input, encoded) in inputs.zip(encoded.chunks_mut(encoding.depth())) {
        encoding.encode(input, encoded);
    }
    encoded
}

#[inline(always)]
fn dot<'a, T: Real>(values: &[Row<T>], coefficients: impl Iterator<Item = &'a Row<T>>) -> f64 {
    let mut sum = super::Sum::default();
    for (values, coefficients) in values.iter().zip(coefficients) {
        sum.add_products(&values.0, &coefficients.0);
    }
    sum.total()
}
