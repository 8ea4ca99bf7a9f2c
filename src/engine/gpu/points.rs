//! Regression on points. The support stays on the device, through every edit.

mod compact;
mod projector;
mod reduce;

use self::{projector::Projector, reduce::Reduction};
use super::{
    Gpu,
    geometry::{Geometry, quads_of},
    pages::{self, Pages, Places},
    walker::{Awaited, Beyond, Blocks, Walk, WalkStart, Walker},
};
use crate::{
    Result,
    engine::{
        Feed, State, Support,
        blocked::{
            Blocked, Edit, EngineSpec, Readback,
            plan::{Segment, StepPlan},
        },
    },
    simd::Real,
};

pub(crate) struct GpuPoints<T> {
    walker: Walker<T>,
    /// Its coefficients have high parts and then low ones, since they add up many small changes.
    compacted: GpuTerms,
    /// Blocks are counted from the first of these.
    recent: GpuTerms,
    /// How many of the rows to come have their points and kernel values on the device already, and the
    /// place among the points of the first block whose Gram matrix is held.
    prepared: usize,
    first_gram: usize,
    /// A block of points that are only asked about.
    queries: Pages,
    projector: Option<Projector>,
}

/// Every replicate's encoded points, and some columns of coefficients.
struct GpuTerms {
    points: Pages,
    /// The first term's place among the points. It is 0 unless all of them lie in one buffer.
    first_point: usize,
    coefficients: Pages,
    len: usize,
}

impl<T: Real> GpuPoints<T> {
    pub(in crate::engine) fn new(
        gpu: &Gpu,
        job: EngineSpec,
        state: &State,
        support: &Support,
        sum_unit: f64,
    ) -> Result<Self> {
        gpu.guard(|| {
            let mut walker = Walker::<T>::new(gpu, job)?;
            Projector::check_fits(&walker)?;
            let terms = |columns, len| {
                let coefficients = Pages::new(columns, walker.geometry.page);
                GpuTerms { points: inputs_for(&walker), first_point: 0, coefficients, len }
            };
            let mut compacted = terms(2 * state.iterates.len(), state.compacted());
            let mut recent = terms(walker.job.columns(), state.terms() - compacted.len);
            let Walker { job, recorder, .. } = &mut walker;
            compacted.coefficients.load_each(recorder, compacted.len, |term| {
                let part = move |part: usize| {
                    state
                        .iterates
                        .iter()
                        .map(move |f| pages::split::<T>(f.coefficients[term])[part])
                };
                (0..2).flat_map(part)
            })?;
            recent.coefficients.load_each(recorder, recent.len, |term| {
                job.recent_term(&state.iterates, compacted.len + term, sum_unit)
            })?;
            let mut engine = Self {
                queries: inputs_for(&walker),
                walker,
                compacted,
                recent,
                prepared: 0,
                first_gram: 0,
                projector: None,
            };
            engine.load_points(&support.points)?;
            Ok(engine)
        })
    }

    /// Encodes and uploads each replicate's points.
    fn load_points(&mut self, points: &[Vec<f64>]) -> Result<()> {
        let width = self.walker.job.encoding.width();
        let mut first = 0;
        for terms in [&mut self.compacted, &mut self.recent] {
            let point = |term: usize, replicate: usize| {
                &points[replicate][(first + term) * width..][..width]
            };
            let places = terms.first_point..terms.first_point + terms.len;
            self.walker.load_inputs(&mut terms.points, places, point)?;
            first += terms.len;
        }
        Ok(())
    }

    fn learn(&mut self, plan: &StepPlan, rows: &Feed<'_>) -> Result<()> {
        let Geometry { block, rows_at_once, .. } = self.walker.geometry;
        self.recent.coefficients.reserve(&mut self.walker.recorder, self.recent.len + plan.len());
        let mut waiting = None;
        for segment in plan.segments(self.recent.len, block, rows_at_once) {
            // Loading may start a new batch, and a walk must stay with its factors.
            let loaded = if self.prepared == 0 { self.values_at_once() } else { 0 };
            if !self.walker.has_room(&segment, loaded) {
                self.walker.advance(waiting.take(), None);
            }
            waiting = self.learn_segment(plan, rows, &segment, waiting)?;
        }
        self.walker.awaited.push_back(Awaited { found: plan.len(), ..Awaited::default() });
        Ok(())
    }

    /// The most numbers that [`Self::load_ahead`] sends.
    fn values_at_once(&self) -> usize {
        self.walker.geometry.matrices * self.walker.geometry.block * self.recent.points.width
    }

    /// Uploads the points of as many blocks as there is room for the Gram matrices of. The first
    /// `planned` rows join the recent terms. Under a budget, later intervals go beside them.
    fn load_ahead(&mut self, rows: &Feed<'_>, planned: usize) -> Result<Blocks> {
        let Self { walker, recent, .. } = self;
        let Geometry { block, matrices, page, .. } = walker.geometry;
        let interval =
            walker.job.compaction_interval().filter(|&it| recent.len == 0 && it == planned);
        let whole_intervals = interval.map(|group| {
            let apart = group.next_multiple_of(block);
            let sendable = walker.recorder.items_at_once(recent.points.width).min(rows.len());
            let groups = (sendable / group).min(page.min(matrices * block) / apart);
            Places { first: 0, groups, group, apart }
        });
        let places = whole_intervals.filter(|it| it.groups > 1).unwrap_or_else(|| {
            let first = recent.first_point + recent.len;
            let room = (matrices * block - first % block).min(page - first % page);
            Places::from(first..first + planned.min(room))
        });
        self.prepared = places.groups * places.group;
        let first_row = places.first % block;
        let blocks = Blocks {
            start: (places.first - first_row) % page,
            first_matrix: 0,
            rows: first_row..first_row + (places.groups - 1) * places.apart + places.group,
            filled: block.min(first_row + places.group),
        };
        self.first_gram = places.first - first_row;
        walker.load_inputs(&mut recent.points, places, |t, replicate| rows.input(t, replicate))?;
        Ok(blocks)
    }

