//! Fits the shapes to a job and to a device's limits. Nothing here touches the device.
//!
//! The order of summation follows from the blocks and the slices, so neither depends on the shapes.

use std::ops::Range;

use super::{Shapes, shaders::THREADS};
use crate::{
    Error, Result,
    engine::{Channels, Precision, blocked::EngineSpec, state::encoding::Formula},
};

/// Items in a panel: `PANEL` quads of `shaders/common.wgsl`.
pub(super) const PANEL: usize = 64;
/// Samples in a block, on a device that has room for them.
const BLOCK: usize = 1024;
/// The most blocks whose Gram matrices are formed at once. They should stay in a large card's cache.
const MATRICES: usize = 8;
/// How many operations one in `f64` counts for, since most cards are that much slower at it.
const F64_COST: usize = 16;
/// The longest input that a thread keeps in registers.
pub(in crate::engine) const RESIDENT_DEPTH: usize = 24;
/// The longest input on the matrix units, whose loops take more trips.
const MATRIX_DEPTH: usize = 1024;
const MAX_DEPTH: usize = 8192;
/// The bytes of registers that a thread may fill with one row of queries, sums and its tiles.
const REGISTER_BYTES: usize = 144;
/// The most tiles of four by four values in a thread.
const TILES: usize = 4;
/// The workgroup memory that every device has, and the quads of it that the walk takes.
const WORKGROUP_BYTES: usize = 16 << 10;
const WALK_QUADS: usize = 256;
/// The workgroup of `shaders/tile/matrix.wgsl`, and the memory that it needs.
const MATRIX_WORKGROUP: usize = 128;
pub(super) const MATRIX_BYTES: u32 = 32 << 10;
/// Some drivers end an invocation's loops after 65,535 trips in all.
const LOOP_TRIPS: usize = 60_000;
/// The slices that a page is cut into, which fill the largest cards, unless they would get too long.
const SLICES: usize = 2048;
/// The most quads in a slice, which are few enough to sum accurately.
const LONGEST_SLICE: usize = 128;
const LONGEST_SPAN: usize = 4;
/// Places in a page must be whole numbers in `f32`, which is how the upload lists them.
const MAX_PAGE: usize = 1 << 24;

/// What a device allows.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceLimits {
    /// The most that a shader can see in one buffer.
    pub buffer_bytes: usize,
    /// The operations in one submission: tens of milliseconds at most, well within any watchdog.
    pub submission_work: usize,
}

/// The sizes of a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) struct Extent {
    pub channels: Channels,
    /// The numbers in an encoded input.
    pub depth: usize,
    pub precision: Precision,
    /// The most landmarks, or 0 without a budget.
    pub budget: usize,
}

/// How a workgroup forms kernel values: the constants of `shaders/tile/`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tiling {
    pub method: Method,
    pub workgroup: usize,
    /// Threads along the queries.
    pub down: usize,
    /// A thread's quads of queries, and of points.
    pub queries: usize,
    pub span: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Resident,
    /// This many coordinates at a time.
    Staged {
        stage: usize,
    },
    Matrix {
        side: usize,
    },
}

/// The sizes that one engine's shaders and buffers are built for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Geometry {
    pub channels: Channels,
    pub depth: usize,
    pub block: usize,
    /// The most rows of a block in one round of dispatches.
    pub rows_at_once: usize,
    /// The most blocks whose Gram matrices are held.
    pub matrices: usize,
    pub tiling: Tiling,
    pub lane_group: usize,
    /// Terms in one buffer of the support; a whole number of blocks.
    pub page: usize,
    /// The numbers that the gathered sums take, before the partial ones.
    pub totals: usize,
    /// The most partial sums of a query that may wait to be gathered.
    pub partials: usize,
    /// A slice is a multiple of this many quads, and at most so many.
    slice_unit: usize,
    longest_slice: usize,
    slices_at_once: usize,
    operation_cost: usize,
    submission_work: usize,
}

