//! Rows that a regressor has been offered and has not answered. They are gathered into feeds, which a
//! GPU works on ahead of the answers.

use std::{borrow::Cow, collections::VecDeque};

use super::retune::retune;
use crate::{
    Notice, Result,
    engine::{Demand, Feed, Pipeline},
    tune::{
        features::{Draft, LevelTable},
        model::{ConfirmedRows, Regressor},
        rows::{RowBuffer, Rows},
        stats::add,
        validate::{Audit, RangeGuard, ScoredRows},
    },
};

/// The most notices that wait to be taken.
const MOST_NOTICES: usize = 64;

/// After an error it is empty, and the regressor has learned just the rows that were answered.
#[derive(Clone)]
pub(crate) struct Backlog {
    /// The feed that is being gathered, and the rows that it may still take.
    open: Option<(RowBuffer, usize)>,
    pipeline: Pipeline<'static>,
    /// For each feed of the pipeline, and then for the open one.
    pending: VecDeque<PendingBatch>,
    /// The times of the audit that the next row falls in.
    audit: Audit,
    /// Of all rows so far, if one is kept.
    fingerprint: Option<u64>,
}

/// What answering a feed's rows needs, beside the engine's predictions.
#[derive(Clone, Default)]
struct PendingBatch {
    /// In the user's units, and the part of them that the addends explain, if there are any.
    targets: Vec<f64>,
    explained: Vec<f64>,
    /// What the intervals need: any weights, and the inputs' part in any spreads.
    weights: Vec<f64>,
    by_inputs: Vec<f64>,
    /// What the rows tell of their levels, which the model learns only when they are answered.
    levels: LevelTable,
    guard: Option<RangeGuard>,
    /// For a live model: the rows as they came and as they were encoded.
    given: Option<(RowBuffer, Vec<f64>)>,
    /// Before the rows, and after them.
    fingerprints: [Option<u64>; 2],
}

/// A feed's rows, by row, then target, and the fingerprint after them.
pub(crate) struct Answered {
    pub targets: Vec<f64>,
    pub answers: Vec<f64>,
    pub fingerprint: Option<u64>,
}

impl Backlog {
    pub fn new(fingerprint: Option<u64>) -> Self {
        Self {
            open: None,
            pipeline: Pipeline::default(),
            pending: VecDeque::new(),
            audit: Audit::default(),
            fingerprint,
        }
    }

    pub fn len(&self) -> usize {
        self.pipeline.waiting() + self.open.as_ref().map_or(0, |(rows, _)| rows.len())
    }

    /// The rows of the next feed, given what the engine asks for. It ends where an audit begins or ends.
    pub fn room(&mut self, regressor: &Regressor, demand: Demand) -> usize {
        let samples = regressor.samples() + demand.waiting as u64;
        if !regressor.is_audited() {
            return demand.rows;
        } else if demand.waiting == 0 {
            self.audit = Audit { model: None, ..regressor.audit };
        }
        if self.audit.rows_until_change(samples) == 0 {
            self.audit = Audit::times(samples);
        }
        demand.rows.min(self.audit.rows_until_change(samples))
    }

    /// Takes rows, and answers as many earlier ones as it must to keep the pipeline short.
    pub fn offer(
        &mut self,
        regressor: &mut Regressor,
        rows: Rows<'_>,
        keep: &mut dyn FnMut(Answered),
    ) -> Result<()> {
        self.emptied_by_errors(regressor, |backlog, regressor| backlog.take(regressor, rows, keep))
    }

    /// Answers every row.
    pub fn catch_up(
        &mut self,
        regressor: &mut Regressor,
        keep: &mut dyn FnMut(Answered),
    ) -> Result<()> {
        self.emptied_by_errors(regressor, |backlog, regressor| {
            while backlog.len() > 0 {
                backlog.fill(regressor, |backlog, _| backlog.close(regressor))?;
                backlog.answer(regressor, keep)?;
            }
            Ok(())
        })
    }

    fn take(
        &mut self,
        regressor: &mut Regressor,
        mut rows: Rows<'_>,
        keep: &mut dyn FnMut(Answered),
    ) -> Result<()> {
        while self
            .fill(regressor, |backlog, demand| backlog.gather(regressor, &mut rows, demand))?
        {
            self.answer(regressor, keep)?;
        }
        Ok(())
    }

    /// Fills the pipeline with the feeds that `source` makes, and tells whether it is full.
    fn fill(
        &mut self,
        regressor: &Regressor,
        mut source: impl FnMut(&mut Self, Demand) -> Result<Option<Feed<'static>>>,
    ) -> Result<bool> {
        let mut pipeline = std::mem::take(&mut self.pipeline);
        let is_full = regressor.learner.fill(&mut pipeline, |demand| source(self, demand));
        self.pipeline = pipeline;
        is_full
    }

