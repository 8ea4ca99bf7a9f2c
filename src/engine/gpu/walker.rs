//! The part of learning that points and curves share: the walk through each block, and its results.

use std::{collections::VecDeque, ops::Range};

use wgpu::Buffer;

use super::{
    Gpu,
    compiler::Program,
    geometry::{Geometry, PANEL},
    pages::{Pages, Places},
    params::{self, Partials, counts},
    recorder::{Recorder, Size},
    shaders::Shader,
};
use crate::{
    Result,
    engine::{
        Feed,
        blocked::{
            EngineSpec, Found, Readback,
            plan::{Segment, StepPlan},
        },
        profiler::ProfiledStep,
    },
    simd::Real,
};

/// The numbers that the upload has for a sample in a channel: see `walk/block.wgsl`.
const FACTORS: usize = 4;
/// A walk's factors are followed by the bounds of its loss, which take the room of this many samples.
const BOUNDS: usize = 1;

/// A job on a device: its shaders, and the working memory of a few blocks.
pub(super) struct Walker<T> {
    pub job: EngineSpec,
    pub geometry: Geometry,
    pub recorder: Recorder<T>,
    /// The gathered sums, and then the partial ones.
    pub partials: Pages,
    gram: Pages,
    advance_program: Program,
    gram_program: Program,
    /// It stands in for each buffer that the absent half of an `advance` would have.
    unused: Buffer,
    /// What the recorder's results hold, in order.
    pub awaited: VecDeque<Awaited>,
}

/// How many items each part of a [`Readback`] has.
#[derive(Clone, Copy, Default)]
pub(super) struct Awaited {
    pub found: usize,
    pub held: usize,
    pub open: usize,
    pub projected_sums: usize,
}

/// New rows of consecutive blocks in one buffer of inputs.
pub(super) struct Blocks {
    /// Where the first block begins, and its place among the Gram matrices.
    pub start: usize,
    pub first_matrix: usize,
    /// The rows, counted from there.
    pub rows: Range<usize>,
    /// The most rows that any block has.
    pub filled: usize,
}

/// What a block's walk starts from, and where it leaves its terms.
pub(super) struct WalkStart<'a> {
    pub sums: Partials,
    /// Its place among the Gram matrices.
    pub matrix: usize,
    pub coefficients: &'a Pages,
    pub first_term: usize,
}

/// A segment whose factors have been sent. Its walk must go in the same batch.
pub(super) struct Walk {
    params: params::Walk,
    coefficients: Buffer,
}

/// One dispatch of `evaluate.wgsl`.
pub(super) struct Evaluation<'a> {
    pub params: params::Evaluation,
    /// The queries, the points and their coefficients.
    pub buffers: [&'a Buffer; 3],
    pub size: Size,
}

/// What the columns beyond the channels hold, as `shrink.wgsl` numbers it.
#[derive(Clone, Copy)]
pub(super) enum Beyond {
    Nothing,
    LowParts,
    Offsets,
}

impl<T: Real> Walker<T> {
    pub fn new(gpu: &Gpu, job: EngineSpec) -> Result<Self> {
        let mut recorder = Recorder::new(gpu, job.profiler.clone())?;
        let geometry = gpu.geometry(&job)?;
        Ok(Self {
            partials: Pages::flat(&mut recorder),
            gram: Pages::flat(&mut recorder),
            advance_program: recorder.tiled_program(Shader::Advance, &job, &geometry)?,
            gram_program: recorder.tiled_program(Shader::Gram, &job, &geometry)?,
            unused: recorder.storage(PANEL),
            awaited: VecDeque::new(),
            job,
            geometry,
            recorder,
        })
    }

    pub fn gpu(&self) -> Gpu {
        self.recorder.gpu.clone()
    }

