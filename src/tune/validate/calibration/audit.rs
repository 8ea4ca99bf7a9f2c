//! When a stream's average is held against rows that it has not learned.

use serde::{Deserialize, Serialize};

use crate::Model;

/// The most rows in an audit, and between the starts of two.
const LONGEST_AUDIT: u64 = 256;
const LONGEST_PERIOD: u64 = 1 << 16;
/// The audited values that the two errors are compared on.
const COMPARED: f64 = 1024.0;

/// Progressive predictions come from the latest iterate, whose errors overstate those of the
/// average. So now and then the average is frozen, and predicts the next few rows too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Audit {
    /// The samples learned when this audit ends, and when the next begins.
    pub end: u64,
    pub next: u64,
    #[serde(skip)]
    pub model: Option<Model>,
    /// The fading sums of the sizes of the iterate's errors, and of the average's.
    #[serde(default)]
    sizes: [f64; 2],
}

impl Audit {
    /// Begins one after this many samples.
    pub fn begin(&mut self, samples: u64, model: Option<Model>) {
        let len = (samples / 8).clamp(1, LONGEST_AUDIT);
        self.end = samples + len;
        self.next = samples + (samples / 16).clamp(len, LONGEST_PERIOD);
        self.model = model;
    }

    /// Its times alone.
    pub fn times(&self) -> Self {
        Self { model: None, ..*self }
    }

    /// Takes the errors of the iterate and of the average on one value.
    pub fn compare(&mut self, errors: [f64; 2]) {
        for (size, error) in self.sizes.iter_mut().zip(errors).filter(|it| !it.1.is_nan()) {
            *size += error.abs() - *size / COMPARED;
        }
    }

    /// How many times as far off as the average the iterate is.
    pub fn excess(&self) -> f64 {
        Some(self.sizes[0] / self.sizes[1]).filter(|it| it.is_normal()).unwrap_or(1.0)
    }

    /// The rows after this many samples until it ends or the next begins, which is now if 0.
    pub fn rows_until_change(&self, samples: u64) -> usize {
        (if samples < self.end { self.end } else { self.next }).saturating_sub(samples) as usize
    }
}
