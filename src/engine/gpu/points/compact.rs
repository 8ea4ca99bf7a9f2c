//! Compaction on the device: fold, project, and settle.

use std::{collections::BTreeMap, ops::Range};

use wgpu::Buffer;

use super::{Points, Reduction};
use crate::{
    Result,
    engine::{
        compaction::Compaction,
        gpu::{
            geometry::{PANEL, parts, quads_of},
            pages::{self, Pages},
            params::counts,
            recorder::{Recorder, Size},
            walker::{Awaited, Beyond, Walker},
        },
        landmarks::InverseFactor,
    },
    simd::Real,
};

/// The most folds in a dispatch, all of which one thread may have to take.
const FOLDS_AT_ONCE: usize = 1 << 14;
/// The numbers in a tile of `solve.wgsl`.
const TILE: usize = 16;

/// L⁻¹ on the device, and the room between its two products.
pub(super) struct Projector {
    /// Quads of its rows, and their tiles.
    bands: Vec<(Range<usize>, Buffer)>,
    halfway: Pages,
}

impl<T: Real> Points<T> {
    pub(super) fn compact(&mut self, compaction: &Compaction) -> Result<()> {
        let (width, channels) =
            (self.walker.job.encoding.width(), self.walker.job.channels.count());
        let added = self.settled.len..self.settled.len + compaction.new_points.len() / width;
        self.settled.len = added.end;
        self.settled.coefficients.reserve(&mut self.walker.recorder, added.end);
        self.walker.load_inputs(&mut self.settled.points, added, |i, _| {
            &compaction.new_points[i * width..][..width]
        })?;
        self.fold(&compaction.folds)?;
        if let Some(factor) = &compaction.projection {
            self.project(factor, &compaction.multipliers)?;
        }
        self.recent.len = 0;

        let (Walker { job, recorder, sums, awaited, .. }, held) =
            (&mut self.walker, self.settled.len);
        self.settled.coefficients.store(recorder, 0..held, 0..2 * channels)?;
        let projected_sums =
            if job.holds_offsets && compaction.projection.is_some() { held } else { 0 };
        if projected_sums > 0 {
            pages::store(recorder, sums.only(), 2 * channels, 0..held, channels..2 * channels)?;
        }
        awaited.push_back(Awaited { held, projected_sums, ..Awaited::default() });
        Ok(())
    }

    /// Moves each of these recent terms to its settled point.
    fn fold(&mut self, folds: &[(usize, usize)]) -> Result<()> {
        let Self { walker: Walker { job, geometry, recorder, .. }, settled, recent, .. } = self;
        let (page, channels) = (geometry.page, job.channels.count());
        let mut by_pages = BTreeMap::<_, Vec<_>>::new();
        for &(place, term) in folds {
            let pair = [place, term].map(|it| (it % page) as f64);
            by_pages.entry((place / page, term / page)).or_default().push(pair);
        }
        for ((to, from), pairs) in by_pages {
            let buffers = [
                recent.coefficients.locate(from * page).0,
                settled.coefficients.locate(to * page).0,
            ];
            for pairs in pairs.chunks(recorder.items_at_once(2).min(FOLDS_AT_ONCE)) {
                let params = counts!(Fold {
                    listed: recorder.send_list(pairs.as_flattened().iter().copied())?,
                    count: pairs.len(),
                    channels,
                    recent_columns: recent.coefficients.width,
                    one: 1,
                });
                recorder.run(params, &buffers, Size::threads(pairs.len() * channels))?;
            }
        }
        Ok(())
    }