    /// Moves the first of the `offered` rows to the open feed, and returns that if they complete it.
    fn gather(
        &mut self,
        regressor: &Regressor,
        offered: &mut Rows<'_>,
        demand: Demand,
    ) -> Result<Option<Feed<'static>>> {
        let rows = *offered;
        if rows.len() == 0 {
            return Ok(None);
        }
        let gathered = self.open.as_ref().map_or(0, |(rows, _)| rows.len());
        let samples = regressor.samples() + (demand.waiting + gathered) as u64;
        let (mut table, room) = self.open.take().unwrap_or_else(|| {
            let room = self.room(regressor, demand);
            let width = regressor.spec.transform.features();
            let mut table = RowBuffer::new(width, rows.outputs);
            // A row that arrives alone should not pay for a whole feed.
            let expected = room.min(64 * rows.len());
            table.inputs.reserve(expected * width);
            table.targets.reserve(expected * rows.outputs);
            table.weights.reserve(expected);
            self.pending.push_back(PendingBatch {
                guard: self
                    .pending
                    .back()
                    .map_or(&regressor.spec.guard, |batch| &batch.guard)
                    .clone(),
                given: regressor
                    .is_live()
                    .then(|| (RowBuffer::new(rows.width, rows.outputs), Vec::new())),
                targets: Vec::with_capacity(expected * rows.outputs),
                fingerprints: [self.fingerprint; 2],
                ..PendingBatch::default()
            });
            (table, room)
        });
        let given = rows.slice(0..room.min(rows.len()));
        let clipped =
            self.pending.back_mut().and_then(|batch| batch.guard.as_mut()?.clip(given, samples));
        let rows = clipped.as_ref().map_or(given, RowBuffer::rows);
        // Addends stand still, and the learner takes on what they leave unexplained.
        let mut explained = Vec::new();
        let mut rest = Cow::Borrowed(rows.targets);
        if !regressor.addends.is_empty() {
            explained = regressor.addends_predict(rows.inputs)?;
            rest = rows.targets.iter().zip(&explained).map(|(y, part)| y - part).collect();
        }
        let spec = &regressor.spec;
        let inputs = self.encode(regressor, rows);
        let width = spec.inputs();
        spec.prepare_onto(Rows { inputs: &inputs, targets: &rest, width, ..rows }, &mut table);
        self.fingerprint = self.fingerprint.map(|before| given.fingerprint(before));
        if let Some(batch) = self.pending.back_mut() {
            if let Some(weights) = rows.weights {
                batch.weights.resize(batch.targets.len() / rows.outputs, 1.0);
                batch.weights.extend(weights);
            }
            batch.by_inputs.extend(regressor.errors.by_inputs(&inputs, width));
            batch.targets.extend(given.targets);
            batch.explained.extend(explained);
            batch.fingerprints[1] = self.fingerprint;
            if let Some((table, encoded)) = &mut batch.given {
                table.extend(given);
                encoded.extend_from_slice(&inputs);
            }
        }
        self.open = Some((table, room - rows.len()));
        *offered = offered.slice(rows.len()..offered.len());
        if room == rows.len() { self.close(regressor) } else { Ok(None) }
    }

    /// The inputs of rows of the open feed, given all rows before each.
    fn encode<'a>(&mut self, regressor: &Regressor, rows: Rows<'a>) -> Cow<'a, [f64]> {
        let (Some(encoding), [before @ .., open]) =
            (&regressor.spec.encoding, self.pending.make_contiguous())
        else {
            return rows.inputs.into();
        };
        let earlier = std::iter::once(&encoding.levels).chain(before.iter().map(|it| &it.levels));
        encoding.learn(rows, &mut Draft { earlier: earlier.collect(), changes: &mut open.levels })
    }

    fn close(&mut self, regressor: &Regressor) -> Result<Option<Feed<'static>>> {
        self.open
            .take()
            .map(|(table, _)| regressor.spec.feed(table, &regressor.learner))
            .transpose()
    }

    /// Confirms the oldest feed, and scores its answers. If a second tuning takes over among its
    /// rows, all later ones are taken in again.
    fn answer(&mut self, regressor: &mut Regressor, keep: &mut dyn FnMut(Answered)) -> Result<()> {
        let audited = self.audit_oldest(regressor)?;
        let (_, lanes) = regressor.learner.confirm(&mut self.pipeline)?;
        let mut batch = self.pending.pop_front().unwrap_or_default();
        let is_audited = regressor.is_audited();
        let Regressor { spec, live, .. } = regressor;
        let restore = |predictions| {
            let mut predictions = spec.restore(predictions);
            add(&mut predictions, &batch.explained);
            predictions
        };
        let audited = audited.map(restore);
        let (predictions, successor) = match (live, &batch.given) {
            (Some(live), Some((given, inputs))) => {
                batch.weights.resize(given.len(), 1.0);
                live.learn(
                    spec,
                    ConfirmedRows {
                        given: given.rows(),
                        inputs,
                        lanes: &lanes,
                        weights: &mut batch.weights,
                    },
                    |drift, delay| retune(drift, spec, delay),
                )
            }
            _ => (restore(lanes), None),
        };
        let given = batch.given.take_if(|_| successor.is_some());
        let rest =
            given.map(|it| self.take_back(&mut batch, it.0.rows(), predictions.len(), regressor));
        let PendingBatch {
            targets,
            weights,
            by_inputs,
            levels,
            guard,
            fingerprints: [_, fingerprint],
            ..
        } = batch;
        let answers = regressor.history.scorer.record(&targets, &predictions);
        let samples = regressor.samples();
        let outputs = regressor.layout().targets();
        if let Some(predictions) = audited.as_ref().or((!is_audited).then_some(&answers)) {
            let answers = ScoredRows {
                targets: &targets,
                predictions,
                weights: &weights,
                by_inputs: &by_inputs,
            };
            regressor.errors.extend(answers, outputs, samples);
        }
        let has_ended = samples >= regressor.audit.end;
        regressor.audit.model.take_if(|_| has_ended);
        regressor.commit(levels, guard);
        if let Some(successor) = successor {
            regressor.replace_with(successor);
        }
        keep(Answered { targets, answers, fingerprint });
        rest.map_or(Ok(()), |rest| self.take(regressor, rest.rows(), keep))
    }

    /// What the frozen average predicts for the oldest feed, if that falls in an audit.
    fn audit_oldest(&self, regressor: &mut Regressor) -> Result<Option<Vec<f64>>> {
        let Regressor { spec, learner, history, .. } = &*regressor;
        if regressor.is_audited() && regressor.audit.rows_until_change(regressor.samples()) == 0 {
            let model = Some(spec.lane(&spec.model(learner)?, history.scorer.leader()));
            regressor.audit = Audit { model, ..Audit::times(regressor.samples()) };
        }
        let audited = regressor.audit.model.as_ref().zip(self.pipeline.oldest());
        audited.map(|(model, feed)| model.predict(&feed.inputs)).transpose()
    }

    /// Cuts the oldest batch down to so many targets, and gives up all rows after those.
    fn take_back(
        &mut self,
        batch: &mut PendingBatch,
        given: Rows<'_>,
        targets: usize,
        regressor: &Regressor,
    ) -> RowBuffer {
        let count = targets / given.outputs;
        let learned = given.slice(0..count);
        let mut rest = given.slice(count..given.len()).to_buffer();
        self.pending
            .iter()
            .flat_map(|later| &later.given)
            .for_each(|later| rest.extend(later.0.rows()));
        batch.targets.truncate(targets);
        batch.guard.clone_from(&regressor.spec.guard);
        if let Some(guard) = &mut batch.guard {
            guard.clip(learned, regressor.samples());
        }
        batch.fingerprints[1] = batch.fingerprints[0].map(|before| learned.fingerprint(before));
        *self = Self::new(batch.fingerprints[1]);
        rest
    }

    fn emptied_by_errors(
        &mut self,
        regressor: &mut Regressor,
        work: impl FnOnce(&mut Self, &mut Regressor) -> Result<()>,
    ) -> Result<()> {
        work(self, regressor).inspect_err(|_| {
            regressor.learner.discard(&mut self.pipeline);
            *self = Self::new(None);
        })
    }
}

