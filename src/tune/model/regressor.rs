//! A fitted model in the user's units.

use std::{fmt, sync::OnceLock};

use serde::{Deserialize, Serialize};

use super::{
    live::Live,
    novelty::{HiddenError, References},
    retuning::Retuning,
    spec::ModelSpec,
};
use crate::{
    Compute, Error, Learner, Model, Notice, Predictor, Result,
    tune::{
        layout::Layout,
        report::{CurvePoint, DatedErrors, Lane, Score},
        settings::Settings,
        validate::{Audit, Calibration, PrequentialScorer},
    },
};

/// What is known of how a model was learned.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct History {
    #[serde(rename = "tally")]
    pub scorer: PrequentialScorer,
    /// How each schedule did, once all but the best have been dropped.
    pub lanes: Vec<Lane>,
    pub held_out: Vec<CurvePoint>,
    pub passes: usize,
    pub notices: Vec<Notice>,
    #[serde(default, rename = "findings")]
    pub diagnostics: Diagnostics,
    /// The samples that had been learned when it was last tuned on a stream.
    #[serde(default)]
    pub tuned_at: u64,
}

/// What a fit's folds showed of the model that it finished with, in the user's units.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub held_out_rmse: Option<f64>,
    /// With dates: the errors among them, and after the last.
    #[serde(default)]
    pub dated_rmse: Option<DatedErrors>,
    /// For each value of a row.
    #[serde(rename = "worth")]
    pub importance: Vec<Option<f64>>,
    #[serde(default)]
    pub hidden: Vec<HiddenError>,
    /// For each target, and each point of its slope.
    pub slope_errors: Vec<Vec<f64>>,
}

impl History {
    pub fn of(scorer: PrequentialScorer) -> Self {
        let (lanes, held_out, notices, diagnostics) = Default::default();
        Self { scorer, lanes, held_out, passes: 1, notices, diagnostics, tuned_at: 0 }
    }
}

/// A fitted model: it predicts in the user's units, gives intervals, and can go on learning.
///
/// See [the module](crate::tune) for an example.
#[derive(Clone)]
pub struct Regressor {
    pub(crate) spec: ModelSpec,
    pub(crate) learner: Learner,
    pub(crate) history: History,
    pub(crate) errors: Calibration,
    pub(crate) references: References,
    /// Taken from the learner when first needed, so that learning row by row stays cheap.
    pub(crate) model: OnceLock<Model>,
    pub(crate) predictor: OnceLock<Predictor>,
    /// After a merge: models with other transforms, whose predictions are added to this one's.
    pub(crate) addends: Vec<Self>,
    pub(crate) live: Option<Box<Live>>,
    pub(crate) trainer: Trainer,
}

/// What a model needs only in order to learn further rows.
#[derive(Clone, Default)]
pub(crate) struct Trainer {
    pub audit: Audit,
    /// `None` where its choices are final.
    pub retuning: Option<Retuning>,
    /// What has come up, until it is taken.
    pub notices: Vec<Notice>,
}

impl Regressor {
    /// The error of a [`Fit`](crate::tune::Fit)'s model on rows that were held out from it and from
    /// its choices; `None` if none were. If the rows came in the order of their dates, it is that on
    /// [later dates](Self::dated_rmse).
    pub fn held_out_rmse(&self) -> Option<f64> {
        let checked = self.history.held_out.iter().filter_map(|point| point.held_out_rmse);
        self.history.diagnostics.held_out_rmse.or(checked.reduce(f64::min))
    }

    /// For a [`Fit`](crate::tune::Fit) of rows with dates: its errors among those, and after them.
    pub fn dated_rmse(&self) -> Option<DatedErrors> {
        self.history.diagnostics.dated_rmse
    }

    /// How many levels of a category it has learned, by the column's place in a row; `None` if it
    /// knows just those that its [schema](Layout::schema) lists.
    pub fn level_count(&self, column: usize) -> Option<usize> {
        self.spec.encoding.as_ref().map(|it| it.level_count(column)).filter(|&count| count > 0)
    }

