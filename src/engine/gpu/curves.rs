//! Regression on curves: L_K X, the integrals and the update of β, all on the device.

use std::ops::Range;

use wgpu::Buffer;

use super::{
    Gpu,
    compiler::Program,
    geometry::{PANEL, parts, quads_of},
    pages::{self, Pages},
    params::counts,
    recorder::Size,
    shaders::Shader,
    walker::{Awaited, Beyond, Walker},
};
use crate::{
    Result,
    engine::{
        Feed, Slopes,
        blocked::{Blocked, Edit, Job, Outcome},
        plan::{Plan, Segment},
        probe::Stage,
    },
    simd::Real,
};

pub(crate) struct Curves<T> {
    walker: Walker<T>,
    /// β as it stood at the last block boundary: high parts, and then low ones.
    slopes: Pages,
    /// The curves since then, each times the quadrature weights, and their directions' coefficients.
    open: usize,
    weighted: Pages,
    coefficients: Pages,
    /// `None` for the identity kernel, under which a weighted curve is its own direction.
    operator: Option<Operator>,
}

/// L_K on the grid, and each L_K X of the open block.
struct Operator {
    gram: Pages,
    program: Program,
    directions: Pages,
}

impl<T: Real> Curves<T> {
    pub(in crate::engine) fn new(gpu: &Gpu, job: Job, start: &Slopes) -> Result<Self> {
        gpu.guard(|| {
            let mut walker = Walker::<T>::new(gpu, job)?;
            let (grid, channels) = (walker.geometry.depth, walker.job.channels);
            let over_the_grid = |width: usize| {
                let page = grid.next_multiple_of(PANEL);
                gpu.allowance()
                    .check(page * width * size_of::<T>())
                    .map(|()| Pages::new(width, page))
            };
            let over_a_block = |width| Pages::new(width, walker.geometry.block);
            let (weighted, mut coefficients) =
                (over_a_block(channels.replicates * grid), over_a_block(channels.count()));
            let mut operator = None;
            if let Some(matrix) = start.curves.matrix() {
                let (mut gram, directions) = (over_the_grid(grid)?, over_a_block(weighted.width));
                gram.load_each(&mut walker.recorder, grid, |row| {
                    matrix[row * grid..][..grid].iter().copied()
                })?;
                operator =
                    Some(Operator { gram, program: directions_program(&walker)?, directions });
            }
            let (mut slopes, open) = (over_the_grid(2 * channels.count())?, start.open_len());
            slopes.load_each(&mut walker.recorder, grid, |point| {
                (0..2).flat_map(move |part| {
                    start.values.iter().map(move |it| pages::split::<T>(it[point])[part])
                })
            })?;
            coefficients.load_each(&mut walker.recorder, open, |row| {
                start.open_coefficients.iter().map(move |it| it[row])
            })?;
            let mut engine = Self { walker, slopes, open: 0, weighted, coefficients, operator };
            engine.append(0..open, |row, replicate| {
                &start.open_curves[replicate][row * grid..][..grid]
            })?;
            Ok(engine)
        })
    }

    fn learn(&mut self, plan: &Plan, rows: &Feed<'_>) -> Result<()> {
        for segment in plan.segments(self.open, self.walker.geometry.block) {
            self.append(segment.rows.clone(), |row, replicate| {
                rows.input(segment.samples.start + row, replicate)
            })?;
            self.integrate(&segment.rows)?;
            self.walk(plan, rows, &segment)?;
            if self.open == self.walker.geometry.block {
                self.update()?;
            }
        }
        let Walker { geometry, recorder, awaited, .. } = &mut self.walker;
        self.slopes.store(recorder, 0..geometry.depth, 0..self.slopes.width)?;
        self.coefficients.store(recorder, 0..self.open, 0..self.coefficients.width)?;
        awaited.push_back(Awaited {
            found: rows.len(),
            held: geometry.depth,
            open: self.open,
            projected_sums: 0,
        });
        Ok(())
    }

