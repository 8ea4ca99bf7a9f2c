//! Regression on curves: L_K X, the integrals and the update of β, all on the device.

use std::ops::Range;

use wgpu::Buffer;

use super::{
    Gpu,
    block::{Workshop, rows_of},
    geometry::{PANEL, Round, check_fits},
    packer::{Packer, pack_columns, unpack_column},
    recorder::{Program, storage},
    shaders::{Params, Shader},
};
use crate::{
    Result,
    engine::{
        State,
        plan::{Blocked, Job, Outcome, Plan, Segment},
    },
    simd::Real,
};

pub(crate) struct Curves<T> {
    shop: Workshop<T>,
    block: OpenBlock<T>,
}

/// β as it stood at the last block boundary, and the curves since then.
struct OpenBlock<T> {
    slopes: Buffer,
    len: usize,
    packer: Packer<T>,
    /// Each curve times the quadrature weights.
    weighted: Buffer,
    /// Each L_K X. For the identity kernel this is `weighted` itself.
    directions: Buffer,
    coefficients: Buffer,
    /// The grid's Gram matrix and the shader that applies it, unless it is the identity.
    operator: Option<(Buffer, Program)>,
    integrate: Program,
    update: Program,
}

impl<T: Real> Curves<T> {
    pub(in crate::engine) fn new(
        gpu: &Gpu,
        job: Job,
        gram: Option<&[f64]>,
        state: &State,
    ) -> Result<Self> {
        gpu.guard(|| {
            let mut shop = Workshop::new(gpu, job)?;
            let mut block = OpenBlock::new(&mut shop, gram)?;
            block.load(&mut shop, state);
            Ok(Self { shop, block })
        })
    }
}

impl<T: Real> Blocked for Curves<T> {
    fn run(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let Self { shop, block } = self;
        shop.gpu.clone().guard(|| {
            let mut outcome = shop.run(plan, block.len, |shop, segment, params| {
                block.learn(shop, plan, segment, params)
            })?;
            let (channels, width) = (outcome.len(), shop.geometry.depth);
            let slopes =
                shop.recorder.read::<T>(&block.slopes, channels * width.next_multiple_of(PANEL))?;
            let open =
                shop.recorder.read::<T>(&block.coefficients, channels * shop.geometry.block)?;
            for (channel, trace) in outcome.iter_mut().enumerate() {
                trace.slope = unpack_column(&slopes, channel, channels, width);
                trace.open = unpack_column(&open, channel, channels, block.len);
            }
            Ok(outcome)
        })
    }
}

impl<T: Real> OpenBlock<T> {
    fn new(shop: &mut Workshop<T>, gram: Option<&[f64]>) -> Result<Self> {
        let (gpu, geometry) = (shop.gpu.clone(), shop.geometry);
        let (width, channels) = (geometry.depth, geometry.layout.channels());
        let over_the_grid = |columns: usize| {
            let len = columns * width.next_multiple_of(PANEL);
            check_fits(len * size_of::<T>(), gpu.buffer_limit()).map(|()| storage::<T>(&gpu, len))
        };
        let curves = || storage::<T>(&gpu, geometry.block * geometry.layout.replicates * width);
        let weighted = curves();
        let (mut directions, mut operator) = (weighted.clone(), None);
        if let Some(gram) = gram {
            let matrix = over_the_grid(width)?;
            shop.recorder.write(
                &matrix,
                0,
                &pack_columns::<T>(&gram.chunks(width).collect::<Vec<_>>()),
            );
            (directions, operator) = (curves(), Some((matrix, shop.compile(Shader::Directions)?)));
        }
        Ok(Self {
            slopes: over_the_grid(channels)?,
            len: 0,
            packer: Packer::new(),
            weighted,
            directions,
            coefficients: storage::<T>(&gpu, channels * geometry.block),
            operator,
            integrate: shop.compile(Shader::Integrate)?,
            update: shop.compile(Shader::Update)?,
        })
    }

    fn load(&mut self, shop: &mut Workshop<T>, state: &State) {
        let slopes: Vec<_> = state.iterates.iter().map(|f| &f.slope[..]).collect();
        shop.recorder.write(&self.slopes, 0, &pack_columns::<T>(&slopes));
        let open: Vec<_> = state.iterates.iter().map(|f| &f.open[..]).collect();
        if !open[0].is_empty() {
            let width = shop.geometry.depth;
            shop.recorder.write(&self.coefficients, 0, &pack_columns::<T>(&open));
            self.append(shop, 0..open[0].len(), |i, replicate| {
                &state.support[replicate][i * width..][..width]
            });
        }
    }

    fn learn(
        &mut self,
        shop: &mut Workshop<T>,
        plan: &Plan<'_>,
        segment: &Segment,
        params: Params,
    ) {
        let input = |i, replicate| plan.batch.input(segment.samples.start + i, replicate);
        self.append(shop, segment.rows.clone(), input);

        let geometry = shop.geometry;
        let (width, channels, work) =
            (geometry.depth, geometry.layout.channels(), geometry.work(1));
        let buffers = [&self.weighted, &self.slopes, &shop.sums];
        let groups = [geometry.query_groups(self.len), channels, 1];
        shop.recorder.dispatch(&self.integrate, params, &buffers, groups, work);
        shop.resolve(params, &self.weighted, &self.directions, &self.coefficients);
        if segment.rescales {
            shop.shrink(params, &self.slopes, width);
            shop.shrink(params, &self.coefficients, self.len - 1);
        }
        if self.len == geometry.block {
            let buffers = [&self.directions, &self.coefficients, &self.slopes];
            let groups = [geometry.query_groups(width), channels, 1];
            shop.recorder.dispatch(&self.update, params, &buffers, groups, work);
            self.len = 0;
        }
    }

    /// Uploads the curves for these rows, and forms their directions.
    fn append<'a>(
        &mut self,
        shop: &mut Workshop<T>,
        rows: Range<usize>,
        curve: impl Fn(usize, usize) -> &'a [f64] + Sync,
    ) {
        let Workshop { job, geometry, recorder, .. } = shop;
        let (width, replicates) = (geometry.depth, geometry.layout.replicates);
        let (offset, packed) = self.packer.pack(&job.encoding, replicates, rows.clone(), curve);
        recorder.write(&self.weighted, offset, packed);
        if let Some((gram, apply)) = &self.operator {
            let buffers = [&self.weighted, gram, &self.directions];
            for Round { columns, .. } in geometry.rounds(width) {
                let params = Params { first_column: columns.start as u32, ..rows_of(&rows) };
                let groups =
                    [geometry.query_groups(rows.end), columns.len() / geometry.span, replicates];
                recorder.dispatch(
                    apply,
                    params,
                    &buffers,
                    groups,
                    geometry.work(4 * columns.len()),
                );
            }
        }
        self.len = rows.end;
    }
}
