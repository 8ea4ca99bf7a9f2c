//! The headline error of a stream's answers, beside that of repeating the last target.

use serde::{Deserialize, Serialize};

use crate::tune::report::{Forecasts, Trace};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StreamMetrics {
    /// The latest known value of each target; empty until the first row.
    #[serde(default)]
    pub last_targets: Vec<Option<f64>>,
    /// The values that were scored, and the squared errors of the answers and of the last targets.
    scored: u64,
    squares: [f64; 2],
}

impl StreamMetrics {
    /// Scores the samples after the first `unscored`. A lone row that was answered earlier comes
    /// with the last targets of that time.
    pub(super) fn record(
        &mut self,
        trace: &Trace,
        outputs: usize,
        unscored: u64,
        earlier: Option<&[Option<f64>]>,
    ) {
        self.last_targets.resize(outputs, None);
        if let (&[Some(last)], None, true) =
            (&self.last_targets[..], earlier, trace.first > unscored)
        {
            return self.record_plainly(trace, last);
        }
        for (index, (&target, answer)) in trace.targets.iter().zip(&trace.predictions).enumerate() {
            if target.is_nan() {
                continue;
            }
            let last = self.last_targets[index % outputs].replace(target);
            let last = earlier.map_or(last, |earlier| earlier.get(index).copied().flatten());
            if let Some(last) = last.filter(|_| trace.first + (index / outputs) as u64 > unscored) {
                self.scored += 1;
                self.squares[0] += (target - answer).powi(2);
                self.squares[1] += (target - last).powi(2);
            }
        }
        self.squares = self.squares.map(|squares| squares.min(f64::MAX));
    }

    /// The usual case with its sums in registers: a GPU leaves the host a few cycles a row.
    fn record_plainly(&mut self, trace: &Trace, mut last: f64) {
        let mut squares = self.squares;
        for (&target, &answer) in trace.targets.iter().zip(&trace.predictions) {
            squares[0] += (target - answer).powi(2);
            squares[1] += (target - last).powi(2);
            last = target;
        }
        self.last_targets[0] = Some(last);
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
