//! When a stream's average is held against rows that it has not learned.

use serde::{Deserialize, Serialize};

use crate::Model;

/// The most rows in an audit, and between the starts of two.
const LONGEST_AUDIT: u64 = 256;
const LONGEST_PERIOD: u64 = 1 << 16;

/// Progressive predictions come from the latest iterate, whose errors overstate those of the
/// average. So now and then the average is frozen, and predicts the next few rows too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Audit {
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
