//! The part of learning that points and curves share: the walk through each block, and its outcomes.

use std::{collections::VecDeque, ops::Range};

use wgpu::Buffer;

use super::{
    Gpu,
    compiler::Program,
    geometry::{Geometry, PANEL, quads_of},
    pages::Pages,
    params::{self, counts},
    recorder::{Recorder, Size},
    shaders::Shader,
};
use crate::{
    Result,
    engine::{
        Feed,
        blocked::{Found, Job, Outcome},
        plan::{Plan, Segment},
        probe::Stage,
    },
    simd::Real,
};

/// The numbers that the feed has for a sample in a channel: see `walk.wgsl` and `append.wgsl`.
const FACTORS: usize = 4;
/// A walk's factors are followed by the bounds of its loss, which take the room of this many samples.
const BOUNDS: usize = 1;

/// A job on a device: its shaders, and one block's working memory.
pub(super) struct Walker<T> {
    pub job: Job,
    pub geometry: Geometry,
    pub recorder: Recorder<T>,
    /// The committed function at the block's samples, in panels of channels.
    pub sums: Pages,
    pub partials: Pages,
    gram: Pages,
    programs: [Program; 2],
    /// What the recorder's outcomes hold, in order.
    pub awaited: VecDeque<Awaited>,
}

/// How many items each part of an [`Outcome`] has.
#[derive(Clone, Copy, Default)]
pub(super) struct Awaited {
    pub found: usize,
    pub held: usize,
    pub open: usize,
    pub projected_sums: usize,
}

