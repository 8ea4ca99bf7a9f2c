//! Rows that a regressor has been offered and has not answered. They are gathered into feeds, which a
//! GPU works on ahead of the answers.

use std::{borrow::Cow, collections::VecDeque};

use super::answers::{Confirmed, EarlierAnswer};
use crate::{
    Notice, Result,
    engine::{Demand, Feed, Pipeline},
    tune::{
        features::{Draft, LevelTable},
        model::Regressor,
        report::Trace,
        rows::{RowBuffer, Rows},
        stats::{add, squared_error},
        validate::{Audit, RangeGuard},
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
    /// What the first row was answered with, if it has been. It must then be the only one.
    pub earlier: Option<EarlierAnswer>,
}

/// What answering a feed's rows needs, beside the engine's predictions.
#[derive(Clone, Default)]
struct PendingBatch {
    /// In the user's units, and the part of them that the addends explain, if there are any.
    targets: Vec<f64>,
    explained: Vec<f64>,
    /// What the rows count for; empty if that is 1 for all.
    weights: Vec<f64>,
    /// Unless the model is raw: the rows as they came, and their inputs as they were encoded.
    given: Option<RowBuffer>,
    inputs: Vec<f64>,
    /// What the rows tell of their levels and ranges, which the model learns only when they are answered.
    levels: LevelTable,
    guard: Option<RangeGuard>,
    outliers: Vec<Notice>,
    /// Before the rows, and after them.
    fingerprints: [Option<u64>; 2],
}

/// A feed's rows, and the fingerprint after them.
pub(crate) struct Answered {
    pub trace: Trace,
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
            earlier: None,
        }
    }

    pub fn len(&self) -> usize {
        self.pipeline.waiting() + self.open.as_ref().map_or(0, |(rows, _)| rows.len())
    }

    /// The rows of the next feed, given what the engine asks for. It ends where an audit begins or
    /// ends, and is no longer than the model has left before a new one replaces it.
    pub fn room(&mut self, regressor: &Regressor, demand: Demand) -> usize {
        let samples = regressor.samples() + demand.waiting as u64;
        let retuning = regressor.trainer.retuning.as_ref();
        let left = retuning.and_then(|it| it.rows_until_due(&regressor.spec));
        let rows = left.map_or(demand.rows, |left| left.min(demand.rows));
        if !regressor.is_audited() {
            return rows;
        } else if demand.waiting == 0 {
            self.audit = regressor.trainer.audit.times();
        }
        if self.audit.rows_until_change(samples) == 0 {
            self.audit.begin(samples, None);
        }
        rows.min(self.audit.rows_until_change(samples))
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
        let (mut table, room) =
            self.open.take().unwrap_or_else(|| self.open_feed(regressor, demand, rows.len()));
        let given = rows.slice(0..room.min(rows.len()));
        let screened =
            self.pending.back_mut().and_then(|PendingBatch { guard, outliers, .. }| {
                guard.as_mut()?.screen(given, samples, outliers)
            });
        let rows = screened.as_ref().map_or(given, RowBuffer::rows);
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
            batch.targets.extend(given.targets);
            batch.explained.extend(explained);
            batch.fingerprints[1] = self.fingerprint;
            if let Some(table) = &mut batch.given {
                table.extend(given);
                batch.inputs.extend_from_slice(&inputs);
            }
        }
        self.open = Some((table, room - rows.len()));
        *offered = offered.slice(rows.len()..offered.len());
        if room == rows.len() { self.close(regressor) } else { Ok(None) }
    }

    /// An empty feed, and its room, for a caller who offers this many rows.
    fn open_feed(
        &mut self,
        regressor: &Regressor,
        demand: Demand,
        offered: usize,
    ) -> (RowBuffer, usize) {
        let spec = &regressor.spec;
        let room = self.room(regressor, demand);
        let mut table = RowBuffer::new(spec.transform.features(), spec.targets.len());
        // A row that arrives alone should not pay for a whole feed.
        let expected = room.min(64 * offered);
        table.inputs.reserve(expected * table.width);
        table.targets.reserve(expected * table.outputs);
        table.weights.reserve(expected);
        self.pending.push_back(PendingBatch {
            guard: self.pending.back().map_or(&spec.guard, |batch| &batch.guard).clone(),
            given: (!spec.chosen.raw).then(|| RowBuffer::new(spec.layout.width(), table.outputs)),
            targets: Vec::with_capacity(expected * table.outputs),
            fingerprints: [self.fingerprint; 2],
            ..PendingBatch::default()
        });
        (table, room)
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
        let (feed, lanes) = regressor.learner.confirm(&mut self.pipeline)?;
        let mut batch = self.pending.pop_front().unwrap_or_default();
        let earlier = self.earlier.take();
        // An answer of a model that has since been replaced tells nothing of this one.
        let is_stale = earlier.as_ref().is_some_and(|it| !regressor.could_have_given(it));
        if is_stale {
            batch.weights = vec![0.0];
        } else if !batch.weights.is_empty() {
            batch.weights.resize(feed.len(), 1.0);
        }
        let judged_by = earlier.as_ref().filter(|_| !is_stale);

        let mut predictions = batch.predictions(regressor, lanes, judged_by);
        let audited = audited.map(|audited| batch.restore(regressor, audited));
        let successor = batch.successor(regressor, &predictions);
        let rest = successor.as_ref().map(|&(_, rows)| {
            predictions.truncate(predictions.len() / feed.len() * rows);
            self.take_back(&mut batch, rows, regressor)
        });

        let first = regressor.samples() + 1;
        let scorer = &mut regressor.history.scorer;
        let answers = match &earlier {
            Some(earlier) => {
                scorer.record_answered(&batch.targets, &predictions, earlier.predictions())
            }
            None => scorer.record(&batch.targets, &predictions),
        };
        let (given, inputs) = batch.rows(regressor);
        let features = Rows { inputs: &feed.inputs, width: feed.width, ..given };
        let confirmed = Confirmed {
            given,
            inputs,
            features,
            predictions: &answers,
            audited: audited.as_deref(),
        };
        let half_widths = regressor.calibrate(&confirmed, judged_by.map(|it| &it.answers[..]));
        if let Some(extrapolation) = &mut regressor.spec.extrapolation {
            extrapolation.cover(given);
        }
        regressor.commit(batch.levels, batch.guard, batch.outliers);
        if let Some((successor, _)) = successor {
            regressor.replace_with(successor);
        }
        let trace = Trace { first, targets: batch.targets, predictions: answers, half_widths };
        keep(Answered { trace, fingerprint: batch.fingerprints[1] });
        rest.map_or(Ok(()), |rest| self.take(regressor, rest.rows(), keep))
    }

    /// What the frozen average predicts for the oldest feed, if that falls in an audit.
    fn audit_oldest(&self, regressor: &mut Regressor) -> Result<Option<Vec<f64>>> {
        let samples = regressor.samples();
        let Regressor { spec, learner, history, trainer, .. } = &*regressor;
        if regressor.is_audited() && trainer.audit.rows_until_change(samples) == 0 {
            let model = spec.lane(&spec.model(learner)?, history.scorer.leader());
            regressor.trainer.audit.begin(samples, Some(model));
        }
        let audited = regressor.trainer.audit.model.as_ref().zip(self.pipeline.oldest());
        audited.map(|(model, feed)| model.predict(&feed.inputs)).transpose()
    }

    /// Cuts the oldest batch down to so many rows, and gives up all rows after those.
    fn take_back(
        &mut self,
        batch: &mut PendingBatch,
        count: usize,
        regressor: &Regressor,
    ) -> RowBuffer {
        let layout = regressor.layout();
        let mut rest = RowBuffer::new(layout.width(), layout.targets());
        let Some(given) = batch.given.as_ref().map(RowBuffer::rows) else { return rest };
        rest.extend(given.slice(count..given.len()));
        self.pending
            .iter()
            .flat_map(|later| &later.given)
            .for_each(|later| rest.extend(later.rows()));

        let learned = given.slice(0..count);
        batch.targets.truncate(learned.targets.len());
        batch.guard.clone_from(&regressor.spec.guard);
        batch.outliers.clear();
        if let Some(guard) = &mut batch.guard {
            guard.screen(learned, regressor.samples(), &mut batch.outliers);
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

impl PendingBatch {
    /// Its rows as they came and as they were encoded, with what each counts for.
    fn rows(&self, regressor: &Regressor) -> (Rows<'_>, Rows<'_>) {
        let rows = Rows {
            weights: Some(&self.weights[..]).filter(|weights| !weights.is_empty()),
            outputs: regressor.layout().targets(),
            ..Rows::new(&[], &self.targets)
        };
        let Some(given) = &self.given else { return (rows, rows) };
        let encoded = Rows { inputs: &self.inputs, width: regressor.spec.inputs(), ..rows };
        (Rows { inputs: &given.inputs, width: given.width, ..rows }, encoded)
    }

    /// What each schedule predicts for its rows, given the engine's `lanes`. A live part learns them.
    fn predictions(
        &self,
        regressor: &mut Regressor,
        lanes: Vec<f64>,
        earlier: Option<&EarlierAnswer>,
    ) -> Vec<f64> {
        let (_, rows) = self.rows(regressor);
        let predictions = match &mut regressor.live {
            Some(live) => {
                live.learn(&regressor.spec, rows, &lanes, earlier.map(|it| &it.forecasts[..]))
            }
            None => lanes,
        };
        self.restore(regressor, predictions)
    }

    fn restore(&self, regressor: &Regressor, predictions: Vec<f64>) -> Vec<f64> {
        let mut predictions = regressor.spec.restore(predictions);
        add(&mut predictions, &self.explained);
        predictions
    }

    /// The model that takes over among its rows, if any does, and how many of them it has learned.
    fn successor(
        &self,
        regressor: &mut Regressor,
        predictions: &[f64],
    ) -> Option<(Regressor, usize)> {
        let (rows, _) = self.rows(regressor);
        let error = |row: usize| {
            let square = squared_error(rows.target(row), &predictions[row * rows.outputs..]);
            if rows.weight(row) > 0.0 { square } else { f64::NAN }
        };
        regressor.successor(self.given.as_ref()?.rows(), error)
    }
}

impl Regressor {
    /// Whether its model is not what answers the rows, and so errs otherwise.
    fn is_audited(&self) -> bool {
        self.spec.chosen.averages() && !self.is_live()
    }

    fn could_have_given(&self, earlier: &EarlierAnswer) -> bool {
        earlier.samples >= self.history.tuned_at && earlier.forecasts.is_empty() != self.is_live()
    }

    /// Takes on what a feed has taught of the levels and the ranges.
    fn commit(&mut self, levels: LevelTable, guard: Option<RangeGuard>, outliers: Vec<Notice>) {
        if let Some(encoding) = &mut self.spec.encoding {
            encoding.levels.commit(levels);
        }
        self.spec.guard = guard;
        let has_ended = self.samples() >= self.trainer.audit.end;
        self.trainer.audit.model.take_if(|_| has_ended);
        let notices = &mut self.trainer.notices;
        notices.extend(outliers);
        notices.drain(..notices.len().saturating_sub(MOST_NOTICES));
        self.model.take();
        self.predictor.take();
    }
}
