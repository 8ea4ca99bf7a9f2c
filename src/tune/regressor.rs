//! A fitted model in the user's units.

use std::{fmt, sync::OnceLock};

use serde::{Deserialize, Serialize};

use super::{
    CurvePoint, Fit, Interval, Lane, Layout, Notice, Rows, Score, Settings, Slope,
    calibration::{Audit, Errors},
    course::learn_weighted,
    recipe::Recipe,
    rows::View,
    tally::Tally,
};
use crate::{Compute, Error, Learner, Model, Predictor, Result, space::dot};

/// Rows are transformed and predicted about this many values at a time, which bounds memory.
const PREDICTED_VALUES: usize = 1 << 22;

/// What is known of how a model was learned.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct History {
    pub tally: Tally,
    /// How each schedule did, once all but the best have been dropped.
    pub lanes: Vec<Lane>,
    pub held_out: Vec<CurvePoint>,
    pub passes: usize,
    pub notices: Vec<Notice>,
}

impl History {
    fn of(tally: Tally) -> Self {
        Self { tally, lanes: Vec::new(), held_out: Vec::new(), passes: 1, notices: Vec::new() }
    }
}

/// A fitted model: it predicts in the user's units, gives intervals, and can go on learning.
///
/// See [the module](super) for an example.
#[derive(Clone)]
pub struct Regressor {
    pub(super) recipe: Recipe,
    pub(super) learner: Learner,
    pub(super) history: History,
    pub(super) errors: Errors,
    pub(super) audit: Audit,
    /// Taken from the learner when first needed, so that learning row by row stays cheap.
    pub(super) model: OnceLock<Model>,
    predictor: OnceLock<Predictor>,
}

impl Regressor {
    /// Chooses whatever `settings` leave open, and learns the rows.
    pub fn fit(
        layout: Layout,
        rows: Rows<'_>,
        settings: &Settings,
        compute: &Compute,
    ) -> Result<Self> {
        Fit::new(layout, rows, settings, compute)?.finish()
    }

    /// The predictions, by row, then target.
    pub fn predict(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        let Recipe { layout, transform, .. } = &self.recipe;
        let mut predictions = Vec::with_capacity(layout.count_inputs(inputs)? * layout.targets());
        let predictor = cached(&self.predictor, || self.model()?.predictor(&self.compute()))?;
        for rows in inputs.chunks(PREDICTED_VALUES.next_multiple_of(layout.width())) {
            predictions.extend(predictor.predict(&transform.apply(rows))?);
        }
        Ok(self.recipe.restore(predictions))
    }

    /// The predictions, each with an interval that holds a new row's target with probability `level`.
    ///
    /// The intervals are conformal: their half-width is a quantile of errors on rows that the model
    /// had not learned. A level of 0.9 needs nine such rows, and 0.99 needs 99.
    pub fn predict_interval(&self, inputs: &[f64], level: f64) -> Result<Vec<Interval>> {
        let half_widths = self.errors.half_widths(level, self.layout().targets())?;
        let around = |(prediction, half): (f64, &f64)| Interval {
            prediction,
            lower: prediction - half,
            upper: prediction + half,
        };
        Ok(self.predict(inputs)?.into_iter().zip(half_widths.iter().cycle()).map(around).collect())
    }

    /// Learns further rows, once and in order, with every choice as it was. It returns the
    /// prediction that was made before each, by row, then target. An error changes nothing.
    pub fn partial_fit(&mut self, rows: Rows<'_>) -> Result<Vec<f64>> {
        self.learn(View::new(self.layout(), rows)?)
    }

    /// A regressor with the same transform and choices that has learned nothing. Copies of it may
    /// learn separate shards, and then be [merged](Self::merge).
    pub fn unlearned(&self) -> Result<Self> {
        Self::fresh(self.recipe.clone(), &self.compute())
    }

