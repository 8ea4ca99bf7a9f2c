//! Turns rows of plain numbers into samples a block at a time, where none needs any attention.

use std::ops::Range;

use super::{Batch, field::Field, format::NumericBlock};

/// The columns of samples that are their row's numbers as they stand.
pub struct Verbatim {
    inputs: Vec<Range<usize>>,
    targets: Vec<Range<usize>>,
    weight: Vec<Range<usize>>,
    missing: Vec<f64>,
}

impl Verbatim {
    pub fn new(inputs: &[Field], targets: &[Field], weight: &[Field]) -> Self {
        let missing = inputs.first().map_or(&[][..], |field| field.spelling.missing_numbers());
        let [inputs, targets, weight] = [inputs, targets, weight].map(runs);
        Self { inputs, targets, weight, missing: missing.to_vec() }
    }

    /// Whether no row of `block` would be imputed, skipped or refused.
    pub fn admits(&self, block: NumericBlock<'_>) -> bool {
        let mut weights = Vec::new();
        block.gather(&self.weight, &mut weights);
        block.is_ordinary(&self.missing) && weights.iter().all(|&weight| weight >= 0.0)
    }

    pub fn append(&self, block: NumericBlock<'_>, batch: &mut Batch) {
        block.gather(&self.inputs, &mut batch.inputs);
        block.gather(&self.targets, &mut batch.targets);
        block.gather(&self.weight, &mut batch.weights);
        batch.rows += block.rows;
    }
}

/// The fields' columns, with neighbours joined.
fn runs(fields: &[Field]) -> Vec<Range<usize>> {
    let runs = fields.chunk_by(|left, right| left.index + 1 == right.index);
    runs.map(|run| run[0].index..run[0].index + run.len()).collect()
}
