//! The part of learning that points and curves share: walking the blocks, and reading back the results.

use std::{collections::VecDeque, marker::PhantomData, ops::Range};

use wgpu::Buffer;

use super::{
    Gpu,
    geometry::Geometry,
    recorder::{Program, Recorder, storage},
    shaders::{Params, Shader},
};
use crate::{
    Error, Result,
    engine::{
        Precision,
        plan::{Job, Outcome, Plan, Segment, Trace},
    },
    simd::Real,
};

/// A device's queue and one block's working memory.
pub(super) struct Workshop<T> {
    pub gpu: Gpu,
    pub job: Job,
    pub geometry: Geometry,
    pub recorder: Recorder,
    /// The committed function at the block's samples, by channel, then row.
    pub sums: Buffer,
    factors: Buffer,
    gram: Buffer,
    outcomes: Buffer,
    programs: [Program; 3],
    element: PhantomData<T>,
}

impl<T: Real> Workshop<T> {
    pub fn new(gpu: &Gpu, job: Job) -> Result<Self> {
        if job.precision == Precision::F64 && !gpu.adapter().has_f64 {
            let problem = format!("{} has no f64: use f32, or the cpu engine", gpu.adapter());
            return Err(Error::setting("precision", problem));
        }
        let depth = job.encoding.depth();
        let geometry =
            Geometry::new(gpu.shapes, gpu.buffer_limit(), job.layout, depth, job.precision)?;
        let compile = |shader| compile(gpu, &job, &geometry, shader);
        let (block, channels) = (geometry.block, job.layout.channels());
        Ok(Self {
            programs: [compile(Shader::Gram)?, compile(Shader::Resolve)?, compile(Shader::Shrink)?],
            recorder: Recorder::new(gpu, job.probe.clone())?,
            sums: storage::<T>(gpu, channels * block),
            factors: storage::<T>(gpu, 4 * channels * block),
            gram: storage::<T>(gpu, job.layout.replicates * block * block),
            outcomes: storage::<T>(gpu, geometry.slots * 2 * channels * block),
            gpu: gpu.clone(),
            job,
            geometry,
            element: PhantomData,
        })
    }

    pub fn compile(&self, shader: Shader) -> Result<Program> {
        compile(&self.gpu, &self.job, &self.geometry, shader)
    }

    /// Has `learn` queue each segment, and collects the results while later ones run.
    pub fn run(
        &mut self,
        plan: &Plan<'_>,
        position: usize,
        mut learn: impl FnMut(&mut Self, &Segment, Params),
    ) -> Result<Outcome> {
        let Geometry { block, slots, layout, .. } = self.geometry;
        let mut outcome = vec![Trace::default(); layout.channels()];
        let mut awaited = VecDeque::new();
        let mut segments = plan.segments(position, block).enumerate().peekable();
        while let Some((index, segment)) = segments.next() {
            let slot = index % slots;
            self.upload_factors(plan, &segment);
            learn(self, &segment, Params { slot: slot as u32, ..rows_of(&segment.rows) });
            awaited.push_back(segment.rows);
            let is_last = segments.peek().is_none();
            if slot + 1 == slots || is_last {
                self.recorder
                    .request::<T>(&self.outcomes, (slot + 1) * 2 * layout.channels() * block);
            }
            while (is_last || self.recorder.is_far_ahead())
                && let Some(results) = self.recorder.receive::<T>()?
            {
                for results in results.chunks(2 * layout.channels() * block) {
                    unpack(results, awaited.pop_front().unwrap_or_default(), block, &mut outcome);
                }
            }
        }
        self.recorder.report_timings()?;
        Ok(outcome)
    }

    /// Given [`Self::sums`], finds the new rows' coefficients and writes them in place.
    pub fn resolve(
        &mut self,
        params: Params,
        inputs: &Buffer,
        directions: &Buffer,
        coefficients: &Buffer,
    ) {
        let Self { geometry, recorder, sums, factors, gram, outcomes, programs, .. } = self;
        let [pair_up, resolve, _] = programs;
        let (end, layout) = (params.end_row as usize, geometry.layout);
        let groups =
            [geometry.query_groups(end), end.div_ceil(4 * geometry.span), layout.replicates];
        recorder.dispatch(pair_up, params, &[inputs, directions, gram], groups, geometry.work(end));
        let buffers = [&*factors, gram, sums, coefficients, outcomes];
        recorder.dispatch(resolve, params, &buffers, [layout.channels(), 1, 1], geometry.work(end));
    }

    /// Applies the segment's rescale to the first `count` values of every channel.
    pub fn shrink(&mut self, params: Params, values: &Buffer, count: usize) {
        let [.., shrink] = &self.programs;
        let channels = self.job.layout.channels();
        let params = Params { count: count as u32, ..params };
        let groups = [count.div_ceil(4 * 256), channels, 1];
        self.recorder.dispatch(shrink, params, &[&self.factors, values], groups, count * channels);
    }

    fn upload_factors(&mut self, plan: &Plan<'_>, segment: &Segment) {
        let quads = self.geometry.block / 4;
        // `Factors` of `shaders/common.wgsl`.
        let mut packed = vec![[[T::zeroed(); 4]; 4]; self.job.layout.channels() * quads];
        for (channel, packed) in packed.chunks_mut(quads).enumerate() {
            let factors = &plan.factors(channel)[segment.samples.clone()];
            let targets = plan.batch.targets_of(channel, segment.samples.start);
            for ((row, factors), (y, weight)) in segment.rows.clone().zip(factors).zip(targets) {
                let values = [y, factors.scale, weight * factors.gain, factors.rescale];
                for (field, value) in packed[row / 4].iter_mut().zip(values) {
                    field[row % 4] = T::narrow(value);
                }
            }
        }
        self.recorder.write(&self.factors, 0, &packed);
    }
}

/// The parameters for these rows of a block at the start of its buffers.
pub(super) fn rows_of(rows: &Range<usize>) -> Params {
    Params { first_row: rows.start as u32, end_row: rows.end as u32, ..Params::default() }
}

fn compile(gpu: &Gpu, job: &Job, geometry: &Geometry, shader: Shader) -> Result<Program> {
    let pipeline = gpu.pipeline(shader.source(job, geometry), job.encoding.kernel.is_custom())?;
    Ok(Program { pipeline, stage: shader.stage() })
}

fn unpack<T: Real>(results: &[T], rows: Range<usize>, block: usize, outcome: &mut Outcome) {
    for (trace, results) in outcome.iter_mut().zip(results.chunks(2 * block)) {
        let (sums, increments) = results.split_at(block);
        trace.sums.extend(sums[rows.clone()].iter().map(|&sum| sum.into()));
        trace.increments.extend(increments[rows.clone()].iter().map(|&value| value.into()));
    }
}