/// Consecutive slices of a page.
#[derive(Clone)]
pub(super) struct Slices {
    /// Quads of the page.
    pub columns: Range<usize>,
    /// The quads of each but the last.
    pub slice: usize,
}

impl EngineSpec {
    pub fn extent(&self) -> Extent {
        Extent {
            channels: self.channels,
            depth: self.encoding.depth(),
            precision: self.precision,
            budget: self.budget.unwrap_or(0),
        }
    }

    /// Whether nearly all of its work is a matrix product in `f32`.
    pub fn suits_matrix_units(&self) -> bool {
        self.precision == Precision::F32
            && matches!(self.encoding.formula, Formula::Dot | Formula::Expansion)
            && (self.is_curves || self.encoding.depth() > RESIDENT_DEPTH)
            && self.encoding.width() <= MATRIX_DEPTH
    }
}

impl Extent {
    fn operation_cost(self) -> usize {
        if self.precision == Precision::F32 { 1 } else { F64_COST }
    }

    /// The columns of coefficients that one thread sums.
    fn lane_group(self) -> usize {
        self.channels.lanes().div_ceil(self.channels.lanes().div_ceil(16))
    }

    /// The numbers in a block's Gram matrices, or in its inputs.
    fn block_values(self, block: usize) -> usize {
        block * self.channels.replicates * block.max(self.depth)
    }

    fn gram_work(self, block: usize) -> usize {
        block * block / 2 * self.channels.replicates * self.depth * self.operation_cost()
    }

    /// The largest block that a device has the room and the time for.
    pub(super) fn block(self, limits: DeviceLimits) -> Result<usize> {
        if self.depth > MAX_DEPTH {
            let depth = self.depth;
            let problem =
                format!("gpu holds an input in up to {MAX_DEPTH} numbers, and these need {depth}");
            return Err(Error::setting("engine", problem));
        }
        // Its factors take four numbers in each channel, as do its sums with those of one slice.
        let bytes = |block: usize| {
            self.block_values(block).max(4 * block * self.channels.count()) * self.precision.bytes()
        };
        let is_too_large = |block: usize| {
            bytes(block) > limits.buffer_bytes || self.gram_work(block) > limits.submission_work
        };
        let mut block = BLOCK;
        while block > PANEL && is_too_large(block) {
            block /= 2;
        }
        limits.check(bytes(block)).map(|()| block)
    }
}

impl Tiling {
    /// The nearest to these shapes that a thread's registers and a workgroup's memory can hold.
    fn new(shapes: Shapes, extent: Extent, block: usize, matrix_side: Option<usize>) -> Self {
        let size = extent.precision.bytes();
        let is_resident = extent.depth <= RESIDENT_DEPTH && matrix_side.is_none();
        let (workgroup, down) = match (is_resident, matrix_side) {
            (true, _) => (shapes.workgroup.min(block / 4), shapes.workgroup.min(block / 4)),
            (false, None) => (shapes.workgroup, PANEL / 4),
            (false, Some(_)) => (MATRIX_WORKGROUP, PANEL / 4),
        };
        let staged_bytes = |stage: usize, queries: usize, span: usize| {
            (stage * (queries * down + span * workgroup / down) + WALK_QUADS) * 4 * size
        };
        let fits = |queries: usize, span: usize| {
            let inputs = if is_resident { extent.depth } else { 1 };
            let has_registers =
                queries * (inputs + extent.lane_group() + 4 * span) * size <= REGISTER_BYTES;
            let has_threads = queries * down <= if is_resident { block / 4 } else { workgroup };
            let has_memory = match matrix_side {
                Some(_) => queries <= 2,
                None => is_resident || staged_bytes(2, queries, span) <= WORKGROUP_BYTES,
            };
            queries * span <= TILES && has_registers && has_threads && has_memory
        };
        let largest = |most: usize, fits: &dyn Fn(usize) -> bool| {
            [4, 2].into_iter().find(|&it| it <= most && fits(it)).unwrap_or(1)
        };
        let queries = largest(shapes.queries, &|queries| fits(queries, 1));
        let span = largest(shapes.span, &|span| fits(queries, span));
        let stage_fits = |&stage: &usize| staged_bytes(stage, queries, span) <= WORKGROUP_BYTES;
        let method = match matrix_side {
            Some(side) => Method::Matrix { side },
            None if is_resident => Method::Resident,
            None => Method::Staged { stage: [8, 4].into_iter().find(stage_fits).unwrap_or(2) },
        };
        Self { method, workgroup, down, queries, span }
    }