    /// Adds the nearest function on the landmarks to each column of recent terms, and leaves those
    /// functions in the walker's sums.
    fn project(&mut self, factor: &InverseFactor, multipliers: &[f64]) -> Result<()> {
        let Self { walker, settled, recent, projector, .. } = self;
        let (channels, columns) = (walker.job.channels, recent.coefficients.width);
        if walker.job.holds_offsets {
            let detach = |channel| [1.0, multipliers[channels.schedule_of(channel)]];
            walker.shrink(&recent.coefficients, recent.len, Beyond::Offsets, detach)?;
        }
        for block in settled.points.runs(0..settled.len, walker.geometry.block) {
            let (landmarks, first) = settled.points.locate(block.start);
            let mut reduction = Reduction::new(landmarks, first / 4, quads_of(&block), columns);
            reduction.add(walker, recent, 0..recent.len)?;
            reduction.gather(walker)?;
        }
        let Walker { recorder, sums, .. } = walker;
        let projector = match projector {
            Some(projector) => projector,
            None => projector.insert(Projector::new(recorder, factor)?),
        };
        projector.solve(recorder, sums.only(), columns)?;
        for run in settled.coefficients.runs(0..settled.len, usize::MAX) {
            let (quads, channels) = (run.len().div_ceil(4), channels.count());
            let params = counts!(Settle {
                quads,
                channels,
                first_change: run.start / 4,
                change_columns: columns,
                one: 1
            });
            let buffers = [sums.only(), settled.coefficients.locate(run.start).0];
            recorder.run(params, &buffers, Size::threads(quads * channels))?;
        }
        Ok(())
    }
}

impl Projector {
    /// Refuses a budget whose columns of sums, or a quad of whose factor's rows, need several buffers.
    pub fn check_fits<T: Real>(walker: &Walker<T>, budget: usize) -> Result<()> {
        let values = budget.next_multiple_of(PANEL) * walker.job.columns().max(4);
        walker.recorder.gpu.allowance().check(values * size_of::<T>())
    }

    fn new<T: Real>(recorder: &mut Recorder<T>, factor: &InverseFactor) -> Result<Self> {
        let before = |row: usize| TILE * row * (row + 1) / 2;
        let (quads, mut bands, mut start) = (factor.len().div_ceil(4), Vec::new(), 0);
        while start < quads {
            let fits = |&end: &usize| before(end) - before(start) <= recorder.capacity();
            let rows = start..(start + 1..=quads).take_while(fits).last().unwrap_or(start + 1);
            let band = recorder.storage(before(rows.end) - before(start));
            for quad in rows.clone() {
                recorder.write(
                    &band,
                    before(quad) - before(start),
                    TILE * (quad + 1),
                    |tiles| {
                        tiles.fill(T::zeroed());
                        for row in 4 * quad..factor.len().min(4 * quad + 4) {
                            let places = tiles[row % 4..].iter_mut().step_by(4);
                            places
                                .zip(factor.row(row))
                                .for_each(|(place, &it)| *place = T::narrow(it));
                        }
                    },
                )?;
            }
            start = rows.end;
            bands.push((rows, band));
        }
        Ok(Self { bands, halfway: Pages::flat(recorder) })
    }

    /// Replaces each column v of `values` by L⁻ᵀ(L⁻¹v).
    fn solve<T: Real>(
        &mut self,
        recorder: &mut Recorder<T>,
        values: &Buffer,
        columns: usize,
    ) -> Result<()> {
        let all = self.bands.last().map_or(0, |(rows, _)| rows.end);
        self.halfway.reserve(recorder, (4 * all).next_multiple_of(PANEL) * columns);
        let (halfway, parts) = (self.halfway.only(), parts(all, 4));
        let forward = self.bands.iter().map(|band| (band, false, [values, halfway]));
        // The last band reaches every output, so it goes first.
        let backward = self.bands.iter().rev().map(|band| (band, true, [halfway, values]));
        for ((rows, band), is_transposed, [from, to]) in forward.chain(backward) {
            let continues = is_transposed && rows.end < all;
            let params = counts!(Solve {
                first_row: rows.start,
                end_row: rows.end,
                columns,
                parts,
                is_transposed,
                continues
            });
            let outputs = if is_transposed { rows.end } else { rows.len() };
            // Reading a number from memory counts for several operations.
            let work = 8 * TILE * rows.len() * rows.end * columns;
            let size = Size { groups: Size::threads(outputs * parts).groups * columns, work };
            recorder.run(params, &[band, from, to], size)?;
        }
        Ok(())
    }
}
