//! Regression on points, with the support spread over as many buffers as it needs.

use wgpu::Buffer;

use super::{
    Gpu,
    block::{Workshop, rows_of},
    packer::{Packer, pack_columns},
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

pub(crate) struct Points<T> {
    shop: Workshop<T>,
    support: Support<T>,
}

struct Support<T> {
    /// All but the last are full.
    pages: Vec<Page>,
    len: usize,
    packer: Packer<T>,
    partials: Buffer,
    evaluate: Program,
    gather: Program,
}

#[derive(Clone)]
struct Page {
    points: Buffer,
    coefficients: Buffer,
    capacity: usize,
}

impl<T: Real> Points<T> {
    pub(in crate::engine) fn new(gpu: &Gpu, job: Job, state: &State) -> Result<Self> {
        gpu.guard(|| {
            let mut shop = Workshop::new(gpu, job)?;
            let mut support = Support {
                pages: Vec::new(),
                len: 0,
                packer: Packer::new(),
                partials: storage::<T>(gpu, 4),
                evaluate: shop.compile(Shader::Evaluate)?,
                gather: shop.compile(Shader::Gather)?,
            };
            support.load(&mut shop, state);
            Ok(Self { shop, support })
        })
    }
}

impl<T: Real> Blocked for Points<T> {
    fn run(&mut self, plan: &Plan<'_>) -> Result<Outcome> {
        let Self { shop, support } = self;
        shop.gpu.clone().guard(|| {
            shop.run(plan, support.len, |shop, segment, params| {
                support.learn(shop, plan, segment, params)
            })
        })
    }

    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let Self { shop, support } = self;
        shop.gpu.clone().guard(|| support.predict(shop, queries))
    }
}

impl<T: Real> Support<T> {
    fn load(&mut self, shop: &mut Workshop<T>, state: &State) {
        let (width, len) = (shop.job.encoding.width(), state.iterates[0].coefficients.len());
        for start in (0..len).step_by(shop.geometry.page) {
            let end = len.min(start + shop.geometry.page);
            let point =
                |i, replicate: usize| &state.support[replicate][(start + i) * width..][..width];
            let page = self.append(shop, end - start, point);
            let columns: Vec<_> =
                state.iterates.iter().map(|f| &f.coefficients[start..end]).collect();
            shop.recorder.write(&page.coefficients, 0, &pack_columns::<T>(&columns));
        }
    }

    fn learn(
        &mut self,
        shop: &mut Workshop<T>,
        plan: &Plan<'_>,
        segment: &Segment,
        params: Params,
    ) {
        let (committed, samples) = (self.len - segment.rows.start, &segment.samples);
        let input = |i, replicate| plan.batch.input(samples.start + i, replicate);
        let page = self.append(shop, samples.len(), input);
        let params = Params { block_start: (committed % shop.geometry.page / 4) as u32, ..params };
        self.reduce(shop, params, &page.points, committed);
        shop.resolve(params, &page.points, &page.points, &page.coefficients);
        if segment.rescales {
            for (page, count) in spread(&self.pages, self.len - 1, shop.geometry.page) {
                shop.shrink(params, &page.coefficients, count);
            }
        }
    }

    fn predict(&mut self, shop: &mut Workshop<T>, queries: &[f64]) -> Result<Vec<f64>> {
        let (layout, block, width) =
            (shop.job.layout, shop.geometry.block, shop.job.encoding.width());
        let buffer = storage::<T>(&shop.gpu, block * layout.replicates * shop.geometry.depth);
        let mut values = Vec::new();
        let mut blocks = queries.chunks(block * width).peekable();
        while let Some(queries) = blocks.next() {
            let (rows, mut packer) = (0..queries.len() / width, Packer::<T>::new());
            let query = |i: usize, _| &queries[i * width..][..width];
            let (_, packed) =
                packer.pack(&shop.job.encoding, layout.replicates, rows.clone(), query);
            shop.recorder.write(&buffer, 0, packed);
            self.reduce(shop, rows_of(&rows), &buffer, self.len);
            shop.recorder.request::<T>(&shop.sums, layout.channels() * block);
            while (blocks.peek().is_none() || shop.recorder.is_far_ahead())
                && let Some(sums) = shop.recorder.receive::<T>()?
            {
                let by_row = (0..block).flat_map(|row| sums[row..].iter().step_by(block));
                values.extend(by_row.map(|&sum| sum.into()));
            }
        }
        values.truncate(queries.len() / width * layout.channels());
        shop.recorder.report_timings()?;
        Ok(values)
    }