    /// How far its error among its dates rises without this value of a row, counted from 0. It is `None` for the
    /// points of a curve, and where a fit had too few rows or too many inputs to tell.
    pub fn worth(&self, input: usize) -> Option<f64> {
        *self.history.diagnostics.importance.get(input)?
    }

    /// For tuned points: each input's share of the learned distance. The shares add up to 1.
    pub fn relevance(&self) -> Option<&[f64]> {
        self.spec.relevance.as_deref()
    }

    /// Progressive error through the first pass, and held-out error after later ones.
    pub fn learning_curve(&self) -> Vec<CurvePoint> {
        let mut curve = [self.history.scorer.curve(), self.history.held_out.clone()].concat();
        curve.sort_by_key(|point| point.samples);
        curve
    }

    /// What a row holds.
    pub fn layout(&self) -> &Layout {
        &self.spec.layout
    }

    /// The settings with every choice filled in. With the same rows, they reproduce the fit,
    /// unless it is [live](Self::is_live): then they are those of its latest tuning.
    pub fn chosen(&self) -> &Settings {
        &self.spec.chosen
    }

    /// Whether it follows drift, as a default model of points does once it learns rows as they come:
    /// it weighs several memories by their recent errors, moves its landmarks, and may tune again.
    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// Its [choices](Self::chosen), less any scales that a fit with the rest would learn again.
    #[doc(hidden)]
    pub fn tuned(&self) -> Settings {
        let mut chosen = self.chosen().clone();
        chosen.input_scales.take_if(|_| self.spec.has_learned_scales);
        if let Some(scales) =
            chosen.input_scales.as_mut().filter(|it| it.iter().all(|&scale| scale == it[0]))
        {
            scales.truncate(1);
        }
        chosen
    }

    /// The settings that reproduce it: for a live model, only those that were given.
    #[doc(hidden)]
    pub fn reproducing(&self) -> Settings {
        let adaptation = self.spec.adaptation.as_ref().filter(|_| self.is_live());
        adaptation.map_or_else(|| self.tuned(), |it| it.request.clone())
    }

    /// The rows learned, each counted once.
    pub fn samples(&self) -> u64 {
        self.history.scorer.samples
    }

    /// The passes that the model made over its first rows.
    pub fn passes(&self) -> usize {
        self.history.passes
    }

    /// The number of support points; 0 for a linear model of curves.
    pub fn support_size(&self) -> usize {
        self.parts().map(|part| part.outline().0).sum()
    }

    /// Whether a budget has made the model differ from the exact recursion's.
    pub fn is_approximate(&self) -> bool {
        self.parts().any(|part| part.outline().1)
    }

    /// Each target's norm in the RKHS, in that target's units. A merge of shards that were tuned
    /// apart lies in the direct sum of their spaces.
    pub fn norm(&self) -> Result<Vec<f64>> {
        let mut norms = vec![0.0_f64; self.layout().targets()];
        for part in self.parts() {
            let own = part.model()?.norm()?.into_iter().zip(&part.spec.targets);
            for (norm, (own, scaler)) in norms.iter_mut().zip(own) {
                *norm = norm.hypot(own * scaler.spread);
            }
        }
        Ok(norms)
    }

    /// The function underneath. Unless the fit was raw, it maps transformed inputs to standardised
    /// targets. Of shards that were tuned apart and merged, it is the first one's. Of a [live](Self::is_live)
    /// model it is the longest memory, which is only one part of a prediction.
    pub fn model(&self) -> Result<&Model> {
        cached(&self.model, || self.spec.model(&self.learner))
    }

    /// How well each row was predicted before it was first learned.
    pub fn score(&self) -> Score {
        let mut score = self.history.scorer.score(&self.spec.schedules);
        score.lanes.extend(&self.history.lanes);
        score
    }

    /// What the fit cut short or left unused.
    pub fn notices(&self) -> &[Notice] {
        &self.history.notices
    }

    /// A regressor with the same transform and choices that has learned nothing. Copies of it may
    /// learn separate shards, and then be [merged](Self::merge). A merge of shards that were tuned
    /// apart has no one set of choices, and is refused.
    pub fn unlearned(&self) -> Result<Self> {
        Self::fresh(self.choices()?, &self.compute())
    }

