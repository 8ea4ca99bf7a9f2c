//! Rows of training data: borrowed [`Rows`], and the [`RowBuffer`] that owns copies of some.

use std::ops::Range;

use crate::{Learner, Result, engine::Feed, hash::hash};

/// Borrowed rows in the user's units, as flat row-major arrays.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub(crate) inputs: &'a [f64],
    pub(crate) targets: &'a [f64],
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) groups: Option<&'a [u64]>,
    /// The inputs and the targets in a row; 0 until a layout gives the rows their shape.
    pub(crate) width: usize,
    pub(crate) outputs: usize,
}

impl<'a> Rows<'a> {
    /// Rows of equal weight. Where a row has several targets, NaN stands for one that is missing.
    pub fn new(inputs: &'a [f64], targets: &'a [f64]) -> Self {
        Self { inputs, targets, weights: None, groups: None, width: 0, outputs: 0 }
    }

    /// Gives each row a weight of at least 0, which multiplies its step.
    pub fn with_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Gives each row the number of its group, such as its patient or its sample. A
    /// [`Fit`](crate::tune::Fit) holds a group's rows out together, so that its choices and
    /// intervals suit new groups.
    pub fn with_groups(self, groups: &'a [u64]) -> Self {
        Self { groups: Some(groups), ..self }
    }

    /// Whether a row has NaN for all its targets, as a reader gives an unlabelled row.
    pub(crate) fn is_unlabelled(&self, row: usize) -> bool {
        self.target(row).iter().all(|target| target.is_nan())
    }

    /// Whether one of their values rises, and never falls.
    pub(crate) fn rises_in(&self, column: usize) -> bool {
        let values = self.values(column);
        values.clone().is_sorted() && values.clone().next() < values.last()
    }

    /// Whether one of their values only rises or only falls.
    pub(crate) fn are_sorted_by(&self, column: usize) -> bool {
        self.values(column).is_sorted() || self.values(column).rev().is_sorted()
    }

    /// One of their values, without its gaps.
    pub(crate) fn values(&self, column: usize) -> impl DoubleEndedIterator<Item = f64> + Clone {
        (0..self.len()).map(move |row| self.input(row)[column]).filter(|value| !value.is_nan())
    }

    pub(crate) fn len(&self) -> usize {
        self.targets.len() / self.outputs.max(1)
    }

    pub(crate) fn input(&self, row: usize) -> &'a [f64] {
        &self.inputs[row * self.width..][..self.width]
    }

    pub(crate) fn target(&self, row: usize) -> &'a [f64] {
        &self.targets[row * self.outputs..][..self.outputs]
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        Self {
            inputs: &self.inputs[start * self.width..end * self.width],
            targets: &self.targets[start * self.outputs..end * self.outputs],
            weights: self.weights.map(|weights| &weights[start..end]),
            groups: self.groups.map(|groups| &groups[start..end]),
            ..*self
        }
    }

    /// Copies of these rows, in this order.
    pub(crate) fn gather(&self, rows: &[usize]) -> RowBuffer {
        let mut table = RowBuffer::new(self.width, self.outputs);
        table.inputs.reserve_exact(rows.len() * self.width);
        rows.iter().for_each(|&row| table.extend(self.slice(row..row + 1)));
        table
    }

    pub(crate) fn to_buffer(self) -> RowBuffer {
        let mut table = RowBuffer::new(self.width, self.outputs);
        table.extend(self);
        table
    }

    /// Continues a hash over these rows; the result does not depend on how rows are chunked.
    pub(crate) fn fingerprint(&self, start: u64) -> u64 {
        (0..self.len()).fold(start, |state, row| {
            hash(hash(hash(state, self.input(row)), self.target(row)), &[self.weight(row)])
        })
    }
}

/// Owned rows that can grow, each with its weight.
#[derive(Clone)]
pub(crate) struct RowBuffer {
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    pub width: usize,
    pub outputs: usize,
}

impl RowBuffer {
    pub fn new(width: usize, outputs: usize) -> Self {
        Self { inputs: Vec::new(), targets: Vec::new(), weights: Vec::new(), width, outputs }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn extend(&mut self, rows: Rows<'_>) {
        self.inputs.extend_from_slice(rows.inputs);
        self.targets.extend_from_slice(rows.targets);
        self.weights.extend((0..rows.len()).map(|row| rows.weight(row)));
    }

    /// The same rows, with just these of their targets.
    pub fn with_only_targets(self, kept: &[usize]) -> Self {
        let rows = self.targets.chunks(self.outputs);
        let targets = rows.flat_map(|row| kept.iter().map(|&target| row[target])).collect();
        Self { targets, outputs: kept.len(), ..self }
    }

    pub fn into_feed(self, learner: &Learner) -> Result<Feed<'static>> {
        let Feed { inputs, targets, weights, .. } = self.into_checked_feed(learner);
        learner.check(inputs, targets, Some(weights).filter(|weights| !weights.is_empty()))
    }

    /// The same for rows that are known to be sound. It leaves out weights that are all 1, which an
    /// engine is quicker without.
    pub fn into_checked_feed(mut self, learner: &Learner) -> Feed<'static> {
        self.weigh_gaps_as_nothing();
        if self.weights.iter().fold(true, |all, &weight| all & (weight == 1.0)) {
            self.weights.clear();
        }
        learner.feed(self.inputs.into(), self.targets.into(), self.weights.into())
    }

    /// If any target is missing, gives each value a weight of its own, which is then 0.
    pub fn weigh_gaps_as_nothing(&mut self) {
        if self.outputs == 1 || !self.targets.iter().any(|target| target.is_nan()) {
            return;
        }
        let shared_by = self.targets.len() / self.weights.len().max(1);
        let weight = |index: usize| self.weights.get(index / shared_by).copied().unwrap_or(1.0);
        self.weights = (0..self.targets.len()).map(weight).collect();
        for (target, weight) in self.targets.iter_mut().zip(&mut self.weights) {
            if target.is_nan() {
                *target = 0.0;
                *weight = 0.0;
            }
        }
    }

    pub fn rows(&self) -> Rows<'_> {
        let Self { inputs, targets, weights, width, outputs } = self;
        Rows {
            inputs,
            targets,
            weights: Some(weights),
            groups: None,
            width: *width,
            outputs: *outputs,
        }
    }
}