    /// The average of regressors that share their transform and kernel, each weighted by the rows
    /// it learned. With a budget, the result has at most that many support points.
    pub fn merge(shards: &[Self], budget: Option<usize>) -> Result<Self> {
        let Some(first) = shards.first() else {
            return Err(Error::Input("there is no model to merge".into()));
        };
        if let Some(other) =
            shards.iter().position(|shard| !shard.recipe.agrees_with(&first.recipe))
        {
            return Err(Error::Input(format!(
                "model {} has other columns, scaling or kernel than the first: fit the shards raw, or continue one tuned model on each",
                other + 1
            )));
        }
        let weighted =
            shards.iter().map(|shard| Ok((shard.model()?.clone(), shard.samples() as f64)));
        let model = Model::merge(&weighted.collect::<Result<Vec<_>>>()?, budget)?;

        let tally = Tally::pooled(shards.iter().map(|shard| &shard.history.tally), model.outputs());
        let mut recipe = first.recipe.clone();
        (recipe.chosen.budget, recipe.chosen.landmarks) = (budget, None);
        // A new learner counts from 1, so a decaying schedule is moved on to where the shards were.
        recipe.schedules[0].t0 += first.learner.samples() as f64;
        let learner = recipe.learner_from(&model, &first.compute())?;
        let errors = Errors::of(shards.iter().flat_map(|shard| &shard.errors.0).copied());
        let merged = Self::new(recipe, learner, History::of(tally), errors);
        Ok(Self { model: model.into(), ..merged })
    }

    /// For a linear model of curves: each target's slope function and intercept.
    pub fn slope(&self) -> Result<Vec<Slope>> {
        let Recipe { layout, chosen, transform, targets, .. } = &self.recipe;
        let Some(grid) = layout.grid().filter(|_| !chosen.nonlinear) else {
            return Err(Error::Input("only a linear model of curves has a slope function".into()));
        };
        let learned = crate::model::columns_of(&self.model()?.slope()?, targets.len());
        if chosen.raw {
            return Ok(learned
                .into_iter()
                .map(|values| Slope { intercept: 0.0, values })
                .collect());
        }
        let slope = |(by_feature, standard): (Vec<f64>, &super::numbers::Standard)| {
            let rows = transform.matrix.chunks(by_feature.len());
            let by_value: Vec<f64> =
                rows.map(|row| standard.spread * dot(row, &by_feature)).collect();
            Slope {
                intercept: standard.mean - dot(&by_value, &transform.centre),
                values: by_value
                    .iter()
                    .zip(grid.weights())
                    .map(|(by, weight)| by / weight)
                    .collect(),
            }
        };
        Ok(learned.into_iter().zip(targets).map(slope).collect())
    }

    /// For tuned points: each input's share of the learned distance. The shares add up to 1.
    pub fn relevance(&self) -> Option<&[f64]> {
        self.recipe.relevance.as_deref()
    }

    /// Progressive error through the first pass, and held-out error after later ones.
    pub fn learning_curve(&self) -> Vec<CurvePoint> {
        let mut curve = [self.history.tally.curve(), self.history.held_out.clone()].concat();
        curve.sort_by_key(|point| point.samples);
        curve
    }

    /// What a row holds.
    pub fn layout(&self) -> &Layout {
        &self.recipe.layout
    }

    /// The settings with every choice filled in. With the same rows, they reproduce the fit.
    pub fn chosen(&self) -> &Settings {
        &self.recipe.chosen
    }

    /// The rows learned, each counted once.
    pub fn samples(&self) -> u64 {
        self.history.tally.samples
    }

    /// The passes that the model made over its first rows.
    pub fn passes(&self) -> usize {
        self.history.passes
    }

    /// The number of support points; 0 for a linear model of curves.
    pub fn support_size(&self) -> usize {
        self.model().map_or(0, |model| model.support().len() / model.space().width())
    }

    /// Whether a budget has made the model differ from the exact recursion's.
    pub fn is_approximate(&self) -> bool {
        self.model().is_ok_and(Model::is_approximate)
    }

    /// Each target's norm in the RKHS, in that target's units.
    pub fn norm(&self) -> Result<Vec<f64>> {
        let norms = self.model()?.norm()?.into_iter().zip(&self.recipe.targets);
        Ok(norms.map(|(norm, standard)| norm * standard.spread).collect())
    }

    /// The function underneath. Unless the fit was raw, it maps transformed inputs to standardised
    /// targets.
    pub fn model(&self) -> Result<&Model> {
        cached(&self.model, || self.recipe.model(&self.learner))
    }

