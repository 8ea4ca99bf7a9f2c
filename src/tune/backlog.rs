//! Rows that a regressor has been offered and has not answered. They are gathered into feeds, which a
//! GPU works on ahead of the answers.

use std::{borrow::Cow, collections::VecDeque};

use super::{
    Regressor,
    calibration::{Answers, Audit},
    encoding::{Draft, Levels},
    numbers::add,
    rows::{Table, View},
};
use crate::{Model, Result, engine::Queue};

/// After an error it is empty, and the regressor has learned just the rows that were answered.
#[derive(Clone)]
pub(super) struct Backlog {
    /// The feed that is being gathered, and the rows that it may still take.
    open: Option<(Table, usize)>,
    queue: Queue<'static>,
    /// For each feed of the queue, and then for the open one.
    slips: VecDeque<Slip>,
    /// The times of the audit that the next row falls in.
    audit: Audit,
    /// Of all rows so far, if one is kept.
    fingerprint: Option<u64>,
}

/// What answering a feed's rows needs, beside the engine's predictions.
#[derive(Clone, Default)]
struct Slip {
    /// In the user's units, and the part of them that the addends explain, if there are any.
    targets: Vec<f64>,
    explained: Vec<f64>,
    /// What the intervals need: any weights, and the inputs' part in any spreads.
    weights: Vec<f64>,
    by_inputs: Vec<f64>,
    /// What the rows tell of their levels, which the model learns only when they are answered.
    levels: Levels,
    fingerprint: Option<u64>,
}

/// A feed's rows, by row, then target, and the fingerprint after them.
pub(super) struct Answered {
    pub targets: Vec<f64>,
    pub answers: Vec<f64>,
    pub fingerprint: Option<u64>,
}

impl Backlog {
    pub fn new(fingerprint: Option<u64>) -> Self {
        let (queue, slips, audit) = Default::default();
        Self { open: None, queue, slips, audit, fingerprint }
    }

    pub fn len(&self) -> usize {
        self.queue.iter().map(|feed| feed.len()).chain(self.open.iter().map(|it| it.0.len())).sum()
    }

    /// The rows of the next feed. It ends where an audit begins or ends.
    pub fn room(&mut self, regressor: &Regressor) -> usize {
        let (wanted, samples) =
            (regressor.learner.feed_len(&self.queue), regressor.samples() + self.len() as u64);
        if !regressor.recipe.chosen.averages() {
            return wanted;
        } else if self.queue.is_empty() {
            self.audit = Audit { model: None, ..regressor.audit };
        }
        if self.audit.rows_until_change(samples) == 0 {
            self.audit = Audit::times(samples);
        }
        wanted.min(self.audit.rows_until_change(samples))
    }

    /// Takes rows, and answers as many earlier ones as it must to keep the queue short.
    pub fn offer(
        &mut self,
        regressor: &mut Regressor,
        mut rows: View<'_>,
        keep: &mut dyn FnMut(Answered),
    ) -> Result<()> {
        self.emptied_by_errors(regressor, |backlog, regressor| {
            while rows.len() > 0 {
                let taken = backlog.gather(regressor, rows)?;
                rows = rows.slice(taken..rows.len());
                while regressor.learner.is_fed(&backlog.queue) {
                    keep(backlog.answer(regressor)?);
                }
            }
            Ok(())
        })
    }

    /// Answers every row.
    pub fn catch_up(
        &mut self,
        regressor: &mut Regressor,
        keep: &mut dyn FnMut(Answered),
    ) -> Result<()> {
        self.emptied_by_errors(regressor, |backlog, regressor| {
            backlog.close(regressor)?;
            while !backlog.queue.is_empty() {
                keep(backlog.answer(regressor)?);
            }
            Ok(())
        })
    }