    /// Threads along the support.
    pub fn across(&self) -> usize {
        self.workgroup / self.down
    }

    /// Quads of the support that a workgroup takes at once.
    pub fn stride(&self) -> usize {
        self.span * self.across()
    }

    /// Workgroups across this many quads of queries.
    pub fn query_groups(&self, quads: usize) -> usize {
        quads.div_ceil(self.queries * self.down)
    }

    /// At most how many trips a thread's loops take over a slice of this many quads.
    fn trips(&self, extent: Extent, slice: usize) -> usize {
        let tiles = self.queries * self.span;
        let each = match self.method {
            Method::Matrix { .. } => 8 + 2 * tiles,
            _ => 2 + tiles,
        };
        slice.div_ceil(self.span) * (extent.depth + extent.lane_group() + 4) * each
    }
}

impl Geometry {
    /// `matrix_side` is that of the matrix units, if the job is to use them.
    pub fn new(
        shapes: Shapes,
        limits: DeviceLimits,
        extent: Extent,
        matrix_side: Option<usize>,
    ) -> Result<Self> {
        let Extent { channels, depth, precision, budget } = extent;
        let block = extent.block(limits)?;
        let count = channels.count();
        let capacity = limits.buffer_bytes / precision.bytes();
        // Sums may be twice as wide in a projection, which has those of the iterates as well.
        let totals = 2 * count * block.max(budget.next_multiple_of(PANEL));
        limits.check((totals + 2 * count * block) * precision.bytes())?;

        let plain_shapes = Shapes { queries: 1, span: LONGEST_SPAN, ..Shapes::default() };
        let plain = Tiling::new(plain_shapes, extent, block, matrix_side);
        let slice_unit = if plain.method == Method::Resident { LONGEST_SPAN } else { plain.span };
        let mut geometry = Self {
            channels,
            depth,
            block,
            rows_at_once: shapes.block.min(block),
            matrices: (capacity.min(MATRICES * BLOCK * BLOCK) / extent.block_values(block))
                .min(limits.submission_work / extent.gram_work(block))
                .clamp(1, MATRICES),
            tiling: plain,
            lane_group: extent.lane_group(),
            page: 1
                << (capacity / (2 * count).max(channels.replicates * depth)).min(MAX_PAGE).ilog2(),
            totals,
            partials: ((capacity - totals).min(1 << 25) / (2 * count * block))
                .clamp(1, SLICES / count.min(4) + PANEL),
            slice_unit,
            longest_slice: slice_unit,
            slices_at_once: shapes.slices,
            operation_cost: extent.operation_cost(),
            submission_work: limits.submission_work,
        };
        // Half of the trips leaves room for shapes that take more.
        let units = (LOOP_TRIPS / 2 / plain.trips(extent, slice_unit))
            .min(limits.submission_work / geometry.work(block / 4, slice_unit * plain.across()));
        geometry.longest_slice *= units.clamp(1, LONGEST_SLICE / slice_unit);
        let wanted = Shapes { span: shapes.span.min(slice_unit), ..shapes };
        let wanted = Tiling::new(wanted, extent, block, matrix_side);
        if wanted.trips(extent, geometry.longest_slice) <= LOOP_TRIPS {
            geometry.tiling = wanted;
        }
        Ok(geometry)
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

    /// How many quads of points one dispatch may pair with this many quads of queries.
    pub fn affordable_columns(&self, quads: usize) -> usize {
        self.submission_work / self.work(quads, 1)
    }

    /// Cuts these points of a page, which begin a panel.
    pub fn slices(&self, points: Range<usize>) -> Slices {
        let unit = self.slice_unit;
        let columns = points.start / 4..points.end.div_ceil(4 * unit) * unit;
        let shortest = if self.tiling.method == Method::Resident { PANEL / 4 } else { unit };
        let even = columns.len().div_ceil(SLICES / self.channels.count().min(4));
        Slices { columns, slice: even.max(shortest).next_multiple_of(unit).min(self.longest_slice) }
    }

    /// How many of such slices make one dispatch.
    pub fn slices_at_once(&self, slices: &Slices) -> usize {
        (self.affordable_columns(self.block / 4) / slices.slice).clamp(1, self.slices_at_once)
    }
}

impl Slices {
    pub fn count(&self) -> usize {
        self.columns.len().div_ceil(self.slice)
    }