    /// Evaluates a segment beside the walk before it, which may be `waiting`. Its own walk is left
    /// waiting in turn, if an evaluation follows that does not depend on it.
    fn learn_segment(
        &mut self,
        plan: &StepPlan,
        rows: &Feed<'_>,
        segment: &Segment,
        waiting: Option<Walk>,
    ) -> Result<Option<Walk>> {
        let ahead = rows.slice(segment.samples.start..rows.len());
        let planned = plan.len() - segment.samples.start;
        let loaded = (self.prepared == 0).then(|| self.load_ahead(&ahead, planned)).transpose()?;
        self.prepared -= segment.rows.len();

        let Self { walker, compacted, recent, first_gram, .. } = self;
        let block = walker.geometry.block;
        let first_term = recent.len - segment.rows.start;
        let (inputs, first) = recent.points.locate(recent.first_point + first_term);
        let previous_block = first_term.saturating_sub(block);
        let lanes = walker.job.channels.lanes();
        let mut reduction = Reduction::new(inputs, first, quads_of(&segment.rows), lanes);
        reduction.beside = waiting;
        reduction.add(walker, compacted, 0..compacted.len)?;
        reduction.add(walker, recent, 0..previous_block)?;
        walker.advance(reduction.beside.take(), None);
        reduction.add(walker, recent, previous_block..first_term)?;
        let waits =
            planned > segment.rows.len() && !segment.rescales && !walker.job.profiler.is_timing();
        let sums = if waits { reduction.gather(walker)? } else { reduction.finish(walker)? };
        if let Some(blocks) = loaded {
            walker.gram(inputs, inputs, &blocks);
        }

        let matrix = (recent.first_point + first_term - *first_gram) / block;
        let block = WalkStart { sums, matrix, coefficients: &recent.coefficients, first_term };
        let walk = walker.plan_walk(plan, rows, segment, block)?;
        recent.len += segment.rows.len();
        if waits {
            return Ok(Some(walk));
        }
        walker.advance(Some(walk), None);
        if segment.rescales {
            let last = segment.samples.end - 1;
            let beyond = recent_beyond(&walker.job);
            walker.rescale(plan, last, &compacted.coefficients, compacted.len, Beyond::LowParts)?;
            walker.rescale(plan, last, &recent.coefficients, recent.len - 1, beyond)?;
        }
        Ok(None)
    }

    fn edit(&mut self, edit: Edit<'_>) -> Result<()> {
        let old = self.walker.job.clone();
        let (kept, points) = match edit {
            Edit::Compact(compaction) => return self.compact(compaction),
            Edit::Reframe { encoding, points } => {
                old.profiler.note_formula(&encoding);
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
        self.prepared = 0;
        for GpuTerms { points: inputs, first_point, coefficients, len } in
            [&mut self.compacted, &mut self.recent]
        {
            let columns = old.kept_columns(&kept, coefficients.width);
            coefficients.select(recorder, *len, &columns, geometry.page)?;
            if points.is_some() {
                *inputs = Pages::new(geometry.channels.replicates * geometry.depth, geometry.page);
                *first_point = 0;
            } else {
                let rows = Vec::from_iter(0..inputs.width);
                inputs.select(recorder, *first_point + *len, &rows, geometry.page)?;
            }
        }
        points.map_or(Ok(()), |points| self.load_points(points))
    }

    fn predict(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        let Self { walker, compacted, recent, queries: inputs, .. } = self;
        let channels = walker.job.channels;
        let width = walker.job.encoding.width();
        for block in queries.chunks(walker.geometry.block * width) {
            let rows = 0..block.len() / width;
            walker.load_inputs(inputs, rows.clone(), |row, _| &block[row * width..][..width])?;
            let mut reduction = Reduction::new(inputs.only(), 0, quads_of(&rows), channels.lanes());
            reduction.add(walker, compacted, 0..compacted.len)?;
            reduction.add(walker, recent, 0..recent.len)?;
            reduction.gather(walker)?;
            pages::store(
                &mut walker.recorder,
                walker.partials.only(),
                channels.count(),
                rows,
                0..channels.count(),
            )?;
        }
        let sums = walker.recorder.receive(queries.len() / width * channels.count())?;
        Ok(sums.into_iter().map(Into::into).collect())
    }
}

impl<T: Real> Blocked for GpuPoints<T> {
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

    fn evaluate(&mut self, queries: &[f64]) -> Result<Vec<f64>> {
        self.walker.gpu().guard(|| self.predict(queries))
    }
}

/// An empty list of encoded inputs.
fn inputs_for<T>(Walker { geometry, .. }: &Walker<T>) -> Pages {
    Pages::new(geometry.channels.replicates * geometry.depth, geometry.page)
}

fn recent_beyond(job: &EngineSpec) -> Beyond {
    if job.holds_offsets { Beyond::Offsets } else { Beyond::Nothing }
}