/// A segment whose factors have been sent. Its walk must go in the same parcel.
pub(super) struct Walk {
    params: params::Walk,
    /// The buffer of its coefficients, and the places there of its new ones.
    coefficients: Buffer,
    terms: Range<usize>,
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
    pub fn new(gpu: &Gpu, job: Job) -> Result<Self> {
        let mut recorder = Recorder::new(gpu, job.probe.clone())?;
        let (geometry, programs) = prepare(&recorder, &job)?;
        let [sums, partials, gram] = [(); 3].map(|()| Pages::flat(&mut recorder));
        Ok(Self {
            job,
            geometry,
            recorder,
            sums,
            partials,
            gram,
            programs,
            awaited: VecDeque::new(),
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
        places: Range<usize>,
        input: impl Fn(usize, usize) -> &'a [f64],
    ) -> Result<()> {
        let Self { job: Job { encoding, channels, .. }, recorder, .. } = self;
        inputs.load(recorder, places, |run, values| {
            let row = |index| (0..channels.replicates).map(move |replicate| (index, replicate));
            encoding.encode_each(
                run.flat_map(row).map(|(index, replicate)| input(index, replicate)),
                values,
            );
        })
    }

    /// Follows a change of the job.
    pub fn refit(&mut self) -> Result<()> {
        (self.geometry, self.programs) = prepare(&self.recorder, &self.job)?;
        Ok(())
    }

    /// Forms the kernel values of a block's new `rows` with all of its own.
    pub fn gram(
        &mut self,
        inputs: &Buffer,
        directions: &Buffer,
        block_start: usize,
        rows: &Range<usize>,
    ) {
        let Self { geometry, recorder, gram, programs: [_, program], .. } = self;
        let (quads, replicates) = (quads_of(rows), geometry.channels.replicates);
        gram.reserve(recorder, replicates * geometry.block * geometry.block);
        let params = counts!(Gram {
            block_start: block_start / 4,
            first_quad: quads.start,
            quads: quads.len(),
            block_quads: geometry.block / 4,
            replicates,
            one: 1,
        });
        let slices = quads.end.div_ceil(geometry.stride().max(PANEL / 4));
        let groups = geometry.query_groups(quads.len()) * slices * replicates;
        let size = Size { groups, work: geometry.work(quads.len(), quads.end) / 2 };
        recorder.dispatch(
            program,
            params,
            &[inputs, directions, gram.only()],
            size,
            Stage::Resolve,
        );
    }

    /// Whether this parcel has room for a segment's walk.
    pub fn has_room(&self, segment: &Segment) -> bool {
        let steps = segment.rows.len() * self.job.channels.count();
        self.recorder.has_room(FACTORS * (steps + BOUNDS), 2 * steps)
    }

    /// Sends the factors of a segment of the block that begins at this term of `coefficients`.
    pub fn plan_walk(
        &mut self,
        (plan, rows, segment): (&Plan, &Feed<'_>, &Segment),
        coefficients: &Pages,
        block_start: usize,
    ) -> Result<Walk> {
        let channels = self.job.channels;
        let steps = segment.rows.len() * channels.count();
        self.recorder.make_room(FACTORS * (steps + BOUNDS), 2 * steps)?;
        let (factors, values) = self.recorder.send(FACTORS * (steps + BOUNDS));
        let (values, _) = values.as_chunks_mut::<FACTORS>();
        let (ramp, largest) = (rows.loss.ramp(), self.job.precision.largest());
        values[steps] = [ramp.least.max(-largest), ramp.most.min(largest), 0.0, 0.0].map(T::narrow);
        for channel in 0..channels.count() {
            let planned = plan.factors(channel)[segment.samples.clone()].iter();
            let places = values[channel..].iter_mut().step_by(channels.count());
            for (place, (it, (y, weight))) in
                places.zip(planned.zip(rows.targets_of(channel, segment.samples.start)))
            {
                *place = [
                    y + ramp.tilt,
                    it.scale,
                    weight * it.gain,
                    it.offset_factor() * plan.sum_unit.recip(),
                ]
                .map(T::narrow);
            }
        }
        let (buffer, block_start) = coefficients.locate(block_start);
        let params = counts!(Walk {
            first_row: segment.rows.start,
            end_row: segment.rows.end,
            factors,
            found: self.recorder.expect(2 * steps),
            block_start: block_start / 4,
            columns: coefficients.width,
            block_quads: self.geometry.block / 4,
            channels: channels.count(),
            lanes: channels.lanes(),
        });
        let terms = block_start + segment.rows.start..block_start + segment.rows.end;
        Ok(Walk { params, coefficients: buffer.clone(), terms })
    }

    /// Walks a segment and appends its terms, evaluates, or does both at once. A walk can have
    /// company only if it has no old rows, which it would read from the evaluation's buffer.
    pub fn advance(
        &mut self,
        walk: Option<Walk>,
        evaluation: Option<Evaluation<'_>>,
    ) -> Result<()> {
        let Self { job, recorder, sums, partials, gram, programs: [program, _], .. } = self;
        let (mut params, mut size) =
            (params::Advance { one: 1, ..Default::default() }, Size::threads(0));
        let (mut read, mut stage) = ([sums.only(); 3], Stage::Evaluate);
        if let Some(walk) = &walk {
            (params.walkers, params.walk) = (walk.params.channels, walk.params);
            let work = job.channels.count() * walk.terms.len() * walk.params.end_row as usize;
            size = Size { groups: job.channels.count(), work };
            (read, stage) = ([&walk.coefficients; 3], Stage::Resolve);
        }
        if let Some(evaluation) = &evaluation {
            size = Size {
                groups: size.groups + evaluation.size.groups,
                work: size.work + evaluation.size.work,
            };
            (params.evaluation, read, stage) =
                (evaluation.params, evaluation.buffers, Stage::Evaluate);
        }
        let buffers = [read[0], read[1], read[2], partials.only(), gram.only(), sums.only()];
        recorder.dispatch(program, params, &buffers, size, stage);

        let Some(Walk { params, coefficients, terms }) = walk else { return Ok(()) };
        let padded_count = terms.end.next_multiple_of(PANEL) - terms.start;
        let params::Walk { factors, found, channels, columns, .. } = params;
        let append = counts!(Append {
            factors,
            found,
            first: terms.start,
            count: terms.len(),
            padded_count,
            channels,
            columns
        });
        recorder.run(append, &[&coefficients], Size::threads(padded_count * columns as usize))
    }

    /// Applies the rescales of a plan's `sample` to the first `len` items.
    pub fn rescale(
        &mut self,
        plan: &Plan,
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

    /// Waits for the oldest outcome.
    pub fn collect(&mut self) -> Result<Outcome> {
        let (awaited, channels) =
            (self.awaited.pop_front().unwrap_or_default(), self.job.channels.count());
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
        Ok(Outcome {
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

fn prepare<T: Real>(recorder: &Recorder<T>, job: &Job) -> Result<(Geometry, [Program; 2])> {
    let gpu = &recorder.gpu;
    let mut allowance = gpu.allowance();
    allowance.submission_work /= job.encoding.kernel.cost();
    let geometry =
        Geometry::new(gpu.shapes, allowance, job.channels, job.encoding.depth(), job.precision)?;
    let compile = |shader: Shader| {
        gpu.compile(shader.tiled_source(recorder.dialect, &job.encoding, &geometry)?)
    };
    Ok((geometry, [compile(Shader::Advance)?, compile(Shader::Gram)?]))
}
