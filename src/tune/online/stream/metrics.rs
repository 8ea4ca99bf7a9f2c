//! Follows a stream's answers as their targets become known: for its headline error, and its intervals.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::tune::{
    report::{Forecasts, Trace},
    validate::{Calibration, Quantiles, ScoredRows},
};

/// The quantiles are taken again after this many rows, and until then whenever the rows have doubled.
const QUANTILE_ROWS: u64 = 256;
/// A miss widens the intervals and a hit narrows them, so that at the wanted coverage the two cancel
/// (Gibbs and Candès, 2021). This is the step in the logarithm of the width, and the most in all.
const WIDENING_STEP: f64 = 0.03;
const WIDEST: f64 = 2.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StreamMetrics {
    /// Each target and its answer, for the rows from the last that is known.
    latest: VecDeque<(f64, f64)>,
    /// The values that were scored, and the squared errors of the answers and of the last targets.
    scored: u64,
    squares: [f64; 2],
    #[serde(rename = "gauge")]
    pub interval: Option<AdaptiveInterval>,
}

/// What gives answers their intervals.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AdaptiveInterval {
    pub level: f64,
    /// They are saved apart.
    #[serde(skip)]
    pub errors: Calibration,
    rows: u64,
    /// For each target; none while there are too few errors for the level.
    quantiles: Vec<Quantiles>,
    /// For each target: the logarithm of a further factor on the width.
    widenings: Vec<f64>,
    /// The half-widths of the answers whose targets it has yet to learn.
    given: VecDeque<Option<f64>>,
}

impl StreamMetrics {
    /// Scores the samples after the first `unscored`, and gives all of them any intervals.
    pub(super) fn record(
        &mut self,
        trace: &mut Trace,
        outputs: usize,
        delay: usize,
        unscored: u64,
    ) {
        if self.interval.is_none()
            && (outputs, delay, self.latest.len()) == (1, 0, 1)
            && trace.first > unscored
        {
            return self.record_plainly(trace);
        }
        let rows = trace.targets.chunks(outputs).zip(trace.predictions.chunks(outputs));
        for (sample, (targets, answers)) in (trace.first..).zip(rows) {
            let has_last = self.latest.len() >= (delay + 1) * outputs;
            if let Some(interval) = &mut self.interval {
                let half_widths = interval.half_widths(answers, outputs);
                interval.given.extend(half_widths.iter().map(|&it| it.is_finite().then_some(it)));
                trace.half_widths.extend(half_widths);
            }
            for (&target, &answer) in targets.iter().zip(answers) {
                if let Some(Some((last, _))) = has_last.then(|| self.latest.pop_front())
                    && sample > unscored
                {
                    self.scored += 1;
                    self.squares[0] += (target - answer).powi(2);
                    self.squares[1] += (target - last).powi(2);
                }
                self.latest.push_back((target, answer));
            }
            if let Some(interval) = &mut self.interval
                && self.latest.len() >= (delay + 1) * outputs
            {
                let had_interval = interval.given.len() >= self.latest.len();
                interval.learn(
                    self.latest.iter().take(outputs).copied().unzip(),
                    had_interval,
                    delay,
                );
            }
        }
        self.squares = self.squares.map(|squares| squares.min(f64::MAX));
    }

    /// The usual case with its sums in registers: a GPU leaves the host a few cycles a row.
    fn record_plainly(&mut self, trace: &Trace) {
        let mut latest = self.latest[0];
        let mut squares = self.squares;
        for (&target, &answer) in trace.targets.iter().zip(&trace.predictions) {
            squares[0] += (target - answer).powi(2);
            squares[1] += (target - latest.0).powi(2);
            latest = (target, answer);
        }
        self.latest[0] = latest;
        self.squares = squares.map(|squares| squares.min(f64::MAX));
        self.scored += trace.targets.len() as u64;
    }

    pub(super) fn forecasts(&self, outputs: usize) -> Option<Forecasts> {
        let [rmse, last_target_rmse] = self.squares.map(|it| (it / self.scored as f64).sqrt());
        (self.scored > 0).then(|| Forecasts {
            samples: self.scored / outputs as u64,
            rmse,
            last_target_rmse,
        })
    }
}

impl AdaptiveInterval {
    /// It starts from the errors of a model that the stream continues.
    pub(super) fn new(
        level: f64,
        earlier: Option<&Calibration>,
        outputs: usize,
        delay: usize,
    ) -> Self {
        let mut errors = Calibration::pooled(earlier.into_iter());
        errors.adapt(outputs, delay);
        let rows = 2 * (errors.residuals.len() / outputs) as u64;
        let quantiles = errors.quantiles(level, outputs);
        let quantiles = quantiles.unwrap_or_default();
        let widenings = vec![0.0; outputs];
        Self { level, errors, rows, quantiles, widenings, given: VecDeque::new() }
    }

    /// NaN while there are too few errors.
    pub(super) fn half_widths(&self, answers: &[f64], outputs: usize) -> Vec<f64> {
        if self.quantiles.len() != outputs {
            return vec![f64::NAN; answers.len()];
        }
        let half_widths = self.errors.half_widths(&self.quantiles, answers, &[]).into_iter();
        half_widths
            .zip(self.widenings.iter().cycle())
            .map(|(half, &log)| half * libm::exp(log))
            .collect()
    }

    fn learn(
        &mut self,
        (targets, predictions): (Vec<f64>, Vec<f64>),
        had_interval: bool,
        delay: usize,
    ) {
        // News that comes late must be acted on gently, or the width would swing.
        let step = WIDENING_STEP / (1.0 + WIDENING_STEP * delay as f64);
        let errors = targets.iter().zip(&predictions).filter(|_| had_interval);
        for (widening, (target, prediction)) in self.widenings.iter_mut().zip(errors) {
            if let Some(half_width) = self.given.pop_front().flatten() {
                let is_missed = (target - prediction).abs() > half_width;
                *widening = (*widening + step * (f64::from(is_missed) - (1.0 - self.level)))
                    .clamp(-WIDEST, WIDEST);
            }
        }
        self.rows = self.rows.saturating_add(1);
        let answers = ScoredRows {
            targets: &targets,
            predictions: &predictions,
            weights: &[],
            by_inputs: &[],
        };
        self.errors.extend(answers, targets.len(), self.rows);
        if self.quantiles.is_empty()
            || self.rows.is_power_of_two()
            || self.rows.is_multiple_of(QUANTILE_ROWS)
        {
            self.quantiles = self.errors.quantiles(self.level, targets.len()).unwrap_or_default();
        }
    }
}
