//! Regression on points. The support stays on the device, through every edit.

mod compact;
mod reduce;

use self::{compact::Projector, reduce::Reduction};
use super::{
    Gpu,
    geometry::quads_of,
    pages::{self, Pages},
    walker::{Awaited, Beyond, Walk, Walker},
};
use crate::{
    Result,
    engine::{
        Feed, State, Support,
        blocked::{Blocked, Edit, Job, Outcome},
        plan::{Plan, Segment},
    },
    simd::Real,
};

pub(crate) struct Points<T> {
    walker: Walker<T>,
    /// Its coefficients have high parts and then low ones, since they add up many small changes.
    settled: Terms,
    /// Blocks are counted from the first of these.
    recent: Terms,
    /// A block of points that are only asked about.
    queries: Pages,
    projector: Option<Projector>,
}

/// Every replicate's encoded points, and some columns of coefficients.
struct Terms {
    points: Pages,
    coefficients: Pages,
    len: usize,
}

impl<T: Real> Points<T> {
    pub(in crate::engine) fn new(
        gpu: &Gpu,
        job: Job,
        state: &State,
        support: &Support,
        sum_unit: f64,
    ) -> Result<Self> {
        gpu.guard(|| {
            let mut walker = Walker::<T>::new(gpu, job)?;
            if let Some(budget) = state.settling().and_then(|settling| settling.budget) {
                Projector::check_fits(&walker, budget)?;
            }
            let terms = |columns, len| {
                let coefficients = Pages::new(columns, walker.geometry.page);
                Terms { points: inputs_for(&walker), coefficients, len }
            };
            let mut settled = terms(2 * state.iterates.len(), state.settled());
            let mut recent = terms(walker.job.columns(), state.terms() - settled.len);
            let Walker { job, recorder, .. } = &mut walker;
            settled.coefficients.load_each(recorder, settled.len, |term| {
                let part = move |part: usize| {
                    state
                        .iterates
                        .iter()
                        .map(move |f| pages::split::<T>(f.coefficients[term])[part])
                };
                (0..2).flat_map(part)
            })?;
            recent.coefficients.load_each(recorder, recent.len, |term| {
                job.recent_term(&state.iterates, settled.len + term, sum_unit)
            })?;
            let mut engine =
                Self { queries: inputs_for(&walker), walker, settled, recent, projector: None };
            engine.load_points(&support.points)?;
            Ok(engine)
        })
    }

    /// Encodes and uploads each replicate's points.
    fn load_points(&mut self, points: &[Vec<f64>]) -> Result<()> {
        let (width, mut first) = (self.walker.job.encoding.width(), 0);
        for terms in [&mut self.settled, &mut self.recent] {
            let point = |term: usize, replicate: usize| {
                &points[replicate][(first + term) * width..][..width]
            };
            self.walker.load_inputs(&mut terms.points, 0..terms.len, point)?;
            first += terms.len;
        }
        Ok(())
    }

    fn learn(&mut self, plan: &Plan, rows: &Feed<'_>) -> Result<()> {
        let terms = self.recent.len..self.recent.len + rows.len();
        self.recent.coefficients.reserve(&mut self.walker.recorder, terms.end);
        self.walker.load_inputs(&mut self.recent.points, terms.clone(), |t, replicate| {
            rows.input(t, replicate)
        })?;
        let mut waiting = None;
        for segment in plan.segments(terms.start, self.walker.geometry.block) {
            if !self.walker.has_room(&segment) {
                self.walker.advance(waiting.take(), None)?;
            }
            waiting = self.learn_segment(plan, rows, &segment, waiting)?;
        }
        self.walker.advance(waiting, None)?;
        self.walker.awaited.push_back(Awaited { found: rows.len(), ..Awaited::default() });
        Ok(())
    }

