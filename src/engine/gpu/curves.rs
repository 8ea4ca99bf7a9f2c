//! Regression on curves: L_K X, the integrals and the update of β, all on the device.

use std::ops::Range;

use wgpu::Buffer;

use super::{
    Gpu,
    compiler::Program,
    geometry::{Geometry, PANEL, parts, quads_of},
    pages::{self, Pages},
    params::{Partials, counts},
    recorder::Size,
    shaders::Shader,
    walker::{Awaited, Beyond, Blocks, WalkStart, Walker},
};
use crate::{
    Error, Result,
    engine::{
        Feed, Slopes,
        blocked::{
            Blocked, Edit, EngineSpec, Readback,
            plan::{Segment, StepPlan},
        },
        profiler::ProfiledStep,
    },
    simd::Real,
};

pub(crate) struct GpuCurves<T> {
    walker: Walker<T>,
    /// β as it stood at the last block boundary: high parts, and then low ones.
    slopes: Pages,
    /// How many curves have come since then, and their directions' coefficients.
    open: usize,
    coefficients: Pages,
    /// A few blocks of curves, each times the quadrature weights, and the open one's place among them.
    weighted: Pages,
    block: usize,
    /// `None` for the identity kernel, under which a weighted curve is its own direction.
    operator: Option<KernelOperator>,
}

/// L_K on the grid, and L_K X for each of the weighted curves.
struct KernelOperator {
    gram: Pages,
    program: Program,
    directions: Pages,
}

impl<T: Real> GpuCurves<T> {
    pub(in crate::engine) fn new(gpu: &Gpu, job: EngineSpec, start: &Slopes) -> Result<Self> {
        gpu.guard(|| {
            let mut walker = Walker::<T>::new(gpu, job)?;
            let grid = walker.geometry.depth;
            let channels = walker.job.channels;
            let over_the_grid = |width: usize| {
                let page = grid.next_multiple_of(PANEL);
                gpu.limits().check(page * width * size_of::<T>()).map(|()| Pages::new(width, page))
            };
            let weighted = curves_for(&walker);
            let mut coefficients = Pages::new(channels.count(), walker.geometry.block);
            let mut operator = None;
            if let Some(matrix) = start.curves.matrix() {
                let mut gram = over_the_grid(grid)?;
                gram.load_each(&mut walker.recorder, grid, |row| {
                    matrix[row * grid..][..grid].iter().copied()
                })?;
                let program = directions_program(&walker)?;
                operator = Some(KernelOperator { gram, program, directions: curves_for(&walker) });
            }
            let mut slopes = over_the_grid(2 * channels.count())?;
            let open = start.open_len();
            slopes.load_each(&mut walker.recorder, grid, |point| {
                (0..2).flat_map(move |part| {
                    start.values.iter().map(move |it| pages::split::<T>(it[point])[part])
                })
            })?;
            coefficients.load_each(&mut walker.recorder, open, |row| {
                start.open_coefficients.iter().map(move |it| it[row])
            })?;
            let mut engine =
                Self { walker, slopes, open, coefficients, weighted, block: 0, operator };
            engine.load(0..open, |row, replicate| {
                &start.open_curves[replicate][row * grid..][..grid]
            })?;
            Ok(engine)
        })
    }

    fn learn(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()> {
        let Geometry { block, rows_at_once, .. } = self.walker.geometry;
        self.coefficients.reserve(&mut self.walker.recorder, block.min(self.open + plan.len()));
        let mut prepared = 0;
        for segment in plan.segments(self.open, block, rows_at_once) {
            if segment.samples.start == prepared {
                prepared += self.prepare(&rows.slice(prepared..plan.len()))?;
            }
            self.walk(plan, rows, &segment)?;
            if self.open == block {
                self.update()?;
            }
        }
        let Walker { geometry, recorder, awaited, .. } = &mut self.walker;
        self.slopes.store(recorder, 0..geometry.depth, 0..self.slopes.width)?;
        self.coefficients.store(recorder, 0..self.open, 0..self.coefficients.width)?;
        awaited.push_back(Awaited {
            found: plan.len(),
            held: geometry.depth,
            open: self.open,
            projected_sums: 0,
        });
        Ok(())
    }

    /// Does all that depends on the curves alone, for as many of them as there is room for, and
    /// returns how many that is.
    fn prepare(&mut self, rows: &Feed<'_>) -> Result<usize> {
        let Geometry { block, matrices, .. } = self.walker.geometry;
        if self.open == 0 {
            self.block = 0;
        }
        let start = self.block * block;
        let count = rows.len().min(matrices * block - start - self.open);
        let new_rows = self.open..self.open + count;
        self.load(start + new_rows.start..start + new_rows.end, |row, replicate| {
            rows.input(row, replicate)
        })?;
        let blocks = Blocks { start, first_matrix: self.block, rows: new_rows, filled: block };
        let directions = self.directions();
        self.walker.gram(self.weighted.only(), &directions, &blocks);
        Ok(count)
    }

    /// Uploads the curves for these places, and forms their directions.
    fn load<'a>(
        &mut self,
        places: Range<usize>,
        curve: impl Fn(usize, usize) -> &'a [f64] + Sync,
    ) -> Result<()> {
        self.walker.load_inputs(&mut self.weighted, places.clone(), curve)?;
        let Walker { geometry, recorder, .. } = &mut self.walker;
        let operator = self.operator.as_mut().filter(|_| !places.is_empty());
        let Some(KernelOperator { gram, program, directions }) = operator else { return Ok(()) };
        directions.reserve(recorder, places.end);
        let Geometry { tiling, channels, depth, .. } = *geometry;
        let quads = quads_of(&places);
        let strides = (geometry.affordable_columns(quads.len()) / tiling.stride()).max(1);
        for first_column in (0..depth.div_ceil(4)).step_by(strides * tiling.stride()) {
            let columns = (depth.div_ceil(4) - first_column).min(strides * tiling.stride());
            let params = counts!(Directions {
                first_quad: quads.start,
                quads: quads.len(),
                first_column,
                end_column: first_column + columns,
                replicates: channels.replicates,
                one: 1,
            });
            let tiles = tiling.query_groups(quads.len()) * columns.div_ceil(tiling.stride());
            let size = Size {
                groups: tiles * channels.replicates,
                work: geometry.work(quads.len(), columns),
            };
            let buffers = [self.weighted.only(), gram.only(), directions.only()];
            recorder.dispatch(program, params, &buffers, size, ProfiledStep::Evaluate);
        }
        Ok(())
    }

