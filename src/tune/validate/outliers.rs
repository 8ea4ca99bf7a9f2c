//! The one rule for outliers, in files and on streams: whatever recurs is data.
//!
//! Nothing tells a recurring typing error from a recurring claim. So a row is left out only for a
//! *lone* value, which lies far beyond all others of its column, and which no input explains.

use serde::{Deserialize, Serialize};

use crate::{
    Notice,
    schema::ColumnKind,
    tune::{
        layout::Layout,
        rows::{RowBuffer, Rows},
    },
};

/// A value is far if it lies this many times its column's range beyond that range. A kernel of
/// distance takes little harm from a far point, and a slope much from a spike.
const FAR_TARGET: f64 = 10.0;
const FAR_ON_A_CURVE: f64 = 4.0;
const FAR_INPUT: f64 = 1000.0;
/// An input explains a far target if it lies this many ranges out itself.
const TELLING: f64 = 1.0;
/// Fewer rows than this have no range to speak of.
const MIN_ROWS: usize = 30;
/// The values that are looked at from either end of a column, of which all but the last may be lone.
const OUTERMOST: usize = 4;
/// The lone values that are remembered, in case they recur.
const REMEMBERED: usize = 32;

/// Its verdict on a row depends on the rows before it, and never on how they were batched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RangeGuard {
    /// For each value of a row, and then each target; `None` where any value will do.
    pub ranges: Vec<Option<ValueRange>>,
    #[serde(default)]
    curve_points: usize,
    /// The rows that were left out.
    count: u64,
    /// The latest lone values, each with its column.
    #[serde(default)]
    lone: Vec<(usize, f64)>,
}

/// The least and the greatest value so far.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ValueRange(f64, f64);

impl ValueRange {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let points = values.filter(|value| !value.is_nan()).map(|value| Self(value, value));
        points.reduce(|all, next| all.with(next.0))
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
    fn is_far(self, value: f64, widths: f64) -> bool {
        let slack = if self.is_point() { self.0.abs().max(1.0) } else { 0.0 };
        Self(self.0 - slack, self.1 + slack).excludes(value, widths)
    }

    fn with(self, value: f64) -> Self {
        Self(self.0.min(value), self.1.max(value))
    }
}

/// The least and the greatest values of a column, the outermost first.
#[derive(Clone)]
struct Extremes {
    low: [f64; OUTERMOST],
    high: [f64; OUTERMOST],
    count: usize,
}

impl Extremes {
    const NONE: Self = Self { low: [f64::MAX; OUTERMOST], high: [f64::MIN; OUTERMOST], count: 0 };

    #[inline]
    fn add(&mut self, value: f64) {
        self.count += usize::from(!value.is_nan());
        if value < self.low[OUTERMOST - 1] {
            self.low[OUTERMOST - 1] = value;
            self.low.sort_by(f64::total_cmp);
        }
        if value > self.high[OUTERMOST - 1] {
            self.high[OUTERMOST - 1] = value;
            self.high.sort_by(|a, b| b.total_cmp(a));
        }
    }

    /// The range without the values that are each far from all within them.
    fn range(&self, far: f64) -> Option<ValueRange> {
        if self.count < MIN_ROWS {
            return (self.count > 0).then_some(ValueRange(self.low[0], self.high[0]));
        }
        let core = ValueRange(self.low[OUTERMOST - 1], self.high[OUTERMOST - 1]);
        let end = |values: &[f64; OUTERMOST]| {
            let has_company = |pair: &&[f64]| !core.with(pair[1]).is_far(pair[0], far);
            values.windows(2).find(has_company).map_or(values[OUTERMOST - 1], |pair| pair[0])
        };
        Some(ValueRange(end(&self.low), end(&self.high)))
    }
}

impl RangeGuard {
    /// The ranges of these rows, without their lone values.
    pub fn around(layout: &Layout, rows: Rows<'_>, guards_targets: bool) -> Self {
        let mut columns = vec![Extremes::NONE; rows.width + rows.outputs];
        let counted = || (0..rows.len()).filter(|&row| rows.weight(row) > 0.0);
        for row in counted() {
            columns.iter_mut().zip(values_of(rows, row)).for_each(|(it, value)| it.add(value));
        }
        let curve_points = layout.curve_points();
        let mut guard = Self { ranges: Vec::new(), curve_points, count: 0, lone: Vec::new() };
        let kinds = layout.kinds();
        for (column, extremes) in columns.iter().enumerate() {
            let is_guarded =
                kinds.get(column).map_or(guards_targets, |&kind| kind != ColumnKind::Category);
            let range = extremes.range(guard.far(column, rows.width));
            guard.ranges.push(range.filter(|_| is_guarded));
        }
        for row in counted() {
            let stands_out = |column: usize| {
                let others = counted().filter(|&other| other != row);
                let range = ValueRange::of(others.map(|other| rows.input(other)[column]));
                kinds[column] != ColumnKind::Category
                    && range.is_some_and(|it| it.excludes(rows.input(row)[column], TELLING))
            };
            let has_far_target =
                guard.far_values(rows, row).next().is_some_and(|it| it.0 >= rows.width);
            if has_far_target && (0..rows.width).any(stands_out) {
                guard.admit(rows, row);
            }
        }
        guard
    }

