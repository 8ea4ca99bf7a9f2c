//! The real model's passes over rows in memory, a brief step at a time.

use serde::{Deserialize, Serialize};

use super::{assessment::Assessment, jackknife::slope_standard_errors, nested::NestedFolds};
use crate::{
    Compute, Learner, Notice, Result,
    engine::{Demand, Pipeline},
    tune::{
        model::{Diagnostics, Extrapolation, History, References, Regressor},
        report::{CurvePoint, Lane, Trace},
        rows::Rows,
        search::{TrainingSet, TuningData},
        validate::{Answer, Calibration, EarlyStopping, PrequentialScorer},
        work::Work,
    },
};

/// A fit's error is taken to fall as a power of its rows: half that of the first pass, where the
/// recursion is also still settling, and at most this.
const FASTEST_RATE: f64 = 0.2;
/// Passes go on beyond their usual cap while the error falls as this power of the samples, or faster.
const FAST_RATE: f64 = 0.1;

/// How far the passes have come.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PassPosition {
    /// Whole passes, and samples of the next.
    pub passes: usize,
    pub samples: usize,
    pub is_done: bool,
    #[serde(rename = "tally")]
    pub scorer: PrequentialScorer,
    /// The schedule that won the first pass, once it is over, and how all of them did.
    pub winner: Option<usize>,
    lanes: Vec<Lane>,
    stopping: EarlyStopping,
    held_out: Vec<CurvePoint>,
    /// The passes that the best learner has made.
    best_passes: usize,
    /// What is added to its predictions of a quantile, in standardised units.
    #[serde(default)]
    shifts: Vec<f64>,
    #[serde(default, rename = "findings")]
    diagnostics: Diagnostics,
    #[serde(default)]
    pub extrapolation: Option<Extrapolation>,
}

pub(crate) struct PassRunner {
    pub training: TrainingSet,
    pub position: PassPosition,
    pub learner: Learner,
    /// The learner as it was at the best check, without its folds.
    pub best: Option<Learner>,
    pub errors: Calibration,
    /// The first pass's predictions under every schedule, held back until the winner is known.
    pub undecided: Vec<f64>,
    /// The rows that follow the position, which a GPU works ahead on.
    pipeline: Pipeline<'static>,
    /// The pass that was last fed from, and its order.
    order: Option<(usize, Vec<usize>)>,
    work: Work,
    /// How many of the held-out rows, from the first, had no say in any choice.
    unseen_rows: usize,
}

impl PassRunner {
    pub fn new(
        training: TrainingSet,
        work: Work,
        unseen_rows: usize,
        compute: &Compute,
    ) -> Result<Self> {
        let position = PassPosition {
            passes: 0,
            samples: 0,
            is_done: false,
            scorer: PrequentialScorer::new(
                training.spec.schedules.len(),
                training.spec.layout.targets(),
            ),
            winner: None,
            lanes: Vec::new(),
            stopping: EarlyStopping::new(),
            held_out: Vec::new(),
            best_passes: 0,
            shifts: Vec::new(),
            diagnostics: Diagnostics::default(),
            extrapolation: None,
        };
        let learner = training.learner(compute)?;
        let errors = Calibration::default();
        Ok(Self {
            training,
            position,
            learner,
            best: None,
            errors,
            undecided: Vec::new(),
            pipeline: Pipeline::default(),
            order: None,
            work,
            unseen_rows,
        })
    }

    /// The samples learned, over all passes.
    pub fn samples(&self) -> u64 {
        self.learner.samples()
    }

    /// Learns at most `limit` samples, or ends a pass. An error changes nothing.
    pub fn advance(
        &mut self,
        tuning_data: &TuningData<'_>,
        nested: &NestedFolds,
        limit: usize,
    ) -> Result<Trace> {
        let PassPosition { passes, samples, .. } = &self.position;
        let data = tuning_data.given;
        let passes = *passes;
        let samples = *samples;
        if samples == self.training.len() {
            return match self.position.winner {
                None => self.choose_schedule(data),
                Some(_) => self.end_pass(tuning_data, nested).map(|()| Trace::default()),
            };
        }
        self.feed(data, limit)?;
        let (feed, predictions) = self.learner.confirm(&mut self.pipeline)?;
        self.position.samples += feed.len();
        if passes > 0 {
            return Ok(Trace::default());
        }
        let rows = &self.order(0)[samples..][..feed.len()];
        let targets = targets_of(data, rows);
        let weights: Vec<f64> =
            data.weights.iter().flat_map(|all| rows.iter().map(|&row| all[row])).collect();
        let predictions = self.training.spec.restore(self.training.first_copy(predictions));
        let answers = self.position.scorer.record(&targets, &predictions);
        if self.training.folds.held_out.is_empty() {
            let samples = self.position.scorer.samples;
            let kept = Calibration::rows_kept(samples) * data.outputs;
            for index in targets.len().saturating_sub(kept)..targets.len() {
                let weight = weights.get(index / data.outputs).copied().unwrap_or(1.0);
                let answer = Answer::bare(answers[index]);
                self.errors.learn(index % data.outputs, &answer, targets[index], weight);
            }
            self.errors.forget(samples, data.outputs);
        }
        if self.learner.schedules().len() > 1 {
            self.undecided.extend(predictions);
            return Ok(Trace::default());
        }
        Ok(Trace::of(samples as u64 + 1, targets, predictions))
    }