    /// Removes up to this many from the front, and returns them.
    pub fn take(&mut self, count: usize) -> Self {
        let end = self.columns.end.min(self.columns.start + count * self.slice);
        Self { columns: std::mem::replace(&mut self.columns.start, end)..end, slice: self.slice }
    }
}

impl DeviceLimits {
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

    const LARGE: DeviceLimits = DeviceLimits { buffer_bytes: 1 << 31, submission_work: 1 << 34 };
    const INTEGRATED: DeviceLimits =
        DeviceLimits { buffer_bytes: 128 << 20, submission_work: 1 << 31 };

    fn geometry(shapes: Shapes, limits: DeviceLimits, depth: usize) -> Geometry {
        let extent =
            Extent { channels: Channels::ONE, depth, precision: Precision::F32, budget: 0 };
        Geometry::new(shapes, limits, extent, None).unwrap()
    }

    #[test]
    fn a_million_samples_keep_a_large_card_busy() {
        let geometry = geometry(Shapes::default(), LARGE, 9);
        let mut work = 0;
        let mut filling_work = 0;
        for held in (0..1_000_000).step_by(geometry.block) {
            let slices = geometry.slices(0..held);
            let at_once = slices.count().min(geometry.slices_at_once(&slices));
            let quads_in_flight = at_once * geometry.block / 4;
            work += held;
            filling_work += if quads_in_flight >= 132 * 2048 { held } else { 0 };
        }
        assert!(filling_work * 100 >= work * 99, "{filling_work} of {work}");
    }

    #[test]
    fn any_shapes_cover_a_page_with_the_same_slices_in_short_dispatches() {
        for limits in [LARGE, INTEGRATED] {
            for (depth, points) in [(1, 1), (9, 3_000_000), (25, 1000), (2000, 9999), (8192, 2048)]
            {
                let usual = geometry(Shapes::default(), limits, depth);
                for shapes in Shapes::default().neighbours() {
                    let geometry = geometry(shapes, limits, depth);
                    let mut rest = geometry.slices(0..points);
                    assert_eq!(rest.slice, usual.slices(0..points).slice, "{shapes}");
                    assert_eq!((geometry.block, geometry.partials), (usual.block, usual.partials));
                    assert!(rest.slice.is_multiple_of(geometry.tiling.span));
                    let mut covered = 0;
                    while rest.count() > 0 {
                        let Slices { columns, .. } = rest.take(geometry.slices_at_once(&rest));
                        assert_eq!(columns.start, covered);
                        let work = geometry.work(geometry.block / 4, columns.len());
                        assert!(work <= limits.submission_work);
                        covered = columns.end;
                    }
                    assert!((points..points + PANEL).contains(&(4 * covered)));
                }
            }
        }
    }
}