    /// Takes rows that follow this many samples, and adds a notice for each that has a lone value.
    /// If any has, it returns them all, with such a row held within the ranges and its weight 0.
    pub fn screen(
        &mut self,
        rows: Rows<'_>,
        samples: u64,
        notices: &mut Vec<Notice>,
    ) -> Option<RowBuffer> {
        let mut screened: Option<RowBuffer> = None;
        for (row, sample) in (0..rows.len()).zip(samples + 1..) {
            if self.holds(rows, row) || rows.weight(row) == 0.0 {
                continue;
            }
            let Some((column, value)) = self.lone_value(rows, row) else {
                self.admit(rows, row);
                continue;
            };
            self.count += 1;
            self.lone.push((column, value));
            self.lone.drain(..self.lone.len().saturating_sub(REMEMBERED));
            notices.push(Notice::OutlierRows { count: self.count, sample, value });

            let screened = screened.get_or_insert_with(|| rows.to_buffer());
            let (inputs, targets) = self.ranges.split_at(rows.width);
            hold_within(&mut screened.inputs[row * rows.width..], inputs);
            hold_within(&mut screened.targets[row * rows.outputs..], targets);
            screened.weights[row] = 0.0;
        }
        screened
    }

    /// Takes on the ranges of another, for the same columns.
    pub fn cover(&mut self, other: &Self) {
        for (ours, theirs) in self.ranges.iter_mut().zip(&other.ranges) {
            if let Some(theirs) = *theirs {
                *ours = Some(ours.map_or(theirs, |it| it.with(theirs.0).with(theirs.1)));
            }
        }
    }

    fn far(&self, column: usize, width: usize) -> f64 {
        match column {
            _ if column < self.curve_points => FAR_ON_A_CURVE,
            _ if column < width => FAR_INPUT,
            _ => FAR_TARGET,
        }
    }

    #[inline]
    fn holds(&self, rows: Rows<'_>, row: usize) -> bool {
        let (inputs, targets) = self.ranges.split_at(rows.width);
        let are_within = |ranges: &[Option<ValueRange>], values: &[f64]| {
            let mut pairs = ranges.iter().zip(values);
            !pairs.any(|(range, &value)| range.is_some_and(|it| value < it.0 || value > it.1))
        };
        are_within(inputs, rows.input(row)) && are_within(targets, rows.target(row))
    }

    /// Each with its column.
    fn far_values(&self, rows: Rows<'_>, row: usize) -> impl Iterator<Item = (usize, f64)> {
        values_of(rows, row).enumerate().filter(move |&(column, value)| {
            self.ranges[column].is_some_and(|it| it.is_far(value, self.far(column, rows.width)))
        })
    }

    fn lone_value(&self, rows: Rows<'_>, row: usize) -> Option<(usize, f64)> {
        let recurs = |(column, value): (usize, f64)| {
            let far = self.far(column, rows.width);
            let are_alike = |range: ValueRange, other: f64| {
                !range.with(other).is_far(value, far) && !range.with(value).is_far(other, far)
            };
            let mut earlier = self.lone.iter().filter(|it| it.0 == column);
            earlier.any(|it| self.ranges[column].is_some_and(|range| are_alike(range, it.1)))
        };
        let stands_out = |(range, &value): (&Option<ValueRange>, &f64)| {
            range.is_some_and(|it| it.excludes(value, TELLING))
        };
        let is_explained = self.ranges.iter().zip(rows.input(row)).any(stands_out);
        let mut far = self.far_values(rows, row);
        far.find(|&it| !(recurs(it) || (it.0 >= rows.width && is_explained)))
    }

    fn admit(&mut self, rows: Rows<'_>, row: usize) {
        for (range, value) in self.ranges.iter_mut().zip(values_of(rows, row)) {
            *range = range.map(|range| range.with(value));
        }
    }
}

fn values_of(rows: Rows<'_>, row: usize) -> impl Iterator<Item = f64> {
    rows.input(row).iter().chain(rows.target(row)).copied()
}

fn hold_within(values: &mut [f64], ranges: &[Option<ValueRange>]) {
    for (value, range) in values.iter_mut().zip(ranges) {
        if let Some(range) = range.filter(|range| range.excludes(*value, 0.0)) {
            *value = value.max(range.0).min(range.1);
        }
    }
}
