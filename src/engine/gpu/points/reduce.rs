//! The sum over many terms at up to a block of queries: slices in parallel, then a tree.

use std::ops::Range;

use wgpu::Buffer;

use super::Terms;
use crate::{
    Result,
    engine::gpu::{
        geometry::{PANEL, Round, parts},
        params::counts,
        recorder::Size,
        walker::{Evaluation, Walk, Walker},
    },
    simd::Real,
};

/// Sums that are on their way to [`Walker::sums`].
pub(super) struct Reduction<'a> {
    queries: &'a Buffer,
    first_query: usize,
    /// The quads of the sums.
    quads: Range<usize>,
    /// The columns that each replicate sums.
    lanes: usize,
    /// A walk that shares the next dispatch.
    pub beside: Option<Walk>,
    /// The partial sums that have not been gathered, and whether any have.
    partials: usize,
    continues: bool,
}

impl<'a> Reduction<'a> {
    /// The queries begin at quad `first_query` of their buffer, and their sums will be these `quads`.
    pub fn new(queries: &'a Buffer, first_query: usize, quads: Range<usize>, lanes: usize) -> Self {
        Self { queries, first_query, quads, lanes, beside: None, partials: 0, continues: false }
    }

    /// Adds some terms, which begin a panel.
    pub fn add<T: Real>(
        &mut self,
        walker: &mut Walker<T>,
        terms: &Terms,
        range: Range<usize>,
    ) -> Result<()> {
        for run in terms.points.runs(range, usize::MAX) {
            let ((points, first), (coefficients, _)) =
                (terms.points.locate(run.start), terms.coefficients.locate(run.start));
            for round in walker.geometry.rounds(first..first + run.len()) {
                self.evaluate(
                    walker,
                    &round,
                    [self.queries, points, coefficients],
                    terms.coefficients.width,
                )?;
            }
        }
        Ok(())
    }

    pub fn gather<T: Real>(&mut self, walker: &mut Walker<T>) -> Result<()> {
        let (columns, parts) =
            (walker.job.channels.replicates * self.lanes, parts(self.partials, 4));
        walker
            .sums
            .reserve(&mut walker.recorder, (4 * self.quads.end).next_multiple_of(PANEL) * columns);
        let params = counts!(Gather {
            slices: self.partials,
            parts,
            first_quad: self.quads.start,
            quads: self.quads.len(),
            columns,
            continues: self.continues,
        });
        let size = Size::threads(columns * self.quads.len() * parts);
        (self.partials, self.continues) = (0, true);
        walker.recorder.run(params, &[walker.partials.only(), walker.sums.only()], size)
    }

    fn evaluate<T: Real>(
        &mut self,
        walker: &mut Walker<T>,
        round: &Round,
        buffers: [&Buffer; 3],
        columns: usize,
    ) -> Result<()> {
        let (geometry, quads) = (walker.geometry, self.quads.len());
        let (replicates, partials) =
            (geometry.channels.replicates, round.slices * geometry.across());
        if self.partials + partials > geometry.partials {
            self.gather(walker)?;
        }
        let params = counts!(Evaluation {
            first_quad: self.first_query,
            quads,
            first_column: round.columns.start,
            end_column: round.columns.end,
            slice: round.slice,
            slices: round.slices,
            first_partial: self.partials,
            replicates,
            lanes: self.lanes,
            columns,
        });
        self.partials += partials;
        walker
            .partials
            .reserve(&mut walker.recorder, self.partials * replicates * self.lanes * 4 * quads);
        let size = Size {
            groups: geometry.query_groups(quads) * round.slices * geometry.lane_groups(self.lanes),
            work: geometry.work(quads, round.columns.len()) * self.lanes
                / geometry.channels.lanes(),
        };
        walker.advance(self.beside.take(), Some(Evaluation { params, buffers, size }))
    }
}
