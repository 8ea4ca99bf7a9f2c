//! Conformal intervals, from errors on rows that the model had not learned.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Error, Model, Result};

/// The most rows whose errors are kept.
const CAPACITY: usize = 3000;
/// The most rows in an audit, and between the starts of two.
const LONGEST_AUDIT: u64 = 256;
const LONGEST_PERIOD: u64 = 1 << 16;

/// The absolute errors of recent rows in the user's units, by row, then target.
#[derive(Clone, Default)]
pub(super) struct Errors(pub VecDeque<f64>);

impl Errors {
    pub fn of(residuals: impl Iterator<Item = f64>) -> Self {
        Self(residuals.map(f64::abs).collect())
    }

    /// Adds the errors of rows that end at sample `last`. Those from the first half of the run are
    /// forgotten, since the model has improved.
    pub fn extend(&mut self, targets: &[f64], predictions: &[f64], outputs: usize, last: u64) {
        self.0.extend(
            targets.iter().zip(predictions).map(|(target, prediction)| (target - prediction).abs()),
        );
        let kept = ((last / 2).clamp(20, CAPACITY as u64)) as usize * outputs;
        self.0.drain(..self.0.len().saturating_sub(kept));
    }

    /// For each target, the half-width that a new row's error stays within at this level.
    pub fn half_widths(&self, level: f64, outputs: usize) -> Result<Vec<f64>> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::setting(
                "interval",
                format!("must be between 0 and 1, not {level}"),
            ));
        }
        // The slack keeps 0.9 × 10 from rounding up past 9.
        let (rows, slack) = (self.0.len() / outputs, 1e-9);
        let rank = ((rows + 1) as f64 * level - slack).ceil().max(1.0) as usize;
        if rank > rows {
            let needed = (level / (1.0 - level) - slack).ceil();
            let problem = format!(
                "{level} needs the errors of {needed} unseen rows, and the model has {rows}: lower it, or learn more rows"
            );
            return Err(Error::setting("interval", problem));
        }
        let half_width = |target: usize| {
            let mut errors: Vec<f64> =
                self.0.iter().skip(target).step_by(outputs).copied().collect();
            *errors.select_nth_unstable_by(rank - 1, f64::total_cmp).1
        };
        Ok((0..outputs).map(half_width).collect())
    }
}

/// Progressive predictions come from the latest iterate, whose errors overstate those of the
/// average. So now and then the average is frozen, and predicts the next few rows too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Audit {
    /// The samples learned when this audit ends, and when the next begins.
    pub end: u64,
    pub next: u64,
    #[serde(skip)]
    pub model: Option<Model>,
}

impl Audit {
    /// When an audit that begins after this many samples ends, and the next begins.
    pub fn times(samples: u64) -> Self {
        let len = (samples / 8).clamp(1, LONGEST_AUDIT);
        Self {
            end: samples + len,
            next: samples + (samples / 16).clamp(len, LONGEST_PERIOD),
            model: None,
        }
    }

    /// The rows after this many samples until it ends or the next begins, which is now if 0.
    pub fn rows_until_change(&self, samples: u64) -> usize {
        (if samples < self.end { self.end } else { self.next }).saturating_sub(samples) as usize
    }
}
