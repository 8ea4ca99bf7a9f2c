//! Makes a model live, and tunes it again when its [`Retuning`] asks for that.

use crate::{
    Compute, Notice, Result,
    tune::{
        model::{ModelSpec, Regressor, Retention, Retuning, WarmUp, hidden_errors},
        plan::{FitPlan, RowAccess},
        rows::{RowBuffer, Rows},
        settings::Settings,
    },
};

/// The latest rows that each column is hidden in, and the most such rows over all columns.
const HIDDEN_ROWS: usize = 128;
const MOST_HIDDEN: usize = 2048;

/// A model that was tuned on some rows and has learned them.
pub(super) struct Tuned {
    pub regressor: Regressor,
    pub answers: Vec<f64>,
    /// For each row: its squared error, or NaN if it does not count.
    errors: Vec<f64>,
}

impl FitPlan {
    /// Tunes on all rows of a stream so far, and learns them.
    pub(super) fn first_model(
        &self,
        rows: Rows<'_>,
        delay: usize,
        compute: &Compute,
    ) -> Result<Tuned> {
        let mut tuned = self.tune_and_learn(rows, delay, compute)?;
        if self.tunes_again() {
            let warm_up = WarmUp {
                request: self.request().clone(),
                horizon: self.horizon(),
                rows: self.warm_up(),
            };
            tuned.regressor.trainer.retuning =
                Retuning::after_warm_up_tuning(&tuned.regressor.spec, warm_up, rows, &tuned.errors);
        }
        Ok(tuned)
    }

    fn tune_and_learn(&self, rows: Rows<'_>, delay: usize, compute: &Compute) -> Result<Tuned> {
        let mut regressor = Regressor::fresh(self.choose(rows, delay)?, compute)?;
        let (answers, errors) = regressor.replay(rows, delay)?;
        if regressor.spec.encoding.is_some() && !self.settings().raw {
            regressor.appraise_columns(rows)?;
        }
        Ok(Tuned { regressor, answers, errors })
    }
}

impl Regressor {
    /// What it must first become, if anything, to learn rows as they come.
    pub(crate) fn to_live(&self) -> Result<Option<Self>> {
        if self.is_live() || !self.spec.can_be_live() {
            return Ok(None);
        }
        let memory = Retention::Weighed { age: self.learner.samples() };
        let spec = ModelSpec { memory, ..self.spec.clone() };
        let learner = spec.learner_from(self.model()?, &self.compute())?;
        let usual = self.errors.mean_square() * self.layout().targets() as f64;
        let mut live_model = Self::new(spec, learner, self.history.clone(), self.errors.clone());
        live_model.references = self.references.clone();
        live_model.trainer.retuning = Some(Retuning::watching(&live_model.spec, usual));
        live_model.expect_delay(0);
        Ok(Some(live_model))
    }

    /// Says how many rows after answering each it learns it.
    pub(crate) fn expect_delay(&mut self, delay: usize) {
        if let Some(live) = &mut self.live {
            live.delay = delay;
            self.errors.adapt(self.spec.targets.len());
        }
    }

    /// Takes rows that it has just learned, with the squared error of each. If a new tuning is to
    /// take over among them, it returns that model, and how many of the rows it has learned.
    pub(super) fn successor(
        &mut self,
        rows: Rows<'_>,
        error: impl Fn(usize) -> f64,
    ) -> Option<(Self, usize)> {
        let delay = self.live.as_ref().map_or(0, |live| live.delay);
        let retuning = self.trainer.retuning.as_mut()?;
        for row in 0..rows.len() {
            if !retuning.observe(rows.slice(row..row + 1), error(row)) {
                continue;
            }
            let kept = retuning.kept_rows(&self.spec);
            let successor = match retuning.warm_up.clone() {
                Some(warm_up) => {
                    let tuned =
                        plan_of(&self.spec, &warm_up.request, warm_up.horizon).and_then(|plan| {
                            plan.first_model(kept.rows(), delay, &self.learner.compute())
                        });
                    // Rows that cannot be tuned on only leave things as they are.
                    tuned.inspect_err(|_| retuning.end_warm_up()).ok().map(|it| it.regressor)
                }
                None => challenge(retuning, &self.spec, &kept, delay),
            };
            if let Some(successor) = successor {
                return Some((successor, row + 1));
            }
        }
        self.trainer.retuning.take_if(|it| it.warm_up.is_none() && self.live.is_none());
        None
    }