impl Regressor {
    /// Whether its model is not what answers the rows, and so needs errors of its own.
    fn is_audited(&self) -> bool {
        self.spec.chosen.averages() && !self.is_live()
    }

    /// Takes on what a feed has taught of the levels and the ranges.
    fn commit(&mut self, levels: LevelTable, guard: Option<RangeGuard>) {
        if let Some(encoding) = &mut self.spec.encoding {
            encoding.levels.commit(levels);
        }
        let earlier = std::mem::replace(&mut self.spec.guard, guard);
        self.pending_notices.extend(
            self.spec
                .guard
                .as_ref()
                .zip(earlier)
                .and_then(|(now, earlier)| now.notice_since(&earlier)),
        );
        self.pending_notices.drain(..self.pending_notices.len().saturating_sub(MOST_NOTICES));
        self.model.take();
        self.predictor.take();
    }

    /// Gives way to a model that has been tuned on its latest rows.
    fn replace_with(&mut self, mut successor: Self) {
        self.pending_notices
            .push(Notice::Retuned { sample: self.samples(), rows: successor.samples() });
        successor.learner.move_to(self.compute());
        if let (Some(ours), Some(theirs)) = (&mut self.spec.guard, &successor.spec.guard) {
            ours.cover(theirs);
        }
        successor.spec.guard = self.spec.guard.take();
        std::mem::swap(self, &mut successor);
        self.history = successor.history;
        self.pending_notices = successor.pending_notices;
        // The folds that showed these were the old model's.
        self.history.held_out.clear();
        self.history.diagnostics = Default::default();
    }
}
