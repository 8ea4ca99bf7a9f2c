//! One target's answer, from the lanes, a linear part and levels that fade with time.

use serde::{Deserialize, Serialize};

use super::mixer::Mixer;
use crate::space::dot;

/// What each level follows the target's distance from, its step towards a new value, and the typical
/// gaps between rows that it fades over. Two of one kind also give the trend of the latest rows.
const LEVELS: [(LevelBaseline, f64, f64); 10] = [
    (LevelBaseline::Timeless, 1.0, 8.0),
    (LevelBaseline::Timeless, 0.4, 16.0),
    (LevelBaseline::Timeless, 0.1, 64.0),
    (LevelBaseline::Timeless, 0.02, 512.0),
    (LevelBaseline::LongMean, 1.0, 16.0),
    (LevelBaseline::LongMean, 0.5, 16.0),
    (LevelBaseline::ShortMean, 1.0, 16.0),
    (LevelBaseline::ShortMean, 0.5, 16.0),
    (LevelBaseline::Zero, 1.0, 16.0),
    (LevelBaseline::Zero, 0.5, 16.0),
];
/// Beside the other lanes, the terms are 1, the last lane, the linear part and the tilt.
const FURTHER_TERMS: usize = 3;
/// The share of a row's residual that the tilt takes up.
const TILT_STEP: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
enum LevelBaseline {
    Timeless,
    LongMean,
    ShortMean,
    Zero,
}

/// How much of each level is left after some time.
pub(crate) type Fading = [f64; LEVELS.len()];

/// After this many typical gaps, where a row is always `delay` rows ahead of those that are known.
pub(crate) fn fading_after(gaps: f64, delay: usize) -> Fading {
    LEVELS.map(|(_, _, span)| libm::exp(-gaps / (span + delay as f64)))
}

/// All of it is in standardised units.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Forecaster {
    linear: Mixer,
    /// A linear correction to the last lane, which moves with every row, where `linear` takes hundreds.
    tilt: Vec<f64>,
    /// Each of these predicts what the last lane misses. The second also has the levels as terms.
    timeless: Mixer,
    timely: Option<Mixer>,
    levels: [f64; LEVELS.len()],
    /// The mean squared errors of its answers, of those without the levels, and of the last lane
    /// alone. `None` without a time, and in a file that did not record them.
    #[serde(default)]
    squares: Option<[f64; 3]>,
}

/// An answer, and what learning from its target needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Forecast {
    pub value: f64,
    timeless: f64,
    anchor: f64,
    terms: Vec<f64>,
}

impl Forecaster {
    /// It starts out as the last lane, which `age` rows have borne out.
    pub fn new(linear_terms: usize, lanes: usize, has_clock: bool, age: u64) -> Self {
        let mixer = |levels| Mixer::new(lanes + FURTHER_TERMS + levels, age as f64);
        let linear = Mixer::new(linear_terms, 0.0);
        let timely = has_clock.then(|| mixer(LEVELS.len()));
        Self {
            linear,
            tilt: vec![0.0; linear_terms],
            timeless: mixer(0),
            timely,
            levels: Default::default(),
            squares: has_clock.then_some([0.0; 3]),
        }
    }

    #[inline]
    pub fn forecast(
        &self,
        linear_terms: &[f64],
        mut lanes: impl DoubleEndedIterator<Item = f64>,
        fading: &Fading,
        into: &mut Forecast,
    ) {
        let anchor = lanes.next_back().unwrap_or(0.0);
        let terms = &mut into.terms;
        terms.clear();
        terms.extend([
            1.0,
            anchor,
            self.linear.predict(linear_terms) - anchor,
            dot(&self.tilt, linear_terms),
        ]);
        terms.extend(lanes.map(|lane| lane - anchor));
        let timeless = anchor + self.timeless.predict(terms);
        into.anchor = anchor;
        into.timeless = timeless;
        into.value = timeless;
        if let Some(timely) = &self.timely {
            // A level of the target itself draws the answer towards it.
            let term = |((origin, ..), level): ((LevelBaseline, f64, f64), f64)| {
                level - if origin == LevelBaseline::Zero { timeless } else { 0.0 }
            };
            terms.extend(
                LEVELS
                    .into_iter()
                    .zip(self.levels)
                    .map(term)
                    .zip(fading)
                    .map(|(term, left)| left * term),
            );
            into.value = anchor + timely.predict(terms);
        }
    }

    /// `fading` is that since the row before.
    #[inline]
    pub fn learn(
        &mut self,
        linear_terms: &[f64],
        forecast: &Forecast,
        fading: &Fading,
        target: f64,
        weight: f64,
    ) {
        self.linear.learn(linear_terms, target, weight);
        let residual = target - forecast.anchor - dot(&self.tilt, linear_terms);
        let change = TILT_STEP * weight.min(1.0) * residual
            / dot(linear_terms, linear_terms).max(linear_terms.len() as f64);
        self.tilt.iter_mut().zip(linear_terms).for_each(|(tilt, term)| *tilt += change * term);
        self.timeless.learn(&forecast.terms, target - forecast.anchor, weight);
        let Some(timely) = &mut self.timely else { return };
        timely.learn(&forecast.terms, target - forecast.anchor, weight);
        let short_mean =
            forecast.anchor + forecast.terms.iter().rev().nth(LEVELS.len()).unwrap_or(&0.0);
        for ((level, (origin, step, _)), left) in self.levels.iter_mut().zip(LEVELS).zip(fading) {
            let (old, new) = match origin {
                LevelBaseline::Timeless => (left * *level, target - forecast.timeless),
                LevelBaseline::LongMean => (left * *level, target - forecast.anchor),
                LevelBaseline::ShortMean => (left * *level, target - short_mean),
                LevelBaseline::Zero => (*level, target),
            };
            *level = old + step * weight.min(1.0) * (new - old);
        }
    }

    /// Counts a forecast's errors for this share of their means.
    #[inline]
    pub fn score(&mut self, forecast: &Forecast, target: f64, share: f64) {
        let predictions = [forecast.value, forecast.timeless, forecast.anchor];
        for (square, prediction) in self.squares.iter_mut().flatten().zip(predictions) {
            *square += share * ((target - prediction).powi(2) - *square);
        }
    }

    /// What it adds to the squared error once its levels have faded, and its lanes are this many
    /// times as far behind as the last one always is.
    pub fn variance_ahead(&self, ages: f64) -> f64 {
        let [usual, timeless, anchor] = self.squares.unwrap_or_default();
        (timeless - usual).max(0.0) + ages * (anchor - timeless).max(0.0)
    }

    /// Whether a deserialised one has this shape.
    pub fn fits(&self, linear_terms: usize, lanes: usize) -> bool {
        self.linear.fits(linear_terms)
            && self.tilt.len() == linear_terms
            && self.timeless.fits(lanes + FURTHER_TERMS)
            && self.timely.as_ref().is_none_or(|it| it.fits(lanes + FURTHER_TERMS + LEVELS.len()))
    }
}
