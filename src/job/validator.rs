//! Finds the rows that read well and still cannot be learned.

use super::Start;
use crate::{
    Error, Result, Space,
    data::{BadRows, Batch, Notice, Options},
    tune::Layout,
};

/// A raw fit takes its targets as they are, but one this many times larger than all before it leaves
/// none of their digits in `f32`.
const OUTLIER_FACTOR: f64 = 1e8;
/// A fresh fit has seen the size of its targets after this many rows.
const ENOUGH_ROWS: u64 = 100;

/// Its verdict on a row depends on the rows before it, and never on how they were batched.
#[derive(Clone)]
pub(super) struct RowValidator {
    width: usize,
    targets: usize,
    /// The space of a kernel that does not take every input.
    domain: Option<Space>,
    skips: bool,
    is_raw: bool,
    /// Whether an outlying target would ruin a finished model. Otherwise it is only pointed out.
    guards_a_model: bool,
    /// The largest size of a target so far, and the rows so far.
    reach: f64,
    rows: u64,
    skipped: Option<(u64, String)>,
    /// The first outlying target that was let through, until it has been reported.
    outlier: Option<Option<Notice>>,
}

impl RowValidator {
    pub fn new(layout: &Layout, start: &Start, options: &Options) -> Result<Self> {
        let reach = if let Start::From(model) = start { model.raw_reach() } else { 0.0 };
        Ok(Self {
            width: layout.width(),
            targets: layout.targets(),
            domain: start.settings().domain(layout)?,
            skips: options.bad_rows == BadRows::Skip,
            is_raw: start.settings().raw,
            guards_a_model: reach > 0.0,
            reach,
            rows: 0,
            skipped: None,
            outlier: None,
        })
    }

    /// Takes the bad rows out of a batch or, unless they are to be skipped, ends it at the first.
    pub fn validate(&mut self, batch: &mut Batch) -> Result<()> {
        let largest = batch.targets.iter().fold(self.reach, |most, it| most.max(it.abs()));
        if self.domain.is_none() && (!self.is_raw || largest <= OUTLIER_FACTOR * self.reach) {
            self.reach = largest;
            self.rows += batch.rows as u64;
            return Ok(());
        }
        let mut kept = 0;
        let mut verdict = Ok(());
        let widths = [self.width, self.targets, batch.weights.len().min(1)];
        for row in 0..batch.rows {
            let input = &batch.inputs[row * self.width..][..self.width];
            match self.judge(input, &batch.targets[row * self.targets..][..self.targets]) {
                Ok(()) if kept == row => kept += 1,
                Ok(()) => {
                    for (values, width) in lists(batch).into_iter().zip(widths) {
                        values.copy_within(row * width..(row + 1) * width, kept * width);
                    }
                    if let Some(&group) = batch.groups.get(row) {
                        batch.groups[kept] = group;
                    }
                    if row < batch.ids.len() {
                        batch.ids.swap(kept, row);
                    }
                    kept += 1;
                }
                Err(cause) if self.skips => {
                    self.skipped.get_or_insert_with(|| (0, cause.to_string())).0 += 1
                }
                Err(cause) => {
                    verdict = Err(cause);
                    break;
                }
            }
        }
        lists(batch)
            .into_iter()
            .zip(widths)
            .for_each(|(values, width)| values.truncate(kept * width));
        batch.groups.truncate(kept);
        batch.ids.truncate(kept);
        batch.rows = kept;
        verdict
    }

    /// What there is to say since the last call; of skipped rows only if it is time for a count.
    pub fn take_notices(&mut self, counts_skipped: bool) -> Vec<Notice> {
        let skipped = self
            .skipped
            .take_if(|_| counts_skipped)
            .map(|(count, first)| Notice::BadRows { count, first });
        let outlier = self.outlier.as_mut().and_then(Option::take);
        outlier.into_iter().chain(skipped).collect()
    }

    #[inline]
    fn judge(&mut self, input: &[f64], targets: &[f64]) -> Result<()> {
        self.rows += 1;
        if let Some(domain) = &self.domain {
            domain.count_rows(input, 1).map_err(|error| error.after_rows(self.rows - 1))?;
        }
        let Some(index) = targets.iter().position(|target| target.abs() > self.reach) else {
            return Ok(());
        };
        let is_judged =
            self.is_raw && self.reach > 0.0 && (self.guards_a_model || self.rows > ENOUGH_ROWS);
        let outlier = (index..targets.len())
            .find(|&it| is_judged && targets[it].abs() > OUTLIER_FACTOR * self.reach);
        if let Some(index) = outlier {
            let problem = format!(
                "the target {:e} is over {OUTLIER_FACTOR:e} times any before it, and swamps the model",
                targets[index]
            );
            let error =
                Error::Value { row: self.rows as usize, column: self.width + index + 1, problem };
            if self.guards_a_model {
                return Err(error);
            }
            self.outlier
                .get_or_insert_with(|| Some(Notice::HugeTarget { problem: error.to_string() }));
        }
        self.reach = targets.iter().fold(self.reach, |reach, target| reach.max(target.abs()));
        Ok(())
    }
}

fn lists(batch: &mut Batch) -> [&mut Vec<f64>; 3] {
    [&mut batch.inputs, &mut batch.targets, &mut batch.weights]
}