    /// Says so if the cap on work, and not early stopping, ended the passes.
    pub fn notice(&self) -> Option<Notice> {
        let PassPosition { passes, is_done, ref stopping, .. } = self.position;
        let is_gaining = !self.position.held_out.is_empty() && stopping.is_gaining();
        (is_done && self.work.caps_passes() && is_gaining)
            .then_some(Notice::PassesCapped { passes })
    }

    pub fn finish(self, tuning_data: &TuningData<'_>, notices: Vec<Notice>) -> Regressor {
        let PassPosition { scorer, lanes, held_out, best_passes, shifts, diagnostics, .. } =
            self.position;
        let references = self.training.features().map(|features| {
            let rows = tuning_data.sample.representatives();
            References::of(&self.training.spec, tuning_data.rows(), features, rows)
        });
        let mut spec = self.training.spec;
        spec.extrapolation = self.position.extrapolation;
        spec.targets.iter_mut().zip(shifts).for_each(|(it, shift)| it.mean = it.undo(shift));
        if !spec.chosen.raw {
            spec.chosen.epochs = Some(best_passes);
        }
        let history = History {
            scorer,
            lanes,
            held_out,
            passes: best_passes,
            notices,
            diagnostics,
            tuned_at: 0,
        };
        let regressor =
            Regressor::new(spec, self.best.unwrap_or(self.learner), history, self.errors);
        Regressor { references: references.unwrap_or_default(), ..regressor }
    }

    /// Ends the fit where it stands, on the CPU.
    pub fn cut_short(&mut self, data: Rows<'_>) -> Result<()> {
        self.pipeline = Pipeline::default();
        for learner in self.best.iter_mut().chain([&mut self.learner]) {
            learner.set_compute(learner.compute().on_cpu())?;
        }
        if self.position.winner.is_none() {
            self.choose_schedule(data)?;
        }
        if self.best.is_none() {
            self.learner.keep_targets(0..data.outputs)?;
            self.position.best_passes = self.position.passes + 1;
        }
        Ok(())
    }

    /// Fills the pipeline with up to `limit` samples in all. It runs on into the next pass, unless the
    /// end of this one needs the learner as it then stands.
    fn feed(&mut self, data: Rows<'_>, limit: usize) -> Result<()> {
        let mut pipeline = std::mem::take(&mut self.pipeline);
        let mut order = self.order.take();
        let len = self.training.len();
        let filled = self.learner.fill(&mut pipeline, |Demand { waiting, rows }| {
            let ahead = self.position.samples + waiting;
            let pass = self.position.passes + ahead / len;
            let first = ahead % len;
            if waiting >= limit || (first == 0 && waiting > 0 && self.pauses_after(pass)) {
                return Ok(None);
            }
            let count = rows.min(limit - waiting).min(len - first);
            let rows = &order_of(&mut order, &self.training, pass)[first..][..count];
            self.training.feed(&self.learner, data, rows).map(Some)
        });
        self.pipeline = pipeline;
        self.order = order;
        filled.map(drop)
    }

    fn pauses_after(&self, passes: usize) -> bool {
        passes == 1 || passes >= self.work.passes() || self.is_checked_after(passes)
    }

    fn is_checked_after(&self, passes: usize) -> bool {
        !self.training.folds.held_out.is_empty()
            && (passes >= self.work.passes() || EarlyStopping::is_due(passes))
    }

    fn order(&mut self, pass: usize) -> &[usize] {
        order_of(&mut self.order, &self.training, pass)
    }

    /// Ends the first pass for all but the schedule with the least progressive error.
    fn choose_schedule(&mut self, data: Rows<'_>) -> Result<Trace> {
        let PassPosition { scorer, winner, lanes, .. } = &mut self.position;
        let leader = scorer.leader();
        let schedules = self.learner.schedules().len();
        if schedules > 1 {
            self.learner.keep_schedule(leader)?;
        }
        *winner = Some(leader);
        *lanes = scorer.score(&self.training.spec.schedules).lanes;
        scorer.keep_schedule(leader);
        self.training.spec.keep_schedule(leader);
        if schedules == 1 {
            return Ok(Trace::default());
        }
        let undecided = std::mem::take(&mut self.undecided);
        let predictions = undecided.chunks(data.outputs).skip(leader).step_by(schedules).flatten();
        Ok(Trace {
            half_widths: Vec::new(),
            first: 1,
            targets: targets_of(data, self.order(0)),
            predictions: predictions.copied().collect(),
        })
    }

