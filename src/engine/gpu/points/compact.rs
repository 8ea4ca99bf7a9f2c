//! Compaction on the device: fold, project, and settle.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use wgpu::Buffer;

use super::{Points, Reduction};
use crate::{
    Result,
    engine::{
        compaction::Compaction,
        gpu::{
            geometry::{PANEL, parts, quads_of},
            pages::{self, Pages},
            params::{Step, counts},
            recorder::{Recorder, Size},
            walker::{Awaited, Beyond, Walker},
        },
        landmarks::InverseFactor,
    },
    simd::Real,
};

/// The most folds in a dispatch, all of which one thread may have to take.
const PAIRS_AT_ONCE: usize = 1 << 14;
/// The numbers in a tile of `solve.wgsl`.
const TILE: usize = 16;

/// L⁻¹ on the device, and the room between its two products.
pub(super) struct Projector {
    /// Quads of its rows, and their tiles.
    bands: Vec<(Range<usize>, Buffer)>,
    halfway: Pages,
    /// The factor that the bands hold.
    factor: Option<Arc<InverseFactor>>,
}

impl<T: Real> Points<T> {
    pub(super) fn compact(&mut self, compaction: &Compaction) -> Result<()> {
        let (width, channels) =
            (self.walker.job.encoding.width(), self.walker.job.channels.count());
        self.blend(compaction)?;
        self.swap(compaction)?;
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

    /// Moves the lanes that hold means towards the first schedule's iterates of this stretch.
    fn blend(&mut self, Compaction { shares, leading_scale, .. }: &Compaction) -> Result<()> {
        let Self { walker: Walker { job, recorder, .. }, settled, recent, .. } = self;
        let (targets, means) = (job.channels.targets, shares.len() * job.channels.targets);
        for (terms, stretch) in [(&*settled, 0), (&*recent, recent.len)] {
            for run in terms.coefficients.runs(0..terms.len, usize::MAX).filter(|_| means > 0) {
                let quads = run.len().div_ceil(4);
                let params = counts!(Blend {
                    listed: recorder
                        .send_list([leading_scale].into_iter().chain(shares).copied())?,
                    quads,
                    targets,
                    means,
                    channels: job.channels.count(),
                    columns: terms.coefficients.width,
                    stretch,
                    remaining: terms.len - run.start,
                    one: 1,
                });
                recorder.run(
                    params,
                    &[terms.coefficients.locate(run.start).0],
                    Size::threads(quads * means),
                )?;
            }
        }
        Ok(())
    }

    fn swap(&mut self, Compaction { swaps, moved_points, .. }: &Compaction) -> Result<()> {
        let channels = self.walker.job.channels.count();
        self.between_pairs(swaps, |listed, count| counts!(Swap { listed, count, channels }))?;
        if swaps.is_empty() { Ok(()) } else { self.load_points(std::slice::from_ref(moved_points)) }
    }

    /// Moves each of these recent terms to its settled point.
    fn fold(&mut self, folds: &[(usize, usize)]) -> Result<()> {
        let (channels, recent_columns) =
            (self.walker.job.channels.count(), self.recent.coefficients.width);
        self.between_pairs(folds, |listed, count| {
            counts!(Fold { listed, count, channels, recent_columns, one: 1 })
        })
    }

    /// Runs a step over pairs of a settled place and a recent term. `params` is given where in the
    /// feed some of them are, and how many.
    fn between_pairs<P: Step>(
        &mut self,
        pairs: &[(usize, usize)],
        params: impl Fn(usize, usize) -> P,
    ) -> Result<()> {
        let Self { walker: Walker { job, geometry, recorder, .. }, settled, recent, .. } = self;
        let (page, mut by_pages) = (geometry.page, BTreeMap::<_, Vec<_>>::new());
        for &(place, term) in pairs {
            let pair = [place, term].map(|it| (it % page) as f64);
            by_pages.entry((place / page, term / page)).or_default().push(pair);
        }
        for ((to, from), pairs) in by_pages {
            let buffers = [
                recent.coefficients.locate(from * page).0,
                settled.coefficients.locate(to * page).0,
            ];
            for pairs in pairs.chunks(recorder.items_at_once(2).min(PAIRS_AT_ONCE)) {
                let listed = recorder.send_list(pairs.as_flattened().iter().copied())?;
                recorder.run(
                    params(listed, pairs.len()),
                    &buffers,
                    Size::threads(pairs.len() * job.channels.count()),
                )?;
            }
        }
        Ok(())
    }

    /// Adds the nearest function on the landmarks to each column of recent terms, and leaves those
    /// functions in the walker's sums.
    fn project(&mut self, factor: &Arc<InverseFactor>, multipliers: &[f64]) -> Result<()> {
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
            None => projector.insert(Projector::new(recorder, factor.len())),
        };
        projector.load(recorder, factor)?;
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

/// The numbers in the tiles before this quad of rows.
fn before(quad: usize) -> usize {
    TILE * quad * (quad + 1) / 2
}

impl Projector {
    /// Refuses a budget whose columns of sums, or a quad of whose factor's rows, need several buffers.
    pub fn check_fits<T: Real>(walker: &Walker<T>, budget: usize) -> Result<()> {
        let values = budget.next_multiple_of(PANEL) * walker.job.columns().max(4);
        walker.recorder.gpu.allowance().check(values * size_of::<T>())
    }

    fn new<T: Real>(recorder: &mut Recorder<T>, landmarks: usize) -> Self {
        let (quads, mut bands, mut start) = (landmarks.div_ceil(4), Vec::new(), 0);
        while start < quads {
            let fits = |&end: &usize| before(end) - before(start) <= recorder.capacity();
            let end = (start + 1..=quads).take_while(fits).last().unwrap_or(start + 1);
            bands.push((start..end, recorder.storage(before(end) - before(start))));
            start = end;
        }
        Self { bands, halfway: Pages::flat(recorder), factor: None }
    }

    /// Uploads a factor, unless it is there already.
    fn load<T: Real>(
        &mut self,
        recorder: &mut Recorder<T>,
        factor: &Arc<InverseFactor>,
    ) -> Result<()> {
        if self.factor.replace(factor.clone()).is_some_and(|held| Arc::ptr_eq(&held, factor)) {
            return Ok(());
        }
        for (rows, band) in &self.bands {
            for quad in rows.clone() {
                recorder.write(
                    band,
                    before(quad) - before(rows.start),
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
        }
        Ok(())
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
