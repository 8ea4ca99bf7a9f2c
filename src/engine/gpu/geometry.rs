//! Fits the shapes to a job and to a device's limits. Nothing here touches the device.

use std::ops::Range;

use super::{Gpu, Shapes};
use crate::{
    Error, Result,
    engine::{Layout, Precision},
};

/// Samples in a panel: `PANEL` quads of `shaders/common.wgsl`.
pub(super) const PANEL: usize = 64;
/// Arithmetic operations in one submission: tens of milliseconds on an integrated GPU.
pub(super) const SUBMISSION_WORK: usize = 1 << 34;
/// How many of those an `f64` operation counts for, since most cards are that much slower at it.
const F64_COST: usize = 16;
/// The longest input that a thread keeps in registers: `RESIDENT` in `shaders/tile.wgsl`.
const RESIDENT_DEPTH: usize = 24;
/// The 32-bit registers that a thread may fill with queries, sums and its tile.
const REGISTERS: usize = 136;
/// Some drivers end an invocation's loops after 65,535 trips in all.
const LOOP_TRIPS: usize = 60_000;
const MAX_DEPTH: usize = 8192;
/// Quads in a slice of the support: enough to be worth a workgroup, few enough to sum accurately.
const SLICE_QUADS: [usize; 2] = [16, 128];
/// Segments whose results come back together.
const SEGMENTS_PER_READBACK: usize = 32;

/// The sizes that one engine's shaders and buffers are built for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub layout: Layout,
    pub depth: usize,
    pub block: usize,
    pub workgroup: usize,
    pub span: usize,
    pub lane_group: usize,
    /// Points in one buffer of the support; a whole number of blocks.
    pub page: usize,
    pub slots: usize,
    slices: usize,
    operation_cost: usize,
}

/// One dispatch of the reduction over a page.
pub(super) struct Round {
    /// Quads of the page.
    pub columns: Range<usize>,
    pub slice: usize,
    pub slices: usize,
}

/// The block size that the GPU engine would use, if it can run the job.
pub(in crate::engine) fn block_size(
    gpu: &Gpu,
    layout: Layout,
    depth: usize,
    precision: Precision,
) -> Option<usize> {
    let geometry = Geometry::new(gpu.shapes, gpu.buffer_limit(), layout, depth, precision);
    geometry.ok().map(|geometry| geometry.block)
}

impl Geometry {
    pub fn new(
        shapes: Shapes,
        buffer_limit: usize,
        layout: Layout,
        depth: usize,
        precision: Precision,
    ) -> Result<Self> {
        if depth > MAX_DEPTH {
            let problem =
                format!("gpu holds an input in up to {MAX_DEPTH} numbers, and these need {depth}");
            return Err(Error::setting("engine", problem));
        }
        let (size, operation_cost) =
            if precision == Precision::F32 { (4, 1) } else { (8, F64_COST) };
        let (channels, capacity) = (layout.channels(), buffer_limit / size);
        let largest =
            |block: usize| block * (layout.replicates * block.max(depth)).max(4 * channels);
        let mut block = shapes.block;
        while block > PANEL && largest(block) > capacity {
            block /= 2;
        }
        check_fits(largest(block) * size, buffer_limit)?;

        let lane_group = layout.lanes().div_ceil(layout.lanes().div_ceil(16));
        let resident = if depth <= RESIDENT_DEPTH { depth } else { 1 };
        let mut span = shapes.span;
        while span > 1 && (resident + lane_group + 4 * span) * size > REGISTERS {
            span /= 2;
        }
        let slices = shapes.slices / channels.min(4);
        Ok(Self {
            layout,
            depth,
            block,
            workgroup: shapes.workgroup.min(block / 4),
            span,
            lane_group,
            page: (capacity / channels.max(layout.replicates * depth)).min(1 << 25) / block * block,
            slots: (capacity / (2 * channels * block)).min(SEGMENTS_PER_READBACK),
            slices: slices.min(capacity.min(1 << 24) / (channels * block)).max(1),
            operation_cost,
        })
    }

    /// Workgroups across the rows of a block, up to `end_row`.
    pub fn query_groups(&self, end_row: usize) -> usize {
        end_row.div_ceil(4 * self.workgroup)
    }

    /// Workgroups across the replicates and their lanes.
    pub fn channel_groups(&self) -> usize {
        self.layout.replicates * self.layout.lanes().div_ceil(self.lane_group)
    }

    /// About how many operations pair a whole block with this many points.
    pub fn work(&self, points: usize) -> usize {
        let pair = (self.depth + self.lane_group + 3) * self.operation_cost;
        points * self.block * self.channel_groups() * pair
    }

    /// Shares out the first `points` of a page. The order of summation depends on nothing else.
    pub fn rounds(&self, points: usize) -> impl Iterator<Item = Round> + use<> {
        let Self { span, slices, .. } = *self;
        let trips_per_span = (self.depth + self.lane_group + 4) * (span + 2);
        let longest = (LOOP_TRIPS / trips_per_span * span).clamp(span, SLICE_QUADS[1]);
        let affordable = (SUBMISSION_WORK / self.work(4 * span)).max(1) * span;
        let per_round = (slices * longest).min(affordable);
        let quads = points.div_ceil(4 * span) * span;
        (0..quads).step_by(per_round).map(move |start| {
            let columns = start..quads.min(start + per_round);
            let even = columns.len().div_ceil(slices).next_multiple_of(span);
            let slice = even.max(SLICE_QUADS[0]).min(longest);
            Round { slices: columns.len().div_ceil(slice), columns, slice }
        })
    }
}

pub(super) fn check_fits(needed: usize, available: usize) -> Result<()> {
    if needed <= available {
        return Ok(());
    }
    let problem =
        format!("gpu needs a buffer of {needed} bytes, and the device allows {available}");
    Err(Error::setting("engine", problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: Layout = Layout { replicates: 1, schedules: 1, targets: 1 };

    #[test]
    fn a_million_samples_keep_a_large_card_busy() {
        let geometry = Geometry::new(Shapes::default(), 128 << 20, ONE, 9, Precision::F32).unwrap();
        let (samples, mut dispatches, mut work, mut filling_work) = (1_000_000, 0, 0, 0);
        for held in (0..samples).step_by(geometry.block) {
            // Gram, resolve and tally, then evaluate and gather in each round.
            dispatches += 3;
            for round in geometry.rounds(held) {
                dispatches += 2;
                let threads = round.slices * geometry.block / 4;
                work += round.columns.len();
                filling_work += if threads >= 132 * 2048 { round.columns.len() } else { 0 };
            }
        }
        assert!(dispatches * 100 <= samples, "{dispatches} dispatches");
        assert!(filling_work * 100 >= work * 99, "{filling_work} of {work}");
    }

    #[test]
    fn rounds_cover_the_page_once_in_short_dispatches() {
        for (depth, points) in [(1, 1), (9, 3_000_000), (25, 1000), (2000, 9999), (8192, 2048)] {
            let geometry = Geometry::new(Shapes::default(), 128 << 20, ONE, depth, Precision::F32);
            let (geometry, mut covered) = (geometry.unwrap(), 0);
            for round in geometry.rounds(points) {
                assert_eq!(round.columns.start, covered);
                assert!(round.slices * round.slice >= round.columns.len());
                assert!(geometry.work(4 * round.columns.len()) <= SUBMISSION_WORK);
                covered = round.columns.end;
            }
            assert!((points..points + PANEL).contains(&(4 * covered)));
        }
    }
}