    fn end_pass(&mut self, tuning_data: &TuningData<'_>, nested: &NestedFolds) -> Result<()> {
        let mut position = self.position.clone();
        let mut best = None;
        position.passes += 1;
        position.samples = 0;
        let has_folds = !self.training.folds.held_out.is_empty();
        if !has_folds {
            position.best_passes = position.passes;
        } else if self.is_checked_after(position.passes) {
            best = self.check(tuning_data.rows(), &mut position)?;
        }
        let may_stop = self.training.spec.chosen.epochs.is_none();
        let is_fast = has_folds && position.rate() >= FAST_RATE;
        let most = if is_fast { self.work.most_passes() } else { self.work.passes() };
        position.is_done =
            position.passes >= most || (may_stop && position.stopping.has_stalled(position.passes));
        let (best, mut errors) = best.unzip();
        if position.is_done && has_folds {
            let assessment =
                Assessment::new(&self.training, tuning_data, &self.learner, self.work)?;
            let mut unseen = errors.unwrap_or_else(|| self.errors.clone());
            if let Some(mut of_nested) = nested.errors(tuning_data.learned_rows()) {
                of_nested.scale(self.gain(&position));
                // The nested fits made choices of their own, which may have turned out better.
                if of_nested.mean_size() > unseen.mean_size() {
                    unseen = of_nested;
                }
            }
            position.extrapolation =
                assessment.diagnose(&mut position.diagnostics, &unseen, &position.shifts)?;
            assessment.calibrate(&mut unseen);
            errors = Some(unseen);
        }
        self.position = position;
        self.best = best.or(self.best.take());
        if let Some(errors) = errors {
            self.errors = errors;
        }
        Ok(())
    }

    /// Scores the folds. If the learner is the one to finish with so far, it is returned without
    /// them, and with their errors.
    fn check(
        &self,
        data: Rows<'_>,
        position: &mut PassPosition,
    ) -> Result<Option<(Learner, Calibration)>> {
        let spec = &self.training.spec;
        let samples = self.samples();
        let mut validation = self.training.validate(&self.learner, data)?.swap_remove(0);
        let shifts = validation.shift(spec.loss()?);
        let is_least = position.stopping.observe(validation.error(spec.loss()?));
        let held_out_rmse = Some(validation.rmse(&spec.targets));
        position.held_out.push(CurvePoint { samples, progressive_rmse: None, held_out_rmse });
        if !is_least && spec.chosen.epochs.is_none() && self.best.is_some() {
            return Ok(None);
        }
        let mut best = self.learner.clone();
        best.keep_targets(0..spec.layout.targets())?;
        position.best_passes = position.passes;
        position.shifts = shifts;
        let slope_errors = slope_standard_errors(&self.training, &self.learner)?;
        position.diagnostics =
            Diagnostics { held_out_rmse, slope_errors, ..Diagnostics::default() };
        let mut errors = validation.errors(&spec.targets);
        errors.raise_to_the_first(self.unseen_rows, data.outputs);
        errors.scale(self.gain(position));
        Ok(Some((best, errors)))
    }

    /// The model has learned more rows than a fold, and errs less by about this factor.
    fn gain(&self, position: &PassPosition) -> f64 {
        let rate = (position.scorer.rate() / 2.0).clamp(0.0, FASTEST_RATE);
        (1.0 - self.training.folds.share(0)).powf(rate)
    }
}

impl PassPosition {
    /// The power of the samples that the error has lately fallen as.
    fn rate(&self) -> f64 {
        let log = |point: &CurvePoint| {
            (point.held_out_rmse.map_or(0.0, f64::ln), (point.samples as f64).ln())
        };
        match &self.held_out[..] {
            [.., before, now] => (log(before).0 - log(now).0) / (log(now).1 - log(before).1),
            _ => self.scorer.rate(),
        }
    }
}

/// The order of a pass, which is kept until another's is needed.
fn order_of<'a>(
    kept: &'a mut Option<(usize, Vec<usize>)>,
    training: &TrainingSet,
    pass: usize,
) -> &'a [usize] {
    kept.take_if(|(known, _)| *known != pass);
    &kept.get_or_insert_with(|| (pass, training.order(pass))).1
}

fn targets_of(data: Rows<'_>, rows: &[usize]) -> Vec<f64> {
    rows.iter().flat_map(|&row| data.target(row)).copied().collect()
}