    /// Uploads the curves for these rows of the block, and forms their directions.
    fn append<'a>(
        &mut self,
        rows: Range<usize>,
        curve: impl Fn(usize, usize) -> &'a [f64],
    ) -> Result<()> {
        self.open = rows.end;
        self.walker.load_inputs(&mut self.weighted, rows.clone(), curve)?;
        let Walker { geometry, recorder, .. } = &mut self.walker;
        self.coefficients.reserve(recorder, rows.end);
        let Some(Operator { gram, program, directions }) =
            self.operator.as_mut().filter(|_| !rows.is_empty())
        else {
            return Ok(());
        };
        directions.reserve(recorder, rows.end);
        let (quads, replicates) = (quads_of(&rows), geometry.channels.replicates);
        for columns in geometry.rounds(0..geometry.depth).map(|round| round.columns) {
            let params = counts!(Directions {
                first_quad: quads.start,
                quads: quads.len(),
                first_column: columns.start,
                end_column: columns.end,
                replicates,
                one: 1,
            });
            let groups = geometry.query_groups(quads.len())
                * columns.len().div_ceil(geometry.stride())
                * replicates;
            let size = Size { groups, work: geometry.work(quads.len(), columns.len()) };
            let buffers = [self.weighted.only(), gram.only(), directions.only()];
            recorder.dispatch(program, params, &buffers, size, Stage::Evaluate);
        }
        Ok(())
    }

    fn integrate(&mut self, rows: &Range<usize>) -> Result<()> {
        let Walker { geometry, recorder, sums, .. } = &mut self.walker;
        let (quads, grid, channels) = (quads_of(rows), geometry.depth, geometry.channels);
        sums.reserve(recorder, geometry.block * channels.count());
        let (replicates, lanes, parts) = (channels.replicates, channels.lanes(), parts(grid, 32));
        let params = counts!(Integrate {
            first_quad: quads.start,
            quads: quads.len(),
            grid,
            replicates,
            lanes,
            parts
        });
        let size = Size::threads(channels.count() * quads.len() * parts);
        recorder.run(params, &[self.weighted.only(), self.slopes.only(), sums.only()], size)
    }

    fn walk(&mut self, plan: &Plan, rows: &Feed<'_>, segment: &Segment) -> Result<()> {
        let directions = self.directions();
        let Self { walker, slopes, open, weighted, coefficients, .. } = self;
        walker.gram(weighted.only(), &directions, 0, &segment.rows);
        let walk = walker.plan_walk((plan, rows, segment), coefficients, 0)?;
        walker.advance(Some(walk), None)?;
        if segment.rescales {
            let last = segment.samples.end - 1;
            walker.rescale(plan, last, slopes, walker.geometry.depth, Beyond::LowParts)?;
            walker.rescale(plan, last, coefficients, *open - 1, Beyond::Nothing)?;
        }
        Ok(())
    }

    /// Adds the finished block to β.
    fn update(&mut self) -> Result<()> {
        let directions = self.directions();
        let Walker { geometry, recorder, .. } = &mut self.walker;
        let (block_quads, grid, channels) = (geometry.block / 4, geometry.depth, geometry.channels);
        let (replicates, lanes, parts) =
            (channels.replicates, channels.lanes(), parts(block_quads, 16));
        let params = counts!(Update { block_quads, grid, replicates, lanes, parts, one: 1 });
        let size = Size::threads(channels.count() * grid.div_ceil(4) * parts);
        self.open = 0;
        recorder.run(params, &[&directions, self.coefficients.only(), self.slopes.only()], size)
    }

    fn directions(&self) -> Buffer {
        self.operator
            .as_ref()
            .map_or(&self.weighted, |operator| &operator.directions)
            .only()
            .clone()
    }

    fn edit(&mut self, edit: Edit<'_>) -> Result<()> {
        let Edit::KeepLanes { channels, kept } = edit else { return Ok(()) };
        let slopes = self.walker.job.kept_columns(kept, self.slopes.width);
        self.walker.job.channels = channels;
        // Fewer channels may allow a larger block.
        self.walker.refit()?;
        if let Some(operator) = &mut self.operator {
            operator.program = directions_program(&self.walker)?;
        }
        let Walker { geometry, recorder, .. } = &mut self.walker;
        self.slopes.select(
            recorder,
            geometry.depth,
            &slopes,
            geometry.depth.next_multiple_of(PANEL),
        )?;
        self.coefficients.select(recorder, self.open, kept, geometry.block)?;
        for curves in
            self.operator.iter_mut().map(|it| &mut it.directions).chain([&mut self.weighted])
        {
            curves.select(recorder, self.open, &Vec::from_iter(0..curves.width), geometry.block)?;
        }
        Ok(())
    }
}

impl<T: Real> Blocked for Curves<T> {
    fn submit(&mut self, plan: &Plan, rows: &Feed<'_>) -> Result<()> {
        self.walker.gpu().guard(|| self.learn(plan, rows))
    }

    fn apply(&mut self, edit: Edit<'_>) -> Result<()> {
        self.walker.gpu().guard(|| self.edit(edit))
    }

    fn flush(&mut self) -> Result<()> {
        self.walker.flush()
    }

    fn collect(&mut self) -> Result<Outcome> {
        self.walker.collect()
    }
}

fn directions_program<T: Real>(
    Walker { job, geometry, recorder, .. }: &Walker<T>,
) -> Result<Program> {
    recorder.gpu.compile(Shader::Directions.tiled_source(
        recorder.dialect,
        &job.encoding,
        geometry,
    )?)
}