    /// Gives way to a model that has been tuned on its latest rows.
    pub(super) fn replace_with(&mut self, mut successor: Self) {
        let is_warming_up = self.trainer.retuning.as_ref().is_some_and(|it| it.warm_up.is_some());
        if !is_warming_up {
            let notice = Notice::Retuned { sample: self.samples(), rows: successor.samples() };
            self.trainer.notices.push(notice);
            successor.learner.move_to(self.compute());
        }
        if let (Some(ours), Some(theirs)) = (&mut self.spec.guard, &successor.spec.guard) {
            ours.cover(theirs);
        }
        successor.spec.guard = self.spec.guard.take();
        successor.errors.take_feedback_of(&mut self.errors, self.spec.targets.len());
        successor.trainer.notices = std::mem::take(&mut self.trainer.notices);
        std::mem::swap(self, &mut successor);
        // What folds showed was true of the old model alone.
        let diagnostics = std::mem::take(&mut self.history.diagnostics);
        self.history = successor.history;
        self.history.diagnostics = diagnostics;
        self.history.held_out.clear();
        self.history.tuned_at = self.samples();
    }

    /// Finds what it costs not to know each column, on the latest of the rows that it has learned.
    fn appraise_columns(&mut self, rows: Rows<'_>) -> Result<()> {
        let columns = rows.width - self.layout().curve_points();
        let count = HIDDEN_ROWS.min(MOST_HIDDEN / columns.max(1)).min(rows.len() / 2);
        let mut latest = rows.slice(rows.len() - count..rows.len()).to_buffer();
        latest = self
            .spec
            .guard
            .clone()
            .and_then(|mut it| it.screen(latest.rows(), 0, &mut Vec::new()))
            .unwrap_or(latest);
        let inputs = self.spec.encode(&latest.inputs).into_owned();
        let encoded = RowBuffer { inputs, width: self.spec.inputs(), ..latest.clone() };
        if count > 0 && self.spec.schedules.len() == 1 {
            let predict = |inputs: &[f64]| self.predict_encoded(inputs);
            self.history.diagnostics.hidden =
                hidden_errors(&self.spec, latest.rows(), &encoded, predict)?;
        }
        Ok(())
    }
}

/// Tunes on the rows since a change, and returns the new model if it is accepted. It runs on the
/// CPU, so that the verdict owes as little as it can to the engine.
fn challenge(
    retuning: &mut Retuning,
    spec: &ModelSpec,
    rows: &RowBuffer,
    delay: usize,
) -> Option<Regressor> {
    let request = &spec.adaptation.as_ref()?.request;
    let tuned = plan_of(spec, request, None)
        .and_then(|plan| plan.tune_and_learn(rows.rows(), delay, &Compute::cpu()));
    let challenger = tuned.ok().filter(|it| it.regressor.is_live());
    let entry = challenger.as_ref().map(|it| (&it.regressor.spec, &it.errors[..]));
    let is_accepted = retuning.accepts(spec, rows.rows(), entry);
    let mut successor = challenger.filter(|_| is_accepted)?.regressor;
    successor.trainer.retuning = Some(retuning.clone());
    Some(successor)
}

/// The plan of a new tuning, which keeps the model's budget.
fn plan_of(spec: &ModelSpec, request: &Settings, horizon: Option<u64>) -> Result<FitPlan> {
    let plan = FitPlan::resolve(spec.layout.clone(), request, RowAccess::Streamed(horizon))?;
    Ok(plan.with_budget(spec.chosen.budget))
}
