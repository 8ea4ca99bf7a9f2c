//! Counts and times what an engine does, for benchmarks and tests.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use serde::Serialize;

use super::state::encoding::Encoding;

/// A step of the blocked algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProfiledStep {
    /// The function before the block at a block's samples; for curves also L_K X.
    Evaluate,
    /// A block's own kernel values, and the walk through it.
    Resolve,
    /// Rescaling, appending and compacting; for curves, updating β.
    Update,
}

/// What was asked of a GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    /// Shader dispatches.
    pub dispatches: u64,
    /// Transfers from the device.
    pub readbacks: u64,
    /// Submissions to its queue.
    pub submissions: u64,
    /// Waits for the newest submission, after which a card stands idle.
    pub drains: u64,
    /// Buffers that were made.
    pub buffers: u64,
    /// Bind groups that were made.
    pub bind_groups: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Readings {
    pub counts: Counts,
    /// By [`ProfiledStep`].
    pub seconds: [f64; 3],
    /// The distance formula that was used last.
    pub formula: Option<&'static str>,
}

/// Shared [`Readings`], or by default nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profiler {
    readings: Option<Arc<Mutex<Readings>>>,
    is_timing: bool,
}

impl Profiler {
    /// One that changes nothing in how an engine runs.
    pub fn counting() -> Self {
        Self { readings: Some(Arc::default()), is_timing: false }
    }

    /// One that also times each stage, for which no two may overlap.
    pub fn timing() -> Self {
        Self { is_timing: true, ..Self::counting() }
    }

    pub fn is_timing(&self) -> bool {
        self.is_timing
    }

    pub fn readings(&self) -> Readings {
        let mut copy = Readings::default();
        self.record(|readings| copy = readings.clone());
        copy
    }

    pub fn count(&self, update: impl FnOnce(&mut Counts)) {
        self.record(|readings| update(&mut readings.counts));
    }

    pub(super) fn note_formula(&self, encoding: &Encoding) {
        self.record(|readings| readings.formula = Some(encoding.formula.name()));
    }

    pub fn add_time(&self, stage: ProfiledStep, seconds: f64) {
        self.record(|readings| readings.seconds[stage as usize] += seconds);
    }

    pub fn time<R>(&self, stage: ProfiledStep, work: impl FnOnce() -> R) -> R {
        let start = self.is_timing.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.add_time(stage, start.elapsed().as_secs_f64());
        }
        result
    }

    fn record(&self, update: impl FnOnce(&mut Readings)) {
        if let Some(readings) = &self.readings {
            update(&mut readings.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}