    /// ⟨β, X⟩ for these rows of the open block.
    fn integrate(&mut self, rows: &Range<usize>) -> Result<Partials> {
        let Geometry { block, depth: grid, channels, .. } = self.walker.geometry;
        let sums = self.walker.totals(block, channels.count());
        let quads = quads_of(rows);
        let parts = parts(grid, 32);
        let params = counts!(Integrate {
            block_start: self.block * block / 4,
            first_quad: quads.start,
            quads: quads.len(),
            grid,
            replicates: channels.replicates,
            lanes: channels.lanes(),
            parts,
        });
        let size = Size::threads(channels.count() * quads.len() * parts);
        let buffers = [self.weighted.only(), self.slopes.only(), self.walker.partials.only()];
        self.walker.recorder.run(params, &buffers, size).map(|()| sums)
    }

    fn walk(&mut self, plan: &StepPlan, rows: &Feed<'_>, segment: &Segment) -> Result<()> {
        let sums = self.integrate(&segment.rows)?;
        let Self { walker, slopes, open, coefficients, .. } = self;
        let block = WalkStart { sums, matrix: self.block, coefficients, first_term: 0 };
        let walk = walker.plan_walk(plan, rows, segment, block)?;
        walker.advance(Some(walk), None);
        *open = segment.rows.end;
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
        let block_quads = geometry.block / 4;
        let grid = geometry.depth;
        let channels = geometry.channels;
        let replicates = channels.replicates;
        let lanes = channels.lanes();
        let parts = parts(block_quads, 16);
        let params = counts!(Update {
            block_start: self.block * block_quads,
            block_quads,
            grid,
            replicates,
            lanes,
            parts,
            one: 1
        });
        let size = Size::threads(channels.count() * grid.div_ceil(4) * parts);
        self.open = 0;
        self.block += 1;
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
        let before = self.walker.geometry;
        self.walker.job.channels = channels;
        self.walker.refit()?;
        if let Some(operator) = &mut self.operator {
            operator.program = directions_program(&self.walker)?;
        }
        let Walker { geometry, recorder, .. } = &mut self.walker;
        // Fewer channels may allow larger blocks, which only a fresh engine can lay out.
        if (geometry.block, geometry.matrices) != (before.block, before.matrices) {
            return Err(Error::setting("engine", "cannot change the size of its blocks"));
        }
        let grid = geometry.depth;
        self.slopes.select(recorder, grid, &slopes, grid.next_multiple_of(PANEL))?;
        self.coefficients.select(recorder, self.open, kept, geometry.block)
    }
}

impl<T: Real> Blocked for GpuCurves<T> {
    fn submit(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()> {
        self.walker.gpu().guard(|| self.learn(plan, rows))
    }

    fn apply(&mut self, edit: Edit<'_>) -> Result<()> {
        self.walker.gpu().guard(|| self.edit(edit))
    }

    fn flush(&mut self) -> Result<()> {
        self.walker.flush()
    }

    fn collect(&mut self) -> Result<Readback> {
        self.walker.collect()
    }
}

fn directions_program<T: Real>(walker: &Walker<T>) -> Result<Program> {
    walker.recorder.tiled_program(Shader::Directions, &walker.job, &walker.geometry)
}

/// An empty list with room for the blocks whose Gram matrices are held.
fn curves_for<T>(Walker { geometry, .. }: &Walker<T>) -> Pages {
    Pages::new(geometry.channels.replicates * geometry.depth, geometry.matrices * geometry.block)
}
