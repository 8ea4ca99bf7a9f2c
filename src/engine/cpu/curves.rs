//! Regression on curves. L_K X does not depend on β, so a block's directions are one matrix product,
//! formed in parallel while the block before it is walked.

use std::{collections::VecDeque, ops::Range};

use rayon::prelude::*;

use super::{
    inside_pool, interleave,
    panels::{PANEL, Panels, Row},
    queries_per_task,
    tile::{Pairs, WHOLE_TILES},
};
use crate::{
    Result,
    engine::{
        Feed, Precision, Slopes,
        blocked::{Blocked, Edit, EngineSpec, Found, Readback, plan::StepPlan},
        profiler::ProfiledStep,
        state::keep,
    },
    simd::{DotProduct, Real, vectorized},
};

/// About how many values of curves make a block; it then stays in the cache until it is walked.
const BLOCK_VALUES: usize = 1 << 17;

pub(crate) struct CpuCurves<T> {
    job: EngineSpec,
    /// The grid's Gram matrix, unless it is the identity.
    gram: Option<Panels<T>>,
    /// Each channel's β. The walk is cheap beside the product, so it is always in `f64`.
    slopes: Vec<Vec<f64>>,
    readbacks: VecDeque<Readback>,
}

/// One replicate's part in some rows.
#[derive(Clone, Copy)]
struct ReplicateRows<'a> {
    plan: &'a StepPlan,
    rows: &'a Feed<'a>,
    replicate: usize,
}

/// One channel's β, and what has been found for it so far.
type LaneState = (Vec<f64>, Vec<Found>);

/// Consecutive samples of one replicate.
struct CurveBlock<T> {
    samples: Range<usize>,
    /// Each curve times the quadrature weights.
    weighted: Vec<T>,
    /// Each L_K X, padded to whole rows; empty for the identity kernel.
    directions: Vec<Row<T>>,
}

impl<T: Real> CpuCurves<T> {
    pub(in crate::engine) fn new(job: EngineSpec, slopes: &Slopes) -> Self {
        let width = job.encoding.width();
        let gram = slopes.curves.matrix().map(|gram| {
            let mut panels = Panels::new(width);
            gram.chunks(width).for_each(|row| panels.push(row.iter().map(|&k| T::narrow(k))));
            panels
        });
        Self { job, gram, slopes: slopes.values.clone(), readbacks: VecDeque::new() }
    }

    fn learn(&self, part: ReplicateRows<'_>, lanes: &mut [LaneState]) {
        let len = part.rows.len();
        let profiler = &self.job.profiler;
        let block = (BLOCK_VALUES / self.job.encoding.width()).clamp(64, 1024);
        let from = |start: usize| start.min(len)..len.min(start + block);
        let empty = || CurveBlock { samples: 0..0, weighted: Vec::new(), directions: Vec::new() };
        let mut current = empty();
        let mut next = empty();
        profiler.time(ProfiledStep::Evaluate, || self.directions(part, from(0), &mut current));
        while !current.samples.is_empty() {
            let mut walk =
                || profiler.time(ProfiledStep::Resolve, || self.walk_lanes(part, &current, lanes));
            let samples = from(current.samples.end);
            if samples.is_empty() {
                return walk();
            }
            let form = || {
                profiler.time(ProfiledStep::Evaluate, || self.directions(part, samples, &mut next))
            };
            rayon::join(form, walk);
            std::mem::swap(&mut current, &mut next);
        }
    }

    fn directions(
        &self,
        part: ReplicateRows<'_>,
        samples: Range<usize>,
        block: &mut CurveBlock<T>,
    ) {
        let encoding = &self.job.encoding;
        let width = encoding.width();
        let stride = width.div_ceil(PANEL);
        let encode = |first: usize, weighted: &mut [T]| {
            encoding.encode_each((first..).map(|t| part.rows.input(t, part.replicate)), weighted);
        };
        block.samples = samples.clone();
        block.weighted.resize(samples.len() * width, T::zeroed());
        let Some(gram) = &self.gram else { return encode(samples.start, &mut block.weighted) };
        block.directions.resize(samples.len() * stride, Row([T::zeroed(); PANEL]));
        // Short tasks, since the thread that walks joins in late.
        let task = queries_per_task(samples.len() / 4, width * width).next_multiple_of(WHOLE_TILES);
        let directions = block.directions.par_chunks_mut(task * stride);
        let tasks = block.weighted.par_chunks_mut(task * width).zip(directions).enumerate();
        tasks.for_each(|(index, (queries, directions))| {
            encode(samples.start + index * task, queries);
            Pairs { encoding, queries, points: gram.rows(0..stride) }.store(directions, stride);
        });
    }

    fn walk_lanes(&self, part: ReplicateRows<'_>, block: &CurveBlock<T>, lanes: &mut [LaneState]) {
        let first = part.replicate * lanes.len();
        let per_task = BLOCK_VALUES / block.weighted.len() + 1;
        lanes.par_iter_mut().enumerate().with_min_len(per_task).for_each(|(index, lane)| {
            vectorized(
                #[inline(always)]
                || self.walk(part, first + index, block, lane),
            );
        });
    }

    /// The recursion itself.
    #[inline(always)]
    fn walk(
        &self,
        part: ReplicateRows<'_>,
        channel: usize,
        block: &CurveBlock<T>,
        (slope, found): &mut LaneState,
    ) {
        let width = self.job.encoding.width();
        let stride = width.div_ceil(PANEL);
        let factors = &part.plan.factors(channel)[block.samples.clone()];
        let targets = part.rows.targets_of(channel, block.samples.start);
        let ramp = part.rows.loss.ramp();
        for (i, (factors, target)) in factors.iter().zip(targets).enumerate() {
            let weighted = &block.weighted[i * width..][..width];
            let mut sum = DotProduct::default();
            sum.add_products(slope, weighted);
            let sum = sum.total();
            let increment = factors.increment(sum, target, ramp);
            if factors.rescale != 1.0 {
                slope.iter_mut().for_each(|it| *it = Precision::F64.rescaled(*it, factors.rescale));
            }
            for (panel, slope) in slope.chunks_mut(PANEL).enumerate() {
                let direction = match self.gram {
                    Some(_) => &block.directions[i * stride + panel].0,
                    None => &weighted[panel * PANEL..],
                };
                for (value, &direction) in slope.iter_mut().zip(direction) {
                    *value += increment * direction.into();
                }
            }
            found.push(Found { sum, increment });
        }
    }
}

impl<T: Real> Blocked for CpuCurves<T> {
    fn submit(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()> {
        let rows = &rows.slice(0..plan.len());
        let begin = |slope| (slope, Vec::with_capacity(rows.len()));
        let mut lanes: Vec<LaneState> = self.slopes.drain(..).map(begin).collect();
        inside_pool(rows.inputs.len() * self.job.encoding.width(), || {
            let replicates = lanes.par_chunks_mut(self.job.channels.lanes()).enumerate();
            replicates.for_each(|(replicate, lanes)| {
                self.learn(ReplicateRows { plan, rows, replicate }, lanes)
            });
        });
        let found;
        (self.slopes, found) = lanes.into_iter().unzip();
        let found = interleave(found);
        let held = self.slopes.clone();
        self.readbacks.push_back(Readback { found, held, ..Readback::default() });
        Ok(())
    }

    fn apply(&mut self, edit: Edit<'_>) -> Result<()> {
        if let Edit::KeepLanes { channels, kept } = edit {
            self.job.channels = channels;
            keep(&mut self.slopes, kept);
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Readback> {
        Ok(self.readbacks.pop_front().unwrap_or_default())
    }
}
