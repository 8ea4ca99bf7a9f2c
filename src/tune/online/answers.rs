//! A stream's answers with their intervals, and what the calibration learns from them.

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    tune::{
        model::{Forecast, NewLevels, Regressor},
        rows::Rows,
        stats::add,
        validate::{Answer, Calibration},
    },
};

/// What a row was answered with, some time before its targets became known.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EarlierAnswer {
    /// The samples that the model had learned by then.
    pub samples: u64,
    /// One for each target.
    pub answers: Vec<Answer>,
    /// The same, if the model was live.
    pub forecasts: Vec<Forecast>,
}

/// Rows that the engine has just learned.
pub(super) struct Confirmed<'a> {
    /// As they came, but with the weights that they count for.
    pub given: Rows<'a>,
    /// As they were encoded, and as the engine saw them. A raw model keeps no inputs.
    pub inputs: Rows<'a>,
    pub features: Rows<'a>,
    pub predictions: &'a [f64],
    /// What the frozen average predicted, if they fall in an audit.
    pub audited: Option<&'a [f64]>,
}

impl EarlierAnswer {
    pub fn predictions(&self) -> Vec<f64> {
        self.answers.iter().map(|answer| answer.prediction).collect()
    }
}

impl Regressor {
    /// What learning each of these rows next would answer. Unless it is live or can be, that is the
    /// latest iterate's prediction.
    pub(crate) fn answer(&self, rows: &[f64]) -> Result<Vec<EarlierAnswer>> {
        let spec = &self.spec;
        let outputs = self.layout().targets();
        let (predictions, forecasts) = self.next_predictions(rows)?;
        let mut forecasts = forecasts.into_iter();
        let answer_row = |(row, predictions): (&[f64], &[f64])| {
            let (inputs, variances) = match self.errors.feedback {
                Some(_) => self.added_variances(row, predictions),
                None => (spec.encode(row).into_owned(), vec![0.0; outputs]),
            };
            let answer = |k: usize| self.answer_one(k, &inputs, predictions[k], variances[k]);
            EarlierAnswer {
                samples: self.samples(),
                answers: (0..outputs).map(answer).collect(),
                forecasts: forecasts.by_ref().take(outputs).collect(),
            }
        };
        Ok(rows
            .chunks(self.layout().width())
            .zip(predictions.chunks(outputs))
            .map(answer_row)
            .collect())
    }

    /// Learns from the errors of rows that end at its last sample, and returns the half-width of each
    /// answer if it gives intervals. A lone row may have had `earlier` answers.
    pub(super) fn calibrate(
        &mut self,
        rows: &Confirmed<'_>,
        earlier: Option<&[Answer]>,
    ) -> Vec<f64> {
        let &Confirmed { given, inputs, features, predictions, audited } = rows;
        let outputs = given.outputs;
        let before = self.samples() - given.len() as u64;
        let delay = self.live.as_ref().map_or(0, |live| live.delay);
        let gives_intervals = self.errors.feedback.is_some();
        // A GPU leaves the host a few cycles a row, so errors that will be forgotten are skipped.
        let needs_all = audited.is_some() || !self.errors.recent.is_empty();
        let needed = if needs_all { given.len() } else { Calibration::rows_kept(self.samples()) };
        let first_needed = given.len().saturating_sub(needed);
        let is_raw = self.spec.chosen.raw;

        let mut half_widths = Vec::new();
        let mut new_levels = NewLevels::new();
        let mut variances = vec![0.0; outputs];
        for row in if is_raw { first_needed } else { 0 }..given.len() {
            let sample = before + 1 + row as u64;
            let weight = given.weight(row);
            let predictions = &predictions[row * outputs..][..outputs];
            if gives_intervals {
                let features = features.input(row);
                variances =
                    self.novel_variances(given.input(row), features, predictions, &new_levels);
                let encoding = self.spec.encoding.iter().filter(|_| weight > 0.0 && !is_raw);
                let unknowns = encoding.flat_map(|it| it.unknowns(given.input(row)));
                new_levels.extend(unknowns.filter_map(|(column, key)| Some((column, key?))));
            }
            if !is_raw && weight > 0.0 {
                self.references
                    .observe(self.spec.reference(inputs.input(row), features.input(row)), sample);
            }
            if row < first_needed {
                continue;
            }
            for (k, &truth) in given.target(row).iter().enumerate() {
                let answer = match earlier {
                    Some(answers) => answers[k],
                    None => self.answer_one(k, inputs.input(row), predictions[k], variances[k]),
                };
                self.errors.learn(k, &answer, truth, weight);
                if let Some(feedback) = &mut self.errors.feedback {
                    feedback.learn(k, &answer, truth, delay);
                    half_widths.push(answer.half_width.unwrap_or(f64::NAN));
                }
            }
            if let Some(audited) = audited.filter(|_| weight > 0.0) {
                for (k, (truth, scaler)) in
                    given.target(row).iter().zip(&self.spec.targets).enumerate()
                {
                    let both = [predictions[k], audited[row * outputs + k]];
                    self.trainer.audit.compare(both.map(|it| (truth - it) / scaler.spread));
                }
            }
            if gives_intervals {
                self.errors.forget(sample, outputs);
                self.errors.refresh(sample, outputs);
            }
        }
        self.errors.forget(self.samples(), outputs);
        half_widths
    }

    /// The calibration is that of the model, so an answer of the iterate has its excess as well.
    #[inline]
    fn answer_one(&self, target: usize, inputs: &[f64], prediction: f64, variance: f64) -> Answer {
        let mut answer = self.errors.answer(target, inputs, prediction);
        answer.scale *= self.trainer.audit.excess();
        answer.half_width =
            self.errors.feedback.as_ref().and_then(|it| it.half_width(target, &answer, variance));
        answer
    }

    fn next_predictions(&self, rows: &[f64]) -> Result<(Vec<f64>, Vec<Forecast>)> {
        let spec = &self.spec;
        if self.live.is_none() && spec.can_be_live() {
            return Ok((self.predict(rows)?, Vec::new()));
        }
        let inputs = spec.encode(rows);
        let lanes = self.learner.predict(&spec.transform.apply(&inputs))?;
        let Some(live) = &self.live else {
            let by_schedule = lanes.chunks(spec.targets.len());
            let leading =
                by_schedule.skip(self.history.scorer.leader()).step_by(spec.schedules.len());
            let mut predictions = spec.restore(leading.flatten().copied().collect());
            add(&mut predictions, &self.addends_predict(rows)?);
            return Ok((predictions, Vec::new()));
        };
        let forecasts = live.forecasts(&inputs, spec.inputs(), &lanes);
        let mut predictions = spec.restore(forecasts.iter().map(|it| it.value).collect());
        self.extrapolate(&inputs, &mut predictions)?;
        Ok((predictions, forecasts))
    }
}