    /// Adds the first rows to the open feed, and counts them.
    fn gather(&mut self, regressor: &Regressor, rows: View<'_>) -> Result<usize> {
        let (mut table, room) = self.open.take().unwrap_or_else(|| {
            let (room, width) = (self.room(regressor), regressor.recipe.transform.features());
            let mut table = Table::new(width, rows.outputs);
            // A row that arrives alone should not pay for a whole feed.
            table.inputs.reserve(room.min(64 * rows.len()) * width);
            self.slips.push_back(Slip::default());
            (table, room)
        });
        let rows = rows.slice(0..room.min(rows.len()));
        // Addends stand still, and the learner takes on what they leave unexplained.
        let explained = regressor.addends_predict(rows.inputs)?;
        let rest: Vec<f64> =
            rows.targets.iter().zip(&explained).map(|(y, part)| y - part).collect();
        let (recipe, inputs) = (&regressor.recipe, self.encode(regressor, rows));
        let width = recipe.inputs();
        recipe.prepare_onto(View { inputs: &inputs, targets: &rest, width, ..rows }, &mut table);
        self.fingerprint = self.fingerprint.map(|before| rows.fingerprint(before));
        if let Some(slip) = self.slips.back_mut() {
            if let Some(weights) = rows.weights {
                slip.weights.resize(slip.targets.len() / rows.outputs, 1.0);
                slip.weights.extend(weights);
            }
            slip.by_inputs.extend(regressor.errors.by_inputs(&inputs, width));
            slip.targets.extend(rows.targets);
            slip.explained.extend(explained.iter().filter(|_| !regressor.addends.is_empty()));
            slip.fingerprint = self.fingerprint;
        }
        self.open = Some((table, room - rows.len()));
        if room == rows.len() {
            self.close(regressor)?;
        }
        Ok(rows.len())
    }

    /// The inputs of rows of the open feed, given all rows before each.
    fn encode<'a>(&mut self, regressor: &Regressor, rows: View<'a>) -> Cow<'a, [f64]> {
        let (Some(encoding), [before @ .., open]) =
            (&regressor.recipe.encoding, self.slips.make_contiguous())
        else {
            return rows.inputs.into();
        };
        let earlier = std::iter::once(&encoding.levels).chain(before.iter().map(|it| &it.levels));
        encoding.learn(rows, &mut Draft { earlier: earlier.collect(), changes: &mut open.levels })
    }

    fn close(&mut self, regressor: &Regressor) -> Result<()> {
        let feed = self.open.take().map(|(table, _)| table.into_feed(&regressor.learner));
        self.queue.extend(feed.transpose()?);
        Ok(())
    }

    /// Confirms the oldest feed, and scores its answers.
    fn answer(&mut self, regressor: &mut Regressor) -> Result<Answered> {
        let (averages, outputs) =
            (regressor.recipe.chosen.averages(), regressor.layout().targets());
        if averages && regressor.audit.rows_until_change(regressor.samples()) == 0 {
            regressor.audit = Audit {
                model: Some(regressor.leading_model()?),
                ..Audit::times(regressor.samples())
            };
        }
        let audited = regressor.audit.model.as_ref().zip(self.queue.front());
        let audited = audited.map(|(model, feed)| model.predict(&feed.inputs)).transpose()?;
        let (_, predictions) = regressor.learner.confirm(&mut self.queue)?;

        let Slip { targets, explained, weights, by_inputs, levels, fingerprint } =
            self.slips.pop_front().unwrap_or_default();
        let Regressor { recipe, history, errors, audit, model, predictor, .. } = regressor;
        if let Some(encoding) = &mut recipe.encoding {
            encoding.levels.commit(levels);
        }
        let restore = |predictions| {
            let mut predictions = recipe.restore(predictions);
            add(&mut predictions, &explained);
            predictions
        };
        let answers = history.tally.record(&targets, &restore(predictions));
        let samples = history.tally.samples;
        let audited = audited.map(restore);
        if let Some(predictions) = audited.as_ref().or((!averages).then_some(&answers)) {
            let answers = Answers {
                targets: &targets,
                predictions,
                weights: &weights,
                by_inputs: &by_inputs,
            };
            errors.extend(answers, outputs, samples);
        }
        audit.model.take_if(|_| samples >= audit.end);
        (*model, *predictor) = Default::default();
        Ok(Answered { targets, answers, fingerprint })
    }

    fn emptied_by_errors(
        &mut self,
        regressor: &mut Regressor,
        work: impl FnOnce(&mut Self, &mut Regressor) -> Result<()>,
    ) -> Result<()> {
        work(self, regressor).inspect_err(|_| {
            regressor.learner.discard(&mut self.queue);
            *self = Self::new(None);
        })
    }
}

impl Regressor {
    /// The model of the schedule that is ahead.
    fn leading_model(&self) -> Result<Model> {
        let (all, outputs) = (self.recipe.model(&self.learner)?, self.layout().targets());
        let columns = &all.columns()[self.history.tally.leader() * outputs..][..outputs];
        Ok(Model::from_columns(
            all.space().clone(),
            all.support().to_vec(),
            columns,
            all.is_approximate(),
        ))
    }
}
