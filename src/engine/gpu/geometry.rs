//! Fits the shapes to a job and to a device's limits. Nothing here touches the device.

use std::ops::Range;

use super::{Shapes, shaders::THREADS};
use crate::{
    Error, Result,
    engine::{Channels, Precision},
};

/// Items in a panel: `PANEL` quads of `shaders/common.wgsl`.
pub(super) const PANEL: usize = 64;
/// How many operations one in `f64` counts for, since most cards are that much slower at it.
const F64_COST: usize = 16;
/// The longest input that a thread keeps in registers.
const RESIDENT_DEPTH: usize = 24;
/// The bytes of registers that a thread may fill with one row of queries, sums and its tile.
const REGISTER_BYTES: usize = 136;
/// The workgroup memory that every device has, and the quads of it that the walk takes.
const WORKGROUP_BYTES: usize = 16 << 10;
const WALK_QUADS: usize = 256;
/// Some drivers end an invocation's loops after 65,535 trips in all.
const LOOP_TRIPS: usize = 60_000;
const MAX_DEPTH: usize = 8192;
/// Quads that a thread sums in a slice: enough to be worth a workgroup, few enough to sum accurately.
const SLICE_QUADS: [usize; 2] = [16, 128];
/// Places in a page must be whole numbers in `f32`, which is how the feed lists them.
const MAX_PAGE: usize = 1 << 24;

/// What a device allows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    /// The most that a shader can see in one buffer.
    pub buffer_bytes: usize,
    /// The operations in one submission: tens of milliseconds at most, well within any watchdog.
    pub submission_work: usize,
}

/// The sizes that one engine's shaders and buffers are built for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub channels: Channels,
    pub depth: usize,
    pub block: usize,
    pub workgroup: usize,
    /// Quads of queries in a workgroup.
    pub down: usize,
    pub span: usize,
    /// The coordinates that a workgroup stages at a time, if an input is too long for registers.
    pub stage: Option<usize>,
    pub lane_group: usize,
    /// Terms in one buffer of the support; a whole number of blocks.
    pub page: usize,
    /// The most partial sums of a query that may wait to be gathered.
    pub partials: usize,
    slices: usize,
    operation_cost: usize,
    submission_work: usize,
}

/// One dispatch of the reduction over a page.
#[derive(Clone)]
pub(super) struct Round {
    /// Quads of the page.
    pub columns: Range<usize>,
    pub slice: usize,
    pub slices: usize,
}

impl Geometry {
    pub fn new(
        shapes: Shapes,
        allowance: Allowance,
        channels: Channels,
        depth: usize,
        precision: Precision,
    ) -> Result<Self> {
        if depth > MAX_DEPTH {
            let problem =
                format!("gpu holds an input in up to {MAX_DEPTH} numbers, and these need {depth}");
            return Err(Error::setting("engine", problem));
        }
        let (size, operation_cost) =
            (precision.bytes(), if precision == Precision::F32 { 1 } else { F64_COST });
        let (count, capacity) = (channels.count(), allowance.buffer_bytes / size);
        let is_staged = depth > RESIDENT_DEPTH;
        let workgroup_of = |block: usize| shapes.workgroup.min(block / 4);
        let down_of = |block: usize| if is_staged { PANEL / 4 } else { workgroup_of(block) };
        // A block's Gram matrix and inputs, its factors, and the partial sums of one slice.
        let largest = |block: usize| {
            let across = workgroup_of(block) / down_of(block);
            block * (channels.replicates * block.max(depth)).max(4 * count).max(2 * across * count)
        };
        let gram_work =
            |block: usize| block * block / 2 * channels.replicates * depth * operation_cost;
        let mut block = shapes.block;
        while block > PANEL
            && (largest(block) > capacity || gram_work(block) > allowance.submission_work)
        {
            block /= 2;
        }
        allowance.check(largest(block) * size)?;

        let lane_group = channels.lanes().div_ceil(channels.lanes().div_ceil(16));
        let resident = if is_staged { 1 } else { depth };
        let mut span = shapes.span;
        while span > 1 && (resident + lane_group + 4 * span) * size > REGISTER_BYTES {
            span /= 2;
        }
        let (workgroup, down) = (workgroup_of(block), down_of(block));
        let across = workgroup / down;
        let stage_fits = |stage: &usize| {
            (stage * (down + span * across) + WALK_QUADS) * 4 * size <= WORKGROUP_BYTES
        };
        // Each may be twice as wide in a projection, which has the sums of iterates as well.
        let partials = (shapes.slices / count.min(4) + PANEL)
            .min(capacity.min(1 << 25) / (2 * count * block))
            .max(across);
        Ok(Self {
            channels,
            depth,
            block,
            workgroup,
            down,
            span,
            stage: is_staged.then(|| [8, 4].into_iter().find(stage_fits).unwrap_or(2)),
            lane_group,
            page: 1
                << (capacity / (2 * count).max(channels.replicates * depth)).min(MAX_PAGE).ilog2(),
            partials,
            slices: ((shapes.slices / count.min(4)).min(partials) / across).max(1),
            operation_cost,
            submission_work: allowance.submission_work,
        })
    }