    /// Evaluates a segment beside the walk of the block before it, which may be `waiting`. Its own
    /// walk is left waiting in turn, if the next block's evaluation does not depend on it.
    fn learn_segment(
        &mut self,
        plan: &Plan,
        rows: &Feed<'_>,
        segment: &Segment,
        waiting: Option<Walk>,
    ) -> Result<Option<Walk>> {
        let Self { walker, settled, recent, .. } = self;
        let block_start = recent.len - segment.rows.start;
        let (inputs, first) = recent.points.locate(block_start);
        let (quads, near) =
            (quads_of(&segment.rows), block_start.saturating_sub(walker.geometry.block));
        let lanes = walker.job.channels.lanes();
        let mut reduction = Reduction::new(inputs, first / 4 + quads.start, quads, lanes);
        reduction.beside = waiting;
        reduction.add(walker, settled, 0..settled.len)?;
        reduction.add(walker, recent, 0..near)?;
        walker.advance(reduction.beside.take(), None)?;
        reduction.add(walker, recent, near..block_start)?;
        reduction.gather(walker)?;
        walker.gram(inputs, inputs, first, &segment.rows);

        let walk = walker.plan_walk((plan, rows, segment), &recent.coefficients, block_start)?;
        recent.len += segment.rows.len();
        if segment.rows.start == 0 && !segment.rescales && !walker.job.probe.is_timing() {
            return Ok(Some(walk));
        }
        walker.advance(Some(walk), None)?;
        if segment.rescales {
            let (last, beyond) = (segment.samples.end - 1, recent_beyond(&walker.job));
            walker.rescale(plan, last, &settled.coefficients, settled.len, Beyond::LowParts)?;
            walker.rescale(plan, last, &recent.coefficients, recent.len - 1, beyond)?;
        }
        Ok(None)
    }

    fn edit(&mut self, edit: Edit<'_>) -> Result<()> {
        let old = self.walker.job.clone();
        let (kept, points) = match edit {
            Edit::Compact(compaction) => return self.compact(compaction),
            Edit::Reframe { encoding, points } => {
                old.probe.note_formula(&encoding);
                self.walker.job.encoding = encoding;
                ((0..old.channels.count()).collect(), Some(points))
            }
            Edit::KeepLanes { channels, kept } => {
                self.walker.job.channels = channels;
                (kept.to_vec(), None)
            }
        };
        self.walker.refit()?;
        self.queries = inputs_for(&self.walker);
        let Walker { recorder, geometry, .. } = &mut self.walker;
        for Terms { points: inputs, coefficients, len } in [&mut self.settled, &mut self.recent] {
            let columns = old.kept_columns(&kept, coefficients.width);
            coefficients.select(recorder, *len, &columns, geometry.page)?;
            if points.is_some() {
                *inputs = Pages::new(geometry.channels.replicates * geometry.depth, geometry.page);
            } else {
                inputs.select(recorder, *len, &Vec::from_iter(0..inputs.width), geometry.page)?;
            }
        }
        points.map_or(Ok(()), |points| self.load_points(points))
    }

    fn predict(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let Self { walker, settled, recent, queries: inputs, .. } = self;
        let (channels, width) = (walker.job.channels, walker.job.encoding.width());
        for block in queries.chunks(walker.geometry.block * width) {
            let rows = 0..block.len() / width;
            walker.load_inputs(inputs, rows.clone(), |row, _| &block[row * width..][..width])?;
            let mut reduction = Reduction::new(inputs.only(), 0, quads_of(&rows), channels.lanes());
            reduction.add(walker, settled, 0..settled.len)?;
            reduction.add(walker, recent, 0..recent.len)?;
            reduction.gather(walker)?;
            pages::store(
                &mut walker.recorder,
                walker.sums.only(),
                channels.count(),
                rows,
                0..channels.count(),
            )?;
        }
        let sums = walker.recorder.receive(queries.len() / width * channels.count())?;
        Ok(sums.into_iter().map(Into::into).collect())
    }
}

impl<T: Real> Blocked for Points<T> {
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

    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        self.walker.gpu().guard(|| self.predict(queries))
    }
}

/// An empty list of encoded inputs.
fn inputs_for<T>(Walker { geometry, .. }: &Walker<T>) -> Pages {
    Pages::new(geometry.channels.replicates * geometry.depth, geometry.page)
}

fn recent_beyond(job: &Job) -> Beyond {
    if job.holds_offsets { Beyond::Offsets } else { Beyond::Nothing }
}
