//! The sum over many terms at up to a block of queries: slices in parallel, then a tree.

use std::ops::Range;

use wgpu::Buffer;

use super::GpuTerms;
use crate::{
    Result,
    engine::gpu::{
        geometry::{PANEL, Slices, parts},
        params::{Partials, counts},
        recorder::Size,
        walker::{Evaluation, Walk, Walker},
    },
    simd::Real,
};

/// So few partial sums are added in order, by their reader or by a gather alike.
const FEW_PARTIALS: usize = 16;

/// Sums that are on their way to [`Walker::partials`].
pub(super) struct Reduction<'a> {
    queries: &'a Buffer,
    /// Where the queries' block begins in that buffer, and their quads within the block.
    block_start: usize,
    quads: Range<usize>,
    /// The columns that each replicate sums.
    lanes: usize,
    /// The place of the block's first query among the gathered sums.
    pub first_total: usize,
    /// A walk that shares the next dispatch.
    pub beside: Option<Walk>,
    /// The partial sums that have not been gathered, and whether any have.
    partials: usize,
    continues: bool,
}

impl<'a> Reduction<'a> {
    pub fn new(queries: &'a Buffer, block_start: usize, quads: Range<usize>, lanes: usize) -> Self {
        Self {
            queries,
            block_start,
            quads,
            lanes,
            first_total: 0,
            beside: None,
            partials: 0,
            continues: false,
        }
    }

    /// Adds some terms, which begin a panel.
    pub fn add<T: Real>(
        &mut self,
        walker: &mut Walker<T>,
        terms: &GpuTerms,
        range: Range<usize>,
    ) -> Result<()> {
        let geometry = walker.geometry;
        for run in terms.coefficients.runs(range, usize::MAX) {
            let (points, _) = terms.points.locate(run.start);
            let (coefficients, first) = terms.coefficients.locate(run.start);
            let mut rest = geometry.slices(first..first + run.len());
            while rest.count() > 0 {
                if self.partials == geometry.partials {
                    self.gather(walker)?;
                }
                let count = geometry.slices_at_once(&rest).min(geometry.partials - self.partials);
                self.evaluate(
                    walker,
                    &rest.take(count),
                    terms,
                    [self.queries, points, coefficients],
                );
            }
        }
        Ok(())
    }

    /// The sums, which are only gathered if they are too many to leave to their reader.
    pub fn finish<T: Real>(&mut self, walker: &mut Walker<T>) -> Result<Partials> {
        if self.continues || self.partials > FEW_PARTIALS {
            return self.gather(walker);
        }
        Ok(self.slots(walker, 0..self.partials))
    }

    /// Adds the partial sums to the totals, and returns those.
    pub fn gather<T: Real>(&mut self, walker: &mut Walker<T>) -> Result<Partials> {
        let slices = self.slots(walker, 0..self.partials);
        let columns = slices.columns as usize;
        let totals = walker.totals(self.first_total + 4 * self.quads.end, columns);
        let parts = if self.partials > FEW_PARTIALS { parts(self.partials, 4) } else { 1 };
        let params = counts!(Gather {
            slices: slices;
            parts,
            first_quad: self.quads.start,
            quads: self.quads.len(),
            totals: self.first_total / 4 * columns,
            continues: self.continues,
        });
        self.partials = 0;
        self.continues = true;
        let size = Size::threads(columns * self.quads.len() * parts);
        walker.recorder.run(params, &[walker.partials.only()], size).map(|()| totals)
    }

    /// Makes room for these of the partial sums, and says where they are.
    fn slots<T: Real>(&self, walker: &mut Walker<T>, slots: Range<usize>) -> Partials {
        let columns = walker.job.channels.replicates * self.lanes;
        let apart = self.quads.end.next_multiple_of(PANEL / 4) * columns;
        let first = walker.geometry.totals / 4 + slots.start * apart;
        walker.partials.reserve(&mut walker.recorder, 4 * (first + slots.len() * apart));
        counts!(Partials { first, apart, count: slots.len(), columns })
    }

    fn evaluate<T: Real>(
        &mut self,
        walker: &mut Walker<T>,
        slices: &Slices,
        terms: &GpuTerms,
        buffers: [&Buffer; 3],
    ) {
        let geometry = walker.geometry;
        let quads = self.quads.len();
        let params = counts!(Evaluation {
            sums: self.slots(walker, self.partials..self.partials + slices.count());
            block_start: self.block_start / 4,
            first_quad: self.quads.start,
            quads,
            first_column: slices.columns.start,
            end_column: slices.columns.end,
            slice: slices.slice,
            points_ahead: terms.first_point / 4,
            replicates: geometry.channels.replicates,
            lanes: self.lanes,
            columns: terms.coefficients.width,
        });
        self.partials += slices.count();
        let tiles =
            geometry.tiling.query_groups(quads) * slices.count().div_ceil(geometry.tiling.across());
        let size = Size {
            groups: tiles * geometry.lane_groups(self.lanes),
            work: geometry.work(quads, slices.columns.len()) * self.lanes
                / geometry.channels.lanes(),
        };
        walker.advance(self.beside.take(), Some(Evaluation { params, buffers, size }));
    }
}
