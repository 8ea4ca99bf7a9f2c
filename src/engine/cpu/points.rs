//! Regression on points: evaluate the support in parallel, then walk each block in order.

mod compact;

use std::collections::VecDeque;

use rayon::prelude::*;

use super::{
    inside_pool, interleave,
    panels::{PANEL, Row},
    terms::{CpuTerms, task_size},
    tile::{Pairs, Summing},
};
use crate::{
    Result,
    engine::{
        Feed, State, Support,
        blocked::{
            Blocked, Edit, EngineSpec, Found, Readback,
            plan::{Factors, Segment, StepPlan},
        },
        profiler::ProfiledStep,
        state::{encoding::Encoding, keep},
    },
    simd::{DotProduct, Real, vectorized},
};

/// Samples in a block: many enough to share out, few enough that their own kernel values stay cached.
const BLOCK: usize = 256;
const BLOCK_PANELS: usize = BLOCK / PANEL;

pub(crate) struct CpuPoints<T> {
    job: EngineSpec,
    replicates: Vec<Replicate<T>>,
    readbacks: VecDeque<Readback>,
}

struct Replicate<T> {
    compacted: CpuTerms<T>,
    /// Each lane's compacted coefficients in full, since they add up many small changes.
    compacted_in_full: Vec<Vec<f64>>,
    /// Blocks are counted from the first of these.
    recent: CpuTerms<T>,
    /// The kernel values of a block's new rows with its own points.
    gram: Vec<Row<T>>,
}

/// One segment of one replicate.
struct ReplicateSegment<'a> {
    job: &'a EngineSpec,
    plan: &'a StepPlan,
    rows: &'a Feed<'a>,
    replicate: usize,
    segment: Segment,
}

impl<T: Real> CpuPoints<T> {
    pub(in crate::engine) fn new(
        job: EngineSpec,
        state: &State,
        support: &Support,
        sum_unit: f64,
    ) -> Self {
        let lanes = job.channels.lanes();
        let compacted = state.compacted();
        let start = |(points, iterates): (&Vec<f64>, &[crate::engine::Iterate])| {
            let mut replicate = Replicate {
                compacted: CpuTerms::new(&job.encoding, lanes),
                compacted_in_full: iterates
                    .iter()
                    .map(|f| f.coefficients[..compacted].to_vec())
                    .collect(),
                recent: CpuTerms::new(&job.encoding, job.columns() / job.channels.replicates),
                gram: Vec::new(),
            };
            for term in 0..compacted {
                replicate
                    .compacted
                    .coefficients
                    .push(iterates.iter().map(|f| T::narrow(f.coefficients[term])));
            }
            for term in compacted..state.terms() {
                replicate
                    .recent
                    .coefficients
                    .push(job.recent_term(iterates, term, sum_unit).map(T::narrow));
            }
            replicate.reframe(&job.encoding, points);
            replicate
        };
        let replicates =
            support.points.iter().zip(state.iterates.chunks(lanes)).map(start).collect();
        Self { job, replicates, readbacks: VecDeque::new() }
    }
}

