//! The part of a model that follows drift.
//!
//! Its learner runs several steps and means as lanes, and its landmarks follow the data. The host
//! weighs those lanes, a linear part and fading levels by their recent errors, and a
//! [`DriftDetector`] asks for a new tuning when those errors rise. Answers, predictions and saved
//! models all come from here.

mod drift;
mod forecaster;
mod mixer;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub(crate) use self::drift::DriftDetector;
use self::forecaster::{Fading, Forecast, Forecaster, fading_after};
use super::{
    adaptation::{Adaptation, Retention},
    spec::ModelSpec,
};
use crate::tune::{
    rows::Rows,
    stats::{Scaler, squared_distance},
};

/// An input of the linear part is held within this many standard deviations. Beyond the second
/// number, its row counts for less, so that no one row sets a weight.
const FARTHEST: f64 = 100.0;
const FAR: f64 = 30.0;
/// The most targets that may be waiting. The header of a checkpoint holds the answer to each.
pub(crate) const MAX_DELAY: usize = 100_000;
/// The rows that the typical gap in time is taken over.
const GAP_ROWS: u64 = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Live {
    /// The inputs of the linear part.
    linear: Vec<(usize, Scaler)>,
    clock: Option<TimeInput>,
    /// One for each target.
    forecasters: Vec<Forecaster>,
    learned: u64,
    /// How many rows lie between one that is answered and the last that is learned by then.
    pub delay: usize,
    /// Under a delay: the forecasts of rows that are yet to be learned, by the rows before each.
    #[serde(rename = "promised")]
    delayed: VecDeque<(u64, Vec<Forecast>)>,
    /// `None` while it is on trial itself.
    #[serde(rename = "doubt")]
    pub drift: Option<DriftDetector>,
}

/// The input that tells the time.
#[derive(Clone, Serialize, Deserialize)]
struct TimeInput {
    input: usize,
    /// That of the last row that was learned, and the mean size of the gaps before it.
    time: Option<f64>,
    gap: f64,
}

/// Rows that the learner has just confirmed.
pub(crate) struct ConfirmedRows<'a> {
    pub given: Rows<'a>,
    /// What they were encoded as, and the lanes' predictions.
    pub inputs: &'a [f64],
    pub lanes: &'a [f64],
    /// One for each row. It is made 0 where a row's answer is no fair test.
    pub weights: &'a mut [f64],
}

/// What one row after another is worked out in.
#[derive(Default)]
struct Scratch {
    linear_terms: Vec<f64>,
    fading: Fading,
    forecasts: Vec<Forecast>,
}

impl Live {
    /// The live part that a spec calls for, if any, before it has learned a row.
    pub fn of(spec: &ModelSpec) -> Option<Box<Self>> {
        let Retention::Weighed { age } = spec.memory else { return None };
        let Adaptation { linear, clock, .. } = spec.adaptation.as_ref()?;
        let forecaster =
            Forecaster::new(linear.len() + 1, spec.lanes().len(), clock.is_some(), age);
        Some(Box::new(Self {
            linear: linear.clone(),
            clock: clock.map(|input| TimeInput { input, time: None, gap: 0.0 }),
            forecasters: vec![forecaster; spec.targets.len()],
            learned: 0,
            delay: 0,
            delayed: VecDeque::new(),
            drift: None,
        }))
    }

    /// The standardised predictions for encoded rows, from those of the lanes.
    pub fn predict(&self, inputs: &[f64], width: usize, lanes: &[f64]) -> Vec<f64> {
        let mut scratch = Scratch::default();
        let mut predictions = Vec::new();
        for (inputs, lanes) in by_row(inputs, width, lanes) {
            self.forecast(inputs, lanes, &mut scratch);
            predictions.extend(scratch.forecasts.iter().map(|forecast| forecast.value));
        }
        predictions
    }

    /// Predicts one row, which it will learn after `ahead` others, and is then judged by this answer.
    pub fn predict_delayed(&mut self, inputs: &[f64], lanes: &[f64], ahead: usize) -> Vec<f64> {
        let mut scratch = Scratch::default();
        let before = self.learned + ahead as u64;
        self.forecast(inputs, lanes, &mut scratch);
        let values = scratch.forecasts.iter().map(|forecast| forecast.value).collect();
        self.delayed.truncate(self.delayed.partition_point(|it| it.0 < before));
        self.delayed.push_back((before, scratch.forecasts));
        values
    }