    /// Encodes and uploads the inputs for these places. `input` takes an index from the first of
    /// them, and a replicate.
    pub fn load_inputs<'a>(
        &mut self,
        inputs: &mut Pages,
        places: impl Into<Places>,
        input: impl Fn(usize, usize) -> &'a [f64] + Sync,
    ) -> Result<()> {
        let Self { job: EngineSpec { encoding, channels, .. }, recorder, .. } = self;
        inputs.load(recorder, places, |run, values| {
            encoding.encode_rows(run, channels.replicates, &input, values);
        })
    }

    /// Follows a change of the job.
    pub fn refit(&mut self) -> Result<()> {
        let Self { job, recorder, .. } = self;
        self.geometry = recorder.gpu.geometry(job)?;
        self.advance_program = recorder.tiled_program(Shader::Advance, job, &self.geometry)?;
        self.gram_program = recorder.tiled_program(Shader::Gram, job, &self.geometry)?;
        Ok(())
    }

    /// The gathered sums, when they have this many columns. Room is made for this many queries.
    pub fn totals(&mut self, queries: usize, columns: usize) -> Partials {
        self.partials.reserve(&mut self.recorder, queries.next_multiple_of(PANEL) * columns);
        counts!(Partials { first: 0, apart: 0, count: 1, columns })
    }

    /// Forms the kernel values of each block's new rows with all of its own.
    pub fn gram(&mut self, inputs: &Buffer, directions: &Buffer, blocks: &Blocks) {
        let Self { geometry, recorder, gram, gram_program, .. } = self;
        let Geometry { block, tiling, channels, .. } = *geometry;
        let count = blocks.rows.end.div_ceil(block);
        gram.reserve(recorder, (blocks.first_matrix + count) * channels.replicates * block * block);
        let first_quad = blocks.rows.start / 4;
        let last_end = (blocks.rows.end - (count - 1) * block).div_ceil(4);
        let end = blocks.filled.div_ceil(4);
        let widest = if count == 1 { first_quad..last_end } else { 0..end };
        let query_groups = tiling.query_groups(widest.len());
        let slices = widest.end.div_ceil(tiling.stride().max(PANEL / 4));
        let params = counts!(Gram {
            block_start: blocks.start / 4,
            first_matrix: blocks.first_matrix,
            blocks: count,
            block_quads: block / 4,
            first_quad,
            last_end,
            end,
            query_groups,
            slices,
            replicates: channels.replicates,
            one: 1,
        });
        let size = Size {
            groups: count * channels.replicates * query_groups * slices,
            work: count * geometry.work(widest.len(), widest.end) / 2,
        };
        let buffers = [inputs, directions, gram.only()];
        recorder.dispatch(gram_program, params, &buffers, size, ProfiledStep::Resolve);
    }

    /// Whether this batch has room for a segment's walk, after this many other numbers.
    pub fn has_room(&self, segment: &Segment, others: usize) -> bool {
        let steps = segment.rows.len() * self.job.channels.count();
        self.recorder.has_room_to_spare(others + FACTORS * (steps + BOUNDS), 2 * steps)
    }

    /// Sends the factors of a segment of a block.
    pub fn plan_walk(
        &mut self,
        plan: &StepPlan,
        rows: &Feed<'_>,
        segment: &Segment,
        block: WalkStart<'_>,
    ) -> Result<Walk> {
        let channels = self.job.channels;
        let steps = segment.rows.len() * channels.count();
        self.recorder.make_room(FACTORS * (steps + BOUNDS), 2 * steps)?;
        let (factors, values) = self.recorder.send(FACTORS * (steps + BOUNDS));
        let (values, _) = values.as_chunks_mut::<FACTORS>();
        let ramp = rows.loss.ramp();
        let largest = self.job.precision.largest();
        values[steps] = [ramp.least.max(-largest), ramp.most.min(largest), 0.0, 0.0].map(T::narrow);
        let per_sum_unit = plan.sum_unit.recip();
        for channel in 0..channels.count() {
            let planned = plan.factors(channel)[segment.samples.clone()].iter();
            let targets = rows.targets_of(channel, segment.samples.start);
            let places = values[channel..].iter_mut().step_by(channels.count());
            for (place, (it, (y, weight))) in places.zip(planned.zip(targets)) {
                let offset_factor = it.offset_factor() * per_sum_unit;
                *place = [y + ramp.tilt, it.scale, weight * it.gain, offset_factor].map(T::narrow);
            }
        }
        let (buffer, block_start) = block.coefficients.locate(block.first_term);
        let params = counts!(Walk {
            sums: block.sums;
            first_row: segment.rows.start,
            end_row: segment.rows.end,
            factors,
            found: self.recorder.expect(2 * steps),
            block_start: block_start / 4,
            columns: block.coefficients.width,
            matrix: block.matrix,
            block_quads: self.geometry.block / 4,
            replicates: channels.replicates,
            lanes: channels.lanes(),
        });
        Ok(Walk { params, coefficients: buffer.clone() })
    }

    /// Walks a segment and appends its terms, evaluates, or does both at once. A walk beside an
    /// evaluation must start from gathered sums, since the partial ones are being replaced.
    pub fn advance(&mut self, walk: Option<Walk>, evaluation: Option<Evaluation<'_>>) {
        let Self { job, recorder, partials, gram, advance_program, unused, .. } = self;
        let mut params = params::Advance { one: 1, ..Default::default() };
        let mut size = Size::threads(0);
        let mut stage = ProfiledStep::Resolve;
        let mut buffers =
            [gram.only(), gram.only(), &*unused, partials.only(), gram.only(), &*unused];
        if let Some(Walk { params: walk, coefficients }) = &walk {
            let channels = job.channels.count();
            params.walkers = channels as u32;
            params.walk = *walk;
            size.groups += channels;
            size.work += channels * ((walk.end_row - walk.first_row) * walk.end_row) as usize;
            buffers[5] = coefficients;
        }
        if let Some(evaluation) = &evaluation {
            params.evaluation = evaluation.params;
            size.groups += evaluation.size.groups;
            size.work += evaluation.size.work;
            buffers[..3].copy_from_slice(&evaluation.buffers);
            stage = ProfiledStep::Evaluate;
        }
        recorder.dispatch(advance_program, params, &buffers, size, stage);
    }

    /// Applies the rescales of a plan's `sample` to the first `len` items.
    pub fn rescale(
        &mut self,
        plan: &StepPlan,
        sample: usize,
        values: &Pages,
        len: usize,
        beyond: Beyond,
    ) -> Result<()> {
        self.shrink(values, len, beyond, |channel| {
            let factors = plan.factors(channel)[sample];
            [
                factors.rescale,
                if factors.rescale == 1.0 { 0.0 } else { factors.multiplier / plan.sum_unit },
            ]
        })
    }

    /// `factors` gives a channel's rescale, and the multiplier with which its sum is detached first.
    pub fn shrink(
        &mut self,
        values: &Pages,
        len: usize,
        beyond: Beyond,
        factors: impl Fn(usize) -> [f64; 2],
    ) -> Result<()> {
        let channels = self.job.channels.count();
        for run in values.runs(0..len, usize::MAX) {
            let listed = self.recorder.send_list((0..channels).flat_map(&factors))?;
            let params = counts!(Shrink {
                listed,
                count: run.len(),
                channels,
                columns: values.width,
                beyond,
                one: 1
            });
            let size = Size::threads(run.len().div_ceil(4) * channels);
            self.recorder.run(params, &[values.locate(run.start).0], size)?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.gpu().guard(|| self.recorder.flush())
    }

    /// Waits for the oldest results, and unpacks them.
    pub fn collect(&mut self) -> Result<Readback> {
        let awaited = self.awaited.pop_front().unwrap_or_default();
        let channels = self.job.channels.count();
        let Awaited { found, held, open, projected_sums } = awaited;
        let len = channels * (2 * found + 2 * held + open + projected_sums);
        let values = self.gpu().guard(|| self.recorder.receive(len))?;
        let (found, rest) = values.split_at(2 * found * channels);
        let (held, rest) = rest.split_at(2 * held * channels);
        let (open, projected_sums) = rest.split_at(open * channels);

        let column = |items: &[T], channel: usize| {
            items.chunks(channels).map(|it| it[channel].into()).collect()
        };
        let both_parts = |channel: usize| {
            held.chunks(2 * channels)
                .map(|it| it[channel].into() + it[channels + channel].into())
                .collect()
        };
        let (found, _) = found.as_chunks();
        Ok(Readback {
            found: found
                .iter()
                .map(|&[sum, it]| Found { sum: sum.into(), increment: it.into() })
                .collect(),
            held: (0..channels).map(both_parts).collect(),
            open: (0..channels).map(|channel| column(open, channel)).collect(),
            projected_sums: (0..channels).map(|channel| column(projected_sums, channel)).collect(),
        })
    }
}
