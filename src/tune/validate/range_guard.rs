//! Clips the outliers of rows that are learned as they come, where nothing can be taken back.

use serde::{Deserialize, Serialize};

use crate::{
    Notice,
    schema::ColumnKind,
    tune::{
        layout::Layout,
        rows::{RowBuffer, Rows},
    },
};

/// A value is an outlier if it lies this many times its column's range beyond that range.
const FAR_INPUT: f64 = 1000.0;
const FAR_TARGET: f64 = 10.0;
/// So many outliers among about so many are no accident: the data have moved.
const PERSISTENT: f64 = 8.0;
const AMONG: f64 = 128.0;
/// The rows whose middle values are the first ranges.
const FIRST_ROWS: usize = 512;

/// Its verdict on a row depends on the rows before it, and never on how they were batched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RangeGuard {
    /// For each value of a row, and then each target; `None` where any value will do.
    pub ranges: Vec<Option<ValueRange>>,
    /// The rows that were clipped, and the latest one's sample and value.
    count: u64,
    latest: (u64, f64),
    /// Their number, with each fading as further rows come.
    strikes: f64,
}

/// The least and the greatest value so far.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ValueRange(f64, f64);

impl ValueRange {
    /// That of the middle of the distinct values, so that a rare indicator has both of its own.
    fn of_middle(mut values: Vec<f64>) -> Option<Self> {
        values.retain(|value| !value.is_nan());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let trimmed = (values.len() + 7) / 10;
        Some(Self(*values.get(trimmed)?, values[values.len() - 1 - trimmed]))
    }

    pub fn is_point(self) -> bool {
        self.0 == self.1
    }

    /// Whether a value lies more than so many widths outside. A gap never does.
    pub fn excludes(self, value: f64, widths: f64) -> bool {
        let reach = widths * (self.1 - self.0);
        value < self.0 - reach || value > self.1 + reach
    }

    /// A column that has been constant may move by its own size.
    fn is_outlier(self, value: f64, far: f64) -> bool {
        let slack = if self.is_point() { self.0.abs().max(1.0) } else { 0.0 };
        Self(self.0 - slack, self.1 + slack).excludes(value, far)
    }

    fn admit(&mut self, value: f64) {
        *self = Self(self.0.min(value), self.1.max(value));
    }
}

impl RangeGuard {
    /// The ranges of these rows, without their outliers.
    pub fn around(layout: &Layout, rows: Rows<'_>, guards_targets: bool) -> Self {
        let kinds = layout.kinds();
        let stride = rows.len().div_ceil(FIRST_ROWS).max(1);
        let range = |column: usize| {
            let value = |row| match column.checked_sub(rows.width) {
                Some(target) => rows.target(row)[target],
                None => rows.input(row)[column],
            };
            let is_guarded =
                kinds.get(column).map_or(guards_targets, |&it| it != ColumnKind::Category);
            is_guarded.then(|| {
                ValueRange::of_middle((0..rows.len()).step_by(stride).map(value).collect())
            })?
        };
        let ranges = (0..rows.width + rows.outputs).map(range).collect();
        let mut guard = Self { ranges, count: 0, latest: (0, 0.0), strikes: 0.0 };
        (0..rows.len()).for_each(|row| _ = guard.widen(rows, row, false));
        guard
    }

    /// Takes rows that follow this many samples. If any is an outlier, it returns them all, with
    /// each outlying value at the edge of its range and its row's weight 0.
    pub fn clip(&mut self, rows: Rows<'_>, samples: u64) -> Option<RowBuffer> {
        let mut clipped: Option<RowBuffer> = None;
        for (row, sample) in (0..rows.len()).zip(samples + 1..) {
            let Some(value) = self.widen(rows, row, false) else { continue };
            let since = sample.saturating_sub(self.latest.0) as f64;
            // Targets that have never varied give no scale, so rare events must add up.
            let is_unscaled = self.ranges[rows.width..].iter().flatten().any(|it| it.is_point());
            let strikes =
                1.0 + self.strikes * if is_unscaled { 1.0 } else { libm::exp(-since / AMONG) };
            if strikes > PERSISTENT {
                self.widen(rows, row, true);
                continue;
            }
            self.count += 1;
            self.latest = (sample, value);
            self.strikes = strikes;
            let clipped = clipped.get_or_insert_with(|| rows.to_buffer());
            let (inputs, targets) = self.ranges.split_at(rows.width);
            clip_values(&mut clipped.inputs[row * rows.width..], inputs, FAR_INPUT);
            clip_values(&mut clipped.targets[row * rows.outputs..], targets, FAR_TARGET);
            clipped.weights[row] = 0.0;
        }
        clipped
    }

    /// Takes on the ranges of another, for the same columns.
    pub fn cover(&mut self, other: &Self) {
        for (ours, theirs) in self.ranges.iter_mut().zip(&other.ranges) {
            if let (Some(ours), Some(theirs)) = (ours, theirs) {
                [theirs.0, theirs.1].into_iter().for_each(|value| ours.admit(value));
            }
        }
    }

    /// What there is to say since it was `earlier`. It speaks whenever the count has doubled.
    pub fn notice_since(&self, earlier: &Self) -> Option<Notice> {
        let count = self.count;
        let (sample, value) = self.latest;
        (count.checked_ilog2() > earlier.count.checked_ilog2()).then_some(Notice::OutlierRows {
            count,
            sample,
            value,
        })
    }

    /// Widens the ranges over a row's values, and returns an outlier that it left out.
    #[inline]
    fn widen(&mut self, rows: Rows<'_>, row: usize, takes_all: bool) -> Option<f64> {
        let (inputs, targets) = self.ranges.split_at_mut(rows.width);
        let mut outlier = None;
        for (ranges, values, far) in
            [(inputs, rows.input(row), FAR_INPUT), (targets, rows.target(row), FAR_TARGET)]
        {
            for (range, &value) in ranges.iter_mut().zip(values) {
                match range {
                    Some(range) if value < range.0 || value > range.1 => {
                        if takes_all || !range.is_outlier(value, far) {
                            range.admit(value);
                        } else {
                            outlier = Some(value);
                        }
                    }
                    _ => {}
                }
            }
        }
        outlier
    }
}

fn clip_values(values: &mut [f64], ranges: &[Option<ValueRange>], far: f64) {
    for (value, range) in values.iter_mut().zip(ranges) {
        if let Some(range) = range.filter(|range| range.is_outlier(*value, far)) {
            *value = value.max(range.0).min(range.1);
        }
    }
}