    /// Learns rows, and returns their answers in the user's units. Where drift is detected it calls
    /// `tune_again` with the detector and the delay. If that gives a better model, it stops at that
    /// row, and returns that model too.
    pub fn learn<M>(
        &mut self,
        spec: &ModelSpec,
        confirmed: ConfirmedRows<'_>,
        tune_again: impl Fn(&mut DriftDetector, usize) -> Option<M>,
    ) -> (Vec<f64>, Option<M>) {
        let ConfirmedRows { given, inputs, lanes, weights } = confirmed;
        let mut scratch = Scratch::default();
        let mut answers = Vec::with_capacity(given.targets.len());
        for (row, (inputs, lanes)) in by_row(inputs, spec.inputs(), lanes).enumerate() {
            self.forecast(inputs, lanes, &mut scratch);
            match self.delayed.front().filter(|it| it.0 == self.learned) {
                Some(_) => scratch.forecasts = self.delayed.pop_front().unwrap_or_default().1,
                None if self.delay > 0 => weights[row] = 0.0,
                None => {}
            }
            let values = scratch.forecasts.iter().zip(&spec.targets);
            answers.extend(values.map(|(forecast, scaler)| scaler.undo(forecast.value)));
            self.learned += 1;
            if weights[row] == 0.0 {
                continue;
            }
            self.learn_row(spec, inputs, given.target(row), weights[row], &scratch);
            let Some(drift) = &mut self.drift else { continue };
            let error = squared_distance(given.target(row), &answers[row * given.outputs..]);
            if drift.observe(given.slice(row..row + 1), error)
                && let Some(successor) = tune_again(drift, self.delay)
            {
                return (answers, Some(successor));
            }
        }
        (answers, None)
    }

    /// Whether a deserialised one suits the spec.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        let mut inputs = self.linear.iter().map(|it| it.0);
        let outputs = spec.targets.len();
        inputs.all(|input| input < spec.inputs())
            && self.clock.as_ref().is_none_or(|clock| clock.input < spec.inputs())
            && self.forecasters.len() == outputs
            && self.forecasters.iter().all(|it| it.fits(self.linear.len() + 1, spec.lanes().len()))
            && self.delayed.iter().all(|it| it.1.len() == outputs)
            && self.drift.as_ref().is_none_or(|drift| drift.fits(spec))
            && self.learned < 1 << 56
            && self.delay <= MAX_DELAY
    }

    #[inline]
    fn forecast(&self, inputs: &[f64], lanes: &[f64], scratch: &mut Scratch) {
        let Scratch { linear_terms, fading, forecasts } = scratch;
        let standardised = |(input, scaler): &(usize, Scaler)| {
            scaler.apply(inputs[*input]).clamp(-FARTHEST, FARTHEST)
        };
        linear_terms.clear();
        linear_terms.extend(self.linear.iter().map(standardised));
        linear_terms.push(1.0);
        if let Some(clock) = &self.clock {
            let since = clock.time.map_or(f64::INFINITY, |last| (inputs[clock.input] - last).abs());
            *fading = fading_after(since / clock.gap.max(f64::MIN_POSITIVE), self.delay);
        }
        forecasts.resize_with(self.forecasters.len(), Forecast::default);
        for (target, (forecaster, forecast)) in self.forecasters.iter().zip(forecasts).enumerate() {
            let lanes = lanes[target..].iter().step_by(self.forecasters.len()).copied();
            forecaster.forecast(linear_terms, lanes, fading, forecast);
        }
    }

    #[inline]
    fn learn_row(
        &mut self,
        spec: &ModelSpec,
        inputs: &[f64],
        targets: &[f64],
        weight: f64,
        scratch: &Scratch,
    ) {
        let Scratch { linear_terms, fading, forecasts } = scratch;
        let farthest = linear_terms.iter().fold(FAR, |most, term| most.max(term.abs()));
        let weight = weight / spec.weight_unit * (FAR / farthest).powi(4);
        for (target, (forecaster, forecast)) in
            self.forecasters.iter_mut().zip(forecasts).enumerate()
        {
            let target = spec.targets[target].apply(targets[target]);
            forecaster.learn(linear_terms, forecast, fading, target, weight);
        }
        if let Some(clock) = &mut self.clock
            && let Some(last) = clock.time.replace(inputs[clock.input])
        {
            // A pause says little about the pace.
            let longest = if clock.gap > 0.0 { GAP_ROWS as f64 * clock.gap } else { f64::MAX };
            let gap = (inputs[clock.input] - last).abs().min(longest);
            clock.gap += (gap - clock.gap) / self.learned.min(GAP_ROWS) as f64;
        }
    }
}

fn by_row<'a>(
    inputs: &'a [f64],
    width: usize,
    lanes: &'a [f64],
) -> impl Iterator<Item = (&'a [f64], &'a [f64])> {
    inputs.chunks(width).zip(lanes.chunks((lanes.len() * width / inputs.len().max(1)).max(1)))
}