    /// What the engine has to say, as for [`Learner::engine_notices`].
    pub fn engine_notices(&self) -> Vec<Notice> {
        let mut notices = self.learner.engine_notices();
        let predictors = self.parts().filter_map(|part| part.predictor.get());
        notices.extend(predictors.flat_map(Predictor::engine_notices));
        notices.sort_by_key(Notice::to_string);
        notices.dedup();
        notices
    }

    /// The engine in use, which after a fall-back is the CPU.
    pub fn compute(&self) -> Compute {
        self.learner.compute()
    }

    /// Predicts and learns with another engine or precision from now on.
    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        self.addends.iter_mut().try_for_each(|addend| addend.set_compute(compute.clone()))?;
        self.learner.set_compute(compute)?;
        self.predictor.take();
        Ok(())
    }

    pub(crate) fn new(
        spec: ModelSpec,
        learner: Learner,
        history: History,
        errors: Calibration,
    ) -> Self {
        Self {
            live: Live::of(&spec),
            trainer: Trainer::default(),
            spec,
            learner,
            history,
            errors,
            references: References::default(),
            model: OnceLock::new(),
            predictor: OnceLock::new(),
            addends: Vec::new(),
        }
    }

    /// It keeps all of the spec's schedules until [`Regressor::settle`].
    pub(crate) fn fresh(spec: ModelSpec, compute: &Compute) -> Result<Self> {
        let scorer = PrequentialScorer::new(spec.schedules.len(), spec.layout.targets());
        let learner = spec.learner(1, compute)?;
        Ok(Self::new(spec, learner, History::of(scorer), Calibration::default()))
    }

    /// Ends its stream, and drops all but the schedule with the least progressive error.
    pub(crate) fn settle(mut self) -> Result<Self> {
        let leader = self.history.scorer.leader();
        if self.spec.schedules.len() > 1 {
            self.history.lanes = self.score().lanes;
            self.learner.keep_schedule(leader)?;
            self.history.scorer.keep_schedule(leader);
            self.model.take();
        }
        self.spec.keep_schedule(leader);
        self.errors.feedback = None;
        self.trainer.retuning.take_if(|_| self.live.is_none());
        Ok(self)
    }

    pub(crate) fn choices(&self) -> Result<ModelSpec> {
        if !self.addends.is_empty() {
            let problem = "the model merges shards that were tuned apart, so it has no one set of \
                           choices to copy: use one of the shards";
            return Err(Error::Input(problem.into()));
        }
        let mut spec = self.spec.frozen();
        spec.unlearn();
        Ok(spec)
    }

    /// Replaces its schema by one of the same shape, as a reader learns more of the columns.
    #[doc(hidden)]
    pub fn set_schema(&mut self, schema: crate::Schema) -> Result<()> {
        let layout = self.layout().clone().with_schema(schema);
        layout.check().map(|()| self.spec.layout = layout)
    }

    /// The value of a row that tells the time, if any does.
    pub(crate) fn time_column(&self) -> Option<usize> {
        let spec = &self.spec;
        let clock = spec.adaptation.as_ref().and_then(|it| it.clock);
        let of_clock = (0..spec.layout.width()).rfind(|&it| Some(spec.first_input(it)) == clock);
        let of_trend = spec.extrapolation.as_ref().map(|it| it.column);
        of_trend.or(of_clock).or(spec.layout.dates().first().copied())
    }

    /// Declares that it learns levels which its columns do not list, so no reader calls them unseen.
    pub(crate) fn open_categories(&mut self) {
        self.spec.layout.open_categories();
    }

    /// About the largest size of any target that a raw model has learned; 0 for any other.
    pub(crate) fn raw_reach(&self) -> f64 {
        let is_raw = self.chosen().raw && self.samples() > 0;
        if is_raw { self.spec.targets[0].spread * self.learner.largest_target() } else { 0.0 }
    }

    /// Itself, then its addends.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.addends)
    }

    /// The model's support size, and whether it is approximate.
    fn outline(&self) -> (usize, bool) {
        let of = |it: &Model| (it.support().len() / it.space().width(), it.is_approximate());
        self.learner.outline().or_else(|| self.model().ok().map(of)).unwrap_or_default()
    }
}

pub(super) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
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
