//! Counts and times what an engine does, for benchmarks.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

/// A step of the blocked algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The committed function at a block's samples; for curves also L_K X.
    Evaluate,
    /// A block's own kernel values, and the walk through it.
    Resolve,
    /// Rescaling and appending; for curves, updating β.
    Update,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub dispatches: u64,
    pub readbacks: u64,
    /// By [`Stage`].
    pub seconds: [f64; 3],
    /// The distance formula of the last engine that was started.
    pub formula: Option<&'static str>,
}

/// A shared [`Tally`], or by default nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Probe(Option<Arc<Mutex<Tally>>>);

impl Probe {
    pub fn on() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn tally(&self) -> Tally {
        let mut copy = Tally::default();
        self.record(|tally| copy = tally.clone());
        copy
    }

    pub fn record(&self, update: impl FnOnce(&mut Tally)) {
        if let Some(tally) = &self.0 {
            update(&mut tally.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub fn time<R>(&self, stage: Stage, work: impl FnOnce() -> R) -> R {
        let start = self.is_on().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.record(|tally| tally.seconds[stage as usize] += start.elapsed().as_secs_f64());
        }
        result
    }
}
