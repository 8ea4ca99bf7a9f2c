//! The part of a model that follows drift.
//!
//! Its learner runs several steps and means as lanes, and its landmarks follow the data. The host
//! weighs those lanes, a linear part and fading levels by their recent errors. Answers, predictions
//! and saved models all come from here.

mod forecaster;
mod mixer;

use serde::{Deserialize, Serialize};

pub(crate) use self::forecaster::Forecast;
use self::forecaster::{Fading, Forecaster, fading_after};
use super::{
    adaptation::{Adaptation, Retention},
    spec::ModelSpec,
};
use crate::tune::{rows::Rows, stats::Scaler};

/// An input of the linear part is held within this many standard deviations. Beyond the second
/// number, its row counts for less, so that no one row sets a weight.
const FARTHEST: f64 = 100.0;
const FAR: f64 = 30.0;
/// No row counts for more than this many ordinary ones.
const HEAVIEST: f64 = 32.0;
/// Its levels reach up to this many typical gaps ahead, and one gap further for so many rows learned.
const REACH: f64 = 64.0;
const ROWS_PER_GAP: f64 = 16.0;
/// The last lane is a mean of iterates, whose mean age is about this share of the rows.
const AGE: f64 = 0.25;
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
}

/// The input that tells the time.
#[derive(Clone, Serialize, Deserialize)]
struct TimeInput {
    input: usize,
    /// That of the last row that was learned, and the mean size of the gaps before it.
    time: Option<f64>,
    gap: f64,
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

    /// The same, with what learning from their targets needs.
    pub fn forecasts(&self, inputs: &[f64], width: usize, lanes: &[f64]) -> Vec<Forecast> {
        let mut scratch = Scratch::default();
        let mut forecasts = Vec::new();
        for (inputs, lanes) in by_row(inputs, width, lanes) {
            self.forecast(inputs, lanes, &mut scratch);
            forecasts.append(&mut scratch.forecasts);
        }
        forecasts
    }

    /// Learns encoded rows, and returns their standardised answers. A lone row may have been given
    /// `earlier` forecasts, by which it is then judged.
    pub fn learn(
        &mut self,
        spec: &ModelSpec,
        rows: Rows<'_>,
        lanes: &[f64],
        earlier: Option<&[Forecast]>,
    ) -> Vec<f64> {
        let mut scratch = Scratch::default();
        let mut answers = Vec::with_capacity(rows.targets.len());
        for (row, (inputs, lanes)) in by_row(rows.inputs, rows.width, lanes).enumerate() {
            self.forecast(inputs, lanes, &mut scratch);
            if let Some(earlier) = earlier {
                scratch.forecasts = earlier.to_vec();
            }
            answers.extend(scratch.forecasts.iter().map(|forecast| forecast.value));
            self.learned += 1;
            if rows.weight(row) > 0.0 {
                self.learn_row(spec, inputs, rows.target(row), rows.weight(row), &scratch);
            }
        }
        answers
    }

    /// How far past its last row its levels have a say, in the unit of its time.
    pub fn reach(&self) -> f64 {
        let gaps = 2.0 + self.delay as f64 + self.learned as f64 / ROWS_PER_GAP;
        self.clock.as_ref().map_or(0.0, |clock| gaps.min(REACH) * clock.gap)
    }

    /// Adds to each target's variance what it costs that an encoded row lies beyond its reach.
    pub fn look_ahead(&self, spec: &ModelSpec, inputs: &[f64], variances: &mut [f64]) {
        let Some(TimeInput { input, time: Some(last), gap }) = self.clock else { return };
        let lead = inputs[input] - last;
        if gap <= 0.0 || lead <= self.reach() {
            return;
        }
        let ages = lead / gap / (AGE * self.learned as f64);
        for ((sum, forecaster), scaler) in
            variances.iter_mut().zip(&self.forecasters).zip(&spec.targets)
        {
            *sum += forecaster.variance_ahead(ages) * scaler.spread.powi(2);
        }
    }

    /// Whether a deserialised one suits the spec.
    pub fn fits(&self, spec: &ModelSpec) -> bool {
        let mut inputs = self.linear.iter().map(|it| it.0);
        let outputs = spec.targets.len();
        inputs.all(|input| input < spec.inputs())
            && self.clock.as_ref().is_none_or(|clock| clock.input < spec.inputs())
            && self.forecasters.len() == outputs
            && self.forecasters.iter().all(|it| it.fits(self.linear.len() + 1, spec.lanes().len()))
            && self.learned < 1 << 56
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
        let weight = (weight / spec.weight_unit).min(HEAVIEST) * (FAR / farthest).powi(4);
        let share = weight.min(1.0) / (AGE * self.learned as f64).max(1.0);
        for (target, (forecaster, forecast)) in
            self.forecasters.iter_mut().zip(forecasts).enumerate()
        {
            let target = spec.targets[target].apply(targets[target]);
            if !target.is_nan() {
                forecaster.learn(linear_terms, forecast, fading, target, weight);
                forecaster.score(forecast, target, share);
            }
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
