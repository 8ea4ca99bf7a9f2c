//! Compaction on the device: blend, swap, fold and project.

use std::{collections::BTreeMap, sync::Arc};

use super::{GpuPoints, Projector, Reduction};
use crate::{
    Result,
    engine::{
        blocked::compaction::Compaction,
        gpu::{
            params::{Partials, ShaderParams, counts},
            recorder::Size,
            walker::{Awaited, Beyond, Walker},
        },
        state::landmarks::InverseFactor,
    },
    simd::Real,
};

/// The most folds in a dispatch, all of which one thread may have to take.
const PAIRS_AT_ONCE: usize = 1 << 14;

impl<T: Real> GpuPoints<T> {
    pub(super) fn compact(&mut self, compaction: &Compaction) -> Result<()> {
        let width = self.walker.job.encoding.width();
        let channels = self.walker.job.channels.count();
        self.blend(compaction)?;
        self.swap(compaction)?;
        let added = self.compacted.len..self.compacted.len + compaction.new_points.len() / width;
        self.compacted.len = added.end;
        self.compacted.coefficients.reserve(&mut self.walker.recorder, added.end);
        self.walker.load_inputs(&mut self.compacted.points, added, |i, _| {
            &compaction.new_points[i * width..][..width]
        })?;
        self.fold(&compaction.folds)?;
        let held = self.compacted.len;
        let mut awaited = Awaited { held, ..Awaited::default() };
        if let Some(factor) = &compaction.projection {
            self.project(factor, &compaction.multipliers)?;
            awaited.projected_sums = if self.walker.job.holds_offsets { held } else { 0 };
        } else {
            self.compacted.coefficients.store(
                &mut self.walker.recorder,
                0..held,
                0..2 * channels,
            )?;
        }
        self.walker.awaited.push_back(awaited);

        // The next interval may be on the device already, beside this one.
        let next =
            self.recent.first_point + self.recent.len.next_multiple_of(self.walker.geometry.block);
        self.recent.first_point = if self.prepared > 0 { next } else { 0 };
        self.recent.len = 0;
        Ok(())
    }

    /// Moves the lanes that hold means towards the first schedule's iterates of this interval.
    fn blend(&mut self, Compaction { shares, leading_scale, .. }: &Compaction) -> Result<()> {
        let Self { walker: Walker { job, recorder, .. }, compacted, recent, .. } = self;
        let targets = job.channels.targets;
        let means = shares.len() * job.channels.targets;
        for (terms, interval) in [(&*compacted, 0), (&*recent, recent.len)] {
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
                    interval,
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

    /// Moves each of these recent terms to its compacted point.
    fn fold(&mut self, folds: &[(usize, usize)]) -> Result<()> {
        let channels = self.walker.job.channels.count();
        let recent_columns = self.recent.coefficients.width;
        self.between_pairs(folds, |listed, count| {
            counts!(Fold { listed, count, channels, recent_columns, one: 1 })
        })
    }

    /// Runs a step over pairs of a compacted place and a recent term. `params` is given where in the
    /// upload some of them are, and how many.
    fn between_pairs<P: ShaderParams>(
        &mut self,
        pairs: &[(usize, usize)],
        params: impl Fn(usize, usize) -> P,
    ) -> Result<()> {
        let Self { walker: Walker { job, geometry, recorder, .. }, compacted, recent, .. } = self;
        let page = geometry.page;
        let mut by_pages = BTreeMap::<_, Vec<_>>::new();
        for &(place, term) in pairs {
            let pair = [place, term].map(|it| (it % page) as f64);
            by_pages.entry((place / page, term / page)).or_default().push(pair);
        }
        for ((to, from), pairs) in by_pages {
            let buffers = [
                recent.coefficients.locate(from * page).0,
                compacted.coefficients.locate(to * page).0,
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

    /// Adds the nearest function on the landmarks to each column of recent terms. The results gain
    /// the landmarks' new coefficients, and any projected sums of iterates.
    fn project(&mut self, factor: &Arc<InverseFactor>, multipliers: &[f64]) -> Result<()> {
        let Self { walker, compacted, recent, projector, .. } = self;
        let channels = walker.job.channels;
        let columns = recent.coefficients.width;
        if walker.job.holds_offsets {
            let detach = |channel| [1.0, multipliers[channels.schedule_of(channel)]];
            walker.shrink(&recent.coefficients, recent.len, Beyond::Offsets, detach)?;
        }
        let mut values = Partials::default();
        for block in compacted.points.runs(0..compacted.len, walker.geometry.block) {
            let (landmarks, first) = compacted.points.locate(block.start);
            let mut reduction =
                Reduction::new(landmarks, first, 0..block.len().div_ceil(4), columns);
            reduction.first_total = block.start;
            reduction.add(walker, recent, 0..recent.len)?;
            let is_only = block.len() == compacted.len;
            values = if is_only { reduction.finish(walker)? } else { reduction.gather(walker)? };
        }
        let projector = match projector {
            Some(projector) => projector,
            None => projector.insert(Projector::new(&mut walker.recorder, factor.len())),
        };
        projector.load(&mut walker.recorder, factor)?;
        projector.whiten(walker, values)?;
        projector.project(walker, compacted)
    }
}
