//! What a stream was given, and what it has seen.

use serde::{Deserialize, Serialize};

use super::metrics::StreamMetrics;
use crate::{
    Result,
    tune::{
        layout::Layout,
        plan::{FitPlan, RowAccess},
        report::Trace,
        settings::Settings,
        validate::PrequentialScorer,
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StreamRecord {
    pub layout: Layout,
    /// `None` where it continues a model.
    pub settings: Option<Settings>,
    pub(super) expected_rows: Option<u64>,
    /// Scores what the stream answered.
    #[serde(rename = "tally")]
    pub scorer: PrequentialScorer,
    /// Of its rows, by which a resumed stream knows them again; `None` if it will never be saved.
    pub(super) fingerprint: Option<u64>,
    /// The fingerprints of the model that it continues, and of those that it was saved as since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) bases: Vec<u64>,
    /// Whether its run went on to learn one more row, which had no line end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    /// Whether its rows are those of a file in a random order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shuffled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_fit: Option<AfterFit>,
    /// Whether it was planned with the caps on work of a fast GPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_fast_gpu: bool,
    #[serde(default)]
    pub delay: usize,
    /// The mean number of rows between an answer and the label that met it by its id.
    #[serde(default)]
    pub(super) lateness: f64,
    /// That of its intervals.
    #[serde(default)]
    pub(super) level: Option<f64>,
    #[serde(default, rename = "ledger")]
    pub metrics: StreamMetrics,
}

/// A stream that is the rest of a large file, whose first rows were fitted in memory. Its rows are in
/// a random order, so its model has no drift to follow.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AfterFit {
    /// What that fit was given, and the further rows that the cap on work allows.
    pub request: Settings,
    pub rows: u64,
}

impl StreamRecord {
    pub(super) fn new(layout: Layout, settings: Option<Settings>) -> Self {
        Self {
            scorer: PrequentialScorer::new(1, layout.targets()),
            layout,
            settings,
            expected_rows: None,
            fingerprint: Some(0),
            bases: Vec::new(),
            is_cut: false,
            is_shuffled: false,
            after_fit: None,
            has_fast_gpu: false,
            delay: 0,
            lateness: 0.0,
            level: None,
            metrics: StreamMetrics::default(),
        }
    }

    pub fn plan(&self) -> Result<Option<FitPlan>> {
        let resolve = |settings| {
            FitPlan::resolve(self.layout.clone(), settings, RowAccess::Streamed(self.expected_rows))
                .map(|plan| plan.with_fast_gpu(self.has_fast_gpu))
        };
        self.settings.as_ref().map(resolve).transpose()
    }

    /// Scores a regressor's answers, and numbers them as its own samples. A fresh stream's are the
    /// regressor's whole history, which that scores itself, so they are only counted.
    pub(super) fn count(&mut self, trace: Trace) -> Trace {
        let first = self.scorer.samples + 1;
        match self.settings {
            Some(_) => self.scorer.samples += (trace.targets.len() / self.layout.targets()) as u64,
            None => drop(self.scorer.record(&trace.targets, &trace.predictions)),
        }
        Trace { first, ..trace }
    }

    /// Enters answers in the metrics.
    pub(super) fn record(
        &mut self,
        trace: &Trace,
        warm_up: usize,
        last_targets: Option<&[Option<f64>]>,
    ) {
        let unscored = if warm_up > 0 { warm_up.saturating_add(self.delay) } else { 0 };
        self.metrics.record(trace, self.layout.targets(), unscored as u64, last_targets);
    }
}