    /// How well each row was predicted before it was first learned.
    pub fn score(&self) -> Score {
        let mut score = self.history.tally.score(&self.recipe.schedules);
        score.lanes.extend(&self.history.lanes);
        score
    }

    /// What the fit cut short or left unused.
    pub fn notices(&self) -> &[Notice] {
        &self.history.notices
    }

    /// What the engine has to say, as for [`Learner::notices`].
    pub fn engine_notices(&self) -> Vec<String> {
        self.learner.notices()
    }

    /// The engine in use, which after a fall-back is the CPU.
    pub fn compute(&self) -> Compute {
        self.learner.compute()
    }

    /// Predicts and learns with another engine or precision from now on.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        self.learner.set_compute(compute)?;
        self.predictor.take();
        Ok(())
    }

    pub(super) fn new(recipe: Recipe, learner: Learner, history: History, errors: Errors) -> Self {
        Self {
            recipe,
            learner,
            history,
            errors,
            audit: Audit::default(),
            model: OnceLock::new(),
            predictor: OnceLock::new(),
        }
    }

    /// It keeps all of the recipe's schedules until [`Regressor::settle`].
    pub(super) fn fresh(recipe: Recipe, compute: &Compute) -> Result<Self> {
        let tally = Tally::new(recipe.schedules.len(), recipe.layout.targets());
        let learner = recipe.learner(1, compute)?;
        Ok(Self::new(recipe, learner, History::of(tally), Errors::default()))
    }

    /// Drops all but the schedule with the least progressive error.
    pub(super) fn settle(mut self) -> Result<Self> {
        let leader = self.history.tally.leader();
        if self.recipe.schedules.len() > 1 {
            self.history.lanes = self.score().lanes;
            self.learner.keep_schedule(leader)?;
            self.history.tally.keep_schedule(leader);
            self.model.take();
        }
        self.recipe.keep_schedule(leader);
        Ok(self)
    }

    pub(super) fn learn(&mut self, rows: View<'_>) -> Result<Vec<f64>> {
        // One stretch fails as a whole, so only more than one needs a copy to return to.
        let backup = (rows.len() > self.stretch()).then(|| self.clone());
        let learned = self.learn_stretches(rows);
        if let Some(backup) = backup.filter(|_| learned.is_err()) {
            *self = backup;
        }
        learned
    }

    fn learn_stretches(&mut self, mut rows: View<'_>) -> Result<Vec<f64>> {
        let mut answers = Vec::with_capacity(rows.targets.len());
        while rows.len() > 0 {
            if self.stretch() == 0 {
                self.audit = Audit::begin(self.leading_model()?, self.samples());
            }
            let count = self.stretch().min(rows.len());
            answers.extend(self.learn_stretch(rows.slice(0..count))?);
            rows = rows.slice(count..rows.len());
        }
        Ok(answers)
    }

    /// The rows until an audit begins or ends.
    fn stretch(&self) -> usize {
        let Audit { end, next, .. } = self.audit;
        match self.samples() {
            _ if !self.recipe.chosen.averages() => usize::MAX,
            samples if samples < end => (end - samples) as usize,
            samples => next.saturating_sub(samples) as usize,
        }
    }

    fn learn_stretch(&mut self, rows: View<'_>) -> Result<Vec<f64>> {
        let table = self.recipe.prepare(rows);
        let audited =
            self.audit.model.as_ref().map(|model| model.predict(&table.inputs)).transpose()?;
        let predictions =
            learn_weighted(&mut self.learner, &table.inputs, &table.targets, &table.weights)?;
        let answers = self.history.tally.record(rows.targets, &self.recipe.restore(predictions));
        let samples = self.samples();
        if let Some(audited) = audited {
            self.errors.extend(rows.targets, &self.recipe.restore(audited), rows.outputs, samples);
        } else if !self.recipe.chosen.averages() {
            self.errors.extend(rows.targets, &answers, rows.outputs, samples);
        }
        self.audit.model.take_if(|_| samples >= self.audit.end);
        (self.model, self.predictor) = Default::default();
        Ok(answers)
    }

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

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl fmt::Debug for Regressor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Regressor");
        fields.field("chosen", &self.chosen().to_string()).field("samples", &self.samples());
        fields.finish_non_exhaustive()
    }
}