impl<T: Real> Blocked for CpuPoints<T> {
    fn submit(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()> {
        let Self { job, replicates, readbacks } = self;
        let len = plan.len();
        let position = replicates[0].recent.len();
        let mut found: Vec<_> =
            (0..job.channels.count()).map(|_| Vec::with_capacity(len)).collect();
        inside_pool(len * (replicates[0].len() + len) * job.encoding.depth(), || {
            let each = replicates.par_iter_mut().zip(found.par_chunks_mut(job.channels.lanes()));
            each.enumerate().for_each(|(replicate, (terms, found))| {
                for segment in plan.segments(position, BLOCK, BLOCK) {
                    terms.learn(&ReplicateSegment { job, plan, rows, replicate, segment }, found);
                }
                // With many replicates, they would add up to more than the supports.
                if job.channels.replicates > 1 {
                    terms.gram = Vec::new();
                }
            });
        });
        readbacks.push_back(Readback { found: interleave(found), ..Readback::default() });
        Ok(())
    }

    fn apply(&mut self, edit: Edit<'_>) -> Result<()> {
        let Self { job, replicates, readbacks } = self;
        match edit {
            Edit::Compact(compaction) => {
                readbacks.push_back(
                    job.profiler
                        .time(ProfiledStep::Update, || replicates[0].compact(job, compaction)),
                );
            }
            Edit::Reframe { encoding, points } => {
                replicates
                    .iter_mut()
                    .zip(points)
                    .for_each(|(it, points)| it.reframe(&encoding, points));
                job.profiler.note_formula(&encoding);
                job.encoding = encoding;
            }
            Edit::KeepLanes { channels, kept } => {
                let lanes = &kept[..channels.lanes()];
                for Replicate { compacted, compacted_in_full, recent, .. } in replicates {
                    let columns = job.kept_columns(lanes, recent.coefficients.depth());
                    recent.coefficients = recent.coefficients.select(&columns);
                    compacted.coefficients = compacted.coefficients.select(lanes);
                    keep(compacted_in_full, lanes);
                }
                job.channels = channels;
            }
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Readback> {
        Ok(self.readbacks.pop_front().unwrap_or_default())
    }

    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let EngineSpec { encoding, channels, .. } = &self.job;
        let width = encoding.width();
        let lanes = channels.lanes();
        let count = channels.count();
        let len = queries.len() / width;
        let task = task_size(len, self.replicates[0].len(), encoding.depth());
        let mut values = vec![0.0; len * count];
        let tasks = values.par_chunks_mut(task * count).zip(queries.par_chunks(task * width));
        tasks.for_each(|(values, queries)| {
            let queries = encoding.encoded(queries);
            for (index, replicate) in self.replicates.iter().enumerate() {
                let mut sums = vec![0.0; values.len() / channels.replicates];
                replicate.evaluate(
                    encoding,
                    &queries,
                    replicate.recent.len(),
                    Summing::Plain,
                    &mut sums,
                );
                for (row, sums) in values.chunks_mut(count).zip(sums.chunks(lanes)) {
                    row[index * lanes..][..lanes].copy_from_slice(sums);
                }
            }
        });
        Ok(values)
    }
}

impl<T: Real> Replicate<T> {
    fn len(&self) -> usize {
        self.compacted.len() + self.recent.len()
    }

    fn reframe(&mut self, encoding: &Encoding, points: &[f64]) {
        let (compacted, recent) =
            points.split_at(self.compacted.coefficients.len() * encoding.width());
        self.compacted.reframe(encoding, compacted);
        self.recent.reframe(encoding, recent);
    }

    /// Adds the sums over the compacted terms and this many recent ones.
    fn evaluate(
        &self,
        encoding: &Encoding,
        queries: &[T],
        recent: usize,
        summing: Summing,
        sums: &mut [f64],
    ) {
        self.compacted.evaluate(encoding, queries, self.compacted.len(), summing, sums);
        self.recent.evaluate(encoding, queries, recent, summing, sums);
    }

    fn learn(&mut self, part: &ReplicateSegment<'_>, found: &mut [Vec<Found>]) {
        let ReplicateSegment { job, rows, replicate, segment, .. } = part;
        let block_start = self.recent.len() - segment.rows.start;
        let mut queries = vec![T::zeroed(); segment.rows.len() * job.encoding.depth()];
        job.profiler.time(ProfiledStep::Update, || {
            let inputs = segment.samples.clone().map(|t| rows.input(t, *replicate));
            job.encoding.encode_each(inputs, &mut queries);
            self.recent.load(&queries);
        });
        let mut gram = std::mem::take(&mut self.gram);
        gram.resize(gram.len().max(segment.rows.len() * BLOCK_PANELS), Row([T::zeroed(); PANEL]));
        let sums = job
            .profiler
            .time(ProfiledStep::Evaluate, || self.pair_up(part, &queries, block_start, &mut gram));
        job.profiler.time(ProfiledStep::Resolve, || {
            for (lane, found) in found.iter_mut().enumerate() {
                vectorized(
                    #[inline(always)]
                    || self.walk(part, lane, block_start, &sums, &gram, found),
                );
            }
        });
        self.gram = gram;
    }

    /// Returns the new samples' sums over the terms before their block, and stores their kernel
    /// values with the block in `gram`.
    fn pair_up(
        &self,
        part: &ReplicateSegment<'_>,
        queries: &[T],
        block_start: usize,
        gram: &mut [Row<T>],
    ) -> Vec<f64> {
        let encoding = &part.job.encoding;
        let rows = &part.segment.rows;
        let depth = encoding.depth();
        let lanes = part.job.channels.lanes();
        let task = task_size(rows.len(), self.len(), depth);
        let mut sums = vec![0.0; rows.len() * lanes];
        let outputs =
            sums.par_chunks_mut(task * lanes).zip(gram.par_chunks_mut(task * BLOCK_PANELS));
        let tasks = queries.par_chunks(task * depth).zip(outputs).enumerate();
        tasks.for_each(|(index, (queries, (sums, gram)))| {
            self.evaluate(encoding, queries, block_start, Summing::Careful, sums);
            let end = block_start + rows.end.min(rows.start + (index + 1) * task);
            let points = self.recent.points.rows(block_start / PANEL..end.div_ceil(PANEL));
            Pairs { encoding, queries, points }.store(gram, BLOCK_PANELS);
        });
        sums
    }

    /// The recursion itself. Later samples' coefficients are still zero, so a whole row can be summed.
    #[inline(always)]
    fn walk(
        &mut self,
        part: &ReplicateSegment<'_>,
        lane: usize,
        block_start: usize,
        sums: &[f64],
        gram: &[Row<T>],
        found: &mut Vec<Found>,
    ) {
        let ReplicateSegment { job, plan, rows, replicate, segment } = part;
        let lanes = job.channels.lanes();
        let columns = self.recent.coefficients.depth();
        let channel = replicate * lanes + lane;
        let factors = &plan.factors(channel)[segment.samples.clone()];
        let targets = rows.targets_of(channel, segment.samples.start);
        let ramp = rows.loss.ramp();
        for (i, (factors, target)) in factors.iter().zip(targets).enumerate() {
            let term = block_start + segment.rows.start + i;
            let coefficients = self.recent.coefficients.rows(block_start / PANEL..term / PANEL + 1);
            let in_block =
                dot(&gram[i * BLOCK_PANELS..], coefficients[lane..].iter().step_by(columns));
            let sum = sums[i * lanes + lane] + in_block;
            let stored = T::narrow(factors.increment(sum, target, ramp));
            if factors.rescale != 1.0 {
                self.shrink(part, lane, term, factors);
            }
            let increment: f64 = stored.into();
            *self.recent.coefficients.at(term, lane) = stored;
            if job.holds_offsets {
                let offset = factors.offset_factor() / plan.sum_unit * increment;
                *self.recent.coefficients.at(term, lanes + lane) = T::narrow(offset);
            }
            found.push(Found { sum, increment });
        }
    }

    /// Rescales a lane's compacted terms and this many recent ones.
    #[cold]
    fn shrink(
        &mut self,
        ReplicateSegment { job, plan, .. }: &ReplicateSegment<'_>,
        lane: usize,
        recent: usize,
        factors: &Factors,
    ) {
        if job.holds_offsets {
            self.detach(job, lane, recent, factors.multiplier / plan.sum_unit);
        }
        for term in 0..recent {
            let stored = self.recent.coefficients.at(term, lane);
            *stored = T::narrow(job.precision.rescaled((*stored).into(), factors.rescale));
        }
        for (term, value) in self.compacted_in_full[lane].iter_mut().enumerate() {
            *value = job.precision.rescaled(*value, factors.rescale);
            *self.compacted.coefficients.at(term, lane) = T::narrow(*value);
        }
    }

    /// Makes a lane's offsets of this many recent terms their whole part in the sum of iterates.
    fn detach(&mut self, job: &EngineSpec, lane: usize, recent: usize, multiplier: f64) {
        for term in 0..recent {
            let coefficient = self.recent.coefficients.get(term, lane).into();
            let offset = self.recent.coefficients.at(term, job.channels.lanes() + lane);
            *offset = T::narrow(job.precision.detached((*offset).into(), multiplier, coefficient));
        }
    }
}

#[inline(always)]
fn dot<'a, T: Real>(values: &[Row<T>], coefficients: impl Iterator<Item = &'a Row<T>>) -> f64 {
    let mut sum = DotProduct::default();
    for (values, coefficients) in values.iter().zip(coefficients) {
        sum.add_products(&values.0, &coefficients.0);
    }
    sum.total()
}
