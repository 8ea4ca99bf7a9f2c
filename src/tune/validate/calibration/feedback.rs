//! Adaptive conformal inference (Gibbs and Candès, 2021), for a stream's own answers.

use serde::{Deserialize, Serialize};

use super::{Answer, Calibration, Quantiles};

/// The quantiles are taken again after this many rows, and until then whenever the rows have doubled.
const QUANTILE_ROWS: u64 = 256;
/// A miss widens the intervals and a hit narrows them, so that at the wanted coverage the two cancel.
/// This is the step in the logarithm of the width, and the most in all.
const WIDENING_STEP: f64 = 0.03;
const WIDEST: f64 = 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Feedback {
    pub level: f64,
    /// `None` while there are too few errors for the level.
    quantiles: Option<Quantiles>,
    /// For each target: the logarithm of a further factor on the width.
    widenings: Vec<f64>,
}

impl Feedback {
    pub fn half_width(&self, target: usize, answer: &Answer, variance: f64) -> Option<f64> {
        let half_width = self.quantiles.as_ref()?.half_width(target, answer, variance);
        Some((half_width * libm::exp(self.widenings[target])).min(f64::MAX))
    }

    /// Learns whether an interval held its target, which became known `delay` rows late.
    pub fn learn(&mut self, target: usize, answer: &Answer, truth: f64, delay: usize) {
        let Some(half_width) = answer.half_width.filter(|_| !truth.is_nan()) else { return };
        // News that comes late must be acted on gently, or the width would swing.
        let step = WIDENING_STEP / (1.0 + WIDENING_STEP * delay as f64);
        let is_missed = (truth - answer.prediction).abs() > half_width;
        let widening = self.widenings[target] + step * (f64::from(is_missed) - (1.0 - self.level));
        self.widenings[target] = widening.clamp(-WIDEST, WIDEST);
    }

    /// Whether a deserialised one suits this many targets.
    pub fn fits(&self, outputs: usize) -> bool {
        let is_whole = |it: &Quantiles| {
            it.scores.len() == outputs && it.scores.iter().all(|it| !it.is_empty())
        };
        self.widenings.len() == outputs && self.quantiles.as_ref().is_none_or(is_whole)
    }
}

impl Calibration {
    /// Gives the answers from now on intervals at this level.
    pub fn give_intervals(&mut self, level: f64, outputs: usize) {
        if self.feedback.as_ref().is_none_or(|it| it.level != level) {
            self.adapt(outputs);
            let quantiles = self.quantiles(level, outputs).ok();
            self.feedback = Some(Feedback { level, quantiles, widenings: vec![0.0; outputs] });
        }
    }

    /// Carries on the intervals of a model that this one replaces.
    pub fn take_feedback_of(&mut self, other: &mut Self, outputs: usize) {
        if let Some(feedback) = other.feedback.take() {
            self.adapt(outputs);
            let quantiles = self.quantiles(feedback.level, outputs).ok();
            self.feedback = Some(Feedback { quantiles, ..feedback });
        }
    }

    /// Takes the quantiles again, if that is due after this many samples.
    pub fn refresh(&mut self, samples: u64, outputs: usize) {
        let is_due = samples.is_power_of_two() || samples.is_multiple_of(QUANTILE_ROWS);
        if let Some(feedback) = self.feedback.take_if(|it| is_due || it.quantiles.is_none()) {
            let quantiles = self.quantiles(feedback.level, outputs).ok();
            self.feedback = Some(Feedback { quantiles, ..feedback });
        }
    }
}