    /// Spans of the support in a workgroup.
    pub fn across(&self) -> usize {
        self.workgroup / self.down
    }

    /// Quads of the support that a workgroup takes at once.
    pub fn stride(&self) -> usize {
        self.span * self.across()
    }

    /// Workgroups across this many quads of queries.
    pub fn query_groups(&self, quads: usize) -> usize {
        quads.div_ceil(self.down)
    }

    /// Workgroups across the replicates, when each sums this many lanes.
    pub fn lane_groups(&self, lanes: usize) -> usize {
        self.channels.replicates * lanes.div_ceil(self.lane_group)
    }

    /// About how many operations pair this many quads of queries and of points, for every lane.
    pub fn work(&self, quads: usize, columns: usize) -> usize {
        let pair = (self.depth + self.lane_group + 3) * self.operation_cost;
        16 * quads * columns * self.lane_groups(self.channels.lanes()) * pair
    }

    /// Shares out these points of a page, which begin a panel. The order of summation depends on
    /// nothing else.
    pub fn rounds(&self, points: Range<usize>) -> impl Iterator<Item = Round> + use<> {
        let (span, stride, slices) = (self.span, self.stride(), self.slices);
        let trips_per_stride = (self.depth + self.lane_group + 4) * (span + 2);
        let longest = (LOOP_TRIPS / trips_per_stride).clamp(1, SLICE_QUADS[1] / span) * stride;
        let affordable = (self.submission_work / self.work(self.block / 4, stride)).max(1) * stride;
        let per_round = (slices * longest).min(affordable);
        let end = points.end.div_ceil(4 * span) * span;
        (points.start / 4..end).step_by(per_round).map(move |start| {
            let columns = start..end.min(start + per_round);
            let even = columns.len().div_ceil(slices).max(SLICE_QUADS[0]);
            let slice = even.next_multiple_of(stride).min(longest);
            Round { slices: columns.len().div_ceil(slice), columns, slice }
        })
    }
}

impl Allowance {
    /// Refuses a buffer that is too large.
    pub fn check(self, needed: usize) -> Result<()> {
        let available = self.buffer_bytes;
        if needed <= available {
            return Ok(());
        }
        let problem =
            format!("gpu needs a buffer of {needed} bytes, and the device allows {available}");
        Err(Error::setting("engine", problem))
    }
}

/// How many threads share a sum of `terms`, so that each has about `each`: `parts` of `tree.wgsl`.
pub(super) fn parts(terms: usize, each: usize) -> usize {
    terms.div_ceil(each).next_power_of_two().min(THREADS / 4)
}

/// The quads that hold these items.
pub(super) fn quads_of(items: &Range<usize>) -> Range<usize> {
    items.start / 4..items.end.div_ceil(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: Allowance = Allowance { buffer_bytes: 1 << 31, submission_work: 1 << 34 };
    const INTEGRATED: Allowance = Allowance { buffer_bytes: 128 << 20, submission_work: 1 << 31 };

    fn geometry(allowance: Allowance, depth: usize) -> Geometry {
        Geometry::new(Shapes::default(), allowance, Channels::ONE, depth, Precision::F32).unwrap()
    }

    #[test]
    fn a_million_samples_keep_a_large_card_busy() {
        let geometry = geometry(LARGE, 9);
        let (mut work, mut filling_work) = (0, 0);
        for round in
            (0..1_000_000).step_by(geometry.block).flat_map(|held| geometry.rounds(0..held))
        {
            let threads = round.slices * geometry.block / 4;
            work += round.columns.len();
            filling_work += if threads >= 132 * 2048 { round.columns.len() } else { 0 };
        }
        assert!(filling_work * 100 >= work * 99, "{filling_work} of {work}");
    }

    #[test]
    fn rounds_cover_the_page_once_in_short_dispatches() {
        for allowance in [LARGE, INTEGRATED] {
            for (depth, points) in [(1, 1), (9, 3_000_000), (25, 1000), (2000, 9999), (8192, 2048)]
            {
                let (geometry, mut covered) = (geometry(allowance, depth), 0);
                for round in geometry.rounds(0..points) {
                    assert_eq!(round.columns.start, covered);
                    assert!(round.slices * round.slice >= round.columns.len());
                    assert!(round.slices * geometry.across() <= geometry.partials);
                    assert!(
                        geometry.work(geometry.block / 4, round.columns.len())
                            <= allowance.submission_work
                    );
                    covered = round.columns.end;
                }
                assert!((points..points + PANEL).contains(&(4 * covered)));
            }
        }
    }
}