    /// Leaves in `shop.sums` the sums over the first `len` points at a block of queries.
    fn reduce(&mut self, shop: &mut Workshop<T>, mut params: Params, queries: &Buffer, len: usize) {
        let Workshop { gpu, geometry, recorder, sums, .. } = shop;
        let channels = geometry.layout.channels();
        let gather_groups = [(params.end_row as usize).div_ceil(16), channels, 1];
        if len == 0 {
            recorder.dispatch(&self.gather, params, &[&self.partials, sums], gather_groups, 0);
        }
        for (page, count) in spread(&self.pages, len, geometry.page) {
            for round in geometry.rounds(count) {
                let needed = round.slices * channels * geometry.block;
                if needed * size_of::<T>() > self.partials.size() as usize {
                    let roomy = needed.next_power_of_two().min(gpu.buffer_limit() / size_of::<T>());
                    self.partials = storage::<T>(gpu, roomy);
                }
                (params.first_column, params.end_column) =
                    (round.columns.start as u32, round.columns.end as u32);
                (params.slice, params.slices) = (round.slice as u32, round.slices as u32);
                let buffers = [queries, &page.points, &page.coefficients, &self.partials];
                let groups = [
                    geometry.query_groups(params.end_row as usize),
                    round.slices,
                    geometry.channel_groups(),
                ];
                let work = geometry.work(4 * round.columns.len());
                recorder.dispatch(&self.evaluate, params, &buffers, groups, work);
                recorder.dispatch(&self.gather, params, &[&self.partials, sums], gather_groups, 0);
                params.continues = 1;
            }
        }
    }

    /// Uploads `count` more points, which fit in one page, and returns that page.
    fn append<'a>(
        &mut self,
        shop: &mut Workshop<T>,
        count: usize,
        point: impl Fn(usize, usize) -> &'a [f64] + Sync,
    ) -> Page {
        let (index, start) = (self.len / shop.geometry.page, self.len % shop.geometry.page);
        if self.pages.get(index).is_none_or(|page| page.capacity < start + count) {
            let larger = Page::new(shop, start + count);
            for old in self.pages.drain(index..) {
                shop.recorder.copy(&old.points, &larger.points);
                shop.recorder.copy(&old.coefficients, &larger.coefficients);
            }
            self.pages.push(larger);
        }
        let (job, page) = (&shop.job, &self.pages[index]);
        let (offset, packed) =
            self.packer.pack(&job.encoding, job.layout.replicates, start..start + count, point);
        shop.recorder.write(&page.points, offset, packed);
        self.len += count;
        page.clone()
    }
}

impl Page {
    /// A page with room to spare, so that growing copies each point only a few times.
    fn new<T>(shop: &Workshop<T>, needed: usize) -> Self {
        let Workshop { gpu, geometry, .. } = shop;
        let capacity = (2 * needed).next_multiple_of(geometry.block).min(geometry.page);
        Self {
            points: storage::<T>(gpu, capacity * geometry.layout.replicates * geometry.depth),
            coefficients: storage::<T>(gpu, capacity * geometry.layout.channels()),
            capacity,
        }
    }
}

/// The pages that hold the first `len` points, each with how many of them it holds.
fn spread(pages: &[Page], len: usize, page_size: usize) -> impl Iterator<Item = (&Page, usize)> {
    pages.iter().zip((0..len).step_by(page_size).map(move |start| page_size.min(len - start)))
}
