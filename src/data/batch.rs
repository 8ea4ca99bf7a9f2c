//! Samples, and what makes them from records.

use super::{
    Notice,
    format::{Place, Record},
    verbatim::Verbatim,
};
use crate::{Result, Schema};

/// Samples as flat rows of numbers, which are finite but for the gaps in [coded](Schema) columns.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// The number of samples.
    pub rows: usize,
    /// [`Schema::width`] values for each sample.
    pub inputs: Vec<f64>,
    /// A value for each sample and target; empty if only inputs are read.
    pub targets: Vec<f64>,
    /// A value for each sample; empty without a column of weights.
    pub weights: Vec<f64>,
    /// The text of the column [`id`](super::Options::id) for each sample; empty without one.
    pub ids: Vec<String>,
    /// A number that stands for each sample's [`group`](super::Options::group); empty without one.
    pub groups: Vec<u64>,
}

impl Batch {
    /// Adds the samples of `other` at the end.
    pub fn append(&mut self, other: Self) {
        self.rows += other.rows;
        self.inputs.extend(other.inputs);
        self.targets.extend(other.targets);
        self.weights.extend(other.weights);
        self.ids.extend(other.ids);
        self.groups.extend(other.groups);
    }
}

/// Turns a table's records into samples.
pub(super) trait Encoder: Send {
    fn schema(&self) -> &Schema;

    /// Adds to `batch` the sample that `record` completes, if any. A bad record adds nothing.
    fn push(&mut self, record: &Record, batch: &mut Batch) -> Result<()>;

    /// Forgets what the bad record at `place` showed of how numbers are written.
    fn retract(&mut self, place: Place);

    /// The columns to copy, if rows of ordinary numbers now become samples as they stand.
    fn verbatim(&self) -> Option<&Verbatim> {
        None
    }

    /// After the last record, adds one sample that was still open, and says whether there was one.
    fn flush(&mut self, _batch: &mut Batch) -> Result<bool> {
        Ok(false)
    }

    fn take_notices(&mut self) -> Vec<Notice>;
}
